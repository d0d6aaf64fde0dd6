//! Meta and LINE put several events in one request.

use std::collections::HashSet;

use hookseal::Event;
use serde_json::{Value, json};

use crate::event;

fn split(scheme: &str, body: &Value) -> Vec<Event> {
    event(scheme, body.to_string()).split()
}

fn whatsapp(value: Value) -> Value {
    json!({
        "object": "whatsapp_business_account",
        "entry": [{"id": "1", "changes": [{"field": "messages", "value": value}]}]
    })
}

fn types(events: &[Event]) -> Vec<&str> {
    events
        .iter()
        .map(|event| event.event_type().unwrap_or("none"))
        .collect()
}

fn keys(events: &[Event]) -> HashSet<String> {
    events.iter().map(Event::dedup_key).collect()
}

#[test]
fn each_message_keeps_its_envelope_and_its_own_contact() {
    let message = |id, from| json!({"id": id, "from": from, "type": "text", "timestamp": "17"});
    let value = |contacts, messages| {
        whatsapp(
            json!({"metadata": {"phone_number_id": "9"}, "contacts": contacts, "messages": messages}),
        )
    };
    let (first, second) = (json!({"wa_id": "571"}), json!({"wa_id": "572"}));
    let batch = value(
        json!([first, second]),
        json!([message("a", "571"), message("b", "572")]),
    );
    let events = split("meta", &batch);
    assert_eq!(types(&events), ["message.text", "message.text"]);
    assert_eq!(
        (events[1].id(), events[1].created_at()),
        (Some("b"), Some("17"))
    );
    let alone = value(json!([second]), json!([message("b", "572")]));
    assert_eq!(events[1].json::<Value>().unwrap(), alone);
    assert_eq!(events[1].dedup_key(), split("meta", &alone)[0].dedup_key());
    assert_eq!(events[1].split()[0].dedup_key(), events[1].dedup_key());
}

#[test]
fn a_message_and_its_statuses_are_four_events() {
    let statuses = ["sent", "delivered", "read"].map(|status| json!({"id": "a", "status": status}));
    let events = split(
        "meta",
        &whatsapp(json!({"messages": [{"id": "a"}], "statuses": statuses})),
    );
    assert_eq!(
        types(&events),
        [
            "message.unknown",
            "status.sent",
            "status.delivered",
            "status.read"
        ]
    );
    assert_eq!(keys(&events).len(), 4);
}

#[test]
fn what_no_rule_describes_is_still_an_event() {
    let change = json!({"field": "account_update", "value": {"event": "VERIFIED"}});
    let entries = json!([
        {"id": "1", "time": 1, "changes": [change]},
        {"id": "2", "time": 1, "changes": [change]},
        {"id": "3", "new_list": [1]},
    ]);
    let events = split("meta", &json!({"entry": entries}));
    assert_eq!(types(&events), ["account_update", "account_update", "none"]);
    assert_eq!(keys(&events).len(), 3);
    assert_eq!(event("meta", "not JSON").split()[0].body(), b"not JSON");
}

#[test]
fn messenger_events_about_one_message_stay_apart() {
    let item = |name: &str, value| json!({"recipient": {"id": "9"}, name: value});
    let messaging = [
        item("message", json!({"mid": "m", "text": "hola"})),
        item("message", json!({"mid": "m", "is_deleted": true})),
        item("reaction", json!({"mid": "m", "action": "react"})),
        item("reaction", json!({"mid": "m", "action": "unreact"})),
        item("read", json!({"mid": "m"})),
    ];
    let events = split("meta", &json!({"entry": [{"messaging": messaging}]}));
    assert_eq!(
        types(&events),
        [
            "message.text",
            "deleted",
            "reaction",
            "reaction",
            "status.read"
        ]
    );
    assert_eq!(keys(&events).len(), 5);
}

#[test]
fn line_redelivery_keeps_its_keys_and_an_empty_batch_has_no_events() {
    let batch = |again| {
        let item = |id| json!({"webhookEventId": id, "type": "follow", "isRedelivery": again});
        split(
            "line",
            &json!({"destination": "U1", "events": [item("a"), item("b")]}),
        )
    };
    assert_eq!(keys(&batch(false)), HashSet::from(["a".into(), "b".into()]));
    assert_eq!(keys(&batch(true)), keys(&batch(false)));
    assert!(split("line", &json!({"events": []})).is_empty());
}

#[test]
fn a_lone_event_keeps_its_signed_bytes() {
    for (scheme, body) in [
        ("line", r#"{ "events": [ {"type": "x"} ] }"#),
        ("probara", "{ }"),
    ] {
        assert_eq!(event(scheme, body).split()[0].body(), body.as_bytes());
    }
    assert_eq!(event("probara", "{}").split()[0].id(), Some("msg_1"));
}
