//! `git lfs fetch`, `git lfs checkout`, and `git lfs pull`, which is both.

use std::collections::BTreeMap;

use bstr::{BStr, BString};

use super::{PATHS, pointers};
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::assess::history_tips;
use crate::git::index::Entry;
use crate::git::lfs::{self, Pointer, Selection};
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::remote::{self, Remote, Service, pack};
use crate::git::repo::Area;
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::{self, Hashing};
use crate::git::{Repo, attributes, revision};

pub const FETCH: Verb = Verb {
    name: "lfs fetch",
    grammar: Grammar::new(&[PATHS, "a,all"])
        .refusing(&[("r,recent", "name the refs, or give --all"), ("p,prune", "no LFS object is ever deleted")]),
    route: |_| Route::Plan(fetch),
};
pub const PULL: Verb = Verb { name: "lfs pull", grammar: Grammar::new(&[PATHS]), route: |_| Route::Plan(pull) };
pub const CHECKOUT: Verb = Verb {
    name: "lfs checkout",
    grammar: Grammar::new(&[]).refusing(&[("to= base ours theirs", "use `git checkout --ours` or `--theirs`")]),
    route: |_| Route::Plan(checkout),
};

fn selection(repo: &Repo, args: &Args) -> Result<Selection> {
    Ok(worktree::lfs_settings(repo)?.selection(args.value("include"), args.value("exclude")))
}

fn remote(repo: &Repo, name: Option<&&BStr>) -> Result<Option<Remote>> {
    let remote = name.map(|name| remote::named(repo, name, Service::Fetch)).transpose()?;
    match remote {
        Some(remote) if !remote.configured && !remote.shown.iter().any(|byte| b"/:".contains(byte)) => {
            Err(fatal!("'{}' is not a remote", remote.name).hint("the remote comes first, and any refs after it"))
        }
        remote => Ok(remote),
    }
}

fn by_pointer(files: &[(Entry, Pointer)]) -> BTreeMap<Pointer, BString> {
    files.iter().map(|(entry, pointer)| (*pointer, entry.path.0.clone())).collect()
}

fn fetch(planner: &mut Planner, args: &Args) -> Result {
    let (repo, operands) = (&planner.repo, args.operands());
    args.exclusive(&["all", "include"]).and(args.exclusive(&["all", "exclude"]))?;
    let (named, mut wanted) = (operands.get(1..).unwrap_or_default(), BTreeMap::new());
    let remote = remote(repo, operands.first())?;
    if args.flag("all") {
        let tips = named.iter().map(|name| revision::require(repo, name, Kind::Commit)).collect::<Result<Vec<_>>>()?;
        let tips = if tips.is_empty() { history_tips(repo)? } else { tips };
        let all = lfs::pointers_among(repo, pack::contents(repo, &tips, &[])?)?;
        wanted.extend(all.into_iter().map(|pointer| (pointer, pointer.oid.to_string().into())));
    } else {
        let (selection, head) = (selection(repo, args)?, [BStr::new("HEAD")]);
        for name in if named.is_empty() { &head } else { named } {
            wanted.extend(by_pointer(&pointers(repo, Some(name), |path| selection.has(path))?));
        }
    }
    planner.fetch_lfs(remote, wanted, false)
}

fn pull(planner: &mut Planner, args: &Args) -> Result {
    let (repo, operands) = (&planner.repo, args.operands());
    if operands.len() > 1 {
        return Err(Error::usage("usage: git lfs pull [<options>] [<remote>]"));
    }
    let (remote, selection) = (remote(repo, operands.first())?, selection(repo, args)?);
    let files = pointers(repo, None, |path| selection.has(path))?;
    planner.fetch_lfs(remote, by_pointer(&files), false)?;
    fill(planner, &files)
}

fn checkout(planner: &mut Planner, args: &Args) -> Result {
    let spec = Pathspec::parse(&planner.repo, &args.operands())?;
    let files = pointers(&planner.repo, None, |path| spec.matches(path))?;
    fill(planner, &files)
}

/// Writes the content of each file that is still its pointer, or is missing. Any other is somebody's work.
fn fill(planner: &mut Planner, files: &[(Entry, Pointer)]) -> Result {
    let (attributes, worktree) = (attributes::of(&planner.repo)?, planner.repo.worktree()?.clone());
    for (entry, pointer) in files.iter().filter(|(entry, _)| !entry.flags.skip_worktree) {
        let (repo, path) = (&planner.repo, entry.path.as_slice());
        if !worktree::is_lfs(repo, &attributes, path)?
            || worktree.meta(path)?.is_some_and(|meta| meta.size >= Pointer::LIMIT)
        {
            continue;
        }
        let now = repo.on_disk(&Area::Work, path, Hashing::Only)?;
        if now.is_none_or(|now| now.id == entry.id && now.mode.is_regular()) {
            Pointer::for_checkout(path, &repo.objects.blob(entry.id)?)?;
            let mode = now.map_or(entry.mode, |now| now.mode);
            planner.check_out(&Area::Work, &Entry { mode, ..entry.clone() }, &attributes)?;
            planner.await_content((&Area::Work, path), path, entry.id, *pointer);
        }
    }
    planner.smudge_from_store()
}
