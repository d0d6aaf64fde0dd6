//! What a careful developer would write instead: verify, then store the event once, durably.

use std::sync::Mutex;

use crate::support::{Signed, verifier};

/// Callers share one connection, which is faster than fighting over SQLite's lock.
pub(crate) fn sqlite(path: &str) -> impl Fn(&Signed) + Sync + use<> {
    let db = rusqlite::Connection::open(path).unwrap();
    let setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
        CREATE TABLE events (id TEXT PRIMARY KEY, body BLOB, done INTEGER DEFAULT 0)";
    db.execute_batch(setup).unwrap();
    let (db, verifier) = (Mutex::new(db), verifier());
    move |request| {
        let event = verifier.verify(&request.body, &request.headers).unwrap();
        let (row, db) = ((event.id(), event.body()), db.lock().unwrap());
        let insert = db.prepare_cached("INSERT OR IGNORE INTO events (id, body) VALUES (?1, ?2)");
        insert.unwrap().execute(row).unwrap();
    }
}

/// One caller's connection.
pub(crate) fn redis(url: &str) -> impl FnMut(&Signed) + use<> {
    let mut connection = redis::Client::open(url).unwrap().get_connection().unwrap();
    let script = redis::Script::new(
        "if redis.call('SET', KEYS[1], 1, 'NX', 'EX', 3024000) then redis.call('RPUSH', KEYS[2], ARGV[1]) end",
    );
    let verifier = verifier();
    move |request| {
        let event = verifier.verify(&request.body, &request.headers).unwrap();
        let mut call = script.key(event.id());
        call.key("queue")
            .arg(event.body())
            .invoke(&mut connection)
            .unwrap()
    }
}

/// One caller's connection, with a prepared statement.
pub(crate) fn postgres(url: &str) -> impl FnMut(&Signed) + use<> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let (client, insert) = runtime.block_on(async {
        let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        let setup = "SELECT pg_advisory_xact_lock(1);
            CREATE TABLE IF NOT EXISTS events (id text PRIMARY KEY, body bytea, done bool DEFAULT false)";
        client.batch_execute(setup).await.unwrap();
        let insert = client.prepare("INSERT INTO events VALUES ($1, $2) ON CONFLICT DO NOTHING").await;
        (client, insert.unwrap())
    });
    let verifier = verifier();
    move |request| {
        let event = verifier.verify(&request.body, &request.headers).unwrap();
        runtime
            .block_on(client.execute(&insert, &[&event.id(), &event.body()]))
            .unwrap();
    }
}
