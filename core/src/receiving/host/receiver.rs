//! A receiver's steps: the handler runs inside the request.

use std::{ops::Deref, sync::Arc};

use super::{
    Endpoint,
    endpoint::{new_token, only, unix_seconds},
    keeper::{Held, Lease},
};
use crate::{
    ConfigError, Event, Headers, Verifier,
    receiving::{Admission, Delivery, Need, Options, Outcome, Request, Response},
    store::{Action, Answer},
};

/// Claims each event, has the host run its handler, then completes or releases it.
#[derive(Clone, Debug)]
pub struct Receiver(Endpoint);

/// Where a delivery has got to.
pub enum Step {
    /// An event is claimed; run its handler.
    Run(Run),
    /// Send this.
    Done(Response),
}

/// A claimed event. Its lease is renewed until it is finished; dropping it releases the claim.
pub struct Run {
    handler: usize,
    event: Arc<Event>,
    delivery: Box<Delivery>,
    lease: Lease,
}

impl Receiver {
    /// Checks the store's URL and the options.
    pub fn new(verifier: Verifier, store: &str, options: Options) -> Result<Self, ConfigError> {
        Endpoint::new(verifier, store, options).map(Self)
    }

    /// Verifies a request and copies its events. It never waits.
    pub fn admit<H: Headers + ?Sized>(&self, request: &Request<'_, H>) -> Admission<Delivery> {
        self.intake().deliver(request, unix_seconds(), new_token())
    }

    /// Blocks until a handler must run or the response is ready.
    pub fn advance(&self, mut delivery: Delivery) -> Step {
        loop {
            match delivery.need() {
                Need::Store(op) => {
                    let answer = only(self.store().execute(vec![op]));
                    self.stored(&mut delivery, answer);
                }
                need => return self.step(delivery, need),
            }
        }
    }

    /// Like [`advance`](Self::advance), without blocking.
    pub fn advance_then(&self, mut delivery: Delivery, done: impl FnOnce(Step) + Send + 'static) {
        match delivery.need() {
            Need::Store(op) if !self.store().is_instant() => {
                let this = self.clone();
                self.store().execute_then(vec![op], move |answers| {
                    this.stored(&mut delivery, only(answers));
                    this.advance_then(delivery, done);
                });
            }
            _ => done(self.advance(delivery)),
        }
    }

    fn stored(&self, delivery: &mut Delivery, answer: Answer) {
        // The response need not wait out an outage, but the store must still learn the outcome.
        if let Answer::Failed(_) = answer
            && let Need::Store(op) = delivery.need()
            && !matches!(op.action, Action::Claim { .. })
        {
            self.keeper().settle(vec![(op, None)]);
        }
        delivery.stored(answer);
    }

    fn step(&self, delivery: Delivery, need: Need) -> Step {
        let Need::Handler { handler, event } = need else {
            let mut response = delivery.into_response();
            response.reports.extend(self.reports());
            return Step::Done(response);
        };
        let lease = self.keeper().hold(Held {
            key: event.dedup_key(),
            token: delivery.token,
            event: Some(event.clone()),
            attempt: None,
        });
        let delivery = Box::new(delivery);
        Step::Run(Run {
            handler,
            event,
            delivery,
            lease,
        })
    }
}

impl Deref for Receiver {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.0
    }
}

impl Run {
    /// The number given to `Intake::route`.
    pub fn handler(&self) -> usize {
        self.handler
    }

    /// The event to handle.
    pub fn event(&self) -> &Arc<Event> {
        &self.event
    }

    /// Takes the handler's outcome. It never waits: advance the delivery that it returns.
    pub fn finish(mut self, outcome: Outcome) -> Delivery {
        let timed_out = self.lease.end().is_none();
        let failed = matches!(outcome, Outcome::Failed(_) | Outcome::TimedOut);
        self.delivery.handled(outcome);
        if timed_out && failed {
            // The timeout was reported when it passed.
            self.delivery.reports.pop();
        }
        *self.delivery
    }
}
