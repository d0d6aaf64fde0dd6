//! What a handler can say of its event, and where and when it runs.

use std::time::Duration;

use hookseal::{
    Context, GiveUp, Reply, Retry,
    receiving::{Cancellation, Outcome},
    store::State,
};

use crate::support::*;

on_every_store!(
    retry_sets_the_time_of_the_next_attempt,
    giving_up_is_death_at_once,
    event_that_keeps_changing_state_is_always_found,
    inline_handler_answers_while_other_types_are_queued,
    drain_leaves_the_workers_as_it_found_them,
    stop_that_runs_out_of_time_hands_the_event_back,
);

fn retry_sets_the_time_of_the_next_attempt(place: &Place) {
    let worker = Worker::start(place, |options| {
        (options.max_attempts, options.lease) = (2, 100 * HOUR)
    });
    let ask = || Outcome::Retry(Some(2 * HOUR), String::new());
    worker.accept(&Signed::about("q", "a", "updated"));
    drop(worker.next().finish(ask()));
    worker.pass(7100);
    worker.pass(101);
    drop(worker.expect("a").finish(ask()));
    eventually(|| worker.inbox.events().counts().unwrap().dead == 1);
}

fn event_that_keeps_changing_state_is_always_found(place: &Place) {
    let (inbox, seen) = (
        place.inbox_with(|options| options.max_attempts = u32::MAX),
        Seen::default(),
    );
    inbox
        .on(
            "*",
            seen.ids_then(|_| Err(Retry::after(Duration::ZERO).into())),
        )
        .unwrap();
    // An id that is not its own key.
    assert_eq!(ping("a b").to_inbox(&inbox), 200);
    while seen.all().len() < 200 {
        assert!(inbox.events().show("a b").unwrap().is_some());
        assert_eq!(inbox.events().list(None, 100).unwrap().len(), 1);
    }
    assert!(inbox.close());
}

fn giving_up_is_death_at_once(place: &Place) {
    let (inbox, codes) = (place.inbox(), Seen::default());
    let handler = |_: &_| match Context::current().ok_or("none")?.attempt() {
        1 => Err(Retry::after(HOUR).into()),
        _ => Err(GiveUp::new("the customer blocked us").into()),
    };
    inbox.on("*", handler).unwrap().on_failed(codes.codes());
    assert_eq!(ping("a").to_inbox(&inbox), 200);
    inbox.drain(true).unwrap();
    assert_eq!(codes.all(), ["retry_requested", "gave_up"]);
    let entry = inbox.events().show("a").unwrap().unwrap();
    assert_eq!((entry.state, entry.attempts), (State::Dead, 2));
    assert_eq!(
        entry.error.unwrap(),
        "the handler gave up: the customer blocked us"
    );
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    assert_eq!(Retry::from_header(" 90 "), Retry::after(seconds(90)));
    assert_eq!(
        Retry::from_header("Sun, 06 Nov 1994 08:49:37 GMT"),
        Retry::after(Duration::ZERO)
    );
    assert_ne!(
        Retry::from_header("Fri, 01 Jan 2100 00:00:00 GMT"),
        Retry::after(Duration::ZERO)
    );
    for unusable in ["", "-1", "soon", "inf"] {
        assert_eq!(Retry::from_header(unusable), Retry::after(None));
    }
}

#[test]
fn receiver_passes_a_verdict_to_the_provider() {
    let (receiver, seen) = (Place::memory().receiver(), Seen::default());
    let verdict = |run| match run {
        1 => Err(Retry::after(HOUR).into()),
        _ => Err(GiveUp::new("no").into()),
    };
    receiver.on("*", seen.ids_then(verdict)).unwrap();
    assert_eq!(
        [(); 3].map(|()| ping("a").to_receiver(&receiver)),
        [503, 200, 200]
    );
    assert_eq!(seen.all().len(), 2);
}

