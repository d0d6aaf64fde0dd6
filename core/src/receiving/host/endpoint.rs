//! What a receiver and an inbox have in common.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use crate::{
    ConfigError, Event, VerificationError, Verifier,
    queue::{Health, Keeping, Queue},
    receiving::{Intake, Options, Report, Response, Route},
    store::{PerProcess, Scope, Store, StoreError, unix_micros},
};

/// A verifier, a store and a scope in it. Both `Receiver` and `Inbox` dereference to one.
#[derive(Clone)]
pub struct Endpoint(Arc<Shared>);

struct Shared {
    intake: Intake,
    store: Store,
    queue: PerProcess<Arc<Queue>>,
    is_inbox: bool,
    is_closed: AtomicBool,
}

impl Endpoint {
    pub(super) fn new(
        verifier: Verifier,
        store: Store,
        options: Options,
        is_inbox: bool,
    ) -> Result<Self, ConfigError> {
        let intake = Intake::new(verifier, options)?;
        if store.is_server() && intake.options().namespace.is_none() {
            return Err(ConfigError::invalid_option(
                "namespace",
                "applications share Redis and PostgreSQL, and would swallow each other's events; \
                 give this one a namespace",
            ));
        }
        store.add_user();
        Ok(Self(Arc::new(Shared {
            intake,
            store,
            queue: PerProcess::new(),
            is_inbox,
            is_closed: AtomicBool::new(false),
        })))
    }

    /// The verifier and the options.
    pub fn intake(&self) -> &Intake {
        &self.0.intake
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// See [`Intake::route`].
    pub fn route(&self, pattern: &str, handler: impl Into<Route>) -> Result<(), ConfigError> {
        self.intake().route(pattern, handler)?;
        self.queue().routes_changed();
        Ok(())
    }

    /// This application's stored events, to count, list and replay.
    pub fn events(&self) -> Scope {
        let mut events = self.store().scope(&self.intake().scope);
        events.keeping = Keeping::of(self.intake().options());
        events
    }

    /// Its metrics in Prometheus's text format. For an inbox it blocks, to count what the store holds.
    pub fn metrics(&self) -> String {
        Self::metrics_of([self])
    }

    /// The metrics of several, as one text. Of two with one scheme and namespace, it has the first's.
    pub fn metrics_of<'a>(endpoints: impl IntoIterator<Item = &'a Self>) -> String {
        let registry = prometheus::Registry::new();
        for endpoint in endpoints {
            let reads_store = endpoint.is_inbox() && endpoint.check_open().is_ok();
            drop(endpoint.queue().register_metrics(&registry, reads_store));
        }
        let text = prometheus::TextEncoder.encode_to_string(&registry.gather());
        text.unwrap_or_default()
    }

    /// For hosts: what is wrong in this process. It blocks for one exchange with the store. Workers that
    /// do not run are no problem if the next request will start them.
    pub fn check_health(&self, starts_on_request: bool) -> Health {
        let (queue, mut health) = (self.queue(), Health::default());
        health.problems.extend(match self.check_open() {
            Ok(()) => queue.store_problem(self.is_inbox()),
            Err(error) => Some(error.into()),
        });
        if self.is_inbox() {
            health
                .problems
                .extend(queue.worker_problems(starts_on_request));
        }
        health
    }

    /// See [`Intake::refuse`].
    pub fn refuse(&self, error: VerificationError) -> Response {
        self.counted(self.intake().refuse(error, unix_seconds()))
    }

    /// Takes what happened in the background while no workers ran. A response takes it too.
    pub fn reports(&self) -> Vec<Report> {
        self.queue().take_reports()
    }

    /// Stops taking events, and gives up this one's share of the store. The last to do so closes the
    /// connections, and blocks until the exchanges on them are over. Later requests get 503.
    pub fn close(&self) {
        self.queue().stop();
        if !self.0.is_closed.swap(true, Relaxed) {
            self.store().remove_user();
            self.store().disconnect_if_unused();
        }
    }

    pub(crate) fn lacks_lookup(&self) -> Response {
        self.counted(self.intake().lacks_lookup(unix_seconds()))
    }

    pub(super) fn counted(&self, response: Response) -> Response {
        self.queue().count_request(&response, None);
        response
    }

    pub(super) fn is_inbox(&self) -> bool {
        self.0.is_inbox
    }

    pub(super) fn check_open(&self) -> Result<(), StoreError> {
        match self.0.is_closed.load(Relaxed) {
            true => Err(StoreError::unavailable(
                "this inbox or receiver has been closed",
            )),
            false => Ok(()),
        }
    }

    pub(super) fn unavailable(&self, error: StoreError) -> Response {
        let mut response = self.intake().unavailable();
        response
            .reports
            .push(self.queue().throttled(Report::store(error, None)));
        response
    }

    pub(super) fn queue(&self) -> &Arc<Queue> {
        self.0.queue()
    }
}

impl Shared {
    fn queue(&self) -> &Arc<Queue> {
        self.queue.get(|| {
            let (intake, scheme) = (&self.intake, self.intake.verifier().scheme().clone());
            Arc::new(Queue::new(
                self.store.clone(),
                intake.scope.clone(),
                intake.options().clone(),
                intake.routes.clone(),
                intake.throttle.clone(),
                Box::new(move |key, envelope, body| Event::restore(&scheme, key, envelope, body)),
            ))
        })
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.queue().stop();
        if !*self.is_closed.get_mut() {
            self.store.remove_user();
        }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("scope", &self.intake().scope)
            .field("store", self.store())
            .finish_non_exhaustive()
    }
}

fn unix_seconds() -> u64 {
    unix_micros().unsigned_abs() / 1_000_000
}
