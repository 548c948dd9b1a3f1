//! What becomes of content that a plan takes out of the index. It only reads.

use std::collections::{HashMap, HashSet};

use bstr::{BString, ByteSlice};

use crate::base::Result;
use crate::git::pathspec::Pathspec;
use crate::git::plan::{Changes, IndexChange};
use crate::git::repo::Area;
use crate::git::stash_commit::Stash;
use crate::git::worktree::{self, Hashing};
use crate::git::{ObjectId, Repo, diff};

/// With more paths than this, reading HEAD's whole tree beats looking up each.
const LOOKUPS: usize = 64;
/// Larger content is compared only as a whole.
pub const MAX_COMPARED_BYTES: u64 = 16 << 20;
/// While one of these exists, the sides of a conflict come from commits.
const COMBINING: [&str; 4] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"];

/// A blob that leaves the index.
pub struct Dropped<'a> {
    pub change: &'a IndexChange,
    pub id: ObjectId,
    /// What HEAD has at its path, once that has been looked up.
    committed: Option<ObjectId>,
}

/// A blob's content, unless it is missing or too large to compare. No blob is no content.
pub fn content(repo: &Repo, blob: Option<ObjectId>) -> Result<Option<Vec<u8>>> {
    let Some(id) = blob else { return Ok(Some(Vec::new())) };
    match repo.objects.header(id)? {
        Some((kind, size)) if kind.is_blob() && size <= MAX_COMPARED_BYTES => repo.objects.blob(id).map(Some),
        _ => Ok(None),
    }
}

/// A file's content as it would be stored, unless it is missing or too large to compare.
pub fn file_content(repo: &Repo, path: &[u8]) -> Option<Vec<u8>> {
    let on_disk = repo.worktree().ok()?.meta(path).ok()?;
    if on_disk.is_some_and(|meta| meta.size > MAX_COMPARED_BYTES) {
        return None;
    }
    worktree::work_blob(repo, path).ok()?
}

/// Whether `later` still has the edit that turned `base` into `edited`: every line that it added or, if it only
/// removed lines, none of those.
pub fn has_edit(base: &[u8], edited: &[u8], later: &[u8]) -> bool {
    let [base, edited, later] = [base, edited, later].map(|text| text.lines().collect::<HashSet<_>>());
    if !edited.is_subset(&base) {
        return edited.difference(&base).all(|added| later.contains(added));
    }
    edited != base && base.difference(&edited).all(|removed| !later.contains(removed))
}

impl<'a> Dropped<'a> {
    pub fn by(before: &Repo, changes: &'a Changes) -> Result<Vec<Self>> {
        if before.location.private_index.is_some() {
            return Ok(Vec::new());
        }
        let mut dropped = Vec::new();
        let has_conflict = changes.index.iter().flat_map(|change| &change.old).any(|entry| entry.stage > 0);
        // Otherwise a side of a conflict can be local work, as after `git stash pop`. Its base never is.
        let sides_count = has_conflict && COMBINING.iter().all(|name| matches!(before.git_file(name), Ok(None)));
        let staged: HashSet<ObjectId> =
            changes.index.iter().flat_map(|change| &change.new).map(|entry| entry.id).collect();
        for change in &changes.index {
            for entry in change.old.iter().filter(|entry| entry.mode.is_blob() && !staged.contains(&entry.id)) {
                if entry.stage == 0 || (entry.stage > 1 && sides_count) {
                    dropped.push(Self { change, id: entry.id, committed: None });
                }
            }
        }
        Ok(dropped)
    }

    /// Whether a newer version of the file, or a part of one, is staged in its place.
    fn is_replaced_by_newer(&self, before: &Repo, after: &Repo) -> Result<bool> {
        let path = self.change.path.as_slice();
        let [new] = self.change.new.as_slice() else { return Ok(false) };
        if Some(new.id) == self.committed || after.draft.file(&Area::Work, path).is_some() {
            return Ok(false);
        }
        let file = worktree::work_entry(before, path, Some(new.mode), Hashing::Only).ok().flatten();
        if file.is_some_and(|file| file.id == new.id) {
            return Ok(true);
        }
        if before.objects.is_stored(new.id) {
            return Ok(false);
        }
        let texts = (content(after, Some(self.id))?, content(after, Some(new.id))?, file_content(before, path));
        let (Some(old), Some(new), Some(file)) = texts else { return Ok(false) };
        let (old, file): (HashSet<_>, HashSet<_>) = (old.lines().collect(), file.lines().collect());
        let mut brought = new.lines().filter(|line| !old.contains(line)).peekable();
        Ok(brought.peek().is_some() && brought.all(|line| file.contains(line)))
    }

    /// Whether the edit that was staged is still in the file, or in what is staged now, along with later ones.
    pub fn lives_on_in_file(&self, after: &Repo) -> Result<bool> {
        let (Some(base), Some(edited)) = (content(after, self.committed)?, content(after, Some(self.id))?) else {
            return Ok(false);
        };
        let mut later = Vec::from_iter(file_content(after, &self.change.path));
        for entry in &self.change.new {
            later.extend(content(after, Some(entry.id))?);
        }
        Ok(later.iter().any(|later| has_edit(&base, &edited, later)))
    }
}

/// Leaves out what HEAD has at the same path, and what a newer version of its file replaces.
pub fn without_replaced<'a>(before: &Repo, after: &Repo, dropped: Vec<Dropped<'a>>) -> Result<Vec<Dropped<'a>>> {
    let (objects, tree) = (&before.objects, before.head_tree()?);
    let mut whole: Option<HashMap<BString, ObjectId>> = None;
    if dropped.len() > LOOKUPS {
        whole = Some(objects.flatten(tree)?.into_iter().map(|file| (file.name, file.id)).collect());
    }
    let mut rest = Vec::new();
    for mut one in dropped {
        one.committed = match &whole {
            Some(whole) => whole.get(&one.change.path.0).copied(),
            None => objects.lookup(tree, &one.change.path)?.filter(|(mode, _)| mode.is_blob()).map(|(_, id)| id),
        };
        if one.committed != Some(one.id) && !one.is_replaced_by_newer(before, after)? {
            rest.push(one);
        }
    }
    Ok(rest)
}

/// The paths whose staged version goes with `stash`, once its files have been merged into the worktree.
pub fn lost_with(after: &Repo, stash: &Stash) -> Result<Vec<BString>> {
    let (index, mut lost) = (after.index()?, Vec::new());
    for change in diff::trees(&after.objects, stash.base, stash.staged, &Pathspec::default())? {
        let Some(staged) = change.new.as_ref().filter(|side| side.mode.is_blob()).map(|side| side.id) else { continue };
        let in_file = after.objects.lookup(stash.work, change.path())?.map(|(_, id)| id);
        let in_index = index.get(change.path()).map(|entry| entry.id);
        if [in_file, in_index, Some(ObjectId::empty_blob(after.objects.hash))].contains(&Some(staged)) {
            continue;
        }
        let base = content(after, change.old.as_ref().map(|side| side.id))?;
        let mut is_kept = false;
        if let (Some(base), Some(edited)) = (base, content(after, Some(staged))?) {
            for later in [in_file, in_index].into_iter().flatten() {
                is_kept |= content(after, Some(later))?.is_some_and(|later| has_edit(&base, &edited, &later));
            }
        }
        if !is_kept {
            lost.push(change.path().into());
        }
    }
    Ok(lost)
}
