//! The Redis store: one script call for each commit.

mod durability;
mod listener;
mod server;

use std::time::Duration;

use redis::{FromRedisValue, RedisError, Script, ToRedisArgs, Value, cmd};

use self::durability::Durability;
pub(super) use self::server::Server;
use super::{
    Action, Answer, ConversationId, DueLane, History, Op, Record, Row, State, StoreError, Waiting,
    driver::{Connection, LaneSummary, List, Page, TIMEOUT, Timing, record_bytes},
    notifier::Notifier,
    op::millis,
};

const SCRIPT: &str = concat!(
    include_str!("keys.lua"),
    include_str!("lines.lua"),
    include_str!("history.lua"),
    include_str!("operations.lua"),
    include_str!("listing.lua"),
    include_str!("migrations/002_lanes.lua"),
    include_str!("main.lua"),
);
const FORMAT: usize = 2;

struct Redis {
    connection: redis::Connection,
    name: String,
    script: Script,
    durability: Durability,
    notifier: Notifier,
    timing: Timing,
    /// What the socket is set to.
    read_timeout: Duration,
}

/// A batch of calls, as `main.lua` takes them.
struct Calls(redis::Cmd);

impl Calls {
    fn add(&mut self, verb: &str, scope: &str, arguments: impl ToRedisArgs) -> &mut Self {
        self.0
            .arg(verb)
            .arg(scope)
            .arg(arguments.num_of_args())
            .arg(arguments);
        self
    }

    fn add_op(&mut self, op: &Op) {
        let (scope, key) = (&*op.scope, &*op.key);
        let line = || {
            op.conversation
                .map(|id| const_hex::encode(id.0))
                .unwrap_or_default()
        };
        match op.action {
            Action::Accept(ref record) => {
                let terms = Vec::from_iter(op.terms.iter().flat_map(|term| term.to_be_bytes()));
                let arguments = (
                    key,
                    line(),
                    &record.lane,
                    terms,
                    &record.envelope,
                    &record.body,
                );
                self.add("accept", scope, arguments)
            }
            Action::Claim { token, lease } => {
                self.add("claim", scope, (key, token.0, millis(lease)))
            }
            Action::Renew { token, lease } => {
                self.add("renew", scope, (key, token.0, millis(lease)))
            }
            Action::Complete { token, retention } => {
                self.add("complete", scope, (key, token.0, millis(retention)))
            }
            Action::Finish { token, ref history } => {
                self.add("finish", scope, (key, token.0, kept(history)))
            }
            Action::Release { token } => self.add("release", scope, (key, token.0)),
            Action::Reschedule {
                token,
                ref lane,
                state,
                delay,
                ref error,
                attempted,
                holds,
                ref notes,
            } => {
                let arguments = (
                    key,
                    token.0,
                    lane,
                    state.as_str(),
                    millis(delay),
                    error,
                    attempted,
                    holds,
                    notes,
                );
                self.add("reschedule", scope, arguments)
            }
            Action::RecordStep { token, ref entry } => {
                self.add("record_step", scope, (key, token.0, &**entry))
            }
            Action::ListWaiting { limit } => self.add("waiting", scope, (line(), limit)),
            Action::Gather { token, ref keys } => self.add("gather", scope, (key, token.0, keys)),
            Action::Disband { token } => self.add("disband", scope, (key, token.0)),
            Action::Replay {
                from,
                ref lane,
                ref entry,
            } => self.add("replay", scope, (key, from.as_str(), lane, &**entry)),
            Action::ListUnlabelled { limit } => self.add("unlabelled", scope, limit),
            Action::Label { ref lane, holds } => {
                self.add("label", scope, (key, line(), lane, holds))
            }
            Action::Discard { ref history } => self.add("discard", scope, (key, kept(history))),
            Action::Take(ref take) => {
                let limits = (
                    take.max,
                    take.max_bytes,
                    take.due_from,
                    take.lapsed,
                    take.ahead,
                );
                let arguments = (
                    take.token.0,
                    millis(take.lease),
                    &take.lane,
                    limits,
                    op.is_repeat,
                );
                self.add("take", scope, arguments)
            }
            Action::Poll { ahead } => self.add("poll", scope, millis(ahead)),
            Action::Announce {
                token,
                ref routes,
                lease,
            } => self.add("announce", scope, (token.0, millis(lease), routes)),
            Action::ListAnnouncements => self.add("announcements", scope, NO_ARGUMENTS),
            Action::CheckDurability => self,
        };
    }
}

/// The arguments of `keep_as_history`.
fn kept(history: &History) -> impl ToRedisArgs {
    let History {
        retention,
        time,
        keeps_body,
        notes,
        steps,
    } = history;
    (millis(*retention), millis(*time), keeps_body, notes, steps)
}

