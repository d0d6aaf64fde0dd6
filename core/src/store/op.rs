//! The operations that every store performs, and their answers.
//!
//! A store keeps a scope's unfinished events in *lanes*, one for each type and tenant, so that a worker
//! takes only what it has a handler for, and takes fairly. Within a lane and a state, events are ordered by when they are due.
//!
//! The pending and running events of a conversation stand in its *line*. One of them is the *head*, and
//! the rest are [parked](super::PARKED), so a take need know nothing of conversations. When the head
//! leaves the line, the earliest parked event takes its place and is due at once. An event that enters
//! the line is parked, unless the line is empty or its head is a later event that is not running.
//!
//! The head can gather parked events into a *burst*. They stay parked, leave the line, and from then on
//! follow their *leader* into each state, until it is finished or disbands them.
//!
//! A finished event may stay for a time as [`History`]. From its arrival until it is forgotten, an event
//! can be found under its [terms](Op::terms), and among those of its state, in order of arrival.

use std::{sync::Arc, time::Duration};

use super::{ConversationId, Record, Row, State, StoreError, Waiting};

/// One atomic step. Each is safe to perform again when its answer was lost.
#[derive(Clone, Debug)]
pub struct Op {
    /// The scheme's name, a colon and the namespace. Empty for an action on the whole store.
    pub scope: Arc<str>,
    /// The event's key within the scope, for an action on one event.
    pub key: String,
    /// That event's conversation, for an action that may change its line.
    pub conversation: Option<ConversationId>,
    /// For a new event, the distinct numbers that it can be looked up by.
    pub terms: Vec<i64>,
    /// What to do.
    pub action: Action,
    /// Whether this very operation may have been performed already.
    pub is_repeat: bool,
}

/// What an [`Op`] does. Durations count from the store's own clock.
///
/// An action that needs a token answers [`Answer::Stale`], and changes nothing, unless the token is
/// the key's latest. A token outlives its lease until someone else claims or takes the key.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Action {
    /// Stores a new event as pending, at the end of its conversation's line. If the clock has been set
    /// back, it counts as received just after the last of that line.
    Accept(Arc<Record>),
    /// Reserves a key that is neither stored, finished nor under another's live lease.
    Claim { token: Token, lease: Duration },
    /// Starts an attempt on events of one lane that are due.
    Take(Arc<Take>),
    /// Extends the lease of a claim or a taken event.
    Renew { token: Token, lease: Duration },
    /// Ends a claim, and remembers the key. For a key that is finished already, the answer is
    /// [`Answer::Duplicate`].
    Complete { token: Token, retention: Duration },
    /// Likewise ends a taken event with its followers, which are then done.
    Finish { token: Token, history: Arc<History> },
    /// Ends a claim and forgets the key.
    Release { token: Token },
    /// Puts a taken event back in `state` and `lane`, due after `delay`. Unless `attempted`, its attempt
    /// is given back. It has a place in its line afterwards if it `holds` one and `state` is live.
    Reschedule {
        token: Token,
        lane: String,
        state: State,
        delay: Duration,
        error: String,
        attempted: bool,
        holds: bool,
        notes: String,
    },
    /// Adds to the steps of a taken event.
    RecordStep { token: Token, entry: Arc<[u8]> },
    /// Lists the first events that are parked in the conversation's line.
    ListWaiting { limit: u32 },
    /// Makes a taken head the leader of a burst, adds those of `keys` that are parked in its line, and
    /// gives all its followers, which are now running too.
    Gather { token: Token, keys: Vec<String> },
    /// Ends the burst of a taken head. Its followers go back to its line, with no attempts used.
    Disband { token: Token },
    /// Makes an event pending in `lane` and due now, with no attempts used and no notes, and adds to its
    /// steps. It must be in the state `from`, which is not running, and no follower. One that was done
    /// loses its error and its steps.
    Replay {
        from: State,
        lane: String,
        entry: Arc<[u8]>,
    },
    /// Finishes an event that is pending, dead or unhandled and no follower, without handling it.
    Discard { history: Arc<History> },
    /// Gives the first running, then pending, events of the [unlabelled](super::UNLABELLED) lane.
    ListUnlabelled { limit: u32 },
    /// Gives such an event its lane and conversation, and a place in the line if it `holds` one.
    Label { lane: String, holds: bool },
    /// Finds the lanes of every scope that have an event due, now or within `ahead`. It also forgets up to
    /// [`EXPIRED_IN_POLL`] unhandled or done events of each lane whose time is up.
    Poll { ahead: Duration },
    /// Records for `lease` what the workers of one process, known by `token`, have handlers for.
    Announce {
        token: Token,
        routes: String,
        lease: Duration,
    },
    /// Reads what every live process has announced.
    ListAnnouncements,
    /// Fails as an [`Action::Accept`] would if the store is set up to lose events.
    CheckDurability,
}

/// How many events of one lane a poll forgets. The stores' scripts repeat the number.
pub const EXPIRED_IN_POLL: usize = 1024;

/// What stays of an event that is finished. It keeps its envelope, conversation, attempts and error,
/// leaves its burst, and moves to the lane with no name.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// How long its key is remembered.
    pub retention: Duration,
    /// How long it stays in the state done: no longer than `retention`, and perhaps not at all.
    pub time: Duration,
    /// Whether it keeps its body meanwhile.
    pub keeps_body: bool,
    /// What replaces its notes.
    pub notes: String,
    /// What replaces its steps.
    pub steps: Vec<u8>,
}

