//! Headers as one string, which crosses the boundary more cheaply than any object.

use std::borrow::Cow;

use hookseal::{Headers, Scheme};

/// The headers that a scheme reads, one a line. The first line is a value of the scheme's first
/// header. Each other line starts with its header's position, as a character from `0` up.
pub struct Fields<'a> {
    scheme: &'a Scheme,
    lines: Cow<'a, str>,
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn new(scheme: &'a Scheme, lines: &'a str) -> Self {
        let lines = as_sent(lines);
        Self { scheme, lines }
    }
}

impl Headers for Fields<'_> {
    #[inline]
    fn pairs(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let lines = self.lines.split('\n').map(str::as_bytes).enumerate();
        lines.filter_map(|(index, line)| {
            let (position, value) = match index {
                0 => (&b'0', line),
                _ => line.split_first()?,
            };
            let position = position.checked_sub(b'0')?.into();
            Some((self.scheme.header_names().nth(position)?.as_bytes(), value))
        })
    }
}

/// Node and Fetch give each byte of a header as one character. This undoes that.
#[inline]
pub(crate) fn as_sent(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let bytes: Option<Vec<u8>> = text.chars().map(|c| c.try_into().ok()).collect();
    bytes
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .map_or(text.into(), Cow::Owned)
}
