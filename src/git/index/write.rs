//! Writes the index as it goes, in version 2, or 3 if an entry's flags need that.

use std::io::Write;
use std::sync::mpsc;

use super::checksum::Checksum;
use super::file::{ASSUME_UNCHANGED, EXTENDED, INTENT_TO_ADD, LONGEST_LENGTH, RESOLVE_UNDO, SKIP_WORKTREE, padding};
use super::{Entry, Index};
use crate::base::Result;
use crate::git::objects::HashKind;
use crate::sys::parallel;

const CHUNK_BYTES: usize = 1 << 17;
const CHUNKS_AHEAD: usize = 4;
/// From this many entries on, one thread encodes while another hashes and writes.
const ENCODE_BESIDE_FROM: usize = 8192;

fn bit(is_set: bool, bit: u16) -> u16 {
    if is_set { bit } else { 0 }
}

fn more_flags(entry: &Entry) -> u16 {
    bit(entry.flags.skip_worktree, SKIP_WORKTREE) | bit(entry.flags.intent_to_add, INTENT_TO_ADD)
}

impl Entry {
    /// Its stage and flags as they are stored, with the further flags in the upper half.
    pub fn flag_bits(&self) -> u32 {
        let more = more_flags(self);
        let stage = u16::from(self.stage & 3) << 12;
        let flags = bit(self.flags.assume_unchanged, ASSUME_UNCHANGED) | bit(more != 0, EXTENDED) | stage;
        (u32::from(more) << 16) | u32::from(flags)
    }
}

fn encode(entry: &Entry, bytes: &mut Vec<u8>) {
    let [changed, changed_ns, modified, modified_ns, device, inode, user, group, size] = entry.stat.0;
    let fields = [changed, changed_ns, modified, modified_ns, device, inode, entry.mode.bits(), user, group, size];
    let more = more_flags(entry);
    let flags = entry.flag_bits() as u16 | entry.path.len().min(LONGEST_LENGTH) as u16;
    let start = bytes.len();
    bytes.extend_from_slice(fields.map(u32::to_be_bytes).as_flattened());
    bytes.extend_from_slice(entry.id.as_slice());
    bytes.extend_from_slice(&flags.to_be_bytes());
    if more != 0 {
        bytes.extend_from_slice(&more.to_be_bytes());
    }
    bytes.extend_from_slice(&entry.path);
    bytes.resize(bytes.len() + padding(bytes.len() - start), 0);
}

impl Index {
    pub fn write_to(&self, hash: HashKind, out: &mut dyn Write) -> Result {
        let mut checksum = Checksum::new(hash);
        let mut take = |chunk: Vec<u8>| {
            checksum.update(&chunk);
            Ok(out.write_all(&chunk)?)
        };
        if self.entries().len() < ENCODE_BESIDE_FROM {
            self.encode(&mut take)?;
        } else {
            std::thread::scope(|scope| {
                let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
                let send = move || self.encode(&mut |chunk| sender.send(chunk).map_err(|_| fatal!("nobody writes it")));
                let encoder = std::thread::Builder::new().spawn_scoped(scope, send)?;
                chunks.into_iter().try_for_each(take).and(parallel::joined(encoder))
            })?;
        }
        Ok(out.write_all(&checksum.finish())?)
    }

    /// Gives `take` all of the file but its checksum, in chunks.
    fn encode(&self, take: &mut dyn FnMut(Vec<u8>) -> Result) -> Result {
        let (entries, mut bytes) = (self.entries(), Vec::new());
        let version: u32 = if entries.iter().any(|entry| more_flags(entry) != 0) { 3 } else { 2 };
        put!(bytes, "DIRC", version.to_be_bytes(), (entries.len() as u32).to_be_bytes())?;
        for entry in entries {
            encode(entry, &mut bytes);
            if bytes.len() >= CHUNK_BYTES {
                take(std::mem::replace(&mut bytes, Vec::with_capacity(2 * CHUNK_BYTES)))?;
            }
        }
        if let Some(trees) = &self.trees {
            trees.write_to(&mut bytes)?;
        }
        if !self.resolved.is_empty() {
            let body = self.resolved_bytes();
            put!(bytes, RESOLVE_UNDO, (body.len() as u32).to_be_bytes(), body)?;
        }
        take(bytes)
    }

    pub fn to_bytes(&self, hash: HashKind) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write_to(hash, &mut bytes).map(|()| bytes)
    }

    fn resolved_bytes(&self) -> Vec<u8> {
        let mut body = Vec::new();
        for (path, entries) in &self.resolved {
            let mode = |stage| entries.iter().find(|entry| entry.stage == stage).map_or(0, |entry| entry.mode.bits());
            body.extend(cat!(path, format!("\0{:o}\0{:o}\0{:o}\0", mode(1), mode(2), mode(3))).iter());
            body.extend(entries.iter().flat_map(|entry| entry.id.as_slice()));
        }
        body
    }
}
