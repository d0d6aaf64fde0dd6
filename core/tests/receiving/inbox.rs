//! The inbox's contract, on every store.

use std::{sync::mpsc, thread, time::Duration};

use hookseal::{
    Options,
    receiving::{Admission, Disposition, Outcome, ReportKind, Request, host},
    store::{Counts, State, Store},
};

use crate::support::*;

on_every_store!(
    concurrent_copies_are_stored_and_run_once,
    event_comes_back_from_the_store_unchanged,
    failures_are_retried_then_dead_then_replayed,
    unhandled_event_is_kept_and_replayable,
    one_worker_runs_events_in_order,
    concurrency_is_bounded_and_stopping_is_graceful,
    slow_handler_keeps_its_lease,
    hung_handler_times_out_and_frees_its_place,
    long_lists_are_paged,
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
        place.inbox()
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
    assert_eq!(inbox.events().show("a"), Ok(None));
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
        inbox.accept_then(arrival, move |response| {
            done.send(response.status()).unwrap()
        });
    }
    assert!(statuses.iter().take(ids.len()).all(|status| status == 200));
}

fn numbers(count: usize) -> Vec<String> {
    (0..count).rev().map(|number| number.to_string()).collect()
}

fn one_worker_runs_events_in_order(place: &Place) {
    let options = Options {
        concurrency: 1,
        ..place.options()
    };
    let inbox = host::Inbox::new(verifier(), &place.url, options).unwrap();
    inbox.intake().route("*", 7).unwrap();
    accept_at_once(&inbox, &numbers(50));
    inbox.start();
    for id in numbers(50) {
        let [job] = <[_; 1]>::try_from(inbox.next(9).unwrap().jobs)
            .ok()
            .unwrap();
        assert_eq!(
            (job.handler(), job.attempt(), job.event().id()),
            (7, 1, Some(&*id))
        );
        assert!(job.finish(Outcome::Done).is_none());
    }
    thread::scope(|scope| {
        let waiting = scope.spawn(|| inbox.next(1).is_none());
        inbox.stop();
        assert!(waiting.join().unwrap());
    });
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

fn slow_handler_keeps_its_lease(place: &Place) {
    let (lease, seen, gate) = (
        Duration::from_millis(1500),
        Seen::default(),
        Gate::default(),
    );
    let inboxes = [(); 2].map(|()| place.inbox_with(|options| options.lease = lease));
    let start =
        |inbox: &hookseal::Inbox| inbox.on("*", seen.ids_then(gate.waiter())).unwrap().start();
    let _workers = inboxes.each_ref().map(start);
    ping("a").to_inbox(&inboxes[0]);
    seen.wait_for(1);
    thread::sleep(lease * 4 / 3);
    gate.open();
    wait_until_idle(&inboxes[0]);
    assert_eq!(seen.all(), ["a"]);
}

fn hung_handler_times_out_and_frees_its_place(place: &Place) {
    let inbox = place.inbox_with(|options| {
        (options.concurrency, options.max_attempts) = (1, 2);
        options.handler_timeout = Duration::from_millis(50);
    });
    let (seen, failures, gate) = (Seen::default(), Seen::default(), Gate::default());
    inbox
        .on_failed(failures.codes())
        .on("*", seen.ids_then(gate.waiter()))
        .unwrap();
    let _workers = inbox.start().unwrap();
    ping("a").to_inbox(&inbox);
    failures.wait_for(2);
    seen.wait_for(2);
    eventually(|| inbox.events().counts().unwrap().dead == 1);
    assert_eq!(failures.all(), ["handler_timeout"; 2]);
    gate.open();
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
    let inboxes = [(); 3].map(|()| place.inbox());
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
    let options = Options {
        retry_delay: Duration::from_millis(10),
        max_retry_delay: Duration::from_millis(30),
        ..Place::memory().options()
    };
    let inbox = host::Inbox::new(verifier(), "memory:", options).unwrap();
    inbox.intake().route("*", 0).unwrap();
    accept_at_once(&inbox, &numbers(1));
    inbox.start();
    let mut job = inbox.next(1).unwrap().jobs.remove(0);
    for millis in [8..=10, 16..=20, 24..=30, 24..=30] {
        let failed = std::time::Instant::now();
        let ReportKind::Failed {
            retry_in: Some(delay),
            ..
        } = job.finish(Outcome::TimedOut).unwrap().kind
        else {
            panic!("it has attempts left");
        };
        assert!(millis.contains(&delay.as_millis()));
        job = inbox.next(1).unwrap().jobs.remove(0);
        assert!(failed.elapsed().as_millis() + 2 >= delay.as_millis());
    }
}
