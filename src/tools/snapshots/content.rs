//! Each content once, by its Git id: `snapshots/content/ID` for a blob, and `ID.KIND` for any other object.
//!
//! The bytes are as they were, so a file can be copied out by hand. They are hashed whenever they are read.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::base::{Context, Error, Result};
use crate::broker::RepoStore;
use crate::git::ObjectId;
use crate::git::objects::{HashKind, Kind, Objects, Purpose};
use crate::git::plan::Id;
use crate::sys::{self, durable};

pub const FOLDER: &str = "snapshots";
const KINDS: [Kind; 4] = [Kind::Blob, Kind::Tree, Kind::Commit, Kind::Tag];
/// Larger content is streamed.
pub const IN_MEMORY_BYTES: u64 = 4 << 20;

pub struct ContentStore {
    pub folder: PathBuf,
    /// The bytes that this value has added.
    pub added: u64,
    /// What it has written, and is yet to be synced.
    unsynced: Vec<PathBuf>,
    /// Shared, and keeps the store from being swept.
    _lock: File,
}

pub fn lock_file(store: &RepoStore) -> Result<File> {
    let path = store.path(FOLDER).join("lock");
    let file = File::options().create(true).truncate(false).write(true).open(&path);
    file.context(|| format!("cannot open '{}'", path.display()))
}

/// The id that a file of the store is named for.
pub fn id_in_name(name: &str) -> Option<ObjectId> {
    ObjectId::from_hex(name.split('.').next()?.as_bytes()).ok()
}

impl ContentStore {
    pub fn open(store: &RepoStore) -> Result<Self> {
        let (folder, mut unsynced) = (store.path(FOLDER).join("content"), Vec::new());
        if !folder.is_dir() {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
            made.context(|| format!("cannot make '{}'", folder.display())).map_err(durable::with_way_out)?;
            unsynced.extend([store.path(FOLDER), folder.clone()]);
        }
        let lock = lock_file(store)?;
        lock.lock_shared().context(|| "cannot lock the snapshots")?;
        Ok(Self { folder, added: 0, unsynced, _lock: lock })
    }

    /// For the sweep, which has the lock to itself, and for a worker, whose broker holds it.
    pub fn under(lock: File, store: &RepoStore) -> Self {
        Self { folder: store.path(FOLDER).join("content"), added: 0, unsynced: Vec::new(), _lock: lock }
    }

    fn path(&self, id: ObjectId, kind: Kind) -> PathBuf {
        self.folder.join(if kind == Kind::Blob { id.to_string() } else { format!("{id}.{kind}") })
    }

    /// The size tells a file that a power cut has left short.
    pub fn has(&self, id: ObjectId, kind: Kind, size: u64) -> bool {
        self.path(id, kind).metadata().is_ok_and(|meta| meta.len() == size)
    }

    pub fn scratch_file(&self) -> Result<NamedTempFile> {
        NamedTempFile::new_in(&self.folder).context(|| format!("cannot write in '{}'", self.folder.display()))
    }

    /// `file` is from [`Self::scratch_file`], and holds the object.
    pub fn keep(&mut self, file: NamedTempFile, id: ObjectId, kind: Kind, size: u64) -> Result {
        if self.has(id, kind, size) {
            return Ok(());
        }
        let path = self.path(id, kind);
        file.persist(&path).map_err(io::Error::from).context(|| format!("cannot write '{}'", path.display()))?;
        self.added += size;
        self.unsynced.push(path);
        Ok(())
    }

    pub fn put(&mut self, id: ObjectId, kind: Kind, data: &[u8]) -> Result {
        if self.has(id, kind, data.len() as u64) {
            return Ok(());
        }
        let file = self.filled(data)?;
        self.keep(file, id, kind, data.len() as u64)
    }

    fn filled(&self, data: &[u8]) -> Result<NamedTempFile> {
        let mut file = self.scratch_file()?;
        file.write_all(data).context(|| format!("cannot write in '{}'", self.folder.display()))?;
        Ok(file)
    }

    pub fn put_document<T: Serialize>(&mut self, value: &T) -> Result<Id> {
        let json = durable::to_json(value)?;
        let id = gix_object::compute_hash(HashKind::Sha256, Kind::Blob, &json)?;
        self.put(id, Kind::Blob, &json).map(|()| Id(id))
    }

    /// Writes a document elsewhere in `snapshots/`, unless there is one. Says whether it did.
    pub fn write_new<T: Serialize>(&mut self, path: &Path, value: &T) -> Result<bool> {
        match self.filled(&durable::to_json(value)?)?.persist_noclobber(path) {
            Ok(_) => self.unsynced.push(path.into()),
            Err(refusal) if refusal.error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            Err(refusal) => return Err(refusal.error).context(|| format!("cannot write '{}'", path.display())),
        }
        Ok(true)
    }

    pub fn sync_later(&mut self, path: &Path) {
        self.unsynced.push(path.into());
    }

    /// Makes what was written durable. Until then it outlasts the process, but not the machine.
    pub fn sync(&mut self) -> Result {
        let written = std::mem::take(&mut self.unsynced);
        durable::sync_all_of(&written).context(|| format!("cannot sync '{}'", self.folder.display()))
    }

    fn find(&self, id: ObjectId) -> Result<(File, Kind)> {
        for kind in KINDS {
            let path = self.path(id, kind);
            match File::open(&path) {
                Err(error) if sys::is_absent(&error) => {}
                file => return Ok((file.context(|| format!("cannot read '{}'", path.display()))?, kind)),
            }
        }
        Err(durable::missing(&self.path(id, Kind::Blob)))
    }

    fn altered(&self, id: ObjectId, kind: Kind) -> Error {
        durable::damaged(&self.path(id, kind), "it is not what was saved")
    }

    pub fn read(&self, id: ObjectId) -> Result<(Kind, Vec<u8>)> {
        let (_, kind) = self.find(id)?;
        let data = fs::read(self.path(id, kind))?;
        if gix_object::compute_hash(id.kind(), kind, &data)? != id {
            return Err(self.altered(id, kind));
        }
        Ok((kind, data))
    }

    pub fn document<T: DeserializeOwned>(&self, Id(id): Id) -> Result<T> {
        let document = durable::from_json(&self.read(id)?.1);
        document.context(|| format!("cannot read '{}'", self.path(id, Kind::Blob).display()))
    }

    /// Adds an object to the spool of `objects`.
    pub fn load(&self, objects: &Objects, id: ObjectId, purpose: Purpose) -> Result {
        let (mut file, kind) = self.find(id)?;
        let size = file.metadata()?.len();
        if kind != Kind::Blob || size <= IN_MEMORY_BYTES {
            return objects.spool.add(id, kind, &self.read(id)?.1, purpose);
        }
        if objects.write_stream(size, &mut file, purpose)? != id {
            return Err(self.altered(id, kind));
        }
        Ok(())
    }

    pub fn verify_all(&self, mut ids: impl Iterator<Item = ObjectId>) -> Result {
        ids.try_for_each(|id| self.verify(id))
    }

    /// Fails unless the object is here, whole.
    pub fn verify(&self, id: ObjectId) -> Result {
        let (mut file, kind) = self.find(id)?;
        let mut hashing = gix_hash::io::Write::new(io::sink(), id.kind());
        hashing.hash.update(&gix_object::encode::loose_header(kind, file.metadata()?.len()));
        io::copy(&mut file, &mut hashing)?;
        if hashing.hash.try_finalize()? != id {
            return Err(self.altered(id, kind));
        }
        Ok(())
    }
}
