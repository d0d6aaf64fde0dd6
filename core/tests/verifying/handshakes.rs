//! The requests by which providers test an endpoint.

use hookseal::Reply;

use crate::{event, verifier};

fn parts(reply: Reply) -> (u16, String, String) {
    (
        reply.status,
        reply.content_type.unwrap().into(),
        String::from_utf8(reply.body).unwrap(),
    )
}

fn answer(scheme: &str, body: &str) -> Option<(u16, String, String)> {
    verifier(scheme).handshake(&event(scheme, body)).map(parts)
}

#[test]
fn slack_challenge_is_echoed_as_plain_text() {
    let reply = answer("slack", r#"{"type":"url_verification","challenge":"<b>"}"#);
    assert_eq!(
        reply,
        Some((200, "text/plain; charset=utf-8".into(), "<b>".into()))
    );
    assert_eq!(
        answer("slack", r#"{"type":"event_callback","challenge":"x"}"#),
        None
    );
}

#[test]
fn discord_type_1_is_a_ping_only_without_an_event() {
    let json = || "application/json".to_owned();
    assert_eq!(
        answer("discord", r#"{"type":1}"#),
        Some((200, json(), r#"{"type":1}"#.into()))
    );
    assert_eq!(
        answer("discord", r#"{"type":0}"#),
        Some((204, json(), String::new()))
    );
    assert_eq!(
        answer(
            "discord",
            r#"{"type":1,"event":{"type":"ENTITLEMENT_CREATE"}}"#
        ),
        None
    );
}

#[test]
fn zoom_challenge_gets_its_mac() {
    let body = r#"{"event":"endpoint.url_validation","payload":{"plainToken":"a\"b"}}"#;
    // From Python's hmac module.
    let mac = "acfa06cbcf84f6deb28f48802ada4b6c7fcd6f67526a25ad63b44c5064b24386";
    let expected = format!(r#"{{"plainToken":"a\"b","encryptedToken":"{mac}"}}"#);
    assert_eq!(answer("zoom", body).unwrap().2, expected);
    assert_eq!(verifier("zoom").handshake(&event("daval", body)), None);
}

#[test]
fn meta_challenge_needs_the_verify_token() {
    let url =
        |token| format!("/hooks?hub.mode=subscribe&hub.challenge=%3Cb%3E&hub.verify_token={token}");
    let meta = verifier("meta").with_verify_token("my token").unwrap();
    let echoed = (200, "text/plain; charset=utf-8".into(), "<b>".into());
    assert_eq!(meta.subscription(&url("my+token")).map(parts), Some(echoed));
    for refusal in [
        meta.subscription(&url("other")),
        verifier("meta").subscription(&url("")),
    ] {
        assert_eq!(
            refusal.map(|reply| (reply.status, reply.body)),
            Some((403, vec![]))
        );
    }
    assert_eq!(meta.subscription("/hooks"), None);
    assert_eq!(verifier("daval").subscription(&url("my+token")), None);
    assert_eq!(
        verifier("meta").with_verify_token(" ").unwrap_err().code(),
        "invalid_option"
    );
}
