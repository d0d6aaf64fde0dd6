//! Name lookup and dialling, behind a trait so that tests can replace both.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::OnceCell;

/// The result of a [`Network`] call, once awaited.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send + 'a>>;

/// Everything that the client asks of the outside world.
pub trait Network: Send + Sync {
    fn resolve<'a>(&'a self, host: &'a str) -> Pending<'a, Vec<IpAddr>>;
    fn connect(&self, address: SocketAddr) -> Pending<'_, TcpStream>;
}

type Lookup = OnceCell<Result<Vec<IpAddr>, String>>;

/// The operating system's resolver and sockets.
#[derive(Default)]
pub struct SystemNetwork {
    /// Lookups in progress. Each blocks a thread, so requests to one host share it: otherwise a
    /// few hosts with slow name servers could take every thread.
    lookups: Mutex<HashMap<String, Weak<Lookup>>>,
}

impl SystemNetwork {
    fn join_lookup(&self, host: &str) -> Arc<Lookup> {
        let mut lookups = self.lookups.lock();
        let running = lookups.get(host).and_then(Weak::upgrade);
        running.filter(|it| !it.initialized()).unwrap_or_else(|| {
            let lookup = Arc::default();
            lookups.retain(|_, other| other.strong_count() > 0);
            lookups.insert(host.to_owned(), Arc::downgrade(&lookup));
            lookup
        })
    }
}

impl Network for SystemNetwork {
    fn resolve<'a>(&'a self, host: &'a str) -> Pending<'a, Vec<IpAddr>> {
        Box::pin(async move {
            let lookup = self.join_lookup(host);
            let answer = lookup.get_or_init(|| async {
                let found = lookup_host((host, 0)).await.map_err(|e| e.to_string())?;
                Ok(found.map(|address| address.ip()).collect())
            });
            answer.await.clone().map_err(io::Error::other)
        })
    }

    fn connect(&self, address: SocketAddr) -> Pending<'_, TcpStream> {
        Box::pin(async move {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            Ok(stream)
        })
    }
}
