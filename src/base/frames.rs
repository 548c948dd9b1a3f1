//! Messages between this product's processes.
//!
//! A frame is `ZTAC`, the version and the body's length as big-endian 32-bit numbers, and a JSON body.

use std::io::{Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Result;

const MAGIC: [u8; 4] = *b"ZTAC";
const VERSION: u32 = 1;
pub const HEADER_BYTES: usize = 12;
/// The longest body that a broker takes.
pub const MAX_BYTES: usize = 128 << 20;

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
