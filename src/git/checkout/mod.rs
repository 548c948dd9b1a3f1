//! Moves the index and the worktree to a tree. A move that is refused drafts nothing, and its error has status 1.

mod conflict;
mod head;
mod obstacles;
mod paths;
mod progress;
mod refresh;
mod reset;
mod sparse;
mod steps;
mod trivial;
mod write;

pub use head::{Destination, Local, Switch};
pub use paths::{Restore, Unmerged, files_of, require_matches, stale};
pub use progress::{clear_merge, clear_progress};
pub use refresh::{Unstaged, refresh, report_conflicts, unmerged_files};
pub use reset::{move_head, reset_paths};
pub use sparse::{fit_paths, fit_to_patterns};
pub use steps::Step;
pub use write::{is_occupied, remove_file, write_files};

use super::ObjectId;
use super::index::Entry;
use super::planner::Planner;
use super::sparse::Patterns;
use crate::base::Result;
use crate::git::worktree;

/// What a move may destroy. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overwrite {
    Nothing,
    Ignored,
    /// Changes to tracked files.
    Tracked,
    /// Changes to tracked files, and whatever untracked is in the way.
    Everything,
}

#[derive(Clone, Copy)]
pub struct Move<'a> {
    /// Completes "would be overwritten by …".
    pub operation: &'a str,
    pub overwrite: Overwrite,
    pub reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The worktree is not even looked at.
    Index,
    /// Only the index changes, but not under a file that has been edited.
    CheckedIndex,
    Worktree,
}

impl<'a> Move<'a> {
    pub fn new(operation: &'a str) -> Self {
        Self { operation, overwrite: Overwrite::Ignored, reach: Reach::Worktree }
    }

    /// Makes the changes that lead from one tree to the other, and carries every other change along.
    pub fn between(self, planner: &mut Planner, from: ObjectId, to: ObjectId) -> Result {
        let steps = steps::between(&planner.repo, from, to, self.overwrite)?;
        self.take(planner, steps)
    }

    /// Makes the index equal to the tree, dropping conflicts and whatever was staged.
    pub fn onto(self, planner: &mut Planner, to: ObjectId) -> Result {
        let mut steps = steps::onto(&planner.repo, to)?;
        if self.overwrite >= Overwrite::Tracked && self.reach == Reach::Worktree {
            steps::add_edited(planner, &mut steps)?;
        }
        self.take(planner, steps)
    }

    /// Checks every step, and only then drafts them.
    pub fn take(self, planner: &mut Planner, mut steps: Vec<Step>) -> Result {
        if self.reach == Reach::Worktree {
            sparse::mark(&planner.repo, &mut steps)?;
        }
        obstacles::check(&planner.repo, self, &steps)?;
        write::steps(planner, steps, self.reach == Reach::Worktree)?;
        // Files that have been brought in outside a sparse checkout go again, unless they have changes.
        if self.reach == Reach::Worktree
            && let Some(patterns) = Patterns::of(&planner.repo)?
        {
            fit_to_patterns(planner, Some(&patterns))?;
        }
        // Old conflicts belong to the tree that was left, and `checkout -m` must not bring them back.
        if !planner.repo.index()?.resolved.is_empty() {
            planner.edit_index(|index| index.resolved.clear())?;
        }
        Ok(())
    }
}

/// As a switch of branches or a fast-forward does. `from` is normally HEAD's tree.
pub fn switch(planner: &mut Planner, from: ObjectId, to: ObjectId, operation: &str) -> Result {
    Move::new(operation).between(planner, from, to)
}

/// As [`switch`], to a merge's tree with its conflict markers. `stages` then replace their paths in the index.
pub fn to_merge(planner: &mut Planner, from: ObjectId, merged: ObjectId, stages: &[Entry], operation: &str) -> Result {
    switch(planner, from, merged, operation)?;
    if stages.is_empty() {
        return Ok(());
    }
    let index = planner.repo.index()?;
    let mut conflicts = std::collections::BTreeMap::<_, Vec<Entry>>::new();
    for entry in stages {
        conflicts.entry(entry.path.0.clone()).or_default().push(entry.clone());
    }
    // A conflict has to be seen, even outside a sparse checkout.
    let mut hidden = Vec::new();
    for entry in conflicts.keys().filter_map(|path| index.get(path)).filter(|entry| entry.flags.skip_worktree) {
        hidden.extend(worktree::work_mode(&planner.repo, &entry.path)?.is_none().then(|| entry.clone()));
    }
    planner.edit_index(|index| index.replace(conflicts))?;
    write_files(planner, &hidden)
}

/// As `reset --hard` does.
pub fn force(planner: &mut Planner, to: ObjectId) -> Result {
    Move { overwrite: Overwrite::Everything, ..Move::new("reset") }.onto(planner, to)
}

/// As [`force`], but an untracked file in the way stops it, as it does `rebase --abort`.
pub fn discard_tracked(planner: &mut Planner, to: ObjectId) -> Result {
    let rules = Move { overwrite: Overwrite::Tracked, ..Move::new("reset") };
    rules.onto(planner, to).map_err(|refusal| refusal.with_status(crate::base::status::FATAL))
}

/// As `reset --merge` does: what is staged or in conflict goes, and what is only edited stays.
pub fn reset_merge(planner: &mut Planner, to: ObjectId) -> Result {
    Move::new("reset").onto(planner, to)
}

/// As `reset --mixed` does. An entry that doesn't change keeps its stat data and flags.
pub fn reset_index(planner: &mut Planner, to: ObjectId) -> Result {
    let mut steps = steps::onto(&planner.repo, to)?;
    sparse::mark(&planner.repo, &mut steps)?;
    Move { reach: Reach::Index, ..Move::new("reset") }.take(planner, steps)
}
