//! One request's way through a receiver: claim its events, run each, then complete or release them.
//!
//! A batch of any size needs two exchanges with the store.

use std::{
    collections::{HashSet, VecDeque},
    mem,
    sync::Arc,
    time::Duration,
};

use super::{
    AttemptError, Disposition, Intake, Outcome, Report, Response, Throttle, acknowledgement,
    intake::Genuine,
};
use crate::{
    Event, Reply, Scheme,
    reply::is_sendable,
    store::{Action, Answer, Op, Token},
};

/// What a [`Delivery`] needs next.
#[derive(Debug)]
pub enum Need {
    /// Perform these in one commit, then call [`Delivery::stored`].
    Store(Vec<Op>),
    /// Run this handler, then call [`Delivery::handled`].
    Handler {
        /// The number given to [`Intake::route`].
        handler: usize,
        /// The event to give it.
        event: Arc<Event>,
    },
    /// Call [`Delivery::into_response`].
    Nothing,
}

/// A verified request whose events are handled one after another. It does no I/O itself.
#[derive(Debug)]
pub struct Delivery {
    scheme: Scheme,
    scope: Arc<str>,
    pub(super) token: Token,
    lease: Duration,
    retention: Duration,
    handler_timeout: Duration,
    stage: Stage,
    /// The events whose handlers have yet to end.
    events: VecDeque<Routed>,
    /// The completions and releases of the others.
    outcomes: Vec<(Op, Arc<Event>)>,
    /// How many of those [`Self::new_outcomes`] has given.
    sent_early: usize,
    unsettled: Vec<Op>,
    disposition: Disposition,
    acknowledgement: Option<Reply>,
    /// A handler's own.
    reply: Option<Reply>,
    pub(super) reports: Vec<Report>,
    throttle: (Arc<Throttle>, u64),
}

#[derive(Debug)]
struct Routed {
    event: Arc<Event>,
    key: String,
    handler: usize,
}

#[derive(Debug, PartialEq)]
enum Stage {
    Claim,
    Run,
    /// The first event's handler has returned without seeing these keys of its own finished.
    CheckClaims(Vec<String>),
}

impl Delivery {
    /// `received` is in Unix microseconds.
    pub(super) fn new(intake: &Intake, genuine: Genuine, received: u64, token: Token) -> Self {
        let (mut events, mut reports) = (VecDeque::new(), Vec::new());
        let (mut keys, is_batch) = (HashSet::new(), genuine.events.len() > 1);
        for event in genuine.events {
            let event = Arc::new(event.received(received));
            let key = event.dedup_key();
            match intake.routes.find(&event) {
                Some(_) if is_batch && !keys.insert(key.clone()) => {}
                Some(route) => events.push_back(Routed {
                    event,
                    key,
                    handler: route.handler,
                }),
                None => reports.push(Report::unhandled(event)),
            }
        }
        let options = intake.options();
        Self {
            scheme: intake.verifier().scheme().clone(),
            scope: intake.scope.clone(),
            token,
            lease: options.lease,
            retention: options.retention,
            handler_timeout: options.handler_timeout,
            stage: Stage::Claim,
            events,
            outcomes: Vec::new(),
            sent_early: 0,
            unsettled: Vec::new(),
            disposition: Disposition::Unhandled,
            acknowledgement: genuine.acknowledgement,
            reply: None,
            reports,
            throttle: (intake.throttle.clone(), received / 1_000_000),
        }
    }

    /// What to do next. Asking changes nothing.
    pub fn need(&self) -> Need {
        let (token, lease) = (self.token, self.lease);
        Need::Store(match (self.events.front(), &self.stage) {
            (None, _) if self.outcomes.is_empty() => return Need::Nothing,
            (None, _) => self.outcomes.iter().map(|(op, _)| op.clone()).collect(),
            (Some(_), Stage::Claim) => self.for_each_event(&Action::Claim { token, lease }),
            (Some(_), Stage::CheckClaims(keys)) => {
                let probe = |key| Op::new(&self.scope, key, Action::probe(token));
                keys.iter().map(probe).collect()
            }
            (Some(Routed { event, handler, .. }), Stage::Run) => {
                let (handler, event) = (*handler, event.clone());
                return Need::Handler { handler, event };
            }
        })
    }

