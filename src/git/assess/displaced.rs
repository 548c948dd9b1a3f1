//! Finds what a plan lets go of. Undo keeps a copy of all that `git gc` could then prune, and of nothing else.

use std::collections::{BTreeSet, HashSet};

use bstr::ByteSlice;

use super::history_tips;
use crate::base::Result;
use crate::base::bytes::as_path;
use crate::git::index::{Entry, Index};
use crate::git::objects::{Kind, Objects};
use crate::git::plan::{Changes, Displaced, FileChange, Id};
use crate::git::repo::{Area, Target, index_owner};
use crate::git::{Mode, ObjectId, Repo, connectivity, revision, worktrees};

/// With more paths than this, reading each of their folders once beats looking up each one.
const LOOKUPS: usize = 64;

pub fn find(before: &Repo, after: &Repo, changes: &Changes) -> Result<Displaced> {
    let objects = &before.objects;
    let files: Vec<&FileChange> =
        changes.files.iter().filter(|file| file.old.is_some_and(|old| old.mode.is_blob())).collect();
    let mut staged: Vec<Entry> = changes.index.iter().flat_map(|change| change.old.clone()).collect();
    // A commit that has such a blob either stays reachable, or is among what is saved.
    let mut committed = in_head(before, &files, &staged)?;
    for (name, path) in files.iter().filter_map(|file| Some((linked_index(file)?, &file.path))) {
        let index = Index::read(&before.location.common_dir.path().join(as_path(path)), objects)?;
        staged.extend(index.entries().iter().cloned());
        let owner = worktrees::list(before)?.into_iter().find(|tree| tree.name.as_ref().is_some_and(|own| own == name));
        let tree = before.tree_or_empty(owner.and_then(|owner| owner.head.id))?;
        committed.extend(objects.flatten(tree)?.into_iter().map(|file| file.id));
    }

    let (mut displaced, mut in_git) = (Displaced::default(), BTreeSet::new());
    let mut named: Vec<ObjectId> = changes.refs.iter().filter_map(|change| change.old.as_ref()?.id()).collect();
    let mut in_texts = BTreeSet::new();
    for file in files {
        let Some(root) = before.area(&file.area)? else { continue };
        match file.old.map(|old| old.id).filter(|id| committed.contains(id) && objects.is_stored(*id)) {
            Some(id) => _ = in_git.insert(id),
            None => displaced.bytes += root.meta(&file.path)?.map_or(0, |meta| meta.size),
        }
        // Reflogs, the stash list and the notes on a merge or rebase all name commits in their text.
        if file.area == Area::Git && !file.config {
            in_texts.extend(ids_in(before, &before.stored_git_file(&file.path)?.unwrap_or_default()));
        }
    }
    displaced.committed = in_git.into_iter().map(Id).collect();
    named.extend(cut_off(before, after, changes)?);

    let gather = |more: &BTreeSet<ObjectId>| -> Result<BTreeSet<ObjectId>> {
        let mut found = BTreeSet::new();
        let tips = objects.gather_roots(named.iter().chain(more).copied().collect::<BTreeSet<_>>(), &mut found)?;
        connectivity::gather_commits(before, &unreachable(after, changes, &tips)?, &mut found)?;
        Ok(found)
    };
    // A reflog may name commits whose history is broken, and it has to be possible to drop those lines.
    let mut found =
        gather(&in_texts).or_else(|_| gather(&connectivity::connected(before, in_texts.iter().copied())?))?;
    found.extend(
        staged.iter().filter(|entry| entry.mode.is_blob() && !committed.contains(&entry.id)).map(|entry| entry.id),
    );
    for id in found.into_iter().filter(|id| objects.is_stored(*id)) {
        let Some((kind, size)) = objects.header(id)? else { continue };
        displaced.history |= matches!(kind, Kind::Commit | Kind::Tag);
        displaced.bytes += size;
        displaced.objects.push(Id(id));
    }
    Ok(displaced)
}

/// If `file` is a linked worktree's index: that worktree's name.
pub fn linked_index(file: &FileChange) -> Option<&[u8]> {
    index_owner(&file.path).filter(|_| file.area == Area::Git)
}

