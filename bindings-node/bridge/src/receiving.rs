//! The values that receivers and inboxes take and give.

use std::time::Duration;

use hookseal::receiving::{Level, Options, Outcome, Report, ReportKind, Response};
use hookseal::{ConfigError, Reply, VerificationError};
use serde::Deserialize;

use crate::{Value, record, settings};

/// Times are whole milliseconds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Given {
    namespace: Option<String>,
    public_url: Option<String>,
    lease: Option<u64>,
    retention: Option<u64>,
    handler_timeout: Option<u64>,
    retry_delay: Option<u64>,
    max_retry_delay: Option<u64>,
    poll_interval: Option<u64>,
    max_attempts: Option<u64>,
    concurrency: Option<u64>,
}

pub fn options(json: &str) -> Result<Options, ConfigError> {
    let (given, default) = (settings::parse::<Given>(json)?, Options::default());
    let time = |given: Option<u64>, default| given.map_or(default, Duration::from_millis);
    let count = |given: u64| u32::try_from(given).unwrap_or(u32::MAX);
    Ok(Options {
        namespace: given.namespace,
        public_url: given.public_url,
        lease: time(given.lease, default.lease),
        retention: time(given.retention, default.retention),
        handler_timeout: time(given.handler_timeout, default.handler_timeout),
        retry_delay: time(given.retry_delay, default.retry_delay),
        max_retry_delay: time(given.max_retry_delay, default.max_retry_delay),
        poll_interval: time(given.poll_interval, default.poll_interval),
        max_attempts: given.max_attempts.map_or(default.max_attempts, count),
        concurrency: (given.concurrency).map_or(default.concurrency, |n| count(n) as usize),
    })
}

/// The times that JavaScript keeps.
pub fn timings(intake: &hookseal::receiving::Intake) -> Value {
    record! {
        handlerTimeoutMs: intake.options().handler_timeout.as_secs_f64() * 1000.0,
        renewalIntervalMs: intake.renewal_interval().as_secs_f64() * 1000.0,
    }
}

/// `status` is a reply's, or stands for an ending without one. `text` is the reply's content type,
/// or the error.
pub fn outcome(status: i32, text: Option<String>, body: Option<&[u8]>) -> Outcome {
    match status {
        0 => Outcome::Done,
        -1 => Outcome::Failed(text.unwrap_or_default()),
        -2 => Outcome::TimedOut,
        _ => Outcome::Reply(Reply {
            status: status.try_into().unwrap_or(u16::MAX),
            content_type: text.map(Into::into),
            body: body.unwrap_or_default().to_vec(),
        }),
    }
}

/// The response to a body that passed `limit` or, with no limit, to one that was already parsed.
pub fn refusal(limit: Option<f64>) -> Value {
    let too_large = |limit| VerificationError::BodyTooLarge {
        limit: limit as usize,
    };
    Response::rejected(limit.map_or(VerificationError::BodyNotRaw, too_large)).into()
}

/// The usual response has a status and a disposition alone.
impl From<Response> for Value {
    fn from(response: Response) -> Self {
        let headers = response.headers();
        let mut record = vec![
            ("status", response.status().into()),
            ("disposition", response.disposition.as_str().into()),
        ];
        if !headers.is_empty() {
            record.push(("headers", Self::list(headers)));
        }
        if !response.reply.body.is_empty() {
            record.push(("body", response.reply.body.into()));
        }
        if !response.reports.is_empty() {
            record.push(("reports", Self::list(response.reports)));
        }
        Self::Record(record)
    }
}

impl From<Report> for Value {
    fn from(report: Report) -> Self {
        let level = match report.level() {
            Level::Info => "info",
            Level::Warning => "warn",
            Level::Error => "error",
        };
        let code = report.code();
        let (rejection, attempt) = match report.kind {
            ReportKind::Rejected(error) => (Some(error), None),
            ReportKind::Failed {
                error,
                attempt,
                retry_in,
                dead,
                ..
            } => {
                let attempt = record! {
                    error: error,
                    attempt: attempt,
                    retryInSeconds: retry_in.map(|delay| delay.as_secs_f64()),
                    dead: dead,
                    event: report.event.as_deref(),
                };
                (None, Some(attempt))
            }
            _ => (None, None),
        };
        record! {
            level: level,
            code: code,
            message: report.message,
            rejection: rejection,
            failed: attempt,
        }
    }
}
