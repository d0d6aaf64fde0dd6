//! Reaching a PostgreSQL server from blocking code, with a deadline on every exchange.

use std::{error::Error as _, panic::resume_unwind, thread};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio_postgres::{
    Client, Config, Error, Row,
    config::{Host, SslMode},
    error::SqlState,
    types::{ToSql, Type},
};

use super::tls::Trust;
use crate::{
    ConfigError,
    store::{
        StoreError,
        backend::{Backend, Connector, TIMEOUT},
        location::{ServerUrl, invalid},
        process::FORK,
    },
};

const SCHEMA: &str = include_str!("schema.sql");
const GET_FORMAT: &str = "SELECT coalesce(max(version), 0) FROM hookseal_format";
/// Parameters that other clients add to the same URL, and that mean nothing here.
const IGNORED: [&str; 5] = [
    "pgbouncer",
    "connection_limit",
    "pool_timeout",
    "schema",
    "supa",
];

pub(in crate::store) struct Server {
    config: Config,
    trust: Trust,
}

impl Server {
    /// Reads what follows `postgres:`, as libpq does.
    pub(in crate::store) fn parse(rest: &str) -> Result<Self, ConfigError> {
        let mut url = ServerUrl::parse(rest)?;
        url.parameters
            .retain(|(name, _)| !IGNORED.contains(&name.as_str()));
        let roots = url.take("sslrootcert");
        let mode = url.take("sslmode").or_else(|| url.take("ssl"));
        let unchecked = roots
            .clone()
            .map_or(Trust::Anyone, |roots| Trust::Chain(Some(roots)));
        let (mode, trust) = match mode.map(|mode| mode.to_ascii_lowercase()).as_deref() {
            None if roots.is_some() => (SslMode::Require, Trust::Host(roots)),
            Some("disable" | "false") => (SslMode::Disable, Trust::Anyone),
            None | Some("allow" | "prefer") => (SslMode::Prefer, unchecked),
            Some("require") => (SslMode::Require, unchecked),
            Some("verify-ca") => (SslMode::Require, Trust::Chain(roots)),
            Some("verify-full" | "true") => (SslMode::Require, Trust::Host(roots)),
            Some(_) => {
                return Err(invalid(
                    "sslmode is disable, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let mut config: Config = url.join("postgres").parse().map_err(|_| {
            invalid(
                "write it as postgres://USER:PASSWORD@HOST[:PORT]/DB, with libpq's parameters; \
                client certificates are not supported",
            )
        })?;
        config.ssl_mode(mode);
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(invalid(
                "it names no host; for a local socket add ?host=/var/run/postgresql",
            ));
        }
        if config.get_application_name().is_none() {
            config.application_name("hookseal");
        }
        if let (None, Some(password)) = (config.get_password(), std::env::var_os("PGPASSWORD")) {
            config.password(password.as_encoded_bytes());
        }
        Ok(Self { config, trust })
    }
}

impl Connector for Server {
    fn connect(&self) -> Result<Box<dyn Backend>, StoreError> {
        let _not_forking = FORK.read();
        let tls = self.trust.connector()?;
        let runtime = Builder::new_current_thread().enable_all().build();
        let driver = Driver {
            runtime: Some(runtime.map_err(StoreError::unavailable)?),
            name: self.describe(),
        };
        let (client, format) = driver.wait(async {
            let (client, connection) = self.config.connect(tls).await?;
            tokio::spawn(connection);
            let format = match client.query_typed_one(GET_FORMAT, &[]).await {
                Err(cause) if cause.code() == Some(&SqlState::UNDEFINED_TABLE) => {
                    client.batch_execute(SCHEMA).await?;
                    client.query_typed_one(GET_FORMAT, &[]).await
                }
                format => format,
            };
            Ok((client, format?.try_get(0)?))
        })?;
        StoreError::check_format(format)?;
        Ok(Box::new(Session { client, driver }))
    }

    fn describe(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => String::new(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        let database = self.config.get_dbname().unwrap_or_default();
        format!("postgres://{host}:{port}/{database}")
    }
}

pub(super) struct Session {
    client: Client,
    driver: Driver,
}

impl Session {
    pub(super) fn query(
        &self,
        sql: &str,
        parameters: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<Vec<Row>, StoreError> {
        self.driver.wait(self.client.query_typed(sql, parameters))
    }
}

/// A runtime of one connection's own. It has no thread: it runs only while a caller waits on it.
struct Driver {
    runtime: Option<Runtime>,
    name: String,
}

impl Driver {
    fn wait<T: Send>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send,
    ) -> Result<T, StoreError> {
        let limited = async { tokio::time::timeout(TIMEOUT, work).await.ok() };
        let run = || self.runtime.as_ref()?.block_on(limited);
        // Tokio forbids one runtime inside another.
        let result = match Handle::try_current() {
            Err(_) => run(),
            Ok(_) => thread::scope(|scope| scope.spawn(run).join())
                .unwrap_or_else(|panic| resume_unwind(panic)),
        };
        let late =
            || StoreError::unavailable(format!("{}: no answer within {TIMEOUT:?}", self.name));
        result
            .ok_or_else(late)?
            .map_err(|cause| self.failure(&cause))
    }

    fn failure(&self, cause: &Error) -> StoreError {
        let name = &self.name;
        match (cause.as_db_error(), cause.source()) {
            (Some(cause), _) if *cause.code() == SqlState::DISK_FULL => {
                StoreError::Full(format!("{name} has no disk space left"))
            }
            // The error's detail may quote a row, so only its message is kept.
            (Some(cause), _) => StoreError::unavailable(format!("{name}: {}", cause.message())),
            (None, Some(source)) => StoreError::unavailable(format!("{name}: {cause}: {source}")),
            (None, None) => StoreError::unavailable(format!("{name}: {cause}")),
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // A plain drop would wait for a hung name lookup, and panic inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
