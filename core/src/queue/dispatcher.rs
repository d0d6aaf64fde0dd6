//! The thread that speaks to a store for all the workers of a process.
//!
//! Each turn is one exchange. It stores the outcomes that are waiting, takes events for the places that
//! they freed, and now and then polls and renews the process's announcement.

use std::{
    collections::{BTreeSet, VecDeque},
    iter, mem,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use super::{Queue, notifications::Notifications, takes::Share};
use crate::{
    Event,
    receiving::Report,
    store::{Action, Answer, DueLane, EXPIRED_IN_POLL, Op, Store, Token, lock},
};

/// What one turn takes, for all its queues together. Each lane still gives an event of any size.
const TURN: Share = Share {
    lanes: 32,
    events: 512,
    bytes: 1 << 20,
};
const MAX_QUEUES_IN_TURN: usize = 16;
const MAX_OUTCOMES_IN_TURN: usize = 1024;
/// Only the soonest are kept. Polling finds the other retries, a little late.
const MAX_REMINDERS: usize = 1024;
/// The time between polls while nothing falls due, and new work would be notified.
const QUIET_POLL_INTERVAL: Duration = Duration::from_secs(10);
/// A poll visits every lane, so it is slow while thousands of tenants have a backlog. The next one waits
/// this many times as long as it took, up to a limit, which leaves most of the time for taking events.
const POLL_PAUSE_FACTOR: u32 = 3;
const LONGEST_POLL_PAUSE: Duration = Duration::from_secs(3);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);
/// An outcome that the store has not taken for so long is dropped, and its event runs again.
const GIVE_UP_AFTER: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(crate) struct Dispatcher {
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    /// Those that are started, or still wait for a take. The one that took last is at the back.
    queues: VecDeque<Arc<Queue>>,
    outcomes: VecDeque<Settlement>,
    /// When to poll besides the regular times, such as when a retry falls due.
    reminders: BTreeSet<Instant>,
    is_announcement_stale: bool,
    has_news: bool,
    has_thread: bool,
    is_asleep: bool,
}

/// An outcome on its way to the store.
pub(super) struct Settlement {
    queue: Arc<Queue>,
    op: Op,
    /// For the report, should the outcome come too late.
    event: Option<Arc<Event>>,
    since: Instant,
}

impl Settlement {
    pub(super) fn new(queue: Arc<Queue>, op: Op, event: Option<Arc<Event>>) -> Self {
        let since = Instant::now();
        Self {
            queue,
            op,
            event,
            since,
        }
    }
}

impl Dispatcher {
    pub(super) fn add(&self, queue: &Arc<Queue>) {
        self.change(&queue.store, |state| {
            if !state.queues.iter().any(|known| Arc::ptr_eq(known, queue)) {
                state.queues.push_back(queue.clone());
            }
            state.is_announcement_stale = true;
        });
    }

    pub(super) fn settle(&self, settlement: Settlement) {
        let store = settlement.queue.store.clone();
        self.change(&store, |state| state.outcomes.push_back(settlement));
    }

    pub(super) fn announce_again(&self, store: &Store) {
        self.change(store, |state| state.is_announcement_stale = true);
    }

    pub(crate) fn poll_within(&self, store: &Store, delay: Duration) {
        self.change(store, |state| {
            if !state.queues.is_empty() {
                state.reminders.insert(store.now() + delay);
            }
            if state.reminders.len() > MAX_REMINDERS {
                state.reminders.pop_last();
            }
        });
    }

    /// Says that some queue may now have something to take.
    pub(super) fn wake(&self, store: &Store) {
        self.change(store, |_| ());
    }

    pub(super) fn notice_clock(&self) {
        lock(&self.state).has_news = true;
        self.wake.notify_one();
    }

    fn change(&self, store: &Store, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        state.has_news = true;
        if !state.has_thread && state.has_duties() {
            let store = store.clone();
            let builder = thread::Builder::new().name("hookseal-dispatch".into());
            // If no thread can be had now, the next change tries again.
            state.has_thread = builder.spawn(move || Turns::new(store).run()).is_ok();
        } else if mem::take(&mut state.is_asleep) {
            drop(state);
            self.wake.notify_one();
        }
    }
}

