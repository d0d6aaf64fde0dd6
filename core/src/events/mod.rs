//! Typed bodies of Daval's and Probara's events. Unknown types and fields pass through.
//!
//! ```
//! use hookseal::events::DavalEvent;
//!
//! let body = r#"{"id": "1", "type": "ping", "apiVersion": "2026-10-05",
//!                "createdAt": "2026-10-05T21:14:03.120Z", "data": {"message": "Hola"}}"#;
//! let DavalEvent::Ping(ping) = serde_json::from_str(body)? else { panic!("not a ping") };
//! assert_eq!(ping.data.message, "Hola");
//! # Ok::<(), serde_json::Error>(())
//! ```

pub mod daval;
pub mod probara;

pub use daval::DavalEvent;
pub use probara::ProbaraEvent;

#[cfg(all(doctest, feature = "samples"))]
#[doc = include_str!("../../../docs/events.md")]
struct Manual;
