//! Turns signals into bytes on a socket, so that one `poll` can wait for them and for input, or defers them.
#![allow(unsafe_code, reason = "signal handling has no safe interface")]

mod deferral;
#[cfg(target_os = "linux")]
mod remote;

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

pub use deferral::{defer, wait_for_deferrals};
#[cfg(target_os = "linux")]
pub use remote::RemoteSignals;
use rustix::process::Signal;

static WRITER: AtomicI32 = AtomicI32::new(-1);

extern "C" fn note(signal: libc::c_int) {
    #[cfg(target_os = "linux")]
    use libc::__errno_location as errno;
    #[cfg(target_os = "macos")]
    use libc::__error as errno;

    let byte = signal as u8;
    // SAFETY: `write` is async-signal-safe, its descriptor is never closed, and `byte` outlives the call.
    // `errno` points at this thread's own variable, which the interrupted code must find unchanged.
    unsafe {
        let saved = *errno();
        libc::write(WRITER.load(Ordering::Relaxed), (&raw const byte).cast(), 1);
        *errno() = saved;
    }
}

/// What a signal does.
fn action(signal: Signal) -> io::Result<libc::sighandler_t> {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills in the old one.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        super::errors::checked(libc::sigaction(signal.as_raw(), std::ptr::null(), &mut old).into())?;
        Ok(old.sa_sigaction)
    }
}

/// Sets what a signal does, and gives what it did before.
fn set_action(signal: Signal, handler: libc::sighandler_t) -> io::Result<libc::sighandler_t> {
    // SAFETY: all zeros is a valid `sigaction`, both pointers are to live values, and every caller's
    // handler is async-signal-safe, one of the two constants, or what this function gave it.
    unsafe {
        let (mut new, mut old): (libc::sigaction, libc::sigaction) = (std::mem::zeroed(), std::mem::zeroed());
        (new.sa_sigaction, new.sa_flags) = (handler, libc::SA_RESTART);
        super::errors::checked(libc::sigaction(signal.as_raw(), &new, &mut old).into())?;
        Ok(old.sa_sigaction)
    }
}

fn with_action<T>(signal: Signal, handler: libc::sighandler_t, act: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let before = set_action(signal, handler)?;
    let result = act();
    set_action(signal, before)?;
    result
}

/// Runs `act` with a signal ignored.
pub fn ignoring<T>(signal: Signal, act: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    with_action(signal, libc::SIG_IGN, act)
}

/// Sends a signal to this thread, which has dealt with it by the time that this returns.
pub fn raise(signal: Signal) -> io::Result<()> {
    // SAFETY: `raise` touches no memory.
    super::errors::checked(unsafe { libc::raise(signal.as_raw()) }.into()).map(drop)
}

/// Stops this process as Ctrl-Z would, and returns once it is continued.
pub fn suspend() -> io::Result<()> {
    with_action(Signal::TSTP, libc::SIG_DFL, || raise(Signal::TSTP))
}

/// The signals that have arrived. A process has one of these.
pub struct Signals(&'static UnixStream);

impl Signals {
    /// A signal that the parent had ignored, as `nohup` does, stays ignored.
    pub fn catch(signals: &[Signal]) -> io::Result<Self> {
        let caught = Self(Self::reader()?);
        // What came for an earlier one is no news.
        while !caught.take().is_empty() {}
        for &signal in signals {
            if set_action(signal, note as *const () as libc::sighandler_t)? == libc::SIG_IGN && signal != Signal::CHILD
            {
                set_action(signal, libc::SIG_IGN)?;
            }
        }
        Ok(caught)
    }

    /// The socket is made once, and is never closed, since a handler may write to it at any time.
    fn reader() -> io::Result<&'static UnixStream> {
        static READER: OnceLock<UnixStream> = OnceLock::new();
        if let Some(reader) = READER.get() {
            return Ok(reader);
        }
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(READER.get_or_init(|| {
            WRITER.store(writer.into_raw_fd(), Ordering::Relaxed);
            reader
        }))
    }

    /// Gives those of `signals` that were caught their usual effect again.
    pub fn release(&self, signals: &[Signal]) -> io::Result<()> {
        for &signal in signals {
            if action(signal)? != libc::SIG_IGN {
                set_action(signal, libc::SIG_DFL)?;
            }
        }
        Ok(())
    }

    pub fn take(&self) -> Vec<Signal> {
        let mut bytes = [0; 64];
        let count = { self.0 }.read(&mut bytes).unwrap_or(0);
        bytes[..count].iter().filter_map(|byte| Signal::from_named_raw((*byte).into())).collect()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
