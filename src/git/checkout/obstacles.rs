//! Finds the work that a move would destroy, and words the refusal.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use bstr::{BString, ByteSlice};

use super::{Move, Overwrite, Reach, Step};
use crate::base::Result;
use crate::git::index::{Entry, Index};
use crate::git::pathspec::Pathspec;
use crate::git::plan::check_path;
use crate::git::worktree::{self, Difference, FoundKind, Ignores};
use crate::git::{Mode, Repo};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Obstacle {
    Changed,
    FolderWithUntracked,
    CurrentFolder,
    Overwritten,
    Removed,
}

impl Obstacle {
    fn heading(self, operation: &str) -> String {
        match self {
            Self::Changed => format!("Your local changes to the following files would be overwritten by {operation}:"),
            Self::FolderWithUntracked => {
                "Updating the following directories would lose untracked files in them:".into()
            }
            Self::CurrentFolder => "Refusing to remove the current working directory:".into(),
            Self::Overwritten => {
                format!("The following untracked working tree files would be overwritten by {operation}:")
            }
            Self::Removed => format!("The following untracked working tree files would be removed by {operation}:"),
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Changed => "Please commit your changes or stash them",
            Self::CurrentFolder => "Please change to another folder",
            _ => "Please move or remove them",
        }
    }
}

struct Survey<'a> {
    repo: &'a Repo,
    index: &'a Index,
    rules: Move<'a>,
    /// The paths that leave the index.
    leaving: HashSet<&'a [u8]>,
    /// Folders above new files that have been looked at.
    seen: HashSet<&'a [u8]>,
    /// Absent if untracked files don't matter.
    ignores: Option<Ignores>,
    found: BTreeMap<Obstacle, BTreeSet<BString>>,
}

pub fn check(repo: &Repo, rules: Move, steps: &[Step]) -> Result {
    let index = repo.index()?;
    let ignores = match (rules.reach, rules.overwrite) {
        (Reach::Worktree, Overwrite::Nothing) => Some(Ignores::none(repo)?),
        (Reach::Worktree, Overwrite::Ignored | Overwrite::Tracked) => Some(Ignores::standard(repo)?),
        _ => None,
    };
    let leaving = steps.iter().filter(|step| step.new.is_none()).map(|step| step.path.as_slice()).collect();
    let mut survey =
        Survey { repo, index: &index, rules, leaving, seen: HashSet::new(), ignores, found: BTreeMap::new() };
    steps.iter().try_for_each(|step| survey.step(step))?;
    if survey.found.is_empty() {
        return Ok(());
    }
    let action = if rules.operation == "checkout" { "switch branches" } else { rules.operation };
    let paragraphs = survey.found.iter().map(|(obstacle, paths)| {
        let list: String = paths.iter().map(|path| format!("\t{path}\n")).collect();
        format!("{}\n{list}{} before you {action}.\n", obstacle.heading(rules.operation), obstacle.advice())
    });
    Err(failed!("{}Aborting", paragraphs.collect::<Vec<_>>().join("error: ")))
}

impl<'a> Survey<'a> {
    fn note(&mut self, obstacle: Obstacle, path: &[u8]) {
        self.found.entry(obstacle).or_default().insert(path.into());
    }

    fn step(&mut self, step: &'a Step) -> Result {
        let (path, stages) = (step.path.as_slice(), self.index.stages(&step.path));
        if let Some(new) = &step.new {
            check_path(path, new.mode)?;
            self.check_staged_neighbours(path);
        }
        if step.clashes || self.index.get(path).map_or(Ok(false), |entry| self.is_edited(entry, step))? {
            self.note(Obstacle::Changed, path);
            return Ok(());
        }
        if self.rules.reach != Reach::Worktree || step.hidden {
            return Ok(());
        }
        match &step.new {
            Some(new) => {
                if new.mode.is_blob() && self.repo.prefix.starts_with(&cat!(path, "/")) {
                    self.note(Obstacle::CurrentFolder, path);
                }
                self.check_folders_above(path)?;
                self.check_place(path, stages, new.mode, Obstacle::Overwritten)
            }
            None if stages.is_empty() && worktree::work_mode(self.repo, path)? != Some(Mode::Tree) => {
                self.check_place(path, stages, Mode::File, Obstacle::Removed)
            }
            None => Ok(()),
        }
    }

    /// The index can't hold both a file and a folder of one name.
    fn check_staged_neighbours(&mut self, path: &[u8]) {
        let index = self.index;
        let above = path.find_iter("/").flat_map(|slash| index.stages(&path[..slash]));
        for entry in above.chain(index.starting_with(&cat!(path, "/"))) {
            if !self.leaving.contains(entry.path.as_slice()) {
                self.note(Obstacle::Changed, &entry.path);
            }
        }
    }

    /// A missing file is no loss. Even a forced move gives no other version to a file that Git was told to overlook.
    fn is_edited(&self, entry: &Entry, step: &Step) -> Result<bool> {
        let overlooked = entry.flags.assume_unchanged || entry.flags.skip_worktree;
        let forced = self.rules.overwrite >= Overwrite::Tracked && (!overlooked || step.new.as_ref() == Some(entry));
        if forced || self.rules.reach == Reach::Index || entry.mode == Mode::Submodule {
            return Ok(false);
        }
        Ok(match worktree::local_change(self.repo, self.index, entry)? {
            Some(Difference::Changed(_)) => true,
            Some(Difference::Missing) => worktree::work_mode(self.repo, &entry.path)?.is_some(),
            Some(Difference::Touched(_)) | None => false,
        })
    }

    fn is_precious(&self, path: &[u8], is_folder: bool) -> Result<bool> {
        self.ignores.as_ref().map_or(Ok(false), |ignores| Ok(!ignores.is_ignored(path, is_folder)?))
    }

    fn check_folders_above(&mut self, path: &'a [u8]) -> Result {
        for folder in path.find_iter("/").map(|slash| &path[..slash]) {
            if self.seen.insert(folder)
                && worktree::work_mode(self.repo, folder)?.is_some_and(Mode::is_blob)
                && self.index.stages(folder).is_empty()
                && self.is_precious(folder, false)?
            {
                self.note(Obstacle::Overwritten, folder);
            }
        }
        Ok(())
    }

    /// Looks for something untracked at the very path.
    fn check_place(&mut self, path: &[u8], stages: &[Entry], wanted: Mode, obstacle: Obstacle) -> Result {
        let Some(ignores) = &self.ignores else { return Ok(()) };
        let Some(present) = worktree::work_mode(self.repo, path)? else { return Ok(()) };
        if present != Mode::Tree {
            if stages.is_empty() && self.is_precious(path, false)? {
                self.note(obstacle, path);
            }
            return Ok(());
        }
        let was_submodule = stages.iter().any(|entry| entry.mode == Mode::Submodule);
        if wanted == Mode::Submodule && (was_submodule || worktree::is_nested_repository(self.repo, path)) {
            return Ok(());
        }
        // The walk doesn't enter a submodule, so it is shown an index that has none.
        let index = if was_submodule { &Index::default() } else { self.index };
        let found = worktree::untracked(self.repo, index, &Pathspec::literal([cat!(path, "/")]), ignores, false)?;
        if found.iter().any(|found| !found.ignored && found.kind != FoundKind::Folder) {
            self.note(Obstacle::FolderWithUntracked, path);
        }
        Ok(())
    }
}
