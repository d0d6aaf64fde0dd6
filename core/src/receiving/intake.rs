//! The first look at a request: verification, handshakes, batches and routing.

use std::{fmt, sync::Arc};

use sha2::{Digest, Sha256};

use super::{
    Delivery, Disposition, Mode, Options, Response, Route, Spelling, Throttle, acknowledgement,
    keyring::{Addressee, Keyring, Lookup},
    public_url,
};
use crate::{
    ConfigError, Event, Headers, Reply, VerificationError, Verifier,
    routes::Routes,
    store::{Action, Op, Token},
};

/// An HTTP request, as far as a receiver cares.
pub struct Request<'a, H: ?Sized> {
    /// The method. A signed request is accepted whatever its method, unless that is signed too.
    pub method: &'a str,
    /// The full URL if the host knows it, else the path and query. Meta's handshake reads its query,
    /// and some schemes sign it; for the others it may be left out.
    pub url: Option<&'a str>,
    /// The headers.
    pub headers: &'a H,
    /// The raw body.
    pub body: &'a [u8],
}

impl<'a, H: ?Sized> Request<'a, H> {
    /// A POST whose URL does not matter.
    pub fn post(body: &'a [u8], headers: &'a H) -> Self {
        Self {
            method: "POST",
            url: None,
            headers,
            body,
        }
    }
}

/// What verification alone settles.
#[derive(Debug)]
pub enum Admission<T> {
    /// There is nothing to store or run.
    Answered(Response),
    /// The request is genuine, and its events were copied.
    Admitted(T),
}

/// A verified request that is no handshake.
pub(super) struct Genuine {
    /// At least one.
    pub(super) events: Vec<Event>,
    /// What the provider asks for in place of an empty 200.
    pub(super) acknowledgement: Option<Reply>,
}

/// What one verifier makes of a request.
pub(super) enum Verdict {
    /// It was signed, or has the verify token.
    Proven(Admission<Genuine>),
    /// No secret would change this answer.
    Answered(Response),
    /// Another secret might verify it. A challenge with the wrong token has its own reply.
    Mismatch(Option<Reply>),
}

/// A verifier with a receiver's settings and routes. It does no I/O and reads no clock.
pub struct Intake {
    verifier: Verifier,
    options: Options,
    pub(super) scope: Arc<str>,
    pub(super) routes: Arc<Routes>,
    pub(super) throttle: Arc<Throttle>,
    #[cfg(not(target_family = "wasm"))]
    keyring: crate::store::PerProcess<Keyring>,
    #[cfg(target_family = "wasm")]
    keyring: Keyring,
}

impl Intake {
    /// Checks the options.
    pub fn new(mut verifier: Verifier, options: Options) -> Result<Self, ConfigError> {
        let options = options.checked()?;
        // A late retry cannot be told from a replay, so its id must be remembered for as long.
        verifier.accepts_late_retries = verifier.scheme().retry_window() <= Some(options.retention);
        let scheme = verifier.scheme();
        if options.namespace.is_none() && scheme.needs_namespace() {
            let reason = format!(
                "{}'s ids are only counters, which two bots may share; give this bot a namespace",
                scheme.name()
            );
            return Err(ConfigError::invalid_option("namespace", reason));
        }
        let namespace = options.namespace.as_deref().unwrap_or_default();
        Ok(Self {
            scope: format!("{}:{namespace}", scheme.name()).into(),
            verifier,
            options,
            routes: Arc::default(),
            throttle: Arc::default(),
            keyring: Default::default(),
        })
    }

    /// Sends events of a type, a prefix (`quotation.*`) or any type (`*`) to the handler that the host
    /// knows by this number. Each event goes to one handler: the one with the closest pattern.
    pub fn route(&self, pattern: &str, handler: impl Into<Route>) -> Result<(), ConfigError> {
        let mut route = handler.into();
        if let Mode::Burst(burst) = &mut route.mode {
            *burst = burst.checked(Spelling::Python)?;
        }
        self.routes.add(pattern, route)
    }

    /// The verifier. Adapters stop reading a body at its `max_body_bytes`.
    pub fn verifier(&self) -> &Verifier {
        &self.verifier
    }

    /// The checked options.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Verifies a request at `now`, in Unix seconds, for handling inside the request.
    pub fn deliver<H: Headers + ?Sized>(
        &self,
        request: &Request<'_, H>,
        now: u64,
        token: Token,
    ) -> Admission<Delivery> {
        self.deliver_to(Addressee::default(), request, now * 1000, token)
            .unwrap_or_else(|_| Admission::Answered(self.lacks_lookup(now)))
    }

