//! JSON to Python objects, with the results of `json.loads`.

use hookseal::VerificationError;
use jiter::{JsonErrorType, PythonParse, StringCacheMode};
use pyo3::exceptions::{PyRecursionError, PyValueError};
use pyo3::prelude::*;

use crate::error::{invalid_option, refused};

pub(crate) fn parse<'py>(py: Python<'py>, json: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    let parser = PythonParse {
        allow_inf_nan: true,
        // A cache of values would keep customers' data alive after its event.
        cache_mode: StringCacheMode::Keys,
        ..PythonParse::default()
    };
    let error = match parser.python_parse(py, json) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    // `json.loads` takes lone surrogates and deeper nesting, which jiter does not.
    if let JsonErrorType::LoneLeadingSurrogateInHexEscape
    | JsonErrorType::UnexpectedEndOfHexEscape
    | JsonErrorType::RecursionLimitExceeded = error.error_type
        && let Ok(text) = str::from_utf8(json)
    {
        match py.import("json")?.call_method1("loads", (text,)) {
            // These hold the body, so they are not passed on.
            Err(error) if error.is_instance_of::<PyValueError>(py) => {}
            Err(error) if error.is_instance_of::<PyRecursionError>(py) => {}
            result => return result,
        }
    }
    let position = error.get_position(json);
    Err(refused(VerificationError::InvalidPayload {
        problem: "is not valid JSON, or is nested too deeply",
        line: position.line,
        column: position.column,
    }))
}

/// The JSON text of the option `name`.
pub(crate) fn option(name: &str, value: &Bound<'_, PyAny>) -> PyResult<String> {
    let text = value.py().import("json")?.call_method1("dumps", (value,));
    text.map_err(|error| invalid_option(name, format!("it cannot be written as JSON ({error})")))?
        .extract()
}
