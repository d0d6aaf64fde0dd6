//! Rejections, routing, methods, handshakes and public URLs.

use std::time::{Duration, UNIX_EPOCH};

use hookseal::{
    Inbox, Options, Receiver, SignOptions, Signer, VerificationError, Verifier,
    receiving::{Disposition, Level, Request, Response},
};

use crate::support::*;

#[test]
fn rejections_are_reported_and_not_revealed() {
    let verifier = verifier().with_max_body_bytes(ping("a").body.len());
    let (inbox, seen) = (
        Inbox::new(verifier, "memory:", Options::default()).unwrap(),
        Seen::default(),
    );
    inbox
        .on_rejected(|_| panic!("a broken hook"))
        .on_rejected(seen.codes());
    let forged = Signed {
        body: ping("b").body,
        ..ping("a")
    };
    let unsigned = Signed {
        headers: Vec::new(),
        ..ping("a")
    };
    for (request, status) in [
        (forged, 401),
        (unsigned, 401),
        (ping("ab"), 413),
        (ping("a"), 200),
    ] {
        let reply = inbox.handle(&request.body, &request.headers).reply;
        assert_eq!((reply.status, reply.body.len()), (status, 0));
    }
    assert_eq!(
        seen.all(),
        ["signature_mismatch", "missing_header", "body_too_large"]
    );
    assert_eq!(inbox.events().counts().unwrap().pending, 1);

    let parsed = Response::rejected(VerificationError::BodyNotRaw);
    assert_eq!(
        (parsed.status(), parsed.reports[0].level()),
        (500, Level::Error)
    );
}

#[test]
fn closest_pattern_wins() {
    let (receiver, seen) = (Place::memory().receiver(), Seen::default());
    let on = |pattern: &'static str| {
        let seen = seen.clone();
        receiver
            .on(pattern, move |_| {
                seen.add(pattern);
                Ok(())
            })
            .is_ok()
    };
    assert!(["a.*", "a.b.c", " a.b.* "].into_iter().all(on));
    assert_eq!(Signed::event("0", "ab").to_receiver(&receiver), 200);
    assert!(on("*"));
    assert!(!["a.*", "", "*.created", "a.**"].into_iter().any(on));
    for (id, event_type) in ["ab", "a.b", "a.b.c", "a.b.cd"].into_iter().enumerate() {
        Signed::event(&id.to_string(), event_type).to_receiver(&receiver);
    }
    Signed::new("daval", "not JSON").to_receiver(&receiver);
    assert_eq!(seen.all(), ["*", "a.*", "a.b.c", " a.b.* ", "*"]);
}

#[test]
fn log_lines_stay_short_single_lines() {
    let receiver = Place::memory().receiver();
    receiver
        .on("*", |_| Err::<(), _>("\x1b[2J\n".repeat(9999).into()))
        .unwrap();
    let request = Signed::event(&"id\r\n".repeat(9999), "\u{2028}");
    let line = receiver.handle(&request.body, &request.headers).reports[0].to_string();
    assert!(line.len() < 1000 && !line.contains(['\n', '\r', '\x1b', '\u{2028}']));
}

#[test]
fn signed_request_may_use_any_method() {
    let (inbox, request) = (Place::memory().inbox(), ping("a"));
    let send = |method, headers: &[(String, String)]| {
        inbox.handle_request(&Request {
            method,
            ..Request::post(&request.body, headers)
        })
    };
    assert_eq!(
        send("PUT", &request.headers).disposition,
        Disposition::Accepted
    );
    let visit = send("GET", &[]);
    assert_eq!((visit.status(), visit.reports.len()), (405, 0));
}

