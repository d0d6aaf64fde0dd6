//! The examples in docs/sender.md.
