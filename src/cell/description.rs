//! All that a cell is, in terms that both back ends enforce.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::base::{Bytes, Digest};
use crate::git::fence::Bounds;
use crate::policy::Limits;

/// The broker's, in [`Private::door`].
pub const SOCKET: &str = "socket";

/// Ordered by what it allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    /// Takes back what a grant above it gives.
    Nothing,
    Read,
    /// Reads too, but where the system can do that, the cell's writes go to a copy of its own.
    Copy,
    Write,
}

/// A file of the host, or a folder with all below it. It has the same path in the cell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PathAccess {
    /// With no link in it.
    pub path: Bytes,
    pub access: Access,
}

/// Shows `source` at `path`, over whatever the grants and bounds have put there.
#[derive(Serialize, Deserialize)]
pub struct Overlay {
    pub path: Bytes,
    pub source: Bytes,
    pub writable: bool,
}

/// The three folders that are the cell's alone.
#[derive(Clone, Serialize, Deserialize)]
pub struct Private {
    /// Read-only: the broker's socket, and `bin/git`.
    pub door: Bytes,
    pub home: Bytes,
    pub temporary: Bytes,
}

impl Private {
    pub fn within(folder: &Path) -> Self {
        let [door, home, temporary] = ["door", "home", "tmp"].map(|name| Bytes::of_path(&folder.join(name)));
        Self { door, home, temporary }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Description {
    pub command: Vec<Bytes>,
    pub cwd: Bytes,
    pub env: Vec<(Bytes, Bytes)>,
    /// The host's folder that holds the private ones, and goes with the cell.
    pub folder: Bytes,
    pub owner_home: Option<Bytes>,
    /// A folder comes before what is in it, and the last grant that covers a path decides.
    pub grants: Vec<PathAccess>,
    /// The links, each with its text, through which granted paths are usually named.
    pub links: Vec<(Bytes, Bytes)>,
    /// These outrank the grants.
    pub bounds: Bounds,
    /// Config files that the cell can read. It is ended if one gains a credential.
    pub configs: Vec<Bytes>,
    pub limits: Limits,
    /// Ports of the loopback that it may use, where that is the host's too.
    pub ports: Vec<u16>,
    /// If it has a proxy, the hosts that its programs reach without that.
    pub own_hosts: Option<Bytes>,
    /// Whether its proxy lets it reach any host without asking.
    #[serde(default)]
    pub has_hosts: bool,
    /// The device of the cell's own terminal.
    pub terminal: Option<Bytes>,
    /// Granted paths, each with what the cell gets there in its place. Only Linux can make them differ.
    pub stand_ins: Vec<(Bytes, Bytes)>,
    /// A folder comes before what is in it. Only Linux has these.
    #[serde(default)]
    pub overlays: Vec<Overlay>,
    /// Paths with [`Access::Copy`] whose changes outlast the cell, each with the host's folder for those.
    #[serde(default)]
    pub lasting_copies: Vec<(Bytes, Bytes)>,
    #[serde(default)]
    pub extras: Extras,
}

/// What most cells go without. Only Linux has these.
#[derive(Default, Serialize, Deserialize)]
pub struct Extras {
    /// gVisor's program, if the cell runs under that.
    pub runsc: Option<Bytes>,
    pub programs: Option<ProgramList>,
    pub single_use: Option<SingleUse>,
    /// Where the cell sees `ztac`, if it has a warm process.
    pub warm: Option<Bytes>,
}

/// The only programs that may start. No path has a link in it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProgramList {
    /// Files, and folders with all below them.
    pub allowed: Vec<Bytes>,
    /// Where programs are installed.
    pub folders: Vec<Bytes>,
}

/// A sandbox for one command. It is built before that is known, and then waits for an [`Assignment`].
#[derive(Default, Serialize, Deserialize)]
pub struct SingleUse {
    /// Paths with [`Access::Copy`] for which read-only won't do.
    pub needed_copies: Vec<Bytes>,
    /// Paths with [`Access::Copy`], each with the changes that the command's cell has made to its own copy.
    pub beneath: Vec<(Bytes, Bytes)>,
}

/// It takes the place of the description's fields of the same names. The three standard streams follow it.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub command: Vec<Bytes>,
    pub cwd: Bytes,
    pub env: Vec<(Bytes, Bytes)>,
    pub limits: Limits,
    pub own_hosts: Option<Bytes>,
    /// One more file follows the streams. The command gets it open, with its number as the last argument.
    pub hands_file: bool,
}

/// Within the folder that holds the changes to a copy, the changed files themselves.
pub const UPPER: &str = "upper";

/// The folder for the changes to the copy of `path`, if they go with the cell whose own folder is `folder`.
pub fn changes_folder(folder: &Path, path: &Path) -> PathBuf {
    folder.join(format!("copy-{}", Digest::of(Bytes::of_path(path)).short()))
}

impl Description {
    pub fn private(&self) -> Private {
        Private::within(self.folder.path())
    }

    /// Gives `command` the cell's variables and current folder.
    pub fn settle(&self, command: &mut Command) {
        let variables = self.env.iter().map(|(name, value)| (name.path(), value.path()));
        command.envs(variables).env("PWD", self.cwd.path()).current_dir(self.cwd.path());
    }

    pub fn assignment(&self, hands_file: bool) -> Assignment {
        let Self { command, cwd, env, limits, own_hosts, .. } = self;
        let (command, cwd, env, own_hosts) = (command.clone(), cwd.clone(), env.clone(), own_hosts.clone());
        Assignment { command, cwd, env, limits: *limits, own_hosts, hands_file }
    }

    /// Whether `path` lies below a folder with [`Access::Copy`]. An overlay goes on showing what it first found at such
    /// a path, even once the host has replaced it.
    pub fn is_below_copy(&self, path: &Bytes) -> bool {
        let mut copies = self.grants.iter().filter(|grant| grant.access == Access::Copy);
        copies.any(|copy| copy.path != *path && path.path().starts_with(copy.path.path()))
    }

    pub fn own_file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}
