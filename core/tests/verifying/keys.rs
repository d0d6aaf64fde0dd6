//! Deduplication keys: the same for every delivery of an event, different for any other event.

use crate::{NOW, URL, event, sign, verifier};

fn key(scheme: &str, body: &str, timestamp: u64, header: (&str, &str)) -> String {
    let mut headers = sign(scheme, body, timestamp);
    headers.retain(|(name, _)| name != header.0);
    headers.push((header.0.to_owned(), header.1.to_owned()));
    verifier(scheme)
        .verify_at(body, &headers, NOW, Some(URL))
        .unwrap()
        .dedup_key()
}

#[test]
fn daval_retry_with_a_newer_body_or_forged_header_keeps_its_key() {
    let first = key(
        "daval",
        r#"{"id":"a","data":1}"#,
        NOW,
        ("X-Daval-Event-Id", "a"),
    );
    let retry = key(
        "daval",
        r#"{"id":"a","data":2}"#,
        NOW + 60,
        ("X-Daval-Event-Id", "b"),
    );
    assert_eq!((first.as_str(), retry.as_str()), ("a", "a"));
}

#[test]
fn an_unsigned_id_counts_only_with_its_body() {
    let github = |body, id| key("github", body, NOW, ("X-GitHub-Delivery", id));
    assert_eq!(github("{}", "a"), github("{}", "a"));
    assert_ne!(github("{}", "a"), github("{}", "b"));
    assert_ne!(github("{}", "a"), github("[]", "a"));
}

#[test]
fn without_an_id_the_signed_content_is_the_key() {
    let daval = |body, timestamp| key("daval", body, timestamp, ("a", "b"));
    assert_eq!(daval("ping", NOW), daval("ping", NOW));
    assert_ne!(daval("ping", NOW), daval("ping", NOW + 1));
    assert_ne!(daval("ping", NOW), daval("pong", NOW));
    assert_ne!(
        event("telegram", "a").dedup_key(),
        event("telegram", "b").dedup_key()
    );
}

#[test]
fn a_body_with_its_own_time_keeps_its_key_when_signed_again() {
    for (scheme, body) in [
        ("zoom", r#"{"event":"meeting.started","event_ts":1}"#),
        (
            "discord",
            r#"{"type":1,"event":{"timestamp":"2026-10-18T14:42:53"}}"#,
        ),
    ] {
        assert_eq!(
            key(scheme, body, NOW, ("a", "b")),
            key(scheme, body, NOW + 60, ("a", "b"))
        );
    }
}

#[test]
fn twilio_statuses_and_repeated_key_presses_are_separate_events() {
    let twilio = |body, token| key("twilio", body, NOW, ("I-Twilio-Idempotency-Token", token));
    let sent = "MessageSid=SM1&MessageStatus=sent";
    assert_eq!(
        twilio(sent, "a"),
        twilio("MessageStatus=%73ent&MessageSid=SM1", "b")
    );
    assert_ne!(
        twilio(sent, "a"),
        twilio("MessageSid=SM1&MessageStatus=delivered", "a")
    );
    assert_eq!(
        twilio("CallSid=CA1&Digits=1", "a"),
        twilio("CallSid=CA1&Digits=1", "a")
    );
    assert_ne!(
        twilio("CallSid=CA1&Digits=1", "a"),
        twilio("CallSid=CA1&Digits=1", "b")
    );
}

#[test]
fn teams_ids_count_within_their_conversation() {
    let teams = |id: &str| {
        event(
            "teams",
            format!(r#"{{"id":"1","conversation":{{"id":"{id}"}}}}"#),
        )
    };
    assert_ne!(teams("a").dedup_key(), teams("b").dedup_key());
}

#[test]
fn any_id_makes_a_short_printable_key() {
    let ids = [
        "x".repeat(128),
        "x".repeat(129),
        "x".repeat(130),
        r"\u0000".into(),
        "é".into(),
    ];
    let keys = ids.map(|id| event("daval", format!(r#"{{"id":"{id}"}}"#)).dedup_key());
    assert!(
        keys.iter()
            .all(|key| key.len() <= 128 && key.bytes().all(|b| b.is_ascii_graphic()))
    );
    assert_eq!(
        keys.iter().collect::<std::collections::HashSet<_>>().len(),
        keys.len()
    );
}
