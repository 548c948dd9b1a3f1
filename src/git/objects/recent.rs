//! The commits and trees that were read last. A walk reads each twice in a row, once as a parent, and each step of a
//! short command reads the same few again.

use std::sync::Mutex;

use super::Kind;
use crate::base::locked;
use crate::git::ObjectId;

const MAX_BYTES: usize = 16 << 10;

struct Slot {
    id: ObjectId,
    kind: Kind,
    data: Vec<u8>,
}

/// An object's place is its id's first byte.
pub struct Recent([Mutex<Option<Slot>>; 256]);

impl Default for Recent {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }
}

impl Recent {
    fn slot(&self, id: ObjectId) -> &Mutex<Option<Slot>> {
        &self.0[usize::from(id.first_byte())]
    }

    pub fn find_into(&self, id: ObjectId, data: &mut Vec<u8>) -> Option<Kind> {
        let slot = locked(self.slot(id));
        let known = slot.as_ref().filter(|known| known.id == id)?;
        known.data.clone_into(data);
        Some(known.kind)
    }

    pub fn note(&self, id: ObjectId, kind: Kind, data: &[u8]) {
        if kind != Kind::Blob && data.len() <= MAX_BYTES {
            *locked(self.slot(id)) = Some(Slot { id, kind, data: data.into() });
        }
    }
}
