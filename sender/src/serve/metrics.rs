//! Prometheus metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Outcome = [(&'static str, &'static str); 1];

pub(super) struct Metrics {
    pub(super) registry: Registry,
    pub(super) events_accepted: Counter,
    pub(super) attempts_succeeded: Counter,
    pub(super) attempts_failed: Counter,
    pub(super) attempt_seconds: Histogram,
    pub(super) pending: Gauge,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let events_accepted = Counter::default();
        let attempts = Family::<Outcome, Counter>::default();
        let attempt_seconds = Histogram::new(exponential_buckets(0.001, 4.0, 8));
        let pending = Gauge::default();
        let with_outcome = |outcome| attempts.get_or_create(&[("outcome", outcome)]).clone();

        let mut registry = Registry::with_prefix("hookseal");
        let help = "Events accepted by POST /api/events";
        registry.register("events_accepted", help, events_accepted.clone());
        registry.register("attempts", "Attempts, by outcome", attempts.clone());
        let help = "How long attempts took";
        registry.register("attempt_duration_seconds", help, attempt_seconds.clone());
        let help = "Deliveries that are neither delivered nor failed";
        registry.register("deliveries_pending", help, pending.clone());
        Self {
            registry,
            events_accepted,
            attempts_succeeded: with_outcome("success"),
            attempts_failed: with_outcome("failure"),
            attempt_seconds,
            pending,
        }
    }

    pub(super) fn attempts(&self) -> u64 {
        self.attempts_succeeded.get() + self.attempts_failed.get()
    }
}
