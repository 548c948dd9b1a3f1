//! Whole, synced writes in the state folder. Never used on a repository.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

pub use super::syncing::{Syncing, write_back};
use super::{Folder, fault, freeing};
use crate::base::{Context, Digest, Error, Result};

/// The way out of damage to the state folder.
pub const REPAIR: &str = "`ztac doctor --repair` mends the state folder, and deletes nothing";
/// The way out for a file of a later release, which is not damaged and must be left as it is.
pub const UPGRADE: &str = "upgrade ztac-git";

/// How many files a caller of [`write_back_all`] keeps open for it.
pub const OPEN_AT_ONCE: usize = 64;

pub fn missing(path: &Path) -> Error {
    fatal!("'{}' is missing", path.display()).hint(REPAIR)
}

pub fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    fatal!("'{}' is damaged: {why}", path.display()).hint(REPAIR)
}

/// For an error in reading a stored file.
pub fn with_way_out(error: Error) -> Error {
    if error.advice().is_some() { error } else { error.hint(REPAIR) }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn make_folder(path: &Path) -> Result {
    if path.is_dir() {
        return Ok(());
    }
    make_folder(parent(path))?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.and_then(|()| sync_folder(parent(path))).context(|| format!("cannot make '{}'", path.display()))
}

/// As [`write_back`] for each, all at once.
pub fn write_back_all(files: &[File]) -> io::Result<()> {
    let Some((first, others)) = files.split_first() else { return Ok(()) };
    let others = Syncing::start(others)?;
    write_back(first).and(others.finish())
}

/// Where Linux says how much has yet to be written to the drives.
pub const MEMORY_COUNTS: &str = "/proc/meminfo";

/// Whether to sync the whole file system of `folder`, in place of `count` files in it. That is far quicker, but also
/// waits for all that other programs have written.
pub fn is_worth_syncing_whole(folder: &Folder, count: usize) -> bool {
    const NEVER_UP_TO: usize = 16;
    const ALWAYS_ABOVE: usize = 256;
    // About what a drive writes in the time of one file's sync.
    const KIB_FOR_EACH: u64 = 96;
    let unwritten_kib = || -> Option<u64> {
        let counts = fs::read_to_string(MEMORY_COUNTS).ok()?;
        let kib = |name| counts.split_once(name)?.1.split_whitespace().next()?.parse::<u64>().ok();
        Some(kib("\nDirty:")? + kib("\nWriteback:")?)
    };
    // A FUSE file system's program is told of a file's sync, but not of this one.
    count > NEVER_UP_TO
        && folder.is_local()
        && (count > ALWAYS_ABOVE || unwritten_kib().is_some_and(|kib| kib <= KIB_FOR_EACH * count as u64))
}

/// Has the drive store what it has been handed before anything later, and doesn't wait for that.
pub fn order_writes(_on_the_drive: impl AsFd) -> io::Result<()> {
    #[cfg(target_os = "macos")]
    super::macos::command_drive(_on_the_drive, libc::F_BARRIERFSYNC)?;
    Ok(())
}

/// Waits until the drive has stored all that it has been handed.
pub fn flush_drive(_on_the_drive: impl AsFd) -> io::Result<()> {
    #[cfg(target_os = "macos")]
    super::macos::command_drive(_on_the_drive, libc::F_FULLFSYNC)?;
    Ok(())
}

pub fn sync_folder(path: &Path) -> io::Result<()> {
    let folder = File::open(path)?;
    write_back(&folder)?;
    flush_drive(&folder)
}

/// Makes new files and folders durable, with their names. They are all on one file system.
pub fn sync_all_of(paths: &[PathBuf]) -> io::Result<()> {
    let Some(first) = paths.first() else { return Ok(()) };
    #[cfg(target_os = "linux")]
    if is_worth_syncing_whole(&Folder::open(parent(first))?, paths.len()) {
        return Ok(rustix::fs::syncfs(File::open(first)?)?);
    }
    let folders: BTreeSet<&Path> = paths.iter().map(|path| parent(path)).collect();
    for some in Vec::from_iter(paths.iter().map(PathBuf::as_path).chain(folders)).chunks(OPEN_AT_ONCE) {
        write_back_all(&some.iter().map(File::open).collect::<io::Result<Vec<_>>>()?)?;
    }
    flush_drive(File::open(first)?)
}

/// A file's next content, under a temporary name. With it, several writes can share their waits for the drive.
pub struct Staged {
    file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    pub fn new(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        fault::step()?;
        let mut file = NamedTempFile::new_in(parent(path))?;
        file.write_all(bytes)?;
        Ok(Self { file, path: path.into() })
    }

    pub fn sync(&self) -> io::Result<()> {
        write_back(&self.file)?;
        order_writes(&self.file)
    }

    /// For one that is synced, under a store's lock. Until its folder is synced too, a crash may bring the old content back.
    pub fn put_in_place(self) -> io::Result<()> {
        put_off_freeing(&self.path);
        Ok(self.file.persist(&self.path).map(drop)?)
    }
}

/// As [`write`], for a file that each change to a repository replaces. The old one is freed once the lock is let go.
pub fn write_under_lock(path: &Path, bytes: &[u8]) -> Result {
    put_off_freeing(path);
    write(path, bytes)
}

fn put_off_freeing(path: &Path) {
    if let Ok(folder) = Folder::open(parent(path)) {
        freeing::put_off(&folder, path.file_name().unwrap_or_default().as_encoded_bytes());
    }
}

/// Makes a folder and its first file, with one wait for the drive. A crash before it returns can leave the file torn.
pub fn start_folder(file: &Path, bytes: &[u8]) -> Result {
    let (folder, above) = (parent(file), parent(parent(file)));
    let write = || {
        DirBuilder::new().mode(0o700).create(folder)?;
        fault::step()?;
        let mut first = File::options().write(true).create_new(true).mode(0o600).open(file)?;
        first.write_all(bytes)?;
        let all = [first, File::open(folder)?, File::open(above)?];
        write_back_all(&all)?;
        flush_drive(&all[0])
    };
    write().context(|| format!("cannot write '{}'", file.display()))
}

fn beside(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let staged = Staged::new(path, bytes)?;
    staged.sync().map(|()| staged.file)
}

/// Replaces a file, with mode 0600, so that a crash leaves the old content or the new.
pub fn write(path: &Path, bytes: &[u8]) -> Result {
    let write = || {
        beside(path, bytes)?.persist(path)?;
        sync_folder(parent(path))
    };
    write().context(|| format!("cannot write '{}'", path.display()))
}

/// As [`write`], but leaves a file that is already there. Says whether it wrote.
pub fn write_new(path: &Path, bytes: &[u8]) -> Result<bool> {
    let write = || match beside(path, bytes)?.persist_noclobber(path) {
        Ok(_) => sync_folder(parent(path)).map(|()| true),
        Err(refusal) if refusal.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(refusal) => Err(refusal.error),
    };
    write().context(|| format!("cannot write '{}'", path.display()))
}

pub fn rename(from: &Path, to: &Path) -> Result {
    make_folder(parent(to))?;
    let rename = || {
        fault::step()?;
        fs::rename(from, to)?;
        sync_folder(parent(to))
    };
    rename().context(|| format!("cannot write '{}'", to.display()))
}

pub fn remove_folder(path: &Path) -> Result {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.context(|| format!("cannot remove '{}'", path.display())),
    }
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if super::is_absent(&error) => Ok(None),
        result => result.map(Some).context(|| format!("cannot read '{}'", path.display())),
    }
}

