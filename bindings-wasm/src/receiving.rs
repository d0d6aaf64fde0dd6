//! A receiver's steps. JavaScript performs each [`Operation`] on the memory store or on D1, and
//! frees every operation and delivery that it is given.

use hookseal::ConfigError;
use hookseal::receiving::{
    self as core, Admission, Cancellation, Intake, LookupCall, Need, Request,
};
use hookseal::store::Token;
use hookseal_js::{Fields, Recent, Settings, receiving, record};
use wasm_bindgen::prelude::*;

use crate::convert::js;
use crate::operation::Operation;

thread_local! {
    static INTAKES: Recent<Intake> = const { Recent::new() };
}

/// Null if the intake must be opened again.
fn with(id: f64, work: impl FnOnce(&Intake) -> JsValue) -> JsValue {
    INTAKES
        .with(|intakes| intakes.with(id, work))
        .unwrap_or(JsValue::NULL)
}

#[wasm_bindgen(js_name = openIntake)]
pub fn open_intake(settings: &str, options: &str) -> JsValue {
    let open = || -> Result<u64, ConfigError> {
        let intake = Intake::new(
            Settings::verifier(settings)?,
            receiving::options(options, false)?,
        )?;
        Ok(INTAKES.with(|intakes| intakes.open(intake)))
    };
    js(open().into())
}

#[wasm_bindgen]
pub fn route(id: f64, pattern: &str, handler: usize) -> JsValue {
    with(id, |intake| {
        js(intake.route(pattern, handler).map(|()| true).into())
    })
}

#[wasm_bindgen]
pub fn timings(id: f64) -> JsValue {
    with(id, |intake| {
        let options = intake.options();
        js(record! {
            handlerTimeoutMs: options.handler_timeout.as_secs_f64() * 1000.0,
            renewalIntervalMs: options.renewal_interval().as_secs_f64() * 1000.0,
        })
    })
}

#[wasm_bindgen]
pub fn refusal(id: f64, now: f64, limit: Option<f64>) -> JsValue {
    with(id, |intake| {
        js(intake.refuse(receiving::refusal(limit), now as u64).into())
    })
}

/// A response, a [`Delivery`], or what to do about its secrets.
#[wasm_bindgen]
#[expect(
    clippy::too_many_arguments,
    reason = "only plain values cross the boundary cheaply"
)]
pub fn deliver(
    id: f64,
    body: &[u8],
    fields: &str,
    method: &str,
    url: Option<String>,
    tenant: Option<String>,
    waited_ms: Option<f64>,
    now_ms: f64,
    random: f64,
) -> JsValue {
    with(id, |intake| {
        let request = Request {
            method,
            url: url.as_deref(),
            headers: &Fields::new(intake.verifier().scheme(), fields),
            body,
        };
        let addressee = receiving::addressee(tenant.as_deref(), waited_ms);
        match intake.deliver_to(
            addressee,
            &request,
            now_ms as u64,
            Token::new(random as u64),
        ) {
            Ok(Admission::Answered(response)) => js(response.into()),
            Ok(Admission::Admitted(delivery)) => Delivery(delivery).into(),
            Err(lookup) => js(lookup.into()),
        }
    })
}

#[wasm_bindgen]
pub fn supply(
    id: f64,
    tenant: Option<String>,
    asked: f64,
    text: &str,
    has_failed: bool,
    now_ms: f64,
) -> JsValue {
    with(id, |intake| {
        let call = LookupCall {
            tenant,
            asked: asked as u64,
        };
        intake.supply(&call, receiving::found(text, has_failed), now_ms as u64);
        JsValue::TRUE
    })
}

/// The [`Operation`] that claims a key of the caller's.
#[wasm_bindgen]
pub fn claim(id: f64, tenant: Option<String>, key: &str, random: f64) -> JsValue {
    with(id, |intake| {
        let claim = intake.claim_op(tenant.as_deref(), key, Token::new(random as u64));
        Operation::claim(claim, intake.options().retention).into()
    })
}

#[wasm_bindgen]
pub struct Delivery(core::Delivery);

#[wasm_bindgen]
impl Delivery {
    /// An [`Operation`], an attempt, or null when the response is ready.
    pub fn need(&self) -> JsValue {
        match self.0.need() {
            Need::Store(ops) => Operation::new(ops).into(),
            Need::Handler { handler, event } => {
                js(record! { handler: handler, number: 1_u32, event: &*event })
            }
            Need::Nothing => JsValue::NULL,
        }
    }

    /// Renews the claims, that of the running handler first, and stores the outcomes so far.
    pub fn renewal(&mut self) -> Operation {
        Operation::new([self.0.renewals(), self.0.new_outcomes()].concat())
    }

    /// Frees the operation.
    pub fn stored(&mut self, operation: Operation) {
        self.0.stored(operation.answers);
    }

    /// `open_claims` has a key on each line.
    pub fn handled(
        &mut self,
        cancellation: &str,
        open_claims: &str,
        status: i32,
        text: Option<String>,
        body: Option<Vec<u8>>,
        seconds: Option<f64>,
    ) {
        let reasons = [Cancellation::Timeout, Cancellation::LeaseLost];
        let cancellation = reasons
            .into_iter()
            .find(|reason| reason.as_str() == cancellation);
        let outcome =
            receiving::outcome(status, text, body.as_deref(), seconds).after(cancellation);
        self.0
            .handled(outcome, open_claims.lines().map(Into::into).collect());
    }

    /// Frees the delivery.
    pub fn respond(self) -> JsValue {
        js(self.0.into_response().into())
    }
}
