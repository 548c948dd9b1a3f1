//! Patch ids: hashes of what a patch does, whatever its line numbers and white space.

use bstr::ByteSlice;

use super::lines::is_space;
use super::{Options, Show};
use crate::base::Result;
use crate::git::objects::HashKind;
use crate::git::pathspec::Pathspec;
use crate::git::{ObjectId, Repo};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IdStyle {
    Unstable,
    /// The order of the files doesn't count.
    Stable,
    /// As `Stable`, but white space counts.
    Verbatim,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Header,
    Binary,
    /// How many old and new lines are still to come.
    Hunk(i64, i64),
}

struct Digest<'a> {
    style: IdStyle,
    kind: HashKind,
    /// The sum of the hashes of the files so far.
    sum: ObjectId,
    file: gix_hash::Hasher,
    reading: Reading,
    blobs: [&'a [u8]; 2],
    begun: bool,
}

/// The stable id of the change between two trees, without renames.
pub fn patch_id(repo: &Repo, old: ObjectId, new: ObjectId, spec: &Pathspec) -> Result<ObjectId> {
    let mut options = Options { show: Show { patch: true, ..Show::default() }, full_index: true, ..Options::default() };
    options.rules.indent_heuristic = false;
    let mut patch = Vec::new();
    options.print(repo, &super::trees(&repo.objects, old, new, spec)?, b"", &mut patch)?;
    let ids = patch_ids(&patch, repo.objects.hash, IdStyle::Stable)?;
    Ok(ids.first().map_or(repo.objects.null(), |(id, _)| *id))
}

/// The id of each patch in `text`, with that of the commit named before it, or a null one.
pub fn patch_ids(text: &[u8], kind: HashKind, style: IdStyle) -> Result<Vec<(ObjectId, ObjectId)>> {
    let (mut found, mut commit, mut digest) = (Vec::new(), kind.null(), Digest::new(kind, style));
    for line in text.lines_with_terminator() {
        let name = line.strip_prefix(b"commit ").or(line.strip_prefix(b"From ")).unwrap_or(line);
        let next = name.get(..kind.len_in_hex()).and_then(|hex| ObjectId::from_hex(hex).ok());
        if next.is_some() || !digest.take(line)? {
            let done = std::mem::replace(&mut digest, Digest::new(kind, style));
            found.extend(done.finish()?.map(|id| (id, commit)));
            commit = next.unwrap_or(kind.null());
        }
    }
    found.extend(digest.finish()?.map(|id| (id, commit)));
    Ok(found)
}

impl<'a> Digest<'a> {
    fn new(kind: HashKind, style: IdStyle) -> Self {
        let file = gix_hash::hasher(kind);
        Self { style, kind, sum: kind.null(), file, reading: Reading::Header, blobs: [b"", b""], begun: false }
    }

    /// Whether the line still belongs to this patch.
    fn take(&mut self, line: &'a [u8]) -> Result<bool> {
        let starts_file = line.starts_with(b"diff ");
        if line.starts_with(b"\\ ") && line.len() > 12 {
            self.file.update(if self.style == IdStyle::Verbatim { line } else { b"" });
            return Ok(true);
        }
        match self.reading {
            _ if !self.begun && !starts_file => {}
            Reading::Header => return self.take_header(line),
            Reading::Binary if starts_file => self.reading = Reading::Header,
            Reading::Binary => {}
            Reading::Hunk(0, 0) if line.starts_with(b"@@ -") => {
                let length =
                    |span: &[u8]| span.split_once_str(",").and_then(|(_, length)| length.to_str().ok()?.parse().ok());
                let mut lengths = line.split_str(" ").skip(1).map(|span| length(span).unwrap_or(1_u32).into());
                self.reading = Reading::Hunk(lengths.next().unwrap_or(0), lengths.next().unwrap_or(0));
            }
            Reading::Hunk(0, 0) if starts_file => {
                self.end_file()?;
                self.reading = Reading::Header;
                self.add(line);
            }
            Reading::Hunk(0, 0) => return Ok(false),
            Reading::Hunk(old, new) => {
                let has = |sign| i64::from(line[0] == sign || line[0] == b' ');
                self.reading = Reading::Hunk(old - has(b'-'), new - has(b'+'));
                self.add(line);
            }
        }
        Ok(true)
    }

    fn take_header(&mut self, line: &'a [u8]) -> Result<bool> {
        if line.starts_with(b"GIT binary patch") || line.starts_with(b"Binary files") {
            self.file.update(&self.blobs.concat());
            self.end_file()?;
            self.reading = Reading::Binary;
        } else if let Some(ids) = line.strip_prefix(b"index ") {
            let ids = &ids[..ids.find_byteset(b" \n").unwrap_or(ids.len())];
            self.blobs = ids.split_once_str("..").map_or(self.blobs, Into::into);
        } else if line.starts_with(b"--- ") {
            self.reading = Reading::Hunk(0, 1);
            self.add(line);
        } else if line[0].is_ascii_alphabetic() {
            self.add(line);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn add(&mut self, line: &[u8]) {
        self.begun = true;
        match self.style {
            IdStyle::Verbatim => self.file.update(line),
            _ => line.split(|byte| is_space(*byte)).for_each(|word| self.file.update(word)),
        }
    }

    fn end_file(&mut self) -> Result {
        if self.style == IdStyle::Unstable { Ok(()) } else { self.add_to_sum() }
    }

    fn add_to_sum(&mut self) -> Result {
        let hash = std::mem::replace(&mut self.file, gix_hash::hasher(self.kind)).try_finalize()?;
        let mut carry = 0_u16;
        for (sum, byte) in self.sum.as_mut_slice().iter_mut().zip(hash.as_slice()) {
            carry = (carry >> 8) + u16::from(*sum) + u16::from(*byte);
            *sum = carry as u8;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Option<ObjectId>> {
        self.add_to_sum()?;
        Ok(self.begun.then_some(self.sum))
    }
}
