//! Refuses a proposal that is malformed or too large, before any of it is looked up. Touches nothing.

use bstr::ByteSlice;

use super::unsound;
use crate::base::Result;
use crate::base::bytes::as_path;
use crate::git::index::Entry;
use crate::git::objects::HashKind;
use crate::git::objects::expansion::MAX_PATHS;
use crate::git::objects::tree::check_depth;
use crate::git::plan::{FileChange, IndexChange, LogLines, Proposed, RefChange, check_path};
use crate::git::remote::hash_kind;
use crate::git::repo::{Area, Location, Target, refs};
use crate::git::{Mode, ObjectId};

/// The most lines that a planner may add to what a person reads.
const MAX_NOTES: usize = 10_000;

/// Sees to the length and the order of its lists.
pub fn check_lists(proposed: &Proposed) -> Result {
    let changes = &proposed.changes;
    let counts = [changes.refs.len(), changes.logs.len(), changes.index.len(), changes.files.len()];
    if counts.iter().any(|count| *count as u64 > MAX_PATHS) || proposed.notes.len() > MAX_NOTES {
        return Err(unsound(format!("it has more than {MAX_PATHS} changes of one kind, or {MAX_NOTES} notes")));
    }
    // With a name twice, one change could be judged and the other written.
    let is_in_order = changes.refs.is_sorted_by(|one, next| one.name < next.name)
        && changes.logs.is_sorted_by(|one, next| one.path < next.path)
        && changes.index.is_sorted_by(|one, next| one.path < next.path)
        && changes.files.is_sorted_by(|one, next| (&one.area, &one.path) < (&next.area, &next.path));
    if !is_in_order {
        return Err(unsound("its changes are out of order, or name something twice"));
    }
    Ok(())
}

pub fn check(location: &Location, proposed: &Proposed) -> Result {
    check_lists(proposed)?;
    let (changes, hash) = (&proposed.changes, hash_kind(proposed.sha256));
    for change in &changes.refs {
        check_ref(change, hash)?;
    }
    if let Some(name) = changes.packing.refs.iter().find(|name| !refs::can_be_packed(name)) {
        return Err(unsound(format!("'{name}' is not a ref that can be packed")));
    }
    if proposed.creates && !changes.packing.is_idle() {
        return Err(unsound("it packs a repository that doesn't exist"));
    }
    for lines in &changes.logs {
        check_log(lines, hash)?;
    }
    for change in &changes.index {
        check_entries(change, hash)?;
    }
    for file in &changes.files {
        check_file(location, file, hash)?;
        // The fence refuses a config file in any other place than its own.
        if !proposed.creates && !file.config && holds_refs_or_index(location, file) {
            return Err(unsound(format!("it writes '{}' in the Git folder as a plain file", file.path)));
        }
    }
    check_permissions(&changes.files)
}

fn check_id(id: ObjectId, hash: HashKind) -> Result {
    if id.kind() != hash {
        return Err(unsound(format!("{id} is an id of another hash function")));
    }
    Ok(())
}

fn check_ref(RefChange { name, new, .. }: &RefChange, hash: HashKind) -> Result {
    if !refs::is_valid(name) || refs::is_second_name(name) {
        return Err(unsound(format!("'{name}' is not a valid ref name")));
    }
    match new {
        Some(Target::Id(id)) => check_id(*id, hash),
        Some(Target::Symbolic(to)) if !refs::is_valid(to) => Err(unsound(format!("'{to}' is not a valid ref name"))),
        None if name.0 == "HEAD" => Err(unsound("it deletes HEAD")),
        _ => Ok(()),
    }
}

/// Whether `path` stays below the folder that it starts from, and is the only spelling of its place.
pub fn is_plain(path: &[u8]) -> bool {
    check_depth(path).is_ok()
        && !path.contains(&0)
        && path.split_str("/").all(|name| !matches!(name, b"" | b"." | b".."))
}

