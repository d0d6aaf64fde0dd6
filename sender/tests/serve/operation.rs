//! Starting, stopping, watching and filling up a sender.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use hookseal_sender::serve::{Config, Profile, Server};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{CRON_SECRET, Process, Receiver, Sender, TOKEN, command, eventually};

async fn refusal(profile: Profile, db: &Path) -> String {
    Server::start(Config::new(profile, db, TOKEN))
        .await
        .err()
        .unwrap()
        .to_string()
}

#[tokio::test]
async fn restart_keeps_the_clock_the_secrets_and_pending_deliveries() {
    let (sender, receiver) = (Sender::daval().await, Receiver::answering(500).await);
    let endpoint = sender.register(&receiver.url).await;
    sender.fire("client.created").await;
    sender.advance(60).await;
    receiver.expect::<2>().await;

    let sender = sender.restart().await;
    assert_eq!(sender.get("/api/clock").await["offsetSeconds"], 60.0);
    sender.advance(300).await;
    let [request] = receiver.expect().await;
    assert_eq!(request.header("x-daval-delivery-attempt"), "3");
    request.assert_daval_signature(&[&endpoint.secret]);
}

#[tokio::test]
async fn database_is_private_and_has_one_sender() {
    let sender = Sender::daval().await;
    let files: Vec<_> = fs::read_dir(sender.db().parent().unwrap())
        .unwrap()
        .collect();
    assert_eq!(
        files.len(),
        4,
        "the database, its log, its shared memory and the lock"
    );
    for file in files {
        assert_eq!(
            file.unwrap().metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
    assert!(
        refusal(Profile::Daval, &sender.db())
            .await
            .contains("another sender is using it")
    );
}

#[tokio::test]
async fn other_profiles_newer_formats_and_foreign_files_are_refused() {
    let folder = TempDir::new().unwrap();
    let [ours, foreign, text] = ["ours", "foreign", "text"].map(|name| folder.path().join(name));
    let run = |path, sql| {
        rusqlite::Connection::open(path)
            .unwrap()
            .execute_batch(sql)
            .unwrap()
    };
    Server::start(Config::new(Profile::Daval, &ours, TOKEN))
        .await
        .unwrap()
        .stop()
        .await;
    assert!(
        refusal(Profile::Probara, &ours)
            .await
            .contains("--profile daval")
    );
    run(&ours, "PRAGMA user_version = 2");
    assert!(
        refusal(Profile::Daval, &ours)
            .await
            .contains("upgrade hookseal")
    );

    run(&foreign, "CREATE TABLE notes (text)");
    fs::write(&text, "These are somebody's notes, and not a database.").unwrap();
    for (path, reason) in [(&foreign, "another program"), (&text, "not a database")] {
        let before = fs::read(path).unwrap();
        assert!(refusal(Profile::Daval, path).await.contains(reason));
        assert_eq!(fs::read(path).unwrap(), before);
    }
}

#[tokio::test]
async fn health_fails_while_the_dispatcher_cannot_work() {
    let (sender, receiver) = (Sender::daval().await, Receiver::answering(200).await);
    sender.register(&receiver.url).await;
    let becomes = async |status| {
        eventually("health changes", async || {
            sender.send_as("", "GET", "/health").await.status == status
        })
        .await;
    };
    becomes(200).await;
    sender
        .sql("ALTER TABLE deliveries RENAME TO misplaced")
        .await
        .unwrap();
    becomes(503).await;
    sender
        .sql("ALTER TABLE misplaced RENAME TO deliveries")
        .await
        .unwrap();
    becomes(200).await;
}

#[tokio::test]
async fn metrics_count_events_attempts_and_the_backlog() {
    let (sender, healthy) = (Sender::daval().await, Receiver::answering(200).await);
    let broken = Receiver::answering(500).await;
    sender.register(&healthy.url).await;
    sender.register(&broken.url).await;
    sender.fire("client.created").await;
    sender.advance(60).await;
    let metrics = sender.send("GET", "/metrics", "").await.text;
    for line in [
        "hookseal_events_accepted_total 1",
        "hookseal_attempts_total{outcome=\"success\"} 1",
        "hookseal_attempts_total{outcome=\"failure\"} 2",
        "hookseal_attempt_duration_seconds_count 3",
        "hookseal_deliveries_pending 1",
    ] {
        assert!(
            metrics.lines().any(|it| it == line),
            "{line} is not in {metrics}"
        );
    }
}

#[tokio::test]
async fn full_backlog_refuses_the_event_and_the_change_behind_it() {
    let sender = Sender::start(Profile::Daval, |config| config.max_pending = 2).await;
    let receiver = Receiver::answering(500).await;
    sender.register(&receiver.url).await;
    sender.fire("client.created").await;
    sender.fire("client.created").await;
    for (path, body) in [
        ("/api/events", json!({ "type": "client.created" })),
        ("/api/sandbox/clients", json!({ "name": "A" })),
    ] {
        assert_eq!(
            sender.post(path, body).await.expect(503)["code"],
            "backlog_full"
        );
    }
    let direct = sender.sql("INSERT INTO clients (name) VALUES ('A')").await;
    assert!(direct.unwrap_err().contains("the backlog is full"));
    assert_eq!(sender.items("/api/sandbox/clients").await.len(), 1);

    receiver.answer(200, "");
    sender.advance(60).await;
    sender.fire("client.created").await;
}

#[tokio::test]
async fn token_is_generated_and_shown_only_when_unset() {
    let folder = TempDir::new().unwrap();
    let given = Process::start(&mut command(folder.path(), ""));
    assert_eq!(given.announcement["adminToken"], Value::Null);
    drop(given);

    let sender = Process::start(command(folder.path(), "").env("HOOKSEAL_ADMIN_TOKEN", ""));
    let token = sender.announcement["adminToken"].as_str().unwrap();
    sender
        .send_as(&format!("Bearer {token}"), "GET", "/api/webhooks")
        .await
        .expect(200);
    sender.send("GET", "/api/webhooks", "").await.expect(401);
}

#[tokio::test]
async fn termination_lets_the_open_attempt_finish() {
    let (folder, receiver) = (TempDir::new().unwrap(), Receiver::hanging().await);
    let mut sender = Process::start(&mut command(folder.path(), ""));
    let endpoint = sender.register(&receiver.url).await;
    sender.fire("client.created").await;
    receiver.expect::<1>().await;
    sender.terminate();
    let stopping = async || {
        fs::read_to_string(folder.path().join("log"))
            .unwrap()
            .contains("stopping")
    };
    eventually("the sender is stopping", stopping).await;
    receiver.answer(200, "");
    assert!(sender.exit_status().await.success());

    let sender = Process::start(&mut command(folder.path(), ""));
    assert_eq!(sender.latest(&endpoint).await["status"], "delivered");
    assert_eq!(receiver.count(), 0);
}

#[tokio::test]
async fn log_is_json_without_secrets_or_bodies_and_proxies_are_ignored() {
    let (folder, receiver) = (TempDir::new().unwrap(), Receiver::answering(500).await);
    let proxy = Receiver::answering(200).await;
    let proxies =
        ["http_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, &proxy.url));
    let mut sender = Process::start(
        command(folder.path(), "")
            .envs(proxies)
            .env_remove("no_proxy")
            .env_remove("NO_PROXY"),
    );
    let endpoint = sender
        .register(&format!("{}&key=hunter2", receiver.url))
        .await;
    let new = sender.rotate(&endpoint, json!({})).await;
    sender
        .fire_with(json!({ "type": "client.created", "data": { "card": "hunter3" } }))
        .await;
    sender.settle().await;
    receiver.answer(200, "");
    sender.advance(60).await;
    sender.terminate();
    sender.exit_status().await;
    assert_eq!((receiver.count(), proxy.count()), (2, 0));

    let log = fs::read_to_string(folder.path().join("log")).unwrap();
    let lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let attempts: Vec<_> = lines
        .map(|it| json!([it["message"], it["attempt"], it["status"]]))
        .collect();
    assert_eq!(
        attempts[..2],
        [
            json!(["attempt failed", 1, 500]),
            json!(["delivered", 2, 200])
        ]
    );
    for secret in [
        &endpoint.secret[6..],
        &new[6..],
        TOKEN,
        CRON_SECRET,
        "hunter",
        "boom",
        "v1=",
    ] {
        assert!(!log.contains(secret), "{secret}");
    }
}
