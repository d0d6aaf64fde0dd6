use std::sync::mpsc;
use std::time::Duration;

use hookseal::{Inbox, Options, Signer, Verifier};
use serde_json::json;

use crate::support::{SECRET, Shell};

fn open(shell: &Shell, namespace: Option<&str>) -> Inbox {
    let options = Options {
        namespace: namespace.map(String::from),
        max_attempts: 1,
        ..Options::default()
    };
    let store = format!("sqlite:{}", shell.path("hooks.db").display());
    Inbox::new(Verifier::new("daval", [SECRET]).unwrap(), &store, options).unwrap()
}

/// Leaves a dead event, `evt_1`, in hooks.db.
pub(crate) fn leave_dead_event(shell: &Shell, namespace: Option<&str>) {
    let inbox = open(shell, namespace);
    let (failed, failure) = mpsc::channel();
    let fail = move |_: &hookseal::Event| {
        failed.send(())?;
        Err("the CRM is down".into())
    };
    inbox.on("*", fail).unwrap();
    let body = br#"{"id":"evt_1","type":"quotation.approved"}"#;
    let headers = Signer::new("daval", [SECRET])
        .unwrap()
        .sign(body, Default::default())
        .unwrap();
    assert_eq!(inbox.handle(body, &headers).status(), 200);
    let _workers = inbox.start().unwrap();
    failure.recv_timeout(Duration::from_secs(60)).unwrap();
}

fn run(shell: &Shell, line: &str) -> crate::support::Ran {
    shell.run(&format!("inbox {line} --store sqlite:hooks.db --json"))
}

#[test]
fn a_dead_event_is_listed_shown_and_handled_after_a_replay() {
    let shell = Shell::new();
    leave_dead_event(&shell, None);
    let listed = &run(&shell, "").json()["inboxes"][0];
    assert_eq!(
        (&listed["dead"], &listed["events"][0]["error"]),
        (&json!(1), &json!("the CRM is down"))
    );
    assert!(listed["events"][0]["body"].is_null());
    assert_eq!(
        run(&shell, "list --state pending").json()["inboxes"][0]["events"],
        json!([])
    );
    assert!(
        run(&shell, "show evt_1").json()["body"]
            .as_str()
            .unwrap()
            .contains("approved")
    );
    assert_eq!(
        run(&shell, "replay --state dead").json(),
        json!({"replayed": 1})
    );

    let (inbox, (handled, ids)) = (open(&shell, None), mpsc::channel());
    inbox
        .on("*", move |event| {
            Ok(handled.send(event.id().map(String::from))?)
        })
        .unwrap();
    let _workers = inbox.start().unwrap();
    assert_eq!(
        ids.recv_timeout(Duration::from_secs(60)).unwrap().unwrap(),
        "evt_1"
    );
}

#[test]
fn a_change_never_reaches_two_applications() {
    let shell = Shell::new();
    leave_dead_event(&shell, Some("bot"));
    leave_dead_event(&shell, Some("billing"));
    for line in ["replay evt_1", "replay --state dead", "discard evt_1"] {
        run(&shell, line).assert_usage_error("daval (billing), daval (bot)");
    }
    assert_eq!(
        run(&shell, "discard evt_1 --namespace bot").json(),
        json!({"discarded": 1})
    );
    assert_eq!(run(&shell, "show evt_1").json()["namespace"], "billing");
    run(&shell, "show evt_2").assert_usage_error("no unfinished event");
    run(&shell, "replay --state dead --namespace bott").assert_usage_error("daval (billing)");
}

#[test]
fn a_mistyped_store_is_an_error_and_is_not_created() {
    let shell = Shell::new();
    run(&shell, "list").assert_usage_error("hooks.db");
    assert!(!shell.path("hooks.db").exists());
    shell.run("inbox").assert_usage_error("HOOKSEAL_STORE");
}
