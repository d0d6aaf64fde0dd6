//! Redis and PostgreSQL across a network that is slow, cuts connections or goes silent.

use std::time::{Duration, Instant};

use hookseal::{Receiver, Verifier};
use serde_json::json;

use crate::{proxy::Proxy, support::*};

on_stores!(
    [redis, postgres],
    large_events_cross_a_slow_link_and_hold_up_no_acknowledgement,
    lost_replies_use_up_no_attempt,
    connection_that_was_dropped_in_silence_costs_no_request,
    worker_that_is_cut_off_in_a_large_take_is_replaced,
    workers_go_on_after_a_silence,
    slow_polls_take_up_little_of_the_time,
    batch_takes_few_round_trips,
    step_takes_one_round_trip_and_shares_it,
    inboxes_share_their_connections_until_the_last_is_closed,
);

fn large(id: usize) -> Signed {
    let body = json!({"id": id.to_string(), "type": "ping", "data": "x".repeat(4_000_000)});
    Signed::new("daval", body.to_string())
}

fn large_events_cross_a_slow_link_and_hold_up_no_acknowledgement(place: &Place) {
    (0..8).for_each(|id| assert_eq!(large(id).to_inbox(&place.inbox()), 200));
    let (proxy, seen, failures) = (Proxy::to(place), Seen::default(), Seen::default());
    proxy.network().bytes_per_second = Some(50e6 / 8.0);
    let inbox = proxy.place.inbox_with(|options| options.max_attempts = 1);
    let _workers = inbox
        .on_failed(failures.codes())
        .on("*", seen.ids())
        .unwrap()
        .start()
        .unwrap();
    let mut small = 0;
    eventually(|| {
        small += 1;
        assert_eq!(ping(&format!("small {small}")).to_inbox(&inbox), 200);
        seen.all().len() >= 8
    });
    wait_until_idle(&inbox);
    assert_eq!((seen.all().len(), failures.all().len()), (8 + small, 0));
}

fn lost_replies_use_up_no_attempt(place: &Place) {
    let proxy = Proxy::to(place);
    proxy.network().cut_every = Some(7);
    let worker = Worker::start(&proxy.place, |options| options.max_attempts = 1);
    let inbox = proxy.place.inbox();
    let mut handled = std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..80).for_each(|id| eventually(|| ping(&id.to_string()).to_inbox(&inbox) == 200))
        });
        Vec::from_iter((0..80).map(|_| {
            let attempt = worker.next();
            let id: usize = attempt.event().id().unwrap().parse().unwrap();
            drop(attempt.finish(hookseal::receiving::Outcome::Done));
            id
        }))
    });
    handled.sort_unstable();
    assert_eq!(handled, Vec::from_iter(0..80));
    eventually(|| place.inbox().events().counts() == Ok(Default::default()));
    assert!(
        worker
            .reports
            .all()
            .iter()
            .all(|code| code == "store_unavailable")
    );
    assert!(proxy.network().connections > 10);
}

fn connection_that_was_dropped_in_silence_costs_no_request(place: &Place) {
    let proxy = Proxy::to(place);
    let inbox = proxy.place.inbox();
    assert_eq!(ping("a").to_inbox(&inbox), 200);
    proxy.network().silent_connections = 1;
    assert_eq!(ping("b").to_inbox(&inbox), 200);
    assert_eq!(proxy.network().connections, 2);
}

fn worker_that_is_cut_off_in_a_large_take_is_replaced(place: &Place) {
    let (inbox, seen, proxy) = (place.inbox(), Seen::default(), Proxy::to(place));
    (0..4).for_each(|id| assert_eq!(large(id).to_inbox(&inbox), 200));
    proxy.network().silent_after_bytes = Some(200_000);
    let cut_off = Worker::start(&proxy.place, |_| ());
    eventually(|| proxy.network().bytes >= 200_000);
    assert!(inbox.events().counts().unwrap().running > 0);

    inbox.store().advance_clock(Duration::from_secs(31));
    let _workers = inbox.on("*", seen.ids()).unwrap().start().unwrap();
    wait_until_idle(&inbox);
    assert_eq!((seen.all().len(), cut_off.has_next()), (4, false));
}

