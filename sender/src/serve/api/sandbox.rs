//! Routes over Daval's sandbox tables. They only change rows: triggers record the events.
//!
//! Every name that reaches SQL comes from the tables below, never from a request.

use axum::Json;
use http::StatusCode;
use rusqlite::types::Value as SqlValue;
use rusqlite::{Connection, params_from_iter};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::input::{Body, Path};
use super::{Created, Items, Reply, State};
use crate::serve::problem::Problem;
use crate::serve::store::{Sql, json_column};

/// Keeps the events that show a row well inside the limit on their size.
const MAX_FIELD_BYTES: usize = 256 * 1024;

#[derive(Clone, Copy, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Table {
    Quotations,
    Comments,
    Clients,
    Branches,
    Routes,
}

/// A field's name in the API, its column, and what it holds.
type Field = (&'static str, &'static str, Kind);

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Number,
    Flag,
    List,
    /// The id of a row in this table.
    Reference(&'static str),
}

impl Table {
    /// The table's name in SQL, its entity, and the fields that a request may set.
    fn layout(self) -> (&'static str, &'static str, &'static [Field]) {
        use Kind::{Flag, List, Number, Reference, Text};
        const NAME: Field = ("name", "name", Text);
        const ACTIVE: Field = ("active", "active", Flag);
        const COMPANY: Field = ("companyId", "company_id", Reference("companies"));
        const ADVISOR: Field = ("advisorId", "advisor_id", Reference("users"));
        match self {
            Self::Quotations => (
                "quotations",
                "quotation",
                &[
                    ("status", "status", Text),
                    ("source", "source", Text),
                    ("total", "total", Number),
                    ("notes", "notes", Text),
                    ("routeDate", "route_date", Text),
                    ("clientId", "client_id", Reference("clients")),
                    ADVISOR,
                    ("items", "items", List),
                ],
            ),
            Self::Comments => (
                "comments",
                "comment",
                &[
                    ("quotationId", "quotation_id", Reference("quotations")),
                    ("authorId", "author_id", Reference("users")),
                    ("text", "text", Text),
                ],
            ),
            Self::Clients => (
                "clients",
                "client",
                &[
                    NAME,
                    ("email", "email", Text),
                    ("nit", "nit", Text),
                    ACTIVE,
                    COMPANY,
                    ("branchId", "branch_id", Reference("branches")),
                    ("priceListId", "price_list_id", Reference("price_lists")),
                    ("phones", "phones", List),
                ],
            ),
            Self::Branches => (
                "branches",
                "branch",
                &[
                    NAME,
                    ("city", "city", Text),
                    ("address", "address", Text),
                    ACTIVE,
                    COMPANY,
                    ADVISOR,
                    ("routeId", "route_id", Reference("routes")),
                ],
            ),
            Self::Routes => (
                "routes",
                "route",
                &[
                    NAME,
                    ACTIVE,
                    ("operationDays", "operation_days", List),
                    ("frequency", "frequency", Text),
                    ("anchorDate", "anchor_date", Text),
                    ("cutoffDaysBefore", "cutoff_days_before", Number),
                    ("cutoffTime", "cutoff_time", Text),
                ],
            ),
        }
    }

    fn row(self, db: &Connection, id: &str) -> Reply<Box<RawValue>> {
        let (_, entity, _) = self.layout();
        let sql = "SELECT json FROM entities WHERE entity = ? AND id = ?";
        let row = db.first(sql, (entity, id), |row| json_column(row, "json"))?;
        row.map(Json).ok_or_else(|| Problem::not_found(entity))
    }

    /// The columns that `given` sets, and their values.
    fn assignments(
        self,
        db: &Connection,
        given: Map<String, Value>,
    ) -> Result<(Vec<&'static str>, Vec<SqlValue>), Problem> {
        let (_, _, fields) = self.layout();
        let assignment = |(name, value): (String, Value)| {
            let Some(&(_, column, kind)) = fields.iter().find(|field| field.0 == name) else {
                let known: Vec<_> = fields.iter().map(|field| field.0).collect();
                return Err(Problem::invalid(
                    &name,
                    format!("is not one of {}", known.join(", ")),
                ));
            };
            Ok((column, kind.convert(db, &name, value)?))
        };
        given.into_iter().map(assignment).collect()
    }

    /// Names the field when a required column is left empty.
    fn explain(self, error: rusqlite::Error) -> Problem {
        let (table, _, fields) = self.layout();
        let message = error.to_string();
        let column = message.strip_prefix(&format!("NOT NULL constraint failed: {table}."));
        match fields.iter().find(|field| Some(field.1) == column) {
            Some(field) => Problem::invalid(field.0, "is required"),
            None => error.into(),
        }
    }
}

