//! What a planner may read and write for a caller in a cell.
//!
//! The cell's broker puts a [`Fence`] on each call, whatever the call said. It is stored with the
//! request, so it also holds when `ztac approve` plans again after the cell has gone.

mod worktrees;

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::config::Config;
use super::repo::{Area, Location, real_path};
use super::{Invocation, Repo};
use crate::base::bytes::{as_path, of_path};
use crate::base::{Bytes, Error, Result};
pub use crate::model::{Bounds, CellStart, Fence, Source};

impl Bounds {
    /// Whether the cell can read this path and not write it.
    pub fn protects(&self, path: &Path) -> bool {
        let holds = |place: &Bytes, path: &Path| lies_in(std::slice::from_ref(place), path);
        let is_reopened = |place: &Bytes| {
            let above = path.parent().unwrap_or(path);
            self.open.iter().any(|open| holds(open, above) && holds(place, open.path()))
        };
        self.protected.iter().any(|place| holds(place, path) && !is_reopened(place))
    }

    /// Whether this path is protected or reserved.
    pub fn keeps(&self, path: &Path) -> bool {
        self.protects(path) || lies_in(&self.reserved, path)
    }

    pub fn pins(&self, path: &Path) -> bool {
        self.pinned.iter().chain(&self.open).any(|pin| pin.eq_ignore_ascii_case(of_path(path)))
    }
}

/// One spelling for the paths that a file system which folds case and Unicode form takes to be the same.
pub fn fold(path: &[u8]) -> String {
    gix_utils::str::precompose(path.to_str_lossy()).to_lowercase()
}

/// Whether `path` is one of `places` or below one. Case and Unicode form don't count, since some
/// file systems fold them.
pub fn lies_in(places: &[Bytes], path: &Path) -> bool {
    let below = |path: &[u8], place: &[u8]| {
        path.split_at_checked(place.len())
            .is_some_and(|(start, rest)| matches!(rest, [] | [b'/', ..]) && start.eq_ignore_ascii_case(place))
    };
    let path = of_path(path);
    places
        .iter()
        .any(|place| below(path, place) || (!place.is_ascii() && below(fold(path).as_bytes(), fold(place).as_bytes())))
}

pub(super) fn out_of_reach(what: String) -> Error {
    Error::denied(what).hint("nothing was changed; the cell's owner can do this outside the cell")
}

impl Fence {
    /// Refuses any repository but the call's own, and those in its worktree that the cell can't have written.
    pub(super) fn check_repository(&self, location: &Location) -> Result {
        let top = location.top();
        if *location == self.location
            || (top.starts_with(self.location.top()) && self.is_fixed(&top.join(".git")))
            || self.made_worktree(&location.git_dir).as_ref() == Some(location)
        {
            return Ok(());
        }
        Err(out_of_reach(format!("'{}' is not this cell's repository", top.display())))
    }

    /// Refuses a place that a worker has named for a submodule, unless Git itself would put one there.
    pub fn check_submodule(&self, location: &Location) -> Result {
        let (top, git_dir) = (location.top(), location.git_dir.path());
        if *location == self.location {
            return Ok(());
        }
        let is_sound = if git_dir.exists() {
            self.check_repository(location)?;
            let named = Location::at_git_dir(&top.join(".git"))?;
            named.is_some_and(|named| Location { work_dir: location.work_dir.clone(), ..named } == *location)
        } else {
            // Anywhere else in a Git folder, its files could be another repository's hooks.
            let owner = git_dir.ancestors().find(|above| above.join("HEAD").is_file());
            *location == Location::new(git_dir, Some(top))
                && top.starts_with(self.location.top())
                && owner.is_some_and(|owner| self.is_fixed(owner) && git_dir.starts_with(owner.join("modules")))
                && !git_dir.ends_with("modules")
        };
        let is_real = |path: &Path| of_path(&real_path(path)) == of_path(path);
        if !is_sound || !is_real(top) || !is_real(git_dir) {
            return Err(out_of_reach(format!("'{}' is no place for a submodule of this cell's", top.display())));
        }
        Ok(())
    }

    /// Whether the cell can read this place and not write it, so that it can't have been aimed elsewhere.
    pub fn is_fixed(&self, real: &Path) -> bool {
        (real.starts_with(self.location.common_dir.path()) || self.bounds.protects(real))
            && !lies_in(&self.bounds.hidden, real)
    }

    /// Whether this very path is what a cell has mounted read-only. Replacing it would take the mount away.
    pub fn covers_alone(&self, path: &Path) -> bool {
        self.bounds.protected.iter().any(|place| place.eq_ignore_ascii_case(of_path(path)))
    }

    /// The sources are refs of the cell's own repository, so a submodule has none.
    pub fn sources_for(&self, location: &Location) -> &[Source] {
        let is_own = |cell: &&CellStart| cell.top.path() == location.top() || location.linked_name().is_some();
        self.cell.as_ref().filter(is_own).map_or(&[], |cell| &cell.sources)
    }
}

impl Invocation {
    /// The repository whose policy file applies to this call in `location`.
    pub fn governed_by<'a>(&'a self, location: &'a Location) -> &'a Location {
        self.fence.as_ref().map_or(location, |fence| &fence.origin)
    }

