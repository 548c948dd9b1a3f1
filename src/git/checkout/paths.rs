//! Puts chosen paths back, from the index or from a tree.

use std::collections::HashSet;

use bstr::{BString, ByteSlice};

use super::{remove_file, write_files};
use crate::base::Result;
use crate::git::index::Entry;
use crate::git::pathspec::{Item, Pathspec};
use crate::git::planner::Planner;
use crate::git::worktree::{self, Difference};
use crate::git::{Mode, ObjectId, Repo, diff};

/// What to do with a path that is in conflict.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unmerged {
    Refuse,
    Skip,
    /// Stage 2 is ours, and 3 theirs.
    Stage(u8),
    /// Write the conflict afresh, even one that has been resolved.
    Recreate(crate::git::merge::Style),
}

#[derive(Clone, Copy)]
pub struct Restore {
    /// A tree; without one, the index.
    pub source: Option<ObjectId>,
    pub index: bool,
    pub worktree: bool,
    /// Paths that the source lacks are left alone.
    pub overlay: bool,
    pub unmerged: Unmerged,
    /// Entries marked skip-worktree count too.
    pub include_skipped: bool,
}

/// Fails, with status 1, if any item of `spec` matches none of `entries`.
pub fn require_matches<'a>(spec: &Pathspec, entries: impl Iterator<Item = &'a Entry> + Clone) -> Result {
    let mut left: Vec<&Item> = spec.unmatched(entries.clone().map(|entry| entry.path.as_slice()));
    for submodule in entries.filter(|entry| entry.mode == Mode::Submodule) {
        left.retain(|item| !item.matches(&cat!(submodule.path, "/")));
    }
    let lines = left.iter().map(|item| format!("pathspec '{}' did not match any file(s) known to git", item.original));
    if left.is_empty() { Ok(()) } else { Err(failed!("{}", lines.collect::<Vec<_>>().join("\nerror: "))) }
}

/// The files of `tree` that match `spec`.
pub fn files_of(repo: &Repo, tree: ObjectId, spec: &Pathspec) -> Result<Vec<Entry>> {
    // What HEAD holds has been checked out before.
    super::steps::check_tree(&repo.objects, repo.head_tree()?, tree)?;
    let added = diff::trees(&repo.objects, repo.objects.empty_tree(), tree, spec)?.into_iter();
    Ok(added.filter_map(|change| change.new).map(|side| Entry::new(side.path, side.mode, side.id)).collect())
}

/// The paths that a restore is about.
#[derive(Default)]
struct Chosen {
    files: Vec<Entry>,
    removed: Vec<Entry>,
    conflicts: Vec<Vec<Entry>>,
}

impl Restore {
    /// Makes the paths equal to `tree` in both the index and the worktree.
    pub fn exactly(tree: ObjectId) -> Self {
        let unmerged = Unmerged::Refuse;
        Self { source: Some(tree), index: true, worktree: true, overlay: false, unmerged, include_skipped: false }
    }

    /// Gives the number of files that were written. Each item of `spec` must match something.
    pub fn run(self, planner: &mut Planner, spec: &Pathspec) -> Result<usize> {
        if matches!(self.unmerged, Unmerged::Recreate(_)) {
            planner.edit_index(|index| {
                let resolved = index.resolved.iter().filter(|(path, _)| spec.matches(path));
                index.replace(resolved.map(|(path, stages)| (path.clone(), stages.clone())).collect::<Vec<_>>());
            })?;
        }
        let chosen = self.choose(&planner.repo, spec)?;
        require_matches(spec, chosen.files.iter().chain(&chosen.removed).chain(chosen.conflicts.iter().flatten()))?;
        self.draft(planner, chosen)
    }

    /// As [`Self::run`], where `spec` need not match.
    pub fn run_on_any(self, planner: &mut Planner, spec: &Pathspec) -> Result<usize> {
        self.draft(planner, self.choose(&planner.repo, spec)?)
    }

    fn choose(self, repo: &Repo, spec: &Pathspec) -> Result<Chosen> {
        let (index, mut chosen) = (repo.index()?, Chosen::default());
        let counts = |entry: &Entry| self.include_skipped || !entry.flags.skip_worktree;
        let wanted = self.source.map_or(Ok(Vec::new()), |tree| files_of(repo, tree, spec))?;
        let in_source: HashSet<&BString> = wanted.iter().map(|entry| &entry.path.0).collect();
        for stages in index.paths().filter(|_| self.source.is_none() || !self.overlay) {
            let first = &stages[0];
            if !counts(first) || !spec.matches_entry(&first.path, first.mode) || in_source.contains(&first.path.0) {
                continue;
            }
            match (first.stage, self.source) {
                (0, None) => chosen.files.push(first.clone()),
                (0, Some(_)) => chosen.removed.push(first.clone()),
                _ => chosen.conflicts.push(stages.to_vec()),
            }
        }
        for entry in wanted {
            let same = |old: &&Entry| (old.mode, old.id) == (entry.mode, entry.id) && !old.flags.intent_to_add;
            chosen.files.extend(Some(index.get(&entry.path).filter(same).cloned().unwrap_or(entry)).filter(counts));
        }
        Ok(chosen)
    }

    fn draft(self, planner: &mut Planner, chosen: Chosen) -> Result<usize> {
        let Chosen { files, mut removed, conflicts } = chosen;
        let mut written = Vec::new();
        for stages in &conflicts {
            let (path, stage) = (&stages[0].path, |stage| stages.iter().find(|entry| entry.stage == stage));
            match self.unmerged {
                Unmerged::Refuse => return Err(failed!("path '{path}' is unmerged")),
                Unmerged::Skip => put!(planner.err, "warning: path '", path, "' is unmerged\n")?,
                Unmerged::Stage(number) => match stage(number) {
                    Some(entry) => written.push(entry.clone()),
                    None if !self.overlay => removed.push(stages[0].clone()),
                    None => {
                        let side = if number == 2 { "our" } else { "their" };
                        return Err(failed!("path '{path}' does not have {side} version"));
                    }
                },
                Unmerged::Recreate(style) => written.push(super::conflict::recreate(&planner.repo, stages, style)?),
            }
        }
        if self.worktree {
            written.extend(stale(&planner.repo, &files)?);
            for entry in &removed {
                remove_file(planner, &entry.path, entry.mode == Mode::Submodule)?;
            }
        }
        if self.index && self.source.is_some() {
            planner.edit_index(|index| {
                index.remove(removed.into_iter().map(|entry| entry.path.0));
                let changed: Vec<Entry> = files.into_iter().filter(|new| index.get(&new.path) != Some(new)).collect();
                index.add(changed);
            })?;
        }
        write_files(planner, &written)?;
        Ok(written.len())
    }
}

/// Those of `files` that the worktree doesn't already hold.
pub fn stale(repo: &Repo, files: &[Entry]) -> Result<Vec<Entry>> {
    let index = repo.index()?;
    crate::sys::parallel::chunks(files, 1024, |files| {
        let mut stale = Vec::new();
        for entry in files {
            let current = index.get(entry.path.as_bytes()) == Some(entry)
                && matches!(worktree::local_change(repo, &index, entry)?, None | Some(Difference::Touched(_)));
            stale.extend((!current).then(|| entry.clone()));
        }
        Ok(stale)
    })
}
