//! Idle workers hear of what other processes store, and otherwise leave their server alone.

use std::{
    sync::Arc,
    thread,
    time::{Duration, UNIX_EPOCH},
};

use hookseal::{
    Inbox,
    receiving::Outcome,
    store::{Action, EXPIRED_IN_POLL, History, Op, State},
};

use crate::{proxy::Proxy, servers::Server, support::*};

on_stores!(
    [redis, postgres],
    work_of_another_process_wakes_a_worker_that_never_polls,
    quiet_worker_stops_polling_until_a_retry_is_near,
    quiet_worker_polls_in_earnest_while_much_history_has_expired,
);

/// Stores events until the worker gets one, since it starts to listen only after a while.
fn send_until_taken(sender: &Inbox, worker: &Worker) {
    eventually(|| {
        assert_eq!(ping(&fastrand::u64(..).to_string()).to_inbox(sender), 200);
        thread::sleep(Duration::from_millis(300));
        worker.has_next()
    });
}

/// How many commits pass in a second.
fn commits_in_a_second(proxy: &Proxy) -> usize {
    let before = proxy.network().commits;
    thread::sleep(seconds(1));
    proxy.network().commits - before
}

fn work_of_another_process_wakes_a_worker_that_never_polls(place: &Place) {
    let worker = Worker::start(place, |options| {
        (options.poll_interval, options.lease) = (HOUR, HOUR);
    });
    // The poll of its start is over.
    worker.expect_nothing();
    send_until_taken(&place.in_another_process().inbox(), &worker);
}

/// On the shared server, the other tests' notifications would never let a worker rest.
fn own_server(place: &Place) -> Server {
    match place.url.starts_with("redis") {
        true => Server::redis(&[]),
        false => Server::postgres(),
    }
}

fn quiet_worker_stops_polling_until_a_retry_is_near(place: &Place) {
    let server = own_server(place);
    let proxy = Proxy::to(&Place::at(server.url()).in_another_process());
    let other = Worker::start(&proxy.place.by(server.url()), |_| {});
    other.send("retried");
    drop(
        other
            .next()
            .finish(Outcome::retry(Some(600.0), String::new())),
    );
    other.inbox.stop();
    assert!(other.inbox.wait_until_idle(PATIENCE));

    let worker = Worker::start(&proxy.place, |_| {});
    eventually(|| commits_in_a_second(&proxy) > 5);
    eventually(|| commits_in_a_second(&proxy) == 0);
    worker.inbox.store().advance_clock(seconds(570));
    // It must poll in earnest before the retry is due, or it would be late for it.
    eventually(|| {
        assert!(!worker.has_next());
        worker.inbox.store().advance_clock(seconds(1));
        commits_in_a_second(&proxy) > 5
    });
    worker.inbox.store().advance_clock(seconds(10));
    done(worker.expect("retried"));
}

fn quiet_worker_polls_in_earnest_while_much_history_has_expired(place: &Place) {
    let server = own_server(place);
    let proxy = Proxy::to(&Place::at(server.url()).in_another_process());
    let (other, count) = (proxy.place.by(server.url()).inbox(), 3 * EXPIRED_IN_POLL);
    let (scope, history) = (
        proxy.place.scope(),
        Arc::new(History {
            retention: HOUR,
            time: HOUR,
            ..History::default()
        }),
    );
    store_as_format_1(&other, &scope, count);
    let discard = |number| {
        let history = history.clone();
        Op::new(&scope, format!("{number:03}"), Action::Discard { history })
    };
    other.store().execute((0..count).map(discard).collect());
    let kept = || {
        other
            .events()
            .tally(State::Done, &[UNIX_EPOCH, UNIX_EPOCH + 1_000_000 * HOUR])
    };

    // With leases this long, no announcement brings a poll with it.
    let worker = Worker::start(&proxy.place, |options| options.lease = 100 * HOUR);
    eventually(|| commits_in_a_second(&proxy) > 5);
    eventually(|| commits_in_a_second(&proxy) == 0);
    assert_eq!(kept(), Ok(vec![count as u64]));
    worker.inbox.store().advance_clock(HOUR);
    eventually(|| commits_in_a_second(&proxy) > 5);
    eventually(|| kept() == Ok(vec![0]));
}

#[test]
fn redis_user_without_channels_is_served_by_polling() {
    let server = Server::redis(&[]);
    let words = ["ACL", "SETUSER", "default", "resetchannels"];
    server.redis_command::<()>(&words).unwrap();
    let place = Place::at(server.url());
    let worker = Worker::start(&place, |_| {});
    worker.expect_nothing();
    assert_eq!(ping("a").to_inbox(&place.in_another_process().inbox()), 200);
    done(worker.expect("a"));
}
