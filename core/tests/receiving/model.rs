//! Random operations on each store agree with a simple model.
//!
//! A server's clock cannot be moved, so each time is either zero, which has already passed, or an hour.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use hookseal::store::{Action, Answer, Op, Record, State, Store, Token, sql};

use crate::support::*;

on_every_store!(store_agrees_with_the_model);

#[derive(Clone, Debug, PartialEq)]
enum Known {
    Claimed(Token),
    Finished,
    Stored(State, Option<Token>, u32),
}

/// Each key's standing, and whether its time has passed.
#[derive(Default)]
struct Model(BTreeMap<String, (Known, bool)>);

impl Model {
    fn apply(&mut self, op: &Op) -> Answer {
        use Known::{Claimed, Finished, Stored};
        let known = self.0.get(&op.key).cloned();
        let holds = |token| matches!(&known, Some((Claimed(held) | Stored(_, Some(held), _), _)) if held == token);
        let rests = matches!(known, Some((Stored(state, ..), _)) if state != State::Running);
        let next = match (&op.action, known.clone()) {
            (
                Action::Accept(_) | Action::Claim { .. },
                Some((Stored(..), _) | (Finished, false)),
            ) => {
                return Answer::Duplicate;
            }
            (Action::Claim { token, lease }, _) if holds(token) => {
                (Claimed(*token), lease.is_zero())
            }
            (Action::Accept(_) | Action::Claim { .. }, Some((Claimed(_), false))) => {
                return Answer::Busy;
            }
            (Action::Claim { token, lease }, _) => (Claimed(*token), lease.is_zero()),
            (Action::Accept(_), _) => (Stored(State::Pending, None, 0), true),
            (Action::Renew { token, lease }, Some((same, _))) if holds(token) => {
                (same, lease.is_zero())
            }
            (Action::Complete { token, retention }, _) if holds(token) => {
                (Finished, retention.is_zero())
            }
            (Action::Discard { retention }, _) if rests => (Finished, retention.is_zero()),
            (Action::Release { token }, Some((Claimed(_), _))) if holds(token) => (Finished, true),
            (
                Action::Shelve {
                    token,
                    state,
                    delay,
                    attempted,
                    ..
                },
                Some((Stored(.., attempts), _)),
            ) if holds(token) => (
                Stored(*state, None, attempts - u32::from(!attempted)),
                delay.is_zero(),
            ),
            (Action::Replay, _) if rests => (Stored(State::Pending, None, 0), true),
            _ => return Answer::Stale,
        };
        self.0.insert(op.key.clone(), next);
        Answer::Applied
    }

    fn take(&mut self, token: Token, lease: Duration) -> Vec<(String, State, u32)> {
        self.0
            .retain(|_, entry| !matches!(entry, (Known::Stored(State::Unhandled, ..), true)));
        let mut taken = Vec::new();
        for (key, entry) in &mut self.0 {
            if let (Known::Stored(state @ (State::Pending | State::Running), _, attempts), true) =
                *entry
            {
                taken.push((key.clone(), state, attempts));
                *entry = (
                    Known::Stored(State::Running, Some(token), attempts + 1),
                    lease.is_zero(),
                );
            }
        }
        taken
    }

    fn count(&self, wanted: State) -> u64 {
        let is_wanted =
            |known: &Known| matches!(known, Known::Stored(state, ..) if *state == wanted);
        self.0
            .values()
            .filter(|(known, _)| is_wanted(known))
            .count() as u64
    }
}

fn random_op(random: &mut fastrand::Rng, scope: &str, step: usize, kinds: u8) -> Op {
    let token = Token::new(random.u64(..2));
    let time = random.choice([Duration::ZERO, HOUR]).unwrap();
    let action = match random.u8(..kinds) {
        0 => Action::Claim { token, lease: time },
        1 => Action::Renew { token, lease: time },
        2 => Action::Complete {
            token,
            retention: time,
        },
        3 => Action::Release { token },
        4 | 5 => Action::Accept(Arc::new(Record::default())),
        6 => Action::Replay,
        7 => Action::Discard { retention: time },
        8 => Action::Take {
            token,
            lease: time,
            max: 1000,
        },
        _ => Action::Shelve {
            token,
            state: random.choice(State::ALL).unwrap(),
            delay: time,
            error: String::new(),
            attempted: random.bool(),
        },
    };
    // Keys retire, since one that is finished for an hour has nothing more to show.
    let key = (step / 15 + random.usize(..3)).to_string();
    Op {
        scope: scope.into(),
        key,
        action,
    }
}

fn store_agrees_with_the_model(place: &Place) {
    let (store, scope) = (
        Store::open(&place.url).unwrap(),
        format!("daval:{}", place.namespace),
    );
    let (mut random, mut model) = (fastrand::Rng::with_seed(3), Model::default());
    for step in 0..1000 {
        // A take ends its batch, because a store may move it there.
        let mut ops: Vec<_> = (0..random.usize(1..6))
            .map(|_| random_op(&mut random, &scope, step, 12))
            .collect();
        let take = ops
            .iter()
            .position(|op| matches!(op.action, Action::Take { .. }));
        ops.truncate(take.map_or(usize::MAX, |place| place + 1));
        for (op, answer) in ops.iter().zip(store.execute(ops.clone()).unwrap()) {
            if let (Action::Take { token, lease, .. }, Answer::Taken(rows)) = (&op.action, &answer)
            {
                let mut taken = Vec::from_iter(
                    rows.iter()
                        .map(|row| (row.key.clone(), row.state, row.attempts)),
                );
                taken.sort();
                assert_eq!(taken, model.take(*token, *lease), "step {step}");
            } else {
                assert_eq!(answer, model.apply(op), "step {step}: {op:?}");
            }
        }
        if step % 20 == 0 {
            let counts = store.scope(&scope).counts().unwrap();
            let counts = [
                counts.pending,
                counts.running,
                counts.dead,
                counts.unhandled,
            ];
            assert_eq!(
                counts,
                State::ALL.map(|state| model.count(state)),
                "step {step}"
            );
        }
    }
}

/// Runs a batch as a D1 host does, where every number is bound as a double.
fn d1_batch(db: &rusqlite::Connection, statements: Vec<sql::Statement>) -> Option<i64> {
    let mut value = None;
    for statement in statements {
        let parameters = statement
            .parameters
            .iter()
            .map(|parameter| match *parameter {
                sql::Value::Integer(number) => rusqlite::types::Value::Real(number as f64),
                sql::Value::Blob(bytes) => rusqlite::types::Value::Blob(bytes.into()),
            });
        let mut prepared = db.prepare_cached(statement.sql).unwrap();
        let rows = prepared.query_map(rusqlite::params_from_iter(parameters), |row| {
            row.get("value")
        });
        value = rows.unwrap().last().map(Result::unwrap);
    }
    value
}

#[test]
fn d1_statements_agree_with_the_model() {
    let db = rusqlite::Connection::open_in_memory().unwrap();
    sql::check_setup(d1_batch(&db, sql::setup())).unwrap();
    let (mut random, mut model) = (fastrand::Rng::with_seed(4), Model::default());
    for step in 0..3000 {
        let op = random_op(&mut random, "daval:", step, 4);
        let answer = sql::answer(&op, d1_batch(&db, sql::statements(&op)));
        assert_eq!(answer, model.apply(&op), "step {step}: {op:?}");
    }
}
