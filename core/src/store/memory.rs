//! The bounded store that lives in one process.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::Arc,
};

use super::{Action, Answer, Op, Record, Row, State, StoreError, Token, location, op::millis};
use crate::ConfigError;

/// About 25 MiB of ids.
const DEFAULT_CAPACITY: usize = 100_000;
/// Room for 64 bodies of the largest default size.
const DEFAULT_MAX_BYTES: usize = 256 << 20;

/// The store behind `memory:`. It serves one scope.
///
/// When full it forgets the finished ids and unhandled events that would expire first, and never a
/// live claim or an event that is pending, running or dead.
#[derive(Clone)]
pub struct Memory {
    capacity: usize,
    max_bytes: usize,
    bytes: usize,
    serial: u64,
    slots: HashMap<Arc<str>, Slot>,
    order: BTreeMap<(Phase, i64, u64), Arc<str>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Claimed,
    Finished,
    Stored(State),
}

#[derive(Clone)]
struct Slot {
    phase: Phase,
    due: i64,
    serial: u64,
    token: Option<Token>,
    event: Option<Box<Stored>>,
}

#[derive(Clone)]
struct Stored {
    record: Arc<Record>,
    received: i64,
    attempts: u32,
    error: String,
}

impl Memory {
    /// Reads `memory:`, or `memory:?capacity=IDS&max_bytes=BYTES`.
    pub fn open(url: &str) -> Result<Self, ConfigError> {
        let (scheme, rest) = location::split(url)?;
        if scheme != "memory" {
            let reason = "this runtime has only memory: and Cloudflare D1";
            return Err(location::invalid(reason));
        }
        let mut memory = Self {
            capacity: DEFAULT_CAPACITY,
            max_bytes: DEFAULT_MAX_BYTES,
            bytes: 0,
            serial: 0,
            slots: HashMap::new(),
            order: BTreeMap::new(),
        };
        let pairs = rest.trim_start_matches(['/', '?']).split('&');
        for pair in pairs.filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').map(|(name, n)| (name, n.parse())) {
                Some(("capacity", Ok(ids @ 1..))) => memory.capacity = ids,
                Some(("max_bytes", Ok(bytes @ 1..))) => memory.max_bytes = bytes,
                _ => {
                    let reason = "memory: takes only ?capacity=N and max_bytes=N, both above zero";
                    return Err(location::invalid(reason));
                }
            }
        }
        Ok(memory)
    }

    /// Performs one operation at the given Unix time in milliseconds.
    pub fn execute(&mut self, op: &Op, now: i64) -> Answer {
        let key = op.key.as_str();
        let (phase, holder) = match self.slots.get(key) {
            Some(slot) => (Some(slot.phase), slot.token),
            None => (None, None),
        };
        let held = |token| holder == Some(token);
        let claimed = phase == Some(Phase::Claimed);
        let resting = matches!(phase, Some(Phase::Stored(state)) if state != State::Running);
        match op.action {
            Action::Accept(ref record) => {
                let event = Stored {
                    record: record.clone(),
                    received: now,
                    attempts: 0,
                    error: String::new(),
                };
                let slot = Slot::new(Phase::Stored(State::Pending), now, None);
                let event = Some(Box::new(event));
                return self.admit(key, Slot { event, ..slot }, now);
            }
            Action::Claim { token, lease } => {
                let slot = Slot::new(Phase::Claimed, now + millis(lease), Some(token));
                return self.admit(key, slot, now);
            }
            Action::Take { token, lease, max } => {
                return Answer::Taken(self.take(token, now + millis(lease), max as usize, now));
            }
            Action::Renew { token, lease } if held(token) => {
                self.update(key, |slot| slot.due = now + millis(lease));
            }
            Action::Complete { token, retention } if held(token) => {
                self.finish(key, now + millis(retention));
            }
            Action::Discard { retention } if resting => self.finish(key, now + millis(retention)),
            Action::Release { token } if held(token) && claimed => drop(self.remove(key)),
            Action::Shelve {
                token,
                state,
                delay,
                ref error,
                attempted,
            } if held(token) && !claimed => self.update(key, |slot| {
                slot.rest(state, now + millis(delay), |event| {
                    event.attempts -= u32::from(!attempted);
                    event.error.clone_from(error);
                });
            }),
            Action::Replay if resting => self.update(key, |slot| {
                slot.rest(State::Pending, now, |event| event.attempts = 0);
            }),
            _ => return Answer::Stale,
        }
        Answer::Applied
    }

    fn admit(&mut self, key: &str, slot: Slot, now: i64) -> Answer {
        match self.slots.get(key) {
            Some(known) if known.event.is_some() => return Answer::Duplicate,
            Some(known) if known.due > now && known.token.is_none() => return Answer::Duplicate,
            Some(known) if known.due > now && known.token != slot.token => return Answer::Busy,
            _ => drop(self.remove(key)),
        }
        loop {
            let short_of_ids = self.slots.len() >= self.capacity;
            if !short_of_ids && self.bytes + slot.bytes() <= self.max_bytes {
                self.insert(key.into(), slot);
                return Answer::Applied;
            }
            // Forgetting an id frees no bytes, so ids go only when ids are short.
            let first = |phase, by| self.due_by(phase, by).next();
            let ids = [first(Phase::Claimed, now), first(Phase::Finished, i64::MAX)];
            let ids = ids.into_iter().flatten().filter(|_| short_of_ids);
            let unhandled = first(Phase::Stored(State::Unhandled), i64::MAX);
            let Some((_, oldest)) = ids.chain(unhandled).min() else {
                let reason = "unfinished events fill memory:; raise its capacity or max_bytes";
                return Answer::Failed(StoreError::Full(reason.into()));
            };
            self.remove(&oldest);
        }
    }

    fn take(&mut self, token: Token, until: i64, max: usize, now: i64) -> Vec<Row> {
        let due = |state| self.due_by(Phase::Stored(state), now).map(|(_, key)| key);
        let expired: Vec<_> = due(State::Unhandled).collect();
        let ready = due(State::Running).chain(due(State::Pending));
        let keys: Vec<_> = ready.take(max).collect();
        for key in expired {
            self.remove(&key);
        }
        let rows = keys.iter().filter_map(|key| self.row(key, true)).collect();
        for key in keys {
            self.update(&key, |slot| {
                slot.rest(State::Running, until, |event| event.attempts += 1);
                slot.token = Some(token);
            });
        }
        rows
    }

    fn finish(&mut self, key: &str, until: i64) {
        self.update(key, |slot| *slot = Slot::new(Phase::Finished, until, None));
    }

    fn due_by(&self, phase: Phase, time: i64) -> impl Iterator<Item = (i64, Arc<str>)> {
        let range = (phase, i64::MIN, 0)..=(phase, time, u64::MAX);
        let keys = self.order.range(range);
        keys.map(|(&(_, due, _), key)| (due, key.clone()))
    }

    pub(super) fn row(&self, key: &str, with_body: bool) -> Option<Row> {
        let slot = self.slots.get(key)?;
        let (Phase::Stored(state), Some(event)) = (slot.phase, &slot.event) else {
            return None;
        };
        let body = with_body.then(|| event.record.body.clone());
        Some(Row {
            key: key.into(),
            state,
            attempts: event.attempts,
            received_ms: event.received,
            due_ms: slot.due,
            error: event.error.clone(),
            record: Record {
                facts: event.record.facts.clone(),
                body: body.unwrap_or_default(),
            },
        })
    }

    /// The keys in a state, in the order they are due, each with the time it was received.
    #[cfg(not(target_family = "wasm"))]
    pub(super) fn keys(&self, state: State) -> impl Iterator<Item = (Arc<str>, i64)> {
        let keys = self.due_by(Phase::Stored(state), i64::MAX);
        keys.filter_map(|(_, key)| {
            let received = self.slots.get(&key)?.event.as_ref()?.received;
            Some((key, received))
        })
    }

    fn update(&mut self, key: &str, change: impl FnOnce(&mut Slot)) {
        if let Some((key, mut slot)) = self.remove(key) {
            change(&mut slot);
            self.insert(key, slot);
        }
    }

    fn insert(&mut self, key: Arc<str>, mut slot: Slot) {
        self.serial += 1;
        slot.serial = self.serial;
        self.bytes += slot.bytes();
        self.order.insert(slot.place(), key.clone());
        self.slots.insert(key, slot);
    }

    fn remove(&mut self, key: &str) -> Option<(Arc<str>, Slot)> {
        let (key, slot) = self.slots.remove_entry(key)?;
        self.order.remove(&slot.place());
        self.bytes -= slot.bytes();
        Some((key, slot))
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Memory({} of {} ids)", self.slots.len(), self.capacity)
    }
}

impl Slot {
    fn new(phase: Phase, due: i64, token: Option<Token>) -> Self {
        Self {
            phase,
            due,
            serial: 0,
            token,
            event: None,
        }
    }

    fn rest(&mut self, state: State, due: i64, change: impl FnOnce(&mut Stored)) {
        (self.phase, self.due, self.token) = (Phase::Stored(state), due, None);
        if let Some(event) = &mut self.event {
            change(event);
        }
    }

    fn place(&self) -> (Phase, i64, u64) {
        (self.phase, self.due, self.serial)
    }

    fn bytes(&self) -> usize {
        self.event.as_ref().map_or(0, |event| event.record.len())
    }
}
