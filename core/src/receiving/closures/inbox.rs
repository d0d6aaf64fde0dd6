//! Storing first, and handling afterwards.

use std::{fmt, io, ops::Deref, sync::Arc, thread, time::Duration};

use super::{
    handlers::{Handler, HandlerError, Handlers},
    pool::Pool,
};
use crate::{
    ConfigError, Event, Headers, Verifier,
    receiving::{
        Options, Report, Request, Response,
        host::{self, Endpoint},
    },
};

/// Less than the 30 seconds that orchestrators usually allow before they kill a process.
const GRACE: Duration = Duration::from_secs(25);

/// Answers 200 once an event is durable, then runs its handler, with retries. Clones share everything.
///
/// ```
/// use hookseal::{Inbox, Options, Signer, Verifier};
///
/// let verifier = Verifier::new("daval", ["whsec_test"])?;
/// let inbox = Inbox::new(verifier, "memory:", Options::default())?;
/// let (seen, ids) = std::sync::mpsc::channel();
/// inbox.on("quotation.approved", move |event| Ok(seen.send(event.id().map(String::from))?))?;
/// let _workers = inbox.start()?;
///
/// let body = br#"{"id":"1","type":"quotation.approved"}"#;
/// let headers = Signer::new("daval", ["whsec_test"])?.sign(body, Default::default())?;
/// assert_eq!(inbox.handle(body, &headers).status(), 200);
/// assert_eq!(ids.recv()?.as_deref(), Some("1"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Inbox {
    steps: host::Inbox,
    handlers: Arc<Handlers>,
}

/// An inbox's running workers. Dropping this stops them, and waits up to 25 seconds for handlers.
#[derive(Debug)]
#[must_use = "the workers stop when this is dropped"]
pub struct Workers(Option<Inbox>);

impl Inbox {
    /// Checks the store's URL and the options. It connects on first use.
    pub fn new(verifier: Verifier, store: &str, options: Options) -> Result<Self, ConfigError> {
        let steps = host::Inbox::new(verifier, store, options)?;
        let handlers = Arc::default();
        Ok(Self { steps, handlers })
    }

    /// Handles a type, a prefix (`quotation.*`) or any type (`*`); the closest pattern wins. An error or
    /// a panic is retried with backoff. Register every handler before [`start`](Self::start).
    pub fn on(
        &self,
        pattern: &str,
        handler: impl Fn(&Event) -> Result<(), HandlerError> + Send + Sync + 'static,
    ) -> Result<&Self, ConfigError> {
        self.handlers
            .add(self.intake(), pattern, Handler::blocking(handler))?;
        Ok(self)
    }

    /// Calls `hook` for each request that is not verified.
    pub fn on_rejected(&self, hook: impl Fn(&Report) + Send + Sync + 'static) -> &Self {
        self.handlers.on_rejected(hook);
        self
    }

    /// Calls `hook` each time an attempt fails. The report says whether the event is now dead.
    pub fn on_failed(&self, hook: impl Fn(&Report) + Send + Sync + 'static) -> &Self {
        self.handlers.on_failed(hook);
        self
    }

    /// Answers a POST, blocking until its events are durable.
    pub fn handle<H: Headers + ?Sized>(&self, body: &[u8], headers: &H) -> Response {
        self.handle_request(&Request::post(body, headers))
    }

    /// Like [`handle`](Self::handle), for schemes that need the method or the URL.
    pub fn handle_request<H: Headers + ?Sized>(&self, request: &Request<'_, H>) -> Response {
        self.announced(self.steps.handle(request))
    }

    /// Starts handling stored events, on threads of their own.
    pub fn start(&self) -> io::Result<Workers> {
        if !self.steps.start() {
            return Err(io::Error::other("this inbox's workers are already running"));
        }
        let (this, workers) = (self.clone(), Workers(Some(self.clone())));
        thread::Builder::new()
            .name("hookseal-inbox".into())
            .spawn(move || this.dispatch())?;
        Ok(workers)
    }

    fn dispatch(self) {
        let handlers = self.handlers.clone();
        let pool = Pool::new(move |job: host::Job| {
            let outcome = handlers.get(job.handler()).run(job.event());
            handlers.announce(&job.finish(outcome));
        });
        while let Some(work) = self.steps.next(usize::MAX) {
            work.jobs.into_iter().for_each(|job| pool.run(job));
            self.handlers.announce(&work.reports);
        }
    }

    pub(crate) fn announced(&self, response: Response) -> Response {
        self.handlers.announced(response)
    }
}

#[cfg(feature = "tokio")]
impl Inbox {
    /// Like [`on`](Self::on), for an async handler, which is cancelled at the handler timeout. Call it
    /// inside the runtime that will run the handler.
    pub fn on_async<F: Future<Output = Result<(), HandlerError>> + Send + 'static>(
        &self,
        pattern: &str,
        handler: impl Fn(Arc<Event>) -> F + Send + Sync + 'static,
    ) -> Result<&Self, ConfigError> {
        let handler = Handler::asynchronous(self.intake(), handler)?;
        self.handlers.add(self.intake(), pattern, handler)?;
        Ok(self)
    }

    /// Like [`handle_request`](Self::handle_request), without blocking the runtime.
    pub fn handle_async<H: Headers + ?Sized>(
        &self,
        request: &Request<'_, H>,
    ) -> impl Future<Output = Response> + Send + use<H> {
        use crate::receiving::{Admission, Disposition};

        let (this, admission) = (self.clone(), self.steps.admit(request));
        async move {
            this.announced(match admission {
                Admission::Answered(response) => response,
                Admission::Admitted(arrival) => {
                    let (done, response) = tokio::sync::oneshot::channel();
                    this.steps
                        .accept_then(arrival, |response| drop(done.send(response)));
                    response
                        .await
                        .unwrap_or_else(|_| Response::new(Disposition::Unavailable))
                }
            })
        }
    }
}

impl Workers {
    /// Takes no more events, and blocks until running handlers have finished. False if `grace` ran out
    /// first; their events then run again if the process exits.
    pub fn stop(mut self, grace: Duration) -> bool {
        self.halt(grace)
    }

    /// Like [`stop`](Self::stop), while the runtime goes on running async handlers.
    #[cfg(feature = "tokio")]
    pub async fn stop_async(self, grace: Duration) -> bool {
        let stopped = tokio::task::spawn_blocking(move || self.stop(grace));
        stopped.await.unwrap_or(false)
    }

    fn halt(&mut self, grace: Duration) -> bool {
        self.0.take().is_none_or(|inbox| {
            inbox.steps.stop();
            let drained = inbox.steps.drain(grace);
            inbox.handlers.announce(&inbox.reports());
            drained
        })
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.halt(GRACE);
    }
}

impl Deref for Inbox {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.steps
    }
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.fmt(f)
    }
}
