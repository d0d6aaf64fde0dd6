//! Turning a request for an event into the stored event and its body.

use std::collections::{BTreeMap, HashMap};

use hookseal::samples;
use rusqlite::Connection;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::app::App;
use super::clock::Time;
use super::problem::Problem;
use super::profile::{Rules, Version};
use super::store::Sql;

/// An event to record. What is left out comes from the sample of its type.
#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewEvent {
    pub(super) r#type: String,
    /// An object, sent byte for byte. Probara also allows null.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Object>)]
    pub(super) data: Option<Box<RawValue>>,
    /// Daval: `web` or `whatsapp`. It defaults to `data.quotation.source`, then to `web`.
    pub(super) source: Option<String>,
    /// Probara: a project's key. It defaults to the first project.
    pub(super) project: Option<String>,
    /// Probara: who caused the event.
    pub(super) actor: Option<Actor>,
    /// Probara: what the event is about. It defaults to the fields of `data`.
    pub(super) entity: Option<Entity>,
    /// Probara: each changed field's `from` and `to`.
    pub(super) changes: Option<BTreeMap<String, Change>>,
}

#[derive(Deserialize, Serialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Actor {
    r#type: ActorType,
    ulid: Option<String>,
    name: Option<String>,
}

#[derive(PartialEq, Deserialize, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
enum ActorType {
    User,
    ApiToken,
    System,
}

#[derive(Deserialize, Serialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Change {
    from: Value,
    to: Value,
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Entity {
    ulid: Option<String>,
    display_id: Option<String>,
    label: Option<String>,
}

impl Entity {
    /// What an entity's own fields say about it.
    fn of(data: &RawValue) -> Option<Self> {
        let fields: HashMap<String, &RawValue> = serde_json::from_str(data.get()).ok()?;
        let text = |name| serde_json::from_str(fields.get(name)?.get()).ok();
        Some(Self {
            ulid: text("ulid"),
            display_id: text("displayId"),
            label: text("title").or_else(|| text("name")),
        })
    }
}

#[derive(Serialize, utoipa::ToSchema)]
pub(super) struct Project {
    pub(super) ulid: String,
    pub(super) key: String,
    pub(super) name: String,
}

/// An event that is now in the database, with its deliveries.
#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Recorded {
    #[serde(skip)]
    pub(super) seq: i64,
    id: String,
    r#type: String,
    created_at: Time,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    id: &'a str,
    r#type: &'a str,
    #[serde(flatten)]
    version: Version,
    created_at: Time,
    #[serde(flatten)]
    context: Option<Context<'a>>,
    data: &'a RawValue,
}

/// The fields of an envelope whose events belong to projects.
#[derive(Serialize)]
struct Context<'a> {
    test: bool,
    organization: &'a Value,
    project: &'a Project,
    actor: Value,
    entity: Value,
    changes: Value,
}

