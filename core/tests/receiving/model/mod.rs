//! Random operations on each store agree with a simple model, in their answers, order and limits.

mod reference;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use hookseal::store::{
    Action, Answer, ConversationId, DueLane, History, Memory, Op, Record, Row, State, Store, Take,
    Token, sql,
};

use self::reference::{Expected, Model, Stored};
use crate::support::*;

on_every_store!(
    store_agrees_with_the_model,
    conversations_agree_with_the_model
);

const LANES: [&str; 3] = ["", "a", "a b"];

/// `kinds` up to 4 gives a receiver's actions alone, and from 15 up gives conversations and bursts.
fn random_op(
    random: &mut fastrand::Rng,
    scope: &Arc<str>,
    model: &Model,
    step: usize,
    kinds: u8,
) -> Op {
    // Keys retire, since one that is finished for an hour has nothing more to show.
    let (mut key, mut token) = (
        (step / 5 + random.usize(..8)).to_string(),
        Token::new(random.u64(..2)),
    );
    let kind = random.u8(..kinds);
    let held = Vec::from_iter(
        model
            .events
            .values()
            .filter_map(|event| Some((&event.key, event.holder?))),
    );
    let stored = Vec::from_iter(model.events.keys());
    if let Some((its_key, holder)) = random
        .choice(held)
        .filter(|_| random.u8(..4) > 0 && !(4..10).contains(&kind))
    {
        (key, token) = (its_key.clone(), holder);
    } else if let Some(its_key) = random.choice(stored).filter(|_| (8..10).contains(&kind)) {
        key = its_key.clone();
    }
    let any = (kinds >= 15 && random.u8(..8) > 0)
        .then(|| ConversationId::new(scope, None, &(step / 150 + random.usize(..2)).to_string()));
    let conversation = model
        .events
        .get(&key)
        .map_or(any, |event| event.conversation);
    let time = random
        .choice([Duration::ZERO, Duration::ZERO, HOUR])
        .unwrap();
    let entry = vec![random.u8(..); random.usize(..3)].into();
    let lane = String::from(random.choice(LANES).unwrap());
    let history = Arc::new(History {
        retention: time,
        time: time * u32::from(random.bool()),
        keeps_body: random.bool(),
        notes: step.to_string(),
        steps: vec![1],
    });
    let state = model.events.get(&key).map(|event| event.state);
    let action = match kind {
        0 => Action::Claim { token, lease: time },
        1 => Action::Renew { token, lease: time },
        2 if kinds > 4 && (state.is_some() || random.u8(..8) == 0) => {
            Action::Finish { token, history }
        }
        2 => Action::Complete {
            token,
            retention: time,
        },
        3 => Action::Release { token },
        4..8 => Action::Accept(Arc::new(Record {
            lane,
            envelope: vec![random.u8(..); 10],
            body: vec![random.u8(..); random.choice([0, 90, 40_000]).unwrap()],
        })),
        8 => Action::Replay {
            from: state.filter(|_| random.u8(..8) > 0).unwrap_or(State::Dead),
            lane,
            entry,
        },
        9 => Action::Discard { history },
        10 => Action::RecordStep {
            token,
            entry: vec![random.u8(..); 2].into(),
        },
        11..14 => {
            let state = random
                .choice([&State::UNFINISHED[..], &[State::Pending; 2]].concat())
                .unwrap();
            // Any poll of a shared server would forget an unhandled event whose time is up.
            // And one that leaves its line must not fall due in the same instant as the next.
            let holds = random.u8(..3) > 0;
            let must_wait = state == State::Unhandled || !holds && conversation.is_some();
            let delay = if must_wait { HOUR } else { time };
            Action::Reschedule {
                token,
                lane,
                state,
                delay,
                error: String::new(),
                attempted: random.bool(),
                holds,
                notes: step.to_string(),
            }
        }
        14 => Action::ListWaiting {
            limit: random.u32(1..4),
        },
        15 => Action::Disband { token },
        _ => {
            let parked = model
                .parked(conversation)
                .into_iter()
                .filter(|event| event.leader.is_none());
            let keys = parked
                .map(|event| event.key)
                .chain([key.clone(), "unknown".into()]);
            Action::Gather {
                token,
                keys: keys.filter(|_| random.u8(..3) > 0).collect(),
            }
        }
    };
    let is_claim = matches!(action, Action::Claim { .. } | Action::Release { .. });
    let op = Op::new(scope, key, action).within(conversation.filter(|_| !is_claim));
    Op {
        terms: vec![random.i64(..), 1],
        ..op
    }
}

