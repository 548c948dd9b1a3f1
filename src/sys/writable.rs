//! The directory handle that can write. A [`Folder`], which is all that a planner gets, can only read.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs as raw;

use super::fault;
use super::folder::{Folder, component, optional, split_path};
use crate::base::bytes::as_path;

/// `cargo test layers` lists the modules that may make one.
#[derive(Clone, Debug)]
pub struct WritableFolder(Folder);

impl AsFd for WritableFolder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Deref for WritableFolder {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.0
    }
}

/// Each of these is a step that the crash tests interrupt.
impl WritableFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Folder::open(path).map(Self)
    }

    /// The same folder as a handle that was opened for reading.
    pub fn at_handle(folder: Folder) -> Self {
        Self(folder)
    }

    /// As [`Folder::folder`].
    pub fn folder(&self, path: &[u8]) -> io::Result<Option<Self>> {
        Ok(self.0.folder(path)?.map(Self))
    }

    fn write_at<T>(&self, path: &[u8], act: impl FnOnce(&Dir, &Path) -> io::Result<T>) -> io::Result<T> {
        fault::step()?;
        self.at(path, act)
    }

    /// Opens the folder at `path`, making what is missing of it.
    pub fn make_folders(&self, path: &[u8]) -> io::Result<Self> {
        if let Some(folder) = self.folder(path)? {
            return Ok(folder);
        }
        let (parent, name) = split_path(path);
        let parent = self.make_folders(parent)?;
        match parent.write_at(name, |dir, name| dir.create_dir(name)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => parent.descend(name).map(Self),
        }
    }

    /// Makes a file that must not exist. The umask applies to `permissions`.
    pub fn create(&self, path: &[u8], permissions: u32) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.write(true).create_new(true).mode(permissions);
        Ok(self.write_at(path, |dir, name| dir.open_with(name, &options))?.into_std())
    }

    /// As [`Self::create`], in place of any file or link that has the name.
    pub fn create_anew(&self, path: &[u8], permissions: u32) -> io::Result<File> {
        match self.create(path, permissions) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                self.remove(path)?;
                self.create(path, permissions)
            }
            created => created,
        }
    }

    pub fn append(&self, path: &[u8]) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.append(true).create(true).follow(FollowSymlinks::No).nonblock(true);
        Ok(self.write_at(path, |dir, name| dir.open_with(name, &options))?.into_std())
    }

    pub fn symlink(&self, path: &[u8], target: &[u8]) -> io::Result<()> {
        self.write_at(path, |dir, name| Ok(raw::symlinkat(as_path(target), dir, name)?))
    }

    /// Renames within this folder.
    pub fn rename(&self, from: &[u8], to: &[u8]) -> io::Result<()> {
        self.write_at(from, |dir, from| dir.rename(from, dir, component(to)?))
    }

    /// Removes a file or link. It is no error if there is none.
    pub fn remove(&self, path: &[u8]) -> io::Result<()> {
        optional(self.at(path, |dir, name| dir.remove_file(name))).map(drop)
    }

    /// Removes a folder if it is empty, and says whether it did.
    pub fn remove_empty(&self, path: &[u8]) -> bool {
        self.at(path, |dir, name| dir.remove_dir(name)).is_ok()
    }

    /// As [`Self::remove_empty`], for an absolute path that has no link in it.
    pub fn remove_empty_at(path: &Path) -> bool {
        let inside = path.as_os_str().as_encoded_bytes().strip_prefix(b"/").unwrap_or_default();
        Folder::open(Path::new("/")).is_ok_and(|root| Self(root).remove_empty(inside))
    }

    /// Sets this folder's own permissions. A set-group-ID bit that it has inherited stays.
    pub fn set_permissions(&self, permissions: u32) -> io::Result<()> {
        use std::os::unix::fs::PermissionsExt;

        let folder = self.reopen()?;
        let inherited = folder.metadata()?.permissions().mode() & 0o7000;
        folder.set_permissions(std::fs::Permissions::from_mode(inherited | permissions))
    }

    /// A sync of this makes the folder's names durable.
    pub fn open_to_sync(&self) -> io::Result<File> {
        fault::step()?;
        self.reopen()
    }

    /// Makes everything on this folder's file system durable, where the kernel can.
    pub fn sync_file_system(&self) -> io::Result<()> {
        fault::step()?;
        #[cfg(target_os = "linux")]
        raw::syncfs(self.reopen()?)?;
        #[cfg(not(target_os = "linux"))]
        self.reopen()?.sync_all()?;
        Ok(())
    }
}
