//! Keeps a command over many files off the protected ones.

use super::Planner;
use crate::base::bytes::as_path;
use crate::base::{Bytes, Result};
use crate::git::assess::protected::{in_worktree, is_committed};
use crate::git::repo::Area;
use crate::git::{Mode, Repo};

/// Says that a command over many files has left a protected one alone.
pub fn pass_over(planner: &mut Planner, path: &[u8]) -> Result {
    Ok(put!(planner.err, "ztac: '", path, "' is protected from this cell, and is left as it is\n")?)
}

/// Takes out of the draft each change that would only throw away the owner's edit of a protected file, as
/// `reset --hard` does, unless the command names that file. Protected folders stay too, since they are mounts.
pub(super) fn spare_protected(planner: &mut Planner) -> Result {
    let Some(fence) = planner.repo.call.fence.clone().filter(|_| planner.repo.exists()) else { return Ok(()) };
    let drafted = planner.repo.draft.files_below(&Area::Work, b"");
    let top = planner.repo.location.top().to_owned();
    let is_kept = |path: &[u8]| planner.repo.is_protected(path) || fence.bounds.pins(&top.join(as_path(path)));
    let drafted: Vec<_> = drafted.filter(|(path, _)| is_kept(path)).map(|(path, new)| (path.clone(), new)).collect();
    if drafted.is_empty() {
        return Ok(());
    }
    let before = Repo::open(&planner.repo.call, planner.repo.location.clone())?;
    let mut spared = Vec::new();
    for (path, new) in drafted {
        let whole = top.join(as_path(&path));
        let Some(old) = planner.old_files.get(&(Area::Work, path.clone())).copied().flatten() else { continue };
        let is_named = |word: &Bytes| planner.repo.call.path(word) == whole;
        if old.mode == Mode::Tree {
            if new.is_none() && (fence.covers_alone(&whole) || fence.bounds.pins(&whole)) {
                spared.push(path);
            }
        } else if planner.repo.is_protected(&path)
            && !planner.repo.call.words.iter().any(is_named)
            && !is_committed(&before, &path)?
            && in_worktree(&planner.repo, &path)? == before.objects.lookup(before.head_tree()?, &path)?
        {
            pass_over(planner, &path)?;
            spared.push(path);
        }
    }
    let draft = &mut planner.repo.draft;
    for path in spared {
        draft.checked_out.remove(&path);
        let Some(files) = draft.files.get_mut(&Area::Work) else { continue };
        files.remove(&path);
        // The folders above it stay with it.
        files.retain(|above, new| new.is_some() || !path.starts_with(&cat!(above, "/")));
    }
    Ok(())
}
