//! Values to JavaScript.

use hookseal_js::Value;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    type Array;
    #[wasm_bindgen(constructor)]
    fn new() -> Array;
    #[wasm_bindgen(method)]
    fn push(this: &Array, item: JsValue);

    type Object;
    #[wasm_bindgen(constructor)]
    fn new() -> Object;
    #[wasm_bindgen(method, indexing_setter)]
    fn set(this: &Object, name: &str, value: JsValue);

    type Uint8Array;
    #[wasm_bindgen(constructor)]
    fn copy(bytes: &[u8]) -> Uint8Array;
}

pub(crate) fn js(value: Value) -> JsValue {
    match value {
        Value::Null => JsValue::NULL,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.into(),
        Value::Text(text) => text.into(),
        Value::Bytes(bytes) => Uint8Array::copy(&bytes).into(),
        Value::List(items) => {
            let array = Array::new();
            for item in items {
                array.push(js(item));
            }
            array.into()
        }
        Value::Record(members) => {
            let object = Object::new();
            for (name, value) in members {
                object.set(name, js(value));
            }
            object.into()
        }
    }
}