impl Kind {
    fn convert(self, db: &Connection, field: &str, value: Value) -> Result<SqlValue, Problem> {
        let refuse = |reason| Err(Problem::invalid(field, reason));
        if value.to_string().len() > MAX_FIELD_BYTES {
            return Err(Problem::too_large(format!("is over {MAX_FIELD_BYTES} bytes")).at(field));
        }
        match (self, value) {
            (_, Value::Null) => Ok(SqlValue::Null),
            (Self::Text, Value::String(text)) => Ok(text.into()),
            (Self::Flag, Value::Bool(flag)) => Ok(flag.into()),
            (Self::List, list @ Value::Array(_)) => Ok(list.to_string().into()),
            // The column's affinity reads the digits, so an integer stays exact.
            (Self::Number, Value::Number(number)) => Ok(number.to_string().into()),
            (Self::Reference(table), Value::String(id)) => {
                let sql = format!("SELECT EXISTS (SELECT 1 FROM {table} WHERE id = ?)");
                match db.value(&sql, [&id])? {
                    true => Ok(id.into()),
                    false => Err(Problem::invalid(field, format!("is not an id in {table}"))),
                }
            }
            (Self::Text | Self::Reference(_), _) => refuse("must be a string"),
            (Self::Flag, _) => refuse("must be true or false"),
            (Self::List, _) => refuse("must be a list"),
            (Self::Number, _) => refuse("must be a number"),
        }
    }
}

/// List a table's latest 200 rows, newest first, as events show them.
#[utoipa::path(get, path = "/api/sandbox/{table}", params(("table" = inline(Table), Path)),
    responses((status = OK, body = Object)))]
pub(super) async fn list_rows(app: State, Path(table): Path<Table>) -> Reply<Items<Box<RawValue>>> {
    let sql = format!(
        "SELECT id FROM {} ORDER BY rowid DESC LIMIT 200",
        table.layout().0
    );
    let items = app.store.read(move |db| {
        let ids: Vec<String> = db.all(&sql, [], |row| row.get(0))?;
        ids.iter().map(|id| Ok(table.row(db, id)?.0)).collect()
    });
    Ok(Json(Items {
        items: items.await?,
    }))
}

/// Add a row.
#[utoipa::path(post, path = "/api/sandbox/{table}", params(("table" = inline(Table), Path)),
    request_body = Object, responses((status = CREATED, body = Object)))]
pub(super) async fn insert_row(
    app: State,
    Path(table): Path<Table>,
    Body(given): Body<Map<String, Value>>,
) -> Created<Box<RawValue>> {
    let row = app.store.write(move |db| {
        let id = uuid::Uuid::new_v4().to_string();
        let (mut columns, mut values) = table.assignments(db, given)?;
        columns.push("id");
        values.push(id.clone().into());
        let (names, marks) = (columns.join(", "), vec!["?"; columns.len()].join(", "));
        let sql = format!(
            "INSERT INTO {} ({names}) VALUES ({marks})",
            table.layout().0
        );
        db.run(&sql, params_from_iter(values))
            .map_err(|error| table.explain(error))?;
        table.row(db, &id)
    });
    Ok((StatusCode::CREATED, row.await?))
}

/// Show a row.
#[utoipa::path(get, path = "/api/sandbox/{table}/{id}",
    params(("table" = inline(Table), Path), ("id" = String, Path)),
    responses((status = OK, body = Object)))]
pub(super) async fn show_row(
    app: State,
    Path((table, id)): Path<(Table, String)>,
) -> Reply<Box<RawValue>> {
    app.store.read(move |db| table.row(db, &id)).await
}

/// Change some of a row's fields.
#[utoipa::path(patch, path = "/api/sandbox/{table}/{id}",
    params(("table" = inline(Table), Path), ("id" = String, Path)),
    request_body = Object, responses((status = OK, body = Object)))]
pub(super) async fn update_row(
    app: State,
    Path((table, id)): Path<(Table, String)>,
    Body(given): Body<Map<String, Value>>,
) -> Reply<Box<RawValue>> {
    let update = move |db: &Connection| {
        let (columns, mut values) = table.assignments(db, given)?;
        if !columns.is_empty() {
            values.push(id.clone().into());
            let (name, sets) = (table.layout().0, columns.join(" = ?, "));
            let sql = format!("UPDATE {name} SET {sets} = ? WHERE id = ?");
            db.run(&sql, params_from_iter(values))
                .map_err(|error| table.explain(error))?;
        }
        table.row(db, &id)
    };
    app.store.write(update).await
}

/// Delete a row. This fires nothing, and later retries carry its last state.
#[utoipa::path(delete, path = "/api/sandbox/{table}/{id}",
    params(("table" = inline(Table), Path), ("id" = String, Path)),
    responses((status = NO_CONTENT)))]
pub(super) async fn delete_row(
    app: State,
    Path((table, id)): Path<(Table, String)>,
) -> Result<StatusCode, Problem> {
    let (name, entity, _) = table.layout();
    let sql = format!("DELETE FROM {name} WHERE id = ?");
    match app.store.write(move |db| Ok(db.run(&sql, [id])?)).await? {
        0 => Err(Problem::not_found(entity)),
        _ => Ok(StatusCode::NO_CONTENT),
    }
}

/// Send a quotation to SIIGO: it becomes `synced`, and gains a number and a link.
#[utoipa::path(post, path = "/api/sandbox/quotations/{id}/siigo", params(("id" = String, Path)),
    responses((status = OK, body = Object)))]
pub(super) async fn send_to_siigo(app: State, Path(id): Path<String>) -> Reply<Box<RawValue>> {
    let sync = move |db: &Connection| {
        db.run(
            "UPDATE quotations SET status = 'synced', siigo_quotation_id = 'C-1-' || number,
                siigo_url = 'https://siigo.example/quotations/C-1-' || number
            WHERE id = ?",
            [&id],
        )?;
        Table::Quotations.row(db, &id)
    };
    app.store.write(sync).await
}
