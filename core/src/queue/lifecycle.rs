//! An event from the start of its attempt to its outcome.
//!
//! An event whose last attempt was interrupted may be what killed the process. After a few such attempts
//! it is a *suspect*, and only so many suspects may run at once.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use super::{
    Attempt, AttemptOwner, Context, Finished, Lease, Queue, Timeout, Timer, admission::Ready,
    places::Places, steps::Steps, taken::Taken,
};
use crate::{
    Event,
    receiving::{AttemptError, Options, Outcome, Report, Route},
    store::{Action, Answer, LONGEST, Op, Token, lock},
    unique,
};

/// An event may be interrupted this often, as by deployments, before it becomes a suspect.
const INNOCENT_CRASHES: u32 = 2;
/// How long a suspect waits for others to finish, and an event for a claim that another holds.
const SHORT_WAIT: Duration = Duration::from_millis(250);

/// An event that this process holds. Its handler's end and its timeout race to take it out of its
/// [`Shared`], and the winner decides its outcome.
struct Held {
    queue: Arc<Queue>,
    event: Arc<Event>,
    taken: Taken,
    context: Context,
    _lease: Arc<Lease>,
    _timeout: Timeout,
    /// Set if the handler has returned while a key that it tried to claim is unfinished. The event then
    /// keeps its slot, and the timer checks the key again.
    waiting: Option<(Option<Timer>, Slot)>,
}

type Shared = Arc<Mutex<Option<Held>>>;

/// A place among the running handlers.
struct Slot {
    queue: Arc<Queue>,
    number: u64,
    route: Route,
    lane: String,
    bytes: usize,
    is_suspect: bool,
}

struct Running {
    held: Shared,
    event: Arc<Event>,
    slot: Slot,
}

impl Queue {
    /// Starts an attempt. Otherwise it gives the operation that puts the event back.
    pub(super) fn start_attempt(self: &Arc<Self>, ready: Ready) -> Result<Attempt, Box<Op>> {
        let (key, token) = (ready.taken.row.key.clone(), ready.taken.token);
        let lease = Lease::keep(self, token, vec![key.clone()], ready.taken.since);
        let Some(slot) = self.occupy(&lease, &ready) else {
            let wait = SHORT_WAIT.min(self.options.lease / 2);
            return Err(ready.taken.put_back(self, wait).into());
        };
        let Ready {
            taken,
            route,
            events,
            journal,
            ..
        } = ready;
        let steps = Steps::new(self.clone(), key.clone(), token, journal);
        let context = Context::new(taken.row.attempts, self, &events[0], Some(steps));
        lease.watch(key, &context);
        let (held, event) = (Shared::default(), events[0].clone());
        let (late, number, mut place) = (held.clone(), slot.number, lock(&held));
        *place = Some(Held {
            _timeout: Timeout::start(self, &context, move || abandon(&late, number)),
            _lease: lease,
            queue: self.clone(),
            event: event.clone(),
            taken,
            context: context.clone(),
            waiting: None,
        });
        drop(place);
        Ok(Attempt::new(
            self.clone(),
            route.handler,
            events,
            context,
            Running { held, event, slot },
        ))
    }

    /// Gives the event a slot, unless it is a suspect and too many of those are running.
    fn occupy(self: &Arc<Self>, lease: &Arc<Lease>, ready: &Ready) -> Option<Slot> {
        let Ready {
            taken: Taken { row, .. },
            route,
            bytes,
            ..
        } = ready;
        let most_suspects =
            most_suspects(&self.options, route, row.attempts).filter(|_| row.interrupted);
        let mut state = self.state();
        if most_suspects.is_some_and(|most| state.suspects >= most) {
            return None;
        }
        state.started_attempts += 1;
        let (number, is_suspect) = (state.started_attempts, most_suspects.is_some());
        state.running.insert(number, Arc::downgrade(lease));
        state.suspects += usize::from(is_suspect);
        state.places.occupy(route, &row.record.lane);
        state.places.bytes += bytes;
        Some(Slot {
            queue: self.clone(),
            number,
            route: *route,
            lane: row.record.lane.clone(),
            bytes: *bytes,
            is_suspect,
        })
    }
}

/// An event that kills its process takes those that run beside it along. So with each further crash half
/// as many interrupted events run at once, and each has its last attempt alone. `None` means no limit.
fn most_suspects(options: &Options, route: &Route, attempt: u32) -> Option<usize> {
    if attempt >= options.max_attempts {
        return Some(1);
    }
    let halvings = attempt.saturating_sub(INNOCENT_CRASHES + 1);
    (halvings > 0).then(|| {
        Places::budget(options, route)
            .unbounded_shr(halvings)
            .max(1)
    })
}

/// The wait before a retry doubles with each attempt. Up to a fifth is taken off at random, so that events
/// which failed together are not retried together.
fn backoff(options: &Options, attempt: u32) -> Duration {
    let doubled = options
        .retry_delay
        .saturating_mul(2_u32.saturating_pow(attempt - 1));
    let delay = doubled.min(options.max_retry_delay.max(options.retry_delay));
    delay - delay / 1000 * (unique::number() % 200) as u32
}

/// When an event that has failed is tried again, if it has attempts left.
#[derive(Clone, Copy)]
enum Next {
    AfterBackoff,
    After(Duration),
    Never,
}

