//! The examples in docs/sender.md.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{Process, Receiver, Sender, TOKEN};

const PAGE: &str = include_str!("../../../docs/sender.md");

/// The page's code blocks in `language`, pointed at these two servers.
fn examples(language: &str, sender: &Sender, receiver: &Receiver) -> Vec<String> {
    let page = PAGE
        .replace("http://127.0.0.1:8787", &sender.url)
        .replace("http://127.0.0.1:3000/", &receiver.url);
    let blocks = page.split("```").skip(1).step_by(2);
    let code = blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    code.map(str::to_owned).collect()
}

#[tokio::test]
async fn daval_examples_deliver_what_the_page_says() {
    let (sender, receiver) = (Sender::daval().await, Receiver::answering(200).await);
    let script = examples("sh", &sender, &receiver)[1..].concat();
    let mut shell = Command::new("bash");
    shell
        .args(["-ec", &script])
        .env("HOOKSEAL_ADMIN_TOKEN", TOKEN)
        .env("no_proxy", "*");
    let output = tokio::task::spawn_blocking(move || shell.output())
        .await
        .unwrap()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success() && !printed.contains("\"error\""),
        "{printed}"
    );
    sender
        .sql(&examples("sql", &sender, &receiver).concat())
        .await
        .unwrap();
    sender.settle().await;
    // One plain delivery, then three that the duplicates fault sends twice.
    assert_eq!(receiver.count(), 7);
}

#[tokio::test]
async fn opening_command_starts_a_sender() {
    let folder = tempfile::TempDir::new().unwrap();
    let block = PAGE
        .split("```sh\n")
        .nth(1)
        .unwrap()
        .split("\n```")
        .next()
        .unwrap();
    let script = block.replace("\nhookseal ", "\nexec \"$0\" ") + " --json --listen 127.0.0.1:0";
    let mut shell = Command::new("bash");
    shell
        .args(["-c", &script, env!("CARGO_BIN_EXE_hookseal")])
        .current_dir(&folder);
    let sender = Process::start(shell.stdout(Stdio::piped()));
    sender
        .send_as("Bearer choose-a-token", "GET", "/api/webhooks")
        .await
        .expect(200);
}

#[tokio::test]
async fn template_example_renders_a_chat_message() {
    let (sender, receiver) = (Sender::probara().await, Receiver::answering(200).await);
    let form = examples("json", &sender, &receiver).concat();
    sender.send("POST", "/api/webhooks", form).await.expect(201);
    sender.fire("test_case.updated").await;
    let [request] = receiver.expect().await;
    let expected = json!({ "text": "Ada Lovelace edited TC-42", "test": false });
    assert_eq!(request.json(), expected);
}

#[tokio::test]
async fn every_route_is_on_the_page() {
    for sender in [Sender::daval().await, Sender::probara().await] {
        let document = sender.get("/api/openapi.json").await;
        for path in document["paths"].as_object().unwrap().keys() {
            assert!(PAGE.contains(&format!("{path}`")), "{path}");
        }
    }
}