pub fn check_log(LogLines { path, text }: &LogLines, hash: HashKind) -> Result {
    let in_worktree = path.strip_prefix(b"worktrees/").and_then(|rest| Some(rest.split_once_str("/")?.1));
    let name = in_worktree.unwrap_or(path).strip_prefix(b"logs/").unwrap_or_default();
    // The stash's log is its list, which is written whole.
    if !is_plain(path) || !refs::is_valid(name) || name.eq_ignore_ascii_case(b"refs/stash") {
        return Err(unsound(format!("it adds to '{path}', which is no reflog")));
    }
    let is_id = |word: &[u8]| ObjectId::from_hex(word).is_ok_and(|id| id.kind() == hash);
    let is_entry = |line: &[u8]| line.splitn_str(3, " ").take(2).filter(|word| is_id(word)).count() == 2;
    if !text.ends_with(b"\n") || !text.lines().all(is_entry) {
        return Err(unsound(format!("what it adds to '{path}' is not a reflog's lines")));
    }
    Ok(())
}

fn check_entries(IndexChange { path, new, .. }: &IndexChange, hash: HashKind) -> Result {
    let fits = |entry: &Entry| {
        entry.path == *path && entry.mode != Mode::Tree && entry.stage <= 3 && (entry.stage > 0 || new.len() == 1)
    };
    if !new.iter().all(fits) || !new.is_sorted_by(|one, next| one.stage < next.stage) {
        return Err(unsound(format!("its index entries for '{path}' are malformed")));
    }
    for entry in new {
        check_path(path, entry.mode).map_err(unsound)?;
        check_id(entry.id, hash)?;
    }
    Ok(())
}

fn check_file(location: &Location, file: &FileChange, hash: HashKind) -> Result {
    let FileChange { area, path, new, .. } = file;
    let is_root = path.is_empty() && new.is_none_or(|new| new.mode == Mode::Tree);
    if !is_root && !is_plain(path) {
        return Err(unsound(format!("'{path}' is not a plain path")));
    }
    let is_in_git_folder = || location.top().join(as_path(path)).starts_with(location.common_dir.path());
    if *area == Area::Work && (file.config || is_in_git_folder()) {
        return Err(unsound(format!("'{path}' is not a file of the worktree")));
    }
    // A nested repository may be removed, with its `.git`.
    let Some(new) = new else { return Ok(()) };
    check_id(new.id, hash)?;
    // Git follows a link in its own folder, and the owner's would write through it.
    if new.mode == Mode::Submodule || (new.mode == Mode::Link && *area == Area::Git) {
        return Err(unsound(format!("'{path}' can't have the mode {}", new.mode)));
    }
    let is_pointer = matches!(area, Area::Folder(_)) && path.0 == ".git" && new.mode == Mode::File;
    if *area != Area::Git && !is_root && !is_pointer {
        check_path(path, new.mode).map_err(unsound)?;
    }
    Ok(())
}

/// Refs and the index are judged by their own kinds of change, which a file in their place would go round.
fn holds_refs_or_index(location: &Location, file: &FileChange) -> bool {
    if file.area != Area::Git || [file.old, file.new].iter().flatten().all(|content| content.mode == Mode::Tree) {
        return false;
    }
    let own = location.linked_name().map(|name| cat!("worktrees/", name, "/")).unwrap_or_default();
    let name = file.path.strip_prefix(own.as_slice()).unwrap_or(&file.path).to_ascii_lowercase();
    let is_shared_ref = name.starts_with(b"refs/") && !refs::is_per_worktree(&name);
    is_shared_ref || matches!(name.as_slice(), b"head" | b"packed-refs" | b"index" | b"refs")
}

/// Permissions are only ever carried over from something that the plan replaces or moves.
fn check_permissions(files: &[FileChange]) -> Result {
    let found: std::collections::HashSet<_> =
        files.iter().filter_map(|file| file.old).map(|old| (old.mode, old.permissions)).collect();
    for file in files {
        if file.new.is_some_and(|new| new.permissions.is_some() && !found.contains(&(new.mode, new.permissions))) {
            return Err(unsound(format!("it makes up permissions for '{}'", file.path)));
        }
    }
    Ok(())
}
