//! The history of deliveries, and attempts made on request.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;

use axum::Json;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::input::{Path, Query};
use super::{Items, Reply, State, endpoints};
use crate::serve::clock::Time;
use crate::serve::envelope::NewEvent;
use crate::serve::pipeline::{DeliveryId, Report, Status, attempt_now};
use crate::serve::problem::Problem;
use crate::serve::store::Sql;

const DEFAULT_LIMIT: u64 = 50;
const MAX_LIMIT: u64 = 200;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Filter {
    #[param(inline)]
    status: Option<Status>,
    /// How many to return: 50 unless given, and never more than 200.
    #[param(value_type = Option<u64>, minimum = 1)]
    limit: Option<NonZeroU64>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Delivery {
    id: DeliveryId,
    endpoint_id: String,
    event_id: String,
    r#type: String,
    test: bool,
    status: Status,
    attempts: u32,
    next_attempt_at: Option<Time>,
    last_attempt_at: Option<Time>,
    delivered_at: Option<Time>,
    last_status_code: Option<u16>,
    last_error: Option<String>,
    created_at: Time,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Detail {
    #[serde(flatten)]
    delivery: Delivery,
    /// The event's envelope, as text.
    envelope: String,
    /// The latest 200 attempts, oldest first. Manual retries start again from number 1.
    history: Vec<Attempt>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Attempt {
    number: u32,
    /// Whether the duplicates fault sent it.
    duplicate: bool,
    started_at: Time,
    duration_ms: u32,
    error: Option<String>,
    request: Request,
    response: Option<Response>,
}

#[derive(Serialize, ToSchema)]
struct Request {
    method: String,
    url: String,
    headers: BTreeMap<String, String>,
    body: String,
}

#[derive(Serialize, ToSchema)]
struct Response {
    status: u16,
    headers: BTreeMap<String, String>,
    /// The first 4,096 bytes, as UTF-8.
    body: String,
}

impl Delivery {
    fn load(db: &Connection, seq: i64) -> Result<Self, Problem> {
        let delivery = db.first(
            "SELECT deliveries.*, endpoints.id AS endpoint_id, events.id AS event_id,
                type, test, events.created_at,
                iif(status = 'delivered', finished_at, NULL) AS delivered_at
            FROM deliveries
                JOIN events ON events.seq = event JOIN endpoints ON endpoints.seq = endpoint
            WHERE deliveries.seq = ?",
            [seq],
            |row| {
                Ok(Self {
                    id: DeliveryId::new(seq, row.get("nonce")?),
                    endpoint_id: row.get("endpoint_id")?,
                    event_id: row.get("event_id")?,
                    r#type: row.get("type")?,
                    test: row.get("test")?,
                    status: row.get("status")?,
                    attempts: row.get("attempts")?,
                    next_attempt_at: row.get("next_attempt_at")?,
                    last_attempt_at: row.get("last_attempt_at")?,
                    delivered_at: row.get("delivered_at")?,
                    last_status_code: row.get("last_status_code")?,
                    last_error: row.get("last_error")?,
                    created_at: row.get("created_at")?,
                })
            },
        )?;
        delivery.ok_or_else(|| Problem::not_found("delivery"))
    }

    /// Merges the newest of each endpoint and status, so the cost does not grow with the history.
    fn newest(db: &Connection, endpoints: &[i64], filter: &Filter) -> Reply<Items<Self>> {
        let limit = filter
            .limit
            .map_or(DEFAULT_LIMIT, NonZeroU64::get)
            .min(MAX_LIMIT) as u16;
        let statuses = filter
            .status
            .map_or(Status::ALL.to_vec(), |only| vec![only]);
        let mut candidates = BTreeSet::<i64>::new();
        for endpoint in endpoints {
            for status in &statuses {
                candidates.extend(db.all(
                    "SELECT seq FROM deliveries INDEXED BY deliveries_history
                    WHERE endpoint = ? AND status = ? ORDER BY seq DESC LIMIT ?",
                    (endpoint, status, limit),
                    |row| row.get::<_, i64>(0),
                )?);
            }
        }
        let newest = candidates.into_iter().rev().take(limit.into());
        let items = newest
            .map(|seq| Self::load(db, seq))
            .collect::<Result<_, _>>()?;
        Ok(Json(Items { items }))
    }
}

impl Attempt {
    fn from_row(row: &Row, envelope: &str) -> rusqlite::Result<Self> {
        let response = match row.get("status_code")? {
            Some(status) => Some(Response {
                status,
                headers: headers(row.get("response_headers")?),
                body: text(row, "response_body")?.unwrap_or_default(),
            }),
            None => None,
        };
        Ok(Self {
            number: row.get("number")?,
            duplicate: row.get("duplicate")?,
            started_at: row.get("started_at")?,
            duration_ms: row.get("duration_ms")?,
            error: row.get("error")?,
            request: Request {
                method: row.get("method")?,
                url: row.get("url")?,
                headers: headers(row.get("request_headers")?),
                body: text(row, "request_body")?.unwrap_or_else(|| envelope.to_owned()),
            },
            response,
        })
    }
}

fn text(row: &Row, column: &str) -> rusqlite::Result<Option<String>> {
    let bytes = row.get_ref(column)?.as_bytes_or_null()?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
}

fn headers(lines: String) -> BTreeMap<String, String> {
    let mut headers = BTreeMap::<String, String>::new();
    for (name, value) in lines.lines().filter_map(|line| line.split_once(": ")) {
        let entry = headers.entry(name.to_owned());
        entry
            .and_modify(|first| first.extend([", ", value]))
            .or_insert(value.to_owned());
    }
    headers
}

fn find(db: &Connection, id: &str) -> Result<i64, Problem> {
    let found = DeliveryId::find(db, id)?.map(DeliveryId::seq);
    found.ok_or_else(|| Problem::not_found("delivery"))
}

/// List an endpoint's deliveries, newest first.
#[utoipa::path(get, path = "/api/webhooks/{id}/deliveries", params(("id" = String, Path), Filter),
    responses((status = OK, body = Items<Delivery>)))]
pub(super) async fn of_endpoint(
    app: State,
    Path(id): Path<String>,
    Query(filter): Query<Filter>,
) -> Reply<Items<Delivery>> {
    let list = move |db: &Connection| Delivery::newest(db, &[endpoints::find(db, &id)?], &filter);
    app.store.read(list).await
}

/// List the deliveries of all endpoints, newest first.
#[utoipa::path(get, path = "/api/webhooks/deliveries", params(Filter),
    responses((status = OK, body = Items<Delivery>)))]
