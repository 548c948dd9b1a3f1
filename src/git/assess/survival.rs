//! Tests a planner's hints that uncommitted work lives on in the files that a plan leaves. It only reads.
//!
//! Work lives on if every line that it added is still there. Content that is too large to compare counts as lost.

use std::collections::HashSet;

use bstr::ByteSlice;

use super::staged::{MAX_COMPARED_BYTES, content, file_content, has_edit};
use crate::base::Result;
use crate::git::pathspec::Pathspec;
use crate::git::plan::FileChange;
use crate::git::repo::Area;
use crate::git::stash_commit::Stash;
use crate::git::worktree::{self, Hashing};
use crate::git::{ObjectId, Repo, diff};

/// How many of the written files are searched for work that a merge has carried to a renamed one.
const MAX_SEARCHED: usize = 256;

fn has_added_lines(base: &[u8], edited: &[u8], later: &[u8]) -> bool {
    let kept: HashSet<&[u8]> = base.lines().chain(later.lines()).collect();
    edited.lines().all(|line| kept.contains(line))
}

/// Whether the lines that `edited` adds to `base` are in a file that the plan writes.
fn is_in_a_written_file(after: &Repo, base: &[u8], edited: &[u8]) -> Result<bool> {
    if has_added_lines(base, edited, b"") {
        return Ok(false);
    }
    let written = after.draft.files_below(&Area::Work, b"").filter_map(|(_, new)| new.filter(|new| new.mode.is_blob()));
    for new in written.take(MAX_SEARCHED) {
        if content(after, Some(new.id))?.is_some_and(|later| has_added_lines(base, edited, &later)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the new content of a worktree file builds on what is there.
pub fn is_edit(before: &Repo, after: &Repo, file: &FileChange) -> Result<bool> {
    if before.worktree()?.meta(&file.path)?.is_some_and(|meta| meta.size > MAX_COMPARED_BYTES) {
        return Ok(false);
    }
    let committed = before.objects.lookup(before.head_tree()?, &file.path)?.filter(|(mode, _)| mode.is_blob());
    let Some(base) = content(before, committed.map(|(_, id)| id))? else { return Ok(false) };
    let Some((_, edited)) = worktree::work_bytes(before, &file.path)? else { return Ok(false) };
    if let Some(new) = file.new.filter(|new| new.mode.is_blob())
        && let Some(later) = content(after, Some(new.id))?
    {
        // Going back to a stored version adds no line either, and yet takes back a deletion.
        let goes_back = before.objects.is_stored(new.id) && !has_edit(&base, &edited, &later);
        if !goes_back && has_added_lines(&base, &edited, &later) {
            return Ok(true);
        }
    }
    is_in_a_written_file(after, &base, &edited)
}

/// Whether the worktree afterwards has all that the stash `id` adds to its files.
pub fn is_applied(after: &Repo, id: ObjectId) -> Result<bool> {
    let Ok(stash) = Stash::read(after, id) else { return Ok(false) };
    let (objects, everything) = (&after.objects, Pathspec::default());
    let mut changes = diff::trees(objects, stash.base, stash.work, &everything)?;
    if let Some(untracked) = stash.untracked {
        changes.extend(diff::trees(objects, objects.empty_tree(), untracked, &everything)?);
    }
    for change in changes {
        let Some(new) = change.new.as_ref().filter(|side| side.mode.is_blob()) else { continue };
        let old = change.old.as_ref().filter(|side| side.mode.is_blob()).map(|side| side.id);
        let in_file = worktree::work_entry(after, &new.path, Some(new.mode), Hashing::Only).ok().flatten();
        if old == Some(new.id) || in_file.is_some_and(|entry| entry.id == new.id) {
            continue;
        }
        let (Some(base), Some(edited)) = (content(after, old)?, content(after, Some(new.id))?) else {
            return Ok(false);
        };
        let later = file_content(after, &new.path).unwrap_or_default();
        if !has_added_lines(&base, &edited, &later) && !is_in_a_written_file(after, &base, &edited)? {
            return Ok(false);
        }
    }
    Ok(true)
}
