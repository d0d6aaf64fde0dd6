//! Claims on keys that the application chooses, to do its own work once.

use std::{
    fmt, mem, process,
    sync::{Arc, Mutex},
    time::Instant,
};

use super::{Context, Endpoint};
use crate::{
    queue::{Lease, Queue, Timer},
    receiving::{AttemptError, Report},
    store::{Action, Answer, Op, StoreError, Token, lock},
};

/// What became of an attempt to claim a key.
#[derive(Debug)]
#[must_use]
pub enum Claimed {
    /// The key is yours: do the work, then complete or release it.
    Yours(Claim),
    /// Someone else holds it, and may yet fail.
    InProgress,
    /// It was completed within the retention time.
    Finished,
}

impl Claimed {
    /// Its name in Python and JavaScript.
    pub fn state(&self) -> &'static str {
        match self {
            Self::Yours(_) => "claimed",
            Self::InProgress => "in_progress",
            Self::Finished => "finished",
        }
    }
}

/// A claimed key. It is kept for as long as a handler's event would be, and dropping it releases it.
#[must_use]
pub struct Claim {
    held: Arc<Mutex<Option<Held>>>,
    pid: u32,
}

struct Held {
    request: Request,
    _lease: Arc<Lease>,
    _deadline: Timer,
}

/// One call of `claim`.
struct Request {
    queue: Arc<Queue>,
    key: String,
    token: Token,
    since: Instant,
    /// The attempts whose events wait for the key to be finished.
    callers: Vec<Context>,
}

impl Endpoint {
    /// Claims any text as a key, apart from the events' keys but in the same namespace. It blocks.
    ///
    /// When a handler calls this, the key is its tenant's own, and its event is complete only once the key is.
    pub fn claim(&self, key: &str) -> Result<Claimed, StoreError> {
        self.claim_for(key, Vec::from_iter(Context::current()))
    }

    /// Like [`claim`](Self::claim), for a host that keeps track of which handler is calling. If it cannot
    /// tell, `callers` are all that it might be, and they must have one tenant.
    pub fn claim_for(&self, key: &str, callers: Vec<Context>) -> Result<Claimed, StoreError> {
        let (request, op) = self.request(key, callers)?;
        request.answered(self.store().execute(vec![op]))
    }

    /// Like [`claim_for`](Self::claim_for), without blocking.
    pub fn claim_then(
        &self,
        key: &str,
        callers: Vec<Context>,
        done: impl FnOnce(Result<Claimed, StoreError>) + Send + 'static,
    ) {
        match self.request(key, callers) {
            Ok((request, op)) => {
                let answered = move |answers| done(request.answered(answers));
                self.store().execute_then(vec![op], answered);
            }
            Err(error) => done(Err(error)),
        }
    }

    fn request(&self, key: &str, mut callers: Vec<Context>) -> Result<(Request, Op), StoreError> {
        self.check_open()?;
        let (queue, token) = (self.queue().clone(), Token::random());
        callers.retain(|context| context.belongs_to(&queue));
        let tenant = callers.first().and_then(Context::tenant);
        let op = self.intake().claim_op(tenant, key, token);
        callers
            .iter()
            .for_each(|context| context.open_claim(&op.key));
        let request = Request {
            since: queue.store.now(),
            queue,
            key: op.key.clone(),
            token,
            callers,
        };
        Ok((request, op))
    }
}

impl Request {
    fn answered(self, mut answers: Vec<Answer>) -> Result<Claimed, StoreError> {
        match answers.pop() {
            Some(Answer::Applied) => Ok(Claimed::Yours(self.hold())),
            Some(Answer::Duplicate) => {
                self.finished();
                Ok(Claimed::Finished)
            }
            Some(Answer::Failed(error)) => Err(error),
            _ => Ok(Claimed::InProgress),
        }
    }

    fn hold(self) -> Claim {
        let held = Arc::<Mutex<Option<Held>>>::default();
        let (late, timeout) = (held.clone(), self.queue.options.handler_timeout);
        let mut place = lock(&held);
        let abandon = move || give_up(&late, AttemptError::timeout(timeout));
        *place = Some(Held {
            _lease: Lease::keep(&self.queue, self.token, vec![self.key.clone()], self.since),
            _deadline: Timer::after(&self.queue.store, 2 * timeout, abandon),
            request: self,
        });
        drop(place);
        let pid = process::id();
        Claim { held, pid }
    }

    fn finished(&self) {
        self.callers
            .iter()
            .for_each(|context| context.close_claim(&self.key));
    }

    fn last_op(&self, completed: bool) -> Op {
        let (token, retention) = (self.token, self.queue.options.retention);
        let action = match completed {
            true => Action::Complete { token, retention },
            false => Action::Release { token },
        };
        self.queue.op(&self.key, action)
    }

    fn ended(self, completed: bool, mut answers: Vec<Answer>) -> Result<bool, StoreError> {
        let answer = answers.pop();
        if let Some(Answer::Failed(error)) = answer {
            self.queue.settle(self.last_op(completed).repeated(), None);
            return Err(error);
        }
        let is_applied = answer == Some(Answer::Applied);
        if completed && is_applied {
            self.finished();
        }
        Ok(is_applied)
    }
}

impl Claim {
    /// Records the work as done. It blocks. False if the claim was lost, in which case nothing changes.
    /// After an error the core keeps trying in the background.
    pub fn complete(self) -> Result<bool, StoreError> {
        self.end(true)
    }

    /// Gives the key up, so that the work can be tried again. Otherwise like [`complete`](Self::complete).
    pub fn release(self) -> Result<bool, StoreError> {
        self.end(false)
    }

    /// [`complete`](Self::complete) or [`release`](Self::release).
    pub fn end(self, completed: bool) -> Result<bool, StoreError> {
        let Some(request) = self.take() else {
            return Ok(false);
        };
        let answers = request
            .queue
            .store
            .execute(vec![request.last_op(completed)]);
        request.ended(completed, answers)
    }

    /// Like [`end`](Self::end), without blocking.
    pub fn end_then(
        self,
        completed: bool,
        done: impl FnOnce(Result<bool, StoreError>) + Send + 'static,
    ) {
        let Some(request) = self.take() else {
            return done(Ok(false));
        };
        let (store, op) = (request.queue.store.clone(), request.last_op(completed));
        store.execute_then(vec![op], move |answers| {
            done(request.ended(completed, answers))
        });
    }

    /// `None` once it has been given up, and in a forked child.
    fn take(&self) -> Option<Request> {
        let held = (self.pid == process::id()).then(|| lock(&self.held).take())??;
        Some(held.request)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        match self.pid == process::id() {
            true => give_up(&self.held, AttemptError::interrupted()),
            false => mem::forget(self.held.clone()),
        }
    }
}

fn give_up(held: &Mutex<Option<Held>>, error: AttemptError) {
    let held = lock(held).take();
    if let Some(Held { request, .. }) = held {
        request.queue.settle_soon(request.last_op(false));
        request
            .queue
            .report(Report::failed(None, error, 1, None, false));
    }
}

impl fmt::Debug for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Claim")
    }
}
