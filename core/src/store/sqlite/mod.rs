//! The embedded store, in a file or in memory.
//!
//! Events live in `hookseal_queue` until their history ends. Claims and finished ids live in
//! `hookseal_ids`, which an acknowledgement only reads.

mod file;
mod in_memory;
mod lines;
mod migrations;
mod operations;
mod shared;

use rusqlite::{Params, types::Value};

pub(super) use self::{file::File, in_memory::InMemory};
use self::{operations::Commit, shared::SharedConnection};
use super::{
    Action, Answer, ConversationId, Op, Record, Row, State, StoreError,
    driver::{Connection, LaneSummary, List, Page, Timing},
    memory::Limits,
    sql, unix_micros,
};

/// The columns that [`read_row`] reads, less the body.
macro_rules! select_row {
    ($rest:literal) => {
        concat!(
            "SELECT key, state, attempts, interrupted, received, due, error, conversation, line IS NULL,
            leader, notes, steps, lane, envelope, ",
            $rest
        )
    };
}
use select_row;

/// Each step finds the next scope of a state in the index, without reading the events between.
const SCOPES: &str = "WITH RECURSIVE found (name) AS (SELECT '' UNION ALL
        SELECT (SELECT min(scope) FROM hookseal_queue WHERE state = ?1 AND scope > name) FROM found
        WHERE name IS NOT NULL)
    SELECT name FROM found WHERE name != ''";
const LANES: &str = "SELECT lane, state, count(*), min(due),
        (SELECT min(received) FROM hookseal_queue WHERE state = e.state AND scope = ?1)
    FROM hookseal_queue AS e INDEXED BY hookseal_lanes
    WHERE state IN ('pending', 'running', 'dead', 'unhandled') AND scope = ?1 GROUP BY state, lane";
// Each lacks its direction and its limit.
const IN_STATE: &str = select_row!(
    "x'' FROM hookseal_queue WHERE state = ?1 AND scope = ?2 AND received >= ?3 AND received < ?4
    ORDER BY received"
);
const WITH_TERM: &str = select_row!(
    "x'' FROM hookseal_terms AS t CROSS JOIN hookseal_queue USING (serial, received)
    WHERE term = ?1 AND scope = ?2 AND t.received >= ?3 AND t.received < ?4 ORDER BY t.received"
);
const TALLY: &str = "SELECT count(*) FROM hookseal_queue
    WHERE state = ?1 AND scope = ?2 AND received >= ?3 AND received < ?4";
const GET: &str = select_row!(
    "ifnull(body, x'') FROM hookseal_queue LEFT JOIN hookseal_bodies USING (serial)
    WHERE id = ?1"
);

struct Sqlite {
    db: SharedConnection,
    /// Only a store in memory has them.
    limits: Option<Limits>,
    timing: Timing,
    /// The time that the latest operation was given. The next gets a later one.
    clock: i64,
    is_syncing: bool,
    /// Whether an event has been finished or forgotten since the last tidying.
    is_untidy: bool,
}

impl Sqlite {
    fn new(db: SharedConnection, limits: Option<Limits>) -> Self {
        Self {
            db,
            limits,
            timing: Timing::INITIAL,
            clock: 0,
            is_syncing: true,
            is_untidy: true,
        }
    }

    fn now(&self) -> i64 {
        unix_micros() + self.timing.clock_offset
    }
}

impl Connection for Sqlite {
    fn set_timing(&mut self, timing: Timing) {
        self.timing = timing;
    }

    fn execute(&mut self, ops: &[Op]) -> Result<Vec<Answer>, StoreError> {
        let sync = ops.iter().any(|op| must_survive_power_cut(&op.action));
        let was_syncing = std::mem::replace(&mut self.is_syncing, sync);
        self.is_untidy |= sync;
        self.db.with(|db| {
            if sync != was_syncing {
                db.pragma_update(None, "synchronous", if sync { "FULL" } else { "NORMAL" })?;
            }
            change(db, "BEGIN IMMEDIATE", [])?;
            let (mut answers, changes) = (Vec::with_capacity(ops.len()), db.total_changes());
            for op in ops {
                self.clock = (unix_micros() + self.timing.clock_offset).max(self.clock + 1);
                let commit = Commit {
                    db,
                    now: self.clock,
                    clock_offset: self.timing.clock_offset,
                };
                answers.push(match self.limits {
                    Some(limits) if !in_memory::make_room(&commit, op, limits)? => limits.full(),
                    _ => commit.perform(op)?,
                });
            }
            change(db, "COMMIT", [])?;
            let is_poll = |op: &Op| matches!(op.action, Action::Poll { .. });
            self.is_untidy |= db.total_changes() != changes && ops.iter().any(is_poll);
            Ok(answers)
        })
    }

