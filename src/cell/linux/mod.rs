//! The Linux back end: namespaces and mounts decide what exists for a cell, and Landlock and seccomp
//! what it may do with that. It needs no privilege and no helper program.

mod access;
pub mod gvisor;
mod programs;
mod root;
mod standby;

use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use rustix::process::{self, DumpableBehavior, WaitOptions};
pub use standby::Standby;

use super::description::SOCKET;
use super::description::{Description, Private};
use super::folders::children;
use super::folders::remove_tree;
use super::processes::{Census, lower_all};
use crate::base::{Bytes, Error, Result};
pub use crate::sys::linux::bpf::ConnectFilter;
use crate::sys::linux::{Allow, Rules, namespaces, seccomp};
use crate::sys::process::OneThread;

pub const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/snap",
    "/nix/store",
    "/gnu/store",
    "/run/current-system",
    "/home/linuxbrew/.linuxbrew",
    "/sys/devices/system/cpu",
];
const DOOR_PATH: &str = "/run/ztac-cell";
/// A fixed place, so that a client finds it even with its environment cleared.
pub const DOOR: Option<&str> = Some(DOOR_PATH);

/// Once it has passed this id, the kernel never gives out a lower one.
const RESERVED_IDS: u32 = 300;
const MAX_IDS: u32 = 1 << 22;

/// The private folders as the cell sees them. Home keeps its path, since toolchains remember it.
pub fn private_folders(_: &Path, owner_home: Option<&Path>) -> Private {
    let is_free = |home: &&Path| *home != Path::new("/tmp") && !SYSTEM.iter().any(|system| *home == Path::new(system));
    let home = owner_home.filter(is_free).unwrap_or(Path::new("/home/cell"));
    Private { door: DOOR_PATH.into(), home: Bytes::of_path(home), temporary: "/tmp".into() }
}

/// A socket's path is limited to 107 bytes, so its folder is named by a descriptor.
pub fn listen(folder: &Path) -> io::Result<UnixListener> {
    let folder = fs::File::open(folder)?;
    UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))
}

pub fn connect(folder: &Path) -> io::Result<UnixStream> {
    let folder = fs::File::open(folder)?;
    UnixStream::connect(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))
}

/// Each cell's [`RunFolder`] is in the state folder.
pub fn run_root() -> Option<PathBuf> {
    None
}

/// Holds what lasts only while a cell runs. Mounts give its parts their usual paths, so it can be anywhere.
pub struct RunFolder(PathBuf);

impl RunFolder {
    pub fn make(in_state_folder: PathBuf) -> Result<Self> {
        remove_tree(&in_state_folder)?;
        Ok(Self(in_state_folder))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn complete(&self, _: &mut Description) {}
}

fn unavailable(why: impl std::fmt::Display) -> Error {
    fatal!("cannot make a cell on this system: {why}").hint(
        "a cell needs Linux 5.19 or later, and user namespaces for ordinary users:\n\
         - sysctl user.max_user_namespaces must not be 0, nor kernel.unprivileged_userns_clone where it exists\n\
         - on Ubuntu 24.04 and later, give ztac an AppArmor profile with `userns,` (see docs/cells.md)\n\
         - in Docker, use --security-opt seccomp=unconfined --security-opt systempaths=unconfined\n\
         - a cell cannot be started inside another",
    )
}

/// A cell's namespaces, with nothing in them yet.
pub struct SandboxBuilder {
    etc: access::Etc,
    filter: seccomp::Filter,
}

/// Everything in it is killed when its supervisor, which is process 1, exits.
pub struct Sandbox {
    root: root::Root,
    walls: Walls,
}

/// What stands between the cell's programs and the kernel.
enum Walls {
    /// Made before anything runs in the cell, which could put links where the granted paths were.
    Native {
        rules: Rules,
        programs: Option<Rules>,
        filter: seccomp::Filter,
    },
    Gvisor {
        runsc: Bytes,
    },
}

/// What a command's process must do before it starts.
type Confine = Box<dyn Fn() -> io::Result<()> + Send + Sync>;

impl SandboxBuilder {
    /// Returns twice: in the new process 1, and with `None` in the caller once that has ended.
    pub fn enter(thread: &OneThread, shares_network: bool) -> Result<Option<Self>> {
        namespaces::enter(!shares_network).map_err(|why| unavailable(format!("no namespaces: {why}")))?;
        if let Some(first) = thread.fork()? {
            rustix::io::retry_on_intr(|| process::waitpid(Some(first), WaitOptions::empty()))?;
            return Ok(None);
        }
        process::set_parent_process_death_signal(Some(process::Signal::KILL))?;
        process::setsid()?;
        if !shares_network {
            namespaces::raise_loopback().map_err(|why| unavailable(format!("no loopback device: {why}")))?;
        }
        Ok(Some(Self { etc: access::Etc::survey(), filter: seccomp::for_cell()? }))
    }

