//! Why a description is refused: it is unsafe, or its own requests would not verify.

use super::description::{Algorithm, Description, Encoding, Version};
use super::template::SignedPart;

/// Keeps a header of 32 signatures within the limit for headers.
const MAX_PREFIX_BYTES: usize = 100;

pub(super) fn check(from: &Description) -> Result<(), String> {
    ensure(
        from.format.is_none_or(|format| format == 1),
        "its `format` needs a newer hookseal",
    )?;
    let is_name = (1..=40).contains(&from.name.len()) && from.name.bytes().all(is_name_byte);
    ensure(is_name, "`name` must be 1 to 40 letters, digits, - or _")?;
    ensure(
        (1..=4).contains(&from.versions.len()),
        "`versions` must list 1 to 4 signatures",
    )?;
    ensure(
        from.retry_status
            .is_none_or(|status| (400..600).contains(&status)),
        "`retry_status` must be from 400 to 599",
    )?;
    let separator = from.separator.as_deref();
    let is_separator = separator.is_none_or(|text| [",", ";", " ", "|", "&"].contains(&text));
    ensure(
        is_separator,
        "`separator` must be a comma, a semicolon, a space, | or &",
    )?;
    let is_prefix = |prefix: &str| {
        prefix.len() <= MAX_PREFIX_BYTES
            && prefix
                .bytes()
                .all(|byte| byte.is_ascii_graphic() || byte == b' ')
            && separator.is_none_or(|separator| !prefix.contains(separator))
    };
    ensure(
        cfg!(feature = "jwt") || from.jwt.is_none(),
        "it needs JSON Web Tokens; turn on the `jwt` feature, which hookseal/lite lacks",
    )?;
    ensure(
        from.signed.is_some() || from.jwt.is_some(),
        "it needs `signed`, which says what the signature covers, or a `jwt`",
    )?;
    if let Some(prefix) = from.timestamp.as_ref().and_then(|time| time.entry.as_ref()) {
        let fits = separator.is_some() && !prefix.is_empty() && is_prefix(prefix);
        ensure(
            fits,
            "a timestamp `entry` needs a `separator`, and 1 to 100 ASCII characters without it",
        )?;
        ensure(
            !from
                .versions
                .iter()
                .any(|version| may_start(prefix, version)),
            "a signature could start with the timestamp's `entry`, and be taken for it",
        )?;
    }
    let mixed = from
        .versions
        .iter()
        .any(|version| version.algorithm != Algorithm::Ed25519);
    for version in &from.versions {
        ensure(
            is_prefix(&version.prefix),
            "a `prefix` must be up to 100 ASCII characters, without the separator",
        )?;
        let is_encoded = version.encoding != Encoding::Text;
        let is_token = version.algorithm == Algorithm::Token;
        ensure(
            is_encoded != is_token,
            "a signature's `encoding` must be hex, base64 or base64url",
        )?;
        ensure(
            !version.algorithm.has_key_documents()
                || (from.versions.iter()).all(|other| other.algorithm == version.algorithm),
            "ECDSA and RSA cannot stand beside another algorithm, which could take their public key for a secret",
        )?;
        ensure(
            version.algorithm != Algorithm::RsaSha256 || from.jwt.is_some(),
            "rsa-sha256 signs only a `jwt`",
        )?;
        if version.algorithm == Algorithm::Ed25519 {
            ensure(
                version.key != Encoding::Text,
                "an ed25519 `key` must be hex or base64",
            )?;
            ensure(
                !mixed || !version.key_prefix.is_empty(),
                "beside an HMAC, ed25519 needs a `key_prefix`, or its public key would be a secret",
            )?;
        }
    }
    Ok(())
}

fn may_start(text: &str, version: &Version) -> bool {
    let is_digit = |byte: u8| match version.encoding {
        Encoding::Hex => byte.is_ascii_hexdigit(),
        Encoding::Base64Url => byte.is_ascii_alphanumeric() || b"-_".contains(&byte),
        _ => byte.is_ascii_alphanumeric() || b"+/".contains(&byte),
    };
    let rest = text.strip_prefix(&version.prefix);
    version.prefix.starts_with(text) || rest.is_some_and(|rest| rest.bytes().all(is_digit))
}

/// `has_timestamp` is whether a header holds a time. One in the body is signed with the body.
pub(super) fn check_signed(
    signed: &[SignedPart],
    has_timestamp: bool,
    has_hash: bool,
) -> Result<(), String> {
    let signs = |part| signed.contains(&part);
    ensure(
        signs(SignedPart::Timestamp) == has_timestamp,
        "`timestamp` and {timestamp} in `signed` go together: an unsigned time proves nothing",
    )?;
    ensure(
        !(signs(SignedPart::Body) && signs(SignedPart::SortedForm)),
        "`signed` takes {body} or {sorted_form}, not both",
    )?;
    ensure(
        !has_hash || (signs(SignedPart::Url) && signs(SignedPart::SortedForm)),
        "`body_hash_parameter` needs {url} and {sorted_form} in `signed`",
    )
}

pub(super) fn header_name(name: &str) -> Result<String, String> {
    match name.trim_ascii() {
        name if !name.is_empty() && name.bytes().all(is_name_byte) => Ok(name.to_owned()),
        _ => Err("a header's name must be letters, digits, - or _".to_owned()),
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

pub(super) fn ensure(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds {
        Ok(())
    } else {
        Err(otherwise.to_owned())
    }
}