    /// Like [`deliver`](Self::deliver), where secrets are looked up. `now` is in Unix milliseconds.
    pub fn deliver_to<H: Headers + ?Sized>(
        &self,
        addressee: Addressee<'_>,
        request: &Request<'_, H>,
        now: u64,
        token: Token,
    ) -> Result<Admission<Delivery>, Lookup> {
        #[cfg(target_family = "wasm")]
        crate::add_entropy(token.0.cast_unsigned());
        let genuine = match self.verify(addressee, request, now)? {
            Admission::Admitted(genuine) => genuine,
            Admission::Answered(response) => return Ok(Admission::Answered(response)),
        };
        let delivery = Delivery::new(self, genuine, now * 1000, token);
        if delivery.keys().next().is_none() {
            return Ok(Admission::Answered(delivery.into_response()));
        }
        Ok(Admission::Admitted(delivery))
    }

    /// The operation that claims a key of the application's own, apart from the events' keys and from
    /// other tenants'. `tenant` is that of the event whose handler asks.
    pub fn claim_op(&self, tenant: Option<&str>, key: &str, token: Token) -> Op {
        let lease = self.options.lease;
        let digest = |text: &str| const_hex::encode(Sha256::digest(text));
        // No event's key holds a tab.
        let key = format!(
            "\t{}{}",
            tenant.map(digest).unwrap_or_default(),
            digest(key)
        );
        Op::new(&self.scope, key, Action::Claim { token, lease })
    }

    /// The answer to a request that is not verified, at `now` in Unix seconds. An adapter calls it for a
    /// body that passed the limit while it was read, or that a parser had consumed.
    pub fn refuse(&self, error: VerificationError, now: u64) -> Response {
        self.throttled(Response::rejected(error), now)
    }

    /// The answer that asks for a request to be sent again.
    pub(super) fn unavailable(&self) -> Response {
        Response::new(Disposition::Unavailable, self.verifier.scheme())
    }

    pub(super) fn throttled(&self, mut response: Response, now: u64) -> Response {
        let reports = response.reports.drain(..);
        response.reports = reports
            .map(|report| self.throttle.apply(report, now))
            .collect();
        response
    }

    pub(super) fn keyring(&self) -> &Keyring {
        #[cfg(not(target_family = "wasm"))]
        return self.keyring.get(Keyring::default);
        #[cfg(target_family = "wasm")]
        &self.keyring
    }

    /// `now` is in Unix seconds.
    pub(super) fn judge<H: Headers + ?Sized>(
        &self,
        verifier: &Verifier,
        request: &Request<'_, H>,
        now: u64,
    ) -> Verdict {
        let handshake = |reply| Response::with_reply(Disposition::Handshake, reply);
        let is = |method: &str| request.method.eq_ignore_ascii_case(method);
        match request
            .url
            .filter(|_| is("GET"))
            .and_then(|url| verifier.subscription(url))
        {
            Some(reply) if reply.status == 200 => {
                return Verdict::Proven(Admission::Answered(handshake(reply)));
            }
            Some(reply) => return Verdict::Mismatch(Some(reply)),
            None => {}
        }
        let (scheme, public) = (verifier.scheme(), self.options.public_url.as_deref());
        let resolve = || public_url::resolve(scheme, public, request.url, request.body);
        let url = scheme.needs_url().then(resolve).flatten();
        let verify = |url: Option<&str>| {
            verifier.verify_method_at(request.method, request.body, request.headers, now, url)
        };
        // A load balancer ends TLS, so the host reports `http` for a URL that was signed with `https`.
        let secure = url
            .as_deref()
            .and_then(|url| Some(format!("https://{}", url.strip_prefix("http://")?)));
        let verified = verify(url.as_deref()).or_else(|error| match &secure {
            Some(secure) => verify(Some(secure)),
            None => Err(error),
        });
        Verdict::Answered(match verified {
            Ok(event) => {
                return Verdict::Proven(match verifier.handshake(&event) {
                    Some(reply) => Admission::Answered(handshake(reply)),
                    None => self.split(event, now),
                });
            }
            Err(_) if let Some(reply) = verifier.unsigned_handshake(request.body, request.url) => {
                handshake(reply)
            }
            Err(VerificationError::SignatureMismatch) => return Verdict::Mismatch(None),
            // A browser or a health check, not a webhook gone wrong.
            Err(error)
                if error.code() == "missing_header"
                    && ["GET", "HEAD", "OPTIONS"].into_iter().any(is) =>
            {
                Response::with_status(Disposition::Rejected, 405)
            }
            Err(error) => self.refuse(error, now),
        })
    }

    fn split(&self, event: Event<&[u8]>, now: u64) -> Admission<Genuine> {
        let acknowledgement = acknowledgement::of(&event);
        let events = match event.is_batch() {
            true => event.try_split(),
            false => Ok(vec![event.into_owned()]),
        };
        match events {
            Err(error) => Admission::Answered(self.refuse(error, now)),
            Ok(events) if events.is_empty() => Admission::Answered(Response::settled(
                Disposition::Unhandled,
                self.verifier.scheme(),
                acknowledgement,
            )),
            Ok(events) => Admission::Admitted(Genuine {
                events,
                acknowledgement,
            }),
        }
    }
}

impl fmt::Debug for Intake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Intake")
            .field("verifier", &self.verifier)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