const NO_ARGUMENTS: &[&str] = &[];

impl Redis {
    fn new(connection: redis::Connection, name: String, durability: Durability) -> Self {
        Self {
            connection,
            name,
            script: Script::new(SCRIPT),
            durability,
            notifier: Notifier::default(),
            timing: Timing::INITIAL,
            read_timeout: TIMEOUT,
        }
    }

    /// Each call moves a bounded number of events, so the server goes on serving meanwhile.
    fn migrate(&mut self) -> Result<(), StoreError> {
        loop {
            let format: i64 = self.ask("migrate", "", NO_ARGUMENTS)?;
            if format >= FORMAT as i64 {
                return StoreError::check_format(format, FORMAT);
            }
        }
    }

    fn calls(&self) -> Calls {
        let mut command = cmd("EVALSHA");
        command
            .arg(self.script.get_hash())
            .arg(0)
            .arg(self.timing.clock_offset);
        Calls(command)
    }

    /// The timeout is for each read, so a large reply may take as long as it keeps coming.
    fn be_patient_for(&mut self, sent_bytes: usize) -> Result<(), StoreError> {
        // In whole tenths, so that it seldom changes.
        let tenths = self.timing.patience_for(sent_bytes).as_millis() as u64 / 100;
        let timeout = Duration::from_millis(100 * tenths);
        if std::mem::replace(&mut self.read_timeout, timeout) == timeout {
            return Ok(());
        }
        let set = self.connection.set_read_timeout(Some(timeout));
        set.map_err(|cause| failure(&self.name, &cause))
    }

    fn send(&mut self, Calls(command): &Calls) -> Result<Vec<Value>, StoreError> {
        let replies = match command.query(&mut self.connection) {
            Err(cause) if cause.code() == Some("NOSCRIPT") => {
                let loaded = cmd("SCRIPT")
                    .arg("LOAD")
                    .arg(SCRIPT)
                    .exec(&mut self.connection);
                loaded.and_then(|()| command.query(&mut self.connection))
            }
            replies => replies,
        };
        replies.map_err(|cause| failure(&self.name, &cause))
    }

    fn ask<T: FromRedisValue>(
        &mut self,
        verb: &str,
        scope: &str,
        arguments: impl ToRedisArgs,
    ) -> Result<T, StoreError> {
        self.be_patient_for(0)?;
        let mut calls = self.calls();
        calls.add(verb, scope, arguments);
        parse(self.send(&calls)?.pop().unwrap_or(Value::Nil))
    }

    fn answer(&self, action: &Action, reply: Value) -> Result<Answer, StoreError> {
        let is_list = matches!(reply, Value::Array(_));
        Ok(match action {
            Action::Take(_) | Action::ListUnlabelled { .. } => Answer::Events(rows(reply)?),
            Action::Gather { .. } if is_list => Answer::Events(rows(reply)?),
            Action::ListWaiting { .. } => {
                let event = |(key, lane, received, bytes, has_begun)| Waiting {
                    key,
                    lane,
                    received,
                    bytes,
                    has_begun,
                };
                Answer::Waiting(each(reply)?.into_iter().map(event).collect())
            }
            Action::ListAnnouncements => Answer::Announcements(parse(reply)?),
            Action::Poll { .. } => {
                let lane = |(scope, lane, lapsed, since)| DueLane {
                    scope,
                    lane,
                    lapsed,
                    since,
                };
                let (lanes, has_more_to_forget) = parse(reply)?;
                Answer::Due {
                    lanes: each(lanes)?.into_iter().map(lane).collect(),
                    has_more_to_forget,
                }
            }
            _ if is_list => {
                let (lane, waited) = parse(reply)?;
                Answer::handed_over(lane, waited)
            }
            _ => match &*parse::<String>(reply)? {
                "full" => Answer::Failed(full(&self.name)),
                word => Answer::from_word(word),
            },
        })
    }
}

impl Connection for Redis {
    fn set_timing(&mut self, timing: Timing) {
        self.timing = timing;
    }

    fn execute(&mut self, ops: &[Op]) -> Result<Vec<Answer>, StoreError> {
        self.be_patient_for(record_bytes(ops))?;
        let must_last = |op: &Op| matches!(op.action, Action::Accept(_) | Action::CheckDurability);
        let risk = match ops.iter().any(must_last) {
            true => self.durability_risk()?,
            false => None,
        };
        let refusal = |op| risk.clone().filter(|_| must_last(op));
        let mut calls = self.calls();
        for op in ops.iter().filter(|op| refusal(op).is_none()) {
            calls.add_op(op);
        }
        if self.notifier.notifies(ops) {
            calls.add("notify", "", listener::CHANNEL);
        }
        let mut replies = self.send(&calls)?.into_iter();
        let answer = |op| match (refusal(op), &op.action) {
            (Some(risk), _) => Ok(Answer::Failed(risk)),
            (None, Action::CheckDurability) => Ok(Answer::Applied),
            (None, action) => self.answer(action, replies.next().unwrap_or(Value::Nil)),
        };
        ops.iter().map(answer).collect()
    }

