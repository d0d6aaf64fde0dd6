//! One run of a handler, from an inbox or from a receiver.

use std::sync::Arc;

use hookseal::receiving::{Outcome, host};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::channel::Listener;
use super::mailbox::Ticket;
use super::once::Once;
use super::request::{Step, advance};
use super::{ContextCore, Reply, Report};
use crate::error::class;
use crate::event::Event;

#[pyclass(module = "hookseal._native", frozen)]
pub(crate) struct Attempt {
    #[pyo3(get)]
    handler: usize,
    events: Vec<Arc<hookseal::Event>>,
    context: host::Context,
    attempt: Once<host::Attempt>,
}

/// The fields of `hookseal._handlers.Outcome`: the reply and the exception.
#[derive(FromPyObject)]
struct Ended<'py>(Option<Bound<'py, Reply>>, Option<Bound<'py, PyAny>>);

/// What follows an attempt: a report if a worker ran it, or the next step of its request.
#[derive(IntoPyObject)]
enum Next {
    Report(Report),
    Step(Step),
}

#[pymethods]
impl Attempt {
    #[getter]
    fn event(&self) -> Event {
        self.events[0].clone().into()
    }

    #[getter]
    fn events(&self) -> Vec<Event> {
        self.events.iter().cloned().map(Event::from).collect()
    }

    #[getter]
    fn context(&self) -> ContextCore {
        ContextCore(self.context.clone())
    }

    /// Has the listener called, with no argument, when the handler is told to stop.
    fn on_cancel(&self, listener: Listener) {
        self.context.on_cancel(move |_| listener.send(None));
    }

    #[pyo3(signature = (outcome, ticket=None))]
    fn finish(
        &self,
        py: Python<'_>,
        outcome: Ended<'_>,
        ticket: Option<Ticket>,
    ) -> PyResult<Option<Next>> {
        let finished = || PyRuntimeError::new_err("this attempt is already finished");
        let attempt = self.attempt.take().ok_or_else(finished)?;
        Ok(match attempt.finish(outcome.into()) {
            host::Finished::Reported(report) => report.map(Report).map(Next::Report),
            host::Finished::Continued(pending) => advance(py, pending, ticket).map(Next::Step),
        })
    }

    /// Fails the attempt as interrupted, unless it is finished.
    fn interrupt(&self) {
        self.attempt.take();
    }
}

impl From<host::Attempt> for Attempt {
    fn from(attempt: host::Attempt) -> Self {
        Self {
            handler: attempt.handler(),
            events: attempt.events().to_vec(),
            context: attempt.context().clone(),
            attempt: Once::new(Some(attempt)),
        }
    }
}

impl From<Ended<'_>> for Outcome {
    fn from(ended: Ended<'_>) -> Self {
        match ended {
            Ended(_, Some(error)) if error.is_instance_of::<class::Retry>() => {
                let after = error.getattr("after").and_then(|after| after.extract());
                Self::retry(after.ok().flatten(), error.to_string())
            }
            Ended(_, Some(error)) if error.is_instance_of::<class::GiveUp>() => {
                Self::GaveUp(error.to_string())
            }
            Ended(_, Some(error)) => Self::Failed(PyErr::from_value(error).to_string()),
            Ended(Some(reply), _) => Self::Reply(reply.get().http().clone()),
            Ended(None, _) => Self::Done,
        }
    }
}
