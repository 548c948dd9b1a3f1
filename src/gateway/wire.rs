//! What passes over a cell's socket: one message and one response for each connection.
//!
//! A frame is `ZTAC`, the version and the body's length as big-endian 32-bit numbers, and a JSON body.

use std::io::{Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::mcp::McpRequest;
use crate::base::{Bytes, Result};
use crate::broker::{Submission, Ticket};
use crate::git::external::DriverCall;
use crate::git::operation::GitSubmission;
use crate::git::remote::lfs::Order;
use crate::git::remote::{IpFamily, Wanted};
use crate::git::status::Inquiry;

const MAGIC: [u8; 4] = *b"ZTAC";
const VERSION: u32 = 1;
pub const HEADER_BYTES: usize = 12;
/// The longest body that a broker takes.
pub const MAX_BYTES: usize = 128 << 20;

/// It has no field for who is asking: the socket says that.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Message {
    Submit {
        /// Chooses among the repositories that the broker guards.
        git_dir: Bytes,
        operation: Box<GitSubmission>,
        /// For the call's fence.
        files: Vec<(Bytes, Bytes)>,
    },
    /// A call of any other tool.
    Tool(Submission),
    /// For one of the policy's MCP servers.
    Mcp(McpRequest),
    Poll(Ticket),
    /// Where a `git status` has to look.
    Inquire(Inquiry),
    /// As `Poll`, for a client that has only the id.
    Find(String),
    /// A shell line to judge.
    Check(crate::shell_guard::Inquiry),
    /// The name of a command that a shell did not find.
    Missing(Bytes),
    /// Which filters and merge drivers are enabled.
    Drivers,
    /// For a read that needs one of them.
    RunDriver {
        git_dir: Bytes,
        call: Box<DriverCall>,
    },
    /// These three serve a repository of the cell's own, such as a clone.
    Refs(Bytes, IpFamily),
    Download(Bytes, Wanted),
    Lfs(Order),
}

pub fn frame(value: &impl Serialize) -> Result<Vec<u8>> {
    let body = serde_json::to_vec(value)?;
    let length = u32::try_from(body.len()).map_err(|_| fatal!("the message is too large to send"))?;
    Ok(cat!(MAGIC, VERSION.to_be_bytes(), length.to_be_bytes(), body).into())
}

/// The length of the body that follows.
pub fn body_length(header: [u8; HEADER_BYTES]) -> Result<usize> {
    let [m0, m1, m2, m3, v0, v1, v2, v3, length @ ..] = header;
    match u32::from_be_bytes([v0, v1, v2, v3]) {
        _ if [m0, m1, m2, m3] != MAGIC => Err(fatal!("that is not a ztac-git message")),
        VERSION => Ok(u32::from_be_bytes(length) as usize),
        other => Err(fatal!("the message has version {other}, and this release speaks {VERSION}")
            .hint("use ztac and ztac-git from the same release")),
    }
}

pub fn check_length(length: usize) -> Result {
    if length > MAX_BYTES {
        return Err(fatal!("the request is larger than the {} MiB that a broker takes", MAX_BYTES >> 20)
            .hint("split the input into smaller parts"));
    }
    Ok(())
}

pub fn send(mut to: impl Write, value: &impl Serialize) -> Result {
    let frame = frame(value)?;
    check_length(frame.len() - HEADER_BYTES)?;
    Ok(to.write_all(&frame)?)
}

pub fn receive<T: DeserializeOwned>(mut from: impl Read) -> Result<T> {
    let mut header = [0; HEADER_BYTES];
    from.read_exact(&mut header)?;
    let length = body_length(header)?;
    // The length is only the sender's word.
    let mut body = Vec::with_capacity(length.min(64 << 10));
    from.take(length as u64).read_to_end(&mut body)?;
    Ok(serde_json::from_slice(&body)?)
}