    fn scopes(&mut self) -> Result<Vec<String>, StoreError> {
        self.ask("scopes", "", NO_ARGUMENTS)
    }

    fn lanes(&mut self, scope: &str) -> Result<Vec<LaneSummary>, StoreError> {
        let summary = |(lane, state, count, oldest_age, overdue): (_, String, _, _, _)| {
            Ok(LaneSummary {
                lane,
                state: State::stored(&state)?,
                count,
                oldest_age,
                overdue,
            })
        };
        let lanes = each(self.ask("lanes", scope, NO_ARGUMENTS)?)?;
        lanes.into_iter().map(summary).collect()
    }

    fn page(&mut self, scope: &str, page: &Page<'_>) -> Result<Vec<Row>, StoreError> {
        let range = (
            page.received.start,
            page.received.end,
            page.newest_first,
            page.limit,
        );
        rows(match page.list {
            List::Term(term) => self.ask("with_term", scope, (range, &term.to_be_bytes()[..]))?,
            List::States(states) => {
                let states = Vec::from_iter(states.iter().map(|state| state.as_str()));
                self.ask("in_states", scope, (range, states))?
            }
        })
    }

    fn tally(&mut self, scope: &str, state: State, times: &[i64]) -> Result<Vec<u64>, StoreError> {
        self.ask("tally", scope, (state.as_str(), times))
    }

    fn get(&mut self, scope: &str, key: &str) -> Result<Option<Row>, StoreError> {
        Ok(rows(self.ask("get", scope, key)?)?.pop())
    }
}

fn rows(reply: Value) -> Result<Vec<Row>, StoreError> {
    each(reply)?.into_iter().map(row).collect()
}

/// Reads what `row` in `keys.lua` gives.
fn row(fields: Vec<Value>) -> Result<Row, StoreError> {
    let mut fields = fields.into_iter();
    let mut next = || fields.next().unwrap_or(Value::Nil);
    let (key, state) = (parse(next())?, State::stored(&parse::<String>(next())?)?);
    let (attempts, interrupted) = (parse(next())?, parse(next())?);
    let (received, due, read_at) = (parse(next())?, parse(next())?, parse(next())?);
    let conversation = ConversationId::from_hex(&parse::<String>(next())?);
    let record = Record {
        lane: parse(next())?,
        envelope: parse(next())?,
        body: parse(next())?,
    };
    type Text = Option<String>;
    type Rest = (Text, Text, Text, Text, Option<Vec<u8>>);
    let rest: Option<Rest> = parse(next())?;
    let (error, aside, leader, notes, steps) = rest.unwrap_or_default();
    Ok(Row {
        key,
        state,
        attempts,
        interrupted,
        received,
        due,
        read_at,
        error: error.unwrap_or_default(),
        conversation,
        is_aside: aside.is_some(),
        leader,
        notes: notes.unwrap_or_default(),
        steps: steps.unwrap_or_default(),
        record,
    })
}

/// A list of lists. Read as one, the driver would take it for a flat list of their members.
fn each<T: FromRedisValue>(reply: Value) -> Result<Vec<T>, StoreError> {
    parse::<Vec<Value>>(reply)?.into_iter().map(parse).collect()
}

/// The driver's own message would quote the reply, bodies and all.
fn parse<T: FromRedisValue>(reply: Value) -> Result<T, StoreError> {
    T::from_redis_value(reply)
        .map_err(|_| StoreError::Corrupt("an unexpected reply from Redis".into()))
}

/// Whether the server lacks the command, or does not allow it to this user.
fn is_forbidden(cause: &RedisError) -> bool {
    matches!(cause.code(), Some("ERR" | "NOPERM"))
}

fn full(name: &str) -> StoreError {
    StoreError::Full(format!("{name} has reached its maxmemory"))
}

fn failure(name: &str, cause: &RedisError) -> StoreError {
    let cause = match cause.code() {
        Some("OOM") => return full(name),
        _ if cause.is_timeout() => "no answer in time".into(),
        _ if cause.is_cluster_error() => "Redis Cluster is not supported; use one primary".into(),
        // A server repeats the arguments of a command that it does not know.
        _ => cause
            .to_string()
            .split(", with args")
            .next()
            .unwrap_or_default()
            .to_owned(),
    };
    StoreError::unavailable(format!("{name}: {cause}"))
}
