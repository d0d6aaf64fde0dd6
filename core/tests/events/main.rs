//! The typed events and the samples that share their definition.
#![cfg(test)]

mod samples;
mod typed;
