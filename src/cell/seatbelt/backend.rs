//! Runs a cell's command under `sandbox-exec`, and keeps track of its processes from outside the sandbox.

use std::ffi::CString;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, Resource, Signal, kill_process};

use super::profile::Profile;
use super::run_folder;
pub use super::run_folder::RunFolder;
use crate::base::bytes::{as_path, of_path};
use crate::base::{Bytes, Context, Result};
use crate::cell::description::SOCKET;
use crate::cell::description::{Access, Description, Private};
use crate::cell::processes::{Census, lower, streams};
use crate::sys::macos;
use crate::sys::process::OneThread;

pub const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/etc",
    "/opt",
    "/nix/store",
    // The system's libraries and their shared cache, and Rosetta's translations of them.
    "/System/Library",
    "/System/iOSSupport",
    "/System/Cryptexes",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple",
    "/var/db/dyld",
    "/var/db/oah",
    // What those libraries read as they start.
    "/Library/Preferences/.GlobalPreferences.plist",
    "/Library/Preferences/Logging",
    "/var/db/timezone",
    // The links that choose `sh` and the compilers, and the record that Xcode's licence was accepted.
    "/var/select",
    "/var/select/developer_dir",
    "/var/db/xcode_select_link",
    "/Library/Preferences/com.apple.dt.Xcode.plist",
    // Toolchains.
    "/Applications/Xcode.app",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Java",
    "/Library/Perl",
    "/Library/Ruby",
    // An organisation's settings for Claude Code.
    "/Library/Application Support/ClaudeCode",
];
/// There are no mounts to give it a fixed place, so a variable names it.
pub const DOOR: Option<&str> = None;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
/// How often to look again for processes that were born while the rest were being killed.
const ROUNDS: usize = 200;

pub fn private_folders(folder: &Path, _: Option<&Path>) -> Private {
    Private::within(folder)
}

pub fn listen(folder: &Path) -> io::Result<UnixListener> {
    UnixListener::bind(folder.join(SOCKET))
}

pub fn connect(folder: &Path) -> io::Result<UnixStream> {
    UnixStream::connect(folder.join(SOCKET))
}

/// The folder outside the state folder that holds every cell's [`RunFolder`].
pub fn run_root() -> Option<PathBuf> {
    Some(run_folder::root())
}

impl RunFolder {
    pub fn make(_in_state_folder: PathBuf) -> Result<Self> {
        let system = macos::user_folders().context(|| "cannot find this user's temporary and cache folders")?;
        Self::within(&run_folder::root(), system)
    }
}

/// Everything in it is killed when it is dropped.
pub struct Sandbox {
    /// Only this cell's profile lets a process read the first of these files and not the second. A
    /// process can leave its session and its parent, but not that.
    marks: [CString; 2],
}

/// There is no eBPF here.
pub struct ConnectFilter(std::convert::Infallible);

impl ConnectFilter {
    pub fn start() -> Result<Self> {
        Err(fatal!("macOS has no eBPF"))
    }

    pub fn enrol(&self, _: &mut Command) -> io::Result<()> {
        match self.0 {}
    }

    pub fn allow(&mut self, _: u16) -> Result {
        match self.0 {}
    }

    pub fn bell(&self) -> io::Result<OwnedFd> {
        match self.0 {}
    }

    pub fn next_refusal(&mut self) -> Option<(SocketAddr, bool)> {
        match self.0 {}
    }
}

/// Only `ztac exec` has one.
pub struct Standby(std::convert::Infallible);

impl Standby {
    pub fn start(
        self,
        _: &crate::cell::description::Assignment,
        _: &crate::sys::Folder,
        _: Option<OwnedFd>,
    ) -> io::Result<rustix::process::Pid> {
        match self.0 {}
    }

    pub fn dismiss(self) {
        match self.0 {}
    }
}

/// There is nothing to get ready here.
pub struct SandboxBuilder(());

impl SandboxBuilder {
    pub fn enter(_: &OneThread, _shares_network: bool) -> Result<Option<Self>> {
        if !Path::new(SANDBOX_EXEC).exists() {
            return Err(fatal!("cannot make a cell on this system: it has no {SANDBOX_EXEC}"));
        }
        Ok(Some(Self(())))
    }

    pub fn build(self, description: &Description) -> Result<Sandbox> {
        let private = description.private();
        // Tools look for their files below HOME, which here is another folder than the owner's.
        for grant in description.grants.iter().filter(|grant| grant.access != Access::Nothing) {
            let inside =
                description.owner_home.as_ref().and_then(|home| grant.path.path().strip_prefix(home.path()).ok());
            let Some(inside) = inside else { continue };
            let link = private.home.path().join(inside);
            let through_link = inside.ancestors().any(|above| private.home.path().join(above).is_symlink());
            if !through_link && !link.exists() {
                link.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                std::os::unix::fs::symlink(grant.path.path(), link)?;
            }
        }
        let mark = |path: &Path| -> Result<CString> {
            std::fs::write(path, "")?;
            CString::new(of_path(path).to_vec()).map_err(|_| fatal!("a path holds a NUL"))
        };
        Ok(Sandbox { marks: [mark(&private.door.path().join("mark"))?, mark(&description.own_file("mark"))?] })
    }
}

impl Sandbox {
    /// The command, and what its process must do before it starts.
    pub fn command(
        &self,
        description: &Description,
    ) -> Result<(Command, impl Fn() -> io::Result<()> + Send + Sync + use<>)> {
        let files: Vec<PathBuf> = streams().into_iter().filter_map(|stream| macos::path_of(stream).ok()).collect();
        let profile = Profile::of(description, &files);
        let mut command = Command::new(SANDBOX_EXEC);
        command.arg("-p").arg(&profile.text);
        for (number, value) in profile.parameters.iter().enumerate() {
            command.arg(as_path(&cat!(format!("-DP{number}="), value.as_encoded_bytes())));
        }
        command.arg("--").args(description.command.iter().map(Bytes::path));
        description.settle(&mut command);
        let open_files = description.limits.open_files;
        Ok((command, move || lower(Resource::Nofile, open_files.into())))
    }

    /// Where the supervisor finds the cell's root.
    pub fn root(&self) -> &Path {
        Path::new("/")
    }

    /// Each command's profile names its own streams.
    pub fn admit_streams(&mut self) {}

    pub fn stand_by(&self, _: &OneThread, _: &Description) -> Result<Option<Standby>> {
        Ok(None)
    }

    /// Each command's profile names its own terminal.
    pub fn admit_terminal(&mut self, _: BorrowedFd<'_>) -> Result {
        Ok(())
    }

    /// Seatbelt judges by path, so its rules outlast any change to the files.
    pub fn maintain(&self) -> Result {
        Ok(())
    }

    fn members(&self) -> Vec<Pid> {
        let answers = |process| self.marks.each_ref().map(|mark| macos::may_read(process, mark));
        macos::processes().into_iter().filter(|process| answers(*process) == [Some(true), Some(false)]).collect()
    }

    pub fn census(&self, with_memory: bool) -> Census {
        let members = self.members();
        let usage = members.iter().filter(|_| with_memory).filter_map(|member| macos::usage(*member));
        Census { processes: members.len(), memory_bytes: usage.map(|usage| usage.resident_bytes).sum() }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        for members in (0..ROUNDS).map(|_| self.members()).take_while(|members| !members.is_empty()) {
            members.into_iter().for_each(|member| _ = kill_process(member, Signal::KILL));
        }
    }
}
