use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::Value;

use super::{Admin, CRON_SECRET, TOKEN, eventually};

/// `hookseal serve` on a free port, with its database and `log` in `folder`. The shell runs
/// `before` first, and is then replaced.
pub(crate) fn command(folder: &Path, before: &str) -> Command {
    let log = File::options()
        .append(true)
        .create(true)
        .open(folder.join("log"));
    let mut command = Command::new("sh");
    command
        .args([
            "-c",
            &format!("{before}\nexec \"$@\""),
            "sh",
            env!("CARGO_BIN_EXE_hookseal"),
        ])
        .args([
            "serve",
            "--json",
            "--listen",
            "127.0.0.1:0",
            "--allow",
            "127.0.0.0/8",
        ])
        .env("HOOKSEAL_ADMIN_TOKEN", TOKEN)
        .env("CRON_SECRET", CRON_SECRET)
        .env_remove("HOOKSEAL_SMTP_URL")
        .current_dir(folder)
        .stdout(Stdio::piped())
        .stderr(log.unwrap());
    command
}

/// A sender in a process of its own. Dropping it sends SIGKILL.
pub(crate) struct Process {
    pub(crate) announcement: Value,
    admin: Admin,
    child: Child,
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        let announcement: Value = serde_json::from_str(&line).expect("the sender did not start");
        let admin = Admin::new(announcement["url"].as_str().unwrap().to_owned());
        Self {
            announcement,
            admin,
            child,
        }
    }

    pub(crate) fn id(&self) -> i32 {
        self.child.id().cast_signed()
    }

    pub(crate) fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    pub(crate) async fn exit_status(&mut self) -> ExitStatus {
        eventually("the sender exits", async || {
            self.child.try_wait().unwrap().is_some()
        })
        .await;
        self.child.wait().unwrap()
    }
}

impl Deref for Process {
    type Target = Admin;

    fn deref(&self) -> &Admin {
        &self.admin
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
