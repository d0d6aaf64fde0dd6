//! What verification gives back.

use std::fmt;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::error::Category;

use crate::headers::Kept;
use crate::labels::{self, Labels, Reader};
use crate::scheme::Labelling;
use crate::{Scheme, VerificationError, batch, json};

/// A verified request. It holds the body that was passed in, borrowed or owned, as `B`.
///
/// Nothing is parsed until it is asked for.
///
/// ```
/// # use hookseal::{SignOptions, Signer, Verifier};
/// # let body = r#"{"id":"evt_1","type":"ping","data":{"message":"hola"}}"#;
/// # let headers = Signer::new("daval", ["whsec_1"])?.sign(body, SignOptions::default())?;
/// let event = Verifier::new("daval", ["whsec_1"])?.verify(body, &headers)?;
/// assert_eq!(event.event_type(), Some("ping"));
/// assert_eq!(event.json::<serde_json::Value>()?["data"]["message"], "hola");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Event<B = Vec<u8>> {
    scheme: Scheme,
    body: B,
    kept: Kept,
    timestamp: Option<u64>,
    secret_index: usize,
    labels: OnceLock<Box<Labels>>,
    /// False once the event is one item of a batch, or has come back from a store.
    is_request: bool,
}

/// All that a store keeps of an event beside its body.
#[cfg(all(feature = "receiving", not(target_family = "wasm")))]
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Facts {
    pub(crate) key: String,
    pub(crate) id: Option<String>,
    pub(crate) event_type: Option<String>,
    pub(crate) created_at: Option<String>,
    pub(crate) timestamp: Option<u64>,
    pub(crate) secret_index: usize,
}

impl<B: AsRef<[u8]>> Event<B> {
    #[inline]
    pub(crate) fn new(
        scheme: Scheme,
        body: B,
        kept: Kept,
        timestamp: Option<u64>,
        secret_index: usize,
    ) -> Self {
        let labels = OnceLock::new();
        Self {
            scheme,
            body,
            kept,
            timestamp,
            secret_index,
            labels,
            is_request: true,
        }
    }

    /// For bindings that verified this very request earlier and kept it on their own side.
    /// It checks nothing.
    #[cfg(feature = "bindings")]
    #[doc(hidden)]
    pub fn assume_verified(
        scheme: &Scheme,
        body: B,
        headers: &(impl crate::Headers + ?Sized),
        url: Option<&str>,
        timestamp: Option<u64>,
        secret_index: usize,
    ) -> Self {
        let headers = crate::headers::Picked::new(scheme.rules(), headers);
        let mut kept = Kept::default();
        kept.keep(scheme.rules(), &headers, url);
        Self::new(scheme.clone(), body, kept, timestamp, secret_index)
    }

    /// The provider's id for the event, if it has one.
    pub fn id(&self) -> Option<&str> {
        match self.scheme.rules().id_slot {
            Some(slot) if self.is_request => str::from_utf8(self.kept.get(slot))
                .ok()
                .filter(|id| !id.is_empty()),
            _ => self.labels().id.as_deref(),
        }
    }

    /// The event's type, such as `quotation.approved`, if it has one.
    pub fn event_type(&self) -> Option<&str> {
        self.labels().event_type.as_deref()
    }

    /// When the event happened, as the provider wrote it. Order events by this, not by arrival.
    pub fn created_at(&self) -> Option<&str> {
        self.labels().created_at.as_deref()
    }

    /// When this attempt was signed, in Unix seconds, if the scheme signs a time.
    pub fn timestamp(&self) -> Option<u64> {
        self.timestamp
    }

    /// Which secret matched. Once an old secret stops appearing here, it can be retired.
    pub fn secret_index(&self) -> usize {
        self.secret_index
    }

    /// The scheme that verified the event.
    pub fn scheme(&self) -> &Scheme {
        &self.scheme
    }

    /// The body's bytes.
    pub fn body(&self) -> &[u8] {
        self.body.as_ref()
    }

    /// The body as it was passed in.
    pub fn body_holder(&self) -> &B {
        &self.body
    }

    /// The body's bytes for a JSON parser of your own: without a byte order mark.
    pub fn json_bytes(&self) -> &[u8] {
        json::without_bom(self.body())
    }

