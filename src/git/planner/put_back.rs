//! Drafts files as they once were, for a rollback.

use super::Planner;
use crate::base::Result;
use crate::git::plan::check_path;
use crate::git::repo::{Area, Content};
use crate::git::{attributes, worktree};
use crate::sys::split_path;

/// For a path that was found on disk, which may lie in a nested repository's `.git`.
pub fn put_back(planner: &mut Planner, area: &Area, path: &[u8], content: Option<Content>) -> Result {
    planner.draft_file(area, path, content)
}

/// Writes what Git checks out from the blob that `blob` names, with its permissions.
pub fn put_back_checkout(planner: &mut Planner, path: &[u8], blob: Content) -> Result {
    check_path(path, blob.mode)?;
    let (repo, attributes) = (&planner.repo, attributes::of(&planner.repo)?);
    if !repo.objects.has(blob.id) {
        return Err(fatal!("its blob {} is no longer in the repository", blob.id));
    }
    let mut content = blob;
    if blob.mode.is_regular() && worktree::converts(repo, &attributes, path)? {
        content.id =
            repo.objects.hold(&worktree::to_worktree(repo, &attributes, path, repo.objects.blob(blob.id)?)?)?;
    }
    planner.draft_file(&Area::Work, path, Some(content))?;
    planner.repo.draft.checked_out.insert(path.into(), blob.id);
    Ok(())
}

/// `path` is in the shared Git folder. The folders that a removal empties go too, and so does all of a linked
/// worktree's with its `gitdir`.
pub fn put_back_git_file(planner: &mut Planner, path: &[u8], content: Option<Content>, is_config: bool) -> Result {
    if is_config {
        planner.configs.insert((Area::Git, path.into()));
    }
    let (folder, name) = split_path(path);
    if content.is_none() && name == b"gitdir" {
        planner.pruned.insert((Area::Git, folder.into()));
        planner.remove_tree(&Area::Git, folder)?;
    }
    if content.is_none() {
        planner.pruned.insert((Area::Git, path.into()));
    }
    planner.draft_file(&Area::Git, path, content)
}

/// Whether the draft leaves anything in this folder of the worktree.
pub fn is_occupied(planner: &Planner, folder: &[u8]) -> Result<bool> {
    planner.holds_anything(&Area::Work, folder)
}
