//! Writes files as a group: all to temporary names, one sync, then all renamed into place.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;

use bstr::{BString, ByteSlice};

use crate::base::{Context, Result};
use crate::git::repo::{Content, MAX_FILE_THREADS, Sharing};
use crate::git::{Mode, Repo};
use crate::sys::{Eager, Meta, WritableFolder, durable, fault, freeing, split_path};

/// The name that `path` has until it is whole. Git passes over it, and a rollback can find it.
pub fn temporary(path: &[u8]) -> BString {
    let (folder, name) = split_path(path);
    cat!(folder, if folder.is_empty() { "" } else { "/" }, ".ztac-", &blake3::hash(name).to_hex()[..16], ".tmp")
}

pub fn is_temporary(name: &[u8]) -> bool {
    name.starts_with(b".ztac-") && name.ends_with(b".tmp")
}

/// Only its owner can change the permissions of a file, and that user's Git has seen to them.
fn unless_another_users(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        outcome => outcome,
    }
}

pub struct Batch {
    pub root: WritableFolder,
    sharing: Option<Sharing>,
    /// What a new file gets, less the umask.
    usual_permissions: u32,
    /// Otherwise the whole file system is synced.
    sync_each: bool,
    /// The folder that was worked in last, by its path.
    last_folder: Option<(BString, WritableFolder)>,
    /// The files and folders whose turn to be synced is yet to come.
    unsynced: Vec<File>,
    max_unsynced: usize,
    staged: Vec<BString>,
    /// The folders whose names have changed.
    changed: BTreeSet<BString>,
}

impl Batch {
    /// `size` is about how many files it will write.
    pub fn new(root: WritableFolder, size: usize) -> Self {
        Self {
            sync_each: !durable::is_worth_syncing_whole(&root, size),
            root,
            sharing: None,
            usual_permissions: 0o666,
            last_folder: None,
            unsynced: Vec::new(),
            max_unsynced: durable::OPEN_AT_ONCE,
            staged: Vec::new(),
            changed: BTreeSet::new(),
        }
    }

    /// For a part of the Git folder, which other users may share.
    pub fn in_git_folder(repo: &Repo, root: WritableFolder, size: usize) -> Result<Self> {
        let mut batch = Self::new(root, size);
        batch.sharing = Sharing::of(repo)?;
        Ok(batch)
    }

    /// For objects, which nobody may write to again.
    pub fn read_only(mut self) -> Self {
        self.usual_permissions = 0o444;
        self
    }

    /// The empty path is the root.
    pub fn share_folder(&self, path: &[u8]) -> Result {
        let Some(sharing) = self.sharing else { return Ok(()) };
        let Some(folder) = self.root.folder(path)? else { return Ok(()) };
        let shared = folder.set_permissions(sharing.for_folder(Meta::of(&folder)?.permissions));
        unless_another_users(shared).context(|| format!("cannot set the permissions of '{}'", path.as_bstr()))
    }

    fn share_file(&self, file: &File) -> io::Result<()> {
        let Some(sharing) = self.sharing else { return Ok(()) };
        let permissions = sharing.for_file(Meta::of(file)?.permissions);
        unless_another_users(file.set_permissions(Permissions::from_mode(permissions)))
    }

    /// `None` if there is no such folder.
    fn folder(&mut self, path: &[u8]) -> io::Result<Option<WritableFolder>> {
        if self.last_folder.as_ref().is_none_or(|(last, _)| last != path) {
            self.last_folder = self.root.folder(path)?.map(|folder| (path.into(), folder));
        }
        Ok(self.last_folder.as_ref().map(|(_, folder)| folder.clone()))
    }

    pub fn make_folder(&mut self, path: &[u8]) -> Result<WritableFolder> {
        let folder = match self.folder(path)? {
            Some(folder) => folder,
            None => {
                self.changed.extend(path.find_iter("/").chain([0]).map(|end| path[..end].into()));
                self.root.make_folders(path).context(|| format!("cannot make the folder '{}'", path.as_bstr()))?
            }
        };
        // Taking a lock may have made some of them.
        if self.sharing.is_some() && !path.is_empty() {
            path.find_iter("/").chain([path.len()]).try_for_each(|end| self.share_folder(&path[..end]))?;
        }
        Ok(folder)
    }

    pub fn remove(&mut self, path: &[u8], is_folder: bool) -> Result {
        fault::step()?;
        let (above, name) = split_path(path);
        let failure = || format!("cannot remove '{}'", path.as_bstr());
        if is_folder {
            self.last_folder = None;
            // One that has gained a file since stays, with that file.
            self.root.remove_empty(path);
        } else if let Some(folder) = self.folder(above).context(failure)? {
            freeing::put_off(&folder, name);
            folder.remove(name).context(failure)?;
        }
        self.changed.insert(above.into());
        Ok(())
    }

