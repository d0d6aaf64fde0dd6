//! Receivers and inboxes. A method that takes a `call` gives either its answer or, if that must be
//! waited for, undefined; the mailbox then brings the answer under that number.

use std::sync::Arc;

use hookseal::ConfigError;
use hookseal::receiving::host::{self, Attempt, Claimed, Finished, Pending, Step};
use hookseal::receiving::{Admission, Burst, LookupCall, Mode, Request, Route, Spelling};
use hookseal_js::{Fields, Settings, Value, receiving, record};
use napi::bindgen_prelude::Either;
use napi_derive::napi;

use crate::convert::{Js, Text};
use crate::mailbox::{Held, Listener, Mailbox};

pub(crate) type Answer = Either<Js, ()>;
pub(crate) const LATER: Answer = Either::B(());

pub(crate) fn now(answer: impl Into<Value>) -> Answer {
    Either::A(Js(answer.into()))
}

#[napi]
pub struct Endpoint {
    kind: Kind,
    pub(crate) mailbox: Arc<Mailbox>,
}

enum Kind {
    Receiver(host::Receiver),
    Inbox(host::Inbox),
}

#[napi(catch_unwind)]
pub fn open_endpoint(
    is_inbox: bool,
    settings: String,
    store: String,
    options: String,
    listener: Listener,
) -> Either<Endpoint, Js> {
    let open = || -> Result<Kind, ConfigError> {
        let (verifier, options) = (
            Settings::verifier(&settings)?,
            receiving::options(&options, is_inbox)?,
        );
        match is_inbox {
            true => host::Inbox::new(verifier, &store, options).map(Kind::Inbox),
            false => host::Receiver::new(verifier, &store, options).map(Kind::Receiver),
        }
    };
    let mailbox = Mailbox::new(listener);
    match open() {
        Ok(kind) => Either::A(Endpoint { kind, mailbox }),
        Err(error) => Either::B(Js(error.into())),
    }
}

#[napi]
impl Endpoint {
    #[napi(catch_unwind)]
    pub fn refusal(&self, limit: Option<f64>) -> Js {
        Js(self.host().refuse(receiving::refusal(limit)).into())
    }

    /// `burst` is the options of a handler of bursts.
    #[napi(catch_unwind)]
    pub fn route(
        &self,
        pattern: String,
        handler: u32,
        is_inline: bool,
        burst: Option<String>,
    ) -> Js {
        let route = || {
            let mode = match burst {
                Some(json) => {
                    Mode::Burst(Burst::read(receiving::given(&json)?, Spelling::JavaScript)?)
                }
                None if is_inline => Mode::Inline,
                None => Mode::Single,
            };
            // Any function may return a promise, and none holds a thread of its own.
            let (handler, is_async) = (handler as usize, true);
            self.host().route(
                &pattern,
                Route {
                    handler,
                    is_async,
                    mode,
                },
            )
        };
        Js(route().into())
    }

