//! A scheme as it is written down. `docs/custom-schemes.md` documents each member.

use serde::de::{DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};

use super::template;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Description {
    /// The version of this format, for descriptions that users keep in files.
    pub(super) format: Option<u32>,
    pub(super) name: String,
    /// The provider's name, for people. The playground reads it from the files.
    #[serde(rename = "title")]
    _title: Option<String>,
    pub(super) signature_header: String,
    pub(super) separator: Option<String>,
    pub(super) versions: Vec<Version>,
    pub(super) timestamp: Option<Timestamp>,
    pub(super) retry_window_seconds: Option<u64>,
    pub(super) retry_status: Option<u16>,
    pub(super) signed: Option<String>,
    #[cfg(feature = "jwt")]
    pub(super) jwt: Option<super::jwt::Description>,
    #[cfg(not(feature = "jwt"))]
    pub(super) jwt: Option<serde::de::IgnoredAny>,
    pub(super) body_hash_parameter: Option<String>,
    pub(super) max_body_bytes: Option<usize>,
    #[serde(default)]
    pub(super) header_aliases: Vec<(String, String)>,
    #[serde(default)]
    pub(super) kept_headers: Vec<String>,
    #[serde(default)]
    pub(super) id: Vec<String>,
    #[serde(default)]
    pub(super) r#type: Vec<String>,
    #[serde(default)]
    pub(super) type_alias: Vec<String>,
    #[serde(default)]
    pub(super) created_at: Vec<String>,
    #[serde(default)]
    pub(super) key: Vec<String>,
    #[serde(default)]
    pub(super) conversation: Vec<String>,
    pub(super) attempt_field: Option<AttemptField>,
    #[serde(default)]
    pub(super) ids_are_counters: bool,
    #[serde(default)]
    pub(super) batches: Vec<Batch>,
    #[serde(default)]
    pub(super) handshakes: Vec<Handshake>,
    #[serde(default)]
    pub(super) subscription_challenge: bool,
    #[serde(default)]
    pub(super) answers: Vec<Answer>,
    #[serde(default)]
    pub(super) reply_types: Vec<ReplyType>,
}

impl Description {
    pub(super) fn parse(json: &str) -> Result<Self, String> {
        let mut parser = serde_json::Deserializer::from_str(json);
        let description = Self::deserialize(ObjectOnly(&mut parser));
        description
            .and_then(|it| parser.end().map(|()| it))
            .map_err(|error| {
                let message = error.to_string();
                // The other messages name their member themselves.
                match member_before(json, &error).filter(|_| {
                    message.starts_with("invalid") || message.starts_with("unknown variant")
                }) {
                    Some(member) => format!("its description's `{member}` is wrong: {message}"),
                    None if error.is_data() => format!("its description is wrong: {message}"),
                    None => format!("its description is not JSON: {message}"),
                }
            })
    }
}

/// The last name that the parser had read.
fn member_before<'a>(json: &'a str, error: &serde_json::Error) -> Option<&'a str> {
    let lines = json
        .split_inclusive('\n')
        .take(error.line().checked_sub(1)?);
    let read = json.get(..lines.map(str::len).sum::<usize>() + error.column())?;
    let name = read
        .rmatch_indices(':')
        .find_map(|(at, _)| read[..at].trim_end().strip_suffix('"'))?;
    name.rsplit('"').next().filter(|_| error.is_data())
}

