//! Objects that aren't in the repository: a plan's new ones, or those saved for undo.
//!
//! Small ones stay in memory and the rest go to an unnamed temporary file. A saved spool is the
//! line `ztac-spool 1`, then for each object a line `ID KIND SIZE PURPOSE LENGTH` and LENGTH bytes
//! of zlib data.

mod transfer;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::{HashKind, Kind, locked};
use crate::base::{Context, Result};
use crate::git::ObjectId;
use crate::sys::{durable, fault};

const MAGIC: &str = "ztac-spool 1\n";
const MEMORY_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// Bytes for a file.
    Content,
    /// An object for the repository.
    Publish,
}

#[derive(Clone)]
enum Place {
    Memory(Arc<[u8]>),
    Compressed(Slice),
}

/// Part of a file, read without moving the file's own position.
#[derive(Clone)]
struct Slice {
    file: Arc<File>,
    at: u64,
    length: u64,
}

impl Read for Slice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.length.min(buffer.len() as u64) as usize;
        let read = self.file.read_at(&mut buffer[..wanted], self.at)?;
        self.at += read as u64;
        self.length -= read as u64;
        Ok(read)
    }
}

#[derive(Clone)]
struct Item {
    kind: Kind,
    size: u64,
    purpose: Purpose,
    place: Place,
}

#[derive(Default)]
pub struct Spool {
    items: Mutex<BTreeMap<ObjectId, Item>>,
    in_memory: Mutex<u64>,
    overflow: Mutex<Option<Arc<File>>>,
    /// Where the overflow goes, if not in the system's temporary folder.
    folder: Option<PathBuf>,
}

fn compress(data: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(data)?;
    encoder.finish()
}

impl Spool {
    pub fn in_folder(folder: &Path) -> Self {
        Self { folder: Some(folder.to_owned()), ..Self::default() }
    }

    pub fn header(&self, id: ObjectId) -> Option<(Kind, u64)> {
        locked(&self.items).get(&id).map(|item| (item.kind, item.size))
    }

    /// Whether it has the object, and that is meant for the repository.
    pub fn publishes(&self, id: ObjectId) -> bool {
        locked(&self.items).get(&id).is_some_and(|item| item.purpose == Purpose::Publish)
    }

    /// The id, kind and size of everything in it, sorted by id.
    pub fn listing(&self) -> Vec<(ObjectId, Kind, u64)> {
        locked(&self.items).iter().map(|(id, item)| (*id, item.kind, item.size)).collect()
    }

    /// The id, kind and size of each object that is meant for the repository, sorted by id.
    pub fn published(&self) -> Vec<(ObjectId, Kind, u64)> {
        let items = locked(&self.items);
        items
            .iter()
            .filter(|(_, item)| item.purpose == Purpose::Publish)
            .map(|(id, item)| (*id, item.kind, item.size))
            .collect()
    }

    fn insert(&self, id: ObjectId, item: Item) {
        let purpose = item.purpose;
        locked(&self.items).entry(id).and_modify(|known| known.purpose = known.purpose.max(purpose)).or_insert(item);
    }

    fn spill<T>(&self, write: impl FnOnce(&File) -> Result<T>) -> Result<(T, Slice)> {
        let mut overflow = locked(&self.overflow);
        let file = match &*overflow {
            Some(file) => file.clone(),
            None => {
                let file = self.folder.as_ref().map_or_else(tempfile::tempfile, tempfile::tempfile_in);
                overflow.insert(Arc::new(file.context(|| "cannot make a temporary file")?)).clone()
            }
        };
        let at = (&*file).stream_position()?;
        let value = write(&file)?;
        let length = (&*file).stream_position()? - at;
        Ok((value, Slice { file, at, length }))
    }

    pub fn add(&self, id: ObjectId, kind: Kind, data: &[u8], purpose: Purpose) -> Result {
        if let Some(known) = locked(&self.items).get_mut(&id) {
            known.purpose = known.purpose.max(purpose);
            return Ok(());
        }
        let size = data.len() as u64;
        // Trees and commits are read again and again while planning.
        let fits = kind != Kind::Blob || {
            let mut used = locked(&self.in_memory);
            let fits = *used + size <= MEMORY_BYTES;
            *used += if fits { size } else { 0 };
            fits
        };
        let place = if fits {
            Place::Memory(data.into())
        } else {
            let compressed = compress(data)?;
            Place::Compressed(self.spill(|mut file| Ok(file.write_all(&compressed)?))?.1)
        };
        self.insert(id, Item { kind, size, purpose, place });
        Ok(())
    }

    /// Adds the blob that `fill` writes and then names.
    pub fn add_stream(
        &self,
        size: u64,
        purpose: Purpose,
        fill: impl FnOnce(&mut dyn Write) -> Result<ObjectId>,
    ) -> Result<ObjectId> {
        let (id, slice) = self.spill(|file| {
            let mut encoder = ZlibEncoder::new(file, Compression::fast());
            let id = fill(&mut encoder)?;
            encoder.finish()?;
            Ok(id)
        })?;
        self.insert(id, Item { kind: Kind::Blob, size, purpose, place: Place::Compressed(slice) });
        Ok(id)
    }

