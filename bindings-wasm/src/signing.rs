//! The signer's exports.

use hookseal_js::signing;
use wasm_bindgen::prelude::*;

use crate::convert::js;

#[wasm_bindgen(js_name = openSigner)]
pub fn open_signer(settings: &str) -> JsValue {
    js(signing::open(settings))
}

#[wasm_bindgen]
pub fn sign(id: f64, body: &[u8], event_id: &str, timestamp: f64, url: Option<String>) -> JsValue {
    js(signing::sign(id, body, event_id, timestamp, url.as_deref()))
}

#[wasm_bindgen(js_name = publicKeys)]
pub fn public_keys(id: f64) -> JsValue {
    js(signing::public_keys(id))
}
