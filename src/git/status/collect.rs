//! Compares HEAD, the index and the worktree.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::BString;

use super::others::Others;
use super::{Options, Untracked};
use crate::base::Result;
use crate::git::diff::{Change, Place, Side};
use crate::git::index::{Entry, Index};
use crate::git::pathspec::Pathspec;
use crate::git::repo::Head;
use crate::git::submodule::{Dirt, Ignore, Modules};
use crate::git::worktree::{self, Difference, Local};
use crate::git::{Mode, ObjectId, Repo};
use crate::sys::parallel;

/// Fewer files are compared sooner than a thread starts.
const COMPARE_BESIDE_FROM: usize = 256;

/// One tracked path that has something to show.
#[derive(Default)]
pub struct Item {
    /// From HEAD to the index.
    pub staged: Option<Change>,
    /// From the index to the worktree.
    pub unstaged: Option<Change>,
    /// The stages of a conflict.
    pub conflict: Vec<Entry>,
    /// For a submodule: its HEAD is not the commit that is staged.
    pub moved: bool,
    pub dirt: Dirt,
}

impl Item {
    /// The rename or copy that led to this path.
    pub(super) fn rename(&self) -> Option<&Change> {
        self.staged.iter().chain(&self.unstaged).find(|change| change.similarity().is_some())
    }

    /// A conflict's two letters, and its name.
    pub(super) fn conflict_kind(&self) -> Option<(&'static str, &'static str)> {
        Some(match [1, 2, 3].map(|stage| self.conflict.iter().any(|entry| entry.stage == stage)) {
            [false, false, false] => return None,
            [true, false, false] => ("DD", "both deleted:"),
            [false, true, false] => ("AU", "added by us:"),
            [true, true, false] => ("UD", "deleted by them:"),
            [false, false, true] => ("UA", "added by them:"),
            [true, false, true] => ("DU", "deleted by us:"),
            [false, true, true] => ("AA", "both added:"),
            [true, true, true] => ("UU", "both modified:"),
        })
    }
}

pub struct Status {
    pub head: Head,
    /// The commit that the index is compared with: HEAD, or when amending, its parent.
    pub base: Option<ObjectId>,
    pub items: BTreeMap<BString, Item>,
    /// A folder ends in a slash.
    pub untracked: Vec<BString>,
    pub ignored: Vec<BString>,
    pub(super) base_tree: ObjectId,
    pub(super) index: Arc<Index>,
}

impl Status {
    pub fn collect(repo: &Repo, index: &Arc<Index>, spec: &Pathspec, options: &Options) -> Result<Self> {
        Self::gather(repo, index, spec, spec.is_empty(), options)
    }

    /// With `is_all`, the caller chose no paths, and `spec` leaves out only what has nothing to show.
    pub(super) fn gather(
        repo: &Repo,
        index: &Arc<Index>,
        spec: &Pathspec,
        is_all: bool,
        options: &Options,
    ) -> Result<Self> {
        let head = repo.head()?;
        let base = match head.id {
            Some(id) if options.amends() => repo.commit(id)?.parents.first().copied(),
            id => id,
        };
        let base_tree = repo.tree_or_empty(base)?;
        let find_the_rest = || {
            let Others { untracked, ignored } = Others::find(repo, index, spec, is_all, options)?;
            let (head, items) = (head.clone(), BTreeMap::new());
            let mut status = Self { head, base, items, untracked, ignored, base_tree, index: index.clone() };
            status.add_staged(repo, spec, options).map(|()| status)
        };
        // Looking at every file takes longest, and keeps the other cores busy where the rest can use only one.
        let compare = || worktree::local_changes(repo, index, spec);
        let (status, local) = match index.entries().len() {
            ..=COMPARE_BESIDE_FROM => (find_the_rest(), compare()),
            _ => parallel::both(find_the_rest, compare),
        };
        let mut status = status?;
        status.add_unstaged(repo, local?, options)?;
        status.add_submodules(repo, spec, options)?;
        Ok(status)
    }

    fn item(&mut self, path: &[u8]) -> &mut Item {
        self.items.entry(path.into()).or_default()
    }

