//! A connection that is opened on first use, and again after a failure.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use super::{
    StoreError,
    driver::{Connection, Driver, Timing},
    lock,
};

/// A firewall or a frozen host can drop an idle connection in silence. So one that has been used
/// before gets only this long, and the work is then tried on a new one, inside Slack's 3 seconds.
const REUSED_PATIENCE: Duration = Duration::from_millis(1500);
/// A failure that took longer than a reused connection's patience was a real wait, as for a lock.
const RETRY_WITHIN: Duration = Duration::from_secs(3);

/// What the connections to one store have in common.
pub(super) struct Target {
    pub(super) driver: Box<dyn Driver>,
    /// A connection from an earlier generation is not used again.
    pub(super) generation: AtomicU64,
    /// In microseconds.
    pub(super) clock_offset: AtomicI64,
}

pub(super) struct Reconnecting {
    target: Arc<Target>,
    /// With its generation.
    open: Mutex<Option<(Box<dyn Connection>, u64)>>,
}

impl Reconnecting {
    pub(super) fn new(target: Arc<Target>) -> Self {
        let open = Mutex::new(None);
        Self { target, open }
    }

    /// Does `work`, which is told whether it may have been done already. `patience` is what a new
    /// connection gets, and `is_large` says that the work may take long without anything being wrong.
    pub(super) fn with<T>(
        &self,
        patience: Duration,
        is_large: bool,
        work: impl Fn(&mut dyn Connection, bool) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut open = lock(&self.open);
        let generation = self.target.generation.load(Relaxed);
        let mut reused = open.take().filter(|(_, born)| *born == generation);
        let mut attempt = |mut connection: Box<dyn Connection>, patience, is_repeat| {
            connection.set_timing(Timing {
                patience,
                clock_offset: self.target.clock_offset.load(Relaxed),
            });
            let value = work(&mut *connection, is_repeat)?;
            *open = Some((connection, generation));
            Ok(value)
        };
        let is_repeat = reused.is_some();
        if let Some((connection, _)) = reused.take() {
            let started = Instant::now();
            match attempt(connection, REUSED_PATIENCE, false) {
                Err(StoreError::Unavailable(_)) if is_large || started.elapsed() < RETRY_WITHIN => {
                }
                outcome => return outcome,
            }
        }
        attempt(self.target.driver.connect()?, patience, is_repeat)
    }

    /// Tidies the store if the connection is open and free. That can always wait for another time.
    pub(super) fn tidy(&self) {
        if let Ok(mut open) = self.open.try_lock() {
            open.take_if(|(connection, _)| connection.tidy().is_err());
        }
    }

    pub(super) fn disconnect(&self) {
        lock(&self.open).take();
    }
}
