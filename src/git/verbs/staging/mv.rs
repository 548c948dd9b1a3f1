//! `git mv`.

use std::collections::{HashSet, VecDeque};

use bstr::{BStr, BString};

use super::gitmodules;
use super::sparse::{self, Sparse};
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::index::{Entry, Index};
use crate::git::planner::{Planner, moves};
use crate::git::sparse::Patterns;
use crate::git::verbs::{Route, Verb};
use crate::git::{Mode, Repo, checkout, paths, worktree};
use crate::sys::split_path;

pub const VERB: Verb =
    Verb { name: "mv", grammar: Grammar::new(&["v,verbose n,dry-run f,force k sparse"]), route: |_| Route::Plan(plan) };

struct Move {
    from: BString,
    to: BString,
    /// It goes along with a folder, so only the index is left to change.
    carried: bool,
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let (repo, dry_run) = (&planner.repo, args.flag("dry-run"));
    repo.worktree()?;
    let (index, sparse) = (repo.index()?, Sparse::of(repo, args.flag("sparse"))?);
    let mut pending = requested(repo, &index, &args.operands())?;
    let (mut moves, mut targets, mut passed_over) = (Vec::new(), HashSet::new(), Vec::new());
    while let Some(next) = pending.pop_front() {
        let Move { from, to, .. } = &next;
        if dry_run {
            put!(planner.out, "Checking rename of '", from, "' to '", to, "'\n")?;
        }
        if index.get(from).is_some_and(|entry| sparse.excludes(entry) || sparse.excludes_path(to)) {
            passed_over.push(next.from);
            continue;
        }
        let clash = targets.contains(to).then_some("multiple sources for the same target");
        match obstacle(repo, &index, &next, args.flag("force"))?.or(clash) {
            Some(_) if args.flag("k") => continue,
            Some(why) => return Err(fatal!("{why}, source={from}, destination={to}")),
            None => {}
        }
        pending.extend(index.starting_with(&cat!(from, "/")).iter().map(|entry| Move {
            from: entry.path.0.clone(),
            to: cat!(to, &entry.path[from.len()..]),
            carried: true,
        }));
        targets.insert(to.clone());
        moves.push(next);
    }
    sparse::report(planner, &passed_over)?;
    if !passed_over.is_empty() && !args.flag("k") {
        return Ok(());
    }
    planner.status = 0;
    carry_out(planner, &index, &moves, args)
}

/// What is in the worktree at `path`, or would be but for a sparse checkout.
fn mode_at(repo: &Repo, index: &Index, path: &[u8]) -> Result<Option<Mode>> {
    let below = index.starting_with(&cat!(path, "/"));
    let folder = below.first().filter(|entry| entry.flags.skip_worktree).map(|_| Mode::Tree);
    let file = index.get(path).filter(|entry| entry.flags.skip_worktree).map(|entry| entry.mode);
    Ok(worktree::work_mode(repo, path)?.or(file).or(folder))
}

/// Pairs each source with its destination.
fn requested(repo: &Repo, index: &Index, operands: &[&BStr]) -> Result<VecDeque<Move>> {
    let Some((target, sources @ [_, ..])) = operands.split_last() else {
        return Err(Error::usage("usage: git mv [<options>] <source>... <destination>"));
    };
    let bare = |path: &[u8]| BString::from(path.strip_suffix(b"/").unwrap_or(path));
    let is_folder = |path: &[u8]| Ok::<_, Error>(mode_at(repo, index, &bare(path))? == Some(Mode::Tree));
    let target = paths::normalize(repo, target)?;
    let into_folder = is_folder(&target)?;
    if !into_folder && sources.len() > 1 {
        return Err(fatal!("destination '{target}' is not a directory"));
    }
    let pair = |source: &&BStr| {
        let from = bare(&paths::normalize(repo, source)?);
        let to = match into_folder {
            true if target.is_empty() => split_path(&from).1.into(),
            true => cat!(bare(&target), "/", split_path(&from).1),
            false if is_folder(&from)? => bare(&target),
            false => target.clone(),
        };
        Ok(Move { from, to, carried: false })
    };
    sources.iter().map(pair).collect()
}

