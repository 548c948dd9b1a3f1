//! A directory handle that only reads, and follows no link, in any component of a path.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};
use rustix::fs::{self as raw, AtFlags, FileType, OFlags};
use rustix::io::Errno;

use super::errors::is_absent;
use crate::base::bytes::as_path;

#[cfg(target_os = "linux")]
const ONLY_A_HANDLE: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const ONLY_A_HANDLE: OFlags = OFlags::RDONLY;

#[derive(Clone, Debug)]
pub struct Folder(Arc<Dir>);

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The names in a folder, in no order.
pub type Names = Vec<(BString, FileKind)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Link,
    Folder,
    /// A device, pipe or socket.
    Special,
}

/// What `lstat` says. Times are seconds and nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Meta {
    pub kind: FileKind,
    pub permissions: u32,
    pub size: u64,
    pub device: u64,
    pub inode: u64,
    /// How many names it has.
    pub links: u64,
    pub uid: u32,
    pub gid: u32,
    pub modified: (i64, u32),
    pub changed: (i64, u32),
}

impl From<FileType> for FileKind {
    fn from(kind: FileType) -> Self {
        match kind {
            FileType::RegularFile => Self::File,
            FileType::Symlink => Self::Link,
            FileType::Directory => Self::Folder,
            _ => Self::Special,
        }
    }
}

impl Meta {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ by platform")]
    fn from_stat(stat: raw::Stat) -> Self {
        Self {
            kind: FileType::from_raw_mode(stat.st_mode).into(),
            permissions: stat.st_mode as u32 & 0o777,
            size: stat.st_size as u64,
            device: stat.st_dev as u64,
            inode: stat.st_ino as u64,
            links: stat.st_nlink as u64,
            uid: stat.st_uid,
            gid: stat.st_gid,
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as u32),
            changed: (stat.st_ctime as i64, stat.st_ctime_nsec as u32),
        }
    }

    pub fn of(file: impl AsFd) -> io::Result<Self> {
        Ok(Self::from_stat(raw::fstat(file)?))
    }

    pub fn is_executable(&self) -> bool {
        self.permissions & 0o100 != 0
    }
}

/// Splits `a/b/c` into `a/b` and `c`.
pub fn split_path(path: &[u8]) -> (&[u8], &[u8]) {
    split_last(path).unwrap_or((b"", path))
}

/// A substring search would take longer to set up than this takes, and it runs for every file.
fn split_last(path: &[u8]) -> Option<(&[u8], &[u8])> {
    path.iter().rposition(|byte| *byte == b'/').map(|slash| (&path[..slash], &path[slash + 1..]))
}

pub(super) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_absent(&error) => Ok(None),
        result => result.map(Some),
    }
}

pub(super) fn component(name: &[u8]) -> io::Result<&Path> {
    if matches!(name, b"" | b"." | b"..") {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path leaves its folder"));
    }
    Ok(as_path(name))
}

