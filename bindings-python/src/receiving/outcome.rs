//! How a handler ended, and the core's values that an outcome uses up.

use std::sync::{Mutex, PoisonError};

use hookseal::receiving::Outcome;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::Reply;

/// The fields of `hookseal._handlers.Outcome`: the reply, the exception, and whether it timed out.
#[derive(FromPyObject)]
pub(super) struct Ended<'py>(Option<Bound<'py, Reply>>, Option<Bound<'py, PyAny>>, bool);

impl From<Ended<'_>> for Outcome {
    fn from(ended: Ended<'_>) -> Self {
        match ended {
            Ended(_, _, true) => Self::TimedOut,
            Ended(_, Some(error), _) => Self::Failed(PyErr::from_value(error).to_string()),
            Ended(Some(reply), ..) => Self::Reply(reply.get().http().clone()),
            Ended(None, ..) => Self::Done,
        }
    }
}

/// A value that a shared Python object gives away once.
pub(super) struct Once<T>(Mutex<Option<T>>);

impl<T> Once<T> {
    pub(super) fn new(value: Option<T>) -> Self {
        Self(Mutex::new(value))
    }

    pub(super) fn take(&self) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    pub(super) fn finish(&self) -> PyResult<T> {
        self.take()
            .ok_or_else(|| PyRuntimeError::new_err("this attempt is already finished"))
    }
}
