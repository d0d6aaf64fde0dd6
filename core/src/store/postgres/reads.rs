//! The answers that are read after a commit, so that a client that is slow to read them holds no lock.
//!
//! Each kind is one query, however many operations ask for it.

use tokio_postgres::types::Type;

use super::{Parameters, Postgres, column, detail, row};
use crate::store::{Action, Answer, Op, StoreError, UNLABELLED, Waiting, sql::row_id};

const UNREAD: &str = "SELECT hookseal_progress(e, c.due, hookseal_now() + $1), envelope, body, steps, op \
    FROM unnest($2, $3, $4, $5) WITH ORDINALITY AS c (op, token, id, due, place), \
    LATERAL (SELECT * FROM hookseal_queue WHERE id = decode(c.id, 'hex') LIMIT 1) AS e \
    WHERE e.token = c.token ORDER BY place";
const FOLLOWERS: &str = "SELECT hookseal_progress(e, due, hookseal_now() + $1), envelope, body, steps, op \
    FROM unnest($2, $3) AS c (op, line), \
    LATERAL (SELECT * FROM hookseal_queue WHERE line = c.line ORDER BY due) AS e ORDER BY due";
const WAITING: &str = "SELECT json_build_array(key, lane, received, length(envelope) + length(body), \
        attempts > 0 OR leader IS NOT NULL OR length(steps) > 0)::text, op \
    FROM unnest($1, $2, $3) AS c (op, line, wanted), LATERAL (SELECT * FROM hookseal_queue \
        WHERE line = c.line AND due >= hookseal_parked() ORDER BY due LIMIT wanted) AS e ORDER BY due";
const IN_LANE: &str = "SELECT hookseal_progress(e, due, hookseal_now() + $1), envelope, body, steps \
    FROM unnest('{running,pending}'::hookseal_state[]) AS s (state), LATERAL (SELECT * FROM hookseal_queue \
        WHERE state = s.state AND scope = $2 AND lane = $3 ORDER BY due LIMIT $4) AS e \
    ORDER BY e.state DESC, due LIMIT $4";
const ANNOUNCEMENTS: &str = "SELECT routes FROM hookseal_workers WHERE until > hookseal_now() + $1";

/// What is allowed for when the size of an answer is not known beforehand.
const UNKNOWN_BYTES: usize = 8 << 20;

/// Taken events that were too many to send before the commit, each with the place of its take.
#[derive(Default)]
pub(super) struct Unread {
    places: Vec<i64>,
    tokens: Vec<i64>,
    ids: Vec<String>,
    dues: Vec<i64>,
    bytes: usize,
}

impl Unread {
    pub(super) fn add(
        &mut self,
        place: usize,
        token: i64,
        (ids, dues, bytes): (Vec<String>, Vec<i64>, usize),
    ) {
        self.ids.extend(ids);
        self.dues.extend(dues);
        self.places.resize(self.ids.len(), place as i64);
        self.tokens.resize(self.ids.len(), token);
        self.bytes += bytes;
    }
}

impl Postgres {
    pub(super) fn read_after_commit(
        &self,
        ops: &[Op],
        unread: &Unread,
        answers: &mut [Answer],
    ) -> Result<(), StoreError> {
        let offset = (&self.timing.clock_offset as _, Type::INT8);
        if !unread.ids.is_empty() {
            let parameters: &Parameters<'_> = &[
                offset.clone(),
                (&unread.places, Type::INT8_ARRAY),
                (&unread.tokens, Type::INT8_ARRAY),
                (&unread.ids, Type::TEXT_ARRAY),
                (&unread.dues, Type::INT8_ARRAY),
            ];
            add_events(self.query(UNREAD, parameters, unread.bytes)?, answers)?;
        }
        self.read_followers(ops, answers)?;
        self.read_waiting(ops, answers)?;
        for (op, answer) in ops.iter().zip(answers) {
            if let Action::ListUnlabelled { limit } = op.action {
                let parameters: &Parameters<'_> = &[
                    offset.clone(),
                    (&&*op.scope, Type::TEXT),
                    (&UNLABELLED, Type::TEXT),
                    (&i64::from(limit), Type::INT8),
                ];
                let results = self.query(IN_LANE, parameters, UNKNOWN_BYTES)?;
                *answer = Answer::Events(results.iter().map(row).collect::<Result<_, _>>()?);
            } else if matches!(op.action, Action::ListAnnouncements) {
                *answer = Answer::Announcements(
                    self.texts(ANNOUNCEMENTS, std::slice::from_ref(&offset))?,
                );
            }
        }
        Ok(())
    }

    fn read_followers(&self, ops: &[Op], answers: &mut [Answer]) -> Result<(), StoreError> {
        let (mut places, mut leaders) = (Vec::new(), Vec::new());
        for (place, (op, answer)) in ops.iter().zip(&mut *answers).enumerate() {
            if matches!(op.action, Action::Gather { .. }) && *answer == Answer::Applied {
                *answer = Answer::Events(Vec::new());
                places.push(place as i64);
                leaders.push(row_id(&op.scope, &op.key).to_vec());
            }
        }
        if places.is_empty() {
            return Ok(());
        }
        let parameters: &Parameters<'_> = &[
            (&self.timing.clock_offset, Type::INT8),
            (&places, Type::INT8_ARRAY),
            (&leaders, Type::BYTEA_ARRAY),
        ];
        add_events(self.query(FOLLOWERS, parameters, UNKNOWN_BYTES)?, answers)
    }

    fn read_waiting(&self, ops: &[Op], answers: &mut [Answer]) -> Result<(), StoreError> {
        let (mut places, mut lines, mut limits) = (Vec::new(), Vec::new(), Vec::new());
        for (place, (op, answer)) in ops.iter().zip(&mut *answers).enumerate() {
            if let Action::ListWaiting { limit } = op.action {
                *answer = Answer::Waiting(Vec::new());
                places.push(place as i64);
                lines.push(op.conversation.as_ref().map(|id| &id.0[..]));
                limits.push(i64::from(limit));
            }
        }
        if places.is_empty() {
            return Ok(());
        }
        let parameters: &Parameters<'_> = &[
            (&places, Type::INT8_ARRAY),
            (&lines, Type::BYTEA_ARRAY),
            (&limits, Type::INT8_ARRAY),
        ];
        for result in self.query(WAITING, parameters, UNKNOWN_BYTES)? {
            let (key, lane, received, bytes, has_begun) = detail(&result)?;
            if let Some(Answer::Waiting(events)) =
                answers.get_mut(column::<i64>(&result, 1)? as usize)
            {
                events.push(Waiting {
                    key,
                    lane,
                    received,
                    bytes,
                    has_begun,
                });
            }
        }
        Ok(())
    }
}

/// Adds each event to the answer whose place is its fifth column.
fn add_events(results: Vec<tokio_postgres::Row>, answers: &mut [Answer]) -> Result<(), StoreError> {
    for result in results {
        if let Some(Answer::Events(rows)) = answers.get_mut(column::<i64>(&result, 4)? as usize) {
            rows.push(row(&result)?);
        }
    }
    Ok(())
}
