//! The step API that native language bindings are written on.
//!
//! The core decides everything and never calls a handler. A host numbers its handlers, registers
//! their patterns, runs the one it is told to, and reports the [`Outcome`](super::Outcome). It logs
//! every [`Report`](super::Report) that it is given, and passes those of kind `Rejected` and `Failed`
//! to its hooks. Leases are renewed, and the handler timeout is enforced, by a thread in the core.
//!
//! Constructors open no connection and start no thread, and everything here survives a fork. Methods
//! that wait for the store say that they block; each `_then` twin returns at once and calls back from
//! any thread, perhaps the caller's. A callback must not block.
//!
//! ```
//! use hookseal::receiving::{Admission, Options, Outcome, Request, host};
//! use hookseal::{Signer, Verifier};
//!
//! let verifier = || Verifier::new("daval", ["whsec_test"]);
//! let body = br#"{"id":"1","type":"quotation.approved"}"#;
//! let headers = Signer::new("daval", ["whsec_test"])?.sign(body, Default::default())?;
//! let request = Request::post(body, &headers);
//!
//! // A receiver: admit, then advance until there is a response.
//! let receiver = host::Receiver::new(verifier()?, "memory:", Options::default())?;
//! receiver.intake().route("quotation.*", 0)?;
//! let response = match receiver.admit(&request) {
//!     Admission::Answered(response) => response,
//!     Admission::Admitted(mut delivery) => loop {
//!         match receiver.advance(delivery) {
//!             host::Step::Run(run) => delivery = run.finish(Outcome::Done),
//!             host::Step::Done(response) => break response,
//!         }
//!     },
//! };
//! assert_eq!(response.status(), 200);
//!
//! // An inbox: requests admit and accept, while another thread loops on `next`.
//! let inbox = host::Inbox::new(verifier()?, "memory:", Options::default())?;
//! inbox.intake().route("*", 0)?;
//! assert_eq!(inbox.handle(&request).status(), 200);
//! inbox.start();
//! while let Some(work) = inbox.next(usize::MAX) {
//!     for job in work.jobs {
//!         assert_eq!((job.handler(), job.event().id()), (0, Some("1")));
//!         job.finish(Outcome::Done);
//!         inbox.stop();
//!     }
//! }
//! assert!(inbox.drain(std::time::Duration::from_secs(30)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod board;
mod claim;
mod endpoint;
mod inbox;
mod keeper;
mod receiver;
mod workers;

pub use claim::{Claim, Claimed};
pub use endpoint::Endpoint;
pub use inbox::{Arrival, Inbox};
pub use receiver::{Receiver, Run, Step};
pub use workers::{Job, Work};
