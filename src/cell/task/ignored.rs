//! Gives a new task its home's ignored files: a copy of what is small, and a loan of what is not.

use std::path::Path;

use bstr::{BString, ByteSlice};

use super::copy::{Copier, Size};
use super::stored::Loan;
use crate::base::bytes::as_path;
use crate::base::{Bytes, Context, Result};
use crate::broker::RepoStore;
use crate::cell::protected::ProtectedPaths;
use crate::cell::survey::Survey;
use crate::git::fence::lies_in;
use crate::git::pathspec::Pathspec;
use crate::git::repo::real_path;
use crate::git::worktree::{self, Found, Ignores, MEMO_FROM_FOLDERS};
use crate::git::{Repo, worktrees};
use crate::policy::Policy;
use crate::sys::{FileKind, Folder, Home, Memo, WritableFolder};

/// A larger folder is mounted. A copy can be removed and renamed as a whole, and never changes under the task.
const SMALL_FOLDER: Size = Size { entries: 1000, bytes: 8 << 20 };
const SMALL_FILE: Size = Size { entries: 1, bytes: 256 << 20 };

/// A home worktree, as far as a task may have it.
pub struct Lender<'a> {
    policy: &'a Policy,
    root: Folder,
    /// From its top: what a cell in it could not read, and other worktrees.
    pub withheld: Vec<Bytes>,
}

impl<'a> Lender<'a> {
    pub fn survey(home: &Home, origin: &Repo, policy: &'a Policy) -> Result<Self> {
        let top = origin.location.top();
        let mut guard = ProtectedPaths::for_git(origin, &[top.to_owned()])?;
        let survey = Survey { top, guard: &guard, settings: &policy.cell, reopen: false };
        let listings = Memo::load(Some(&RepoStore::of(home, &origin.location).folder), "survey", top);
        let hidden = survey.hidden(&survey.walk(&listings)?)?;
        listings.store(MEMO_FROM_FOLDERS);
        let mut withheld = guard.bounds(&hidden).hidden;
        withheld.extend(worktrees::list(origin)?.iter().map(|other| Bytes::of_path(&real_path(other.path.path()))));
        let inside = withheld.iter().filter_map(|path| path.path().strip_prefix(top).ok());
        let withheld = inside.filter(|path| *path != Path::new("")).map(Bytes::of_path).collect();
        Ok(Self { policy, root: origin.worktree()?.clone(), withheld })
    }

    /// `origin` is the home repository or a submodule of it, at `prefix`, and `cell` is the task's own of that.
    pub fn lend(&self, origin: &Repo, cell: &Repo, prefix: &[u8], task_root: &Folder) -> Result<Vec<Loan>> {
        let (rules, mut loans) = (Ignores::standard(cell)?, Vec::new());
        let is_left_out = |path: &[u8]| lies_in(&self.withheld, as_path(path)) || self.policy.task.skips(path);
        let to = &WritableFolder::at_handle(task_root.clone());
        let copier = Copier { from: &self.root, to, is_left_out: &is_left_out };
        for Ignored { path: own, by_itself } in ignored(origin)? {
            let path = cat!(prefix, own);
            let Some(meta) = self.root.meta(&path)?.filter(|_| !is_left_out(&path)) else { continue };
            let is_folder = meta.kind == FileKind::Folder;
            // A rule that isn't committed doesn't hold in the task, where the next `git add` would take the files.
            if !(by_itself || rules.is_ignored(&own, is_folder)?) || !is_free(task_root, &path)? {
                continue;
            }
            let mut give = || -> Result {
                let limit = if is_folder { SMALL_FOLDER } else { SMALL_FILE };
                // On macOS there is nothing to mount with, and every copy is a clone.
                if cfg!(target_os = "macos") || self.policy.task.copies(&path) || copier.fits(&path, limit)? {
                    return copier.copy(&path);
                }
                loans.push(Loan { path: path.clone().into(), is_folder });
                Ok(())
            };
            let hint = "list it in `skip` under [task] in the policy";
            give().context(|| format!("cannot give the task '{path}'")).map_err(|error| error.hint(hint))?;
        }
        Ok(loans)
    }
}

/// Whether nothing is at `path`, and only folders above it.
fn is_free(root: &Folder, path: &[u8]) -> Result<bool> {
    for end in path.find_iter("/") {
        if root.meta(&path[..end])?.is_some_and(|meta| meta.kind != FileKind::Folder) {
            return Ok(false);
        }
    }
    Ok(root.meta(path)?.is_none())
}

struct Ignored {
    path: BString,
    /// A folder with an ignore file that covers all of it, as virtual environments and many caches have.
    by_itself: bool,
}

/// The outermost ignored files and folders.
fn ignored(repo: &Repo) -> Result<Vec<Ignored>> {
    let index = repo.index()?;
    let found = worktree::untracked(repo, &index, &Pathspec::default(), &Ignores::standard(repo)?, false)?;
    let below = |folder: &[u8]| {
        let rest = &found[found.partition_point(|one| one.path.as_slice() < folder)..];
        &rest[..rest.partition_point(|one| one.path.starts_with(folder))]
    };
    let mut whole: Vec<&[u8]> = Vec::new();
    for Found { path, .. } in found.iter().filter(|one| one.ignored) {
        if let Some(folder) = path.strip_suffix(b".gitignore").filter(|folder| folder.ends_with(b"/"))
            && !index.has_below(&folder[..folder.len() - 1])
            && below(folder).iter().all(|one| one.ignored)
        {
            whole.push(folder);
        }
    }
    whole.sort();
    whole.dedup_by(|inner, outer| inner.starts_with(outer));
    let is_in_whole = |path: &[u8]| path.find_iter("/").any(|end| whole.binary_search(&&path[..=end]).is_ok());
    let others =
        found.iter().filter(|one| one.ignored && !is_in_whole(&one.path)).map(|one| (one.path.as_slice(), false));
    let all = whole.iter().map(|folder| (*folder, true)).chain(others);
    Ok(all
        .map(|(path, by_itself)| Ignored { path: path.strip_suffix(b"/").unwrap_or(path).into(), by_itself })
        .collect())
}
