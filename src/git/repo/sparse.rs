//! The patterns of a sparse checkout.

use bstr::ByteSlice;
use gix_glob::pattern::Case;
use gix_ignore::Search;
use gix_ignore::search::Ignore;

use super::Repo;
use crate::base::Result;
use crate::git::index::Index;
use crate::sys::split_path;

pub const FILE: &str = "info/sparse-checkout";

/// In a sparse checkout, a file that is there counts, even though its entry is marked skip-worktree.
pub fn reveal_present(repo: &Repo, mut index: Index) -> Result<Index> {
    let Ok(worktree) = repo.worktree() else { return Ok(index) };
    if !repo.config.bool_or("core.sparseCheckout", false)?
        || repo.config.bool_or("sparse.expectFilesOutsideOfPatterns", false)?
    {
        return Ok(index);
    }
    let (mut present, mut absent_folder) = (Vec::new(), None);
    for entry in index.entries().iter().filter(|entry| entry.flags.skip_worktree && entry.stage == 0) {
        let folder = split_path(&entry.path).0;
        if absent_folder == Some(folder) || repo.is_hidden(&entry.path) {
            continue;
        }
        if !folder.is_empty() && worktree.meta(folder)?.is_none() {
            absent_folder = Some(folder);
        } else if worktree.meta(&entry.path)?.is_some() {
            let mut entry = entry.clone();
            entry.flags.skip_worktree = false;
            present.push(entry);
        }
    }
    index.add(present);
    Ok(index)
}

pub struct Patterns(Search, Case);

impl Patterns {
    /// There are none unless the checkout is sparse.
    pub fn of(repo: &Repo) -> Result<Option<Self>> {
        if !repo.config.bool_or("core.sparseCheckout", false)? {
            return Ok(None);
        }
        repo.git_file(FILE)?.map(|text| Self::parse(repo, &text)).transpose()
    }

    pub fn parse(repo: &Repo, text: &[u8]) -> Result<Self> {
        let mut search = Search::default();
        search.add_patterns_buffer(text, "sparse-checkout", None, Ignore { support_precious: false })?;
        Ok(Self(search, repo.case()?))
    }

    /// Marks the entries that are left out, in an index whose files are yet to be written.
    pub fn mark(&self, index: &mut Index) {
        let mut left_out: Vec<_> =
            index.entries().iter().filter(|entry| self.leave_out(&entry.path)).cloned().collect();
        left_out.iter_mut().for_each(|entry| entry.flags.skip_worktree = true);
        index.add(left_out);
    }

    /// The nearest of the file and its folders that any pattern names decides.
    pub fn leave_out(&self, path: &[u8]) -> bool {
        let decide =
            |end: usize| self.0.pattern_matching_relative_path(path[..end].as_bstr(), Some(end < path.len()), self.1);
        std::iter::once(path.len())
            .chain(path.rfind_iter("/"))
            .find_map(decide)
            .is_none_or(|rule| rule.pattern.is_negative())
    }
}
