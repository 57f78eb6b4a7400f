//! The inputs that a process has run with no reset between them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Batch;

/// Past either, the process is replaced, so that whatever it does can be done again from its start.
const MOST_INPUTS: usize = 1 << 20;
const MOST_BYTES: usize = 64 << 20;

/// A copy is cheap, and stays as it is while the process goes on.
#[derive(Clone, Debug, Default)]
pub struct History {
    log: Arc<Mutex<Batch>>,
    len: usize,
}

impl History {
    pub fn of(inputs: &Batch) -> Self {
        Self { len: inputs.len(), log: Arc::new(Mutex::new(inputs.clone())) }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn inputs(&self) -> Vec<Vec<u8>> {
        self.log().iter().take(self.len).map(<[u8]>::to_vec).collect()
    }

    /// The first and the last `count` inputs.
    pub fn ends(&self, count: usize) -> Batch {
        let (log, head) = (self.log(), count.min(self.len));
        (0..head)
            .chain(self.len.saturating_sub(count).max(head)..self.len)
            .map(|index| log.get(index))
            .collect()
    }

    /// As it was before the last `count` inputs.
    pub fn before(&self, count: usize) -> Self {
        Self { log: Arc::clone(&self.log), len: self.len - count }
    }

    pub fn extend<'a>(&mut self, inputs: impl Iterator<Item = &'a [u8]>) {
        let mut log = self.log();
        inputs.for_each(|input| log.push(input));
        let len = log.len();
        drop(log);
        self.len = len;
    }

    pub fn is_full(&self) -> bool {
        self.len >= MOST_INPUTS || self.log().size() >= MOST_BYTES
    }

    fn log(&self) -> MutexGuard<'_, Batch> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
