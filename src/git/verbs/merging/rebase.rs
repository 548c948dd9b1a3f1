//! `git rebase`: its options, and what its operands mean.

use std::io::Write;

use bstr::{BStr, BString, ByteSlice};

use super::{choice, control, rerere};
use crate::base::{Error, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::branch::branch_start;
use crate::git::history::find_fork_point;
use crate::git::message::Signing;
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::sequencer::Empty;
use crate::git::sequencer::rebase::{self, Selection, Settings, Shape, Start, root_stand_in};
use crate::git::verbs::{Route, Verb, read_within};
use crate::git::{ObjectId, Repo, patch, revision, worktrees};

const OPTIONS: &str = "onto= keep-base root fork-point no-verify q,quiet v,verbose n,no-stat signoff \
    committer-date-is-author-date ignore-date,reset-author-date ignore-whitespace f,no-ff,force-rebase m,merge \
    i,interactive empty= k,keep-empty autosquash update-refs autostash x,exec= allow-empty-message r,rebase-merges=? \
    s,strategy= X,strategy-option= reschedule-failed-exec reapply-cherry-picks apply whitespace= C= \
    continue skip abort quit edit-todo show-current-patch after-exec=";

pub const VERB: Verb = Verb {
    name: "rebase",
    grammar: Grammar::new(&[OPTIONS, Signing::OPTIONS, rerere::OPTION])
        .refusing(&[("p,preserve-merges", "Git has dropped it; use --rebase-merges")]),
    route: |args| {
        if args.flag("show-current-patch") {
            Route::Read(show_current)
        } else {
            Route::Plan(|planner, args| rerere::around(planner, args, |planner| plan(planner, args)))
        }
    },
};

fn show_current(repo: &Repo, _: &Args, out: &mut dyn Write) -> Result<u8> {
    rebase::in_progress(repo)?;
    read_within(repo, ["show", "REBASE_HEAD", "--"], out)
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    planner.repo.worktree()?;
    match control(args, &["continue", "skip", "abort", "quit", "edit-todo", "after-exec"], &[])? {
        Some("continue") => rebase::resume(planner),
        Some("skip") => rebase::skip(planner),
        Some("abort") => rebase::abort(planner),
        Some("quit") => rebase::quit(planner),
        Some("edit-todo") => rebase::edit_todo(planner),
        Some(_) => rebase::after_exec(planner, args.number("after-exec")?.unwrap_or_default()),
        None => start(planner, args),
    }
}

fn start(planner: &mut Planner, args: &Args) -> Result {
    rebase::require_idle(&planner.repo)?;
    [["keep-base", "onto"], ["keep-base", "root"], ["root", "fork-point"]]
        .iter()
        .try_for_each(|pair| args.exclusive(pair))?;
    let apply_options = apply_options(&planner.repo, args)?;
    let operands = args.operands();
    let (upstream_name, switch_to) = match (args.flag("root"), operands.as_slice()) {
        (true, [] | [_]) => (None, operands.first()),
        (false, []) => (Some(default_upstream(planner)?), None),
        (false, [name] | [name, _]) => {
            (Some(if *name == "-" { "@{-1}".into() } else { BString::from(*name) }), operands.get(1))
        }
        _ => return Err(Error::usage("usage: git rebase [<options>] [--onto <newbase>] [<upstream> [<branch>]]")),
    };
    let repo = &planner.repo;
    let (branch, original) = subject(repo, switch_to.copied())?;
    let selection = selection(repo, args, upstream_name.as_ref(), original)?;
    let own_name =
        switch_to.copied().map_or(repo.head()?.short_branch().unwrap_or("HEAD".into()).to_owned(), Into::into);
    let onto_name = match (args.value("onto"), upstream_name) {
        (Some(name), _) => Some(name.into()),
        (None, Some(name)) if args.flag("keep-base") => Some(cat!(name, "...", own_name)),
        (None, name) => name,
    };
    let onto = match &onto_name {
        Some(name) if name.contains_str("...") => branch_start(repo, name)?,
        Some(name) => revision::resolve_as(repo, name, Kind::Commit)?
            .ok_or_else(|| fatal!("Does not point to a valid commit '{name}'"))?,
        None => root_stand_in(planner)?,
    };
    let (repo, shape) = (&planner.repo, shape(&planner.repo, args)?);
    let stat = match args.last_of(&["quiet", "verbose"]) {
        Some(loudness) => loudness == "verbose" && !args.flag("no-stat"),
        None => args.toggle("no-stat").map_or_else(|| repo.config.bool_or("rebase.stat", false), |off| Ok(!off))?,
    };
    let (settings, autostash) =
        (settings(repo, args, branch, original, onto)?, choice(repo, args, "autostash", "rebase.autoStash")?);
    let switch_to = switch_to.copied().map(Into::into);
    Start { settings, selection, shape, onto_name, switch_to, autostash, stat, apply_options }.run(planner)
}

/// The option that rules out `--apply`, if one was given.
fn needs_merging(args: &Args) -> Option<&'static str> {
    const OPTIONS: [(&str, &str); 7] = [
        ("strategy", "--strategy"),
        ("strategy-option", "--strategy"),
        ("empty", "--empty"),
        ("exec", "--exec"),
        ("autosquash", "--autosquash"),
        ("rebase-merges", "--rebase-merges"),
        ("update-refs", "--update-refs"),
    ];
    match args.toggle("reapply-cherry-picks") {
        _ if args.flag("root") && !args.flag("onto") => Some("--root without --onto"),
        _ if args.toggle("keep-empty").is_some() => Some("--keep-empty"),
        Some(on) if on != args.flag("keep-base") => Some("--reapply-cherry-picks"),
        _ => OPTIONS.iter().find(|(name, _)| args.flag(name)).map(|(_, shown)| *shown),
    }
}

