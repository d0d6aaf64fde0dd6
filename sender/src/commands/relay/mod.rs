//! `hookseal relay`: an inbox whose handler is an HTTP call.

mod forward;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::routing::get;
use axum::{Json, Router};
use hookseal::receiving::{Setting, Spelling};
use hookseal::{Burst, Inbox, Options, Verifier, published_keys};
use hookseal_sender::daemon;
use http::{StatusCode, header::CONTENT_TYPE};
use serde_json::json;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

use self::forward::Forwarder;
use super::credentials::Credentials;
use super::inbox::page::{self, Inboxes, Token};
use super::output::Output;
use super::{Verdict, http_server, input};

/// Inside the 30 seconds that orchestrators usually allow before they kill a process.
const GRACE: Duration = Duration::from_secs(25);

#[derive(clap::Args)]
#[command(after_help = "Environment:
  HOOKSEAL_SECRET          The provider's secrets, one a line
  HOOKSEAL_VERIFY_TOKEN    The token of Meta's GET challenge
  HOOKSEAL_FORWARD_SECRET  A secret to sign with, in place of the provider's
  HOOKSEAL_ADMIN_TOKEN     Opens the page; generated if unset")]
pub(super) struct Args {
    #[command(flatten)]
    credentials: Credentials,
    /// sqlite:PATH, redis://… or postgres://…. Use the variable if it holds a password
    #[arg(
        long,
        env = "HOOKSEAL_STORE",
        hide_env_values = true,
        value_name = "URL"
    )]
    store: String,
    /// Keeps these events apart from others' in the store. Required on Redis and PostgreSQL
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Where the provider's requests come, on any path
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9000", value_parser = daemon::address)]
    listen: SocketAddr,
    /// Where the page, /metrics and /health are served. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = daemon::address)]
    admin: SocketAddr,
    /// The URL that the provider was given, for a scheme that signs it
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// Where the provider publishes its keys, in place of the scheme's own address. May be repeated
    #[arg(long, value_name = "URL")]
    keys_url: Vec<String>,
    #[command(flatten)]
    forward: forward::Args,
    /// The most requests that the application gets at once
    #[arg(long, value_name = "N", default_value_t = 32)]
    concurrency: usize,
    /// Send a conversation's waiting events of this type or prefix as one JSON list. May be repeated
    #[arg(long, value_name = "PATTERN", num_args = 0..=1, default_missing_value = "*")]
    burst: Vec<String>,
    /// How long a conversation must be quiet before its burst is sent [default: 2]
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds, requires = "burst")]
    quiet: Option<Duration>,
    /// The longest that a burst waits for that [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds, requires = "burst")]
    max_wait: Option<Duration>,
    /// A template that names an event's conversation, in place of the scheme's. May be repeated
    #[arg(long, value_name = "TEMPLATE")]
    conversation: Vec<String>,
    /// Keep no order among events
    #[arg(long, conflicts_with = "conversation")]
    unordered: bool,
    /// How far a signed time may be from now [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds)]
    tolerance: Option<Duration>,
    /// Any other option of an inbox, such as max_attempts=20 or keep_bodies=true. May be repeated
    #[arg(long, short, value_name = "NAME=VALUE")]
    option: Vec<String>,
    /// What to log to stderr: off, error, warn or info
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

pub(super) async fn run(args: Args, output: Output) -> Result<Verdict> {
    let _flush_log = daemon::start_log(args.log_level, output.json);
    drop(rlimit::increase_nofile_limit(u64::MAX));
    let (inbox, token) = (args.inbox()?, Token::from_environment()?);
    args.route(&inbox)?;
    check_store(&inbox).await?;

    let mut stop_requested = daemon::stop_signals()?;
    let public = http_server::bind(args.listen, "--listen").await?;
    let private = http_server::bind(args.admin, "--admin").await?;
    let [url, admin_url] =
        [public.local_addr()?, private.local_addr()?].map(|it| format!("http://{it}"));
    let (workers, stop) = (inbox.start()?, CancellationToken::new());
    let hooks = Router::new().fallback_service(inbox.clone());
    let requests = tokio::spawn(http_server::serve(public, hooks, stop.clone()));
    tokio::spawn(http_server::serve(
        private,
        admin(&inbox, &token),
        CancellationToken::new(),
    ));
    output.line(format_args!("Listening on {url}"))?;
    output.line(format_args!(
        "The page, /metrics and /health are at {}",
        token.link(&admin_url)
    ))?;
    output.record(&json!({"url": url, "adminUrl": admin_url, "adminToken": token.generated}))?;

    stop_requested().await;
    tracing::info!("stopping once open requests and forwards end; signal again to stop now");
    stop.cancel();
    let answered = tokio::time::timeout(GRACE, requests);
    let drained = async {
        if !inbox.store().is_instant() {
            return drop(tokio::join!(answered, workers.stop_async(GRACE)));
        }
        // No later process will find what is left in memory.
        let forwarded = async { (answered.await, inbox.drain_async(true).await) };
        drop(tokio::time::timeout(GRACE, forwarded).await);
        workers.stop_async(Duration::ZERO).await;
    };
    tokio::select! {
        () = drained => {}
        () = stop_requested() => std::process::exit(0),
    }
    Ok(Verdict::Passed)
}

