//! Group commit: operations that arrive while one commit is under way share the next.
//!
//! A blocking caller who finds the store idle commits on its own thread. All other work is done by
//! one committer thread, which starts on demand and ends when idle.

use std::{
    collections::VecDeque,
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
    time::{Duration, Instant},
};

use super::{
    Action, Answer, Op, StoreError,
    driver::{TIMEOUT, record_bytes},
    lock,
    reconnect::Reconnecting,
};

/// A commit takes no further caller once its operations add up to this.
const MAX_COMMIT_BYTES: usize = 4 << 20;
/// New events are refused while this much waits, so that a stalled store cannot exhaust memory.
const MAX_WAITING_BYTES: usize = 256 << 20;
/// What an operation counts for beside its record. It caps a commit at 1,024 operations.
const OP_BYTES: usize = 4 << 10;
/// The committer thread ends after so long with nothing to do.
const IDLE_LIFE: Duration = Duration::from_secs(2);
/// Fewer callers at once than this are not a load, and are never kept waiting for each other.
const MIN_GATHERED: usize = 4;
/// A commit waits for no more callers than this. Its fixed cost is by then well shared, and the rest can
/// prepare their requests while it runs.
const MAX_GATHERED: usize = 16;
const MAX_GATHERING: Duration = Duration::from_millis(1);

pub(super) struct Committer {
    pub(super) connection: Arc<Reconnecting>,
    /// Whether a commit costs enough, whatever its size, to be worth waiting to share.
    gathers: bool,
    queue: Mutex<Backlog>,
    wake: Condvar,
}

/// The callers who wait for the next commit.
#[derive(Default)]
struct Backlog {
    waiting: VecDeque<Waiter>,
    bytes: usize,
    committing: bool,
    /// How many waiters the committer thread is gathering; 0 when it is not.
    expected: usize,
    thread: Thread,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Thread {
    #[default]
    Absent,
    Asleep,
    Awake,
}

struct Waiter {
    ops: Vec<Op>,
    /// How many operations there were, since a commit takes them away.
    count: usize,
    bytes: usize,
    since: Instant,
    done: Box<dyn FnOnce(Vec<Answer>) + Send>,
}

impl Committer {
    pub(super) fn new(connection: Arc<Reconnecting>, gathers: bool) -> Self {
        let (queue, wake) = Default::default();
        Self {
            connection,
            gathers,
            queue,
            wake,
        }
    }

    /// Blocks until the operations are committed, on this thread if the store is idle.
    pub(super) fn run(self: &Arc<Self>, ops: Vec<Op>) -> Vec<Answer> {
        let mut queue = lock(&self.queue);
        if !queue.committing && queue.waiting.is_empty() {
            queue.committing = true;
            drop(queue);
            let answers = self.commit(&ops);
            let mut queue = lock(&self.queue);
            queue.committing = false;
            self.rouse(queue);
            return answers;
        }
        drop(queue);
        let slot = Arc::new(OnceLock::new());
        let (filled, caller) = (slot.clone(), thread::current());
        self.submit(ops, move |answers| {
            filled.get_or_init(|| Mutex::new(answers));
            caller.unpark();
        });
        loop {
            match slot.get() {
                Some(answers) => return mem::take(&mut lock(answers)),
                None => thread::park(),
            }
        }
    }

    /// Leaves the operations to the committer thread, which calls `done`.
    pub(super) fn submit(
        self: &Arc<Self>,
        ops: Vec<Op>,
        done: impl FnOnce(Vec<Answer>) + Send + 'static,
    ) {
        let bytes = ops.len() * OP_BYTES + record_bytes(&ops);
        let is_new = |op: &Op| matches!(op.action, Action::Accept(_) | Action::Claim { .. });
        let mut queue = lock(&self.queue);
        if queue.bytes > MAX_WAITING_BYTES && ops.iter().any(is_new) {
            drop(queue);
            let reason = "events arrive faster than it commits them";
            return done(failed(&ops, StoreError::Full(reason.into())));
        }
        queue.bytes += bytes;
        queue.waiting.push_back(Waiter {
            count: ops.len(),
            ops,
            bytes,
            since: Instant::now(),
            done: Box::new(done),
        });
        self.rouse(queue);
    }

    /// Performs operations at once, beside the queue.
    pub(super) fn commit(&self, ops: &[Op]) -> Vec<Answer> {
        self.try_commit(ops)
            .unwrap_or_else(|error| failed(ops, error))
    }

    fn try_commit(&self, ops: &[Op]) -> Result<Vec<Answer>, StoreError> {
        let is_large = record_bytes(ops) > MAX_COMMIT_BYTES / 8;
        let execute = || {
            self.connection
                .with(TIMEOUT, is_large, |connection, is_repeat| {
                    if !is_repeat {
                        return connection.execute(ops);
                    }
                    let repeats = Vec::from_iter(ops.iter().cloned().map(Op::repeated));
                    let answers = connection.execute(&repeats)?.into_iter();
                    Ok(repeats.iter().zip(answers).map(as_if_first).collect())
                })
        };
        let answers = catch_unwind(AssertUnwindSafe(execute))
            .unwrap_or_else(|_| Err(StoreError::unavailable("its driver panicked")))?;
        if answers.len() != ops.len() {
            return Err(StoreError::Corrupt("an answer is missing".into()));
        }
        Ok(answers)
    }

