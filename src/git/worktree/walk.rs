//! Finds what is in the worktree and not in the index.

use bstr::{BString, ByteSlice};

use super::ignore::Level;
use super::{Ignores, Spellings, spelling};
use crate::base::bytes::as_path;
use crate::base::{Context, Result};
use crate::git::index::{self, Entry, Index, from};
use crate::git::objects::tree::check_depth;
use crate::git::pathspec::Pathspec;
use crate::git::repo::{Area, Location};
use crate::git::{Mode, Repo};
use crate::sys::{Cursor, FileKind, Memo, parallel, split_path};

/// Fewer folders than this are listed about as soon as a memo of them is loaded.
pub const MEMO_FROM_FOLDERS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundKind {
    /// A file or a link.
    File,
    /// A folder that is empty, or is ignored and wasn't entered.
    Folder,
    /// Another repository's worktree.
    Repository,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// With a trailing slash unless it is a file.
    pub path: BString,
    pub kind: FoundKind,
    pub ignored: bool,
}

/// A folder that is yet to be read.
struct Visit<'a> {
    path: BString,
    /// The index's entries below it.
    tracked: &'a [Entry],
    level: Level,
    ignored: bool,
}

enum Step<'a> {
    Found(Found),
    Enter(Visit<'a>),
}

/// How far a walk goes into folders that hold nothing tracked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    /// Until it knows that there is an untracked file.
    Sample,
    Untracked,
    Ignored,
}

struct Walk<'a> {
    repo: &'a Repo,
    spec: &'a Pathspec,
    ignores: &'a Ignores,
    depth: Depth,
    listings: Memo,
    spellings: Spellings<'a>,
}

/// Untracked and ignored paths that match `spec`, sorted. An ignored folder with nothing tracked
/// in it is one result, unless `enter_ignored` is set; it is listed if `spec` could match within it.
pub fn untracked(
    repo: &Repo,
    index: &Index,
    spec: &Pathspec,
    ignores: &Ignores,
    enter_ignored: bool,
) -> Result<Vec<Found>> {
    walk(repo, index, spec, ignores, if enter_ignored { Depth::Ignored } else { Depth::Untracked })
}

/// As [`untracked`], but of a folder with nothing tracked in it, one untracked file may stand for all.
pub fn untracked_sample(repo: &Repo, index: &Index, spec: &Pathspec, ignores: &Ignores) -> Result<Vec<Found>> {
    walk(repo, index, spec, ignores, Depth::Sample)
}

fn walk(repo: &Repo, index: &Index, spec: &Pathspec, ignores: &Ignores, depth: Depth) -> Result<Vec<Found>> {
    // A file that the draft removes would be no proof of the others.
    let drafted = repo.draft.files_below(&Area::Work, b"").next().is_some();
    let depth = if depth == Depth::Sample && drafted { Depth::Untracked } else { depth };
    spec.starts().into_iter().try_for_each(|named| repo.check_visible(named))?;
    repo.note(|scope| scope.untracked.extend(spec.starts().into_iter().map(Into::into)));
    let is_whole = spec.starts().iter().any(|start| start.is_empty());
    let listings = Memo::load(repo.call.cache.as_deref().filter(|_| is_whole), "folders", repo.location.top());
    let walk = Walk { repo, spec, ignores, depth, listings, spellings: Spellings::of(repo, index)? };
    let mut found = Vec::new();
    let mut visits =
        vec![Visit { path: BString::default(), tracked: index.entries(), level: Level::default(), ignored: false }];
    while !visits.is_empty() {
        let steps = parallel::chunks(&std::mem::take(&mut visits), 64, |visits| {
            let (mut steps, mut cursor) = (Vec::new(), Cursor::new(repo.worktree()?));
            for visit in visits {
                let read = walk.read(visit, &mut cursor, &mut steps);
                read.context(|| format!("cannot read the folder '{}'", visit.path))?;
            }
            Ok(steps)
        })?;
        for step in steps {
            match step {
                Step::Found(one) => found.push(one),
                Step::Enter(visit) => visits.push(visit),
            }
        }
    }
    walk.listings.store(MEMO_FROM_FOLDERS);
    found.retain(|one| repo.draft.file(&Area::Work, one.path.strip_suffix(b"/").unwrap_or(&one.path)).is_none());
    found.retain(|one| !repo.is_hidden(&one.path) && !repo.is_placeholder(&one.path));
    for (path, content) in repo.draft.files_below(&Area::Work, b"") {
        if content.is_some_and(|content| content.mode.is_blob()) && index.stages(path).is_empty() && spec.matches(path)
        {
            found.push(Found { path: path.clone(), kind: FoundKind::File, ignored: ignores.is_ignored(path, false)? });
        }
    }
    found.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(found)
}