    /// Takes an object over from another spool, without copying it.
    pub fn adopt(&self, other: &Self, id: ObjectId, purpose: Purpose) -> Result {
        let item = locked(&other.items).get(&id).cloned().ok_or_else(|| fatal!("object {id} was not saved"))?;
        self.insert(id, Item { purpose, ..item });
        Ok(())
    }

    fn place(&self, id: ObjectId) -> Result<Place> {
        locked(&self.items)
            .get(&id)
            .map(|item| item.place.clone())
            .ok_or_else(|| fatal!("object {id} is not in the plan"))
    }

    pub fn copy(&self, id: ObjectId, to: &mut dyn Write) -> Result {
        match self.place(id)? {
            Place::Memory(data) => to.write_all(&data)?,
            Place::Compressed(slice) => drop(io::copy(&mut flate2::read::ZlibDecoder::new(slice), to)?),
        }
        Ok(())
    }

    /// The object's content as a zlib stream, and that stream's length.
    pub fn compressed(&self, id: ObjectId) -> Result<(Box<dyn Read>, u64)> {
        Ok(match self.place(id)? {
            Place::Memory(data) => {
                let compressed = compress(&data)?;
                let length = compressed.len() as u64;
                (Box::new(io::Cursor::new(compressed)), length)
            }
            Place::Compressed(slice) => (Box::new(slice.clone()), slice.length),
        })
    }

    /// Writes everything to a new, synced file.
    pub fn save(&self, path: &Path) -> Result {
        self.write_to(path)?.sync_all().context(|| format!("cannot write '{}'", path.display()))
    }

    /// As [`Self::save`], for a caller that syncs the file itself.
    pub fn write_to(&self, path: &Path) -> Result<File> {
        let save = || -> Result<File> {
            fault::step()?;
            let mut out = BufWriter::new(File::create(path)?);
            out.write_all(MAGIC.as_bytes())?;
            let items = locked(&self.items).clone();
            for (id, Item { kind, size, purpose, .. }) in items {
                let (mut data, length) = self.compressed(id)?;
                let purpose = if purpose == Purpose::Publish { "publish" } else { "content" };
                writeln!(out, "{id} {kind} {size} {purpose} {length}")?;
                io::copy(&mut data, &mut out)?;
            }
            Ok(out.into_inner().map_err(io::IntoInnerError::into_error)?)
        };
        save().context(|| format!("cannot write '{}'", path.display()))
    }

    pub fn load(path: &Path) -> Result<Self> {
        let load = || -> Result<Self> {
            let file = Arc::new(File::open(path)?);
            let (spool, mut reader, mut line) = (Self::default(), BufReader::new(&*file), String::new());
            reader.by_ref().take(256).read_line(&mut line)?;
            if line != MAGIC {
                let is_newer = line.starts_with("ztac-spool ") && line.ends_with('\n');
                let way_out = if is_newer { durable::UPGRADE } else { durable::REPAIR };
                return Err(fatal!("it is not a spool that this release reads").hint(way_out));
            }
            let mut at = line.len() as u64;
            loop {
                line.clear();
                if reader.by_ref().take(256).read_line(&mut line)? == 0 {
                    return Ok(spool);
                }
                at += line.len() as u64;
                let (id, item, length) = parse_header(&line, &file, at).ok_or_else(|| fatal!("it is damaged"))?;
                spool.insert(id, item);
                reader.seek_relative(length)?;
                at += length as u64;
            }
        };
        load().context(|| format!("cannot read '{}'", path.display())).map_err(durable::with_way_out)
    }

    /// Checks that each object has the content that its id names.
    pub fn verify(&self, hash: HashKind) -> Result {
        let items = locked(&self.items).clone();
        for (id, item) in items {
            let mut hashing = gix_hash::io::Write::new(io::sink(), hash);
            hashing.hash.update(&gix_object::encode::loose_header(item.kind, item.size));
            self.copy(id, &mut hashing)?;
            if hashing.hash.try_finalize()? != id {
                return Err(fatal!("object {id} has other content than it was saved with"));
            }
        }
        Ok(())
    }
}

fn parse_header(line: &str, file: &Arc<File>, at: u64) -> Option<(ObjectId, Item, i64)> {
    let [id, kind, size, purpose, length] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let length: i64 = length.parse().ok()?;
    let item = Item {
        kind: Kind::from_bytes(kind.as_bytes()).ok()?,
        size: size.parse().ok()?,
        purpose: if purpose == "publish" { Purpose::Publish } else { Purpose::Content },
        place: Place::Compressed(Slice { file: file.clone(), at, length: length.try_into().ok()? }),
    };
    Some((ObjectId::from_hex(id.as_bytes()).ok()?, item, length))
}
