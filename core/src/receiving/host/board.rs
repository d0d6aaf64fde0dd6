//! Where one process's workers wait for events, free slots and reports.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use crate::{receiving::Report, store::lock};

/// Reports that no host collects must not pile up.
const MAX_REPORTS: usize = 1024;
/// Only the soonest are kept. Polling finds the other retries, a little late.
const MAX_REMINDERS: usize = 1024;

pub(super) struct Board {
    concurrency: usize,
    state: Mutex<State>,
    /// Wakes workers.
    work: Condvar,
    /// Wakes those who wait for the workers to finish.
    quiet: Condvar,
}

#[derive(Default)]
struct State {
    /// Counts starts and stops, so it is odd while the workers run.
    session: u64,
    /// When to ask the store again; none means now.
    next_look: Option<Instant>,
    /// When retries fall due, which an earlier look must not make the workers forget.
    reminders: BTreeSet<Instant>,
    /// Whether a worker is asking the store.
    looking: bool,
    running: usize,
    suspect_running: bool,
    /// Outcomes that the store has not confirmed.
    unsettled: usize,
    outage: bool,
    reports: VecDeque<Report>,
}

/// What a worker was woken for.
pub(super) enum Turn {
    Look { max: usize },
    Report,
    Stop,
}

impl Board {
    pub(super) fn new(concurrency: usize) -> Self {
        let (state, work, quiet) = Default::default();
        Self {
            concurrency,
            state,
            work,
            quiet,
        }
    }

    /// Starts or stops the workers, and says whether that changed anything.
    pub(super) fn set_started(&self, started: bool) -> bool {
        let mut state = lock(&self.state);
        let changed = state.is_started() != started;
        state.session += u64::from(changed);
        state.next_look = None;
        self.work.notify_all();
        changed
    }

    pub(super) fn is_started(&self) -> bool {
        lock(&self.state).is_started()
    }

    pub(super) fn session(&self) -> u64 {
        lock(&self.state).session
    }

    /// Waits for something to do. After [`Turn::Look`], the caller must call [`Self::looked`].
    pub(super) fn wait(&self, session: u64, poll_interval: Duration) -> Turn {
        let mut state = lock(&self.state);
        loop {
            if state.session != session || !state.is_started() {
                return Turn::Stop;
            }
            if !state.reports.is_empty() {
                return Turn::Report;
            }
            let now = Instant::now();
            let max = self.concurrency.saturating_sub(state.running);
            let wait = match state.next_look {
                _ if state.looking || max == 0 => poll_interval,
                Some(time) if time > now => time - now,
                _ => {
                    state.begin_look(now, poll_interval);
                    return Turn::Look { max };
                }
            };
            let woken = self.work.wait_timeout(state, wait);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    pub(super) fn looked(&self, more_may_wait: bool) {
        self.change(|state| {
            state.looking = false;
            if more_may_wait {
                state.next_look = None;
            }
        });
    }

    /// Whether a worker is about to ask the store, or to finish asking it.
    pub(super) fn is_look_near(&self) -> bool {
        let state = lock(&self.state);
        state.is_started() && (state.looking || state.next_look.is_none())
    }

    /// Has the workers ask the store within `delay`.
    pub(super) fn look_within(&self, delay: Duration) {
        let mut state = lock(&self.state);
        let Some(time) = Instant::now().checked_add(delay) else {
            return;
        };
        if !delay.is_zero() && state.reminders.insert(time) && state.reminders.len() > MAX_REMINDERS
        {
            state.reminders.pop_last();
        }
        if state.is_started() && state.next_look.is_some_and(|planned| time < planned) {
            state.next_look = Some(time).filter(|_| !delay.is_zero());
            self.wake(state);
        }
    }

    /// Takes a place among the running handlers. Only one suspect may run at a time.
    pub(super) fn occupy(self: &Arc<Self>, suspect: bool) -> Option<Slot> {
        let mut state = lock(&self.state);
        if suspect && state.suspect_running {
            return None;
        }
        state.running += 1;
        state.suspect_running |= suspect;
        let board = self.clone();
        Some(Slot { board, suspect })
    }

    pub(super) fn settling(&self, count: usize) {
        lock(&self.state).unsettled += count;
    }

    pub(super) fn settled(&self, count: usize) {
        let mut state = lock(&self.state);
        state.unsettled -= count;
        if state.is_quiet() {
            self.quiet.notify_all();
        }
    }

    /// Waits until no handler runs and every outcome is stored.
    pub(super) fn drain(&self, timeout: Duration) -> bool {
        let busy = |state: &mut State| !state.is_quiet();
        let woken = self
            .quiet
            .wait_timeout_while(lock(&self.state), timeout, busy);
        woken.unwrap_or_else(PoisonError::into_inner).0.is_quiet()
    }

    /// Records whether the store works, and says whether an outage has just begun.
    pub(super) fn set_outage(&self, outage: bool) -> bool {
        !std::mem::replace(&mut lock(&self.state).outage, outage) && outage
    }

    pub(super) fn report(&self, report: Report) {
        self.change(|state| {
            if state.reports.len() == MAX_REPORTS {
                state.reports.pop_front();
            }
            state.reports.push_back(report);
        });
    }

    pub(super) fn take_reports(&self) -> Vec<Report> {
        lock(&self.state).reports.drain(..).collect()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        self.wake(state);
    }

    fn wake(&self, state: MutexGuard<'_, State>) {
        let is_quiet = state.is_quiet();
        let has_work = !state.reports.is_empty() || !state.looking;
        drop(state);
        if has_work {
            self.work.notify_one();
        }
        if is_quiet {
            self.quiet.notify_all();
        }
    }
}

impl State {
    fn begin_look(&mut self, now: Instant, poll_interval: Duration) {
        while self.reminders.first().is_some_and(|time| *time <= now) {
            self.reminders.pop_first();
        }
        let poll = now + poll_interval;
        let next = self.reminders.first().map_or(poll, |time| poll.min(*time));
        (self.looking, self.next_look) = (true, Some(next));
    }

    fn is_started(&self) -> bool {
        self.session % 2 == 1
    }

    fn is_quiet(&self) -> bool {
        self.running == 0 && self.unsettled == 0 && !self.looking
    }
}

/// A running handler's share of the concurrency.
pub(super) struct Slot {
    board: Arc<Board>,
    suspect: bool,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.board.change(|state| {
            state.running -= 1;
            state.suspect_running &= !self.suspect;
        });
    }
}