    /// With no `permissions`, the mode and the umask decide them.
    pub fn stage(
        &mut self,
        path: &[u8],
        mode: Mode,
        permissions: Option<u32>,
        fill: impl FnOnce(&mut dyn Write) -> Result,
    ) -> Result {
        let (above, name) = split_path(path);
        let (folder, name) = (self.make_folder(above)?, temporary(name));
        let write = || -> Result<Option<File>> {
            if mode == Mode::Link {
                let mut target = Vec::new();
                fill(&mut target)?;
                folder.remove(&name)?;
                return Ok(folder.symlink(&name, &target).map(|()| None)?);
            }
            let usual = if mode == Mode::Executable { 0o777 } else { self.usual_permissions };
            let file = folder.create_anew(&name, permissions.unwrap_or(usual))?;
            let mut out = BufWriter::new(Eager::new(&file));
            fill(&mut out)?;
            fault::step()?;
            out.flush()?;
            drop(out);
            if let Some(permissions) = permissions {
                file.set_permissions(Permissions::from_mode(permissions))?;
            }
            self.share_file(&file)?;
            Ok(Some(file))
        };
        let written = write().context(|| format!("cannot write '{}'", path.as_bstr()));
        self.staged.push(path.into());
        written?.map_or(Ok(()), |file| self.sync_soon(file))
    }

    fn sync_soon(&mut self, file: File) -> Result {
        if self.sync_each {
            self.unsynced.push(file);
        }
        if self.unsynced.len() >= self.max_unsynced { self.sync() } else { Ok(()) }
    }

    fn sync(&mut self) -> Result {
        durable::write_back_all(&std::mem::take(&mut self.unsynced)).context(|| "cannot sync what was written")
    }

    /// Stages a blob of `repo` at each path, on several threads if there are many.
    pub fn stage_blobs(&mut self, repo: &Repo, files: &[(&[u8], Content)]) -> Result {
        let parts = repo.share_out_files(files, |repo, run| {
            let mut part = self.part(if run.len() < files.len() { MAX_FILE_THREADS } else { 1 });
            for (path, blob) in run {
                part.stage(path, blob.mode, blob.permissions, |out| repo.objects.copy_blob(blob.id, out))?;
            }
            Ok(vec![part])
        })?;
        for mut part in parts {
            self.staged.append(&mut part.staged);
            self.changed.append(&mut part.changed);
            self.unsynced.append(&mut part.unsynced);
        }
        Ok(())
    }

    /// An empty batch like this one. `count` of them keep no more files open than this one would.
    fn part(&self, count: usize) -> Self {
        Self {
            root: self.root.clone(),
            last_folder: None,
            unsynced: Vec::new(),
            max_unsynced: self.max_unsynced / count,
            staged: Vec::new(),
            changed: BTreeSet::new(),
            ..*self
        }
    }

    pub fn stage_bytes(&mut self, path: &[u8], data: &[u8]) -> Result {
        self.stage(path, Mode::File, None, |out| Ok(out.write_all(data)?))
    }

    /// Gives a file new content, and keeps its inode.
    pub fn overwrite(&mut self, path: &[u8], mode: Mode, data: &[u8]) -> Result {
        let write = || -> Result {
            let mut file = self.root.append(path)?;
            let old = file.metadata()?.permissions().mode();
            // Whoever may read an executable file may run it.
            let execute = if mode == Mode::Executable { (old & 0o444) >> 2 } else { 0 };
            file.set_len(0)?;
            file.write_all(data)?;
            file.set_permissions(Permissions::from_mode(old & 0o666 | execute))?;
            Ok(durable::write_back(&file)?)
        };
        write().context(|| format!("cannot write '{}'", path.as_bstr()))
    }

    /// Adds to a file in place, making it if need be.
    pub fn append(&mut self, path: &[u8], text: &[u8]) -> Result {
        self.make_folder(split_path(path).0)?;
        let mut file = self.root.append(path)?;
        if file.metadata()?.len() == 0 {
            self.changed.insert(split_path(path).0.into());
            self.share_file(&file)?;
        }
        file.write_all(text)?;
        self.sync_soon(file)
    }

    fn put_in_place(&mut self, path: &[u8]) -> io::Result<()> {
        let (above, name) = split_path(path);
        let folder = self.folder(above)?.ok_or(io::ErrorKind::NotFound)?;
        freeing::put_off(&folder, name);
        self.changed.insert(above.into());
        folder.rename(&temporary(name), name)
    }

    /// Renames the staged files into place, in the order that they were staged.
    pub fn commit(mut self) -> Result {
        self.sync()?;
        if !self.sync_each {
            self.root.sync_file_system()?;
        }
        durable::order_writes(&self.root)?;
        for path in self.staged.clone() {
            self.put_in_place(&path).context(|| format!("cannot write '{path}'"))?;
        }
        self.staged.clear();
        if !self.sync_each {
            return Ok(self.root.sync_file_system()?);
        }
        for path in std::mem::take(&mut self.changed) {
            if let Some(folder) = self.root.folder(&path)? {
                self.sync_soon(folder.open_to_sync()?)?;
            }
        }
        self.sync()?;
        Ok(durable::flush_drive(&self.root)?)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        for path in &self.staged {
            let _ = self.root.remove(&temporary(path));
        }
    }
}
