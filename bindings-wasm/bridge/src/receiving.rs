//! The values that receivers and inboxes take and give.

use std::time::Duration;

use hookseal::receiving::{
    Addressee, Credentials, LOOKUP_PATIENCE, Level, Lookup, LookupError, Options, Outcome, Report,
    ReportKind, Response, Setting, Spelling,
};
use hookseal::{ConfigError, Reply, VerificationError};

use crate::{Value, record, settings};

pub fn options(json: &str, is_inbox: bool) -> Result<Options, ConfigError> {
    let mut options = Options::default();
    for (name, value) in given(json)? {
        options.set((&name, Spelling::JavaScript), value, is_inbox)?;
    }
    Ok(options)
}

/// Reads a JSON list of options. Each is its name, a text, a number and a boolean, with null for the
/// types that it is not.
pub fn given(json: &str) -> Result<Vec<(String, Setting)>, ConfigError> {
    let setting = |(name, text, number, flag): (_, Option<_>, Option<_>, Option<_>)| {
        let value = text.map(Setting::Text).or(number.map(Setting::Number));
        (
            name,
            value.or(flag.map(Setting::Flag)).unwrap_or(Setting::Other),
        )
    };
    Ok(settings::parse::<Vec<_>>(json)?
        .into_iter()
        .map(setting)
        .collect())
}

/// Reads the `Ending` of `bindings-node/src/receiving/port.ts`.
///
/// A positive `status` is that of a reply, and `text` is then its content type. The other values
/// stand for endings with no reply, and `text` is then the error. `seconds` is the wait before a retry.
pub fn outcome(
    status: i32,
    text: Option<String>,
    body: Option<&[u8]>,
    seconds: Option<f64>,
) -> Outcome {
    match status {
        0 => Outcome::Done,
        -1 => Outcome::Failed(text.unwrap_or_default()),
        -2 => Outcome::TimedOut,
        -3 => Outcome::retry(seconds, text.unwrap_or_default()),
        -4 => Outcome::GaveUp(text.unwrap_or_default()),
        _ => Outcome::Reply(Reply {
            status: status.try_into().unwrap_or(u16::MAX),
            content_type: text.map(Into::into),
            body: body.unwrap_or_default().to_vec(),
        }),
    }
}

pub fn addressee(tenant: Option<&str>, waited_ms: Option<f64>) -> Addressee<'_> {
    let waited = waited_ms.map(|ms| Duration::from_millis(ms as u64));
    Addressee { tenant, waited }
}

/// Reads what a lookup gave: null, or a JSON list of its secrets, its verify token and its audience. If it failed,
/// `text` says why instead.
pub fn found(text: &str, has_failed: bool) -> Result<Option<Credentials>, LookupError> {
    if has_failed {
        return Err(LookupError::Threw(text.into()));
    }
    let found: Option<(Vec<settings::Key>, Option<String>, Option<String>)> =
        settings::parse(text).map_err(LookupError::Unusable)?;
    Ok(found.map(|(secrets, token, audience)| Credentials {
        verify_token: token.map(Into::into),
        audience,
        ..secrets.into()
    }))
}

/// The request is offered again after `waitMs`, or sooner if its own call has ended.
impl From<Lookup> for Value {
    fn from(lookup: Lookup) -> Self {
        match lookup {
            Lookup::Wait(time) => record! { waitMs: time.as_millis() as u64 },
            Lookup::Call(call) => record! {
                waitMs: LOOKUP_PATIENCE.as_millis() as u64,
                call: record! { tenant: call.tenant, asked: call.asked },
            },
        }
    }
}

/// Why an adapter gave up on a body: it passed `limit` or, with no limit, was already parsed.
pub fn refusal(limit: Option<f64>) -> VerificationError {
    let too_large = |limit| VerificationError::BodyTooLarge {
        limit: limit as usize,
    };
    limit.map_or(VerificationError::BodyNotRaw, too_large)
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
            message: report.is_logged.then_some(report.message),
            rejection: rejection,
            failed: attempt,
        }
    }
}
