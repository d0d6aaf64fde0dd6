//! The PostgreSQL store: one statement for each commit.
//!
//! It depends on nothing in the session, so it works through a pooler in transaction mode.

mod call;
mod listener;
mod listing;
mod migrations;
mod reads;
mod runtime;
mod server;
mod tls;

use std::sync::Arc;

use futures_util::future::try_join3;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio_postgres::{
    Client,
    types::{FromSql, ToSql, Type},
};

pub(super) use self::server::Server;
use self::{call::Call, reads::Unread, runtime::BlockingRuntime};
use super::{
    Action, Answer, ConversationId, DueLane, Op, Record, Row, State, StoreError,
    driver::{Connection, LaneSummary, Page, Timing, record_bytes},
    notifier::Notifier,
};

// Each query that gives events has their progress, envelope, body and steps as its first columns.
const PERFORM: &str = "SELECT detail, event_envelope, event_body, event_steps, op, word \
    FROM hookseal_perform($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)";

struct Postgres {
    client: Client,
    runtime: BlockingRuntime,
    timing: Timing,
    /// Whether a transaction there would by default keep its first snapshot. It would then not see what
    /// was committed while it waited for a conversation's lock.
    keeps_snapshots: bool,
    notifier: Notifier,
    /// Told of each notification that this connection gets.
    notified: Arc<Notify>,
}

type Parameters<'a> = [(&'a (dyn ToSql + Sync), Type)];

impl Connection for Postgres {
    fn set_timing(&mut self, timing: Timing) {
        self.timing = timing;
    }

    fn execute(&mut self, ops: &[Op]) -> Result<Vec<Answer>, StoreError> {
        let (places, calls): (Vec<_>, Vec<_>) = (ops.iter().enumerate())
            .filter_map(|(place, op)| Some((place, Call::of(op)?)))
            .unzip();
        let mut answers = Vec::from_iter(ops.iter().map(|op| match op.action {
            Action::Take(_) => Answer::Events(Vec::new()),
            Action::Poll { .. } => Answer::Due {
                lanes: Vec::new(),
                has_more_to_forget: false,
            },
            Action::CheckDurability => Answer::Applied,
            _ => Answer::Failed(corrupt("an answer is missing")),
        }));
        let mut unread = Unread::default();
        let notifies = self.notifier.notifies(ops);
        for result in self.perform(&calls, notifies, record_bytes(ops))? {
            let call = usize::try_from(column::<i64>(&result, 4)? - 1).unwrap_or(usize::MAX);
            let place = *places.get(call).ok_or_else(|| corrupt("a stray answer"))?;
            match (column(&result, 5)?, &mut answers[place]) {
                ("event", Answer::Events(rows)) => rows.push(row(&result)?),
                ("unread", _) => unread.add(place, calls[call].token.0, detail(&result)?),
                (
                    "more",
                    Answer::Due {
                        has_more_to_forget, ..
                    },
                ) => *has_more_to_forget = true,
                ("lane", Answer::Due { lanes, .. }) => {
                    let (scope, lane, lapsed, since) = detail(&result)?;
                    lanes.push(DueLane {
                        scope,
                        lane,
                        lapsed,
                        since,
                    });
                }
                ("applied", answer) if column::<Option<&str>>(&result, 0)?.is_some() => {
                    let (lane, waited) = detail(&result)?;
                    *answer = Answer::handed_over(lane, waited);
                }
                (word, answer) => *answer = Answer::from_word(word),
            }
        }
        self.read_after_commit(ops, &unread, &mut answers)?;
        Ok(answers)
    }

    fn scopes(&mut self) -> Result<Vec<String>, StoreError> {
        self.read_scopes()
    }

    fn lanes(&mut self, scope: &str) -> Result<Vec<LaneSummary>, StoreError> {
        self.read_lanes(scope)
    }

    fn page(&mut self, scope: &str, page: &Page<'_>) -> Result<Vec<Row>, StoreError> {
        self.read_page(scope, page)
    }

    fn tally(&mut self, scope: &str, state: State, times: &[i64]) -> Result<Vec<u64>, StoreError> {
        self.read_tally(scope, state, times)
    }

    fn get(&mut self, scope: &str, key: &str) -> Result<Option<Row>, StoreError> {
        self.read_event(scope, key)
    }
}

