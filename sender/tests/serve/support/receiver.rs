use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::routing::any;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use http::{HeaderMap, Method, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::Value;
use sha2::Sha256;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::eventually;

/// Records every request, and answers as it was last told to.
pub(crate) struct Receiver {
    pub(crate) address: SocketAddr,
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Received>>>,
    /// `None` makes requests wait for the next answer.
    answer: watch::Sender<Option<(StatusCode, String)>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Received {
    pub(crate) method: Method,
    pub(crate) uri: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Receiver {
    pub(crate) async fn answering(status: u16) -> Self {
        let receiver = Self::hanging().await;
        receiver.answer(status, "boom");
        receiver
    }

    pub(crate) async fn hanging() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (answer, mut answers) = watch::channel(None);
        let log = requests.clone();
        let handler = move |method, uri, headers, body| async move {
            log.lock().push(Received {
                method,
                uri,
                headers,
                body,
            });
            let answer = answers
                .wait_for(Option::is_some)
                .await
                .ok()
                .and_then(|it| it.clone());
            let (status, text) = answer.unwrap_or((StatusCode::GONE, String::new()));
            (status, [("location", "/moved")], text)
        };
        let service = any(handler).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, service).into_future());
        let url = format!("http://{address}/hook?from=tests");
        Self {
            address,
            url,
            requests,
            answer,
        }
    }

    pub(crate) fn answer(&self, status: u16, body: &str) {
        self.answer
            .send_replace(Some((status.try_into().unwrap(), body.to_owned())));
    }

    pub(crate) fn count(&self) -> usize {
        self.requests.lock().len()
    }

    /// The requests since the last call.
    pub(crate) fn take(&self) -> Vec<Received> {
        std::mem::take(&mut self.requests.lock())
    }

    /// Waits for exactly `N` requests.
    pub(crate) async fn expect<const N: usize>(&self) -> [Received; N] {
        eventually("the requests arrive", async || self.count() >= N).await;
        self.take().try_into().unwrap()
    }
}

impl Received {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// Checks Daval's header against the specification's formula, not against our signer.
    #[track_caller]
    pub(crate) fn assert_daval_signature(&self, secrets: &[&str]) {
        let header = self.header("x-daval-signature");
        let time = header
            .strip_prefix("t=")
            .unwrap()
            .split(',')
            .next()
            .unwrap();
        let mut expected = format!("t={time}");
        for secret in secrets {
            let tag = self.tag(secret.as_bytes(), time, format!("{time}."));
            expected += &format!(",v1={}", const_hex::encode(tag));
        }
        assert_eq!(header, expected);
    }

    #[track_caller]
    pub(crate) fn assert_probara_signature(&self, secrets: &[&str]) {
        let (id, time) = (self.header("webhook-id"), self.header("webhook-timestamp"));
        let signature = |secret: &&str| {
            let key = STANDARD
                .decode(secret.strip_prefix("whsec_").unwrap())
                .unwrap();
            format!(
                "v1,{}",
                STANDARD.encode(self.tag(&key, time, format!("{id}.{time}.")))
            )
        };
        let expected: Vec<_> = secrets.iter().map(signature).collect();
        assert_eq!(self.header("webhook-signature"), expected.join(" "));
    }

    fn tag(&self, key: &[u8], time: &str, prefix: String) -> Vec<u8> {
        let age = jiff::Timestamp::now().as_second() - time.parse::<i64>().unwrap();
        assert!(
            (0..60).contains(&age),
            "signed {age} s ago, not in real time"
        );
        let mac = Hmac::<Sha256>::new_from_slice(key).unwrap();
        mac.chain_update(prefix)
            .chain_update(&self.body)
            .finalize()
            .into_bytes()
            .to_vec()
    }
}

/// Hands each connection to `serve`, which speaks for itself.
pub(crate) async fn raw_peer<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = std::io::Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream));
        }
    });
    address
}
