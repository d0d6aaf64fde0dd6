//! Tenants share one inbox, and nothing else.

use std::sync::mpsc;

use hookseal::{
    Inbox, Options, Verifier,
    receiving::{
        Addressee, Admission, Lookup, Request,
        host::{self, Attempt, Step},
    },
    store::{Action, Answer, Op, State, StoreError},
};

use crate::support::*;

on_every_store!(
    ids_and_conversations_are_each_tenants_own,
    keys_that_handlers_claim_are_each_tenants_own,
    loud_tenant_leaves_room_for_a_quiet_one,
    tenant_concurrency_caps_each,
    replayed_events_return_to_their_tenants_lanes,
);

struct Shared {
    inbox: host::Inbox,
    attempts: mpsc::Receiver<Attempt>,
}

impl Shared {
    fn start(place: &Place, change: impl FnOnce(&mut Options)) -> Self {
        let mut options = place.options();
        change(&mut options);
        let inbox = host::Inbox::new(
            Verifier::without_secrets("daval").unwrap(),
            &place.url,
            options,
        )
        .unwrap();
        let (sender, attempts) = mpsc::channel();
        inbox.route("quotation.*", 0).unwrap();
        inbox.start(move |work| {
            work.attempts
                .into_iter()
                .for_each(|it| drop(sender.send(it)))
        });
        Self { inbox, attempts }
    }

    fn send(&self, tenant: &str, Signed { body, headers }: &Signed) -> &'static str {
        let addressee = Addressee {
            tenant: Some(tenant),
            waited: None,
        };
        match self
            .inbox
            .admit_for(addressee, &Request::post(body, headers))
        {
            Ok(Admission::Admitted(pending)) => match pending.advance() {
                Step::Done(response) => response.disposition.as_str(),
                Step::Run(_) => panic!("no handler is inline"),
            },
            Err(Lookup::Call(call)) => {
                self.inbox.supply(&call, Ok(Some(SECRET.into())));
                self.send(
                    tenant,
                    &Signed {
                        body: body.clone(),
                        headers: headers.clone(),
                    },
                )
            }
            _ => panic!("it was refused"),
        }
    }

    fn flood(&self, tenant: &str, count: usize) {
        let types = ["quotation.created", "quotation.updated"];
        (0..count)
            .for_each(|id| _ = self.send(tenant, &Signed::event(&id.to_string(), types[id % 2])));
    }

    #[track_caller]
    fn expect(&self, tenant: &str, count: usize) -> Vec<Attempt> {
        let attempts =
            Vec::from_iter((0..count).map(|_| self.attempts.recv_timeout(PATIENCE).unwrap()));
        let tenants = Vec::from_iter(
            attempts
                .iter()
                .map(|it| it.event().tenant().unwrap_or_default()),
        );
        assert_eq!(tenants, vec![tenant; count]);
        attempts
    }
}

fn ids_and_conversations_are_each_tenants_own(place: &Place) {
    let (shared, request) = (
        Shared::start(place, |options| options.history = std::time::Duration::ZERO),
        Signed::about("q", "7", "updated"),
    );
    let mut running = Vec::new();
    for tenant in ["a", "a ", "a:quotation", "\0\t\n'ñ%", ""] {
        assert_eq!(
            [(); 2].map(|()| shared.send(tenant, &request)),
            ["accepted", "duplicate"]
        );
        running.extend(shared.expect(tenant, 1));
    }
    // An id that is spelt as another tenant's key is still another event.
    let key = running[0].event().dedup_key();
    assert_eq!(
        shared.send("", &Signed::event(&key, "quotation.updated")),
        "accepted"
    );
    running.extend(shared.expect("", 1));

    let events = shared.inbox.events();
    assert_eq!(
        events.show(&key).unwrap().unwrap().tenant.as_deref(),
        Some("a")
    );
    done(running.remove(4));
    eventually(|| events.show("7") == Err(StoreError::AmbiguousId));
    running.drain(1..).for_each(done);
    eventually(|| {
        events
            .show("7")
            .is_ok_and(|entry| entry.unwrap().key == key)
    });
}

