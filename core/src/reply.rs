//! The HTTP answer to a webhook request.

use std::borrow::Cow;

/// What to answer. It never holds a diagnosis: that belongs in the log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The value of `Content-Type`, if the reply needs one.
    pub content_type: Option<Cow<'static, str>>,
    /// The reply's body, often empty.
    pub body: Vec<u8>,
}
