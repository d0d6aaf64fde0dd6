//! A receiver's steps. JavaScript performs each [`Operation`] on the memory store or on D1, and
//! frees every operation and delivery that it is given.

use std::time::Duration;

use hookseal::ConfigError;
use hookseal::receiving::{self as core, Admission, Intake, Need, Request};
use hookseal::store::{Action, Answer, Memory, Op, StoreError, Token, sql};
use hookseal_js::{Fields, Recent, Settings, Value, receiving, record};
use wasm_bindgen::prelude::*;

use crate::convert::js;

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
        let intake = Intake::new(Settings::verifier(settings)?, receiving::options(options)?)?;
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
    with(id, |intake| js(receiving::timings(intake)))
}

#[wasm_bindgen]
pub fn refusal(limit: Option<f64>) -> JsValue {
    js(receiving::refusal(limit))
}

/// A response, or a [`Delivery`].
#[wasm_bindgen]
pub fn deliver(
    id: f64,
    body: &[u8],
    fields: &str,
    method: &str,
    url: Option<String>,
    now: f64,
    random: f64,
) -> JsValue {
    with(id, |intake| {
        let request = Request {
            method,
            url: url.as_deref(),
            headers: &Fields::new(intake.verifier().scheme(), fields),
            body,
        };
        match intake.deliver(&request, now as u64, Token::new(random as u64)) {
            Admission::Answered(response) => js(response.into()),
            Admission::Admitted(delivery) => Delivery(delivery).into(),
        }
    })
}

/// The [`Operation`] that claims a key of the caller's.
#[wasm_bindgen]
pub fn claim(id: f64, key: &str, random: f64) -> JsValue {
    with(id, |intake| {
        let mut operation = Operation::new(intake.claim_op(key, Token::new(random as u64)));
        operation.retention = intake.options().retention;
        operation.into()
    })
}

#[wasm_bindgen]
pub struct Delivery(core::Delivery);

#[wasm_bindgen]
impl Delivery {
    /// An [`Operation`], a task, or null when the response is ready.
    pub fn need(&self) -> JsValue {
        match self.0.need() {
            Need::Store(op) => Operation::new(op).into(),
            Need::Handler { handler, event } => {
                js(record! { handler: handler, attempt: 1_u32, event: &*event })
            }
            Need::Nothing => JsValue::NULL,
        }
    }

    pub fn renewal(&self) -> Option<Operation> {
        self.0.renewal().map(Operation::new)
    }

    /// Frees the operation.
    pub fn stored(&mut self, operation: Operation) {
        self.0.stored(operation.answer);
    }

    pub fn handled(&mut self, status: i32, text: Option<String>, body: Option<Vec<u8>>) {
        self.0
            .handled(receiving::outcome(status, text, body.as_deref()));
    }

    /// Frees the delivery.
    pub fn respond(self) -> JsValue {
        js(self.0.into_response().into())
    }
}

/// One step on a store, and then its answer.
#[wasm_bindgen]
pub struct Operation {
    op: Op,
    answer: Answer,
    /// How long the caller's own claim is remembered once it is complete.
    retention: Duration,
}

impl Operation {
    fn new(op: Op) -> Self {
        let (answer, retention) = (Answer::Stale, Duration::ZERO);
        Self {
            op,
            answer,
            retention,
        }
    }
}

#[wasm_bindgen]
impl Operation {
    pub fn statements(&self) -> JsValue {
        statements(sql::statements(&self.op))
    }

    /// Takes the result of [`setup`]. False if that failed the operation.
    #[wasm_bindgen(js_name = checkSetup)]
    pub fn check_setup(&mut self, value: Option<f64>) -> bool {
        let checked = sql::check_setup(value.map(|value| value as i64));
        checked
            .map_err(|error| self.answer = Answer::Failed(error))
            .is_ok()
    }

    /// Takes the result of [`Self::statements`].
    pub fn answered(&mut self, value: Option<f64>) {
        self.answer = sql::answer(&self.op, value.map(|value| value as i64));
    }

    pub fn failed(&mut self, cause: &str) {
        self.answer = Answer::Failed(StoreError::unavailable(cause));
    }

    /// True if it took effect, else the state of the key or a failure.
    pub fn result(&self) -> JsValue {
        js(match &self.answer {
            Answer::Applied => true.into(),
            Answer::Duplicate => "finished".into(),
            Answer::Failed(error) => error.clone().into(),
            _ => "in_progress".into(),
        })
    }

    /// What follows this claim: its completion (true), its release (false) or else its renewal.
    pub fn follow(&self, completed: Option<bool>) -> Option<Operation> {
        let Action::Claim { token, lease } = self.op.action else {
            return None;
        };
        let retention = self.retention;
        let action = match completed {
            Some(true) => Action::Complete { token, retention },
            Some(false) => Action::Release { token },
            None => Action::Renew { token, lease },
        };
        Some(Self::new(Op {
            action,
            ..self.op.clone()
        }))
    }
}

#[wasm_bindgen]
pub struct MemoryStore(Memory);

#[wasm_bindgen]
impl MemoryStore {
    pub fn perform(&mut self, operation: &mut Operation, now_ms: f64) {
        operation.answer = self.0.execute(&operation.op, now_ms as i64);
    }
}

#[wasm_bindgen(js_name = openMemory)]
pub fn open_memory(url: &str) -> JsValue {
    Memory::open(url).map_or_else(
        |error| js(error.into()),
        |memory| MemoryStore(memory).into(),
    )
}

/// The statements that create D1's tables.
#[wasm_bindgen]
pub fn setup() -> JsValue {
    statements(sql::setup())
}

/// Each statement as its text followed by its parameters.
fn statements(statements: Vec<sql::Statement>) -> JsValue {
    js(Value::list(statements.into_iter().map(|statement| {
        let parameters = statement.parameters.into_iter().map(|value| match value {
            sql::Value::Integer(number) => number.into(),
            sql::Value::Blob(bytes) => bytes.to_vec().into(),
        });
        Value::list([Value::from(statement.sql)].into_iter().chain(parameters))
    })))
}
