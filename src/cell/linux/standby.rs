//! The process that is to become a sandbox's one command. It is forked and gives up its rights while the sandbox
//! waits, so that little is left to do once the command is known.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{self, Pid, Signal};

use crate::base::{Bytes, Result};
use crate::cell::description::Assignment;
use crate::cell::processes::{lower_all, streams};
use crate::gateway::wire;
use crate::sys::linux::{Rules, namespaces, seccomp};
use crate::sys::process::OneThread;
use crate::sys::{Folder, handover};

pub struct Standby {
    process: Pid,
    line: UnixStream,
}

impl Standby {
    /// It takes on `layers` last, so a rule that is added to them meanwhile counts.
    pub(super) fn fork(
        thread: &OneThread,
        layers: &[&Rules],
        filter: &seccomp::Filter,
        sample: &Assignment,
    ) -> Result<Self> {
        let (line, mut other_end) = UnixStream::pair()?;
        if let Some(process) = thread.fork()? {
            rehearse(sample);
            return Ok(Self { process, line });
        }
        drop(line);
        // An empty name starts nothing.
        let _ = rehearse(sample).map(|assignment| command_for(&assignment, &Bytes::default()).exec());
        let Err(why) = become_command(&other_end, layers, filter);
        let _ = other_end.write_all(&why.raw_os_error().unwrap_or(Errno::INVAL.raw_os_error()).to_ne_bytes());
        std::process::exit(1)
    }

    /// Returns once the command has started, with this process's standard streams.
    pub fn start(mut self, assignment: &Assignment, folder: &Folder, file: Option<OwnedFd>) -> io::Result<Pid> {
        let [input, output, errors] = streams();
        let sent = wire::send(&self.line, assignment).map_err(|why| io::Error::other(why.to_string())).and_then(|()| {
            handover::send_all(&self.line, [input, output, errors, folder.as_fd()])?;
            file.iter().try_for_each(|file| handover::send(&self.line, file))
        });
        // The line closes when the program starts. Anything that comes before that is the number of an error.
        let mut number = [0; 4];
        match self.line.read_exact(&mut number) {
            Ok(()) => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(number))),
            Err(_) => sent.map(|()| self.process),
        }
    }

    /// For a command that it can't become.
    pub fn dismiss(self) {
        let _ = process::kill_process(self.process, Signal::KILL);
    }
}

/// Takes the page faults of sending and receiving an assignment now, while nobody waits.
fn rehearse(sample: &Assignment) -> Option<Assignment> {
    wire::receive(wire::frame(sample).ok()?.as_slice()).ok()
}

fn command_for(assignment: &Assignment, program: &Bytes) -> Command {
    let mut command = Command::new(program.path());
    command.envs(assignment.env.iter().map(|(name, value)| (name.path(), value.path())));
    command.env("PWD", assignment.cwd.path());
    command
}

fn become_command(
    line: &UnixStream,
    layers: &[&Rules],
    filter: &seccomp::Filter,
) -> io::Result<std::convert::Infallible> {
    process::setpgid(None, None)?;
    namespaces::drop_capabilities()?;
    filter.enforce()?;

    let assignment: Assignment = wire::receive(line).map_err(|_| Errno::INVAL)?;
    let [input, output, errors, folder] = handover::receive_all(line)?;
    let file = assignment.hands_file.then(|| handover::receive(line)).transpose()?;
    let (program, arguments) = assignment.command.split_first().ok_or(Errno::INVAL)?;
    let mut command = command_for(&assignment, program);
    command.args(arguments.iter().map(Bytes::path)).stdin(input).stdout(output).stderr(errors);
    if let Some(file) = &file {
        fcntl_setfd(file, FdFlags::empty())?;
        command.arg(file.as_raw_fd().to_string());
    }
    process::fchdir(folder)?;
    layers.iter().try_for_each(|rules| rules.enforce())?;
    lower_all(assignment.limits)?;
    Err(command.exec())
}