/// The words of `text` that are whole object ids.
pub fn ids_in(repo: &Repo, text: &[u8]) -> Vec<ObjectId> {
    let words =
        text.split(|byte| !byte.is_ascii_hexdigit()).filter(|word| word.len() == repo.objects.hash.len_in_hex());
    words.filter_map(|word| ObjectId::from_hex(word).ok()).filter(|id| !id.is_null()).collect()
}

pub fn moves_shallow_boundary(changes: &Changes) -> bool {
    changes.files.iter().any(|file| file.area == Area::Git && file.path.0 == "shallow")
}

/// The commits at which history ends, as the draft has them now.
pub fn shallow_ends(repo: &Repo) -> Result<Vec<ObjectId>> {
    Ok(ids_in(repo, &repo.git_file("shallow")?.unwrap_or_default()))
}

/// The parents of the commits at which history newly ends.
fn cut_off(before: &Repo, after: &Repo, changes: &Changes) -> Result<Vec<ObjectId>> {
    let mut parents = Vec::new();
    if moves_shallow_boundary(changes) {
        for end in shallow_ends(after)? {
            // One that is fetched just now may build on commits that are here.
            if before.objects.has(end) {
                parents.extend(before.commit(end)?.parents.into_iter().filter(|id| before.objects.is_stored(*id)));
            }
        }
    }
    Ok(parents)
}

/// The commits up to `tips` that no history leads to afterwards.
fn unreachable(after: &Repo, changes: &Changes, tips: &[ObjectId]) -> Result<Vec<ObjectId>> {
    if tips.is_empty() {
        return Ok(Vec::new());
    }
    // Mostly the refs' new values lead to their old ones, which spares a look at every other ref.
    let moved =
        changes.refs.iter().filter(|change| change.name.starts_with(b"refs/")).filter_map(|change| change.new.as_ref());
    let near = moved.filter_map(Target::id).chain(after.head()?.id);
    let near =
        near.filter_map(|id| after.objects.peel(id, Some(Kind::Commit)).transpose()).collect::<Result<Vec<_>>>()?;
    if revision::range(after, tips, &near)?.is_empty() {
        return Ok(Vec::new());
    }
    revision::range(after, tips, &[near, history_tips(after)?].concat())
}

/// Blobs of HEAD, among them all that it has at the paths of `files` and `staged`.
fn in_head(before: &Repo, files: &[&FileChange], staged: &[Entry]) -> Result<HashSet<ObjectId>> {
    let files = files.iter().filter(|file| file.area == Area::Work);
    let displaced = files.filter_map(|file| Some((&file.path, file.old?.id)));
    let displaced = Vec::from_iter(displaced.chain(staged.iter().map(|entry| (&entry.path, entry.id))));
    let paths: BTreeSet<&[u8]> = displaced.iter().map(|(path, _)| path.as_slice()).collect();
    let (objects, tree) = (&before.objects, before.head_tree()?);
    if paths.len() <= LOOKUPS {
        let found = paths.into_iter().filter_map(|path| objects.lookup(tree, path).transpose());
        return found.map(|found| Ok(found?.1)).collect();
    }
    let nearby = beside(objects, tree, &paths)?;
    // HEAD may have the rest elsewhere, as after a folder has been moved. They need no copy then.
    if displaced.iter().all(|(_, id)| nearby.contains(id)) {
        return Ok(nearby);
    }
    Ok(objects.flatten(tree)?.into_iter().map(|file| file.id).collect())
}

/// The files of `tree` in each folder above one of `paths`.
fn beside(objects: &Objects, tree: ObjectId, paths: &BTreeSet<&[u8]>) -> Result<HashSet<ObjectId>> {
    let mut unread: HashSet<&[u8]> =
        paths.iter().flat_map(|path| path.find_iter("/").map(|slash| &path[..=slash])).collect();
    let (mut found, mut pending) = (HashSet::new(), vec![(&b""[..], tree)]);
    while let Some((folder, tree)) = pending.pop() {
        for entry in objects.stored_tree(tree)?.entries()? {
            if entry.mode != Mode::Tree {
                found.insert(entry.id);
            } else if let Some(inner) = unread.take(cat!(folder, entry.name, "/").as_slice()) {
                pending.push((inner, entry.id));
            }
        }
    }
    Ok(found)
}
