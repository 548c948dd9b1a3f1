//! What the host, the supervisor and the back ends all know of a cell's processes: how they start, and how they end.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustix::process::{self, Resource, Rlimit, Signal};
use rustix::stdio;
use serde::{Deserialize, Serialize};

use crate::base::{Bytes, Error, Result, text};
use crate::gateway::wire;
use crate::sys::{FileKind, Folder, Meta};

/// How often what no event announces is looked at.
pub const TICK: Duration = Duration::from_millis(100);

/// The command gets these, and decides what they mean.
pub const FORWARDED: [Signal; 6] = [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];

/// As shells and `timeout` have them.
pub const TIMED_OUT: u8 = 124;
pub const NOT_EXECUTABLE: u8 = 126;
pub const NOT_FOUND: u8 = 127;
pub const SIGNALLED: u8 = 128;
pub const KILLED: u8 = SIGNALLED + 9;
pub const TERMINATED: u8 = SIGNALLED + 15;

#[derive(Serialize, Deserialize)]
pub struct Exit {
    pub status: u8,
    /// Why the cell was ended, if it didn't end by itself.
    pub cause: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Stopped,
    Exited(Exit),
    Failed { message: String, hint: Option<String>, status: u8 },
}

/// For a channel that has closed with no report.
pub fn killed() -> Error {
    fatal!("the cell's supervisor was killed")
}

impl Report {
    pub fn of_failure(error: &Error) -> Self {
        Self::Failed { message: error.to_string(), hint: error.advice(), status: error.status() }
    }

    /// The next one, which is `None` if the command has only stopped.
    pub fn receive(channel: &UnixStream) -> Result<Option<Exit>> {
        match wire::receive(channel).map_err(|_| killed())? {
            Self::Exited(exit) => Ok(Some(exit)),
            Self::Failed { message, hint, status } => {
                Err(hint.into_iter().fold(Error::fatal(message).with_status(status), Error::hint))
            }
            Self::Stopped => Ok(None),
        }
    }
}

/// What all the cell's processes use together.
pub struct Census {
    pub processes: usize,
    pub memory_bytes: u64,
}

pub fn check_streams(streams: [BorrowedFd<'_>; 3]) -> Result {
    if streams.iter().any(|stream| Meta::of(stream).is_ok_and(|meta| meta.kind == FileKind::Folder)) {
        return Err(fatal!("a standard stream is a folder, which would be a way out of the cell"));
    }
    Ok(())
}

pub fn streams() -> [BorrowedFd<'static>; 3] {
    [stdio::stdin(), stdio::stdout(), stdio::stderr()]
}

/// The folder `path` of a cell whose root is at `root`. A link on the way could lead to a folder that only the supervisor
/// holds open, so none is followed.
pub fn folder_in_cell(root: &Path, path: &Bytes) -> Option<Folder> {
    Folder::open(root).ok()?.folder(path.strip_prefix(b"/")?).ok()?
}

pub fn cannot_start(command: &[Bytes], why: &io::Error) -> Error {
    let error = fatal!("cannot run {} in the cell: {why}", text::command(command.get(..1).unwrap_or_default()));
    let hint = "if it is installed where a cell can't see, add its folder to `read` in the policy's [cell] table";
    error.hint(hint).with_status(if why.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE })
}

/// Lowers a limit, and never raises one.
pub fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let Rlimit { current, maximum } = process::getrlimit(resource);
    let [current, maximum] = [current, maximum].map(|now| Some(now.map_or(limit, |now| now.min(limit))));
    Ok(process::setrlimit(resource, Rlimit { current, maximum })?)
}

/// Holds this process to a cell's limits.
#[cfg(target_os = "linux")]
pub fn lower_all(limits: crate::policy::Limits) -> io::Result<()> {
    /// The supervisor and the process that waits for it count against `RLIMIT_NPROC` too.
    const OWN_PROCESSES: u64 = 2;
    lower(Resource::Nproc, u64::from(limits.processes) + OWN_PROCESSES)?;
    lower(Resource::Nofile, limits.open_files.into())?;
    limits.memory_bytes.map_or(Ok(()), |bytes| lower(Resource::Data, bytes))
}
