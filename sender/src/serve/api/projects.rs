//! Probara's projects, and the records of automatic disabling.

use axum::Json;
use http::StatusCode;
use rusqlite::Row;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::input::{self, Body};
use super::{Created, Items, Reply, State};
use crate::serve::clock::Time;
use crate::serve::envelope::Project;
use crate::serve::mail::Mail;
use crate::serve::problem::Problem;
use crate::serve::store::Sql;

/// With 20 endpoints each, this bounds the dispatcher's lanes.
const MAX_PROJECTS: u32 = 50;
const MAX_KEY_BYTES: usize = 10;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewProject {
    /// Up to 10 letters and digits, such as `CHK`.
    key: String,
    name: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct AuditRecord {
    action: String,
    endpoint_id: String,
    project: String,
    created_at: Time,
}

/// List the projects. The first is the default.
#[utoipa::path(get, path = "/api/projects", responses((status = OK, body = Items<Project>)))]
pub(super) async fn list_projects(app: State) -> Reply<Items<Project>> {
    list(
        app,
        "SELECT * FROM projects ORDER BY rowid",
        Project::from_row,
    )
    .await
}

/// Create a project.
#[utoipa::path(post, path = "/api/projects", request_body = NewProject,
    responses((status = CREATED, body = Project)))]
pub(super) async fn create_project(app: State, Body(new): Body<NewProject>) -> Created<Project> {
    let key = new.key.trim().to_ascii_uppercase();
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) || !key.bytes().all(|b| b.is_ascii_alphanumeric())
    {
        let reason = format!("must be 1 to {MAX_KEY_BYTES} letters and digits");
        return Err(Problem::invalid("key", reason));
    }
    let name = input::name(&new.name)?;
    let project = app.store.write(move |db| {
        if db.value::<u32>("SELECT count(*) FROM projects", [])? >= MAX_PROJECTS {
            let reason = format!("the limit is {MAX_PROJECTS} projects");
            return Err(Problem::conflict("too_many_projects", reason));
        }
        let created = db.first(
            "INSERT OR IGNORE INTO projects (key, ulid, name) VALUES (?, ?, ?) RETURNING *",
            (key, ulid::Ulid::generate().to_string(), name),
            Project::from_row,
        )?;
        created.ok_or_else(|| Problem::conflict("already_exists", "is taken").at("key"))
    });
    Ok((StatusCode::CREATED, Json(project.await?)))
}

/// List the latest 200 audit records, newest first.
#[utoipa::path(get, path = "/api/audit", responses((status = OK, body = Items<AuditRecord>)))]
pub(super) async fn audit(app: State) -> Reply<Items<AuditRecord>> {
    let record = |row: &Row| {
        Ok(AuditRecord {
            action: row.get("action")?,
            endpoint_id: row.get("endpoint_id")?,
            project: row.get("project")?,
            created_at: row.get("created_at")?,
        })
    };
    list(
        app,
        "SELECT * FROM audit ORDER BY seq DESC LIMIT 200",
        record,
    )
    .await
}

/// List the latest 200 emails, newest first, whether or not SMTP is configured.
#[utoipa::path(get, path = "/api/outbox", responses((status = OK, body = Items<Mail>)))]
pub(super) async fn outbox(app: State) -> Reply<Items<Mail>> {
    list(
        app,
        "SELECT * FROM outbox ORDER BY seq DESC LIMIT 200",
        Mail::from_row,
    )
    .await
}

async fn list<T: Send + 'static>(
    app: State,
    sql: &'static str,
    read: fn(&Row) -> rusqlite::Result<T>,
) -> Reply<Items<T>> {
    let items = app.store.read(move |db| Ok(db.all(sql, [], read)?)).await?;
    Ok(Json(Items { items }))
}
