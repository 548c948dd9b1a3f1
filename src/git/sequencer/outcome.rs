//! What every verb that merges does before and after: checks for local changes, leaves a result, commits it.

use bstr::BString;

use crate::base::{Bytes, Error, Result, status};
use crate::git::diff::{self, Detect, Show};
use crate::git::merge::Merged;
use crate::git::message::{Cleanup, Comments};
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::{Mode, ObjectId, Repo, checkout, worktree};

/// The paths at which the index differs from `tree`.
pub fn staged_paths(repo: &Repo, tree: ObjectId) -> Result<Vec<BString>> {
    let changes = diff::Options::plumbing(repo)?.tree_to_index(repo, tree, &*repo.index()?, &Pathspec::default())?;
    Ok(changes.iter().map(|change| change.path().into()).collect())
}

/// Whether a tracked file is edited or in conflict. Submodules don't count.
pub fn has_unstaged(repo: &Repo) -> Result<bool> {
    let index = repo.index()?;
    let changes = worktree::local_changes(repo, &index, &Pathspec::default())?;
    Ok(index.has_conflicts() || changes.iter().any(|local| local.is_change() && local.entry.mode != Mode::Submodule))
}

/// Moves the index and worktree, which are at the tree `from`, to a merge's result.
pub fn leave_merge(planner: &mut Planner, from: ObjectId, merged: &Merged) -> Result {
    checkout::to_merge(planner, from, merged.tree, &merged.conflicts, "merge")?;
    if !merged.conflicts.is_empty() {
        crate::git::rerere::run(planner)?;
    }
    planner.set_ref(b"AUTO_MERGE", Some(Target::Id(merged.tree)))
}

/// The comment that ends the message of a merge with conflicts.
pub fn conflict_list(repo: &Repo, merged: &Merged, cleanup: Cleanup) -> Result<BString> {
    let comments = Comments::of(&repo.config)?;
    let cut = if cleanup == Cleanup::Scissors { cat!("\n", comments.scissors(), comments.prefix) } else { "".into() };
    let paths = bstr::concat(merged.stages().map(|(path, _)| cat!("\t", path, "\n")));
    Ok(cat!(cut, "\n", comments.comment(cat!("Conflicts:\n", paths))))
}

/// As `git reset --merge` does. `name` stands for `commit` in the reflog.
pub fn reset_merge(planner: &mut Planner, commit: ObjectId, name: &str) -> Result {
    let tree = planner.repo.commit(commit)?.tree;
    checkout::reset_merge(planner, tree).map_err(|error| error.with_status(status::FATAL))?;
    checkout::move_head(planner, commit, name.as_bytes())?;
    checkout::clear_progress(planner)
}

/// Prints the files and line counts by which two commits differ, and with `summary`, what was created or renamed.
pub fn print_stat(planner: &mut Planner, [old, new]: [Option<ObjectId>; 2], summary: bool) -> Result {
    let repo = &planner.repo;
    let mut options = diff::Options::porcelain(repo)?;
    (options.show, options.renames) = (Show { stat: true, summary, ..Show::default() }, Detect::Renames);
    let changes = options.trees(repo, repo.tree_or_empty(old)?, repo.tree_or_empty(new)?, &Pathspec::default())?;
    options.print(repo, &changes, b"", &mut planner.out).map(drop)
}

/// Plans `git commit` with these options and extra variables. A commit that fails drafts nothing,
/// and is reported.
pub fn commit(planner: &mut Planner, options: &[BString], variables: &[(&str, BString)]) -> Result<bool> {
    let (mark, outer) = (planner.mark()?, planner.repo.call.env.clone());
    planner.repo.call.env.extend(variables.iter().map(|(name, value)| ((*name).to_owned(), Bytes(value.clone()))));
    let outcome = (planner.commit_verb)(planner, options);
    planner.repo.call.env = outer;
    if let Err(error) = outcome {
        planner.rewind(mark);
        stop_with(planner, &error);
    }
    Ok(planner.status == 0)
}

/// Ends with an error, and yet keeps what has been drafted.
pub fn stop_with(planner: &mut Planner, error: &Error) {
    planner.err.extend(error.report().bytes());
    planner.status = error.status();
}

/// What the reflog calls this command, unless the caller has a name for it.
pub fn reflog_action(planner: &Planner, usual: impl AsRef<[u8]>) -> BString {
    planner.repo.call.var("GIT_REFLOG_ACTION").map_or(usual.as_ref(), |action| action).into()
}