    /// Answers with a response, an attempt that must run first, or what to do about its secrets.
    #[napi(catch_unwind)]
    #[allow(
        clippy::too_many_arguments,
        reason = "an object costs a call for each field"
    )]
    pub fn admit(
        &self,
        call: f64,
        body: &[u8],
        fields: Text,
        method: Text,
        url: Option<String>,
        tenant: Option<Text>,
        waited_ms: Option<f64>,
        traceparent: Option<String>,
    ) -> Answer {
        let request = Request {
            method: &method,
            url: url.as_deref(),
            headers: &Fields::new(self.host().intake().verifier().scheme(), &fields),
            body,
        };
        match self
            .host()
            .admit_for(receiving::addressee(tenant.as_deref(), waited_ms), &request)
        {
            Ok(Admission::Answered(response)) => now(response),
            Ok(Admission::Admitted(mut pending)) => {
                traceparent.inspect(|traceparent| pending.set_traceparent(traceparent));
                self.advance(call, pending)
            }
            Err(lookup) => now(lookup),
        }
    }

    #[napi(catch_unwind)]
    pub fn supply(&self, tenant: Option<String>, asked: f64, text: String, has_failed: bool) {
        let call = LookupCall {
            tenant,
            asked: asked as u64,
        };
        self.host()
            .supply(&call, receiving::found(&text, has_failed));
    }

    /// Posts the reason under `call` whenever an attempt's handler is told to stop.
    #[napi(catch_unwind)]
    pub fn watch(&self, call: f64, ticket: f64) {
        let mailbox = Arc::downgrade(&self.mailbox);
        let Some(context) = self.mailbox.context(ticket) else {
            return;
        };
        context.on_cancel(move |reason| {
            mailbox
                .upgrade()
                .inspect(|mailbox| mailbox.post(call, reason.as_str()));
        });
    }

    /// Ends an attempt. If it ran inside a request, the answer is that request's next attempt or its
    /// response. If a worker ran it, the answer is a report or null.
    #[napi(catch_unwind)]
    pub fn finish(
        &self,
        call: f64,
        ticket: f64,
        status: i32,
        text: Option<String>,
        body: Option<&[u8]>,
        seconds: Option<f64>,
    ) -> Answer {
        let Some(Held::Attempt(attempt)) = self.mailbox.take(ticket) else {
            return now(());
        };
        match attempt.finish(receiving::outcome(status, text, body, seconds)) {
            Finished::Reported(report) => now(report),
            Finished::Continued(pending) => self.advance(call, pending),
        }
    }

    #[napi(catch_unwind)]
    pub fn close(&self, call: f64) {
        let endpoint = self.host().clone();
        self.mailbox
            .post_from_thread(call, move || endpoint.close());
    }

    /// Answers with a ticket, or the name of the state that the key is in. `callers` are the tickets of
    /// the attempts whose handlers may be making the call.
    #[napi(catch_unwind)]
    pub fn claim(&self, call: f64, key: String, callers: Vec<f64>) {
        let answer = self.answering(call, |mailbox, claimed: Result<Claimed, _>| {
            claimed.map(|claimed| match claimed {
                Claimed::Yours(claim) => Value::from(mailbox.hold(Held::Claim(claim))),
                other => other.state().into(),
            })
        });
        let callers = callers
            .into_iter()
            .filter_map(|ticket| self.mailbox.context(ticket));
        self.host().claim_then(&key, callers.collect(), answer);
    }

    #[napi(catch_unwind)]
    pub fn end_claim(&self, call: f64, ticket: f64, completed: bool) -> Answer {
        let Some(Held::Claim(claim)) = self.mailbox.take(ticket) else {
            return now(false);
        };
        claim.end_then(completed, self.answering(call, |_, ended| ended));
        LATER
    }
}

impl Endpoint {
    pub(crate) fn inbox(&self) -> Option<&host::Inbox> {
        match &self.kind {
            Kind::Receiver(_) => None,
            Kind::Inbox(inbox) => Some(inbox),
        }
    }

    pub(crate) fn host(&self) -> &host::Endpoint {
        match &self.kind {
            Kind::Receiver(receiver) => receiver,
            Kind::Inbox(inbox) => inbox,
        }
    }

    fn advance(&self, call: f64, pending: Pending) -> Answer {
        if pending.is_instant() {
            return now(step(&self.mailbox, pending.advance()));
        }
        pending.advance_then(self.answering(call, step));
        LATER
    }

    /// A callback for the core that posts what `convert` makes of its argument.
    pub(crate) fn answering<T, R: Into<Value>, F: FnOnce(&Mailbox, T) -> R + Send>(
        &self,
        call: f64,
        convert: F,
    ) -> impl FnOnce(T) + Send + use<T, R, F> {
        let mailbox = self.mailbox.clone();
        move |result| {
            mailbox.post(call, convert(&mailbox, result));
        }
    }
}

/// Stops the workers, since Node can terminate a worker thread while its inbox is still running.
impl Drop for Endpoint {
    fn drop(&mut self) {
        self.inbox().inspect(|inbox| inbox.stop());
    }
}

fn step(mailbox: &Mailbox, step: Step) -> Value {
    match step {
        Step::Done(response) => response.into(),
        Step::Run(attempt) => hold(mailbox, attempt),
    }
}

/// Keeps an attempt in the mailbox, and describes it for JavaScript, with the ticket that names it.
pub(crate) fn hold(mailbox: &Mailbox, attempt: Attempt) -> Value {
    let (handler, number) = (attempt.handler(), attempt.context().attempt());
    let (event, rest) = (Value::from(&**attempt.event()), &attempt.events()[1..]);
    let rest = (!rest.is_empty()).then(|| Value::list(rest.iter().map(|event| &**event)));
    record! { ticket: mailbox.hold(Held::Attempt(attempt)), handler: handler, number: number, event: event, rest: rest }
}
