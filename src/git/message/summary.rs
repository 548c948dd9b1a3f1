//! What Git prints once it has made a commit.

use crate::base::Result;
use crate::git::date::{Clock, DateFormat};
use crate::git::diff::{self, Detect, Show};
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::{ObjectId, revision};

/// What to say besides the usual.
#[derive(Clone, Copy, Default)]
pub struct Announce {
    /// It is the first commit of an unborn branch.
    pub root: bool,
    /// The author's date was taken from elsewhere, as in an amend or a cherry-pick.
    pub date: bool,
}

/// Prints `[main abc1234] Subject` and what the commit changes. HEAD must be on its final branch.
pub fn announce_commit(planner: &mut Planner, id: ObjectId, announce: Announce) -> Result {
    let (repo, out) = (&planner.repo, &mut planner.out);
    let (head, commit) = (repo.head()?, repo.commit(id)?);
    let place = head.short_branch().unwrap_or("detached HEAD".into());
    let root = if announce.root { " (root-commit)" } else { "" };
    put!(out, "[", place, root, " ", revision::abbreviate(repo, id)?, "] ", commit.subject(), "\n")?;
    if commit.author.person() != commit.committer.person() {
        put!(out, " Author: ", commit.author.person(), "\n")?;
    }
    if announce.date {
        put!(out, " Date: ", DateFormat::default().show(commit.author.time, &Clock::of(&repo.call)), "\n")?;
    }
    let before = match commit.parents[..] {
        [] => repo.objects.empty_tree(),
        [parent] => repo.commit(parent)?.tree,
        _ => return Ok(()),
    };
    let mut diff = diff::Options::porcelain(repo)?;
    (diff.show, diff.renames) = (Show { shortstat: true, summary: true, ..Show::default() }, Detect::Renames);
    diff.print(repo, &diff.trees(repo, before, commit.tree, &Pathspec::default())?, b"", out).map(drop)
}
