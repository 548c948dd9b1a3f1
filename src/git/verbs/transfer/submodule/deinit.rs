//! `git submodule deinit`. The submodule's Git folder stays, with all its commits.

use bstr::ByteSlice;

use super::walk::selected;
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::index::Entry;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::repo::Area;
use crate::git::submodule::{Dirt, Modules};
use crate::git::verbs::{Route, Verb};
use crate::git::{Mode, Repo, quote, worktree};

pub const DEINIT: Verb =
    Verb { name: "submodule deinit", grammar: Grammar::new(&["q,quiet f,force all"]), route: |_| Route::Plan(plan) };

/// Removes a submodule's worktree, unless its repository lies within it.
pub fn clear(planner: &mut Planner, path: &[u8]) -> Result {
    if worktree::work_mode(&planner.repo, &cat!(path, "/.git"))? == Some(Mode::Tree) {
        return Err(fatal!("'{}' holds another repository, which ztac-git doesn't remove", path.as_bstr())
            .hint("`git rm --cached` takes it out of the index, and `git submodule absorbgitdirs` moves it out"));
    }
    planner.remove_with_repositories(path)
}

fn has_changes(repo: &Repo, entry: &Entry, inner: &Repo) -> Result<bool> {
    let committed = repo.objects.lookup(repo.head_tree()?, &entry.path)?.map(|(_, id)| id);
    let is_moved = committed != Some(entry.id) || inner.head()?.id != Some(entry.id);
    Ok(is_moved || repo.submodule_dirt(&entry.path, true)? != Dirt::default())
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let (repo, paths) = (&planner.repo, args.operands());
    repo.worktree()?;
    if args.flag("all") && !paths.is_empty() {
        return Err(Error::usage("pathspec and --all are incompatible"));
    } else if !args.flag("all") && paths.is_empty() {
        return Err(fatal!("Use '--all' if you really want to deinitialize all submodules"));
    }
    let modules = Modules::load(repo)?;
    for (name, entry) in selected(repo, &modules, &Pathspec::parse(repo, &paths)?)? {
        let shown = quote::relative(&entry.path, &planner.repo.prefix);
        let mut report = Vec::new();
        if worktree::work_mode(&planner.repo, &entry.path)? == Some(Mode::Tree) {
            let inner = planner.repo.nested(&entry.path)?;
            let is_changed = match &inner {
                Some(inner) => has_changes(&planner.repo, &entry, inner)?,
                None => !planner.repo.stored_names(&Area::Work, &entry.path)?.is_empty(),
            };
            if is_changed && !args.flag("force") {
                return Err(fatal!(
                    "Submodule work tree '{shown}' contains local modifications; use '-f' to discard them"
                ));
            }
            clear(planner, &entry.path)?;
            if let Some(inner) = inner {
                planner.edit_config_file(&inner.config_path(), |config| config.unset("core.worktree"))?;
            }
            put!(report, "Cleared directory '", shown, "'\n")?;
        }
        planner.make_folder(&Area::Work, &entry.path)?;
        if planner.edit_config(|config| config.remove_section(&cat!("submodule.", name)))? {
            let url = modules.value(&cat!("submodule.", name, ".url")).unwrap_or_default();
            put!(report, "Submodule '", name, "' (", url, ") unregistered for path '", shown, "'\n")?;
        }
        if !args.flag("quiet") {
            put!(planner.out, report)?;
        }
    }
    Ok(())
}
