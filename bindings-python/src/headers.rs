//! Python's many header containers, as the core's `Headers`.

use std::ops::Deref;

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple, PyType};
use smallvec::SmallVec;

/// Classes whose `items()` is slow Python, each with the attribute that holds its headers.
/// A class that has lost the attribute is read through `items()` like any other.
const WRAPPERS: [(&str, &str); 6] = [
    ("werkzeug.datastructures.headers.EnvironHeaders", "environ"),
    ("werkzeug.datastructures.headers.Headers", "_list"),
    ("starlette.datastructures.Headers", "_list"),
    ("django.http.request.HttpHeaders", "_store"),
    ("http.client.HTTPMessage", "_headers"),
    ("email.message.Message", "_headers"),
];
/// Mocks make a new class for every instance.
const MAX_REMEMBERED_CLASSES: usize = 64;
const ENVIRON_PREFIX: &str = "HTTP_";

/// Headers taken out of their container, so that they can be read without the GIL.
#[derive(Default)]
pub(crate) struct Headers(SmallVec<[(Text, Text); 4]>);

impl hookseal::Headers for Headers {
    fn pairs(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }
}

/// Picks the headers that one scheme reads.
pub(crate) struct Picker {
    scheme: hookseal::Scheme,
    environ_keys: PyOnceLock<Vec<Py<PyString>>>,
}

impl Picker {
    pub(crate) fn new(scheme: &hookseal::Scheme) -> Self {
        Self {
            scheme: scheme.clone(),
            environ_keys: PyOnceLock::new(),
        }
    }

    fn environ_keys(&self, py: Python<'_>) -> &[Py<PyString>] {
        self.environ_keys.get_or_init(py, || {
            let key = |name: &str| {
                let name = name.to_ascii_uppercase().replace('-', "_");
                PyString::new(py, &format!("{ENVIRON_PREFIX}{name}")).unbind()
            };
            self.scheme.header_names().map(key).collect()
        })
    }
}

impl Headers {
    /// Adds the container's headers: those that `picker` wants, or all of them.
    #[inline]
    pub(crate) fn read(
        &mut self,
        container: &Bound<'_, PyAny>,
        picker: Option<&Picker>,
    ) -> PyResult<()> {
        let mut reader = Reader {
            found: self,
            picker,
            is_latin1: false,
        };
        match container.cast::<PyDict>() {
            Ok(dict) => reader.dict(dict),
            Err(_) => reader.other(container),
        }
    }
}

struct Reader<'a> {
    found: &'a mut Headers,
    picker: Option<&'a Picker>,
    /// Whether a server made the text, by decoding the bytes it received as Latin-1.
    is_latin1: bool,
}

