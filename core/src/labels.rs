//! An event's id, type, time and deduplication key, read from its request by the scheme's templates.

use std::borrow::Cow;
use std::cell::OnceCell;

use sha2::{Digest, Sha256};

use crate::headers::Kept;
use crate::json::{self, Object};
use crate::message::Message;
use crate::scheme::{Field, Labelling, Rules, Template, TemplatePart};
use crate::{form, tag::Tag};

/// Keeps every store's index small. A longer key is replaced by its digest.
const MAX_KEY_BYTES: usize = 128;

#[derive(Clone, Default)]
pub(crate) struct Labels {
    pub(crate) id: Option<String>,
    pub(crate) event_type: Option<String>,
    pub(crate) created_at: Option<String>,
    /// `None` until the event is deduplicated, since it may cost a digest of the body.
    pub(crate) key: Option<String>,
}

/// Fills templates from one request, scanning its body at most once.
pub(crate) struct Reader<'a> {
    rules: &'a Rules,
    kept: &'a Kept,
    body: &'a [u8],
    root: OnceCell<Option<Object<'a>>>,
    item: Option<(&'a str, Option<Object<'a>>)>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(rules: &'a Rules, kept: &'a Kept, body: &'a [u8]) -> Self {
        Self {
            rules,
            kept,
            body,
            root: OnceCell::new(),
            item: None,
        }
    }

    pub(crate) fn with_item(self, item: &'a str) -> Self {
        Self {
            item: Some((item, Object::parse(item))),
            ..self
        }
    }

    pub(crate) fn labels(&self, labelling: &Labelling) -> Labels {
        Labels {
            id: self.first(&labelling.id),
            event_type: self.first(&labelling.event_type),
            created_at: self.first(&labelling.created_at),
            key: None,
        }
    }

    /// The scheme's key or, for an event that has none, a digest of all that was signed.
    pub(crate) fn key(&self, labelling: &Labelling, timestamp: Option<u64>) -> String {
        self.first(&labelling.key).map_or_else(
            || {
                let timestamp = timestamp
                    .map(|seconds| seconds.to_string())
                    .unwrap_or_default();
                format!("sha256:{}", self.digest(timestamp.as_bytes()))
            },
            storable,
        )
    }

    pub(crate) fn fill(&self, template: &Template) -> Option<String> {
        let mut text = String::new();
        for part in template {
            match part {
                TemplatePart::Text(literal) => text.push_str(literal),
                TemplatePart::Value(field) => {
                    text.push_str(&self.value(field).filter(|value| !value.is_empty())?);
                }
                TemplatePart::Present(field) => self.is_present(field).then_some(())?,
            }
        }
        Some(text)
    }

    fn first(&self, alternatives: &[Template]) -> Option<String> {
        alternatives.iter().find_map(|template| self.fill(template))
    }

    fn is_present(&self, field: &Field) -> bool {
        match self.json(field) {
            Some(json) => json != "null" && json != "false",
            None => self.value(field).is_some_and(|value| !value.is_empty()),
        }
    }

    fn value(&self, field: &Field) -> Option<Cow<'a, str>> {
        match field {
            Field::Header(slot) => str::from_utf8(self.kept.get(*slot)).ok().map(Cow::Borrowed),
            Field::Body(_) | Field::Item(_) => json::scalar(self.json(field)?),
            Field::Form(path) => self.form_value(path).map(Cow::Owned),
            Field::FirstObject => {
                let members = &self.root()?.0;
                json::scalar(members.iter().find(|(_, value)| value.starts_with('{'))?.0)
            }
            Field::Digest => Some(Cow::Owned(match self.item {
                Some((item, _)) => hex_digest(item),
                None => self.digest(b""),
            })),
        }
    }

    fn json(&self, field: &Field) -> Option<&'a str> {
        match field {
            Field::Body(path) => self.root()?.at(path),
            Field::Item(path) => self.item.as_ref()?.1.as_ref()?.at(path),
            _ => None,
        }
    }

    fn root(&self) -> Option<&Object<'a>> {
        self.root
            .get_or_init(|| Object::parse(json::text(self.body)?))
            .as_ref()
    }

    fn form_value(&self, path: &[String]) -> Option<String> {
        // Text inside a JSON body can look like a form field.
        if self.root().is_some() {
            return None;
        }
        let url = self.kept.url();
        let form = if self.body.is_empty() {
            form::query(&url).as_bytes()
        } else {
            self.body
        };
        let (name, inside) = path.split_first()?;
        let value = form::field(form, name)?;
        if inside.is_empty() {
            return Some(value.into_owned());
        }
        json::scalar(json::descend(&value, inside)?).map(Cow::into_owned)
    }

    fn digest(&self, timestamp: &[u8]) -> String {
        let mut digest = Sha256::new();
        if self.rules.signs_body() {
            let (url, headers) = (&self.kept.url(), &self.kept.as_picked());
            // A form is digested as it is signed, so spelling it another way makes no new event.
            let content = form::signed_content(self.rules, self.body, url);
            let content = content.as_deref().unwrap_or(self.body);
            let message = Message {
                parts: &self.rules.signed,
                headers,
                timestamp,
                url,
                content,
            };
            message.write(|bytes| digest.update(bytes));
        } else {
            digest.update(self.body);
        }
        const_hex::encode(digest.finalize())
    }
}

pub(crate) fn storable(key: String) -> String {
    if key.len() <= MAX_KEY_BYTES && key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return key;
    }
    format!("long:{}", hex_digest(&key))
}

fn hex_digest(text: &str) -> String {
    const_hex::encode(Tag::digest(text.as_bytes()).as_bytes())
}
