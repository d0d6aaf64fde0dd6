//! Store URLs, as people type them. No message here repeats one, since it may hold a password.

use crate::ConfigError;

const FORMS: &str = "use sqlite:PATH, redis://HOST, rediss://HOST, postgres://HOST/DB or memory:";

/// A URL's scheme in lower case, without a driver suffix such as `+psycopg`, and the rest.
pub(super) fn split(url: &str) -> Result<(String, &str), ConfigError> {
    let url = url.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if url.is_empty() {
        return Err(invalid(format!("it is empty; {FORMS}")));
    }
    if url.starts_with(['"', '\'']) {
        return Err(invalid(
            "it starts with a quotation mark; remove the quotes",
        ));
    }
    if url.eq_ignore_ascii_case("memory") || url.eq_ignore_ascii_case(":memory:") {
        return Ok(("memory".into(), ""));
    }
    let (scheme, rest) = url.split_once(':').ok_or_else(unknown)?;
    let scheme = scheme.split_once('+').map_or(scheme, |(name, _)| name);
    Ok((scheme.to_ascii_lowercase(), rest))
}

pub(super) fn unknown() -> ConfigError {
    invalid(format!("it is not a store URL; {FORMS}"))
}

pub(super) fn invalid(reason: impl Into<String>) -> ConfigError {
    ConfigError::invalid_option("store", reason.into())
}

/// The part of a server's URL after its scheme.
#[cfg(any(feature = "redis", feature = "postgres"))]
pub(super) struct ServerUrl {
    /// `//user:password@host:port/path`, with the credentials escaped.
    pub(super) base: String,
    pub(super) parameters: Vec<(String, String)>,
}

#[cfg(any(feature = "redis", feature = "postgres"))]
impl ServerUrl {
    /// People paste passwords unescaped, so the credentials end at the last `@` before the query.
    pub(super) fn parse(rest: &str) -> Result<Self, ConfigError> {
        use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
        const DELIMITERS: &AsciiSet = &CONTROLS.add(b'@').add(b'/').add(b'?').add(b'#').add(b' ');

        let rest = rest.strip_prefix("//").ok_or_else(unknown)?;
        let starts_query = |&(at, _): &(usize, &str)| {
            let name = rest[at + 1..].split_once('=').map(|(name, _)| name);
            let is_name = |name: &str| name.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_');
            !rest[at..].contains('@')
                || rest[at..].contains("password=")
                || (rest[..at].contains('/') && name.is_some_and(is_name))
        };
        let (address, query) = match rest.match_indices('?').find(starts_query) {
            Some((at, _)) => (&rest[..at], &rest[at + 1..]),
            None => (rest, ""),
        };
        let base = match address.rsplit_once('@') {
            Some((login, host)) => format!("//{}@{host}", utf8_percent_encode(login, DELIMITERS)),
            None => format!("//{address}"),
        };
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let parameters = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
            .map(|(name, value)| (name.to_ascii_lowercase(), decode(value)))
            .collect();
        Ok(Self { base, parameters })
    }

    /// Removes a parameter and returns its value.
    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        let found = self.parameters.extract_if(.., |(given, _)| given == name);
        found.last().map(|(_, value)| value)
    }

    /// The URL with the parameters that remain.
    pub(super) fn join(&self, scheme: &str) -> String {
        use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

        let mut url = format!("{scheme}:{}", self.base);
        for (index, (name, value)) in self.parameters.iter().enumerate() {
            let separator = if index == 0 { '?' } else { '&' };
            let value = utf8_percent_encode(value, NON_ALPHANUMERIC);
            url += &format!("{separator}{name}={value}");
        }
        url
    }
}
