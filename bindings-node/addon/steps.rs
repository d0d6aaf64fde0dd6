//! The two halves of a handler's step.

use hookseal::StepError;
use hookseal::receiving::host::{Context, StepEnd, StepStart, StepWrite};
use napi_derive::napi;

use crate::endpoint::{Answer, Endpoint, LATER, now};

#[napi]
impl Endpoint {
    /// Answers with the JSON of a finished step, or with null when the function is to be called.
    #[napi(catch_unwind)]
    pub fn begin_step(&self, call: f64, ticket: f64, name: String, at_most_once: bool) -> Answer {
        let context = self.context(ticket, &name);
        match context.and_then(|context| context.begin_step(&name, at_most_once)) {
            Ok(StepStart::Finished(json)) => now(json),
            Ok(StepStart::Run(intent)) => self.store(call, Ok(intent)),
            Err(error) => now(error),
        }
    }

    /// Ends a step. It gets `json` if the function returned that, `cause` if the result could not be
    /// encoded, and neither if the function threw.
    #[napi(catch_unwind)]
    pub fn end_step(
        &self,
        call: f64,
        ticket: f64,
        name: String,
        json: Option<String>,
        cause: Option<String>,
    ) -> Answer {
        let end = json.map(StepEnd::Returned).or(cause.map(StepEnd::NotJson));
        let context = self.context(ticket, &name);
        self.store(
            call,
            context.and_then(|context| context.end_step(&name, end.unwrap_or(StepEnd::Threw))),
        )
    }
}

impl Endpoint {
    fn context(&self, ticket: f64, name: &str) -> Result<Context, StepError> {
        let ended = || StepError::LeaseLost { name: name.into() };
        self.mailbox.context(ticket).ok_or_else(ended)
    }

    fn store(&self, call: f64, write: Result<Option<StepWrite>, StepError>) -> Answer {
        match write {
            Ok(Some(write)) => {
                write.then(self.answering(call, |_, stored| stored));
                LATER
            }
            other => now(other.map(drop)),
        }
    }
}