/// Whether the folder at `path` is the worktree of another repository.
pub fn is_nested_repository(repo: &Repo, path: &[u8]) -> bool {
    let dot_git = repo.location.top().join(as_path(path)).join(".git");
    let Ok(Some(found)) = Location::at_git_dir(&dot_git) else { return false };
    found.git_dir != repo.location.git_dir && !found.has_nonsense_head()
}

impl Walk<'_> {
    fn read<'a>(&self, visit: &Visit<'a>, cursor: &mut Cursor<'_>, steps: &mut Vec<Step<'a>>) -> Result {
        check_depth(&visit.path)?;
        let bare_path = split_path(&visit.path).0;
        let listed = match self.listings.listing(cursor, bare_path) {
            // Git passes over a folder that it may not read.
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => None,
            listed => listed?,
        };
        let Some(listed) = listed else { return Ok(()) };
        let composed = spelling::composed_names(self.repo, &visit.path, listed.iter())?;
        let names: Vec<(&[u8], FileKind)> = composed.iter().map(|(name, kind)| (name.as_ref(), *kind)).collect();
        let tracked = visit.tracked;
        let has = |wanted: &[u8]| names.iter().any(|(name, _)| *name == wanted);
        let mut report =
            |path: &BString, kind, ignored| steps.push(Step::Found(Found { path: path.clone(), kind, ignored }));
        let is_new_folder =
            tracked.is_empty() && !visit.path.is_empty() && self.spellings.folded(&visit.path).is_none();
        if is_new_folder {
            let nested = has(b".git") && is_nested_repository(self.repo, bare_path);
            if nested || names.iter().all(|(name, _)| *name == b".git") {
                if self.spec.matches(&visit.path) {
                    report(&visit.path, if nested { FoundKind::Repository } else { FoundKind::Folder }, visit.ignored);
                }
                return Ok(());
            }
        }
        let has_rules = self.ignores.has_skipped() || self.ignores.per_folder.as_ref().is_some_and(|name| has(name));
        let level = match has_rules.then(|| cursor.root.folder(bare_path)).transpose()?.flatten() {
            Some(handle) => self.ignores.enter(&visit.level, &visit.path, Some(&handle))?,
            None => visit.level.clone(),
        };
        let is_ignored = |path: &[u8], is_folder| {
            visit.ignored
                || self.ignores.decide(&level, path, is_folder).is_some_and(|found| !found.pattern.is_negative())
        };
        let (mut path, mut inner, mut rest) = (visit.path.clone(), Vec::new(), tracked);
        for (name, kind) in names.iter().filter(|(name, kind)| *name != b".git" && *kind != FileKind::Special) {
            path.truncate(visit.path.len());
            path.extend_from_slice(name);
            // The names come in the index's order, so mostly the next entry is the one.
            let is_it = |entry: &&Entry| entry.path.0 == path;
            let entry = rest.first().filter(is_it).or_else(|| {
                rest = from(rest, &path);
                rest.first().filter(is_it)
            });
            rest = &rest[usize::from(entry.is_some())..];
            if *kind != FileKind::Folder {
                let known = entry.is_some() || self.spellings.folded(&path).is_some();
                if !known && self.spec.matches(&path) {
                    let ignored = is_ignored(&path, false);
                    report(&path, FoundKind::File, ignored);
                    if self.depth == Depth::Sample && is_new_folder && !ignored && !self.repo.is_hidden(&path) {
                        return Ok(());
                    }
                }
                continue;
            }
            let folder = cat!(path, "/");
            let is_submodule = match entry {
                Some(entry) => entry.mode == Mode::Submodule,
                None => self.spellings.is_submodule(&path),
            };
            if is_submodule || !self.spec.may_hold(&folder) {
                continue;
            }
            let (ignored, below) = (is_ignored(path.as_bytes(), true), index::leading(from(rest, &folder), &folder));
            if rest.first().is_some_and(|next| next.path.starts_with(&folder)) {
                rest = &rest[below.len()..];
            }
            if ignored && self.depth != Depth::Ignored && below.is_empty() && self.spellings.folded(&folder).is_none() {
                report(&folder, FoundKind::Folder, true);
            } else {
                inner.push(Step::Enter(Visit { path: folder, tracked: below, level: level.clone(), ignored }));
            }
        }
        steps.extend(inner);
        Ok(())
    }
}
