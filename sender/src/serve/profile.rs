//! What differs between the two services.

use std::time::Duration;

use hookseal::samples::{self, EventKind};
use http::HeaderName;
use serde::Serialize;

use super::problem::Problem;

/// The service that the sender imitates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Profile {
    Daval,
    Probara,
}

impl Profile {
    pub(super) fn rules(self) -> &'static Rules {
        match self {
            Self::Daval => &DAVAL,
            Self::Probara => &PROBARA,
        }
    }
}

pub(super) struct Rules {
    /// Also the name of the signature scheme.
    pub(super) name: &'static str,
    pub(super) version: Version,
    pub(super) user_agent: &'static str,
    pub(super) title_case_headers: bool,
    /// Unsigned headers that describe the delivery.
    pub(super) headers: &'static [(HeaderName, Fact)],
    pub(super) new_event_id: fn() -> String,
    pub(super) deadline: Duration,
    /// Seconds from the end of each failed attempt to the next.
    pub(super) retry_waits: [u32; 7],
    /// Per project, where there are projects.
    pub(super) max_endpoints: u32,
    pub(super) max_body_bytes: usize,
    /// The type that only test deliveries have. Without one, tests are marked in the envelope.
    pub(super) test_event: Option<&'static str>,
    /// Where a quotation may come from. The first is the default.
    pub(super) sources: &'static [&'static str],
    /// Whether endpoints and events belong to projects, and envelopes say who changed what.
    pub(super) projects: bool,
    /// Whether an endpoint may choose its method, headers and body.
    pub(super) custom_requests: bool,
    pub(super) sandbox: bool,
    pub(super) disabling: Option<Disabling>,
}

/// The envelope's version field.
#[derive(Clone, Copy, Serialize, utoipa::ToSchema)]
pub(super) enum Version {
    #[serde(rename = "apiVersion")]
    Date(&'static str),
    #[serde(rename = "version")]
    Number(u8),
}

pub(super) enum Fact {
    EventType,
    EventId,
    DeliveryId,
    Attempt,
}

/// An endpoint is disabled once both hold.
pub(super) struct Disabling {
    pub(super) failed_deliveries: u32,
    pub(super) hours_without_success: u32,
}

impl Rules {
    /// The types that an endpoint can subscribe to.
    pub(super) fn catalogue(&self) -> impl Iterator<Item = &'static EventKind> {
        let all = samples::catalogue(self.name).unwrap_or_default().iter();
        all.filter(|kind| self.test_event != Some(kind.name))
    }

    /// The source that `text`, the value of `field`, names.
    pub(super) fn source(&self, field: &str, text: &str) -> Result<&'static str, Problem> {
        self.refuse_unless(!self.sources.is_empty(), field, &Some(text))?;
        let mut sources = self.sources.iter().copied();
        let found = sources.find(|source| source.eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| Problem::invalid(field, format!("use {}", self.sources.join(" or "))))
    }

    /// Refuses a field that only the other profile has.
    pub(super) fn refuse_unless<T>(
        &self,
        supported: bool,
        field: &str,
        value: &Option<T>,
    ) -> Result<(), Problem> {
        if supported || value.is_none() {
            return Ok(());
        }
        let reason = format!("the {} profile has no such field", self.name);
        Err(Problem::invalid(field, reason))
    }
}

static DAVAL_HEADERS: [(HeaderName, Fact); 4] = [
    (HeaderName::from_static("x-daval-event"), Fact::EventType),
    (HeaderName::from_static("x-daval-event-id"), Fact::EventId),
    (
        HeaderName::from_static("x-daval-delivery-id"),
        Fact::DeliveryId,
    ),
    (
        HeaderName::from_static("x-daval-delivery-attempt"),
        Fact::Attempt,
    ),
];

static DAVAL: Rules = Rules {
    name: "daval",
    version: Version::Date("2026-10-05"),
    user_agent: "Daval-Webhooks/1",
    title_case_headers: true,
    headers: &DAVAL_HEADERS,
    new_event_id: || uuid::Uuid::new_v4().to_string(),
    deadline: Duration::from_secs(8),
    retry_waits: [60, 300, 1800, 7200, 21_600, 43_200, 86_400],
    max_endpoints: 10,
    // Daval states no limit. This is the most that a verifier takes by default.
    max_body_bytes: 4 * 1024 * 1024,
    test_event: Some("ping"),
    sources: &["web", "whatsapp"],
    projects: false,
    custom_requests: false,
    sandbox: true,
    disabling: None,
};

static PROBARA: Rules = Rules {
    name: "probara",
    version: Version::Number(1),
    user_agent: "Probara-Webhooks/1.0",
    title_case_headers: false,
    headers: &[],
    new_event_id: || ulid::Ulid::generate().to_string(),
    deadline: Duration::from_secs(10),
    retry_waits: [30, 120, 600, 1800, 3600, 10_800, 21_600],
    max_endpoints: 20,
    max_body_bytes: 256 * 1024,
    test_event: None,
    sources: &[],
    projects: true,
    custom_requests: true,
    sandbox: false,
    disabling: Some(Disabling {
        failed_deliveries: 5,
        hours_without_success: 72,
    }),
};
