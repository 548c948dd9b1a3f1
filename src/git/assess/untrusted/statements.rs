//! Tests what a proposal says about the repository and about its own objects. It only reads.

use std::collections::HashSet;
use std::io;

use bstr::ByteSlice;

use super::unsound;
use crate::audit::Made;
use crate::base::Result;
use crate::git::assess::staged::content;
use crate::git::assess::{Basis, States};
use crate::git::index::{Entry, Stat};
use crate::git::lfs::Pointer;
use crate::git::objects::{Kind, Pack};
use crate::git::plan::{Changes, FileChange, Plan, Review};
use crate::git::remote::Answer;
use crate::git::remote::lfs::Server;
use crate::git::repo::{Area, Target};
use crate::git::worktree::{self, Hashing};
use crate::git::{ObjectId, Repo, remotes};

/// Whether all that the plan replaces is as the plan says.
pub fn has_true_old_values(before: &Repo, plan: &Plan) -> Result<bool> {
    if plan.creates == before.exists() {
        return Ok(false);
    }
    for change in &plan.changes.refs {
        if before.read_ref(&change.name)? != change.old {
            return Ok(false);
        }
    }
    for change in &plan.changes.index {
        if before.index()?.stages(&change.path) != change.old {
            return Ok(false);
        }
    }
    let runs = before.share_out_files(&plan.changes.files, |repo, files| Ok(vec![are_as_said(repo, files)?]))?;
    Ok(!runs.contains(&false))
}

fn are_as_said(before: &Repo, files: &[FileChange]) -> Result<bool> {
    for file in files {
        if before.on_disk(&file.area, &file.path, Hashing::Only)? != file.old {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Sees that each object is of the kind that its use calls for, and names the remote that each LFS object came from.
pub fn check_objects(basis: &Basis<'_>, before: &Repo, changes: &mut Changes) -> Result {
    let objects = &before.objects;
    let check_kind = |id: ObjectId, wanted: Kind| match objects.header(id)? {
        Some((kind, _)) if kind != wanted => Err(unsound(format!("it takes the {kind} {id} for a {wanted}"))),
        _ => Ok(()),
    };
    for change in
        changes.refs.iter().filter(|change| change.name.0 == "HEAD" || change.name.starts_with(b"refs/heads/"))
    {
        if let Some(Target::Id(id)) = change.new {
            check_kind(id, Kind::Commit)?;
        }
    }
    for new in changes.files.iter().filter_map(|file| file.new).filter(|new| new.mode.is_blob()) {
        check_kind(new.id, Kind::Blob)?;
    }
    for large in &mut changes.lfs {
        let found = Pointer::measure(&mut io::sink(), |out| objects.spool.copy(large.content.0, out))?;
        large.pointer.check(found).map_err(unsound)?;
        if let Some(server) = server_of(basis, large.pointer) {
            let names = match server {
                Server::OfRemote(url) | Server::Shipped { remote: url, .. } => remotes::at(before, url),
                // Any remote's objects may be there.
                Server::Named(_) => Vec::new(),
            };
            if large.remote.as_ref().is_none_or(|name| !names.is_empty() && !names.contains(name)) {
                large.remote = Some(names.first().cloned().unwrap_or_else(|| server.shown()).into());
            }
        }
    }
    Ok(())
}

/// The server that delivered an LFS object for this command.
fn server_of<'a>(basis: &Basis<'a>, pointer: Pointer) -> Option<&'a Server> {
    basis.answers.iter().find_map(|answer| match answer {
        Answer::Lfs { order, .. } if order.objects.binary_search(&pointer).is_ok() => Some(&order.server),
        _ => None,
    })
}

/// Stat data and a file's `blob` tell Git and the view that a file needs no look. Where that isn't so, they go.
pub fn drop_false_caches(States { before, after }: &States, plan: &mut Plan) -> Result {
    for file in &mut plan.changes.files {
        if !is_checkout_of_its_blob(after, file)? {
            file.blob = None;
        }
    }
    for change in &mut plan.changes.index {
        for entry in &mut change.new {
            let is_carried_over = change.old.iter().any(|old| old.id == entry.id && old.stat == entry.stat)
                && before.index()?.get(&entry.path).is_some_and(|old| old.stat == entry.stat);
            if !is_carried_over && vouches_falsely(before, entry) {
                entry.stat = Stat::default();
            }
        }
    }
    plan.refreshed.retain(|entry| !vouches_falsely(before, entry));
    Ok(())
}

fn is_checkout_of_its_blob(after: &Repo, file: &FileChange) -> Result<bool> {
    let (Some(blob), Some(new), Area::Work) = (file.blob, file.new, &file.area) else { return Ok(false) };
    if blob.0 == new.id {
        return Ok(true);
    }
    if let Some(pointer) = Pointer::in_blob(&after.objects, blob.0)?
        && Pointer::measure(&mut io::sink(), |out| after.objects.copy_blob(new.id, out))? == pointer
    {
        return Ok(true);
    }
    if let (Some(stored), Some(written)) = (content(after, Some(blob.0))?, content(after, Some(new.id))?)
        && stored.lines().eq(written.lines())
    {
        return Ok(true);
    }
    Ok(is_stored_as(after, &Entry::new(file.path.0.clone(), new.mode, blob.0)))
}

/// Whether the file at the path of `entry` would be stored as its blob.
fn is_stored_as(repo: &Repo, entry: &Entry) -> bool {
    matches!(worktree::work_entry(repo, &entry.path, Some(entry.mode), Hashing::Only), Ok(Some(found)) if found.id == entry.id)
}

/// Whether `entry` has the stat data of a file with other content.
fn vouches_falsely(before: &Repo, entry: &Entry) -> bool {
    if entry.stat == Stat::default() || !entry.mode.is_blob() {
        return false;
    }
    let is_same_bytes =
        || matches!(before.on_disk(&Area::Work, &entry.path, Hashing::Only), Ok(Some(found)) if found.id == entry.id);
    !is_same_bytes() && !is_stored_as(before, entry)
}

/// The record names each new commit that enters a ref, with its real subject, and no commit that isn't there.
pub fn correct_made(after: &Repo, basis: &Basis<'_>, review: &mut Review) -> Result {
    let objects = &after.objects;
    let (mut made, mut listed) = (Vec::new(), HashSet::new());
    for said in std::mem::take(&mut review.made) {
        let id = ObjectId::from_hex(said.id.as_bytes()).ok().filter(|id| id.kind() == objects.hash);
        let Some((id, commit)) = id.and_then(|id| Some((id, objects.commit(id).ok()?))) else { continue };
        let from = said.from.into_iter().filter(|source| ObjectId::from_hex(source.as_bytes()).is_ok()).collect();
        made.push(Made { from, ..Made::new(id.to_string(), &commit.subject()) });
        listed.insert(id);
    }
    let mut fetched = Vec::new();
    for answer in basis.answers {
        if let Answer::Objects { pack: Some(pack), .. } = answer {
            fetched.push(Pack::open(pack, objects.hash)?);
        }
    }
    for id in review.movements.iter().flat_map(|movement| movement.gained.iter().rev()).map(|id| id.0) {
        if objects.spool.publishes(id) && !fetched.iter().any(|pack| pack.has(id)) && listed.insert(id) {
            made.push(Made::new(id.to_string(), &objects.commit(id)?.subject()));
        }
    }
    review.made = made;
    Ok(())
}
