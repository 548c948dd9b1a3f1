//! Fetched packs, which wait in the state folder until apply copies them to the repository.

use std::path::PathBuf;

use gix_pack::data::decode::header::{Outcome, ResolvedBase};
use gix_pack::data::entry::Header;
use gix_pack::{Bundle, cache, index};
use serde::{Deserialize, Serialize};

use super::recent::Recent;
use super::{HashKind, Kind, PACK_CACHE_BYTES};
use crate::base::{Bytes, Context, Digest, Result};
use crate::git::ObjectId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incoming {
    /// Of the `.pack` file.
    pub path: Bytes,
    /// BLAKE3 hashes of the pack and its index.
    pub digests: [Digest; 2],
    /// It is from a promisor remote, which has whatever it names and leaves out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub promisor: bool,
}

impl Incoming {
    pub fn promised(self) -> Self {
        Self { promisor: true, ..self }
    }

    pub fn files(&self) -> [PathBuf; 2] {
        ["pack", "idx"].map(|extension| self.path.path().with_extension(extension))
    }
}

pub struct Pack {
    pub source: Incoming,
    bundle: Bundle,
    recent: Recent,
}

/// What reading packs needs for itself. Each thread has its own.
pub struct Decoder(gix_zlib::Inflate, cache::lru::MemoryCappedHashmap);

impl Default for Decoder {
    fn default() -> Self {
        Self(Default::default(), cache::lru::MemoryCappedHashmap::new(PACK_CACHE_BYTES))
    }
}

impl Pack {
    pub fn open(source: &Incoming, hash: HashKind) -> Result<Self> {
        let bundle = Bundle::at(source.path.path(), hash).context(|| "cannot read the fetched pack")?;
        Ok(Self { source: source.clone(), bundle, recent: Recent::default() })
    }

    fn in_order(&self) -> Vec<index::Entry> {
        let mut entries: Vec<_> = self.bundle.index.iter().collect();
        entries.sort_unstable_by_key(|entry| entry.pack_offset);
        entries
    }

    /// In the pack's own order, in which they are quickest to read.
    pub fn ids(&self) -> Vec<ObjectId> {
        self.in_order().into_iter().map(|entry| entry.oid).collect()
    }

    /// As [`Self::ids`], with each one's kind where the entries' headers show it. That spares following each chain of deltas.
    pub fn kinds(&self) -> Result<Vec<(ObjectId, Option<Kind>)>> {
        let (entries, mut kinds) = (self.in_order(), Vec::<(ObjectId, Option<Kind>)>::new());
        for entry in &entries {
            let kind = match self.bundle.pack.entry(entry.pack_offset)?.header {
                Header::OfsDelta { base_distance } => {
                    let base = entry.pack_offset.checked_sub(base_distance);
                    let at = base.and_then(|base| entries.binary_search_by_key(&base, |one| one.pack_offset).ok());
                    at.and_then(|at| kinds.get(at)?.1)
                }
                header => header.as_kind(),
            };
            kinds.push((entry.oid, kind));
        }
        Ok(kinds)
    }

    pub fn has(&self, id: ObjectId) -> bool {
        self.bundle.index.lookup(id).is_some()
    }

    pub(super) fn index(&self) -> &index::File {
        &self.bundle.index
    }

    pub fn header(&self, id: ObjectId, decoder: &mut Decoder) -> Result<Option<(Kind, u64)>> {
        Ok(self.chain(id, decoder)?.map(|chain| (chain.kind, chain.object_size)))
    }

    /// What following an object's deltas to their base shows.
    pub(super) fn chain(&self, id: ObjectId, decoder: &mut Decoder) -> Result<Option<Outcome>> {
        let Bundle { pack, index } = &self.bundle;
        let entry =
            |id: &gix_hash::oid| index.lookup(id).map(|at| pack.entry(index.pack_offset_at_index(at))).transpose();
        let Some(found) = entry(&id)? else { return Ok(None) };
        Ok(Some(pack.decode_header(found, &mut decoder.0, &|base| Ok(entry(base)?.map(ResolvedBase::InPack)))?))
    }

    pub fn find_into(&self, id: ObjectId, data: &mut Vec<u8>, decoder: &mut Decoder) -> Result<Option<Kind>> {
        if let Some(kind) = self.recent.find_into(id, data) {
            return Ok(Some(kind));
        }
        let Decoder(inflate, cache) = decoder;
        let Some((found, _)) = self.bundle.find(&id, data, inflate, cache)? else { return Ok(None) };
        self.recent.note(id, found.kind, found.data);
        Ok(Some(found.kind))
    }
}
