//! Registering, listing, changing and deleting endpoints, and rotating their secrets.

use std::collections::BTreeMap;

use axum::Json;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::StatusCode;
use rusqlite::{Connection, Row};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::endpoint_form::EndpointForm;
use super::input::{Body, Path};
use super::{Created, Items, Reply, State};
use crate::serve::clock::{DAY_SECONDS, HOUR_SECONDS, Time};
use crate::serve::envelope::Project;
use crate::serve::housekeeping::settle_endpoints;
use crate::serve::problem::Problem;
use crate::serve::store::{Sql, json_column};
use crate::serve::template::TemplateSource;

const MAX_GRACE_HOURS: i64 = 168;
/// A multiple of three, so that the base64 needs no padding.
const SECRET_BYTES: usize = 36;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Endpoint {
    id: String,
    name: String,
    url: String,
    events: Vec<String>,
    sources: Option<Vec<String>>,
    active: bool,
    /// Only in the answer to a registration or a rotation.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
    secret_hint: String,
    /// Until when requests are signed with the previous secret too.
    grace_ends_at: Option<Time>,
    created_at: Time,
    last_success_at: Option<Time>,
    last_failure_at: Option<Time>,
    stats: Stats,
    /// Probara only.
    #[serde(flatten)]
    in_project: Option<InProject>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct InProject {
    project: String,
    method: String,
    header_names: Vec<String>,
    template: Option<TemplateSource>,
    failed_in_a_row: u32,
    auto_disabled_at: Option<Time>,
}

/// All pending deliveries, and those that finished in the last 24 hours.
#[derive(Serialize, ToSchema)]
struct Stats {
    pending: i64,
    delivered: i64,
    failed: i64,
}

impl Endpoint {
    /// One endpoint, or all.
    fn load(db: &Connection, seq: Option<i64>, now: Time) -> rusqlite::Result<Vec<Self>> {
        db.all(
            "SELECT *, 'whsec_…' || substr(secret, -4) AS secret_hint,
                (SELECT coalesce(sum(count), 0) FROM tallies
                WHERE status = 'pending' AND endpoint = seq) AS pending,
                (SELECT coalesce(sum(count), 0) FROM tallies
                WHERE status = 'delivered' AND endpoint = seq AND minute >= ?1 / 60000) AS delivered,
                (SELECT coalesce(sum(count), 0) FROM tallies
                WHERE status = 'failed' AND endpoint = seq AND minute >= ?1 / 60000) AS failed
            FROM endpoints WHERE id IS NOT NULL AND (?2 IS NULL OR seq = ?2) ORDER BY seq",
            (now.plus_seconds(-DAY_SECONDS), seq),
            |row| Self::from_row(row, now),
        )
    }

    fn load_one(db: &Connection, seq: i64, now: Time) -> Result<Self, Problem> {
        let endpoint = Self::load(db, Some(seq), now)?.pop();
        endpoint.ok_or_else(|| Problem::not_found("endpoint"))
    }

    fn from_row(row: &Row, now: Time) -> rusqlite::Result<Self> {
        let headers: BTreeMap<String, IgnoredAny> = json_column(row, "headers")?;
        let in_project = match row.get("project")? {
            Some(project) => Some(InProject {
                project,
                method: row.get("method")?,
                header_names: headers.into_keys().collect(),
                template: json_column(row, "template")?,
                failed_in_a_row: row.get("failed_in_a_row")?,
                auto_disabled_at: row.get("auto_disabled_at")?,
            }),
            None => None,
        };
        let grace_ends_at: Option<Time> = row.get("grace_ends_at")?;
        Ok(Self {
            id: row.get("id")?,
            name: row.get("name")?,
            url: row.get("url")?,
            events: json_column(row, "events")?,
            sources: json_column(row, "sources")?,
            active: row.get("active")?,
            secret: None,
            secret_hint: row.get("secret_hint")?,
            grace_ends_at: grace_ends_at.filter(|&end| now < end),
            created_at: row.get("created_at")?,
            last_success_at: row.get("last_success_at")?,
            last_failure_at: row.get("last_failure_at")?,
            stats: Stats {
                pending: row.get("pending")?,
                delivered: row.get("delivered")?,
                failed: row.get("failed")?,
            },
            in_project,
        })
    }

    fn showing(mut self, secret: String) -> Self {
        self.secret = Some(secret);
        self
    }
}

/// The row number of the endpoint with this id.
pub(super) fn find(db: &Connection, id: &str) -> Result<i64, Problem> {
    let seq = db.first(
        "SELECT seq FROM endpoints WHERE id = lower(?)",
        [id],
        |row| row.get(0),
    )?;
    seq.ok_or_else(|| Problem::not_found("endpoint"))
}

fn new_secret() -> Result<String, Problem> {
    let mut key = [0; SECRET_BYTES];
    getrandom::fill(&mut key).map_err(Problem::internal)?;
    Ok(format!("whsec_{}", STANDARD.encode(key)))
}

/// List the endpoints.
#[utoipa::path(get, path = "/api/webhooks", responses((status = OK, body = Items<Endpoint>)))]
pub(super) async fn list(app: State) -> Reply<Items<Endpoint>> {
    let now = app.clock.now();
    let items = app
        .store
        .read(move |db| Ok(Endpoint::load(db, None, now)?))
        .await?;
    Ok(Json(Items { items }))
}

/// Register an endpoint. The answer holds its secret, which is not shown again.
#[utoipa::path(post, path = "/api/webhooks", request_body = EndpointForm,
    responses((status = CREATED, body = Endpoint)))]
