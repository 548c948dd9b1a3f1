//! The object database, with a plan's new objects laid over it. Never writes to the repository.

mod commit;
mod connected;
pub mod expansion;
mod gather;
mod incoming;
mod lasting;
mod mode;
pub mod packed;
mod plumbing;
mod pointer;
mod promised;
mod recent;
mod spool;
pub mod tree;

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

pub use commit::Commit;
pub use gather::Revisits;
pub use gix_hash::Kind as HashKind;
pub use gix_object::Kind;
use gix_object::{Exists, Find, FindHeader};
use gix_odb::store::init::Slots;
pub use incoming::{Decoder, Incoming, Pack};
pub use lasting::remember_between_commands;
pub use mode::Mode;
pub use pointer::Pointer;
pub use promised::Promises;
use recent::Recent;
pub use spool::{Purpose, Spool};

use super::ObjectId;
pub use crate::base::locked;
use crate::base::{Context, Error, Halt, Result};

const PACK_CACHE_BYTES: usize = 64 << 20;
/// A read in a partial clone gains a pack with each fetch, and gitoxide has to make room for them beforehand.
const PARTIAL_PACK_SLOTS: usize = 8192;

/// An id that can be stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Id(#[serde(with = "as_hex")] pub ObjectId);

/// Stores an id as its hex digits: `#[serde(with = "as_hex")]`.
pub mod as_hex {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::ObjectId;

    pub fn serialize<S: Serializer>(id: &ObjectId, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(id)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectId, D::Error> {
        ObjectId::from_hex(String::deserialize(deserializer)?.as_bytes()).map_err(serde::de::Error::custom)
    }
}

/// Threads that read many objects each take a clone.
pub struct Objects {
    pub hash: HashKind,
    pub spool: Arc<Spool>,
    /// What the plan fetched.
    pub packs: Vec<Arc<Pack>>,
    /// Check each object against its id, for what a person is shown and what apply writes.
    pub checked: bool,
    /// From `refs/replace/`. Only reads have any.
    pub replacements: Arc<HashMap<ObjectId, ObjectId>>,
    /// Every long piece of planning reads objects, so this is where it stops once its cell has ended.
    pub halt: Halt,
    /// Only a partial clone has any.
    pub promises: Option<Arc<Promises>>,
    /// Of what is in the store.
    recent: Arc<Recent>,
    /// How many objects it has offered to [`lasting`] to keep.
    offered: Arc<AtomicUsize>,
    /// For `packs`.
    decoder: LazyLock<Mutex<Decoder>>,
    /// A repository that is yet to be made has none.
    store: Option<Mutex<gix_odb::Handle>>,
}

impl Clone for Objects {
    fn clone(&self) -> Self {
        let store = self.store.as_ref().map(|store| Mutex::new(locked(store).clone()));
        Self {
            spool: self.spool.clone(),
            packs: self.packs.clone(),
            replacements: self.replacements.clone(),
            halt: self.halt.clone(),
            promises: self.promises.clone(),
            recent: self.recent.clone(),
            offered: self.offered.clone(),
            decoder: LazyLock::default(),
            store,
            ..*self
        }
    }
}

fn corrupt(id: ObjectId, why: impl std::fmt::Display) -> Error {
    fatal!("object {id} is corrupt: {why}")
        .hint("`git fsck` with real Git lists the damage; restore the object from another clone")
}

fn without_relisting<T>(store: &mut gix_odb::Handle, look: impl FnOnce(&gix_odb::Handle) -> T) -> T {
    let usual = std::mem::replace(&mut store.refresh, gix_odb::store::RefreshMode::Never);
    let found = look(store);
    store.refresh = usual;
    found
}

impl Objects {
    pub fn open(folder: Option<&Path>, hash: HashKind) -> Result<Self> {
        Self::open_partial(folder, hash, None)
    }

