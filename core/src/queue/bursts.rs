//! Handing a conversation's waiting events to their handler as one list.
//!
//! The head of the line is taken, and put back until its conversation is quiet. It then gathers the
//! others, and the store keeps them together from there on.

use std::{sync::Arc, time::Duration};

use super::{
    Queue,
    admission::Ready,
    taken::{from_micros, micros},
};
use crate::{
    Event,
    receiving::{Burst, Mode},
    store::{Action, Answer, Op, Row, Waiting},
};

/// A burst takes no further event once its records add up to this.
const MAX_BYTES: usize = 4 << 20;
/// How far into the line a burst looks beyond its own size, past the events of other handlers.
const LOOK_PAST: u32 = 100;

impl Queue {
    /// Gives the bursts that are complete, and adds to `returned` what puts the others back.
    pub(super) fn gather(
        &self,
        heads: Vec<Ready>,
        skips_waits: bool,
        returned: &mut Vec<Op>,
    ) -> Vec<Ready> {
        let (formed, new): (Vec<_>, Vec<_>) = heads
            .into_iter()
            .partition(|head| head.taken.row.leader.is_some());
        let mut leaders = Vec::from_iter(formed.into_iter().map(|leader| (leader, Vec::new())));
        let list = |head: &Ready| {
            let limit = head.burst().max_events + LOOK_PAST;
            head.taken.op(self, Action::ListWaiting { limit })
        };
        let lines = self.exchange(new.iter().map(list));
        for (head, line) in new.into_iter().zip(lines) {
            match line {
                Answer::Waiting(line) => match self.choose(&head, line) {
                    (keys, wait) if wait.is_zero() || skips_waits => leaders.push((head, keys)),
                    (_, wait) => returned.push(head.taken.put_back(self, wait)),
                },
                _ => returned.push(head.taken.put_back(self, Duration::ZERO)),
            }
        }
        let gather = |(leader, keys): &mut (Ready, Vec<String>)| {
            let (token, keys) = (leader.taken.token, std::mem::take(keys));
            leader.taken.op(self, Action::Gather { token, keys })
        };
        let answers = self.exchange(leaders.iter_mut().map(gather));
        let assemble = |((leader, _), answer): ((Ready, _), _)| {
            let burst = match answer {
                Answer::Events(followers) => self.assemble(leader, followers),
                _ => Err(vec![leader.taken.put_back(self, Duration::ZERO)]),
            };
            burst.map_err(|ops| returned.extend(ops)).ok()
        };
        leaders
            .into_iter()
            .zip(answers)
            .filter_map(assemble)
            .collect()
    }

    /// The keys of the events that would join a head now, and how long it should still wait for more.
    fn choose(&self, head: &Ready, line: Vec<Waiting>) -> (Vec<String>, Duration) {
        let (burst, first) = (head.burst(), head.taken.row.received);
        let last = line
            .iter()
            .map(|event| event.received)
            .fold(first, i64::max);
        let mut is_full = line.len() >= (burst.max_events + LOOK_PAST) as usize;
        let (mut keys, mut bytes) = (Vec::new(), head.bytes);
        let state = self.state();
        let is_ours = |event: &Waiting| state.worker.routes.find(&event.lane) == Some(head.route);
        for event in line.into_iter().filter(is_ours) {
            // One that has begun keeps its own steps and burst, and no later one may pass it.
            if event.has_begun || keys.len() + 1 >= burst.max_events as usize || bytes >= MAX_BYTES
            {
                is_full = true;
                break;
            }
            bytes += event.bytes;
            keys.push(event.key);
        }
        is_full |= keys.len() + 1 >= burst.max_events as usize;
        let end = (last + micros(burst.quiet)).min(first + micros(burst.max_wait));
        // The wait must have been over when the store was read, and not merely by now, since an event
        // may have arrived in between.
        if is_full || end <= head.taken.row.read_at {
            return (keys, Duration::ZERO);
        }
        (keys, from_micros((end - head.taken.now(self)).max(1)))
    }

    /// Makes one burst of a leader and its followers. Otherwise it gives the operations that part them.
    fn assemble(&self, mut leader: Ready, followers: Vec<Row>) -> Result<Ready, Vec<Op>> {
        for mut row in followers {
            leader.bytes += row.size();
            match self.restore(&mut row) {
                Ok(event) if self.routes.find(&event) == Some(leader.route) => {
                    leader.events.push(Arc::new(event))
                }
                _ => {
                    // The leader goes on alone, since it would otherwise gather this event again.
                    let (token, keys) = (leader.taken.token, Vec::new());
                    let mut ops = self.disband(&leader.taken);
                    ops.insert(1, leader.taken.op(self, Action::Gather { token, keys }));
                    return Err(ops);
                }
            }
        }
        in_providers_order(&mut leader.events);
        Ok(leader)
    }

    fn exchange(&self, ops: impl Iterator<Item = Op>) -> Vec<Answer> {
        match Vec::from_iter(ops) {
            ops if ops.is_empty() => Vec::new(),
            ops => self.store.execute_for_workers(ops),
        }
    }
}

impl Ready {
    fn burst(&self) -> Burst {
        match self.route.mode {
            Mode::Burst(burst) => burst,
            Mode::Single | Mode::Inline => Burst::default(),
        }
    }
}

/// Sorts by the provider's time, then by arrival. If one has no time, arrival alone decides.
fn in_providers_order(events: &mut [Arc<Event>]) {
    events.sort_by_key(|event| event.received_at());
    if events.iter().all(|event| providers_time(event).is_some()) {
        events.sort_by_cached_key(|event| providers_time(event));
    }
}

/// In nanoseconds, from RFC 3339 or from a number of seconds or milliseconds.
fn providers_time(event: &Event) -> Option<i128> {
    /// As seconds this is three thousand years away, and as milliseconds it is 1973.
    const MILLISECONDS_FROM: f64 = 1e11;
    let text = event.created_at()?;
    match text.parse::<f64>() {
        Ok(number) => Some((number * if number < MILLISECONDS_FROM { 1e9 } else { 1e6 }) as i128),
        Err(_) => Some(text.parse::<jiff::Timestamp>().ok()?.as_nanosecond()),
    }
}
