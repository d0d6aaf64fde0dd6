//! An endpoint, prepared for sending to.

use std::collections::BTreeMap;

use bytes::Bytes;
use hookseal::{SignOptions, Signer};
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use rusqlite::{Connection, Row};
use url::Url;

use super::Delivery;
use crate::client::Request;
use crate::serve::clock::Time;
use crate::serve::problem::Problem;
use crate::serve::profile::{Fact, Rules};
use crate::serve::store::json_column;
use crate::serve::template::{Template, TemplateSource};

type Failure = Box<dyn std::error::Error>;

pub(super) struct Target {
    pub(super) id: String,
    pub(super) url: Url,
    pub(super) method: Method,
    pub(super) template: Option<Template>,
    /// The headers that every request has.
    headers: HeaderMap,
    signer: Signer,
    /// Signs with the previous secret too, until the given time.
    grace: Option<(Signer, Time)>,
}

impl Target {
    pub(super) fn load(db: &Connection, rules: &Rules, endpoint: i64) -> Result<Self, Problem> {
        let mut statement = db.prepare_cached("SELECT * FROM endpoints WHERE seq = ?")?;
        let target = statement.query_row([endpoint], |row| Ok(Self::from_row(row, rules)))?;
        target
            .map_err(|error| Problem::internal(format!("endpoint {endpoint} is damaged: {error}")))
    }

    fn from_row(row: &Row, rules: &Rules) -> Result<Self, Failure> {
        let template: Option<TemplateSource> = json_column(row, "template")?;
        let content_type = template
            .as_ref()
            .map_or("application/json", |it| &it.content_type);
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, content_type.parse()?);
        headers.insert(USER_AGENT, HeaderValue::from_static(rules.user_agent));
        for (name, value) in json_column::<BTreeMap<String, String>>(row, "headers")? {
            let mut value: HeaderValue = value.parse()?;
            // These often hold the receiver's credentials.
            value.set_sensitive(true);
            headers.insert(name.parse::<HeaderName>()?, value);
        }
        let secret: String = row.get("secret")?;
        let grace = match row.get::<_, Option<String>>("previous_secret")? {
            Some(previous) => Some((
                Signer::new(rules.name, [secret.as_str(), previous.as_str()])?,
                row.get("grace_ends_at")?,
            )),
            None => None,
        };
        Ok(Self {
            id: row.get("id")?,
            url: row.get::<_, String>("url")?.parse()?,
            method: row.get::<_, String>("method")?.parse()?,
            template: template.as_ref().map(Template::parse).transpose()?,
            headers,
            signer: Signer::new(rules.name, [secret.as_str()])?,
            grace,
        })
    }

    /// Builds and signs one attempt. `now` decides the grace period; signatures carry real time.
    pub(super) fn request(
        &self,
        rules: &Rules,
        delivery: &Delivery,
        now: Time,
    ) -> Result<Request, Failure> {
        let body = self.body(rules, delivery)?;
        let mut headers = self.headers.clone();
        for (name, fact) in rules.headers {
            let value = match fact {
                Fact::EventType => delivery.event_type.parse()?,
                Fact::EventId => delivery.event_id.parse()?,
                Fact::DeliveryId => delivery.id.to_string().try_into()?,
                Fact::Attempt => HeaderValue::from(delivery.attempt),
            };
            headers.insert(name, value);
        }
        let signer = match &self.grace {
            Some((with_both, ends_at)) if now < *ends_at => with_both,
            _ => &self.signer,
        };
        let options = SignOptions {
            id: Some(&delivery.event_id),
            ..SignOptions::default()
        };
        for (name, value) in signer.sign(&body, options)? {
            headers.insert(HeaderName::try_from(name)?, value.try_into()?);
        }
        Ok(Request {
            method: self.method.clone(),
            url: self.url.clone(),
            headers,
            body,
        })
    }

    fn body(&self, rules: &Rules, delivery: &Delivery) -> Result<Bytes, Failure> {
        let Some(template) = &self.template else {
            return Ok(delivery.body.clone());
        };
        let limit = rules.max_body_bytes;
        let envelope = serde_json::from_slice(&delivery.body)
            .map_err(|error| format!("the template cannot read the event: {error}"))?;
        let body = template.render(&envelope, limit);
        Ok(body
            .ok_or_else(|| format!("the custom body is over {limit} bytes"))?
            .into())
    }
}
