//! Running what is due, and knowing when nothing is.

use std::{sync::PoisonError, time::Duration};

use super::{Queue, State};
use crate::store::{Action, Answer, Op, StoreError};

/// How often a drain asks whether it should go on.
const CHECK_EVERY: Duration = Duration::from_millis(50);

/// Counts a drain for as long as it lives.
struct Draining<'a> {
    queue: &'a Queue,
    skips_waits: bool,
}

impl Queue {
    /// Blocks until the started workers have nothing left to do. False if they stopped, or `goes_on`
    /// said no.
    pub(crate) fn drain(
        &self,
        skips_waits: bool,
        mut goes_on: impl FnMut() -> bool,
    ) -> Result<bool, StoreError> {
        let _draining = Draining::new(self, skips_waits);
        let mut taken_before = None;
        while goes_on() {
            let is_busy = |state: &mut State| {
                state.host.is_some() && !state.is_in_outage && !state.is_drained()
            };
            let woken = self
                .at_rest
                .wait_timeout_while(self.state(), CHECK_EVERY, is_busy);
            let (state, wait) = woken.unwrap_or_else(PoisonError::into_inner);
            let taken = state.is_drained().then_some(state.events_taken);
            if state.host.is_none() {
                break;
            }
            drop(state);
            // The workers looked everywhere, and found nothing.
            if taken.is_some() && taken == taken_before {
                return Ok(true);
            }
            if !wait.timed_out() {
                taken_before = taken;
                self.look_everywhere(skips_waits)?;
            }
        }
        Ok(false)
    }

    fn look_everywhere(&self, skips_waits: bool) -> Result<(), StoreError> {
        let ops = [Action::POLL, Action::ListAnnouncements].map(Op::global);
        let waiting = match skips_waits {
            true => self.store.scope(&self.scope).pending_lanes()?,
            false => Vec::new(),
        };
        for answer in self.store.execute_for_workers(ops.into()) {
            self.note_health(&answer);
            match answer {
                Answer::Due { mut lanes, .. } => {
                    lanes.retain(|due| *due.scope == *self.scope);
                    lanes.extend(waiting.iter().cloned());
                    lanes.sort_unstable();
                    self.polled(&lanes);
                }
                Answer::Announcements(all) => self.announced(&all, false),
                Answer::Failed(error) => return Err(error),
                _ => {}
            }
        }
        self.dispatcher().wake(&self.store);
        Ok(())
    }
}

impl State {
    pub(super) fn is_skipping_waits(&self) -> bool {
        self.skipping_drains > 0
    }

    fn is_drained(&self) -> bool {
        self.is_idle() && self.worker.lanes.is_empty() && !self.worker.must_label
    }
}

impl<'a> Draining<'a> {
    fn new(queue: &'a Queue, skips_waits: bool) -> Self {
        let mut state = queue.state();
        state.drains += 1;
        state.skipping_drains += usize::from(skips_waits);
        Self { queue, skips_waits }
    }
}

impl Drop for Draining<'_> {
    fn drop(&mut self) {
        let mut state = self.queue.state();
        state.drains -= 1;
        state.skipping_drains -= usize::from(self.skips_waits);
    }
}
