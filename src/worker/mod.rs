//! The process that parses and plans for a broker. It has no key, credential or network, and writes only in a scratch
//! folder of its own.
//!
//! This module starts one, confines it and talks to it. It knows nothing of the jobs, and believes nothing that comes back.
#![forbid(unsafe_code)]

pub mod inside;
mod keeper;
mod line;
mod rights;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use line::Line;
pub use rights::Rights;

use self::keeper::{Keeper, Process};
use self::line::Fault;
use crate::base::{Bytes, Context, Error, Halt, Result};

/// `ztac`'s first argument, in a worker.
pub const SUBCOMMAND: &str = "__worker";

/// What a worker is told before it reads any job.
#[derive(Serialize, Deserialize)]
struct Setup {
    read: Vec<Bytes>,
    list: Vec<Bytes>,
    scratch: Bytes,
    memory_bytes: u64,
    is_operators: bool,
}

#[derive(Clone, Copy)]
struct Limits {
    memory_bytes: u64,
    /// For one job, not counting the broker's own work on it.
    time: Duration,
}

/// A cell's worker, which is started when it is first needed and replaced when it fails.
#[derive(Clone)]
pub struct Workers(Arc<Shared>);

struct Shared {
    // It is dropped first, since only the keeper can end it.
    idle: Mutex<Option<Worker>>,
    keeper: Keeper,
    limits: Limits,
}

struct Worker {
    line: Line,
    rights: Rights,
    process: Process,
}

impl std::fmt::Debug for Workers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Workers")
    }
}

impl Limits {
    /// In a debug build, `ZTAC_TEST_WORKER_SECONDS` and `ZTAC_TEST_WORKER_MIB` set them.
    fn usual() -> Self {
        let for_tests = |name| std::env::var(name).ok().filter(|_| cfg!(debug_assertions))?.parse::<u32>().ok();
        Self {
            memory_bytes: u64::from(for_tests("ZTAC_TEST_WORKER_MIB").unwrap_or(4096)) << 20,
            time: Duration::from_secs(for_tests("ZTAC_TEST_WORKER_SECONDS").unwrap_or(1800).into()),
        }
    }
}

impl Workers {
    /// The caller must not be confined, since the thread that starts workers inherits its rights.
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::new(Shared { idle: Mutex::default(), keeper: Keeper::start()?, limits: Limits::usual() })))
    }

    /// Has `talk` see one job through, with a worker that has exactly these rights. A new one's scratch folder is made
    /// in `folder`.
    pub fn run<T>(
        &self,
        rights: Rights,
        folder: &Path,
        halt: &Halt,
        talk: impl FnOnce(&mut Line) -> Result<T>,
    ) -> Result<T> {
        let mut idle = self.0.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let fits = |worker: &Worker| worker.rights == rights && worker.line.is_quiet() && worker.process.has_scratch();
        let worker = match idle.take().filter(fits) {
            Some(worker) => worker,
            None => self.start(rights, folder, halt)?,
        };
        let (worker, value) = self.converse(worker, halt, talk)?;
        *idle = Some(worker);
        Ok(value)
    }

    /// As [`Self::run`], with a worker that has seen no other job and gets none afterwards.
    pub fn run_once<T>(
        &self,
        rights: Rights,
        folder: &Path,
        halt: &Halt,
        talk: impl FnOnce(&mut Line) -> Result<T>,
    ) -> Result<T> {
        let worker = self.start(rights, folder, halt)?;
        self.converse(worker, halt, talk).map(|(_, value)| value)
    }

    fn start(&self, rights: Rights, folder: &Path, halt: &Halt) -> Result<Worker> {
        let scratch = tempfile::Builder::new().prefix("worker-").tempdir_in(folder);
        let scratch = scratch.context(|| "cannot make a folder for the worker")?;
        let setup = Setup {
            read: rights.readable(),
            list: rights.listable(),
            scratch: Bytes::of_path(&scratch.path().canonicalize()?),
            memory_bytes: self.0.limits.memory_bytes,
            is_operators: rights.is_operators,
        };
        let (process, line) = self.0.keeper.spawn(scratch).context(|| "cannot start the worker")?;
        let greet = |line: &mut Line| {
            line.send(&setup)?;
            line.receive::<Result>()?.context(|| "cannot confine the worker")
        };
        self.converse(Worker { line, rights, process }, halt, greet).map(|(worker, ())| worker)
    }

    /// After any error the worker is ended, since it may be in the middle of saying something.
    fn converse<T>(
        &self,
        mut worker: Worker,
        halt: &Halt,
        talk: impl FnOnce(&mut Line) -> Result<T>,
    ) -> Result<(Worker, T)> {
        let limits = self.0.limits;
        worker.line.begin(limits, halt);
        let error = match talk(&mut worker.line) {
            Ok(value) => return Ok((worker, value)),
            Err(error) => error,
        };
        halt.check()?;
        let memory = format!("{} MiB of memory", limits.memory_bytes >> 20);
        let what = match worker.line.fault() {
            None => return Err(error),
            Some(Fault::OutOfTime) => format!("took more than {} seconds, and was stopped", limits.time.as_secs()),
            Some(Fault::OutOfMemory) => format!("took more than {memory}, and was stopped"),
            Some(Fault::Closed) => format!("crashed, or needed more than {memory} ({})", worker.process.end()),
        };
        Err(Error::fatal(format!("the worker process for this command {what}"))
            .hint("nothing was changed, and the next command gets a new worker; try it in smaller steps"))
    }
}
