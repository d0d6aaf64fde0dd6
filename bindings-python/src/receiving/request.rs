//! A request's steps.

use hookseal::receiving::host;
use pyo3::prelude::*;

use super::mailbox::Ticket;
use super::{Attempt, Reply};

#[derive(IntoPyObject)]
pub(super) enum Step {
    Run(Attempt),
    Done(Reply),
    Call(LookupCall),
    /// Offer the request again after so many seconds.
    Wait(f64),
}

/// A call of the application's lookup that the core asks for.
#[pyclass(module = "hookseal._native", frozen)]
pub(crate) struct LookupCall(pub(super) hookseal::receiving::LookupCall);

#[pymethods]
impl LookupCall {
    #[getter]
    fn tenant(&self) -> Option<&str> {
        self.0.tenant.as_deref()
    }
}

/// Takes a verified request to its next step. If that must wait for the store and there is a ticket,
/// this gives `None` and posts the step later. With no ticket it waits, having released the GIL.
pub(super) fn advance(
    py: Python<'_>,
    pending: host::Pending,
    ticket: Option<Ticket>,
) -> Option<Step> {
    let convert = |step| match step {
        host::Step::Done(response) => Step::Done(response.into()),
        host::Step::Run(attempt) => Step::Run(attempt.into()),
    };
    match ticket.filter(|_| !pending.is_instant()) {
        // An inbox in memory may wait for its workers, which share the store's one connection.
        None if pending.is_instant() && pending.has_handlers() => Some(convert(pending.advance())),
        None => Some(convert(py.detach(|| pending.advance()))),
        Some(ticket) => {
            pending.advance_then(move |step| ticket.post(move || Ok(convert(step))));
            None
        }
    }
}
