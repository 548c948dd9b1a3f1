//! Puts a plan's LFS objects in the store, before anything that points to them is written.

use super::batch::{Batch, temporary};
use super::handles::{make_root, writable};
use crate::base::Result;
use crate::git::lfs::{self, Large, Pointer};
use crate::git::repo::Area;
use crate::git::{Mode, Repo};
use crate::sys::split_path;

pub fn publish(repo: &Repo, objects: &[Large]) -> Result {
    if objects.is_empty() {
        return Ok(());
    }
    let mut batch = Batch::in_git_folder(repo, make_root(repo.location.common_dir.path())?, objects.len())?;
    for Large { pointer, content, .. } in objects {
        batch.stage(&pointer.path(), Mode::File, None, |out| {
            pointer.check(Pointer::measure(out, |out| repo.objects.copy_blob(content.0, out))?)
        })?;
    }
    batch.commit()
}

pub fn are_stored(repo: &Repo, objects: &[Large]) -> Result<bool> {
    objects.iter().try_fold(true, |all, large| Ok(all && lfs::file(repo, large.pointer)?.is_some()))
}

/// Removes what a killed apply had staged, and with `whole` the objects too.
pub fn withdraw(repo: &Repo, objects: &[Large], whole: bool) -> Result {
    let Some(git) = writable(repo, &Area::Git)? else { return Ok(()) };
    for path in objects.iter().map(|large| large.pointer.path()) {
        git.remove(&temporary(&path))?;
        if whole {
            git.remove(&path)?;
        }
        let mut folder = split_path(&path).0;
        while !folder.is_empty() && (git.remove_empty(folder) || git.meta(folder)?.is_none()) {
            folder = split_path(folder).0;
        }
    }
    Ok(())
}
