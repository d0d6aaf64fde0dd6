//! What each kind of store implements.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use super::{Answer, Counts, Memory, Op, PerProcess, Row, State, StoreError, lock, unix_millis};

/// How long one exchange with a store may take. Most providers wait 10 seconds for an answer.
pub(super) const TIMEOUT: Duration = Duration::from_secs(4);

/// A store's address. It shows as text that is safe to log.
pub(super) trait Connector: Send + Sync {
    /// Opens a connection, creating the schema if it is missing.
    fn connect(&self) -> Result<Box<dyn Backend>, StoreError>;

    /// Names the store without its credentials.
    fn describe(&self) -> String;

    /// A risk that is too common to refuse. Each is given once.
    fn take_warning(&self) -> Option<StoreError> {
        None
    }
}

/// One connection to a store. It is dropped after any error.
pub(super) trait Backend: Send {
    /// Performs the operations in one commit, and answers each. Those on one key keep their order.
    fn execute(&mut self, ops: &[Op]) -> Result<Vec<Answer>, StoreError>;

    /// The scopes that may have unfinished events.
    fn scopes(&mut self) -> Result<Vec<String>, StoreError>;

    fn counts(&mut self, scope: &str) -> Result<Counts, StoreError>;

    /// Events in the order they are due, without their bodies.
    fn list(&mut self, scope: &str, page: Page) -> Result<Vec<Row>, StoreError>;

    fn get(&mut self, scope: &str, key: &str) -> Result<Option<Row>, StoreError>;
}

#[derive(Clone, Copy)]
pub(super) struct Page {
    pub(super) state: State,
    pub(super) offset: u32,
    /// At least one.
    pub(super) limit: u32,
}

/// Gives each process an empty [`Memory`] of its own.
pub(super) struct MemoryConnector {
    empty: Memory,
    shared: PerProcess<SharedMemory>,
}

impl MemoryConnector {
    pub(super) fn new(empty: Memory) -> Self {
        let shared = PerProcess::new();
        Self { empty, shared }
    }
}

impl Connector for MemoryConnector {
    fn connect(&self) -> Result<Box<dyn Backend>, StoreError> {
        let create = || Arc::new(Mutex::new((self.empty.clone(), None)));
        Ok(Box::new(self.shared.get(create).clone()))
    }

    fn describe(&self) -> String {
        "memory:".into()
    }
}

/// The store, and the one scope that it serves.
type SharedMemory = Arc<Mutex<(Memory, Option<Arc<str>>)>>;

impl Backend for SharedMemory {
    fn execute(&mut self, ops: &[Op]) -> Result<Vec<Answer>, StoreError> {
        let (memory, scope) = &mut *lock(self);
        if scope.is_none() {
            *scope = ops.first().map(|op| op.scope.clone());
        }
        let now = unix_millis();
        Ok(ops.iter().map(|op| memory.execute(op, now)).collect())
    }

    fn scopes(&mut self) -> Result<Vec<String>, StoreError> {
        Ok(lock(self).1.iter().map(|name| name.to_string()).collect())
    }

    fn counts(&mut self, _: &str) -> Result<Counts, StoreError> {
        let (memory, _) = &*lock(self);
        let now = unix_millis();
        let mut counts = Counts::default();
        for state in State::ALL {
            for (_, received) in memory.keys(state) {
                counts.add(state, 1, now - received);
            }
        }
        Ok(counts)
    }

    fn list(&mut self, _: &str, page: Page) -> Result<Vec<Row>, StoreError> {
        let (memory, _) = &*lock(self);
        let keys = memory.keys(page.state).skip(page.offset as usize);
        let rows = keys.filter_map(|(key, _)| memory.row(&key, false));
        Ok(rows.take(page.limit as usize).collect())
    }

    fn get(&mut self, _: &str, key: &str) -> Result<Option<Row>, StoreError> {
        Ok(lock(self).0.row(key, true))
    }
}

/// A connection that is opened on first use, and again after a failure.
pub(super) struct Line {
    connector: Arc<dyn Connector>,
    open: Mutex<Option<Box<dyn Backend>>>,
}

impl Line {
    pub(super) fn new(connector: Arc<dyn Connector>) -> Self {
        let open = Mutex::new(None);
        Self { connector, open }
    }

    /// Does `work`, which must be safe to repeat.
    pub(super) fn with<T>(
        &self,
        work: impl Fn(&mut dyn Backend) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut open = lock(&self.open);
        if let Some(mut backend) = open.take() {
            let started = std::time::Instant::now();
            match work(&mut *backend) {
                // Servers and proxies close idle connections; that is no outage.
                Err(StoreError::Unavailable(_)) if started.elapsed() < TIMEOUT / 2 => {}
                Err(error) => return Err(error),
                Ok(value) => {
                    *open = Some(backend);
                    return Ok(value);
                }
            }
        }
        let mut backend = self.connector.connect()?;
        let value = work(&mut *backend)?;
        *open = Some(backend);
        Ok(value)
    }
}