    /// Parses the body, to a depth of 128.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, VerificationError> {
        // The parser's own message can quote the body.
        serde_json::from_slice(self.json_bytes()).map_err(|error| {
            let problem = match error.classify() {
                Category::Data => "does not have the expected shape",
                _ => "is not valid JSON, or is nested too deeply",
            };
            VerificationError::InvalidPayload {
                problem,
                line: error.line(),
                column: error.column(),
            }
        })
    }

    /// What every delivery of this event shares with no other event of the scheme:
    /// at most 128 visible ASCII characters.
    pub fn dedup_key(&self) -> String {
        let labelling = &self.scheme.rules().labelling;
        if !self.is_request
            && let Some(key) = &self.labels().key
        {
            return key.clone();
        }
        if labelling.key_is_id
            && let Some(id) = self.id()
        {
            return labels::storable(id.to_owned());
        }
        self.reader().key(labelling, self.timestamp)
    }

    /// Whether this request can hold several events, as Meta's and LINE's can.
    pub fn is_batch(&self) -> bool {
        self.is_request && !self.scheme.rules().batches.is_empty()
    }

    /// The single events of a batch, which may be none; any other event gives itself.
    ///
    /// Each one's body is the provider's envelope around that event alone, so code that reads
    /// the first element of each list reads the right one.
    pub fn split(&self) -> Vec<Event> {
        let rules = self.scheme.rules();
        let items = self
            .is_batch()
            .then(|| batch::split(&rules.batches, self.body()))
            .flatten();
        let Some(items) = items else {
            let mut whole = self.with_body(self.body().to_vec());
            whole.settle(Labels {
                key: Some(self.dedup_key()),
                ..self.labels().clone()
            });
            return vec![whole];
        };
        let (unlabelled, is_alone) = (Labelling::default(), items.len() == 1);
        let single = |item: batch::Item<'_>| {
            let labelling = item.batch.map_or(&unlabelled, |batch| &batch.labelling);
            let envelope = item.envelope.as_bytes();
            let reader = Reader::new(rules, &self.kept, envelope).with_item(item.json);
            let key = Some(reader.key(labelling, self.timestamp));
            let labels = Labels {
                key,
                ..reader.labels(labelling)
            };
            let body = if is_alone {
                self.body().to_vec()
            } else {
                item.envelope.into_bytes()
            };
            let mut event = self.with_body(body);
            event.settle(labels);
            event
        };
        items.into_iter().map(single).collect()
    }

    /// The same event with a copy of its body, to outlive the request.
    pub fn into_owned(self) -> Event {
        self.map_body(|body| body.as_ref().to_vec())
    }

    /// The same event with its body in another container, which must hold the same bytes.
    #[doc(hidden)]
    pub fn map_body<C: AsRef<[u8]>>(self, convert: impl FnOnce(B) -> C) -> Event<C> {
        let Self {
            scheme,
            body,
            kept,
            timestamp,
            secret_index,
            labels,
            is_request,
        } = self;
        Event {
            scheme,
            body: convert(body),
            kept,
            timestamp,
            secret_index,
            labels,
            is_request,
        }
    }

    #[cfg(all(feature = "receiving", not(target_family = "wasm")))]
    pub(crate) fn facts(&self) -> Facts {
        let Labels {
            id,
            event_type,
            created_at,
            key: _,
        } = self.labels().clone();
        let (timestamp, secret_index) = (self.timestamp, self.secret_index);
        Facts {
            key: self.dedup_key(),
            id,
            event_type,
            created_at,
            timestamp,
            secret_index,
        }
    }

    /// An event that was verified before it was stored.
    #[cfg(all(feature = "receiving", not(target_family = "wasm")))]
    pub(crate) fn restore(scheme: Scheme, body: B, facts: Facts) -> Self {
        let Facts {
            key,
            id,
            event_type,
            created_at,
            timestamp,
            secret_index,
        } = facts;
        let mut event = Self::new(scheme, body, Kept::default(), timestamp, secret_index);
        event.settle(Labels {
            id,
            event_type,
            created_at,
            key: Some(key),
        });
        event
    }

    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader::new(self.scheme.rules(), &self.kept, self.body())
    }

    fn labels(&self) -> &Labels {
        self.labels
            .get_or_init(|| Box::new(self.reader().labels(&self.scheme.rules().labelling)))
    }

    fn with_body(&self, body: Vec<u8>) -> Event {
        Event::new(
            self.scheme.clone(),
            body,
            Kept::default(),
            self.timestamp,
            self.secret_index,
        )
    }

    fn settle(&mut self, labels: Labels) {
        (self.labels, self.is_request) = (Box::new(labels).into(), false);
    }
}

impl<B: AsRef<[u8]>> fmt::Debug for Event<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            scheme,
            body,
            kept: _,
            timestamp,
            secret_index,
            labels: _,
            is_request: _,
        } = self;
        f.debug_struct("Event")
            .field("scheme", &scheme.name())
            .field("id", &self.id())
            .field("type", &self.event_type())
            .field("timestamp", timestamp)
            .field("secret_index", secret_index)
            .field("body_bytes", &body.as_ref().len())
            .finish_non_exhaustive()
    }
}
