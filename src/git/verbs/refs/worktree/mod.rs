//! `git worktree`.

mod add;
mod list;
mod lock;
mod prune;
mod remove;

pub use add::ADD;
pub use list::LIST;
pub use lock::{LOCK, UNLOCK};
pub use prune::PRUNE;
pub use remove::{MOVE, REMOVE};

use bstr::{BStr, BString, ByteSlice};

use crate::base::bytes::of_path;
use crate::base::{Bytes, Result};
use crate::git::Repo;
use crate::git::planner::Planner;
use crate::git::repo::{real_path, refs};
use crate::git::worktrees::{self, Worktree};

/// What Git reads in its folder. Files checked out under one of these names would pass for Git's own.
const GIT_NAMES: &str = "branches commondir config config.worktree hooks index info lfs logs modules objects \
    packed-refs rebase-apply rebase-merge refs reftable remotes rr-cache sequencer shallow worktrees";

/// A linked worktree's folder in the Git folder.
fn record(name: &[u8]) -> BString {
    cat!("worktrees/", name)
}

fn absolute(repo: &Repo, typed: &[u8]) -> Bytes {
    Bytes::of_path(&real_path(&repo.call.path(typed)))
}

/// The linked worktree that is at a path, or is the only one whose path ends so, and its name.
fn find_linked(repo: &Repo, typed: &BStr) -> Result<(Worktree, BString)> {
    let (all, path) = (worktrees::list(repo)?, absolute(repo, typed));
    let ending = cat!("/", typed);
    let by_ending: Vec<_> = all.iter().filter(|one| one.path.ends_with(&ending)).collect();
    let found = match by_ending.as_slice() {
        [only] => Some(*only),
        _ => all.iter().find(|one| real_path(one.path.path()) == path.path()),
    };
    let found = found.ok_or_else(|| fatal!("'{typed}' is not a working tree"))?;
    Ok((found.clone(), found.name.clone().ok_or_else(|| fatal!("'{typed}' is a main working tree"))?))
}

/// Why a worktree is locked, if it is.
fn lock_reason(repo: &Repo, name: &[u8]) -> Result<Option<BString>> {
    Ok(repo.git_file(cat!(record(name), "/locked"))?.map(|reason| reason.trim_ascii().into()))
}

/// Checks that a worktree may be put at `path`. `force` lets it take the place of one that is missing.
fn make_room(planner: &mut Planner, path: &Bytes, force: usize) -> Result {
    let repo = &planner.repo;
    if path.path().symlink_metadata().is_ok() && !path.path().read_dir().is_ok_and(|mut names| names.next().is_none()) {
        let shown = path.path().strip_prefix(repo.call.cwd.path()).unwrap_or(path.path());
        return Err(fatal!("'{}' already exists", shown.display()));
    }
    let inside = path.path().strip_prefix(repo.location.common_dir.path()).ok();
    let first = inside.and_then(|inside| of_path(inside).split_str("/").next());
    let is_gits = |name: &[u8]| {
        refs::is_pseudo(&name.to_ascii_uppercase())
            || GIT_NAMES.split_ascii_whitespace().any(|own| name.eq_ignore_ascii_case(own.as_bytes()))
    };
    if first.is_some_and(is_gits) || path.contains(&b'\n') {
        return Err(fatal!("'{path}' is no place for a worktree: Git would misread it").hint("choose another folder"));
    }
    let Some(name) = worktrees::list(repo)?.into_iter().find(|one| one.path == *path).and_then(|one| one.name) else {
        return Ok(());
    };
    if force <= usize::from(lock_reason(repo, &name)?.is_some()) {
        return Err(fatal!("'{path}' is a missing but already registered worktree")
            .hint("clear it with `git worktree prune`, or give -f, twice if it is locked"));
    }
    planner.remove_git_file(record(&name))
}