fn workers_go_on_after_a_silence(place: &Place) {
    let (proxy, seen, gate) = (Proxy::to(place), Seen::default(), Gate::default());
    let inbox = proxy.place.inbox_with(|options| options.concurrency = 1);
    let _workers = inbox
        .on("*", seen.ids_then(gate.waiter()))
        .unwrap()
        .start()
        .unwrap();
    assert_eq!(["a", "b"].map(|id| ping(id).to_inbox(&inbox)), [200; 2]);
    seen.wait_for(1);
    proxy.network().silent_connections = usize::MAX;
    gate.open();
    assert_eq!(ping("c").to_inbox(&inbox), 503);

    let so_far = proxy.network().connections;
    proxy.network().silent_connections = so_far;
    wait_until_idle(&place.inbox());
    assert_eq!(seen.all(), ["a", "b"]);
}

fn slow_polls_take_up_little_of_the_time(place: &Place) {
    let (proxy, latency) = (Proxy::to(place), Duration::from_millis(100));
    let worker = Worker::start(&proxy.place, |options| options.lease = HOUR);
    worker.expect_nothing();
    proxy.network().latency = latency;
    let (before, began) = (proxy.network().commits, Instant::now());
    eventually(|| proxy.network().commits >= before + 8);
    // Of those, at least five are polls that were answered and followed by their pause.
    assert!(began.elapsed() >= 5 * 4 * latency);
}

fn batch_takes_few_round_trips(place: &Place) {
    let (proxy, seen) = (Proxy::to(place), Seen::default());
    let line = Verifier::new("line", [SECRET]).unwrap();
    let receiver = Receiver::new(line, &proxy.place.url, place.options()).unwrap();
    drop(
        receiver
            .on("*", seen.ids())
            .unwrap()
            .claim("connects")
            .unwrap(),
    );
    proxy.network().latency = Duration::from_millis(20);
    let events = (0..200).map(|id| json!({"type": "message", "webhookEventId": id.to_string()}));
    let batch = Signed::new(
        "line",
        json!({"events": Vec::from_iter(events)}).to_string(),
    );
    let round_trips = [(); 2].map(|()| {
        let before = proxy.network().commits;
        assert_eq!(batch.to_receiver(&receiver), 200);
        proxy.network().commits - before
    });
    assert_eq!((seen.all().len(), round_trips[1]), (200, 1));
    assert!((2..20).contains(&round_trips[0]), "{round_trips:?}");
}

fn step_takes_one_round_trip_and_shares_it(place: &Place) {
    let proxy = Proxy::to(place);
    let worker = Worker::start(&proxy.place, |options| {
        (options.poll_interval, options.lease) = (HOUR, HOUR);
    });
    worker.send("a");
    let attempt = worker.next();
    let context = attempt.context();
    let cost = |work: &dyn Fn()| {
        let before = proxy.network().commits;
        work();
        proxy.network().commits - before
    };
    // The worker's own last take may fall inside one of them.
    let least = |step: &dyn Fn(usize)| (0..5).map(|number| cost(&|| step(number))).min();
    let plain = |number| context.step(&format!("plain {number}"), || Ok(())).unwrap();
    let once = |number| {
        context
            .step_at_most_once(&format!("once {number}"), || Ok(()))
            .unwrap()
    };
    assert_eq!((least(&plain), least(&once)), (Some(1), Some(2)));
    proxy.network().latency = Duration::from_millis(100);
    let shared = cost(&|| drop(together(40, |number| plain(5 + number))));
    assert!(shared < 20, "{shared}");
}

fn inboxes_share_their_connections_until_the_last_is_closed(place: &Place) {
    let (proxy, seen) = (Proxy::to(place), Seen::default());
    let inboxes = Vec::from_iter((0..500).map(|_| Place::at(&proxy.place.url).inbox()));
    for inbox in &inboxes {
        assert_eq!(ping("a").to_inbox(inbox.on("*", seen.ids()).unwrap()), 200);
    }
    seen.wait_for(500);
    // For requests and for workers, then for notifications and, on PostgreSQL, for a trial of those.
    assert!((2..=4).contains(&proxy.network().connections));
    assert!(inboxes.iter().all(hookseal::Inbox::close));
    eventually(|| proxy.network().open == 0);
}
