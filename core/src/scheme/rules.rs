//! A description, validated and compiled into what the verifier and the signer run on.

use std::borrow::Cow;
use std::ops::Range;

use super::answers::{self, Handshake};
use super::checks::{check, check_signed, ensure, header_name};
use super::conversation;
use super::description::{
    self, Algorithm, AttemptField, Description, Related, ReplyType, TimeFormat, Version,
};
#[cfg(feature = "jwt")]
use super::jwt::Jwt;
use super::labelling::Labelling;
use super::template::{self, Field, SignedPart, Slots, Template, TemplatePart};
use crate::{Reply, VerificationError, timestamp};

/// Headers are picked into an array of this size. Shopify, which has the most, needs 13.
pub(crate) const MAX_HEADERS: usize = 16;
/// What every event keeps, whatever its scheme.
const ALWAYS_KEPT: [&str; 2] = ["Content-Type", "traceparent"];
pub(crate) const SIGNATURE_SLOT: usize = 0;
/// Above the largest documented payload, WhatsApp's 3 MB.
const DEFAULT_MAX_BODY_BYTES: usize = 4 << 20;
/// Several times the longest built-in description.
const MAX_DESCRIPTION_BYTES: usize = 64 << 10;
/// Splitting a batch recurses once for each name in its path.
const MAX_BATCH_DEPTH: usize = 16;

pub(crate) struct Rules {
    pub(crate) name: String,
    /// The description, from which the scheme is compiled again with other adjustments.
    pub(super) source: Cow<'static, str>,
    pub(super) adjustments: Adjustments,
    /// By slot: the signature, the timestamp, other signed headers, unsigned ones that templates
    /// read, those that are only kept, and any that the `conversation` option adds. Then aliases.
    pub(crate) headers: Vec<Header>,
    /// One bit for each length of a name, which rules out most of a request's headers at once.
    name_lengths: u64,
    pub(crate) first_kept_slot: usize,
    pub(crate) required_slots: usize,
    pub(crate) read_slots: usize,
    pub(crate) slots: usize,
    /// The header that is the whole id, if there is one.
    pub(crate) id_slot: Option<usize>,
    pub(crate) separator: Option<u8>,
    pub(crate) versions: Vec<Version>,
    pub(crate) timestamp: Option<TimestampSource>,
    pub(crate) time_format: TimeFormat,
    #[cfg(feature = "jwt")]
    pub(crate) jwt: Option<Box<Jwt>>,
    pub(crate) retry_window_seconds: Option<u64>,
    pub(crate) signed: Vec<SignedPart>,
    pub(crate) signs_url: bool,
    pub(crate) signs_form: bool,
    pub(crate) body_hash_parameter: Option<String>,
    pub(crate) max_body_bytes: usize,
    pub(crate) labelling: Labelling,
    pub(crate) attempt_field: Option<AttemptField>,
    pub(crate) ids_are_counters: bool,
    pub(crate) batches: Vec<Batch>,
    /// For an item of a batch that no rule describes.
    pub(crate) other_items: Labelling,
    pub(crate) handshakes: Vec<Handshake>,
    pub(crate) subscription_challenge: bool,
    /// The first whose template has a value is the answer to an accepted request.
    #[cfg_attr(
        not(feature = "receiving"),
        expect(dead_code, reason = "only receivers answer")
    )]
    pub(crate) acknowledgements: Vec<(Template, Reply)>,
    #[cfg_attr(
        not(feature = "receiving"),
        expect(dead_code, reason = "only receivers answer")
    )]
    pub(crate) reply_types: Vec<ReplyType>,
    /// What asks the provider to send a request again.
    #[cfg_attr(
        not(feature = "receiving"),
        expect(dead_code, reason = "only receivers answer")
    )]
    pub(crate) retry_status: u16,
}

/// What a user has changed of a description.
#[derive(Clone, Default)]
pub(super) struct Adjustments {
    /// They take the place of all the description's own.
    pub(super) conversations: Option<Vec<String>>,
    /// What a token must claim, with the audience as `aud`.
    #[cfg(feature = "jwt")]
    pub(super) claims: Vec<(String, String)>,
}

pub(crate) struct Header {
    pub(crate) name: String,
    pub(crate) lower_case: String,
    pub(crate) slot: usize,
    pub(crate) is_alias: bool,
    outline: usize,
}

pub(crate) enum TimestampSource {
    Header(usize),
    Entry(String),
    Body(Vec<String>),
}

pub(crate) struct Batch {
    /// Empty for a body that is itself the list.
    pub(crate) path: Vec<String>,
    pub(crate) labelling: Labelling,
    pub(crate) related: Option<Related>,
}

