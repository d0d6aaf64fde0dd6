//! Answers from other threads, and the work that JavaScript holds by ticket.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hookseal::receiving::host::{Claim, Job, Run};
use hookseal::store::StoreError;
use hookseal_js::Value;
use napi::Status;
use napi::bindgen_prelude::FnArgs;
use napi::threadsafe_function::{
    ThreadsafeFunction, ThreadsafeFunctionCallMode, UnknownReturnValue,
};

use crate::convert::Js;

type Letter = FnArgs<(f64, Js)>;

/// Takes a call's number and its answer. It does not keep the process alive.
pub(crate) type Listener =
    ThreadsafeFunction<Letter, UnknownReturnValue, Letter, Status, false, true>;

/// One queue into the event loop, which costs far less than a native promise for each call.
pub(crate) struct Mailbox {
    listener: Listener,
    held: Mutex<Tickets>,
}

#[derive(Default)]
struct Tickets {
    issued: u64,
    open: HashMap<u64, Held>,
}

pub(crate) enum Held {
    Run(Run),
    Job(Job),
    Claim(Claim),
}

impl Mailbox {
    pub(crate) fn new(listener: Listener) -> Arc<Self> {
        let held = Mutex::default();
        Arc::new(Self { listener, held })
    }

    /// False once JavaScript has shut down.
    pub(crate) fn post(&self, call: f64, answer: impl Into<Value>) -> bool {
        let letter = (call, Js(answer.into())).into();
        let mode = ThreadsafeFunctionCallMode::NonBlocking;
        self.listener.call(letter, mode) == Status::Ok
    }

    /// Answers from a new thread: a store that hangs must not tie up the pool that file and DNS
    /// calls share.
    pub(crate) fn post_from_thread<R: Into<Value>>(
        self: &Arc<Self>,
        call: f64,
        work: impl FnOnce() -> R + Send + 'static,
    ) {
        let this = self.clone();
        let thread = std::thread::Builder::new().name("hookseal-js".into());
        let started = thread.spawn(move || {
            let answer = catch_unwind(AssertUnwindSafe(work));
            this.post(
                call,
                answer.map_err(|_| StoreError::unavailable("an internal error")),
            );
        });
        if let Err(error) = started {
            self.post(call, StoreError::unavailable(error));
        }
    }

    pub(crate) fn hold(&self, held: Held) -> u64 {
        let mut tickets = self.tickets();
        tickets.issued += 1;
        let ticket = tickets.issued;
        tickets.open.insert(ticket, held);
        ticket
    }

    pub(crate) fn take(&self, ticket: f64) -> Option<Held> {
        self.tickets().open.remove(&(ticket as u64))
    }

    fn tickets(&self) -> MutexGuard<'_, Tickets> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