    pub fn open_partial(folder: Option<&Path>, hash: HashKind, promises: Option<Promises>) -> Result<Self> {
        let open = |folder: &Path| {
            let mut options = gix_odb::store::init::Options { current_dir: Some("/".into()), ..Default::default() };
            if promises.is_some() {
                options.slots = Slots::AsNeededByDiskState { multiplier: 1.5, minimum: PARTIAL_PACK_SLOTS };
            }
            let handle = gix_odb::at_opts(folder, hash, [], options).context(|| "cannot open the object database")?;
            let cache = || Box::new(gix_pack::cache::lru::MemoryCappedHashmap::new(PACK_CACHE_BYTES)) as Box<_>;
            Ok::<_, Error>(Mutex::new(handle.with_pack_cache(cache)))
        };
        let store = folder.map(open).transpose()?;
        Ok(Self {
            hash,
            spool: Arc::default(),
            packs: Vec::new(),
            checked: false,
            replacements: Arc::default(),
            halt: Halt::default(),
            promises: promises.map(Arc::new),
            recent: Arc::default(),
            offered: Arc::default(),
            decoder: LazyLock::default(),
            store,
        })
    }

    /// gitoxide's handle on what is on disk, for abbreviations and counts.
    pub fn store(&self) -> Option<MutexGuard<'_, gix_odb::Handle>> {
        self.store.as_ref().map(locked)
    }

    pub fn null(&self) -> ObjectId {
        self.hash.null()
    }

    pub fn empty_tree(&self) -> ObjectId {
        ObjectId::empty_tree(self.hash)
    }

    pub fn id_of(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        Ok(gix_object::compute_hash(self.hash, kind, data)?)
    }

    /// The id of a blob of `size` bytes, which are also written to `copy`.
    pub fn id_of_stream(&self, size: u64, from: &mut dyn Read, copy: &mut dyn Write) -> Result<ObjectId> {
        let mut hashing = gix_hash::io::Write::new(copy, self.hash);
        hashing.hash.update(&gix_object::encode::loose_header(Kind::Blob, size));
        if io::copy(&mut from.take(size + 1), &mut hashing)? != size {
            return Err(fatal!("it changed while it was being read").hint("run the command again"));
        }
        Ok(hashing.hash.try_finalize()?)
    }

    /// Whether the repository itself has the object.
    pub fn is_stored(&self, id: ObjectId) -> bool {
        self.store().is_some_and(|store| store.exists(&id))
    }

    /// For sparing a write. It can miss an object that has just been packed, and so needn't list the packs again.
    pub fn is_known_to_be_stored(&self, id: ObjectId) -> bool {
        self.store().is_some_and(|mut store| without_relisting(&mut store, |store| store.exists(&id)))
    }

    /// Whether another stored object begins with the same `digits` as `id`.
    pub fn shares_digits(&self, id: ObjectId, digits: usize) -> Result<bool> {
        let (Some(mut store), prefix) = (self.store(), gix_hash::Prefix::new(&id, digits)?) else { return Ok(false) };
        // Otherwise each lookup lists the packs again, which is a third of the time of `log -p`.
        let found = without_relisting(&mut store, |store| store.lookup_prefix(prefix, None));
        Ok(found?.is_some_and(|found| found != Ok(id)))
    }

    pub fn has(&self, id: ObjectId) -> bool {
        id == self.empty_tree() || self.spool.header(id).is_some() || self.pack_with(id).is_some() || self.is_stored(id)
    }

    fn pack_with(&self, id: ObjectId) -> Option<&Arc<Pack>> {
        self.packs.iter().find(|pack| pack.has(id))
    }

    fn replaced(&self, id: ObjectId) -> ObjectId {
        self.replacements.get(&id).copied().unwrap_or(id)
    }

    /// Its kind and size.
    pub fn header(&self, id: ObjectId) -> Result<Option<(Kind, u64)>> {
        self.halt.check()?;
        let id = self.replaced(id);
        if let Some(header) = self.spool.header(id).or((id == self.empty_tree()).then_some((Kind::Tree, 0))) {
            return Ok(Some(header));
        }
        if let Some(pack) = self.pack_with(id) {
            return pack.header(id, &mut locked(&self.decoder));
        }
        let header = self.store().map_or(Ok(None), |store| store.try_header(&id));
        Ok(header.map_err(|why| corrupt(id, Error::from(why)))?.map(|header| (header.kind, header.size)))
    }

    pub fn find_into(&self, id: ObjectId, data: &mut Vec<u8>) -> Result<Option<Kind>> {
        self.halt.check()?;
        let id = self.replaced(id);
        data.clear();
        let kind = if let Some((kind, _)) = self.spool.header(id) {
            self.spool.copy(id, data)?;
            kind
        } else if id == self.empty_tree() {
            Kind::Tree
        } else if let Some(kind) = self.find_fetched(id, data)? {
            kind
        } else {
            let Some(kind) = self.find_stored(id, data)? else { return Ok(None) };
            kind
        };
        if self.checked && self.id_of(kind, data)? != id {
            return Err(corrupt(id, "its content does not match its id"));
        }
        Ok(Some(kind))
    }

