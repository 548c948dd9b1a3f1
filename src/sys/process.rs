//! Starting processes, and what they inherit.
#![allow(unsafe_code, reason = "descriptors are inherited by number, and children are prepared after `fork`")]

use super::errors::checked;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::event::{self, FdSetElement, FdSetIter, PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags, fcntl_setfd};

/// This very program. On Linux it is the same release even after an upgrade.
pub fn own_program() -> io::Result<std::path::PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// From now on this process leaves no core dump. On Linux, the user's other processes can't read its memory either.
pub fn keep_memory_private() -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, setrlimit};

    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    Ok(setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?)
}

/// Starts `command` with the number of `handed` as its last argument, and that descriptor open.
pub fn spawn_handing(mut command: Command, handed: OwnedFd) -> io::Result<Child> {
    command.arg(handed.as_raw_fd().to_string());
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&handed, FdFlags::empty())?)) };
    command.spawn()
}

/// The other half of [`spawn_handing`]. It also closes whatever else was inherited beyond the standard
/// streams, so it is the first thing that a process does.
pub fn take_handed(number: RawFd) -> io::Result<OwnedFd> {
    close_inherited(Some(number))?;
    if number <= 2 {
        return Err(Errno::BADF.into());
    }
    // SAFETY: `fcntl` shows that the descriptor is open, and as above nothing else owns it.
    unsafe {
        checked(libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC).into())?;
        Ok(OwnedFd::from_raw_fd(number))
    }
}

/// Closes what was inherited beyond the standard streams and `kept`. It is the first thing that a process does.
pub fn close_inherited(kept: Option<RawFd>) -> io::Result<()> {
    for other in open_descriptors()?.into_iter().filter(|fd| *fd > 2 && Some(*fd) != kept) {
        // SAFETY: this process has opened nothing that is still open, so no value owns the descriptor.
        unsafe { libc::close(other) };
    }
    Ok(())
}

pub fn open_descriptors() -> io::Result<Vec<RawFd>> {
    let path = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let listing = rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let (own, mut open) = (listing.as_raw_fd(), Vec::new());
    for entry in rustix::fs::Dir::new(listing)? {
        let number = entry?.file_name().to_str().ok().and_then(|name| name.parse::<RawFd>().ok());
        open.extend(number.filter(|number| *number != own));
    }
    Ok(open)
}

/// How much memory a process has, on a system where no limit of the kernel's bounds that.
pub fn resident_bytes(_process: rustix::process::Pid) -> Option<u64> {
    #[cfg(target_os = "macos")]
    return super::macos::usage(_process).map(|usage| usage.resident_bytes);
    #[cfg(not(target_os = "macos"))]
    None
}

/// Proof that this process has one thread, so that a child of `fork` may run any code.
pub struct OneThread(());

impl OneThread {
    /// The caller starts no thread while it keeps the value.
    pub fn check() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        let threads = std::fs::read_dir("/proc/self/task")?.count();
        #[cfg(target_os = "macos")]
        let threads = super::macos::usage(rustix::process::getpid()).map_or(0, |usage| usage.threads);
        if threads == 1 { Ok(Self(())) } else { Err(io::Error::other("the process has more than one thread")) }
    }

    /// Starts `command`, calling `prepare` in the child just before it executes the program.
    pub fn spawn(
        &self,
        mut command: Command,
        prepare: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Child> {
        // SAFETY: with no other thread, no lock is held at the `fork`, so the child may allocate.
        unsafe { command.pre_exec(prepare) };
        command.spawn()
    }

    /// Takes a variable out of the environment, and its value out of memory. It makes no copy of that.
    pub fn wipe_variable(&self, name: &str) {
        let Ok(name) = std::ffi::CString::new(name) else { return };
        // SAFETY: there is no other thread, and Rust keeps no reference to a variable. A value is a writable string
        // that the kernel or `setenv` has put there.
        unsafe {
            let value = libc::getenv(name.as_ptr());
            if !value.is_null() {
                value.write_bytes(0, libc::strlen(value));
                libc::unsetenv(name.as_ptr());
            }
        }
    }

    /// It ends the proof, since what follows may start threads.
    #[cfg(target_os = "linux")]
    pub fn replace_variables(self, variables: &[(std::ffi::OsString, std::ffi::OsString)]) -> io::Result<()> {
        // SAFETY: there is no other thread to read them meanwhile.
        unsafe { libc::clearenv() };
        // Of two with one name, the first counts.
        for (name, value) in variables.iter().rev() {
            if name.is_empty() || name.as_encoded_bytes().contains(&b'=') {
                return Err(Errno::INVAL.into());
            }
            // SAFETY: as above.
            unsafe { std::env::set_var(name, value) };
        }
        Ok(())
    }

    /// Gives the child's id in the parent, and `None` in the child.
    #[cfg(target_os = "linux")]
    pub fn fork(&self) -> io::Result<Option<rustix::process::Pid>> {
        // SAFETY: with no other thread, the child's copy of every lock and buffer is consistent.
        Ok(rustix::process::Pid::from_raw(checked(unsafe { libc::fork() }.into())? as i32))
    }
}

