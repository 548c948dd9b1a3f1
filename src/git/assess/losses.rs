//! Finds the work that a plan would leave nowhere: in no commit, stash, index entry or file. It only reads.

use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;

use bstr::{BString, ByteSlice};

use super::history::history_tips;
use super::staged::{self, Dropped};
use super::survival;
use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::plan::{Changes, FileChange, Hints};
use crate::git::repo::get_or_try;
use crate::git::revision::{self, LazyHistory};
use crate::git::stash_commit::Stash;
use crate::git::worktree::{self, Hashing};
use crate::git::{ObjectId, Repo, diff};

/// Where a merge or a rebase notes the work that it has set aside.
const AUTOSTASH_FILES: [&str; 2] = ["rebase-merge/autostash", "rebase-apply/autostash"];
/// Bounds the search for staged content in other branches. Beyond it, the content counts as lost.
const MAX_LOOKUPS: usize = 10_000;

pub struct Losses<'a> {
    pub commits: Vec<ObjectId>,
    pub files: BTreeSet<BString>,
    /// Some work counts as kept only because a ref that the plan doesn't write leads to it.
    pub relies_on_refs: bool,
    /// The same, for the newest stash.
    pub relies_on_stash: bool,
    /// The stashes that the plan applies, or takes off the list.
    pub stashes_taken: BTreeSet<ObjectId>,
    before: &'a Repo,
    after: &'a Repo,
    /// The stashes that the plan has merged into the worktree.
    applied: Vec<ObjectId>,
    hints: &'a Hints,
    /// Where history ends afterwards, once that has been read.
    tips: OnceLock<BTreeSet<ObjectId>>,
    history: LazyHistory,
    /// The same as `commits`.
    noted: HashSet<ObjectId>,
    /// The stashes that the plan adds.
    stashed: Vec<ObjectId>,
    kept_blobs: HashSet<ObjectId>,
}

/// What `git stash list` shows. It shows nothing unless the ref itself holds a commit, and never the ref's own value.
fn listed_stashes(repo: &Repo) -> Result<BTreeSet<ObjectId>> {
    let newest = repo.read_ref(b"refs/stash").ok().flatten().and_then(|target| target.id());
    let is_commit = |id| matches!(repo.objects.header(id), Ok(Some((Kind::Commit, _))));
    if !newest.is_some_and(is_commit) {
        return Ok(BTreeSet::new());
    }
    let entries = repo.reflog(b"refs/stash")?.unwrap_or_default();
    Ok(repo.objects.commits_among(entries.iter().map(|entry| entry.new))?.into_iter().collect())
}

/// The stash list, and whatever a merge or a rebase has set aside.
fn stashes(repo: &Repo) -> Result<BTreeSet<ObjectId>> {
    let value = |name: &str| repo.ref_id(name).ok().flatten();
    let mut ids = Vec::from_iter(value("MERGE_AUTOSTASH"));
    if let Some(newest) = value("refs/stash") {
        ids.push(newest);
        ids.extend(repo.reflog(b"refs/stash")?.unwrap_or_default().iter().map(|entry| entry.new));
    }
    for file in AUTOSTASH_FILES {
        ids.extend(repo.git_file(file)?.and_then(|text| ObjectId::from_hex(text.trim()).ok()));
    }
    Ok(repo.objects.commits_among(ids)?.into_iter().collect())
}

/// The blob that `path` would be stored as, if it can be read.
fn blob_of_file(repo: &Repo, path: &[u8]) -> Option<ObjectId> {
    Some(worktree::work_entry(repo, path, None, Hashing::Only).ok()??.id)
}

