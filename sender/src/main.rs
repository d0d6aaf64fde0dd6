//! The `hookseal` binary.

#![forbid(unsafe_code)]

mod commands;

fn main() -> std::process::ExitCode {
    commands::main()
}