/// Why a move can't be made, in Git's words.
fn obstacle(repo: &Repo, index: &Index, Move { from, to, .. }: &Move, force: bool) -> Result<Option<&'static str>> {
    let Some(source) = mode_at(repo, index, from)?.filter(|_| !from.is_empty()) else { return Ok(Some("bad source")) };
    if cat!(to, "/").starts_with(&cat!(from, "/")) {
        return Ok(Some("can not move directory into itself"));
    }
    if to.ends_with(b"/") {
        return Ok(Some("destination directory does not exist"));
    }
    let (entry, existing) = (index.stages(from).first(), worktree::work_mode(repo, to)?);
    let inode = |path: &[u8]| Ok::<_, Error>(repo.worktree()?.meta(path)?.map(|meta| (meta.device, meta.inode)));
    Ok(match (source, entry) {
        _ if existing.is_some() && inode(from)? == inode(to)? => {
            Some("both names are the same file here, so go by way of a third name")
        }
        (Mode::Tree, _) if existing.is_some() => Some("destination already exists"),
        (Mode::Tree, None) => (!index.has_below(from)).then_some("source directory is empty"),
        (Mode::Tree, Some(entry)) if entry.mode != Mode::Submodule => Some("a tracked file has become a directory"),
        (_, None) => Some("not under version control"),
        (_, Some(entry)) if entry.stage != 0 => Some("conflicted"),
        _ if existing.is_none() && !force && index.get(to).is_some_and(|entry| entry.flags.skip_worktree) => {
            Some("destination exists in the index")
        }
        _ if existing.is_some() && !force => Some("destination exists"),
        _ => (existing == Some(Mode::Tree)).then_some("cannot overwrite"),
    })
}

fn carry_out(planner: &mut Planner, index: &Index, moves: &[Move], args: &Args) -> Result {
    let (mut removed, mut added, mut submodules) = (Vec::new(), Vec::new(), Vec::new());
    let mut stayed: Vec<BString> = Vec::new();
    let patterns = Sparse::of(&planner.repo, false)?;
    for Move { from, to, carried } in moves {
        if args.flag("dry-run") || args.flag("verbose") {
            put!(planner.out, "Renaming ", from, " to ", to, "\n")?;
        }
        if args.flag("dry-run") || stayed.iter().any(|folder| from.starts_with(folder)) {
            continue;
        }
        let is_left_out = worktree::work_mode(&planner.repo, from)?.is_none() && args.flag("sparse");
        if !carried && !is_left_out {
            let repo = &planner.repo;
            let has_folder = mode_at(repo, index, split_path(to).0)? == Some(Mode::Tree) || patterns.excludes_path(to);
            if !has_folder || worktree::work_mode(repo, from)?.is_none() {
                if !args.flag("k") {
                    return Err(fatal!("renaming '{from}' failed: No such file or directory")
                        .hint("the destination's folder must exist"));
                }
                stayed.push(cat!(from, "/"));
                continue;
            }
            moves::move_path(planner, from, to)?;
        }
        if let Some(entry) = index.get(from) {
            submodules.extend((entry.mode == Mode::Submodule).then_some((from, to)));
            removed.push(from.clone());
            added.push(Entry { path: to.clone().into(), ..entry.clone() });
        }
    }
    planner.edit_index(|index| {
        index.remove(removed);
        index.add(added);
    })?;
    if args.flag("sparse") && !args.flag("dry-run") {
        let arrived: HashSet<&[u8]> = moves.iter().map(|moved| moved.to.as_slice()).collect();
        checkout::fit_paths(planner, Patterns::of(&planner.repo)?.as_ref(), &|path| arrived.contains(path))?;
        for moved in moves.iter().filter(|moved| !moved.carried) {
            moves::drop_empty_folders(planner, &moved.to)?;
        }
    }
    submodules.into_iter().try_for_each(|(from, to)| gitmodules::relocate(planner, from, Some(to)))
}
