//! Forms and URLs, for schemes that sign them in place of the raw body, as Twilio does.

use std::borrow::Cow;

use crate::VerificationError;
use crate::scheme::Rules;
use crate::tag::Tag;

/// Fields are sorted before the request is known to be genuine, so their number bounds that work.
/// Twilio sends under a hundred.
const MAX_FORM_FIELDS: usize = 2000;

/// What the scheme signs for this body. A URL that carries the body's hash signs for the body.
#[inline]
pub(crate) fn signed_content<'a>(
    rules: &Rules,
    body: &'a [u8],
    url: &str,
) -> Result<Cow<'a, [u8]>, VerificationError> {
    if !rules.signs_form {
        Ok(Cow::Borrowed(body))
    } else if body_hash(rules, url).is_some() {
        Ok(Cow::Borrowed(&[]))
    } else {
        sorted(body).map(Cow::Owned)
    }
}

/// False if the URL carries a hash that is not this body's.
pub(crate) fn body_hash_holds(rules: &Rules, body: &[u8], url: &str) -> bool {
    body_hash(rules, url).is_none_or(|hash| {
        const_hex::decode(&*hash).is_ok_and(|h| h == Tag::digest(body).as_bytes())
    })
}

fn body_hash<'a>(rules: &Rules, url: &'a str) -> Option<Cow<'a, str>> {
    field(query(url).as_bytes(), rules.body_hash_parameter.as_ref()?)
}

/// Each name and value, decoded, sorted, without exact repeats and without separators.
fn sorted(body: &[u8]) -> Result<Vec<u8>, VerificationError> {
    let mut fields: Vec<_> = form_urlencoded::parse(body)
        .take(MAX_FORM_FIELDS + 1)
        .collect();
    if fields.len() > MAX_FORM_FIELDS {
        return Err(VerificationError::TooManyFormFields {
            limit: MAX_FORM_FIELDS,
        });
    }
    fields.sort_unstable();
    fields.dedup();
    let mut text = Vec::with_capacity(body.len());
    for (name, value) in fields {
        text.extend_from_slice(name.as_bytes());
        text.extend_from_slice(value.as_bytes());
    }
    Ok(text)
}

/// The first value of a form or query field.
pub(crate) fn field<'a>(form: &'a [u8], name: &str) -> Option<Cow<'a, str>> {
    form_urlencoded::parse(form).find_map(|(field, value)| (field == name).then_some(value))
}

pub(crate) fn query(url: &str) -> &str {
    url.split_once('?').map_or("", |(_, query)| query)
}

/// The URL without its port if it has one, else with its default port: providers sign either.
/// A URL parser would normalise other signed bytes too, so this only cuts or inserts the port.
pub(crate) fn with_other_port(url: &str) -> Option<String> {
    let (protocol, rest) = url.split_once("://")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    Some(match authority.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => {
            format!("{protocol}://{host}{path}")
        }
        _ if protocol == "https" => format!("{protocol}://{authority}:443{path}"),
        _ => format!("{protocol}://{authority}:80{path}"),
    })
}
