//! Which events a started queue asks for, and what it does with the answers.

use std::{mem, sync::Arc, time::Instant};

use super::{Queue, State, Work, places::Load, taken::Taken};
use crate::{
    receiving::Route,
    store::{Action, Answer, Op, Row, Take, Token},
};

/// A take of so many events shows a backlog, and the next one starts where it ended.
const BACKLOG: usize = 16;

/// One queue's share of what the dispatcher takes in one exchange.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub(super) lanes: usize,
    pub(super) events: usize,
    pub(super) bytes: usize,
}

/// A take that has been sent.
pub(super) struct Taking {
    take: Arc<Take>,
    /// A time before it was first sent.
    since: Instant,
}

/// A lane that is to be taken from, and how many of its events.
struct Wanted {
    lane: String,
    route: Option<Route>,
    count: usize,
}

impl Queue {
    pub(super) fn wants_to_take(&self) -> bool {
        let state = self.state();
        state.worker.is_taking() || state.may_take() && !state.lanes_in_turn(self, 1).is_empty()
    }

    /// One handler at a time leaves nothing to share, so events then start in the order in which they fell
    /// due, whatever their lane. That needs a poll after each take.
    pub(super) fn is_serial(&self) -> bool {
        self.options.concurrency == 1
    }

    /// The takes to send now. Their answers must be given to [`taken`](Self::taken).
    pub(super) fn plan_takes(&self, share: Share) -> Vec<Op> {
        let op = |taking: &Taking| self.op("", Action::Take(taking.take.clone()));
        let mut leases = Vec::new();
        let mut state = self.state();
        if state.worker.is_taking() || !state.may_take() {
            return state
                .worker
                .taking
                .iter()
                .map(|taking| op(taking).repeated())
                .collect();
        }
        let wanted = state.share_out(self, share);
        let has_lapsed = |wanted: &Wanted| {
            state
                .worker
                .lanes
                .get(&wanted.lane)
                .is_some_and(|lane| lane.has_lapsed)
        };
        if wanted.iter().any(has_lapsed) {
            leases.extend(state.running.values().filter_map(|lease| lease.upgrade()));
        }
        // After an outage or a freeze, a lapsed lease may be that of a handler which still runs here. So
        // lapsed events are taken only once all of this process's leases have been renewed.
        let are_ours_fresh = leases.iter().all(|lease| lease.is_fresh());
        let (max_bytes, ahead) = (share.bytes / wanted.len().max(1), state.is_skipping_waits());
        for Wanted {
            lane: name, count, ..
        } in wanted
        {
            let Some(lane) = state.worker.lanes.get_mut(&name) else {
                continue;
            };
            lane.is_noticed = false;
            let take = Arc::new(Take {
                token: Token::random(),
                lease: self.options.lease,
                lane: name,
                max: count as u32,
                max_bytes: max_bytes as u32,
                due_from: lane.due_from,
                lapsed: lane.has_lapsed && are_ours_fresh,
                ahead,
            });
            let since = self.store.now();
            state.worker.taking.push(Taking { take, since });
        }
        state.worker.taking.iter().map(op).collect()
    }

    /// Takes the answers to [`plan_takes`](Self::plan_takes), and hands the attempts to the host.
    pub(super) fn taken(self: &Arc<Self>, answers: Vec<Answer>) {
        let failure = answers
            .iter()
            .find(|answer| matches!(answer, Answer::Failed(_)));
        self.note_health(failure.unwrap_or(&Answer::Applied));
        if failure.is_some() {
            // A stopped queue does not wait out an outage for events that it may not even hold.
            return self.update(|state| {
                if state.host.is_none() {
                    state.worker.taking.clear();
                }
            });
        }
        let (mut events, answered) = (Vec::new(), self.store.now());
        let mut state = self.state();
        let takes = mem::take(&mut state.worker.taking);
        for (taking, answer) in takes.iter().zip(answers) {
            let Answer::Events(rows) = answer else {
                continue;
            };
            state.note_take(&taking.take, &rows);
            let times = (taking.since, answered);
            events.extend(
                rows.into_iter()
                    .map(|row| Taken::new(row, taking.take.token, times)),
            );
        }
        // The takes count as unanswered until their attempts have started, or a drain or a stop could find
        // the queue idle in between.
        state.worker.taking = takes;
        state.events_taken += events.len() as u64;
        let host = state.host.clone();
        drop(state);

        let attempts = self.begin(events, host.is_some());
        self.update(|state| state.worker.taking.clear());
        if let Some(host) = host.filter(|_| !attempts.is_empty()) {
            let reports = Vec::new();
            host(Work { attempts, reports });
        }
    }
}

