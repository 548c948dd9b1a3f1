//! Makes a branch, or resets one.

use bstr::{BString, ByteSlice};

use super::Track;
use super::track::{set_up_tracking, trackable};
use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::repo::refs;
use crate::git::{ObjectId, Repo, revision, worktrees};

pub struct NewBranch<'a> {
    /// As it was typed.
    pub name: &'a [u8],
    /// A revision as it was typed. It goes in the reflog, and decides what is tracked.
    pub start: &'a [u8],
    pub track: Track,
    /// An existing branch is reset.
    pub force: bool,
    /// It may be the branch that this worktree is on, as with `checkout -B`.
    pub may_be_current: bool,
    pub quiet: bool,
}

/// The branch that a typed name stands for, without `refs/heads/`: `@{-1}` is the previous one.
pub fn branch_meant(repo: &Repo, typed: &[u8]) -> Result<BString> {
    if !typed.contains_str("@{") {
        return Ok(typed.into());
    }
    let name = revision::substitute(repo, typed)?;
    Ok(match name.strip_prefix(b"refs/heads/") {
        Some(short) => short.into(),
        None if name.starts_with(b"refs/") => typed.into(),
        None => name,
    })
}

/// As [`Repo::branch_meant`], refusing a name that no branch may have.
pub fn valid_branch_name(repo: &Repo, typed: &[u8]) -> Result<BString> {
    let name = branch_meant(repo, typed)?;
    if name.starts_with(b"-") || name == "HEAD" || !refs::is_valid(&cat!("refs/heads/", name)) {
        return Err(fatal!("'{}' is not a valid branch name", typed.as_bstr())
            .hint("`git check-ref-format --branch NAME` tests a name"));
    }
    Ok(name)
}

/// Checks that a branch may be made or reset under this name, and says whether it exists.
pub fn check_new_branch(repo: &Repo, name: &[u8], force: bool, may_be_current: bool) -> Result<bool> {
    let (full, name) = (cat!("refs/heads/", name), name.as_bstr());
    if repo.ref_id(&full)?.is_none() {
        return Ok(false);
    }
    if !force {
        return Err(fatal!("a branch named '{name}' already exists"));
    }
    match worktrees::using(repo, &full, may_be_current)? {
        Some(user) => Err(fatal!("cannot force update the branch '{name}' used by worktree at '{}'", user.path)),
        None => Ok(true),
    }
}

/// Gives the commit that the branch is at. HEAD is left alone.
pub fn create_branch(planner: &mut Planner, branch: &NewBranch) -> Result<ObjectId> {
    let name = valid_branch_name(&planner.repo, branch.name)?;
    let exists = check_new_branch(&planner.repo, &name, branch.force, branch.may_be_current)?;
    let id = branch_start(&planner.repo, branch.start)?;
    let upstream = trackable(&planner.repo, branch.start, branch.track)?;
    let message = cat!(if exists { "branch: Reset to " } else { "branch: Created from " }, branch.start);
    planner.update_ref(&cat!("refs/heads/", name), id, &message)?;
    if let Some(upstream) = upstream {
        set_up_tracking(planner, &name, &upstream, branch.track, branch.quiet)?;
    }
    Ok(id)
}

/// A commit, or with `A...B` the one merge base of two.
pub fn branch_start(repo: &Repo, spec: &[u8]) -> Result<ObjectId> {
    let Some((one, other)) = spec.split_once_str("...") else {
        revision::resolve_preferring(repo, spec, Some(Kind::Commit))?
            .ok_or_else(|| fatal!("not a valid object name: '{}'", spec.as_bstr()))?;
        return revision::require(repo, spec, Kind::Commit);
    };
    let side = |name: &[u8]| revision::require(repo, if name.is_empty() { b"HEAD" } else { name }, Kind::Commit);
    match revision::merge_bases(repo, side(one)?, &[side(other)?])?.as_slice() {
        [base] => Ok(*base),
        _ => Err(fatal!("'{}' does not have exactly one merge base", spec.as_bstr())),
    }
}
