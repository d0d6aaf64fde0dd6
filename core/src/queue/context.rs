//! What a running handler can learn of its attempt.

use std::{
    cell::RefCell,
    fmt,
    sync::{Arc, Mutex},
};

use super::steps::Steps;
use crate::{Event, receiving::Cancellation, store::lock};

/// One attempt at an event, as its handler sees it. Clones share everything.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    attempt: u32,
    /// The queue that the attempt belongs to, by its address.
    queue: usize,
    tenant: Option<String>,
    /// Absent for an event that is not stored.
    steps: Option<Steps>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    cancellation: Option<Cancellation>,
    listener: Option<Arc<dyn Fn(Cancellation) + Send + Sync>>,
    /// The keys that the handler has asked to claim, and has not seen finished.
    open_claims: Vec<String>,
}

thread_local! {
    static CURRENT: RefCell<Option<Context>> = const { RefCell::new(None) };
}

impl Context {
    /// That of a handler that runs inside a request.
    pub(crate) fn in_request(queue: &super::Queue, event: &Event) -> Self {
        Self::new(1, queue, event, None)
    }

    pub(super) fn new(
        attempt: u32,
        queue: &super::Queue,
        event: &Event,
        steps: Option<Steps>,
    ) -> Self {
        Self(Arc::new(Shared {
            attempt,
            queue: std::ptr::from_ref(queue).addr(),
            tenant: event.tenant().map(String::from),
            steps,
            state: Mutex::default(),
        }))
    }

    /// The context of the handler that calls this. A thread or task that it spawns has none, so pass
    /// it a clone.
    pub fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Does `work` with this as the [`current`](Self::current) context.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Context>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _restore = Restore(CURRENT.replace(Some(self.clone())));
        work()
    }

    /// The attempt's number, from 1. A receiver's is always 1.
    pub fn attempt(&self) -> u32 {
        self.0.attempt
    }

    /// Whether the handler runs inside its request, as a receiver's and an inline one do.
    pub fn is_in_request(&self) -> bool {
        self.0.steps.is_none()
    }

    /// Whether the handler has been told to stop. A blocking handler should ask between its steps.
    pub fn is_cancelled(&self) -> bool {
        self.cancellation().is_some()
    }

    /// The first reason for which it was told to stop.
    pub fn cancellation(&self) -> Option<Cancellation> {
        lock(&self.0.state).cancellation
    }

    /// For hosts: calls `listener` at each cancellation, at once if there has been one. It runs on
    /// any thread and must not block. It replaces an earlier listener.
    #[doc(hidden)]
    pub fn on_cancel(&self, listener: impl Fn(Cancellation) + Send + Sync + 'static) {
        let listener = Arc::new(listener);
        let mut state = lock(&self.0.state);
        state.listener = Some(listener.clone());
        let earlier = state.cancellation;
        drop(state);
        earlier.into_iter().for_each(&*listener);
    }

    pub(super) fn cancel(&self, reason: Cancellation) {
        let mut state = lock(&self.0.state);
        state.cancellation.get_or_insert(reason);
        let listener = state.listener.clone();
        drop(state);
        if let Some(listener) = listener {
            listener(reason);
        }
    }

    pub(super) fn steps(&self) -> Option<&Steps> {
        self.0.steps.as_ref()
    }

    pub(crate) fn belongs_to(&self, queue: &super::Queue) -> bool {
        self.0.queue == std::ptr::from_ref(queue).addr()
    }

    pub(crate) fn tenant(&self) -> Option<&str> {
        self.0.tenant.as_deref()
    }

    pub(crate) fn open_claim(&self, key: &str) {
        lock(&self.0.state).open_claims.push(key.to_owned());
    }

    pub(crate) fn close_claim(&self, key: &str) {
        lock(&self.0.state).open_claims.retain(|open| open != key);
    }

    /// Ends the attempt, and gives the claims that are still open.
    pub(super) fn end(&self) -> Vec<String> {
        let mut state = lock(&self.0.state);
        let (listener, mut claims) = (
            state.listener.take(),
            std::mem::take(&mut state.open_claims),
        );
        drop((state, listener));
        claims.sort_unstable();
        claims.dedup();
        claims
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("attempt", &self.attempt())
            .field("cancellation", &self.cancellation())
            .finish_non_exhaustive()
    }
}
