//! Collects the objects that some commits add to history.

use std::collections::{BTreeSet, HashMap};

use super::tree::{MAX_DEPTH, StoredTree};
use super::{Kind, Mode, Objects};
use crate::base::Result;
use crate::git::ObjectId;

/// A tree that turns up beside more different bases than this is gathered whole, which bounds the work.
const MAX_REVISITS: usize = 8;

/// For each tree that one walk has met more than once, the bases that it was compared with from the second time on.
#[derive(Default)]
pub struct Revisits(HashMap<ObjectId, Vec<Vec<ObjectId>>>);

impl Revisits {
    /// The bases to compare `tree` with this time, unless that would add nothing.
    fn again<'a>(&mut self, tree: ObjectId, bases: &'a [ObjectId]) -> Option<&'a [ObjectId]> {
        let earlier = self.0.entry(tree).or_default();
        if earlier.iter().any(|known| known.is_empty() || known == bases) {
            return None;
        }
        let bases = if earlier.len() < MAX_REVISITS { bases } else { &[] };
        earlier.push(bases.into());
        Some(bases)
    }
}

impl Objects {
    /// Adds the tags, trees and blobs that `roots` name to `found`, and gives the commits that they lead to.
    pub fn gather_roots(
        &self,
        roots: impl IntoIterator<Item = ObjectId>,
        found: &mut BTreeSet<ObjectId>,
    ) -> Result<Vec<ObjectId>> {
        let (mut pending, mut commits) = (Vec::from_iter(roots), Vec::new());
        let mut revisits = Revisits::default();
        while let Some(id) = pending.pop() {
            match self.header(id)? {
                Some((Kind::Commit, _)) => commits.push(id),
                Some((Kind::Tree, _)) => self.gather_tree(id, &[], 0, found, &mut revisits)?,
                Some((Kind::Blob, _)) => _ = found.insert(id),
                Some((Kind::Tag, _)) if found.insert(id) => {
                    pending.push(gix_object::TagRefIter::from_bytes(&self.read(id)?.1, self.hash).target_id()?)
                }
                _ => {}
            }
        }
        Ok(commits)
    }

    /// Adds what `tree` has that none of `bases` has in the same place.
    pub fn gather_tree(
        &self,
        tree: ObjectId,
        bases: &[ObjectId],
        depth: usize,
        found: &mut BTreeSet<ObjectId>,
        revisits: &mut Revisits,
    ) -> Result {
        if bases.contains(&tree) {
            return Ok(());
        }
        // What it shared with its bases the last time, it may bring anew this time.
        let bases = if found.insert(tree) { Some(bases) } else { revisits.again(tree, bases) };
        let Some(bases) = bases.filter(|_| !self.is_left_out(tree)) else { return Ok(()) };
        if depth > MAX_DEPTH {
            return Err(fatal!("tree {tree} nests more than {MAX_DEPTH} folders deep"));
        }
        let known = bases.iter().filter(|base| !self.is_left_out(**base));
        let known = known.map(|base| self.stored_tree(*base)).collect::<Result<Vec<_>>>()?;
        let known = known.iter().map(StoredTree::entries).collect::<Result<Vec<_>>>()?;
        let mut in_place = Vec::new();
        for (at, entry) in self.stored_tree(tree)?.entries()?.into_iter().enumerate() {
            if known.iter().any(|base| base.get(at) == Some(&entry)) {
                continue;
            }
            let earlier =
                known.iter().filter_map(|base| base.get(base.binary_search_by(|other| other.order(&entry)).ok()?));
            in_place.clear();
            // A submodule's id says nothing of the objects here.
            in_place.extend(earlier.filter(|was| was.mode != Mode::Submodule).map(|was| was.id));
            match entry.mode {
                Mode::Tree => self.gather_tree(entry.id, &in_place, depth + 1, found, revisits)?,
                mode if mode.is_blob() && !in_place.contains(&entry.id) => _ = found.insert(entry.id),
                _ => {}
            }
        }
        Ok(())
    }
}
