//! Claims on keys that the application chooses, to do its own work once.

use std::fmt;

use super::{
    Endpoint,
    endpoint::{new_token, only},
    keeper::{Held, Keeper, Lease},
};
use crate::store::{Action, Answer, Op, StoreError, Token};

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

/// A claimed key. It is renewed until the handler timeout; dropping it releases it.
#[must_use]
pub struct Claim(Lease);

impl Endpoint {
    /// Claims any text as a key, apart from the events' keys but in the same namespace. It blocks.
    pub fn claim(&self, key: &str) -> Result<Claimed, StoreError> {
        let (op, token) = self.claim_op(key);
        let key = op.key.clone();
        self.claimed(key, token, only(self.store().execute(vec![op])))
    }

    /// Like [`claim`](Self::claim), without blocking.
    pub fn claim_then(
        &self,
        key: &str,
        done: impl FnOnce(Result<Claimed, StoreError>) + Send + 'static,
    ) {
        let (op, token) = self.claim_op(key);
        let (this, key) = (self.clone(), op.key.clone());
        self.store().execute_then(vec![op], move |answers| {
            done(this.claimed(key, token, only(answers)))
        });
    }

    fn claim_op(&self, key: &str) -> (Op, Token) {
        let token = new_token();
        (self.intake().claim_op(key, token), token)
    }

    fn claimed(&self, key: String, token: Token, answer: Answer) -> Result<Claimed, StoreError> {
        Ok(match answer {
            Answer::Applied => Claimed::Yours(Claim(self.keeper().hold(Held {
                key,
                token,
                event: None,
                attempt: None,
            }))),
            Answer::Duplicate => Claimed::Finished,
            Answer::Failed(error) => return Err(error),
            _ => Claimed::InProgress,
        })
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

    /// Like [`complete`](Self::complete), without blocking.
    pub fn complete_then(self, done: impl FnOnce(Result<bool, StoreError>) + Send + 'static) {
        self.end_then(true, done);
    }

    /// Like [`release`](Self::release), without blocking.
    pub fn release_then(self, done: impl FnOnce(Result<bool, StoreError>) + Send + 'static) {
        self.end_then(false, done);
    }

    fn end(mut self, completed: bool) -> Result<bool, StoreError> {
        let Some(op) = self.last_op(completed) else {
            return Ok(false);
        };
        let answer = only(self.0.keeper.store().execute(vec![op.clone()]));
        ended(&self.0.keeper, op, answer)
    }

    fn end_then(
        mut self,
        completed: bool,
        done: impl FnOnce(Result<bool, StoreError>) + Send + 'static,
    ) {
        let Some(op) = self.last_op(completed) else {
            return done(Ok(false));
        };
        let keeper = self.0.keeper.clone();
        let store = self.0.keeper.store();
        store.execute_then(vec![op.clone()], move |answers| {
            done(ended(&keeper, op, only(answers)))
        });
    }

    fn last_op(&mut self, completed: bool) -> Option<Op> {
        let Held { key, token, .. } = self.0.end()?;
        let retention = self.0.keeper.options.retention;
        let action = match completed {
            true => Action::Complete { token, retention },
            false => Action::Release { token },
        };
        Some(self.0.keeper.op(key, action))
    }
}

fn ended(keeper: &std::sync::Arc<Keeper>, op: Op, answer: Answer) -> Result<bool, StoreError> {
    match answer {
        Answer::Failed(error) => {
            keeper.settle(vec![(op, None)]);
            Err(error)
        }
        answer => Ok(answer == Answer::Applied),
    }
}

impl fmt::Debug for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Claim")
    }
}
