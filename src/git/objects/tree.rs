//! Trees, read and written.

use std::cmp::Ordering;
use std::io::Write;

use bstr::{BStr, BString, ByteSlice};

use super::expansion::Expansion;
use super::{Kind, Mode, Objects, corrupt};
use crate::base::{Error, Result};
use crate::git::ObjectId;

/// Bounds recursion over trees and folders.
pub const MAX_DEPTH: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeEntry<Name = BString> {
    /// A name, or from [`Objects::flatten`] a whole path.
    pub name: Name,
    pub mode: Mode,
    pub id: ObjectId,
}

impl<Name: AsRef<[u8]>> TreeEntry<Name> {
    /// Git's order, in which a tree's name ends in a slash.
    pub fn order(&self, other: &Self) -> Ordering {
        let (name, others) = (self.name.as_ref(), other.name.as_ref());
        let shared = name.len().min(others.len());
        let slash = |entry: &Self| (entry.mode == Mode::Tree).then_some(&b'/');
        let by_rest = || name[shared..].iter().chain(slash(self)).cmp(others[shared..].iter().chain(slash(other)));
        name[..shared].cmp(&others[..shared]).then_with(by_rest)
    }
}

/// A tree as it is stored. A walk that passes over most entries reads them from here, without a copy of each name.
pub struct StoredTree {
    pub id: ObjectId,
    data: Vec<u8>,
}

impl StoredTree {
    pub fn entries(&self) -> Result<Vec<TreeEntry<&BStr>>> {
        let mut entries = Vec::with_capacity(self.data.len() / 32);
        for entry in gix_object::TreeRefIter::from_bytes(&self.data, self.id.kind()) {
            let entry = entry.map_err(|why| corrupt(self.id, Error::from(why)))?;
            let mode = Mode::from_bits(entry.mode.value().into())
                .ok_or_else(|| corrupt(self.id, "an entry has an unknown mode"))?;
            entries.push(TreeEntry { name: entry.filename, mode, id: entry.oid.to_owned() });
        }
        Ok(entries)
    }
}

/// Refuses a path that nests deeper than [`MAX_DEPTH`].
pub fn check_depth(path: &[u8]) -> Result {
    if path.len() > MAX_DEPTH && path.find_iter("/").count() > MAX_DEPTH {
        return Err(fatal!("'{}' nests more than {MAX_DEPTH} folders deep", path.as_bstr()));
    }
    Ok(())
}

/// `entries` must be in Git's order.
pub fn encode(entries: &[TreeEntry]) -> Vec<u8> {
    let mut data = Vec::new();
    for entry in entries {
        let _ = write!(data, "{:o} ", entry.mode.bits());
        [&entry.name, &b"\0"[..], entry.id.as_slice()].into_iter().for_each(|part| data.extend_from_slice(part));
    }
    data
}

impl Objects {
    pub fn stored_tree(&self, id: ObjectId) -> Result<StoredTree> {
        Ok(StoredTree { id, data: self.read_as(Kind::Tree, id)? })
    }

    pub fn tree(&self, id: ObjectId) -> Result<Vec<TreeEntry>> {
        let owned = |TreeEntry { name, mode, id }: TreeEntry<&BStr>| TreeEntry { name: name.to_owned(), mode, id };
        Ok(self.stored_tree(id)?.entries()?.into_iter().map(owned).collect())
    }

    /// What is at `path` below `tree`. The empty path is the tree itself.
    pub fn lookup(&self, tree: ObjectId, path: &[u8]) -> Result<Option<(Mode, ObjectId)>> {
        let mut found = Some((Mode::Tree, tree));
        for name in path.split_str("/").filter(|name| !name.is_empty()) {
            let Some((Mode::Tree, tree)) = found else { return Ok(None) };
            let tree = self.stored_tree(tree)?;
            found = tree.entries()?.into_iter().find(|entry| entry.name == name).map(|entry| (entry.mode, entry.id));
        }
        Ok(found)
    }

    /// Every entry but the trees, with whole paths, in the index's order.
    pub fn flatten(&self, tree: ObjectId) -> Result<Vec<TreeEntry>> {
        let (mut files, mut expansion) = (Vec::new(), Expansion::of(self, &[tree]));
        let mut pending = vec![TreeEntry { name: BString::default(), mode: Mode::Tree, id: tree }];
        while let Some(entry) = pending.pop() {
            if entry.mode != Mode::Tree {
                files.push(entry);
                continue;
            }
            check_depth(&entry.name)?;
            let slash = if entry.name.is_empty() { "" } else { "/" };
            for child in expansion.enter(entry.id, &entry.name)?.into_iter().rev() {
                if child.name.is_empty() || child.name.contains(&b'/') {
                    return Err(corrupt(entry.id, format!("'{}' is not a file name", child.name)));
                }
                pending.push(TreeEntry { name: cat!(entry.name, slash, child.name), ..child });
            }
        }
        Ok(files)
    }
}
