//! Reads the index. The usual form is streamed straight into entries, which halves the time and the memory.
//! gitoxide reads the other forms, and says what is wrong with a damaged file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bstr::{BString, ByteSlice};
use gix_index::entry::Flags as Bits;

use super::checksum::Checksum;
use super::{Entry, Flags, Index, Stat};
use crate::base::{Error, Result};
use crate::git::objects::HashKind;
use crate::git::{Mode, ObjectId};
use crate::sys::{self, Meta, parallel};

pub(super) const RESOLVE_UNDO: &[u8] = b"REUC";
/// In an entry's flags, beside its stage and its path's length.
pub(super) const ASSUME_UNCHANGED: u16 = 1 << 15;
pub(super) const EXTENDED: u16 = 1 << 14;
pub(super) const LONGEST_LENGTH: usize = 0xfff;
/// In the further flags of an extended entry.
pub(super) const SKIP_WORKTREE: u16 = 1 << 14;
pub(super) const INTENT_TO_ADD: u16 = 1 << 13;

const STAT_BYTES: usize = 40;
const CHUNK_BYTES: usize = 1 << 16;
const ALLOCATION_LIMIT: Option<usize> = Some(1 << 32);
/// A smaller file is hashed sooner than a thread starts.
const HASH_BESIDE_FROM: u64 = 256 << 10;

/// How many NULs end an entry of this length.
pub(super) fn padding(length: usize) -> usize {
    8 - length % 8
}

fn take<const N: usize>(from: &mut impl Read) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).ok().map(|()| bytes)
}

/// The entry that `bytes` begin with, and its length.
fn parse_entry(bytes: &[u8], hash: HashKind) -> Option<(Entry, usize)> {
    let (fields, rest) = bytes.split_first_chunk::<STAT_BYTES>()?;
    let field = |at: usize| u32::from_be_bytes(fields.as_chunks().0[at]);
    let (id, rest) = rest.split_at_checked(hash.len_in_bytes())?;
    let number = |bytes| <[u8]>::split_first_chunk(bytes).map(|(number, rest)| (u16::from_be_bytes(*number), rest));
    let (flags, rest) = number(rest)?;
    let (more, rest) = if flags & EXTENDED == 0 { (0, rest) } else { number(rest)? };
    let length = match usize::from(flags) & LONGEST_LENGTH {
        LONGEST_LENGTH => rest.find_byte(0)?,
        length => length,
    };
    let end = bytes.len() - rest.len() + length;
    if length == 0 || more & !(SKIP_WORKTREE | INTENT_TO_ADD) != 0 || end + padding(end) > bytes.len() {
        return None;
    }
    let entry = Entry {
        path: rest[..length].into(),
        stage: (flags >> 12) as u8 & 3,
        mode: Mode::from_bits(field(6)).filter(|mode| *mode != Mode::Tree)?,
        id: ObjectId::try_from(id).ok()?,
        flags: Flags {
            assume_unchanged: flags & ASSUME_UNCHANGED != 0,
            skip_worktree: more & SKIP_WORKTREE != 0,
            intent_to_add: more & INTENT_TO_ADD != 0,
        },
        stat: Stat([field(0), field(1), field(2), field(3), field(4), field(5), field(7), field(8), field(9)]),
    };
    Some((entry, end + padding(end)))
}

/// Whether the first `length` bytes have the hash that follows them. With `index.skipHash` that is null.
fn has_its_hash(file: &File, length: u64, hash: HashKind) -> Option<bool> {
    let (mut stated, mut hasher, mut chunk) = (hash.null(), Checksum::new(hash), vec![0; CHUNK_BYTES]);
    file.read_exact_at(stated.as_mut_slice(), length).ok()?;
    if stated.is_null() {
        return Some(true);
    }
    for at in (0..length).step_by(CHUNK_BYTES) {
        let chunk = &mut chunk[..(length - at).min(CHUNK_BYTES as u64) as usize];
        file.read_exact_at(chunk, at).ok()?;
        hasher.update(chunk);
    }
    Some(hasher.finish() == stated.as_slice())
}

