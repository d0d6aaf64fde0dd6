//! What the two cores have in common.

use hookseal::VerificationError;
use hookseal::receiving::{Admission, Options, Request, Response, host};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::claim::Held;
use super::mailbox::Ticket;
use super::{Reply, Report, stored};
use crate::error::{invalid_option, misconfigured, store_failed};
use crate::headers::{Headers, Picker};
use crate::verifier::Verifier;
use crate::{body, option, secret};

#[pyclass(module = "hookseal._native", frozen, subclass)]
pub(crate) struct Endpoint {
    core: host::Endpoint,
    picker: Picker,
}

/// The body, headers, method and URL.
#[derive(FromPyObject)]
pub(super) struct RawRequest<'py>(Bound<'py, PyAny>, Bound<'py, PyAny>, String, Option<String>);

#[pymethods]
impl Endpoint {
    fn route(&self, pattern: &str, handler: usize) -> PyResult<()> {
        let intake = self.core.intake();
        intake.route(pattern, handler).map_err(misconfigured)
    }

    #[getter]
    fn max_body_bytes(&self) -> usize {
        self.core.intake().verifier().max_body_bytes()
    }

    #[getter]
    fn signs_url(&self) -> bool {
        self.core.intake().verifier().scheme().needs_url()
    }

    #[getter]
    fn handler_timeout(&self) -> f64 {
        self.core.intake().options().handler_timeout.as_secs_f64()
    }

    /// The reply to a request whose body an adapter stopped reading.
    fn too_large(&self) -> Reply {
        let limit = self.max_body_bytes();
        Response::rejected(VerificationError::BodyTooLarge { limit }).into()
    }

    fn reports(&self) -> Vec<Report> {
        self.core.reports().into_iter().map(Report).collect()
    }

    #[pyo3(signature = (key, ticket=None))]
    fn claim(&self, py: Python<'_>, key: &str, ticket: Option<Ticket>) -> PyResult<Option<Held>> {
        let Some(ticket) = ticket else {
            return Held::new(py.detach(|| self.core.claim(key))).map(Some);
        };
        self.core
            .claim_then(key, |claimed| ticket.post(|| Held::new(claimed)));
        Ok(None)
    }

    fn counts(&self, py: Python<'_>) -> PyResult<stored::Counts> {
        self.stored(py, |events| events.counts().map(Into::into))
    }

    fn list(
        &self,
        py: Python<'_>,
        state: Option<&str>,
        limit: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<stored::Entry>> {
        let state = state.map(stored::state).transpose()?;
        let limit = option::count("limit", limit)?;
        let entries = self.stored(py, |events| events.list(state, limit))?;
        Ok(entries.into_iter().map(Into::into).collect())
    }

    fn show(&self, py: Python<'_>, id: &str) -> PyResult<Option<stored::Entry>> {
        Ok(self.stored(py, |events| events.show(id))?.map(Into::into))
    }

    fn replay(&self, py: Python<'_>, id: &str) -> PyResult<bool> {
        self.stored(py, |events| events.replay(id))
    }

    fn replay_all(&self, py: Python<'_>, state: &str) -> PyResult<u64> {
        let state = stored::state(state)?;
        self.stored(py, |events| events.replay_all(state))
    }

    fn discard(&self, py: Python<'_>, id: &str) -> PyResult<bool> {
        self.stored(py, |events| events.discard(id))
    }

    fn __str__(&self) -> String {
        let scheme = self.core.intake().verifier().scheme();
        format!("{} on {}", scheme.name(), self.core.store())
    }
}

impl Endpoint {
    pub(super) fn new(core: &host::Endpoint) -> Self {
        let picker = Picker::new(core.intake().verifier().scheme());
        let core = core.clone();
        Self { core, picker }
    }

    /// Converts the request for `admit`, which verifies it.
    pub(super) fn admit<T: Send>(
        &self,
        RawRequest(body, headers, method, url): RawRequest<'_>,
        admit: impl Send + FnOnce(&Request<'_, Headers<'_>>) -> Admission<T>,
    ) -> PyResult<Admission<T>> {
        let bytes = match body::raw(&body) {
            Ok(bytes) => bytes,
            Err(error) => return Ok(Admission::Answered(Response::rejected(error))),
        };
        let mut picked = Headers::default();
        picked.read(&headers, Some(&self.picker))?;
        let request = Request {
            method: &method,
            url: url.as_deref(),
            headers: &picked,
            body: &bytes,
        };
        Ok(body::hash(body.py(), bytes.len(), || admit(&request)))
    }

    fn stored<T: Send>(
        &self,
        py: Python<'_>,
        work: impl Send + FnOnce(hookseal::store::Scope) -> Result<T, hookseal::store::StoreError>,
    ) -> PyResult<T> {
        py.detach(|| work(self.core.events())).map_err(store_failed)
    }
}

/// Does `step`, letting other threads run unless the store is in memory.
pub(super) fn wait<T: Send>(
    py: Python<'_>,
    endpoint: &host::Endpoint,
    step: impl Send + FnOnce() -> T,
) -> T {
    if endpoint.store().is_instant() {
        step()
    } else {
        py.detach(step)
    }
}

/// The arguments of either core's constructor. An option that is `None` keeps its default.
pub(super) fn settings(
    verifier: &Verifier,
    store: &Bound<'_, PyAny>,
    given: &Bound<'_, PyDict>,
) -> PyResult<(hookseal::Verifier, String, Options)> {
    let reason = "it must be a URL, such as sqlite:hooks.db; check the variable that holds it";
    let store = store
        .extract()
        .map_err(|_| invalid_option("store", reason))?;
    let (mut verifier, mut options) = (verifier.core.clone(), Options::default());
    for (name, value) in given.iter().filter(|(_, value)| !value.is_none()) {
        let name: &str = name.extract()?;
        let duration = || option::duration(name, &value);
        let text = || {
            let text = value.extract();
            text.map_err(|_| invalid_option(name, "it must be text"))
        };
        match name {
            "namespace" => options.namespace = text()?,
            "public_url" => options.public_url = text()?,
            "lease" => options.lease = duration()?,
            "retention" => options.retention = duration()?,
            "handler_timeout" => options.handler_timeout = duration()?,
            "retry_delay" => options.retry_delay = duration()?,
            "max_retry_delay" => options.max_retry_delay = duration()?,
            "poll_interval" => options.poll_interval = duration()?,
            "max_attempts" => options.max_attempts = option::count(name, &value)?,
            "concurrency" => options.concurrency = option::count(name, &value)?,
            "verify_token" => {
                let token = secret::read(0, &value);
                let token = token.map_err(|_| invalid_option(name, "it must be text"))?;
                verifier = verifier.with_verify_token(token).map_err(misconfigured)?;
            }
            _ => return Err(invalid_option(name, "there is no such option")),
        }
    }
    Ok((verifier, store, options))
}
