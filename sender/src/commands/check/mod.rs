//! `hookseal check`: a black-box test of a receiver.

mod acceptance;
mod checks;
mod duplicates;
mod effects;
mod rejection;
mod report;
mod requests;
mod session;

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::credentials::Credentials;
use super::destination::DestinationArgs;
use super::output::Output;
use super::{Verdict, input};
use effects::Effects;
use report::Report;
use requests::Requests;
use session::Session;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    credentials: Credentials,
    #[command(flatten)]
    destination: DestinationArgs,
    /// A GET that answers how many times event {id} was handled. It proves once-only handling
    #[arg(long, value_name = "URL/{id}")]
    effects_url: Option<String>,
    /// How long the receiver may take to handle an event after it answers
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = input::seconds)]
    effects_wait: Duration,
    /// The type that most checks send; give one that has a handler [default: the scheme's first]
    #[arg(long, value_name = "TYPE")]
    event: Option<String>,
    /// A JSON object to send in place of the sample, with {id} where the event's id goes
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// How far from now the receiver may accept a signed time
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    tolerance: u32,
    /// Also write the findings as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub(super) async fn run(args: Args, output: Output) -> Result<Verdict> {
    let started = Instant::now();
    let scheme = args.credentials.scheme()?;
    let destination = args.destination.open(&scheme)?;
    let secret = args.credentials.secrets()?.swap_remove(0);
    let url = destination.public_url.clone();
    let requests = Requests::new(&scheme, secret, url, args.event, args.body.as_deref())?;
    // Created first, so that a run that breaks off leaves no report of an earlier one.
    let create = |path| File::create(path).context("cannot write the --junit file");
    let junit = args.junit.map(create).transpose()?;
    let session = &Session::new(destination, requests, args.effects_wait);
    let effects = &mut Effects::open(args.effects_url, session).await?;
    let report = &mut Report::new(output);

    acceptance::check_first(session, effects, report).await?;
    rejection::check(session, args.tolerance.into(), effects, report).await?;
    duplicates::check(session, effects, report).await?;
    // Before the many events below can queue up in front of the ones that are counted.
    effects.check(session, report).await?;
    acceptance::check(session, report).await?;
    session.check_conduct(report)?;

    report.summarise(scheme.name(), started.elapsed())?;
    if let Some(file) = junit {
        report.write_junit(file, scheme.name(), started.elapsed())?;
    }
    Ok((report.totals().failed == 0).into())
}