/// Which events an [`Action::Take`] starts: those whose lease has lapsed, then those that are due, each
/// the longest due first. A repeat gives the events that its token already holds, if there are any.
#[derive(Clone, Debug)]
pub struct Take {
    /// What all of them will be held by.
    pub token: Token,
    /// For how long.
    pub lease: Duration,
    /// The lane to take from.
    pub lane: String,
    /// The most events to take.
    pub max: u32,
    /// No further event is taken once their [sizes](Row::size) add up to this.
    pub max_bytes: u32,
    /// Pending events that fell due before this are passed over, in Unix microseconds. PostgreSQL
    /// would otherwise step over every row that it cannot yet vacuum.
    pub due_from: i64,
    /// Whether to look for lapsed leases.
    pub lapsed: bool,
    /// Whether pending events count as due whatever their time, unless they are parked.
    pub ahead: bool,
}

/// A store's answer to one [`Op`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The action took effect.
    Applied,
    /// The action took effect, and an event that had been parked for `waited` is now due in `lane`.
    HandedOver {
        /// That event's lane.
        lane: String,
        /// How long ago it was acknowledged.
        waited: Duration,
    },
    /// The key is already stored or finished.
    Duplicate,
    /// The key is claimed under a live lease.
    Busy,
    /// The token or the state no longer matches.
    Stale,
    /// Events with their bodies. From a take, each has the time at which it had been due, or 0 in a
    /// repeat.
    Events(Vec<Row>),
    /// Events that are parked, in their order.
    Waiting(Vec<Waiting>),
    /// What a poll found.
    Due {
        /// The lanes that have an event due.
        lanes: Vec<DueLane>,
        /// Whether it forgot as many events of some lane as one poll may, so that more may have expired.
        has_more_to_forget: bool,
    },
    /// The `routes` of each live announcement.
    Announcements(Vec<String>),
    /// This operation failed, though others in its commit may not have.
    Failed(StoreError),
}

/// A lane that has an event to take.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DueLane {
    /// Its scope.
    pub scope: String,
    /// Its name.
    pub lane: String,
    /// Whether that event's lease has lapsed. Otherwise it is pending.
    pub lapsed: bool,
    /// Since when it has been due, in Unix microseconds.
    pub since: i64,
}

impl Op {
    /// An action on one key.
    pub fn new(scope: &Arc<str>, key: impl Into<String>, action: Action) -> Self {
        Self {
            scope: scope.clone(),
            key: key.into(),
            conversation: None,
            terms: Vec::new(),
            action,
            is_repeat: false,
        }
    }

    /// An action on the whole store.
    pub fn global(action: Action) -> Self {
        Self::new(&Arc::default(), "", action)
    }

    /// The same operation, on an event of this conversation.
    #[must_use]
    pub fn within(self, conversation: Option<ConversationId>) -> Self {
        Self {
            conversation,
            ..self
        }
    }

    /// The same operation, to be sent again.
    #[must_use]
    pub fn repeated(self) -> Self {
        Self {
            is_repeat: true,
            ..self
        }
    }

    /// Whether a completion with this answer came too late, so that another holder may repeat its work.
    pub(crate) fn lost_its_lease(&self, answer: &Answer) -> bool {
        matches!(self.action, Action::Complete { .. } | Action::Finish { .. })
            && (*answer == Answer::Stale || *answer == Answer::Duplicate && !self.is_repeat)
    }
}

impl Action {
    /// A poll for what is due now.
    pub const POLL: Self = Self::Poll {
        ahead: Duration::ZERO,
    };

    /// Asks whether a claimed key is finished, held or free: [`Answer::Duplicate`], [`Answer::Busy`] or
    /// [`Answer::Applied`]. It is a claim that lapses at once.
    pub(crate) fn probe(token: Token) -> Self {
        let lease = Duration::ZERO;
        Self::Claim { token, lease }
    }
}

impl Answer {
    /// Whether the action took effect.
    pub fn is_applied(&self) -> bool {
        matches!(self, Self::Applied | Self::HandedOver { .. })
    }

    /// `waited` is in microseconds.
    #[cfg(not(target_family = "wasm"))]
    pub(super) fn handed_over(lane: String, waited: i64) -> Self {
        let waited = Duration::from_micros(waited.max(0).unsigned_abs());
        Self::HandedOver { lane, waited }
    }

    pub(crate) fn applied_if(applied: bool) -> Self {
        if applied { Self::Applied } else { Self::Stale }
    }

    /// Reads the words of the Redis script and the PostgreSQL function.
    #[cfg(any(feature = "redis", feature = "postgres"))]
    pub(crate) fn from_word(word: &str) -> Self {
        match word {
            "applied" => Self::Applied,
            "duplicate" => Self::Duplicate,
            "busy" => Self::Busy,
            "stale" => Self::Stale,
            _ => Self::Failed(StoreError::Corrupt("it gave an unknown answer".into())),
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

    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn random() -> Self {
        Self::new(crate::unique::number())
    }
}

/// The longest time that a store is asked to count: a century, which no clock overflows on.
pub(crate) const LONGEST: Duration = Duration::from_secs(36_500 * 86_400);

pub(super) fn millis(time: Duration) -> i64 {
    time.min(LONGEST).as_millis() as i64
}
