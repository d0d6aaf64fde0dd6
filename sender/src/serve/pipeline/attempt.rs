//! One request to an endpoint, and its entry in the history.

use std::fmt::Write;
use std::time::Instant;

use bytes::Bytes;
use http::HeaderMap;
use rusqlite::{Connection, params};

use super::Delivery;
use super::target::Target;
use crate::client::Response;
use crate::serve::app::App;
use crate::serve::clock::Time;
use crate::serve::store::Sql;

/// How much of a response is quoted in an error such as `HTTP 500: boom`.
const MAX_QUOTED_CHARACTERS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Success,
    Failure,
    /// No request could be built, and none ever will be.
    NotSent,
}

pub(super) struct Attempt {
    pub(super) verdict: Verdict,
    pub(super) started_at: Time,
    pub(super) duration_ms: u32,
    pub(super) status_code: Option<u16>,
    pub(super) error: Option<String>,
    pub(super) kept_alive: bool,
    request_headers: String,
    /// `None` when it was the event's stored body.
    request_body: Option<Bytes>,
    response_headers: Option<String>,
    response_body: Option<Vec<u8>>,
}

impl Attempt {
    /// Signs and sends the delivery once.
    pub(super) async fn make(app: &App, target: &Target, delivery: &Delivery) -> Self {
        let started = Instant::now();
        let mut attempt = Self {
            verdict: Verdict::NotSent,
            started_at: app.clock.now(),
            duration_ms: 0,
            status_code: None,
            error: None,
            kept_alive: false,
            request_headers: String::new(),
            request_body: Some(Bytes::new()),
            response_headers: None,
            response_body: None,
        };
        let request = target.request(app.rules, delivery, attempt.started_at);
        match request.map_err(|error| format!("Not sent: {error}")) {
            Ok(request) => {
                attempt.verdict = Verdict::Failure;
                match app.client.send(&request, app.rules.deadline).await {
                    Ok(response) => attempt.take(response),
                    Err(error) => attempt.error = Some(error.to_string()),
                }
                let differs = delivery.live || target.template.is_some();
                attempt.request_headers = header_lines(&request.headers);
                attempt.request_body = differs.then_some(request.body);
            }
            Err(error) => attempt.error = Some(error),
        }
        let duration = started.elapsed();
        attempt.duration_ms = duration.as_millis().try_into().unwrap_or(u32::MAX);
        app.metrics.attempt_seconds.observe(duration.as_secs_f64());
        attempt.report(app, target, delivery);
        attempt
    }

    fn take(&mut self, response: Response) {
        let code = response.status.as_u16();
        if response.status.is_success() {
            self.verdict = Verdict::Success;
        } else {
            let text = String::from_utf8_lossy(&response.body);
            let quote: String = text.trim().chars().take(MAX_QUOTED_CHARACTERS).collect();
            let separator = if quote.is_empty() { "" } else { ": " };
            self.error = Some(format!("HTTP {code}{separator}{quote}"));
        }
        self.kept_alive = response.kept_alive;
        self.status_code = Some(code);
        self.response_headers = Some(header_lines(&response.headers));
        self.response_body = Some(response.body);
    }

    /// Logs and counts the attempt. The URL and both bodies may hold secrets, and stay out.
    fn report(&self, app: &App, target: &Target, delivery: &Delivery) {
        let (endpoint, event, ms) = (&target.id, &delivery.event_type, self.duration_ms);
        let (attempt, delivery, status) = (delivery.attempt, delivery.id, self.status_code);
        if self.verdict == Verdict::Success {
            app.metrics.attempts_succeeded.inc();
            tracing::info!(event, endpoint, %delivery, attempt, status, ms, "delivered");
        } else {
            app.metrics.attempts_failed.inc();
            let error = self.error.as_ref().filter(|_| status.is_none());
            tracing::warn!(event, endpoint, %delivery, attempt, status, ms, error, "attempt failed");
        }
    }

    pub(super) fn save(
        &self,
        db: &Connection,
        target: &Target,
        delivery: &Delivery,
        duplicate: bool,
    ) -> rusqlite::Result<usize> {
        db.run(
            "INSERT INTO attempts (delivery, number, duplicate, started_at, duration_ms, error,
                method, url, request_headers, request_body,
                status_code, response_headers, response_body)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                delivery.id.seq(),
                delivery.attempt,
                duplicate,
                self.started_at,
                self.duration_ms,
                self.error,
                target.method.as_str(),
                target.url.as_str(),
                self.request_headers,
                self.request_body.as_deref(),
                self.status_code,
                self.response_headers,
                self.response_body,
            ],
        )
    }
}

/// One `name: value` line for each header.
fn header_lines(headers: &HeaderMap) -> String {
    let mut lines = String::with_capacity(64 * headers.len());
    for (name, value) in headers {
        let shown = match value.is_sensitive() {
            true => "[hidden]".into(),
            false => String::from_utf8_lossy(value.as_bytes()),
        };
        // Writing to a string cannot fail.
        let _ = writeln!(lines, "{name}: {shown}");
    }
    lines
}
