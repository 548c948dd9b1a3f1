//! Moves a branch at home forward to landed commits, with its files.

use bstr::BStr;

use crate::base::bytes::as_path;
use crate::base::{Bytes, Result};
use crate::git::checkout::{Move, Overwrite};
use crate::git::fence::lies_in;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::{Mode, ObjectId, diff, revision, worktrees};

pub const REFLOG: &[u8] = b"ztac land";
const IN_PROGRESS: [&str; 3] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];

#[must_use]
pub enum Forwarded {
    Yes,
    /// Nothing was drafted, for this reason.
    No(&'static str),
}

/// No path among `spared` may change.
pub fn forward(planner: &mut Planner, branch: &BStr, tip: ObjectId, spared: &[Bytes]) -> Result<Forwarded> {
    let repo = &planner.repo;
    let old = repo.ref_id(branch)?;
    let is_current = repo.head()?.branch.is_some_and(|current| current == branch);
    match old {
        Some(old) if old == tip => return Ok(Forwarded::Yes),
        Some(old) if !revision::is_ancestor(repo, old, tip)? => {
            return Ok(Forwarded::No("it has commits that the cell lacks"));
        }
        None if !is_current => return Ok(Forwarded::No("it no longer exists")),
        _ => {}
    }
    if worktrees::using(repo, branch, is_current)?.is_some() {
        return Ok(Forwarded::No("another worktree, a rebase or a bisection is using it"));
    }
    let from = repo.tree_or_empty(old)?;
    let to = repo.commit(tip)?.tree;
    let touches = |path: &[u8]| {
        lies_in(spared, as_path(path)) || spared.iter().any(|place| lies_in(&[path.into()], place.path()))
    };
    let mut changes = diff::trees(&repo.objects, from, to, &Pathspec::default())?;
    // Another commit for a submodule writes nothing in it.
    let is_submodule = |side: &Option<diff::Side>| side.as_ref().is_some_and(|side| side.mode == Mode::Submodule);
    changes.retain(|change| !(is_submodule(&change.old) && is_submodule(&change.new)));
    if changes.iter().any(|change| touches(change.path())) {
        return Ok(Forwarded::No("the commits change a hook, an included setting, an agent's settings or the policy"));
    }
    if is_current && repo.location.work_dir.is_some() {
        if IN_PROGRESS.iter().any(|name| !matches!(repo.git_file(name), Ok(None))) || repo.index()?.has_conflicts() {
            return Ok(Forwarded::No("a merge is in progress"));
        }
        let mark = planner.mark()?;
        if (Move { overwrite: Overwrite::Nothing, ..Move::new("land") }).between(planner, from, to).is_err() {
            planner.rewind(mark);
            return Ok(Forwarded::No("its files cannot be updated without overwriting local work"));
        }
    }
    planner.update_ref(branch, tip, REFLOG)?;
    Ok(Forwarded::Yes)
}