    pub fn build(self, description: &Description) -> Result<Sandbox> {
        // An error that knows its way out is not about namespaces.
        let advised = |error: Error| if error.advice().is_some() { error } else { unavailable(error) };
        if let Some(runsc) = description.extras.runsc.clone() {
            let root = root::Root::build_beside(description, &self.etc.private).map_err(advised)?;
            return Ok(Sandbox { root, walls: Walls::Gvisor { runsc } });
        }
        limit_process_ids(description.limits.processes);
        let root = root::Root::enter(description).map_err(advised)?;
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        let rules = access::rules(description, &self.etc.public)?;
        let programs = description.extras.programs.as_ref().map(|list| programs::enforce(list, description));
        Ok(Sandbox { root, walls: Walls::Native { rules, programs: programs.transpose()?, filter: self.filter } })
    }
}

impl Sandbox {
    /// The command, and what its process must do before it starts.
    pub fn command(&self, description: &Description) -> Result<(Command, Confine)> {
        let (program, arguments) = description.command.split_first().ok_or_else(|| fatal!("there is no command"))?;
        let (layers, filter) = match &self.walls {
            Walls::Native { rules, programs, filter } => (std::iter::once(rules).chain(programs), filter.clone()),
            Walls::Gvisor { runsc } => {
                let (command, confine) = gvisor::command(description, runsc, self.root(), DOOR_PATH)?;
                return Ok((command, Box::new(confine)));
            }
        };
        let mut command = Command::new(program.path());
        command.args(arguments.iter().map(Bytes::path));
        description.settle(&mut command);
        let (layers, limits) = (layers.map(Rules::try_clone).collect::<io::Result<Vec<_>>>()?, description.limits);
        let confine = move || {
            namespaces::drop_capabilities()?;
            layers.iter().try_for_each(Rules::enforce)?;
            filter.enforce()?;
            lower_all(limits)
        };
        Ok((command, Box::new(confine)))
    }

    /// For a sandbox whose command is not known yet. `None` under gVisor.
    pub fn stand_by(&self, thread: &OneThread, description: &Description) -> Result<Option<Standby>> {
        let Walls::Native { rules, programs, filter } = &self.walls else { return Ok(None) };
        let layers = Vec::from_iter(std::iter::once(rules).chain(programs));
        Standby::fork(thread, &layers, filter, &description.assignment(false)).map(Some)
    }

    /// Where the supervisor finds the cell's root.
    pub fn root(&self) -> &Path {
        &self.root.path
    }

    /// Lets the commands that start from now on open this terminal again, as `/dev/stderr` does.
    pub fn admit_terminal(&mut self, terminal: BorrowedFd<'_>) -> Result {
        match &mut self.walls {
            Walls::Native { rules, .. } => rules.allow(terminal, Allow::Everything),
            Walls::Gvisor { .. } => Ok(()),
        }
    }

    /// The same for this process's standard streams, as they are now.
    pub fn admit_streams(&mut self) {
        if let Walls::Native { rules, .. } = &mut self.walls {
            access::allow_streams(rules);
        }
    }

    pub fn maintain(&self) -> Result {
        self.root.cover(false)
    }

    pub fn census(&self, with_memory: bool) -> Census {
        let is_member = |path: &Path| path.file_name().and_then(|id| id.to_str()?.parse::<u32>().ok()) > Some(1);
        let members: Vec<_> = children(Path::new("/proc")).filter(|path| is_member(path)).collect();
        let measured = if with_memory { members.as_slice() } else { &[] };
        let shares =
            |kinds: &[&str]| -> u64 { measured.iter().filter_map(|member| share_of_memory(member, kinds)).sum() };
        match self.walls {
            Walls::Native { .. } => {
                Census { processes: members.len(), memory_bytes: shares(&["Pss_Anon", "Pss_Shmem"]) }
            }
            Walls::Gvisor { .. } => Census {
                processes: members.len().saturating_sub(gvisor::OWN_PROCESSES),
                memory_bytes: gvisor::sandbox_memory(measured) + shares(&["Pss_Anon"]),
            },
        }
    }
}

/// Pages that processes share are divided among them. Those of files are no kind to count, since they can be dropped.
fn share_of_memory(process: &Path, kinds: &[&str]) -> Option<u64> {
    let text = fs::read_to_string(process.join("smaps_rollup")).ok()?;
    let lines = text.lines().filter_map(|line| line.split_once(':')).filter(|(kind, _)| kinds.contains(kind));
    Some(lines.filter_map(|(_, size)| size.split_whitespace().next()?.parse::<u64>().ok()).sum::<u64>() << 10)
}

/// `RLIMIT_NPROC` doesn't bind root, so root's cell gets only so many process ids. Where that can't be
/// done, the census ends a cell that goes over.
fn limit_process_ids(processes: u32) {
    let name = rustix::system::uname();
    let release = name.release().to_string_lossy();
    let version: Vec<u32> = release.split(['.', '-']).take(2).map_while(|part| part.parse().ok()).collect();
    // Before 6.14 there is one `pid_max`, and this would set the whole machine's.
    if process::getuid().is_root() && version.as_slice() >= &[6, 14] && process::getpid().is_init() {
        let _ = fs::write("/proc/sys/kernel/ns_last_pid", RESERVED_IDS.to_string());
        let _ = fs::write("/proc/sys/kernel/pid_max", RESERVED_IDS.saturating_add(processes).min(MAX_IDS).to_string());
    }
}
