//! Request bodies, and when hashing one is worth releasing the GIL.

use hookseal::VerificationError;
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyMemoryView, PyString};

/// Below this, handing the GIL to another thread and back costs more than the hash.
const DETACH_FROM_BYTES: usize = 16 * 1024;

/// Borrows `bytes`. Copies text and other buffers, so that verified bytes can never change.
#[inline]
pub(crate) fn raw(body: &Bound<'_, PyAny>) -> Result<PyBackedBytes, VerificationError> {
    match body.cast_exact::<PyBytes>().or_else(|_| body.cast()) {
        Ok(bytes) => Ok(bytes.clone().into()),
        Err(_) => match copy(body) {
            Ok(bytes) => Ok(bytes.into()),
            Err(_) => Err(VerificationError::BodyNotRaw),
        },
    }
}

fn copy<'py>(body: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    match body.cast::<PyString>() {
        Ok(text) => text.encode_utf8(),
        Err(_) => Ok(PyMemoryView::from(body)?
            .call_method0("tobytes")?
            .cast_into()?),
    }
}

/// Does `work` on a body of `bytes`, letting other threads run if that is large.
#[inline]
pub(crate) fn hash<T: Ungil>(py: Python<'_>, bytes: usize, work: impl Ungil + FnOnce() -> T) -> T {
    if bytes < DETACH_FROM_BYTES {
        work()
    } else {
        py.detach(work)
    }
}
