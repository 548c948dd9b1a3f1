//! Writes a set of changes: files, then the index, then refs and their logs.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::batch::{Batch, is_temporary, temporary};
use super::handles::{make_root, writable};
use super::{index, reftable};
use crate::base::bytes::of_path;
use crate::base::{Context, Result};
use crate::git::fence::{Fence, fold};
use crate::git::index::Entry;
use crate::git::plan::{Changes, FileChange, LogLines, Plan, RefChange};
use crate::git::repo::{Area, Content};
use crate::git::{Mode, Repo};
use crate::sys::{FileKind, WritableFolder, split_path};

/// The owner's three permissions.
const OWNER: u32 = 0o700;

fn root(repo: &Repo, area: &Area) -> Result<WritableFolder> {
    writable(repo, area)?.map_or_else(|| make_root(area.root(&repo.location)?), Ok)
}

pub fn changes(repo: &mut Repo, changes: &Changes, refreshed: &[Entry]) -> Result {
    for group in changes.files.chunk_by(|one, other| one.area == other.area) {
        if group[0].area == Area::Git && repo.tables().is_some() {
            reftable::files(repo, &root(repo, &Area::Git)?, group)?;
        }
        files(repo, group)?;
    }
    let checks_out = changes.files.iter().any(|file| file.blob.is_some());
    if !changes.index.is_empty() || !refreshed.is_empty() || checks_out || changes.forgets_resolved {
        index::write(repo, changes, refreshed)?;
    }
    if repo.tables().is_some() && !(changes.refs.is_empty() && changes.logs.is_empty()) {
        reftable::refs_and_logs(repo, &root(repo, &Area::Git)?, changes)?;
    } else if !changes.refs.is_empty() {
        refs(repo, &changes.refs)?;
    }
    if !changes.logs.is_empty() && repo.tables().is_none() {
        let mut batch = Batch::in_git_folder(repo, root(repo, &Area::Git)?, changes.logs.len())?;
        changes
            .logs
            .iter()
            .try_for_each(|log| append(&mut batch, log).context(|| format!("cannot write '{}'", log.path)))?;
        batch.commit()?;
    }
    super::linked::refresh_indexes(repo, changes)?;
    // An area's own folder goes last of all, once nothing is left in it.
    for file in changes.files.iter().rev().filter(|file| file.path.is_empty() && file.new.is_none()) {
        WritableFolder::remove_empty_at(file.area.root(&repo.location)?);
    }
    Ok(())
}

/// `group` is sorted, and all in one area.
fn files(repo: &Repo, group: &[FileChange]) -> Result {
    let mut batch = match &group[0].area {
        Area::Git => Batch::in_git_folder(repo, root(repo, &Area::Git)?, group.len())?,
        area => Batch::new(root(repo, area)?, group.len()),
    };
    if !repo.exists() || group.iter().any(|file| file.config) {
        batch.share_folder(b"")?;
    }
    let mut restricted = Vec::new();
    let group = group.iter().filter(|file| !repo.is_in_tables(&file.area, &file.path));
    // Nothing could be changed in a read-only folder that the plan removes, or gives other permissions.
    for file in group.clone() {
        let closed = file.old.filter(|old| old.mode == Mode::Tree).and_then(|old| old.permissions);
        if let Some(permissions) = closed.filter(|permissions| permissions & OWNER != OWNER) {
            set_folder_permissions(&batch.root, &file.path, permissions | OWNER)?;
        }
    }
    for file in group.clone().rev().filter(|file| !file.path.is_empty()) {
        // A rename replaces one file with another in a single step. Anything else has to go first.
        if let Some(old) = file.old.filter(|old| !old.mode.is_blob() || file.new.is_none_or(|new| !new.mode.is_blob()))
        {
            batch.remove(&file.path, !old.mode.is_blob())?;
        }
    }
    let mut blobs = Vec::new();
    for file in group {
        match file.new {
            Some(new) if is_mounted_in_cell(repo, file) => {
                batch.overwrite(&file.path, new.mode, &repo.objects.blob(new.id)?)?;
            }
            Some(new) if new.mode.is_blob() => blobs.push((file.path.as_slice(), new)),
            Some(new) => {
                batch.make_folder(&file.path)?;
                // A folder that is put back or moved is private before it is filled, and read-only only afterwards.
                if let Some(permissions) = new.permissions {
                    set_folder_permissions(&batch.root, &file.path, permissions | OWNER)?;
                    restricted.extend((permissions & OWNER != OWNER).then_some((&file.path, permissions)));
                }
            }
            None => {}
        }
    }
    batch.stage_blobs(repo, &blobs)?;
    let root = batch.root.clone();
    batch.commit()?;
    restricted.into_iter().rev().try_for_each(|(path, permissions)| set_folder_permissions(&root, path, permissions))
}

