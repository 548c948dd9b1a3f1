//! `git submodule absorbgitdirs`: moves a submodule's Git folder out of its worktree, into the superproject's.

use std::path::{Path, PathBuf};

use bstr::{BStr, ByteSlice};

use super::walk::{MAX_NESTING, selected};
use crate::base::bytes::{as_path, of_path};
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::objects::Purpose;
use crate::git::objects::tree::check_depth;
use crate::git::pathspec::Pathspec;
use crate::git::planner::{Planner, moves};
use crate::git::repo::{Area, real_path};
use crate::git::submodule::Modules;
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::Hashing;
use crate::git::{Mode, Repo, quote, worktrees};

pub const ABSORB: Verb =
    Verb { name: "submodule absorbgitdirs", grammar: Grammar::new(&[]), route: |_| Route::Plan(plan) };

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let repo = planner.repo.twin();
    repo.worktree()?;
    let spec = Pathspec::parse(&repo, &args.operands())?;
    absorb_within(planner, &repo, repo.location.git_dir.path(), &spec, 0)
}

/// Copies what is at `from` in the worktree, with all below it, to `to` in the Git folder.
fn copy(planner: &mut Planner, from: &[u8], to: &[u8]) -> Result {
    check_depth(from)?;
    let content = planner.repo.on_disk(&Area::Work, from, Hashing::Keep(Purpose::Content))?;
    let Some(content) = content.filter(|content| content.mode != Mode::Link && !from.ends_with(b".lock")) else {
        return Err(fatal!("cannot move '{}': it is a link, a lock or a special file", from.as_bstr())
            .hint("let any Git command there finish, or move that away"));
    };
    planner.set_file(&Area::Git, to, Some(content))?;
    for name in planner.repo.stored_names(&Area::Work, from)? {
        copy(planner, &cat!(from, "/", name), &cat!(to, "/", name))?;
    }
    Ok(())
}

fn below<'a>(path: &'a Path, folder: &Path) -> Result<&'a BStr> {
    path.strip_prefix(folder).map(of_path).map_err(|_| fatal!("'{}' lies outside the repository", path.display()))
}

/// Drafts the move of the Git folder that lies in the worktree of `inner`.
fn migrate(planner: &mut Planner, inner: &Repo, to: &Path) -> Result {
    let (location, from) = (planner.repo.location.clone(), inner.location.git_dir.path());
    let path = below(inner.location.top(), location.top())?;
    if planner.repo.call.fence.is_some() {
        return Err(Error::denied(format!("a cell cannot move the Git folder of '{path}', which may hold hooks"))
            .hint("run this outside the cell"));
    }
    if worktrees::list(inner)?.len() > 1 {
        return Err(fatal!("relocate_gitdir for submodule '{path}' with more than one worktree not supported"));
    }
    let mut above = to.ancestors().skip(1).take_while(|above| !above.ends_with("modules"));
    if to.symlink_metadata().is_ok() || real_path(to) != to || above.any(|above| above.join("HEAD").exists()) {
        return Err(fatal!("refusing to move '{}' into an existing git dir", from.display())
            .hint(format!("move '{}' away", to.display())));
    }
    put!(planner.err, "Migrating git directory of '", path, "' from\n'", of_path(from), "' to\n'", of_path(to), "'\n")?;
    let old_place = cat!(path, "/.git");
    copy(planner, &old_place, below(to, location.common_dir.path())?)?;
    planner.remove_nested_git_folder(path)
}

/// `git_dir` is where the Git folder of `parent` is once the plan is applied.
fn absorb_within(planner: &mut Planner, parent: &Repo, git_dir: &Path, spec: &Pathspec, depth: usize) -> Result {
    if depth > MAX_NESTING {
        return Err(fatal!("submodules nest more than {MAX_NESTING} deep"));
    }
    for (name, entry) in selected(parent, &Modules::load(parent)?, spec)? {
        let Some(inner) = parent.nested(&entry.path)? else { continue };
        let (old, top) = (inner.location.git_dir.path(), inner.location.top());
        let new: PathBuf = if old == top.join(".git") {
            let new = git_dir.join("modules").join(as_path(&name));
            migrate(planner, &inner, &new)?;
            new
        } else {
            // One that lies in its parent's goes wherever that goes.
            old.strip_prefix(parent.location.git_dir.path()).map_or(old.to_owned(), |inside| git_dir.join(inside))
        };
        if new != old {
            let (path, top) = (below(top, planner.repo.location.top())?.to_owned(), of_path(top));
            moves::point_at_git_folder(planner, &path, &quote::relative(of_path(&new), &cat!(top, "/")))?;
            let back = quote::relative(top, &cat!(of_path(&new), "/"));
            planner.edit_config_file(&new.join("config"), |config| config.set("core.worktree", back))?;
        }
        absorb_within(planner, &inner, &new, &Pathspec::default(), depth + 1)?;
    }
    Ok(())
}
