//! The native half of `hookseal.Context`: an attempt's state, and storing its steps.

use hookseal::receiving::host::{self, StepEnd, StepStart, StepWrite};
use pyo3::prelude::*;

use super::mailbox::Ticket;
use crate::error::{class, step_failed};

#[pyclass(module = "hookseal._native", frozen)]
pub(crate) struct ContextCore(pub(super) host::Context);

#[pymethods]
impl ContextCore {
    #[getter]
    fn attempt(&self) -> u32 {
        self.0.attempt()
    }

    #[getter]
    fn cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    #[getter]
    fn in_request(&self) -> bool {
        self.0.is_in_request()
    }

    /// The JSON of a finished step, or empty text when the function is to be called.
    #[pyo3(signature = (at_most_once, name, ticket=None))]
    fn begin_step(
        &self,
        py: Python<'_>,
        at_most_once: bool,
        name: &str,
        ticket: Option<Ticket>,
    ) -> PyResult<Option<String>> {
        match self.0.begin_step(name, at_most_once).map_err(step_failed)? {
            StepStart::Finished(json) => Ok(Some(json)),
            StepStart::Run(intent) => store(py, intent, ticket),
        }
    }

    #[pyo3(signature = (name, json, ticket=None))]
    fn finish_step(
        &self,
        py: Python<'_>,
        name: &str,
        json: String,
        ticket: Option<Ticket>,
    ) -> PyResult<Option<String>> {
        let write = self.0.end_step(name, StepEnd::Returned(json));
        store(py, write.map_err(step_failed)?, ticket)
    }

    /// Ends a step whose result is not JSON. It always raises the core's error for that.
    fn refuse_result(&self, name: &str, cause: String) -> PyResult<()> {
        self.0
            .end_step(name, StepEnd::NotJson(cause))
            .map(drop)
            .map_err(step_failed)
    }

    /// Ends a step whose function raised `error`. With no `error`, the function never ran.
    fn fail_step(&self, name: &str, error: Option<&Bound<'_, PyAny>>) {
        let end = match error {
            Some(error) if error.is_instance_of::<class::InDoubt>() => StepEnd::InDoubt,
            Some(_) => StepEnd::Threw,
            None => StepEnd::NeverCalled,
        };
        drop(self.0.end_step(name, end));
    }
}

/// Waits until a step's entry is stored, and gives empty text. With a ticket it gives `None` at
/// once, and posts the empty text later.
fn store(
    py: Python<'_>,
    write: Option<StepWrite>,
    ticket: Option<Ticket>,
) -> PyResult<Option<String>> {
    match (write, ticket) {
        (None, _) => {}
        (Some(write), None) => py.detach(|| write.wait()).map_err(step_failed)?,
        (Some(write), Some(ticket)) => {
            write.then(|stored| ticket.post(|| stored.map(|()| "").map_err(step_failed)));
            return Ok(None);
        }
    }
    Ok(Some(String::new()))
}
