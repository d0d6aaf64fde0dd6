//! What each kind of store implements.

use std::{ops::Range, time::Duration};

use super::{Action, Answer, Op, Row, State, StoreError};

/// How long one exchange on a new connection may take. Most providers wait 10 seconds for an answer.
pub(super) const TIMEOUT: Duration = Duration::from_secs(4);
/// An exchange gets a second more for each so many bytes that it carries: a link of 4 Mbit/s.
#[cfg(any(feature = "redis", feature = "postgres"))]
const SLOWEST_BYTES_PER_SECOND: f64 = 500_000.0;

/// A store's address.
pub(super) trait Driver: Send + Sync {
    /// Opens a connection, and first brings the store up to this release's format.
    fn connect(&self) -> Result<Box<dyn Connection>, StoreError>;

    /// Names the store without its credentials.
    fn describe(&self) -> String;

    /// Subscribes to the store's notifications on a new connection, and lends that to `user`. Where none
    /// can be had, it returns without calling `user`.
    fn listen(&self, _user: ListenerUser<'_>) -> Result<(), StoreError> {
        Ok(())
    }
}

pub(super) type ListenerUser<'a> = &'a dyn Fn(&mut dyn Listener) -> Result<(), StoreError>;

/// A connection on which a store says that some process may have made work.
pub(crate) trait Listener {
    /// Whether a notification comes within `time`.
    fn wait(&mut self, time: Duration) -> Result<bool, StoreError>;

    /// Fails if the connection has been dropped in silence.
    fn ping(&mut self) -> Result<(), StoreError>;
}

/// One connection to a store. It is dropped after any error.
pub(super) trait Connection: Send {
    /// Applies to the exchanges that follow.
    fn set_timing(&mut self, timing: Timing);

    /// Performs the operations in one commit, and answers each. Those on one key keep their order,
    /// and a take comes after those before it.
    fn execute(&mut self, ops: &[Op]) -> Result<Vec<Answer>, StoreError>;

    /// The scopes that have events, in any state.
    fn scopes(&mut self) -> Result<Vec<String>, StoreError>;

    /// Each lane of a scope, once for each state but done that it has events in.
    fn lanes(&mut self, scope: &str) -> Result<Vec<LaneSummary>, StoreError>;

    /// The first events of a list, as they are at one moment, without their bodies and in any order.
    fn page(&mut self, scope: &str, page: &Page<'_>) -> Result<Vec<Row>, StoreError>;

    /// How many events in a state were received from each of these times to the next.
    fn tally(&mut self, scope: &str, state: State, times: &[i64]) -> Result<Vec<u64>, StoreError>;

    fn get(&mut self, scope: &str, key: &str) -> Result<Option<Row>, StoreError>;

    /// Gives back the space of finished events, where a store does not do so by itself.
    fn tidy(&mut self) -> Result<(), StoreError> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Timing {
    /// How long a server may stay silent.
    #[cfg_attr(
        not(any(feature = "redis", feature = "postgres")),
        expect(dead_code, reason = "only a server can stay silent")
    )]
    pub(super) patience: Duration,
    /// What to add to the store's clock, in microseconds. Only tests make it other than 0.
    pub(super) clock_offset: i64,
}

impl Timing {
    pub(super) const INITIAL: Self = Self {
        patience: TIMEOUT,
        clock_offset: 0,
    };

    #[cfg(any(feature = "redis", feature = "postgres"))]
    pub(super) fn patience_for(&self, bytes: usize) -> Duration {
        self.patience + Duration::from_secs_f64(bytes as f64 / SLOWEST_BYTES_PER_SECOND)
    }
}

pub(super) struct LaneSummary {
    pub(super) lane: String,
    pub(super) state: State,
    pub(super) count: u64,
    /// The microseconds since its oldest event was acknowledged. A store may give that of an older event
    /// of the scope in the same state.
    pub(super) oldest_age: i64,
    /// The microseconds since its first event fell due, which are negative if that is yet to come.
    pub(super) overdue: i64,
}

pub(super) struct Page<'a> {
    pub(super) list: List<'a>,
    /// In Unix microseconds.
    pub(super) received: Range<i64>,
    pub(super) newest_first: bool,
    pub(super) limit: u32,
}

/// Events in their order of arrival.
#[derive(Clone, Copy)]
pub(super) enum List<'a> {
    /// Those that were stored with this term.
    Term(i64),
    /// Those in these states. A page's limit is for each state.
    States(&'a [State]),
}

/// The bytes of the records and steps that these operations store.
pub(super) fn record_bytes(ops: &[Op]) -> usize {
    let bytes = |op: &Op| match &op.action {
        Action::Accept(record) => record.len(),
        Action::RecordStep { entry, .. } => entry.len(),
        _ => 0,
    };
    ops.iter().map(bytes).sum()
}
