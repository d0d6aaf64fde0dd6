//! An inbox's leases, timeouts and claims. These tests move the clock, and keep the default times.

use std::{sync::Arc, time::Duration};

use hookseal::{
    Context,
    receiving::{
        Cancellation, Outcome,
        host::{Attempt, Claimed, Finished},
    },
    store::{Action, Answer, Op, Take, Token},
};

use hookseal::store::State;

use crate::support::*;

on_every_store!(
    slow_handler_keeps_its_lease_and_its_late_success_counts,
    hung_handler_is_failed_at_twice_its_timeout_and_keeps_its_place,
    events_that_two_crashes_interrupted_run_side_by_side,
    event_waits_for_a_key_that_another_holds,
);
on_stores!(
    [sqlite, redis, postgres],
    handler_that_lost_its_lease_is_cancelled
);

fn reported(attempt: Attempt, outcome: Outcome) -> Option<&'static str> {
    match attempt.finish(outcome) {
        Finished::Reported(report) => report.map(|report| report.code()),
        Finished::Continued(_) => panic!("it is an inbox's"),
    }
}

fn has_work_due(worker: &Worker, place: &Place) -> bool {
    let polled = worker.inbox.store().execute(vec![Op::global(Action::POLL)]);
    let [Answer::Due { lanes, .. }] = &polled[..] else {
        panic!("{polled:?}")
    };
    lanes.iter().any(|lane| *lane.scope == *place.scope())
}

fn slow_handler_keeps_its_lease_and_its_late_success_counts(place: &Place) {
    let worker = Worker::start(place, |_| ());
    worker.send("a");
    let attempt = worker.next();
    pass_seconds(worker.inbox.store(), 200);
    assert!(!attempt.context().is_cancelled() && !has_work_due(&worker, place));
    pass_seconds(worker.inbox.store(), 300);
    assert_eq!(
        attempt.context().cancellation(),
        Some(Cancellation::Timeout)
    );
    assert!(!has_work_due(&worker, place));

    worker.inbox.stop();
    assert!(!worker.inbox.wait_until_idle(Duration::ZERO));
    assert_eq!(reported(attempt, Outcome::Done), None);
    assert!(worker.inbox.wait_until_idle(PATIENCE));
    assert_eq!(state_of(&worker.inbox, "a"), Some(State::Done));
    assert!(!worker.has_next() && worker.reports.all().is_empty());
}

fn hung_handler_is_failed_at_twice_its_timeout_and_keeps_its_place(place: &Place) {
    let worker = Worker::start(place, |options| options.concurrency = 1);
    worker.send("a");
    let hung = worker.next();
    pass_seconds(worker.inbox.store(), 600);
    eventually(|| has_work_due(&worker, place));
    worker.reports.wait_for(1);
    assert_eq!(worker.reports.all(), ["handler_timeout"]);
    pass_seconds(worker.inbox.store(), 100);
    assert!(!worker.has_next());

    assert_eq!(reported(hung, Outcome::Failed("at last".into())), None);
    assert_eq!(worker.next().context().attempt(), 2);
}

fn handler_that_lost_its_lease_is_cancelled(place: &Place) {
    let frozen = Worker::start(place, |_| ());
    frozen.send("a");
    let first = frozen.next();
    let heir = Worker::start(&place.in_another_process(), |_| ());
    heir.inbox.store().advance_clock(Duration::from_secs(31));
    let second = heir.next();
    assert_eq!(second.context().attempt(), 2);

    pass_seconds(frozen.inbox.store(), 10);
    eventually(|| first.context().cancellation() == Some(Cancellation::LeaseLost));
    assert_eq!(
        reported(first, Outcome::Failed("cancelled".into())),
        Some("lease_lost")
    );
    assert_eq!(reported(second, Outcome::Done), None);
    eventually(|| state_of(&heir.inbox, "a") == Some(State::Done));
}

fn events_that_two_crashes_interrupted_run_side_by_side(place: &Place) {
    let worker = Worker::start(place, |options| options.concurrency = 20);
    worker.inbox.stop();
    (0..20).for_each(|id| worker.send(&id.to_string()));
    for crash in 0..2 {
        let take = Take {
            token: Token::new(crash),
            lease: Duration::from_secs(30),
            lane: "ping".into(),
            max: 20,
            max_bytes: u32::MAX,
            due_from: 0,
            lapsed: true,
            ahead: false,
        };
        worker.inbox.store().execute(vec![Op::new(
            &place.scope(),
            "",
            Action::Take(Arc::new(take)),
        )]);
        worker.inbox.store().advance_clock(Duration::from_secs(31));
    }
    let (sender, attempts) = std::sync::mpsc::channel();
    worker.inbox.start(move |work| {
        work.attempts
            .into_iter()
            .for_each(|it| drop(sender.send(it)))
    });
    let running = [(); 20].map(|()| attempts.recv_timeout(PATIENCE).unwrap());
    assert!(
        running
            .iter()
            .all(|attempt| attempt.context().attempt() == 3)
    );
}

/// The handler is the manual's: it does its work only if the key is its own.
fn event_waits_for_a_key_that_another_holds(place: &Place) {
    let (inbox, seen, failures) = (place.inbox(), Seen::default(), Seen::default());
    let Ok(Claimed::Yours(crashed)) = inbox.claim("welcome") else {
        panic!("it is free")
    };
    let (own, steps) = (inbox.clone(), seen.clone());
    let handler = move |_: &hookseal::Event| {
        steps.add(format!(
            "attempt {}",
            Context::current().ok_or("no context")?.attempt()
        ));
        if let Claimed::Yours(claim) = own.claim("welcome")? {
            steps.add("worked");
            claim.complete()?;
        }
        steps.add("returned");
        Ok(())
    };
    let _workers = inbox
        .on_failed(failures.codes())
        .on("*", handler)
        .unwrap()
        .start()
        .unwrap();
    ping("a").to_inbox(&inbox);
    seen.wait_for(2);
    pass_seconds(inbox.store(), 20);
    assert_eq!(inbox.events().counts().unwrap().running, 1);

    crashed.release().unwrap();
    wait_until_idle(&inbox);
    assert_eq!(
        seen.all(),
        ["attempt 1", "returned", "attempt 2", "worked", "returned"]
    );
    failures.wait_for(1);
    assert_eq!(failures.all(), ["claim_not_completed"]);
}
