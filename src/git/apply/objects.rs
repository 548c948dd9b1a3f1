//! Puts a plan's new objects in the repository: a few as loose files, many as one pack.

use std::io::{self, Write};
use std::time::SystemTime;

use flate2::write::ZlibEncoder;
use flate2::{Compression, CrcWriter};
use gix_pack::data::entry::Header;

use super::batch::Batch;
use super::handles::make_root;
use crate::base::bytes::of_path;
use crate::base::{Context, Result};
use crate::git::objects::{Incoming, Kind, Objects};
use crate::git::{Mode, ObjectId, Repo};
use crate::sys::{Cursor, WritableFolder};

const LOOSE_UP_TO: usize = 100;
const LOOSE_BYTES: u64 = 32 << 20;

type Listing = [(ObjectId, Kind, u64)];

fn place_of(file: &std::path::Path) -> bstr::BString {
    cat!("pack/", crate::sys::split_path(of_path(file)).1)
}

/// The repository's folder of objects, if it has one yet.
pub fn folder(repo: &Repo) -> Result<Option<WritableFolder>> {
    let path = repo.location.objects_path();
    Ok(WritableFolder::open("/".as_ref())?.folder(of_path(&path).strip_prefix(b"/").unwrap_or_default())?)
}

/// Copies a fetched pack, if it is still the one that was planned on.
pub fn copy_pack(repo: &Repo, pack: &Incoming) -> Result {
    let mut batch = Batch::in_git_folder(repo, make_root(&repo.location.objects_path())?, 2)?.read_only();
    // It comes first, so that what the pack leaves out is never taken for lost.
    if pack.promisor {
        batch.stage_bytes(&place_of(&pack.path.path().with_extension("promisor")), b"")?;
    }
    for (file, digest) in pack.files().iter().zip(pack.digests) {
        batch.stage(&place_of(file), Mode::File, None, |out| {
            let (mut from, mut hasher, mut chunk) = (
                std::fs::File::open(file).context(|| "the fetched pack is gone")?,
                blake3::Hasher::new(),
                vec![0; 1 << 16],
            );
            while let read @ 1.. = io::Read::read(&mut from, &mut chunk)? {
                hasher.update(&chunk[..read]);
                out.write_all(&chunk[..read])?;
            }
            if hasher.finalize() == digest.0 {
                Ok(())
            } else {
                Err(fatal!("the fetched pack was altered").hint("run the command again"))
            }
        })?;
    }
    batch.commit()
}

pub fn withdraw(repo: &Repo, pack: &Incoming) -> Result {
    let Some(objects) = folder(repo)? else { return Ok(()) };
    pack.files().iter().try_for_each(|file| objects.remove(&place_of(file)))?;
    Ok(objects.remove(&place_of(&pack.path.path().with_extension("promisor")))?)
}

pub fn publish(repo: &Repo) -> Result {
    let objects = &repo.objects;
    let mut new = objects.spool.published();
    new.retain(|(id, ..)| !objects.is_known_to_be_stored(*id));
    if new.is_empty() {
        return Ok(());
    }
    let root = make_root(&repo.location.objects_path())?;
    store(objects, &new, Batch::in_git_folder(repo, root, files_for(&new))?)
}

/// Gives the loose ones among `ids` the time of now, as Git does with an object that it would otherwise write. A
/// `git gc` that is under way then spares them. One that is another user's keeps its time.
pub fn freshen<'a>(repo: &Repo, ids: impl IntoIterator<Item = &'a ObjectId>) {
    let Some(folder) = folder(repo).ok().flatten() else { return };
    let mut cursor = Cursor::new(&folder);
    for id in ids {
        if let Ok(Some((parent, name))) = cursor.parent(&loose_path(*id))
            && let Ok(Some((file, _))) = parent.file(name)
        {
            let _ = file.set_modified(SystemTime::now());
        }
    }
}

pub fn loose_path(id: ObjectId) -> bstr::BString {
    let hex = id.to_string();
    cat!(&hex[..2], "/", &hex[2..])
}

