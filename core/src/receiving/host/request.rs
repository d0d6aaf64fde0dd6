//! A request's way to its response: an inbox stores its events, and then those that are to be handled
//! inside the request are claimed, run and settled.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use super::{Attempt, Context, Endpoint, Finished};
use crate::{
    Event, Headers,
    queue::{AttemptOwner, Envelope, Lease, Queue, Timeout},
    receiving::{
        Addressee, Admission, AttemptError, Credentials, Delivery, Disposition, Lookup, LookupCall,
        LookupError, Mode, Need, Outcome, Report, ReportKind, Request, Response,
    },
    store::{Action, Answer, Op, StoreError, Token, unix_micros},
};

/// A verified request that has no response yet.
pub struct Pending(Box<Progress>);

/// Where a request has got to.
pub enum Step {
    /// An event is claimed; run its handler.
    Run(Attempt),
    /// Send this.
    Done(Response),
}

struct Progress {
    /// The operations that store an inbox's events, until they are answered.
    arrivals: Vec<Op>,
    delivery: Delivery,
    queue: Arc<Queue>,
    admitted: Instant,
    /// From the first handler on, for all the events that were claimed.
    lease: Option<Arc<Lease>>,
}

struct Running {
    request: Pending,
    event: Arc<Event>,
    /// Set by whichever comes first: the handler's end, or twice its timeout.
    is_over: Arc<AtomicBool>,
    _timeout: Timeout,
}

impl Endpoint {
    /// Verifies a request and copies its events. It never waits.
    pub fn admit<H: Headers + ?Sized>(&self, request: &Request<'_, H>) -> Admission<Pending> {
        self.admit_for(Addressee::default(), request)
            .unwrap_or_else(|_| Admission::Answered(self.lacks_lookup()))
    }

    /// Like [`admit`](Self::admit), where secrets are looked up. After a [`Lookup`], call it again.
    pub fn admit_for<H: Headers + ?Sized>(
        &self,
        addressee: Addressee<'_>,
        request: &Request<'_, H>,
    ) -> Result<Admission<Pending>, Lookup> {
        let (intake, received) = (self.intake(), unix_micros().unsigned_abs());
        let mut genuine = match intake.verify(addressee, request, received / 1000)? {
            Admission::Admitted(genuine) => genuine,
            Admission::Answered(response) => {
                return Ok(Admission::Answered(self.counted(response)));
            }
        };
        let is_inline = |event: &Event| {
            intake
                .routes
                .find(event)
                .is_some_and(|route| route.mode == Mode::Inline)
        };
        let queued = genuine
            .events
            .extract_if(.., |event| self.is_inbox() && !is_inline(event));
        let accept = |event: Event| {
            let (key, envelope, body) = event.into_parts();
            envelope.accept(&intake.scope, key, body)
        };
        let arrivals: Result<_, StoreError> = self
            .check_open()
            .and_then(|()| queued.map(accept).collect());
        Ok(match arrivals {
            Err(error) => Admission::Answered(self.counted(self.unavailable(error))),
            Ok(arrivals) => Admission::Admitted(Pending(Box::new(Progress {
                arrivals,
                delivery: Delivery::new(intake, genuine, received, Token::random()),
                queue: self.queue().clone(),
                admitted: self.store().now(),
                lease: None,
            }))),
        })
    }

    /// Takes what a [`Lookup::Call`] gave. `None` means that there is no such tenant.
    pub fn supply(&self, call: &LookupCall, found: Result<Option<Credentials>, LookupError>) {
        self.intake()
            .supply(call, found, unix_micros().unsigned_abs() / 1000);
    }
}

impl Pending {
    /// Gives the events that it is about to store this `traceparent` header, so that their handlers can
    /// join the trace of the request.
    pub fn set_traceparent(&mut self, traceparent: &str) {
        for op in &mut self.0.arrivals {
            if let Action::Accept(record) = &mut op.action {
                Envelope::set_traceparent(Arc::make_mut(record), traceparent);
            }
        }
    }

    /// Blocks until a handler must run or the response is ready.
    pub fn advance(mut self) -> Step {
        loop {
            match self.need() {
                Need::Store(ops) => self.stored(self.0.queue.store.execute(ops)),
                Need::Handler { handler, event } => return Step::Run(self.run(handler, event)),
                Need::Nothing => return Step::Done(self.respond()),
            }
        }
    }

    /// Like [`advance`](Self::advance), without blocking.
    pub fn advance_then(mut self, done: impl FnOnce(Step) + Send + 'static) {
        match self.need() {
            Need::Store(ops) if !self.0.queue.store.is_instant() => {
                let store = self.0.queue.store.clone();
                store.execute_then(ops, move |answers| {
                    self.stored(answers);
                    self.advance_then(done);
                });
            }
            _ => done(self.advance()),
        }
    }

