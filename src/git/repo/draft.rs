//! A planner's changes, before they become a plan.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::Target;
use crate::base::Bytes;
use crate::git::objects::{Id, Pointer, as_hex};
use crate::git::{Mode, ObjectId};

/// The folder that a planned file's path starts from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    Work,
    /// Any other folder, by its absolute path: a new linked worktree, or the user's home.
    Folder(Bytes),
    /// The shared Git folder.
    Git,
}

/// The exact bytes of a file or link, named as a blob; or a folder, whose id is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    pub mode: Mode,
    #[serde(with = "as_hex")]
    pub id: ObjectId,
    /// Those of a file or folder that exists, to put it back as it was. A new one follows the umask.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions: Option<u32>,
}

impl Content {
    pub fn new(mode: Mode, id: ObjectId) -> Self {
        Self { mode, id, permissions: None }
    }

    pub fn same(one: Option<Self>, other: Option<Self>) -> bool {
        one.map(|one| (one.mode, one.id)) == other.map(|other| (other.mode, other.id))
    }

    /// Whether both have permissions, and those differ.
    pub fn differ_in_permissions(one: Option<Self>, other: Option<Self>) -> bool {
        let [one, other] = [one, other].map(|content| content.and_then(|content| content.permissions));
        one.zip(other).is_some_and(|(one, other)| one != other)
    }
}

/// In each map, `None` is a deletion.
#[derive(Clone, Default)]
pub struct Draft {
    pub refs: BTreeMap<BString, Option<Target>>,
    pub files: BTreeMap<Area, BTreeMap<BString, Option<Content>>>,
    /// For a worktree file written from a blob, that blob. It differs where line ends were converted.
    pub checked_out: BTreeMap<BString, ObjectId>,
    /// New lines for reflogs, by their path in the Git folder.
    pub appended: BTreeMap<BString, Appended>,
    /// New LFS objects. Like those of the spool, they outlast a rewind.
    pub lfs: Arc<Mutex<BTreeMap<Pointer, Large>>>,
}

/// A text that only grows. A draft is copied before each commit of a series, so copies share all but the end.
#[derive(Clone, Default)]
pub struct Appended {
    start: Vec<Arc<[u8]>>,
    end: Vec<u8>,
}

impl Appended {
    const PIECE_BYTES: usize = 16 << 10;

    pub fn push(&mut self, text: &[u8]) {
        self.end.extend_from_slice(text);
        if self.end.len() >= Self::PIECE_BYTES {
            self.start.push(std::mem::take(&mut self.end).into());
        }
    }

    pub fn text(&self) -> Vec<u8> {
        [self.start.concat().as_slice(), &self.end].concat()
    }
}

impl Draft {
    /// `None` if the draft leaves the path alone.
    pub fn file(&self, area: &Area, path: &[u8]) -> Option<Option<Content>> {
        self.files.get(area)?.get(bstr::BStr::new(path)).copied()
    }

    pub fn files_below<'a>(
        &'a self,
        area: &Area,
        start: &'a [u8],
    ) -> impl Iterator<Item = (&'a BString, Option<Content>)> + use<'a> {
        let files = self.files.get(area).into_iter().flat_map(move |files| files.range(BString::from(start)..));
        files.take_while(move |(path, _)| path.starts_with(start)).map(|(path, content)| (path, *content))
    }
}

/// An object that a plan adds to the LFS store. Like a Git object, it stays when the plan is undone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Large {
    pub pointer: Pointer,
    /// Its bytes, as a blob of the plan's spool.
    pub content: Id,
    /// A path that has it, if one is known.
    pub path: Bytes,
    /// The remote that it was downloaded from.
    pub remote: Option<Bytes>,
}
