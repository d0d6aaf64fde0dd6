//! Where a started queue's work lies, as polls, requests and other processes tell it.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    mem,
    time::{Duration, Instant},
};

use super::{
    Queue, State,
    lane::{self, LaneRoutes},
    takes::Taking,
};
use crate::{
    receiving::Route,
    store::{Action, Answer, DueLane, UNLABELLED},
};

/// How long events wait for a worker that is starting, before they can count as unhandled.
const UNHANDLED_AFTER: Duration = Duration::from_secs(1);

/// What one queue knows of where its work lies.
#[derive(Default)]
pub(super) struct Worker {
    pub(super) routes: LaneRoutes,
    /// The lanes that may have events due.
    pub(super) lanes: HashMap<String, Lane>,
    /// Their names in turn, for each handler. Under `None` are those that no process has a handler for.
    pub(super) turns: BTreeMap<Option<usize>, VecDeque<String>>,
    /// Lanes with work that no handler here matches, each with the end of its wait for another's.
    foreign: BTreeMap<String, Instant>,
    /// Takes whose answers have not come. Each is sent again until it is answered, since it may have
    /// started attempts.
    pub(super) taking: Vec<Taking>,
    pub(super) must_check_store: bool,
    /// Whether format 1 may have left events. Nothing is taken until they are in their lines.
    pub(super) must_label: bool,
}

pub(super) struct Lane {
    pub(super) route: Option<Route>,
    /// See [`Take::due_from`](crate::store::Take::due_from).
    pub(super) due_from: i64,
    pub(super) has_lapsed: bool,
    /// When its first event fell due, in Unix microseconds, if the last poll found one.
    pub(super) since: i64,
    /// Whether there has been news of it since its last take was planned.
    pub(super) is_noticed: bool,
}

impl Worker {
    pub(super) fn is_taking(&self) -> bool {
        !self.taking.is_empty()
    }

    /// Notes that a lane has had an event due for `waited`.
    pub(super) fn notice(&mut self, queue: &Queue, name: &str, waited: Duration) {
        if queue.is_serial() && self.routes.find(name).is_some() {
            // Only a poll sees all the lanes at one moment, and so which has waited longest.
            queue.dispatcher().poll_within(&queue.store, Duration::ZERO);
        } else {
            self.learn_of(queue, name, waited);
        }
    }

    /// Forgets a lane until there is news of it again.
    pub(super) fn forget(&mut self, name: &str) {
        let Some(lane) = self.lanes.remove(name) else {
            return;
        };
        let handler = lane.route.map(|route| route.handler);
        let turns = self.turns.entry(handler).or_default();
        if let Some(at) = turns.iter().rposition(|other| other == name) {
            turns.remove(at);
        }
        if turns.is_empty() {
            self.turns.remove(&handler);
        }
    }

    fn learn_of(&mut self, queue: &Queue, name: &str, waited: Duration) {
        if let Some(lane) = self.lanes.get_mut(name) {
            lane.is_noticed = true;
        } else if name == UNLABELLED {
            self.must_label = true;
        } else if let Some(route) = self.routes.find(name) {
            self.add(name.to_owned(), Some(route));
        } else if !self.foreign.contains_key(name) {
            let wait = queue.unhandled_after().saturating_sub(waited);
            self.foreign
                .insert(name.to_owned(), queue.store.now() + wait);
            queue.dispatcher().poll_within(&queue.store, wait);
        }
    }

    fn add(&mut self, name: String, route: Option<Route>) {
        let lane = Lane {
            route,
            due_from: 0,
            has_lapsed: route.is_none(),
            since: i64::MAX,
            is_noticed: true,
        };
        if self.lanes.insert(name.clone(), lane).is_none() {
            self.turns
                .entry(route.map(|route| route.handler))
                .or_default()
                .push_back(name);
        }
    }
}

