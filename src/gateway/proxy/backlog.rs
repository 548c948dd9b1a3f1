//! Counts the refusals that are yet to be recorded, so that a cell's end can wait for them.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::base::locked;

/// The key holder may be slow to notice that a client has gone, and another program may have the log's lock.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Backlog {
    count: Mutex<usize>,
    shrunk: Condvar,
}

/// It is in the backlog until it is dropped.
pub struct Unrecorded(Arc<Backlog>);

impl Backlog {
    pub fn add(self: &Arc<Self>) -> Unrecorded {
        *locked(&self.count) += 1;
        Unrecorded(self.clone())
    }

    /// Says whether it has become empty in time.
    pub fn wait(&self) -> bool {
        let waited = self.shrunk.wait_timeout_while(locked(&self.count), PATIENCE, |count| *count > 0);
        waited.is_ok_and(|(count, _)| *count == 0)
    }
}

impl Drop for Unrecorded {
    fn drop(&mut self) {
        *locked(&self.0.count) -= 1;
        self.0.shrunk.notify_all();
    }
}
