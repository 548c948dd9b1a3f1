//! Drafts files into the worktree, clearing whatever is in their way.

use std::collections::HashSet;

use bstr::ByteSlice;

use super::Step;
use crate::base::Result;
use crate::git::index::Entry;
use crate::git::plan::check_path;
use crate::git::planner::Planner;
use crate::git::repo::Area;
use crate::git::{Mode, Repo, attributes, worktree};
use crate::sys::split_path;

pub fn steps(planner: &mut Planner, steps: Vec<Step>, worktree: bool) -> Result {
    if steps.is_empty() {
        return Ok(());
    }
    let index = planner.repo.index()?;
    let (mut edits, mut files) = (Vec::new(), Vec::new());
    for Step { path, mut new, hidden, .. } in steps {
        let old = index.stages(&path);
        if let Some(new) = &mut new {
            new.flags.skip_worktree |= hidden || old.iter().any(|entry| entry.flags.skip_worktree);
        }
        match &new {
            _ if !worktree => {}
            Some(new) if !hidden => files.push(new.clone()),
            _ if old.is_empty() => {}
            _ => remove_file(planner, &path, old.iter().any(|entry| entry.mode == Mode::Submodule))?,
        }
        edits.push((path, Vec::from_iter(new)));
    }
    planner.edit_index(|index| index.replace(edits))?;
    write_files(planner, &files)
}

/// Removes a tracked file, and the folders that this empties. A submodule goes only if it is empty.
pub fn remove_file(planner: &mut Planner, path: &[u8], submodule: bool) -> Result {
    let goes = match worktree::work_mode(&planner.repo, path)? {
        // Its folders still go, if they are empty.
        None => true,
        Some(Mode::Tree) => {
            let folder = planner.repo.worktree()?.folder(path)?;
            submodule && folder.map_or(Ok(Vec::new()), |folder| folder.list())?.is_empty()
        }
        Some(_) => true,
    };
    if goes {
        return planner.remove_and_prune(&Area::Work, path);
    }
    Ok(put!(planner.err, "warning: '", path, "' is a folder, and was left in place\n")?)
}

/// Writes each entry's file, in place of whatever is there. The index is left alone.
pub fn write_files(planner: &mut Planner, entries: &[Entry]) -> Result {
    planner.repo.objects.provide(entries.iter().filter(|entry| entry.mode.is_blob()).map(|entry| entry.id))?;
    // New attributes govern the files that come with them.
    let (rules, others): (Vec<&Entry>, Vec<&Entry>) =
        entries.iter().partition(|entry| split_path(&entry.path).1 == b".gitattributes");
    let mut cleared = HashSet::new();
    for group in [rules, others].into_iter().filter(|group| !group.is_empty()) {
        let attributes = attributes::of(&planner.repo)?;
        for entry in group {
            let path = entry.path.as_slice();
            check_path(path, entry.mode)?;
            for folder in path.find_iter("/").map(|slash| &path[..slash]).filter(|folder| cleared.insert(*folder)) {
                if worktree::work_mode(&planner.repo, folder)?.is_some_and(Mode::is_blob) {
                    planner.set_file(&Area::Work, folder, None)?;
                }
            }
            if entry.mode.is_blob() && worktree::work_mode(&planner.repo, path)? == Some(Mode::Tree) {
                if worktree::is_nested_repository(&planner.repo, path) {
                    return Err(
                        fatal!("cannot replace '{}' with a file: it is a repository", entry.path).hint("move it away")
                    );
                }
                planner.remove_tree(&Area::Work, path)?;
            }
            planner.check_out(&Area::Work, entry, &attributes)?;
        }
    }
    Ok(())
}

/// Whether writing a file at `path` would displace anything.
pub fn is_occupied(repo: &Repo, path: &[u8]) -> Result<bool> {
    for slash in path.find_iter("/") {
        if worktree::work_mode(repo, &path[..slash])?.is_some_and(Mode::is_blob) {
            return Ok(true);
        }
    }
    Ok(worktree::work_mode(repo, path)?.is_some())
}
