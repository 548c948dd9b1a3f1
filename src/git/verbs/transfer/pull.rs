//! `git pull`: a fetch and a merge or rebase, in one plan.

use bstr::{BString, ByteSlice};

use super::fetch::{self, Fetch};
use crate::base::{Bytes, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::config::parse_bool;
use crate::git::history::find_fork_point;
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::repo::refs::branch_name;
use crate::git::sequencer::rebase::require_clean;
use crate::git::sequencer::stop_with;
use crate::git::verbs::{Route, Verb, plan_within};
use crate::git::{ObjectId, Repo, checkout, revision};

/// Handed on to whichever of the two runs, and to the merge alone.
const FOR_BOTH: [&str; 9] =
    ["quiet", "verbose", "stat", "no-stat", "autostash", "strategy", "strategy-option", "signoff", "gpg-sign"];
const FOR_MERGE: [&str; 10] = [
    "squash",
    "commit",
    "edit",
    "log",
    "ff",
    "ff-only",
    "no-verify",
    "allow-unrelated-histories",
    "cleanup",
    "verify-signatures",
];

pub const VERB: Verb = Verb {
    name: "pull",
    grammar: Grammar::new(&[
        fetch::OPTIONS,
        "r,rebase=? stat n,no-stat autostash s,strategy= X,strategy-option= signoff",
        "squash commit e,edit log=? ff ff-only no-verify allow-unrelated-histories cleanup= S,gpg-sign=? verify-signatures",
    ])
    .refusing(fetch::REFUSED),
    route: |_| Route::Plan(plan),
};

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let (repo, operands) = (&planner.repo, args.operands());
    repo.worktree()?;
    if repo.index()?.has_conflicts() {
        return Err(checkout::unmerged_files("Pulling"));
    } else if repo.git_file("MERGE_HEAD")?.is_some() {
        return Err(crate::base::Error::fatal_error("You have not concluded your merge (MERGE_HEAD exists).")
            .hint("conclude it, or run `git merge --abort`"));
    }
    let (rebase, fork) = (rebase_mode(repo, args)?, fork_point(repo, &operands)?);
    let old_head = repo.head()?.id;
    if rebase.flatten().is_some() {
        check_for_rebase(repo, args, old_head)?;
    }
    let action = fetch::reflog_action(planner);
    let heads = Fetch::for_pull(args).run(planner, &operands).map_err(|error| {
        // Git exits 1 however its fetch failed.
        if error.status() == status::FATAL { error.with_status(status::FAILED) } else { error }
    })?;
    if planner.status != 0 || args.flag("dry-run") {
        return Ok(());
    }
    planner.repo.call.env.insert("GIT_REFLOG_ACTION".into(), action.into());
    follow_head(planner, old_head)?;
    // As in Git, what was fetched stays even if the rest fails.
    let fetched = planner.mark()?;
    let heads: Vec<ObjectId> = heads.iter().map(|(mapping, _)| mapping.id).collect();
    if let Err(error) = integrate(planner, args, &heads, old_head.is_none(), rebase, fork) {
        planner.rewind(fetched);
        stop_with(planner, &error);
    }
    super::submodule::recurse::after_pull(planner, args, rebase.flatten().is_some())
}

/// Nothing is fetched for a rebase that could not begin.
fn check_for_rebase(repo: &Repo, args: &Args, head: Option<ObjectId>) -> Result {
    if head.is_none() {
        let is_empty = repo.index()?.entries().is_empty();
        return if is_empty {
            Ok(())
        } else {
            Err(fatal!("Updating an unborn branch with changes added to the index."))
        };
    }
    if args.toggle("autostash").map_or_else(|| repo.config.bool_or("rebase.autoStash", false), Ok)? {
        return Ok(());
    }
    require_clean(repo, "pull with rebase").map_err(|error| error.with_status(status::FATAL))
}

/// Brings the index and the worktree along, if a refspec has moved the current branch.
fn follow_head(planner: &mut Planner, old: Option<ObjectId>) -> Result {
    let repo = &planner.repo;
    let Some((old, new)) = old.zip(repo.head()?.id).filter(|(old, new)| old != new) else { return Ok(()) };
    let (from, to) = (repo.commit(old)?.tree, repo.commit(new)?.tree);
    put!(planner.err, format!("warning: fetch updated the current branch head, so the worktree follows from {old}\n"))?;
    checkout::switch(planner, from, to, "merge").map_err(|error| error.with_status(status::FATAL))
}

/// `None` if nothing says whether to merge or rebase. Otherwise the extra options of a rebase, if it is one.
type Rebase = Option<Option<&'static [&'static str]>>;

fn rebase_mode(repo: &Repo, args: &Args) -> Result<Rebase> {
    let own = repo.head()?.short_branch().and_then(|branch| repo.config.string(cat!("branch.", branch, ".rebase")));
    let setting = match args.toggle("rebase") {
        Some(false) => return Ok(Some(None)),
        Some(true) => args.value("rebase").or(Some(b"true".as_bstr())),
        None => own.or(repo.config.string("pull.rebase")),
    };
    let mode = setting.map(|value| match value.as_bytes() {
        b"merges" | b"m" => Ok(Some(&["--rebase-merges"][..])),
        b"interactive" | b"i" => Ok(Some(&["--interactive"][..])),
        _ => parse_bool("pull.rebase", Some(value)).map(|on| on.then_some(&[][..])),
    });
    mode.transpose()
}

