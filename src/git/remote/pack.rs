//! Packs on their way out, and on their way in.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::sync::atomic::AtomicBool;

use gix_pack::Find;
use gix_pack::data::{self, Version, output};
use gix_parallel::InOrderIter;
use gix_utils::progress::Discard;

use crate::base::{Bytes, Context, Error, Result};
use crate::git::diff::binary::delta;
use crate::git::objects::packed::take_whole_packs;
use crate::git::objects::{HashKind, Incoming, Kind, Objects, Pack};
use crate::git::{ObjectId, Repo, connectivity, revision};
use crate::sys::durable;

/// No object in a pack may claim to be larger.
const MAX_OBJECT_BYTES: usize = 2 << 30;
/// Git's own default for how many deltas may build on each other.
const MAX_CHAIN: usize = 50;
/// No larger object is searched for a delta.
const MAX_DELTA_BYTES: usize = 16 << 20;

/// The objects that `tips` lead to, for a repository that has all that `known` lead to.
pub fn contents(repo: &Repo, tips: &[ObjectId], known: &[ObjectId]) -> Result<BTreeSet<ObjectId>> {
    let (mut found, there) = (BTreeSet::new(), BTreeSet::from_iter(known));
    let commits = repo.objects.gather_roots(tips.iter().copied().filter(|id| !there.contains(id)), &mut found)?;
    let hidden = repo.objects.commits_among(known.iter().copied())?;
    connectivity::gather_commits(repo, &revision::range(repo, &commits, &hidden)?, &mut found)?;
    Ok(found)
}

/// Versions of one file or folder next to each other, the largest first, which is where deltas pay.
fn alike_together(objects: &Objects, ids: &[ObjectId]) -> Result<Vec<ObjectId>> {
    let (mut names, mut headers) = (HashMap::new(), Vec::new());
    for id in ids {
        // One that is missing is fetched, or found to be lost, when it is read.
        let (kind, size) = objects.header(*id)?.unwrap_or((Kind::Blob, 0));
        if kind == Kind::Tree {
            // `hash-object --literally` stores trees that can't be parsed.
            names.extend(objects.tree(*id).unwrap_or_default().into_iter().map(|entry| (entry.id, entry.name)));
        }
        headers.push((*id, kind, size));
    }
    headers.sort_by_key(|(id, kind, size)| (*kind, names.get(id), Reverse(*size)));
    Ok(headers.into_iter().map(|(id, ..)| id).collect())
}

/// Writes a pack of objects that the repository or the plan has. One that is packed already goes in as it is, delta and
/// all. Any other becomes a delta against its like, if that pays.
pub fn write(objects: &Objects, mut ids: BTreeSet<ObjectId>, out: &mut dyn Write) -> Result {
    let mut store = objects.store().map(|store| store.clone()).ok_or_else(Repo::missing)?;
    store.prevent_pack_unload();
    let count = u32::try_from(ids.len()).map_err(|_| fatal!("there are too many objects for one pack"))?;
    let whole = take_whole_packs(objects, &mut ids);
    let (mut counts, mut unpacked, mut buffer) = (Vec::new(), Vec::new(), Vec::new());
    // Otherwise each loose object has the packs listed again.
    let usual = std::mem::replace(&mut store.refresh, gix_odb::store::RefreshMode::Never);
    for id in ids {
        match store.location_by_oid(&id, &mut buffer)? {
            Some(location) => counts.push(output::Count::from_data(id, Some(location))),
            None => unpacked.push(id),
        }
    }
    store.refresh = usual;
    let (copied, encoded) = (counts.len(), alike_together(objects, &unpacked)?);
    let options = output::entry::iter_from_counts::Options {
        thread_limit: Some(1),
        allow_thin_pack: false,
        ..Default::default()
    };
    let entries = InOrderIter::from(output::entry::iter_from_counts(counts, store, Box::new(Discard), options)?);
    let mut writer = PackWriter::start(out, objects.hash, count)?;
    whole.iter().try_for_each(|pack| writer.copy(pack))?;
    for some in entries {
        some?.iter().try_for_each(|entry| writer.add(entry))?;
    }
    let mut chain = Chain::default();
    for (id, place) in encoded.iter().zip(copied..) {
        writer.add(&chain.entry(objects, *id, place)?)?;
    }
    writer.finish()
}

struct PackWriter<'a> {
    out: gix_hash::io::Write<&'a mut dyn Write>,
    /// Where each added entry starts, and where the last one ends, counted from the first.
    starts: Vec<u64>,
    end: u64,
}

impl<'a> PackWriter<'a> {
    fn start(out: &'a mut dyn Write, hash: HashKind, count: u32) -> Result<Self> {
        let mut out = gix_hash::io::Write::new(out, hash);
        out.write_all(&data::header::encode(Version::V2, count))?;
        Ok(Self { out, starts: Vec::new(), end: 0 })
    }

