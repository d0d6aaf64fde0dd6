//! A store, opened by URL.

use std::{fmt, sync::Arc};

use super::{
    Answer, Memory, Op, PerProcess, StoreError,
    backend::{Backend, Connector, Line, MemoryConnector},
    commit::Committer,
    location,
};
use crate::ConfigError;

/// A handle on a store. Clones share its connections.
///
/// Each process that uses it opens one connection for commits and, if it lists or counts events, one
/// for that. `Display` and `Debug` show where the store is, never its password.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    connector: Arc<dyn Connector>,
    reach: Reach,
    lines: PerProcess<Lines>,
}

/// Who else can see a store.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Process,
    #[cfg(feature = "sqlite")]
    Application,
    Network,
}

struct Lines {
    committer: Arc<Committer>,
    reader: Line,
}

impl Store {
    /// Reads `sqlite:PATH`, `redis[s]://…`, `postgres://…` or `memory:`. It connects on first use.
    pub fn open(url: &str) -> Result<Self, ConfigError> {
        Self::locate(url, true)
    }

    /// Like [`open`](Self::open), for tools: a missing SQLite file is an error on first use.
    pub fn open_existing(url: &str) -> Result<Self, ConfigError> {
        Self::locate(url, false)
    }

    #[cfg_attr(
        not(feature = "sqlite"),
        allow(unused_variables, reason = "only SQLite has a file to create")
    )]
    fn locate(url: &str, create: bool) -> Result<Self, ConfigError> {
        let (scheme, rest) = location::split(url)?;
        let (connector, reach): (Arc<dyn Connector>, _) = match scheme.as_str() {
            "memory" => {
                let connector = MemoryConnector::new(Memory::open(url)?);
                (Arc::new(connector), Reach::Process)
            }
            #[cfg(feature = "sqlite")]
            "sqlite" | "sqlite3" => {
                let file = super::sqlite::File::parse(rest, create)?;
                (Arc::new(file), Reach::Application)
            }
            #[cfg(feature = "redis")]
            "redis" | "rediss" | "valkey" | "valkeys" => {
                let server = super::redis::Server::parse(
                    scheme.ends_with("ss") || scheme == "valkeys",
                    rest,
                )?;
                (Arc::new(server), Reach::Network)
            }
            #[cfg(feature = "postgres")]
            "postgres" | "postgresql" => {
                let server = super::postgres::Server::parse(rest)?;
                (Arc::new(server), Reach::Network)
            }
            other => {
                let features = ["sqlite", "redis", "postgres"];
                let feature = features.into_iter().find(|name| other.starts_with(name));
                return Err(feature.map_or_else(location::unknown, |name| {
                    location::invalid(format!("write {name}:, and enable the {name} feature"))
                }));
            }
        };
        let lines = PerProcess::new();
        Ok(Self(Arc::new(Shared {
            connector,
            reach,
            lines,
        })))
    }

    /// Performs the operations in one commit, shared with concurrent callers, and answers each.
    pub fn execute(&self, ops: Vec<Op>) -> Result<Vec<Answer>, StoreError> {
        let committer = &self.lines().committer;
        if self.is_instant() {
            return committer.commit(&ops);
        }
        committer.run(ops)
    }

    /// Like [`execute`](Self::execute), without blocking. `done` runs once, on this thread or on the
    /// one that commits, so it must neither block nor call a blocking method of this store.
    pub fn execute_then(
        &self,
        ops: Vec<Op>,
        done: impl FnOnce(Result<Vec<Answer>, StoreError>) + Send + 'static,
    ) {
        if self.is_instant() {
            return done(self.execute(ops));
        }
        self.lines().committer.submit(ops, done);
    }

    /// Whether this is the memory store, whose blocking calls never wait for I/O.
    pub fn is_instant(&self) -> bool {
        self.0.reach == Reach::Process
    }

    /// Whether unrelated applications may use the same store.
    pub(crate) fn is_shared(&self) -> bool {
        self.0.reach == Reach::Network
    }

    pub(crate) fn take_warning(&self) -> Option<StoreError> {
        self.0.connector.take_warning()
    }

    /// Reads on a connection of its own, so that a long count never delays an acknowledgement.
    pub(super) fn read<T>(
        &self,
        work: impl Fn(&mut dyn Backend) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.lines().reader.with(work)
    }

    fn lines(&self) -> &Lines {
        let line = || Line::new(self.0.connector.clone());
        self.0.lines.get(|| Lines {
            committer: Arc::new(Committer::new(line(), self.is_shared())),
            reader: line(),
        })
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.connector.describe())
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({self})")
    }
}
