//! Keeps files that lie outside a sparse checkout out of the worktree.

use bstr::BString;

use super::{Step, is_occupied, remove_file, write_files};
use crate::base::Result;
use crate::git::planner::Planner;
use crate::git::sparse::Patterns;
use crate::git::worktree::{self, Difference};
use crate::git::{Mode, Repo};

pub fn mark(repo: &Repo, steps: &mut [Step]) -> Result {
    let Some(patterns) = Patterns::of(repo)? else { return Ok(()) };
    for step in steps.iter_mut().filter(|step| step.new.is_some()) {
        step.hidden = patterns.leave_out(&step.path);
    }
    Ok(())
}

fn warn(planner: &mut Planner, state: &str, paths: &[&BString]) -> Result {
    if !paths.is_empty() {
        let list = bstr::concat(paths.iter().map(|path| cat!("\t", path, "\n")));
        put!(planner.err, "warning: The following paths ", state, " despite sparse patterns:\n", list)?;
    }
    Ok(())
}

/// Removes the files that `patterns` leave out, unless they have changes, and writes those that come in.
pub fn fit_to_patterns(planner: &mut Planner, patterns: Option<&Patterns>) -> Result {
    fit_paths(planner, patterns, &|_| true)
}

/// As [`fit_to_patterns`], for the paths that `counts` accepts.
pub fn fit_paths(planner: &mut Planner, patterns: Option<&Patterns>, counts: &dyn Fn(&[u8]) -> bool) -> Result {
    let index = planner.repo.index()?;
    let (mut marked, mut written) = (Vec::new(), Vec::new());
    let (mut edited, mut unmerged, mut present) = (Vec::new(), Vec::new(), Vec::new());
    for entry in index.paths().map(|stages| &stages[0]).filter(|entry| counts(&entry.path)) {
        let is_left_out = patterns.is_some_and(|patterns| patterns.leave_out(&entry.path));
        if entry.stage != 0 && is_left_out {
            unmerged.push(&entry.path.0);
        }
        if entry.stage != 0 || is_left_out == entry.flags.skip_worktree {
            continue;
        }
        let mut new = entry.clone();
        new.flags.skip_worktree = is_left_out;
        if is_left_out {
            let mut watched = entry.clone();
            watched.flags.assume_unchanged = false;
            if matches!(worktree::local_change(&planner.repo, &index, &watched)?, Some(Difference::Changed(_))) {
                edited.push(&entry.path.0);
                continue;
            }
            remove_file(planner, &entry.path, entry.mode == Mode::Submodule)?;
        } else if entry.mode.is_blob() && is_occupied(&planner.repo, &entry.path)? {
            present.push(&entry.path.0);
        } else {
            written.push(new.clone());
        }
        marked.push(new);
    }
    planner.edit_index(|index| index.add(marked))?;
    write_files(planner, &written)?;
    warn(planner, "are not up to date and were left", &edited)?;
    warn(planner, "are unmerged and were left", &unmerged)?;
    warn(planner, "were already present and thus not updated", &present)
}