    /// The operations that renew the claims that are still needed, the running handler's first. If that
    /// one answers [`Answer::Stale`], cancel the handler.
    pub fn renewals(&self) -> Vec<Op> {
        let (token, lease) = (self.token, self.lease);
        self.for_each_event(&Action::Renew { token, lease })
    }

    /// The outcomes since the last call. Storing them while the next handlers run keeps a crash from
    /// repeating them. Their answers can be ignored, since they are all sent again at the end.
    pub fn new_outcomes(&mut self) -> Vec<Op> {
        let new = &mut self.outcomes[self.sent_early..];
        let ops = Vec::from_iter(new.iter().map(|(op, _)| op.clone()));
        new.iter_mut().for_each(|(op, _)| op.is_repeat = true);
        self.sent_early = self.outcomes.len();
        ops
    }

    /// Takes the answers to [`Need::Store`]. For an outage, give [`Answer::Failed`] for each.
    pub fn stored(&mut self, answers: Vec<Answer>) {
        let failure = answers.iter().find_map(|answer| match answer {
            Answer::Failed(error) => Some(error.clone()),
            _ => None,
        });
        let event = self.events.front().map(|first| first.event.clone());
        match mem::replace(&mut self.stage, Stage::Run) {
            _ if event.is_none() => self.settled(answers),
            Stage::Claim => self.claimed(answers),
            Stage::CheckClaims(_) if answers.iter().all(|answer| *answer == Answer::Duplicate) => {
                self.end_event(None);
            }
            Stage::CheckClaims(_) => {
                self.end_event(Some((Disposition::InProgress, AttemptError::open_claim())))
            }
            Stage::Run => {}
        }
        self.reports
            .extend(failure.map(|error| Report::store(error, event)));
    }

    /// Takes the outcome of [`Need::Handler`]. `open_claims` are the keys of the [`Intake::claim_op`]s
    /// that the handler made and did not see finished: its event is complete only if they are by now.
    pub fn handled(&mut self, outcome: Outcome, open_claims: Vec<String>) {
        let Some(current) = self.events.front().filter(|_| self.stage == Stage::Run) else {
            return;
        };
        let error = match outcome {
            Outcome::Done => None,
            Outcome::Failed(message) => Some(AttemptError::thrown(&message)),
            Outcome::Retry(_, reason) => {
                let error = AttemptError::retry_requested(&reason);
                return self.end_event(Some((Disposition::InProgress, error)));
            }
            // With nowhere to keep a dead event, all that is left is to stop the provider's retries.
            Outcome::GaveUp(reason) => {
                let (event, error) = (current.event.clone(), AttemptError::gave_up(&reason));
                self.reports
                    .push(Report::failed(Some(event), error, 1, None, false));
                return self.end_event(None);
            }
            Outcome::Stopped => Some(AttemptError::interrupted()),
            Outcome::TimedOut => Some(AttemptError::timeout(self.handler_timeout)),
            Outcome::LeaseLost(error) => {
                let lost = self.events.pop_front().map(|lost| lost.event);
                self.reports
                    .push(Report::lease_lost(lost).ending_in(&error));
                return self.note(Disposition::InProgress);
            }
            Outcome::Reply(Reply { status, .. }) if !(200..600).contains(&status) => Some(
                AttemptError::thrown(&format!("{status} is not a status to reply with")),
            ),
            Outcome::Reply(reply) if !reply.content_type.as_deref().is_none_or(is_sendable) => {
                Some(AttemptError::thrown(
                    "the reply's content type is not printable ASCII",
                ))
            }
            Outcome::Reply(Reply {
                status: 200,
                content_type: None,
                body,
            }) if body.is_empty() => None,
            Outcome::Reply(mut reply) => {
                acknowledgement::fill_content_type(current.event.scheme(), &mut reply);
                let status = self.reply.insert(reply).status;
                (status >= 400).then(|| AttemptError::thrown(&format!("it replied {status}")))
            }
        };
        match error {
            None if !open_claims.is_empty() => self.stage = Stage::CheckClaims(open_claims),
            error => self.end_event(error.map(|error| (Disposition::Failed, error))),
        }
    }

