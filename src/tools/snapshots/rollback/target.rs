//! What a rollback may write in one repository: what the snapshot has, less what the cell planted. It only reads.

use bstr::ByteSlice;

use crate::base::{Bytes, Result};
use crate::git::assess::untrusted::prescribed::Prescription;
use crate::git::plan::{FileChange, IndexChange, RefChange};
use crate::git::repo::{Area, Content};
use crate::git::{Mode, Repo, attributes, worktree};
use crate::tools::snapshots::capture::{CONFIG, STASH_LIST, is_own_git_file};
use crate::tools::snapshots::history::{History, Opened};
use crate::tools::snapshots::picture::{Picture, above};
use crate::tools::snapshots::stored::{Item, Occasion, RunRecord, Snapshot};

pub struct Target<'a> {
    pub picture: Picture<'a>,
    pub start: Picture<'a>,
    record: &'a RunRecord,
    /// The repository's place in the cell's worktree.
    prefix: &'a Bytes,
    /// Only a start is the owner's own. Any other snapshot holds what the cell wrote.
    is_cells: bool,
    is_running: bool,
    is_obeyed: fn(&[u8]) -> bool,
}

fn lies_in(places: &[Bytes], path: &[u8]) -> bool {
    above(path).chain([path]).any(|start| places.iter().any(|place| place.0 == start))
}

impl<'a> Target<'a> {
    /// `None` if the snapshot, or the run's first, lacks the repository.
    pub fn of(
        history: &'a History,
        Opened { repo, at, prefix, .. }: &'a Opened,
        snapshot: &Snapshot,
        is_running: bool,
        is_obeyed: fn(&[u8]) -> bool,
    ) -> Result<Option<Self>> {
        let start = history.picture(repo, *at, history.start())?;
        let Some((start, picture)) = start.zip(history.picture(repo, *at, snapshot)?) else { return Ok(None) };
        let is_cells = snapshot.occasion != Occasion::Start;
        Ok(Some(Self { picture, start, record: &history.run.record, prefix, is_cells, is_running, is_obeyed }))
    }

    /// Why the path must stay as it is, though the cell changed it.
    pub fn objection(&self, path: &[u8], wanted: Item) -> Result<Option<&'static str>> {
        let (record, whole) = (self.record, cat!(self.prefix, path));
        // Replacing it would take the cell's read-only mount away.
        if record.protected.iter().any(|place| place.0 == whole) && self.is_running {
            return Ok(Some("it is protected for as long as the cell runs"));
        }
        let is_cells_own = matches!(wanted, Item::Saved(_)) && !wanted.is_like(self.start.item(path)?);
        if !self.is_cells || !is_cells_own {
            return Ok(None);
        }
        // The cell's end disarms these, and a snapshot from before that has them whole.
        let mut is_planted = lies_in(&record.reserved, &whole)
            || path.split_str("/").any(|name| name.eq_ignore_ascii_case(b".git") || (self.is_obeyed)(name));
        for folder in above(path) {
            let has = |name: &str| self.picture.item(&cat!(folder, "/", name)).map(|item| item != Item::Missing);
            is_planted |= has("HEAD")? && (has("commondir")? || (has("objects")? && has("refs")?));
        }
        Ok(is_planted.then_some("the cell wrote it, and Git or an agent would obey it"))
    }

    fn has_work_file(&self, FileChange { path, new, blob: source, .. }: &FileChange, after: &Repo) -> Result<bool> {
        let wanted = self.picture.item(path)?;
        let is_it = match (wanted, *new) {
            (Item::Missing, None) => true,
            (Item::Folder(permissions), Some(new)) => new.mode == Mode::Tree && new.permissions == Some(permissions),
            (Item::Saved(content), Some(new)) => new == content,
            (Item::Checkout(blob), Some(new)) if new == Content { id: new.id, ..blob } => {
                // What isn't true of `source` has been dropped by now.
                new.id == blob.id
                    || source.is_some_and(|source| source.0 == blob.id)
                    || worktree::to_worktree(after, &*attributes::of(after)?, path, after.objects.blob(blob.id)?)?
                        == after.objects.blob(new.id)?
            }
            _ => false,
        };
        Ok(is_it && self.objection(path, wanted)?.is_none())
    }

    fn has_git_file(&self, FileChange { path, new, .. }: &FileChange) -> bool {
        let is_in_snapshots = path.split_str("/").any(is_own_git_file)
            || [CONFIG, STASH_LIST, "info/sparse-checkout"].iter().any(|name| path.0 == *name)
            || path.starts_with(b"worktrees/");
        is_in_snapshots && *new == self.picture.git_files.get(path).copied()
    }
}

impl Prescription for Target<'_> {
    fn has_ref(&self, change: &RefChange) -> bool {
        change.new.as_ref() == self.picture.refs.get(&change.name)
    }

    fn has_entries(&self, change: &IndexChange) -> Result<bool> {
        Ok(change.new == self.picture.entries(&change.path)?)
    }

    fn has_file(&self, file: &FileChange, after: &Repo) -> Result<bool> {
        match file.area {
            _ if file.config != (file.area == Area::Git && file.path.0 == CONFIG) => Ok(false),
            Area::Work => self.has_work_file(file, after),
            Area::Git => Ok(self.has_git_file(file)),
            Area::Folder(_) => Ok(false),
        }
    }
}