    fn add_staged(&mut self, repo: &Repo, spec: &Pathspec, options: &Options) -> Result {
        let index = self.index.clone();
        // A staged submodule is part of the next commit, so no setting hides it; only the option does.
        let mut diff = options.diff.clone();
        diff.ignore_submodules = options.submodules.or(Some(Ignore::Dirty));
        for change in diff.tree_to_index(repo, self.base_tree, &index, spec)? {
            let item = self.item(change.path());
            if change.is_unmerged() {
                item.conflict = index.stages(change.path()).to_vec();
            } else {
                item.staged = Some(change);
            }
        }
        Ok(())
    }

    fn add_unstaged(&mut self, repo: &Repo, found: Vec<Local<'_>>, options: &Options) -> Result {
        let mut changes = Vec::new();
        for local in found {
            let entry = local.entry;
            let old = Side::new(entry.path.0.clone(), entry.mode, entry.id);
            match local.difference {
                Difference::Touched(_) => {}
                Difference::Missing => changes.push(Change::new(Some(old), None)),
                Difference::Changed(mode) => {
                    let new = Side { mode, id: repo.objects.null(), place: Place::Worktree, ..old.clone() };
                    changes.push(Change::new((!entry.flags.intent_to_add).then_some(old), Some(new)));
                }
            }
        }
        // Only a file that is to be added later can be the far end of a rename.
        if changes.iter().any(|change| change.old.is_none()) {
            changes = options.diff.refine(repo, changes)?;
        }
        for change in changes {
            let item = self.item(change.path());
            item.moved = [&change.old, &change.new]
                .iter()
                .all(|side| side.as_ref().is_some_and(|side| side.mode == Mode::Submodule));
            item.unstaged = Some(change);
        }
        Ok(())
    }

    fn add_submodules(&mut self, repo: &Repo, spec: &Pathspec, options: &Options) -> Result {
        let index = self.index.clone();
        let submodules =
            index.entries().iter().filter(|entry| entry.mode == Mode::Submodule).filter(|entry| entry.is_watched());
        let mut submodules = submodules.filter(|entry| spec.matches_entry(&entry.path, entry.mode)).peekable();
        if submodules.peek().is_none() {
            return Ok(());
        }
        let modules = Modules::load(repo)?;
        let general = repo.config.string("diff.ignoreSubmodules").map(|word| Ignore::parse(word)).transpose()?;
        for entry in submodules {
            let ignore = options.submodules.or(modules.ignore(repo, &entry.path)?).or(general).unwrap_or(Ignore::None);
            if ignore == Ignore::All {
                self.items.entry(entry.path.0.clone()).and_modify(|item| (item.unstaged, item.moved) = (None, false));
            }
            if ignore >= Ignore::Dirty {
                continue;
            }
            let with_untracked = ignore == Ignore::None && options.untracked != Untracked::No;
            let dirt = repo.submodule_dirt(&entry.path, with_untracked)?;
            if dirt != Dirt::default() {
                let (side, item) = (Side::new(entry.path.0.clone(), entry.mode, entry.id), self.item(&entry.path));
                item.dirt = dirt;
                item.unstaged.get_or_insert(Change::new(Some(side.clone()), Some(side)));
            }
        }
        self.items.retain(|_, item| item.staged.is_some() || item.unstaged.is_some() || !item.conflict.is_empty());
        Ok(())
    }

    pub fn has_staged(&self) -> bool {
        self.items.values().any(|item| item.staged.is_some())
    }

    pub fn has_unstaged(&self) -> bool {
        self.items.values().any(|item| item.unstaged.is_some())
    }

    pub fn has_conflicts(&self) -> bool {
        self.items.values().any(|item| !item.conflict.is_empty())
    }

    /// Whether `git commit` would have anything to record. A merge counts even if it changes no file.
    pub fn is_committable(&self, repo: &Repo) -> Result<bool> {
        Ok(self.has_staged() || (repo.git_file("MERGE_HEAD")?.is_some() && !self.has_conflicts()))
    }

    /// How this worktree looks from a repository whose submodule it is.
    pub fn dirt(&self) -> Dirt {
        let only_untracked = |item: &Item| item.dirt.untracked && !item.dirt.modified && !item.moved;
        Dirt {
            modified: !self.items.values().all(only_untracked),
            untracked: !self.untracked.is_empty() || self.items.values().any(|item| item.dirt.untracked),
        }
    }
}
