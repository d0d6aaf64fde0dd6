//! The catalogue of events, and firing one.

use axum::Json;
use http::StatusCode;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::input::{Body, Path};
use super::{Created, Reply, State};
use crate::serve::envelope::{NewEvent, Recorded};
use crate::serve::problem::Problem;
use crate::serve::profile::Version;

#[derive(Serialize, ToSchema)]
pub(super) struct Catalogue {
    profile: &'static str,
    #[serde(flatten)]
    version: Version,
    events: Vec<EventType>,
    /// What an endpoint's `sources` may hold.
    sources: Vec<&'static str>,
}

#[derive(Serialize, ToSchema)]
struct EventType {
    r#type: &'static str,
    description: &'static str,
}

/// List the event types that can be subscribed to, and the envelope's version.
#[utoipa::path(get, path = "/api/webhooks/events", responses((status = OK, body = Catalogue)))]
pub(super) async fn catalogue(app: State) -> Json<Catalogue> {
    let events = app.rules.catalogue().map(|kind| EventType {
        r#type: kind.name,
        description: kind.description,
    });
    Json(Catalogue {
        profile: app.rules.name,
        version: app.rules.version,
        events: events.collect(),
        sources: app.rules.sources.to_vec(),
    })
}

/// Show a sample envelope of an event type.
#[utoipa::path(get, path = "/api/samples/{type}", params(("type" = String, Path)),
    responses((status = OK, body = Object)))]
pub(super) async fn sample(app: State, Path(name): Path<String>) -> Reply<Value> {
    let sample = app
        .samples
        .get(&name)
        .map_err(|_| Problem::not_found("event type"))?;
    Ok(Json(sample.clone()))
}

/// Fire an event. It is on disk, with its deliveries, before the answer.
#[utoipa::path(post, path = "/api/events", request_body = NewEvent,
    responses((status = ACCEPTED, body = Recorded)))]
pub(super) async fn fire(app: State, Body(mut event): Body<NewEvent>) -> Created<Recorded> {
    event.r#type = event.r#type.trim().to_ascii_lowercase();
    let shared = app.0.clone();
    let recorded = app
        .store
        .write(move |db| event.record(db, &shared, false))
        .await?;
    app.metrics.events_accepted.inc();
    Ok((StatusCode::ACCEPTED, Json(recorded)))
}
