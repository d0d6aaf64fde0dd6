//! The queue behind an inbox. It knows nothing of signatures.
//!
//! | Part | Job |
//! |---|---|
//! | [`Queue`] | One scope in one process: its options, its routes and what it has running. |
//! | [`Envelope`], [`Notes`] | What is stored of an event beside its body. |
//! | `dispatcher` | One thread for each store, which polls, takes events and stores outcomes. |
//! | `notifications` | Another thread, which wakes the dispatcher when a server tells of work. |
//! | `worker`, `takes`, `places` | Where work lies, whose turn it is, and how much room there is. |
//! | `admission`, `bursts`, `taken` | Whether a taken event runs, with which others, or is put back. |
//! | [`Attempt`], `lifecycle` | One run of a handler, for every host, and what follows from its outcome. |
//! | [`Context`], `steps`, `journal` | What a running handler can learn and store. |
//! | `lease`, `timers` | Renewals and deadlines, on a third thread. |
//! | `lane`, `drain`, `unlabelled` | Names of lanes; running what is due; the events that format 1 left. |
//! | `metrics`, `health` | What a monitor is told. |

mod admission;
mod attempt;
mod bursts;
mod context;
mod dispatcher;
mod drain;
mod envelope;
mod health;
pub(crate) mod journal;
mod lane;
mod lease;
mod lifecycle;
mod metrics;
mod notes;
mod notifications;
mod places;
mod steps;
mod taken;
mod takes;
mod timers;
mod unlabelled;
mod worker;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, Instant},
};

pub use attempt::{Attempt, Finished};
pub(crate) use attempt::{AttemptOwner, Timeout};
pub use context::Context;
pub(crate) use envelope::Envelope;
pub use health::{Health, Problem};
use journal::Journal;
pub(crate) use lease::Lease;
pub(crate) use notes::{Keeping, Notes};
pub use steps::{StepEnd, StepError, StepStart, StepWrite};
pub(crate) use timers::Timer;

use self::{
    dispatcher::{Dispatcher, Settlement},
    metrics::Metrics,
    places::Places,
    timers::Timers,
    worker::Worker,
};
use crate::{
    Event,
    receiving::{Cancellation, Options, Report, Throttle},
    routes::Routes,
    store::{Action, Answer, Op, Store, StoreError, lock, unix_micros},
};

/// Reports that no host collects must not pile up.
const MAX_REPORTS: usize = 1024;

/// What a started inbox hands to its host. At least one of the two is not empty.
#[derive(Default)]
pub struct Work {
    /// Handlers to run now, side by side.
    pub attempts: Vec<Attempt>,
    /// What to log and pass to hooks.
    pub reports: Vec<Report>,
}

/// Takes work on one of the core's threads, so it must not block.
pub(crate) type Host = Arc<dyn Fn(Work) + Send + Sync>;
/// Makes an event of its key, envelope and body.
pub(crate) type Restore = Box<dyn Fn(String, Envelope, Vec<u8>) -> Event + Send + Sync>;

/// The dispatcher's and the timers' threads, which all queues of one store share. Each runs only while it has something to do.
#[derive(Default)]
pub(crate) struct Background {
    pub(crate) dispatcher: Dispatcher,
    timers: Timers,
}

impl Background {
    pub(crate) fn notice_clock(&self, now: Instant) {
        self.timers.run_due(now);
        self.dispatcher.notice_clock();
    }
}

pub(crate) struct Queue {
    pub(crate) store: Store,
    pub(crate) scope: Arc<str>,
    pub(crate) options: Options,
    routes: Arc<Routes>,
    throttle: Arc<Throttle>,
    restore: Restore,
    metrics: Option<Metrics>,
    state: Mutex<State>,
    /// Wakes those who wait for the queue to come to rest.
    at_rest: Condvar,
}

#[derive(Default)]
struct State {
    /// Present from `start` to `stop`.
    host: Option<Host>,
    worker: Worker,
    places: Places,
    /// The handler whose lanes were the last to be taken from.
    last_served: usize,
    /// The lease of each handler that has not ended, by a number of its own.
    running: BTreeMap<u64, Weak<Lease>>,
    /// The numbers of those that have run for twice the handler timeout.
    abandoned: BTreeSet<u64>,
    started_attempts: u64,
    /// How many running handlers are at events that may have killed a process.
    suspects: usize,
    /// Outcomes that the store has not confirmed.
    unsettled: usize,
    is_in_outage: bool,
    refused_as_full: Option<(StoreError, Instant)>,
    /// How many drains are under way.
    drains: usize,
    /// How many of those bring retries and bursts forward.
    skipping_drains: usize,
    /// It rises whenever the workers find something to do.
    events_taken: u64,
    /// What happened while there was no host to tell.
    reports: VecDeque<Report>,
}

impl Queue {
    pub(crate) fn new(
        store: Store,
        scope: Arc<str>,
        options: Options,
        routes: Arc<Routes>,
        throttle: Arc<Throttle>,
        restore: Restore,
    ) -> Self {
        Self {
            metrics: Metrics::new(&scope).ok(),
            store,
            scope,
            options,
            routes,
            throttle,
            restore,
            state: Mutex::default(),
            at_rest: Condvar::new(),
        }
    }