impl State {
    fn has_duties(&self) -> bool {
        !self.queues.is_empty() || !self.outcomes.is_empty()
    }
}

/// What only the dispatcher's thread knows.
struct Turns {
    store: Store,
    /// Names this process among the store's workers.
    token: Token,
    notifications: Notifications,
    next_poll: Instant,
    /// No poll comes before this, whatever asks for one.
    earliest_poll: Instant,
    next_announcement: Option<Instant>,
    must_list_announcements: bool,
    /// Whether any event was taken or finished since the last poll.
    was_busy: bool,
    /// Polls forget old history, and must keep up with those who add to it.
    outcomes_since_poll: usize,
}

/// Who waits for the answer to an operation.
#[expect(clippy::large_enum_variant, reason = "nearly all are outcomes")]
enum Purpose {
    Outcome(Settlement),
    Announcement,
    StoreCheck(Arc<Queue>),
    Labelling(Arc<Queue>),
    Take(Arc<Queue>),
    Poll,
    /// A poll that looks as far ahead as the next one in a quiet time.
    QuietPoll,
    Announcements,
}

impl Turns {
    fn new(store: Store) -> Self {
        Self {
            token: Token::random(),
            notifications: Notifications::start(&store),
            next_poll: store.now(),
            earliest_poll: store.now(),
            next_announcement: None,
            must_list_announcements: false,
            was_busy: false,
            outcomes_since_poll: 0,
            store,
        }
    }

