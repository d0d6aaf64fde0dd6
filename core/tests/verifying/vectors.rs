//! The case files that every language runs. Their signatures come from outside our signer.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hookseal::{Event, Verifier};
use serde_json::{Value, json};

/// `tests/vectors/*.json`, and any files that `HOOKSEAL_EXTRA_CASES` lists.
fn cases() -> Vec<Value> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/vectors");
    let mut files: Vec<PathBuf> = fs::read_dir(folder)
        .unwrap()
        .map(|f| f.unwrap().path())
        .collect();
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "json")
    });
    files.extend(
        env::var_os("HOOKSEAL_EXTRA_CASES")
            .iter()
            .flat_map(env::split_paths),
    );
    let read = |file| serde_json::from_slice::<Vec<Value>>(&fs::read(file).unwrap()).unwrap();
    files.into_iter().flat_map(read).collect()
}

fn body(case: &Value) -> Vec<u8> {
    STANDARD.decode(case["body_b64"].as_str().unwrap()).unwrap()
}

fn run(case: &Value) -> Result<Event, &'static str> {
    let secrets: Vec<String> = serde_json::from_value(case["secrets"].clone()).unwrap();
    let headers: crate::Headers = serde_json::from_value(case["headers"].clone()).unwrap();
    let verifier =
        Verifier::new(case["scheme"].as_str().unwrap(), secrets).map_err(|e| e.code())?;
    let tolerance = Duration::from_secs(case["tolerance"].as_u64().unwrap_or(300));
    let (now, url) = (case["now"].as_u64().unwrap(), case["url"].as_str());
    let verifier = verifier.with_tolerance(tolerance);
    verifier
        .verify_at(body(case), &headers, now, url)
        .map_err(|error| error.code())
}

#[test]
fn every_case_gets_its_verdict() {
    let cases = cases();
    assert!(cases.len() > 150);
    for case in cases {
        let (name, outcome) = (&case["name"], run(&case));
        assert_eq!(
            outcome.as_ref().err().unwrap_or(&"ok"),
            &case["expect"],
            "{name}"
        );
        let Ok(event) = outcome else { continue };
        let found = json!({
            "id": event.id(), "type": event.event_type(), "secret_index": event.secret_index()
        });
        for (field, value) in found.as_object().unwrap() {
            assert_eq!(case.get(field).unwrap_or(value), value, "{field} of {name}");
        }
    }
}

#[test]
fn every_accepted_case_fails_once_its_body_key_or_time_changes() {
    for case in cases().into_iter().filter(|case| case["expect"] == "ok") {
        let (name, event) = (&case["name"], run(&case).unwrap());
        let changed = |field: &str, value: Value| {
            let mut case = case.clone();
            case[field] = value;
            run(&case).err()
        };
        if event.scheme().signs_body() {
            let longer = STANDARD.encode([body(&case), b"x".to_vec()].concat());
            assert_eq!(
                changed("body_b64", json!(longer)),
                Some("signature_mismatch"),
                "{name}"
            );
        }
        let other_key = match event.scheme().name() {
            "discord" => "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a",
            "standard" if case["secrets"][0].as_str().unwrap().starts_with("whpk_") => {
                "whpk_11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo="
            }
            _ => "b3RoZXIga2V5",
        };
        assert_eq!(
            changed("secrets", json!([other_key])),
            Some("signature_mismatch"),
            "{name}"
        );
        if let Some(signed) = event.timestamp() {
            assert_eq!(
                changed("now", json!(signed + 901)),
                Some("timestamp_too_old"),
                "{name}"
            );
            let moved = case["headers"]
                .to_string()
                .replace(&signed.to_string(), "1700000001");
            let mut case = case.clone();
            (case["headers"], case["now"]) = (moved.parse().unwrap(), json!(1_700_000_001));
            assert_eq!(run(&case).err(), Some("signature_mismatch"), "{name}");
        }
    }
}