impl<'a> Losses<'a> {
    pub fn new(before: &'a Repo, after: &'a Repo, hints: &'a Hints) -> Result<Self> {
        let mut applied = Vec::new();
        for id in hints.applied_stashes.iter().map(|id| id.0).collect::<BTreeSet<_>>() {
            if survival::is_applied(after, id)? {
                applied.push(id);
            }
        }
        Ok(Self {
            commits: Vec::new(),
            files: BTreeSet::new(),
            relies_on_refs: false,
            relies_on_stash: false,
            stashes_taken: hints.applied_stashes.iter().map(|id| id.0).collect(),
            before,
            after,
            applied,
            hints,
            tips: OnceLock::new(),
            history: LazyHistory::default(),
            noted: HashSet::new(),
            stashed: Vec::new(),
            kept_blobs: HashSet::from([ObjectId::empty_blob(before.objects.hash)]),
        })
    }

    pub fn keep(&mut self, blobs: impl Iterator<Item = ObjectId>) {
        self.kept_blobs.extend(blobs);
    }

    fn tips(&self) -> Result<&BTreeSet<ObjectId>> {
        get_or_try(&self.tips, || Ok(history_tips(self.after)?.into_iter().collect()))
    }

    /// The commits up to `from` that are in no history afterwards.
    fn unreachable(&self, from: &[ObjectId]) -> Result<Vec<ObjectId>> {
        let tips = self.tips()?;
        if from.iter().all(|id| tips.contains(id)) {
            return Ok(Vec::new());
        }
        self.history.lacks(self.after, from, || Ok(tips.iter().copied().collect()))
    }

    fn note_commits(&mut self, lost: &[ObjectId]) -> bool {
        self.commits.extend(lost.iter().filter(|id| self.noted.insert(**id)));
        !lost.is_empty()
    }

    /// Notes the commits up to `old` that are in no history afterwards, and says whether there are any. `dropped` is
    /// how many of them the ref itself no longer leads to, if it stays.
    pub fn check_commits(&mut self, old: &[ObjectId], dropped: Option<usize>) -> Result<bool> {
        if old.is_empty() {
            return Ok(false);
        }
        let lost = self.unreachable(old)?;
        self.relies_on_refs |= dropped != Some(lost.len());
        Ok(self.note_commits(&lost))
    }

    /// Notes the commits that a new shallow boundary cuts off, which `git gc` would then prune. If a real remote drew
    /// it, those that a tracking ref led to are still there.
    pub fn check_boundary(&mut self, by_remote: bool) -> Result<bool> {
        let (before, mut behind) = (self.before, Vec::new());
        for id in self.after.shallow()?.difference(before.shallow()?) {
            let parents = before.objects.commit(*id).map(|commit| commit.parents).unwrap_or_default();
            behind.extend(parents.into_iter().filter(|id| before.objects.is_stored(*id)));
        }
        if behind.is_empty() {
            return Ok(false);
        }
        let tracking = if by_remote { before.refs(b"refs/remotes/")? } else { Default::default() };
        let on_remotes = before.objects.commits_among(tracking.values().filter_map(|target| target.id()))?;
        let only_here = revision::range(before, &behind, &on_remotes)?;
        let cut_off: HashSet<ObjectId> = self.unreachable(&only_here)?.into_iter().collect();
        self.relies_on_refs = true;
        Ok(self.note_commits(&Vec::from_iter(only_here.into_iter().filter(|id| cut_off.contains(id)))))
    }

    /// Notes the stashes that go without having been applied, and says whether there are any. One that was applied
    /// can still take with it a version that was only staged.
    pub fn check_stashes(&mut self) -> Result<bool> {
        let (old, mut new) = (stashes(self.before)?, stashes(self.after)?);
        for unlisted in listed_stashes(self.before)?.difference(&listed_stashes(self.after)?) {
            new.remove(unlisted);
        }
        self.stashes_taken.extend(old.difference(&new));
        self.stashed = new.difference(&old).copied().collect();
        let mut lost = Vec::new();
        for id in old.difference(&new) {
            match Stash::read(self.before, *id) {
                Ok(stash) if self.applied.contains(id) => self.files.extend(staged::lost_with(self.after, &stash)?),
                _ => lost.push(*id),
            }
        }
        Ok(self.note_commits(&lost))
    }

