//! Counting, listing and replaying stored events. None of it needs a secret, and all of it blocks.

use std::{fmt, sync::Arc, time::Duration};

use super::{Action, Answer, Op, Row, State, Store, StoreError, backend::Page};
use crate::receiving::{DEFAULT_RETENTION, record};

/// How many events one exchange lists. Pages grow, since a store must skip all those before each.
const PAGE: u32 = 500;
const LARGEST_PAGE: u32 = 16_000;

/// The events of one scheme and namespace in a store.
#[derive(Clone, Debug)]
pub struct Scope {
    store: Store,
    name: Arc<str>,
}

/// How many events are unfinished, for monitoring.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Waiting for their first attempt or a retry.
    pub pending: u64,
    /// Taken by a worker.
    pub running: u64,
    /// Out of attempts.
    pub dead: u64,
    /// Matched by no handler.
    pub unhandled: u64,
    /// How long ago the oldest pending or running event was acknowledged.
    pub oldest_age: Option<Duration>,
}

/// A stored event, as an operator sees it.
#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    /// What identifies it within its scope.
    pub key: String,
    /// The provider's id: arbitrary text, so escape it for display.
    pub id: Option<String>,
    /// The provider's type: arbitrary text too.
    pub event_type: Option<String>,
    /// Where it stands.
    pub state: State,
    /// How many attempts have started.
    pub attempts: u32,
    /// When it was acknowledged, in Unix milliseconds.
    pub received_at_ms: i64,
    /// When a pending event is next tried, in Unix milliseconds.
    pub next_attempt_at_ms: Option<i64>,
    /// Why its last attempt failed, on one line.
    pub error: Option<String>,
    /// The body, from [`Scope::show`] only.
    pub body: Option<Vec<u8>>,
}

impl Store {
    /// Every scope that has, or has had, unfinished events, in order of name.
    pub fn scopes(&self) -> Result<Vec<Scope>, StoreError> {
        let mut names = self.read(|backend| backend.scopes())?;
        names.sort();
        Ok(names.iter().map(|name| self.scope(name)).collect())
    }

    /// The scope named by a scheme, a colon and a namespace, which may be empty.
    pub fn scope(&self, name: &str) -> Scope {
        let (store, name) = (self.clone(), name.into());
        Scope { store, name }
    }
}

impl Scope {
    /// The scheme's name.
    pub fn scheme(&self) -> &str {
        self.name.split(':').next().unwrap_or_default()
    }

    /// The namespace, if there is one.
    pub fn namespace(&self) -> Option<&str> {
        let (_, namespace) = self.name.split_once(':')?;
        Some(namespace).filter(|namespace| !namespace.is_empty())
    }

    /// Counts the unfinished events.
    pub fn counts(&self) -> Result<Counts, StoreError> {
        self.store.read(|backend| backend.counts(&self.name))
    }

    /// Up to `limit` events in a state, or in any, without their bodies. Those due first come first.
    pub fn list(&self, state: Option<State>, limit: usize) -> Result<Vec<Entry>, StoreError> {
        let states = State::ALL.into_iter();
        let states = states.filter(|each| state.is_none_or(|wanted| wanted == *each));
        let rows = states.flat_map(|state| self.rows(state)).take(limit);
        rows.map(|row| Ok(Entry::new(row?, false))).collect()
    }

    /// An unfinished event with its body, by key or else by the provider's id.
    pub fn show(&self, key_or_id: &str) -> Result<Option<Entry>, StoreError> {
        let get = |key: &str| self.store.read(|backend| backend.get(&self.name, key));
        let is_key = key_or_id.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        if is_key && let Some(row) = get(key_or_id)? {
            return Ok(Some(Entry::new(row, true)));
        }
        let states = [
            State::Dead,
            State::Unhandled,
            State::Running,
            State::Pending,
        ];
        for row in states.into_iter().flat_map(|state| self.rows(state)) {
            let entry = Entry::new(row?, false);
            if entry.id.as_deref() == Some(key_or_id) {
                return Ok(get(&entry.key)?.map(|row| Entry::new(row, true)));
            }
        }
        Ok(None)
    }

