//! The key holder's own end. Its standard input is its door, and its standard output the standing line.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use rustix::process::{Pid, Resource, Rlimit, Signal, getpgid, getppid, getrlimit, setrlimit};

use super::{Line, Services};
use crate::base::Result;
use crate::sys::signals::Signals;
use crate::sys::{fault, handover, process};

/// macOS allows no more.
const MOST_FILES: u64 = 10_240;

static CALLERS_GROUP: OnceLock<Pid> = OnceLock::new();

/// The process group in which a program that the key holder starts can ask at the terminal. `None` in any other process.
pub fn callers_group() -> Option<Pid> {
    CALLERS_GROUP.get().copied()
}

/// Comes before anything else in the process, and returns once its caller has gone.
pub fn serve(services: Services) -> Result {
    process::close_inherited(None)?;
    process::keep_memory_private()?;
    // A service manager signals every process at once, and the caller then still has its end to record.
    Signals::catch(&[Signal::INT, Signal::TERM, Signal::HUP])?;
    let _ = CALLERS_GROUP.set(getpgid(getppid())?);
    // Each request with a held key takes several descriptors.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: Some(files.maximum.unwrap_or(MOST_FILES).min(MOST_FILES)), ..files },
    );
    fault::spare_this_process();
    let door = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    std::thread::Builder::new().spawn(move || {
        let _ = admit(door, services.converse);
        // Its caller would otherwise wait at the door for good.
        std::process::exit(0)
    })?;
    let standing = Line::from(io::stdout().as_fd().try_clone_to_owned()?);
    while let Ok(job) = standing.receive() {
        standing.send(&(services.answer)(job))?;
    }
    Ok(())
}

fn admit(mut door: UnixStream, see_through: fn(&Line) -> Result) -> Result {
    loop {
        let socket = handover::receive(&door)?;
        door.write_all(&[0])?;
        // If no thread can be started, the line closes, which fails that one job.
        let _ = converse(socket.into(), see_through);
    }
}

/// Whatever fails in it has been told to the other end, unless that has gone.
pub(super) fn converse(line: Line, see_through: fn(&Line) -> Result) -> Result {
    std::thread::Builder::new().spawn(move || drop(see_through(&line)))?;
    Ok(())
}
