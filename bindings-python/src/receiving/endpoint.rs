//! What `ReceiverCore` and `InboxCore` have in common.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::Duration;

use hookseal::VerificationError;
use hookseal::receiving::{Addressee, Admission, Lookup, LookupError, Mode, Request, Route, host};
use hookseal::store::StepResult;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::mailbox::Ticket;
use super::request::{LookupCall, Step, advance};
use super::{Burst, ClaimCore, ContextCore, Reply, Report, stored};
use crate::error::{misconfigured, store_failed};
use crate::headers::{Headers, Picker};
use crate::{body, option, secret};

#[pyclass(module = "hookseal._native", frozen, subclass)]
pub(crate) struct EndpointCore {
    core: host::Endpoint,
    picker: Picker,
    /// Gives the `traceparent` of the caller's span, or `None`.
    current_span: OnceLock<Py<PyAny>>,
}

/// The body, headers, method, URL and tenant, and the seconds since it was first offered.
#[derive(FromPyObject)]
struct RawRequest<'py>(
    Bound<'py, PyAny>,
    Bound<'py, PyAny>,
    String,
    Option<String>,
    Option<Bound<'py, PyString>>,
    Option<f64>,
);

#[pymethods]
impl EndpointCore {
    /// `mode` is a burst's options, or else whether the handler runs inside the request.
    fn route(
        &self,
        pattern: &str,
        handler: usize,
        is_async: bool,
        mode: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let mode = match mode.cast::<Burst>() {
            Ok(burst) => Mode::Burst(burst.get().0),
            Err(_) if mode.is_truthy()? => Mode::Inline,
            Err(_) => Mode::Single,
        };
        let route = Route {
            handler,
            is_async,
            mode,
        };
        self.core.route(pattern, route).map_err(misconfigured)
    }

    /// Verifies a request, and advances it to its reply, a handler that must run, or a lookup.
    #[pyo3(signature = (request, ticket=None))]
    fn begin(
        &self,
        py: Python<'_>,
        request: RawRequest<'_>,
        ticket: Option<Ticket>,
    ) -> PyResult<Option<Step>> {
        let RawRequest(body, headers, method, url, tenant, waited) = request;
        let body = match body::raw(&body) {
            Ok(bytes) => bytes,
            Err(error) => return Ok(Some(Step::Done(self.core.refuse(error).into()))),
        };
        let mut picked = Headers::default();
        picked.read(&headers, Some(&self.picker))?;
        let request = Request {
            method: &method,
            url: url.as_deref(),
            headers: &picked,
            body: &body,
        };
        let tenant = tenant.as_ref().map(|name| name.to_string_lossy());
        let addressee = Addressee {
            tenant: tenant.as_deref(),
            waited: waited.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        };
        let admit = || self.core.admit_for(addressee, &request);
        Ok(match body::hash(py, body.len(), admit) {
            Ok(Admission::Answered(response)) => Some(Step::Done(response.into())),
            Ok(Admission::Admitted(mut pending)) => {
                let named = self
                    .current_span
                    .get()
                    .map(|name| name.call0(py))
                    .transpose()?;
                if let Some(traceparent) = named.filter(|named| !named.is_none(py)) {
                    pending.set_traceparent(traceparent.extract(py)?);
                }
                advance(py, pending, ticket)
            }
            Err(Lookup::Call(call)) => Some(Step::Call(LookupCall(call))),
            Err(Lookup::Wait(time)) => Some(Step::Wait(time.as_secs_f64())),
        })
    }

    /// Takes what the lookup returned, or else the exception that it raised.
    fn supply(
        &self,
        call: &LookupCall,
        found: Option<&Bound<'_, PyAny>>,
        error: Option<Bound<'_, PyAny>>,
    ) {
        let found = match error {
            Some(error) => Err(LookupError::Threw(PyErr::from_value(error).to_string())),
            None => found
                .map(secret::credentials)
                .transpose()
                .map_err(LookupError::Unusable),
        };
        self.core.supply(&call.0, found);
    }

    #[getter]
    fn max_body_bytes(&self) -> usize {
        self.core.intake().verifier().max_body_bytes()
    }

