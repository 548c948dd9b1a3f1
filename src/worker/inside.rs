//! The worker's own end: it confines itself, and then reads jobs on standard input and answers on standard output.

use std::io::{self, BufRead, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getppid, setrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Setup;
use crate::base::Result;
use crate::sys::{confine, parallel, process};

/// Comes before anything else in the process, and gives its scratch folder.
pub fn enter() -> Result<PathBuf> {
    process::close_inherited(None)?;
    let setup: Setup = receive(&mut io::stdin().lock())?;
    let confined = confine_to(&setup);
    send(&confined)?;
    confined.map(|()| setup.scratch.path().to_owned())
}

fn confine_to(setup: &Setup) -> Result {
    let at_most = |bytes| Rlimit { current: Some(bytes), maximum: Some(bytes) };
    setrlimit(Resource::Core, at_most(0))?;
    // It fails only where a lower limit holds already. macOS doesn't enforce it, and there the broker watches.
    let _ = setrlimit(Resource::Data, at_most(setup.memory_bytes));
    // It reads files that are out of reach afterwards, and remembers what it found.
    parallel::cores();
    let parent = getppid();
    let [read, list] = [&setup.read, &setup.list].map(|all| all.iter().map(|one| one.path()).collect::<Vec<&Path>>());
    if !setup.is_operators || confine::is_possible() {
        confine::as_worker(&read, &list, setup.scratch.path())?;
    }
    let _ = tempfile::env::override_temp_dir(setup.scratch.path());
    // A worker in an endless loop would not see its pipe close.
    std::thread::Builder::new().spawn(move || {
        while getppid() == parent {
            std::thread::sleep(Duration::from_secs(1));
        }
        std::process::exit(0)
    })?;
    Ok(())
}

fn receive<T: DeserializeOwned>(from: &mut impl BufRead) -> Result<T> {
    let mut text = Vec::new();
    from.read_until(b'\n', &mut text)?;
    Ok(serde_json::from_slice(&text)?)
}

/// `None` once the broker has gone.
pub fn next_job<T: DeserializeOwned>() -> Result<Option<T>> {
    let mut from = io::stdin().lock();
    if from.fill_buf()?.is_empty() { Ok(None) } else { receive(&mut from).map(Some) }
}

pub fn send(message: &impl Serialize) -> Result {
    send_with(message, |_| Ok(()))
}

/// Sends a message, and then the raw bytes that `rest` writes.
pub fn send_with(message: &impl Serialize, rest: impl FnOnce(&mut dyn Write) -> Result) -> Result {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    serde_json::to_writer(&mut out, message)?;
    out.write_all(b"\n")?;
    rest(&mut out)?;
    Ok(out.flush()?)
}

/// Has the broker do something that the worker may not. Any thread may ask.
pub fn ask<T: DeserializeOwned>(request: &impl Serialize) -> Result<T> {
    let mut from = io::stdin().lock();
    send(request)?;
    receive::<Result<T>>(&mut from)?
}
