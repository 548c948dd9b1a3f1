//! Works out what a series of patches leaves at each path, checking everything and changing nothing.

use std::collections::{BTreeMap, HashSet};

use bstr::{BString, ByteSlice};

use super::content::Patched;
use super::{Action, FilePatch, Options, Target, Whitespace};
use crate::base::{Error, Result, status};
use crate::git::diff::Side;
use crate::git::index::Index;
use crate::git::plan::check_path;
use crate::git::worktree::{self, Difference};
use crate::git::{Mode, Repo};

/// How many white space errors are spelled out.
const FAULTS_SHOWN: usize = 5;

pub(super) struct File {
    pub mode: Mode,
    pub patched: Patched,
    pub is_new: bool,
}

#[derive(Default)]
pub(super) struct Outcome {
    /// `None` for a path that goes.
    pub files: BTreeMap<BString, Option<File>>,
    /// Why some patches can't be applied. With `--reject` the others still are.
    pub failures: Vec<Error>,
    /// For standard error.
    pub notices: Vec<u8>,
}

struct Resolver<'a> {
    repo: &'a Repo,
    index: &'a Index,
    options: &'a Options,
    /// Paths that some patch of the series removes, which leaves room for another to create them.
    leaving: HashSet<&'a [u8]>,
    /// Paths at which some patch of the series puts a symbolic link.
    links: HashSet<&'a [u8]>,
    faults: Vec<BString>,
    outcome: Outcome,
}

/// Fails unless every patch would apply.
pub fn check(repo: &Repo, patches: &[FilePatch], options: &Options) -> Result {
    resolve(repo, &*repo.index()?, patches, options).map(drop)
}

pub(super) fn resolve(repo: &Repo, index: &Index, patches: &[FilePatch], options: &Options) -> Result<Outcome> {
    for patch in patches {
        check_path(&patch.old_path, Mode::File)?;
        check_path(&patch.new_path, patch.new_mode.unwrap_or(Mode::File))?;
    }
    let leaving =
        patches.iter().filter(|patch| patch.removes_old_path()).map(|patch| patch.old_path.as_slice()).collect();
    let links = patches
        .iter()
        .filter(|patch| patch.new_mode == Some(Mode::Link))
        .map(|patch| patch.new_path.as_slice())
        .collect();
    let mut resolver =
        Resolver { repo, index, options, leaving, links, faults: Vec::new(), outcome: Outcome::default() };
    for patch in patches {
        match resolver.take(patch) {
            Err(error) if error.status() == status::FAILED => resolver.outcome.failures.push(error),
            other => other?,
        }
    }
    resolver.finish()
}

