//! One path of the worktree, as the draft has it.

use std::io::{Read, Seek};

use bstr::ByteSlice;

use super::convert::{self, Conversion};
use crate::base::{Context, Result};
use crate::git::index::{Entry, Stat};
use crate::git::repo::content::{Hashing, IN_MEMORY_BYTES, hash_bytes, hash_stream};
use crate::git::repo::{Area, work_mode};
use crate::git::{Mode, Repo, attributes, lfs};

/// Git calls content binary if this much of it holds a NUL.
const SNIFF_BYTES: u64 = 8000;

/// The bytes of a file, or the target of a link, with no conversion.
pub fn work_bytes(repo: &Repo, path: &[u8]) -> Result<Option<(Mode, Vec<u8>)>> {
    let Some(mode) = work_mode(repo, path)?.filter(|mode| mode.is_blob()) else { return Ok(None) };
    repo.check_visible(path)?;
    let data = match repo.draft.file(&Area::Work, path).flatten() {
        Some(content) => Some(repo.objects.blob(content.id)?),
        None if mode == Mode::Link => Some(repo.worktree()?.read_link(path)?),
        None => repo.worktree()?.read(path).context(|| format!("cannot read '{}'", path.as_bstr()))?,
    };
    Ok(data.map(|data| (mode, data)))
}

/// The pointer for a file on disk that is at an LFS path and too large to read whole.
fn large_as_pointer(repo: &Repo, path: &[u8]) -> Result<Option<Vec<u8>>> {
    if work_mode(repo, path)?.is_none_or(|mode| !mode.is_regular()) || repo.draft.file(&Area::Work, path).is_some() {
        return Ok(None);
    }
    repo.check_visible(path)?;
    match repo.worktree()?.file(path).context(|| format!("cannot read '{}'", path.as_bstr()))? {
        Some((mut file, meta))
            if meta.size > IN_MEMORY_BYTES && convert::is_lfs(repo, &*attributes::of(repo)?, path)? =>
        {
            Ok(Some(lfs::clean(repo, path, &mut file, false)?))
        }
        _ => Ok(None),
    }
}

/// The content of `path` as it would be stored.
pub fn work_blob(repo: &Repo, path: &[u8]) -> Result<Option<Vec<u8>>> {
    if let Some(pointer) = large_as_pointer(repo, path)? {
        return Ok(Some(pointer));
    }
    work_bytes(repo, path)?
        .map(|(mode, data)| if mode == Mode::Link { Ok(data) } else { convert::to_git(repo, path, data, false) })
        .transpose()
}

/// The mode to record, where the file system can't be trusted with links or the executable bit.
pub fn recorded_mode(repo: &Repo, on_disk: Mode, known: Option<Mode>) -> Result<Mode> {
    if !on_disk.is_regular() || known == Some(on_disk) {
        Ok(on_disk)
    } else if known == Some(Mode::Link) && !repo.config.bool_or("core.symlinks", true)? {
        Ok(Mode::Link)
    } else if repo.config.bool_or("core.fileMode", true)? {
        Ok(on_disk)
    } else {
        Ok(known.filter(|known| known.is_regular()).unwrap_or(Mode::File))
    }
}

/// The index entry that `path` would get. `known` is the mode that it has now. There is none for
/// a plain folder, or for a repository with no commit.
pub fn work_entry(repo: &Repo, path: &[u8], known: Option<Mode>, hashing: Hashing) -> Result<Option<Entry>> {
    let Some(on_disk) = work_mode(repo, path)? else { return Ok(None) };
    repo.check_visible(path)?;
    if on_disk == Mode::Tree {
        let head = repo.nested(path)?.map(|nested| nested.head()).transpose()?;
        return Ok(head.and_then(|head| head.id).map(|id| Entry::new(path, Mode::Submodule, id)));
    }
    let mode = recorded_mode(repo, on_disk, known)?;
    let storing = hashing != Hashing::Only;
    let convert = |data| if mode == Mode::Link { Ok(data) } else { convert::to_git(repo, path, data, storing) };
    if on_disk == Mode::Link || repo.draft.file(&Area::Work, path).is_some() {
        let stat = repo.worktree()?.meta(path)?.filter(|_| repo.draft.file(&Area::Work, path).is_none());
        let Some((_, data)) = work_bytes(repo, path)? else { return Ok(None) };
        let id = hash_bytes(&repo.objects, &convert(data)?, hashing)?;
        return Ok(Some(Entry { stat: stat.as_ref().map(Stat::of).unwrap_or_default(), ..Entry::new(path, mode, id) }));
    }
    let failure = || format!("cannot read '{}'", path.as_bstr());
    let Some((mut file, meta)) = repo.worktree()?.file(path).context(failure)? else { return Ok(None) };
    let mut data = Vec::with_capacity(meta.size.min(IN_MEMORY_BYTES) as usize + 1);
    let streams = meta.size > IN_MEMORY_BYTES && {
        file.by_ref().take(SNIFF_BYTES).read_to_end(&mut data).context(failure)?;
        let conversion = convert::conversion(repo, &*attributes::of(repo)?, path)?;
        conversion == Conversion::None || (conversion == Conversion::IfText && data.contains(&0))
    };
    let id = if meta.size > IN_MEMORY_BYTES && convert::is_lfs(repo, &*attributes::of(repo)?, path)? {
        hash_bytes(&repo.objects, &lfs::clean(repo, path, &mut file, storing)?, hashing)?
    } else if streams {
        file.rewind()?;
        hash_stream(&repo.objects, meta.size, &mut file, hashing).context(failure)?
    } else {
        file.take(u64::MAX).read_to_end(&mut data).context(failure)?;
        hash_bytes(&repo.objects, &convert(data)?, hashing)?
    };
    Ok(Some(Entry { stat: Stat::of(&meta), ..Entry::new(path, mode, id) }))
}

/// `.lfsconfig` is taken from the worktree, or else the index, or else HEAD.
pub fn lfs_settings(repo: &Repo) -> Result<lfs::Settings<'_>> {
    const FILE: &[u8] = b".lfsconfig";
    let text = match work_bytes(repo, FILE)?.filter(|(mode, _)| mode.is_regular()) {
        Some((_, text)) => text,
        None => {
            let staged = repo.index()?.get(FILE).map(|entry| (entry.mode, entry.id));
            let stored =
                staged.map_or_else(|| repo.objects.lookup(repo.head_tree()?, FILE), |found| Ok(Some(found)))?;
            stored.filter(|(mode, _)| mode.is_regular()).map_or(Ok(Vec::new()), |(_, id)| repo.objects.blob(id))?
        }
    };
    lfs::Settings::new(repo, &text)
}
