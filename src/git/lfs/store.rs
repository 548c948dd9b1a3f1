//! `.git/lfs/objects`, with a plan's new objects laid over it. Nothing is believed before it is hashed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};

use bstr::ByteSlice;

use super::{Large, Pointer, settings};
use crate::base::bytes::as_path;
use crate::base::{Context, Digest, Result};
use crate::git::objects::{Id, Purpose, locked};
use crate::git::{ObjectId, Repo};
use crate::sys::Folder;

fn is_empty(pointer: Pointer) -> bool {
    pointer.size == 0 && pointer.oid == Digest::of("")
}

/// The object's file, if a sound one is in the store, or in that of a repository that this one borrows from.
pub fn file(repo: &Repo, pointer: Pointer) -> Result<Option<File>> {
    settings::check_storage(repo)?;
    let Ok(common) = repo.common() else { return Ok(None) };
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
        (repo.location.common_dir.path().join("objects"), repo.git_file("objects/info/alternates")?);
    Ok(lenders.unwrap_or_default().lines().find_map(|lender| {
        let store = Folder::open(&objects.join(as_path(lender)).parent()?.join("lfs/objects")).ok()?;
        sound(&store, path.strip_prefix(b"lfs/objects/")?).ok()?
    }))
}

/// As [`file`], but it may be one that the plan has yet to store.
pub fn file_to_send(repo: &Repo, pointer: Pointer) -> Result<Option<File>> {
    let Some(id) = lfs_held(repo, pointer) else { return file(repo, pointer) };
    let mut file = tempfile::tempfile()?;
    repo.objects.copy_blob(id, &mut file)?;
    file.rewind()?;
    Ok(Some(file))
}

/// If not, [`has`] is false of every object that isn't empty.
pub fn may_have_lfs(repo: &Repo) -> Result<bool> {
    let has_store = repo.common().map_or(Ok(None), |common| common.meta(b"lfs"))?.is_some();
    Ok(has_store
        || !locked(&repo.draft.lfs).is_empty()
        || repo.config.string("lfs.storage").is_some()
        || repo.git_file("objects/info/alternates")?.is_some())
}

fn lfs_held(repo: &Repo, pointer: Pointer) -> Option<ObjectId> {
    let id = locked(&repo.draft.lfs).get(&pointer).map(|large| large.content.0);
    id.filter(|id| repo.objects.spool.header(*id).is_some())
}

/// The objects that the plan adds to the store. Those of a dry run have gone with its spool.
pub fn additions(repo: &Repo) -> Vec<Large> {
    locked(&repo.draft.lfs)
        .values()
        .filter(|large| repo.objects.spool.header(large.content.0).is_some())
        .cloned()
        .collect()
}

/// The pointers, to objects that aren't empty, that some of these objects are.
pub fn pointers_among(repo: &Repo, ids: impl IntoIterator<Item = ObjectId>) -> Result<BTreeSet<Pointer>> {
    let pointers = ids.into_iter().filter_map(|id| Pointer::in_blob(&repo.objects, id).transpose());
    pointers.filter(|pointer| !pointer.as_ref().is_ok_and(|pointer| is_empty(*pointer))).collect()
}

pub fn has(repo: &Repo, pointer: Pointer) -> Result<bool> {
    Ok(is_empty(pointer) || lfs_held(repo, pointer).is_some() || file(repo, pointer)?.is_some())
}

/// The object's content in memory, if it is here.
pub fn bytes(repo: &Repo, pointer: Pointer) -> Result<Option<Vec<u8>>> {
    let mut data = Vec::new();
    if let Some(id) = lfs_held(repo, pointer) {
        repo.objects.copy_blob(id, &mut data)?;
    } else if let Some(mut file) = file(repo, pointer)? {
        pointer.check(Pointer::of(&mut file, pointer.size, &mut data)?)?;
    } else if !is_empty(pointer) {
        return Ok(None);
    }
    Ok(Some(data))
}

