//! The Redis store: one script call for each commit.

mod durability;

use std::sync::Arc;

use redis::{
    Client, Connection, ConnectionInfo, FromRedisValue, IntoConnectionInfo, RedisError, Script,
    TlsCertificates, Value, cmd, io::tcp::TcpSettings,
};

use self::durability::{Durability, Warning};
use super::{
    Action, Answer, Counts, Op, Record, Row, State, StoreError,
    backend::{Backend, Connector, Page, TIMEOUT},
    error::FORMAT,
    location::{ServerUrl, invalid},
    op::Flat,
    process::FORK,
};
use crate::ConfigError;

const SCRIPT: &str = include_str!("script.lua");
const FORMAT_KEY: &str = "hookseal:format";
const OUT_OF_MEMORY: i64 = 5;

pub(super) struct Server {
    address: ConnectionInfo,
    ca_file: Option<String>,
    tls: bool,
    warning: Arc<Warning>,
}

impl Server {
    /// Reads what follows `redis:` or `rediss:`. The parameters are spelt as redis-py spells them.
    pub(super) fn parse(tls: bool, rest: &str) -> Result<Self, ConfigError> {
        let mut url = ServerUrl::parse(rest)?;
        let ca_file = url.take("ssl_ca_certs");
        let checks = url
            .take("ssl_cert_reqs")
            .unwrap_or_default()
            .to_ascii_lowercase();
        let (database, password) = (url.take("db"), url.take("password"));
        url.take("protocol");
        if !url.parameters.is_empty() {
            return Err(invalid(
                "Redis takes only db, password, ssl_ca_certs and ssl_cert_reqs",
            ));
        }
        if ca_file.is_some() && !tls {
            return Err(invalid("ssl_ca_certs needs rediss://"));
        }
        let mut text = url.join(if tls { "rediss" } else { "redis" });
        if checks.ends_with("none") && tls {
            text += "#insecure";
        }
        let malformed = || invalid("write it as redis://[USER:PASSWORD@]HOST[:PORT][/DB]");
        let address = text.into_connection_info().map_err(|_| malformed())?;
        let mut login = address.redis_settings().clone().set_skip_set_lib_name();
        if let Some(database) = database {
            login = login.set_db(database.parse().map_err(|_| malformed())?);
        }
        if let Some(password) = password {
            login = login.set_password(password);
        }
        let address = address.set_redis_settings(login);
        let address = address.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        Ok(Self {
            address,
            ca_file,
            tls,
            warning: Arc::default(),
        })
    }

    fn open(&self) -> Result<Connection, RedisError> {
        if self.tls {
            // The driver takes the process's provider, and panics if it cannot tell which that is.
            #[expect(deprecated, reason = "ring only lacks post-quantum key exchange")]
            let provider = rustls::crypto::ring::default_provider();
            drop(provider.install_default());
        }
        let client = match &self.ca_file {
            None => Client::open(self.address.clone())?,
            Some(path) => {
                let unreadable = |cause| std::io::Error::other(format!("ssl_ca_certs: {cause}"));
                let certificates = TlsCertificates {
                    client_tls: None,
                    root_cert: Some(std::fs::read(path).map_err(unreadable)?),
                };
                Client::build_with_tls(self.address.clone(), certificates)?
            }
        };
        let connection = client.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        Ok(connection)
    }
}

impl Connector for Server {
    fn connect(&self) -> Result<Box<dyn Backend>, StoreError> {
        let (name, _not_forking) = (self.describe(), FORK.read());
        let connection = self.open().map_err(|cause| failure(&name, &cause))?;
        let mut redis = Redis {
            connection,
            name,
            script: Script::new(SCRIPT),
            durability: Durability::new(self.warning.clone()),
        };
        match redis.query(cmd("GET").arg(FORMAT_KEY))? {
            Some(found) => StoreError::check_format(found)?,
            None => redis.query(cmd("SETNX").arg(FORMAT_KEY).arg(FORMAT))?,
        }
        Ok(Box::new(redis))
    }

    fn take_warning(&self) -> Option<StoreError> {
        self.warning.take(|| self.describe())
    }

    fn describe(&self) -> String {
        let scheme = if self.tls { "rediss" } else { "redis" };
        let database = self.address.redis_settings().db();
        format!("{scheme}://{}/{database}", self.address.addr())
    }
}

struct Redis {
    connection: Connection,
    name: String,
    script: Script,
    durability: Durability,
}

type ScriptRow = (String, i64, u32, i64, i64, String, Vec<u8>, Vec<u8>);

impl Redis {
    fn query<T: FromRedisValue>(&mut self, command: &redis::Cmd) -> Result<T, StoreError> {
        let reply = command.query(&mut self.connection);
        reply.map_err(|cause| failure(&self.name, &cause))
    }