#[test]
fn handshakes_are_answered_and_not_stored() {
    let meta = Verifier::new("meta", [SECRET])
        .unwrap()
        .with_verify_token("mine")
        .unwrap();
    let inbox = Inbox::new(meta, "memory:", Options::default()).unwrap();
    let get = |token| {
        let url =
            format!("/hook?hub.mode=subscribe&hub.challenge=%3Cb%3E&hub.verify_token={token}");
        let headers: &[(&str, &str)] = &[];
        inbox.handle_request(&Request {
            method: "GET",
            url: Some(&url),
            headers,
            body: b"",
        })
    };
    assert_eq!(
        (get("mine").reply.body, get("other").status()),
        (b"<b>".into(), 403)
    );
    assert!(
        get("mine")
            .headers()
            .contains(&("x-content-type-options", "nosniff"))
    );

    let slack = Verifier::new("slack", [SECRET]).unwrap();
    let inbox = Inbox::new(slack, "memory:", Options::default()).unwrap();
    let request = Signed::new("slack", r#"{"type":"url_verification","challenge":"abc"}"#);
    assert_eq!(
        inbox.handle(&request.body, &request.headers).reply.body,
        b"abc"
    );
    assert_eq!(
        inbox.handle(&request.body, &request.headers[..0]).status(),
        401
    );
    assert_eq!(inbox.events().counts().unwrap().pending, 0);
}

#[test]
fn public_url_replaces_what_a_proxy_changed() {
    let (body, signed) = (b"MessageSid=SM1", "https://bot.example/sms?team=1");
    let options = SignOptions {
        url: Some(signed),
        ..SignOptions::default()
    };
    let headers = Signer::new("twilio", [SECRET])
        .unwrap()
        .sign(body, options)
        .unwrap();
    for (public_url, url, status) in [
        (None, Some(signed), 200),
        (None, Some("http://inside:8000/sms?team=1"), 401),
        (None, Some("/sms?team=1"), 500),
        (
            Some("https://bot.example/"),
            Some("http://inside:8000/sms?team=1"),
            200,
        ),
        (Some("https://bot.example/sms"), Some("/inside?team=1"), 200),
        (Some("https://bot.example/sms"), Some("/inside?team=2"), 401),
        (Some(signed), None, 200),
    ] {
        let options = Options {
            public_url: public_url.map(String::from),
            ..Options::default()
        };
        let receiver = Receiver::new(
            Verifier::new("twilio", [SECRET]).unwrap(),
            "memory:",
            options,
        )
        .unwrap();
        let response = receiver.handle_request(&Request {
            url,
            ..Request::post(body, &headers)
        });
        assert_eq!(response.status(), status, "{public_url:?} {url:?}");
    }
}

#[test]
fn zooms_late_retries_are_accepted_only_where_a_replay_would_be_dropped() {
    let (body, now) = (
        br#"{"event_ts":1}"#,
        UNIX_EPOCH.elapsed().unwrap().as_secs(),
    );
    let options = SignOptions {
        timestamp: Some(now - 1500),
        ..SignOptions::default()
    };
    let headers = Signer::new("zoom", [SECRET])
        .unwrap()
        .sign(body, options)
        .unwrap();
    let zoom = Verifier::new("zoom", [SECRET]).unwrap();
    assert_eq!(
        zoom.verify(body, &headers).unwrap_err().code(),
        "timestamp_too_old"
    );
    let strict = zoom.clone().with_tolerance(Duration::from_secs(300));
    for (verifier, retention, status) in [
        (&zoom, 2 * HOUR, 200),
        (&zoom, HOUR, 401),
        (&strict, 2 * HOUR, 401),
    ] {
        let options = Options {
            retention,
            ..Options::default()
        };
        let receiver = Receiver::new(verifier.clone(), "memory:", options).unwrap();
        assert_eq!(receiver.handle(body, &headers).status(), status);
    }
}

#[test]
fn a_failure_is_not_answered_with_the_providers_acknowledgement() {
    let teams = || Verifier::new("teams", ["c2VjcmV0"]).unwrap();
    let signer = Signer::new("teams", ["c2VjcmV0"]).unwrap();
    let headers = signer.sign("{}", SignOptions::default()).unwrap();
    let receiver = Receiver::new(teams(), "memory:", Options::default()).unwrap();
    receiver.on("*", |_| Err::<(), _>("broken".into())).unwrap();
    let full = Inbox::new(teams(), "memory:?max_bytes=1", Options::default()).unwrap();
    for (response, status) in [
        (receiver.handle(b"{}", &headers), 500),
        (full.handle(b"{}", &headers), 503),
    ] {
        assert_eq!((response.status(), response.reply.body.len()), (status, 0));
    }
}

#[test]
fn a_provider_is_asked_to_send_again_with_the_status_that_it_retries() {
    for (scheme, status) in [("chatwoot", 500), ("daval", 503)] {
        let (request, options) = (Signed::new(scheme, "{}"), Options::default);
        let verifier = || Verifier::new(scheme, [SECRET]).unwrap();
        let absent = Inbox::new(verifier(), "sqlite:/no/such/folder/hooks.db", options()).unwrap();
        assert_eq!(request.to_inbox(&absent), status);
        absent.close();
        assert_eq!(request.to_inbox(&absent), status);

        let later = Receiver::new(verifier(), "memory:", options()).unwrap();
        let retry = |_: &_| Err::<(), _>(hookseal::Retry::from_header("1").into());
        assert_eq!(request.to_receiver(later.on("*", retry).unwrap()), status);

        let keyless = Verifier::without_secrets(scheme).unwrap();
        let receiver = Receiver::new(keyless, "memory:", options()).unwrap();
        let lookup = |_: Option<&str>| Err::<Option<String>, _>("down".into());
        receiver.look_up_secrets(lookup).unwrap();
        assert_eq!(request.to_receiver(&receiver), status);
    }
}
