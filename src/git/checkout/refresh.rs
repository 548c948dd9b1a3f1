//! Brings the index's stat data up to date, and tells what still differs.

use bstr::BString;

use crate::base::{Error, Result};
use crate::git::Mode;
use crate::git::index::{Entry, Index};
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::worktree::{self, Difference, Local};

/// A path whose file is not what the index holds.
pub struct Unstaged {
    pub entry: Entry,
    /// As `--name-status` has it: `A`, `D`, `M`, `T` or `U`.
    pub letter: char,
}

/// Every entry that differs from the worktree, those marked assume-unchanged too.
pub(super) fn all_local_changes<'a>(planner: &Planner, index: &'a Index) -> Result<Vec<Local<'a>>> {
    let mut changes = worktree::local_changes(&planner.repo, index, &Pathspec::default())?;
    for entry in index.entries().iter().filter(|entry| entry.flags.assume_unchanged && !entry.flags.skip_worktree) {
        changes
            .extend(worktree::local_change(&planner.repo, index, entry)?.map(|difference| Local { entry, difference }));
    }
    Ok(changes)
}

/// Gives the paths that differ, in order. `distrust` also looks at those marked assume-unchanged.
pub fn refresh(planner: &mut Planner, distrust: bool) -> Result<Vec<Unstaged>> {
    let index = planner.repo.index()?;
    let changes = if distrust {
        all_local_changes(planner, &index)?
    } else {
        worktree::local_changes(&planner.repo, &index, &Pathspec::default())?
    };
    let conflicts = index.paths().filter(|stages| stages[0].stage != 0);
    let mut unstaged: Vec<Unstaged> =
        conflicts.map(|stages| Unstaged { entry: stages[0].clone(), letter: 'U' }).collect();
    let mut touched = Vec::new();
    for Local { entry, difference } in changes {
        let letter = match difference {
            Difference::Touched(stat) => {
                touched.push((entry, stat));
                continue;
            }
            Difference::Missing if worktree::work_mode(&planner.repo, &entry.path)? == Some(Mode::Tree) => 'T',
            Difference::Missing => 'D',
            Difference::Changed(_) if entry.flags.intent_to_add => 'A',
            Difference::Changed(mode) if !mode.same_type(entry.mode) => 'T',
            Difference::Changed(_) => 'M',
        };
        unstaged.push(Unstaged { entry: entry.clone(), letter });
    }
    if !touched.is_empty() {
        planner.edit_index(|index| touched.into_iter().for_each(|(entry, stat)| index.set_stat(&entry.path, stat)))?;
    }
    unstaged.sort_by(|one, other| one.entry.path.cmp(&other.entry.path));
    Ok(unstaged)
}

/// Prints `PATH: needs merge` for each conflict, and says whether there was one.
pub fn report_conflicts(planner: &mut Planner) -> Result<bool> {
    let index = planner.repo.index()?;
    let paths: Vec<&BString> =
        index.paths().filter(|stages| stages[0].stage != 0).map(|stages| &stages[0].path.0).collect();
    paths.iter().try_for_each(|path| put!(planner.out, path, ": needs merge\n"))?;
    Ok(!paths.is_empty())
}

/// The error for `doing`, such as `Merging`, while the index has conflicts.
pub fn unmerged_files(doing: &str) -> Error {
    Error::fatal_error(format!("{doing} is not possible because you have unmerged files."))
        .hint("fix them in the work tree, and mark each as resolved with `git add` or `git rm`")
}
