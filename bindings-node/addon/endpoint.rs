//! Receivers and inboxes. A method that takes a `call` gives either its answer or, if that must be
//! waited for, undefined; the mailbox then brings the answer under that number.

use std::sync::Arc;
use std::time::Duration;

use hookseal::receiving::host::{self, Claimed, Step};
use hookseal::receiving::{Admission, Delivery, Request};
use hookseal::store::{Counts, Entry, Scope, State};
use hookseal::{ConfigError, Event};
use hookseal_js::{Fields, Settings, Value, receiving, record};
use napi::bindgen_prelude::Either;
use napi_derive::napi;

use crate::convert::{Js, Text};
use crate::mailbox::{Held, Listener, Mailbox};

type Answer = Either<Js, ()>;
const LATER: Answer = Either::B(());

fn now(answer: impl Into<Value>) -> Answer {
    Either::A(Js(answer.into()))
}

#[napi]
pub struct Endpoint {
    kind: Kind,
    mailbox: Arc<Mailbox>,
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
            receiving::options(&options)?,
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

#[napi(catch_unwind)]
pub fn refusal(limit: Option<f64>) -> Js {
    Js(receiving::refusal(limit))
}

#[napi]
impl Endpoint {
    #[napi(catch_unwind)]
    pub fn timings(&self) -> Js {
        Js(receiving::timings(self.host().intake()))
    }

    #[napi(catch_unwind)]
    pub fn route(&self, pattern: String, handler: u32) -> Js {
        Js(self
            .host()
            .intake()
            .route(&pattern, handler as usize)
            .into())
    }

    /// Answers with a response or, from a receiver, a task.
    #[napi(catch_unwind)]
    pub fn admit(
        &self,
        call: f64,
        body: &[u8],
        fields: Text,
        method: Text,
        url: Option<String>,
    ) -> Answer {
        let request = Request {
            method: &method,
            url: url.as_deref(),
            headers: &Fields::new(self.host().intake().verifier().scheme(), &fields),
            body,
        };
        match &self.kind {
            Kind::Receiver(receiver) => match receiver.admit(&request) {
                Admission::Answered(response) => now(response),
                Admission::Admitted(delivery) => self.advance(call, receiver, delivery),
            },
            Kind::Inbox(inbox) => match inbox.admit(&request) {
                Admission::Answered(response) => now(response),
                Admission::Admitted(arrival) if inbox.store().is_instant() => {
                    now(inbox.accept(arrival))
                }
                Admission::Admitted(arrival) => {
                    inbox.accept_then(arrival, self.answering(call, |_, response| response));
                    LATER
                }
            },
        }
    }

    /// Ends a task. A receiver answers as `admit` does, and an inbox with a report or null.
    #[napi(catch_unwind)]
    pub fn finish(
        &self,
        call: f64,
        ticket: f64,
        status: i32,
        text: Option<String>,
        body: Option<&[u8]>,
    ) -> Answer {
        let outcome = receiving::outcome(status, text, body);
        match (self.mailbox.take(ticket), &self.kind) {
            (Some(Held::Run(run)), Kind::Receiver(receiver)) => {
                self.advance(call, receiver, run.finish(outcome))
            }
            (Some(Held::Job(job)), _) => now(job.finish(outcome)),
            _ => now(()),
        }
    }

    /// Posts work under `call` until the inbox is stopped, then null.
    #[napi(catch_unwind)]
    pub fn start(&self, call: f64) {
        let Kind::Inbox(inbox) = &self.kind else {
            return;
        };
        inbox.start();
        let (inbox, mailbox) = (inbox.clone(), self.mailbox.clone());
        self.mailbox.post_from_thread(call, move || {
            while let Some(work) = inbox.next(usize::MAX) {
                let tasks = work.jobs.into_iter().map(|job| {
                    let (handler, attempt, event) =
                        (job.handler(), job.attempt(), job.event().clone());
                    task(mailbox.hold(Held::Job(job)), handler, attempt, &event)
                });
                let work =
                    record! { tasks: Value::list(tasks), reports: Value::list(work.reports) };
                if !mailbox.post(call, work) {
                    inbox.stop();
                }
            }
        });
    }

    /// Answers once the running handlers have finished, or the time is up.
    #[napi(catch_unwind)]
    pub fn stop(&self, call: f64, timeout_ms: u32) {
        let Kind::Inbox(inbox) = &self.kind else {
            return;
        };
        inbox.stop();
        let inbox = inbox.clone();
        self.mailbox.post_from_thread(call, move || {
            let drained = inbox.drain(Duration::from_millis(timeout_ms.into()));
            record! { drained: drained, reports: Value::list(inbox.reports()) }
        });
    }

