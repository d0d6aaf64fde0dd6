//! An inbox's steps.

use std::time::Duration;

use hookseal::receiving::{Admission, host};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::endpoint::{RawRequest, settings, wait};
use super::mailbox::Ticket;
use super::outcome::{Ended, Once};
use super::{Endpoint, Reply, Report};
use crate::error::misconfigured;
use crate::event::Event;
use crate::verifier::Verifier;

#[pyclass(module = "hookseal._native", frozen, extends = Endpoint)]
pub(crate) struct InboxCore(host::Inbox);

/// One attempt at a stored event.
#[pyclass(module = "hookseal._native", frozen)]
pub(crate) struct Job {
    #[pyo3(get)]
    handler: usize,
    event: std::sync::Arc<hookseal::Event>,
    job: Once<host::Job>,
}

#[pymethods]
impl InboxCore {
    #[new]
    fn new(
        verifier: &Verifier,
        store: &Bound<'_, PyAny>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let (verifier, store, options) = settings(verifier, store, options)?;
        let core = host::Inbox::new(verifier, &store, options).map_err(misconfigured)?;
        Ok(PyClassInitializer::from(Endpoint::new(&core)).add_subclass(Self(core)))
    }

    #[pyo3(signature = (request, ticket=None))]
    fn accept(
        this: &Bound<'_, Self>,
        request: RawRequest<'_>,
        ticket: Option<Ticket>,
    ) -> PyResult<Option<Reply>> {
        let (endpoint, core) = (this.as_super().get(), &this.get().0);
        let arrival = match endpoint.admit(request, |it| core.admit(it))? {
            Admission::Answered(response) => return Ok(Some(response.into())),
            Admission::Admitted(arrival) => arrival,
        };
        let Some(ticket) = ticket.filter(|_| !core.store().is_instant()) else {
            return Ok(Some(wait(this.py(), core, || core.accept(arrival)).into()));
        };
        core.accept_then(arrival, |response| {
            ticket.post(|| Ok(Reply::from(response)));
        });
        Ok(None)
    }

    fn start(&self) -> bool {
        self.0.start()
    }

    fn stop(&self) {
        self.0.stop();
    }

    fn is_started(&self) -> bool {
        self.0.is_started()
    }

    /// Whether no handler runs and every outcome is stored.
    fn is_quiet(&self) -> bool {
        self.0.drain(Duration::ZERO)
    }

    /// Blocks until there are jobs or reports. `None` once the inbox is stopped.
    fn next(&self, py: Python<'_>) -> Option<(Vec<Job>, Vec<Report>)> {
        let work = py.detach(|| self.0.next(usize::MAX))?;
        let jobs = work.jobs.into_iter().map(|job| Job {
            handler: job.handler(),
            event: job.event().clone(),
            job: Once::new(Some(job)),
        });
        let reports = work.reports.into_iter().map(Report);
        Some((jobs.collect(), reports.collect()))
    }
}

#[pymethods]
impl Job {
    #[getter]
    fn event(&self) -> Event {
        self.event.clone().into()
    }

    fn finish(&self, outcome: Ended<'_>) -> PyResult<Option<Report>> {
        Ok(self.job.finish()?.finish(outcome.into()).map(Report))
    }

    /// Fails the attempt as interrupted, unless it is finished.
    fn abandon(&self) {
        self.job.take();
    }
}
