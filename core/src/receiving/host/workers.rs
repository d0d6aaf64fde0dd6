//! An inbox's steps after the request: take events, run them, record the outcome.

use std::{sync::Arc, time::Duration};

use super::{
    Inbox,
    board::Turn,
    endpoint::new_token,
    keeper::{Held, Keeper, Lease},
};
use crate::{
    Event,
    receiving::{Outcome, Report, record, report::Failure},
    store::{Action, Answer, Row, State, Token},
};

/// One crash is usually a deployment. From this attempt on, interrupted events run one at a time, so
/// that an event that kills its process does not use up the attempts of those that ran beside it.
const SUSPECT_FROM_ATTEMPT: u32 = 3;
const SUSPECT_WAIT: Duration = Duration::from_millis(250);
/// Bounds the bodies that one commit reads.
const MAX_TAKEN: usize = 256;

/// What [`Inbox::next`] found. At least one of the two is not empty.
#[derive(Default)]
pub struct Work {
    /// Events to run now, side by side.
    pub jobs: Vec<Job>,
    /// What to log and pass to hooks.
    pub reports: Vec<Report>,
}

/// One attempt at an event. Its lease is renewed until it is finished; dropping it fails the attempt.
///
/// At the handler timeout the core fails the attempt and frees its place, whether or not the host has
/// been able to cancel the handler.
pub struct Job {
    handler: usize,
    event: Arc<Event>,
    attempt: u32,
    lease: Lease,
}

impl Inbox {
    /// Lets [`next`](Self::next) give out work in this process. False if it already did.
    pub fn start(&self) -> bool {
        self.keeper().board.set_started(true)
    }

    /// Makes every [`next`](Self::next) return none. It never waits, and requests are still accepted.
    pub fn stop(&self) {
        self.keeper().board.set_started(false);
        self.keeper().send_riders();
    }

    /// Whether this process is between [`start`](Self::start) and [`stop`](Self::stop). A forked child
    /// begins stopped.
    pub fn is_started(&self) -> bool {
        self.keeper().board.is_started()
    }

    /// Blocks until every job is finished and stored. False if the time ran out first; unfinished
    /// events then run again once their leases lapse. Collect the last `reports` afterwards.
    pub fn drain(&self, timeout: Duration) -> bool {
        self.keeper().board.drain(timeout)
    }

    /// Blocks until there are up to `max` jobs, or reports, or until the inbox is stopped.
    ///
    /// It never has more than `concurrency` jobs out, so one thread may loop on it and start whatever
    /// it gets. Several threads may also call it, each for one job.
    pub fn next(&self, max: usize) -> Option<Work> {
        let keeper = self.keeper();
        let session = keeper.board.session();
        loop {
            let mut work = Work::default();
            match keeper.board.wait(session, keeper.options.poll_interval) {
                Turn::Stop => return None,
                Turn::Report => {}
                Turn::Look { max: free } => {
                    let more_may_wait =
                        self.look(keeper, max.clamp(1, free.min(MAX_TAKEN)), &mut work);
                    keeper.board.looked(more_may_wait);
                    if !keeper.board.is_look_near() {
                        keeper.send_riders();
                    }
                }
            }
            work.reports.extend(keeper.board.take_reports());
            if !work.jobs.is_empty() || !work.reports.is_empty() {
                return Some(work);
            }
        }
    }

    /// Takes events from the store, and says whether it may have more.
    fn look(&self, keeper: &Arc<Keeper>, max: usize, work: &mut Work) -> bool {
        let token = new_token();
        let rows = match keeper.take(token, max as u32) {
            Answer::Taken(rows) => rows,
            Answer::Failed(error) => {
                keeper.note_outage(error);
                return false;
            }
            _ => Vec::new(),
        };
        keeper.board.set_outage(false);
        let more_may_wait = rows.len() == max;
        let mut shelved = Vec::new();
        for row in rows {
            let key = row.key.clone();
            if let Err((state, delay, error)) = self.assign(keeper, row, token, work) {
                let action = Action::Shelve {
                    token,
                    state,
                    delay,
                    error,
                    attempted: false,
                };
                shelved.push(keeper.op(key, action));
            }
        }
        // These must be stored before a handler gets the chance to kill the process.
        if !shelved.is_empty() && self.store().execute(shelved.clone()).is_err() {
            keeper.settle(shelved.into_iter().map(|op| (op, None)).collect());
        }
        more_may_wait
    }

    /// Makes a job of a taken event, or says where to shelve it, for how long and why.
    fn assign(
        &self,
        keeper: &Arc<Keeper>,
        row: Row,
        token: Token,
        work: &mut Work,
    ) -> Result<(), (State, Duration, String)> {
        let (options, scheme) = (&keeper.options, self.intake().verifier().scheme());
        let event = match record::decode(scheme, row.key.clone(), row.record) {
            Ok(event) => Arc::new(event),
            Err(error) => {
                work.reports.push(Report::store(error.clone(), None));
                return Err((State::Dead, Duration::ZERO, error.to_string()));
            }
        };
        let interrupted = row.state == State::Running;
        if interrupted && row.attempts >= options.max_attempts {
            let failure = Failure::interrupted();
            let error = failure.error.clone();
            work.reports.push(Report::failed(
                Some(event),
                failure,
                row.attempts,
                None,
                true,
            ));
            return Err((State::Dead, Duration::ZERO, error));
        }
        let Some(handler) = self.intake().handler(&event) else {
            work.reports.push(Report::unhandled(event));
            return Err((State::Unhandled, options.retention, row.error));
        };
        let attempt = row.attempts.saturating_add(1);
        let suspect = interrupted && attempt >= SUSPECT_FROM_ATTEMPT.min(options.max_attempts);
        let Some(slot) = keeper.board.occupy(suspect) else {
            return Err((
                State::Running,
                SUSPECT_WAIT.min(options.lease / 2),
                row.error,
            ));
        };
        let lease = keeper.hold(Held {
            key: row.key,
            token,
            event: Some(event.clone()),
            attempt: Some((attempt, slot)),
        });
        work.jobs.push(Job {
            handler,
            event,
            attempt,
            lease,
        });
        Ok(())
    }
}

impl Job {
    /// The number given to `Intake::route`.
    pub fn handler(&self) -> usize {
        self.handler
    }

    /// The event to handle.
    pub fn event(&self) -> &Arc<Event> {
        &self.event
    }

    /// The attempt's number, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Takes the handler's outcome, and returns what to report of it. It never waits: the outcome is
    /// stored before any further event is taken, and is tried again through an outage.
    pub fn finish(mut self, outcome: Outcome) -> Option<Report> {
        let keeper = self.lease.keeper.clone();
        let failure = match outcome {
            Outcome::Done | Outcome::Reply(_) => None,
            Outcome::Failed(error) => Some(Failure::thrown(&error)),
            Outcome::TimedOut => Some(Failure::timeout(keeper.options.handler_timeout)),
        };
        match (self.lease.end(), failure) {
            (Some(held), Some(failure)) => Some(keeper.fail(held, failure)),
            (Some(held), None) => {
                keeper.complete(held);
                None
            }
            (None, None) => Some(Report::lease_lost(Some(self.event))),
            // The timeout was reported when it passed.
            (None, Some(_)) => None,
        }
    }
}
