//! `git switch`.

use bstr::BString;

use super::branching::{self, Making, Request};
use super::recurse;
use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::checkout::Destination;
use crate::git::planner::Planner;
use crate::git::status::Progress;
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, revision};

pub const VERB: Verb = Verb {
    name: "switch",
    grammar: Grammar::new(&[
        "c,create= C,force-create= discard-changes",
        branching::COMMON_OPTIONS,
        branching::OPTIONS,
        recurse::OPTION,
    ]),
    route: |_| {
        Route::Plan(|planner, args| {
            let reach = super::reach(args.flag("force") || args.flag("discard-changes"));
            recurse::checking_out(planner, args, reach, plan)
        })
    },
};

fn refuse_if_busy(repo: &Repo) -> Result {
    let progress = Progress::read(repo)?;
    let operations = [
        (progress.merge, "merge", "while merging"),
        (progress.am.is_some(), "am", "in the middle of an am session"),
        (progress.rebase.is_some(), "rebase", "while rebasing"),
        (progress.cherry_pick.is_some(), "cherry-pick", "while cherry-picking"),
        (progress.revert.is_some(), "revert", "while reverting"),
    ];
    let Some((_, operation, when)) = operations.into_iter().find(|(under_way, ..)| *under_way) else { return Ok(()) };
    Err(fatal!("cannot switch branch {when}").hint(format!("consider `git {operation} --quit` or `git worktree add`")))
}

/// What a name is that is no branch, such as `tag 'v1'`.
fn describe(repo: &Repo, name: &[u8]) -> Result<BString> {
    let Some(full) = revision::expand_ref(repo, name)? else { return Ok(cat!("commit '", name, "'")) };
    let (full, _) = repo.follow_ref(&full)?;
    let kinds = [("refs/tags/", "tag '"), ("refs/remotes/", "remote branch '")];
    let known = kinds.iter().find_map(|(start, kind)| Some(cat!(kind, full.strip_prefix(start.as_bytes())?, "'")));
    Ok(known.unwrap_or_else(|| cat!("'", full, "'")))
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let repo = &planner.repo;
    let mut request = Request::new(repo, args, ["create", "force-create"])?;
    request.discard |= args.flag("discard-changes");
    match args.operands()[..] {
        [] if request.new.is_none() && !args.flag("detach") => return Err(fatal!("missing branch or commit argument")),
        [] => {}
        [word] if request.aim(repo, word)? || request.guess(repo, word)? => {}
        [word] => return Err(fatal!("invalid reference: {word}")),
        _ => return Err(fatal!("only one reference expected")),
    }
    match (&request.new, &request.to) {
        (Some((_, Making::Orphan)), Some(_)) => return Err(fatal!("'--orphan' cannot take <start-point>")),
        (Some((name, Making::Orphan)), None) => {
            request.to = Some(Destination { name: name.clone(), branch: None, commit: None });
        }
        (None, Some(to)) if to.branch.is_none() && !args.flag("detach") => {
            let found = describe(repo, &to.name)?;
            return Err(fatal!("a branch is expected, got {found}").hint("to detach HEAD there, add --detach"));
        }
        _ => {}
    }
    refuse_if_busy(repo)?;
    request.run(planner, false)
}