impl NewEvent {
    /// Stores the event. Unless it is a `test`, a trigger adds its deliveries.
    pub(super) fn record(
        self,
        db: &Connection,
        app: &App,
        test: bool,
    ) -> Result<Recorded, Problem> {
        let rules = app.rules;
        let sample = app.samples.get(&self.r#type)?;
        self.validate(rules, test)?;
        let project = Project::find(db, rules, self.project.as_deref())?;
        let source = self.source(rules, sample)?;
        let sample_data;
        let data = match &self.data {
            Some(data) => data,
            None => {
                sample_data = data_of(sample, source)?;
                &sample_data
            }
        };
        let (id, created_at) = ((rules.new_event_id)(), app.clock.now());
        let body = serde_json::to_string(&Envelope {
            id: &id,
            r#type: &self.r#type,
            version: rules.version,
            created_at,
            context: project.as_ref().map(|it| self.context(it, sample, test)),
            data,
        })?;
        let (size, limit) = (body.len(), rules.max_body_bytes);
        if size > limit {
            let reason = format!("the envelope would be {size} bytes, over the limit of {limit}");
            return Err(Problem::too_large(reason).at("data"));
        }
        let project = project.map(|project| project.key);
        db.run(
            "INSERT INTO events (id, type, project, source, test, created_at, body)
            VALUES (?, ?, ?, ?, ?, ?, ?)",
            (&id, &self.r#type, project, source, test, created_at, body),
        )?;
        Ok(Recorded {
            seq: db.last_insert_rowid(),
            id,
            r#type: self.r#type,
            created_at,
        })
    }

    fn validate(&self, rules: &Rules, test: bool) -> Result<(), Problem> {
        if !test && rules.test_event == Some(&self.r#type) {
            let reason = "is only sent by POST /api/webhooks/{id}/test";
            return Err(Problem::invalid(
                "type",
                format!("{} {reason}", self.r#type),
            ));
        }
        let data = self.data.as_deref().map_or("{}", RawValue::get);
        if !(data.starts_with('{') || rules.projects && data == "null") {
            return Err(Problem::invalid("data", "must be an object"));
        }
        rules.refuse_unless(rules.projects, "actor", &self.actor)?;
        rules.refuse_unless(rules.projects, "entity", &self.entity)?;
        rules.refuse_unless(rules.projects, "changes", &self.changes)?;
        if let Some(actor) = &self.actor
            && actor.r#type == ActorType::System
            && (actor.ulid.is_some() || actor.name.is_some())
        {
            return Err(Problem::invalid("actor", "the system has no ulid or name"));
        }
        Ok(())
    }

    /// Where the quotation was created. Other events have no source, so no filter stops them.
    fn source(&self, rules: &Rules, sample: &Value) -> Result<Option<&'static str>, Problem> {
        #[derive(Deserialize)]
        struct Data {
            quotation: Quotation,
        }
        #[derive(Deserialize)]
        struct Quotation {
            source: String,
        }

        let given = self.source.as_deref().map(|it| rules.source("source", it));
        let given = given.transpose()?;
        let Some(of_sample) = sample["data"]["quotation"]["source"].as_str() else {
            return Ok(None);
        };
        let in_data = || match &self.data {
            Some(data) => {
                let Data { quotation } = serde_json::from_str(data.get()).ok()?;
                rules.source("data", &quotation.source).ok()
            }
            None => rules.source("data", of_sample).ok(),
        };
        Ok(given.or_else(in_data).or(rules.sources.first().copied()))
    }

    fn context<'a>(&self, project: &'a Project, sample: &'a Value, test: bool) -> Context<'a> {
        let of_data = self.data.as_deref().and_then(Entity::of);
        let mut entity = sample["entity"].clone();
        for given in [&of_data, &self.entity].into_iter().flatten() {
            let fields = [
                ("ulid", &given.ulid),
                ("displayId", &given.display_id),
                ("label", &given.label),
            ];
            for (name, value) in fields.iter().filter(|(_, value)| value.is_some()) {
                entity[name] = json!(value);
            }
        }
        Context {
            test,
            organization: &sample["organization"],
            project,
            actor: match &self.actor {
                Some(actor) => json!(actor),
                None => sample["actor"].clone(),
            },
            entity,
            // The sample's changes describe only the sample's data.
            changes: match (&self.changes, &self.data) {
                (None, None) => sample["changes"].clone(),
                (changes, _) => json!(changes),
            },
        }
    }
}

fn data_of(sample: &Value, source: Option<&str>) -> serde_json::Result<Box<RawValue>> {
    let mut data = sample["data"].clone();
    if let Some(source) = source {
        data["quotation"]["source"] = source.into();
    }
    to_raw_value(&data)
}

impl Project {
    /// The project with this key, or the first. `None` where the profile has no projects.
    pub(super) fn find(
        db: &Connection,
        rules: &Rules,
        key: Option<&str>,
    ) -> Result<Option<Self>, Problem> {
        rules.refuse_unless(rules.projects, "project", &key)?;
        if !rules.projects {
            return Ok(None);
        }
        let found = db.first(
            "SELECT * FROM projects WHERE ?1 IS NULL OR key = upper(?1) ORDER BY rowid LIMIT 1",
            [key.map(str::trim)],
            Self::from_row,
        )?;
        let unknown = || Problem::invalid("project", "no such key; see GET /api/projects");
        found.map(Some).ok_or_else(unknown)
    }

    pub(super) fn from_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self {
            ulid: row.get("ulid")?,
            key: row.get("key")?,
            name: row.get("name")?,
        })
    }
}

/// A sample envelope of each of the profile's types.
pub(super) struct Samples(HashMap<&'static str, Value>);

impl Samples {
    pub(super) fn new(rules: &Rules) -> Self {
        let names = rules.catalogue().map(|kind| kind.name);
        let samples = names
            .chain(rules.test_event)
            .filter_map(|name| Some((name, samples::envelope(rules.name, name)?)));
        Self(samples.collect())
    }

    pub(super) fn get(&self, event_type: &str) -> Result<&Value, Problem> {
        let unknown = || Problem::invalid("type", "is not listed by GET /api/webhooks/events");
        self.0.get(event_type).ok_or_else(unknown)
    }
}

/// The project that the samples name, which a new database starts with.
pub(super) fn sample_project(rules: &Rules) -> Value {
    let sample = rules
        .catalogue()
        .find_map(|kind| samples::envelope(rules.name, kind.name));
    sample.unwrap_or_default()["project"].take()
}

/// Tells a field that is present, even as null, from one that is left out.
pub(super) fn present<'de, T, D>(deserializer: D) -> Result<Option<T>, D::Error>
where
    T: Deserialize<'de>,
    D: Deserializer<'de>,
{
    T::deserialize(deserializer).map(Some)
}