/// Puts the object's content in the spool, in bounded memory.
fn spool_lfs(repo: &Repo, pointer: Pointer, from: &mut dyn Read) -> Result<ObjectId> {
    repo.objects.spool.add_stream(pointer.size, Purpose::Content, |copy| {
        let mut id = repo.objects.null();
        let found = Pointer::measure(copy, |copy| {
            repo.objects.id_of_stream(pointer.size, from, copy).map(|hashed| id = hashed)
        })?;
        pointer.check(found).map(|()| id)
    })
}

/// The object's content as a blob of the spool, if it is here.
pub fn content(repo: &Repo, pointer: Pointer) -> Result<Option<ObjectId>> {
    match lfs_held(repo, pointer) {
        None if is_empty(pointer) => repo.objects.hold(b"").map(Some),
        None => file(repo, pointer)?.map(|mut file| spool_lfs(repo, pointer, &mut file)).transpose(),
        held => Ok(held),
    }
}

/// Adds an object to the plan. It reaches the store only through apply.
pub fn add(repo: &Repo, pointer: Pointer, from: &mut dyn Read, path: &[u8], remote: Option<&[u8]>) -> Result {
    let content = Id(spool_lfs(repo, pointer, from)?);
    locked(&repo.draft.lfs)
        .insert(pointer, Large { pointer, content, path: path.into(), remote: remote.map(Into::into) });
    Ok(())
}

/// Adds an object of `other`'s to the plan, if it is there and not here.
pub fn copy(repo: &Repo, other: &Repo, pointer: Pointer) -> Result {
    if has(repo, pointer)? {
        return Ok(());
    }
    if let Some(large) = additions(other).into_iter().find(|large| large.pointer == pointer) {
        repo.objects.spool.adopt(&other.objects.spool, large.content.0, Purpose::Content)?;
        locked(&repo.draft.lfs).insert(pointer, Large { remote: None, ..large });
        return Ok(());
    }
    file(other, pointer)?.map_or(Ok(()), |mut file| add(repo, pointer, &mut file, b"", None))
}

/// What is stored in place of `file`. With `storing`, its content becomes a part of the plan.
pub fn clean(repo: &Repo, path: &[u8], file: &mut (impl Read + Seek), storing: bool) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(Pointer::LIMIT).read_to_end(&mut start)?;
    if start.is_empty() || Pointer::parse(&start).is_some() {
        return Ok(start);
    }
    if storing && let Some(entry) = repo.config.entries.iter().find(|entry| entry.key.starts_with(b"lfs.extension.")) {
        return Err(fatal!(
            "'{}' needs the LFS extension in {}, and ztac-git starts no program",
            path.as_bstr(),
            entry.key
        )
        .hint("leave that path out, or use real Git for it"));
    }
    file.rewind()?;
    let pointer = Pointer::of(file, u64::MAX, &mut io::sink())?;
    if storing && !has(repo, pointer)? {
        file.rewind()?;
        add(repo, pointer, file, path, None).context(|| format!("cannot store '{}'", path.as_bstr()))?;
    }
    Ok(pointer.text())
}

/// What a read shows for a blob at an LFS path. Only a plan can download.
pub fn smudge(
    repo: &Repo,
    path: &[u8],
    data: Vec<u8>,
    load: fn(&Repo) -> Result<settings::Settings<'_>>,
) -> Result<Vec<u8>> {
    let Some(pointer) = settings::pointer_to_smudge(repo, path, &data)? else { return Ok(data) };
    let settings = load(repo)?;
    if !settings.selection(None, None).has(path) {
        return Ok(data);
    }
    let content = bytes(repo, pointer)?.or(settings.skips_errors()?.then_some(data));
    content.ok_or_else(|| {
        fatal!("the LFS object of '{}' is not here", path.as_bstr())
            .hint("download it with `git lfs fetch REMOTE REF`, or set GIT_LFS_SKIP_SMUDGE=1 to get the pointer")
    })
}
