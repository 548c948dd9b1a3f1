//! One path's difference: its old and new side, and how the two are related.

use bstr::BString;

use crate::base::bytes::of_path;
use crate::base::{Context, Result};
use crate::git::objects::Kind;
use crate::git::{Mode, ObjectId, Repo, paths, worktree};
use crate::sys::split_path;

/// The score of identical files.
pub const FULL_SCORE: u32 = 60_000;

/// Whether Git takes content for binary.
pub fn is_binary(data: &[u8]) -> bool {
    data[..data.len().min(8000)].contains(&0)
}

/// Where a side's content is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Stored,
    Worktree,
    /// A submodule with changes of its own.
    DirtySubmodule,
    /// Anywhere in the file system, for `--no-index`.
    Outside,
    /// Already read, because it can be read only once.
    Memory(BString),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Side {
    pub path: BString,
    pub mode: Mode,
    /// Null for content that isn't stored, until something needs it.
    pub id: ObjectId,
    pub place: Place,
}

impl Side {
    pub fn new(path: impl Into<BString>, mode: Mode, id: ObjectId) -> Self {
        Self { path: path.into(), mode, id, place: Place::Stored }
    }

    /// For a submodule, the line that stands for it in a patch.
    pub fn content(&self, repo: &Repo) -> Result<Vec<u8>> {
        match &self.place {
            place if self.mode == Mode::Submodule => {
                let dirty = if *place == Place::DirtySubmodule { "-dirty" } else { "" };
                Ok(format!("Subproject commit {}{dirty}\n", self.id_of(repo, b"")?).into())
            }
            Place::Stored | Place::DirtySubmodule => repo.objects.blob(self.id),
            Place::Worktree => Ok(worktree::work_blob(repo, &self.path)?.unwrap_or_default()),
            Place::Memory(data) => Ok(data.to_vec()),
            Place::Outside => {
                let path = repo.call.path(&self.path);
                let failure = || format!("cannot read '{}'", self.path);
                if self.mode == Mode::Link {
                    return Ok(of_path(&path.read_link().context(failure)?).to_vec());
                }
                worktree::to_git(repo, &self.attribute_path(repo), std::fs::read(path).context(failure)?, false)
            }
        }
    }

    /// The path to look its attributes up by. For a file outside the worktree, only its name counts.
    pub(super) fn attribute_path(&self, repo: &Repo) -> BString {
        match self.place {
            Place::Outside | Place::Memory(_) => {
                paths::normalize(repo, &self.path).unwrap_or_else(|_| split_path(&self.path).1.into())
            }
            _ => self.path.clone(),
        }
    }

    /// Its id, given its content.
    pub(super) fn id_of(&self, repo: &Repo, content: &[u8]) -> Result<ObjectId> {
        match &self.place {
            _ if !self.id.is_null() => Ok(self.id),
            Place::Memory(_) => Ok(self.id),
            _ if self.mode != Mode::Submodule => repo.objects.id_of(Kind::Blob, content),
            _ => Ok(repo
                .nested(&self.path)?
                .map(|inner| inner.head())
                .transpose()?
                .and_then(|head| head.id)
                .unwrap_or(self.id)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Relation {
    SamePath,
    /// With a score out of [`FULL_SCORE`].
    Renamed(u32),
    Copied(u32),
    /// At the same path, with this share of the old content gone.
    Rewritten(u32),
    /// The path is in conflict, and may have neither side.
    Unmerged(BString),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub old: Option<Side>,
    pub new: Option<Side>,
    pub relation: Relation,
}

impl Change {
    pub fn new(old: Option<Side>, new: Option<Side>) -> Self {
        Self { old, new, relation: Relation::SamePath }
    }

    /// The new path, or for a deletion the old one.
    pub fn path(&self) -> &[u8] {
        match (&self.relation, self.new.as_ref().or(self.old.as_ref())) {
            (Relation::Unmerged(path), _) => path,
            (_, side) => side.map_or(b"", |side| &side.path),
        }
    }

    /// The old path, or for an addition the new one.
    pub fn old_path(&self) -> &[u8] {
        self.old.as_ref().map_or(self.path(), |side| &side.path)
    }

    /// The old and new path in lists, where `--no-index` has a name for a missing side.
    pub(super) fn listed_paths(&self) -> [&[u8]; 2] {
        let outside =
            self.sides().into_iter().flatten().any(|side| matches!(side.place, Place::Outside | Place::Memory(_)));
        self.sides().map(|side| side.map_or(if outside { b"/dev/null" } else { self.path() }, |side| &side.path))
    }

    /// Its letter in `--name-status`.
    pub fn letter(&self) -> u8 {
        match (&self.relation, &self.old, &self.new) {
            (Relation::Unmerged(_), ..) => b'U',
            (Relation::Renamed(_), ..) => b'R',
            (Relation::Copied(_), ..) => b'C',
            (_, None, _) => b'A',
            (_, _, None) => b'D',
            (_, Some(old), Some(new)) if !old.mode.same_type(new.mode) => b'T',
            _ => b'M',
        }
    }

    /// In percent, for a rename or copy.
    pub fn similarity(&self) -> Option<u32> {
        match self.relation {
            Relation::Renamed(score) | Relation::Copied(score) => Some(score * 100 / FULL_SCORE),
            Relation::SamePath | Relation::Rewritten(_) | Relation::Unmerged(_) => None,
        }
    }

    /// In percent, for a rewrite.
    pub(super) fn dissimilarity(&self) -> Option<u32> {
        match self.relation {
            Relation::Rewritten(score) => Some(score * 100 / FULL_SCORE),
            _ => None,
        }
    }

    pub fn is_unmerged(&self) -> bool {
        matches!(self.relation, Relation::Unmerged(_))
    }

    pub(super) fn sides(&self) -> [Option<&Side>; 2] {
        [self.old.as_ref(), self.new.as_ref()]
    }

    pub(super) fn modes(&self) -> [Option<Mode>; 2] {
        self.sides().map(|side| side.map(|side| side.mode))
    }

    /// Whether it is a folder, which has no content to show.
    pub(super) fn is_tree(&self) -> bool {
        self.modes().contains(&Some(Mode::Tree))
    }

    pub(super) fn keeps_id(&self) -> bool {
        matches!(self.sides(), [Some(old), Some(new)] if old.id == new.id && !old.id.is_null())
    }

    /// Whether the content is known to be the same without reading it.
    pub(super) fn keeps_content(&self) -> bool {
        self.keeps_id() && self.sides().into_iter().flatten().all(|side| side.place != Place::DirtySubmodule)
    }

    /// Such a pair is only ever listed as a source for copies.
    pub(super) fn is_unchanged(&self) -> bool {
        self.relation == Relation::SamePath && self.keeps_content() && self.modes()[0] == self.modes()[1]
    }

    pub(super) fn contents(&self, repo: &Repo) -> Result<[Vec<u8>; 2]> {
        let [old, new] = self.sides().map(|side| side.map_or(Ok(Vec::new()), |side| side.content(repo)));
        Ok([old?, new?])
    }
}

/// The blobs that a patch of `changes` would read from the repository.
pub fn stored_blobs(changes: &[Change]) -> impl Iterator<Item = ObjectId> {
    let sides = changes.iter().flat_map(|change| [&change.old, &change.new]).flatten();
    sides.filter(|side| side.place == Place::Stored && side.mode.is_blob()).map(|side| side.id)
}
