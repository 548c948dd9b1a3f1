//! Brings the index's entries up to date with the worktree, for `add` and `commit`.

use bstr::BString;

use crate::base::{Context, Error, Result};
use crate::git::index::{Entry, Index, Stat};
use crate::git::pathspec::Pathspec;
use crate::git::plan::check_path;
use crate::git::support::{self, Occasion};
use crate::git::worktree::{self, Difference, Hashing};
use crate::git::{Mode, Repo};
use crate::sys::parallel;

/// The tracked paths that differ from the worktree or are in conflict.
#[derive(Default)]
pub struct Outdated {
    pub paths: Vec<BString>,
    /// Files that are the same, with their new stat data.
    pub touched: Vec<(BString, Stat)>,
}

impl Outdated {
    pub fn find(repo: &Repo, index: &Index, spec: &Pathspec) -> Result<Self> {
        let mut outdated = Self::default();
        for local in worktree::local_changes(repo, index, spec)? {
            let path = local.entry.path.0.clone();
            match local.difference {
                Difference::Touched(stat) => outdated.touched.push((path, stat)),
                Difference::Missing | Difference::Changed(_) => outdated.paths.push(path),
            }
        }
        let conflicts = index.candidates(spec).iter().filter(|entry| entry.stage != 0);
        let conflicts = conflicts.filter(|entry| spec.matches_entry(&entry.path, entry.mode));
        outdated.paths.extend(conflicts.map(|entry| entry.path.0.clone()));
        outdated.paths.sort();
        outdated.paths.dedup();
        Ok(outdated)
    }

    pub fn refresh(&self, index: &mut Index) {
        self.touched.iter().for_each(|(path, stat)| index.set_stat(path, *stat));
    }
}

/// What the worktree has at a path: an entry, or nothing.
pub type Update = (BString, Option<Entry>);

/// The mode that `path` is staged with. In a conflict, ours counts.
pub fn staged_mode(index: &Index, path: &[u8]) -> Option<Mode> {
    let stages = index.stages(path);
    stages.iter().find(|entry| entry.stage == 2).or(stages.first()).map(|entry| entry.mode)
}

pub fn no_commit(path: &[u8]) -> Error {
    fatal!("'{}' does not have a commit checked out", bstr::BStr::new(path))
        .hint("commit something in that repository, or leave it out")
}

fn is_decomposed(path: &[u8]) -> bool {
    std::str::from_utf8(path).is_ok_and(|text| gix_utils::str::precompose(text.into()) != text)
}

/// Reads each path. One that can't be read doesn't stop the others.
pub fn read(repo: &Repo, index: &Index, paths: &[BString], hashing: Hashing) -> Result<Vec<Result<Update>>> {
    let read_one = |path: &BString| {
        let known = staged_mode(index, path);
        if cfg!(target_os = "macos") && known.is_none() && is_decomposed(path) {
            support::check(repo, Occasion { names: &["decomposed-name"], ..Occasion::default() }).context(|| path)?;
        }
        let entry = worktree::work_entry(repo, path, known, hashing)?;
        match &entry {
            Some(entry) => check_path(path, entry.mode)?,
            None if known == Some(Mode::Submodule) && worktree::work_mode(repo, path)?.is_some() => {
                return Err(no_commit(path));
            }
            None => {}
        }
        Ok((path.clone(), entry))
    };
    parallel::chunks(paths, 32, |paths| Ok(paths.iter().map(read_one).collect()))
}

pub fn apply(index: &mut Index, updates: Vec<Update>) {
    index.remove(updates.iter().filter(|(_, entry)| entry.is_none()).map(|(path, _)| path.clone()));
    index.add(updates.into_iter().filter_map(|(_, entry)| entry));
}

/// The name by which a pathspec knows an entry.
pub fn spec_path(entry: &Entry) -> std::borrow::Cow<'_, [u8]> {
    if entry.mode.is_blob() { entry.path.as_slice().into() } else { Vec::from(cat!(entry.path, "/")).into() }
}

/// The items of `spec` that match none of `entries`.
pub fn unmatched<'a, 'b>(
    spec: &'a Pathspec,
    entries: impl IntoIterator<Item = &'b Entry>,
) -> Vec<&'a crate::git::pathspec::Item> {
    let paths: Vec<_> = entries.into_iter().map(spec_path).collect();
    spec.unmatched(paths.iter().map(AsRef::as_ref))
}
