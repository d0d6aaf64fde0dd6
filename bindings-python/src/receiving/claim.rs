//! Claims on keys that the application chooses.

use hookseal::receiving::host::{Claim, Claimed};
use hookseal::store::StoreError;
use pyo3::prelude::*;

use super::mailbox::Ticket;
use super::outcome::Once;
use crate::error::store_failed;

#[pyclass(module = "hookseal._native", frozen)]
pub(crate) struct Held {
    #[pyo3(get)]
    state: &'static str,
    claim: Once<Claim>,
}

#[pymethods]
impl Held {
    /// Completes or releases the claim. False if it is not, or no longer, the caller's.
    #[pyo3(signature = (completed, ticket=None))]
    fn end(
        &self,
        py: Python<'_>,
        completed: bool,
        ticket: Option<Ticket>,
    ) -> PyResult<Option<bool>> {
        let Some(claim) = self.claim.take() else {
            return Ok(Some(false));
        };
        let Some(ticket) = ticket else {
            let ended = py.detach(|| match completed {
                true => claim.complete(),
                false => claim.release(),
            });
            return ended.map(Some).map_err(store_failed);
        };
        let done = |ended: Result<bool, StoreError>| ticket.post(|| ended.map_err(store_failed));
        match completed {
            true => claim.complete_then(done),
            false => claim.release_then(done),
        }
        Ok(None)
    }
}

impl Held {
    pub(super) fn new(claimed: Result<Claimed, StoreError>) -> PyResult<Self> {
        let (state, claim) = match claimed.map_err(store_failed)? {
            Claimed::Yours(claim) => ("yours", Some(claim)),
            Claimed::InProgress => ("in_progress", None),
            Claimed::Finished => ("finished", None),
        };
        let claim = Once::new(claim);
        Ok(Self { state, claim })
    }
}
