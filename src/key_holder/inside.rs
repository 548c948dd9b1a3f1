//! The key holder's own end. Its standard input is its door, and its standard output the standing line.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use rustix::process::{Pid, Signal, getpgid, getppid};

use super::{Line, Services};
use crate::base::Result;
use crate::sys::signals::Signals;
use crate::sys::{handover, process};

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
    let standing = Line::from(io::stdout().as_fd().try_clone_to_owned()?);
    std::thread::Builder::new().spawn(move || {
        let answer_next = || standing.send(&(services.answer)(standing.receive()?));
        while answer_next().is_ok() {}
        // Its caller would otherwise wait for an answer for good.
        std::process::exit(0)
    })?;
    let mut door = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    while let Ok(socket) = handover::receive(&door) {
        door.write_all(&[0])?;
        // If no thread can be started, the line closes, which fails that one job.
        let _ = converse(socket.into(), services.converse);
    }
    Ok(())
}

/// Whatever fails in it has been told to the other end, unless that has gone.
pub(super) fn converse(line: Line, see_through: fn(&Line) -> Result) -> Result {
    std::thread::Builder::new().spawn(move || drop(see_through(&line)))?;
    Ok(())
}
