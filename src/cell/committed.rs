//! Tells which of an agent's new settings came with a commit, such as a teammate's, and so are not to be renamed.

use std::path::Path;

use bstr::BString;

use super::protected::ProtectedPaths;
use super::set_aside::{SetAside, free_name};
use crate::base::bytes::of_path;
use crate::base::{Bytes, Result};
use crate::git::Repo;
use crate::git::index::Index;
use crate::git::pathspec::Pathspec;
use crate::git::worktree::{self, Difference};
use crate::sys::{FileKind, Folder};
use crate::tools::disarm::Renaming;

/// A file or folder that holds something which HEAD, the index and the worktree agree on.
pub struct Committed {
    top: Bytes,
    root: Folder,
    /// All paths are from the top of its repository.
    place: BString,
    unchanged: Vec<BString>,
}

impl Committed {
    /// `None` if nothing at or below `place` is tracked and unchanged.
    pub fn at(guard: &ProtectedPaths, place: &Path) -> Result<Option<Self>> {
        let holders = guard.repositories.iter().filter(|repo| place.starts_with(repo.location.top()));
        let Some(known) = holders.max_by_key(|repo| repo.location.top().as_os_str().len()) else { return Ok(None) };
        // The guard's own has the index as it was when the cell started.
        let repo = Repo::open(&known.call, known.location.clone())?;
        let place: BString = of_path(place.strip_prefix(repo.location.top()).unwrap_or(place)).into();
        let (index, spec) = (repo.index()?, Pathspec::literal([place.clone()]));
        let mut tracked = index.candidates(&spec).iter().filter(|entry| spec.matches(&entry.path)).peekable();
        if tracked.peek().is_none() {
            return Ok(None);
        }
        let (head, mut unchanged) = (Index::from_tree(&repo.objects, repo.head_tree()?)?, Vec::new());
        for entry in tracked.filter(|entry| entry.stage == 0 && entry.mode.is_blob()) {
            let is_committed = head.get(&entry.path).is_some_and(|old| (old.id, old.mode) == (entry.id, entry.mode));
            if is_committed
                && matches!(worktree::local_change(&repo, &index, entry)?, None | Some(Difference::Touched(_)))
            {
                unchanged.push(entry.path.0.clone());
            }
        }
        let root = repo.worktree()?.clone();
        Ok((!unchanged.is_empty()).then_some(Self { top: Bytes::of_path(repo.location.top()), root, place, unchanged }))
    }

    /// Moves all else that is there to a new folder beside it, and gives that folder's name if there was anything.
    ///
    /// Renaming it where it lies would not do: an agent loads a skill whatever its folder is called.
    pub fn move_the_rest(&self, aside: &SetAside<'_>) -> Result<Option<String>> {
        let rest = self.rest()?;
        if rest.is_empty() {
            return Ok(None);
        }
        let folder = free_name(&self.root, &self.place)?;
        let moves =
            rest.iter().map(|path| (path.clone().into(), cat!(folder, path[self.place.len()..]).into())).collect();
        aside.all(&Renaming { root: self.top.clone(), moves, replacement: None }, &folder).map(Some)
    }

    /// The outermost paths that hold nothing unchanged.
    fn rest(&self) -> Result<Vec<BString>> {
        let (mut rest, mut pending) = (Vec::new(), vec![self.place.clone()]);
        while let Some(above) = pending.pop() {
            let Some((_, names)) = self.root.listed(&above)? else { continue };
            for (name, kind) in names {
                let path = cat!(above, "/", name);
                let start = cat!(path, "/");
                if kind == FileKind::Folder && self.unchanged.iter().any(|kept| kept.starts_with(&start)) {
                    pending.push(path);
                } else if !self.unchanged.contains(&path) {
                    rest.push(path);
                }
            }
        }
        Ok(rest)
    }
}
