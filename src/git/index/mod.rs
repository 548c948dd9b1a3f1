//! The index, in memory.

mod checksum;
mod entries;
mod file;
mod last;
mod sparse;
mod trees;
mod write;

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use gix_index::extension::Tree as TreeCache;
use serde::{Deserialize, Serialize};

use super::objects::{Objects, as_hex};
use super::{Mode, ObjectId};
use crate::base::{Bytes, Result};
use crate::sys::Meta;
use entries::{Edits, Entries};
pub use entries::{from, leading};
pub use last::remember_the_last;

/// Cached `lstat` data, in the index's order: ctime and mtime with their nanoseconds, device, inode,
/// user, group and size. All zero means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat(pub [u32; 9]);

impl Stat {
    pub fn of(meta: &Meta) -> Self {
        let Meta { changed, modified, .. } = *meta;
        let times = [changed.0 as u32, changed.1, modified.0 as u32, modified.1];
        Self([
            times[0],
            times[1],
            times[2],
            times[3],
            meta.device as u32,
            meta.inode as u32,
            meta.uid,
            meta.gid,
            meta.size as u32,
        ])
    }

    /// Leaves out the device and owner, which differ inside a namespace and across reboots.
    pub fn matches(&self, other: &Self) -> bool {
        self.0[..4] == other.0[..4] && self.0[5] == other.0[5] && self.size() == other.size()
    }

    pub fn modified(&self) -> u32 {
        self.0[2]
    }

    pub fn size(&self) -> u32 {
        self.0[8]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub assume_unchanged: bool,
    pub skip_worktree: bool,
    pub intent_to_add: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub path: Bytes,
    /// 0, or in a conflict 1 (base), 2 (ours) or 3 (theirs).
    pub stage: u8,
    pub mode: Mode,
    #[serde(with = "as_hex")]
    pub id: ObjectId,
    pub flags: Flags,
    pub stat: Stat,
}

/// Stat data is only a cache, so it takes no part in equality.
impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.stage, self.mode, self.flags) == (other.id, other.stage, other.mode, other.flags)
            && self.path == other.path
    }
}

impl Entry {
    pub fn new(path: impl Into<BString>, mode: Mode, id: ObjectId) -> Self {
        Self { path: Bytes(path.into()), stage: 0, mode, id, flags: Flags::default(), stat: Stat::default() }
    }

    /// Whether its file is compared with it: not in a conflict, and not if a flag vouches for the file.
    pub fn is_watched(&self) -> bool {
        self.stage == 0 && !self.flags.assume_unchanged && !self.flags.skip_worktree
    }
}

/// Entries sorted by path and stage. A clone shares them until it is changed.
#[derive(Clone, Default)]
pub struct Index {
    entries: Entries,
    /// When the file was written, in seconds and nanoseconds. An entry modified since then may be stale unseen.
    written: (u32, u32),
    /// Identifies the file that was read, to tell whether it is still the one on disk.
    source: Option<Meta>,
    trees: Option<TreeCache>,
    /// The file had folders as entries.
    is_sparse: bool,
    /// The stages of conflicts that have been resolved, with which `checkout -m` brings them back.
    pub resolved: BTreeMap<BString, Vec<Entry>>,
}

fn time_of(file: &Meta) -> (u32, u32) {
    (file.modified.0 as u32, file.modified.1)
}

impl Index {
    /// An index that holds exactly `tree`, with no stat data.
    pub fn from_tree(objects: &Objects, tree: ObjectId) -> Result<Self> {
        let entries: Vec<Entry> =
            objects.flatten(tree)?.into_iter().map(|file| Entry::new(file.name, file.mode, file.id)).collect();
        let index = Self { entries: entries.into(), ..Self::default() };
        let clash = index.entries().iter().find(|entry| index.has_below(&entry.path));
        match index.entries().windows(2).find(|pair| pair[0].path >= pair[1].path).map(|pair| &pair[1]).or(clash) {
            Some(entry) => Err(fatal!("tree {tree} is malformed: '{}' is in it twice or out of order", entry.path)),
            None => Ok(index),
        }
    }

    /// Some of the entries of the index in `file`, for reading only.
    pub fn excerpt(entries: Vec<Entry>, file: &Meta) -> Self {
        Self { entries: entries.into(), written: time_of(file), ..Self::default() }
    }

    pub fn entries(&self) -> &[Entry] {
        self.entries.all()
    }

