//! An event that this process has taken, and the ways in which it can be put back.

use std::time::{Duration, Instant};

use super::{Keeping, Notes, Queue, lane};
use crate::store::{Action, Op, Row, State, Token};

pub(super) struct Taken {
    pub(super) row: Row,
    pub(super) token: Token,
    /// A time before the store granted its lease.
    pub(super) since: Instant,
    /// A time after the store read its clock.
    answered: Instant,
    notes: Notes,
}

impl Taken {
    pub(super) fn new(row: Row, token: Token, (since, answered): (Instant, Instant)) -> Self {
        Self {
            notes: Notes::of(&row),
            row,
            token,
            since,
            answered,
        }
    }

    /// The store's clock, or a little less.
    pub(super) fn now(&self, queue: &Queue) -> i64 {
        self.row.read_at + micros(queue.store.now().saturating_duration_since(self.answered))
    }

    pub(super) fn op(&self, queue: &Queue, action: Action) -> Op {
        queue
            .op(&self.row.key, action)
            .within(self.row.conversation)
    }

    /// Ends it as handled, with the outline of its steps.
    pub(super) fn finish(&self, queue: &Queue, steps: Vec<u8>) -> Op {
        let notes = Notes {
            finished_at: self.now(queue),
            ..Notes::default()
        };
        let (token, history) = (
            self.token,
            Keeping::of(&queue.options).history(notes, steps),
        );
        self.op(queue, Action::Finish { token, history })
    }

    /// Puts it back as it was, with its place in its line and no attempt used.
    pub(super) fn put_back(&self, queue: &Queue, delay: Duration) -> Op {
        // An event that may have killed a process stays a suspect.
        let state = if self.row.interrupted {
            State::Running
        } else {
            State::Pending
        };
        self.reschedule(queue, (state, delay, true), None)
    }

    /// Makes it dead or unhandled, with no attempt used.
    pub(super) fn set_aside(&mut self, queue: &Queue, state: State, error: Option<String>) -> Op {
        let delay = if state == State::Dead {
            Duration::ZERO
        } else {
            queue.options.retention
        };
        self.row.error = error.unwrap_or_else(|| self.row.error.clone());
        self.reschedule(queue, (state, delay, false), None)
    }

    /// Puts it back if the time of its retry has not come. It falls due that early when its hold on its
    /// conversation ends, so that it can be put back without one.
    pub(super) fn wait_for_retry(&self, queue: &Queue) -> Option<Op> {
        let wait =
            Some(self.notes.retry_at).filter(|time| *time > self.row.read_at)? - self.now(queue);
        let (delay, holds) = self.hold(queue, from_micros(wait));
        Some(self.reschedule(queue, (State::Pending, delay, holds), None))
    }

    /// Ends its attempt with an error. With no `retry_in` it is dead.
    pub(super) fn fail(&mut self, queue: &Queue, error: &str, retry_in: Option<Duration>) -> Op {
        let Some(retry_in) = retry_in else {
            return self.reschedule(queue, (State::Dead, Duration::ZERO, false), Some(error));
        };
        let now = self.now(queue);
        if self.notes.first_failure == 0 {
            self.notes.first_failure = now;
        }
        // A store counts delays in whole milliseconds.
        self.notes.retry_at = now + micros(retry_in) / 1000 * 1000;
        self.row.notes = self.notes.to_text();
        let (delay, holds) = self.hold(queue, retry_in);
        self.reschedule(queue, (State::Pending, delay, holds), Some(error))
    }

    /// When an event whose retry is `wait` away is next due, and whether it holds its conversation until
    /// then. If its hold ends first, it is due at that end.
    fn hold(&self, queue: &Queue, wait: Duration) -> (Duration, bool) {
        let left = self.notes.first_failure + micros(queue.options.max_hold) - self.now(queue);
        match self.row.conversation.is_some() && !self.row.is_aside && left > 0 {
            true => (wait.min(from_micros(left)), true),
            false => (wait, false),
        }
    }

    /// The attempt is used up if there is a `failure`.
    fn reschedule(
        &self,
        queue: &Queue,
        (state, delay, holds): (State, Duration, bool),
        failure: Option<&str>,
    ) -> Op {
        let lane = &self.row.record.lane;
        let action = Action::Reschedule {
            // Every poll visits every lane, so events that rest for weeks share theirs among tenants.
            lane: if state.is_live() {
                lane.clone()
            } else {
                lane::of_tenant(lane, None)
            },
            token: self.token,
            state,
            delay,
            error: failure.unwrap_or(&self.row.error).to_owned(),
            attempted: failure.is_some(),
            holds,
            notes: self.row.notes.clone(),
        };
        self.op(queue, action)
    }
}

pub(super) fn micros(time: Duration) -> i64 {
    time.as_micros() as i64
}

/// Rounded up to the millisecond, and zero for a time that has passed.
pub(super) fn from_micros(micros: i64) -> Duration {
    Duration::from_millis(micros.max(0).unsigned_abs().div_ceil(1000))
}
