//! `git submodule init`, `sync`, `set-url` and `set-branch`: what the config and `.gitmodules` say of a submodule.

use std::path::Path;

use bstr::{BStr, BString, ByteSlice};

use super::walk::{self, Search, Step, Submodule, Walk, selected};
use super::{follow_with, with_option};
use crate::base::bytes::of_path;
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::config::edit::Document;
use crate::git::index::Entry;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::remote::{self, Service};
use crate::git::repo::Location;
use crate::git::submodule::{FILE, Modules};
use crate::git::verbs::refs::is_active;
use crate::git::verbs::{Route, Verb};
use crate::git::{Invocation, Mode, Repo, worktree};

pub const INIT: Verb =
    Verb { name: "submodule init", grammar: Grammar::new(&["q,quiet"]), route: |_| Route::Plan(init) };
pub const SYNC: Verb = Verb {
    name: "submodule sync",
    grammar: Grammar::new(&["q,quiet recursive after="]),
    route: |_| Route::Create(open_for_sync, sync),
};
pub const SET_URL: Verb =
    Verb { name: "submodule set-url", grammar: Grammar::new(&["q,quiet"]), route: |_| Route::Plan(set_url) };
pub const SET_BRANCH: Verb = Verb {
    name: "submodule set-branch",
    grammar: Grammar::new(&["q,quiet d,default b,branch="]),
    route: |_| Route::Plan(set_branch),
};

/// A URL that starts with `./` or `../` goes from the repository's own remote, or without one, its folder.
pub(super) fn absolute_url(repo: &Repo, url: &BStr) -> Result<BString> {
    if !url.starts_with(b"./") && !url.starts_with(b"../") {
        return Ok(url.into());
    }
    let remote = remote::named(repo, &remote::default_remote(repo)?, Service::Fetch)?;
    let own = repo.config.string(cat!("remote.", remote.name, ".url")).filter(|_| !remote.url.starts_with(b"/"));
    let base = own.unwrap_or(if remote.configured { remote.url.as_bstr() } else { of_path(repo.location.top()) });
    let (mut base, mut rest, mut separator) = (base.trim_end_with(|c| c == '/'), url.as_bytes(), &b"/"[..]);
    while let Some((step @ (b"." | b".."), after)) = rest.split_once_str("/") {
        if step == b".." {
            // Going above the path would change the host.
            let at = base.rfind_byteset(b"/:").filter(|at| !base[..=*at].ends_with(b"://") && separator == b"/");
            let at = at.ok_or_else(|| fatal!("the submodule URL '{url}' leads above its remote"))?;
            (base, separator) = (&base[..at], &base[at..=at]);
        }
        rest = after;
    }
    Ok(cat!(base, separator, rest))
}

pub(super) fn registrations(
    repo: &Repo,
    modules: &Modules,
    chosen: &[(BString, Entry)],
) -> Result<Vec<(BString, BString)>> {
    let mut settings = Vec::new();
    for (name, entry) in chosen {
        let key = |variable: &str| cat!("submodule.", name, ".", variable);
        if repo.config.entries.iter().any(|entry| entry.key == key("url")) {
            continue;
        }
        let url = modules
            .value(&key("url"))
            .ok_or_else(|| fatal!("No url found for submodule path '{}' in .gitmodules", entry.path))?;
        if !is_active(repo, name, entry)? {
            settings.push((key("active"), "true".into()));
        }
        settings.push((key("url"), absolute_url(repo, url)?));
        settings.extend(
            modules.value(&key("update")).filter(|how| !how.starts_with(b"!")).map(|how| (key("update"), how.into())),
        );
    }
    Ok(settings)
}

fn init(planner: &mut Planner, args: &Args) -> Result {
    let (repo, modules) = (&planner.repo, Modules::load(&planner.repo)?);
    let settings =
        registrations(repo, &modules, &selected(repo, &modules, &Pathspec::parse(repo, &args.operands())?)?)?;
    register(planner, &settings)
}

pub(super) fn register(planner: &mut Planner, settings: &[(BString, BString)]) -> Result {
    planner.edit_config(|config| settings.iter().try_for_each(|(key, value)| config.set(key, value)))
}

/// Edits the worktree's `.gitmodules`.
pub(super) fn edit_modules(planner: &mut Planner, edit: impl FnOnce(&mut Document) -> Result) -> Result {
    let (mode, text) = match worktree::work_bytes(&planner.repo, FILE)? {
        Some((mode, text)) if mode.is_regular() => (mode, text),
        None if planner.repo.index()?.stages(FILE).is_empty() => (Mode::File, Vec::new()),
        _ => return Err(fatal!("please make sure that the .gitmodules file is in the working tree")),
    };
    let mut document = Document::new(text, Path::new(".gitmodules"))?;
    edit(&mut document)?;
    planner.edit_file(FILE, mode, document.text())
}

