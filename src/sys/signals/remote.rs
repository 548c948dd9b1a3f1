//! Lets the other end of a socket signal this process, where the kernel wouldn't let it do that itself.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::process::Signal;

use super::set_action;
use crate::sys::errors::checked;

static LINE: AtomicI32 = AtomicI32::new(-1);

extern "C" fn on_input(_: libc::c_int) {
    let mut byte = 0_u8;
    // SAFETY: each call is async-signal-safe, and `byte` has room for what is read. `errno` is this thread's own
    // variable, which the interrupted code must find unchanged.
    unsafe {
        let saved = *libc::__errno_location();
        loop {
            match libc::recv(LINE.load(Ordering::Relaxed), (&raw mut byte).cast(), 1, libc::MSG_DONTWAIT) {
                1 => libc::kill(libc::getpid(), byte.into()),
                -1 if *libc::__errno_location() == libc::EAGAIN => break,
                _ => libc::kill(libc::getpid(), libc::SIGKILL),
            };
        }
        *libc::__errno_location() = saved;
    }
}

/// From now on, each byte that arrives is raised as a signal, and the process is killed when the other end closes.
/// The caller keeps `line` open until it exits.
pub fn raise_those_from(line: &UnixStream) -> io::Result<()> {
    LINE.store(line.as_raw_fd(), Ordering::Relaxed);
    set_action(Signal::IO, on_input as *const () as libc::sighandler_t)?;
    // SAFETY: both calls take only numbers, and the descriptor is open.
    unsafe {
        checked(libc::fcntl(line.as_raw_fd(), libc::F_SETOWN, libc::getpid()).into())?;
        checked(libc::fcntl(line.as_raw_fd(), libc::F_SETFL, libc::O_ASYNC).into())?;
    }
    // For what has arrived already.
    on_input(0);
    Ok(())
}
