//! Secrets as text, as bytes, or as exact keys.

use hookseal::ConfigError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyList, PyString, PyTuple};

use crate::error::misconfigured;

/// Exact key bytes, from `Secret.raw`. Ordinary secrets are passed as plain text.
#[pyclass(module = "hookseal", frozen)]
pub(crate) struct Secret(hookseal::Secret);

#[pymethods]
impl Secret {
    /// Exactly these key bytes: nothing is trimmed, stripped or decoded.
    #[staticmethod]
    fn raw(key: &Bound<'_, PyAny>) -> PyResult<Self> {
        let key: PyBackedBytes = key
            .extract()
            .map_err(|_| refuse(0, "must be bytes, to be used with Secret.raw"))?;
        Ok(Self(hookseal::Secret::raw(key)))
    }

    fn __repr__(&self) -> &'static str {
        "<Secret>"
    }
}

/// One secret, or a list or tuple of them.
pub(crate) fn read_all(secrets: &Bound<'_, PyAny>) -> PyResult<Vec<hookseal::Secret>> {
    if !secrets.is_instance_of::<PyList>() && !secrets.is_instance_of::<PyTuple>() {
        return Ok(vec![read(0, secrets)?]);
    }
    let secrets = secrets.try_iter()?.enumerate();
    secrets
        .map(|(index, secret)| read(index, &secret?))
        .collect()
}

pub(crate) fn read(index: usize, secret: &Bound<'_, PyAny>) -> PyResult<hookseal::Secret> {
    if let Ok(text) = secret.cast::<PyString>() {
        let problem = "is not valid Unicode; use Secret.raw for exact key bytes";
        let text = text.to_str().map_err(|_| refuse(index, problem))?;
        Ok(text.into())
    } else if let Ok(secret) = secret.cast::<Secret>() {
        Ok(secret.get().0.clone())
    } else if let Ok(bytes) = secret.extract::<PyBackedBytes>() {
        Ok((&*bytes).into())
    } else if secret.is_none() {
        Err(misconfigured(ConfigError::unset_secret(index)))
    } else {
        let problem = "is not str, bytes or Secret.raw(...); pass several secrets as a list";
        Err(refuse(index, problem))
    }
}

fn refuse(index: usize, problem: &'static str) -> PyErr {
    misconfigured(ConfigError::InvalidSecret { index, problem })
}
