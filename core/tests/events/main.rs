//! The typed events and the samples that share their definition.
#![cfg(all(feature = "events", feature = "samples", feature = "all-schemes"))]

mod samples;
mod typed;
