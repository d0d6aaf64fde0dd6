//! The inbox's contract, on every store.

use std::{sync::mpsc, time::Duration};

use hookseal::{
    receiving::{
        Admission, Disposition, Outcome, ReportKind, Request,
        host::{self, Finished},
    },
    store::{Action, Answer, Counts, Op, State, Store},
};

use crate::support::*;

on_every_store!(
    concurrent_copies_are_stored_and_run_once,
    event_comes_back_from_the_store_unchanged,
    failures_are_retried_then_dead_then_replayed,
    unhandled_event_is_kept_and_replayable,
    one_worker_runs_events_in_order,
    concurrency_is_bounded_and_stopping_is_graceful,
    long_lists_are_paged,
    replay_all_skips_none_while_others_change_the_list,
);
on_stores!(
    [sqlite, redis, postgres],
    workers_share_a_backlog_that_another_process_stored,
    tool_needs_no_secret
);

pub(crate) fn concurrent_copies_are_stored_and_run_once(place: &Place) {
    let (inbox, seen) = (place.inbox(), Seen::default());
    let _workers = inbox.on("*", seen.ids()).unwrap().start().unwrap();
    let other = if place.url == "memory:" {
        inbox.clone()
    } else {
        place.in_another_process().inbox()
    };
    let request = ping("a");
    let responses = together(64, |index| {
        [&inbox, &other][index % 2].handle(&request.body, &request.headers)
    });
    assert!(responses.iter().all(|response| response.status() == 200));
    let accepted = responses
        .iter()
        .filter(|each| each.disposition == Disposition::Accepted);
    assert_eq!(accepted.count(), 1);
    wait_until_idle(&inbox);
    assert_eq!(request.to_inbox(&inbox), 200);
    assert_eq!(inbox.events().counts(), Ok(Counts::default()));
    assert_eq!(seen.all(), ["a"]);
}

fn event_comes_back_from_the_store_unchanged(place: &Place) {
    let (inbox, (events, handled)) = (place.inbox(), mpsc::channel());
    let handler = move |event: &hookseal::Event| Ok(events.send(event.clone())?);
    let _workers = inbox.on("*", handler).unwrap().start().unwrap();
    let odd = serde_json::json!({"id": "'\0ñ\n".repeat(5000), "type": "\0", "createdAt": "2026"});
    let largest = vec![0xff; verifier().max_body_bytes()];
    for body in [odd.to_string().into_bytes(), Vec::new(), largest] {
        let request = Signed::new("daval", body);
        let sent = verifier()
            .verify(request.body.clone(), &request.headers)
            .unwrap();
        assert_eq!(request.to_inbox(&inbox), 200);
        let got = handled.recv_timeout(PATIENCE).unwrap();
        assert!(got.body() == sent.body() && got.id() == sent.id());
        assert_eq!(
            (got.event_type(), got.created_at()),
            (sent.event_type(), sent.created_at())
        );
        assert_eq!(
            (got.timestamp(), got.dedup_key()),
            (sent.timestamp(), sent.dedup_key())
        );
    }
}

fn failures_are_retried_then_dead_then_replayed(place: &Place) {
    let inbox = place.inbox_with(|options| options.max_attempts = 3);
    let (seen, (kinds, failures)) = (Seen::default(), mpsc::channel());
    inbox.on_failed(move |report| kinds.send(report.kind.clone()).unwrap());
    let handler = seen.ids_then(|run| {
        if run <= 3 {
            Err("two\nlines\0".into())
        } else {
            Ok(())
        }
    });
    let _workers = inbox.on("*", handler).unwrap().start().unwrap();
    assert_eq!(ping("a").to_inbox(&inbox), 200);
    for expected in [(1, false), (2, false), (3, true)] {
        let Ok(ReportKind::Failed { attempt, dead, .. }) = failures.recv_timeout(PATIENCE) else {
            panic!("no failure was reported");
        };
        assert_eq!((attempt, dead), expected);
    }
    wait_until_idle(&inbox);
    assert_eq!(ping("a").to_inbox(&inbox), 200);
    let dead = inbox
        .events()
        .list(Some(State::Dead), 10)
        .unwrap()
        .remove(0);
    assert_eq!(
        (dead.attempts, dead.error.as_deref()),
        (3, Some("two lines "))
    );
    assert_eq!(
        inbox.events().show("a").unwrap().unwrap().body,
        Some(ping("a").body)
    );

    assert_eq!(inbox.events().replay("a"), Ok(true));
    wait_until_idle(&inbox);
    assert_eq!(seen.all(), ["a"; 4]);
    assert_eq!(state_of(&inbox, "a"), Some(State::Done));
    assert_eq!(inbox.events().replay("a"), Ok(false));
}