pub(super) async fn register(app: State, Body(mut form): Body<EndpointForm>) -> Created<Endpoint> {
    form.require_all()?;
    let project = form.project.take();
    let form = form.checked(&app).await?;
    let (rules, now, secret) = (app.rules, app.clock.now(), new_secret()?);
    let endpoint = app.store.write(move |db| {
        let project = Project::find(db, rules, project.as_deref())?.map(|project| project.key);
        let sql = "SELECT count(*) FROM endpoints WHERE id IS NOT NULL AND project IS ?";
        if db.value::<u32>(sql, [&project])? >= rules.max_endpoints {
            let reason = format!("the limit is {} endpoints; delete one", rules.max_endpoints);
            return Err(Problem::conflict("too_many_endpoints", reason));
        }
        let seq = db.value(
            "INSERT INTO endpoints (id, project, secret, created_at, healthy_at)
            VALUES (?1, ?2, ?3, ?4, ?4) RETURNING seq",
            (uuid::Uuid::new_v4().to_string(), project, &secret, now),
        )?;
        form.save(db, seq)?;
        Ok(Endpoint::load_one(db, seq, now)?.showing(secret))
    });
    Ok((StatusCode::CREATED, Json(endpoint.await?)))
}

/// Show one endpoint.
#[utoipa::path(get, path = "/api/webhooks/{id}", params(("id" = String, Path)),
    responses((status = OK, body = Endpoint)))]
pub(super) async fn show(app: State, Path(id): Path<String>) -> Reply<Endpoint> {
    let now = app.clock.now();
    let endpoint = app
        .store
        .read(move |db| Endpoint::load_one(db, find(db, &id)?, now));
    endpoint.await.map(Json)
}

/// Change an endpoint. Deactivating it fails its pending deliveries.
#[utoipa::path(patch, path = "/api/webhooks/{id}", params(("id" = String, Path)),
    request_body = EndpointForm, responses((status = OK, body = Endpoint)))]
pub(super) async fn change(
    app: State,
    Path(id): Path<String>,
    Body(form): Body<EndpointForm>,
) -> Reply<Endpoint> {
    if form.project.is_some() {
        return Err(Problem::invalid("project", "cannot be changed"));
    }
    let (form, changed) = (form.checked(&app).await?, id.clone());
    app.store
        .write(move |db| Ok(form.save(db, find(db, &changed)?)?))
        .await?;
    settle(&app).await?;
    show(app, Path(id)).await
}

/// Delete an endpoint and its history.
#[utoipa::path(delete, path = "/api/webhooks/{id}", params(("id" = String, Path)),
    responses((status = NO_CONTENT)))]
pub(super) async fn remove(app: State, Path(id): Path<String>) -> Result<StatusCode, Problem> {
    const HIDE: &str = "UPDATE endpoints SET id = NULL, active = 0 WHERE seq = ?";
    app.store
        .write(move |db| Ok(db.run(HIDE, [find(db, &id)?])?))
        .await?;
    settle(&app).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Waits for housekeeping, which carries on by itself if the caller hangs up.
async fn settle(app: &State) -> Result<(), Problem> {
    app.housekeeping_due.notify_one();
    settle_endpoints(app).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Rotation {
    /// How long requests are signed with the previous secret too.
    #[schema(minimum = 0, maximum = 168, default = 24)]
    grace_hours: Option<i64>,
}

/// Give an endpoint a new secret, which is not shown again.
#[utoipa::path(post, path = "/api/webhooks/{id}/rotate-secret", params(("id" = String, Path)),
    request_body = Option<Rotation>, responses((status = OK, body = Endpoint)))]
pub(super) async fn rotate_secret(
    app: State,
    Path(id): Path<String>,
    Body(rotation): Body<Rotation>,
) -> Reply<Endpoint> {
    let hours = rotation.grace_hours.unwrap_or(24);
    if !(0..=MAX_GRACE_HOURS).contains(&hours) {
        let reason = format!("must be a whole number from 0 to {MAX_GRACE_HOURS}");
        return Err(Problem::invalid("graceHours", reason));
    }
    let (now, secret) = (app.clock.now(), new_secret()?);
    let grace_ends_at = (hours > 0).then(|| now.plus_seconds(hours * HOUR_SECONDS));
    let endpoint = app.store.write(move |db| {
        let seq = find(db, &id)?;
        db.run(
            "UPDATE endpoints SET previous_secret = iif(?1 IS NULL, NULL, secret),
                grace_ends_at = ?1, secret = ?2
            WHERE seq = ?3",
            (grace_ends_at, &secret, seq),
        )?;
        Ok(Endpoint::load_one(db, seq, now)?.showing(secret))
    });
    endpoint.await.map(Json)
}