pub(super) fn are_in_order(one: &Entry, next: &Entry) -> bool {
    one.path.as_slice().cmp(&next.path).then(one.stage.cmp(&next.stage)).is_lt()
}

pub(super) fn corrupt(path: &Path, why: impl std::fmt::Display) -> Error {
    fatal!("the index '{}' is corrupt: {why}", path.display())
        .hint("move it away and run `git reset`, which rebuilds it from HEAD and leaves the files alone")
}

impl Index {
    /// With a sparse index's folders as they are stored.
    pub(super) fn read_stored(path: &Path, hash: HashKind) -> Result<Self> {
        let file = match File::open(path) {
            Err(error) if sys::is_absent(&error) => return Ok(Self::default()),
            file => file?,
        };
        let source = Meta::of(&file)?;
        if let Some(index) = Self::remembered(&file, &source, hash) {
            return Ok(index);
        }
        let length = source.size.saturating_sub(hash.len_in_bytes() as u64);
        let (read, check) = (|| Self::read_usual(&file, length, hash), || has_its_hash(&file, length, hash));
        let index = match if length < HASH_BESIDE_FROM { (read(), check()) } else { parallel::both(read, check) } {
            (Some(index), Some(true)) => index,
            _ => Self::read_any(path, hash)?,
        };
        let index = Self { written: super::time_of(&source), source: Some(source), ..index };
        index.remember(&file, hash);
        Ok(index)
    }

    /// Version 2 or 3 in one file, or else `None`.
    fn read_usual(file: &File, length: u64, hash: HashKind) -> Option<Self> {
        let mut from = file.take(length);
        let [b'D', b'I', b'R', b'C', 0, 0, 0, 2 | 3] = take(&mut from)? else { return None };
        let count = Some(u32::from_be_bytes(take(&mut from)?)).filter(|count| u64::from(*count) * 64 < length)?;
        let mut entries: Vec<Entry> = sys::memory::room_for(count as usize).ok()?;
        let (mut buffer, mut at) = (Vec::with_capacity(2 * CHUNK_BYTES), 0);
        while entries.len() < count as usize {
            if let Some((entry, length)) = parse_entry(&buffer[at..], hash) {
                entries.last().is_none_or(|last| are_in_order(last, &entry)).then(|| entries.push(entry))?;
                at += length;
                continue;
            }
            // The entry goes on in the next chunk, or else it is not a usual one and the file will run out.
            buffer.drain(..std::mem::take(&mut at));
            let more = buffer.len().max(CHUNK_BYTES) as u64;
            from.by_ref().take(more).read_to_end(&mut buffer).ok().filter(|read| *read > 0)?;
        }
        buffer.drain(..at);
        from.read_to_end(&mut buffer).ok()?;
        let (mut index, mut rest) = (Self { entries: entries.into(), ..Self::default() }, buffer.as_slice());
        while !rest.is_empty() {
            let (body, next) = extension(rest)?;
            match &rest[..4] {
                b"TREE" => index.trees = gix_index::extension::tree::decode(body, hash, ALLOCATION_LIMIT),
                RESOLVE_UNDO => index.resolved = read_resolved(body, hash).unwrap_or_default(),
                // A capital marks one that a reader may pass over.
                [b'A'..=b'Z', ..] => {}
                _ => return None,
            }
            rest = next;
        }
        Some(index)
    }