fn unhandled_event_is_kept_and_replayable(place: &Place) {
    let (inbox, seen) = (place.inbox(), Seen::default());
    assert_eq!(["a", "ñ"].map(|id| ping(id).to_inbox(&inbox)), [200; 2]);
    let waiting = inbox.events().counts().unwrap();
    assert_eq!((waiting.pending, waiting.unhandled), (2, 0));
    assert!(waiting.oldest_age.unwrap() < PATIENCE);

    let _workers = inbox
        .on("quotation.*", seen.ids())
        .unwrap()
        .start()
        .unwrap();
    wait_until_idle(&inbox);
    assert_eq!(
        inbox.events().counts(),
        Ok(Counts {
            unhandled: 2,
            ..Counts::default()
        })
    );
    assert_eq!(inbox.events().discard("ñ"), Ok(true));
    inbox.on("ping", seen.ids()).unwrap();
    assert_eq!(inbox.events().replay_all(State::Unhandled), Ok(1));
    assert_eq!(ping("ñ").to_inbox(&inbox), 200);
    wait_until_idle(&inbox);
    assert_eq!(seen.all(), ["a"]);
}

fn accept_at_once(inbox: &host::Inbox, ids: &[String]) {
    let (done, statuses) = mpsc::channel();
    for request in ids.iter().map(|id| ping(id)) {
        let Admission::Admitted(arrival) =
            inbox.admit(&Request::post(&request.body, &request.headers))
        else {
            panic!("it was signed");
        };
        let done = done.clone();
        arrival.advance_then(move |step| {
            let host::Step::Done(response) = step else {
                panic!("no handler is inline")
            };
            done.send(response.status()).unwrap()
        });
    }
    assert!(statuses.iter().take(ids.len()).all(|status| status == 200));
}

fn numbers(count: usize) -> Vec<String> {
    (0..count).rev().map(|number| number.to_string()).collect()
}

fn one_worker_runs_events_in_order(place: &Place) {
    let worker = Worker::start(place, |options| options.concurrency = 1);
    accept_at_once(&worker.inbox, &numbers(50));
    for id in numbers(50) {
        let attempt = worker.next();
        assert!(!worker.has_next());
        assert_eq!(
            (attempt.context().attempt(), attempt.event().id()),
            (1, Some(&*id))
        );
        assert!(matches!(
            attempt.finish(Outcome::Done),
            Finished::Reported(None)
        ));
    }
}

fn concurrency_is_bounded_and_stopping_is_graceful(place: &Place) {
    let inbox = place.inbox_with(|options| options.concurrency = 3);
    let (seen, gate) = (Seen::default(), Gate::default());
    let workers = inbox
        .on("*", seen.ids_then(gate.waiter()))
        .unwrap()
        .start()
        .unwrap();
    assert!(inbox.start().is_err());
    assert!(
        numbers(10)
            .iter()
            .all(|id| ping(id).to_inbox(&inbox) == 200)
    );
    seen.wait_for(3);
    assert!(!workers.stop(Duration::from_millis(50)));
    let counts = inbox.events().counts().unwrap();
    assert_eq!((counts.running, counts.pending), (3, 7));

    gate.open();
    eventually(|| inbox.events().counts().unwrap().running == 0);
    assert_eq!(seen.all().len(), 3);
    let workers = inbox.start().unwrap();
    seen.wait_for(10);
    assert!(workers.stop(PATIENCE));
    assert_eq!(inbox.events().counts(), Ok(Counts::default()));
}

fn replay_all_skips_none_while_others_change_the_list(place: &Place) {
    let inbox = host::Inbox::new(verifier(), &place.url, place.options()).unwrap();
    accept_at_once(&inbox, &numbers(2500));
    let done = together(2, |index| match index {
        0 => inbox.events().replay_all(State::Pending).unwrap(),
        _ => numbers(2500)[..100]
            .iter()
            .map(|id| u64::from(inbox.events().discard(id).unwrap()))
            .sum(),
    });
    // A replayed event is due later than it was received, and later than any that was not replayed.
    let left = inbox.events().list(None, usize::MAX).unwrap();
    let last_received = left.iter().map(|entry| entry.received_at_ms).max();
    assert_eq!((left.len(), done[1]), (2400, 100));
    assert!(
        done[0] >= 2400
            && left
                .iter()
                .all(|entry| entry.next_attempt_at_ms >= last_received)
    );
}

fn long_lists_are_paged(place: &Place) {
    let inbox = host::Inbox::new(verifier(), &place.url, place.options()).unwrap();
    accept_at_once(&inbox, &numbers(600));
    let listed = inbox.events().list(None, usize::MAX).unwrap();
    assert_eq!(
        Vec::from_iter(listed.into_iter().filter_map(|entry| entry.id)),
        numbers(600)
    );
    assert_eq!(inbox.events().list(None, 3).unwrap().len(), 3);
    assert_eq!(inbox.events().replay_all(State::Pending), Ok(600));
}

