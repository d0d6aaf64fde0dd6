//! Probara's custom bodies.

use serde_json::{Value, json};

use crate::support::{HOUR, Received, Receiver, Sender};

const AWKWARD: &str = "a\"b\\c\n<d>&'é {{id}}";

async fn rendered(content_type: &str, body: &str) -> Received {
    let (sender, receiver) = (Sender::probara().await, Receiver::answering(200).await);
    let template = json!({ "template": { "contentType": content_type, "body": body } });
    let endpoint = sender.register_with(&receiver.url, template).await;
    let data = json!({ "text": AWKWARD, "steps": [{ "n": 1 }] });
    sender
        .fire_with(json!({ "type": "suite.created", "data": data }))
        .await;
    let [request] = receiver.expect().await;
    assert_eq!(request.header("content-type"), content_type);
    request.assert_probara_signature(&[&endpoint.secret]);
    request
}

#[tokio::test]
async fn json_takes_values_outside_strings_and_escaped_text_inside() {
    let body = r#"{"in":"\"{{ data.text }}|{{data.steps}}|{{data.none}}","out":{{data.text}},
        "key":{{project.key}},"none":{{data.none.more}},"n":{{data.steps.0.n}}}"#;
    let inside = format!("\"{AWKWARD}|[{{\"n\":1}}]|");
    let expected = json!({ "in": inside, "out": AWKWARD, "key": "CHK", "none": null, "n": 1 });
    assert_eq!(
        rendered("application/vnd.chat+json", body).await.json(),
        expected
    );
}

#[tokio::test]
async fn other_content_types_have_their_own_escaping() {
    let markup = "a&quot;b\\c\n&lt;d&gt;&amp;&#39;é {{id}}";
    for (content_type, expected) in [
        ("application/xml", markup),
        ("Text/HTML; charset=utf-8", markup),
        (
            "application/x-www-form-urlencoded",
            "a%22b%5Cc%0A%3Cd%3E%26%27%C3%A9+%7B%7Bid%7D%7D",
        ),
        ("text/plain", AWKWARD),
    ] {
        assert_eq!(
            rendered(content_type, "t={{data.text}}").await.body,
            format!("t={expected}")
        );
    }
}

#[tokio::test]
async fn broken_templates_are_refused_at_registration() {
    let (sender, receiver) = (Sender::probara().await, Receiver::answering(200).await);
    for template in [
        json!({ "body": "{{ type" }),
        json!({ "body": "{{ a..b }}" }),
        json!({ "body": "{\"a\": {{type}}" }),
        json!({ "body": "\"\\{{type}}n\"" }),
        json!({ "body": "\"\\u00{{type}}41\"" }),
        json!({ "body": "a", "contentType": "text/csv" }),
        json!({ "body": "a", "contentType": "text/plain;\r\nX: 1" }),
        json!({ "body": "a".repeat(262_145), "contentType": "text/plain" }),
        json!({}),
    ] {
        sender
            .try_register(&receiver.url, json!({ "template": template }))
            .await
            .expect_invalid("template");
    }
}

#[tokio::test]
async fn custom_body_is_sent_at_256_kib_and_not_a_byte_over() {
    let (sender, receiver) = (Sender::probara().await, Receiver::answering(200).await);
    let template = json!({ "contentType": "text/plain", "body": "{{data.a}}{{data.a}}{{data.b}}" });
    let endpoint = sender
        .register_with(&receiver.url, json!({ "template": template }))
        .await;
    let event =
        |b| json!({ "type": "suite.created", "data": { "a": "a".repeat(131_072), "b": b } });
    sender.fire_with(event("")).await;
    assert_eq!(receiver.expect::<1>().await[0].body.len(), 262_144);

    sender.fire_with(event("b")).await;
    sender.advance(HOUR).await;
    let delivery = sender.latest(&endpoint).await;
    assert_eq!(
        delivery["lastError"],
        "Not sent: the custom body is over 262144 bytes"
    );
    assert_eq!(
        json!([delivery["status"], delivery["attempts"], receiver.count()]),
        json!(["failed", 1, 0])
    );

    let restored = sender
        .patch(&endpoint.path, json!({ "template": null }))
        .await;
    assert_eq!(
        json!([restored["template"], restored["failedInARow"]]),
        json!([Value::Null, 0])
    );
    assert_eq!(sender.retry(&delivery).await["ok"], true);
}
