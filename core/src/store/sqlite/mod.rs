//! The embedded store.
//!
//! Unfinished events live in `hookseal_events`, which stays small while workers keep up. Claims and
//! finished ids live in `hookseal_ids`, which an acknowledgement only reads.

mod file;

use rusqlite::{Connection, OptionalExtension, Params, params, params_from_iter, types::ValueRef};

pub(super) use self::file::File;
use self::file::Link;
use super::{
    Action, Answer, Counts, Op, Record, Row, State, StoreError, Token,
    backend::{Backend, Page},
    op::millis,
    sql::{self, Statement, Value},
    unix_millis,
};

// `state` holds the numbers of `State`. Only a running event has a token other than 0.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS hookseal_events (
        serial INTEGER PRIMARY KEY,
        id BLOB NOT NULL UNIQUE,
        scope TEXT NOT NULL,
        key TEXT NOT NULL,
        state INTEGER NOT NULL,
        token INTEGER NOT NULL,
        attempts INTEGER NOT NULL,
        received INTEGER NOT NULL,
        due INTEGER NOT NULL,
        error TEXT NOT NULL,
        facts BLOB NOT NULL,
        body BLOB NOT NULL
    );
    CREATE INDEX IF NOT EXISTS hookseal_due ON hookseal_events (scope, state, due, received)";

const KNOWN_ID: &str = "SELECT token, until FROM hookseal_ids WHERE id = ?1";
const FORGET_ID: &str = "DELETE FROM hookseal_ids WHERE id = ?1";
const REMEMBER_ID: &str = "INSERT OR REPLACE INTO hookseal_ids VALUES (?1, 0, ?2)";
const IS_STORED: &str = "SELECT 1 FROM hookseal_events WHERE id = ?1";
const ACCEPT: &str = "INSERT INTO hookseal_events
    VALUES (NULL, ?1, ?2, ?3, 0, 0, 0, ?4, ?4, '', ?5, ?6) ON CONFLICT (id) DO NOTHING";
const DUE: &str = "SELECT key, state, attempts, received, due, error, facts, body, serial
    FROM hookseal_events WHERE scope = ?1 AND state = ?2 AND due <= ?3 ORDER BY due, received";
const START: &str = "UPDATE hookseal_events
    SET state = 1, token = ?2, due = ?3, attempts = attempts + 1 WHERE serial = ?1";
const EXPIRED: &str = "SELECT serial FROM hookseal_events
    WHERE scope = ?1 AND state = 3 AND due <= ?2 LIMIT 256";
const PURGE: &str = "DELETE FROM hookseal_events WHERE serial = ?1";
const RENEW: &str = "UPDATE hookseal_events SET due = ?3 WHERE id = ?1 AND token = ?2";
const COMPLETE: &str = "DELETE FROM hookseal_events WHERE id = ?1 AND token = ?2";
const DISCARD: &str = "DELETE FROM hookseal_events WHERE id = ?1 AND state != 1";
const SHELVE: &str = "UPDATE hookseal_events
    SET state = ?3, token = 0, due = ?4, error = ?5, attempts = attempts - ?6
    WHERE id = ?1 AND token = ?2";
const REPLAY: &str =
    "UPDATE hookseal_events SET state = 0, due = ?2, attempts = 0 WHERE id = ?1 AND state != 1";
const SCOPES: &str = "SELECT DISTINCT scope FROM hookseal_events";
const COUNTS: &str =
    "SELECT state, count(*), min(received) FROM hookseal_events WHERE scope = ?1 GROUP BY state";
const LIST: &str = "SELECT key, state, attempts, received, due, error, facts, x''
    FROM hookseal_events WHERE scope = ?1 AND state = ?2 ORDER BY due, received LIMIT ?3 OFFSET ?4";
const GET: &str = "SELECT key, state, attempts, received, due, error, facts, body
    FROM hookseal_events WHERE id = ?1";

struct Sqlite {
    link: Link,
    syncing: bool,
}

impl Backend for Sqlite {
    fn execute(&mut self, ops: &[Op]) -> Result<Vec<Answer>, StoreError> {
        // A lease need not survive a power cut, since its holder on this machine does not either.
        let sync = !ops.iter().all(|op| {
            use Action::{Claim, Release, Renew, Take};
            matches!(
                op.action,
                Claim { .. } | Take { .. } | Renew { .. } | Release { .. }
            )
        });
        let was_syncing = std::mem::replace(&mut self.syncing, sync);
        self.link.with(|db| {
            if sync != was_syncing {
                db.pragma_update(None, "synchronous", if sync { "FULL" } else { "NORMAL" })?;
            }
            change(db, "BEGIN IMMEDIATE", [])?;
            let answers = ops.iter().map(|op| perform(db, op, unix_millis()));
            let answers = answers.collect::<Result<_, _>>()?;
            change(db, "COMMIT", [])?;
            Ok(answers)
        })
    }

    fn scopes(&mut self) -> Result<Vec<String>, StoreError> {
        self.link
            .with(|db| select(db, SCOPES, [], |row| row.get(0)))
    }

    fn counts(&mut self, scope: &str) -> Result<Counts, StoreError> {
        let mut counts = Counts::default();
        let read = |row: &rusqlite::Row<'_>| <(i64, i64, i64)>::try_from(row);
        for (state, count, received) in self.link.with(|db| select(db, COUNTS, [scope], read))? {
            let state = State::from_number(state)?;
            counts.add(state, count.unsigned_abs(), unix_millis() - received);
        }
        Ok(counts)
    }

    fn list(&mut self, scope: &str, page: Page) -> Result<Vec<Row>, StoreError> {
        let parameters = params![scope, page.state as i64, page.limit, page.offset];
        self.link.with(|db| select(db, LIST, parameters, read_row))
    }

