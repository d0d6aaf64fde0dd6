//! The `hookseal` binary, run as its users run it.
#![cfg(test)]

mod check;
mod demo;
mod docs;
mod flawed;
mod inbox;
mod listen;
mod sign_verify;
mod support;
