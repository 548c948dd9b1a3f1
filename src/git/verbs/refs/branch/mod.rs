//! `git branch`.

mod delete;
mod list;
mod rename;

use bstr::{BStr, BString};

use super::{keep_log, listing};
use crate::base::{Error, Result};
use crate::git::Repo;
use crate::git::args::{Args, Grammar};
use crate::git::branch::{NewBranch, Track, branch_meant, create_branch, set_typed_upstream, valid_branch_name};
use crate::git::message::Comments;
use crate::git::planner::Planner;
use crate::git::verbs::transfer::submodule::branch_too;
use crate::git::verbs::{Route, Verb};

pub const VERB: Verb = Verb {
    name: "branch",
    grammar: Grammar::new(&[
        listing::OPTIONS,
        "v,verbose q,quiet t,track=? u,set-upstream-to= unset-upstream r,remotes a,all abbrev=? column=? i,ignore-case",
        "d,delete D m,move M c,copy C l,list show-current create-reflog edit-description f,force recurse-submodules",
    ])
    .refusing(&[("set-upstream", "Git has dropped it; use --track or --set-upstream-to")]),
    route,
};

fn route(args: &Args) -> Route {
    let lists = ["list", "contains", "no-contains", "merged", "no-merged", "points-at"];
    let actions: [(&[&str], Route); 8] = [
        (&lists, Route::Read(list::run)),
        (&["show-current"], Route::Read(list::show_current)),
        (&["delete", "D"], Route::Plan(delete::plan)),
        (&["move", "M"], Route::Plan(|planner, args| rename::plan(planner, args, false))),
        (&["copy", "C"], Route::Plan(|planner, args| rename::plan(planner, args, true))),
        (&["set-upstream-to"], Route::Plan(set_upstream)),
        (&["unset-upstream"], Route::Plan(unset_upstream)),
        (&["edit-description"], Route::Plan(edit_description)),
    ];
    let mut asked = actions.into_iter().filter(|(names, _)| names.iter().any(|name| args.flag(name)));
    match (asked.next(), asked.next()) {
        (None, _) if args.operands().is_empty() => Route::Read(list::run),
        (None, _) => Route::Plan(create),
        (Some(_), _) if args.flag("recurse-submodules") => {
            Route::Read(|_, _, _| Err(fatal!("--recurse-submodules can only be used to create branches")))
        }
        (Some((_, route)), None) => route,
        _ => Route::Read(|_, _, _| Err(Error::usage("'git branch' does one thing at a time"))),
    }
}

fn full_name(branch: &[u8]) -> BString {
    cat!("refs/heads/", branch)
}

/// The branch that was named, or else the current one.
fn named_or_current(repo: &Repo, named: Option<&BStr>) -> Result<BString> {
    match named.filter(|name| *name != "HEAD") {
        Some(name) => branch_meant(repo, name),
        None => Ok(repo.head()?.short_branch().ok_or_else(|| fatal!("HEAD does not point to any branch"))?.into()),
    }
}

/// The one branch that a setting is for.
fn subject(repo: &Repo, args: &Args) -> Result<BString> {
    match args.operands().as_slice() {
        [_, _, ..] => Err(fatal!("too many arguments: this takes one branch")),
        named => named_or_current(repo, named.first().copied()),
    }
}

fn require(repo: &Repo, branch: &BString) -> Result {
    repo.ref_id(full_name(branch))?.map(drop).ok_or_else(|| match repo.head() {
        Ok(head) if head.branch == Some(full_name(branch)) => fatal!("no commit on branch '{branch}' yet"),
        _ => fatal!("no branch named '{branch}'"),
    })
}

fn create(planner: &mut Planner, args: &Args) -> Result {
    let head = planner.repo.head()?;
    let (name, start) = match *args.operands().as_slice() {
        [name] => (name, head.short_branch().unwrap_or("HEAD".into())),
        [name, start] => (name, start),
        _ => return Err(Error::usage("usage: git branch [<options>] NAME [START]")),
    };
    if args.flag("all") || args.flag("remotes") {
        return Err(fatal!("the -a and -r options to 'git branch' do not take a branch name")
            .hint("add --list to match a pattern"));
    }
    if args.flag("create-reflog") {
        keep_log(planner, &full_name(&valid_branch_name(&planner.repo, name)?))?;
    }
    let (track, force, quiet) = (Track::from_args(&planner.repo, args)?, args.flag("force"), args.flag("quiet"));
    let config = &planner.repo.config;
    let propagates = config.bool_or("submodule.propagateBranches", false)?;
    if args.flag("recurse-submodules") && !propagates {
        return Err(fatal!(
            "branch with --recurse-submodules can only be used if submodule.propagateBranches is enabled"
        ));
    }
    let recurses =
        propagates && args.toggle("recurse-submodules").unwrap_or(config.bool_or("submodule.recurse", false)?);
    create_branch(planner, &NewBranch { name, start, track, force, may_be_current: false, quiet })?;
    if recurses && planner.repo.worktree().is_ok() {
        branch_too(planner, args, &valid_branch_name(&planner.repo, name)?, start)?;
    }
    Ok(())
}

fn set_upstream(planner: &mut Planner, args: &Args) -> Result {
    let branch = subject(&planner.repo, args)?;
    require(&planner.repo, &branch).map_err(|_| fatal!("branch '{branch}' does not exist"))?;
    set_typed_upstream(planner, &branch, args.value("set-upstream-to").unwrap_or_default(), args.flag("quiet"))
}

fn unset_upstream(planner: &mut Planner, args: &Args) -> Result {
    let branch = subject(&planner.repo, args)?;
    let keys = ["remote", "merge"].map(|name| cat!("branch.", branch, ".", name));
    if keys.iter().any(|key| planner.repo.config.entry(key).is_none()) {
        return Err(fatal!("branch '{branch}' has no upstream information"));
    }
    planner.edit_config(|config| config.unset_each(&keys))
}

fn edit_description(planner: &mut Planner, args: &Args) -> Result {
    let (branch, config) = (subject(&planner.repo, args)?, &planner.repo.config);
    require(&planner.repo, &branch).map_err(|error| error.with_status(crate::base::status::FAILED))?;
    let (key, comments) = (cat!("branch.", branch, ".description"), Comments::of(config)?);
    let old = config.string(&key).unwrap_or_default();
    let help = cat!("Please edit the description for the branch\n  ", branch, "\nComment lines will be stripped.\n");
    let text = cat!(old, if old.ends_with(b"\n") { "" } else { "\n" }, comments.comment(help));
    let new = comments.strip(&planner.edit("EDIT_DESCRIPTION", &text)?);
    planner.edit_config(|config| if new.is_empty() { config.unset(key) } else { config.set(key, new) })
}