    fn find_fetched(&self, id: ObjectId, data: &mut Vec<u8>) -> Result<Option<Kind>> {
        self.pack_with(id).map_or(Ok(None), |pack| pack.find_into(id, data, &mut locked(&self.decoder)))
    }

    fn find_stored(&self, id: ObjectId, data: &mut Vec<u8>) -> Result<Option<Kind>> {
        if let Some(kind) = self.recent.find_into(id, data).or_else(|| self.find_lasting(id, data)) {
            return Ok(Some(kind));
        }
        let found = self.store().map_or(Ok(None), |store| store.try_find(&id, data));
        let Some(found) = found.map_err(|why| corrupt(id, Error::from(why)))? else { return Ok(None) };
        let (kind, length) = (found.kind, found.data.len());
        data.truncate(length);
        self.recent.note(id, kind, data);
        self.note_lasting(id, kind, data);
        Ok(Some(kind))
    }

    pub fn read(&self, id: ObjectId) -> Result<(Kind, Vec<u8>)> {
        let mut data = Vec::new();
        let mut kind = self.find_into(id, &mut data)?;
        if kind.is_none() {
            self.provide([id])?;
            kind = self.find_into(id, &mut data)?;
        }
        Ok((
            kind.ok_or_else(|| {
                fatal!("bad object {id}: it is missing").hint("`git fsck` with real Git lists what is missing")
            })?,
            data,
        ))
    }

    pub fn read_as(&self, wanted: Kind, id: ObjectId) -> Result<Vec<u8>> {
        match self.read(id)? {
            (kind, data) if kind == wanted => Ok(data),
            (kind, _) => Err(fatal!("object {id} is a {kind}, not a {wanted}")),
        }
    }

    pub fn blob(&self, id: ObjectId) -> Result<Vec<u8>> {
        self.read_as(Kind::Blob, id)
    }

    /// Writes a blob's content out. One from the spool is streamed.
    pub fn copy_blob(&self, id: ObjectId, to: &mut dyn Write) -> Result {
        if self.spool.header(id).is_some() { self.spool.copy(id, to) } else { Ok(to.write_all(&self.blob(id)?)?) }
    }

    /// Adds an object to the plan. It reaches the repository only through apply.
    pub fn write(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        let id = self.id_of(kind, data)?;
        if !self.is_known_to_be_stored(id) {
            self.spool.add(id, kind, data, Purpose::Publish)?;
        }
        Ok(id)
    }

    /// Keeps bytes that a plan needs, such as a file's new content, without adding an object.
    pub fn hold(&self, data: &[u8]) -> Result<ObjectId> {
        let id = self.id_of(Kind::Blob, data)?;
        self.spool.add(id, Kind::Blob, data, Purpose::Content)?;
        Ok(id)
    }

    /// As [`Self::write`] or [`Self::hold`], in bounded memory.
    pub fn write_stream(&self, size: u64, from: &mut dyn Read, purpose: Purpose) -> Result<ObjectId> {
        self.spool.add_stream(size, purpose, |copy| self.id_of_stream(size, from, copy))
    }

    /// Follows tags, and a commit to its tree, until it reaches `wanted`, or with none, a non-tag.
    pub fn peel(&self, mut id: ObjectId, wanted: Option<Kind>) -> Result<Option<ObjectId>> {
        // Real tags can't form a loop, but a corrupt store's can.
        for _ in 0..1000 {
            let Some((kind, _)) = self.header(id)? else { return Ok(None) };
            id = match kind {
                _ if wanted.map_or(kind != Kind::Tag, |wanted| wanted == kind) => return Ok(Some(id)),
                Kind::Tag => gix_object::TagRefIter::from_bytes(&self.read(id)?.1, self.hash).target_id()?,
                Kind::Commit if wanted == Some(Kind::Tree) && self.promises.is_some() => {
                    return Ok(Some(self.commit(id)?.tree));
                }
                Kind::Commit => self.commit(id)?.tree,
                Kind::Tree | Kind::Blob => return Ok(None),
            };
        }
        Err(corrupt(id, "its tags nest without end"))
    }
}
