//! Inside a cell: keeps one copy of this process waiting, and makes the next when a command has taken it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};

use rustix::fs::Mode;
use rustix::process::{self, Signal};
use rustix::stdio;

use super::protocol::{Outcome, Request, TAKEN};
use crate::base::{Context, Result};
use crate::sys::process::{OneThread, take_handed};
use crate::sys::{handover, memory, signals};

/// Returns only in a copy, once `run` has dealt with its command. That gets the words, with the program's name.
pub fn serve(listener: i32, run: impl FnOnce(&[OsString]) -> Outcome) -> Result {
    let listener = UnixListener::from(take_handed(listener).context(|| "only `ztac run` starts this command")?);
    let thread = OneThread::check()?;
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    let program = memory::Program::find()?;
    // The kernel then reaps the copies.
    let line = signals::ignoring(Signal::CHILD, || wait_in_a_copy(listener, &thread, &program))?;

    let [input, output, errors, folder] = handover::receive_all(&line)?;
    let Request { umask, words, variables } = Request::receive(&line)?;
    process::fchdir(folder)?;
    process::umask(Mode::from_bits_retain(umask));
    thread.adopt_variables(&variables)?;
    (&line).write_all(&[TAKEN])?;
    signals::raise_those_from(&line)?;
    stdio::dup2_stdin(input)?;
    stdio::dup2_stdout(output)?;
    stdio::dup2_stderr(errors)?;
    let outcome = run(&words);
    // Whoever reads the command's output waits until every copy of that stream is closed.
    stdio::dup2_stdin(&nothing)?;
    stdio::dup2_stdout(&nothing)?;
    stdio::dup2_stderr(&nothing)?;
    outcome.send(&line)?;
    Ok(line.shutdown(Shutdown::Write)?)
}

fn wait_in_a_copy(listener: UnixListener, thread: &OneThread, program: &memory::Program) -> io::Result<UnixStream> {
    loop {
        let (mut taken, waiting) = io::pipe()?;
        match thread.fork() {
            Ok(None) => {
                program.map_in();
                return Ok(listener.accept()?.0);
            }
            Ok(Some(_)) => {
                drop(waiting);
                taken.read_to_end(&mut Vec::new())?;
            }
            // The cell is at its limit of processes. A caller that is turned away runs its command by itself.
            Err(_) => drop(listener.accept()?),
        }
    }
}
