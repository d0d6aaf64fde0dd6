//! JSON to Python objects, with the results of `json.loads`.

use hookseal::VerificationError;
use jiter::{JiterErrorType, JsonErrorType, LinePosition};
use pyo3::exceptions::{PyRecursionError, PyValueError};
use pyo3::prelude::*;

use crate::document::{self, Failure};
use crate::error::{invalid_option, refused};

pub(crate) fn parse<'py>(py: Python<'py>, json: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    let (index, is_beyond_jiter) = match document::build(py, json).map_err(|failure| *failure) {
        Ok(value) => return Ok(value),
        Err(Failure::Python(error)) => return Err(error),
        Err(Failure::TooDeep) => (0, true),
        Err(Failure::Json(error)) => (error.index, is_lone_surrogate(&error.error_type)),
    };
    if is_beyond_jiter && let Ok(text) = str::from_utf8(json) {
        match py.import("json")?.call_method1("loads", (text,)) {
            // These hold the body, so they are not passed on.
            Err(error) if error.is_instance_of::<PyValueError>(py) => {}
            Err(error) if error.is_instance_of::<PyRecursionError>(py) => {}
            result => return result,
        }
    }
    let position = LinePosition::find(json, index);
    Err(refused(VerificationError::InvalidPayload {
        problem: "is not valid JSON, or is nested past Python's recursion limit",
        line: position.line,
        column: position.column,
    }))
}

/// `json.loads` takes these, and jiter does not.
fn is_lone_surrogate(error: &JiterErrorType) -> bool {
    use JsonErrorType::{LoneLeadingSurrogateInHexEscape, UnexpectedEndOfHexEscape};
    matches!(
        error,
        JiterErrorType::JsonError(LoneLeadingSurrogateInHexEscape | UnexpectedEndOfHexEscape)
    )
}

/// The JSON text of the option `name`.
pub(crate) fn option(name: &str, value: &Bound<'_, PyAny>) -> PyResult<String> {
    let text = value.py().import("json")?.call_method1("dumps", (value,));
    text.map_err(|error| invalid_option(name, format!("it cannot be written as JSON ({error})")))?
        .extract()
}