impl AttemptOwner for Running {
    fn finish(self: Box<Self>, outcome: Outcome, open_claims: Vec<String>) -> Finished {
        let Self { held, event, slot } = *self;
        let timeout = slot.queue.options.handler_timeout;
        let error = match outcome {
            Outcome::Done | Outcome::Reply(_) => None,
            Outcome::Failed(message) => Some((AttemptError::thrown(&message), Next::AfterBackoff)),
            Outcome::Retry(after, reason) => Some((
                AttemptError::retry_requested(&reason),
                after.map_or(Next::AfterBackoff, Next::After),
            )),
            Outcome::GaveUp(reason) => Some((AttemptError::gave_up(&reason), Next::Never)),
            Outcome::TimedOut => Some((AttemptError::timeout(timeout), Next::AfterBackoff)),
            Outcome::Stopped => {
                take(&held).into_iter().for_each(Held::hand_back);
                return Finished::Reported(None);
            }
            Outcome::LeaseLost(error) => {
                take(&held).inspect(Held::store_steps);
                return Finished::Reported(Some(Report::lease_lost(Some(event)).ending_in(&error)));
            }
        };
        let mut place = lock(&held);
        if let (Some(waiting), None, false) = (&mut *place, &error, open_claims.is_empty()) {
            waiting.waiting = Some((None, slot));
            drop(place);
            check_claims(held, open_claims);
            return Finished::Reported(None);
        }
        let taken = place.take();
        drop(place);
        // The slot is dropped last, so the outcome is stored before an event is taken in its place.
        Finished::Reported(match (taken, error) {
            (Some(held), Some((error, next))) => Some(held.fail(error, next)),
            (Some(held), None) => {
                held.complete();
                None
            }
            (None, None) => Some(Report::lease_lost(Some(event))),
            // It was reported when it was abandoned.
            (None, Some(_)) => None,
        })
    }

    fn interrupt(self: Box<Self>) {
        if let Some(held) = take(&self.held) {
            held.fail_and_report(AttemptError::interrupted());
        }
    }
}

fn take(shared: &Shared) -> Option<Held> {
    lock(shared).take()
}

/// Fails an attempt at twice the handler timeout. The handler keeps its slot until it really ends.
fn abandon(shared: &Shared, number: u64) {
    if let Some(held) = take(shared) {
        let mut state = held.queue.state();
        if state.running.contains_key(&number) {
            state.abandoned.insert(number);
        }
        drop(state);
        let error = AttemptError::timeout(held.queue.options.handler_timeout);
        held.fail_and_report(error);
    }
}

/// A handler that finds a key claimed skips its work, trusting the holder to do it. So its event is
/// complete only once every such key is, and is tried again if one turns out to have no holder.
fn check_claims(shared: Shared, keys: Vec<String>) {
    let Some(queue) = lock(&shared).as_ref().map(|held| held.queue.clone()) else {
        return;
    };
    let ops = keys
        .iter()
        .map(|key| queue.op(key, Action::probe(Token::random())));
    queue.store.execute_then(ops.collect(), move |answers| {
        if answers.contains(&Answer::Applied) {
            take(&shared)
                .into_iter()
                .for_each(|held| held.fail_and_report(AttemptError::open_claim()));
        } else if answers.iter().all(|answer| *answer == Answer::Duplicate) {
            take(&shared).into_iter().for_each(Held::complete);
        } else if let Some(Held {
            queue,
            waiting: Some((timer, _)),
            ..
        }) = &mut *lock(&shared)
        {
            let shared = shared.clone();
            *timer = Some(Timer::after(&queue.store, SHORT_WAIT, move || {
                check_claims(shared, keys)
            }));
        }
    });
}

impl Held {
    fn complete(self) {
        let Self { queue, taken, .. } = &self;
        self.context.steps().map(Steps::end);
        if taken.row.conversation.is_some() {
            // The next of its conversation is most likely in the same lane, and can be taken in the
            // very exchange that lets it go.
            queue
                .state()
                .worker
                .notice(queue, &taken.row.record.lane, Duration::ZERO);
        }
        let steps = self.context.steps().map(Steps::outline).unwrap_or_default();
        queue.settle(taken.finish(queue, steps), Some(self.event.clone()));
    }

    fn fail(mut self, error: AttemptError, next: Next) -> Report {
        let (options, attempt) = (&self.queue.options, self.taken.row.attempts);
        self.store_steps();
        let (error, next) = match self.context.steps().and_then(Steps::in_doubt) {
            Some(step) => (
                AttemptError::step_in_doubt(&step, &error.message),
                Next::Never,
            ),
            None => (error, next),
        };
        let retry_in = match next {
            _ if attempt >= options.max_attempts => None,
            Next::AfterBackoff => Some(backoff(options, attempt)),
            Next::After(delay) => Some(delay.min(LONGEST)),
            Next::Never => None,
        };
        self.queue
            .settle(self.taken.fail(&self.queue, &error.message, retry_in), None);
        Report::failed(
            Some(self.event),
            error,
            attempt,
            retry_in,
            retry_in.is_none(),
        )
    }

    fn fail_and_report(self, error: AttemptError) {
        let queue = self.queue.clone();
        queue.report(self.fail(error, Next::AfterBackoff));
    }

    /// Leaves the event to the next worker at once, with no attempt used.
    fn hand_back(self) {
        self.store_steps();
        self.queue
            .settle(self.taken.put_back(&self.queue, Duration::ZERO), None);
    }

    /// A handler that was cancelled may not have waited for its last step to be stored.
    fn store_steps(&self) {
        let unconfirmed = self.context.steps().into_iter().flat_map(Steps::end);
        unconfirmed.for_each(|op| self.queue.settle(op, None));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let is_started = self.queue.update(|state| {
            state.running.remove(&self.number);
            state.abandoned.remove(&self.number);
            state.suspects -= usize::from(self.is_suspect);
            state.places.vacate(&self.route, &self.lane, 1);
            state.places.bytes -= self.bytes;
            state.host.is_some()
        });
        if is_started {
            self.queue.dispatcher().wake(&self.queue.store);
        }
    }
}
