//! What an attempt means for its delivery and its endpoint.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;
use serde::Serialize;

use super::attempt::{Attempt, Verdict};
use super::target::Target;
use super::{Delivery, DeliveryId, Status};
use crate::serve::app::App;
use crate::serve::clock::{HOUR_SECONDS, Time};
use crate::serve::problem::Problem;
use crate::serve::store::{JsonText, Sql};

/// The pause before trying again to record an outcome, on a full disk for instance.
const RECORD_RETRY: Duration = Duration::from_millis(500);
/// How long a test or manual retry waits for its outcome to be recorded.
const RECORD_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Outcome {
    app: Arc<App>,
    target: Arc<Target>,
    delivery: Delivery,
    pub(super) attempt: Attempt,
    /// The copy that the duplicates fault sent.
    duplicate: Option<Attempt>,
}

/// The result of a test or a manual retry.
#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::serve) struct Report {
    delivery_id: DeliveryId,
    ok: bool,
    status_code: Option<u16>,
    error: Option<String>,
    duration_ms: u32,
    status: Status,
    attempts: u32,
}

/// Attempts a delivery outside the dispatcher. `prepare` makes it pending with no due time, and
/// returns its number. The work goes on if the caller stops waiting.
pub(in crate::serve) async fn attempt_now<F>(app: Arc<App>, prepare: F) -> Result<Report, Problem>
where
    F: FnOnce(&Connection) -> Result<i64, Problem> + Send + 'static,
{
    let (rules, tasks) = (app.rules, app.tasks.clone());
    let work = tasks.spawn(async move {
        let loaded = app.store.write(move |db| {
            let delivery = Delivery::load(db, prepare(db)?)?;
            Ok((Target::load(db, rules, delivery.endpoint)?, delivery))
        });
        let (target, delivery) = loaded.await?;
        let outcome = Outcome::of_attempt(app, Arc::new(target), delivery, false).await;
        Ok(Report {
            status: outcome.record().await?,
            delivery_id: outcome.delivery.id,
            ok: outcome.attempt.verdict == Verdict::Success,
            status_code: outcome.attempt.status_code,
            error: outcome.attempt.error.clone(),
            duration_ms: outcome.attempt.duration_ms,
            attempts: outcome.delivery.attempt,
        })
    });
    let unrecorded =
        |_| Problem::unavailable("storage_unavailable", "cannot record the outcome yet");
    let finished = tokio::time::timeout(rules.deadline + RECORD_PATIENCE, work).await;
    finished.map_err(unrecorded)?.map_err(Problem::internal)?
}

impl Outcome {
    /// Attempts the delivery and, if `twice`, repeats a successful attempt.
    pub(super) async fn of_attempt(
        app: Arc<App>,
        target: Arc<Target>,
        mut delivery: Delivery,
        twice: bool,
    ) -> Arc<Self> {
        let attempt = Attempt::make(&app, &target, &delivery).await;
        let mut duplicate = None;
        if twice && attempt.verdict == Verdict::Success {
            duplicate = Some(Box::pin(Attempt::make(&app, &target, &delivery)).await);
        }
        // Outcomes may queue for the disk, and need not hold the body meanwhile.
        delivery.body = bytes::Bytes::new();
        Arc::new(Self {
            app,
            target,
            delivery,
            attempt,
            duplicate,
        })
    }

    /// Commits the outcome, waiting for as long as the database fails or until the sender stops.
    pub(super) async fn record(self: &Arc<Self>) -> Result<Status, Problem> {
        let app = &self.app;
        loop {
            let outcome = self.clone();
            match app.store.write(move |db| Ok(outcome.apply(db)?)).await {
                Ok((status, disabled)) => {
                    if disabled {
                        tracing::warn!(endpoint = self.target.id, "webhook.auto_disabled");
                        app.housekeeping_due.notify_one();
                        app.mail_due.notify_one();
                    }
                    return Ok(status);
                }
                Err(problem) if app.stopping.is_cancelled() => return Err(problem),
                Err(_) => tokio::time::sleep(RECORD_RETRY).await,
            }
        }
    }