pub(crate) fn workers_share_a_backlog_that_another_process_stored(place: &Place) {
    let (seen, mut ids) = (Seen::default(), numbers(200));
    let inboxes = [(); 3].map(|()| place.in_another_process().inbox());
    let _workers = inboxes
        .each_ref()
        .map(|inbox| inbox.on("*", seen.ids()).unwrap().start());
    together(4, |_| {
        let mut ids = ids.clone();
        fastrand::shuffle(&mut ids);
        accept_at_once(
            &host::Inbox::new(verifier(), &place.url, place.options()).unwrap(),
            &ids,
        );
    });
    wait_until_idle(&inboxes[0]);
    let mut handled = seen.all();
    handled.sort();
    ids.sort();
    assert_eq!(handled, ids);
}

fn tool_needs_no_secret(place: &Place) {
    ping("a").to_inbox(&place.inbox());
    let scopes = Store::open_existing(&place.url).unwrap().scopes().unwrap();
    let ours = scopes
        .iter()
        .find(|scope| scope.namespace() == Some(&place.namespace))
        .unwrap();
    assert_eq!(ours.scheme(), "daval");
    let entry = ours.list(None, 10).unwrap().remove(0);
    assert_eq!(
        (entry.id.as_deref(), entry.event_type.as_deref()),
        (Some("a"), Some("ping"))
    );
    assert_eq!(
        (entry.state, entry.attempts, entry.body),
        (State::Pending, 0, None)
    );
}

#[test]
fn local_acknowledgement_wakes_a_worker_without_polling() {
    let place = Place::sqlite();
    let (inbox, seen) = (
        place.inbox_with(|options| options.poll_interval = HOUR),
        Seen::default(),
    );
    let handler = seen.ids_then(|run| if run == 1 { Err("once".into()) } else { Ok(()) });
    let _workers = inbox.on("*", handler).unwrap().start().unwrap();
    together(4, |thread| {
        for index in 0..20 {
            ping(&format!("{thread}-{index}")).to_inbox(&inbox);
        }
    });
    seen.wait_for(160);
}

#[test]
fn retry_is_remembered_through_an_earlier_look() {
    let place = Place::sqlite();
    let inbox = place.inbox_with(|options| {
        options.poll_interval = HOUR;
        options.retry_delay = Duration::from_millis(300);
    });
    let seen = Seen::default();
    let handler = seen.ids_then(|run| if run == 1 { Err("once".into()) } else { Ok(()) });
    let _workers = inbox.on("ping", handler).unwrap().start().unwrap();
    ping("a").to_inbox(&inbox);
    seen.wait_for(1);
    eventually(|| inbox.events().counts().unwrap().running == 0);
    // This makes the workers look before the retry is due, and needs no later look itself.
    Signed::event("b", "other").to_inbox(&inbox);
    seen.wait_for(2);
}

#[test]
fn retry_delay_doubles_up_to_its_cap() {
    let worker = Worker::start(&Place::memory(), |options| {
        (options.retry_delay, options.max_retry_delay) = (HOUR, 3 * HOUR);
    });
    worker.send("a");
    for minutes in [48..=60, 96..=120, 144..=180, 144..=180] {
        let Finished::Reported(Some(report)) = worker.next().finish(Outcome::TimedOut) else {
            panic!("it failed");
        };
        let ReportKind::Failed {
            retry_in: Some(delay),
            ..
        } = report.kind
        else {
            panic!("it has attempts left");
        };
        assert!(minutes.contains(&(delay.as_secs() / 60)));
        eventually(|| worker.inbox.events().counts().unwrap().pending == 1);
        worker.inbox.store().advance_clock(delay - PATIENCE);
        assert_eq!(
            worker.inbox.store().execute(vec![Op::global(Action::POLL)]),
            [Answer::Due {
                lanes: Vec::new(),
                has_more_to_forget: false
            }]
        );
        worker.inbox.store().advance_clock(PATIENCE);
    }
}

#[test]
fn slow_hook_holds_up_no_handler() {
    let (inbox, seen, gate) = (Place::memory().inbox(), Seen::default(), Gate::default());
    let wait = gate.waiter();
    inbox.on_failed(move |_| wait(0).unwrap());
    inbox
        .on(
            "*",
            seen.ids_then(|run| if run == 1 { Err("once".into()) } else { Ok(()) }),
        )
        .unwrap();
    numbers(50)
        .iter()
        .for_each(|id| assert_eq!(ping(id).to_inbox(&inbox), 200));
    seen.wait_for(100);
    gate.open();
}

#[test]
fn flood_of_rejections_reaches_the_hook_and_not_the_log() {
    let (inbox, seen) = (Place::memory().inbox(), Seen::default());
    inbox.on_rejected(seen.codes());
    let forged = || inbox.handle(b"{}", &ping("a").headers).reports.remove(0);
    assert_eq!((0..1000).filter(|_| forged().is_logged).count(), 20);
    assert_eq!(seen.all().len(), 1000);
}
