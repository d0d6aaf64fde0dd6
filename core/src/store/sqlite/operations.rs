//! What each operation does in SQLite.

use rusqlite::{Connection, OptionalExtension, params_from_iter, types::ValueRef};

use super::{change, lines::Stored, read_row, read_state, select, select_row};
use crate::store::{
    Action, Answer, DueLane, EXPIRED_IN_POLL, History, Op, PARKED, Record, Row, State, Take, Token,
    UNLABELLED,
    op::millis,
    sql::{self, Statement, Value},
};

const KNOWN_ID: &str = "SELECT token, until FROM hookseal_ids WHERE id = ?1";
const FORGET_ID: &str = "DELETE FROM hookseal_ids WHERE id = ?1";
const REMEMBER_ID: &str = "INSERT INTO hookseal_ids VALUES (?1, 0, ?2)
    ON CONFLICT DO UPDATE SET token = 0, until = ?2";
const IS_DONE: &str = "SELECT state = 'done' FROM hookseal_queue WHERE id = ?1";
const FORGET_EVENT: &str = "DELETE FROM hookseal_queue WHERE id = ?1";
const ACCEPT: &str = "INSERT INTO hookseal_queue
    (id, scope, key, lane, conversation, line, received, due, terms, envelope)
    VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6, ?7, ?8, ?9)";
const KEEP_BODY: &str = "INSERT INTO hookseal_bodies VALUES (last_insert_rowid(), ?1)";
const DROP_BODY: &str =
    "DELETE FROM hookseal_bodies WHERE serial = (SELECT serial FROM hookseal_queue WHERE id = ?1)";
const KEEP_AS_HISTORY: &str =
    "UPDATE hookseal_queue SET state = 'done', lane = '', line = NULL, leader = NULL,
    token = 0, due = ?2, notes = ?3, steps = ?4 WHERE id = ?1";
const START_AFRESH: &str = "UPDATE hookseal_queue SET error = '', steps = x'' WHERE id = ?1";
const RENEW: &str = "UPDATE hookseal_queue SET due = ?3 WHERE id = ?1 AND token = ?2";
const END_ATTEMPT: &str = "UPDATE hookseal_queue SET error = ?2, notes = ?3, attempts = attempts - ?4, lane = ?5 WHERE serial = ?1";
const RECORD_STEP: &str =
    "UPDATE hookseal_queue SET steps = CAST(steps || ?3 AS BLOB) WHERE id = ?1 AND token = ?2";
const REPLAY: &str = "UPDATE hookseal_queue
    SET attempts = 0, notes = '', steps = CAST(steps || ?2 AS BLOB), lane = ?3 WHERE serial = ?1";
const LABEL: &str =
    "UPDATE hookseal_queue SET lane = ?2, conversation = ?3 WHERE id = ?1 AND lane = ?4";
const IN_LANE: &str = select_row!(
    "ifnull(body, x'') FROM hookseal_queue LEFT JOIN hookseal_bodies USING (serial)
    WHERE state = ?1 AND scope = ?2 AND lane = ?3 ORDER BY due LIMIT ?4"
);

const DUE: &str = "SELECT due, serial FROM hookseal_queue
    WHERE state = ?1 AND scope = ?2 AND lane = ?3 AND due BETWEEN ?4 AND ?5 ORDER BY due LIMIT ?6";
const START: &str = "UPDATE hookseal_queue SET
    interrupted = state = 'running', state = 'running', token = ?2, due = ?3, attempts = attempts + 1
    WHERE serial = ?1";
const STARTED: &str = select_row!(
    "ifnull(body, x'') FROM hookseal_queue LEFT JOIN hookseal_bodies USING (serial)
    WHERE serial = ?1"
);
const HELD: &str = select_row!(
    "ifnull(body, x'') FROM hookseal_queue LEFT JOIN hookseal_bodies USING (serial)
   
    WHERE state = 'running' AND scope = ?1 AND lane = ?2 AND token = ?3 ORDER BY +received"
);