/// A path that is missing, or lies behind a link, gives `None`.
impl Folder {
    /// The one place where a path is resolved with the process's whole authority.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(Arc::new(Dir::open_ambient_dir(path, cap_std::ambient_authority())?)))
    }

    /// Opens a path with one call, however deep it lies. `None` leaves it to the way that works anywhere.
    #[cfg(target_os = "linux")]
    fn open_below(&self, path: &[u8], flags: OFlags) -> Option<io::Result<OwnedFd>> {
        path.split(|byte| *byte == b'/').try_for_each(|name| component(name).ok().map(drop))?;
        let how = raw::ResolveFlags::BENEATH | raw::ResolveFlags::NO_SYMLINKS;
        match raw::openat2(self, path, flags | OFlags::CLOEXEC, raw::Mode::empty(), how).map_err(io::Error::from) {
            Err(error) if !is_absent(&error) => None,
            opened => Some(opened),
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn open_below(&self, _: &[u8], _: OFlags) -> Option<io::Result<OwnedFd>> {
        None
    }

    /// As [`Self::open_below`], for a folder.
    fn leap(&self, path: &[u8], to_list: bool) -> Option<io::Result<Self>> {
        let opened = self.open_below(path, OFlags::DIRECTORY | if to_list { OFlags::RDONLY } else { ONLY_A_HANDLE })?;
        Some(opened.map(|folder| Self(Arc::new(folder.into()))))
    }

    pub(super) fn descend(&self, path: &[u8]) -> io::Result<Self> {
        if let Some(folder) = self.leap(path, false) {
            return folder;
        }
        let mut folder = self.clone();
        for name in path.split_str("/").filter(|_| !path.is_empty()) {
            folder = Self(Arc::new(folder.0.open_dir_nofollow(component(name)?)?));
        }
        Ok(folder)
    }

    pub(super) fn at<T>(&self, path: &[u8], act: impl FnOnce(&Dir, &Path) -> io::Result<T>) -> io::Result<T> {
        match split_last(path) {
            Some((b"", _)) => Err(io::Error::new(io::ErrorKind::InvalidInput, "the path is absolute")),
            Some((parent, name)) => act(&self.descend(parent)?.0, component(name)?),
            None => act(&self.0, component(path)?),
        }
    }

    /// Whether every change to its file system passes through this kernel, as those to a shared or FUSE one don't.
    pub fn is_local(&self) -> bool {
        /// Linux's numbers for ext2 to ext4, XFS, Btrfs, tmpfs, F2FS, ZFS, overlayfs and bcachefs.
        const LOCAL: [u32; 8] =
            [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0xf2f5_2010, 0x2fc1_2fc1, 0x794c_7630, 0xca45_1a4e];
        #[allow(clippy::unnecessary_cast, reason = "the field's type differs by platform")]
        let is_listed = |found: raw::StatFs| LOCAL.contains(&(found.f_type as u32));
        cfg!(target_os = "linux") && raw::fstatfs(self).is_ok_and(is_listed)
    }

    /// The empty path is this folder.
    pub fn folder(&self, path: &[u8]) -> io::Result<Option<Self>> {
        optional(self.descend(path))
    }

    pub fn meta(&self, path: &[u8]) -> io::Result<Option<Meta>> {
        optional(self.at(path, |dir, name| Ok(Meta::from_stat(raw::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)?))))
    }

    /// Opens a regular file, and never waits on a pipe put in its place.
    pub fn file(&self, path: &[u8]) -> io::Result<Option<(File, Meta)>> {
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let by_steps = || self.at(path, |dir, name| Ok(dir.open_with(name, &options)?.into_std().into()));
        let opened = self.open_below(path, OFlags::RDONLY | OFlags::NONBLOCK).unwrap_or_else(by_steps);
        let Some(file) = optional(opened)? else { return Ok(None) };
        let meta = Meta::of(&file)?;
        Ok((meta.kind == FileKind::File).then(|| (file.into(), meta)))
    }

    pub fn read(&self, path: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let Some((file, meta)) = self.file(path)? else { return Ok(None) };
        let mut bytes = super::memory::room_for(meta.size as usize + 1)?;
        // `take` hides the file's type from `read_to_end`, which would ask for its size again.
        file.take(u64::MAX).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    /// As [`Self::read`], with fewer calls, for what was listed as a regular file and is most likely a line long.
    pub fn read_short(&self, name: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let (flags, mut start) = (OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, [0; 256]);
        let file = self.at(name, |dir, name| Ok(raw::openat(dir, name, flags, raw::Mode::empty())?));
        match file.and_then(|file| File::from(file).read(&mut start)) {
            Ok(length) if length < start.len() && start[..length].ends_with(b"\n") => Ok(Some(start[..length].into())),
            _ => self.read(name),
        }
    }

    pub fn read_link(&self, path: &[u8]) -> io::Result<Vec<u8>> {
        self.at(path, |dir, name| Ok(raw::readlinkat(dir, name, Vec::new())?.into_bytes()))
    }

    pub(super) fn reopen(&self) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(raw::openat(&*self.0, ".", flags, raw::Mode::empty())?.into())
    }

    pub fn list(&self) -> io::Result<Names> {
        self.names(&self.reopen()?)
    }

    /// The folder at `path`, and the names in it.
    pub fn listed(&self, path: &[u8]) -> io::Result<Option<(Self, Names)>> {
        optional(match self.leap(path, true) {
            Some(folder) => folder.and_then(|folder| folder.names(&folder).map(|names| (folder, names))),
            None => self.descend(path).and_then(|folder| folder.list().map(|names| (folder, names))),
        })
    }

    /// `opened` is this folder, opened for reading just now.
    fn names(&self, opened: &impl AsFd) -> io::Result<Names> {
        #[cfg(target_os = "linux")]
        let mut buffer = [std::mem::MaybeUninit::uninit(); 1 << 15];
        #[cfg(target_os = "linux")]
        let mut entries = raw::RawDir::new(opened, &mut buffer);
        #[cfg(not(target_os = "linux"))]
        let mut entries = raw::Dir::read_from(opened)?;
        let mut names = Vec::new();
        loop {
            let entry = match entries.next() {
                // The second is a folder that has been removed.
                None | Some(Err(Errno::NOENT)) => return Ok(names),
                Some(Err(Errno::INTR)) => continue,
                Some(entry) => entry?,
            };
            let name = entry.file_name().to_bytes();
            match entry.file_type() {
                _ if matches!(name, b"." | b"..") => {}
                FileType::Unknown => names.extend(self.meta(name)?.map(|meta| (name.into(), meta.kind))),
                kind => names.push((name.into(), kind.into())),
            }
        }
    }
}