    /// Whether [`advance`](Self::advance) will not wait for I/O.
    pub fn is_instant(&self) -> bool {
        self.0.queue.store.is_instant()
            || self.0.arrivals.is_empty() && !matches!(self.0.delivery.need(), Need::Store(_))
    }

    /// Whether a handler may yet run inside this request.
    pub fn has_handlers(&self) -> bool {
        self.0.delivery.keys().next().is_some()
    }

    fn need(&self) -> Need {
        match self.0.arrivals.is_empty() {
            true => self.0.delivery.need(),
            false => Need::Store(self.0.arrivals.clone()),
        }
    }

    fn stored(&mut self, answers: Vec<Answer>) {
        let Progress {
            arrivals,
            delivery,
            queue,
            ..
        } = &mut *self.0;
        if arrivals.is_empty() {
            return delivery.stored(answers);
        }
        // A duplicate too may be new, if the answer to its first commit was lost.
        queue.accepted(&std::mem::take(arrivals));
        for answer in answers {
            delivery.note(match answer {
                Answer::Applied => Disposition::Accepted,
                Answer::Duplicate => Disposition::Duplicate,
                Answer::Failed(error) => return delivery.abandon(error),
                // A receiver holds the event, and would drop it if its handler failed.
                _ => Disposition::InProgress,
            });
        }
    }

    fn run(mut self, handler: usize, event: Arc<Event>) -> Attempt {
        let Progress {
            delivery,
            queue,
            admitted,
            lease,
            ..
        } = &mut *self.0;
        let (queue, token) = (queue.clone(), delivery.token);
        let earlier = delivery.new_outcomes();
        if !earlier.is_empty() {
            queue.store.execute_then(earlier, drop);
        }
        let keep = || Lease::keep(&queue, token, delivery.keys().cloned().collect(), *admitted);
        let lease = lease.get_or_insert_with(keep).clone();
        let context = Context::in_request(&queue, &event);
        lease.watch(event.dedup_key(), &context);
        let is_over = Arc::<AtomicBool>::default();
        let late = (is_over.clone(), queue.clone(), event.clone());
        let abandon = move || {
            let (is_over, queue, event) = late;
            if !is_over.swap(true, Relaxed) {
                let error = AttemptError::timeout(queue.options.handler_timeout);
                release(&queue, token, event, error);
            }
        };
        let running = Running {
            request: self,
            event: event.clone(),
            is_over,
            _timeout: Timeout::start(&queue, &context, abandon),
        };
        Attempt::new(queue, handler, vec![event], context, running)
    }

    fn respond(self) -> Response {
        let Progress {
            mut delivery,
            queue,
            admitted,
            ..
        } = *self.0;
        for op in delivery.take_unsettled() {
            queue.settle(op, None);
        }
        let mut response = delivery.into_response();
        queue.count_request(
            &response,
            Some(queue.store.now().saturating_duration_since(admitted)),
        );
        response.reports.extend(queue.take_reports());
        response
    }
}

impl AttemptOwner for Running {
    fn finish(mut self: Box<Self>, outcome: Outcome, open_claims: Vec<String>) -> Finished {
        let (was_abandoned, delivery) = (
            self.is_over.swap(true, Relaxed),
            &mut self.request.0.delivery,
        );
        delivery.handled(outcome, open_claims);
        if was_abandoned {
            // That failure has been reported.
            let is_ours = |report: &mut Report| {
                let event = report.event.as_ref();
                matches!(report.kind, ReportKind::Failed { .. })
                    && event.is_some_and(|event| Arc::ptr_eq(event, &self.event))
            };
            delivery.reports.pop_if(is_ours);
        }
        Finished::Continued(self.request)
    }

    fn interrupt(self: Box<Self>) {
        let Progress {
            delivery, queue, ..
        } = &*self.request.0;
        let token = delivery.token;
        for key in delivery.keys().skip(1) {
            queue.settle_soon(queue.op(key, Action::Release { token }));
        }
        if !self.is_over.swap(true, Relaxed) {
            release(
                queue,
                token,
                self.event.clone(),
                AttemptError::interrupted(),
            );
        }
    }
}

/// Gives a claim up in the background, where no response can wait for it.
fn release(queue: &Arc<Queue>, token: Token, event: Arc<Event>, error: AttemptError) {
    queue.settle_soon(queue.op(event.dedup_key(), Action::Release { token }));
    queue.report(Report::failed(Some(event), error, 1, None, false));
}
