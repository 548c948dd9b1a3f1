//! `.git/lfs/objects`, with a plan's new objects laid over it. Nothing is believed before it is hashed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};

use bstr::ByteSlice;

use super::{Large, Pointer};
use crate::base::bytes::as_path;
use crate::base::{Context, Digest, Result};
use crate::git::objects::Id;
use crate::git::objects::{Purpose, locked};
use crate::git::{ObjectId, Repo};
use crate::sys::Folder;

fn is_empty(pointer: Pointer) -> bool {
    pointer.size == 0 && pointer.oid == Digest::of("")
}

impl Repo {
    /// The object's file, if a sound one is in the store, or in that of a repository that this one borrows from.
    pub fn lfs_file(&self, pointer: Pointer) -> Result<Option<File>> {
        self.check_lfs_storage()?;
        let Ok(common) = self.common() else { return Ok(None) };
        let sound = |folder: &Folder, path: &[u8]| -> Result<Option<File>> {
            let Some((mut file, _)) = folder.file(path)?.filter(|(_, meta)| meta.size == pointer.size) else {
                return Ok(None);
            };
            let found = Pointer::of(&mut file, pointer.size, &mut io::sink())?;
            file.rewind()?;
            Ok((found == pointer).then_some(file))
        };
        let path = pointer.path();
        if let Some(file) = sound(common, &path).context(|| format!("cannot read LFS object {}", pointer.oid))? {
            return Ok(Some(file));
        }
        let (objects, lenders) =
            (self.location.common_dir.path().join("objects"), self.git_file("objects/info/alternates")?);
        Ok(lenders.unwrap_or_default().lines().find_map(|lender| {
            let store = Folder::open(&objects.join(as_path(lender)).parent()?.join("lfs/objects")).ok()?;
            sound(&store, path.strip_prefix(b"lfs/objects/")?).ok()?
        }))
    }

    /// As [`Self::lfs_file`], but it may be one that the plan has yet to store.
    pub fn lfs_file_to_send(&self, pointer: Pointer) -> Result<Option<File>> {
        let Some(id) = self.lfs_held(pointer) else { return self.lfs_file(pointer) };
        let mut file = tempfile::tempfile()?;
        self.objects.copy_blob(id, &mut file)?;
        file.rewind()?;
        Ok(Some(file))
    }

    /// If not, [`Self::has_lfs`] is false of every object that isn't empty.
    pub fn may_have_lfs(&self) -> Result<bool> {
        let has_store = self.common().map_or(Ok(None), |common| common.meta(b"lfs"))?.is_some();
        Ok(has_store
            || !locked(&self.draft.lfs).is_empty()
            || self.config.string("lfs.storage").is_some()
            || self.git_file("objects/info/alternates")?.is_some())
    }

    fn lfs_held(&self, pointer: Pointer) -> Option<ObjectId> {
        let id = locked(&self.draft.lfs).get(&pointer).map(|large| large.content.0);
        id.filter(|id| self.objects.spool.header(*id).is_some())
    }

    /// The objects that the plan adds to the store. Those of a dry run have gone with its spool.
    pub fn lfs_additions(&self) -> Vec<Large> {
        locked(&self.draft.lfs)
            .values()
            .filter(|large| self.objects.spool.header(large.content.0).is_some())
            .cloned()
            .collect()
    }

    /// The pointers, to objects that aren't empty, that some of these objects are.
    pub fn pointers_among(&self, ids: impl IntoIterator<Item = ObjectId>) -> Result<BTreeSet<Pointer>> {
        let pointers = ids.into_iter().filter_map(|id| Pointer::in_blob(&self.objects, id).transpose());
        pointers.filter(|pointer| !pointer.as_ref().is_ok_and(|pointer| is_empty(*pointer))).collect()
    }

    pub fn has_lfs(&self, pointer: Pointer) -> Result<bool> {
        Ok(is_empty(pointer) || self.lfs_held(pointer).is_some() || self.lfs_file(pointer)?.is_some())
    }