/// The words for `git apply`, if the commits are to be applied as patches.
fn apply_options(repo: &Repo, args: &Args) -> Result<Option<Vec<BString>>> {
    let is_asked = args.last_of(&["apply", "whitespace", "C"]).is_some();
    match (args.last_of(&["merge", "interactive"]), needs_merging(args)) {
        (Some(_), _) if is_asked => return Err(fatal!("apply options and merge options cannot be used together")),
        (_, Some(option)) if is_asked => return Err(fatal!("{option} requires the merge backend")),
        (None, None) => {}
        _ => return Ok(None),
    }
    for (option, key) in [("rebase-merges", "rebase.rebaseMerges"), ("update-refs", "rebase.updateRefs")] {
        if args.toggle(option).is_some() || matches!(repo.config.bool(key), Ok(None | Some(false))) {
            continue;
        } else if is_asked {
            return Err(fatal!("apply options are incompatible with {key}.  Consider adding --no-{option}"));
        }
        return Ok(None);
    }
    match repo.config.string("rebase.backend").unwrap_or("merge".into()) {
        name if is_asked || name == "apply" => {}
        name if name == "merge" => return Ok(None),
        name => return Err(fatal!("Unknown rebase backend: {name}")),
    }
    let mut words = Vec::from_iter(args.value("whitespace").map(|action| cat!("--whitespace=", action)));
    words.extend(args.value("C").map(|lines| cat!("-C", lines)));
    if args.flag("ignore-whitespace") {
        words.push("--ignore-whitespace".into());
    }
    let parsed = Grammar::new(&[patch::OPTIONS]).parse("rebase", &words)?;
    patch::Options::read(repo, &parsed).map_err(|why| why.with_status(status::FATAL))?;
    Ok(Some(words))
}

fn default_upstream(planner: &mut Planner) -> Result<BString> {
    let head = planner.repo.head()?;
    if let Some(upstream) = head.short_branch().and_then(|branch| revision::upstream(&planner.repo, branch)) {
        return Ok(upstream);
    }
    let problem = match head.branch {
        Some(_) => "There is no tracking information for the current branch.\n",
        None => "You are not currently on a branch.\n",
    };
    let advice = "Please specify which branch you want to rebase against.\nSee git-rebase(1) for details.\n\n";
    put!(planner.out, problem, advice, "    git rebase '<branch>'\n\n")?;
    if let Some(branch) = head.short_branch() {
        let advice = "If you wish to set tracking information for this branch you can do so with:\n\n";
        put!(planner.out, advice, "    git branch --set-upstream-to=<remote>/<branch> ", branch, "\n\n")?;
    }
    Err(failed!("there is no upstream to rebase against"))
}

