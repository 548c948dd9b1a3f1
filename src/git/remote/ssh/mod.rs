//! Git over SSH, with the operator's agent, key files, `~/.ssh/config` and strict host keys.

mod command_line;
mod config;
mod connect;
mod known_hosts;
mod route;

use std::fs::File;
use std::io::{self, Read};

use bstr::{BString, ByteSlice};
use gix_url::Url;
use russh::ChannelMsg;
use russh::client::Msg;
use tokio::runtime::Runtime;

pub use command_line::CommandLine;

use super::Access;
use super::protocol::{Channel, OFFER_V2};
use crate::base::{Context, Error, Result};
use crate::git::quote;
use connect::{Connection, connect};
use route::Route;

fn failure(error: impl std::fmt::Display) -> Error {
    fatal!("SSH failed: {error}").hint("check that `ssh` can reach the host, and try again")
}

pub struct Ssh<'a> {
    access: &'a Access<'a>,
    channel: russh::Channel<Msg>,
    /// To each jump host, and to the remote. The channel lasts as long as they do.
    _connections: Vec<Connection>,
    runtime: Runtime,
    unread: io::Cursor<Vec<u8>>,
    /// What the other side wrote to its standard error.
    complaint: BString,
}

fn within<T>(runtime: &Runtime, access: &Access<'_>, work: impl Future<Output = T>) -> io::Result<T> {
    let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "the server has gone silent");
    runtime.block_on(async { tokio::time::timeout(access.patience, work).await }).map_err(silent)
}

impl<'a> Ssh<'a> {
    /// Starts `program` there, with the repository's path and then `more`.
    pub fn open(access: &'a Access<'a>, url: &Url, program: &str, more: &str, offers_v2: bool) -> Result<Self> {
        let route = Route::to(access, url)?;
        let path = url.path.strip_prefix(b"/").filter(|rest| rest.starts_with(b"~")).unwrap_or(&url.path);
        if path.starts_with(b"-") {
            return Err(fatal!("the repository's path would be taken for an option"));
        }
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().context(|| "cannot start SSH")?;
        let (connections, channel) = within(&runtime, access, async {
            let mut connections = Vec::new();
            for jump in &route.jumps {
                let connection = connect(jump, connections.last(), access.family).await;
                connections.push(connection.context(|| format!("cannot pass the jump host {}", jump.host))?);
            }
            let connection = connect(&route.destination, connections.last(), access.family).await?;
            let channel = connection.channel_open_session().await.map_err(failure)?;
            connections.push(connection);
            if offers_v2 {
                channel.set_env(false, "GIT_PROTOCOL", OFFER_V2).await.map_err(failure)?;
            }
            channel.exec(true, cat!(program, " ", quote::shell(path), more)).await.map_err(failure)?;
            Ok::<_, Error>((connections, channel))
        })??;
        Ok(Self {
            access,
            channel,
            _connections: connections,
            runtime,
            unread: io::Cursor::default(),
            complaint: BString::default(),
        })
    }
}

/// The host's real name, and what its `git-lfs-authenticate` prints, unless it has none.
pub fn authenticate_lfs(access: &Access<'_>, url: &Url, operation: &str) -> Result<(String, Option<Vec<u8>>)> {
    const PROGRAM: &str = "git-lfs-authenticate";
    let (host, mut reply) = (Route::to(access, url)?.destination.host, Vec::new());
    let ssh = Ssh::open(access, url, PROGRAM, &format!(" {operation}"), false)?;
    match ssh.take(super::batch::MAX_REPLY_BYTES + 1).read_to_end(&mut reply) {
        // It may warn and yet answer.
        Err(error) if reply.is_empty() => {
            let said = error.to_string();
            if said.contains(PROGRAM) && said.contains("not found") {
                Ok((host, None))
            } else {
                Err(fatal!("{PROGRAM}: {said}"))
            }
        }
        _ => Ok((host, Some(reply))),
    }
}

impl Read for Ssh<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.unread.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            match within(&self.runtime, self.access, self.channel.wait())? {
                Some(ChannelMsg::Data { data }) => self.unread = io::Cursor::new(data.to_vec()),
                Some(ChannelMsg::ExtendedData { data, .. }) if self.complaint.len() < 1 << 16 => {
                    self.complaint.extend_from_slice(&data)
                }
                Some(ChannelMsg::ExtendedData { .. } | ChannelMsg::Close | ChannelMsg::Failure) | None => {
                    return if self.complaint.is_empty() {
                        Ok(0)
                    } else {
                        Err(io::Error::other(self.complaint.trim_ascii().to_str_lossy()))
                    };
                }
                Some(_) => {}
            }
        }
    }
}

impl Channel for Ssh<'_> {
    fn send(&mut self, request: File) -> Result {
        let mut request = super::Counted { from: request, bytes: 0, progress: self.access.progress };
        loop {
            let mut chunk = Vec::new();
            if request.by_ref().take(1 << 16).read_to_end(&mut chunk)? == 0 {
                return within(&self.runtime, self.access, self.channel.eof())?.map_err(failure);
            }
            within(&self.runtime, self.access, self.channel.data_bytes(chunk))?.map_err(failure)?;
        }
    }

    fn hang_up(&mut self) {
        // Without a flush packet, the server would log that its client vanished.
        if within(&self.runtime, self.access, self.channel.data_bytes(&b"0000"[..])).is_ok() {
            let _ = self.read(&mut [0]);
        }
    }
}
