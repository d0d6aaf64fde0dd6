//! `hookseal events`: the types that `--event` takes.

use anyhow::Result;
use hookseal::samples::Provider;
use serde_json::json;

use super::Verdict;
use super::credentials::SchemeArg;
use super::output::Output;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    scheme: SchemeArg,
}

pub(super) fn run(args: &Args, output: Output) -> Result<Verdict> {
    let mut events = Vec::new();
    for kind in Provider::of(args.scheme.load()?.name()).events() {
        output.line(format_args!("{:<28}{}", kind.name, kind.description))?;
        events.push(json!({"type": kind.name, "description": kind.description}));
    }
    output.record(&json!({ "events": events }))?;
    Ok(Verdict::Passed)
}
