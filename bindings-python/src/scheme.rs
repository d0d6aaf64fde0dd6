//! Schemes by name or by description.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::error::{invalid_option, misconfigured};
use crate::json;

/// How a provider signs: a built-in name, or your own description as a dict or as JSON.
#[pyclass(module = "hookseal", frozen)]
pub(crate) struct Scheme(hookseal::Scheme);

#[pymethods]
impl Scheme {
    #[new]
    fn new(scheme: &Bound<'_, PyAny>) -> PyResult<Self> {
        read(scheme).map(Self)
    }

    /// The names of the built-in schemes.
    #[staticmethod]
    fn names() -> Vec<&'static str> {
        hookseal::Scheme::names().collect()
    }

    /// The scheme's name, which also scopes its event ids in a store.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    fn __repr__(&self) -> String {
        format!("<Scheme {}>", self.0.name())
    }
}

pub(crate) fn read(scheme: &Bound<'_, PyAny>) -> PyResult<hookseal::Scheme> {
    let scheme = if let Ok(text) = scheme.cast::<PyString>() {
        match text.to_string_lossy() {
            text if text.contains('{') => hookseal::Scheme::from_json(&text),
            name => hookseal::Scheme::named(&name),
        }
    } else if let Ok(scheme) = scheme.cast::<Scheme>() {
        Ok(scheme.get().0.clone())
    } else if scheme.is_instance_of::<PyDict>() {
        hookseal::Scheme::from_json(&json::option("scheme", scheme)?)
    } else if scheme.is_none() {
        Err(hookseal::ConfigError::UnknownScheme { name: None })
    } else {
        let reason = "it must be a name such as \"daval\", a description or a Scheme";
        return Err(invalid_option("scheme", reason));
    };
    scheme.map_err(misconfigured)
}