    fn run(mut self) {
        let store = self.store.clone();
        let dispatcher = &store.background().dispatcher;
        loop {
            let queues = {
                let mut state = lock(&dispatcher.state);
                state.has_news = false;
                Vec::from_iter(state.queues.iter().cloned())
            };
            let (ops, purposes): (Vec<_>, Vec<_>) = self.plan(&queues).into_iter().unzip();
            if ops.is_empty() {
                if self.rest(queues) {
                    continue;
                }
                // The last turn may have come after the last inbox closed, and connected again.
                return store.disconnect_if_unused();
            }
            let sent = Instant::now();
            let answers = store.execute_for_workers(ops);
            let has_polled = answers
                .iter()
                .any(|answer| matches!(answer, Answer::Due { .. }));
            // A serial queue learns of each next event by a poll, and so cannot wait for one.
            if has_polled && !queues.iter().any(|queue| queue.is_serial()) {
                let pause = LONGEST_POLL_PAUSE.min(POLL_PAUSE_FACTOR * sent.elapsed());
                self.earliest_poll = store.now() + pause;
            }
            let has_failed = answers
                .iter()
                .all(|answer| matches!(answer, Answer::Failed(_)));
            let mut answered = purposes.into_iter().zip(answers).peekable();
            while let Some((purpose, answer)) = answered.next() {
                let Purpose::Take(queue) = purpose else {
                    self.apply(purpose, answer, &queues);
                    continue;
                };
                let is_its = |(next, _): &(Purpose, Answer)| matches!(next, Purpose::Take(other) if Arc::ptr_eq(other, &queue));
                let others = iter::from_fn(|| answered.next_if(is_its)).map(|(_, answer)| answer);
                queue.taken(iter::once(answer).chain(others).collect());
                self.was_busy = true;
            }
            if has_failed {
                thread::sleep(PAUSE_AFTER_FAILURE);
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.store.background().dispatcher.state)
    }

    fn poll_time(&self) -> Instant {
        self.next_poll.max(self.earliest_poll)
    }

    fn plan(&mut self, queues: &[Arc<Queue>]) -> Vec<(Op, Purpose)> {
        let now = self.store.now();
        let (is_stale, is_reminded, has_room) = {
            let mut state = self.state();
            let later = state.reminders.split_off(&now);
            let is_reminded = !mem::replace(&mut state.reminders, later).is_empty();
            let has_room = state.outcomes.len() < MAX_OUTCOMES_IN_TURN / 2;
            (
                mem::take(&mut state.is_announcement_stale),
                is_reminded,
                has_room,
            )
        };
        let mut rest = Vec::new();
        let announces = is_stale || self.next_announcement.is_some_and(|time| time <= now);
        if announces {
            rest.push((self.announcement(queues), Purpose::Announcement));
            let unchecked = queues.iter().filter(|queue| queue.must_check_store());
            let check = |queue: &Arc<Queue>| {
                (
                    Op::global(Action::CheckDurability),
                    Purpose::StoreCheck(queue.clone()),
                )
            };
            rest.extend(unchecked.map(check));
        }
        let labelling =
            |queue: &Arc<Queue>| Some((queue.plan_labelling()?, Purpose::Labelling(queue.clone())));
        rest.extend(queues.iter().filter_map(labelling).take(MAX_QUEUES_IN_TURN));
        // Takes are planned before the outcomes are collected, so every place that they count as free
        // has its outcome in this turn or an earlier one.
        if has_room {
            rest.extend(self.takes(queues));
        }
        let is_serial = |(_, purpose): &(Op, Purpose)| matches!(purpose, Purpose::Take(queue) if queue.is_serial());
        let must_forget = self.outcomes_since_poll >= EXPIRED_IN_POLL / 4;
        if announces || is_reminded || must_forget || rest.iter().any(is_serial) {
            self.next_poll = now;
        }
        let intervals = queues.iter().map(|queue| queue.options.poll_interval);
        if let Some(interval) = intervals.min()
            && self.poll_time() <= now
        {
            (self.next_poll, self.outcomes_since_poll) = (now + interval, 0);
            let (ahead, purpose) = match self.notifications.is_quiet() {
                true => (QUIET_POLL_INTERVAL, Purpose::QuietPoll),
                false => (Duration::ZERO, Purpose::Poll),
            };
            rest.push((Op::global(Action::Poll { ahead }), purpose));
        }
        if mem::take(&mut self.must_list_announcements) {
            rest.push((
                Op::global(Action::ListAnnouncements),
                Purpose::Announcements,
            ));
        }
        let mut state = self.state();
        let count = state.outcomes.len().min(MAX_OUTCOMES_IN_TURN);
        let outcomes = state.outcomes.drain(..count);
        let outcomes = outcomes.map(|outcome| (outcome.op.clone(), Purpose::Outcome(outcome)));
        outcomes.chain(rest).collect()
    }

    /// With no started queue, it withdraws the last one.
    fn announcement(&mut self, queues: &[Arc<Queue>]) -> Op {
        let lines = Vec::from_iter(queues.iter().filter_map(|queue| queue.announcement()));
        let options = queues
            .iter()
            .map(|queue| &queue.options)
            .filter(|_| !lines.is_empty());
        let shortest = options.min_by_key(|options| options.lease);
        self.next_announcement =
            shortest.map(|options| self.store.now() + options.renewal_interval());
        Op::global(Action::Announce {
            token: self.token,
            routes: lines.join("\n"),
            lease: shortest.map_or(Duration::ZERO, |options| options.lease),
        })
    }

    fn takes(&self, queues: &[Arc<Queue>]) -> Vec<(Op, Purpose)> {
        let wanting = queues.iter().filter(|queue| queue.wants_to_take());
        let takers = Vec::from_iter(wanting.take(MAX_QUEUES_IN_TURN));
        if let Some(last) = takers.get(MAX_QUEUES_IN_TURN - 1) {
            // The next turn starts with those that had to wait.
            let mut state = self.state();
            let place = state
                .queues
                .iter()
                .position(|queue| Arc::ptr_eq(queue, last));
            state.queues.rotate_left(place.map_or(0, |place| place + 1));
        }
        let share = Share {
            lanes: TURN.lanes / takers.len().max(1),
            events: TURN.events / takers.len().max(2),
            bytes: TURN.bytes / takers.len().max(1),
        };
        let mut takes = Vec::new();
        for queue in takers {
            let ops = queue.plan_takes(share).into_iter();
            takes.extend(ops.map(|op| (op, Purpose::Take(queue.clone()))));
        }
        takes
    }

    fn apply(&mut self, purpose: Purpose, answer: Answer, queues: &[Arc<Queue>]) {
        match (purpose, answer) {
            (Purpose::Outcome(outcome), answer) => self.settled(outcome, &answer),
            (Purpose::Labelling(queue), answer) => queue.label(answer),
            (
                Purpose::StoreCheck(queue),
                Answer::Failed(error @ crate::StoreError::NotDurable(_)),
            ) => {
                queue.report(Report::store(error, None));
            }
            (Purpose::Announcement, Answer::Failed(_)) => {
                self.next_announcement = self.next_announcement.map(|_| self.store.now());
            }
            (Purpose::QuietPoll, answer) => self.polled_ahead(answer, queues),
            (Purpose::Poll, answer) => self.polled(answer, queues),
            (Purpose::Announcements, Answer::Announcements(all)) => {
                queues.iter().for_each(|queue| queue.announced(&all, true));
            }
            _ => {}
        }
    }

    fn settled(&mut self, mut outcome: Settlement, answer: &Answer) {
        self.was_busy = true;
        self.outcomes_since_poll += 1;
        outcome.queue.note_health(answer);
        if matches!(answer, Answer::Failed(_)) && outcome.since.elapsed() < GIVE_UP_AFTER {
            outcome.op = outcome.op.repeated();
            return self.state().outcomes.push_back(outcome);
        }
        if outcome.op.lost_its_lease(answer) {
            outcome.queue.report(Report::lease_lost(outcome.event));
        }
        outcome.queue.follow_up(&outcome.op.action, answer);
        outcome.queue.update(|state| state.unsettled -= 1);
    }

    fn polled(&mut self, answer: Answer, queues: &[Arc<Queue>]) {
        queues.iter().for_each(|queue| queue.note_health(&answer));
        let Answer::Due { mut lanes, .. } = answer else {
            self.next_poll = self.store.now();
            return;
        };
        lanes.sort_unstable();
        for queue in queues {
            let start = lanes.partition_point(|due| *due.scope < *queue.scope);
            let count = lanes[start..].partition_point(|due: &DueLane| *due.scope == *queue.scope);
            queue.polled(&lanes[start..start + count]);
            self.must_list_announcements |= queue.has_overdue_foreign_lanes();
        }
        if !mem::take(&mut self.was_busy) {
            self.store.tidy();
        }
    }

    fn polled_ahead(&mut self, mut answer: Answer, queues: &[Arc<Queue>]) {
        if let Answer::Due {
            lanes,
            has_more_to_forget,
        } = &mut answer
        {
            let is_ours = |due: &DueLane| queues.iter().any(|queue| *queue.scope == due.scope);
            if *has_more_to_forget || lanes.iter().any(is_ours) {
                // Plain polls tell whether a lane is due yet, and are frequent enough to forget a backlog.
                self.notifications.end_quiet();
                self.next_poll = self.store.now();
                return;
            }
            self.next_poll = self.next_poll.max(self.store.now() + QUIET_POLL_INTERVAL);
        }
        self.polled(answer, queues);
    }

    /// Sleeps until there may be something to do. False if there never will be, and the thread ends.
    fn rest(&self, queues: Vec<Arc<Queue>>) -> bool {
        let dispatcher = &self.store.background().dispatcher;
        let inactive = Vec::from_iter(queues.into_iter().filter(|queue| !queue.is_active()));
        let mut state = self.state();
        if state.has_news {
            return true;
        }
        state
            .queues
            .retain(|queue| !inactive.iter().any(|gone| Arc::ptr_eq(gone, queue)));
        if !state.has_duties() {
            state.reminders.clear();
            state.has_thread = false;
            return false;
        }
        let times = [state.reminders.first().copied(), self.next_announcement];
        let until = times
            .into_iter()
            .flatten()
            .fold(self.poll_time(), Instant::min);
        state.is_asleep = true;
        let woken = dispatcher
            .wake
            .wait_timeout(state, until.saturating_duration_since(self.store.now()));
        woken.unwrap_or_else(PoisonError::into_inner).0.is_asleep = false;
        true
    }
}
