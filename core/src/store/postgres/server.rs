//! A PostgreSQL server's address, and connecting to it.

use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use percent_encoding::percent_decode_str;
use tokio::sync::Notify;
use tokio_postgres::{
    AsyncMessage, Config,
    config::{Host, SslMode},
};

use super::{Postgres, migrations, runtime::BlockingRuntime, tls::Trust};
use crate::{
    ConfigError,
    store::{
        StoreError,
        driver::{Connection, Driver, ListenerUser, TIMEOUT, Timing},
        location::{ServerUrl, invalid},
        notifier::Notifier,
        process::FORK,
    },
};

/// Parameters of libpq and of other clients that change nothing here.
const IGNORED: [&str; 11] = [
    "client_encoding",
    "connection_limit",
    "fallback_application_name",
    "gsslib",
    "krbsrvname",
    "pgbouncer",
    "pool_timeout",
    "schema",
    "sslcompression",
    "sslsni",
    "supa",
];
const KEEPS_SNAPSHOTS: &str = "SELECT current_setting('transaction_isolation') NOT LIKE 'read %'";
/// What a host gets while there is another to try.
const PATIENCE_WITH_SPARES: Duration = Duration::from_millis(1500);

pub(in crate::store) struct Server {
    /// One for each host, and at least one.
    hosts: Vec<Config>,
    /// The host that answered last is tried first.
    preferred: AtomicUsize,
    trust: Trust,
}

impl Server {
    /// Reads what follows `postgres:`, as libpq does.
    pub(in crate::store) fn parse(rest: &str) -> Result<Self, ConfigError> {
        let mut url = ServerUrl::parse(rest)?;
        let (mode, trust) = take_trust(&mut url)?;
        let hosts = take_hosts(&mut url)?;
        translate_parameters(&mut url)?;
        let mut shared: Config = url.join("postgres").parse().map_err(|_| malformed())?;
        if shared.get_application_name().is_none() {
            shared.application_name("hookseal");
        }
        if let (None, Some(password)) = (shared.get_password(), std::env::var_os("PGPASSWORD")) {
            shared.password(password.as_encoded_bytes());
        }
        let config = |(host, address, port): (String, String, u16)| {
            let mut config = shared.clone();
            // libpq never encrypts a local socket.
            let is_socket = host.starts_with('/');
            config.ssl_mode(if is_socket { SslMode::Disable } else { mode });
            config
                .host(if host.is_empty() { &address } else { &host })
                .port(port);
            if !address.is_empty() {
                config.hostaddr(address.parse().map_err(|_| unusable("hostaddr"))?);
            }
            Ok(config)
        };
        Ok(Self {
            hosts: hosts.into_iter().map(config).collect::<Result<_, _>>()?,
            preferred: AtomicUsize::new(0),
            trust,
        })
    }

    fn connect_to(&self, host: &Config, patience: Duration) -> Result<Postgres, StoreError> {
        let _not_forking = FORK.read();
        let (tls, runtime) = (
            self.trust.connector()?,
            BlockingRuntime::new(describe(host))?,
        );
        let notified = Arc::new(Notify::new());
        let (client, keeps_snapshots) = runtime.wait(patience, async {
            let (client, mut connection) = host.connect(tls).await?;
            let notified = notified.clone();
            tokio::spawn(async move {
                while let Some(Ok(message)) = poll_fn(|task| connection.poll_message(task)).await {
                    if matches!(message, AsyncMessage::Notification(_)) {
                        notified.notify_one();
                    }
                }
            });
            let keeps_snapshots = client
                .query_typed_one(KEEPS_SNAPSHOTS, &[])
                .await?
                .try_get(0)?;
            Ok((client, keeps_snapshots))
        })?;
        Ok(Postgres {
            client,
            runtime,
            timing: Timing::INITIAL,
            keeps_snapshots,
            notifier: Notifier::default(),
            notified,
        })
    }

    fn connect_to_any(&self) -> Result<Postgres, StoreError> {
        let (mut index, mut spares) = (self.preferred.load(Relaxed), self.hosts.len() - 1);
        let postgres = loop {
            let patience = if spares > 0 {
                PATIENCE_WITH_SPARES
            } else {
                TIMEOUT
            };
            match self.connect_to(&self.hosts[index], patience) {
                Err(_) if spares > 0 => {
                    (index, spares) = ((index + 1) % self.hosts.len(), spares - 1)
                }
                connected => break connected?,
            }
        };
        self.preferred.store(index, Relaxed);
        Ok(postgres)
    }
}

