//! Users' own descriptions.

use hookseal::{Scheme, SignOptions, Signer, Verifier};
use serde_json::{Value, json};

use crate::{NOW, verdict};

/// The first example of the manual's page.
fn documented() -> Value {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/custom-schemes.md");
    let page = std::fs::read_to_string(page).unwrap();
    page.split("```json")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn the_documented_scheme_signs_and_verifies() {
    let scheme = Scheme::from_json(&format!("\u{feff}{}\r\n", documented())).unwrap();
    let body = r#"{"event":{"id":7,"name":"order.paid"}}"#;
    let options = SignOptions {
        timestamp: Some(NOW),
        ..SignOptions::default()
    };
    let headers = Signer::new(&scheme, ["secret"])
        .unwrap()
        .sign(body, options)
        .unwrap();
    // From Python's hmac module.
    let signature = "sha256=e8a96bed15c9737b921f861fb4ee2055166ee7779ed87a13ee02e5f5a85c760d";
    assert_eq!(headers[1], ("X-Acme-Signature".into(), signature.into()));
    let verifier = Verifier::new(scheme, ["secret"]).unwrap();
    let event = verifier.verify_at(body, &headers, NOW, None).unwrap();
    assert_eq!(
        (event.id(), event.event_type()),
        (Some("7"), Some("order.paid"))
    );
    assert_eq!(verdict(&verifier, "{}", &headers), "signature_mismatch");
}

#[test]
fn hmac_sha512_agrees_with_python_however_it_is_spelt() {
    let mut description = documented();
    description["versions"] =
        json!([{"algorithm": "HMAC-SHA512", "encoding": " Base64 ", "key": "Text"}]);
    let scheme = Scheme::from_json(&description.to_string()).unwrap();
    let mac =
        "usUO4PsyTt/OjUNYRSXc2yZh/MG8an+24lNqDs3HhqwY4JGXF0yxOib2JbvaLx67rKDFn7rA07lAdsvayz9Zgg==";
    let headers = vec![
        ("x-acme-time".into(), NOW.to_string()),
        ("x-acme-signature".into(), mac.into()),
    ];
    assert_eq!(
        verdict(&Verifier::new(scheme, ["secret"]).unwrap(), "{}", &headers),
        "ok"
    );
}

#[test]
fn prefixes_verify_their_own_requests_or_are_refused() {
    let (longest, too_long) = ("v".repeat(100), "v".repeat(101));
    for (entry, prefix, expected) in [
        (" t=", " v1=", "ok"),
        ("t=", "", "ok"),
        ("t=", &longest, "ok"),
        ("t=", &too_long, "up to 100"),
        (" ", "v1=", "1 to 100"),
        ("v", "v1=", "be taken for it"),
        ("a", "", "be taken for it"),
    ] {
        let mut description = documented();
        description["separator"] = json!(",");
        description["timestamp"] = json!({"entry": entry});
        description["versions"][0]["prefix"] = json!(prefix);
        match Scheme::from_json(&description.to_string()) {
            Err(error) => assert!(
                expected != "ok" && error.to_string().contains(expected),
                "{error}"
            ),
            Ok(scheme) => {
                let options = SignOptions {
                    timestamp: Some(NOW),
                    ..SignOptions::default()
                };
                let signer = Signer::new(&scheme, ["secret"]).unwrap();
                let headers = signer.sign("{}", options).unwrap();
                let verifier = Verifier::new(scheme, ["secret"]).unwrap();
                assert_eq!(verdict(&verifier, "{}", &headers), expected);
            }
        }
    }
}

#[test]
fn an_unsafe_or_unclear_description_is_refused_with_its_cause() {
    let hmac = json!({"algorithm": "hmac-sha256", "encoding": "hex"});
    let ed25519 = json!({"algorithm": "ed25519", "encoding": "hex", "key": "hex"});
    for (member, value, cause) in [
        ("signed", json!("{timestamp}"), "does not sign the body"),
        (
            "versions",
            json!([{"algorithm": "token", "encoding": "text"}]),
            "does not sign the body",
        ),
        ("signed", json!("{body}"), "unsigned time"),
        ("signed", json!("{timestamp}{body"), "never closes"),
        ("signed", json!("{timestamp}{payload}"), "{payload}"),
        ("versions", json!([hmac, ed25519]), "key_prefix"),
        ("versions", json!([]), "1 to 4"),
        ("id", json!(["event.id"]), "never varies"),
        (
            "id",
            json!(["{header.X-Acme-Signature}"]),
            "is the signature",
        ),
        (
            "type",
            json!(Vec::from_iter(
                ('a'..='m').map(|name| format!("{{header.{name}}}"))
            )),
            "14 headers",
        ),
        (
            "kept_headers",
            json!(["x-acme-signature"]),
            "is the signature",
        ),
        ("answers", json!([{"status": 500}]), "from 200 to 299"),
        ("retry_status", json!(399), "from 400 to 599"),
        ("retry_status", json!(600), "from 400 to 599"),
        ("answers", json!([{"content_type": "a\r\nb"}]), "printable"),
        (
            "reply_types",
            json!([{"starts_with": "<", "content_type": "\n"}]),
            "printable",
        ),
        (
            "handshakes",
            json!([{"when": "{form.a}", "equals": "1", "unsigned": true, "reply": {"text": "{form.b}"}}]),
            "anyone can send",
        ),
        ("signature_header", json!("a\r\nb"), "header's name"),
        ("timestamp", json!({"entry": "t="}), "separator"),
        (
            "timestamp",
            json!({"header": "x-acme-signature"}),
            "is an `entry`",
        ),
        ("name", json!("a:b"), "`name`"),
        ("format", json!(2), "newer hookseal"),
        ("tolerance", json!(5), "unknown field `tolerance`"),
    ] {
        let mut description = documented();
        description[member] = value;
        let error = Scheme::from_json(&description.to_string()).unwrap_err();
        assert!(
            error.code() == "invalid_option" && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn base64url_is_read_with_or_without_its_padding() {
    let scheme = Scheme::from_json(
        r#"{"name": "acme", "signature_header": "X-Sig", "signed": "{body}",
            "versions": [{"algorithm": "hmac-sha256", "encoding": "Base64URL", "key": "base64url"}]}"#,
    );
    let verifier = Verifier::new(scheme.unwrap(), ["-_-_"]).unwrap();
    let verdict = |tag: &str| crate::verdict(&verifier, "[0]", &vec![("X-Sig".into(), tag.into())]);
    // From Python's hmac and base64 modules.
    let tag = "S_ehVAM1-7PYPnqubUsNWKrpEOOQDL5aKNimspl2cn0";
    assert_eq!(verdict(tag), "ok");
    assert_eq!(verdict(&format!("{tag}=")), "ok");
    assert_eq!(
        verdict(&tag.replace('-', "+").replace('_', "/")),
        "signature_mismatch"
    );
}

#[test]
fn a_time_or_a_public_key_that_would_prove_nothing_is_refused() {
    let (hmac, ecdsa) = ("hmac-sha256", "ecdsa-p256-sha256");
    for (algorithms, signed, timestamp, reason) in [
        (
            &[hmac][..],
            "{sorted_form}",
            r#"{"body": "t"}"#,
            "needs {body}",
        ),
        (
            &[hmac],
            "{timestamp}{body}",
            r#"{"body": "t"}"#,
            "go together",
        ),
        (
            &[hmac],
            "{body}",
            r#"{"body": "t", "header": "T"}"#,
            "one of",
        ),
        (
            &[hmac],
            "{body}",
            r#"{"body": "t", "format": "days"}"#,
            "rfc3339",
        ),
        (&[hmac, ecdsa], "{body}", "null", "beside another"),
        (&["rsa-sha256"], "{body}", "null", "only a `jwt`"),
    ] {
        let version = |name| format!(r#"{{"algorithm": "{name}", "encoding": "hex"}}"#);
        let versions = Vec::from_iter(algorithms.iter().map(version)).join(",");
        let error = Scheme::from_json(&format!(
            r#"{{"name": "acme", "signature_header": "X-Sig", "versions": [{versions}],
                "signed": "{signed}", "timestamp": {timestamp}}}"#
        ));
        let error = error.unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