impl State {
    /// Starts afresh with the routes as they are now. The next poll finds the lanes again.
    pub(super) fn learn_routes(&mut self, queue: &Queue) {
        self.worker.routes = LaneRoutes::new(&queue.routes);
        self.places.learn(&self.worker.routes);
        self.worker.lanes.clear();
        self.worker.turns.clear();
        self.worker.foreign.clear();
    }
}

impl Queue {
    /// The line that tells other processes what this one has handlers for, while it is started.
    pub(super) fn announcement(&self) -> Option<String> {
        let state = self.state();
        let patterns = Vec::from_iter(state.worker.routes.0.iter().map(|(pattern, _)| &**pattern));
        state
            .host
            .is_some()
            .then(|| format!("{}\t{}", self.scope, patterns.join(" ")))
    }

    /// Whether the dispatcher still has anything to do for it.
    pub(super) fn is_active(&self) -> bool {
        let state = self.state();
        state.host.is_some() || state.worker.is_taking()
    }

    /// True once after each start.
    pub(super) fn must_check_store(&self) -> bool {
        mem::take(&mut self.state().worker.must_check_store)
    }

    /// Takes what a poll found in this scope.
    pub(super) fn polled(&self, lanes: &[DueLane]) {
        let mut state = self.state();
        let trusts_only_polls = self.is_serial() && !state.is_skipping_waits();
        let worker = &mut state.worker;
        let is_due = |name: &String| lanes.binary_search_by(|due| due.lane.cmp(name)).is_ok();
        if trusts_only_polls {
            let empty = Vec::from_iter(worker.lanes.keys().filter(|name| !is_due(name)).cloned());
            empty.iter().for_each(|name| worker.forget(name));
        }
        worker.foreign.retain(|name, _| is_due(name));
        worker
            .lanes
            .values_mut()
            .for_each(|lane| lane.since = i64::MAX);
        for due in lanes {
            worker.learn_of(self, &due.lane, Duration::ZERO);
            if let Some(lane) = worker.lanes.get_mut(&due.lane) {
                lane.has_lapsed |= due.lapsed;
                lane.due_from = 0;
                lane.since = lane.since.min(due.since);
            }
        }
    }

    /// Whether some lane has waited long enough to ask if any process has a handler for it.
    pub(super) fn has_overdue_foreign_lanes(&self) -> bool {
        let now = self.store.now();
        self.state()
            .worker
            .foreign
            .values()
            .any(|until| *until <= now)
    }

    /// Reads every live process's announcement. A lane that no process has a handler for is taken here, so
    /// that its events become unhandled. With `must_wait`, it is first left for a worker that may be starting.
    pub(super) fn announced(&self, announcements: &[String], must_wait: bool) {
        let lines = announcements.iter().flat_map(|text| text.lines());
        let ours = lines.filter_map(|line| line.strip_prefix(&*self.scope)?.strip_prefix('\t'));
        let patterns = Vec::from_iter(ours.flat_map(str::split_ascii_whitespace));
        let (now, worker) = (self.store.now(), &mut self.state().worker);
        let is_orphan = |name: &String, until: &mut Instant| {
            (*until <= now || !must_wait)
                && !patterns.iter().any(|pattern| lane::matches(pattern, name))
        };
        for (name, _) in Vec::from_iter(worker.foreign.extract_if(.., is_orphan)) {
            worker.add(name, None);
        }
    }

    /// Has the workers look for whatever an action has made due, now or later.
    pub(super) fn follow_up(&self, action: &Action, answer: &Answer) {
        if let Answer::HandedOver { lane, waited } = answer {
            self.state().worker.notice(self, lane, *waited);
        }
        if let Action::Reschedule { state, delay, .. } = action
            && state.is_live()
        {
            let delay = delay.saturating_add(Duration::from_millis(1));
            self.dispatcher().poll_within(&self.store, delay);
        }
    }

    /// No other process can start on a memory store.
    fn unhandled_after(&self) -> Duration {
        match self.store.is_instant() {
            true => Duration::ZERO,
            false => UNHANDLED_AFTER,
        }
    }
}
