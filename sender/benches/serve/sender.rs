//! The sender under measurement, in a process of its own.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Result;
use crate::peers::{PATIENCE, Poster};

pub(crate) const AUTHORIZATION: &str = "Bearer bench";

/// An event with 1 KiB of fresh random data.
pub(crate) fn event(event_type: &str, number: usize) -> String {
    let text: String = std::iter::repeat_with(fastrand::alphanumeric)
        .take(1000)
        .collect();
    json!({ "type": event_type, "data": { "number": number, "text": text } }).to_string()
}

pub(crate) struct Sender {
    pub(crate) address: SocketAddr,
    pub(crate) event_type: &'static str,
    child: Child,
    _folder: TempDir,
}

impl Sender {
    pub(crate) fn start(profile: &str) -> Result<Self> {
        // The system's temporary folder may be in memory, where a commit costs nothing.
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        let mut child = Command::new(env!("CARGO_BIN_EXE_hookseal"))
            .args(["serve", "--json", "--profile", profile])
            .args(["--listen", "127.0.0.1:0", "--allow", "127.0.0.0/8"])
            .env(
                "HOOKSEAL_ADMIN_TOKEN",
                AUTHORIZATION.trim_start_matches("Bearer "),
            )
            .current_dir(&folder)
            .stdout(Stdio::piped())
            .stderr(File::create(folder.path().join("log"))?)
            .spawn()?;
        let mut line = String::new();
        BufReader::new(child.stdout.take().ok_or("no stdout")?).read_line(&mut line)?;
        let announcement: Value = serde_json::from_str(&line)?;
        let url = announcement["url"].as_str().ok_or("no URL")?;
        Ok(Self {
            address: url.trim_start_matches("http://").parse()?,
            event_type: hookseal::samples::catalogue(profile).ok_or("no catalogue")?[0].name,
            child,
            _folder: folder,
        })
    }

    pub(crate) async fn register(&self, endpoint: SocketAddr) -> Result<()> {
        let url = format!("http://{endpoint}/");
        let form = json!({ "name": "Bench", "url": url, "events": [self.event_type] });
        let mut admin = Poster::connect(self.address).await?;
        admin
            .call("POST", "/api/webhooks", form.to_string())
            .await
            .map(drop)
    }

    /// Waits until exactly `count` deliveries are pending.
    pub(crate) async fn await_pending(&self, count: usize) -> Result<()> {
        let (mut admin, started) = (Poster::connect(self.address).await?, Instant::now());
        let wanted = format!("hookseal_deliveries_pending {count}\n");
        while started.elapsed() < PATIENCE {
            if str::from_utf8(&admin.call("GET", "/metrics", String::new()).await?)?
                .contains(&wanted)
            {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Err(format!("the backlog never reached {count}").into())
    }

    /// The most memory that the process has had resident, as Linux reports it.
    pub(crate) fn peak_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kib: f64 = peak
            .ok_or("no VmHWM")?
            .trim_end_matches("kB")
            .trim()
            .parse()?;
        Ok(kib / 1024.0)
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
