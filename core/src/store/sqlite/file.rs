//! Opening an SQLite file safely among threads, processes and forks.

use std::{
    fs::OpenOptions,
    io,
    path::PathBuf,
    process,
    sync::{Arc, Mutex, Weak},
    thread,
    time::{Duration, Instant},
};

use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};

use super::{Sqlite, set_up};
use crate::{
    ConfigError,
    store::{
        StoreError,
        backend::{Backend, Connector, TIMEOUT},
        location::invalid,
        lock,
        process::FORK,
        sql,
    },
};

// `fullfsync` matters on macOS, where a plain sync stops at the drive's cache.
const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA journal_size_limit = 33554432";
const IS_FOREIGN: &str =
    "SELECT count(*) > 0 AND NOT max(name = 'hookseal_format') FROM sqlite_schema";
/// SQLite's own back-off sleeps up to 100 ms, in which a busy neighbour commits hundreds of times.
const LOCK_POLL: Duration = Duration::from_micros(250);

pub(in crate::store) struct File {
    path: PathBuf,
    create: bool,
}

impl File {
    /// Reads what follows `sqlite:`. After `//` comes a path, so `sqlite:///a.db` is `/a.db`.
    pub(in crate::store) fn parse(rest: &str, create: bool) -> Result<Self, ConfigError> {
        let path = rest.strip_prefix("//").unwrap_or(rest).trim();
        if path.is_empty() || path.ends_with(":memory:") {
            return Err(invalid(
                "sqlite: needs a file, as in sqlite:hooks.db; or use memory:",
            ));
        }
        if path.contains('?') {
            return Err(invalid("sqlite: takes a path and no parameters"));
        }
        let path = match (path.strip_prefix("~/"), std::env::home_dir()) {
            (Some(below), Some(home)) => home.join(below),
            _ => path.into(),
        };
        // A daemon may change directory before its first request.
        let path = std::path::absolute(path).map_err(|cause| invalid(cause.to_string()))?;
        Ok(Self { path, create })
    }

    /// Creates the file for its owner alone, since it will hold bodies.
    fn create_private(&self) -> io::Result<()> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        match options.write(true).create_new(true).open(&self.path) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(cause),
            _ => Ok(()),
        }
    }

    fn open(&self) -> Result<Link, StoreError> {
        let name = self.describe();
        let _not_forking = FORK.read();
        let mut open = lock(&OPEN);
        close_inherited(&mut open)?;
        let found = match self.create {
            true => self.create_private(),
            false => self.path.metadata().map(drop),
        };
        found.map_err(|cause| {
            let fix = "check the path, and that its folder exists and is writable";
            StoreError::unavailable(format!("{name}: {cause}; {fix}"))
        })?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(&self.path, flags);
        let slot = Arc::new(Mutex::new(Some(
            db.map_err(|cause| failure(&name, &cause))?,
        )));
        open.push((process::id(), Arc::downgrade(&slot)));
        Ok(Link { slot, name })
    }
}

impl Connector for File {
    fn connect(&self) -> Result<Box<dyn Backend>, StoreError> {
        let link = self.open()?;
        let is_foreign = link.with(|db| {
            db.set_prepared_statement_cache_capacity(32);
            db.busy_handler(Some(wait_for_lock()))?;
            db.query_row(IS_FOREIGN, [], |row| row.get(0))
        })?;
        if is_foreign {
            // The application's own copy of SQLite and this one would cancel each other's locks.
            let reason = "holds another program's tables; give hookseal a file of its own";
            return Err(StoreError::Corrupt(format!("{} {reason}", link.name)));
        }
        sql::check_setup(link.with(|db| {
            // Processes that race to turn on WAL are refused without a call to the busy handler.
            let started = Instant::now();
            while let Err(cause) = db.execute_batch(SETTINGS) {
                let busy = cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
                if !busy || started.elapsed() > TIMEOUT {
                    return Err(cause);
                }
                thread::sleep(LOCK_POLL);
            }
            set_up(db)
        })?)?;
        Ok(Box::new(Sqlite {
            link,
            syncing: true,
        }))
    }

    fn describe(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }
}

fn wait_for_lock() -> impl FnMut(i32) -> bool {
    let mut since = Instant::now();
    move |tries| {
        if tries == 0 {
            since = Instant::now();
        }
        thread::sleep(LOCK_POLL);
        since.elapsed() < TIMEOUT
    }
}

/// A connection that a forked child can find and close.
pub(super) struct Link {
    slot: Arc<Slot>,
    name: String,
}

type Slot = Mutex<Option<Connection>>;

/// Every connection, with the process that opened it.
static OPEN: Mutex<Vec<(u32, Weak<Slot>)>> = Mutex::new(Vec::new());

impl Link {
    pub(super) fn with<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let _not_forking = FORK.read();
        let mut slot = lock(&self.slot);
        let db = slot
            .as_mut()
            .ok_or_else(|| StoreError::unavailable("it is closed"))?;
        // Closing rolls back, so that no fork ever finds an idle connection inside a transaction.
        let result = work(db).map_err(|cause| failure(&self.name, &cause));
        result.inspect_err(|_| *slot = None)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _not_forking = FORK.read();
        lock(&self.slot).take();
    }
}

/// SQLite tracks file locks for the whole process. While an inherited connection is open, a child
/// believes that it holds its parent's locks, and another process may delete the log from under it.
fn close_inherited(open: &mut Vec<(u32, Weak<Slot>)>) -> Result<(), StoreError> {
    let pid = process::id();
    let inherited = open.iter().filter(|(owner, _)| *owner != pid);
    for slot in inherited.filter_map(|(_, slot)| slot.upgrade()) {
        let mut slot = slot.try_lock().map_err(|_| {
            StoreError::unavailable(
                "this process was forked during an SQLite transaction; start workers after the fork",
            )
        })?;
        if let Some(db) = slot.as_ref() {
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
                .map_err(StoreError::unavailable)?;
        }
        *slot = None;
    }
    open.retain(|(owner, slot)| *owner == pid && slot.strong_count() > 0);
    Ok(())
}

fn failure(name: &str, cause: &rusqlite::Error) -> StoreError {
    let text = format!("{name}: {cause}");
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => StoreError::Full(text),
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => StoreError::Corrupt(text),
        _ => StoreError::unavailable(text),
    }
}
