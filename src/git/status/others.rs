//! Untracked and ignored paths, with whole folders grouped as `git status` shows them.

use std::collections::HashSet;

use bstr::BString;

use super::{Ignored, Options, Untracked};
use crate::base::Result;
use crate::base::bytes::folders;
use crate::git::Repo;
use crate::git::index::Index;
use crate::git::pathspec::Pathspec;
use crate::git::worktree::{self, Found, FoundKind, Ignores, Spellings};
use crate::sys::FileKind;

#[derive(Default)]
pub struct Others {
    pub untracked: Vec<BString>,
    pub ignored: Vec<BString>,
}

/// Puts the outermost folder that `stands_in` in place of each path. `found` is sorted.
fn group<'a>(found: impl Iterator<Item = &'a Found>, stands_in: impl Fn(&[u8]) -> bool) -> Vec<BString> {
    let mut shown: Vec<BString> = Vec::new();
    for Found { path, .. } in found {
        if !shown.last().is_some_and(|last| last.ends_with(b"/") && path.starts_with(last)) {
            shown.push(folders(path).find(|folder| stands_in(folder)).unwrap_or(path).into());
        }
    }
    shown
}

/// Whether there is anything but folders below `folder`. It stops at the first file.
fn holds_a_file(repo: &Repo, folder: &[u8]) -> Result<bool> {
    let mut pending = vec![BString::from(folder)];
    while let Some(path) = pending.pop() {
        let handle = repo.worktree()?.folder(&path[..path.len() - 1])?;
        for (name, kind) in handle.and_then(|handle| handle.list().ok()).unwrap_or_default() {
            match kind {
                FileKind::Folder => pending.push(cat!(path, name, "/")),
                FileKind::File | FileKind::Link => return Ok(true),
                FileKind::Special => {}
            }
        }
    }
    Ok(false)
}

impl Others {
    pub fn find(repo: &Repo, index: &Index, spec: &Pathspec, is_all: bool, options: &Options) -> Result<Self> {
        if options.untracked == Untracked::No {
            return Ok(Self::default());
        }
        let (grouped, traditional) = (options.untracked == Untracked::Normal, options.ignored == Ignored::Traditional);
        let enters = traditional && (!grouped || !is_all);
        let ignores = Ignores::standard(repo)?;
        let found = if grouped && is_all && options.ignored == Ignored::No {
            worktree::untracked_sample(repo, index, spec, &ignores)?
        } else {
            worktree::untracked(repo, index, spec, &ignores, enters)?
        };
        let spellings = Spellings::of(repo, index)?;
        let is_whole = |folder: &[u8]| grouped && !spellings.holds_tracked(folder) && spec.matches(folder);
        // A folder that has taken a tracked file's place shows as that file's deletion.
        let is_new = |path: &BString| path.strip_suffix(b"/").is_none_or(|file| index.stages(file).is_empty());
        let files = || found.iter().filter(|found| !found.ignored && found.kind != FoundKind::Folder);
        let mut others = Self { untracked: group(files(), is_whole), ignored: Vec::new() };
        others.untracked.retain(is_new);
        if options.ignored == Ignored::No {
            return Ok(others);
        }
        let mut ignored = Vec::new();
        for one in found.iter().filter(|found| found.ignored) {
            if !traditional || one.kind != FoundKind::Folder || holds_a_file(repo, &one.path)? {
                ignored.push(one);
            }
        }
        let mixed: HashSet<&[u8]> = files().flat_map(|found| folders(&found.path)).collect();
        others.ignored =
            group(ignored.into_iter(), |folder| traditional && is_whole(folder) && !mixed.contains(folder));
        others.ignored.retain(is_new);
        Ok(others)
    }
}
