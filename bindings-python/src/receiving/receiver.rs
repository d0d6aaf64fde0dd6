//! A receiver's steps.

use hookseal::receiving::{Admission, Delivery, host};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::endpoint::{RawRequest, settings, wait};
use super::mailbox::Ticket;
use super::outcome::{Ended, Once};
use super::{Endpoint, Reply};
use crate::error::misconfigured;
use crate::event::Event;
use crate::verifier::Verifier;

#[pyclass(module = "hookseal._native", frozen, extends = Endpoint)]
pub(crate) struct ReceiverCore(host::Receiver);

/// A claimed event, whose handler must run.
#[pyclass(module = "hookseal._native", frozen)]
pub(crate) struct Run {
    #[pyo3(get)]
    handler: usize,
    event: std::sync::Arc<hookseal::Event>,
    run: Once<host::Run>,
    receiver: host::Receiver,
}

#[derive(IntoPyObject)]
enum Step {
    Run(Run),
    Done(Reply),
}

#[pymethods]
impl ReceiverCore {
    #[new]
    fn new(
        verifier: &Verifier,
        store: &Bound<'_, PyAny>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let (verifier, store, options) = settings(verifier, store, options)?;
        let core = host::Receiver::new(verifier, &store, options).map_err(misconfigured)?;
        Ok(PyClassInitializer::from(Endpoint::new(&core)).add_subclass(Self(core)))
    }

    #[pyo3(signature = (request, ticket=None))]
    fn begin(
        this: &Bound<'_, Self>,
        request: RawRequest<'_>,
        ticket: Option<Ticket>,
    ) -> PyResult<Option<Step>> {
        let (endpoint, core) = (this.as_super().get(), &this.get().0);
        Ok(match endpoint.admit(request, |it| core.admit(it))? {
            Admission::Answered(response) => Some(Step::Done(response.into())),
            Admission::Admitted(delivery) => advance(this.py(), core, delivery, ticket),
        })
    }
}

#[pymethods]
impl Run {
    #[getter]
    fn event(&self) -> Event {
        self.event.clone().into()
    }

    #[pyo3(signature = (outcome, ticket=None))]
    fn finish(
        &self,
        py: Python<'_>,
        outcome: Ended<'_>,
        ticket: Option<Ticket>,
    ) -> PyResult<Option<Step>> {
        let delivery = self.run.finish()?.finish(outcome.into());
        Ok(advance(py, &self.receiver, delivery, ticket))
    }

    /// Releases the claim without waiting, unless the run is finished.
    fn abandon(&self) {
        self.run.take();
    }
}

fn advance(
    py: Python<'_>,
    receiver: &host::Receiver,
    delivery: Delivery,
    ticket: Option<Ticket>,
) -> Option<Step> {
    let owner = receiver.clone();
    let convert = |step| match step {
        host::Step::Done(response) => Step::Done(response.into()),
        host::Step::Run(run) => Step::Run(Run {
            handler: run.handler(),
            event: run.event().clone(),
            run: Once::new(Some(run)),
            receiver: owner,
        }),
    };
    let Some(ticket) = ticket.filter(|_| !receiver.store().is_instant()) else {
        return Some(convert(wait(py, receiver, || receiver.advance(delivery))));
    };
    receiver.advance_then(delivery, |step| ticket.post(|| Ok(convert(step))));
    None
}
