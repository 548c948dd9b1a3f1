//! Changes that involve the index or the worktree.

use std::collections::HashMap;

use bstr::ByteSlice;

use super::change::{Place, Relation};
use super::submodules::Submodules;
use super::{Change, Detect, Options, Side};
use crate::base::Result;
use crate::git::index::{Entry, Index, Stat};
use crate::git::objects::expansion::Expansion;
use crate::git::objects::tree::check_depth;
use crate::git::pathspec::Pathspec;
use crate::git::worktree::{self, Difference, Hashing};
use crate::git::{Mode, ObjectId, Repo, attributes};

fn staged(entry: &Entry) -> Side {
    Side::new(entry.path.0.clone(), entry.mode, entry.id)
}

/// Git doesn't look at fractions of a second, and so doesn't list a file in which only those differ.
fn same_to_the_second(one: &Stat, other: &Stat) -> bool {
    let [one, other] =
        [one, other].map(|Stat([changed, _, modified, _, _, inode, _, _, size])| [changed, modified, inode, size]);
    one == other
}

/// A tree's files beside the index's entries, path by path.
struct Join<'a> {
    index: &'a Index,
    spec: &'a Pathspec,
    /// What the tree holds, wherever that isn't known from `equal`.
    files: Vec<Side>,
    /// Runs of entries that are known to be just as in the tree.
    equal: Vec<&'a [Entry]>,
}

/// Each path at which the index differs from a tree. No rename is looked for, and no file is read.
pub fn staged_changes(repo: &Repo, tree: ObjectId, index: &Index) -> Result<Vec<Change>> {
    Join::new(repo, tree, index, &Pathspec::default())?.staged(false, false)
}

impl<'a> Join<'a> {
    fn new(repo: &Repo, tree: ObjectId, index: &'a Index, spec: &'a Pathspec) -> Result<Self> {
        let mut join = Self { index, spec, files: Vec::new(), equal: Vec::new() };
        join.enter(tree, b"", &mut Expansion::of(&repo.objects, &[tree]))?;
        Ok(join)
    }

    fn enter(&mut self, tree: ObjectId, folder: &[u8], expansion: &mut Expansion<'_>) -> Result {
        if self.index.cached_tree(folder) == Some(tree) {
            self.equal.push(self.index.starting_with(folder));
            return Ok(());
        }
        check_depth(folder)?;
        for entry in expansion.enter(tree, folder)? {
            let path = cat!(folder, entry.name, if entry.mode == Mode::Tree { "/" } else { "" });
            if entry.mode == Mode::Tree && self.spec.may_hold(&path) {
                self.enter(entry.id, &path, expansion)?;
            } else if entry.mode != Mode::Tree && self.spec.matches_entry(&path, entry.mode) {
                self.files.push(Side::new(path, entry.mode, entry.id));
            }
        }
        Ok(())
    }

    /// With `all`, also the paths that are the same on both sides.
    fn staged(self, all: bool, hide_intent_to_add: bool) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.walk(
            |_| all,
            |old, stages| {
                let change = match stages.first().filter(|entry| !(entry.flags.intent_to_add && hide_intent_to_add)) {
                    Some(entry) if entry.stage != 0 => {
                        Change { old, new: None, relation: Relation::Unmerged(entry.path.0.clone()) }
                    }
                    None if old.is_none() => return Ok(()),
                    entry => Change::new(old, entry.map(staged)),
                };
                changes.extend((all || !change.is_unchanged()).then_some(change));
                Ok(())
            },
        )?;
        Ok(changes)
    }

    /// Calls `each` in order. Of the entries known to be equal, it gets only those that are `wanted`.
    fn walk(self, wanted: impl Fn(&Entry) -> bool, mut each: impl FnMut(Option<Side>, &[Entry]) -> Result) -> Result {
        let mut files = self.files.into_iter().peekable();
        let mut equal = self.equal.into_iter().flatten().peekable();
        for stages in self.index.paths() {
            let entry = &stages[0];
            let known = equal.next_if(|next| std::ptr::eq(*next, entry) || next.path == entry.path).is_some();
            if (known && !wanted(entry)) || !self.spec.matches_entry(&entry.path, entry.mode) {
                continue;
            }
            while let Some(file) = files.next_if(|file| file.path < entry.path.0) {
                each(Some(file), &[])?;
            }
            each(if known { Some(staged(entry)) } else { files.next_if(|file| file.path == entry.path.0) }, stages)?;
        }
        files.try_for_each(|file| each(Some(file), &[]))
    }
}

/// How the worktree stands to the index.
struct Worktree<'a> {
    repo: &'a Repo,
    index: &'a Index,
    options: &'a Options,
    submodules: Submodules<'a>,
    differences: HashMap<&'a [u8], Difference>,
}

impl<'a> Worktree<'a> {
    fn new(repo: &'a Repo, index: &'a Index, spec: &Pathspec, options: &'a Options) -> Result<Self> {
        let found = worktree::local_changes(repo, index, spec)?.into_iter();
        let differences = found.map(|local| (local.entry.path.as_slice(), local.difference)).collect();
        Ok(Self { repo, index, options, submodules: Submodules::new(repo, options), differences })
    }