    /// Copies all entries of `pack`, before any is added.
    fn copy(&mut self, pack: &data::File) -> Result {
        let entries = pack.entry_slice(data::header::SIZE as u64..pack.pack_end() as u64);
        Ok(self.out.write_all(entries.ok_or_else(|| fatal!("'{}' is cut off", pack.path().display()))?)?)
    }

    fn add(&mut self, entry: &output::Entry) -> Result {
        if entry.is_invalid() {
            return Err(fatal!("an object has gone while it was being packed").hint("run the command again"));
        }
        self.starts.push(self.end);
        let header = entry.to_entry_header(Version::V2, |base| self.end - self.starts[base]);
        let length = header.write_to(entry.decompressed_size as u64, &mut self.out)? + entry.compressed_data.len();
        self.end += length as u64;
        Ok(self.out.write_all(&entry.compressed_data)?)
    }

    fn finish(self) -> Result {
        self.out.inner.write_all(self.out.hash.try_finalize()?.as_slice())?;
        Ok(self.out.inner.flush()?)
    }
}

/// A run of deltas, each against the object before it.
#[derive(Default)]
struct Chain {
    last: Option<(Kind, Vec<u8>)>,
    length: usize,
}

impl Chain {
    /// `place` is the entry's number among those that are added to the pack.
    fn entry(&mut self, objects: &Objects, id: ObjectId, place: usize) -> Result<output::Entry> {
        let (kind, data) = objects.read(id)?;
        let base = self.last.take().filter(|(last, _)| *last == kind && self.length < MAX_CHAIN);
        let delta = base.filter(|_| data.len() <= MAX_DELTA_BYTES).and_then(|(_, base)| delta::make(&base, &data));
        let delta = delta.filter(|delta| delta.len() < data.len() / 2);
        let content = gix_object::Data { kind, object_hash: objects.hash, data: delta.as_ref().unwrap_or(&data) };
        let mut entry = output::Entry::from_data(&output::Count::from_data(id, None), &content, Default::default())?;
        self.length = if delta.is_some() { self.length + 1 } else { 0 };
        if delta.is_some() {
            entry.kind = output::entry::Kind::DeltaRef { object_index: place - 1 };
        }
        self.last = (data.len() <= MAX_DELTA_BYTES).then_some((kind, data));
        Ok(entry)
    }
}

/// Checks and indexes a pack in `folder`, completing a thin one from `objects`. `None` if it is empty.
pub fn receive(objects: &Objects, pack: impl Read, folder: &Path) -> Result<Option<Incoming>> {
    let options = gix_pack::bundle::write::Options { alloc_limit_bytes: Some(MAX_OBJECT_BYTES), ..Default::default() };
    let (mut pack, stop) = (BufReader::new(pack), AtomicBool::new(false));
    let outcome = gix_pack::Bundle::write_to_directory(
        &mut pack,
        Some(folder),
        &mut Discard,
        &stop,
        Some(objects),
        objects.hash,
        options,
    );
    let outcome = outcome.map_err(|why| Error::from(why).hint("try again; if it fails again, the remote is damaged"));
    let outcome = outcome.context(|| "the pack that arrived is corrupt")?;
    let (Some(data), Some(index)) = (outcome.data_path, outcome.index_path) else { return Ok(None) };
    let digests = [durable::digest_of(&data)?, durable::digest_of(&index)?];
    Ok(Some(Incoming { digests, path: Bytes::of_path(&data), promisor: false }))
}

/// Sees that neither `tips` nor anything in `pack` is, or refers to, an object that is neither here nor promised.
pub fn check_connected(repo: &Repo, pack: Option<&Pack>, tips: impl IntoIterator<Item = ObjectId>) -> Result {
    let mut referring = pack.map_or(Ok(Vec::new()), Pack::kinds)?;
    referring.retain(|(_, kind)| *kind != Some(Kind::Blob));
    referring.extend(tips.into_iter().map(|id| (id, None)));
    let mut absent = Vec::new();
    for run in repo.share_out(&referring, absent_referents)? {
        absent.extend(run?);
    }
    match repo.objects.unpromised(absent)?.first() {
        Some(missing) => Err(fatal!("the remote did not send object {missing}, which is needed")
            .hint("try again; if it fails again, the remote is damaged")),
        None => Ok(()),
    }
}

fn absent_referents(repo: &Repo, referring: &[(ObjectId, Option<Kind>)]) -> Result<Vec<ObjectId>> {
    let objects = &repo.objects;
    let mut seen = gix_hashtable::HashSet::default();
    let mut absent = Vec::new();
    for &(id, kind) in referring {
        let kind = if kind.is_some() { kind } else { objects.header(id)?.map(|(kind, _)| kind) };
        let needed = match kind {
            None => vec![id],
            // As history has it: at the end of a shallow one, without parents.
            Some(Kind::Commit) => repo.commit(id).map(|commit| [commit.parents, vec![commit.tree]].concat())?,
            Some(kind) => objects.referents(id, kind)?,
        };
        absent.extend(needed.into_iter().filter(|id| seen.insert(*id) && !objects.has(*id)));
    }
    Ok(absent)
}