impl Postgres {
    /// `bytes` is about how much travels, either way.
    fn query(
        &self,
        sql: &str,
        parameters: &Parameters<'_>,
        bytes: usize,
    ) -> Result<Vec<tokio_postgres::Row>, StoreError> {
        let query = self.client.query_typed(sql, parameters);
        self.runtime.wait(self.timing.patience_for(bytes), query)
    }

    fn texts(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<String>, StoreError> {
        let results = self.query(sql, parameters, 0)?;
        results.iter().map(|result| column(result, 0)).collect()
    }

    fn perform(
        &self,
        calls: &[Call<'_>],
        notifies: bool,
        bytes: usize,
    ) -> Result<Vec<tokio_postgres::Row>, StoreError> {
        fn each<'a, 'b, T>(calls: &'a [Call<'b>], part: fn(&'a Call<'b>) -> T) -> Vec<T> {
            calls.iter().map(part).collect()
        }
        if calls.is_empty() {
            return Ok(Vec::new());
        }
        let parameters: &Parameters<'_> = &[
            (&self.timing.clock_offset, Type::INT8),
            (&call::locks(calls), Type::INT4_ARRAY),
            (&each(calls, |call| call.verb), Type::TEXT_ARRAY),
            (
                &each(calls, |call| call.id.as_ref().map(|id| &id[..])),
                Type::BYTEA_ARRAY,
            ),
            (&each(calls, |call| &*call.op.scope), Type::TEXT_ARRAY),
            (&each(calls, |call| &*call.op.key), Type::TEXT_ARRAY),
            (&each(calls, |call| call.lane), Type::TEXT_ARRAY),
            (
                &each(calls, |call| {
                    call.op.conversation.as_ref().map(|id| &id.0[..])
                }),
                Type::BYTEA_ARRAY,
            ),
            (&each(calls, |call| call.token.0), Type::INT8_ARRAY),
            (&each(calls, |call| call.millis), Type::INT8_ARRAY),
            (&each(calls, |call| &*call.details), Type::TEXT_ARRAY),
            (&each(calls, |call| call.envelope), Type::BYTEA_ARRAY),
            (&each(calls, |call| &*call.body), Type::BYTEA_ARRAY),
            (&notifies, Type::BOOL),
        ];
        if !self.keeps_snapshots {
            return self.query(PERFORM, parameters, bytes);
        }
        // All three are sent at once, so the server never holds a lock while it waits for this process.
        let transaction = try_join3(
            self.client
                .batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED"),
            self.client.query_typed(PERFORM, parameters),
            self.client.batch_execute("COMMIT"),
        );
        Ok(self
            .runtime
            .wait(self.timing.patience_for(bytes), transaction)?
            .1)
    }
}

fn row(result: &tokio_postgres::Row) -> Result<Row, StoreError> {
    /// What `hookseal_progress` gives, in its order.
    #[derive(serde::Deserialize)]
    struct Progress {
        key: String,
        state: String,
        attempts: u32,
        interrupted: bool,
        received: i64,
        due: i64,
        read_at: i64,
        error: String,
        conversation: String,
        has_no_line: bool,
        leader: Option<String>,
        notes: String,
        lane: String,
    }
    let progress: Progress = detail(result)?;
    let conversation = ConversationId::from_hex(&progress.conversation);
    let error = const_hex::decode(progress.error).map_err(corrupt)?;
    Ok(Row {
        key: progress.key,
        state: State::stored(&progress.state)?,
        attempts: progress.attempts,
        interrupted: progress.interrupted,
        received: progress.received,
        due: progress.due,
        read_at: progress.read_at,
        error: String::from_utf8_lossy(&error).into_owned(),
        conversation,
        is_aside: conversation.is_some() && progress.has_no_line,
        leader: progress.leader,
        notes: progress.notes,
        steps: column(result, 3)?,
        record: Record {
            lane: progress.lane,
            envelope: column(result, 1)?,
            body: column(result, 2)?,
        },
    })
}

/// The JSON in a row's first column.
fn detail<T: DeserializeOwned>(result: &tokio_postgres::Row) -> Result<T, StoreError> {
    serde_json::from_str(column(result, 0)?).map_err(corrupt)
}

fn column<'a, T: FromSql<'a>>(
    result: &'a tokio_postgres::Row,
    index: usize,
) -> Result<T, StoreError> {
    result.try_get(index).map_err(corrupt)
}

fn corrupt(cause: impl ToString) -> StoreError {
    StoreError::Corrupt(cause.to_string())
}
