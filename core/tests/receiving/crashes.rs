//! Killed and forked processes. Each test runs itself again as the process in question.

use std::{
    env,
    os::unix::process::ExitStatusExt,
    panic::{AssertUnwindSafe, catch_unwind},
    process::{Command, ExitStatus, Stdio},
    thread,
    time::Duration,
};

use hookseal::store::{self, State};

use crate::support::*;

/// Like `on_stores`, for a test that takes a function which runs `$child` in a new process.
macro_rules! with_child {
    ($test:ident, $child:ident) => {
        with_child!($test, $child, sqlite, redis, postgres);
    };
    ($test:ident, $child:ident, $($store:ident),*) => {
        mod $test {
            $(#[test]
            fn $store() {
                match super::inherited_place() {
                    Some(place) => super::$child(&place),
                    None => super::$test(&super::Place::$store()),
                }
            })*
        }
    };
}

with_child!(acknowledged_events_survive_kill_9, acknowledge_and_die);
with_child!(event_that_kills_its_process_dies_alone, work_until_poisoned);
with_child!(forked_children_work_beside_their_parent, fork_while_busy);

fn inherited_place() -> Option<Place> {
    let mut place = Place::at(env::var("TEST_STORE").ok()?);
    place.namespace = env::var("TEST_NAMESPACE").ok()?;
    Some(place)
}

fn run_child(place: &Place) -> ExitStatus {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    child
        .env("TEST_STORE", &place.url)
        .env("TEST_NAMESPACE", &place.namespace);
    child.stdout(Stdio::null()).status().unwrap()
}

fn kill_9() {
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(libc::SIGKILL) };
}

fn acknowledge_and_die(place: &Place) {
    let (inbox, seen) = (
        place.inbox_with(|options| options.lease = Duration::from_millis(300)),
        Seen::default(),
    );
    let _workers = inbox
        .on("*", seen.ids_then(Gate::default().waiter()))
        .unwrap()
        .start()
        .unwrap();
    assert_eq!(
        together(40, |index| ping(&index.to_string()).to_inbox(&inbox)),
        [200; 40]
    );
    seen.wait_for(8);
    kill_9();
}

fn acknowledged_events_survive_kill_9(place: &Place) {
    assert_eq!(run_child(place).signal(), Some(libc::SIGKILL));
    let (inbox, seen) = (place.inbox(), Seen::default());
    let _workers = inbox.on("*", seen.ids()).unwrap().start().unwrap();
    wait_until_idle(&inbox);
    let mut ids: Vec<usize> = seen.all().iter().map(|id| id.parse().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(0..40));
}

fn work_until_poisoned(place: &Place) {
    let inbox = place.inbox_with(|options| {
        (options.lease, options.max_attempts) = (Duration::from_millis(300), 4)
    });
    let handler = |event: &hookseal::Event| {
        match event.event_type() {
            Some("poison") => kill_9(),
            _ => thread::sleep(Duration::from_millis(200)),
        }
        Ok(())
    };
    inbox.on("*", handler).unwrap();
    let _workers = inbox.start().unwrap();
    wait_until_idle(&inbox);
}

fn event_that_kills_its_process_dies_alone(place: &Place) {
    let inbox = place.inbox();
    for request in [ping("a"), Signed::event("b", "poison"), ping("c")] {
        request.to_inbox(&inbox);
    }
    let crashes = (0..10).take_while(|_| !run_child(place).success()).count();
    let left = inbox.events().list(None, 10).unwrap();
    let left = Vec::from_iter(
        left.iter()
            .map(|entry| (&*entry.key, entry.state, entry.attempts)),
    );
    assert_eq!(left, [("b", State::Dead, 4)]);
    assert!((1..=4).contains(&crashes));
}

fn forked_children_work_beside_their_parent(place: &Place) {
    assert!(run_child(place).success());
}

fn fork_while_busy(place: &Place) {
    let (inbox, seen) = (place.inbox(), Seen::default());
    let workers = inbox.on("*", seen.ids()).unwrap().start().unwrap();
    let send = |name: &str| {
        together(4, |index| ping(&format!("{name}{index}")).to_inbox(&inbox)) == [200; 4]
    };
    let children = ["a", "b", "c"].map(|name| {
        assert!(send(&format!("before {name}")));
        store::before_fork();
        // SAFETY: the child takes no lock of its parent's threads, which is what this test shows.
        let pid = unsafe { libc::fork() };
        store::after_fork();
        if pid == 0 {
            let worked = catch_unwind(AssertUnwindSafe(|| {
                send(name) && inbox.events().counts().is_ok()
            }));
            // SAFETY: it ends the child without running its parent's destructors.
            unsafe { libc::_exit(i32::from(!worked.unwrap_or(false))) };
        }
        pid
    });
    for pid in children {
        let mut status = -1;
        // SAFETY: `status` is valid for the call.
        unsafe { libc::waitpid(pid, &raw mut status, 0) };
        assert_eq!(status, 0);
    }
    assert!(send("after"));
    wait_until_idle(&inbox);
    assert!(workers.stop(PATIENCE));
    assert_eq!(seen.all().len(), 28);
}
