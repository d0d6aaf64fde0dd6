//! A PostgreSQL server's address, and connecting to it.

use tokio_postgres::{
    Config,
    config::{Host, SslMode},
    error::SqlState,
};

use super::{
    session::{Driver, Session},
    tls::Trust,
};
use crate::{
    ConfigError,
    store::{
        StoreError,
        backend::{Backend, Connector},
        location::{ServerUrl, invalid},
        process::FORK,
    },
};

const SCHEMA: &str = include_str!("schema.sql");
const GET_FORMAT: &str = "SELECT coalesce(max(version), 0) FROM hookseal_format";
/// Parameters that other clients add to the same URL, and that mean nothing here.
const IGNORED: [&str; 4] = ["connection_limit", "pool_timeout", "schema", "supa"];

pub(in crate::store) struct Server {
    config: Config,
    trust: Trust,
    /// Whether the URL says that a pooler is in between.
    is_pooled: bool,
}

impl Server {
    /// Reads what follows `postgres:`, as libpq does.
    pub(in crate::store) fn parse(rest: &str) -> Result<Self, ConfigError> {
        let mut url = ServerUrl::parse(rest)?;
        url.parameters
            .retain(|(name, _)| !IGNORED.contains(&name.as_str()));
        let is_pooled = url
            .take("pgbouncer")
            .is_some_and(|flag| !flag.eq_ignore_ascii_case("false"));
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
        Ok(Self {
            config,
            trust,
            is_pooled,
        })
    }
}

impl Connector for Server {
    fn connect(&self) -> Result<Box<dyn Backend>, StoreError> {
        let _not_forking = FORK.read();
        let tls = self.trust.connector()?;
        let driver = Driver::new(self.describe())?;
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
        Ok(Box::new(Session::new(client, driver, self.is_pooled)?))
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
