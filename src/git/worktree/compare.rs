//! Compares tracked files with the index.

use super::{Hashing, convert, file};
use crate::base::{Context, Result};
use crate::git::index::{Entry, Index, Stat};
use crate::git::pathspec::Pathspec;
use crate::git::repo::Area;
use crate::git::{Mode, Repo, attributes};
use crate::sys::{Cursor, Meta, parallel};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    Missing,
    /// Its content or mode differs; this is its mode now. For a submodule, its HEAD differs.
    Changed(Mode),
    /// It is the same, but the index's stat data is out of date.
    Touched(Stat),
}

#[derive(Clone, Copy)]
pub struct Local<'a> {
    pub entry: &'a Entry,
    pub difference: Difference,
}

impl Local<'_> {
    pub fn is_change(&self) -> bool {
        !matches!(self.difference, Difference::Touched(_))
    }
}

/// The entries at stage 0 that match `spec` and differ from the worktree, in order. Like Git, it
/// takes the word of an entry that is marked assume-unchanged or skip-worktree.
pub fn local_changes<'a>(repo: &Repo, index: &'a Index, spec: &Pathspec) -> Result<Vec<Local<'a>>> {
    repo.note(|scope| scope.tracked.extend(spec.starts().into_iter().map(Into::into)));
    let worktree = repo.worktree()?;
    let matching = |entry: &&Entry| spec.matches_entry(&entry.path, entry.mode);
    parallel::chunks(index.candidates(spec), 1024, |entries| {
        let (mut changes, mut cursor) = (Vec::new(), Cursor::new(worktree));
        for entry in entries.iter().filter(|entry| entry.is_watched()).filter(matching) {
            let meta = cursor.meta(&entry.path).context(|| format!("cannot read '{}'", entry.path))?;
            changes.extend(difference(repo, index, entry, meta)?.map(|difference| Local { entry, difference }));
        }
        Ok(changes)
    })
}

/// How one entry differs from the worktree, whatever its flags say.
pub fn local_change(repo: &Repo, index: &Index, entry: &Entry) -> Result<Option<Difference>> {
    repo.note(|scope| _ = scope.files.insert(entry.path.clone()));
    let meta = repo.worktree().map_or(Ok(None), |worktree| worktree.meta(&entry.path))?;
    difference(repo, index, entry, meta)
}

fn difference(repo: &Repo, index: &Index, entry: &Entry, meta: Option<Meta>) -> Result<Option<Difference>> {
    let path = entry.path.as_slice();
    let drafted = repo.draft.file(&Area::Work, path);
    let on_disk =
        drafted.map_or_else(|| meta.as_ref().and_then(Mode::on_disk), |content| content.map(|content| content.mode));
    let Some(on_disk) = on_disk else { return Ok(Some(Difference::Missing)) };
    if on_disk == Mode::Tree {
        return Ok(match (file::work_entry(repo, path, None, Hashing::Only)?, entry.mode) {
            (Some(nested), _) => (nested.id != entry.id).then_some(Difference::Changed(Mode::Submodule)),
            (None, Mode::Submodule) => None,
            (None, _) => Some(Difference::Missing),
        });
    }
    let mode = file::recorded_mode(repo, on_disk, Some(entry.mode))?;
    let changed = Ok(Some(Difference::Changed(mode)));
    if mode != entry.mode || entry.flags.intent_to_add {
        return changed;
    }
    let stat = meta.filter(|_| drafted.is_none()).as_ref().map(Stat::of);
    match stat {
        Some(stat) if stat.matches(&entry.stat) && !index.is_racy(entry) => return Ok(None),
        // A size of zero is how Git marks an entry that must be looked at.
        Some(stat) if stat.size() != entry.stat.size() && entry.stat.size() != 0 => return changed,
        None if repo.draft.checked_out.get(&entry.path.0) == Some(&entry.id) => return Ok(None),
        _ => {}
    }
    let attributes = attributes::of(repo)?;
    let id = if convert::needed_filter(repo, &attributes, path)?.is_some() {
        // Without the filter, only an unchanged stat or identical bytes show the file to be clean.
        if stat.is_some_and(|stat| stat.matches(&entry.stat)) {
            return Ok(None);
        }
        repo.on_disk(&Area::Work, path, Hashing::Only)?.map(|content| content.id)
    } else {
        file::work_entry(repo, path, Some(entry.mode), Hashing::Only)?.map(|now| now.id)
    };
    // A file that was committed whole before its path became LFS's is no change while its bytes are the same.
    let is_whole = || -> Result<bool> {
        let size = repo.objects.header(entry.id)?.map(|(_, size)| size);
        Ok(size == meta.map(|meta| meta.size)
            && repo.on_disk(&Area::Work, path, Hashing::Only)?.is_some_and(|now| now.id == entry.id))
    };
    if id == Some(entry.id) || (drafted.is_none() && convert::is_lfs(repo, &attributes, path)? && is_whole()?) {
        Ok(stat.filter(|stat| !stat.matches(&entry.stat)).map(Difference::Touched))
    } else {
        changed
    }
}