/// The key of one of the settings of the submodule at `path`, which is from the worktree's top.
fn key_by_path(repo: &Repo, path: &BStr, variable: &str) -> Result<BString> {
    let modules = Modules::load(repo)?;
    let name =
        modules.name(path).ok_or_else(|| fatal!("no submodule mapping found in .gitmodules for path '{path}'"))?;
    Ok(cat!("submodule.", name, ".", variable))
}

fn set_url(planner: &mut Planner, args: &Args) -> Result {
    let [path, url] = args.operands()[..] else {
        return Err(Error::usage("usage: git submodule set-url [--quiet] <path> <newurl>"));
    };
    let key = key_by_path(&planner.repo, path, "url")?;
    edit_modules(planner, |modules| modules.set(key, url))?;
    let quiet = if args.flag("quiet") { "--quiet" } else { "--no-quiet" };
    follow_with(planner, [cat!("submodule"), cat!("sync"), cat!(quiet), cat!("--"), cat!(":(top,literal)", path)]);
    Ok(())
}

fn set_branch(planner: &mut Planner, args: &Args) -> Result {
    args.exclusive(&["branch", "default"])?;
    if !args.flag("default") && !args.flag("branch") {
        return Err(fatal!("--branch or --default required"));
    }
    let [path] = args.operands()[..] else {
        return Err(Error::usage("usage: git submodule set-branch (--default | --branch <branch>) <path>"));
    };
    let key = key_by_path(&planner.repo, path, "branch")?;
    match args.value("branch") {
        Some(branch) => edit_modules(planner, |modules| modules.set(key, branch)),
        None if Modules::load(&planner.repo)?.value(&key).is_none() => Err(Error::silent()),
        None => edit_modules(planner, |modules| modules.unset(key)),
    }
}

/// One setting that takes the URL in `.gitmodules`.
struct SyncJob {
    location: Location,
    setting: (BString, BString),
    /// The submodule's two paths, if this is the last step for it.
    finishes: Option<(BString, BString)>,
}

struct Synchronize;

impl Search for Synchronize {
    type Job = SyncJob;

    fn visit(&self, submodule: &Submodule) -> Result<Step<SyncJob>> {
        if !submodule.is_active()? {
            return Ok(Step::Pass);
        }
        let (parent, key) = (submodule.parent, submodule.key("url"));
        let missing = || fatal!("No url found for submodule path '{}' in .gitmodules", submodule.shown);
        let url = absolute_url(parent, submodule.modules.value(&key).ok_or_else(missing)?)?;
        let own = parent
            .config
            .entries
            .iter()
            .rfind(|entry| entry.key == key && entry.file == Some(parent.config_path().into()));
        let is_registered = own.is_some_and(|entry| entry.text() == url);
        let paths = (submodule.whole.clone(), submodule.shown.clone());
        Ok(Step::Do(match submodule.open()? {
            Some(inner) if is_registered => {
                let setting = (cat!("remote.", remote::default_remote(&inner)?, ".url"), url);
                SyncJob { location: inner.location, setting, finishes: Some(paths) }
            }
            Some(_) => SyncJob { location: parent.location.clone(), setting: (key, url), finishes: None },
            None => SyncJob { location: parent.location.clone(), setting: (key, url), finishes: Some(paths) },
        }))
    }
}

fn sync_job(repo: &Repo, args: &Args) -> Result<Option<SyncJob>> {
    Walk::new(repo, args).next_job(repo, &args.operands(), &Synchronize)
}

fn open_for_sync(call: &Invocation, args: &Args) -> Result<Repo> {
    let repo = walk::outermost(call)?;
    sync_job(&repo, args)?.map_or(Ok(repo), |job| Repo::open(call, job.location))
}

fn sync(planner: &mut Planner, args: &Args) -> Result {
    let Some(job) = sync_job(&walk::outermost(&planner.repo.call)?, args)? else { return Ok(()) };
    walk::require_same(planner, &job.location)?;
    register(planner, &[job.setting])?;
    let Some((whole, shown)) = job.finishes else {
        follow_with(planner, planner.repo.call.words.clone());
        return Ok(());
    };
    if !args.flag("quiet") {
        put!(planner.out, "Synchronizing submodule url for '", shown, "'\n")?;
    }
    follow_with(planner, with_option(planner, "after", &whole));
    Ok(())
}