/// Waits until one of `wanted` is ready, a signal arrives or `patience` runs out. Says which are ready.
pub fn wait_for<const N: usize>(
    wanted: [Option<(BorrowedFd<'_>, PollFlags)>; N],
    patience: Duration,
) -> io::Result<[bool; N]> {
    let mut polled: Vec<PollFd<'_>> =
        wanted.iter().flatten().map(|(fd, flags)| PollFd::from_borrowed_fd(*fd, *flags)).collect();
    match event::poll(&mut polled, Timespec::try_from(patience).ok().as_ref()) {
        Ok(_) | Err(Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    // That is how macOS answers for /dev/tty, which a standard stream may have been opened on.
    if polled.iter().any(|fd| fd.revents().contains(PollFlags::NVAL)) {
        return select(wanted, patience);
    }
    let mut ready = polled.iter().map(|fd| !fd.revents().is_empty());
    Ok(wanted.map(|one| one.is_some() && ready.next() == Some(true)))
}

fn select<const N: usize>(
    wanted: [Option<(BorrowedFd<'_>, PollFlags)>; N],
    patience: Duration,
) -> io::Result<[bool; N]> {
    let bound = wanted.iter().flatten().map(|(fd, _)| fd.as_raw_fd() + 1).max().unwrap_or(0);
    let [mut readable, mut writable] = [PollFlags::IN, PollFlags::OUT].map(|event| {
        let mut set = vec![FdSetElement::default(); event::fd_set_num_elements(N, bound)];
        for (fd, _) in wanted.iter().flatten().filter(|(_, flags)| flags.contains(event)) {
            event::fd_set_insert(&mut set, fd.as_raw_fd());
        }
        set
    });
    let patience = Timespec::try_from(patience).ok();
    // SAFETY: every descriptor in the sets is borrowed, and so is open.
    match unsafe { event::select(bound, Some(&mut readable), Some(&mut writable), None, patience.as_ref()) } {
        Ok(_) => {}
        Err(Errno::INTR) => return Ok([false; N]),
        Err(error) => return Err(error.into()),
    }
    let ready: Vec<RawFd> = FdSetIter::new(&readable).chain(FdSetIter::new(&writable)).collect();
    Ok(wanted.map(|one| one.is_some_and(|(fd, _)| ready.contains(&fd.as_raw_fd()))))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn select_answers_as_poll_does() {
        let (mut quiet, told) = UnixStream::pair().unwrap();
        let (idle, _other_end) = UnixStream::pair().unwrap();
        quiet.write_all(b"x").unwrap();
        let wanted = [
            Some((quiet.as_fd(), PollFlags::IN)),
            None,
            Some((told.as_fd(), PollFlags::IN)),
            Some((idle.as_fd(), PollFlags::IN | PollFlags::OUT)),
        ];
        assert_eq!(select(wanted, Duration::ZERO).unwrap(), [false, false, true, true]);
        assert_eq!(wait_for(wanted, Duration::ZERO).unwrap(), [false, false, true, true]);
    }
}
