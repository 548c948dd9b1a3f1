//! One conversation with the key holder, from either end. It has no buffer, so descriptors can pass between messages.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::{Error, Result, frames};
use crate::sys::handover;

/// It is a socket, but a confined thread may use only a file's calls.
pub struct Line(File);

impl From<OwnedFd> for Line {
    fn from(socket: OwnedFd) -> Self {
        Self(socket.into())
    }
}

impl From<UnixStream> for Line {
    fn from(socket: UnixStream) -> Self {
        OwnedFd::from(socket).into()
    }
}

pub(super) fn broken(why: impl std::fmt::Display) -> Error {
    fatal!("the process that holds the keys did not answer: {why}").hint("run the command again")
}

impl Line {
    pub fn send(&self, message: &impl Serialize) -> Result {
        frames::send(&self.0, message).map_err(broken)
    }

    pub fn receive<T: DeserializeOwned>(&self) -> Result<T> {
        frames::receive(&self.0).map_err(broken)
    }

    /// Receives a `Result<T>`.
    pub fn outcome<T: DeserializeOwned>(&self) -> Result<T> {
        self.receive::<Result<T>>()?
    }

    /// Tells the other end whether a conversation's first step has gone well, and gives what that made.
    pub fn report<T>(&self, outcome: Result<T>) -> Result<T> {
        self.send(&outcome.as_ref().map(drop))?;
        outcome
    }

    /// The caller keeps it open until the other end has answered.
    pub fn hand(&self, descriptor: impl AsFd) -> Result {
        handover::send(&self.0, descriptor).map_err(broken)
    }

    pub fn take<T: From<OwnedFd>>(&self) -> Result<T> {
        handover::receive(&self.0).map(T::from).map_err(broken)
    }

    /// For the raw bytes that a message announces.
    pub fn bytes(&self) -> &File {
        &self.0
    }

    pub fn into_socket(self) -> UnixStream {
        OwnedFd::from(self.0).into()
    }
}
