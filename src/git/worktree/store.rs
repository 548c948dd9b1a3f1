//! Stores worktree files as objects, with the entries that an index would have for them.

use bstr::BString;

use super::{Difference, Hashing, compare, file};
use crate::base::Result;
use crate::git::index::{Entry, Index};
use crate::git::objects::Purpose;
use crate::git::pathspec::Pathspec;
use crate::git::{Mode, Repo};
use crate::sys::parallel;

/// Stores these files of the worktree, each given with the mode that it has in the index.
pub fn store_files(repo: &Repo, files: &[(BString, Option<Mode>)]) -> Result<Vec<Entry>> {
    parallel::chunks(files, 32, |files| {
        let store = |(path, mode): &(BString, _)| file::work_entry(repo, path, *mode, Hashing::Keep(Purpose::Publish));
        files.iter().filter_map(|file| store(file).transpose()).collect()
    })
}

/// The index as `git add -u` would leave it.
pub fn with_local_changes(repo: &Repo, spec: &Pathspec) -> Result<Index> {
    let (index, mut changed, mut missing) = (repo.index()?, Vec::new(), Vec::new());
    for local in compare::local_changes(repo, &index, spec)? {
        match local.difference {
            Difference::Missing => missing.push(local.entry.path.0.clone()),
            Difference::Changed(_) => changed.push((local.entry.path.0.clone(), Some(local.entry.mode))),
            Difference::Touched(_) => {}
        }
    }
    let mut index = Index::clone(&index);
    index.remove(missing);
    index.add(store_files(repo, &changed)?);
    Ok(index)
}
