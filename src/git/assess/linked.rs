//! Finds the work that a plan would take from another folder, such as a linked worktree.

use std::collections::{BTreeSet, HashSet};

use bstr::BString;

use crate::base::{Bytes, Result};
use crate::git::plan::{Changes, FileChange};
use crate::git::repo::Area;
use crate::git::worktree::{self, Hashing};
use crate::git::{ObjectId, Repo, worktrees};

/// The absolute paths, among `files` in the folder `root`, whose content or staged content is lost.
pub fn lost_files(before: &Repo, changes: &Changes, root: &Bytes, files: &[FileChange]) -> Result<Vec<BString>> {
    let mut displaced =
        files.iter().filter_map(|file| Some((file, file.old.filter(|old| old.mode.is_blob())?))).peekable();
    if displaced.peek().is_none() {
        return Ok(Vec::new());
    }
    let mut kept: HashSet<ObjectId> = changes.files.iter().filter_map(|file| file.new).map(|new| new.id).collect();
    kept.insert(ObjectId::empty_blob(before.objects.hash));
    let (linked, mut lost) = (worktrees::linked_at(before, root)?, BTreeSet::new());
    if let Some(linked) = &linked {
        kept.extend(linked.objects.flatten(linked.head_tree()?)?.into_iter().map(|file| file.id));
        let (index, path) = (linked.index()?, linked.git_path(b"index"));
        let staged = index.entries().iter().filter(|entry| entry.mode.is_blob());
        if changes.files.iter().any(|file| file.area == Area::Git && file.path.0 == path) {
            lost.extend(staged.filter(|entry| !kept.contains(&entry.id)).map(|entry| entry.path.0.clone()));
        } else {
            kept.extend(staged.map(|entry| entry.id));
        }
    }
    for (file, _) in displaced.filter(|(_, old)| !kept.contains(&old.id)) {
        // A file may differ from its blob only by its line ends.
        let is_kept = |linked: &Repo| {
            let stored = worktree::work_entry(linked, &file.path, None, Hashing::Only).ok().flatten();
            file.path.0 == ".git" || stored.is_some_and(|entry| kept.contains(&entry.id))
        };
        lost.extend((!linked.as_ref().is_some_and(is_kept)).then(|| file.path.0.clone()));
    }
    Ok(lost.into_iter().map(|path| cat!(root, "/", path)).collect())
}
