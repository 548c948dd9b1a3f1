//! Lets the other end of a socket signal this process, where the kernel wouldn't let it do that itself.

use std::io;
use std::marker::PhantomData;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::process::Signal;

use super::set_action;
use crate::sys::errors::checked;

static LINE: AtomicI32 = AtomicI32::new(-1);

extern "C" fn on_input(_: libc::c_int) {
    let (line, mut byte) = (LINE.load(Ordering::Relaxed), 0_u8);
    if line < 0 {
        return;
    }
    // SAFETY: each call is async-signal-safe, and `byte` has room for what is read. `errno` is this thread's own
    // variable, which the interrupted code must find unchanged.
    unsafe {
        let saved = *libc::__errno_location();
        loop {
            match libc::recv(line, (&raw mut byte).cast(), 1, libc::MSG_DONTWAIT) {
                1 => libc::kill(libc::getpid(), byte.into()),
                -1 if *libc::__errno_location() == libc::EAGAIN => break,
                _ => libc::kill(libc::getpid(), libc::SIGKILL),
            };
        }
        *libc::__errno_location() = saved;
    }
}

/// While there is one, each byte that arrives is raised as a signal, and the process is killed if the other end closes.
#[must_use]
pub struct RemoteSignals<'a>(PhantomData<&'a UnixStream>);

impl<'a> RemoteSignals<'a> {
    /// Comes once, before the first.
    pub fn prepare() -> io::Result<()> {
        set_action(Signal::IO, on_input as *const () as libc::sighandler_t).map(drop)
    }

    pub fn listen(line: &'a UnixStream) -> io::Result<Self> {
        LINE.store(line.as_raw_fd(), Ordering::Relaxed);
        let listening = Self(PhantomData);
        // SAFETY: both calls take only numbers, and the descriptor is open.
        unsafe {
            checked(libc::fcntl(line.as_raw_fd(), libc::F_SETOWN, libc::getpid()).into())?;
            checked(libc::fcntl(line.as_raw_fd(), libc::F_SETFL, libc::O_ASYNC).into())?;
        }
        // For what has arrived already.
        on_input(0);
        Ok(listening)
    }
}

impl Drop for RemoteSignals<'_> {
    fn drop(&mut self) {
        LINE.store(-1, Ordering::Relaxed);
    }
}