    fn read_any(path: &Path, hash: HashKind) -> Result<Self> {
        let options = gix_index::decode::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: ALLOCATION_LIMIT,
            ..Default::default()
        };
        let file = gix_index::File::at(path, hash, false, options).map_err(|why| corrupt(path, Error::from(why)))?;
        let is_sparse = file.is_sparse();
        let mut entries = Vec::with_capacity(file.entries().len());
        for entry in file.entries() {
            let (name, stat) = (entry.path(&file), entry.stat);
            let may_be_folder = is_sparse && name.ends_with(b"/");
            let mode = Mode::from_bits(entry.mode.bits());
            let mode = mode.filter(|mode| (*mode != Mode::Tree || may_be_folder) && !name.is_empty());
            entries.push(Entry {
                path: name.into(),
                stage: entry.stage_raw() as u8,
                mode: mode.ok_or_else(|| corrupt(path, format!("the entry '{name}' is not a file")))?,
                id: entry.id,
                flags: Flags {
                    assume_unchanged: entry.flags.contains(Bits::ASSUME_VALID),
                    skip_worktree: entry.flags.contains(Bits::SKIP_WORKTREE),
                    intent_to_add: entry.flags.contains(Bits::INTENT_TO_ADD),
                },
                stat: Stat([
                    stat.ctime.secs,
                    stat.ctime.nsecs,
                    stat.mtime.secs,
                    stat.mtime.nsecs,
                    stat.dev,
                    stat.ino,
                    stat.uid,
                    stat.gid,
                    stat.size,
                ]),
            });
        }
        if !entries.is_sorted_by(are_in_order) {
            return Err(corrupt(path, "its entries are out of order"));
        }
        let bytes = file.resolve_undo().map(|_| std::fs::read(path)).transpose()?;
        let resolved = bytes.and_then(|bytes| read_resolved(find_resolved(&bytes, hash)?, hash)).unwrap_or_default();
        Ok(Self { entries: entries.into(), trees: file.tree().cloned(), resolved, is_sparse, ..Self::default() })
    }

    /// The version of the file at `path`. With no file, it is that of a new one.
    pub fn stored_version(path: &Path) -> Result<u8> {
        match File::open(path).map(|mut file| take::<8>(&mut file)) {
            Err(error) if sys::is_absent(&error) => Ok(2),
            Err(error) => Err(error.into()),
            Ok(Some([b'D', b'I', b'R', b'C', 0, 0, 0, version])) => Ok(version),
            Ok(_) => Err(corrupt(path, "it does not begin as an index does")),
        }
    }

    /// Whether this was read from the file that is at `path` now.
    pub fn is_current(&self, path: &Path) -> bool {
        self.source.is_some() && File::open(path).and_then(Meta::of).ok() == self.source
    }

    /// Whether this was read from the file with this stat data.
    pub fn is_from(&self, file: &Stat) -> bool {
        self.source.is_some_and(|source| Stat::of(&source).matches(file))
    }
}

/// Splits one extension's body from those that follow.
fn extension(data: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = u32::from_be_bytes(data.get(4..8)?.try_into().ok()?);
    data[8..].split_at_checked(length as usize)
}

/// The resolve-undo data of a whole file, which gitoxide keeps to itself.
fn find_resolved(file: &[u8], hash: HashKind) -> Option<&[u8]> {
    let file = &file[..file.len().checked_sub(hash.len_in_bytes())?];
    // The signature could also be part of a path. The real one begins a chain that ends with the file.
    let ends_with_file = |at: &usize| {
        std::iter::successors(Some(&file[*at..]), |rest| Some(extension(rest)?.1)).last().is_some_and(<[u8]>::is_empty)
    };
    Some(extension(&file[file.rfind_iter(RESOLVE_UNDO).find(ends_with_file)?..])?.0)
}

fn read_resolved(mut body: &[u8], hash: HashKind) -> Option<BTreeMap<BString, Vec<Entry>>> {
    let mut resolved = BTreeMap::new();
    while !body.is_empty() {
        let [path, base, ours, theirs, rest] = body.splitn_str(5, "\0").collect::<Vec<_>>()[..] else { return None };
        body = rest;
        let mut entries = Vec::new();
        for (stage, mode) in (1..).zip([base, ours, theirs]).filter(|(_, mode)| *mode != b"0") {
            let mode = Mode::from_bits(u32::from_str_radix(mode.to_str().ok()?, 8).ok()?)?;
            let id;
            (id, body) = body.split_at_checked(hash.len_in_bytes())?;
            entries.push(Entry { stage, ..Entry::new(path, mode, ObjectId::try_from(id).ok()?) });
        }
        resolved.insert(path.into(), entries);
    }
    Some(resolved)
}