/// Each object after those that it names, so that a crash leaves none without its history. `new` is sorted by id.
fn referents_first(objects: &Objects, new: &Listing) -> Vec<(ObjectId, Kind, u64)> {
    fn visit(objects: &Objects, new: &Listing, at: usize, seen: &mut [bool], order: &mut Vec<usize>) {
        if std::mem::replace(&mut seen[at], true) {
            return;
        }
        // `hash-object --literally` stores objects that can't be parsed.
        for referent in objects.referents(new[at].0, new[at].1).unwrap_or_default() {
            if let Ok(next) = new.binary_search_by_key(&referent, |(id, ..)| *id) {
                visit(objects, new, next, seen, order);
            }
        }
        order.push(at);
    }
    let mut seen = vec![false; new.len()];
    let mut order = Vec::new();
    for at in 0..new.len() {
        visit(objects, new, at, &mut seen, &mut order);
    }
    order.into_iter().map(|at| new[at]).collect()
}

fn is_for_a_pack(new: &Listing) -> bool {
    new.len() > LOOSE_UP_TO || new.iter().any(|(.., size)| *size > LOOSE_BYTES)
}

/// How many files [`store`] writes.
pub fn files_for(new: &Listing) -> usize {
    if is_for_a_pack(new) { 2 } else { new.len() }
}

/// Writes objects of the spool to the object folder that is the root of `batch`. `new` is sorted by id.
pub fn store(objects: &Objects, new: &Listing, batch: Batch) -> Result {
    let mut batch = batch.read_only();
    if is_for_a_pack(new) {
        return pack(objects, new, batch);
    }
    for (id, kind, size) in referents_first(objects, new) {
        batch.stage(&loose_path(id), Mode::File, None, |out| {
            let mut zlib = ZlibEncoder::new(out, Compression::fast());
            zlib.write_all(&gix_object::encode::loose_header(kind, size))?;
            objects.spool.copy(id, &mut zlib)?;
            Ok(zlib.try_finish()?)
        })?;
    }
    batch.commit()
}

/// A version 2 pack without deltas, and its index. `new` is sorted by id.
fn pack(objects: &Objects, new: &Listing, mut batch: Batch) -> Result {
    let mut name = gix_hash::hasher(objects.hash);
    new.iter().for_each(|(id, ..)| name.update(id.as_slice()));
    let name = format!("pack/pack-{}", name.try_finalize()?);
    let (mut places, mut checksum) = (Vec::new(), objects.null());
    batch.stage(&cat!(name, ".pack"), Mode::File, None, |out| {
        let mut out = gix_hash::io::Write::new(out, objects.hash);
        put!(out, "PACK", 2_u32.to_be_bytes(), (new.len() as u32).to_be_bytes())?;
        let mut offset = 12;
        for (id, kind, size) in new {
            let header = match kind {
                Kind::Blob => Header::Blob,
                Kind::Tree => Header::Tree,
                Kind::Commit => Header::Commit,
                Kind::Tag => Header::Tag,
            };
            let mut entry = CrcWriter::new(&mut out);
            let length = header.write_to(*size, &mut entry)? as u64
                + io::copy(&mut objects.spool.compressed(*id)?.0, &mut entry)?;
            places.push((offset, entry.crc().sum()));
            offset += length;
        }
        checksum = out.hash.try_finalize()?;
        Ok(out.inner.write_all(checksum.as_slice())?)
    })?;
    batch.stage(&cat!(name, ".idx"), Mode::File, None, |out| {
        let mut out = gix_hash::io::Write::new(out, objects.hash);
        put!(out, b"\xfftOc", 2_u32.to_be_bytes())?;
        for first in 0..=u8::MAX {
            out.write_all(&(new.partition_point(|(id, ..)| id.as_slice()[0] <= first) as u32).to_be_bytes())?;
        }
        new.iter().try_for_each(|(id, ..)| out.write_all(id.as_slice()))?;
        places.iter().try_for_each(|(_, crc)| out.write_all(&crc.to_be_bytes()))?;
        // An offset that needs more than 31 bits goes in a table of its own.
        let mut far = Vec::new();
        for (offset, _) in &places {
            let near = i32::try_from(*offset).map(i32::cast_unsigned).unwrap_or_else(|_| {
                far.push(u64::to_be_bytes(*offset));
                (1 << 31) | (far.len() as u32 - 1)
            });
            out.write_all(&near.to_be_bytes())?;
        }
        put!(out, far.as_flattened(), checksum.as_slice())?;
        Ok(out.inner.write_all(out.hash.try_finalize()?.as_slice())?)
    })?;
    batch.commit()
}
