//! Sends the outbox over SMTP, and keeps trying until each message is taken.

use std::sync::Arc;
use std::time::Duration;

use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use rusqlite::{Connection, Row};
use serde::Serialize;
use tokio::time::timeout;

use super::app::App;
use super::clock::Time;
use super::problem::Problem;
use super::store::{Sql, json_column};
use super::{Config, Error};

const DEFAULT_FROM: &str = "hookseal@localhost";
const SEND_DEADLINE: Duration = Duration::from_secs(30);
const RETRY_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

/// A message in the outbox.
#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Mail {
    id: i64,
    to: Vec<String>,
    subject: String,
    text: String,
    created_at: Time,
    /// Null until an SMTP server has taken it.
    sent_at: Option<Time>,
    last_error: Option<String>,
}

impl Mail {
    pub(super) fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("seq")?,
            to: json_column(row, "recipients")?,
            subject: row.get("subject")?,
            text: row.get("text")?,
            created_at: row.get("created_at")?,
            sent_at: row.get("sent_at")?,
            last_error: row.get("last_error")?,
        })
    }
}

impl Mailer {
    /// `None` when no SMTP server is configured.
    pub(super) fn new(config: &Config) -> Result<Option<Self>, Error> {
        let Some(url) = &config.smtp_url else {
            return Ok(None);
        };
        let invalid = |reason: &str| Error::Config(format!("HOOKSEAL_SMTP_URL {reason}"));
        if config.notify.is_empty() && config.profile.rules().disabling.is_some() {
            return Err(invalid("is set, so name who is emailed with --notify"));
        }
        // The parser's own error could quote the password.
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(url)
            .map_err(|_| invalid("must look like smtp://host:1025 or smtps://user:password@host"))?
            .build();
        let from = config.mail_from.clone().map_or(DEFAULT_FROM.parse(), Ok);
        let from = from.map_err(|error| Error::Config(format!("--mail-from: {error}")))?;
        Ok(Some(Self { transport, from }))
    }

    pub(super) async fn run(self, app: Arc<App>) {
        loop {
            if let Err(error) = self.send_unsent(&app).await {
                tracing::error!(%error, "cannot process the outbox");
            }
            let _ = timeout(RETRY_INTERVAL, app.mail_due.notified()).await;
        }
    }

    async fn send_unsent(&self, app: &App) -> Result<(), Problem> {
        const UNSENT: &str = "SELECT * FROM outbox WHERE sent_at IS NULL AND recipients <> '[]'";
        for mail in app
            .store
            .read(|db| Ok(db.all(UNSENT, [], Mail::from_row)?))
            .await?
        {
            let error = self.send(&mail).await.err().map(|error| error.to_string());
            if let Some(error) = &error {
                tracing::warn!(mail = mail.id, ?error, "cannot send an email");
            }
            let sent_at = error.is_none().then(|| app.clock.now());
            let note = move |db: &Connection| {
                let sql = "UPDATE outbox SET sent_at = ?, last_error = ? WHERE seq = ?";
                Ok(db.run(sql, (sent_at, error, mail.id))?)
            };
            app.store.write(note).await?;
        }
        Ok(())
    }

    async fn send(&self, mail: &Mail) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let mut message = Message::builder()
            .from(self.from.clone())
            .subject(&mail.subject)
            .header(ContentType::TEXT_PLAIN);
        for recipient in &mail.to {
            message = message.to(recipient.parse()?);
        }
        let message = message.body(mail.text.clone())?;
        timeout(SEND_DEADLINE, self.transport.send(message)).await??;
        Ok(())
    }
}