impl Rules {
    pub(super) fn compile(
        source: Cow<'static, str>,
        adjustments: Adjustments,
    ) -> Result<Self, String> {
        ensure(
            source.len() <= MAX_DESCRIPTION_BYTES,
            "its description is longer than 64 KiB",
        )?;
        let from = Description::parse(&source)?;
        check(&from)?;

        let mut headers = Vec::new();
        slot(&mut headers, &from.signature_header)?;
        let time_format = from.timestamp.as_ref().map(|time| time.format);
        let timestamp = from.timestamp.as_ref();
        let timestamp = timestamp.map(|time| TimestampSource::new(time, &mut headers));
        let timestamp = timestamp.transpose()?;
        // The signature may be the secret itself, and an event keeps its time as a number.
        let first_kept_slot = headers.len();
        let kept_slot = |headers: &mut Vec<Header>, name: &str| match slot(headers, name)? {
            slot if slot >= first_kept_slot => Ok(slot),
            _ => Err(format!(
                "{name} is the signature or the timestamp, which no event reads or keeps"
            )),
        };
        let signed = from.signed.as_deref().unwrap_or_default();
        let signed = template::signed(signed, &mut |name| kept_slot(&mut headers, name))?;
        #[cfg(feature = "jwt")]
        let jwt = Jwt::compile(&from, &adjustments.claims)?.map(Box::new);
        #[cfg(feature = "jwt")]
        let signed = jwt.as_ref().map_or(signed, |jwt| jwt.covered());
        let required_slots = headers.len();
        let is_in_body = matches!(timestamp, Some(TimestampSource::Body(_)));
        ensure(
            !is_in_body || signed.contains(&SignedPart::Body),
            "a `timestamp` in the body needs {body} in `signed`",
        )?;
        check_signed(
            &signed,
            timestamp.is_some() && !is_in_body,
            from.body_hash_parameter.is_some(),
        )?;

        let slots: Slots<'_> = &mut |name| kept_slot(&mut headers, name);
        let labels = [
            &from.id,
            &from.r#type,
            &from.type_alias,
            &from.created_at,
            &from.key,
            &from.conversation,
        ];
        let mut labelling = Labelling::compile(labels, required_slots, slots)?;
        let mut batches = Vec::new();
        for batch in from.batches {
            let path = template::path(&batch.path);
            ensure(
                path.len() <= MAX_BATCH_DEPTH,
                "a batch's `path` has more than 16 names",
            )?;
            let labels = [
                &batch.id,
                &batch.r#type,
                &batch.type_alias,
                &batch.created_at,
                &batch.key,
                &batch.conversation,
            ];
            let labelling = Labelling::compile(labels, required_slots, slots)?;
            batches.push(Batch {
                path,
                labelling,
                related: batch.related,
            });
        }
        let handshakes = from
            .handshakes
            .into_iter()
            .map(|from| Handshake::compile(from, slots));
        let handshakes = handshakes.collect::<Result<_, _>>()?;
        let acknowledgements = from.answers.into_iter();
        let acknowledgements = acknowledgements.map(|from| answers::acknowledgement(from, slots));
        let acknowledgements = acknowledgements.collect::<Result<_, _>>()?;
        for reply_type in &from.reply_types {
            answers::check_content_type(&reply_type.content_type)?;
        }

        let read_slots = headers.len();
        for name in &from.kept_headers {
            kept_slot(&mut headers, name)?;
        }
        for name in ALWAYS_KEPT {
            slot(&mut headers, name)?;
        }
        let mut other_items = Labelling::default();
        if let Some(texts) = &adjustments.conversations {
            // An alias with a slot of its own would no longer stand in for its header.
            let slots: Slots<'_> = &mut |name| {
                let mut aliases = from.header_aliases.iter();
                let aliased = aliases
                    .find(|(alias, _)| alias.trim_ascii().eq_ignore_ascii_case(name.trim_ascii()));
                kept_slot(&mut headers, aliased.map_or(name, |(_, name)| name))
            };
            let items = batches.iter_mut().map(|batch| &mut batch.labelling);
            for labelling in items.chain([&mut labelling, &mut other_items]) {
                labelling.conversation = conversation::compile(texts, slots)?;
            }
        }
        labelling.conversation = conversation::for_whole_body(labelling.conversation);
        let slots = headers.len();
        for (alias, name) in from.header_aliases {
            let header = headers
                .iter()
                .find(|header| header.is_named(name.as_bytes()));
            let slot = header
                .ok_or_else(|| format!("no header {name} exists to alias"))?
                .slot;
            headers.push(Header::new(header_name(&alias)?, slot, true));
        }
        let id_slot = match labelling.id.as_slice() {
            [only] if let [TemplatePart::Value(Field::Header(slot))] = only[..] => Some(slot),
            _ => None,
        };
        Ok(Self {
            name: from.name,
            source,
            adjustments,
            name_lengths: headers
                .iter()
                .fold(0, |bits, h| bits | length_bit(h.name.len())),
            headers,
            first_kept_slot,
            required_slots,
            read_slots,
            slots,
            id_slot,
            separator: from
                .separator
                .and_then(|separator| separator.bytes().next()),
            versions: from.versions,
            timestamp,
            time_format: time_format.unwrap_or_default(),
            #[cfg(feature = "jwt")]
            jwt,
            retry_window_seconds: from.retry_window_seconds,
            signs_url: signed.contains(&SignedPart::Url),
            signs_form: signed.contains(&SignedPart::SortedForm),
            signed,
            body_hash_parameter: from.body_hash_parameter,
            max_body_bytes: from.max_body_bytes.unwrap_or(DEFAULT_MAX_BODY_BYTES),
            labelling,
            attempt_field: from.attempt_field,
            ids_are_counters: from.ids_are_counters,
            batches,
            other_items,
            handshakes,
            subscription_challenge: from.subscription_challenge,
            acknowledgements,
            reply_types: from.reply_types,
            retry_status: from.retry_status.unwrap_or(503),
        })
    }

    #[inline]
    pub(crate) fn header(&self, name: &[u8]) -> Option<&Header> {
        if self.name_lengths & length_bit(name.len()) == 0 {
            return None;
        }
        self.headers.iter().find(|header| header.is_named(name))
    }

    pub(crate) fn signs_body(&self) -> bool {
        (self.signs_form || self.signed.contains(&SignedPart::Body))
            && self
                .versions
                .iter()
                .all(|version| version.algorithm != Algorithm::Token)
    }

    #[inline]
    pub(crate) fn has_jwt(&self) -> bool {
        cfg_select! {
            feature = "jwt" => self.jwt.is_some(),
            _ => false,
        }
    }

    /// Where the body has the time, in a scheme that keeps it there.
    pub(crate) fn time_in(&self, body: &[u8]) -> Option<Range<usize>> {
        match &self.timestamp {
            Some(TimestampSource::Body(path)) => timestamp::place_in(body, path),
            _ => None,
        }
    }

    /// That time in Unix seconds, or an error if the body lacks it.
    #[inline]
    pub(crate) fn body_time(&self, body: &[u8]) -> Result<Option<u64>, VerificationError> {
        let Some(TimestampSource::Body(path)) = &self.timestamp else {
            return Ok(None);
        };
        let time = timestamp::place_in(body, path);
        let time = time.and_then(|place| self.time_format.parse(&body[place]));
        time.map(Some)
            .ok_or_else(|| VerificationError::MissingBodyTime {
                path: path.join("."),
            })
    }

    #[cold]
    pub(crate) fn malformed(&self, slot: usize, problem: &'static str) -> VerificationError {
        VerificationError::MalformedHeader {
            name: self.headers[slot].name.clone(),
            problem,
        }
    }
}