    fn scopes(&mut self) -> Result<Vec<String>, StoreError> {
        self.db.with(|db| {
            let (moment, mut names) = (db.transaction()?, Vec::new());
            for state in State::ALL {
                names.extend(select(&moment, SCOPES, [state.as_str()], |row| {
                    row.get::<_, String>(0)
                })?);
            }
            Ok(names)
        })
    }

    fn lanes(&mut self, scope: &str) -> Result<Vec<LaneSummary>, StoreError> {
        let now = self.now();
        let read = |row: &rusqlite::Row<'_>| {
            Ok(LaneSummary {
                lane: row.get(0)?,
                state: read_state(row, 1)?,
                count: row.get::<_, i64>(2)?.unsigned_abs(),
                overdue: now - row.get::<_, i64>(3)?,
                oldest_age: now - row.get::<_, i64>(4)?,
            })
        };
        self.db.with(|db| select(db, LANES, [scope], read))
    }

    fn page(&mut self, scope: &str, page: &Page<'_>) -> Result<Vec<Row>, StoreError> {
        let (sql, lists) = match page.list {
            List::Term(term) => (WITH_TERM, vec![Value::from(term)]),
            List::States(states) => (
                IN_STATE,
                states
                    .iter()
                    .map(|state| state.to_string().into())
                    .collect(),
            ),
        };
        let direction = if page.newest_first { "DESC" } else { "ASC" };
        let (sql, now) = (format!("{sql} {direction} LIMIT ?5"), self.now());
        self.db.with(|db| {
            let (moment, mut rows) = (db.transaction()?, Vec::new());
            for list in &lists {
                let parameters = (
                    list,
                    scope,
                    page.received.start,
                    page.received.end,
                    page.limit,
                );
                rows.extend(select(&moment, &sql, parameters, |row| read_row(row, now))?);
            }
            Ok(rows)
        })
    }

    fn tally(&mut self, scope: &str, state: State, times: &[i64]) -> Result<Vec<u64>, StoreError> {
        let count = |span: &[i64]| {
            let parameters = (state.as_str(), scope, span[0], span[1]);
            let read = |row: &rusqlite::Row<'_>| row.get(0).map(i64::unsigned_abs);
            self.db
                .with(|db| db.prepare_cached(TALLY)?.query_row(parameters, read))
        };
        times.windows(2).map(count).collect()
    }

    fn get(&mut self, scope: &str, key: &str) -> Result<Option<Row>, StoreError> {
        let id = sql::row_id(scope, key);
        Ok(self
            .db
            .with(|db| select(db, GET, [id], |row| read_row(row, self.now())))?
            .pop())
    }

    fn tidy(&mut self) -> Result<(), StoreError> {
        if self.is_untidy {
            self.is_untidy = !self.db.with(file::shrink)?;
        }
        Ok(())
    }
}

/// A lease need not, since its holder on this machine does not either.
fn must_survive_power_cut(action: &Action) -> bool {
    use Action::{Accept, Complete, Discard, Finish, RecordStep, Replay, Reschedule};
    matches!(
        action,
        Accept(_)
            | Complete { .. }
            | Finish { .. }
            | Reschedule { .. }
            | RecordStep { .. }
            | Replay { .. }
            | Discard { .. }
    )
}

fn read_row(row: &rusqlite::Row<'_>, read_at: i64) -> rusqlite::Result<Row> {
    let conversation = row.get::<_, Option<[u8; 16]>>(7)?.map(ConversationId);
    Ok(Row {
        key: row.get(0)?,
        state: read_state(row, 1)?,
        attempts: row.get(2)?,
        interrupted: row.get(3)?,
        received: row.get(4)?,
        due: row.get(5)?,
        read_at,
        error: row.get(6)?,
        conversation,
        is_aside: conversation.is_some() && row.get(8)?,
        leader: row.get(9)?,
        notes: row.get(10)?,
        steps: row.get(11)?,
        record: Record {
            lane: row.get(12)?,
            envelope: row.get(13)?,
            body: row.get(14)?,
        },
    })
}

fn read_state(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<State> {
    let state = row.get_ref(column)?.as_str()?.parse::<State>();
    state.map_err(|error| rusqlite::types::FromSqlError::Other(error.into()).into())
}

/// Runs a statement and says whether it changed a row.
fn change(db: &rusqlite::Connection, sql: &str, parameters: impl Params) -> rusqlite::Result<bool> {
    Ok(db.prepare_cached(sql)?.execute(parameters)? > 0)
}

fn select<T>(
    db: &rusqlite::Connection,
    sql: &str,
    parameters: impl Params,
    read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    db.prepare_cached(sql)?
        .query_map(parameters, read)?
        .collect()
}
