//! Syncs several files at once, on threads that stay for the next ones.
//!
//! A drive takes little longer over several than over one. A change has a dozen such waits, and starting threads for each
//! would cost as much as they save. They only ever sync, so it doesn't matter whose confinement they have inherited.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::mpsc::{self, Sender};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::base::locked;

const MAX_THREADS: usize = 12;
/// A thread that has had nothing to do for this long ends.
const STAY: Duration = Duration::from_secs(1);

static POOL: Mutex<Pool> = Mutex::new(Pool { waiting: VecDeque::new(), threads: 0 });
static NEWS: Condvar = Condvar::new();

struct Pool {
    waiting: VecDeque<Job>,
    threads: usize,
}

struct Job {
    file: File,
    outcome: Sender<io::Result<()>>,
}

impl Job {
    fn run(self) {
        let _ = self.outcome.send(write_back(&self.file));
    }
}

/// Hands a file or folder to the drive. On Linux that makes it durable; on macOS only the next flush of the drive does.
///
/// `File::sync_all` would flush the whole drive there, for each file.
pub fn write_back(file: impl AsFd) -> io::Result<()> {
    Ok(rustix::io::retry_on_intr(|| rustix::fs::fsync(&file))?)
}

/// Syncs that are under way.
#[must_use]
pub struct Syncing(mpsc::Receiver<io::Result<()>>);

impl Syncing {
    /// Begins a [`write_back`] of each.
    pub fn start<'a>(files: impl IntoIterator<Item = &'a File>) -> io::Result<Self> {
        let (outcome, outcomes) = mpsc::channel();
        let mut pool = locked(&POOL);
        for file in files {
            pool.waiting.push_back(Job { file: file.try_clone()?, outcome: outcome.clone() });
            NEWS.notify_one();
        }
        // What no thread takes, `finish` does itself.
        while pool.threads < pool.waiting.len().min(MAX_THREADS) && std::thread::Builder::new().spawn(serve).is_ok() {
            pool.threads += 1;
        }
        Ok(Self(outcomes))
    }

    /// Waits for all of them.
    pub fn finish(self) -> io::Result<()> {
        let next = || locked(&POOL).waiting.pop_front();
        std::iter::from_fn(next).for_each(Job::run);
        self.0.iter().collect::<Vec<_>>().into_iter().collect()
    }
}

fn serve() {
    loop {
        let waited = NEWS.wait_timeout_while(locked(&POOL), STAY, |pool| pool.waiting.is_empty());
        let (mut pool, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let Some(job) = pool.waiting.pop_front() else {
            pool.threads -= 1;
            return;
        };
        drop(pool);
        job.run();
    }
}
