//! What becomes of events after a take: each is run, or put back with the reason why not.

use std::{mem, sync::Arc, time::Duration};

use super::{Attempt, Envelope, Journal, Queue, taken::Taken};
use crate::{
    Event,
    receiving::{AttemptError, Mode, Report, Route},
    store::{Action, Answer, Op, Row, State, StoreError},
};

/// A taken event whose handler may run.
pub(super) struct Ready {
    pub(super) taken: Taken,
    pub(super) route: Route,
    /// One, or a burst's.
    pub(super) events: Vec<Arc<Event>>,
    pub(super) journal: Journal,
    /// What they take up in memory.
    pub(super) bytes: usize,
}

impl Queue {
    /// Makes attempts of taken events. A queue that is not started puts them all back.
    pub(super) fn begin(self: &Arc<Self>, events: Vec<Taken>, is_started: bool) -> Vec<Attempt> {
        let (mut ready, mut bursts, mut returned) = (Vec::new(), Vec::new(), Vec::new());
        let skips_waits = self.state().is_skipping_waits();
        for taken in events {
            if !is_started {
                returned.push(taken.put_back(self, Duration::ZERO));
                continue;
            }
            match self.screen(taken, skips_waits) {
                Ok(event) if event.may_lead_a_burst() => bursts.push(event),
                Ok(event) => ready.push(event),
                Err(ops) => returned.extend(ops),
            }
        }
        ready.extend(self.gather(bursts, skips_waits, &mut returned));
        let start = |ready| {
            self.start_attempt(ready)
                .map_err(|op| returned.push(*op))
                .ok()
        };
        let attempts = Vec::from_iter(ready.into_iter().filter_map(start));
        if attempts.is_empty() {
            returned.into_iter().for_each(|op| self.settle(op, None));
        } else if !returned.is_empty() {
            // These must be stored before a handler gets the chance to kill the process.
            let answers = self.store.execute_for_workers(returned.clone());
            for (op, answer) in returned.into_iter().zip(answers) {
                match answer {
                    Answer::Failed(_) => self.settle(op, None),
                    _ => self.follow_up(&op.action, &answer),
                }
            }
        }
        attempts
    }

    /// Makes an event of a row, and takes its body.
    pub(super) fn restore(&self, row: &mut Row) -> Result<Event, StoreError> {
        let (envelope, body) = (
            Envelope::read(&row.record)?,
            mem::take(&mut row.record.body),
        );
        row.record.envelope = Vec::new();
        Ok((self.restore)(row.key.clone(), envelope, body).received(row.received.unsigned_abs()))
    }

    /// Gives the operations that put an event back, unless it may run.
    fn screen(&self, mut taken: Taken, skips_waits: bool) -> Result<Ready, Vec<Op>> {
        if let Some(op) = taken.wait_for_retry(self).filter(|_| !skips_waits) {
            return Err(vec![op]);
        }
        if taken.row.is_aside {
            // Others have passed it, and one of them may be running.
            return Err(vec![taken.put_back(self, Duration::ZERO)]);
        }
        let bytes = taken.row.size();
        let journal = Journal::read(&mem::take(&mut taken.row.steps));
        let (journal, event) =
            match journal.and_then(|journal| Ok((journal, self.restore(&mut taken.row)?))) {
                Ok((journal, event)) => (journal, Arc::new(event)),
                Err(error) => return Err(vec![self.damaged(&mut taken, error)]),
            };
        let has_crashed_out =
            taken.row.interrupted && taken.row.attempts > self.options.max_attempts;
        let doubt = journal
            .in_doubt()
            .next()
            .map(|step| AttemptError::step_in_doubt(step, "its process died or stopped"));
        if let Some(error) = doubt.or_else(|| has_crashed_out.then(AttemptError::interrupted)) {
            let op = taken.set_aside(self, State::Dead, Some(error.message.clone()));
            self.report(Report::failed(
                Some(event),
                error,
                taken.row.attempts - 1,
                None,
                true,
            ));
            return Err(vec![op]);
        }
        let route = self.routes.find(&event);
        if taken.row.leader.is_some()
            && !route.is_some_and(|route| matches!(route.mode, Mode::Burst(_)))
        {
            return Err(self.disband(&taken));
        }
        let Some(route) = route else {
            self.report(Report::kept_unhandled(event));
            return Err(vec![taken.set_aside(self, State::Unhandled, None)]);
        };
        let events = vec![event];
        Ok(Ready {
            taken,
            route,
            events,
            journal,
            bytes,
        })
    }

    /// For a burst whose events no longer all go to one handler of bursts, as after a deploy.
    pub(super) fn disband(&self, leader: &Taken) -> Vec<Op> {
        let disband = leader.op(
            self,
            Action::Disband {
                token: leader.token,
            },
        );
        vec![disband, leader.put_back(self, Duration::ZERO)]
    }

    fn damaged(&self, taken: &mut Taken, error: StoreError) -> Op {
        let op = taken.set_aside(self, State::Dead, Some(error.to_string()));
        self.report(Report::store(error, None));
        op
    }
}

impl Ready {
    /// An event without a conversation has no others to wait for.
    fn may_lead_a_burst(&self) -> bool {
        matches!(self.route.mode, Mode::Burst(_)) && self.taken.row.conversation.is_some()
    }
}