    fn may_differ(&self, entry: &Entry) -> bool {
        let listed = self.options.renames == Detect::CopiesHarder;
        listed
            || entry.stage != 0
            || entry.mode == Mode::Submodule
            || self.differences.contains_key(entry.path.as_slice())
    }

    fn difference(&self, entry: &Entry) -> Result<Option<Difference>> {
        match entry.stage {
            0 => Ok(self.differences.get(entry.path.as_slice()).copied()),
            _ => worktree::local_change(self.repo, self.index, entry),
        }
    }

    /// What is now at an entry's path.
    fn side(&self, entry: &Entry) -> Result<Option<Side>> {
        let unhashed = |mode| Side { mode, id: self.repo.objects.null(), place: Place::Worktree, ..staged(entry) };
        let mut side = match self.difference(entry)? {
            Some(Difference::Missing) => return Ok(None),
            Some(Difference::Changed(mode)) => unhashed(mode),
            Some(Difference::Touched(stat)) if !same_to_the_second(&stat, &entry.stat) => unhashed(entry.mode),
            Some(Difference::Touched(_)) | None => staged(entry),
        };
        if side.mode == Mode::Submodule && self.submodules.dirt(&entry.path)? != Default::default() {
            side.place = Place::DirtySubmodule;
        }
        Ok(Some(side))
    }

    /// The change from `old`, unless only the stat data tells them apart and that isn't wanted.
    fn change(&self, old: Option<Side>, entry: &Entry) -> Result<Option<Change>> {
        let change = Change::new(old, self.side(entry)?);
        let listed = match change.sides() {
            [None, None] => false,
            [Some(old), Some(new)]
                if self.options.hide_touched && new.id.is_null() && old.mode == new.mode && new.mode.is_blob() =>
            {
                self.differs(old, entry)?
            }
            _ => !change.is_unchanged() || self.options.renames == Detect::CopiesHarder,
        };
        Ok(listed.then_some(change))
    }

    fn differs(&self, old: &Side, entry: &Entry) -> Result<bool> {
        let repo = self.repo;
        if matches!(self.difference(entry)?, Some(Difference::Touched(_))) {
            return Ok(old.id != entry.id);
        }
        // A change of size is taken on trust, but conversion may undo it.
        let attributes = attributes::of(repo)?;
        let plain = old.id == entry.id && old.mode == entry.mode && !entry.flags.intent_to_add;
        if worktree::needed_filter(repo, &attributes, &entry.path)?.is_some()
            || (plain && !worktree::converts(repo, &attributes, &entry.path)?)
        {
            return Ok(true);
        }
        Ok(worktree::work_entry(repo, &entry.path, Some(entry.mode), Hashing::Only)?.is_none_or(|now| now.id != old.id))
    }
}

impl Options {
    pub fn tree_to_index(&self, repo: &Repo, tree: ObjectId, index: &Index, spec: &Pathspec) -> Result<Vec<Change>> {
        let changes = Join::new(repo, tree, index, spec)?
            .staged(self.renames == Detect::CopiesHarder, self.hide_intent_to_add)?;
        self.refine(repo, changes)
    }

    /// Only paths that the index has count as being in the worktree.
    pub fn tree_to_worktree(&self, repo: &Repo, tree: ObjectId, index: &Index, spec: &Pathspec) -> Result<Vec<Change>> {
        let (worktree, mut changes) = (Worktree::new(repo, index, spec, self)?, Vec::new());
        Join::new(repo, tree, index, spec)?.walk(
            |entry| worktree.may_differ(entry),
            |old, stages| {
                changes.extend(match stages.first() {
                    Some(entry) => worktree.change(old, entry)?,
                    None => Some(Change::new(old, None)),
                });
                Ok(())
            },
        )?;
        self.refine(repo, changes)
    }

    /// A conflict is listed as such, and then compared at [`Self::conflict_stage`].
    pub fn index_to_worktree(&self, repo: &Repo, index: &Index, spec: &Pathspec) -> Result<Vec<Change>> {
        let (worktree, mut changes) = (Worktree::new(repo, index, spec, self)?, Vec::new());
        let relevant = |entry: &Entry| worktree.may_differ(entry) && spec.matches_entry(&entry.path, entry.mode);
        for stages in index.paths().filter(|stages| relevant(&stages[0])) {
            let first = &stages[0];
            if first.stage != 0 {
                let new =
                    worktree.side(first)?.map(|side| Side { id: repo.objects.null(), place: Place::Worktree, ..side });
                changes.push(Change { old: None, new, relation: Relation::Unmerged(first.path.as_bstr().into()) });
            }
            for entry in stages.iter().filter(|entry| entry.stage == 0 || entry.stage == self.conflict_stage) {
                let added = entry.flags.intent_to_add
                    && self.hide_intent_to_add
                    && worktree.difference(entry)? != Some(Difference::Missing);
                changes.extend(worktree.change((!added).then(|| staged(entry)), entry)?);
            }
        }
        self.refine(repo, changes)
    }
}
