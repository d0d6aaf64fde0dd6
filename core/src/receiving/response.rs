//! The answer to a request.

use super::{Report, report::is_our_fault};
use crate::{Reply, Scheme, VerificationError};

/// What to send to the provider, and what to tell the application.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    /// The status and body to send.
    pub reply: Reply,
    /// What became of the request.
    pub disposition: Disposition,
    /// What to log and pass to hooks.
    pub reports: Vec<Report>,
}

/// What became of a request. A batch has the last of these that applies to one of its events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disposition {
    /// No handler matched, or the batch was empty.
    Unhandled,
    /// The event was already stored or finished.
    Duplicate,
    /// An inbox stored the event.
    Accepted,
    /// A receiver's handler finished.
    Handled,
    /// Another delivery of the event is being handled, and may yet fail.
    InProgress,
    /// A receiver's handler failed.
    Failed,
    /// The store is down or full.
    Unavailable,
    /// The provider was checking the endpoint.
    Handshake,
    /// The request was not verified.
    Rejected,
}

impl Disposition {
    #[cfg(not(target_family = "wasm"))]
    pub(crate) const ALL: [Self; 9] = [
        Self::Unhandled,
        Self::Duplicate,
        Self::Accepted,
        Self::Handled,
        Self::InProgress,
        Self::Failed,
        Self::Unavailable,
        Self::Handshake,
        Self::Rejected,
    ];

    /// Its name, the same in every language.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unhandled => "unhandled",
            Self::Duplicate => "duplicate",
            Self::Accepted => "accepted",
            Self::Handled => "handled",
            Self::InProgress => "in_progress",
            Self::Failed => "failed",
            Self::Unavailable => "unavailable",
            Self::Handshake => "handshake",
            Self::Rejected => "rejected",
        }
    }

    fn status(self, scheme: &Scheme) -> u16 {
        match self {
            Self::Rejected => 401,
            Self::Failed => 500,
            Self::InProgress | Self::Unavailable => scheme.rules().retry_status,
            _ => 200,
        }
    }
}

impl Response {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.reply.status
    }

    /// The headers to send, with lower-case names.
    pub fn headers(&self) -> Vec<(&'static str, &str)> {
        let mut headers = Vec::new();
        if let Some(content_type) = &self.reply.content_type {
            headers.push(("content-type", content_type.as_ref()));
            // Handshakes echo a stranger's text, which no browser may take for a page.
            headers.push(("x-content-type-options", "nosniff"));
        }
        if self.reply.status == 405 {
            headers.push(("allow", "POST"));
        }
        headers
    }

    /// The answer to a request that is not verified.
    pub fn rejected(error: VerificationError) -> Self {
        let status = match error.code() {
            "body_too_large" => 413,
            _ if is_our_fault(&error) => 500,
            _ => 401,
        };
        Self {
            reports: vec![Report::rejected(error)],
            ..Self::with_status(Disposition::Rejected, status)
        }
    }

    pub(super) fn new(disposition: Disposition, scheme: &Scheme) -> Self {
        Self::with_status(disposition, disposition.status(scheme))
    }

    /// The answer to a genuine request: the scheme's acknowledgement, unless it must be sent again.
    pub(super) fn settled(
        disposition: Disposition,
        scheme: &Scheme,
        acknowledgement: Option<Reply>,
    ) -> Self {
        match acknowledgement {
            Some(reply) if disposition.status(scheme) == 200 => {
                Self::with_reply(disposition, reply)
            }
            _ => Self::new(disposition, scheme),
        }
    }

    pub(crate) fn with_status(disposition: Disposition, status: u16) -> Self {
        let reply = Reply {
            status,
            content_type: None,
            body: Vec::new(),
        };
        Self::with_reply(disposition, reply)
    }

    pub(super) fn with_reply(disposition: Disposition, reply: Reply) -> Self {
        Self {
            reply,
            disposition,
            reports: Vec::new(),
        }
    }
}