    fn get(&mut self, scope: &str, key: &str) -> Result<Option<Row>, StoreError> {
        let id = sql::row_id(scope, key);
        Ok(self.link.with(|db| select(db, GET, [id], read_row))?.pop())
    }
}

/// Creates what is missing and returns the format that the file declares.
fn set_up(db: &Connection) -> rusqlite::Result<Option<i64>> {
    db.execute_batch("BEGIN IMMEDIATE")?;
    let format = run(db, sql::setup())?;
    if sql::check_setup(format).is_ok() {
        db.execute_batch(SCHEMA)?;
        db.execute_batch("COMMIT")?;
    }
    Ok(format)
}

fn perform(db: &Connection, op: &Op, now: i64) -> rusqlite::Result<Answer> {
    let id = sql::row_id(&op.scope, &op.key);
    let on_claim = || Ok(sql::answer(op, run(db, sql::statements(op))?));
    let finish = |retention| {
        change(db, REMEMBER_ID, (id, now + millis(retention)))?;
        run(db, sql::sweep(id)).map(|_| Answer::Applied)
    };
    match op.action {
        Action::Accept(ref record) => accept(db, op, id, record, now),
        Action::Claim { .. } if db.prepare_cached(IS_STORED)?.exists([id])? => {
            Ok(Answer::Duplicate)
        }
        Action::Take { token, lease, max } => {
            take(db, &op.scope, token, max, now, now + millis(lease)).map(Answer::Taken)
        }
        Action::Renew { token, lease }
            if change(db, RENEW, (id, token.0, now + millis(lease)))? =>
        {
            Ok(Answer::Applied)
        }
        Action::Complete { token, retention } if change(db, COMPLETE, (id, token.0))? => {
            finish(retention)
        }
        Action::Discard { retention } if change(db, DISCARD, [id])? => finish(retention),
        Action::Discard { .. } => Ok(Answer::Stale),
        Action::Shelve {
            token,
            state,
            delay,
            ref error,
            attempted,
        } => {
            let parameters = (
                id,
                token.0,
                state as i64,
                now + millis(delay),
                error,
                !attempted,
            );
            change(db, SHELVE, parameters).map(Answer::applied_if)
        }
        Action::Replay => change(db, REPLAY, (id, now)).map(Answer::applied_if),
        Action::Claim { .. }
        | Action::Renew { .. }
        | Action::Complete { .. }
        | Action::Release { .. } => on_claim(),
    }
}

fn accept(
    db: &Connection,
    op: &Op,
    id: [u8; 16],
    record: &Record,
    now: i64,
) -> rusqlite::Result<Answer> {
    let read = |row: &rusqlite::Row<'_>| <(i64, i64)>::try_from(row);
    match db
        .prepare_cached(KNOWN_ID)?
        .query_row([id], read)
        .optional()?
    {
        Some((0, until)) if until > now => return Ok(Answer::Duplicate),
        Some((_, until)) if until > now => return Ok(Answer::Busy),
        Some(_) => drop(change(db, FORGET_ID, [id])?),
        None => {}
    }
    let parameters = (id, &*op.scope, &op.key, now, &record.facts, &record.body);
    let is_new = change(db, ACCEPT, parameters)?;
    Ok(if is_new {
        Answer::Applied
    } else {
        Answer::Duplicate
    })
}

fn take(
    db: &Connection,
    scope: &str,
    token: Token,
    max: u32,
    now: i64,
    until: i64,
) -> rusqlite::Result<Vec<Row>> {
    for serial in select(db, EXPIRED, (scope, now), |row| row.get::<_, i64>(0))? {
        change(db, PURGE, [serial])?;
    }
    let mut taken = Vec::new();
    let mut due = db.prepare_cached(DUE)?;
    for state in [State::Running, State::Pending] {
        let read = |row: &rusqlite::Row<'_>| Ok((row.get::<_, i64>(8)?, read_row(row)?));
        let rows = due.query_map((scope, state as i64, now), read)?;
        for row in rows.take(max as usize - taken.len()) {
            taken.push(row?);
        }
    }
    let start = |(serial, row)| change(db, START, (serial, token.0, until)).map(|_| row);
    taken.into_iter().map(start).collect()
}

fn read_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<Row> {
    let state = row.get(1)?;
    let unknown = |_| rusqlite::Error::IntegralValueOutOfRange(1, state);
    Ok(Row {
        key: row.get(0)?,
        state: State::from_number(state).map_err(unknown)?,
        attempts: row.get(2)?,
        received_ms: row.get(3)?,
        due_ms: row.get(4)?,
        error: row.get(5)?,
        record: Record {
            facts: row.get(6)?,
            body: row.get(7)?,
        },
    })
}

/// Runs statements that D1 shares, and returns the last one's value.
fn run(
    db: &Connection,
    statements: impl IntoIterator<Item = Statement>,
) -> rusqlite::Result<Option<i64>> {
    let mut value = None;
    for Statement { sql, parameters } in statements {
        let parameters = parameters.iter().map(|parameter| match parameter {
            Value::Integer(number) => ValueRef::Integer(*number),
            Value::Blob(bytes) => ValueRef::Blob(bytes),
        });
        value = select(db, sql, params_from_iter(parameters), |row| row.get(0))?.pop();
    }
    Ok(value)
}

/// Runs a statement and says whether it changed a row.
fn change(db: &Connection, sql: &str, parameters: impl Params) -> rusqlite::Result<bool> {
    Ok(db.prepare_cached(sql)?.execute(parameters)? > 0)
}

fn select<T>(
    db: &Connection,
    sql: &str,
    parameters: impl Params,
    read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    db.prepare_cached(sql)?
        .query_map(parameters, read)?
        .collect()
}
