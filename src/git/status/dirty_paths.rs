//! Lets a cell's status and diff look only at the paths that its broker's watcher can't vouch for.
//!
//! The watcher only says where to look. What is there, the caller finds out with its own rights and settings.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::OnceLock;

use bstr::BString;
use gix_glob::pattern::Case;
use serde::{Deserialize, Serialize};

use super::{Options, Status};
use crate::base::{Bytes, Result};
use crate::git::diff::{self, Detect};
use crate::git::index::{Entry, Index, Stat};
use crate::git::objects::as_hex;
use crate::git::pathspec::Pathspec;
use crate::git::{ObjectId, Repo};
use crate::sys::Meta;

/// What the caller sees. A watcher that sees something else gives no answer.
#[derive(Serialize, Deserialize)]
pub struct Inquiry {
    pub git_dir: Bytes,
    /// The device and inode of its top.
    pub(super) worktree: (u64, u64),
    pub(super) index: Stat,
    /// HEAD's.
    #[serde(with = "as_hex")]
    pub(super) tree: ObjectId,
    /// Whether one file may go by several names.
    #[serde(default)]
    pub(super) folds: bool,
}

/// Outside these paths and what is below them, HEAD, the index and the worktree agree, and nothing is untracked.
#[derive(Debug, Serialize, Deserialize)]
pub struct DirtyPaths {
    pub(super) paths: Vec<Bytes>,
    /// As much of the index as bears on them, in order.
    pub(super) entries: Vec<Entry>,
}

/// The way to a watcher of the worktree. A client in a cell sets it.
pub static WATCHER: OnceLock<fn(Inquiry) -> Option<DirtyPaths>> = OnceLock::new();

/// Whether everything that such a comparison says follows from the paths that differ.
fn is_narrowable(repo: &Repo, options: &diff::Options) -> Result<bool> {
    Ok(options.renames != Detect::CopiesHarder
        && repo.index.get().is_none()
        && repo.location.private_index.is_none()
        && repo.objects.replacements.is_empty()
        && !repo.config.bool_or("core.sparseCheckout", false)?
        && !matches!(repo.config.bool("core.fsmonitor"), Ok(Some(false))))
}

/// Where HEAD, the index and the worktree may differ, if a watcher can say. `repo` is then left with only the part of
/// its index that bears on those paths.
pub fn narrow(repo: &Repo, options: &diff::Options) -> Result<Option<Pathspec>> {
    let Some(ask) = WATCHER.get() else { return Ok(None) };
    if !is_narrowable(repo, options)? {
        return Ok(None);
    }
    let Ok(file) = std::fs::File::open(repo.location.index_path()).and_then(Meta::of) else { return Ok(None) };
    // What is wrong with these is for the caller to say, if it needs them.
    let (Ok(top), Ok(tree)) = (repo.worktree(), repo.head_tree()) else { return Ok(None) };
    let (top, git_dir) = (Meta::of(top)?, repo.location.git_dir.clone());
    let folds = cfg!(target_os = "macos")
        || repo.case()? == Case::Fold
        || repo.config.bool_or("core.precomposeUnicode", false)?;
    let inquiry = Inquiry { git_dir, worktree: (top.device, top.inode), index: Stat::of(&file), tree, folds };
    let Some(DirtyPaths { paths, entries }) = ask(inquiry) else { return Ok(None) };
    repo.assume_index(Arc::new(Index::excerpt(entries, &file)));
    // With no path at all a pathspec would match everything, and this one matches nothing.
    let mut named = BTreeSet::from([BString::from(".git")]);
    for path in paths {
        named.insert(repo.composed(&path)?.into_owned().into());
        named.insert(path.0);
    }
    Ok(Some(Pathspec::literal(named)))
}

impl Status {
    /// The whole worktree's status, if a watcher spares the scan.
    pub fn shortlisted(repo: &Repo, options: &Options) -> Result<Option<Self>> {
        if options.verbose > 0 {
            return Ok(None);
        }
        let Some(spec) = narrow(repo, &options.diff)? else { return Ok(None) };
        Self::gather(repo, &repo.index()?, &spec, true, options).map(Some)
    }
}