    fn script<'a>(
        &mut self,
        calls: impl IntoIterator<Item = (&'a str, &'a str, Flat<'a>)>,
    ) -> Result<Vec<Value>, StoreError> {
        let mut command = cmd("EVALSHA");
        command.arg(self.script.get_hash()).arg(0);
        for (scope, key, flat) in calls {
            command.arg(flat.verb).arg(scope).arg(key).arg(flat.token);
            command
                .arg(flat.millis)
                .arg(flat.number)
                .arg(flat.text)
                .arg(flat.body);
        }
        match command.query(&mut self.connection) {
            Err(cause) if cause.code() == Some("NOSCRIPT") => {
                self.query::<()>(cmd("SCRIPT").arg("LOAD").arg(SCRIPT))?;
                self.query(&command)
            }
            reply => reply.map_err(|cause| failure(&self.name, &cause)),
        }
    }

    fn ask(&mut self, scope: &str, key: &str, flat: Flat<'_>) -> Result<Value, StoreError> {
        Ok(self
            .script([(scope, key, flat)])?
            .pop()
            .unwrap_or(Value::Nil))
    }
}

impl Backend for Redis {
    fn execute(&mut self, ops: &[Op]) -> Result<Vec<Answer>, StoreError> {
        let is_accept = |op: &Op| matches!(op.action, Action::Accept(_));
        let risk = match ops.iter().any(is_accept) {
            true => self.durability_risk()?,
            false => None,
        };
        let refusal = |op| risk.clone().filter(|_| is_accept(op));
        let allowed = ops.iter().filter(|op| refusal(op).is_none());
        let calls = allowed.map(|op| (&*op.scope, &*op.key, op.action.flat()));
        let mut replies = self.script(calls)?.into_iter();
        let answer = |op| match refusal(op) {
            Some(risk) => Ok(Answer::Failed(risk)),
            None => match replies.next().unwrap_or(Value::Nil) {
                Value::Int(OUT_OF_MEMORY) => Ok(Answer::Failed(full(&self.name))),
                Value::Int(status) => Ok(Answer::from_status(status)),
                reply => rows(reply).map(Answer::Taken),
            },
        };
        ops.iter().map(answer).collect()
    }

    fn scopes(&mut self) -> Result<Vec<String>, StoreError> {
        self.query(cmd("SMEMBERS").arg("hookseal:scopes"))
    }

    fn counts(&mut self, scope: &str) -> Result<Counts, StoreError> {
        let flat = Flat {
            verb: "counts",
            ..Flat::default()
        };
        let [sizes @ .., age_ms]: [i64; 5] = parse(self.ask(scope, "", flat)?)?;
        let mut counts = Counts::default();
        for (state, size) in State::ALL.into_iter().zip(sizes) {
            counts.add(state, size.unsigned_abs(), age_ms);
        }
        Ok(counts)
    }

    fn list(&mut self, scope: &str, page: Page) -> Result<Vec<Row>, StoreError> {
        let flat = Flat {
            verb: "list",
            token: page.offset.into(),
            millis: i64::from(page.offset) + i64::from(page.limit) - 1,
            number: page.state as i64,
            ..Flat::default()
        };
        rows(self.ask(scope, "", flat)?)
    }

    fn get(&mut self, scope: &str, key: &str) -> Result<Option<Row>, StoreError> {
        let flat = Flat {
            verb: "get",
            ..Flat::default()
        };
        Ok(rows(self.ask(scope, key, flat)?)?.pop())
    }
}

fn rows(reply: Value) -> Result<Vec<Row>, StoreError> {
    let row = |value| {
        let (key, state, attempts, received_ms, due_ms, error, facts, body): ScriptRow =
            parse(value)?;
        Ok(Row {
            key,
            state: State::from_number(state)?,
            attempts,
            received_ms,
            due_ms,
            error,
            record: Record { facts, body },
        })
    };
    parse::<Vec<Value>>(reply)?.into_iter().map(row).collect()
}

/// The driver's own message would quote the reply, bodies and all.
fn parse<T: FromRedisValue>(reply: Value) -> Result<T, StoreError> {
    T::from_redis_value(reply)
        .map_err(|_| StoreError::Corrupt("an unexpected reply from Redis".into()))
}

fn full(name: &str) -> StoreError {
    StoreError::Full(format!("{name} has reached its maxmemory"))
}

fn failure(name: &str, cause: &RedisError) -> StoreError {
    let cause = match cause.code() {
        Some("OOM") => return full(name),
        _ if cause.is_timeout() => format!("no answer within {TIMEOUT:?}"),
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
