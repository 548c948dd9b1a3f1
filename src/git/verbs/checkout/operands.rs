//! Reads operands: tells revisions from paths, and parses the records, modes and ids that plumbing takes.

use bstr::ByteSlice;

use crate::base::Result;
use crate::git::{Mode, ObjectId, Repo, paths, pathspec, worktree};

/// The records of `text`, which end in a NUL or else in a line feed.
pub fn records(text: &[u8], nul: bool) -> impl Iterator<Item = &[u8]> {
    let end = if nul { 0 } else { b'\n' };
    text.split_inclusive(move |byte| *byte == end).map(move |record| record.strip_suffix(&[end]).unwrap_or(record))
}

pub fn is_file(repo: &Repo, word: &[u8]) -> Result<bool> {
    let Ok(path) = paths::normalize(repo, word) else { return Ok(false) };
    Ok(worktree::work_mode(repo, path.strip_suffix(b"/").unwrap_or(&path))?.is_some())
}

/// With no `--`, a revision must not also be a file.
pub fn refuse_file(repo: &Repo, word: &[u8]) -> Result {
    if is_file(repo, word)? {
        return Err(fatal!("ambiguous argument '{}': both revision and filename", word.as_bstr())
            .hint("put -- between revisions and paths"));
    }
    Ok(())
}

/// With no `--`, what is no revision must be a file or a pattern.
pub fn require_file(repo: &Repo, word: &[u8]) -> Result {
    if pathspec::could_be_path(repo, word)? {
        return Ok(());
    }
    Err(fatal!("ambiguous argument '{}': unknown revision or path not in the working tree.", word.as_bstr())
        .hint("put -- between revisions and paths"))
}

/// A mode in octal.
pub fn parse_mode(digits: &[u8]) -> Option<Mode> {
    Mode::from_bits(u32::from_str_radix(digits.to_str().ok()?, 8).ok()?)
}

/// A whole id, of this repository's kind.
pub fn parse_id(repo: &Repo, digits: &[u8]) -> Option<ObjectId> {
    ObjectId::from_hex(digits).ok().filter(|id| id.kind() == repo.objects.hash)
}
