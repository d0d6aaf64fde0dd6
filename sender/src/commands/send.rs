//! `hookseal send`: one signed request, with no retry.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Verdict;
use super::credentials::Credentials;
use super::destination::{DestinationArgs, summary};
use super::output::{BAD, GOOD, Output, add_body};
use super::payload::Payload;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    credentials: Credentials,
    #[command(flatten)]
    payload: Payload,
    #[command(flatten)]
    destination: DestinationArgs,
}

pub(super) async fn run(args: Args, output: Output) -> Result<Verdict> {
    ensure!(
        args.payload.event.is_some() || args.payload.body.is_some(),
        "give --event TYPE (`hookseal events` lists them) or --body FILE"
    );
    let signer = args.credentials.signer()?;
    let destination = args.destination.open(signer.scheme())?;
    let request = args
        .payload
        .request(&signer, Some(&destination.public_url))?;
    let started = Instant::now();
    let response = destination.post(&request).await?;
    let milliseconds = started.elapsed().as_millis();

    let delivered = response.status.is_success();
    let (style, tag) = if delivered {
        (GOOD, "delivered")
    } else {
        (BAD, "refused")
    };
    output.tagged(
        style,
        tag,
        format_args!(" in {milliseconds} ms: {}", summary(&response)),
    )?;
    let status = response.status.as_u16();
    let mut record = json!({"ok": delivered, "status": status, "durationMs": milliseconds});
    add_body(&mut record, &response.body);
    output.record(&record)?;
    Ok(delivered.into())
}