pub(super) async fn recent(app: State, Query(filter): Query<Filter>) -> Reply<Items<Delivery>> {
    let list = move |db: &Connection| {
        let all = db.all(
            "SELECT seq FROM endpoints WHERE id IS NOT NULL",
            [],
            |row| row.get(0),
        )?;
        Delivery::newest(db, &all, &filter)
    };
    app.store.read(list).await
}

/// Show a delivery with the request and response of each attempt.
#[utoipa::path(get, path = "/api/webhooks/deliveries/{id}", params(("id" = String, Path)),
    responses((status = OK, body = Detail)))]
pub(super) async fn detail(app: State, Path(id): Path<String>) -> Reply<Detail> {
    let detail = move |db: &Connection| {
        let seq = find(db, &id)?;
        let sql =
            "SELECT body FROM events WHERE seq = (SELECT event FROM deliveries WHERE seq = ?)";
        let envelope = db
            .first(sql, [seq], |row| text(row, "body"))?
            .flatten()
            .unwrap_or_default();
        let mut history = db.all(
            "SELECT * FROM attempts WHERE delivery = ? ORDER BY seq DESC LIMIT 200",
            [seq],
            |row| Attempt::from_row(row, &envelope),
        )?;
        history.reverse();
        Ok(Json(Detail {
            delivery: Delivery::load(db, seq)?,
            envelope,
            history,
        }))
    };
    app.store.read(detail).await
}

/// Send a delivery again now, whatever its status, counting its attempts from 1.
#[utoipa::path(post, path = "/api/webhooks/deliveries/{id}/retry", params(("id" = String, Path)),
    responses((status = OK, body = Report)))]
pub(super) async fn retry(app: State, Path(id): Path<String>) -> Reply<Report> {
    let restart = move |db: &Connection| {
        let seq = find(db, &id)?;
        db.run(
            "UPDATE deliveries SET status = 'pending', round = round + 1, attempts = 0,
                next_attempt_at = NULL, finished_at = NULL
            WHERE seq = ?",
            [seq],
        )?;
        Ok(seq)
    };
    attempt_now(app.0, restart).await.map(Json)
}

/// Send a test event now, with no retries.
#[utoipa::path(post, path = "/api/webhooks/{id}/test", params(("id" = String, Path)),
    responses((status = OK, body = Report)))]
pub(super) async fn test(app: State, Path(id): Path<String>) -> Reply<Report> {
    let shared = app.0.clone();
    let create = move |db: &Connection| {
        let endpoint = endpoints::find(db, &id)?;
        let sql = "SELECT coalesce(?, events ->> 0), project FROM endpoints WHERE seq = ?";
        let params = (shared.rules.test_event, endpoint);
        let (r#type, project) = db.query_row(sql, params, |row| row.try_into())?;
        let event = NewEvent {
            r#type,
            project,
            ..NewEvent::default()
        };
        let event = event.record(db, &shared, true)?;
        let sql = "INSERT INTO deliveries (event, endpoint) VALUES (?, ?) RETURNING seq";
        Ok(db.value(sql, (event.seq, endpoint))?)
    };
    attempt_now(app.0, create).await.map(Json)
}
