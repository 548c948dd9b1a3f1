//! Moves objects and refs into fewer files. A file goes only once all that it holds is safe in another, so a crash at
//! any step leaves the same objects and refs, and there is nothing to roll back.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Seek, Write};

use bstr::BString;
use gix_ref::packed;

use super::batch::Batch;
use super::objects::{copy_pack, loose_path};
use crate::base::bytes::{as_path, of_path};
use crate::base::{Bytes, Context, Result};
use crate::git::objects::{Incoming, Pack};
use crate::git::plan::Packing;
use crate::git::remote::pack;
use crate::git::repo::Target;
use crate::git::storage::{Storage, StoredPack};
use crate::git::{ObjectId, Repo};
use crate::sys::WritableFolder;

/// How the folder in which a pack is made begins. Git's own `gc` also clears such a folder away.
const WORKSHOP: &str = "tmp_objdir-ztac-";
/// The index goes first, so that no reader looks for the pack afterwards.
const PACK_FILES: [&str; 5] = [".idx", ".pack", ".rev", ".bitmap", ".promisor"];

pub fn carry_out(repo: &Repo, packing: &Packing) -> Result {
    if !packing.refs.is_empty() && repo.tables().is_none() {
        pack_refs(repo, &packing.refs)?;
    }
    if !packing.loose && !packing.packs {
        return Ok(());
    }
    let storage = Storage::of(repo)?;
    for (name, _) in storage.folder.list()?.iter().filter(|(name, _)| name.starts_with(WORKSHOP.as_bytes())) {
        std::fs::remove_dir_all(repo.location.objects_path().join(as_path(name)))?;
    }
    let merges = packing.packs && !repo.config.bool_or("extensions.preciousObjects", false)?;
    let packs = storage.packs.iter().filter(|_| merges).skip(packing.spares_largest_pack.into());
    // What a promisor remote sent stays apart, since only that may name objects which aren't here.
    let (promised, own): (Vec<_>, Vec<_>) = packs.partition(|pack| pack.is_promisor);
    combine(repo, &storage, &promised, &[])?;
    combine(repo, &storage, &own, if packing.loose { &storage.loose } else { &[] })?;
    list_packs(repo, &storage)
}

/// Puts one pack in place of `packs` and `loose`.
fn combine(repo: &Repo, storage: &Storage, packs: &[&StoredPack], loose: &[ObjectId]) -> Result {
    if packs.len() < 2 && loose.is_empty() {
        return Ok(());
    }
    let mut packed = BTreeSet::new();
    for pack in packs {
        packed.extend(pack.ids(repo)?);
    }
    let unpacked: Vec<ObjectId> = loose.iter().copied().filter(|id| !packed.contains(id)).collect();

    let workshop = tempfile::Builder::new().prefix(WORKSHOP).tempdir_in(repo.location.objects_path())?;
    let mut file = BufWriter::new(tempfile::tempfile_in(&workshop)?);
    pack::write(&repo.objects, packed.iter().chain(&unpacked).copied().collect(), &mut file)?;
    file.rewind()?;
    // Indexing hashes every object again, so what the index lists is known to be whole.
    let Some(new) = pack::receive(&repo.objects, file.get_ref(), workshop.path())? else { return Ok(()) };
    let new = Incoming { promisor: packs.iter().any(|pack| pack.is_promisor), ..new };
    let indexed = Pack::open(&new, repo.objects.hash)?;
    if let Some(id) = packed.iter().chain(&unpacked).find(|id| !indexed.has(**id)) {
        return Err(fatal!("object {id} is corrupt, so nothing was packed").hint("`git fsck` lists the damage"));
    }
    copy_pack(repo, &new)?;

    let mut batch = Batch::new(WritableFolder::at_handle(storage.folder.clone()), loose.len() + packs.len());
    let new_name = new.path.path().file_stem().map(|stem| cat!("pack/", of_path(stem.as_ref())));
    let replaced: Vec<_> = packs.iter().filter(|pack| Some(&pack.stem) != new_name.as_ref()).collect();
    if !replaced.is_empty() {
        drop_shared_index(repo, &mut batch)?;
    }
    for pack in replaced {
        PACK_FILES.iter().try_for_each(|ending| batch.remove(&cat!(pack.stem, ending), false))?;
    }
    loose.iter().try_for_each(|id| batch.remove(&loose_path(*id), false))?;
    batch.commit()
}

/// Git's index of several packs would name those that go. It is only a cache.
fn drop_shared_index(repo: &Repo, batch: &mut Batch) -> Result {
    let names = batch.root.listed(b"pack")?.map(|(_, names)| names).unwrap_or_default();
    for (name, _) in names.into_iter().filter(|(name, _)| name.starts_with(b"multi-pack-index")) {
        match batch.root.folder(&cat!("pack/", name))? {
            Some(_) => std::fs::remove_dir_all(repo.location.objects_path().join("pack").join(as_path(&name)))?,
            None => batch.remove(&cat!("pack/", name), false)?,
        }
    }
    Ok(())
}

/// Keeps `info/packs` true, which a web server without Git hands to its clients.
fn list_packs(repo: &Repo, storage: &Storage) -> Result {
    const LIST: &[u8] = b"info/packs";
    let Some((_, names)) = storage.folder.listed(b"pack")?.filter(|_| matches!(storage.folder.meta(LIST), Ok(Some(_))))
    else {
        return Ok(());
    };
    let packs = names.iter().filter(|(name, _)| name.ends_with(b".pack"));
    let lines: BTreeSet<BString> = packs.map(|(name, _)| cat!("P ", name, "\n")).collect();
    let mut batch = Batch::in_git_folder(repo, WritableFolder::at_handle(storage.folder.clone()), 1)?;
    batch.stage_bytes(LIST, &cat!(bstr::concat(lines), "\n"))?;
    batch.commit()
}

/// Each of `names` is locked, as is `packed-refs`. One that is symbolic, or names a missing object, stays as it is.
fn pack_refs(repo: &Repo, names: &[Bytes]) -> Result {
    let git = WritableFolder::at_handle(repo.common()?.clone());
    let mut values: BTreeMap<BString, ObjectId> = BTreeMap::new();
    if let Some(text) = git.read(b"packed-refs")? {
        let corrupt = || "the file 'packed-refs' is corrupt";
        for found in packed::Buffer::from_bytes(&text, repo.objects.hash).context(corrupt)?.iter().context(corrupt)? {
            let found = found.context(corrupt)?;
            values.insert(found.name.as_bstr().into(), found.target());
        }
    }
    let mut moved = Vec::new();
    for name in names {
        let id = git.read(name)?.and_then(|text| Target::parse(&text)?.id());
        if let Some(id) = id.filter(|id| repo.objects.is_stored(*id)) {
            values.insert(name.0.clone(), id);
            moved.push(name);
        }
    }
    let mut text = b"# pack-refs with: peeled fully-peeled sorted \n".to_vec();
    for (name, id) in values {
        put!(text, id.to_string(), " ", name, "\n")?;
        if let Some(peeled) = repo.objects.peel(id, None)?.filter(|peeled| *peeled != id) {
            writeln!(text, "^{peeled}")?;
        }
    }
    let mut batch = Batch::in_git_folder(repo, git.clone(), 1)?;
    batch.stage_bytes(b"packed-refs", &text)?;
    batch.commit()?;
    let mut batch = Batch::new(git.clone(), moved.len());
    moved.into_iter().try_for_each(|name| batch.remove(name, false))?;
    batch.commit()
}
