//! Answering a request, with any handlers that run inside it.

use std::sync::{Arc, OnceLock};

use super::{handlers::Handlers, hooks::Hooks, lookup::Function};
use crate::{
    ConfigError, Headers,
    receiving::{
        Addressee, Admission, Request, Response,
        host::{Endpoint, Finished, Pending, Step},
    },
};

/// What an application has given its receiver or inbox.
pub(super) struct Application {
    pub(super) handlers: Handlers,
    pub(super) hooks: Arc<Hooks>,
    lookup: OnceLock<Function>,
    /// Gives the `traceparent` of the caller's span, once the application has asked for traces.
    pub(super) current_span: OnceLock<fn() -> Option<String>>,
}

impl Application {
    pub(super) fn new() -> Arc<Self> {
        let (handlers, hooks) = (Handlers::default(), Hooks::new());
        Arc::new(Self {
            handlers,
            hooks,
            lookup: OnceLock::new(),
            current_span: OnceLock::new(),
        })
    }

    pub(super) fn look_up_with(&self, function: Function) -> Result<(), ConfigError> {
        self.lookup
            .set(function)
            .map_err(|_| ConfigError::invalid_option("lookup", "there is one already"))
    }

    fn traceparent(&self) -> Option<String> {
        self.current_span.get()?()
    }

    pub(super) fn handle<H: Headers + ?Sized>(
        &self,
        endpoint: &Endpoint,
        tenant: Option<&str>,
        request: &Request<'_, H>,
    ) -> Response {
        let admission = endpoint.admit_for(Addressee::new(tenant), request);
        let admission = admission.unwrap_or_else(|lookup| match self.lookup.get() {
            Some(function) => function.admit(endpoint, (tenant, request), lookup),
            None => Admission::Answered(endpoint.lacks_lookup()),
        });
        self.hooks
            .announced(match traced(admission, self.traceparent()) {
                Admission::Answered(response) => response,
                Admission::Admitted(mut pending) => loop {
                    pending = match pending.advance() {
                        Step::Done(response) => break response,
                        Step::Run(attempt) => match self.handlers.of(&attempt).run(attempt) {
                            Finished::Continued(pending) => pending,
                            // The handler forked, and this is the child.
                            Finished::Reported(_) => break endpoint.intake().unavailable(),
                        },
                    }
                },
            })
    }
}

#[cfg(feature = "tokio")]
impl Application {
    /// Once polled, the handlers run to their end even if the future is dropped.
    pub(super) fn handle_async<H: Headers + ?Sized>(
        self: Arc<Self>,
        endpoint: &Endpoint,
        tenant: Option<&str>,
        request: &Request<'_, H>,
    ) -> impl Future<Output = Response> + Send + use<H> {
        let (traceparent, unavailable) = (self.traceparent(), endpoint.intake().unavailable());
        let admission = match (
            endpoint.admit_for(Addressee::new(tenant), request),
            self.lookup.get(),
        ) {
            (Ok(admission), _) => Ok(admission),
            (Err(_), None) => Ok(Admission::Answered(endpoint.lacks_lookup())),
            (Err(lookup), Some(function)) => Err(Box::pin(function.clone().admit_async(
                endpoint.clone(),
                (tenant, request),
                lookup,
            ))),
        };
        async move {
            let traceparent = traceparent.or_else(|| self.traceparent());
            let admission = match admission {
                Ok(admission) => admission,
                Err(later) => later.await,
            };
            let response = match traced(admission, traceparent) {
                Admission::Answered(response) => Some(self.hooks.announced(response)),
                Admission::Admitted(pending) if pending.has_handlers() => {
                    tokio::spawn(self.deliver(pending)).await.ok().flatten()
                }
                Admission::Admitted(pending) => self.deliver(pending).await,
            };
            response.unwrap_or(unavailable)
        }
    }

    async fn deliver(self: Arc<Self>, mut pending: Pending) -> Option<Response> {
        loop {
            let (done, step) = tokio::sync::oneshot::channel();
            pending.advance_then(|step| drop(done.send(step)));
            pending = match step.await.ok()? {
                Step::Done(response) => return Some(self.hooks.announced(response)),
                Step::Run(attempt) => match self.handlers.of(&attempt).run_async(attempt).await? {
                    Finished::Continued(pending) => pending,
                    Finished::Reported(_) => return None,
                },
            }
        }
    }
}

fn traced(mut admission: Admission<Pending>, traceparent: Option<String>) -> Admission<Pending> {
    if let (Admission::Admitted(pending), Some(traceparent)) = (&mut admission, traceparent) {
        pending.set_traceparent(&traceparent);
    }
    admission
}