impl Args {
    fn inbox(&self) -> Result<Inbox> {
        let scheme = self.credentials.scheme()?;
        let publishes_keys = scheme.keys_urls().next().is_some();
        let fetches_keys =
            !self.keys_url.is_empty() || publishes_keys && !self.credentials.are_given();
        let mut verifier = if fetches_keys {
            scheme.check_audience().context("give --audience")?;
            Verifier::without_secrets(&scheme)?
        } else {
            self.credentials.verifier()?
        };
        if let Some(tolerance) = self.tolerance {
            verifier = verifier.with_tolerance(tolerance);
        }
        if let Some(token) = daemon::variable("HOOKSEAL_VERIFY_TOKEN")? {
            verifier = verifier.with_verify_token(token)?;
        }
        if self.unordered || !self.conversation.is_empty() {
            verifier = verifier.with_conversation(&self.conversation)?;
        }
        let mut options = Options {
            namespace: self.namespace.clone(),
            public_url: self.public_url.clone(),
            concurrency: self.concurrency,
            ..Options::default()
        };
        for option in &self.option {
            let (name, text) = option
                .split_once('=')
                .context("write each --option as NAME=VALUE")?;
            let (name, text) = (name.trim().to_lowercase().replace('-', "_"), text.trim());
            let value = text
                .parse()
                .map(Setting::Number)
                .or(text.to_lowercase().parse().map(Setting::Flag));
            match value.unwrap_or(Setting::Text(text.into())) {
                Setting::Number(bytes) if name == "max_body_bytes" => {
                    verifier = verifier.with_max_body_bytes(bytes as usize);
                }
                value => options.set((&name, Spelling::Python), value, true)?,
            }
        }
        let inbox = Inbox::new(verifier, &self.store, options)?;
        if fetches_keys {
            let urls = Vec::from_iter(self.keys_url.iter().map(String::as_str));
            inbox.look_up_secrets(published_keys(&scheme, &urls)?)?;
        }
        Ok(inbox)
    }

    fn route(&self, inbox: &Inbox) -> Result<()> {
        let forwarder = Arc::new(Forwarder::new(&self.forward, &self.credentials)?);
        ensure!(
            self.burst.is_empty() || forwarder.can_sign_lists(),
            "a burst is a JSON list, which this scheme cannot sign; \
             add --forward-scheme standard and set HOOKSEAL_FORWARD_SECRET"
        );
        let mut burst = self.quiet.map_or_else(Burst::default, Burst::quiet);
        burst.max_wait = self.max_wait.unwrap_or(burst.max_wait);
        for pattern in &self.burst {
            let forwarder = forwarder.clone();
            inbox.on_burst_async(pattern, burst, move |events| {
                forwarder.clone().send_burst(events)
            })?;
        }
        if !self.burst.iter().any(|pattern| pattern.trim() == "*") {
            inbox.on_async("*", move |event| forwarder.clone().send_one(event))?;
        }
        Ok(())
    }
}

/// A store that is down may come back. One that would never take an event is refused at once.
async fn check_store(inbox: &Inbox) -> Result<()> {
    let inbox = inbox.clone();
    for problem in spawn_blocking(move || inbox.health()).await?.problems {
        match problem.code {
            "store_unavailable" => {
                tracing::warn!("{}; requests get 503 until it is back", problem.message)
            }
            _ => bail!(problem.message),
        }
    }
    Ok(())
}

fn admin(inbox: &Inbox, token: &Token) -> Router {
    let (measured, checked) = (inbox.clone(), inbox.clone());
    let metrics = async move || {
        let text = spawn_blocking(move || measured.metrics())
            .await
            .unwrap_or_default();
        (
            [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            text,
        )
    };
    let health = async move || {
        let health = spawn_blocking(move || checked.health()).await;
        let health = health.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
        let problems = health
            .problems
            .iter()
            .map(|it| json!({"code": it.code, "message": it.message}));
        let status = if health.ok() {
            StatusCode::OK
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        };
        Ok::<_, StatusCode>((
            status,
            Json(json!({"ok": health.ok(), "problems": Vec::from_iter(problems)})),
        ))
    };
    let page = page::router(Inboxes::One(inbox.events()), token);
    page.route("/metrics", get(metrics))
        .route("/health", get(health))
}
