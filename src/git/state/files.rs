//! The worktree's part of the state. It trusts neither the index's stat data nor its flags.

use std::collections::BTreeSet;
use std::io;

use bstr::{BString, ByteSlice};

use super::{Hashes, Items, parts};
use crate::base::{Context, Result};
use crate::git::Repo;
use crate::git::pathspec::Pathspec;
use crate::git::worktree::{self, FoundKind, Ignores};
use crate::sys::{Cursor, FileKind, Folder, Memo, Meta, parallel, split_path};

const MAX_NESTING: usize = 16;

pub fn worktree(repo: &Repo, touched: &[BString], hashes: &Hashes<'_>, depth: usize) -> Result<Items> {
    let Ok(root) = repo.worktree() else { return Ok(Items::default()) };
    let index = repo.index()?;
    let untracked = worktree::untracked(repo, &index, &Pathspec::default(), &Ignores::standard(repo)?, false)?;
    let untracked = untracked.iter().filter(|found| !found.ignored && found.kind != FoundKind::Folder);
    let mut others: BTreeSet<&[u8]> =
        touched.iter().map(|path| path.as_slice()).filter(|path| !path.is_empty()).collect();
    others.extend(untracked.map(|found| found.path.strip_suffix(b"/").unwrap_or(&found.path)));
    let (mut paths, mut others) =
        (Vec::with_capacity(index.entries().len() + others.len()), others.into_iter().peekable());
    for entry in
        index.entries().iter().filter(|entry| entry.stage == 0 || index.stages(&entry.path)[0].stage == entry.stage)
    {
        let tracked = entry.path.as_slice();
        paths
            .extend(std::iter::from_fn(|| others.next_if(|other| *other <= tracked)).filter(|other| *other != tracked));
        paths.push(tracked);
    }
    paths.extend(others);
    let touched: BTreeSet<&[u8]> = touched.iter().map(|path| path.as_slice()).collect();
    let runs = parallel::chunks(&paths, 1024, |paths| {
        let (mut items, mut cursor) = (Items::with_room_for(paths.iter().copied(), 33)?, Cursor::new(root));
        for &path in paths {
            let mut read = || match cursor.parent(path)? {
                Some((folder, _)) => value(repo, folder, path, touched.contains(path), hashes, depth),
                None => Ok(None),
            };
            if let Some(value) = read().context(|| format!("cannot read '{}'", path.as_bstr()))? {
                items.push(path, &value);
            }
        }
        Ok(vec![items])
    })?;
    Ok(Items::join(runs))
}

fn content_hash(folder: &Folder, name: &[u8], meta: &Meta, afresh: bool, hashes: &Memo) -> io::Result<[u8; 32]> {
    if let Some(hash) = hashes.get(meta).filter(|_| !afresh).and_then(|hash| hash.try_into().ok()) {
        return Ok(hash);
    }
    let (file, _) = folder.file(name)?.ok_or_else(|| io::Error::other("it was replaced while being read"))?;
    let hash = *blake3::Hasher::new().update_reader(&file)?.finalize().as_bytes();
    if hashes.get(meta) != Some(&hash) {
        hashes.put(meta, &Meta::of(&file)?, &hash);
    }
    Ok(hash)
}

/// A letter for the type, then a hash of the content.
fn value(
    repo: &Repo,
    folder: &Folder,
    path: &[u8],
    afresh: bool,
    hashes: &Hashes<'_>,
    depth: usize,
) -> Result<Option<[u8; 33]>> {
    let name = split_path(path).1;
    let Some(meta) = folder.meta(name)? else { return Ok(None) };
    let (letter, hash) = match meta.kind {
        FileKind::Special => (b's', [0; 32]),
        FileKind::Link => (b'l', *blake3::hash(&folder.read_link(name)?).as_bytes()),
        FileKind::Folder if !worktree::is_nested_repository(repo, path) => return Ok(None),
        FileKind::Folder if depth == MAX_NESTING => {
            return Err(fatal!("repositories nest more than {MAX_NESTING} deep"));
        }
        FileKind::Folder => {
            let Some(nested) = repo.nested(path)? else { return Ok(None) };
            (b'r', super::with(&nested, parts::refs(&nested)?, &[], hashes, depth + 1)?.digests().digest.0)
        }
        FileKind::File => match content_hash(folder, name, &meta, afresh, hashes) {
            Ok(hash) => (if meta.is_executable() { b'x' } else { b'f' }, hash),
            // Nothing can be planned from a file that can't be read, and any write moves its ctime.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                (b'u', *blake3::hash(format!("{} {:?}", meta.inode, meta.changed).as_bytes()).as_bytes())
            }
            Err(error) => return Err(error.into()),
        },
    };
    let mut value = [letter; 33];
    value[1..].copy_from_slice(&hash);
    Ok(Some(value))
}