impl Reader<'_> {
    #[inline]
    fn dict(&mut self, dict: &Bound<'_, PyDict>) -> PyResult<()> {
        if dict.contains(intern!(dict.py(), "REQUEST_METHOD"))? {
            self.is_latin1 = true;
            if let Some(picker) = self.picker {
                return self.environ(dict, picker);
            }
        }
        dict.iter()
            .try_for_each(|(name, value)| self.header(&name, &value))
    }

    /// An environ is long and its keys have one spelling, so they are looked up.
    fn environ(&mut self, environ: &Bound<'_, PyDict>, picker: &Picker) -> PyResult<()> {
        let keys = picker.environ_keys(environ.py());
        for (key, name) in keys.iter().zip(picker.scheme.header_names()) {
            if let Some(value) = environ.get_item(key)? {
                self.values(name.as_bytes(), &value)?;
            }
        }
        Ok(())
    }

    fn other(&mut self, container: &Bound<'_, PyAny>) -> PyResult<()> {
        if container.is_instance_of::<PyList>() || container.is_instance_of::<PyTuple>() {
            return self.pairs(container);
        }
        if container.is_none() {
            return Ok(());
        }
        let py = container.py();
        if let Ok(attribute) = wrapped_attribute(&container.get_type())?.cast::<PyString>()
            && let Some(inner) = container.getattr_opt(attribute)?
        {
            self.is_latin1 = true;
            return match inner.cast::<PyDict>() {
                Ok(environ) if attribute == "environ" => self.dict(environ),
                Ok(by_name) => by_name.iter().try_for_each(|(_, pair)| self.pair(&pair)),
                Err(_) => self.pairs(&inner),
            };
        }
        match container.getattr_opt(intern!(py, "items"))? {
            Some(items) => self.pairs(&items.call0()?),
            None => self.pairs(container),
        }
    }

    fn pairs(&mut self, pairs: &Bound<'_, PyAny>) -> PyResult<()> {
        if let Ok(list) = pairs.cast::<PyList>() {
            return list.iter().try_for_each(|pair| self.pair(&pair));
        }
        let mut pairs = pairs.try_iter().map_err(|_| not_headers())?;
        pairs.try_for_each(|pair| self.pair(&pair?))
    }

    #[inline]
    fn pair(&mut self, pair: &Bound<'_, PyAny>) -> PyResult<()> {
        if let Ok(pair) = pair.cast::<PyTuple>()
            && pair.len() == 2
        {
            return self.header(&*pair.get_borrowed_item(0)?, &*pair.get_borrowed_item(1)?);
        }
        match pair.cast::<PyList>() {
            Ok(pair) if pair.len() == 2 => self.header(&pair.get_item(0)?, &pair.get_item(1)?),
            _ => Err(not_headers()),
        }
    }

    #[inline]
    fn header(&mut self, name: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let name = match name.cast::<PyString>() {
            // A name with a lone surrogate belongs to no scheme.
            Ok(name) => name.to_str().unwrap_or_default().as_bytes(),
            Err(_) => name
                .cast::<PyBytes>()
                .map_err(|_| not_headers())?
                .as_bytes(),
        };
        if let Some(key) = name.strip_prefix(ENVIRON_PREFIX.as_bytes()) {
            return self.environ_entry(key, value);
        }
        if self.wants(name) {
            self.values(name, value)?;
        }
        Ok(())
    }

    #[cold]
    fn environ_entry(&mut self, key: &[u8], value: &Bound<'_, PyAny>) -> PyResult<()> {
        let name = String::from_utf8_lossy(key).replace('_', "-");
        if self.wants(name.as_bytes()) {
            self.values(name.as_bytes(), value)?;
        }
        Ok(())
    }

    #[inline]
    fn wants(&self, name: &[u8]) -> bool {
        self.picker
            .is_none_or(|picker| picker.scheme.reads_header(name))
    }

    fn values(&mut self, name: &[u8], value: &Bound<'_, PyAny>) -> PyResult<()> {
        let is_text = value.is_instance_of::<PyString>() || value.is_instance_of::<PyBytes>();
        if !is_text && (value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>()) {
            return value
                .try_iter()?
                .try_for_each(|value| self.value(name, &value?));
        }
        self.value(name, value)
    }

    #[inline]
    fn value(&mut self, name: &[u8], value: &Bound<'_, PyAny>) -> PyResult<()> {
        let value = if let Ok(text) = value.cast::<PyString>() {
            self.text(text.clone())
        } else if let Ok(bytes) = value.extract() {
            Text::Bytes(bytes)
        } else if value.is_none() {
            return Ok(());
        } else {
            self.text(value.str()?)
        };
        let name = Text::Copied(SmallVec::from_slice(name));
        self.found.0.push((name, value));
        Ok(())
    }

    #[inline]
    fn text(&self, text: Bound<'_, PyString>) -> Text {
        match PyBackedStr::try_from(text.clone()) {
            Ok(text) if self.is_latin1 && !text.is_ascii() => {
                let bytes = text.chars().map(u8::try_from).collect::<Result<_, _>>();
                bytes.map_or(Text::Str(text), Text::Copied)
            }
            Ok(text) => Text::Str(text),
            Err(_) => Text::Copied(text.to_string_lossy().as_bytes().into()),
        }
    }
}

/// The name of the attribute in which a class keeps its headers, or Python's `None`.
fn wrapped_attribute<'py>(class: &Bound<'py, PyType>) -> PyResult<Bound<'py, PyAny>> {
    static BY_CLASS: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = class.py();
    let by_class = BY_CLASS.get_or_init(py, || PyDict::new(py).unbind());
    let by_class = by_class.bind(py);
    if let Some(attribute) = by_class.get_item(class)? {
        return Ok(attribute);
    }
    let name = class.fully_qualified_name()?;
    let wrapper = WRAPPERS.iter().find(|(known, _)| name == *known);
    let attribute = wrapper.map(|(_, attribute)| PyString::intern(py, attribute));
    let attribute = attribute.into_pyobject(py)?;
    if by_class.len() >= MAX_REMEMBERED_CLASSES {
        by_class.clear();
    }
    by_class.set_item(class, &attribute)?;
    Ok(attribute)
}

fn not_headers() -> PyErr {
    PyTypeError::new_err(
        "headers must be a mapping or (name, value) pairs, such as request.headers; \
         the body comes first, then the headers",
    )
}

enum Text {
    Str(PyBackedStr),
    Bytes(PyBackedBytes),
    Copied(SmallVec<[u8; 32]>),
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Str(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
            Self::Copied(bytes) => bytes,
        }
    }
}
