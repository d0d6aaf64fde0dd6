//! Reading bodies, queries and paths, with errors that name the field at fault.

use std::fmt::Display;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use serde::de::DeserializeOwned;

use crate::serve::problem::Problem;

/// Room for the largest event of either profile.
pub(super) const MAX_REQUEST_BYTES: usize = 4 * 1024 * 1024;
const BODY_DEADLINE: Duration = Duration::from_secs(30);
const MAX_NAME_CHARACTERS: usize = 200;

/// A JSON object, whatever the content type says. An empty body is an empty object.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let reading = tokio::time::timeout(BODY_DEADLINE, Bytes::from_request(request, state));
        let bytes = reading
            .await
            .map_err(|_| {
                let reason = format!("the body did not arrive within {BODY_DEADLINE:?}");
                Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", reason)
            })?
            .map_err(|rejection| match rejection.status() {
                StatusCode::PAYLOAD_TOO_LARGE => {
                    Problem::too_large(format!("the body is over {MAX_REQUEST_BYTES} bytes"))
                }
                _ => not_json(rejection.body_text()),
            })?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let text = match text.trim_ascii() {
            [] => b"{}",
            text @ [b'{', ..] => text,
            _ => return Err(not_json("it does not start with {")),
        };
        let mut json = serde_json::Deserializer::from_slice(text);
        let value = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            match error.inner().is_data() {
                true => invalid(&error),
                false => not_json(error.inner()),
            }
        })?;
        json.end().map_err(not_json)?;
        Ok(Self(value))
    }
}

pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let query = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        query.map(Self).map_err(|error| invalid(&error))
    }
}

pub(super) struct Path<T>(pub(super) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0))
            .map_err(|_| Problem::not_found("path"))
    }
}

fn not_json(reason: impl Display) -> Problem {
    let reason = format!("the body must be a JSON object: {reason}");
    Problem::new(StatusCode::BAD_REQUEST, "invalid_json", reason)
}

fn invalid<E: Display>(error: &serde_path_to_error::Error<E>) -> Problem {
    let reason = error.inner().to_string();
    let field = match error.path().iter().next() {
        Some(field) => field.to_string(),
        // A missing or repeated field has no path, and serde names it in backticks.
        None => reason.split('`').nth(1).unwrap_or("body").to_owned(),
    };
    Problem::invalid(&field, reason)
}

/// A display name, without its outer white space.
pub(super) fn name(text: &str) -> Result<String, Problem> {
    let text = text.trim();
    if !(1..=MAX_NAME_CHARACTERS).contains(&text.chars().count()) || text.contains(char::is_control)
    {
        let reason = format!("must be one line of 1 to {MAX_NAME_CHARACTERS} characters");
        return Err(Problem::invalid("name", reason));
    }
    Ok(text.to_owned())
}
