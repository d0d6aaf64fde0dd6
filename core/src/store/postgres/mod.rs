//! The PostgreSQL store: one statement for each commit, or two for a lone key that has a row.
//!
//! Unless it is connected to the server itself, it keeps nothing in the session, so it works through
//! a pooler in transaction mode.

mod server;
mod session;
mod tls;

use tokio_postgres::types::{FromSql, Type};

pub(super) use self::server::Server;
use self::session::Session;
use super::{
    Action, Answer, Counts, Op, Record, Row, State, StoreError,
    backend::{Backend, Page},
    sql::row_id,
};

const EXECUTE: &str = "SELECT (taken).key, (taken).state, (taken).attempts, (taken).received, \
    (taken).due, (taken).error, (taken).facts, (taken).body, op, status \
    FROM hookseal_execute($1, $2, $3, $4, $5, $6, $7, $8, $9)";
/// What `hookseal_execute` does for a new key, with less overhead. It gives a row if the key was new.
const INSERT: &str = "INSERT INTO hookseal_events \
    VALUES ($1, $2, $3, $4, $5, 0, hookseal_now(), hookseal_now() + $6 * 1000, '', $7, $8) \
    ON CONFLICT DO NOTHING RETURNING CASE current_setting('synchronous_commit') \
    WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END";
const CLAIMED: i64 = 4;
const SCOPES: &str = "SELECT DISTINCT scope FROM hookseal_events WHERE state < 4";
const COUNTS: &str = "SELECT state, count(*), (hookseal_now() - min(received)) / 1000 \
    FROM hookseal_events WHERE scope = $1 AND state < 4 GROUP BY state";
const LIST: &str = "SELECT key, state, attempts, received, due, error, facts, ''::bytea \
    FROM hookseal_events WHERE scope = $1 AND state = $2 ORDER BY due, id LIMIT $3 OFFSET $4";
const GET: &str = "SELECT key, state, attempts, received, due, error, facts, body \
    FROM hookseal_events WHERE id = $1 AND state < 4";

impl Backend for Session {
    fn execute(&mut self, ops: &[Op]) -> Result<Vec<Answer>, StoreError> {
        if let [op] = ops
            && self.is_direct()
            && self.insert(op)?
        {
            return Ok(vec![Answer::Applied]);
        }
        let ids = each(ops, |op| row_id(&op.scope, &op.key));
        let flat = each(ops, |op| op.action.flat());
        let results = self.query_prepared(
            EXECUTE,
            &[
                (&each(&flat, |flat| flat.verb), Type::TEXT_ARRAY),
                (&each(&ids, |id| &id[..]), Type::BYTEA_ARRAY),
                (&each(ops, |op| &*op.scope), Type::TEXT_ARRAY),
                (&each(ops, |op| &*op.key), Type::TEXT_ARRAY),
                (&each(&flat, |flat| flat.token), Type::INT8_ARRAY),
                (&each(&flat, |flat| flat.millis), Type::INT8_ARRAY),
                (&each(&flat, |flat| flat.number), Type::INT8_ARRAY),
                (&each(&flat, |flat| flat.text), Type::BYTEA_ARRAY),
                (&each(&flat, |flat| flat.body), Type::BYTEA_ARRAY),
            ],
        )?;
        let mut answers = vec![None; ops.len()];
        for result in results {
            let place = usize::try_from(column::<i64>(&result, 8)? - 1).ok();
            match place.and_then(|place| answers.get_mut(place)) {
                Some(Some(Answer::Taken(rows))) => rows.push(row(&result)?),
                Some(answer) => *answer = Some(Answer::from_status(column(&result, 9)?)),
                None => {}
            }
        }
        Ok(answers.into_iter().flatten().collect())
    }

    fn scopes(&mut self) -> Result<Vec<String>, StoreError> {
        self.query(SCOPES, &[])?
            .iter()
            .map(|result| column(result, 0))
            .collect()
    }

    fn counts(&mut self, scope: &str) -> Result<Counts, StoreError> {
        let mut counts = Counts::default();
        for result in self.query(COUNTS, &[(&scope, Type::TEXT)])? {
            let state = State::from_number(column(&result, 0)?)?;
            let count = column::<i64>(&result, 1)?.unsigned_abs();
            counts.add(state, count, column(&result, 2)?);
        }
        Ok(counts)
    }

    fn list(&mut self, scope: &str, page: Page) -> Result<Vec<Row>, StoreError> {
        let results = self.query(
            LIST,
            &[
                (&scope, Type::TEXT),
                (&(page.state as i64), Type::INT8),
                (&i64::from(page.limit), Type::INT8),
                (&i64::from(page.offset), Type::INT8),
            ],
        )?;
        results.iter().map(row).collect()
    }

    fn get(&mut self, scope: &str, key: &str) -> Result<Option<Row>, StoreError> {
        let id = row_id(scope, key);
        let results = self.query(GET, &[(&&id[..], Type::BYTEA)])?;
        results.first().map(row).transpose()
    }
}

impl Session {
    /// Accepts or claims a key that has no row. Otherwise it changes nothing, and gives false.
    fn insert(&mut self, op: &Op) -> Result<bool, StoreError> {
        let state = match op.action {
            Action::Accept(_) => State::Pending as i64,
            Action::Claim { .. } => CLAIMED,
            _ => return Ok(false),
        };
        let (id, flat) = (row_id(&op.scope, &op.key), op.action.flat());
        let inserted = self.query_prepared(
            INSERT,
            &[
                (&&id[..], Type::BYTEA),
                (&&*op.scope, Type::TEXT),
                (&op.key, Type::TEXT),
                (&state, Type::INT8),
                (&flat.token, Type::INT8),
                (&flat.millis, Type::INT8),
                (&flat.text, Type::BYTEA),
                (&flat.body, Type::BYTEA),
            ],
        )?;
        Ok(!inserted.is_empty())
    }
}

fn each<'a, T, U>(items: &'a [T], part: impl Fn(&'a T) -> U) -> Vec<U> {
    items.iter().map(part).collect()
}

fn row(result: &tokio_postgres::Row) -> Result<Row, StoreError> {
    Ok(Row {
        key: column(result, 0)?,
        state: State::from_number(column(result, 1)?)?,
        attempts: column::<i64>(result, 2)?.try_into().unwrap_or(u32::MAX),
        received_ms: column::<i64>(result, 3)? / 1000,
        due_ms: column::<i64>(result, 4)? / 1000,
        error: String::from_utf8_lossy(column(result, 5)?).into_owned(),
        record: Record {
            facts: column(result, 6)?,
            body: column(result, 7)?,
        },
    })
}

fn column<'a, T: FromSql<'a>>(
    result: &'a tokio_postgres::Row,
    index: usize,
) -> Result<T, StoreError> {
    result
        .try_get(index)
        .map_err(|cause| StoreError::Corrupt(cause.to_string()))
}
