//! `hookseal listen`: a receiver that prints what arrives.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use hookseal::receiving::{self, Disposition, Request};
use hookseal::{Event, Options, Receiver, VerificationError};
use http::{StatusCode, header::HOST};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::credentials::Credentials;
use super::destination::parse_url;
use super::output::{GOOD, NOTE, Output, add_body};
use super::verify::{describe, name, print_rejection};
use super::{Verdict, unix_seconds};

/// Longer than any provider takes to send a body.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// How long open connections get to finish when the command stops.
const GRACE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    credentials: Credentials,
    /// The address to listen on. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9000")]
    listen: String,
    /// The origin that the provider sees, for a scheme that signs the URL
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// How far a signed time may be from now [default: 300]
    #[arg(long, value_name = "SECONDS")]
    tolerance: Option<u64>,
    /// Stop after this many requests, and fail if any was rejected
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
}

struct Listener {
    receiver: Receiver,
    public_origin: Option<String>,
    /// Held for a whole request, so that the lines of two never interleave.
    output: Mutex<Output>,
    count: Option<u64>,
    seen: AtomicU64,
    rejected: AtomicU64,
    write_error: OnceLock<io::Error>,
    stop: CancellationToken,
}

pub(super) async fn run(args: Args, output: Output) -> Result<Verdict> {
    let listener = Arc::new(Listener::new(&args, output)?);
    let socket = TcpListener::bind(args.listen.trim()).await;
    let socket = socket.with_context(|| format!("cannot listen on {}", args.listen))?;
    announce(socket.local_addr()?, output)?;

    let app = axum::Router::new()
        .fallback(receive)
        .with_state(listener.clone());
    let stopped = listener.stop.clone().cancelled_owned();
    let server = tokio::spawn(
        axum::serve(socket, app)
            .with_graceful_shutdown(stopped)
            .into_future(),
    );
    listener.stop.cancelled().await;
    if let Ok(served) = tokio::time::timeout(GRACE, server).await {
        served??;
    }
    if let Some(error) = listener.write_error.get() {
        bail!("cannot print: {error}");
    }
    Ok((args.count.is_none() || listener.rejected.load(Ordering::Relaxed) == 0).into())
}

fn announce(address: SocketAddr, output: Output) -> io::Result<()> {
    output.line(format_args!("Listening on http://{address}"))?;
    output.record(&json!({"outcome": "listening", "url": format!("http://{address}")}))
}

async fn receive(
    State(listener): State<Arc<Listener>>,
    request: axum::extract::Request,
) -> Response {
    let (head, body) = request.into_parts();
    let limit = listener.receiver.intake().verifier().max_body_bytes();
    let body = match tokio::time::timeout(READ_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            Err(VerificationError::BodyTooLarge { limit })
        }
        _ => return StatusCode::BAD_REQUEST.into_response(),
    };
    let host = head
        .headers
        .get(HOST)
        .and_then(|host| host.to_str().ok())
        .unwrap_or_default();
    let origin = listener
        .public_origin
        .clone()
        .unwrap_or_else(|| format!("http://{host}"));
    let url = format!("{origin}{}", head.uri);
    let (method, url, headers) = (head.method.as_str(), Some(url.as_str()), &head.headers);

    // Printing blocks while the reader is behind.
    tokio::task::block_in_place(|| {
        let output = listener.output.lock();
        let response = match body {
            Ok(ref body) => listener.handle(
                &Request {
                    method,
                    url,
                    headers,
                    body,
                },
                *output,
            ),
            Err(error) => print_rejection(
                &error.clone().into(),
                json!({"outcome": "rejected"}),
                *output,
            )
            .map(|()| receiving::Response::rejected(error)),
        };
        listener.conclude(response, *output)
    })
}

impl Listener {
    fn new(args: &Args, output: Output) -> Result<Self> {
        let mut verifier = args.credentials.verifier()?;
        if let Some(seconds) = args.tolerance {
            verifier = verifier.with_tolerance(Duration::from_secs(seconds));
        }
        if verifier.scheme().name() == "meta"
            && let Ok(token) = std::env::var("HOOKSEAL_VERIFY_TOKEN")
        {
            verifier = verifier.with_verify_token(token)?;
        }
        let receiver = Receiver::new(verifier, "memory:", Options::namespace("listen"))?;
        receiver.on("*", move |event| Ok(print_event(event, output)?))?;
        let public_url = args.public_url.as_deref().map(parse_url).transpose()?;
        Ok(Self {
            receiver,
            public_origin: public_url.map(|url| url.origin().ascii_serialization()),
            output: Mutex::new(output),
            count: args.count,
            seen: AtomicU64::new(0),
            rejected: AtomicU64::new(0),
            write_error: OnceLock::new(),
            stop: CancellationToken::new(),
        })
    }

    /// Answers a request. The handler prints new events, and this prints every other outcome.
    fn handle(
        &self,
        request: &Request<'_, http::HeaderMap>,
        output: Output,
    ) -> io::Result<receiving::Response> {
        let response = self.receiver.handle_request(request);
        let verifier = self.receiver.intake().verifier();
        let (body, headers, url) = (request.body, request.headers, request.url);
        let now = unix_seconds();
        let outcome = response.disposition.as_str();
        let tag = &format!("{outcome:<9} ");
        match response.disposition {
            Disposition::Handled => {}
            Disposition::Rejected => {
                if let Some(why) = verifier.explain(body, headers, now, url) {
                    print_rejection(&why, json!({ "outcome": outcome }), output)?;
                }
            }
            Disposition::Duplicate => {
                let batch = verifier.verify_at(body, headers, now, url);
                for event in batch.iter().flat_map(Event::split) {
                    output.tagged(NOTE, tag, name(&event))?;
                    let mut record = describe(&event);
                    record["outcome"] = outcome.into();
                    output.record(&record)?;
                }
            }
            _ => {
                output.tagged(NOTE, tag, format_args!("answered {}", response.status()))?;
                output.record(&json!({"outcome": outcome, "status": response.status()}))?;
            }
        }
        Ok(response)
    }

    fn conclude(&self, response: io::Result<receiving::Response>, output: Output) -> Response {
        let response = response.map_err(|error| self.write_error.set(error));
        // An event that nobody saw is not acknowledged.
        let Some(response) = response.ok().filter(|_| !output.is_closed()) else {
            self.stop.cancel();
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        };
        self.rejected
            .fetch_add(u64::from(response.status() >= 400), Ordering::Relaxed);
        if self.count == Some(self.seen.fetch_add(1, Ordering::Relaxed) + 1) {
            self.stop.cancel();
        }
        response.into_response()
    }
}

fn print_event(event: &Event, output: Output) -> io::Result<()> {
    output.tagged(GOOD, "verified  ", name(event))?;
    output.body(event.body())?;
    let mut record = describe(event);
    record["outcome"] = "verified".into();
    add_body(&mut record, event.body());
    output.record(&record)
}
