//! All of `ztac-call`. Whatever this file reaches is loaded for each command, so it reaches little.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::fs::{Mode, OFlags};

use super::protocol::{FOLDER, FOLLOW_UP, Outcome, Program, Request, TAKEN};
use crate::cell::backend::DOOR;
use crate::cell::description::SOCKET;
use crate::cell::processes::{FORWARDED, KILLED, streams};
use crate::sys::handover;
use crate::sys::process::{open_descriptors, wait_for};
use crate::sys::signals::{self, Signals};

/// After this long, a command that no warm process has taken runs by itself.
const PATIENCE: Duration = Duration::from_secs(2);

/// Gives the exit status, unless this process has become the real program.
pub fn call() -> io::Result<u8> {
    let words: Vec<OsString> = std::env::args_os().collect();
    let folder = Path::new(DOOR.unwrap_or_default()).join(FOLDER);
    let outcome = match hand_over(&folder, &words) {
        Some(line) => follow(&line)?,
        None => Outcome::NotBegun,
    };
    let mut real = Command::new(folder.join(Program::called(&words).name()));
    match outcome {
        Outcome::Done(status) => return Ok(status),
        Outcome::NotBegun => {}
        Outcome::Begun(rest) => drop(real.arg(FOLLOW_UP).arg(OsStr::from_bytes(&rest))),
    }
    if let Some((name, arguments)) = words.split_first() {
        real.arg0(name).args(arguments);
    }
    let why = real.exec();
    Err(io::Error::other(format!("cannot start the real program: {why}; only a cell runs ztac-call")))
}

/// A terminal belongs to the caller's session, and a path such as `/dev/fd/63` to the caller's process.
fn has_only_plain_streams() -> bool {
    let has_no_others = open_descriptors().is_ok_and(|open| open == [0, 1, 2]);
    has_no_others && !streams().iter().any(IsTerminal::is_terminal)
}

/// `None` unless a warm process has taken the command. None will later.
fn hand_over(folder: &Path, words: &[OsString]) -> Option<UnixStream> {
    if !has_only_plain_streams() {
        return None;
    }
    let mut line = UnixStream::connect(folder.join(SOCKET)).ok()?;
    let here = rustix::fs::open(".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let umask = rustix::process::umask(Mode::empty());
    rustix::process::umask(umask);
    let request = Request { umask: umask.bits() as _, words: words.into(), variables: std::env::vars_os().collect() };
    let [input, output, errors] = streams();
    line.set_write_timeout(Some(PATIENCE)).ok()?;
    handover::send_all(&line, [input, output, errors, here.as_fd()]).ok()?;
    request.send(&line).ok()?;
    if wait_for([Some((line.as_fd(), PollFlags::IN))], PATIENCE).ok()? == [false] {
        // From here on its answer can't be sent, and without that it doesn't begin.
        line.shutdown(Shutdown::Read).ok()?;
    }
    let mut answer = [0];
    line.read_exact(&mut answer).ok()?;
    (answer == [TAKEN]).then_some(line)
}

/// Passes on signals until the command has ended.
fn follow(mut line: &UnixStream) -> io::Result<Outcome> {
    let caught = Signals::catch(&FORWARDED)?;
    let mut last = None;
    loop {
        let [answered, _] =
            wait_for([line.as_fd(), caught.as_fd()].map(|fd| Some((fd, PollFlags::IN))), Duration::MAX)?;
        for signal in caught.take() {
            // If the warm process has gone, the line says so next.
            let _ = line.write_all(&[signal.as_raw() as u8]);
            last = Some(signal);
        }
        if answered {
            break;
        }
    }
    let outcome = Outcome::receive(line);
    if matches!(outcome, Ok(Outcome::Done(_))) {
        return outcome;
    }
    // The warm process has died of the signal, or the real program would have.
    caught.release(&FORWARDED)?;
    if let Some(signal) = last.or(caught.take().pop()) {
        signals::raise(signal)?;
    }
    outcome.or_else(|_| {
        io::stderr().write_all(b"fatal: the process that ran this command was killed\n")?;
        Ok(Outcome::Done(KILLED))
    })
}
