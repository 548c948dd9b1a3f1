//! The folders that a plan's files lie in, and what is on disk there. It only reads.

use std::path::Path;

use bstr::ByteSlice;

use super::content::{Hashing, raw_content};
use super::{Area, Content, Location, Repo, real_path};
use crate::base::bytes::as_path;
use crate::base::{Bytes, Context, Result};
use crate::git::Mode;
use crate::git::index::{Entry, Index, Stat};
use crate::sys::{self, Folder, parallel};

/// Each may hold a whole blob, and has a cache of its own.
pub const MAX_FILE_THREADS: usize = 4;

impl Area {
    pub fn root<'a>(&'a self, location: &'a Location) -> Result<&'a Path> {
        match self {
            Self::Git => Ok(location.common_dir.path()),
            Self::Folder(path) => Ok(path.path()),
            Self::Work => location
                .work_dir
                .as_ref()
                .map(Bytes::path)
                .ok_or_else(|| fatal!("this operation must be run in a work tree")),
        }
    }
}

impl Repo {
    /// The handle on an area, unless its folder is yet to be made.
    pub fn area(&self, area: &Area) -> Result<Option<Folder>> {
        self.check_area(area)?;
        match (area, self.common(), self.worktree()) {
            (Area::Git, Ok(folder), _) | (Area::Work, _, Ok(folder)) => Ok(Some(folder.clone())),
            _ => {
                let root = area.root(&self.location)?;
                if real_path(root) != root {
                    return Err(fatal!("'{}' now leads through a link", root.display()));
                }
                match self.call.open_folder(root) {
                    Err(error) if sys::is_absent(&error) => Ok(None),
                    folder => folder.map(Some).context(|| format!("cannot open '{}'", root.display())),
                }
            }
        }
    }

    /// Has `work` read or write the file of each of `items`, on several threads if there are many. The results are in order.
    pub fn share_out_files<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&Self, &[T]) -> Result<Vec<R>> + Sync,
    ) -> Result<Vec<R>> {
        const SHORTEST_RUN: usize = 32;
        let threads = (items.len() / SHORTEST_RUN).min(parallel::cores()).min(MAX_FILE_THREADS);
        if threads < 2 {
            return work(self, items);
        }
        parallel::chunks(items, items.len().div_ceil(threads), |run| work(&self.twin(), run))
    }

    /// What is really at a path, whatever the draft says.
    pub fn on_disk(&self, area: &Area, path: &[u8], hashing: Hashing) -> Result<Option<Content>> {
        if *area == Area::Work {
            self.check_visible(path)?;
        }
        if self.is_in_tables(area, path) {
            return self.table_content(path, hashing);
        }
        let found = self.area(area)?.map_or(Ok(None), |root| raw_content(&self.objects, &root, path, hashing))?;
        let is_index = |found: &Content| found.mode.is_regular() && *area == Area::Git && index_owner(path).is_some();
        let read = |_| Index::read(&self.location.common_dir.path().join(as_path(path)), &self.objects).ok();
        let Some(index) = found.filter(is_index).and_then(read) else { return Ok(found) };
        let id = self.objects.hold(&index_without_caches(self, &index)?)?;
        Ok(found.map(|found| Content { id, ..found }))
    }
}

/// The name of the linked worktree whose index lies at this path in the shared Git folder.
pub fn index_owner(path: &[u8]) -> Option<&[u8]> {
    path.strip_prefix(b"worktrees/")?.strip_suffix(b"/index").filter(|name| !name.contains(&b'/'))
}

/// What is at `path`: [`Mode::Tree`] for any folder.
pub fn work_mode(repo: &Repo, path: &[u8]) -> Result<Option<Mode>> {
    repo.note(|scope| _ = scope.files.insert(path.into()));
    if repo.draft.files_below(&Area::Work, &cat!(path, "/")).any(|(_, content)| content.is_some()) {
        return Ok(Some(Mode::Tree));
    }
    if let Some(drafted) = repo.draft.file(&Area::Work, path) {
        return Ok(drafted.map(|content| content.mode));
    }
    let Some(worktree) = repo.worktree().ok().filter(|_| !path.is_empty()) else {
        return Ok(path.is_empty().then_some(Mode::Tree));
    };
    Ok(worktree.meta(path).context(|| format!("cannot read '{}'", path.as_bstr()))?.as_ref().and_then(Mode::on_disk))
}

/// An index as a plan holds another worktree's: without its caches, which any `git status` may rewrite.
pub fn index_without_caches(repo: &Repo, index: &Index) -> Result<Vec<u8>> {
    let bare = |stages: &[Entry]| stages.iter().map(|entry| Entry { stat: Stat::default(), ..entry.clone() }).collect();
    let mut plain = Index::default();
    plain.replace(index.paths().filter_map(|stages| Some((stages.first()?.path.0.clone(), bare(stages)))));
    plain.resolved = index.resolved.clone();
    plain.to_bytes(repo.objects.hash)
}
