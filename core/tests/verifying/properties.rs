//! Seeded properties over every built-in scheme.

use fastrand::Rng;
use hookseal::{Scheme, SignOptions, Signer, Verifier};

use crate::{NOW, SECRET, URL, sign, verdict, verifier};

fn bytes(rng: &mut Rng, most: usize) -> Vec<u8> {
    (0..rng.usize(1..=most)).map(|_| rng.u8(..)).collect()
}

#[test]
fn what_is_signed_verifies_until_any_signed_bit_changes() {
    let mut rng = Rng::with_seed(1);
    for scheme in Scheme::names() {
        let verifier = verifier(scheme);
        for _ in 0..4 {
            // Twilio signs a form's fields, not its bytes.
            let mut body = match scheme {
                "twilio" => format!("a={}", rng.u64(..)).into_bytes(),
                _ => bytes(&mut rng, 24),
            };
            let headers = sign(scheme, &body, NOW);
            assert_eq!(verdict(&verifier, &body, &headers), "ok", "{scheme}");
            for bit in (0..body.len() * 8).filter(|_| verifier.scheme().signs_body()) {
                body[bit / 8] ^= 1 << (bit % 8);
                assert_eq!(
                    verdict(&verifier, &body, &headers),
                    "signature_mismatch",
                    "{scheme}"
                );
                body[bit / 8] ^= 1 << (bit % 8);
            }
        }
    }
}

#[test]
fn any_changed_bit_of_a_signed_header_fails() {
    for scheme in Scheme::names() {
        let (verifier, headers) = (verifier(scheme), sign(scheme, "a=1", NOW));
        let unsigned = ["X-GitHub-Delivery", "X-Shopify-Webhook-Id"];
        for (at, (_, value)) in headers
            .iter()
            .enumerate()
            .filter(|h| !unsigned.contains(&&*h.1.0))
        {
            for bit in 0..value.len() * 8 {
                let mut changed: Vec<_> = headers
                    .iter()
                    .map(|(name, value)| (name, value.clone().into_bytes()))
                    .collect();
                changed[at].1[bit / 8] ^= 1 << (bit % 8);
                // Hex means the same in either letter case.
                let is_hex = value
                    .bytes()
                    .rev()
                    .take(64)
                    .all(|byte| byte.is_ascii_hexdigit());
                if !(is_hex && changed[at].1.eq_ignore_ascii_case(value.as_bytes())) {
                    let outcome = verifier.verify_at("a=1", &changed, NOW, Some(URL));
                    assert!(outcome.is_err(), "{scheme}: bit {bit} of {value}");
                }
            }
        }
    }
}

#[test]
fn any_signature_may_match_any_secret() {
    let private = "whsk_nWGxne/9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A=";
    let signer = Signer::new("standard", ["b2xk", private, SECRET]).unwrap();
    let options = SignOptions {
        timestamp: Some(NOW),
        ..SignOptions::default()
    };
    let headers = signer.sign("{}", options).unwrap();
    // The pair of RFC 8032's first test.
    let public = "whpk_11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=";
    assert_eq!(signer.public_keys(), [public]);
    for secret in ["b2xk", public, SECRET] {
        let verifier = Verifier::new("standard", ["b3RoZXI=", secret]).unwrap();
        assert_eq!(
            verifier
                .verify_at("{}", &headers, NOW, None)
                .unwrap()
                .secret_index(),
            1
        );
    }
}

#[test]
fn the_accepting_path_allocates_nothing() {
    for scheme in Scheme::names().filter(|&name| !["discord", "twilio"].contains(&name)) {
        let verifier = verifier(scheme);
        let options = SignOptions::default();
        let headers = Signer::new(scheme, [SECRET])
            .unwrap()
            .sign("{}", options)
            .unwrap();
        let usage =
            allocation_counter::measure(|| assert!(verifier.verify("{}", &headers).is_ok()));
        assert_eq!(usage.count_total, 0, "{scheme}");
    }
    assert_eq!(
        allocation_counter::measure(|| drop(std::hint::black_box(Box::new(1)))).count_total,
        1
    );
}
