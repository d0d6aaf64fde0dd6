//! The routes that decide when deliveries happen: the clock, cron and faults.

use std::time::Duration;

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::input::Body;
use super::{Reply, State};
use crate::serve::clock::{DAY_SECONDS, Time};
use crate::serve::housekeeping::{self, RETENTION_DAYS};
use crate::serve::pipeline::{FaultPlan, Faults, await_due};
use crate::serve::problem::Problem;
use crate::serve::store::{Sql, last_delivery};

/// Keeps every time well inside four-digit years.
const MAX_OFFSET_YEARS: i64 = 1000;
/// How long the clock route waits for attempts, both before and after it moves the clock.
const ADVANCE_PATIENCE: Duration = Duration::from_secs(1);
/// How much longer than one attempt the cron route waits.
const CRON_MARGIN: Duration = Duration::from_secs(2);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClockState {
    now: Time,
    /// How far the clock is ahead of real time.
    offset_seconds: f64,
    /// The wait before each attempt after the first.
    retry_waits_seconds: Vec<u32>,
    deadline_seconds: u64,
    retention_days: i64,
    serverless: bool,
}

/// Show the sender's clock and retry schedule.
#[utoipa::path(get, path = "/api/clock", responses((status = OK, body = ClockState)))]
pub(super) async fn clock(app: State) -> Json<ClockState> {
    Json(ClockState {
        now: app.clock.now(),
        offset_seconds: app.clock.offset_ms() as f64 / 1000.0,
        retry_waits_seconds: app.rules.retry_waits.to_vec(),
        deadline_seconds: app.rules.deadline.as_secs(),
        retention_days: RETENTION_DAYS,
        serverless: app.config.serverless,
    })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Advance {
    #[schema(minimum = 0)]
    seconds: f64,
}

/// Move the clock forward, and wait up to a second for the attempts that fall due.
#[utoipa::path(post, path = "/api/clock/advance", request_body = Advance,
    responses((status = OK, body = ClockState)))]
pub(super) async fn advance(app: State, Body(advance): Body<Advance>) -> Reply<ClockState> {
    if advance.seconds < 0.0 {
        return Err(Problem::invalid("seconds", "must not be negative"));
    }
    let ms = (advance.seconds * 1000.0).round() as i64;
    // A caller who has just fired an event means its first attempt to come before the jump.
    await_due(&app, ADVANCE_PATIENCE).await?;
    let shared = app.0.clone();
    // A task of its own, so that the clock follows the database even if the caller hangs up.
    let moved = app.tasks.spawn(async move {
        let offset_ms = shared.store.write(move |db| {
            let offset_ms = db.first(
                "UPDATE settings SET clock_offset_ms = clock_offset_ms + ?1
                WHERE ?1 <= ?2 - clock_offset_ms RETURNING clock_offset_ms",
                (ms, MAX_OFFSET_YEARS * 365 * DAY_SECONDS * 1000),
                |row| row.get(0),
            )?;
            let reason = format!("the clock cannot run over {MAX_OFFSET_YEARS} years ahead");
            offset_ms.ok_or_else(|| Problem::invalid("seconds", reason))
        });
        shared.clock.raise_offset(offset_ms.await?);
        housekeeping::purge(&shared).await
    });
    moved.await.map_err(Problem::internal)??;
    await_due(&app, ADVANCE_PATIENCE).await?;
    Ok(clock(app).await)
}

#[derive(Serialize, ToSchema)]
pub(super) struct Sweep {
    /// How many attempts ended during the call.
    processed: u64,
    /// False if some due deliveries were still going when the call answered.
    finished: bool,
}

/// Attempt the deliveries that are due.
#[utoipa::path(get, path = "/api/cron/webhooks", security(("cron" = [])),
    responses((status = OK, body = Sweep)))]
pub(super) async fn cron(app: State) -> Reply<Sweep> {
    const SWEEP: &str = "UPDATE settings SET swept_at = max(swept_at, ?)";
    let (before, now) = (app.metrics.attempts(), app.clock.now());
    app.store.write(move |db| Ok(db.run(SWEEP, [now])?)).await?;
    let finished = await_due(&app, app.rules.deadline + CRON_MARGIN).await?;
    Ok(Json(Sweep {
        processed: app.metrics.attempts() - before,
        finished,
    }))
}

/// Show the faults in force.
#[utoipa::path(get, path = "/api/faults", responses((status = OK, body = Faults)))]
pub(super) async fn faults(app: State) -> Json<Faults> {
    Json(app.faults.lock().faults)
}

/// Set the faults for deliveries recorded from now on. An empty object turns them off.
#[utoipa::path(put, path = "/api/faults", request_body = Faults,
    responses((status = OK, body = Faults)))]
pub(super) async fn set_faults(app: State, Body(wanted): Body<Faults>) -> Reply<Faults> {
    wanted.validate()?;
    let after = app.store.read(|db| Ok(last_delivery(db)?)).await?;
    *app.faults.lock() = FaultPlan::new(wanted, after);
    Ok(Json(wanted))
}
