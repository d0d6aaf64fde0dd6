//! What went wrong, as values for logs and hooks.

use std::{fmt, sync::Arc, time::Duration};

use crate::{Event, VerificationError, store::StoreError};

/// Enough for an exception's message, and too little to flood a log or a store.
const MAX_LINE_CHARS: usize = 500;
/// Ids and types come from the body, and may be as long as it.
const MAX_NAME_CHARS: usize = 128;

/// Something that the application's operators should hear of. No response reveals it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// What happened.
    pub kind: ReportKind,
    /// One line for the log, free of secrets and bodies unless a handler's own error held them.
    pub message: String,
    /// The event concerned, if it was verified.
    pub event: Option<Arc<Event>>,
    level: Level,
}

/// What a [`Report`] is about.
#[derive(Clone, Debug)]
pub enum ReportKind {
    /// The request was not verified. Hosts call their rejection hook.
    Rejected(VerificationError),
    /// A handler threw, timed out or was interrupted. Hosts call their failure hook.
    Failed {
        /// `handler_failed`, `handler_timeout` or `handler_interrupted`.
        code: &'static str,
        /// What the host said of the error, on one line.
        error: String,
        /// The attempt's number, from 1. A receiver's is always 1.
        attempt: u32,
        /// When an inbox tries again.
        retry_in: Option<Duration>,
        /// Whether an inbox has given up on the event.
        dead: bool,
    },
    /// No handler matched the event's type.
    Unhandled,
    /// A handler outlived its lease, so its event may be handled again.
    LeaseLost,
    /// The store failed.
    Store(StoreError),
}

/// How loudly to log a [`Report`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Nothing is wrong.
    Info,
    /// It may pass by itself.
    Warning,
    /// Someone must act.
    Error,
}

impl Report {
    /// The stable name of what happened, the same in every language.
    pub fn code(&self) -> &'static str {
        match &self.kind {
            ReportKind::Rejected(error) => error.code(),
            ReportKind::Failed { code, .. } => code,
            ReportKind::Unhandled => "unhandled",
            ReportKind::LeaseLost => "lease_lost",
            ReportKind::Store(error) => error.code(),
        }
    }

    /// How loudly to log it.
    pub fn level(&self) -> Level {
        self.level
    }

    #[cfg(not(target_family = "wasm"))]
    pub(super) fn store_warning(risk: StoreError) -> Self {
        let level = Level::Warning;
        Self {
            level,
            ..Self::store(risk, None)
        }
    }

    pub(super) fn rejected(error: VerificationError) -> Self {
        let message = one_line(&format!("rejected a request ({}): {error}", error.code()));
        Self::new(ReportKind::Rejected(error), message, None)
    }

    pub(super) fn store(error: StoreError, event: Option<Arc<Event>>) -> Self {
        let message = one_line(&error.to_string());
        Self::new(ReportKind::Store(error), message, event)
    }

    pub(super) fn unhandled(event: Arc<Event>) -> Self {
        let message = format!("no handler matches {}", name(Some(&event)));
        Self::new(ReportKind::Unhandled, message, Some(event))
    }

    pub(super) fn lease_lost(event: Option<Arc<Event>>) -> Self {
        let name = name(event.as_deref());
        let message = format!("the work on {name} outlived its lease, and may be repeated");
        Self::new(ReportKind::LeaseLost, message, event)
    }

    /// `retry_in` and `dead` are both unset when it is the provider who will retry.
    pub(super) fn failed(
        event: Option<Arc<Event>>,
        failure: Failure,
        attempt: u32,
        retry_in: Option<Duration>,
        dead: bool,
    ) -> Self {
        let next = match retry_in {
            Some(delay) => format!("attempt {attempt}, retrying in {delay:.1?}"),
            None if dead => format!("attempt {attempt}, now dead until it is replayed"),
            None => "released, so that it can be tried again".into(),
        };
        let Failure { code, error } = failure;
        let message = format!(
            "handling {} failed ({next}): {error}",
            name(event.as_deref())
        );
        let kind = ReportKind::Failed {
            code,
            error,
            attempt,
            retry_in,
            dead,
        };
        Self::new(kind, message, event)
    }

    fn new(kind: ReportKind, message: String, event: Option<Arc<Event>>) -> Self {
        let level = match &kind {
            ReportKind::Unhandled => Level::Info,
            ReportKind::Rejected(error) if is_our_fault(error) => Level::Error,
            ReportKind::Rejected(_) | ReportKind::LeaseLost => Level::Warning,
            ReportKind::Failed { .. } | ReportKind::Store(_) => Level::Error,
        };
        Self {
            kind,
            message,
            event,
            level,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Why an attempt failed.
pub(super) struct Failure {
    pub(super) code: &'static str,
    pub(super) error: String,
}

impl Failure {
    pub(super) fn thrown(error: &str) -> Self {
        let (code, error) = ("handler_failed", one_line(error));
        Self { code, error }
    }

    pub(super) fn timeout(limit: Duration) -> Self {
        let error = format!("the handler ran past its timeout of {limit:?}");
        let code = "handler_timeout";
        Self { code, error }
    }

    #[cfg(not(target_family = "wasm"))]
    pub(super) fn interrupted() -> Self {
        let error = "the handler was cancelled, or its process died".into();
        let code = "handler_interrupted";
        Self { code, error }
    }
}

/// Whether the application, not the sender, caused a rejection.
pub(super) fn is_our_fault(error: &VerificationError) -> bool {
    matches!(error.code(), "body_not_raw" | "missing_url")
}

/// Makes text safe for a log, a terminal and a store: short, with no line break or escape code.
pub(crate) fn one_line(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    let chars = text.trim().chars().take(MAX_LINE_CHARS);
    chars.map(|c| if is_unsafe(c) { ' ' } else { c }).collect()
}

fn name(event: Option<&Event>) -> String {
    let Some(event) = event else {
        return "a claimed key".into();
    };
    let quote = |text: Option<&str>| match text {
        Some(text) => format!("{:?}", String::from_iter(text.chars().take(MAX_NAME_CHARS))),
        None => "(none)".into(),
    };
    format!(
        "event {} of type {}",
        quote(event.id()),
        quote(event.event_type())
    )
}
