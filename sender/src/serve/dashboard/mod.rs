//! The dashboard's files. They hold no data and need no token: the page calls the admin API.

use axum::Router;
use axum::routing::get;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};

/// Payloads and responses are written by others. Trusted Types with no policy make the browser
/// refuse every call that would read a string as markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const SVG: &str = "image/svg+xml";

macro_rules! asset {
    ($name:literal, $content_type:expr) => {
        (
            concat!("/assets/", $name),
            $content_type,
            include_str!(concat!("assets/", $name)),
        )
    };
}

/// Each file's path, content type and text.
const FILES: &[(&str, &str, &str)] = &[
    ("/", HTML, include_str!("index.html")),
    asset!("icon.svg", SVG),
    asset!("dashboard.css", CSS),
    asset!("deliveries.css", CSS),
    asset!("theme.css", CSS),
    asset!("api.js", SCRIPT),
    asset!("body.js", SCRIPT),
    asset!("deliveries.js", SCRIPT),
    asset!("delivery.js", SCRIPT),
    asset!("dialog.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("endpoint-form.js", SCRIPT),
    asset!("endpoints.js", SCRIPT),
    asset!("event-form.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("notices.js", SCRIPT),
    asset!("state.js", SCRIPT),
    asset!("time.js", SCRIPT),
    asset!("timing.js", SCRIPT),
];

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let mut router = Router::new();
    for &(path, content_type, text) in FILES {
        let headers = [
            (CONTENT_TYPE, content_type),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-cache"),
        ];
        router = router.route(path, get(async move || (headers, text)));
    }
    router
}