/// The first entry of the index after a lane, which is the longest due of the next lane. The names of
/// the states sort as dead, done, pending, running, unhandled.
const NEXT_LANE: &str = "SELECT state, scope, lane, due FROM hookseal_queue
    WHERE (state, scope, lane, due) > (?1, ?2, ?3, 9e18) ORDER BY state, scope, lane, due LIMIT 1";
const EXPIRE: &str = "DELETE FROM hookseal_queue WHERE serial IN (SELECT serial FROM hookseal_queue
    WHERE state = ?1 AND scope = ?2 AND lane = ?3 AND due <= ?4 ORDER BY due LIMIT ?5)";

const FORGET_WORKERS: &str = "DELETE FROM hookseal_workers WHERE until <= ?1";
const ANNOUNCE: &str = "INSERT OR REPLACE INTO hookseal_workers VALUES (?1, ?2, ?3)";
const ANNOUNCEMENTS: &str = "SELECT routes FROM hookseal_workers WHERE until > ?1";

/// An open transaction, at one moment.
pub(super) struct Commit<'a> {
    pub(super) db: &'a Connection,
    /// In Unix microseconds, with `clock_offset` added.
    pub(super) now: i64,
    pub(super) clock_offset: i64,
}

impl Commit<'_> {
    pub(super) fn perform(&self, op: &Op) -> rusqlite::Result<Answer> {
        let (db, now, id) = (self.db, self.now, sql::row_id(&op.scope, &op.key));
        let after = |time| now + 1000 * millis(time);
        let held = |token: Token| self.find_if(id, |event| event.token == token.0);
        let leading =
            |token: Token| self.find_if(id, |event| event.token == token.0 && event.is_in_line());
        match op.action {
            Action::Accept(ref record) => self.accept(op, id, record),
            Action::Take(ref take) => self.take(op, take).map(Answer::Events),
            Action::Claim { .. } if self.is_done(id)? == Some(false) => Ok(Answer::Duplicate),
            Action::Renew { token, lease } if change(db, RENEW, (id, token.0, after(lease)))? => {
                Ok(Answer::Applied)
            }
            Action::Finish { token, ref history } => match held(token)? {
                Some(event) => self.finish(&event, history),
                None => Ok(match self.known_id(id)? {
                    Some((0, until)) if until > self.now_ms() => Answer::Duplicate,
                    _ => Answer::Stale,
                }),
            },
            Action::Claim { .. }
            | Action::Renew { .. }
            | Action::Complete { .. }
            | Action::Release { .. } => {
                let ops = std::slice::from_ref(op);
                let values = self.run(sql::statements_at(ops, self.clock_offset / 1000))?;
                Ok(sql::answers(ops, &values).swap_remove(0))
            }
            Action::Discard { ref history }
                if let Some(event) =
                    self.find_if(id, |event| event.is_resting() && event.state != State::Done)? =>
            {
                self.finish(&event, history)
            }
            Action::Reschedule {
                token,
                ref lane,
                state,
                delay,
                ref error,
                attempted,
                holds,
                ref notes,
            } if let Some(event) = held(token)? => {
                change(
                    db,
                    END_ATTEMPT,
                    (event.serial, error, notes, !attempted, lane),
                )?;
                self.put(&event, state, after(delay), holds)
            }
            Action::Replay {
                from,
                ref lane,
                ref entry,
            } if let Some(event) =
                self.find_if(id, |event| event.is_resting() && event.state == from)? =>
            {
                if from == State::Done {
                    change(db, START_AFRESH, [id])?;
                }
                change(db, REPLAY, (event.serial, &**entry, lane))?;
                let answer = self.put(&event, State::Pending, now, true)?;
                change(db, FORGET_ID, [id]).map(|_| answer)
            }
            Action::Gather { token, ref keys } if let Some(event) = leading(token)? => {
                self.gather(op, &event, keys)
            }
            Action::Disband { token } if let Some(event) = leading(token)? => self.disband(&event),
            Action::Discard { .. }
            | Action::Reschedule { .. }
            | Action::Replay { .. }
            | Action::Gather { .. }
            | Action::Disband { .. } => Ok(Answer::Stale),
            Action::RecordStep { token, ref entry } => {
                change(db, RECORD_STEP, (id, token.0, &**entry)).map(Answer::applied_if)
            }
            Action::ListWaiting { limit } => {
                self.waiting(op.conversation, limit).map(Answer::Waiting)
            }
            Action::ListUnlabelled { limit } => self.unlabelled(op, limit).map(Answer::Events),
            Action::Label { ref lane, holds } => {
                let parameters = (id, lane, op.conversation.map(|id| id.0), UNLABELLED);
                match (change(db, LABEL, parameters)?, self.find(id)?) {
                    (true, Some(event)) => self.put(&event, event.state, event.due, holds),
                    _ => Ok(Answer::Stale),
                }
            }
            Action::Poll { ahead } => self.poll(millis(ahead) * 1000),
            Action::Announce {
                token,
                ref routes,
                lease,
            } => {
                change(db, FORGET_WORKERS, [now])?;
                change(db, ANNOUNCE, (token.0, routes, after(lease))).map(Answer::applied_if)
            }
            Action::ListAnnouncements => {
                select(db, ANNOUNCEMENTS, [now], |row| row.get(0)).map(Answer::Announcements)
            }
            Action::CheckDurability => Ok(Answer::Applied),
        }
    }

    /// `None` if there is no such event.
    pub(super) fn is_done(&self, id: [u8; 16]) -> rusqlite::Result<Option<bool>> {
        let mut is_done = self.db.prepare_cached(IS_DONE)?;
        is_done.query_row([id], |row| row.get(0)).optional()
    }

    /// The statements on claims round to the nearest millisecond.
    fn now_ms(&self) -> i64 {
        (self.now + 500) / 1000
    }

    /// A claim's or finished id's token, and when it ends in Unix milliseconds.
    pub(super) fn known_id(&self, id: [u8; 16]) -> rusqlite::Result<Option<(i64, i64)>> {
        let mut known = self.db.prepare_cached(KNOWN_ID)?;
        known.query_row([id], |row| row.try_into()).optional()
    }

    fn accept(&self, op: &Op, id: [u8; 16], record: &Record) -> rusqlite::Result<Answer> {
        let now = self.now_ms();
        match self.known_id(id)? {
            Some((0, until)) if until > now => return Ok(Answer::Duplicate),
            Some((_, until)) if until > now => return Ok(Answer::Busy),
            Some(_) => drop(change(self.db, FORGET_ID, [id])?),
            None => {}
        }
        match self.is_done(id)? {
            Some(false) => return Ok(Answer::Duplicate),
            Some(true) => drop(change(self.db, FORGET_EVENT, [id])?),
            None => {}
        }
        let line = op.conversation.map(|id| id.0);
        let (received, due) = line.map_or(Ok((self.now, self.now)), |line| self.append(line))?;
        let Record {
            lane,
            envelope,
            body,
        } = record;
        let terms = format!("{:?}", op.terms);
        let parameters = (
            id, &*op.scope, &op.key, lane, line, received, due, terms, envelope,
        );
        change(self.db, ACCEPT, parameters)?;
        change(self.db, KEEP_BODY, [body]).map(Answer::applied_if)
    }

    fn find_if(
        &self,
        id: [u8; 16],
        holds: impl Fn(&Stored) -> bool,
    ) -> rusqlite::Result<Option<Stored>> {
        Ok(self.find(id)?.filter(holds))
    }

    fn finish(&self, event: &Stored, history: &History) -> rusqlite::Result<Answer> {
        let History {
            retention,
            time,
            keeps_body,
            notes,
            steps,
        } = history;
        let (ids, due) = (self.members(event)?, self.now + 1000 * millis(*time));
        for id in &ids {
            if !keeps_body {
                change(self.db, DROP_BODY, [id])?;
            }
            match time.is_zero() {
                true => change(self.db, FORGET_EVENT, [id])?,
                false => change(self.db, KEEP_AS_HISTORY, (id, due, notes, steps))?,
            };
            change(
                self.db,
                REMEMBER_ID,
                (id, self.now / 1000 + millis(*retention)),
            )?;
        }
        self.run(sql::sweep(ids, self.clock_offset / 1000))?;
        self.hand_over(event.line)
    }

    fn take(&self, op: &Op, take: &Take) -> rusqlite::Result<Vec<Row>> {
        let (db, scope) = (self.db, &*op.scope);
        let read = |row: &rusqlite::Row<'_>| read_row(row, self.now);
        if op.is_repeat {
            let held = select(db, HELD, (scope, &take.lane, take.token.0), read)?;
            if !held.is_empty() {
                return Ok(held.into_iter().map(|row| Row { due: 0, ..row }).collect());
            }
        }
        let horizon = if take.ahead { PARKED - 1 } else { self.now };
        let sources = [
            (State::Running, 0, self.now),
            (State::Pending, take.due_from, horizon),
        ];
        let mut candidates: Vec<(i64, i64)> = Vec::new();
        for (state, from, to) in sources.into_iter().skip(usize::from(!take.lapsed)) {
            let wanted = take.max - candidates.len() as u32;
            let parameters = (state.as_str(), scope, &take.lane, from, to, wanted);
            candidates.extend(select(db, DUE, parameters, |row| {
                <(i64, i64)>::try_from(row)
            })?);
        }
        let (mut rows, mut bytes) = (Vec::new(), 0);
        let until = self.now + 1000 * millis(take.lease);
        for (due, serial) in candidates {
            change(db, START, (serial, take.token.0, until))?;
            let row = db.prepare_cached(STARTED)?.query_row([serial], read)?;
            bytes += row.size();
            rows.push(Row { due, ..row });
            if bytes >= take.max_bytes as usize {
                break;
            }
        }
        Ok(rows)
    }

    fn unlabelled(&self, op: &Op, limit: u32) -> rusqlite::Result<Vec<Row>> {
        let mut rows = Vec::new();
        for state in [State::Running, State::Pending] {
            let parameters = (
                state.as_str(),
                &*op.scope,
                UNLABELLED,
                limit - rows.len() as u32,
            );
            rows.extend(select(self.db, IN_LANE, parameters, |row| {
                read_row(row, self.now)
            })?);
        }
        Ok(rows)
    }

    fn poll(&self, ahead_micros: i64) -> rusqlite::Result<Answer> {
        let (mut lanes, mut has_more_to_forget) = (Vec::new(), false);
        let mut next_lane = self.db.prepare_cached(NEXT_LANE)?;
        let read = |row: &rusqlite::Row<'_>| {
            Ok((
                read_state(row, 0)?,
                row.get(1)?,
                row.get(2)?,
                row.get::<_, i64>(3)?,
            ))
        };
        let mut after = (State::Done.as_str(), String::new(), String::new());
        while let Some((state, scope, lane, due)) = next_lane
            .query_row((after.0, &after.1, &after.2), read)
            .optional()?
        {
            after = (state.as_str(), scope, lane);
            if due <= self.now && !state.is_live() {
                let parameters = (
                    after.0,
                    &after.1,
                    &after.2,
                    self.now,
                    EXPIRED_IN_POLL as u32,
                );
                let forgotten = self.db.prepare_cached(EXPIRE)?.execute(parameters)?;
                has_more_to_forget |= forgotten == EXPIRED_IN_POLL;
            } else if due <= self.now + ahead_micros && state.is_live() {
                lanes.push(DueLane {
                    scope: after.1.clone(),
                    lane: after.2.clone(),
                    lapsed: state == State::Running,
                    since: due,
                });
            }
        }
        Ok(Answer::Due {
            lanes,
            has_more_to_forget,
        })
    }

    /// Runs statements that D1 shares, and gives their values.
    fn run(
        &self,
        statements: impl IntoIterator<Item = Statement>,
    ) -> rusqlite::Result<Vec<String>> {
        let mut values = Vec::new();
        for Statement { sql, parameters } in statements {
            let parameters = parameters.iter().map(|parameter| match parameter {
                Value::Integer(number) => ValueRef::Integer(*number),
                Value::Text(text) => ValueRef::Text(text.as_bytes()),
            });
            values.extend(select(self.db, sql, params_from_iter(parameters), |row| {
                row.get(0)
            })?);
        }
        Ok(values)
    }
}
