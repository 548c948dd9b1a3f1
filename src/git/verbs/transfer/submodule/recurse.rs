//! `--recurse-submodules` of the other verbs. The submodules follow in requests of their own.

use std::collections::BTreeSet;

use bstr::{BStr, BString, ByteSlice};

use super::follow_with;
use crate::base::{Context, Result};
use crate::git::args::Args;
use crate::git::config::parse_bool;
use crate::git::index::Entry;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::remote::push::Push;
use crate::git::submodule::{FILE, Modules};
use crate::git::verbs::PlanFn;
use crate::git::verbs::refs::is_active;
use crate::git::{Mode, ObjectId, Repo, checkout, diff, revision, worktree};

pub const OPTION: &str = "recurse-submodules=?";
const NAME: &str = "recurse-submodules";

/// The option's value, or that of whichever of `key` and `submodule.recurse` is set last. A switch gives `yes` or `no`.
fn mode(repo: &Repo, args: &Args, key: &str, yes: &'static str) -> BString {
    let entry = repo.config.entries.iter().rfind(|entry| entry.key == key || entry.key == "submodule.recurse");
    let word: Option<&BStr> = match args.toggle(NAME) {
        Some(false) => Some("no".into()),
        Some(true) => args.value(NAME),
        None => entry.map_or(Some("no".into()), |entry| entry.value.as_ref().map(|value| value.as_bstr())),
    };
    match parse_bool(NAME, word) {
        Ok(on) => if on { yes } else { "no" }.into(),
        Err(_) => word.unwrap_or_default().into(),
    }
}

fn bad_mode(word: &[u8]) -> crate::base::Error {
    fatal!("bad recurse-submodules argument: {}", word.as_bstr())
}

fn has_submodules(repo: &Repo) -> Result<bool> {
    Ok(repo.worktree().is_ok() && (worktree::work_mode(repo, FILE)?.is_some() || repo.index()?.get(FILE).is_some()))
}

fn active_links(repo: &Repo) -> Result<Vec<Entry>> {
    let (index, modules, mut links) = (repo.index()?, Modules::load(repo)?, Vec::new());
    for entry in index.entries().iter().filter(|entry| entry.mode == Mode::Submodule && entry.stage == 0) {
        if modules.name(&entry.path).map(|name| is_active(repo, name, entry)).transpose()? == Some(true) {
            links.push(entry.clone());
        }
    }
    Ok(links)
}

fn update_afterwards(planner: &mut Planner, options: &[&str], links: &[Entry]) {
    if !links.is_empty() && planner.status == 0 {
        let words = ["submodule", "update", "--recursive"].iter().chain(options).chain(&["--"]).map(|word| cat!(word));
        follow_with(planner, words.chain(links.iter().map(|link| cat!(":(top,literal)", link.path))));
    }
}

/// Which submodules a verb that checks out brings along.
pub enum Reach {
    /// Those whose commit it changes, keeping their local changes.
    Moved,
    /// Every one that these paths select, without its local changes.
    Forced(Vec<BString>),
    /// It leaves the worktree alone.
    Nothing,
}

/// Refuses the whole command if a submodule could not follow it.
fn check_move(repo: &Repo, link: &Entry, forced: bool) -> Result {
    let Some(inner) = repo.nested(&link.path)? else { return Ok(()) };
    if !inner.objects.has(link.id) {
        return Err(failed!("Submodule '{}' could not be updated: it lacks commit {}", link.path, link.id)
            .hint("run `git fetch --recurse-submodules` first"));
    }
    if forced {
        return Ok(());
    }
    let (old, new) = (inner.head_tree()?, inner.commit(link.id)?.tree);
    let trial = checkout::switch(&mut Planner::new(inner, Vec::new()), old, new, "checkout");
    trial.context(|| format!("Submodule '{}' could not be updated", link.path))
}

