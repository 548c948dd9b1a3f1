//! The broker's end of a transfer that the key holder makes. [`super::relay_inside`] is the other.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::lfs::{Order, Upload};
use super::protocol::Channel;
use super::{IpFamily, Service, Transfers};
use crate::base::{Bytes, Result};
use crate::git::lfs::Pointer;
use crate::git::repo::Location;
use crate::key_holder::{self, Line};
use crate::policy::Source;

/// For whom a connection is made. The key holder reads the policy itself, so a token goes only to the host that that names.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub policy: Source,
    /// A cell's LFS transfers reach only the hosts that the operator lists.
    pub for_cell: bool,
    /// The repository that asks, which can select some of the owner's settings.
    pub from: Option<Location>,
}

#[derive(Serialize, Deserialize)]
pub struct TransferJob {
    pub terms: Terms,
    pub(super) task: Task,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Task {
    /// [`Step`]s follow.
    Connect {
        url: Bytes,
        service: Service,
        family: IpFamily,
    },
    DownloadLfs(Order),
    UploadLfs {
        upload: Upload,
        reference: Option<Bytes>,
    },
}

/// What the broker asks of a connection.
#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    Read,
    /// The request's file follows.
    Send,
    HangUp,
}

/// What the key holder says while it is at work.
#[derive(Serialize, Deserialize)]
pub(super) enum News {
    Progress(u64),
    /// This many raw bytes follow.
    Data(u64),
    /// The answer is whether the file follows.
    Wants(Pointer),
    /// The outcome follows.
    Done,
}

/// How a read failed.
#[derive(Serialize, Deserialize)]
pub(super) enum ReadFailure {
    HungUp,
    Other(String),
}

type Files<'a> = &'a dyn Fn(Pointer) -> Result<Option<File>>;

/// A conversation with the key holder.
pub(super) struct Relay<'a> {
    line: Line,
    progress: &'a dyn Fn(u64),
}

impl<'a> Relay<'a> {
    pub fn begin(transfers: &Transfers<'a>, task: Task) -> Result<Self> {
        let line = key_holder::open("transfer", &TransferJob { terms: transfers.terms.clone(), task })?;
        line.outcome().map(|()| Self { line, progress: transfers.progress })
    }

    /// Writes what is downloaded to `out`, and hands over `files`, until there is an outcome.
    pub fn follow<T: DeserializeOwned>(&self, out: &mut dyn Write, files: Files<'_>) -> Result<T> {
        // It stays open until the key holder has said something more.
        let mut _handed = None;
        loop {
            match self.line.receive()? {
                News::Progress(bytes) => (self.progress)(bytes),
                News::Data(length) => _ = io::copy(&mut self.line.bytes().take(length), out)?,
                News::Wants(pointer) => {
                    let file = files(pointer)?;
                    self.line.send(&file.is_some())?;
                    file.iter().try_for_each(|file| self.line.hand(file))?;
                    _handed = file;
                }
                News::Done => return self.line.receive(),
            }
        }
    }
}

pub(super) fn no_files(_: Pointer) -> Result<Option<File>> {
    Ok(None)
}

/// A connection to a Git server.
pub(super) struct Relayed<'a> {
    relay: Relay<'a>,
    unread: Cursor<Vec<u8>>,
    turned_away: bool,
}

impl<'a> Relayed<'a> {
    pub fn open(transfers: &Transfers<'a>, url: &[u8], service: Service, family: IpFamily) -> Result<Self> {
        let relay = Relay::begin(transfers, Task::Connect { url: url.into(), service, family })?;
        relay.follow::<Result>(&mut io::sink(), &no_files)??;
        Ok(Self { relay, unread: Cursor::default(), turned_away: false })
    }

    fn step<T: DeserializeOwned>(&mut self, step: &Step, request: Option<&File>) -> Result<T> {
        self.relay.line.send(step)?;
        request.iter().try_for_each(|file| self.relay.line.hand(file))?;
        self.unread.set_position(0);
        self.unread.get_mut().clear();
        self.relay.follow(self.unread.get_mut(), &no_files)
    }
}

impl Read for Relayed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 {
            match self.step(&Step::Read, None).map_err(|why| io::Error::other(why.to_string()))? {
                Ok(()) => {}
                Err(ReadFailure::HungUp) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Err(ReadFailure::Other(why)) => return Err(io::Error::other(why)),
            }
        }
        self.unread.read(buffer)
    }
}

impl Channel for Relayed<'_> {
    fn send(&mut self, request: File) -> Result {
        let outcome;
        (outcome, self.turned_away) = self.step::<(Result, bool)>(&Step::Send, Some(&request))?;
        outcome
    }

    fn was_turned_away(&self) -> bool {
        self.turned_away
    }

    fn hang_up(&mut self) {
        let _ = self.step::<()>(&Step::HangUp, None);
    }
}
