//! Gives the index of a linked worktree that has just been written the stat data of its files.

use super::batch::Batch;
use crate::base::Result;
use crate::git::index::Index;
use crate::git::pathspec::Pathspec;
use crate::git::plan::Changes;
use crate::git::repo::{Area, index_owner};
use crate::git::worktree::{self, Difference};
use crate::git::{Repo, worktrees};
use crate::sys::WritableFolder;

fn refreshed(repo: &Repo, name: &[u8]) -> Result<Option<Index>> {
    let worktree = worktrees::list(repo)?.into_iter().find(|one| one.name.as_ref().is_some_and(|own| own == name));
    let linked = worktree.map_or(Ok(None), |worktree| worktrees::linked_at(repo, &worktree.path))?;
    let Some(linked) = linked.filter(|linked| linked.location.linked_name().is_some_and(|own| own == name)) else {
        return Ok(None);
    };
    let old = linked.index()?;
    let mut index = Index::clone(&old);
    for local in worktree::local_changes(&linked, &old, &Pathspec::default())? {
        if let Difference::Touched(stat) = local.difference {
            index.set_stat(&local.entry.path, stat);
        }
    }
    Ok(Some(index))
}

/// Without it every command there would read every file, and plumbing would call them all modified.
pub fn refresh_indexes(repo: &Repo, changes: &Changes) -> Result {
    for file in changes.files.iter().filter(|file| file.area == Area::Git && file.new.is_some()) {
        // It is only a cache, so a worktree that can't be read just goes without.
        if let Some(index) = index_owner(&file.path).and_then(|name| refreshed(repo, name).ok().flatten()) {
            let mut batch = Batch::in_git_folder(repo, WritableFolder::at_handle(repo.common()?.clone()), 1)?;
            batch.stage_bytes(&file.path, &index.to_bytes(repo.objects.hash)?)?;
            batch.commit()?;
        }
    }
    Ok(())
}
