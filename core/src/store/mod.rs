//! Where claims, ids and acknowledged events are kept.
//!
//! Applications name a store by URL and never touch it. Tools use [`Store`] to list, show and replay
//! events without a secret. A wasm host performs each [`Op`] on [`Memory`], or on D1 through [`sql`].

#[cfg(not(target_family = "wasm"))]
mod backend;
#[cfg(not(target_family = "wasm"))]
mod commit;
mod error;
#[cfg(not(target_family = "wasm"))]
mod handle;
#[cfg(not(target_family = "wasm"))]
mod inspect;
mod location;
mod memory;
mod op;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(not(target_family = "wasm"))]
mod process;
#[cfg(feature = "redis")]
mod redis;
pub mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use error::StoreError;
#[cfg(not(target_family = "wasm"))]
pub use handle::Store;
#[cfg(not(target_family = "wasm"))]
pub use inspect::{Counts, Entry, Scope};
pub use memory::Memory;
pub(crate) use op::LONGEST;
pub use op::{Action, Answer, Op, Record, Row, State, Token};
#[cfg(not(target_family = "wasm"))]
pub(crate) use process::{PerProcess, lock, unix_millis};
#[cfg(not(target_family = "wasm"))]
pub use process::{after_fork, before_fork};
