//! The admin and cron tokens.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use hookseal::Secret;
use http::header::{AUTHORIZATION, CACHE_CONTROL};
use http::{HeaderValue, StatusCode};

use super::State;
use crate::serve::problem::Problem;

pub(super) async fn require_admin(
    app: State,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    require(
        Some(&app.config.admin_token),
        "HOOKSEAL_ADMIN_TOKEN",
        request,
        next,
    )
    .await
}

pub(super) async fn require_cron(
    app: State,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    require(
        app.config.cron_secret.as_ref(),
        "CRON_SECRET",
        request,
        next,
    )
    .await
}

async fn require(
    expected: Option<&Secret>,
    variable: &str,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    match (expected, bearer_token(&request)) {
        (Some(expected), Some(presented)) if expected.matches(presented) => {
            let mut response = next.run(request).await;
            response
                .headers_mut()
                .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
            Ok(response)
        }
        _ => {
            let reason = format!("send the header Authorization: Bearer <the sender's {variable}>");
            Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                reason,
            ))
        }
    }
}

fn bearer_token(request: &Request) -> Option<&[u8]> {
    let header = request.headers().get(AUTHORIZATION)?.as_bytes();
    let (scheme, token) = header.split_at_checked("Bearer ".len())?;
    let token = token.trim_ascii();
    (scheme.eq_ignore_ascii_case(b"Bearer ") && !token.is_empty()).then_some(token)
}