fn random_take(random: &mut fastrand::Rng, scope: &Arc<str>) -> Op {
    let take = Take {
        token: Token::new(random.u64(..)),
        lease: HOUR,
        lane: random.choice(LANES).unwrap().into(),
        max: random.u32(1..5),
        max_bytes: random
            .choice([1, 100, 101, 50_000, 1 << 20, 1 << 20])
            .unwrap(),
        due_from: 0,
        lapsed: random.bool(),
        ahead: random.u8(..4) == 0,
    };
    Op::new(scope, "", Action::Take(Arc::new(take)))
}

#[track_caller]
fn assert_agree(answer: Answer, expected: &Expected, context: &str) {
    match (answer, expected) {
        (Answer::HandedOver { lane, .. }, _) => {
            assert_eq!(&Expected::HandedOver(lane), expected, "{context}")
        }
        (Answer::Waiting(events), _) => {
            let events = events.into_iter().map(|event| (event.key, event.has_begun));
            assert_eq!(&Expected::Waiting(events.collect()), expected, "{context}");
        }
        (Answer::Events(rows), Expected::Events(events)) => {
            let seen = |row: Row| {
                let progress = (row.attempts, row.interrupted, row.notes, row.steps);
                (
                    row.key,
                    progress,
                    row.conversation,
                    row.is_aside,
                    row.leader,
                    row.record,
                )
            };
            let meant = |it: Stored| {
                let is_aside = it.conversation.is_some() && it.place == reference::Place::Outside;
                let progress = (it.attempts, it.interrupted, it.notes, it.steps);
                (
                    it.key,
                    progress,
                    it.conversation,
                    is_aside,
                    it.leader,
                    it.record,
                )
            };
            let meant = Vec::from_iter(events.iter().cloned().map(meant));
            assert_eq!(
                Vec::from_iter(rows.into_iter().map(seen)),
                meant,
                "{context}"
            );
        }
        (answer, _) => assert_eq!(&Expected::Plain(answer), expected, "{context}"),
    }
}

/// Gives all that the model expected, so that a test can see what it has covered.
fn compare(
    place: &Place,
    steps: usize,
    most_in_commit: usize,
    kinds: u8,
) -> Vec<(Action, Expected)> {
    let (store, scope) = (Store::open(&place.url).unwrap(), place.scope());
    let (mut random, mut model, mut history) =
        (fastrand::Rng::with_seed(3), Model::default(), Vec::new());
    for step in 0..steps {
        let count = random.usize(1..=most_in_commit);
        let mut ops =
            Vec::from_iter((0..count).map(|_| random_op(&mut random, &scope, &model, step, kinds)));
        if step % 4 == 0
            && !matches!(
                ops[0].action,
                Action::ListWaiting { .. } | Action::Gather { .. }
            )
        {
            let take = random_take(&mut random, &scope);
            ops.extend([take.clone(), take.repeated()]);
        }
        for (op, answer) in ops.iter().zip(store.execute(ops.clone())) {
            let expected = model.apply(op);
            assert_agree(answer, &expected, &format!("step {step}: {op:?}"));
            history.push((op.action.clone(), expected));
        }
        if step % 20 == 0 {
            assert_same_overview(&store, &scope, &model);
        }
    }
    history
}

fn store_agrees_with_the_model(place: &Place) {
    let history = compare(place, 800, 5, 14);
    assert!(
        history
            .iter()
            .any(|(_, it)| matches!(it, Expected::Events(events) if events.len() == 4))
    );
}