    /// Makes an event due now, with all its attempts. False if it is running, finished or unknown.
    pub fn replay(&self, key_or_id: &str) -> Result<bool, StoreError> {
        self.change_one(key_or_id, Action::Replay)
    }

    /// Replays every event in a state, and says how many.
    pub fn replay_all(&self, state: State) -> Result<u64, StoreError> {
        // Listing them all first keeps an event that fails again from being replayed twice.
        let keys = self.rows(state).map(|row| Ok(row?.key));
        let keys = keys.collect::<Result<Vec<_>, StoreError>>()?;
        let pages = keys.chunks(PAGE as usize);
        pages.map(|keys| self.change(keys, &Action::Replay)).sum()
    }

    /// Finishes an event without handling it. False if it is running, finished or unknown.
    pub fn discard(&self, key_or_id: &str) -> Result<bool, StoreError> {
        let retention = DEFAULT_RETENTION;
        self.change_one(key_or_id, Action::Discard { retention })
    }

    fn change_one(&self, key_or_id: &str, action: Action) -> Result<bool, StoreError> {
        let keys = Vec::from_iter(self.show(key_or_id)?.map(|entry| entry.key));
        Ok(!keys.is_empty() && self.change(&keys, &action)? > 0)
    }

    fn change(&self, keys: &[String], action: &Action) -> Result<u64, StoreError> {
        let op = |key: &String| Op {
            scope: self.name.clone(),
            key: key.clone(),
            action: action.clone(),
        };
        let answers = self.store.execute(keys.iter().map(op).collect())?;
        let count = |answer| match answer {
            Answer::Failed(error) => Err(error),
            answer => Ok(u64::from(answer == Answer::Applied)),
        };
        answers.into_iter().map(count).sum()
    }

    /// Reads a state's events a page at a time.
    fn rows(&self, state: State) -> impl Iterator<Item = Result<Row, StoreError>> {
        let mut next = Some(0);
        let pages = std::iter::from_fn(move || {
            let offset: u32 = next.take()?;
            let limit = offset.clamp(PAGE, LARGEST_PAGE);
            let page = Page {
                state,
                offset,
                limit,
            };
            Some(
                match self.store.read(|backend| backend.list(&self.name, page)) {
                    Ok(rows) => {
                        next = (rows.len() == limit as usize).then_some(offset + limit);
                        rows.into_iter().map(Ok).collect()
                    }
                    Err(error) => vec![Err(error)],
                },
            )
        });
        pages.flatten()
    }
}

impl Counts {
    /// Adds events in one state, the oldest of which was acknowledged `age_ms` ago.
    pub(super) fn add(&mut self, state: State, count: u64, age_ms: i64) {
        *match state {
            State::Pending => &mut self.pending,
            State::Running => &mut self.running,
            State::Dead => &mut self.dead,
            State::Unhandled => &mut self.unhandled,
        } += count;
        if count > 0 && matches!(state, State::Pending | State::Running) {
            let age = Duration::from_millis(age_ms.max(0).unsigned_abs());
            self.oldest_age = self.oldest_age.max(Some(age));
        }
    }
}

impl Entry {
    fn new(row: Row, with_body: bool) -> Self {
        // An event whose facts are damaged must still be listed, so that it can be discarded.
        let (id, event_type) = record::names(&row.record).unwrap_or_default();
        Self {
            key: row.key,
            id,
            event_type,
            state: row.state,
            attempts: row.attempts,
            received_at_ms: row.received_ms,
            next_attempt_at_ms: (row.state == State::Pending).then_some(row.due_ms),
            error: Some(row.error).filter(|error| !error.is_empty()),
            body: with_body.then_some(row.record.body),
        }
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("key", &self.key)
            .field("event_type", &self.event_type)
            .field("state", &self.state)
            .field("attempts", &self.attempts)
            .field("error", &self.error)
            .finish_non_exhaustive()
    }
}
