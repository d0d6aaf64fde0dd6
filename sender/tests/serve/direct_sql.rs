//! Changes that another process makes to the sandbox.

use std::collections::HashSet;

use serde_json::json;

use crate::sandbox::{QUOTATION, Sandbox};
use crate::support::{Receiver, Sender, milliseconds};

#[tokio::test]
async fn another_process_fires_events_on_commit_and_none_on_rollback() {
    let sandbox = Sandbox::start().await;
    let change =
        "UPDATE clients SET name = 'Directo', phones = '[]'; UPDATE branches SET city = 'Cali';
        UPDATE quotations SET status = 'approved'";
    sandbox
        .sender
        .sql(&format!("BEGIN; {change}; ROLLBACK"))
        .await
        .unwrap();
    let refused = sandbox
        .sender
        .sql(&format!(
            "BEGIN; {change}; UPDATE quotations SET status = 'x'"
        ))
        .await;
    assert!(refused.unwrap_err().contains("status: must be draft"));
    assert_eq!(sandbox.sender.count("SELECT count(*) FROM events"), 0);

    sandbox
        .sender
        .sql(&format!("BEGIN; {change}; COMMIT"))
        .await
        .unwrap();
    // Nothing tells the sender: it has to notice by itself.
    let requests = sandbox.receiver.expect::<5>().await;
    let mut ids = HashSet::new();
    for request in &requests {
        let event = request.json();
        assert_eq!(event["id"], request.header("x-daval-event-id"));
        let id = uuid::Uuid::parse_str(request.header("x-daval-event-id")).unwrap();
        assert!(
            id.get_version_num() == 4
                && id.get_variant() == uuid::Variant::RFC4122
                && ids.insert(id)
        );
        assert!(
            (jiff::Timestamp::now().as_millisecond() - milliseconds(&event["createdAt"])).abs()
                < 60_000
        );
    }
    let client = requests
        .iter()
        .find(|it| it.header("x-daval-event") == "client.updated");
    assert_eq!(
        client.unwrap().json()["data"]["changes"],
        json!(["name", "phones"])
    );
}

#[tokio::test]
async fn late_retry_carries_the_newer_state_then_the_last_known_one() {
    let (sender, receiver) = (Sender::daval().await, Receiver::answering(500).await);
    let endpoint = sender
        .register_with(&receiver.url, json!({ "events": ["quotation.approved"] }))
        .await;
    sender
        .patch(QUOTATION, json!({ "status": "approved" }))
        .await;
    sender.settle().await;
    sender.patch(QUOTATION, json!({ "status": "synced" })).await;
    sender.advance(60).await;
    sender
        .sql("UPDATE quotations SET status = 'draft'; DELETE FROM quotations")
        .await
        .unwrap();
    sender.advance(300).await;

    let history = sender.detail(&sender.latest(&endpoint).await).await["history"].take();
    let requests = receiver.expect::<3>().await;
    for (index, state) in ["approved", "synced", "draft"].into_iter().enumerate() {
        let event = requests[index].json();
        assert_eq!(event["id"], requests[0].json()["id"]);
        assert_eq!(
            json!([event["data"]["status"], event["data"]["previousStatus"]]),
            json!(["approved", "pending"])
        );
        assert_eq!(event["data"]["quotation"]["status"], state);
        assert_eq!(
            history[index]["request"]["body"].as_str().unwrap(),
            requests[index].body
        );
        requests[index].assert_daval_signature(&[&endpoint.secret]);
    }
}
