//! What each provider's requests look like, as data: the files in `samples/`.
//!
//! Their strings may hold `{id}`, `{type}`, `{subtype}` (after the type's last dot), `{delivery}`,
//! and the time as `{iso}`, `{seconds}` or `{millis}`. A string such as `{#seconds}` is a number.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

macro_rules! sources {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../samples/", $name, ".json")))),*]
    };
}

const CUSTOM: &str = "custom";
const SOURCES: &[(&str, &str)] = &sources![
    "custom", "daval", "probara", "standard", "meta", "slack", "telegram", "discord", "line",
    "twilio", "teams", "zoom", "stripe", "github", "shopify", "paddle"
];

/// A day in 2026, so that a sample ULID starts as real ones do.
const ULID_MILLISECONDS: u64 = 1_791_234_567_000;

/// How one provider sends.
#[derive(Debug, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Provider {
    id: IdForm,
    #[serde(default)]
    id_prefix: String,
    /// A JSON pointer to where the caller's data goes.
    pub(super) data: String,
    /// Whether that place also holds the event's id or type, so that data is laid over it.
    #[serde(default)]
    pub(super) merge: bool,
    unknown_type: Option<String>,
    deadline_seconds: u64,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) events: Vec<EventKind>,
}

/// One type of event that has a sample.
#[derive(Debug, Deserialize)]
pub struct EventKind {
    /// The type, as [`Event::event_type`](crate::Event::event_type) gives it.
    pub name: &'static str,
    /// When it is sent.
    pub description: &'static str,
    /// Takes the place of the provider's pointer.
    pub(super) data: Option<String>,
    pub(super) body: Value,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum IdForm {
    Uuid,
    Ulid,
    Hex,
    /// Fits a 32-bit integer.
    Counter,
    /// Nineteen digits.
    Snowflake,
}

impl Provider {
    /// The provider of a scheme. A scheme of your own gets a plain one with a `ping` event.
    pub fn of(scheme: &str) -> &'static Self {
        Self::load(Self::position(scheme).unwrap_or(0))
    }

    /// The types that have samples.
    pub fn events(&self) -> &[EventKind] {
        &self.events
    }

    /// How long the provider waits for an answer, or a usual figure if it publishes none.
    pub fn deadline(&self) -> Duration {
        Duration::from_secs(self.deadline_seconds)
    }

    /// A type that the provider does not send, in the form of those that it does.
    pub fn unknown_type(&self) -> &str {
        self.unknown_type.as_deref().unwrap_or("not_yet_invented")
    }

    /// Whether bodies are forms rather than JSON.
    pub fn sends_forms(&self) -> bool {
        self.headers
            .get("Content-Type")
            .is_some_and(|kind| kind.ends_with("form-urlencoded"))
    }

    pub(super) fn built_in(scheme: &str) -> Option<&'static Self> {
        Self::position(scheme).map(Self::load)
    }

    pub(super) fn event_id(&self, entropy: u128) -> String {
        let id = match self.id {
            IdForm::Uuid => uuid(entropy),
            IdForm::Ulid => ulid::Ulid::from_parts(ULID_MILLISECONDS, entropy).to_string(),
            IdForm::Hex => format!("{entropy:032x}"),
            IdForm::Counter => (1 + entropy % 2_000_000_000).to_string(),
            IdForm::Snowflake => (10_u128.pow(18) + entropy % 10_u128.pow(18)).to_string(),
        };
        format!("{}{id}", self.id_prefix)
    }

    fn position(scheme: &str) -> Option<usize> {
        SOURCES
            .iter()
            .position(|(name, _)| *name != CUSTOM && name.eq_ignore_ascii_case(scheme.trim()))
    }

    #[expect(
        clippy::expect_used,
        reason = "the files are compiled in, and tests load them all"
    )]
    fn load(index: usize) -> &'static Self {
        static LOADED: [OnceLock<Provider>; SOURCES.len()] =
            [const { OnceLock::new() }; SOURCES.len()];
        LOADED[index].get_or_init(|| serde_json::from_str(SOURCES[index].1).expect("valid samples"))
    }
}

pub(super) fn uuid(entropy: u128) -> String {
    uuid::Builder::from_random_bytes(entropy.to_le_bytes())
        .into_uuid()
        .to_string()
}
