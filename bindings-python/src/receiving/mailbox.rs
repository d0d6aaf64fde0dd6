//! Hands results from the store's thread to an event loop.
//!
//! That thread must never wait for the GIL, so it only queues the result and writes to a pipe that
//! the loop watches. One wake-up serves every request that shared a commit.

use std::io::{Read, Write};
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

/// A mailbox, and the future that waits for the result.
#[derive(FromPyObject)]
pub(super) struct Ticket(Mailbox, Py<PyAny>);

/// Makes the Python value, once the loop's thread is there to do it.
type Parcel = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

#[pyclass(module = "hookseal._native", frozen, from_py_object)]
#[derive(Clone)]
pub(crate) struct Mailbox(Arc<Shared>);

struct Shared {
    parcels: Mutex<Vec<(Py<PyAny>, Parcel)>>,
    /// Holds one byte while there are parcels.
    bell: (std::io::PipeReader, std::io::PipeWriter),
}

#[pymethods]
impl Mailbox {
    #[new]
    fn new() -> PyResult<Self> {
        Ok(Self(Arc::new(Shared {
            parcels: Mutex::default(),
            bell: std::io::pipe()?,
        })))
    }

    /// Readable while there is something to collect.
    #[cfg(unix)]
    fn fileno(&self) -> i32 {
        std::os::fd::AsRawFd::as_raw_fd(&self.0.bell.0)
    }

    /// Each future, with its result or its exception.
    fn collect(&self, py: Python<'_>) -> PyResult<Vec<(Py<PyAny>, Py<PyAny>)>> {
        let mut waiting = self.parcels();
        if !waiting.is_empty() {
            (&self.0.bell.0).read_exact(&mut [0])?;
        }
        let parcels = mem::take(&mut *waiting);
        drop(waiting);
        let open = |parcel: Parcel| parcel(py).unwrap_or_else(|error| error.into_value(py).into());
        Ok(parcels
            .into_iter()
            .map(|(future, parcel)| (future, open(parcel)))
            .collect())
    }
}

impl Mailbox {
    fn parcels(&self) -> MutexGuard<'_, Vec<(Py<PyAny>, Parcel)>> {
        let parcels = self.0.parcels.lock();
        parcels.unwrap_or_else(PoisonError::into_inner)
    }
}

impl Ticket {
    pub(super) fn post<T>(self, result: impl FnOnce() -> PyResult<T> + Send + 'static)
    where
        T: for<'py> IntoPyObject<'py>,
    {
        let Self(mailbox, future) = self;
        let mut parcels = mailbox.parcels();
        if parcels.is_empty() {
            // The pipe is empty and its other end is open, so this can neither fail nor block.
            let _ = (&mailbox.0.bell.1).write_all(&[0]);
        }
        parcels.push((future, Box::new(|py| result()?.into_py_any(py))));
    }
}
