//! Threads for an inbox's handlers. The inbox bounds the jobs; the pool grows to fit them, so that a
//! handler that hangs past its timeout takes no other's place.

use std::{
    collections::VecDeque,
    sync::{Arc, Condvar, Mutex, PoisonError},
    thread,
    time::Duration,
};

use crate::store::lock;

const IDLE_LIFE: Duration = Duration::from_secs(10);

pub(super) struct Pool<T>(Arc<Shared<T>>);

struct Shared<T> {
    work: Box<dyn Fn(T) + Send + Sync>,
    queue: Mutex<Queue<T>>,
    wake: Condvar,
}

struct Queue<T> {
    jobs: VecDeque<T>,
    idle: usize,
}

impl<T: Send + 'static> Pool<T> {
    pub(super) fn new(work: impl Fn(T) + Send + Sync + 'static) -> Self {
        let jobs = VecDeque::new();
        Self(Arc::new(Shared {
            work: Box::new(work),
            queue: Mutex::new(Queue { jobs, idle: 0 }),
            wake: Condvar::new(),
        }))
    }

    pub(super) fn run(&self, job: T) {
        let mut queue = lock(&self.0.queue);
        queue.jobs.push_back(job);
        let has_thread = queue.jobs.len() <= queue.idle;
        drop(queue);
        if has_thread {
            return self.0.wake.notify_one();
        }
        let shared = self.0.clone();
        let builder = thread::Builder::new().name("hookseal-handler".into());
        if let Err(cause) = builder.spawn(move || shared.serve()) {
            log::error!(target: "hookseal", "an event must wait for a thread: {cause}");
        }
    }
}

impl<T> Shared<T> {
    fn serve(&self) {
        while let Some(job) = self.next() {
            (self.work)(job);
        }
    }

    fn next(&self) -> Option<T> {
        let mut queue = lock(&self.queue);
        queue.idle += 1;
        let woken = self
            .wake
            .wait_timeout_while(queue, IDLE_LIFE, |queue| queue.jobs.is_empty());
        let (mut queue, _) = woken.unwrap_or_else(PoisonError::into_inner);
        queue.idle -= 1;
        queue.jobs.pop_front()
    }
}