/// Where the branch left its upstream, going by every value that the upstream has had.
fn fork_point(repo: &Repo, operands: &[&bstr::BStr]) -> Result<Option<ObjectId>> {
    let head = repo.head()?;
    let tracking = match operands {
        [remote, name, ..] => revision::tracking_ref(repo, remote, &cat!("refs/heads/", branch_name(name))),
        _ => head.short_branch().and_then(|branch| revision::upstream(repo, branch)),
    };
    match (head.id, tracking) {
        (Some(head), Some(tracking)) if repo.ref_id(&tracking)?.is_some() => find_fork_point(repo, &tracking, head),
        _ => Ok(None),
    }
}

fn handed_on(args: &Args, names: &[&str]) -> Vec<Bytes> {
    let spell = |(name, negated, value): (&str, bool, Option<&bstr::BStr>)| {
        let name =
            if negated { name.strip_prefix("no-").map_or(format!("no-{name}"), Into::into) } else { name.into() };
        cat!("--", name, value.map(|value| cat!("=", value)).unwrap_or_default()).into()
    };
    args.options().filter(|(name, ..)| names.contains(name)).map(spell).collect()
}

fn integrate(
    planner: &mut Planner,
    args: &Args,
    heads: &[ObjectId],
    was_unborn: bool,
    rebase: Rebase,
    fork: Option<ObjectId>,
) -> Result {
    let repo = &planner.repo;
    let Some(first) = heads.first().map(|id| repo.objects.peel(*id, Some(Kind::Commit))).transpose()?.flatten() else {
        return Err(failed!("there is nothing to merge among the refs that were fetched")
            .hint("name a remote and a branch, or set one with `git branch --set-upstream-to`"));
    };
    let Some(head) = repo.head()?.id.filter(|_| !was_unborn) else {
        if args.flag("verify-signatures") {
            crate::git::verbs::inspect::require_signed(repo, first)?;
        }
        if heads.len() > 1 {
            return Err(fatal!("Cannot merge multiple branches into empty head.").hint("pull one of them first"));
        }
        checkout::switch(planner, planner.repo.objects.empty_tree(), planner.repo.commit(first)?.tree, "merge")?;
        return planner.update_ref(b"HEAD", first, b"initial pull");
    };
    let chosen = args.toggle("ff").is_some() || args.flag("ff-only");
    let configured =
        repo.config.string("pull.ff").filter(|value| !chosen && (*value != "only" || args.toggle("rebase").is_none()));
    let forwards = heads.len() == 1 && revision::is_ancestor(repo, head, first)?;
    let diverged = !forwards && !heads.iter().all(|id| revision::is_ancestor(repo, *id, head).unwrap_or(false));
    let only = args.last_of(&["ff", "ff-only"]) == Some("ff-only") || configured.is_some_and(|value| value == "only");
    if diverged && only {
        return Err(fatal!("Not possible to fast-forward, aborting.").hint("pull with --rebase or --no-rebase"));
    }
    if diverged && rebase.is_none() && !chosen && configured.is_none() {
        return Err(fatal!("Need to specify how to reconcile divergent branches.")
            .hint("pull with --rebase, --no-rebase or --ff-only"));
    }
    let mut words: Vec<Bytes> = handed_on(args, &FOR_BOTH);
    match rebase.flatten() {
        Some(_) if heads.len() > 1 => return Err(fatal!("Cannot rebase onto multiple branches.")),
        Some(_) if args.flag("verify-signatures") => {
            return Err(fatal!("--verify-signatures is for a merge").hint("pull with --no-rebase"));
        }
        Some(extra) if !forwards => {
            // A fork point that the new upstream contains says nothing that the upstream doesn't.
            let fork = fork.filter(|fork| !revision::is_ancestor(repo, *fork, first).unwrap_or(true));
            let tail = ["--onto".into(), first.to_string(), fork.unwrap_or(first).to_string()];
            words.splice(0..0, ["rebase"].iter().chain(extra).map(|word| Bytes::from(*word)));
            words.extend(tail.map(Bytes::from));
        }
        rebasing => {
            let stashes = rebasing.is_some()
                && args.toggle("autostash").is_none()
                && repo.config.bool_or("rebase.autoStash", false)?;
            let never = configured.is_some_and(|value| parse_bool("pull.ff", Some(value)).is_ok_and(|on| !on));
            let extra = [
                ("--ff-only", only || rebasing.is_some()),
                ("--no-ff", never && rebasing.is_none()),
                ("--autostash", stashes),
            ];
            words.splice(0..0, std::iter::once(Bytes::from("merge")).chain(handed_on(args, &FOR_MERGE)));
            words.extend(extra.into_iter().filter(|(_, due)| *due).map(|(word, _)| word.into()));
            words.push(BString::from("FETCH_HEAD").into());
        }
    }
    plan_within(planner, &words)
}
