//! Whether a Redis server would keep what an inbox acknowledges.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use redis::{Cmd, FromRedisValue, InfoDict, cmd};

use super::{Redis, failure};
use crate::store::StoreError;

/// Settings can be changed while a server runs.
const RECHECK: Duration = Duration::from_secs(5);

/// What one connection has learnt of its server.
pub(super) struct Durability {
    /// When its settings were last seen to be safe for an inbox.
    safe_at: Option<Instant>,
    warning: Arc<Warning>,
}

impl Durability {
    pub(super) fn new(warning: Arc<Warning>) -> Self {
        Self {
            safe_at: None,
            warning,
        }
    }
}

/// That a server keeps snapshots and no log, as Redis does unless it is told otherwise.
#[derive(Default)]
pub(super) struct Warning {
    applies: AtomicBool,
    given: AtomicBool,
}

impl Warning {
    pub(super) fn take(&self, name: impl FnOnce() -> String) -> Option<StoreError> {
        let risk = "has no append-only file, so a crash loses recent events; set appendonly yes";
        let is_due = self.applies.load(Relaxed) && !self.given.swap(true, Relaxed);
        is_due.then(|| StoreError::NotDurable(format!("{} {risk}", name())))
    }
}

impl Redis {
    /// How this server would lose events, as far as it lets a client tell.
    pub(super) fn durability_risk(&mut self) -> Result<Option<StoreError>, StoreError> {
        if self
            .durability
            .safe_at
            .is_some_and(|time| time.elapsed() < RECHECK)
        {
            return Ok(None);
        }
        let memory: Option<InfoDict> = self.if_allowed(cmd("INFO").arg("memory"))?;
        let disk: Option<InfoDict> = self.if_allowed(cmd("INFO").arg("persistence"))?;
        let save: Option<Vec<String>> = self.if_allowed(cmd("CONFIG").arg("GET").arg("save"))?;
        let field = |info: &Option<InfoDict>, name| info.as_ref()?.get::<String>(name);

        let policy = field(&memory, "maxmemory_policy").unwrap_or_default();
        // Finished ids expire, which exposes them to the volatile policies.
        let is_bounded = field(&memory, "maxmemory").is_some_and(|bytes| bytes != "0");
        let evicts = policy.starts_with("allkeys") || policy.starts_with("volatile") && is_bounded;
        let no_log = field(&disk, "aof_enabled").is_some_and(|enabled| enabled == "0");
        let no_snapshots = save.is_some_and(|pair| pair.get(1).is_some_and(String::is_empty));

        let risk = if evicts {
            format!("evicts keys ({policy}); set maxmemory-policy noeviction")
        } else if no_log && no_snapshots {
            "keeps nothing on disk; set appendonly yes".into()
        } else {
            self.durability.safe_at = Some(Instant::now());
            self.durability.warning.applies.store(no_log, Relaxed);
            return Ok(None);
        };
        Ok(Some(StoreError::NotDurable(format!(
            "{} {risk}",
            self.name
        ))))
    }

    /// Managed servers often forbid these commands.
    fn if_allowed<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<Option<T>, StoreError> {
        match command.query(&mut self.connection) {
            Ok(reply) => Ok(Some(reply)),
            Err(cause) if matches!(cause.code(), Some("ERR" | "NOPERM")) => Ok(None),
            Err(cause) => Err(failure(&self.name, &cause)),
        }
    }
}
