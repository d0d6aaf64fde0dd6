use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use hookseal_sender::client::{Network, Pending};
use parking_lot::Mutex;
use tokio::net::TcpStream;

/// Resolves names from a table, and notes what would be dialled. Whatever is asked for, the only
/// socket that it ever opens is to the one loopback peer that it was given.
#[derive(Default)]
pub(crate) struct FakeNetwork {
    names: Mutex<HashMap<String, Vec<IpAddr>>>,
    dialled: Mutex<Vec<String>>,
    peer: Option<SocketAddr>,
}

impl FakeNetwork {
    pub(crate) fn leading_to(peer: Option<SocketAddr>) -> Arc<Self> {
        Arc::new(Self {
            peer,
            ..Self::default()
        })
    }

    pub(crate) fn name(&self, host: &str, addresses: &[&str]) {
        let addresses = addresses.iter().map(|address| address.parse().unwrap());
        self.names
            .lock()
            .insert(host.to_owned(), addresses.collect());
    }

    pub(crate) fn dialled(&self) -> Vec<String> {
        self.dialled.lock().clone()
    }
}

impl Network for FakeNetwork {
    fn resolve<'a>(&'a self, host: &'a str) -> Pending<'a, Vec<IpAddr>> {
        let answer = self.names.lock().get(host).cloned();
        Box::pin(async { answer.ok_or(io::ErrorKind::NotFound.into()) })
    }

    fn connect(&self, address: SocketAddr) -> Pending<'_, TcpStream> {
        self.dialled.lock().push(address.to_string());
        Box::pin(async {
            TcpStream::connect(self.peer.ok_or(io::ErrorKind::ConnectionRefused)?).await
        })
    }
}