/// Whether a cell has a read-only mount on this very file. A rename would take the mount away, and let it write.
fn is_mounted_in_cell(repo: &Repo, file: &FileChange) -> bool {
    let is_regular = |content: Option<Content>| content.is_some_and(|content| content.mode.is_regular());
    let is_covered = |fence: &Fence| fence.covers_alone(&repo.location.top().join(file.path.path()));
    file.area == Area::Work
        && is_regular(file.old)
        && is_regular(file.new)
        && repo.call.fence.as_deref().is_some_and(is_covered)
}

fn set_folder_permissions(root: &WritableFolder, path: &[u8], permissions: u32) -> Result {
    let set = || root.folder(path)?.map_or(Ok(()), |folder| folder.set_permissions(permissions));
    set().context(|| format!("cannot set the permissions of '{}'", path.as_bstr()))
}

fn refs(repo: &Repo, changes: &[RefChange]) -> Result {
    let git = root(repo, &Area::Git)?;
    let names = |written: bool| {
        let those = changes.iter().filter(|change| change.new.is_some() == written);
        those.map(|change| change.name.as_slice()).collect::<BTreeSet<_>>()
    };
    // The file system may fold case.
    let folded: Vec<String> = names(true).into_iter().map(fold).collect();
    let written: BTreeSet<&[u8]> = folded.iter().map(String::as_bytes).collect();
    // A renamed branch has its new name before it loses the old, so that `git gc` never finds its commits under none.
    // Only where `a` becomes `a/b` or `A`, or the reverse, must the old one go first.
    let (in_the_way, others): (BTreeSet<&[u8]>, _) = names(false).into_iter().partition(|name| {
        let name = fold(name).into_bytes();
        let folder = cat!(name, "/");
        let has_below = written.range(folder.as_slice()..).next().is_some_and(|other| other.starts_with(&folder));
        has_below
            || name.find_iter("/").any(|slash| written.contains(&name[..slash]))
            || written.contains(name.as_slice())
    });
    delete_refs(repo, &git, &in_the_way)?;
    let mut batch = Batch::in_git_folder(repo, git.clone(), written.len())?;
    // HEAD goes last, so that it never names a branch that isn't there yet.
    for change in changes.iter().rev() {
        if let Some(target) = &change.new {
            let path = repo.git_path(&change.name);
            remove_empty_tree(&git, &path)?;
            batch.stage_bytes(&path, &cat!(target.text(), "\n"))?;
        }
    }
    batch.commit()?;
    delete_refs(repo, &git, &others)
}