    pub(crate) fn op(&self, key: impl Into<String>, action: Action) -> Op {
        Op::new(&self.scope, key, action)
    }

    /// Has this process's workers look at once in the lanes of events that were just stored.
    pub(crate) fn accepted(&self, ops: &[Op]) {
        let mut state = self.state();
        if state.host.is_none() {
            return;
        }
        let mut has_room = false;
        for op in ops {
            let Action::Accept(record) = &op.action else {
                continue;
            };
            state.worker.notice(self, &record.lane, Duration::ZERO);
            let route = state
                .worker
                .lanes
                .get(&record.lane)
                .and_then(|lane| lane.route);
            has_room |= route
                .is_none_or(|route| state.places.has_room(&self.options, &route, &record.lane));
        }
        drop(state);
        if has_room {
            self.dispatcher().wake(&self.store);
        }
    }

    /// Starts handing work to `host`. False if it already did.
    pub(crate) fn start(self: &Arc<Self>, host: Host) -> bool {
        let mut state = self.state();
        if state.host.is_some() {
            return false;
        }
        state.host = Some(host);
        (state.worker.must_check_store, state.worker.must_label) = (true, true);
        state.learn_routes(self);
        drop(state);
        self.dispatcher().add(self);
        true
    }

    /// Takes no more events. It never waits.
    pub(crate) fn stop(&self) {
        let host = self.state().host.take();
        if host.is_some() {
            self.dispatcher().announce_again(&self.store);
        }
    }

    pub(crate) fn is_started(&self) -> bool {
        self.state().host.is_some()
    }

    /// Tells other processes of a route that was added while the workers run.
    pub(crate) fn routes_changed(&self) {
        if self.is_started() {
            self.state().learn_routes(self);
            self.dispatcher().announce_again(&self.store);
        }
    }

    /// Tells every running handler that the workers can wait for it no longer.
    pub(crate) fn cancel_handlers(&self) {
        let leases = Vec::from_iter(self.state().running.values().filter_map(Weak::upgrade));
        for context in leases.iter().filter_map(|lease| lease.watcher()) {
            context.cancel(Cancellation::Stopped);
        }
    }

    /// Blocks until no handler runs and every outcome is stored. False if the time ran out first.
    pub(crate) fn wait_until_idle(&self, timeout: Duration) -> bool {
        let is_busy = |state: &mut State| !state.is_idle();
        let woken = self
            .at_rest
            .wait_timeout_while(self.state(), timeout, is_busy);
        let is_idle = woken.unwrap_or_else(PoisonError::into_inner).0.is_idle();
        if is_idle {
            self.store.tidy();
        }
        is_idle
    }

    /// Stores an outcome in the background, trying until the store answers.
    pub(crate) fn settle(self: &Arc<Self>, op: Op, event: Option<Arc<Event>>) {
        self.state().unsettled += 1;
        let queue = self.clone();
        self.dispatcher().settle(Settlement::new(queue, op, event));
    }

    /// Like [`settle`](Self::settle), but it is first tried ahead of any later request of this process.
    pub(crate) fn settle_soon(self: &Arc<Self>, op: Op) {
        let this = self.clone();
        self.store.execute_then(vec![op.clone()], move |answers| {
            if matches!(answers[..], [Answer::Failed(_)]) {
                this.settle(op.repeated(), None);
            }
        });
    }

    /// Passes a report to the host, or keeps it for [`take_reports`](Self::take_reports).
    pub(crate) fn report(&self, report: Report) {
        let (report, mut state) = (self.throttled(report), self.state());
        if let Some(host) = state.host.clone() {
            drop(state);
            return host(Work {
                reports: vec![report],
                ..Work::default()
            });
        }
        if state.reports.len() == MAX_REPORTS {
            state.reports.pop_front();
        }
        state.reports.push_back(report);
    }

    pub(crate) fn take_reports(&self) -> Vec<Report> {
        self.state().reports.drain(..).collect()
    }

    pub(crate) fn throttled(&self, report: Report) -> Report {
        self.throttle
            .apply(report, unix_micros().unsigned_abs() / 1_000_000)
    }

    /// Reports the first failure of an outage in the background.
    fn note_health(&self, answer: &Answer) {
        let has_failed = matches!(answer, Answer::Failed(_));
        let was_in_outage = std::mem::replace(&mut self.state().is_in_outage, has_failed);
        if let (Answer::Failed(error), false) = (answer, was_in_outage) {
            self.report(Report::store(error.clone(), None));
        }
    }

    /// Changes the state in a way that may bring the queue to rest.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        let value = change(&mut state);
        if (state.host.is_none() || state.drains > 0) && state.is_idle() {
            self.at_rest.notify_all();
        }
        value
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn dispatcher(&self) -> &Dispatcher {
        &self.store.background().dispatcher
    }
}

impl State {
    fn is_idle(&self) -> bool {
        self.running.is_empty() && self.unsettled == 0 && !self.worker.is_taking()
    }
}
