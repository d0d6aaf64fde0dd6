//! A bot that tells clients, on WhatsApp, what became of their Daval quotations.
//!
//!     HOOKSEAL_SECRET=whsec_example cargo run -p quotation-bot
//!     HOOKSEAL_SECRET=whsec_example hookseal send http://127.0.0.1:8000/webhooks/daval \
//!         --scheme daval --event quotation.approved

use std::{env, sync::Arc, time::Duration};

use axum::Router;
use hookseal::{Event, HandlerError, Inbox, Options, Verifier};
use serde::Deserialize;
use tokio::net::TcpListener;

#[derive(Deserialize)]
struct Envelope {
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    quotation: Quotation,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Quotation {
    code: String,
    client_name: String,
}

#[tokio::main]
async fn main() -> Result<(), HandlerError> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .try_init()?;
    let setting = |name, default: &str| env::var(name).unwrap_or_else(|_| default.into());

    let verifier = Verifier::new("daval", [setting("HOOKSEAL_SECRET", "")])?;
    let store = setting("HOOKSEAL_STORE", "sqlite:hooks.db");
    let inbox = Inbox::new(verifier, &store, Options::namespace("quotation-bot"))?;
    inbox.on_async("quotation.approved", |event| notify(event, "was approved"))?;
    inbox.on_async("quotation.rejected", |event| notify(event, "was rejected"))?;
    let workers = inbox.start()?;

    let app = Router::new().route_service("/webhooks/daval", inbox);
    let listener = TcpListener::bind(("127.0.0.1", setting("PORT", "8000").parse()?)).await?;
    println!("listening on {}", listener.local_addr()?);
    let interrupted = async { drop(tokio::signal::ctrl_c().await) };
    axum::serve(listener, app)
        .with_graceful_shutdown(interrupted)
        .await?;
    workers.stop_async(Duration::from_secs(20)).await;
    Ok(())
}

/// A real bot would call WhatsApp here, and return its error to have the event retried.
async fn notify(event: Arc<Event>, news: &str) -> Result<(), HandlerError> {
    let Quotation { code, client_name } = event.json::<Envelope>()?.data.quotation;
    println!("to {client_name}: your quotation {code} {news}");
    Ok(())
}