fn delete_refs(repo: &Repo, git: &WritableFolder, names: &BTreeSet<&[u8]>) -> Result {
    if names.is_empty() {
        return Ok(());
    }
    // The packed entry goes first, or for a moment the ref would fall back to it.
    if let Some(packed) = git.read(b"packed-refs")? {
        let mut keeping = true;
        let kept = bstr::concat(packed.lines_with_terminator().filter(|line| {
            if !line.starts_with(b"^") {
                keeping = line.trim_ascii_end().split_once_str(" ").is_none_or(|(_, name)| !names.contains(name));
            }
            keeping
        }));
        if kept != packed {
            let mut batch = Batch::in_git_folder(repo, git.clone(), 1)?;
            batch.stage_bytes(b"packed-refs", &kept)?;
            batch.commit()?;
        }
    }
    let mut batch = Batch::new(git.clone(), names.len());
    let paths: Vec<_> = names.iter().map(|name| repo.git_path(name)).collect();
    for neighbours in paths.chunk_by(|one, other| split_path(one).0 == split_path(other).0) {
        neighbours.iter().try_for_each(|path| batch.remove(path, false))?;
        prune_ref_folders(git, &neighbours[0]);
    }
    batch.commit()
}

/// Removes the empty folders above a ref or its log, down to the likes of `refs/heads`.
pub fn prune_ref_folders(git: &WritableFolder, path: &[u8]) {
    let Some(start) = path.find("refs/") else { return };
    let mut folder = split_path(path).0;
    while folder.get(start..).is_some_and(|rest| rest.find_iter("/").count() > 1) && git.remove_empty(folder) {
        folder = split_path(folder).0;
    }
}

/// Git leaves empty folders behind, and one may stand where a ref or its log must go.
pub fn remove_empty_tree(git: &WritableFolder, path: &[u8]) -> Result {
    if let Some(folder) = git.folder(path)? {
        for (name, _) in folder.list()?.into_iter().filter(|(_, kind)| *kind == FileKind::Folder) {
            remove_empty_tree(&folder, &name)?;
        }
        git.remove_empty(path);
    }
    Ok(())
}

fn append(batch: &mut Batch, log: &LogLines) -> Result {
    remove_empty_tree(&batch.root, &log.path)?;
    batch.append(&log.path, &log.text)
}

/// Takes back as much of each addition as was written, unless more has been added since.
pub fn truncate_logs(repo: &Repo, logs: &[LogLines], lengths: &[Option<u64>]) -> Result {
    let Some(git) = writable(repo, &Area::Git)? else { return Ok(()) };
    if repo.tables().is_some() {
        return reftable::truncate_logs(repo, &git, logs, lengths);
    }
    for (log, length) in logs.iter().zip(lengths) {
        let Some(text) = git.read(&log.path)? else { continue };
        match (length, text.get(length.unwrap_or(0) as usize..).filter(|added| log.text.starts_with(added))) {
            (Some(length), Some([_, ..])) => git.append(&log.path)?.set_len(*length)?,
            (None, Some(_)) => {
                git.remove(&log.path)?;
                prune_ref_folders(&git, &log.path);
            }
            _ => {}
        }
    }
    Ok(())
}

/// Removes what a killed apply had staged.
pub fn remove_temporaries(repo: &Repo, plan: &Plan) -> Result {
    for file in plan
        .changes
        .files
        .iter()
        .filter(|file| [file.old, file.new].iter().flatten().any(|content| content.mode != Mode::Tree))
    {
        writable(repo, &file.area)?.map_or(Ok(()), |root| root.remove(&temporary(&file.path)))?;
    }
    let Some(git) = writable(repo, &Area::Git)? else { return Ok(()) };
    if repo.tables().is_some() {
        reftable::remove_temporaries(repo, &git, plan)?;
    }
    for path in plan.changes.refs.iter().map(|change| repo.git_path(&change.name)).chain(["packed-refs".into()]) {
        git.remove(&temporary(&path))?;
    }
    let _ = std::fs::remove_file(crate::base::bytes::as_path(&temporary(of_path(&repo.location.index_path()))));
    let Some(objects) = super::objects::folder(repo)? else { return Ok(()) };
    for (name, _) in objects.list()? {
        let Some(folder) = objects.folder(&name)? else { continue };
        folder.list()?.iter().filter(|(name, _)| is_temporary(name)).try_for_each(|(name, _)| folder.remove(name))?;
    }
    Ok(())
}
