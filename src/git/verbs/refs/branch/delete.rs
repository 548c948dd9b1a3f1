//! `git branch --delete`.

use std::collections::HashMap;

use bstr::{BStr, BString, ByteSlice};

use crate::base::{Result, status};
use crate::git::args::Args;
use crate::git::branch::branch_meant;
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::sequencer::stop_with;
use crate::git::worktrees::{self, Worktree};
use crate::git::{ObjectId, Repo, revision};

/// Whether the branch's upstream has its commits, or with no upstream, HEAD.
fn is_merged(repo: &Repo, branch: &[u8], id: ObjectId) -> Result<bool> {
    let upstream = revision::upstream(repo, branch).map_or(Ok(None), |name| repo.ref_id(name))?;
    let base = upstream.or(repo.head()?.id).map_or(Ok(None), |id| repo.objects.peel(id, Some(Kind::Commit)))?;
    base.map_or(Ok(false), |base| revision::is_ancestor(repo, id, base))
}

/// The branch's short and full names and what it holds, if it may go.
fn check(
    repo: &Repo,
    args: &Args,
    typed: &BStr,
    used: &HashMap<BString, Worktree>,
) -> Result<(BString, BString, Target)> {
    let remote = args.flag("remotes");
    let name = if remote {
        revision::substitute(repo, typed)?
            .strip_prefix(b"refs/remotes/")
            .filter(|_| typed.contains_str("@{"))
            .unwrap_or(typed)
            .into()
    } else {
        branch_meant(repo, typed)?
    };
    let full = cat!(if remote { "refs/remotes/" } else { "refs/heads/" }, name);
    if let Some(Worktree { path, .. }) = used.get(&full) {
        return Err(failed!("cannot delete branch '{name}' used by worktree at '{path}'"));
    }
    let kind = if remote { "remote-tracking branch" } else { "branch" };
    let target = repo.read_ref(&full)?.ok_or_else(|| failed!("{kind} '{name}' not found"))?;
    let forced = remote || args.flag("D") || args.flag("force");
    match target.id() {
        Some(id) if !forced && !is_merged(repo, &name, id)? => Err(failed!("the branch '{name}' is not fully merged")
            .hint(format!("if you are sure you want to delete it, run 'git branch -D {name}'"))),
        _ => Ok((name, full, target)),
    }
}

pub fn plan(planner: &mut Planner, args: &Args) -> Result {
    if args.flag("all") {
        return Err(fatal!("cannot use -a with -d"));
    } else if args.operands().is_empty() {
        return Err(fatal!("branch name required"));
    }
    let (used, mut sections) = (worktrees::branches_in_use(&planner.repo, false)?, Vec::new());
    for typed in args.operands() {
        let (name, full, target) = match check(&planner.repo, args, typed, &used) {
            Ok(found) => found,
            Err(error) => {
                stop_with(planner, &error.with_status(status::FAILED));
                continue;
            }
        };
        planner.delete_ref(&full)?;
        if !args.flag("quiet") {
            let what = if args.flag("remotes") { "remote-tracking branch " } else { "branch " };
            let was = match target {
                Target::Id(id) => revision::abbreviate(&planner.repo, id)?.into(),
                Target::Symbolic(name) => name.0,
            };
            put!(planner.out, "Deleted ", what, name, " (was ", was, ").\n")?;
        }
        sections.push(cat!("branch.", name));
    }
    planner.edit_config(|config| config.remove_sections(&sections))
}
