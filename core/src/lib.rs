//! Webhooks from raw bytes to "handled, once": signatures, timestamps, rotating secrets and
//! duplicates, for Daval, Probara, Standard Webhooks and the usual chat providers.
//!
//! ```
//! # use hookseal::{SignOptions, Signer};
//! # let (secret, body) = ("whsec_example", br#"{"id":"evt_1","type":"ping"}"#);
//! # let headers = Signer::new("daval", [secret])?.sign(body, SignOptions::default())?;
//! let verifier = hookseal::Verifier::new("daval", [secret])?;
//! let event = verifier.verify(body, &headers)?;
//! assert_eq!(event.event_type(), Some("ping"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The default features are the verifier and the signer, with no I/O and no runtime.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod batch;
#[cfg(feature = "ed25519")]
mod ed25519;
mod error;
mod event;
mod explain;
mod form;
mod handshake;
mod headers;
mod json;
mod key;
mod labels;
mod message;
mod reply;
mod scheme;
mod secret;
mod signature_header;
mod signer;
mod tag;
mod timestamp;
mod verifier;

pub use error::{ConfigError, VerificationError};
pub use event::Event;
pub use explain::Explanation;
pub use headers::Headers;
pub use reply::Reply;
pub use scheme::{IntoScheme, Scheme};
pub use secret::Secret;
pub use signer::{SignOptions, Signer};
pub use verifier::Verifier;

