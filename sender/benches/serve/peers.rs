//! The load and the receivers.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::Result;
use crate::sender::AUTHORIZATION;

const CONNECTIONS: usize = 64;
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// A bare HTTP client on one kept-alive connection.
pub(crate) struct Poster(http1::SendRequest<Full<Bytes>>);

impl Poster {
    pub(crate) async fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(driver);
        Ok(Self(sender))
    }

    pub(crate) async fn call(&mut self, method: &str, path: &str, body: String) -> Result<Bytes> {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("host", "localhost")
            .header("authorization", AUTHORIZATION)
            .body(body.into())?;
        self.0.ready().await?;
        let (head, body) = self.0.send_request(request).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        if !head.status.is_success() {
            return Err(format!("{path} answered {}: {body:?}", head.status).into());
        }
        Ok(body)
    }
}

/// Posts every body as fast as the server takes them.
pub(crate) async fn flood(address: SocketAddr, bodies: Vec<String>) -> Result<()> {
    let bodies = Arc::new(Mutex::new(bodies));
    let mut posters = JoinSet::new();
    for _ in 0..CONNECTIONS {
        let bodies = bodies.clone();
        posters.spawn(async move {
            let mut poster = Poster::connect(address).await?;
            while let Some(body) = { bodies.lock().pop() } {
                poster.call("POST", "/api/events", body).await?;
            }
            Ok(())
        });
    }
    posters.join_all().await.into_iter().collect()
}

/// Answers 200 to everything, and notes when each body arrived.
pub(crate) struct Sink {
    pub(crate) address: SocketAddr,
    arrivals: Arc<Mutex<Vec<Arrival>>>,
}

impl Sink {
    pub(crate) async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (address, arrivals) = (listener.local_addr()?, Arc::new(Mutex::new(Vec::new())));
        let log = arrivals.clone();
        let note =
            move |body: Bytes| async move { log.lock().push((Instant::now(), body.to_vec())) };
        tokio::spawn(axum::serve(listener, axum::routing::post(note)).into_future());
        Ok(Self { address, arrivals })
    }

    /// Waits for exactly `count` requests.
    pub(crate) async fn take(&self, count: usize) -> Result<Vec<Arrival>> {
        let started = Instant::now();
        while self.arrivals.lock().len() < count && started.elapsed() < PATIENCE {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let arrivals = std::mem::take(&mut *self.arrivals.lock());
        if arrivals.len() != count {
            return Err(format!("{} of {count} requests arrived", arrivals.len()).into());
        }
        Ok(arrivals)
    }
}

/// Reads requests and never answers.
pub(crate) async fn hanging_peer() -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            tokio::spawn(async move { tokio::io::copy(&mut stream, &mut tokio::io::sink()).await });
        }
    });
    Ok(address)
}

/// When a body arrived, and the body.
type Arrival = (Instant, Vec<u8>);