    /// Notes the paths whose content in `written`, or in the index, is lost.
    pub fn check_files(&mut self, changes: &Changes, written: &[&FileChange]) -> Result {
        let (before, after) = (self.before, self.after);
        let mut files: Vec<(&BString, ObjectId)> = Vec::new();
        for file in written {
            let Some(old) = file.old.filter(|old| old.mode.is_blob()) else { continue };
            if !(self.hints.edited.contains(&file.path) && survival::is_edit(before, after, file)?) {
                files.push((&file.path.0, old.id));
            }
        }
        let mut staged = Dropped::by(before, changes)?;
        if files.is_empty() && staged.is_empty() {
            return Ok(());
        }

        // Mostly all that goes is what HEAD had, which spares reading whole trees.
        let mut kept = std::mem::take(&mut self.kept_blobs);
        kept.extend(written.iter().filter_map(|file| file.new).map(|new| new.id));
        let moved = diff::trees(&after.objects, before.head_tree()?, after.head_tree()?, &Pathspec::default())?;
        kept.extend(moved.into_iter().filter_map(|change| change.old).map(|old| old.id));
        files.retain(|(_, id)| !kept.contains(id));
        staged.retain(|dropped| !kept.contains(&dropped.id));
        let staged = staged::without_replaced(before, after, staged)?;
        if files.is_empty() && staged.is_empty() {
            return Ok(());
        }

        // The same work, stashed twice in one second, is the very same commit, and leaves the list as it was.
        if let Some(newest) = after.ref_id("refs/stash").ok().flatten() {
            self.stashed.push(newest);
            self.relies_on_stash = true;
        }
        self.gather_kept(&mut kept)?;
        for (path, id) in files {
            // A file may differ from its blob only by its line ends.
            if !kept.contains(&id) && blob_of_file(before, path).is_none_or(|id| !kept.contains(&id)) {
                self.files.insert(path.clone());
            }
        }
        let mut lookups = MAX_LOOKUPS;
        for dropped in staged.into_iter().filter(|dropped| !kept.contains(&dropped.id)) {
            let is_kept = blob_of_file(after, &dropped.change.path) == Some(dropped.id)
                || dropped.lives_on_in_file(after)?
                || self.is_on_a_branch(&dropped, &mut lookups)?;
            if !is_kept {
                self.files.insert(dropped.change.path.0.clone());
            }
        }
        Ok(())
    }

    /// Adds every blob of the index, of HEAD and of the plan's stashes.
    fn gather_kept(&self, kept: &mut HashSet<ObjectId>) -> Result {
        let (before, after) = (self.before, self.after);
        // A private index is the caller's scratch file, which keeps nothing.
        if after.location.private_index.is_none() {
            kept.extend(after.index()?.entries().iter().map(|entry| entry.id));
        }
        let mut trees = BTreeSet::from([before.head_tree()?, after.head_tree()?]);
        for id in self.stashed.iter().chain(&self.applied) {
            let Ok(stash) = Stash::read(after, *id) else { continue };
            trees.extend(stash.untracked.into_iter().chain([stash.work]));
            if self.stashed.contains(id) {
                trees.insert(stash.staged);
            }
        }
        for tree in trees {
            kept.extend(after.objects.flatten(tree)?.into_iter().map(|file| file.id));
        }
        Ok(())
    }

    /// Whether the tip of some history has the same content at the same path, as after `git checkout BRANCH -- PATH`.
    fn is_on_a_branch(&mut self, dropped: &Dropped<'_>, lookups: &mut usize) -> Result<bool> {
        let repo = self.after;
        for tip in self.tips()?.iter().take(*lookups) {
            *lookups -= 1;
            let found = repo.objects.lookup(repo.commit(*tip)?.tree, &dropped.change.path)?;
            if found.is_some_and(|(_, id)| id == dropped.id) {
                self.relies_on_refs = true;
                return Ok(true);
            }
        }
        Ok(false)
    }
}