/// A store may reorder the operations of one commit that are on different keys, so these go singly.
fn conversations_agree_with_the_model(place: &Place) {
    let history = compare(place, 3000, 1, 19);
    let count = |is_meant: fn(&(Action, Expected)) -> bool| {
        history.iter().filter(|it| is_meant(it)).count()
    };
    assert!(count(|it| matches!(it.1, Expected::HandedOver(_))) > 20);
    assert!(
        count(|it| matches!(
            it,
            (
                Action::Replay {
                    from: State::Done,
                    ..
                },
                Expected::Plain(Answer::Applied)
            )
        )) > 10
    );
    assert!(
        count(
            |it| matches!(it, (Action::Gather { .. }, Expected::Events(events)) if events.len() > 1)
        ) > 20
    );
    assert!(
        count(|it| matches!(
            it,
            (Action::Disband { .. }, Expected::Plain(Answer::Applied))
        )) > 10
    );
}

fn assert_same_overview(store: &Store, scope: &str, model: &Model) {
    let counts = store.scope(scope).counts().unwrap();
    let count = |state| model.events.values().filter(|it| it.state == state).count() as u64;
    assert_eq!(
        [
            counts.pending,
            counts.running,
            counts.dead,
            counts.unhandled
        ],
        State::UNFINISHED.map(count)
    );

    for state in State::ALL {
        let listed = store.scope(scope).list(state, usize::MAX).unwrap();
        let listed = Vec::from_iter(listed.into_iter().map(|entry| (entry.key, entry.attempts)));
        let meant = model.in_order(|event| event.state == state).into_iter();
        assert_eq!(
            listed,
            Vec::from_iter(meant.map(|event| (event.key, event.attempts))),
            "{state}"
        );
    }

    let Answer::Due {
        lanes: mut polled, ..
    } = store.execute(vec![Op::global(Action::POLL)]).remove(0)
    else {
        panic!("the poll failed");
    };
    polled.retain(|due| due.scope == scope);
    polled.iter_mut().for_each(|due| due.since = 0);
    polled.sort();
    let lanes = model.due().map(|event| DueLane {
        scope: scope.into(),
        lane: event.record.lane.clone(),
        lapsed: event.state == State::Running,
        since: 0,
    });
    assert_eq!(polled, Vec::from_iter(BTreeSet::from_iter(lanes)));
}

fn claims_agree_with_the_model(mut execute: impl FnMut(&Op) -> Answer) {
    let (mut random, mut model) = (fastrand::Rng::with_seed(4), Model::default());
    for step in 0..3000 {
        let op = random_op(&mut random, &"daval:".into(), &model, step / 10, 4);
        assert_agree(
            execute(&op),
            &model.apply(&op),
            &format!("step {step}: {op:?}"),
        );
    }
}

#[test]
fn receivers_memory_agrees_with_the_model() {
    let mut memory = Memory::open("memory:").unwrap();
    claims_agree_with_the_model(|op| memory.execute(op, 0));
}

/// Runs a batch as a D1 host does, where every number is bound as a double.
fn d1_batch(db: &rusqlite::Connection, statements: Vec<sql::Statement>) -> Vec<String> {
    let mut values = Vec::new();
    for statement in statements {
        let parameters = statement
            .parameters
            .into_iter()
            .map(|parameter| match parameter {
                sql::Value::Integer(number) => rusqlite::types::Value::Real(number as f64),
                sql::Value::Text(text) => rusqlite::types::Value::Text(text),
            });
        let mut prepared = db.prepare_cached(statement.sql).unwrap();
        let rows = prepared.query_map(rusqlite::params_from_iter(parameters), |row| {
            row.get::<_, String>("value")
        });
        values.extend(rows.unwrap().map(Result::unwrap));
    }
    values
}

#[test]
fn d1_statements_agree_with_the_model() {
    let db = rusqlite::Connection::open_in_memory().unwrap();
    sql::check_setup(&d1_batch(&db, sql::setup())).unwrap();
    claims_agree_with_the_model(|op| {
        let ops = std::slice::from_ref(op);
        sql::answers(ops, &d1_batch(&db, sql::statements(ops))).remove(0)
    });
}
