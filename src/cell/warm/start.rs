//! Outside a cell's walls: makes the way to its warm process, and starts that when it is first called.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Stdio;

use rustix::io::{FdFlags, fcntl_setfd};

use super::SUBCOMMAND;
use super::protocol::{FOLDER, Program};
use crate::base::{Bytes, Context, Result};
use crate::cell::backend::{self, Sandbox};
use crate::cell::description::Description;
use crate::cell::programs::Programs;
use crate::policy::Limits;
use crate::sys::process::OneThread;

/// The warm processes count against a cell's limits, so a cell with lower ones goes without.
const LEAST_PROCESSES: u32 = 256;
const LEAST_MEMORY_BYTES: u64 = 512 << 20;

pub fn has_room(limits: Limits) -> bool {
    limits.processes >= LEAST_PROCESSES && limits.memory_bytes.is_none_or(|bytes| bytes >= LEAST_MEMORY_BYTES)
}

/// Makes the programs in `door` lead to `call`, and gives that its way to the real ones. The cell sees `programs`.
pub fn furnish(door: &Path, programs: &Programs, call: &Path) -> Result {
    std::fs::create_dir(door.join(FOLDER))?;
    symlink(&programs.git, door.join(FOLDER).join(Program::Git.name()))?;
    symlink(&programs.ztac, door.join(FOLDER).join(Program::Ztac.name()))?;
    for name in ["bin/git", "bin/ztac-git", "bin/ztac"] {
        std::fs::remove_file(door.join(name))?;
        symlink(call, door.join(name))?;
    }
    Ok(())
}

/// The socket of a warm process that nothing has called yet.
pub struct WarmListener {
    listener: UnixListener,
    ztac: Bytes,
}

impl AsFd for WarmListener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl WarmListener {
    /// For a supervisor that still sees the host's folders. `None` for a cell that has no warm process.
    pub fn listen(description: &Description) -> Result<Option<Self>> {
        let Some(ztac) = description.extras.warm.clone() else { return Ok(None) };
        let folder = description.private().door.path().join(FOLDER);
        let listener =
            backend::listen(&folder).context(|| format!("cannot make a socket in '{}'", folder.display()))?;
        Ok(Some(Self { listener, ztac }))
    }

    /// It is confined as the cell's command is. That has started, so `description` is free to describe this instead.
    pub fn start(self, description: &mut Description, sandbox: &Sandbox, thread: &OneThread) -> Result {
        let Self { listener, ztac } = self;
        description.command = vec![ztac, SUBCOMMAND.into(), listener.as_raw_fd().to_string().into()];
        let (mut command, confine) = sandbox.command(description)?;
        command.env_clear().current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        thread.spawn(command, move || {
            rustix::process::setsid()?;
            fcntl_setfd(&listener, FdFlags::empty())?;
            confine()
        })?;
        Ok(())
    }
}
