//! Retention, and clearing up after endpoints that were deactivated or deleted.
//!
//! Each chore works in small commits, so that deliveries go on meanwhile, and starts from what
//! the database says, so that a crash leaves nothing half done.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;

use super::app::App;
use super::clock::{DAY_SECONDS, Time};
use super::problem::Problem;
use super::store::Sql;

pub(super) const RETENTION_DAYS: i64 = 30;
const INTERVAL: Duration = Duration::from_secs(600);
const CHUNK: u32 = 500;

pub(super) async fn run(app: Arc<App>) {
    loop {
        if let Err(error) = settle_endpoints(&app).await.and(purge(&app).await) {
            tracing::error!(%error, "housekeeping failed");
        }
        let _ = tokio::time::timeout(INTERVAL, app.housekeeping_due.notified()).await;
    }
}

/// Removes the history of deleted endpoints, and fails what is pending for inactive ones.
pub(super) async fn settle_endpoints(app: &App) -> Result<(), Problem> {
    loop {
        let now = app.clock.now();
        if app.store.write(move |db| settle_some(db, now)).await? == 0 {
            return Ok(());
        }
    }
}

fn settle_some(db: &Connection, now: Time) -> Result<usize, Problem> {
    let removed = db.run(
        "DELETE FROM deliveries WHERE seq IN (
            SELECT seq FROM deliveries
            WHERE endpoint IN (SELECT seq FROM endpoints WHERE id IS NULL) LIMIT ?)",
        [CHUNK],
    )?;
    if removed > 0 {
        return Ok(removed);
    }
    db.run(
        "DELETE FROM tallies WHERE status IN ('pending', 'delivered', 'failed')
            AND endpoint IN (SELECT seq FROM endpoints WHERE id IS NULL)",
        [],
    )?;
    db.run("DELETE FROM endpoints WHERE id IS NULL", [])?;
    Ok(db.run(
        "UPDATE deliveries SET status = 'failed', next_attempt_at = NULL, finished_at = ?,
            last_error = 'The endpoint was deactivated'
        WHERE seq IN (
            SELECT seq FROM deliveries
            WHERE endpoint IN (SELECT seq FROM endpoints WHERE NOT active)
                AND status = 'pending' AND next_attempt_at IS NOT NULL
            LIMIT ?)",
        (now, CHUNK),
    )?)
}

/// Removes what has outlived its use. A pending delivery stays, and so does its event.
pub(super) async fn purge(app: &App) -> Result<(), Problem> {
    let now = app.clock.now();
    let cutoff = now.plus_seconds(-RETENTION_DAYS * DAY_SECONDS);
    let mut cursor = Some((Time(0), 0));
    while let Some(after) = cursor {
        let some = move |db: &Connection| purge_events(db, after, cutoff);
        cursor = app.store.write(some).await?;
    }
    let rest = move |db: &Connection| {
        db.run(
            "DELETE FROM tallies WHERE status IN ('delivered', 'failed') AND minute < ? / 60000",
            [now.plus_seconds(-DAY_SECONDS)],
        )?;
        db.run(
            "UPDATE endpoints SET previous_secret = NULL, grace_ends_at = NULL
            WHERE grace_ends_at <= ?",
            [now],
        )?;
        Ok(())
    };
    app.store.write(rest).await
}

/// Purges the next chunk of old events, and returns the last one that it looked at.
fn purge_events(
    db: &Connection,
    after: (Time, i64),
    cutoff: Time,
) -> Result<Option<(Time, i64)>, Problem> {
    let events: Vec<(Time, i64)> = db.all(
        "SELECT created_at, seq FROM events WHERE (created_at, seq) > (?, ?) AND created_at <= ?
        ORDER BY created_at, seq LIMIT ?",
        (after.0, after.1, cutoff, CHUNK),
        |row| row.try_into(),
    )?;
    for (_, event) in &events {
        db.run(
            "DELETE FROM deliveries WHERE event = ? AND status <> 'pending'",
            [event],
        )?;
        db.run(
            "DELETE FROM events
            WHERE seq = ?1 AND NOT EXISTS (SELECT 1 FROM deliveries WHERE event = ?1)",
            [event],
        )?;
    }
    Ok(events.last().copied())
}
