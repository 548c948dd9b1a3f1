//! `git describe`.

use std::io::Write;

use bstr::{BStr, BString, ByteSlice};

use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::revision::{self, Descents, DescribeOptions, Describer, Lenders};
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, diff};

pub const VERB: Verb = Verb {
    name: "describe",
    grammar: Grammar::new(&[DescribeOptions::GRAMMAR, "contains always dirty=? broken=?"])
        .refusing(&[("debug", "the search is not traced")]),
    route: |_| Route::Read(run),
};

/// What follows the name if the worktree isn't as HEAD has it.
fn worktree_mark<'a>(repo: &Repo, args: &'a Args) -> Result<&'a BStr> {
    let Some(asked) = args.last_of(&["dirty", "broken"]) else { return Ok("".into()) };
    if !args.operands().is_empty() {
        return Err(fatal!("option '--{asked}' and commit-ishes cannot be used together"));
    }
    let changes = || {
        diff::Options::plumbing(repo)?.tree_to_worktree(repo, repo.head_tree()?, &*repo.index()?, &Pathspec::default())
    };
    match changes() {
        Ok(changes) if changes.is_empty() => Ok("".into()),
        Ok(_) => Ok(args.value("dirty").unwrap_or("-dirty".into())),
        Err(_) if args.flag("broken") => Ok(args.value("broken").unwrap_or("-broken".into())),
        Err(error) => Err(error),
    }
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let options = DescribeOptions::read(repo, args)?;
    let names = Some(args.operands()).filter(|names| !names.is_empty()).unwrap_or(vec!["HEAD".into()]);
    if args.flag("contains") {
        return containing(repo, args, &names, out);
    }
    let (digits, exact, mark) = (options.digits, options.candidates == 0, worktree_mark(repo, args)?);
    let describer = Describer::new(repo, options)?;
    if !describer.found_refs && !args.flag("always") {
        return Err(fatal!("No names found, cannot describe anything."));
    }
    for name in names {
        let commit = revision::require(repo, name, Kind::Commit)?;
        let text = match describer.describe(commit)? {
            Some(text) => text,
            None if exact => return Err(fatal!("no tag exactly matches '{commit}'")),
            None if args.flag("always") && digits == 0 => commit.to_string().into(),
            None if args.flag("always") => revision::abbreviate_to(repo, commit, digits)?.into(),
            None => {
                return Err(fatal!("No tags can describe '{commit}'.")
                    .hint("--tags also takes lightweight tags, and --always falls back to the commit's id"));
            }
        };
        put!(out, text, mark, "\n")?;
    }
    Ok(0)
}

fn containing(repo: &Repo, args: &Args, names: &[&BStr], out: &mut dyn Write) -> Result<u8> {
    let only_tags = !args.flag("all");
    let patterns = |option| -> Vec<BString> {
        args.values(option).iter().filter(|_| only_tags).map(|pattern| cat!("refs/tags/", pattern)).collect()
    };
    let (matching, excluding) = (patterns("match"), patterns("exclude"));
    let [matching, excluding] = [&matching, &excluding].map(|all| all.iter().map(|one| one.as_bstr()).collect());
    let commits: Vec<ObjectId> = names
        .iter()
        .filter_map(|name| revision::resolve_as(repo, name, Kind::Commit).transpose())
        .collect::<Result<_>>()?;
    let descents =
        Descents::find(repo, &Lenders { only_tags, matching, excluding, shorten: only_tags }, Some(&commits))?;
    for commit in commits {
        put!(out, super::name_rev::name_or_id(repo, &descents, commit, args.flag("always"))?, "\n")?;
    }
    Ok(0)
}