    /// Returns the delivery's new status, and whether its endpoint was disabled.
    fn apply(&self, db: &Connection) -> rusqlite::Result<(Status, bool)> {
        let (delivery, attempt) = (&self.delivery, &self.attempt);
        let ended_at = attempt.started_at.plus_ms(attempt.duration_ms);
        let retry_at = self.retry_wait(db)?.map(|wait| ended_at.plus_seconds(wait));
        let status = match (attempt.verdict, retry_at) {
            (Verdict::Success, _) => Status::Delivered,
            (_, Some(_)) => Status::Pending,
            (_, None) => Status::Failed,
        };
        let updated = db.run(
            "UPDATE deliveries SET status = ?, attempts = ?, next_attempt_at = ?,
                last_attempt_at = ?, finished_at = ?, last_status_code = ?, last_error = ?
            WHERE seq = ? AND round = ?",
            (
                status,
                delivery.attempt,
                retry_at,
                ended_at,
                retry_at.is_none().then_some(ended_at),
                attempt.status_code,
                &attempt.error,
                delivery.id.seq(),
                delivery.round,
            ),
        )?;
        if updated == 0 {
            // It was deleted, or retried by hand, in the meantime.
            return Ok((status, false));
        }
        attempt.save(db, &self.target, delivery, false)?;
        if let Some(duplicate) = &self.duplicate {
            duplicate.save(db, &self.target, delivery, true)?;
        }
        Ok((status, self.update_endpoint(db, status, ended_at)?))
    }

    /// Seconds until the next attempt, if there is to be one.
    fn retry_wait(&self, db: &Connection) -> rusqlite::Result<Option<u32>> {
        if self.attempt.verdict != Verdict::Failure || self.delivery.test {
            return Ok(None);
        }
        let still_wanted = db.value(
            "SELECT EXISTS (SELECT 1 FROM deliveries JOIN endpoints ON endpoints.seq = endpoint
                WHERE deliveries.seq = ? AND status = 'pending' AND active)",
            [self.delivery.id.seq()],
        )?;
        let wait = self
            .app
            .rules
            .retry_waits
            .get(self.delivery.attempt as usize - 1);
        Ok(wait.copied().filter(|_| still_wanted))
    }

    fn update_endpoint(
        &self,
        db: &Connection,
        status: Status,
        now: Time,
    ) -> rusqlite::Result<bool> {
        let Delivery { endpoint, test, .. } = self.delivery;
        if status == Status::Delivered {
            db.run(
                "UPDATE endpoints SET last_success_at = ?1, healthy_at = iif(?2, healthy_at, ?1),
                    failed_in_a_row = iif(?2, failed_in_a_row, 0)
                WHERE seq = ?3",
                (now, test, endpoint),
            )?;
            return Ok(false);
        }
        let counts = status == Status::Failed && self.attempt.verdict == Verdict::Failure && !test;
        db.run(
            "UPDATE endpoints SET last_failure_at = ?, failed_in_a_row = failed_in_a_row + ?
            WHERE seq = ?",
            (now, counts, endpoint),
        )?;
        Ok(counts && self.disable_if_dead(db, now)?)
    }

    fn disable_if_dead(&self, db: &Connection, now: Time) -> rusqlite::Result<bool> {
        let Some(rule) = &self.app.rules.disabling else {
            return Ok(false);
        };
        let (failures, hours) = (rule.failed_deliveries, rule.hours_without_success);
        let healthy_before = now.plus_seconds(-i64::from(hours) * HOUR_SECONDS);
        let disabled: Option<(String, String)> = db.first(
            "UPDATE endpoints SET active = 0, auto_disabled_at = ?
            WHERE seq = ? AND active AND failed_in_a_row >= ? AND healthy_at <= ?
            RETURNING name, project",
            (now, self.delivery.endpoint, failures, healthy_before),
            |row| row.try_into(),
        )?;
        let Some((name, project)) = disabled else {
            return Ok(false);
        };
        let id = &self.target.id;
        db.run(
            "INSERT INTO audit (action, endpoint_id, project, created_at)
            VALUES ('webhook.auto_disabled', ?, ?, ?)",
            (id, &project, now),
        )?;
        let recipients: Vec<_> = self
            .app
            .config
            .notify
            .iter()
            .map(|to| to.to_string())
            .collect();
        let subject = format!("The webhook \"{name}\" was disabled");
        let text = format!(
            "The webhook \"{name}\" ({id}) of project {project} was disabled at {now}.\n\
            At least {failures} deliveries in a row failed, and none succeeded for {hours} hours.\n\
            Fix the endpoint, then enable the webhook again.\n"
        );
        db.run(
            "INSERT INTO outbox (recipients, subject, text, created_at) VALUES (?, ?, ?, ?)",
            (JsonText(recipients), subject, text, now),
        )?;
        Ok(true)
    }
}
