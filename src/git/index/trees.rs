//! Turns the index into trees, and keeps Git's cache of them either valid or marked invalid.

use bstr::ByteSlice;

use super::{Entry, Index, TreeCache};
use crate::base::Result;
use crate::git::objects::tree::{self, TreeEntry};
use crate::git::objects::{Kind, Objects};
use crate::git::{Mode, ObjectId};

pub(super) fn invalidate(mut node: Option<&mut TreeCache>, path: &[u8]) {
    for name in path.split_str("/") {
        let Some(current) = node else { return };
        current.num_entries = None;
        node = current.children.iter_mut().find(|child| child.name.as_slice() == name);
    }
}

/// `entries` all lie in the folder whose path takes up `skip` bytes.
fn build(
    objects: &Objects,
    entries: &[Entry],
    skip: usize,
    cached: Option<&TreeCache>,
    write: bool,
) -> Result<TreeCache> {
    if let Some(valid) =
        cached.filter(|node| node.num_entries == Some(entries.len() as u32) && (!write || objects.has(node.id)))
    {
        return Ok(valid.clone());
    }
    let (mut rest, mut listing, mut children, mut whole) = (entries, Vec::new(), Vec::new(), true);
    while let Some(first) = rest.first() {
        let Some((name, _)) = first.path[skip..].split_once_str("/") else {
            let counts = first.stage == 0 && !first.flags.intent_to_add;
            listing.extend(counts.then(|| TreeEntry {
                name: first.path[skip..].into(),
                mode: first.mode,
                id: first.id,
            }));
            whole &= counts;
            rest = &rest[1..];
            continue;
        };
        let folder = &first.path[..skip + name.len() + 1];
        tree::check_depth(folder)?;
        let inside;
        (inside, rest) = rest.split_at(super::leading(rest, folder).len());
        let known = cached.and_then(|node| node.children.iter().find(|child| child.name.as_slice() == name));
        let child = TreeCache { name: name.into(), ..build(objects, inside, folder.len(), known, write)? };
        whole &= child.num_entries.is_some();
        listing.extend((child.id != objects.empty_tree()).then(|| TreeEntry {
            name: name.into(),
            mode: Mode::Tree,
            id: child.id,
        }));
        children.push(child);
    }
    children.sort_by(|one, other| (one.name.len(), &one.name).cmp(&(other.name.len(), &other.name)));
    let data = tree::encode(&listing);
    let id = if write { objects.write(Kind::Tree, &data)? } else { objects.id_of(Kind::Tree, &data)? };
    // Git trusts a valid node to name a tree that exists.
    let valid = whole && (write || objects.is_stored(id));
    Ok(TreeCache { name: Default::default(), id, num_entries: valid.then_some(entries.len() as u32), children })
}

impl Index {
    /// Adds the index's trees to the plan, and gives the top one.
    pub fn write_tree(&self, objects: &Objects) -> Result<ObjectId> {
        if let Some(entry) = self.entries().iter().find(|entry| entry.stage != 0) {
            return Err(fatal!("'{}' is unmerged, so the index is not a tree", entry.path)
                .hint("resolve it, then `git add` it"));
        }
        Ok(build(objects, self.entries(), 0, self.trees.as_ref(), true)?.id)
    }

    /// Marks as valid each folder whose tree the repository has by now.
    pub fn repair_tree_cache(&mut self, objects: &Objects) -> Result {
        self.trees = Some(build(objects, self.entries(), 0, self.trees.as_ref(), false)?);
        Ok(())
    }

    /// The tree that `folder` is known to equal. The empty path is the top.
    pub fn cached_tree(&self, folder: &[u8]) -> Option<ObjectId> {
        let mut node = self.trees.as_ref()?;
        for name in folder.split_str("/").filter(|name| !name.is_empty()) {
            node = node.children.iter().find(|child| child.name.as_slice() == name)?;
        }
        node.num_entries.map(|_| node.id)
    }
}
