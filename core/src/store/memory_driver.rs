//! A native receiver's `memory:` store. It holds no events, so it has none to list.

use std::sync::{Arc, Mutex};

use super::{
    Answer, Memory, Op, PerProcess, Row, State, StoreError,
    driver::{Connection, Driver, LaneSummary, Page, Timing},
    lock,
    memory::Limits,
    unix_micros,
};

/// Gives each process an empty [`Memory`] of its own.
pub(super) struct ClaimsInMemory(Limits, PerProcess<Arc<Mutex<Memory>>>);

struct MemoryConnection(Arc<Mutex<Memory>>, Timing);

impl ClaimsInMemory {
    pub(super) fn new(limits: Limits) -> Self {
        Self(limits, PerProcess::new())
    }
}

impl Driver for ClaimsInMemory {
    fn connect(&self) -> Result<Box<dyn Connection>, StoreError> {
        let memory = self.1.get(|| Arc::new(Mutex::new(Memory::new(self.0))));
        Ok(Box::new(MemoryConnection(memory.clone(), Timing::INITIAL)))
    }

    fn describe(&self) -> String {
        "memory:".into()
    }
}

impl Connection for MemoryConnection {
    fn set_timing(&mut self, timing: Timing) {
        self.1 = timing;
    }

    fn execute(&mut self, ops: &[Op]) -> Result<Vec<Answer>, StoreError> {
        let (mut memory, now) = (lock(&self.0), (unix_micros() + self.1.clock_offset) / 1000);
        Ok(ops.iter().map(|op| memory.execute(op, now)).collect())
    }

    fn scopes(&mut self) -> Result<Vec<String>, StoreError> {
        Ok(Vec::new())
    }

    fn lanes(&mut self, _: &str) -> Result<Vec<LaneSummary>, StoreError> {
        Ok(Vec::new())
    }

    fn tally(&mut self, _: &str, _: State, times: &[i64]) -> Result<Vec<u64>, StoreError> {
        Ok(times.windows(2).map(|_| 0).collect())
    }

    fn page(&mut self, _: &str, _: &Page<'_>) -> Result<Vec<Row>, StoreError> {
        Ok(Vec::new())
    }

    fn get(&mut self, _: &str, _: &str) -> Result<Option<Row>, StoreError> {
        Ok(None)
    }
}
