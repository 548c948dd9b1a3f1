//! The calls that only macOS has.
#![allow(unsafe_code, reason = "libproc and the sandbox library have no safe interface")]

use std::ffi::{CStr, CString, c_char, c_int};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};

use rustix::process::Pid;

use super::errors::checked;
use crate::base::bytes::as_path;

const FILTER_PATH: c_int = 1;

unsafe extern "C" {
    static SANDBOX_CHECK_NO_REPORT: c_int;
    fn sandbox_check(pid: libc::pid_t, operation: *const c_char, filter: c_int, ...) -> c_int;
    fn sandbox_init_with_parameters(
        profile: *const c_char,
        flags: u64,
        parameters: *const *const c_char,
        error: *mut *mut c_char,
    ) -> c_int;
    static bootstrap_port: libc::mach_port_t;
    fn bootstrap_look_up(bootstrap: libc::mach_port_t, name: *const c_char, service: *mut libc::mach_port_t) -> c_int;
}

pub struct Usage {
    pub threads: usize,
    pub resident_bytes: u64,
}

pub fn processes() -> Vec<Pid> {
    // SAFETY: with no buffer, the call only counts.
    let count = unsafe { libc::proc_listallpids(std::ptr::null_mut(), 0) };
    let mut ids: Vec<libc::pid_t> = vec![0; usize::try_from(count).unwrap_or(0) * 2 + 64];
    // SAFETY: the size is that of the buffer, in bytes.
    unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size_of_val(ids.as_slice()) as c_int) };
    ids.into_iter().filter(|id| *id > 0).filter_map(Pid::from_raw).collect()
}

pub fn usage(process: Pid) -> Option<Usage> {
    let size = size_of::<libc::proc_taskinfo>() as c_int;
    // SAFETY: all zeros is a valid `proc_taskinfo`, and the call writes at most `size` bytes of it.
    let (info, written) = unsafe {
        let mut info: libc::proc_taskinfo = std::mem::zeroed();
        let written = libc::proc_pidinfo(process.as_raw_pid(), libc::PROC_PIDTASKINFO, 0, (&raw mut info).cast(), size);
        (info, written)
    };
    (written == size).then_some(Usage { threads: info.pti_threadnum as usize, resident_bytes: info.pti_resident_size })
}

/// Whether Seatbelt would let `process` read the file at `path`. `None` if it can't say.
pub fn may_read(process: Pid, path: &CStr) -> Option<bool> {
    // SAFETY: both strings end in a NUL, and a path filter takes exactly one string.
    let answer = unsafe {
        let filter = FILTER_PATH | SANDBOX_CHECK_NO_REPORT;
        sandbox_check(process.as_raw_pid(), c"file-read-data".as_ptr(), filter, path.as_ptr())
    };
    (answer >= 0).then_some(answer == 0)
}

pub fn is_in_sandbox() -> bool {
    // SAFETY: with no operation and no filter, the call reads no pointer, and says whether there is any sandbox.
    unsafe { sandbox_check(libc::getpid(), std::ptr::null(), 0) == 1 }
}

/// Confines this process for good. The profile's parameters `P0`, `P1` and so on are `paths`.
pub fn enter_sandbox(profile: &str, paths: &[&Path]) -> io::Result<()> {
    let (profile, mut words) = (CString::new(profile)?, Vec::new());
    for (at, path) in paths.iter().enumerate() {
        words.push(CString::new(format!("P{at}"))?);
        words.push(CString::new(path.as_os_str().as_encoded_bytes())?);
    }
    let parameters: Vec<*const c_char> = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
    let mut error = std::ptr::null_mut();
    // SAFETY: every string ends in a NUL and outlives the call, and the list ends in a null pointer.
    match unsafe { sandbox_init_with_parameters(profile.as_ptr(), 0, parameters.as_ptr(), &raw mut error) } {
        0 => Ok(()),
        _ if error.is_null() => Err(io::Error::other("Seatbelt refused the profile")),
        // SAFETY: on failure the call has set this to a string that ends in a NUL.
        _ => Err(io::Error::other(unsafe { CStr::from_ptr(error) }.to_string_lossy().into_owned())),
    }
}

/// A process's arguments and environment, as `ps -E` reads them.
pub fn arguments_and_environment(process: Pid) -> io::Result<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, process.as_raw_pid()];
    // SAFETY: the call reads one setting, and touches no memory of ours.
    let mut length = checked(unsafe { libc::sysconf(libc::_SC_ARG_MAX) })? as usize;
    let mut text = vec![0; length];
    // SAFETY: the lengths are those of the two buffers, and there is no new value.
    let status = unsafe {
        libc::sysctl(name.as_mut_ptr(), 3, text.as_mut_ptr().cast(), &raw mut length, std::ptr::null_mut(), 0)
    };
    checked(status.into())?;
    text.truncate(length);
    Ok(text)
}

/// This user's temporary and cache folders, with no link in their paths.
pub fn user_folders() -> io::Result<Vec<PathBuf>> {
    let find = |name| {
        let mut text = [0_u8; libc::PATH_MAX as usize];
        // SAFETY: the length is that of the buffer.
        if unsafe { libc::confstr(name, text.as_mut_ptr().cast(), text.len()) } == 0 {
            return Err(io::Error::last_os_error());
        }
        as_path(CStr::from_bytes_until_nul(&text).map_err(io::Error::other)?.to_bytes()).canonicalize()
    };
    [libc::_CS_DARWIN_USER_TEMP_DIR, libc::_CS_DARWIN_USER_CACHE_DIR].into_iter().map(find).collect()
}

/// As the file system spells it.
pub fn path_of(file: impl AsFd) -> io::Result<PathBuf> {
    Ok(as_path(rustix::fs::getpath(file)?.as_bytes()).to_owned())
}

/// A copy-on-write copy of a file, or of a whole folder.
pub fn clone(from: &Path, to: &Path) -> io::Result<()> {
    let [from, to] = [from, to].map(|path| CString::new(path.as_os_str().as_encoded_bytes()));
    let (from, to) = (from?, to?);
    // SAFETY: both strings end in a NUL.
    checked(unsafe { libc::clonefile(from.as_ptr(), to.as_ptr(), 0) }.into()).map(drop)
}

/// Asks launchd for the way to a Mach service, and sends the service nothing.
pub fn look_up_service(name: &[u8]) -> io::Result<()> {
    // launchd's type for a name is an array of this size.
    let mut padded = [0_u8; 128];
    io::Write::write_all(&mut &mut padded[..127], name)?;
    let mut service = 0;
    // SAFETY: the name ends in a NUL, and the port is set before `main` runs.
    match unsafe { bootstrap_look_up(bootstrap_port, padded.as_ptr().cast(), &raw mut service) } {
        0 => Ok(()),
        status => Err(io::Error::other(format!("launchd answered with status {status}"))),
    }
}

/// `F_FULLFSYNC` or `F_BARRIERFSYNC`. Where the file system has neither, as a shared one may not, `fsync` is all there is.
pub fn command_drive(file: impl AsFd, command: c_int) -> io::Result<()> {
    // SAFETY: neither command takes an argument.
    match checked(unsafe { libc::fcntl(file.as_fd().as_raw_fd(), command) }.into()) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY | libc::EINVAL)) => Ok(()),
        done => done.map(drop),
    }
}

/// Such as `apfs` or `msdos`.
pub fn file_system_name(found: &rustix::fs::StatFs) -> Vec<u8> {
    found.f_fstypename.iter().map(|letter| *letter as u8).take_while(|letter| *letter != 0).collect()
}