    /// The entries of each path: one, or the stages of a conflict.
    pub fn paths(&self) -> impl Iterator<Item = &[Entry]> {
        self.entries().chunk_by(|one, other| one.path == other.path)
    }

    /// The entries whose paths begin with `start`.
    pub fn starting_with(&self, start: &[u8]) -> &[Entry] {
        self.entries.starting_with(start)
    }

    /// Every stage of one path.
    pub fn stages(&self, path: &[u8]) -> &[Entry] {
        self.entries.stages(path)
    }

    /// The entry at stage 0.
    pub fn get(&self, path: &[u8]) -> Option<&Entry> {
        self.stages(path).first().filter(|entry| entry.stage == 0)
    }

    /// Whether `folder` holds anything that is tracked.
    pub fn has_below(&self, folder: &[u8]) -> bool {
        !self.starting_with(&cat!(folder, "/")).is_empty()
    }

    pub fn has_conflicts(&self) -> bool {
        self.entries().iter().any(|entry| entry.stage != 0)
    }

    /// Whether the file could have changed in the same tick of the file system's clock as its stat data was taken.
    pub fn is_racy(&self, entry: &Entry) -> bool {
        (entry.stat.0[2], entry.stat.0[3]) >= self.written
    }

    /// The same for real Git, which as it is usually built looks at whole seconds.
    pub fn is_racy_to_git(&self, entry: &Entry) -> bool {
        entry.stat.modified() >= self.written.0
    }

    /// Gives each path exactly these entries; none removes it.
    pub fn replace(&mut self, edits: impl IntoIterator<Item = (BString, Vec<Entry>)>) {
        let mut edits: Edits = edits.into_iter().collect();
        for (path, new) in &mut edits {
            new.sort_by_key(|entry| entry.stage);
            let old = self.stages(path);
            if old == new.as_slice() {
                continue;
            }
            if new.iter().any(|entry| entry.stage != 0) {
                self.resolved.remove(path);
            } else if old.iter().any(|entry| entry.stage != 0) {
                self.resolved.insert(path.clone(), old.to_vec());
            }
            trees::invalidate(self.trees.as_mut(), path);
        }
        self.entries.edit(edits);
    }

    /// Stages entries, dropping conflicts at their paths and any file or folder in their way.
    pub fn add(&mut self, entries: impl IntoIterator<Item = Entry>) {
        let mut edits = BTreeMap::new();
        for entry in entries {
            let above = entry.path.find_iter("/").flat_map(|slash| self.stages(&entry.path[..slash]));
            for blocking in above.chain(self.starting_with(&cat!(entry.path, "/"))) {
                edits.entry(blocking.path.0.clone()).or_insert_with(Vec::new);
            }
            edits.insert(entry.path.0.clone(), vec![entry]);
        }
        self.replace(edits);
    }

    pub fn remove(&mut self, paths: impl IntoIterator<Item = BString>) {
        self.replace(paths.into_iter().map(|path| (path, Vec::new())));
    }

    /// Records that the file at `path` was seen to match its entry.
    pub fn set_stat(&mut self, path: &[u8], stat: Stat) {
        let entry = self.get(path).map(|entry| Entry { stat, ..entry.clone() });
        self.entries.edit(entry.map(|entry| (path.into(), vec![entry])));
    }
}

/// As [`pair`], but it may leave out paths at which the two are the very same.
pub fn differing<'a>(old: &'a Index, new: &'a Index) -> Box<dyn Iterator<Item = (&'a [Entry], &'a [Entry])> + 'a> {
    let Some(paths) = old.entries.edited(&new.entries) else { return Box::new(pair(old, new)) };
    let pairs = paths.into_iter().map(|path| (old.stages(path), new.stages(path)));
    Box::new(pairs.filter(|(old, new)| !old.is_empty() || !new.is_empty()))
}

/// Walks two indexes side by side, giving each path's entries in both.
pub fn pair<'a>(old: &'a Index, new: &'a Index) -> impl Iterator<Item = (&'a [Entry], &'a [Entry])> {
    let (mut old, mut new) = (old.paths().peekable(), new.paths().peekable());
    std::iter::from_fn(move || {
        let order = match (old.peek(), new.peek()) {
            (Some(one), Some(other)) => one[0].path.cmp(&other[0].path),
            (Some(_), None) => std::cmp::Ordering::Less,
            (None, Some(_)) => std::cmp::Ordering::Greater,
            (None, None) => return None,
        };
        Some((old.next_if(|_| order.is_le()).unwrap_or_default(), new.next_if(|_| order.is_ge()).unwrap_or_default()))
    })
}
