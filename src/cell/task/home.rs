//! What a task takes from its home's Git folder, when it is made and each time that it is resumed: branches and hooks.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};

use super::stored::Task;
use crate::base::bytes::of_path;
use crate::base::{Bytes, Result};
use crate::cell::scaffold::More;
use crate::git::config::edit::Document;
use crate::git::repo::refs::branch_name;
use crate::git::repo::{Target, real_path};
use crate::git::{Mode, ObjectId, Repo, remotes, revision, worktrees};
use crate::sys::FileKind;
use crate::tools::scaffold::Blueprint;

/// A hook is a short script, or a small program.
const MAX_HOOK_BYTES: u64 = 64 << 20;

/// `home`, unless the owner has a remote of that name.
pub fn free_remote_name(origin: &Repo) -> Result<String> {
    let mut name = "home".to_owned();
    while remotes::list(origin).contains(&name.as_bytes().as_bstr())
        || !origin.refs(&cat!("refs/remotes/", name, "/"))?.is_empty()
    {
        name = format!("ztac-{name}");
    }
    Ok(name)
}

/// The settings and refs that tie a new task on `branch` to its home.
pub fn link_to_home(task: &Task, origin: &Repo, branch: &[u8]) -> Result<More> {
    let mut settings = vec![
        (cat!("remote.", task.remote, ".url"), origin.location.common_dir.0.clone()),
        (cat!("remote.", task.remote, ".fetch"), cat!("+refs/heads/*:", task.tracking_ref(b"*"))),
    ];
    // The only remote is the default one, and it is to stay so.
    if let [only] = remotes::list(origin)[..]
        && only != "origin"
    {
        settings.push((cat!("branch.", branch_name(branch), ".remote"), only.into()));
    }
    settings.extend(hooks_path(origin).map(|path| ("core.hookspath".into(), path)));
    let branches = origin.resolved_refs(b"refs/heads/")?.into_iter();
    Ok(More {
        settings: settings.into_iter().map(|(key, value)| (key, Some(value))).collect(),
        refs: branches.map(|(name, id)| (task.tracking_ref(branch_name(&name)), id)).collect(),
    })
}

/// The repository's own `core.hooksPath`. One in its worktree comes to mean the task's.
fn hooks_path(origin: &Repo) -> Option<BString> {
    let entry = origin.config.entries.iter().rfind(|entry| entry.key == "core.hookspath");
    let entry = entry.filter(|entry| entry.scope.is_repository())?;
    let folder = origin.config.expand(entry.text());
    match real_path(&folder).strip_prefix(origin.location.top()) {
        Ok(inside) if folder.is_absolute() => Some(of_path(inside).into()),
        _ => Some(entry.text().into()),
    }
}

/// Adds to `blueprint` and `config` what has changed at home since the task last ran.
pub fn catch_up(task: &Task, origin: &Repo, cell: &Repo, blueprint: &mut Blueprint, config: &mut Document) -> Result {
    let (url, folder) = (cat!("remote.", task.remote, ".url"), &origin.location.common_dir);
    if cell.config.string(&url).is_some_and(|known| known != folder.as_bstr()) {
        config.set(url, folder)?;
    }
    let own = cell.config.entries.iter().rfind(|entry| entry.key == "core.hookspath" && entry.scope.is_repository());
    match hooks_path(origin) {
        path if path == own.map(|entry| entry.text().into()) => {}
        Some(path) => config.set("core.hooksPath", path)?,
        None => config.unset("core.hooksPath")?,
    }
    blueprint.files.extend(hooks(cell)?.into_keys().map(|path| (path, None)));
    add_hooks(origin, blueprint)?;
    follow_branches(task, origin, cell, blueprint)
}

pub fn add_hooks(origin: &Repo, blueprint: &mut Blueprint) -> Result {
    blueprint.files.extend(hooks(origin)?.into_iter().map(|(path, file)| (path, Some(file))));
    Ok(())
}

/// The files and links in the Git folder's `hooks`, but for Git's samples.
fn hooks(repo: &Repo) -> Result<BTreeMap<Bytes, (Mode, Bytes)>> {
    let mut found = BTreeMap::new();
    // The folder itself is often a link to a tracked one.
    let root = match crate::sys::Folder::open(&real_path(&repo.location.common_dir.path().join("hooks"))) {
        Err(error) if crate::sys::is_absent(&error) => return Ok(found),
        root => root?,
    };
    let mut pending = vec![BString::default()];
    while let Some(above) = pending.pop() {
        for (name, _) in root.listed(above.trim_end_with(|c| c == '/'))?.map(|(_, names)| names).unwrap_or_default() {
            let path = cat!(above, name);
            let Some(meta) = root.meta(&path)? else { continue };
            let file = match meta.kind {
                FileKind::Folder => {
                    pending.push(cat!(path, "/"));
                    continue;
                }
                FileKind::Link => (Mode::Link, root.read_link(&path)?),
                FileKind::File if !name.ends_with(b".sample") && meta.size <= MAX_HOOK_BYTES => {
                    let mode = if meta.is_executable() { Mode::Executable } else { Mode::File };
                    (mode, root.read(&path)?.unwrap_or_default())
                }
                FileKind::File | FileKind::Special => continue,
            };
            found.insert(cat!("hooks/", path).into(), (file.0, file.1.into()));
        }
    }
    Ok(found)
}

/// Sets the tracking refs as a fetch would. The task's copy of a branch follows too, unless the task has committed to it
/// or is using it.
fn follow_branches(task: &Task, origin: &Repo, cell: &Repo, blueprint: &mut Blueprint) -> Result {
    let by_short_name = |repo: &Repo, start: &[u8]| -> Result<BTreeMap<BString, ObjectId>> {
        Ok(repo.resolved_refs(start)?.into_iter().map(|(name, id)| (name[start.len()..].into(), id)).collect())
    };
    let (now, mut own) = (by_short_name(origin, b"refs/heads/")?, by_short_name(cell, b"refs/heads/")?);
    let before = by_short_name(cell, &task.tracking_ref(b""))?;
    let in_use = worktrees::branches_in_use(cell, false)?;
    // Those that are gone come first, since `a/b` may have taken the place of `a`.
    let gone = before.keys().filter(|short| !now.contains_key(*short));
    for short in gone.chain(now.keys()).filter(|short| *short != "HEAD") {
        let (name, new) = (cat!("refs/heads/", short), now.get(short).copied());
        blueprint.refs.insert(task.tracking_ref(short).into(), new.map(Target::Id));
        let follows = match (own.get(short), before.get(short)) {
            (Some(own), Some(before)) => own == before || revision::is_ancestor(cell, *own, *before).unwrap_or(false),
            (None, _) => own.keys().all(|other| !lies_below(other, short) && !lies_below(short, other)),
            (Some(_), None) => false,
        };
        // The branches that tasks land on are no task's to start from.
        if follows && !in_use.contains_key(&name) && !short.starts_with(b"ztac/") {
            blueprint.refs.insert(name.into(), new.map(Target::Id));
            if new.is_none() {
                own.remove(short);
            }
        }
    }
    // A deleted ref's log would stand in the way of a later `a/b`.
    for (name, _) in blueprint.refs.iter().filter(|(_, new)| new.is_none()) {
        blueprint.files.insert(cat!("logs/", name).into(), None);
    }
    Ok(())
}

fn lies_below(name: &[u8], folder: &[u8]) -> bool {
    name.starts_with(&cat!(folder, "/"))
}