/// The branch that is to be rebased, if it is one, and its commit.
fn subject(repo: &Repo, name: Option<&BStr>) -> Result<(Option<BString>, ObjectId)> {
    let Some(name) = name else {
        let head = repo.head()?;
        return Ok((head.branch, head.id.ok_or_else(|| fatal!("could not resolve HEAD to a commit"))?));
    };
    let branch = cat!("refs/heads/", name);
    let Some(id) = repo.ref_id(&branch)? else {
        return Ok((
            None,
            revision::resolve_as(repo, name, Kind::Commit)?.ok_or_else(|| fatal!("no such branch/commit '{name}'"))?,
        ));
    };
    match worktrees::using(repo, &branch, true)? {
        Some(worktree) => Err(fatal!("'{name}' is already used by worktree at '{}'", worktree.path)),
        None => Ok((Some(branch), id)),
    }
}

fn selection(repo: &Repo, args: &Args, upstream_name: Option<&BString>, tip: ObjectId) -> Result<Selection> {
    let upstream = |name: &BString| {
        revision::resolve_as(repo, name, Kind::Commit)?.ok_or_else(|| fatal!("invalid upstream '{name}'"))
    };
    let usual =
        !args.flag("keep-base") && args.operands().is_empty() && repo.config.bool_or("rebase.forkPoint", true)?;
    let forked_from = upstream_name.filter(|_| args.toggle("fork-point").unwrap_or(usual));
    let mode = match args.toggle("rebase-merges") {
        Some(true) => {
            Some(args.value("rebase-merges").filter(|mode| !mode.is_empty()).unwrap_or("no-rebase-cousins".into()))
        }
        Some(false) => None,
        None => match repo.config.bool("rebase.rebaseMerges") {
            Ok(on) => on.filter(|on| *on).map(|_| "no-rebase-cousins".into()),
            Err(_) => repo.config.string("rebase.rebaseMerges"),
        },
    };
    let cousins = |mode: &BStr| match mode.as_bytes() {
        b"rebase-cousins" | b"no-rebase-cousins" => Ok(mode == "rebase-cousins"),
        _ => Err(fatal!("unknown rebase-merges mode: {mode}")),
    };
    Ok(Selection {
        upstream: upstream_name.map(upstream).transpose()?,
        fork_point: forked_from.map_or(Ok(None), |name| find_fork_point(repo, name, tip))?,
        keep_empty: args.toggle("keep-empty").unwrap_or(true),
        reapply_cherry_picks: args.toggle("reapply-cherry-picks").unwrap_or(args.flag("keep-base")),
        merges: mode.map(cousins).transpose()?,
    })
}

fn shape(repo: &Repo, args: &Args) -> Result<Shape> {
    let (interactive, exec) = (args.flag("interactive"), args.values("exec"));
    if exec.iter().any(|script| script.contains(&b'\n') || script.trim().is_empty()) {
        return Err(failed!("an exec command must be one line, and not an empty one"));
    }
    Ok(Shape {
        interactive,
        autosquash: args
            .toggle("autosquash")
            .unwrap_or(interactive && repo.config.bool_or("rebase.autoSquash", false)?),
        update_refs: choice(repo, args, "update-refs", "rebase.updateRefs")?,
        exec: exec.into_iter().map(Into::into).collect(),
    })
}

fn settings(repo: &Repo, args: &Args, branch: Option<BString>, original: ObjectId, onto: ObjectId) -> Result<Settings> {
    let usual = match (args.flag("interactive"), args.flag("exec")) {
        (true, _) => Empty::Stop,
        (false, true) => Empty::Keep,
        (false, false) => Empty::Drop,
    };
    let spaces = args.flag("ignore-whitespace").then_some("ignore-space-change".into());
    Ok(Settings {
        branch,
        original,
        onto,
        quiet: args.last_of(&["quiet", "verbose"]) == Some("quiet"),
        verbose: args.last_of(&["quiet", "verbose"]) == Some("verbose"),
        strategy: args.value("strategy").map(Into::into),
        strategy_options: args.values("strategy-option").into_iter().chain(spaces).map(Into::into).collect(),
        empty: args.value("empty").map_or(Ok(usual), Empty::parse).map_err(|why| why.with_status(status::FATAL))?,
        sign_off: args.flag("signoff"),
        committer_date_is_author_date: args.flag("committer-date-is-author-date"),
        reset_author_date: args.flag("reset-author-date"),
        reschedule_failed_exec: choice(repo, args, "reschedule-failed-exec", "rebase.rescheduleFailedExec")?,
        force: args.flag("force-rebase"),
        signing: Signing::from_args(args),
    })
}
