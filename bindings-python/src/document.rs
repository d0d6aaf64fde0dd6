//! Building Python's objects from jiter's tokens.
//!
//! jiter can do this itself, but under the stable ABI its cache of names must call into Python for
//! each comparison.

use std::sync::Mutex;

use jiter::{Jiter, JiterError, Peek};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyString};
use smallvec::SmallVec;

/// Fits the stack of any thread.
const MAX_DEPTH: usize = 200;
/// Providers' schemas have fewer and shorter names; beyond these, names are likely to be data.
const MAX_NAMES: usize = 2048;
const MAX_NAME_BYTES: usize = 40;

/// Members' names by their spelling. Values are never kept, since they would outlive their event.
type Names = foldhash::HashMap<Box<[u8]>, Py<PyString>>;
static NAMES: Mutex<Option<Names>> = Mutex::new(None);

pub(crate) enum Failure {
    Json(JiterError),
    TooDeep,
    Python(PyErr),
}

type Built<'py> = Result<Bound<'py, PyAny>, Box<Failure>>;

pub(crate) fn build<'py>(py: Python<'py>, json: &[u8]) -> Built<'py> {
    // Waiting could deadlock, since the holder may need the GIL.
    let (mut shared, mut own) = (NAMES.try_lock(), None);
    let names = shared.as_deref_mut().unwrap_or(&mut own);
    let mut tokens = Jiter::new(json).with_allow_inf_nan();
    let first = tokens.peek().map_err(bad_json)?;
    let document = value(py, &mut tokens, names.get_or_insert_default(), first, 0)?;
    tokens.finish().map_err(bad_json)?;
    Ok(document)
}

fn value<'py>(
    py: Python<'py>,
    tokens: &mut Jiter<'_>,
    names: &mut Names,
    kind: Peek,
    depth: usize,
) -> Built<'py> {
    Ok(match kind {
        Peek::String => PyString::new(py, tokens.known_str().map_err(bad_json)?).into_any(),
        Peek::Null => {
            tokens.known_null().map_err(bad_json)?;
            py.None().into_bound(py)
        }
        Peek::True | Peek::False => {
            let truth = tokens.known_bool(kind).map_err(bad_json)?;
            PyBool::new(py, truth).to_owned().into_any()
        }
        Peek::Array | Peek::Object if depth == MAX_DEPTH => return Err(Failure::TooDeep.into()),
        Peek::Array => {
            let mut items = SmallVec::<[_; 8]>::new();
            let mut next = tokens.known_array().map_err(bad_json)?;
            while let Some(kind) = next {
                items.push(value(py, tokens, names, kind, depth + 1)?);
                next = tokens.array_step().map_err(bad_json)?;
            }
            PyList::new(py, items).map_err(raised)?.into_any()
        }
        Peek::Object => {
            let members = PyDict::new(py);
            let mut next = tokens.next_object_bytes().map_err(bad_json)?;
            while let Some(spelling) = next {
                let name = match names.get(spelling) {
                    Some(known) => known.bind(py).clone(),
                    None => new_name(py, names, spelling).map_err(|error| {
                        let index = tokens.current_index();
                        bad_json(JiterError { index, ..error })
                    })?,
                };
                let kind = tokens.peek().map_err(bad_json)?;
                let member = value(py, tokens, names, kind, depth + 1)?;
                members.set_item(name, member).map_err(raised)?;
                next = tokens.next_key_bytes().map_err(bad_json)?;
            }
            members.into_any()
        }
        _ => {
            let number = tokens.known_number(kind).map_err(bad_json)?;
            number.into_pyobject(py).map_err(raised)?
        }
    })
}

#[inline(never)]
fn new_name<'py>(
    py: Python<'py>,
    names: &mut Names,
    spelling: &[u8],
) -> Result<Bound<'py, PyString>, JiterError> {
    let name = PyString::new(
        py,
        Jiter::new(&[b"\"", spelling, b"\""].concat()).next_str()?,
    );
    if spelling.len() <= MAX_NAME_BYTES {
        if names.len() == MAX_NAMES {
            names.clear();
        }
        names.insert(spelling.into(), name.clone().unbind());
    }
    Ok(name)
}

#[cold]
fn bad_json(error: JiterError) -> Box<Failure> {
    Failure::Json(error).into()
}

#[cold]
fn raised(error: PyErr) -> Box<Failure> {
    Failure::Python(error).into()
}