/// Runs `plan`, and then moves the submodules if that is asked for.
pub fn checking_out(planner: &mut Planner, args: &Args, reach: Reach, plan: PlanFn) -> Result {
    match mode(&planner.repo, args, "", "yes").as_slice() {
        b"yes" if !matches!(reach, Reach::Nothing) => {}
        b"yes" | b"no" => return plan(planner, args),
        other => return Err(bad_mode(other)),
    }
    let before = planner.repo.index()?;
    plan(planner, args)?;
    let repo = &planner.repo;
    let mut links = if has_submodules(repo)? { active_links(repo)? } else { Vec::new() };
    let mut options = vec!["--quiet", "--checkout", "--no-fetch"];
    if let Reach::Forced(paths) = &reach {
        let spec = Pathspec::parse(repo, paths)?;
        links.retain(|link| spec.matches_entry(&link.path, link.mode));
        options.push("--force");
    } else {
        links.retain(|link| before.get(&link.path).is_none_or(|old| old.id != link.id));
    }
    links.iter().try_for_each(|link| check_move(repo, link, matches!(reach, Reach::Forced(_))))?;
    update_afterwards(planner, &options, &links);
    Ok(())
}

pub fn after_fetch(planner: &mut Planner, args: &Args) -> Result {
    let mut words = vec!["submodule", "ztac-fetch", "--recursive"];
    match mode(&planner.repo, args, "fetch.recursesubmodules", "yes").as_slice() {
        b"no" => return Ok(()),
        b"yes" => {}
        b"on-demand" => words.push("--on-demand"),
        other => return Err(bad_mode(other)),
    }
    words.extend(
        [("quiet", "--quiet"), ("prune", "--prune")].iter().filter(|(name, _)| args.flag(name)).map(|(_, word)| word),
    );
    if planner.status == 0 && !args.flag("dry-run") && has_submodules(&planner.repo)? {
        follow_with(planner, words);
    }
    Ok(())
}

/// The update fetches what it needs. `fetch.recurseSubmodules` alone asks for no update.
pub fn after_pull(planner: &mut Planner, args: &Args, rebases: bool) -> Result {
    match mode(&planner.repo, args, "", "yes").as_slice() {
        b"no" => return after_fetch(planner, args),
        b"yes" | b"on-demand" => {}
        other => return Err(bad_mode(other)),
    }
    if has_submodules(&planner.repo)? {
        let options = [
            if rebases { "--rebase" } else { "--checkout" },
            if args.flag("quiet") { "--quiet" } else { "--no-quiet" },
        ];
        update_afterwards(planner, &options, &active_links(&planner.repo)?);
    }
    Ok(())
}

/// The submodules, by their paths, in which `push` names a commit that none of their remotes is known to have.
fn unpushed(repo: &Repo, push: &Push) -> Result<BTreeSet<BString>> {
    let commits = |ids: BTreeSet<ObjectId>| repo.objects.commits_among(ids);
    let tips = commits(push.sending().filter_map(|update| Some(update.new?.0)).collect())?;
    let mut paths = BTreeSet::new();
    for id in revision::range(repo, &tips, &commits(push.known().into_iter().collect())?)? {
        let commit = repo.commit(id)?;
        let before = repo.tree_or_empty(commit.parents.first().copied())?;
        let changes = diff::trees(&repo.objects, before, commit.tree, &Pathspec::default())?;
        for link in changes.into_iter().filter_map(|change| change.new).filter(|new| new.mode == Mode::Submodule) {
            let Some(inner) = repo.nested(&link.path)?.filter(|inner| inner.objects.has(link.id)) else { continue };
            let theirs: BTreeSet<ObjectId> =
                inner.resolved_refs(b"refs/remotes/")?.into_iter().map(|(_, id)| id).collect();
            let theirs = inner.objects.commits_among(theirs)?;
            if !theirs.is_empty() && !revision::range(&inner, &[link.id], &theirs)?.is_empty() {
                paths.insert(link.path);
            }
        }
    }
    Ok(paths)
}

/// A request pushes one repository, so where Git would push a submodule first, the caller is told to.
pub fn check_push(repo: &Repo, args: &Args, push: &Push) -> Result {
    match mode(repo, args, "push.recursesubmodules", "on-demand").as_slice() {
        b"no" => return Ok(()),
        b"check" | b"on-demand" => {}
        b"only" => {
            return Err(fatal!("ztac-git pushes one repository at a time").hint("use `git submodule foreach git push`"));
        }
        other => return Err(bad_mode(other)),
    }
    let paths = if repo.worktree().is_ok() { unpushed(repo, push)? } else { BTreeSet::new() };
    if paths.is_empty() {
        return Ok(());
    }
    let list: String = paths.iter().map(|path| format!("\n  {path}")).collect();
    Err(fatal!("The following submodule paths contain changes that can\nnot be found on any remote:{list}")
        .hint("run `git push` in each of them first"))
}