    /// The outcomes that met an outage. The response need not wait for them, since a retry would repeat
    /// work that is done, but the host must go on trying to store them.
    pub fn take_unsettled(&mut self) -> Vec<Op> {
        mem::take(&mut self.unsettled)
    }

    /// The answer to the request. While events remain, it asks for the request to be sent again.
    pub fn into_response(mut self) -> Response {
        if !self.events.is_empty() {
            self.note(Disposition::Unavailable);
        }
        let mut response = Response::settled(self.disposition, &self.scheme, self.acknowledgement);
        // One event's 200 must not acknowledge a batch in which another failed.
        let succeeded = response.status() < 400;
        if let Some(reply) = self.reply.filter(|reply| succeeded || reply.status >= 400) {
            response.reply = reply;
        }
        let (throttle, now) = self.throttle;
        response.reports = Vec::from_iter(
            self.reports
                .into_iter()
                .map(|report| throttle.apply(report, now)),
        );
        response
    }

    /// Gives up before any event is claimed, since the store has just failed.
    #[cfg(not(target_family = "wasm"))]
    pub(super) fn abandon(&mut self, error: crate::StoreError) {
        self.events.clear();
        self.note(Disposition::Unavailable);
        self.reports.push(Report::store(error, None));
    }

    /// The keys of the events whose handlers have yet to end.
    pub(super) fn keys(&self) -> impl Iterator<Item = &String> {
        self.events.iter().map(|routed| &routed.key)
    }

    fn claimed(&mut self, answers: Vec<Answer>) {
        let (asked, mut answers) = (mem::take(&mut self.events), answers.into_iter());
        for routed in asked {
            match answers.next() {
                Some(Answer::Applied) => self.events.push_back(routed),
                Some(Answer::Duplicate) => self.note(Disposition::Duplicate),
                Some(Answer::Failed(_)) | None => self.note(Disposition::Unavailable),
                Some(_) => self.note(Disposition::InProgress),
            }
        }
    }

    fn end_event(&mut self, failure: Option<(Disposition, AttemptError)>) {
        let Some(Routed { event, key, .. }) = self.events.pop_front() else {
            return;
        };
        let (token, retention) = (self.token, self.retention);
        let (disposition, action) = match failure {
            None => (Disposition::Handled, Action::Complete { token, retention }),
            Some((disposition, error)) => {
                self.reports
                    .push(Report::failed(Some(event.clone()), error, 1, None, false));
                (disposition, Action::Release { token })
            }
        };
        self.note(disposition);
        self.outcomes
            .push((Op::new(&self.scope, key, action), event));
    }

    fn settled(&mut self, answers: Vec<Answer>) {
        self.sent_early = 0;
        for ((op, event), answer) in mem::take(&mut self.outcomes).into_iter().zip(answers) {
            if op.lost_its_lease(&answer) {
                self.reports.push(Report::lease_lost(Some(event)));
            } else if matches!(answer, Answer::Failed(_)) {
                self.unsettled.push(op.repeated());
            }
        }
    }

    pub(super) fn note(&mut self, disposition: Disposition) {
        self.disposition = self.disposition.max(disposition);
    }

    fn for_each_event(&self, action: &Action) -> Vec<Op> {
        self.keys()
            .map(|key| Op::new(&self.scope, key, action.clone()))
            .collect()
    }
}