impl Driver for Server {
    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        let postgres = self.connect_to_any()?;
        migrations::run(&postgres.client, &postgres.runtime)?;
        Ok(Box::new(postgres))
    }

    fn listen(&self, user: ListenerUser<'_>) -> Result<(), StoreError> {
        let mut listener = self.connect_to_any()?;
        match listener.subscribe(self.connect_to_any()?)? {
            true => user(&mut listener),
            false => Ok(()),
        }
    }

    fn describe(&self) -> String {
        describe(&self.hosts[0])
    }
}

fn describe(config: &Config) -> String {
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(name)) => name.clone(),
        #[cfg(unix)]
        Some(Host::Unix(folder)) => folder.display().to_string(),
        None => String::new(),
    };
    let port = config.get_ports().first().unwrap_or(&5432);
    let database = config.get_dbname().unwrap_or_default();
    format!("postgres://{host}:{port}/{database}")
}

fn take_trust(url: &mut ServerUrl) -> Result<(SslMode, Trust), ConfigError> {
    let roots = url.take("sslrootcert");
    let mode = url.take("sslmode").or_else(|| url.take("ssl"));
    let unchecked = roots
        .clone()
        .map_or(Trust::Anyone, |roots| Trust::Chain(Some(roots)));
    Ok(
        match mode.map(|mode| mode.to_ascii_lowercase()).as_deref() {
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
        },
    )
}

/// Each host's name, address and port. The parameters of those names override the rest of the URL.
fn take_hosts(url: &mut ServerUrl) -> Result<Vec<(String, String, u16)>, ConfigError> {
    let start = url.base.rfind('@').map_or(2, |at| at + 1);
    let end = url.base[start..]
        .find('/')
        .map_or(url.base.len(), |at| start + at);
    let listed: String = url.base.drain(start..end).collect();
    let (names, ports): (Vec<_>, Vec<_>) = listed.split(',').map(split_port).unzip();
    let mut list = |name, otherwise| {
        let given = url.take(name);
        given.map_or(otherwise, |text| {
            text.split(',').map(String::from).collect()
        })
    };
    let (names, ports) = (list("host", names), list("port", ports));
    let addresses = list("hostaddr", Vec::new());
    let host = |index| {
        let at = |list: &[String]| list.get(index).cloned().unwrap_or_default();
        let port = match ports.get(if ports.len() == 1 { 0 } else { index }) {
            Some(port) if !port.is_empty() => port.parse().map_err(|_| unusable("port"))?,
            _ => 5432,
        };
        match (at(&names), at(&addresses)) {
            (name, address) if name.is_empty() && address.is_empty() => Err(invalid(
                "it names no host; for a local socket add ?host=/var/run/postgresql",
            )),
            (name, address) => Ok((name, address, port)),
        }
    };
    (0..names.len().max(addresses.len())).map(host).collect()
}

fn split_port(text: &str) -> (String, String) {
    let with_port = text.rsplit_once(':').filter(|_| !text.ends_with(']'));
    let (name, port) = with_port.unwrap_or((text, ""));
    let name = percent_decode_str(name.trim_matches(['[', ']'])).decode_utf8_lossy();
    (name.into_owned(), port.to_owned())
}

/// Puts libpq's parameters in the driver's words, and refuses by name each that it cannot honour.
fn translate_parameters(url: &mut ServerUrl) -> Result<(), ConfigError> {
    for (name, value) in std::mem::take(&mut url.parameters) {
        let (word, value) = match (name.as_str(), value.as_str()) {
            ("gssencmode", "disable" | "prefer") => continue,
            (name, _) if IGNORED.contains(&name) => continue,
            ("keepalives_count", count) => ("keepalives_retries", count),
            ("target_session_attrs", "primary") => ("target_session_attrs", "read-write"),
            ("target_session_attrs", "read-only") => return Err(unusable(&name)),
            other => other,
        };
        let parameters = vec![(word.to_owned(), value.to_owned())];
        let base = "//".to_owned();
        let alone = ServerUrl { base, parameters };
        if alone.join("postgres").parse::<Config>().is_err() {
            return Err(unusable(&name));
        }
        url.parameters.extend(alone.parameters);
    }
    Ok(())
}

fn unusable(parameter: &str) -> ConfigError {
    // Anything but a word may be a piece of a password.
    match parameter
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    {
        true => invalid(format!(
            "its parameter {parameter}, or that value of it, is not supported"
        )),
        false => malformed(),
    }
}

fn malformed() -> ConfigError {
    invalid("write it as postgres://USER:PASSWORD@HOST[:PORT]/DB, with libpq's parameters")
}