    /// The object's content in memory, if it is here.
    pub fn lfs_bytes(&self, pointer: Pointer) -> Result<Option<Vec<u8>>> {
        let mut data = Vec::new();
        if let Some(id) = self.lfs_held(pointer) {
            self.objects.copy_blob(id, &mut data)?;
        } else if let Some(mut file) = self.lfs_file(pointer)? {
            pointer.check(Pointer::of(&mut file, pointer.size, &mut data)?)?;
        } else if !is_empty(pointer) {
            return Ok(None);
        }
        Ok(Some(data))
    }

    /// Puts the object's content in the spool, in bounded memory.
    fn spool_lfs(&self, pointer: Pointer, from: &mut dyn Read) -> Result<ObjectId> {
        self.objects.spool.add_stream(pointer.size, Purpose::Content, |copy| {
            let mut id = self.objects.null();
            let found = Pointer::measure(copy, |copy| {
                self.objects.id_of_stream(pointer.size, from, copy).map(|hashed| id = hashed)
            })?;
            pointer.check(found).map(|()| id)
        })
    }

    /// The object's content as a blob of the spool, if it is here.
    pub fn lfs_content(&self, pointer: Pointer) -> Result<Option<ObjectId>> {
        match self.lfs_held(pointer) {
            None if is_empty(pointer) => self.objects.hold(b"").map(Some),
            None => self.lfs_file(pointer)?.map(|mut file| self.spool_lfs(pointer, &mut file)).transpose(),
            held => Ok(held),
        }
    }

    /// Adds an object to the plan. It reaches the store only through apply.
    pub fn add_lfs(&self, pointer: Pointer, from: &mut dyn Read, path: &[u8], remote: Option<&[u8]>) -> Result {
        let content = Id(self.spool_lfs(pointer, from)?);
        locked(&self.draft.lfs)
            .insert(pointer, Large { pointer, content, path: path.into(), remote: remote.map(Into::into) });
        Ok(())
    }

    /// Adds an object of `other`'s to the plan, if it is there and not here.
    pub fn copy_lfs(&self, other: &Self, pointer: Pointer) -> Result {
        if self.has_lfs(pointer)? {
            return Ok(());
        }
        if let Some(large) = other.lfs_additions().into_iter().find(|large| large.pointer == pointer) {
            self.objects.spool.adopt(&other.objects.spool, large.content.0, Purpose::Content)?;
            locked(&self.draft.lfs).insert(pointer, Large { remote: None, ..large });
            return Ok(());
        }
        other.lfs_file(pointer)?.map_or(Ok(()), |mut file| self.add_lfs(pointer, &mut file, b"", None))
    }

    /// What is stored in place of `file`. With `storing`, its content becomes a part of the plan.
    pub fn lfs_clean(&self, path: &[u8], file: &mut (impl Read + Seek), storing: bool) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        file.rewind()?;
        file.take(Pointer::LIMIT).read_to_end(&mut start)?;
        if start.is_empty() || Pointer::parse(&start).is_some() {
            return Ok(start);
        }
        if storing
            && let Some(entry) = self.config.entries.iter().find(|entry| entry.key.starts_with(b"lfs.extension."))
        {
            return Err(fatal!(
                "'{}' needs the LFS extension in {}, and ztac-git starts no program",
                path.as_bstr(),
                entry.key
            )
            .hint("leave that path out, or use real Git for it"));
        }
        file.rewind()?;
        let pointer = Pointer::of(file, u64::MAX, &mut io::sink())?;
        if storing && !self.has_lfs(pointer)? {
            file.rewind()?;
            self.add_lfs(pointer, file, path, None).context(|| format!("cannot store '{}'", path.as_bstr()))?;
        }
        Ok(pointer.text())
    }

    /// What a read shows for a blob at an LFS path. Only a plan can download.
    pub fn lfs_smudge(&self, path: &[u8], data: Vec<u8>) -> Result<Vec<u8>> {
        let Some(pointer) = self.pointer_to_smudge(path, &data)? else { return Ok(data) };
        let settings = self.lfs_settings()?;
        if !settings.selection(None, None).has(path) {
            return Ok(data);
        }
        let content = self.lfs_bytes(pointer)?.or(settings.skips_errors()?.then_some(data));
        content.ok_or_else(|| {
            fatal!("the LFS object of '{}' is not here", path.as_bstr())
                .hint("download it with `git lfs fetch REMOTE REF`, or set GIT_LFS_SKIP_SMUDGE=1 to get the pointer")
        })
    }
}
