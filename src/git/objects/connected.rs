//! Which objects a plan brings, and what an object names. It only reads.

use super::{Kind, Mode, Objects};
use crate::base::Result;
use crate::git::ObjectId;

impl Objects {
    /// Whether the plan brings the object to the repository.
    pub fn brings(&self, id: ObjectId) -> bool {
        self.spool.publishes(id) || self.pack_with(id).is_some()
    }

    /// Whether the repository has the object once the plan is applied. Bytes that are only held for a file don't count.
    pub fn will_have(&self, id: ObjectId) -> bool {
        id == self.empty_tree() || self.brings(id) || self.is_stored(id)
    }

    /// The objects that this one names.
    pub fn referents(&self, id: ObjectId, kind: Kind) -> Result<Vec<ObjectId>> {
        Ok(match kind {
            Kind::Blob => Vec::new(),
            Kind::Tag => vec![gix_object::TagRefIter::from_bytes(&self.read(id)?.1, self.hash).target_id()?],
            Kind::Tree => {
                let tree = self.stored_tree(id)?;
                let entries = tree.entries()?.into_iter();
                entries.filter(|entry| entry.mode != Mode::Submodule).map(|entry| entry.id).collect()
            }
            Kind::Commit => {
                let commit = self.commit(id)?;
                [commit.parents, vec![commit.tree]].concat()
            }
        })
    }

    /// The commits that `ids` are or point to.
    pub fn commits_among(&self, ids: impl IntoIterator<Item = ObjectId>) -> Result<Vec<ObjectId>> {
        ids.into_iter().filter_map(|id| self.peel(id, Some(Kind::Commit)).transpose()).collect()
    }
}
