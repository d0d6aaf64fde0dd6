//! An accepted event survives kills and a full disk.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::support::{Admin, DAY, Process, Receiver, TOKEN, command, eventually};

const EVENTS_PER_KILL: usize = 200;
const WRITERS: usize = 8;

/// Fires events, noting the id of each that is accepted, until `target` are or the sender dies.
async fn load(admin: Arc<Admin>, accepted: Arc<Mutex<HashSet<String>>>, target: usize) {
    let (token, event) = (
        format!("Bearer {TOKEN}"),
        json!({ "type": "quotation.created" }),
    );
    while accepted.lock().len() < target
        && let Ok(answer) = admin
            .try_send("POST", "/api/events", &token, event.to_string())
            .await
    {
        accepted
            .lock()
            .insert(answer.expect(202)["id"].as_str().unwrap().to_owned());
    }
}

fn ids(receiver: &Receiver) -> Vec<String> {
    receiver
        .take()
        .iter()
        .map(|request| request.header("x-daval-event-id").to_owned())
        .collect()
}

/// `HOOKSEAL_KILLS` sets the size, at 200 events a kill.
#[tokio::test(flavor = "multi_thread")]
async fn random_kills_lose_no_accepted_event() {
    let kills = std::env::var("HOOKSEAL_KILLS").map_or(5, |kills| kills.parse().unwrap());
    let events = kills * EVENTS_PER_KILL;
    let mut dice = fastrand::Rng::with_seed(4);
    let mut kill_points: Vec<_> = (0..kills).map(|_| dice.usize(..events)).collect();
    kill_points.sort_unstable();

    let folder = TempDir::new().unwrap();
    let start = || tokio::task::block_in_place(|| Process::start(&mut command(folder.path(), "")));
    let (healthy, recovering) = (
        Receiver::answering(200).await,
        Receiver::answering(500).await,
    );
    let accepted = Arc::new(Mutex::new(HashSet::new()));
    let start_load = |sender: &Process| -> JoinSet<()> {
        let admin = Arc::new(Admin::new(sender.url.clone()));
        (0..WRITERS)
            .map(|_| load(admin.clone(), accepted.clone(), events))
            .collect()
    };
    let mut sender = start();
    sender.register(&healthy.url).await;
    sender.register(&recovering.url).await;
    for point in kill_points {
        let writers = start_load(&sender);
        eventually("the next kill", async || accepted.lock().len() >= point).await;
        tokio::time::sleep(Duration::from_millis(dice.u64(..10))).await;
        drop(sender);
        writers.join_all().await;
        sender = start();
    }
    start_load(&sender).join_all().await;
    sender.settle().await;
    recovering.answer(200, "");
    // Refused requests do not count as delivered.
    recovering.take();
    sender.advance(DAY).await;

    let accepted = accepted.lock();
    assert!(accepted.len() >= events);
    for (name, receiver) in [("healthy", healthy), ("recovering", recovering)] {
        let arrived = ids(&receiver);
        let distinct: HashSet<_> = arrived.iter().cloned().collect();
        let (lost, repeats) = (
            accepted.difference(&distinct).count(),
            arrived.len() - distinct.len(),
        );
        let accepted = accepted.len();
        println!(
            "{name} endpoint: {kills} kills, {accepted} accepted, {lost} lost, {repeats} repeats"
        );
        assert_eq!(lost, 0);
    }
    let db = rusqlite::Connection::open(folder.path().join("hookseal-daval.db")).unwrap();
    let check = |sql| {
        db.query_row(sql, [], |row| row.get::<_, String>(0))
            .unwrap()
    };
    assert_eq!(check("PRAGMA integrity_check"), "ok");
    assert_eq!(
        check("SELECT group_concat(DISTINCT status) FROM deliveries"),
        "delivered"
    );
}

#[tokio::test]
async fn test_delivery_that_a_kill_interrupts_is_finished_afterwards() {
    let (folder, receiver) = (TempDir::new().unwrap(), Receiver::hanging().await);
    let sender = Process::start(&mut command(folder.path(), ""));
    let endpoint = sender.register(&receiver.url).await;
    tokio::select! {
        report = sender.test(&endpoint) => unreachable!("the receiver hangs, yet {report}"),
        [_] = receiver.expect() => {}
    }
    drop(sender);
    receiver.answer(500, "");
    let sender = Process::start(&mut command(folder.path(), ""));
    assert_eq!(sender.latest(&endpoint).await["status"], "failed");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn full_disk_refuses_events_and_recovers_with_none_lost() {
    use rlimit::Resource;

    let (folder, receiver) = (TempDir::new().unwrap(), Receiver::answering(200).await);
    // A limit on file size makes writes fail as a full disk does.
    let sender = Process::start(&mut command(
        folder.path(),
        "trap '' XFSZ; ulimit -S -f 4000",
    ));
    let endpoint = sender.register(&receiver.url).await;
    let event = json!({ "type": "client.created", "data": { "pad": "a".repeat(20_000) } });
    let mut accepted = HashSet::new();
    for _ in 0..250 {
        let answer = sender.post("/api/events", event.clone()).await;
        if answer.status == 202 {
            accepted.insert(answer.expect(202)["id"].as_str().unwrap().to_owned());
        } else {
            assert_eq!(answer.expect(503)["code"], "storage_unavailable");
        }
    }
    assert!((1..250).contains(&accepted.len()), "{}", accepted.len());
    assert_eq!(
        sender.deliveries(&endpoint).await.len(),
        accepted.len(),
        "reading still works"
    );

    rlimit::prlimit(
        sender.id(),
        Resource::FSIZE,
        Some(Resource::FSIZE.get().unwrap()),
        None,
    )
    .unwrap();
    accepted.insert(sender.fire_with(event).await);
    sender.settle().await;
    sender.send_as("", "GET", "/health").await.expect(200);
    let arrived = ids(&receiver);
    assert_eq!(
        arrived.len(),
        accepted.len(),
        "unrecorded attempts are not repeated"
    );
    assert_eq!(arrived.into_iter().collect::<HashSet<_>>(), accepted);
}