impl State {
    fn may_take(&self) -> bool {
        self.host.is_some() && !self.worker.must_label
    }

    /// Deals the free places out among the lanes whose turn it is, each to the one that holds fewest.
    fn share_out(&mut self, queue: &Queue, share: Share) -> Vec<Wanted> {
        let mut wanted = self.lanes_in_turn(queue, share.lanes);
        let mut is_open = vec![true; wanted.len()];
        let mut left = share.events;
        while left > 0 {
            let load = |index: &usize| {
                let Wanted { lane, route, count } = &wanted[*index];
                route.map_or(Load::of_unhandled(*count), |route| {
                    self.places.load(&route, lane)
                })
            };
            let Some(index) = (0..wanted.len())
                .filter(|index| is_open[*index])
                .min_by_key(load)
            else {
                break;
            };
            let Wanted { lane, route, count } = &mut wanted[index];
            is_open[index] =
                route.is_none_or(|route| self.places.has_room(&queue.options, &route, lane));
            if is_open[index] {
                route.inspect(|route| self.places.occupy(route, lane));
                (*count, left) = (*count + 1, left - 1);
            }
        }
        wanted.retain(|wanted| wanted.count > 0);
        for Wanted { lane, route, count } in &wanted {
            // The places were occupied only to count them. Each attempt takes its own when it starts.
            route.inspect(|route| self.places.vacate(route, lane, *count));
            // A lane that gets events goes to the back, behind those that got none.
            let turns = self
                .worker
                .turns
                .entry(route.map(|route| route.handler))
                .or_default();
            if let Some(name) = turns
                .iter()
                .position(|name| name == lane)
                .and_then(|at| turns.remove(at))
            {
                turns.push_back(name);
            }
        }
        // The next take starts after this handler, so that handlers with equal loads take turns too.
        self.last_served = wanted
            .last()
            .and_then(|last| last.route)
            .map_or(self.last_served, |route| route.handler);
        wanted
    }

    /// About `limit` lanes that have room: the first few of each handler.
    fn lanes_in_turn(&self, queue: &Queue, limit: usize) -> Vec<Wanted> {
        let (turns, next) = (&self.worker.turns, Some(self.last_served.wrapping_add(1)));
        let each = limit.div_ceil(turns.len().max(1));
        let candidate = |name: &String| {
            let route = self.worker.lanes.get(name)?.route;
            let has_room =
                route.is_none_or(|route| self.places.has_room(&queue.options, &route, name));
            has_room.then(|| Wanted {
                lane: name.clone(),
                route,
                count: 0,
            })
        };
        if queue.is_serial() {
            let longest_due = self.worker.lanes.iter().min_by_key(|(_, lane)| lane.since);
            return Vec::from_iter(longest_due.and_then(|(name, _)| candidate(name)));
        }
        let handlers = turns.range(next..).chain(turns.range(..next));
        let lanes = handlers.flat_map(|(_, names)| names.iter().filter_map(candidate).take(each));
        lanes.take(limit).collect()
    }

    /// Notes where the lane's next take starts, or forgets the lane if this take shows that it is empty.
    fn note_take(&mut self, take: &Take, rows: &[Row]) {
        let Some(lane) = self.worker.lanes.get_mut(&take.lane) else {
            return;
        };
        let bytes: usize = rows.iter().map(Row::size).sum();
        let is_full = rows.len() >= take.max as usize || bytes >= take.max_bytes as usize;
        let last_pending = rows.last().filter(|row| !row.interrupted);
        let has_backlog = (is_full || rows.len() >= BACKLOG) && !take.ahead;
        lane.due_from = last_pending
            .filter(|_| has_backlog)
            .map_or(0, |row| row.due);
        lane.has_lapsed &= !take.lapsed || is_full && last_pending.is_none();
        // A take that passed over some events cannot show that there are none.
        if is_full || take.due_from > 0 || lane.due_from > 0 || lane.is_noticed {
            return;
        }
        self.worker.forget(&take.lane);
    }
}