    /// Answers with a ticket, or the name of the state that the key is in.
    #[napi(catch_unwind)]
    pub fn claim(&self, call: f64, key: String) {
        let answer = self.answering(call, |mailbox, claimed: Result<Claimed, _>| {
            claimed.map(|claimed| match claimed {
                Claimed::Yours(claim) => Value::from(mailbox.hold(Held::Claim(claim))),
                Claimed::InProgress => "in_progress".into(),
                Claimed::Finished => "finished".into(),
            })
        });
        self.host().claim_then(&key, answer);
    }

    #[napi(catch_unwind)]
    pub fn end_claim(&self, call: f64, ticket: f64, completed: bool) -> Answer {
        let Some(Held::Claim(claim)) = self.mailbox.take(ticket) else {
            return now(false);
        };
        let answer = self.answering(call, |_, ended| ended);
        match completed {
            true => claim.complete_then(answer),
            false => claim.release_then(answer),
        }
        LATER
    }

    #[napi(catch_unwind)]
    pub fn counts(&self, call: f64) {
        self.inspect(call, |events| events.counts().map(counts));
    }

    #[napi(catch_unwind)]
    pub fn list(&self, call: f64, state: Option<String>, limit: f64) {
        self.inspect(call, move |events| {
            let state = state.map(|state| state.parse()).transpose();
            state.map(|state| {
                let entries = events.list(state, limit as usize);
                entries.map(|entries| Value::list(entries.into_iter().map(entry)))
            })
        });
    }

    #[napi(catch_unwind)]
    pub fn show(&self, call: f64, key: String) {
        self.inspect(call, move |events| {
            events.show(&key).map(|found| found.map(entry))
        });
    }

    #[napi(catch_unwind)]
    pub fn replay(&self, call: f64, key: String) {
        self.inspect(call, move |events| events.replay(&key));
    }

    #[napi(catch_unwind)]
    pub fn replay_all(&self, call: f64, state: String) {
        self.inspect(call, move |events| {
            state.parse::<State>().map(|state| events.replay_all(state))
        });
    }

    #[napi(catch_unwind)]
    pub fn discard(&self, call: f64, key: String) {
        self.inspect(call, move |events| events.discard(&key));
    }
}

impl Endpoint {
    fn host(&self) -> &host::Endpoint {
        match &self.kind {
            Kind::Receiver(receiver) => receiver,
            Kind::Inbox(inbox) => inbox,
        }
    }

    fn advance(&self, call: f64, receiver: &host::Receiver, delivery: Delivery) -> Answer {
        if receiver.store().is_instant() {
            return now(step(&self.mailbox, receiver.advance(delivery)));
        }
        receiver.advance_then(delivery, self.answering(call, step));
        LATER
    }

    /// A callback for the core that posts what `convert` makes of its argument.
    fn answering<T, R: Into<Value>, F: FnOnce(&Mailbox, T) -> R + Send>(
        &self,
        call: f64,
        convert: F,
    ) -> impl FnOnce(T) + Send + use<T, R, F> {
        let mailbox = self.mailbox.clone();
        move |result| {
            mailbox.post(call, convert(&mailbox, result));
        }
    }

    fn inspect<R: Into<Value>>(&self, call: f64, work: impl FnOnce(Scope) -> R + Send + 'static) {
        let events = self.host().events();
        self.mailbox.post_from_thread(call, move || work(events));
    }
}

/// A worker thread of Node's can be terminated while its inbox runs.
impl Drop for Endpoint {
    fn drop(&mut self) {
        if let Kind::Inbox(inbox) = &self.kind {
            inbox.stop();
        }
    }
}

fn step(mailbox: &Mailbox, step: Step) -> Value {
    match step {
        Step::Done(response) => response.into(),
        Step::Run(run) => {
            let (handler, event) = (run.handler(), run.event().clone());
            task(mailbox.hold(Held::Run(run)), handler, 1, &event)
        }
    }
}

fn task(ticket: u64, handler: usize, attempt: u32, event: &Event) -> Value {
    record! { ticket: ticket, handler: handler, attempt: attempt, event: event }
}

fn counts(counts: Counts) -> Value {
    record! {
        pending: counts.pending,
        running: counts.running,
        dead: counts.dead,
        unhandled: counts.unhandled,
        oldestAgeSeconds: counts.oldest_age.map(|age| age.as_secs_f64()),
    }
}

fn entry(entry: Entry) -> Value {
    record! {
        key: entry.key,
        id: entry.id,
        type: entry.event_type,
        state: entry.state.as_str(),
        attempts: entry.attempts,
        receivedAtMs: entry.received_at_ms,
        nextAttemptAtMs: entry.next_attempt_at_ms,
        error: entry.error,
        body: entry.body,
    }
}
