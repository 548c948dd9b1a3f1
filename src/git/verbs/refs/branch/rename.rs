//! `git branch --move` and `--copy`.

use super::{full_name, named_or_current, require};
use crate::base::Result;
use crate::git::args::Args;
use crate::git::branch::{branch_meant, check_new_branch, valid_branch_name};
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::verbs::refs::carry_ref;
use crate::git::worktrees;

pub fn plan(planner: &mut Planner, args: &Args, copy: bool) -> Result {
    let repo = &planner.repo;
    let (old, new) = match *args.operands().as_slice() {
        [new] => (named_or_current(repo, None)?, valid_branch_name(repo, new)?),
        [old, new] => (branch_meant(repo, old)?, valid_branch_name(repo, new)?),
        _ => return Err(fatal!("renaming or copying a branch takes [OLD] NEW")),
    };
    let (from, to) = (full_name(&old), full_name(&new));
    let mut users = worktrees::list(repo)?;
    for worktree in &users {
        if worktree.head.branch.is_none() && worktrees::branches_in_progress(repo, worktree)?.contains(&from) {
            return Err(fatal!("branch {from} is being rebased or bisected at {}", worktree.path));
        }
    }
    users.retain(|worktree| !copy && worktree.head.branch.as_ref() == Some(&from));
    // A branch with no commit yet is only a name in HEAD.
    if users.is_empty() {
        require(repo, &old)?;
    }
    if old != new {
        check_new_branch(repo, &new, ["force", "M", "C"].iter().any(|name| args.flag(name)), false)?;
    }
    let message = cat!("Branch: ", if copy { "copied " } else { "renamed " }, from, " to ", to);
    if repo.read_ref(&from)?.is_some() {
        carry_ref(planner, &from, &to, copy, &message)?;
    }
    for worktree in users.into_iter().filter(|_| from != to) {
        let head = if worktree.current { "HEAD".into() } else { worktree.own("HEAD") };
        planner.repoint_ref(&head, Target::Symbolic(to.clone().into()), &message)?;
    }
    let (from, to) = (cat!("branch.", old), cat!("branch.", new));
    planner.edit_config(|config| match copy {
        _ if from == to => Ok(()),
        true => config.copy_section(&from, &to).map(drop),
        false => config.rename_section(&from, &to).map(drop),
    })
}
