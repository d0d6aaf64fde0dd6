//! The threads on which blocking handlers and hooks run, shared by the whole process.
//!
//! Inboxes bound how many run at once. The pool grows to fit them, and unlike the usual crates it
//! neither queues one behind another that hangs nor counts on its threads in a forked child.

use std::{
    collections::VecDeque,
    sync::{Condvar, Mutex, PoisonError},
    thread,
    time::Duration,
};

use crate::store::{PerProcess, lock};

const IDLE_LIFE: Duration = Duration::from_secs(10);

static POOL: PerProcess<Pool> = PerProcess::new();

type Task = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Task>,
    idle_threads: usize,
}

pub(super) fn spawn(task: impl FnOnce() + Send + 'static) {
    let pool = POOL.get(Pool::default);
    let mut state = lock(&pool.state);
    state.tasks.push_back(Box::new(task));
    let has_thread = state.tasks.len() <= state.idle_threads;
    drop(state);
    if has_thread {
        return pool.wake.notify_one();
    }
    let serve = || std::iter::from_fn(|| pool.next()).for_each(|task| task());
    if let Err(cause) = thread::Builder::new()
        .name("hookseal-handler".into())
        .spawn(serve)
    {
        log::error!(target: "hookseal", "an event must wait for a thread: {cause}");
    }
}

impl Pool {
    fn next(&self) -> Option<Task> {
        let mut state = lock(&self.state);
        state.idle_threads += 1;
        let woken = self
            .wake
            .wait_timeout_while(state, IDLE_LIFE, |state| state.tasks.is_empty());
        let (mut state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        state.idle_threads -= 1;
        state.tasks.pop_front()
    }
}
