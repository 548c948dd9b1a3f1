//! `git worktree remove` and `move`.

use bstr::{BStr, BString};

use super::{absolute, find_linked, lock_reason, make_room, record};
use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::index::Index;
use crate::git::objects::Purpose;
use crate::git::objects::tree::check_depth;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::repo::Area;
use crate::git::verbs::refs::operands;
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::{self, FoundKind, Hashing, Ignores};
use crate::git::worktrees::{self, Worktree};
use crate::git::{Mode, Repo};
use crate::sys::split_path;

pub const REMOVE: Verb =
    Verb { name: "worktree remove", grammar: Grammar::new(&["f,force"]), route: |_| Route::Plan(remove) };
pub const MOVE: Verb =
    Verb { name: "worktree move", grammar: Grammar::new(&["f,force"]), route: |_| Route::Plan(relocate) };

/// The worktree and its name, and unless its folder is missing, the repository as seen from there.
fn open(repo: &Repo, args: &Args, typed: &BStr) -> Result<(Worktree, BString, Option<Repo>)> {
    let (worktree, name) = find_linked(repo, typed)?;
    if let Some(reason) = lock_reason(repo, &name)?.filter(|_| args.count("force") < 2) {
        return Err(fatal!("the working tree '{typed}' is locked: {reason}").hint("unlock it, or give -f twice"));
    }
    if worktree.current {
        return Err(
            fatal!("ztac-git cannot remove or move the worktree that it runs in").hint("run this in another worktree")
        );
    }
    if worktree.path.path().symlink_metadata().is_err() {
        return Ok((worktree, name, None));
    }
    // The record could name any folder. Only one that points back at it is this worktree.
    let linked = worktrees::linked_at(repo, &worktree.path)?
        .filter(|linked| linked.location.linked_name() == Some(name.as_ref()));
    let linked = linked.ok_or_else(|| fatal!("'{}' does not point back to this repository", worktree.path))?;
    Ok((worktree, name, Some(linked)))
}

fn check_no_submodules(linked: &Repo) -> Result {
    for entry in linked.index()?.entries().iter().filter(|entry| entry.mode == Mode::Submodule) {
        if linked.worktree()?.meta(&cat!(entry.path, "/.git"))?.is_some() {
            return Err(fatal!("working trees containing submodules cannot be moved or removed"));
        }
    }
    Ok(())
}

fn is_clean(linked: &Repo) -> Result<bool> {
    let (index, all) = (linked.index()?, Pathspec::default());
    let committed = Index::from_tree(&linked.objects, linked.head_tree()?)?;
    let content = |index: &'_ Index| -> Vec<_> {
        index.entries().iter().map(|entry| (entry.path.clone(), entry.stage, entry.mode, entry.id)).collect()
    };
    let untracked = worktree::untracked(linked, &index, &all, &Ignores::standard(linked)?, false)?;
    Ok(content(&index) == content(&committed)
        && untracked.iter().all(|found| found.ignored || found.kind == FoundKind::Folder)
        && !worktree::local_changes(linked, &index, &all)?.iter().any(|local| local.is_change()))
}

fn remove(planner: &mut Planner, args: &Args) -> Result {
    let [typed] = operands(args, "WORKTREE")?;
    let (worktree, name, linked) = open(&planner.repo, args, typed)?;
    if let Some(linked) = linked {
        check_no_submodules(&linked)?;
        if !args.flag("force") && !is_clean(&linked)? {
            return Err(fatal!("'{typed}' contains modified or untracked files, use --force to delete it"));
        }
        planner.remove_tree(&Area::Folder(worktree.path), b"")?;
    }
    planner.remove_git_file(record(&name))
}

fn copy_tree(planner: &mut Planner, from: &Area, to: &Area) -> Result {
    let Some(root) = planner.repo.area(from)? else { return Ok(()) };
    let mut pending = vec![BString::default()];
    while let Some(path) = pending.pop() {
        check_depth(&path)?;
        planner.set_file(to, &path, planner.repo.on_disk(from, &path, Hashing::Keep(Purpose::Content))?)?;
        let names = root.folder(&path)?.map_or(Ok(Vec::new()), |folder| folder.list())?;
        pending.extend(names.into_iter().map(|(name, _)| cat!(path, if path.is_empty() { "" } else { "/" }, name)));
    }
    Ok(())
}

fn relocate(planner: &mut Planner, args: &Args) -> Result {
    let [typed, destination] = operands(args, "WORKTREE NEW-PATH")?;
    let (worktree, _, linked) = open(&planner.repo, args, typed)?;
    check_no_submodules(&linked.ok_or_else(|| fatal!("'{}' does not exist", worktree.path))?)?;
    let mut path = absolute(&planner.repo, destination);
    if path.path().is_dir() {
        path = absolute(&planner.repo, &cat!(path, "/", split_path(&worktree.path).1));
    }
    if path.path().starts_with(worktree.path.path()) || path.path().parent().is_none_or(|above| !above.is_dir()) {
        return Err(fatal!("failed to move '{}' to '{path}'", worktree.path));
    }
    make_room(planner, &path, args.count("force"))?;
    planner.write_git_file(worktree.own("gitdir"), cat!(path, "/.git\n"))?;
    let from = Area::Folder(worktree.path);
    copy_tree(planner, &from, &Area::Folder(path))?;
    planner.remove_tree(&from, b"")
}
