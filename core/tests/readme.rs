//! The README's Rust example, run.

use std::sync::mpsc;
use std::time::Duration;

use hookseal::{HandlerError, Signer};
use tower_service::Service;

#[test]
fn the_example_handles_a_signed_request() -> Result<(), HandlerError> {
    // This binary has no other test to be surprised by the change of folder.
    let folder = tempfile::tempdir()?;
    std::env::set_current_dir(&folder)?;
    let (secret, body) = ("whsec_1", r#"{"id":"evt_1","type":"quotation.approved"}"#);
    let (sender, notified) = mpsc::channel();
    let notify = move |id: Option<&str>| Ok(sender.send(id.map(String::from))?);

    let verifier = hookseal::Verifier::new("daval", [secret])?;
    let inbox = hookseal::Inbox::new(verifier, "sqlite:hooks.db", Default::default())?;
    inbox.on("quotation.approved", move |event| notify(event.id()))?;
    let _workers = inbox.start()?;
    let app = axum::Router::new().route_service("/hooks", inbox);

    let mut app: axum::Router = app;
    let (name, value) = Signer::new("daval", [secret])?
        .sign(body, Default::default())?
        .remove(0);
    let request = http::Request::post("/hooks")
        .header(name, value)
        .body(body.to_owned())?;
    assert_eq!(
        tokio::runtime::Runtime::new()?
            .block_on(app.call(request))?
            .status(),
        200
    );
    assert_eq!(
        notified.recv_timeout(Duration::from_secs(60))?.as_deref(),
        Some("evt_1")
    );
    Ok(())
}
