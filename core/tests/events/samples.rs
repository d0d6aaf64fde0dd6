use hookseal::samples::{self, Provider, SampleOptions};
use hookseal::{Event, Scheme, Signer, Verifier};
use serde_json::{Value, json};

/// Valid as text, hex and base64, and so in every scheme.
const SECRET: &str = "4f1c9a7be2d05368a1b4c7d0e3f6091c2f5a8b1e4d7c0a3f6b9e2d5c8f1b4a70";
const NOW: u64 = 1_800_000_000;
const URL: Option<&str> = Some("https://bot.example/hook");

fn options(id: &str, data: Option<Value>) -> SampleOptions<'_> {
    SampleOptions {
        id,
        timestamp: NOW,
        data,
        url: URL,
    }
}

fn delivered(scheme: &str, event_type: &str, entropy: u128, data: Option<Value>) -> Event {
    let signer = Signer::new(scheme, [SECRET]).unwrap();
    let key = signer.public_keys().pop().unwrap_or(SECRET.to_owned());
    let id = samples::event_id(scheme, entropy);
    let request = samples::request(&signer, event_type, options(&id, data)).unwrap();
    let verifier = Verifier::new(scheme, [key]).unwrap();
    let event = verifier
        .verify_at(request.body, &request.headers, NOW, URL)
        .unwrap();
    assert!(verifier.handshake(&event).is_none());
    let [event] = event.split().try_into().unwrap();
    event
}

#[test]
fn every_sample_of_every_scheme_verifies_with_its_type_and_its_own_key() {
    for scheme in Scheme::names() {
        let names = samples::catalogue(scheme)
            .unwrap()
            .iter()
            .map(|kind| kind.name);
        for name in names.chain([Provider::of(scheme).unknown_type()]) {
            for data in [None, Some(json!({"marker": "ñ"}))] {
                let [first, second] = [1, 2].map(|n| delivered(scheme, name, n, data.clone()));
                assert_eq!(first.event_type(), Some(name), "{scheme}");
                assert_ne!(first.dedup_key(), second.dedup_key(), "{scheme} {name}");
                let id = samples::event_id(scheme, 1);
                assert!(
                    first
                        .id()
                        .map_or(scheme == "zoom", |seen| seen.starts_with(&id))
                );
                let body = String::from_utf8_lossy(first.body());
                assert_eq!(body.contains("marker"), data.is_some(), "{scheme} {name}");
                let unfilled = |pair: &[u8]| pair[0] == b'{' && !b"\"}".contains(&pair[1]);
                assert!(!first.body().windows(2).any(unfilled), "{body}");
            }
        }
    }
}

#[test]
fn daval_requests_carry_all_its_headers() {
    let signer = Signer::new("daval", [SECRET]).unwrap();
    let request = samples::request(&signer, "ping", options("e1", None)).unwrap();
    let header = |name: &str| &request.headers.iter().find(|(n, _)| n == name).unwrap().1;
    assert_eq!(header("User-Agent"), "Daval-Webhooks/1");
    assert_eq!(header("X-Daval-Event"), "ping");
    assert_eq!(header("X-Daval-Event-Id"), "e1");
    assert_eq!(header("X-Daval-Delivery-Attempt"), "1");
    assert_eq!(header("X-Daval-Delivery-Id").len(), 36);
    let body: Value = serde_json::from_slice(&request.body).unwrap();
    assert_eq!(body["createdAt"], "2027-01-15T08:00:00.000Z");
}

#[test]
fn a_body_of_your_own_is_unchanged_and_names_the_headers() {
    let signer = Signer::new("daval", [SECRET]).unwrap();
    let body = b"{ \"id\": \"mine\", \"type\": \"x.y\" }\r\n".to_vec();
    let request = samples::request_with_body(&signer, body.clone(), None, &options("e1", None));
    let request = request.unwrap();
    assert_eq!(request.body, body);
    assert!(
        request
            .headers
            .contains(&("X-Daval-Event-Id".into(), "mine".into()))
    );
    assert!(
        request
            .headers
            .contains(&("X-Daval-Event".into(), "x.y".into()))
    );
}

#[test]
fn the_callers_text_is_never_taken_for_a_placeholder() {
    let options = options("{type}", Some(json!({"text": "{id}"})));
    let body = samples::document("daval", "ping", &options).unwrap();
    assert_eq!(
        (&body["id"], &body["data"]),
        (&json!("{type}"), &json!({"text": "{id}"}))
    );
}

#[test]
fn unusable_input_is_refused_by_name() {
    let refusal = |scheme: &str, event_type, options| {
        let signer = Signer::new(scheme, [SECRET]).unwrap();
        samples::request(&signer, event_type, options)
            .unwrap_err()
            .to_string()
    };
    assert!(
        refusal("daval", "quotation.aproved", options("1", None)).contains("quotation.approved")
    );
    assert!(refusal("daval", "ping", options("1\r\nX: y", None)).contains("control character"));
    assert!(refusal("telegram", "message", options("abc", None)).contains("number"));
    assert!(refusal("slack", "message", options("1", Some(json!(5)))).contains("object"));
    let in_milliseconds = SampleOptions {
        timestamp: NOW * 1000,
        ..options("1", None)
    };
    assert!(refusal("daval", "ping", in_milliseconds).contains("milliseconds"));
    assert!(samples::catalogue("acme").is_none() && samples::envelope("acme", "ping").is_none());
}
