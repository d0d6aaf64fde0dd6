use hookseal_sender::client::{self, Client, Options, Request};
use http::HeaderMap;
use serde_json::{Value, json};

use super::{CRON_SECRET, PATIENCE, TOKEN, eventually, with};

/// A client of a sender's admin API.
pub(crate) struct Admin {
    pub(crate) url: String,
    client: Client,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) text: String,
}

pub(crate) struct Endpoint {
    pub(crate) path: String,
    pub(crate) secret: String,
}

impl Answer {
    /// The body of an answer that must have this status.
    #[track_caller]
    pub(crate) fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        match self.text.as_str() {
            "" => Value::Null,
            text => serde_json::from_str(text).unwrap(),
        }
    }

    #[track_caller]
    pub(crate) fn expect_invalid(&self, field: &str) -> String {
        let problem = self.expect(400);
        assert_eq!(
            (&problem["code"], &problem["field"]),
            (&json!("invalid_field"), &json!(field))
        );
        problem["error"].as_str().unwrap().to_owned()
    }
}

impl Admin {
    pub(crate) fn new(url: String) -> Self {
        let options = Options {
            max_response_bytes: usize::MAX,
            ..Options::default()
        };
        Self {
            url,
            client: Client::new(options).unwrap(),
        }
    }

    pub(crate) async fn try_send(
        &self,
        method: &str,
        path: &str,
        authorization: &str,
        body: String,
    ) -> Result<Answer, client::Error> {
        let mut headers = HeaderMap::new();
        if !authorization.is_empty() {
            headers.insert("authorization", authorization.parse().unwrap());
        }
        let request = Request {
            method: method.parse().unwrap(),
            url: format!("{}{path}", self.url).parse().unwrap(),
            headers,
            body: body.into(),
        };
        let response = self.client.send(&request, PATIENCE).await?;
        Ok(Answer {
            status: response.status.as_u16(),
            text: String::from_utf8(response.body).unwrap(),
        })
    }

    pub(crate) async fn send(&self, method: &str, path: &str, body: impl ToString) -> Answer {
        let token = format!("Bearer {TOKEN}");
        self.try_send(method, path, &token, body.to_string())
            .await
            .unwrap()
    }

    pub(crate) async fn send_as(&self, authorization: &str, method: &str, path: &str) -> Answer {
        self.try_send(method, path, authorization, String::new())
            .await
            .unwrap()
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        self.send("GET", path, "").await.expect(200)
    }

    pub(crate) async fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).await["items"].as_array().unwrap().clone()
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body).await
    }

    pub(crate) async fn patch(&self, path: &str, body: Value) -> Value {
        self.send("PATCH", path, body).await.expect(200)
    }

    pub(crate) async fn types(&self) -> Vec<String> {
        let catalogue = self.get("/api/webhooks/events").await;
        let events = catalogue["events"].as_array().unwrap().iter();
        events
            .map(|event| event["type"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Asks for an endpoint that takes every type, unless `settings` says otherwise.
    pub(crate) async fn try_register(&self, url: &str, settings: Value) -> Answer {
        let form = json!({ "name": "Receiver", "url": url, "events": self.types().await });
        self.post("/api/webhooks", with(form, settings)).await
    }

    pub(crate) async fn register_with(&self, url: &str, settings: Value) -> Endpoint {
        let endpoint = self.try_register(url, settings).await.expect(201);
        Endpoint {
            path: format!("/api/webhooks/{}", endpoint["id"].as_str().unwrap()),
            secret: endpoint["secret"].as_str().unwrap().to_owned(),
        }
    }

    pub(crate) async fn register(&self, url: &str) -> Endpoint {
        self.register_with(url, json!({})).await
    }

    /// Fires a sample, and returns its id.
    pub(crate) async fn fire(&self, event_type: &str) -> String {
        self.fire_with(json!({ "type": event_type })).await
    }

    pub(crate) async fn fire_with(&self, event: Value) -> String {
        let accepted = self.post("/api/events", event).await.expect(202);
        accepted["id"].as_str().unwrap().to_owned()
    }

    /// Calls the cron route until everything that is due has been attempted and recorded.
    pub(crate) async fn settle(&self) {
        let token = format!("Bearer {CRON_SECRET}");
        eventually("nothing is due", async || {
            let sweep = self.send_as(&token, "GET", "/api/cron/webhooks").await;
            sweep.expect(200)["finished"] == true
        })
        .await;
    }

    /// Moves the clock, with everything that is due done both before and after.
    pub(crate) async fn advance(&self, seconds: u64) {
        self.settle().await;
        self.advance_only(seconds).await;
        self.settle().await;
    }

    pub(crate) async fn advance_only(&self, seconds: u64) {
        self.post("/api/clock/advance", json!({ "seconds": seconds }))
            .await
            .expect(200);
    }

    /// Runs failing deliveries through all their retries.
    pub(crate) async fn exhaust_retries(&self) {
        let clock = self.get("/api/clock").await;
        for wait in clock["retryWaitsSeconds"].as_array().unwrap() {
            self.advance(wait.as_u64().unwrap()).await;
        }
    }

    /// An endpoint's deliveries as they are now, newest first.
    pub(crate) async fn deliveries(&self, endpoint: &Endpoint) -> Vec<Value> {
        self.items(&format!("{}/deliveries?limit=200", endpoint.path))
            .await
    }

    /// An endpoint's newest delivery, once nothing is due.
    pub(crate) async fn latest(&self, endpoint: &Endpoint) -> Value {
        self.settle().await;
        self.deliveries(endpoint).await.remove(0)
    }

    pub(crate) async fn detail(&self, delivery: &Value) -> Value {
        self.get(&format!(
            "/api/webhooks/deliveries/{}",
            delivery["id"].as_str().unwrap()
        ))
        .await
    }

    pub(crate) async fn retry(&self, delivery: &Value) -> Value {
        let path = format!(
            "/api/webhooks/deliveries/{}/retry",
            delivery["id"].as_str().unwrap()
        );
        self.send("POST", &path, "").await.expect(200)
    }

    pub(crate) async fn test(&self, endpoint: &Endpoint) -> Value {
        self.send("POST", &format!("{}/test", endpoint.path), "")
            .await
            .expect(200)
    }

    /// Returns the new secret.
    pub(crate) async fn rotate(&self, endpoint: &Endpoint, body: Value) -> String {
        let rotated = self
            .post(&format!("{}/rotate-secret", endpoint.path), body)
            .await;
        rotated.expect(200)["secret"].as_str().unwrap().to_owned()
    }
}