impl TimestampSource {
    fn new(from: &description::Timestamp, headers: &mut Vec<Header>) -> Result<Self, String> {
        match (&from.header, &from.entry, &from.body) {
            (Some(name), None, None) => {
                let slot = slot(headers, name)?;
                ensure(
                    slot != SIGNATURE_SLOT,
                    "a timestamp inside the signature's header is an `entry`",
                )?;
                Ok(Self::Header(slot))
            }
            (None, Some(prefix), None) => Ok(Self::Entry(prefix.clone())),
            (None, None, Some(path)) => Ok(Self::Body(template::path(path.trim_ascii()))),
            _ => Err("a `timestamp` needs one of `header`, `entry` and `body`".to_owned()),
        }
    }
}

impl Header {
    fn new(name: String, slot: usize, is_alias: bool) -> Self {
        Self {
            lower_case: name.to_ascii_lowercase(),
            outline: outline(name.as_bytes()),
            name,
            slot,
            is_alias,
        }
    }

    /// Most servers hand names over in lower case, which is the quicker comparison.
    #[inline]
    fn is_named(&self, name: &[u8]) -> bool {
        let ours = self.lower_case.as_bytes();
        self.outline == outline(name) && (ours == name || ours.eq_ignore_ascii_case(name))
    }
}

/// A name's length and last letter, which tell nearly all of a request's headers apart.
#[inline]
fn outline(name: &[u8]) -> usize {
    const CASE_BIT: u8 = b'a' ^ b'A';
    name.len() << 8 | usize::from(name.last().map_or(0, |byte| byte | CASE_BIT))
}

#[inline]
fn length_bit(length: usize) -> u64 {
    1 << (length % 64)
}

fn slot(headers: &mut Vec<Header>, name: &str) -> Result<usize, String> {
    let name = header_name(name)?;
    if let Some(known) = headers
        .iter()
        .find(|header| header.is_named(name.as_bytes()))
    {
        return Ok(known.slot);
    }
    let slot = headers.len();
    ensure(slot < MAX_HEADERS, "it reads or keeps more than 14 headers")?;
    headers.push(Header::new(name, slot, false));
    Ok(slot)
}
