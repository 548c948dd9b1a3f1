//! Passes open descriptors to another process, over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};

/// Room for the most that are sent at once.
const SPACE: usize = rustix::cmsg_space!(ScmRights(4));

pub fn send(socket: impl AsFd, handed: impl AsFd) -> io::Result<()> {
    send_all(socket, [handed.as_fd()])
}

pub fn receive(socket: impl AsFd) -> io::Result<OwnedFd> {
    receive_all(socket).map(|[handed]| handed)
}

pub fn send_all<const N: usize>(socket: impl AsFd, handed: [BorrowedFd<'_>; N]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&handed));
    #[cfg(target_os = "linux")]
    let flags = SendFlags::NOSIGNAL;
    #[cfg(not(target_os = "linux"))]
    let flags = SendFlags::empty();
    retry_on_intr(|| sendmsg(&socket, &[IoSlice::new(&[0])], &mut control, flags))?;
    Ok(())
}

/// Fails unless exactly so many were sent.
pub fn receive_all<const N: usize>(socket: impl AsFd) -> io::Result<[OwnedFd; N]> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    retry_on_intr(|| recvmsg(&socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags))?;
    let mut handed = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(all) = message {
            handed.extend(all);
        }
    }
    handed.iter().try_for_each(|one| fcntl_setfd(one, FdFlags::CLOEXEC))?;
    handed.try_into().map_err(|_| io::ErrorKind::UnexpectedEof.into())
}