fn keys_that_handlers_claim_are_each_tenants_own(place: &Place) {
    let shared = Shared::start(place, |_| {});
    let claim = || match shared.inbox.claim("welcome").unwrap() {
        host::Claimed::Yours(claim) => claim.complete().unwrap(),
        _ => false,
    };
    assert!(claim());
    for (id, tenant, is_won) in [
        ("1", "a", true),
        ("2", "b", true),
        ("3", "a", false),
        ("4", "", false),
    ] {
        shared.send(tenant, &Signed::event(id, "quotation.updated"));
        let attempt = shared.expect(tenant, 1).remove(0);
        assert_eq!(attempt.context().enter(claim), is_won, "{id}");
        done(attempt);
    }
}

fn loud_tenant_leaves_room_for_a_quiet_one(place: &Place) {
    let shared = Shared::start(place, |_| ());
    shared.flood("loud", 30);
    let _hung = shared.expect("loud", 8);
    shared.flood("quiet", 1);
    let _quiet = shared.expect("quiet", 1);

    let capped = Shared::start(&Place::at(&place.url), |options| options.concurrency = 4);
    capped.flood("loud", 30);
    let _hung = capped.expect("loud", 3);
    capped.flood("quiet", 1);
    capped.expect("quiet", 1);
}

fn tenant_concurrency_caps_each(place: &Place) {
    let shared = Shared::start(place, |options| options.tenant_concurrency = Some(2));
    shared.flood("a", 10);
    let mut first = shared.expect("a", 2);
    shared.flood("b", 10);
    let _second = shared.expect("b", 2);
    done(first.remove(0));
    let _third = shared.expect("a", 1);
    shared.flood("c", 1);
    shared.expect("c", 1);
}

fn replayed_events_return_to_their_tenants_lanes(place: &Place) {
    let shared = Shared::start(place, |_| ());
    (0..20).for_each(|tenant| _ = shared.send(&tenant.to_string(), &ping("a")));
    shared.inbox.drain(false, || true).unwrap();
    shared.inbox.stop();
    assert!(shared.inbox.wait_until_idle(PATIENCE));
    let events = shared.inbox.events();
    assert_eq!(events.replay_all(State::Unhandled), Ok(20));
    let Answer::Due { lanes, .. } = shared
        .inbox
        .store()
        .execute(vec![Op::global(Action::POLL)])
        .remove(0)
    else {
        panic!("the poll failed");
    };
    assert_eq!(
        lanes
            .iter()
            .filter(|due| *due.scope == *place.scope())
            .count(),
        20
    );
}

#[test]
fn concurrent_requests_share_one_call_of_either_kind_of_lookup() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _inside = runtime.enter();
    let open = || {
        Inbox::new(
            Verifier::without_secrets("daval").unwrap(),
            "memory:",
            Options::default(),
        )
        .unwrap()
    };
    let (blocking, asynchronous, calls) = (open(), open(), Seen::default());
    let (first, second) = (calls.clone(), calls.clone());
    let slowly = move |_: Option<&str>| {
        first.add("blocking");
        std::thread::sleep(std::time::Duration::from_millis(50));
        Ok(Some(SECRET))
    };
    blocking.look_up_secrets(slowly).unwrap();
    let later = move |_| {
        second.add("async");
        async {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            Ok(Some(SECRET))
        }
    };
    asynchronous.look_up_secrets_async(later).unwrap();
    for inbox in [blocking, asynchronous] {
        let statuses = together(8, |number| {
            let Signed { body, headers } = ping(&number.to_string());
            let request = Request::post(&body, &headers);
            match number % 2 {
                0 => inbox.handle_for(Some("a"), &request).status(),
                _ => runtime
                    .block_on(inbox.handle_for_async(Some("a"), &request))
                    .status(),
            }
        });
        assert_eq!(statuses, [200; 8]);
    }
    assert_eq!(calls.all(), ["blocking", "async"]);
}
