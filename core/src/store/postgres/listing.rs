//! The queries that list and count events for an operator. None takes a lock.

use tokio_postgres::types::Type;

use super::{Parameters, Postgres, column, row};
use crate::store::{
    Row, State, StoreError,
    driver::{LaneSummary, List, Page},
    sql::row_id,
};

// `terms IS NOT NULL` holds for every event and no bare id, and lets a query use `hookseal_arrivals`.
const EVENTS: &str =
    "SELECT hookseal_progress(e, due, hookseal_now() + $1), envelope, ''::bytea, steps";
const GET: &str = "SELECT hookseal_progress(e, due, hookseal_now() + $1), envelope, body, steps \
    FROM hookseal_queue AS e WHERE id = $2 AND terms IS NOT NULL";
/// Each step finds the next scope of a state in the index, without reading the events between.
const SCOPES: &str = "WITH RECURSIVE found (state, name) AS ( \
        SELECT unnest(enum_range(NULL, 'dead'::hookseal_state)), '' COLLATE \"C\" UNION ALL \
        SELECT state, (SELECT scope FROM hookseal_queue WHERE state = found.state AND scope > name \
            ORDER BY scope LIMIT 1) FROM found WHERE name IS NOT NULL) \
    SELECT name FROM found WHERE name != ''";
const LANES: &str = "SELECT lane, state::text, count(*), hookseal_now() + $2 - min(received), \
        hookseal_now() + $2 - min(due) \
    FROM hookseal_queue WHERE state IN ('pending', 'running', 'unhandled', 'dead') AND scope = $1 \
    GROUP BY state, lane";
const TALLY: &str = "SELECT (SELECT count(*) FROM hookseal_queue WHERE terms IS NOT NULL \
        AND state = $1::hookseal_state AND scope = $2 AND received >= $3[place] AND received < $3[place + 1]) \
    FROM generate_series(1, cardinality($3) - 1) AS place ORDER BY place";

impl Postgres {
    pub(super) fn read_scopes(&self) -> Result<Vec<String>, StoreError> {
        self.texts(SCOPES, &[])
    }

    pub(super) fn read_lanes(&self, scope: &str) -> Result<Vec<LaneSummary>, StoreError> {
        let summary = |result| {
            Ok(LaneSummary {
                lane: column(&result, 0)?,
                state: State::stored(column(&result, 1)?)?,
                count: column::<i64>(&result, 2)?.unsigned_abs(),
                oldest_age: column(&result, 3)?,
                overdue: column(&result, 4)?,
            })
        };
        let parameters: &Parameters<'_> = &[
            (&scope, Type::TEXT),
            (&self.timing.clock_offset, Type::INT8),
        ];
        self.query(LANES, parameters, 0)?
            .into_iter()
            .map(summary)
            .collect()
    }

    /// Its bounds are hidden from the planner in subqueries. With statistics that are behind, as after a
    /// flood, it would otherwise expect few rows, and fetch and sort them all.
    pub(super) fn read_page(&self, scope: &str, page: &Page<'_>) -> Result<Vec<Row>, StoreError> {
        let direction = if page.newest_first { "DESC" } else { "ASC" };
        let first = format!(
            "received >= (SELECT $4) AND received < (SELECT $5) ORDER BY received {direction} LIMIT $6"
        );
        let (states, term);
        let (sql, list) = match page.list {
            List::States(wanted) => {
                states = Vec::from_iter(wanted.iter().map(|state| state.as_str()));
                let sql = format!(
                    "{EVENTS} FROM unnest($2::hookseal_state[]) AS s (state), LATERAL (SELECT * FROM hookseal_queue \
                     WHERE terms IS NOT NULL AND state = s.state AND scope = $3 AND {first}) AS e"
                );
                (sql, (&states as _, Type::TEXT_ARRAY))
            }
            List::Term(wanted) => {
                term = wanted;
                let sql = format!(
                    "{EVENTS} FROM (SELECT id FROM hookseal_terms AS t WHERE term = (SELECT $2) \
                        AND (SELECT scope FROM hookseal_queue WHERE id = t.id) = $3 AND {first}) AS found, \
                     LATERAL (SELECT * FROM hookseal_queue WHERE id = found.id LIMIT 1) AS e"
                );
                (sql, (&term as _, Type::INT8))
            }
        };
        let parameters: &Parameters<'_> = &[
            (&self.timing.clock_offset, Type::INT8),
            list,
            (&scope, Type::TEXT),
            (&page.received.start, Type::INT8),
            (&page.received.end, Type::INT8),
            (&i64::from(page.limit), Type::INT8),
        ];
        self.query(&sql, parameters, 0)?.iter().map(row).collect()
    }

    pub(super) fn read_tally(
        &self,
        scope: &str,
        state: State,
        times: &[i64],
    ) -> Result<Vec<u64>, StoreError> {
        let parameters: &Parameters<'_> = &[
            (&state.as_str(), Type::TEXT),
            (&scope, Type::TEXT),
            (&times, Type::INT8_ARRAY),
        ];
        let count = |result| column(result, 0).map(i64::unsigned_abs);
        self.query(TALLY, parameters, 0)?
            .iter()
            .map(count)
            .collect()
    }

    pub(super) fn read_event(&self, scope: &str, key: &str) -> Result<Option<Row>, StoreError> {
        let id = row_id(scope, key);
        let parameters: &Parameters<'_> = &[
            (&self.timing.clock_offset, Type::INT8),
            (&&id[..], Type::BYTEA),
        ];
        self.query(GET, parameters, 0)?.first().map(row).transpose()
    }
}
