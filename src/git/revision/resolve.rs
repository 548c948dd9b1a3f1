//! Revision syntax: from text to one object.

use bstr::{BString, ByteSlice};

use super::prefix::locate_by_prefix;
use super::search::search_messages;
use super::{marks, names, number};
use crate::base::{Error, Result};
use crate::git::objects::Kind;
use crate::git::repo::work_mode;
use crate::git::{Mode, ObjectId, Repo, paths};

/// An object, and for `REV:PATH` and `:PATH`, where it was found.
pub struct Named {
    pub id: ObjectId,
    pub entry: Option<(BString, Mode)>,
}

/// Why a name leads to no object.
pub enum Miss {
    Unknown,
    /// The part before the colon is sound, and the path isn't in it.
    NoPath(Error),
    /// Several objects begin with these digits.
    Ambiguous(Error),
    /// `@{upstream}` or `@{push}` of a branch that has none.
    Untracked(Error),
    /// The repository can't be read, or the name is one that no command passes over.
    Failed(Error),
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Miss {
    /// The error for a command that can't do without `spec`.
    pub fn explain(self, spec: &[u8]) -> Error {
        match self {
            Self::Unknown => match find_outside_braces(spec, b":").filter(|colon| *colon > 0) {
                Some(colon) => fatal!("invalid object name '{}'.", spec[..colon].as_bstr()),
                None => fatal!("Not a valid object name {}", spec.as_bstr()),
            },
            Self::NoPath(error) | Self::Ambiguous(error) | Self::Untracked(error) | Self::Failed(error) => error,
        }
    }
}

/// The first of `wanted` that isn't within braces.
fn find_outside_braces(spec: &[u8], wanted: &[u8]) -> Option<usize> {
    let mut depth = 0_usize;
    spec.iter().position(|byte| {
        match byte {
            b'{' => depth += 1,
            b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && wanted.contains(byte)
    })
}

enum Step<'a> {
    Parent(usize),
    Ancestor(usize),
    /// What stands in `^{…}`.
    Peel(&'a [u8]),
}

impl Step<'_> {
    /// The kind of object that the step can be taken from, which tells short ids apart.
    fn needs(&self) -> Option<Kind> {
        match self {
            Self::Peel(b"tree") => Some(Kind::Tree),
            Self::Peel(b"commit" | [b'/', ..]) | Self::Parent(_) | Self::Ancestor(_) => Some(Kind::Commit),
            Self::Peel(_) => None,
        }
    }
}

/// Takes the last `^…` or `~…` off a name.
fn last_step(spec: &[u8]) -> Option<(&[u8], Step<'_>)> {
    if let Some((rest, inside)) = spec.strip_suffix(b"}").and_then(|open| open.rsplit_once_str("^{")) {
        return Some((rest, Step::Peel(inside)));
    }
    let at = spec.iter().rposition(|byte| !byte.is_ascii_digit())?;
    let count = if at + 1 == spec.len() { 1 } else { number(&spec[at + 1..])? };
    match spec[at] {
        b'^' => Some((&spec[..at], Step::Parent(count))),
        b'~' => Some((&spec[..at], Step::Ancestor(count))),
        _ => None,
    }
}

/// The object that `spec` names. `None` if it names nothing, and so might be a path.
pub fn resolve(repo: &Repo, spec: &[u8]) -> Result<Option<ObjectId>> {
    resolve_preferring(repo, spec, None)
}

/// As [`resolve`]. Of several objects with the same short id, one that peels to `kind` is meant.
pub fn resolve_preferring(repo: &Repo, spec: &[u8], kind: Option<Kind>) -> Result<Option<ObjectId>> {
    match locate(repo, spec, kind) {
        Ok(named) => Ok(Some(named.id)),
        Err(Miss::Unknown | Miss::NoPath(_)) => Ok(None),
        Err(miss) => Err(miss.explain(spec)),
    }
}

/// As [`resolve`], then peeled to `kind`.
pub fn resolve_as(repo: &Repo, spec: &[u8], kind: Kind) -> Result<Option<ObjectId>> {
    resolve_preferring(repo, spec, Some(kind))?.map_or(Ok(None), |id| repo.objects.peel(id, Some(kind)))
}

/// As [`resolve_as`], where nothing else will do.
pub fn require(repo: &Repo, spec: &[u8], kind: Kind) -> Result<ObjectId> {
    let named = locate(repo, spec, Some(kind)).map_err(|miss| miss.explain(spec))?;
    repo.objects.peel(named.id, Some(kind))?.ok_or_else(|| fatal!("'{}' is not a valid {kind}", spec.as_bstr()))
}

/// As [`resolve_preferring`], with the path that led to the object, or the reason that there is none.
pub fn locate(repo: &Repo, spec: &[u8], kind: Option<Kind>) -> Result<Named, Miss> {
    let plain = |id| Named { id, entry: None };
    if let Some(pattern) = spec.strip_prefix(b":/").filter(|pattern| !pattern.is_empty()) {
        let refs = repo.resolved_refs(b"refs/")?.into_iter().map(|(_, id)| id).chain(repo.head()?.id);
        return search_messages(repo, refs.rev(), pattern)?.map(plain).ok_or(Miss::Unknown);
    }
    match find_outside_braces(spec, b":").map(|colon| (&spec[..colon], &spec[colon + 1..])) {
        None => locate_revision(repo, spec, kind).map(plain),
        Some((b"", [stage @ b'0'..=b'3', b':', path @ ..])) => locate_staged(repo, stage - b'0', path),
        Some((b"", path)) => locate_staged(repo, 0, path),
        Some((revision, path)) => locate_in_tree(repo, revision, path),
    }
}

/// The two parts of `REVISION:PATH`, if `spec` has that form and its revision leads to a tree.
pub fn tree_and_path(repo: &Repo, spec: &[u8]) -> Result<Option<(ObjectId, BString)>> {
    let Some(colon) = find_outside_braces(spec, b":").filter(|colon| *colon > 0) else { return Ok(None) };
    let Some(tree) = resolve_as(repo, &spec[..colon], Kind::Tree)? else { return Ok(None) };
    Ok(Some((tree, path_after_colon(repo, &spec[colon + 1..])?)))
}

/// A path after a colon is from the top, unless it begins with `./` or `../`.
fn path_after_colon(repo: &Repo, path: &[u8]) -> Result<BString> {
    if !path.starts_with(b"./") && !path.starts_with(b"../") {
        return Ok(path.into());
    }
    repo.worktree().map_err(|_| fatal!("relative path syntax can't be used outside a work tree"))?;
    paths::normalize(repo, path)
}

fn is_on_disk(repo: &Repo, path: &[u8]) -> bool {
    let is_plain = path.split_str("/").all(|name| !matches!(name, b"" | b"." | b".."));
    is_plain && !repo.is_hidden(path) && matches!(work_mode(repo, path), Ok(Some(_)))
}

fn locate_staged(repo: &Repo, stage: u8, path: &[u8]) -> Result<Named, Miss> {
    let (path, index) = (path_after_colon(repo, path)?, repo.index()?);
    let stages = index.stages(&path);
    match (stages.iter().find(|entry| entry.stage == stage), stages.first()) {
        (Some(entry), _) => Ok(Named { id: entry.id, entry: Some((path, entry.mode)) }),
        (None, Some(other)) => Err(Miss::NoPath(
            fatal!("path '{path}' is in the index, but not at stage {stage}")
                .hint(format!("did you mean ':{}:{path}'?", other.stage)),
        )),
        (None, None) if is_on_disk(repo, &path) => {
            Err(Miss::NoPath(fatal!("path '{path}' exists on disk, but not in the index")))
        }
        (None, None) => Err(Miss::NoPath(fatal!("path '{path}' does not exist (neither on disk nor in the index)"))),
    }
}

fn locate_in_tree(repo: &Repo, revision: &[u8], path: &[u8]) -> Result<Named, Miss> {
    let tree = repo.objects.peel(locate_revision(repo, revision, Some(Kind::Tree))?, Some(Kind::Tree))?;
    let (tree, path) = (tree.ok_or(Miss::Unknown)?, path_after_colon(repo, path)?);
    let well_formed = |mode: Mode| {
        !path.starts_with(b"/") && !path.contains_str("//") && (mode == Mode::Tree || !path.ends_with(b"/"))
    };
    if let Some((mode, id)) = repo.objects.lookup(tree, &path)?.filter(|(mode, _)| well_formed(*mode)) {
        return Ok(Named { id, entry: Some((path, mode)) });
    }
    let (revision, from_here) = (revision.as_bstr(), cat!(repo.prefix, path));
    let error = fatal!("path '{path}' does not exist in '{revision}'");
    Err(Miss::NoPath(match repo.objects.lookup(tree, &from_here)? {
        Some(_) if from_here != path => error.hint(format!("did you mean '{revision}:./{path}'?")),
        _ if is_on_disk(repo, &path) => fatal!("path '{path}' exists on disk, but not in '{revision}'"),
        _ => error,
    }))
}

fn locate_revision(repo: &Repo, mut spec: &[u8], kind: Option<Kind>) -> Result<ObjectId, Miss> {
    let mut steps = Vec::new();
    while let Some((rest, step)) = last_step(spec) {
        spec = rest;
        steps.push(step);
    }
    let mut id = locate_base(repo, spec, steps.last().map_or(kind, Step::needs))?;
    for step in steps.iter().rev() {
        id = take_step(repo, id, step)?.ok_or(Miss::Unknown)?;
    }
    Ok(id)
}

fn take_step(repo: &Repo, id: ObjectId, step: &Step) -> Result<Option<ObjectId>> {
    let (generations, parent) = match *step {
        Step::Peel(b"") => return repo.objects.peel(id, None),
        Step::Peel(b"object") => return Ok(repo.objects.has(id).then_some(id)),
        Step::Peel([b'/', pattern @ ..]) => return search_messages(repo, [id], pattern),
        Step::Peel(kind) => {
            return Kind::from_bytes(kind).map_or(Ok(None), |kind| repo.objects.peel(id, Some(kind)));
        }
        Step::Parent(0) => (0, 0),
        Step::Parent(nth) => (1, nth - 1),
        Step::Ancestor(generations) => (generations, 0),
    };
    let mut found = repo.objects.peel(id, Some(Kind::Commit))?;
    for _ in 0..generations {
        let Some(id) = found else { break };
        found = repo.commit(id)?.parents.get(parent).copied();
    }
    Ok(found)
}

fn locate_base(repo: &Repo, name: &[u8], kind: Option<Kind>) -> Result<ObjectId, Miss> {
    if name.len() == repo.objects.hash.len_in_hex()
        && let Ok(id) = ObjectId::from_hex(name)
    {
        return Ok(id);
    }
    if let Some(id) = marks::locate_in_reflog(repo, name)? {
        return Ok(id);
    }
    let plain = marks::substitute(repo, name).map_err(Miss::Untracked)?;
    if let Some(full) = names::expand_ref(repo, &plain)? {
        return repo.ref_id(full)?.ok_or(Miss::Unknown);
    }
    // What `git describe` prints ends in `-g` and a commit's short id.
    match plain.rsplit_once_str("-g").filter(|(tag, _)| !tag.is_empty()) {
        Some((_, digits)) => locate_by_prefix(repo, digits, Some(Kind::Commit)),
        None => locate_by_prefix(repo, &plain, kind),
    }
}
