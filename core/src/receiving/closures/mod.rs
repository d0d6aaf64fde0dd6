//! The receiver and inbox for Rust applications: closures on top of the step API.

mod handlers;
mod inbox;
mod pool;
mod receiver;

pub use handlers::HandlerError;
#[cfg(feature = "axum")]
pub(crate) use handlers::log;
pub use inbox::{Inbox, Workers};
pub use receiver::Receiver;
