//! The commits and trees that were read last. A walk reads each twice, first as a parent or as the older version, and each
//! step of a short command reads the same few again.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::Kind;
use crate::base::locked;
use crate::git::ObjectId;

const MAX_OBJECT_BYTES: usize = 16 << 10;
/// There are 256 shelves, so all of them hold 8 MiB at most.
const MAX_SHELF_BYTES: usize = 32 << 10;
const MAX_SHELF_OBJECTS: usize = 16;

struct Slot {
    id: ObjectId,
    kind: Kind,
    data: Vec<u8>,
}

/// An object's shelf is its id's first byte. The newest on each comes first.
pub struct Recent([Mutex<VecDeque<Slot>>; 256]);

impl Default for Recent {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }
}

impl Recent {
    fn shelf(&self, id: ObjectId) -> &Mutex<VecDeque<Slot>> {
        &self.0[usize::from(id.first_byte())]
    }

    pub fn find_into(&self, id: ObjectId, data: &mut Vec<u8>) -> Option<Kind> {
        let shelf = locked(self.shelf(id));
        let known = shelf.iter().find(|known| known.id == id)?;
        known.data.clone_into(data);
        Some(known.kind)
    }

    pub fn takes(kind: Kind, data: &[u8]) -> bool {
        kind != Kind::Blob && data.len() <= MAX_OBJECT_BYTES
    }

    pub fn note(&self, id: ObjectId, kind: Kind, data: &[u8]) {
        if !Self::takes(kind, data) {
            return;
        }
        let mut shelf = locked(self.shelf(id));
        shelf.truncate(MAX_SHELF_OBJECTS - 1);
        shelf.push_front(Slot { id, kind, data: data.into() });
        while shelf.iter().map(|slot| slot.data.len()).sum::<usize>() > MAX_SHELF_BYTES {
            shelf.pop_back();
        }
    }
}
