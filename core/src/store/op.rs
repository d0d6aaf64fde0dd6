//! The operations that every store performs, and their answers.

use std::{fmt, str::FromStr, sync::Arc, time::Duration};

use super::StoreError;
use crate::ConfigError;

/// One atomic step on one key.
#[derive(Clone, Debug)]
pub struct Op {
    /// The scheme's name, a colon and the namespace.
    pub scope: Arc<str>,
    /// The event's key within the scope. [`Action::Take`] ignores it.
    pub key: String,
    /// What to do.
    pub action: Action,
}

/// What an [`Op`] does. Durations count from the store's own clock.
///
/// An action that needs a token answers [`Answer::Stale`], and changes nothing, unless the token is
/// the key's latest. A token outlives its lease until someone else claims or takes the key.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Action {
    /// Stores a new event as pending.
    Accept(Arc<Record>),
    /// Reserves a key that is neither stored, finished nor under another's live lease.
    Claim { token: Token, lease: Duration },
    /// Starts an attempt on up to `max` events: those whose lease has lapsed, then those that are
    /// due, oldest first. It also forgets unhandled events whose time is up.
    Take {
        token: Token,
        lease: Duration,
        max: u32,
    },
    /// Extends the lease of a claim or a taken event.
    Renew { token: Token, lease: Duration },
    /// Ends a claim or a taken event, drops the body, and remembers the key.
    Complete { token: Token, retention: Duration },
    /// Ends a claim and forgets the key.
    Release { token: Token },
    /// Puts a taken event back in `state`, due after `delay`. Unless `attempted`, its attempt
    /// is given back.
    Shelve {
        token: Token,
        state: State,
        delay: Duration,
        error: String,
        attempted: bool,
    },
    /// Makes an event that is not running due now, with no attempts used.
    Replay,
    /// Completes an event that is not running, without handling it.
    Discard { retention: Duration },
}

/// A store's answer to one [`Op`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The action took effect.
    Applied,
    /// The key is already stored or finished.
    Duplicate,
    /// The key is claimed under a live lease.
    Busy,
    /// The token or the state no longer matches.
    Stale,
    /// The events that were taken, as they were just before.
    Taken(Vec<Row>),
    /// This operation failed, though others in its commit did not.
    Failed(StoreError),
}

impl Answer {
    pub(crate) fn applied_if(applied: bool) -> Self {
        if applied { Self::Applied } else { Self::Stale }
    }

    /// Reads the status numbers of the Redis script and the PostgreSQL function.
    #[cfg(any(feature = "redis", feature = "postgres"))]
    pub(crate) fn from_status(status: i64) -> Self {
        match status {
            0 => Self::Stale,
            1 => Self::Applied,
            2 => Self::Duplicate,
            3 => Self::Busy,
            4 => Self::Taken(Vec::new()),
            _ => Self::Failed(StoreError::Corrupt(format!("status {status}"))),
        }
    }
}

/// Proof of holding a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(pub(crate) i64);

impl Token {
    /// Keeps 52 of the random bits: D1 carries integers as JavaScript numbers.
    pub fn new(random: u64) -> Self {
        Self((random & ((1 << 52) - 1) | (1 << 52)).cast_signed())
    }
}

/// What a store keeps of an event until it is finished.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Record {
    /// What verification learnt, opaque to the store.
    pub facts: Vec<u8>,
    /// The body.
    pub body: Vec<u8>,
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Record({} bytes)", self.len())
    }
}

impl Record {
    pub(crate) fn len(&self) -> usize {
        self.facts.len() + self.body.len()
    }
}

/// A stored event with its progress.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The event's key within its scope.
    pub key: String,
    /// Where it stands.
    pub state: State,
    /// How many attempts have started.
    pub attempts: u32,
    /// When it was acknowledged, in Unix milliseconds.
    pub received_ms: i64,
    /// When its present state ends, in Unix milliseconds; for a dead event, when it died.
    pub due_ms: i64,
    /// Why its last attempt failed; empty if none did.
    pub error: String,
    /// The event.
    pub record: Record,
}

/// Where an unfinished event stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    /// Waiting for its first attempt or a retry.
    Pending = 0,
    /// Taken by a worker.
    Running = 1,
    /// Out of attempts.
    Dead = 2,
    /// No handler matched its type.
    Unhandled = 3,
}

impl State {
    /// Every state, in the order of the numbers that stores keep.
    pub const ALL: [Self; 4] = [Self::Pending, Self::Running, Self::Dead, Self::Unhandled];

    /// The state's name, the same in every language.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Dead => "dead",
            Self::Unhandled => "unhandled",
        }
    }

    #[cfg(any(feature = "sqlite", feature = "redis", feature = "postgres"))]
    pub(crate) fn from_number(number: i64) -> Result<Self, StoreError> {
        let found = Self::ALL.into_iter().find(|state| *state as i64 == number);
        found.ok_or_else(|| StoreError::Corrupt(format!("state {number}")))
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for State {
    type Err = ConfigError;

    fn from_str(name: &str) -> Result<Self, ConfigError> {
        let named = |state: &Self| state.as_str().eq_ignore_ascii_case(name.trim());
        Self::ALL.into_iter().find(named).ok_or_else(|| {
            ConfigError::invalid_option("state", "use pending, running, dead or unhandled")
        })
    }
}

/// An [`Action`] as the plain values that the Redis script and the PostgreSQL function take.
#[cfg(any(feature = "redis", feature = "postgres"))]
#[derive(Default)]
pub(crate) struct Flat<'a> {
    pub(crate) verb: &'static str,
    pub(crate) token: i64,
    pub(crate) millis: i64,
    /// How many to take, or the state to shelve in, plus 4 to give the attempt back.
    pub(crate) number: i64,
    /// The facts to accept, or the error to shelve with.
    pub(crate) text: &'a [u8],
    pub(crate) body: &'a [u8],
}

#[cfg(any(feature = "redis", feature = "postgres"))]
impl Action {
    pub(crate) fn flat(&self) -> Flat<'_> {
        let flat = |verb, token: Token, time: Duration| Flat {
            verb,
            token: token.0,
            millis: millis(time),
            ..Flat::default()
        };
        match *self {
            Self::Accept(ref record) => Flat {
                verb: "accept",
                text: &record.facts,
                body: &record.body,
                ..Flat::default()
            },
            Self::Claim { token, lease } => flat("claim", token, lease),
            Self::Take { token, lease, max } => Flat {
                number: max.into(),
                ..flat("take", token, lease)
            },
            Self::Renew { token, lease } => flat("renew", token, lease),
            Self::Complete { token, retention } => flat("complete", token, retention),
            Self::Release { token } => flat("release", token, Duration::ZERO),
            Self::Shelve {
                token,
                state,
                delay,
                ref error,
                attempted,
            } => Flat {
                number: state as i64 + 4 * i64::from(!attempted),
                text: error.as_bytes(),
                ..flat("shelve", token, delay)
            },
            Self::Replay => flat("replay", Token(0), Duration::ZERO),
            Self::Discard { retention } => flat("discard", Token(0), retention),
        }
    }
}

/// The longest time that a store is asked to count: a century, which no clock overflows on.
pub(crate) const LONGEST: Duration = Duration::from_secs(36_500 * 86_400);

pub(crate) fn millis(time: Duration) -> i64 {
    time.min(LONGEST).as_millis() as i64
}