    /// Makes sure that the committer thread will see what waits.
    fn rouse(self: &Arc<Self>, mut queue: MutexGuard<'_, Backlog>) {
        if queue.waiting.is_empty() {
            return;
        }
        if queue.committing {
            if queue.waiting.len() == queue.expected {
                drop(queue);
                self.wake.notify_one();
            }
            return;
        }
        match mem::replace(&mut queue.thread, Thread::Awake) {
            Thread::Awake => {}
            Thread::Asleep => {
                drop(queue);
                self.wake.notify_one();
            }
            Thread::Absent => {
                let this = self.clone();
                let builder = thread::Builder::new().name("hookseal-commit".into());
                if let Err(cause) = builder.spawn(move || this.serve()) {
                    queue.thread = Thread::Absent;
                    let waiters = queue.pop_while(|_| true);
                    drop(queue);
                    refuse(waiters, &StoreError::unavailable(cause));
                }
            }
        }
    }

    fn serve(&self) {
        while let Some(mut batch) = self.next_batch() {
            let ops = batch
                .iter_mut()
                .flat_map(|waiter| mem::take(&mut waiter.ops));
            let started = Instant::now();
            let answers = self.try_commit(&ops.collect::<Vec<_>>());
            let took = started.elapsed();
            let callers = batch.len() + lock(&self.queue).waiting.len();
            match answers {
                Ok(answers) => answer(batch, answers.into_iter()),
                Err(error) => {
                    // Those who have waited through a failure would only wait through another.
                    let is_late = |waiter: &Waiter| waiter.since.elapsed() > TIMEOUT / 2;
                    batch.extend(lock(&self.queue).pop_while(is_late));
                    refuse(batch, &error);
                }
            }
            // `committing` stays set until every caller has its answer. Otherwise the first to come back
            // would find the store idle, and commit alone ahead of the rest.
            self.gather(callers, took).committing = false;
        }
    }

    /// A saturated server sends a new operation soon after each answer. Unless the next commit waits
    /// for those, its callers fall into two groups that take turns, and each waits for two commits.
    fn gather(&self, callers: usize, commit_time: Duration) -> MutexGuard<'_, Backlog> {
        let mut queue = lock(&self.queue);
        if self.gathers && callers >= MIN_GATHERED {
            queue.expected = callers.min(MAX_GATHERED);
            let patience = commit_time.min(MAX_GATHERING);
            let are_away = |queue: &mut Backlog| queue.waiting.len() < queue.expected;
            let woken = self.wake.wait_timeout_while(queue, patience, are_away);
            queue = woken.unwrap_or_else(PoisonError::into_inner).0;
            queue.expected = 0;
        }
        queue
    }

    fn next_batch(&self) -> Option<Vec<Waiter>> {
        let mut queue = lock(&self.queue);
        while queue.committing || queue.waiting.is_empty() {
            queue.thread = Thread::Asleep;
            let woken = self.wake.wait_timeout(queue, IDLE_LIFE);
            let (guard, wait) = woken.unwrap_or_else(PoisonError::into_inner);
            queue = guard;
            if wait.timed_out() && queue.thread == Thread::Asleep {
                queue.thread = Thread::Absent;
                return None;
            }
        }
        (queue.thread, queue.committing) = (Thread::Awake, true);
        let mut bytes = 0;
        Some(queue.pop_while(|waiter| {
            let has_room = bytes < MAX_COMMIT_BYTES;
            bytes += waiter.bytes;
            has_room
        }))
    }
}

impl Backlog {
    fn pop_while(&mut self, mut wanted: impl FnMut(&Waiter) -> bool) -> Vec<Waiter> {
        let count = self.waiting.iter().take_while(|each| wanted(each)).count();
        let waiters: Vec<_> = self.waiting.drain(..count).collect();
        self.bytes -= waiters.iter().map(|waiter| waiter.bytes).sum::<usize>();
        waiters
    }
}

/// Gives each waiter its share of a commit's answers.
fn answer(waiters: Vec<Waiter>, mut answers: impl Iterator<Item = Answer>) {
    for waiter in waiters {
        let share = answers.by_ref().take(waiter.count).collect();
        // One caller's panic must not leave the others waiting; the panic hook has reported it.
        drop(catch_unwind(AssertUnwindSafe(|| (waiter.done)(share))));
    }
}

fn refuse(waiters: Vec<Waiter>, error: &StoreError) {
    answer(waiters, std::iter::repeat(Answer::Failed(error.clone())));
}

fn failed(ops: &[Op], error: StoreError) -> Vec<Answer> {
    vec![Answer::Failed(error); ops.len()]
}

/// The caller does not know that its completion was sent twice, and that the first finished the key.
fn as_if_first((op, answer): (&Op, Answer)) -> Answer {
    match (&op.action, answer) {
        (Action::Complete { .. } | Action::Finish { .. }, Answer::Duplicate) => Answer::Applied,
        (_, answer) => answer,
    }
}
