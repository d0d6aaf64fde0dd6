//! Idle connections, each remembered with the address that it was opened to.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::Full;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::task::AbortOnDropHandle;

use super::Error;

/// Shorter than common servers' keep-alive (gunicorn's is 2 s), so that a request does not race
/// with the server closing the connection.
const MAX_IDLE: Duration = Duration::from_secs(1);

/// Bounds a response's head, and the memory that a connection holds.
const MAX_BUFFER_BYTES: usize = 32 * 1024;

#[derive(Default)]
pub(super) struct Pool(Arc<Mutex<Idle>>);

#[derive(Default)]
struct Idle {
    by_origin: HashMap<String, Vec<(Instant, Connection)>>,
    reaping: bool,
}

impl Pool {
    /// Takes the freshest idle connection, provided that it leads to one of `addresses`.
    pub(super) fn take(&self, origin: &str, addresses: &[IpAddr]) -> Option<Connection> {
        let (since, connection) = self.0.lock().by_origin.get_mut(origin)?.pop()?;
        (since.elapsed() < MAX_IDLE && addresses.contains(&connection.peer)).then_some(connection)
    }

    pub(super) fn put(&self, origin: &str, connection: Connection) {
        let mut idle = self.0.lock();
        let connections = idle.by_origin.entry(origin.to_owned()).or_default();
        connections.push((Instant::now(), connection));
        if !std::mem::replace(&mut idle.reaping, true) {
            tokio::spawn(reap(Arc::downgrade(&self.0)));
        }
    }
}

/// Closes expired connections until none is left.
async fn reap(pool: Weak<Mutex<Idle>>) {
    loop {
        tokio::time::sleep(MAX_IDLE / 4).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut idle = pool.lock();
        idle.by_origin.retain(|_, connections| {
            connections.retain(|(since, _)| since.elapsed() < MAX_IDLE);
            !connections.is_empty()
        });
        if idle.by_origin.is_empty() {
            idle.reaping = false;
            return;
        }
    }
}

/// An open connection. Dropping it closes the socket.
pub(super) struct Connection {
    pub(super) sender: http1::SendRequest<Full<Bytes>>,
    peer: IpAddr,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

impl Connection {
    pub(super) async fn open<S>(peer: IpAddr, stream: S, title_case: bool) -> Result<Self, Error>
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let (sender, driver) = http1::Builder::new()
            .max_buf_size(MAX_BUFFER_BYTES)
            .title_case_headers(title_case)
            .handshake(TokioIo::new(stream))
            .await?;
        Ok(Self {
            sender,
            peer,
            _driver: AbortOnDropHandle::new(tokio::spawn(driver)),
        })
    }
}