    /// Reads a file of the caller's own, or one that a setting names. For a cell, the cell has read it.
    pub fn read_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let Some(fence) = &self.fence else { return Config::read_file(path) };
        Ok(fence.files.iter().find(|(name, _)| name.path() == path).map(|(_, text)| text.to_vec()))
    }

    /// Reads a repository's config file, or one that it includes.
    pub fn read_repository_file(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let Some(fence) = &self.fence else { return Config::read_file(path) };
        let real = real_path(path);
        if fence.is_fixed(&real) { Config::read_file(&real) } else { Ok(None) }
    }

    /// Whether Git would read this file of the user's. It passes over one that it may not, as when HOME is
    /// another user's.
    pub fn may_read(&self, path: &Path) -> bool {
        self.fence.is_some() || rustix::fs::access(path, rustix::fs::Access::READ_OK).is_ok()
    }
}

impl Repo {
    /// Comes before a planner reads a place in order to change it.
    pub fn check_area(&self, area: &Area) -> Result {
        match area {
            Area::Folder(root) if root.path() == self.location.top() && self.fills_vacancy() => Ok(()),
            Area::Folder(root) => match &self.call.fence {
                Some(fence) if !fence.roots.contains(root) && !fence.may_hold_worktree(root.path()) => {
                    Err(out_of_reach(format!("the broker writes nothing in '{root}' for a cell"))
                        .hint("nothing was changed; a second worktree can be in a new folder inside the cell's own"))
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// Whether a path of the worktree is hidden from the caller.
    pub fn is_hidden(&self, path: &[u8]) -> bool {
        self.call.fence.as_ref().is_some_and(|fence| {
            !fence.bounds.hidden.is_empty() && lies_in(&fence.bounds.hidden, &self.location.top().join(as_path(path)))
        })
    }

    /// Whether a path of the worktree is one that the caller's cell may not write or make.
    pub fn is_protected(&self, path: &[u8]) -> bool {
        let whole = self.location.top().join(as_path(path));
        self.call.fence.as_ref().is_some_and(|fence| fence.bounds.keeps(&whole)) && !self.fills_vacancy()
    }

    /// Whether `path`, with its last slash, is an empty folder that is kept from the caller. `clean` and `stash` pass it over.
    pub fn is_placeholder(&self, path: &[u8]) -> bool {
        self.call.fence.as_ref().zip(path.strip_suffix(b"/")).is_some_and(|(fence, folder)| {
            let whole = self.location.top().join(as_path(folder));
            fence.bounds.protected.iter().chain(&fence.bounds.open).any(|place| place.path() == whole)
                && whole.read_dir().is_ok_and(|mut inner| inner.next().is_none())
        })
    }

    /// Comes before every read of a worktree file's content.
    pub fn check_visible(&self, path: &[u8]) -> Result {
        if !self.is_hidden(path) {
            return Ok(());
        }
        let cell = self.call.fence.as_ref().and_then(|fence| fence.cell.as_ref());
        if cell.is_some_and(|cell| lies_in(&cell.lent, &self.location.top().join(as_path(path)))) {
            return Err(Error::denied(format!(
                "'{}' is lent to this task, and out of its broker's reach",
                path.as_bstr()
            ))
            .hint(
                "nothing was changed; any other program can use it, and a new task gets what `copy` under [task] lists",
            ));
        }
        Err(out_of_reach(format!("'{}' is hidden from this cell", path.as_bstr())))
    }

    /// Whether this is a submodule, or lies in one, that had no repository when the caller's cell started.
    pub fn fills_vacancy(&self) -> bool {
        let mut vacant = self.call.fence.iter().flat_map(|fence| &fence.bounds.vacant);
        vacant.any(|folder| self.location.top().starts_with(folder.path()))
    }

    /// Comes before a submodule is cloned for a cell.
    pub fn check_vacancy(&self) -> Result {
        if self.fills_vacancy() {
            return Ok(());
        }
        Err(out_of_reach(format!("'{}' is protected from this cell", self.location.top().display())))
    }

    /// Whether to open a repository inside the worktree. One that a cell could have written can point anywhere.
    pub(super) fn trusts_nested(&self, top: &Path) -> bool {
        self.call.fence.as_ref().is_none_or(|fence| fence.is_fixed(&top.join(".git")))
    }

    /// What a cell's client sends with its call: each file that [`Invocation::read_file`] may be asked for.
    pub fn callers_files(&self) -> Vec<(Bytes, Bytes)> {
        let configs = self.config.files.iter().filter(|(scope, _)| !scope.is_repository());
        let naming = |key: &[u8]| key.ends_with(b"file") || key.ends_with(b".template");
        let named = self.config.entries.iter().filter(|entry| naming(&entry.key));
        let named = named.map(|entry| self.config.expand(entry.text()));
        let usual = ["ignore", "attributes"].into_iter().filter_map(|name| Config::user_file(&self.call, name));
        let mut paths: Vec<PathBuf> = configs.map(|(_, path)| path.clone()).collect();
        for path in named.chain(usual).chain(["/etc/gitattributes".into()]) {
            paths.extend([self.location.top().join(&path), self.call.cwd.path().join(path)]);
        }
        paths.sort();
        paths.dedup();
        let read = |path: PathBuf| Some((Bytes::of_path(&path), Config::read_file(&path).ok()??.into()));
        paths.into_iter().filter_map(read).collect()
    }
}