impl Resolver<'_> {
    fn take(&mut self, patch: &FilePatch) -> Result {
        let old = self.preimage(patch)?;
        let mode = self.new_mode(patch, old.as_ref().map(|(mode, _)| *mode))?;
        check_path(&patch.new_path, mode)?;
        let makes_path = old.is_none() || patch.old_path != patch.new_path;
        let occupant = if makes_path { self.occupant(patch)? } else { None };
        if patch.action != Action::Delete {
            self.check_folders(&patch.new_path)?;
        }
        let merged = match (&occupant, &old) {
            (Some(ours), None) | (None, Some((_, ours))) => patch.merge_with(self.repo, ours, self.options)?,
            _ => None,
        };
        let mut patched = match merged {
            Some(merged) => merged,
            None if occupant.is_some() => return Err(failed!("{}: already exists in index", patch.new_path)),
            None => patch.apply_to(self.repo, old.as_ref().map_or(b"", |(_, data)| data), self.options)?,
        };
        if patch.action == Action::Delete && !patched.data.is_empty() {
            return Err(failed!("{}: removal patch leaves file contents", patch.old_path));
        }
        self.faults.append(&mut patched.faults);
        self.record(patch, File { mode, patched, is_new: makes_path });
        Ok(())
    }

    fn record(&mut self, patch: &FilePatch, mut file: File) {
        let files = &mut self.outcome.files;
        // When two files swap names, the second rename's old path already has its new content.
        let refilled = patch.action == Action::Rename
            && matches!(files.get(&patch.old_path), Some(Some(File { is_new: true, .. })));
        if patch.removes_old_path() && !refilled {
            files.insert(patch.old_path.clone(), None);
        }
        if patch.action == Action::Delete {
            return;
        }
        if let Some(Some(earlier)) = files.remove(&patch.new_path) {
            file.is_new |= earlier.is_new;
            file.patched.rejected.splice(..0, earlier.patched.rejected);
            file.patched.conflict = file.patched.conflict.or(earlier.patched.conflict);
        }
        files.insert(patch.new_path.clone(), Some(file));
    }

    /// What the patch starts from. A rename or copy never builds on an earlier patch.
    fn preimage(&self, patch: &FilePatch) -> Result<Option<(Mode, Vec<u8>)>> {
        let path = &patch.old_path;
        let found = match self.outcome.files.get(path).filter(|_| *path == patch.new_path) {
            _ if patch.action == Action::Create => return Ok(None),
            Some(Some(file)) => Some((file.mode, file.patched.data.clone())),
            Some(None) => return Err(failed!("path {path} has been renamed/deleted")),
            None if self.options.target == Target::Worktree => self.in_worktree(patch)?,
            None => self.in_index(path)?,
        };
        match (found, self.options.target) {
            (None, _) if patch.action == Action::EditOrCreate => Ok(None),
            (None, Target::Worktree) => Err(failed!("{path}: No such file or directory")),
            (None, _) => Err(failed!("{path}: does not exist in index")),
            (found, _) => Ok(found),
        }
    }

    fn in_worktree(&self, patch: &FilePatch) -> Result<Option<(Mode, Vec<u8>)>> {
        let (repo, path) = (self.repo, &patch.old_path);
        if patch.old_mode == Some(Mode::Submodule) && worktree::work_mode(repo, path)? == Some(Mode::Tree) {
            // Without the index there is no commit to compare, so the patch's word is taken.
            let old = patch.lines().filter(|(sign, _)| *sign == b'-').map(|(_, text)| text);
            return Ok(Some((Mode::Submodule, bstr::concat(old))));
        }
        let Some((on_disk, data)) = worktree::work_bytes(repo, path)? else { return Ok(None) };
        let mode =
            worktree::recorded_mode(repo, on_disk, self.index.get(path).map(|entry| entry.mode).or(patch.old_mode))?;
        Ok(Some((
            mode,
            if mode == Mode::Link || patch.expects_crlf() { data } else { worktree::to_git(repo, path, data, false)? },
        )))
    }

    fn in_index(&self, path: &BString) -> Result<Option<(Mode, Vec<u8>)>> {
        let Some(entry) = self.index.get(path) else { return Ok(None) };
        if self.options.target == Target::Both && entry.mode.is_blob() {
            let in_the_way = match worktree::local_change(self.repo, self.index, entry)? {
                Some(Difference::Missing) => worktree::work_mode(self.repo, path)?.is_some(),
                difference => matches!(difference, Some(Difference::Changed(_))),
            };
            if in_the_way {
                return Err(failed!("{path}: does not match index"));
            }
        }
        Ok(Some((entry.mode, Side::new(path.clone(), entry.mode, entry.id).content(self.repo)?)))
    }

    fn new_mode(&mut self, patch: &FilePatch, found: Option<Mode>) -> Result<Mode> {
        let Some(found) = found else { return Ok(patch.new_mode.unwrap_or(Mode::File)) };
        if [patch.old_mode, patch.new_mode].into_iter().flatten().any(|mode| !mode.same_type(found)) {
            return Err(failed!("{}: wrong type", patch.old_path));
        }
        if let Some(expected) = patch.old_mode.filter(|expected| *expected != found) {
            put!(
                self.outcome.notices,
                "warning: ",
                patch.old_path,
                format!(" has type {found}, expected {expected}\n")
            )?;
        }
        Ok(patch.new_mode.unwrap_or(found))
    }

    /// Fails if the new path is taken, unless by something that `--3way` can merge with.
    fn occupant(&self, patch: &FilePatch) -> Result<Option<Vec<u8>>> {
        let (path, target) = (&patch.new_path, self.options.target);
        match self.outcome.files.get(path) {
            Some(Some(_)) => return Err(failed!("{path}: an earlier patch has already made it")),
            Some(None) => return Ok(None),
            None if self.leaving.contains(path.as_slice()) => return Ok(None),
            None => {}
        }
        if target != Target::Worktree
            && self.index.get(path).is_some_and(|entry| target == Target::Both || !entry.flags.intent_to_add)
        {
            let ours = self.options.three_way.is_some().then(|| self.in_index(path)).transpose()?.flatten();
            return ours.map(|(_, data)| Some(data)).ok_or_else(|| failed!("{path}: already exists in index"));
        }
        if target != Target::Index && worktree::work_mode(self.repo, path)?.is_some_and(|mode| mode != Mode::Tree) {
            return Err(failed!("{path}: already exists in working directory"));
        }
        Ok(None)
    }

    /// Refuses a path that leads through a link or a file, whether that is there now or a patch makes it.
    fn check_folders(&self, path: &BString) -> Result {
        let target = self.options.target;
        for folder in path.find_iter("/").map(|slash| &path[..slash]) {
            let modes = match self.outcome.files.get(folder.as_bstr()) {
                _ if self.links.contains(folder) => [Some(Mode::Link), None],
                Some(file) => [file.as_ref().map(|file| file.mode), None],
                None if self.leaving.contains(folder) => continue,
                None => [
                    self.index.get(folder).filter(|_| target != Target::Worktree).map(|entry| entry.mode),
                    if target == Target::Index { None } else { worktree::work_mode(self.repo, folder)? },
                ],
            };
            if modes.contains(&Some(Mode::Link)) {
                return Err(failed!("affected file '{path}' is beyond a symbolic link"));
            } else if modes.into_iter().flatten().any(Mode::is_regular) {
                return Err(fatal!("cannot create '{path}': '{}' is a file", folder.as_bstr()));
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Outcome> {
        // A link can also come about later in the series, by a rename that doesn't state its mode.
        self.leaving.clear();
        for (path, _) in self.outcome.files.iter().filter(|(_, file)| file.is_some()) {
            self.check_folders(path)?;
        }
        let shown = bstr::join("\n", self.faults.iter().take(FAULTS_SHOWN));
        let total = crate::base::text::count(self.faults.len(), "whitespace error");
        match self.options.whitespace {
            _ if self.faults.is_empty() => {}
            Whitespace::Refuse => return Err(fatal!("the patch adds {total}:\n{}", shown.as_bstr())),
            Whitespace::Fix => put!(self.outcome.notices, shown, "\nwarning: fixed ", total, "\n")?,
            Whitespace::Warn | Whitespace::Allow => {
                put!(self.outcome.notices, shown, "\nwarning: the patch adds ", total, "\n")?
            }
        }
        match self.outcome.failures.as_slice() {
            [only] if !self.options.reject => Err(only.clone()),
            several @ [_, _, ..] if !self.options.reject => {
                Err(failed!("{}", several.iter().map(Error::to_string).collect::<Vec<_>>().join("\n")))
            }
            _ => Ok(self.outcome),
        }
    }
}
