//! An application's handlers and hooks.

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

#[cfg(feature = "tokio")]
use futures_util::{FutureExt, future::BoxFuture};

use crate::{
    ConfigError, Event, Reply,
    receiving::{Intake, Level, Outcome, Report, ReportKind, Response},
    store::lock,
};

/// Any error that a handler returns. Its text is logged and stored.
pub type HandlerError = Box<dyn std::error::Error + Send + Sync>;

type Hook = Arc<dyn Fn(&Report) + Send + Sync>;

#[derive(Clone)]
pub(super) enum Handler {
    Blocking(Arc<dyn Fn(&Event) -> Outcome + Send + Sync>),
    /// A caller that blocks spawns it on the runtime that it was registered in.
    #[cfg(feature = "tokio")]
    Async(
        tokio::runtime::Handle,
        Arc<dyn Fn(Arc<Event>) -> BoxFuture<'static, Outcome> + Send + Sync>,
    ),
}

#[derive(Default)]
pub(super) struct Handlers {
    handlers: Mutex<Vec<Handler>>,
    rejection_hooks: Mutex<Vec<Hook>>,
    failure_hooks: Mutex<Vec<Hook>>,
}

impl Handlers {
    pub(super) fn add(
        &self,
        intake: &Intake,
        pattern: &str,
        handler: Handler,
    ) -> Result<(), ConfigError> {
        let mut handlers = lock(&self.handlers);
        intake.route(pattern, handlers.len())?;
        handlers.push(handler);
        Ok(())
    }

    pub(super) fn get(&self, number: usize) -> Handler {
        lock(&self.handlers)[number].clone()
    }

    pub(super) fn on_rejected(&self, hook: impl Fn(&Report) + Send + Sync + 'static) {
        lock(&self.rejection_hooks).push(Arc::new(hook));
    }

    pub(super) fn on_failed(&self, hook: impl Fn(&Report) + Send + Sync + 'static) {
        lock(&self.failure_hooks).push(Arc::new(hook));
    }

    /// Logs each report and passes it to its hooks.
    pub(super) fn announce<'a>(&self, reports: impl IntoIterator<Item = &'a Report>) {
        for report in reports {
            log(report);
            let hooks = match report.kind {
                ReportKind::Rejected(_) => lock(&self.rejection_hooks).clone(),
                ReportKind::Failed { .. } => lock(&self.failure_hooks).clone(),
                _ => continue,
            };
            for hook in hooks {
                // A broken hook must not change a status or stop a worker.
                drop(catch_unwind(AssertUnwindSafe(|| hook(report))));
            }
        }
    }

    pub(super) fn announced(&self, response: Response) -> Response {
        self.announce(&response.reports);
        response
    }
}

pub(crate) fn log(report: &Report) {
    let level = match report.level() {
        Level::Info => log::Level::Info,
        Level::Warning => log::Level::Warn,
        Level::Error => log::Level::Error,
    };
    log::log!(target: "hookseal", level, "{report}");
}

impl Handler {
    pub(super) fn blocking<T: Into<Outcome>>(
        handler: impl Fn(&Event) -> Result<T, HandlerError> + Send + Sync + 'static,
    ) -> Self {
        Self::Blocking(Arc::new(move |event| outcome(handler(event))))
    }

    /// Runs the handler, blocking this thread.
    pub(super) fn run(&self, event: &Arc<Event>) -> Outcome {
        let run = || match self {
            Self::Blocking(handler) => handler(event),
            #[cfg(feature = "tokio")]
            Self::Async(runtime, start) => {
                joined(runtime.block_on(runtime.spawn(start(event.clone()))))
            }
        };
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(panicked)
    }
}

#[cfg(feature = "tokio")]
impl Handler {
    pub(super) fn asynchronous<T, F>(
        intake: &Intake,
        handler: impl Fn(Arc<Event>) -> F + Send + Sync + 'static,
    ) -> Result<Self, ConfigError>
    where
        T: Into<Outcome>,
        F: Future<Output = Result<T, HandlerError>> + Send + 'static,
    {
        let runtime = tokio::runtime::Handle::try_current().map_err(|_| {
            ConfigError::invalid_option("handler", "register async handlers inside a Tokio runtime")
        })?;
        let (handler, timeout) = (Arc::new(handler), intake.options().handler_timeout);
        let start = move |event| {
            let handler = handler.clone();
            FutureExt::boxed(async move {
                let result = tokio::time::timeout(timeout, handler(event)).await;
                result.map_or(Outcome::TimedOut, outcome)
            })
        };
        Ok(Self::Async(runtime, Arc::new(start)))
    }

    /// Runs the handler without blocking the runtime.
    pub(super) async fn run_async(self, event: Arc<Event>) -> Outcome {
        match self {
            Self::Blocking(handler) => {
                joined(tokio::task::spawn_blocking(move || handler(&event)).await)
            }
            Self::Async(_, start) => {
                let caught = AssertUnwindSafe(start(event)).catch_unwind();
                caught.await.unwrap_or_else(panicked)
            }
        }
    }
}

#[cfg(feature = "tokio")]
fn joined(result: Result<Outcome, tokio::task::JoinError>) -> Outcome {
    result.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => panicked(panic),
        Err(_) => Outcome::Failed("its runtime shut down".into()),
    })
}

fn outcome<T: Into<Outcome>>(result: Result<T, HandlerError>) -> Outcome {
    result.map_or_else(|error| Outcome::Failed(error.to_string()), Into::into)
}

fn panicked(panic: Box<dyn Any + Send>) -> Outcome {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let text = formatted.or(panic.downcast_ref::<&str>().copied());
    Outcome::Failed(format!("it panicked: {}", text.unwrap_or_default()))
}

impl From<()> for Outcome {
    fn from((): ()) -> Self {
        Self::Done
    }
}

impl From<Reply> for Outcome {
    fn from(reply: Reply) -> Self {
        Self::Reply(reply)
    }
}

impl From<Option<Reply>> for Outcome {
    fn from(reply: Option<Reply>) -> Self {
        reply.map_or(Self::Done, Self::Reply)
    }
}