/// serde would also read a struct from a list, with code that is a hundredth of the small wasm module.
struct ObjectOnly<D>(D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for ObjectOnly<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_map(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// One kind of signature that a scheme's header can hold, and how a secret becomes its key.
#[derive(Deserialize, Clone)]
#[serde(deny_unknown_fields)]
pub(crate) struct Version {
    #[serde(deserialize_with = "choice")]
    pub(crate) algorithm: Algorithm,
    #[serde(default, deserialize_with = "prefix")]
    pub(crate) prefix: String,
    #[serde(deserialize_with = "choice")]
    pub(crate) encoding: Encoding,
    #[serde(default, deserialize_with = "choice")]
    pub(crate) key: Encoding,
    #[serde(default)]
    pub(crate) key_prefix: String,
    #[serde(default)]
    pub(crate) private_key_prefix: String,
}

impl Version {
    pub(crate) fn key_prefixes(&self) -> impl Iterator<Item = &[u8]> {
        let prefixes = [
            self.key_prefix.as_bytes(),
            self.private_key_prefix.as_bytes(),
        ];
        prefixes.into_iter().filter(|prefix| !prefix.is_empty())
    }
}

#[derive(Deserialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Algorithm {
    HmacSha256,
    HmacSha1,
    HmacSha512,
    Ed25519,
    EcdsaP256Sha256,
    RsaSha256,
    /// The header is the secret itself, and nothing is signed.
    Token,
}

impl Algorithm {
    /// The length of a signature, or of the digest that stands in for a token. It is 0 where a
    /// signature is no [`Tag`](crate::tag::Tag), since its length varies.
    #[inline]
    pub(crate) fn tag_bytes(self) -> usize {
        match self {
            Self::HmacSha1 => 20,
            Self::HmacSha256 | Self::Token => 32,
            Self::HmacSha512 | Self::Ed25519 => 64,
            Self::EcdsaP256Sha256 | Self::RsaSha256 => 0,
        }
    }

    /// Whether its keys are documents, such as PEM, that say how they are encoded.
    pub(crate) fn has_key_documents(self) -> bool {
        matches!(self, Self::EcdsaP256Sha256 | Self::RsaSha256)
    }
}

#[derive(Deserialize, Clone, Copy, PartialEq, Eq, Default)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Encoding {
    #[default]
    Text,
    Hex,
    Base64,
    Base64Url,
}

/// Where the time is, which is one of three places, and how it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Timestamp {
    /// The name of a header of its own.
    pub(super) header: Option<String>,
    /// The prefix of an entry in the signature header.
    #[serde(default, deserialize_with = "some_prefix")]
    pub(super) entry: Option<String>,
    /// The path of a member of the JSON body.
    pub(super) body: Option<String>,
    #[serde(default, deserialize_with = "choice")]
    pub(super) format: TimeFormat,
}

#[derive(Deserialize, Clone, Copy, Default)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TimeFormat {
    #[default]
    Seconds,
    Milliseconds,
    Rfc3339,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Batch {
    pub(super) path: String,
    #[serde(default)]
    pub(super) id: Vec<String>,
    #[serde(default)]
    pub(super) r#type: Vec<String>,
    #[serde(default)]
    pub(super) type_alias: Vec<String>,
    #[serde(default)]
    pub(super) created_at: Vec<String>,
    #[serde(default)]
    pub(super) key: Vec<String>,
    #[serde(default)]
    pub(super) conversation: Vec<String>,
    pub(super) related: Option<Related>,
}

/// A list beside a batch's items, narrowed to the entry that has, at one of the paths `member`, what
/// the item has at one of the paths `equals`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Related {
    pub(crate) list: String,
    #[serde(deserialize_with = "paths")]
    pub(crate) member: Vec<Vec<String>>,
    #[serde(deserialize_with = "paths")]
    pub(crate) equals: Vec<Vec<String>>,
}

/// A form field that counts the attempts at one event, and its value on the first.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AttemptField {
    pub(crate) name: String,
    pub(crate) first: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Handshake {
    pub(super) when: String,
    pub(super) equals: String,
    pub(super) unless: Option<String>,
    #[serde(default)]
    pub(super) unsigned: bool,
    pub(super) reply: HandshakeReply,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub(super) enum HandshakeReply {
    Empty,
    Json(String),
    Text(String),
    Proof {
        of: String,
        text_member: String,
        mac_member: String,
    },
}

/// What a provider asks for in place of an empty 200.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Answer {
    #[serde(default)]
    pub(super) when: String,
    pub(super) status: Option<u16>,
    pub(super) content_type: Option<String>,
    #[serde(default)]
    pub(super) body: String,
}

/// The content type of a handler's reply that names none, by how its body starts.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReplyType {
    #[cfg_attr(
        not(feature = "receiving"),
        expect(dead_code, reason = "only receivers answer")
    )]
    pub(crate) starts_with: String,
    pub(crate) content_type: String,
}

/// One path, or several with `|` between them.
fn paths<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Vec<String>>, D::Error> {
    let text = String::deserialize(from)?;
    let paths = text.split('|').map(str::trim_ascii);
    Ok(paths.map(template::path).collect())
}

/// One of a few words, as a provider's manual may spell it: `HMAC-SHA256`, `Base64`.
fn choice<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
    let word = String::deserialize(from)?.trim_ascii().to_ascii_lowercase();
    T::deserialize(word.into_deserializer())
}

/// A header's entries are trimmed, so a space can end a prefix (`HMAC `) but never start one.
fn prefix<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Ok(String::deserialize(from)?.trim_ascii_start().to_owned())
}

fn some_prefix<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    prefix(from).map(Some)
}
