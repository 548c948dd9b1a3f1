//! The key holder's end of a transfer: it connects, logs in, and passes the bytes on.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use serde::Serialize;

use super::protocol::Channel;
use super::relay::{News, ReadFailure, Step, Task, TransferJob};
use super::{Access, Address, Service, http, lfs, ssh};
use crate::base::Result;
use crate::git::lfs::Pointer;
use crate::key_holder::Line;

const CHUNK_BYTES: usize = 128 << 10;

/// Sends the broker what is written to it.
struct Downloaded<'a>(&'a Line);

impl Write for Downloaded<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.0.send(&News::Data(data.len() as u64)).map_err(|why| io::Error::other(why.to_string()))?;
        self.0.bytes().write_all(data).map(|()| data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn conclude(line: &Line, outcome: &impl Serialize) -> Result {
    line.send(&News::Done)?;
    line.send(outcome)
}

pub fn serve(job: &TransferJob, access: &Access<'_>, line: &Line) -> Result {
    // If the broker has gone, the next message that matters shows it.
    let progress = |bytes| _ = line.send(&News::Progress(bytes));
    let access = &Access { progress: &progress, ..access.clone() };
    match &job.task {
        Task::Connect { url, service, family } => {
            match connect(&Access { family: *family, ..access.clone() }, url, *service) {
                Ok(mut channel) => conclude(line, &Result::<()>::Ok(())).and_then(|()| relay(&mut *channel, line)),
                Err(error) => conclude(line, &Result::<()>::Err(error)),
            }
        }
        Task::DownloadLfs(order) => {
            let mut out = BufWriter::with_capacity(CHUNK_BYTES, Downloaded(line));
            let delivery = lfs::download_from_server(access, order, &mut out);
            out.flush()?;
            conclude(line, &delivery)
        }
        Task::UploadLfs { upload, reference } => {
            let file_of = |pointer: Pointer| -> Result<Option<File>> {
                line.send(&News::Wants(pointer))?;
                if line.receive()? { line.take().map(Some) } else { Ok(None) }
            };
            conclude(line, &lfs::upload_to_server(access, upload, reference.as_ref(), &file_of))
        }
    }
}

fn connect<'a>(access: &'a Access<'a>, url: &[u8], service: Service) -> Result<Box<dyn Channel + 'a>> {
    // Version 2 has no push. A server that doesn't know it answers in version 0.
    let version = access.owner.setting("protocol.version")?;
    let offers_v2 = service == Service::Fetch && version.is_none_or(|version| version == "2");
    match Address::parse(url)? {
        Address::Http(url) => Ok(Box::new(http::Http::open(access, &url, service, offers_v2)?)),
        Address::Ssh(url) => Ok(Box::new(ssh::Ssh::open(access, &url, service.program(), "", offers_v2)?)),
        Address::Local(_) => Err(fatal!("a folder is not reached over a connection")),
    }
}

/// It ends with an error, once the broker drops the line.
fn relay(channel: &mut dyn Channel, line: &Line) -> Result {
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        match line.receive()? {
            Step::Read => {
                let outcome = match channel.read(&mut chunk) {
                    Ok(length) => Ok(Downloaded(line).write_all(&chunk[..length])?),
                    Err(why) if why.kind() == io::ErrorKind::UnexpectedEof => Err(ReadFailure::HungUp),
                    Err(why) => Err(ReadFailure::Other(why.to_string())),
                };
                conclude(line, &outcome)?;
            }
            Step::Send => conclude(line, &(channel.send(line.take()?), channel.was_turned_away()))?,
            Step::HangUp => {
                channel.hang_up();
                conclude(line, &())?;
            }
        }
    }
}
