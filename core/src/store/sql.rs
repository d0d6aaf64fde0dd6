//! Claims and finished ids in SQLite's dialect, shared by the SQLite store and Cloudflare D1.
//!
//! A D1 host runs [`setup`] once and gives the result to [`check_setup`]. For each [`Op`] it runs
//! [`statements`] and gives the result to [`answer`]. Each list runs as one `db.batch()`, and its
//! result is the `value` column in the first row of the last statement, if there is such a row.

use sha2::{Digest, Sha256};

use super::{Action, Answer, Op, StoreError, error::FORMAT, op::millis};

/// One statement with its parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// The text, with parameters `?1`, `?2` and so on.
    pub sql: &'static str,
    /// The parameters, in order.
    pub parameters: Vec<Value>,
}

/// A statement's parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// An integer that a JavaScript number holds exactly.
    Integer(i64),
    /// A blob.
    Blob([u8; 16]),
}

/// Joins SQL around the database's own clock, in Unix milliseconds.
macro_rules! timed {
    ($first:literal $(NOW $rest:literal)*) => {
        concat!($first $(, "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)", $rest)*)
    };
}

// A finished id has token 0.
const CREATE_IDS: &str = "CREATE TABLE IF NOT EXISTS hookseal_ids \
    (id BLOB PRIMARY KEY, token INTEGER NOT NULL, until INTEGER NOT NULL) WITHOUT ROWID";
const CREATE_FORMAT: &str = "CREATE TABLE IF NOT EXISTS hookseal_format (version INTEGER NOT NULL)";
const SET_FORMAT: &str =
    "INSERT INTO hookseal_format SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM hookseal_format)";
const GET_FORMAT: &str = "SELECT max(version) AS value FROM hookseal_format";

const CLAIM: &str = timed!("INSERT INTO hookseal_ids VALUES (?1, ?2, " NOW " + ?3) \
    ON CONFLICT (id) DO UPDATE SET token = ?2, until = excluded.until \
    WHERE token = ?2 OR until <= " NOW "");
const HOLDER: &str = "SELECT token AS value FROM hookseal_ids WHERE id = ?1";
const RENEW: &str = timed!("UPDATE hookseal_ids SET until = " NOW " + ?3 \
    WHERE id = ?1 AND token = ?2 RETURNING 1 AS value");
const COMPLETE: &str = timed!("UPDATE hookseal_ids SET token = 0, until = " NOW " + ?3 \
    WHERE id = ?1 AND token = ?2 RETURNING 1 AS value");
const RELEASE: &str = "DELETE FROM hookseal_ids WHERE id = ?1 AND token = ?2 RETURNING 1 AS value";

// A lapsed claim stays a day, since its holder may still complete it.
const SWEEP: &str = timed!("DELETE FROM hookseal_ids WHERE id IN (SELECT id FROM \
    (SELECT * FROM (SELECT * FROM hookseal_ids WHERE id > ?1 ORDER BY id LIMIT 128) UNION ALL \
    SELECT * FROM (SELECT * FROM hookseal_ids WHERE id < ?1 ORDER BY id DESC LIMIT 128)) \
    WHERE until + (token != 0) * 86400000 <= " NOW ")");
/// With 256 ids a sweep, each new id pays for looking at eight old ones.
const IDS_PER_SWEEP: u8 = 32;

/// Creates the tables if they are missing.
pub fn setup() -> Vec<Statement> {
    vec![
        statement(CREATE_FORMAT, &[]),
        statement(CREATE_IDS, &[]),
        statement(SET_FORMAT, &[Value::Integer(FORMAT)]),
        statement(GET_FORMAT, &[]),
    ]
}

/// Refuses tables that a later release wrote.
pub fn check_setup(value: Option<i64>) -> Result<(), StoreError> {
    StoreError::check_format(value.ok_or_else(|| StoreError::Corrupt("no format version".into()))?)
}

/// The statements of a claim, renewal, completion or release. An inbox's operations have none.
pub fn statements(op: &Op) -> Vec<Statement> {
    let row = row_id(&op.scope, &op.key);
    let id = Value::Blob(row);
    let timed = |sql, token, time| {
        let parameters = [id, Value::Integer(token), Value::Integer(millis(time))];
        statement(sql, &parameters)
    };
    match op.action {
        Action::Claim { token, lease } => {
            vec![timed(CLAIM, token.0, lease), statement(HOLDER, &[id])]
        }
        Action::Renew { token, lease } => vec![timed(RENEW, token.0, lease)],
        Action::Complete { token, retention } => {
            let complete = timed(COMPLETE, token.0, retention);
            sweep(row).into_iter().chain([complete]).collect()
        }
        Action::Release { token } => vec![statement(RELEASE, &[id, Value::Integer(token.0)])],
        _ => Vec::new(),
    }
}

/// Reads the result of an operation's [`statements`].
pub fn answer(op: &Op, value: Option<i64>) -> Answer {
    match (&op.action, value) {
        (Action::Claim { token, .. }, Some(holder)) if holder == token.0 => Answer::Applied,
        (Action::Claim { .. }, Some(0)) => Answer::Duplicate,
        (Action::Claim { .. }, _) => Answer::Busy,
        _ => Answer::applied_if(value.is_some()),
    }
}

/// Now and then, purges the expired neighbours of an id that is finishing. Ids are evenly spread, so
/// this reaches the whole table with no index on time, no cursor and no scheduled job.
pub(super) fn sweep(id: [u8; 16]) -> Option<Statement> {
    let chosen = id[15].is_multiple_of(IDS_PER_SWEEP);
    chosen.then(|| statement(SWEEP, &[Value::Blob(id)]))
}

/// A short id of fixed size keeps the index small however long the keys are.
pub(super) fn row_id(scope: &str, key: &str) -> [u8; 16] {
    let hasher = Sha256::new().chain_update(scope).chain_update([0]);
    let mut id = [0; 16];
    id.copy_from_slice(&hasher.chain_update(key).finalize()[..16]);
    id
}

fn statement(sql: &'static str, parameters: &[Value]) -> Statement {
    let parameters = parameters.to_vec();
    Statement { sql, parameters }
}