/// The BLAKE3 hash of a file.
pub fn digest_of(path: &Path) -> Result<Digest> {
    let hash = || Ok::<_, io::Error>(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize());
    let hash = hash().context(|| format!("cannot read '{}'", path.display())).map_err(with_way_out)?;
    Ok(Digest(*hash.as_bytes()))
}

/// The names in a folder that may not exist, sorted, without temporary ones.
pub fn list(path: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(path) {
        Err(error) if super::is_absent(&error) => return Ok(Vec::new()),
        entries => entries.context(|| format!("cannot list '{}'", path.display()))?,
    };
    let mut names = Vec::new();
    for entry in entries {
        names.extend(entry?.file_name().into_string().ok().filter(|name| !name.starts_with('.')));
    }
    names.sort();
    Ok(names)
}

/// The version of every stored format, in the field `version` of each JSON document.
pub const VERSION: u32 = 1;

pub fn to_json<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        version: u32,
        #[serde(flatten)]
        value: &'a T,
    }
    Ok(serde_json::to_vec(&Versioned { version: VERSION, value })?)
}

pub fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_slice::<Versioned>(bytes)?.version {
        VERSION => Ok(serde_json::from_slice(bytes)?),
        other => Err(fatal!("it has format version {other}, and this release reads {VERSION}").hint(UPGRADE)),
    }
}

/// Removes the documents in `folder` that are of no more use.
pub fn prune<T: DeserializeOwned>(folder: &Path, is_spent: impl Fn(T) -> bool) -> Result {
    for path in list(folder)?.into_iter().map(|name| folder.join(name)) {
        if read_json(&path).is_ok_and(|old| old.is_some_and(&is_spent)) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

pub fn write_json<T: Serialize>(path: &Path, value: &T) -> Result {
    write(path, &to_json(value)?)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parse = |bytes: Vec<u8>| from_json(&bytes).context(|| format!("cannot read '{}'", path.display()));
    read(path).and_then(|bytes| bytes.map(parse).transpose()).map_err(with_way_out)
}
