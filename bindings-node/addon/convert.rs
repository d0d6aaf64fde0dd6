//! Values to and from Node-API.

use std::ops::Deref;

use hookseal_js::Value;
use napi::bindgen_prelude::{BufferSlice, FromNapiValue, JsObjectValue, Null, Object, ToNapiValue};
use napi::{Env, JsValue, Result, check_status, sys};

/// A value on its way to JavaScript.
pub struct Js(pub(crate) Value);

impl ToNapiValue for Js {
    #[inline]
    unsafe fn to_napi_value(env: sys::napi_env, Self(value): Self) -> Result<sys::napi_value> {
        // SAFETY: each conversion needs only a live `env`, as this one does.
        unsafe {
            match value {
                Value::Null => Null::to_napi_value(env, Null),
                Value::Bool(flag) => bool::to_napi_value(env, flag),
                Value::Number(number) => f64::to_napi_value(env, number),
                Value::Text(text) => String::to_napi_value(env, text),
                Value::Bytes(bytes) => {
                    Ok(BufferSlice::copy_from(&Env::from_raw(env), bytes)?.raw())
                }
                Value::List(items) => Vec::to_napi_value(env, items.into_iter().map(Js).collect()),
                Value::Record(members) => {
                    let mut object = Object::new(&Env::from_raw(env))?;
                    for (name, value) in members {
                        object.set_named_property(name, Js(value))?;
                    }
                    Ok(object.raw())
                }
            }
        }
    }
}

/// Holds the headers of any usual request.
const SHORT_BYTES: usize = 256;

/// A string argument. A short one is read in one call and without allocating, where `String` takes
/// two calls and an allocation.
#[allow(
    clippy::large_enum_variant,
    reason = "staying off the heap is the point"
)]
pub enum Text {
    Short([u8; SHORT_BYTES], usize),
    Long(String),
}

impl FromNapiValue for Text {
    #[inline]
    unsafe fn from_napi_value(env: sys::napi_env, value: sys::napi_value) -> Result<Self> {
        let (mut bytes, mut length) = ([0; SHORT_BYTES], 0);
        // SAFETY: Node-API writes at most `SHORT_BYTES` bytes.
        check_status!(unsafe {
            let start = bytes.as_mut_ptr().cast();
            sys::napi_get_value_string_utf8(env, value, start, SHORT_BYTES, &mut length)
        })?;
        // It stops before a character of up to four bytes that leaves no room for the final NUL.
        if length + 4 < SHORT_BYTES {
            return Ok(Self::Short(bytes, length));
        }
        // SAFETY: these are the caller's own arguments.
        unsafe { String::from_napi_value(env, value) }.map(Self::Long)
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        match self {
            Self::Short(bytes, length) => str::from_utf8(&bytes[..*length]).unwrap_or_default(),
            Self::Long(text) => text,
        }
    }
}
