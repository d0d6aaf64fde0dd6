//! What a careful developer would write instead: verify, then store the event once, durably.

use std::sync::Mutex;

use tokio_postgres::{Client, NoTls, Statement};

use crate::support::{Signed, verifier};

const TABLE: &str =
    "CREATE TABLE IF NOT EXISTS events (id text PRIMARY KEY, body bytea, done bool DEFAULT false)";
pub(crate) const INSERT: &str =
    "INSERT INTO events (id, body) VALUES ($1, $2) ON CONFLICT DO NOTHING";
pub(crate) const COMPLETE: &str = "UPDATE events SET done = true WHERE id = $1";
pub(crate) const REDIS_ACCEPT: &str = "if redis.call('SET', KEYS[1], 1, 'NX', 'EX', 3024000) \
    then redis.call('RPUSH', KEYS[2], ARGV[1]) end";

pub(crate) fn sqlite(path: &str) -> impl Fn(&Signed) + Sync + use<> {
    let (db, verifier) = (open_sqlite(path), verifier());
    move |request| {
        let event = verifier.verify(&request.body, &request.headers).unwrap();
        execute(&db, INSERT, (event.id(), event.body()));
    }
}

/// Callers share one connection, which is faster than fighting over SQLite's lock.
pub(crate) fn open_sqlite(path: &str) -> Mutex<rusqlite::Connection> {
    let db = rusqlite::Connection::open(path).unwrap();
    let durable = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON";
    db.execute_batch(&format!("{durable}; {TABLE}")).unwrap();
    Mutex::new(db)
}

pub(crate) fn execute(db: &Mutex<rusqlite::Connection>, sql: &str, row: impl rusqlite::Params) {
    let db = db.lock().unwrap();
    db.prepare_cached(sql).unwrap().execute(row).unwrap();
}

/// One caller's connection.
pub(crate) fn redis(url: &str) -> impl FnMut(&Signed) + use<> {
    let mut connection = redis::Client::open(url).unwrap().get_connection().unwrap();
    let (script, verifier) = (redis::Script::new(REDIS_ACCEPT), verifier());
    move |request| {
        let event = verifier.verify(&request.body, &request.headers).unwrap();
        let mut call = script.key(event.id());
        call.key("queue")
            .arg(event.body())
            .invoke(&mut connection)
            .unwrap()
    }
}

/// One caller's connection.
pub(crate) fn postgres(url: &str) -> impl FnMut(&Signed) + use<> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let (db, verifier) = (runtime.block_on(Postgres::connect(url)), verifier());
    move |request| {
        let event = verifier.verify(&request.body, &request.headers).unwrap();
        runtime.block_on(db.insert(event.id().unwrap(), Some(event.body())));
    }
}

/// A connection with prepared statements.
pub(crate) struct Postgres {
    client: Client,
    insert: Statement,
    complete: Statement,
}

impl Postgres {
    pub(crate) async fn connect(url: &str) -> Self {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(connection);
        let setup = format!("SELECT pg_advisory_xact_lock(1); {TABLE}");
        client.batch_execute(&setup).await.unwrap();
        Self {
            insert: client.prepare(INSERT).await.unwrap(),
            complete: client.prepare(COMPLETE).await.unwrap(),
            client,
        }
    }

    pub(crate) async fn insert(&self, id: &str, body: Option<&[u8]>) {
        let inserted = self.client.execute(&self.insert, &[&id, &body]).await;
        assert_eq!(inserted.unwrap(), 1);
    }

    pub(crate) async fn complete(&self, id: &str) {
        self.client.execute(&self.complete, &[&id]).await.unwrap();
    }
}