    #[getter]
    fn signs_url(&self) -> bool {
        self.core.intake().verifier().scheme().needs_url()
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.core.close());
    }

    /// The reply to a request whose body an adapter stopped reading.
    fn too_large(&self) -> Reply {
        let limit = self.max_body_bytes();
        self.core
            .refuse(VerificationError::BodyTooLarge { limit })
            .into()
    }

    fn reports(&self) -> Vec<Report> {
        self.core.reports().into_iter().map(Report).collect()
    }

    /// Claims a key. If a handler is the caller, `context` is its own, and ties the key to its event.
    #[pyo3(signature = (context, key, ticket=None))]
    fn claim(
        &self,
        py: Python<'_>,
        context: Option<&ContextCore>,
        key: &str,
        ticket: Option<Ticket>,
    ) -> PyResult<Option<ClaimCore>> {
        let callers = Vec::from_iter(context.map(|context| context.0.clone()));
        let Some(ticket) = ticket else {
            return ClaimCore::new(py.detach(|| self.core.claim_for(key, callers))).map(Some);
        };
        self.core.claim_then(key, callers, |claimed| {
            ticket.post(|| ClaimCore::new(claimed))
        });
        Ok(None)
    }

    /// Sets the function that gives each request's `traceparent`. Later calls change nothing.
    fn name_spans_with(&self, current_span: Py<PyAny>) {
        self.current_span.get_or_init(|| current_span);
    }

    #[staticmethod]
    fn metrics(py: Python<'_>, cores: Vec<Bound<'_, Self>>) -> String {
        let cores = Vec::from_iter(cores.iter().map(|each| &each.get().core));
        py.detach(|| host::Endpoint::metrics_of(cores))
    }

    /// Each problem's code and message.
    fn health(&self, py: Python<'_>, starts_on_request: bool) -> Vec<(&'static str, String)> {
        let problems = py
            .detach(|| self.core.check_health(starts_on_request))
            .problems;
        problems
            .into_iter()
            .map(|it| (it.code, it.message))
            .collect()
    }

    fn counts(&self, py: Python<'_>) -> PyResult<stored::Counts> {
        self.stored(py, |events| events.counts().map(Into::into))
    }

    fn list(
        &self,
        py: Python<'_>,
        filter: &Bound<'_, PyDict>,
        limit: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<stored::Entry>> {
        let filter = stored::filter(filter)?;
        let limit = option::count("limit", limit)?;
        let entries = self.stored(py, |events| events.list(filter, limit))?;
        Ok(entries.into_iter().map(Into::into).collect())
    }

    fn show(&self, py: Python<'_>, id: &str) -> PyResult<Option<stored::Entry>> {
        Ok(self.stored(py, |events| events.show(id))?.map(Into::into))
    }

    fn replay(&self, py: Python<'_>, id: &str) -> PyResult<bool> {
        self.stored(py, |events| events.replay(id))
    }

    fn confirm(&self, py: Python<'_>, id: &str, json: &str) -> PyResult<bool> {
        let result = StepResult::from_json(json).map_err(misconfigured)?;
        self.stored(py, |events| events.confirm(id, &result))
    }

    /// It lets Ctrl-C through, and stops at whatever `progress` raises.
    fn replay_all(
        &self,
        py: Python<'_>,
        filter: &Bound<'_, PyDict>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<u64> {
        let filter = stored::filter(filter)?;
        let replay = self.stored(py, |events| events.plan_replay(filter))?;
        let (total, mut raised) = (replay.total, Ok(()));
        let report = |done| {
            raised = Python::attach(|py| {
                py.check_signals()?;
                progress
                    .iter()
                    .try_for_each(|progress| progress.call1(py, (done, total)).map(drop))
            });
            if raised.is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let replayed = py.detach(|| replay.run(report)).map_err(store_failed);
        raised.and(replayed)
    }

    fn discard(&self, py: Python<'_>, id: &str) -> PyResult<bool> {
        self.stored(py, |events| events.discard(id))
    }

    fn __str__(&self) -> String {
        let scheme = self.core.intake().verifier().scheme();
        format!("{} on {}", scheme.name(), self.core.store())
    }
}

impl EndpointCore {
    pub(super) fn new(core: &host::Endpoint) -> Self {
        let picker = Picker::new(core.intake().verifier().scheme());
        let core = core.clone();
        Self {
            core,
            picker,
            current_span: OnceLock::new(),
        }
    }

    fn stored<T: Send>(
        &self,
        py: Python<'_>,
        work: impl Send + FnOnce(hookseal::store::Scope) -> Result<T, hookseal::store::StoreError>,
    ) -> PyResult<T> {
        py.detach(|| work(self.core.events())).map_err(store_failed)
    }
}
