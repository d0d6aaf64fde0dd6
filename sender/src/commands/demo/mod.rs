//! `hookseal demo`: real requests on loopback, each outcome compared with what should happen.

mod pipeline;
mod signatures;

use std::io;

use anyhow::Result;
use axum::Router;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use url::Url;

use super::Verdict;
use super::output::{BAD, GOOD, Output};

/// Tells the story, and keeps its outcomes.
struct Narrator {
    output: Output,
    chapter: String,
    steps: Vec<Value>,
}

pub(super) async fn run(output: Output) -> Result<Verdict> {
    let narrator = &mut Narrator {
        output,
        chapter: String::new(),
        steps: Vec::new(),
    };
    signatures::show("daval", "quotation.approved", narrator).await?;
    signatures::show("probara", "test_run.closed", narrator).await?;
    pipeline::show(narrator).await?;

    let ok = narrator.steps.iter().all(|step| step["ok"] == true);
    output.line("")?;
    output.line(match ok {
        true => "Every step went as it should. To grade your own receiver: hookseal check --help",
        false => "Some steps went wrong.",
    })?;
    output.record(&json!({"ok": ok, "steps": narrator.steps}))?;
    Ok(ok.into())
}

impl Narrator {
    fn chapter(&mut self, title: String) -> io::Result<()> {
        if !self.chapter.is_empty() {
            self.output.line("")?;
        }
        self.output.line(&title)?;
        self.chapter = title;
        Ok(())
    }

    /// Tells what was seen, and what should have been if that differs.
    fn step(&mut self, story: &str, seen: &str, expected: &str) -> io::Result<()> {
        let ok = seen == expected;
        let step = json!({"chapter": self.chapter, "step": story, "seen": seen, "ok": ok});
        self.steps.push(step);
        if ok {
            self.output
                .tagged(GOOD, "  ok      ", format_args!("{story:<48}{seen}"))
        } else {
            let text = format_args!("{story:<48}{seen}; expected {expected}");
            self.output.tagged(BAD, "  FAILED  ", text)
        }
    }
}

/// Serves `app` on a free loopback port until the command ends.
async fn host(app: Router) -> Result<Url> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?).parse()?;
    tokio::spawn(axum::serve(listener, app).into_future());
    Ok(url)
}

fn new_secret() -> String {
    format!("whsec_{}", uuid::Uuid::new_v4().simple())
}