fn inline_handler_answers_while_other_types_are_queued(place: &Place) {
    let (inbox, seen) = (place.inbox(), Seen::default());
    let note = seen.clone();
    let answer = move |_: &_| match note.add("inline") {
        1 => Err("no".into()),
        _ => Ok(Reply {
            status: 200,
            content_type: None,
            body: b"pong".to_vec(),
        }),
    };
    inbox
        .on_inline("ping", answer)
        .unwrap()
        .on("*", seen.ids())
        .unwrap();
    let Signed { body, headers } = ping("a");
    let replies = [(); 3].map(|()| inbox.handle(&body, &headers).reply);
    assert_eq!(
        replies.map(|it| (it.status, it.body)),
        [(500, vec![]), (200, b"pong".to_vec()), (200, vec![])]
    );
    assert_eq!(Signed::event("b", "other").to_inbox(&inbox), 200);
    inbox.drain(false).unwrap();
    assert_eq!(seen.all(), ["inline", "inline", "b"]);
}

fn drain_leaves_the_workers_as_it_found_them(place: &Place) {
    let (inbox, seen) = (place.inbox(), Seen::default());
    assert!(
        inbox
            .on("*", seen.ids())
            .unwrap()
            .start()
            .unwrap()
            .stop(PATIENCE)
    );
    for round in 1..=20 {
        assert_eq!(ping(&round.to_string()).to_inbox(&inbox), 200);
        assert_eq!(inbox.events().counts().unwrap().pending, 1);
        inbox.drain(false).unwrap();
        assert_eq!(seen.all().len(), round);
    }
    let _workers = inbox.start().unwrap();
    inbox.drain(false).unwrap();
    assert_eq!(ping("last").to_inbox(&inbox), 200);
    seen.wait_for(21);
}

fn stop_that_runs_out_of_time_hands_the_event_back(place: &Place) {
    let (inbox, seen) = (place.inbox(), Seen::default());
    let note = seen.clone();
    let handler = move |_: &_| {
        let context = Context::current().ok_or("none")?;
        if note.add(format!("attempt {}", context.attempt())) > 1 {
            return Ok(());
        }
        eventually(|| context.cancellation() == Some(Cancellation::Stopped));
        context.step("refused", || Ok(()))
    };
    let workers = inbox.on("*", handler).unwrap().start().unwrap();
    assert_eq!(ping("a").to_inbox(&inbox), 200);
    seen.wait_for(1);
    assert!(!workers.stop(Duration::ZERO));
    inbox.drain(false).unwrap();
    assert_eq!(seen.all(), ["attempt 1"; 2]);
}

#[test]
fn drain_fails_in_an_outage_and_inside_a_handler() {
    let down = Place::at(format!("redis://127.0.0.1:{}", crate::servers::free_port())).inbox();
    assert_eq!(down.drain(false).unwrap_err().code(), "store_unavailable");

    let (inbox, seen) = (Place::memory().inbox(), Seen::default());
    let (same, note) = (inbox.clone(), seen.clone());
    inbox
        .on("*", move |_| {
            Ok(_ = note.add(same.drain(false).unwrap_err().to_string()))
        })
        .unwrap();
    assert_eq!(ping("a").to_inbox(&inbox), 200);
    inbox.drain(false).unwrap();
    assert!(seen.all()[0].contains("a handler cannot drain"));
}

#[test]
fn async_inline_handler_answers_its_request() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let (inbox, Signed { body, headers }) = (Place::memory().inbox(), ping("a"));
    let reply = runtime.block_on(async {
        let answer = |event: std::sync::Arc<hookseal::Event>| async move {
            let body = event.id().unwrap().into();
            Ok(Reply {
                status: 200,
                content_type: None,
                body,
            })
        };
        inbox.on_inline_async("ping", answer).unwrap();
        inbox
            .handle_async(&hookseal::receiving::Request::post(&body, &headers))
            .await
            .reply
    });
    assert_eq!((reply.status, reply.body), (200, b"a".to_vec()));
    assert_eq!(inbox.events().show("a"), Ok(None));
}
