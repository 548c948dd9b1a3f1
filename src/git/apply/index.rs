//! Writes the index, with stat data that vouches for no file wrongly.

use std::collections::BTreeSet;

use super::batch::Batch;
use super::handles::make_root;
use crate::base::Result;
use crate::base::bytes::{as_path, of_path};
use crate::git::index::{Entry, Index, Stat};
use crate::git::plan::Changes;
use crate::git::repo::Area;
use crate::git::worktree::{self, Hashing, raw_content};
use crate::git::{Mode, Repo, attributes};
use crate::sys::{self, Folder, split_path};

fn vouches(entry: &Entry) -> bool {
    entry.mode.is_blob() && entry.stat.size() != 0
}

/// Whether reading the file shows it to be what `entry` says.
fn has_content(repo: &Repo, worktree: Option<&Folder>, entry: &Entry) -> bool {
    let now = worktree.and_then(|root| {
        // A large file that lost its stat data would be hashed by every `status`.
        if worktree::is_lfs(repo, &*attributes::of(repo).ok()?, &entry.path).ok()? {
            return Some(worktree::work_entry(repo, &entry.path, Some(entry.mode), Hashing::Only).ok()??.id);
        }
        Some(raw_content(&repo.objects, root, &entry.path, Hashing::Only).ok()??.id)
    });
    now == Some(entry.id)
}

/// The entries whose stat data must go, because a file may have been written again within one tick of the clock.
fn doubtful(repo: &Repo, worktree: Option<&Folder>, changes: &Changes, refreshed: &[&Entry]) -> Result<Vec<Entry>> {
    let old = repo.index()?;
    let replaced: BTreeSet<&[u8]> = changes.index.iter().map(|change| change.path.as_slice()).collect();
    let is_unchanged = |entry: &Entry| {
        let meta = worktree.and_then(|root| root.meta(&entry.path).ok()?);
        !old.is_racy(entry) && meta.is_some_and(|meta| Stat::of(&meta).matches(&entry.stat))
    };
    // A new timestamp on the index would make Git trust entries that it rightly doubted before.
    let kept = old.entries().iter().filter(|entry| old.is_racy_to_git(entry) && vouches(entry));
    let kept = kept.filter(|entry| !replaced.contains(entry.path.as_slice()) && !is_unchanged(entry));
    // The planner may have looked at these in the very tick in which they were written.
    let (second, new) = (sys::now() as u32, changes.index.iter().flat_map(|change| &change.new));
    let fresh = new.chain(refreshed.iter().copied()).filter(|entry| entry.stat.modified() >= second && vouches(entry));
    Ok(kept.chain(fresh).filter(|entry| !has_content(repo, worktree, entry)).cloned().collect())
}

pub fn write(repo: &mut Repo, changes: &Changes, refreshed: &[Entry]) -> Result {
    let old = repo.index()?;
    let worktree = repo.location.work_dir.as_ref().map(|_| repo.area(&Area::Work)).transpose()?.flatten();
    let refreshed: Vec<&Entry> = refreshed.iter().filter(|entry| old.get(&entry.path) == Some(entry)).collect();
    let doubtful = doubtful(repo, worktree.as_ref(), changes, &refreshed)?;
    let mut index = Index::clone(&old);
    drop((old, repo.index.take(), repo.attributes.take()));
    Index::forget_the_last();
    index.replace(changes.index.iter().map(|change| (change.path.0.clone(), change.new.clone())));
    if changes.forgets_resolved {
        index.resolved.clear();
    }
    refreshed.iter().for_each(|entry| index.set_stat(&entry.path, entry.stat));
    doubtful.iter().for_each(|entry| index.set_stat(&entry.path, Stat::default()));
    for file in changes.files.iter().filter(|file| file.area == Area::Work) {
        let matches = index.get(&file.path).is_some_and(|entry| Some(entry.id) == file.blob.map(|blob| blob.0));
        if let Some(meta) =
            worktree.as_ref().filter(|_| matches).map(|root| root.meta(&file.path)).transpose()?.flatten()
        {
            index.set_stat(&file.path, Stat::of(&meta));
        }
    }
    index.repair_tree_cache(&repo.objects)?;
    let path = repo.location.index_path();
    let (folder, name) = split_path(of_path(&path));
    let folder = make_root(as_path(folder))?;
    let mut batch = match repo.location.private_index {
        Some(_) => Batch::new(folder, 1),
        None => Batch::in_git_folder(repo, folder, 1)?,
    };
    batch.stage(name, Mode::File, None, |out| index.write_to(repo.objects.hash, out))?;
    let folder = batch.root.clone();
    batch.commit()?;
    if let Ok(Some((file, meta))) = folder.file(name) {
        index.remember_as_written(&file, meta, repo.objects.hash);
    }
    Ok(())
}
