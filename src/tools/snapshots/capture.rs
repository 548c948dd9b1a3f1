//! Takes one snapshot. It reads the run's repositories, takes none of their locks, and writes only in `snapshots/`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::BString;

use super::content::ContentStore;
use super::runs::Run;
use super::scan::{Orders, Scan, Scanned};
use super::stored::{GitState, Item, ItemMap, Items, Occasion, Part, Rescued, Snapshot, Staged, Watched};
use crate::base::bytes::{as_path, folders};
use crate::base::{Bytes, Result};
use crate::broker::RepoStore;
use crate::git::assess::displaced::ids_in;
use crate::git::assess::history_tips;
use crate::git::index::{Entry, Flags, Index, Stat};
use crate::git::objects::{Kind, Purpose};
use crate::git::plan::Id;
use crate::git::repo::refs::is_per_worktree;
use crate::git::repo::{Area, Location, Target};
use crate::git::status::Watcher;
use crate::git::worktree::Hashing;
use crate::git::{Invocation, ObjectId, Repo, connectivity, diff, revision};
use crate::sys::{self, Home, parallel};

pub const CONFIG: &str = "config";
pub const STASH_LIST: &str = "logs/refs/stash";
const OWN_GIT_FILES: [&str; 9] = [
    "AUTO_MERGE",
    "CHERRY_PICK_HEAD",
    "REBASE_HEAD",
    "REVERT_HEAD",
    "SQUASH_MSG",
    "config.worktree",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
];

/// Whether this name, in a worktree's own Git folder, is part of a snapshot.
pub fn is_own_git_file(name: &[u8]) -> bool {
    name.starts_with(b"MERGE_")
        || name.starts_with(b"BISECT_")
        || OWN_GIT_FILES.iter().any(|own| name == own.as_bytes())
}

/// What one snapshot of a repository tells the next.
#[derive(Default)]
struct Memory {
    watcher: Watcher,
    /// The index as it was last read, HEAD's tree, and how the two differ.
    staged: Option<(Arc<Index>, ObjectId, Arc<Staged>)>,
    /// The objects that refs and the like named.
    roots: BTreeSet<ObjectId>,
    rescued: BTreeSet<ObjectId>,
    /// The files that the start saved.
    followed: BTreeSet<Bytes>,
    /// Those of them that are not ignored, and how many tracked files were missing then.
    at_start: Option<(Vec<Bytes>, usize)>,
}

/// Takes the snapshots of one run.
pub struct Camera {
    pub run: Run,
    call: Invocation,
    memories: Vec<Memory>,
    /// What the run's starts have added to the store, and what its other snapshots have.
    added_at_starts: u64,
    added_later: u64,
}

/// A snapshot that has yet to be added to its run.
pub struct Taken {
    pub snapshot: Snapshot,
    /// How many files have been deleted since the camera's first snapshot, and how many there were.
    pub deleted: usize,
    pub of: usize,
}

/// Opens a repository as the operator's, at its top. `None` if it is gone.
pub fn open(home: &Home, call: &Invocation, location: &Location) -> Result<Option<Repo>> {
    if Location::at_git_dir(location.git_dir.path())?.is_none() || !location.top().is_dir() {
        return Ok(None);
    }
    let cache = Some(RepoStore::of(home, location).folder).filter(|folder| folder.is_dir());
    let call = Invocation { cwd: Bytes::of_path(location.top()), words: Vec::new(), cache, ..call.clone() };
    Repo::open(&call, location.clone()).map(Some)
}

pub fn log_length(home: &Home, location: &Location) -> u64 {
    RepoStore::of(home, location).log().path().metadata().map_or(0, |meta| meta.len())
}

fn list(items: ItemMap) -> Items {
    Items { items: items.into_iter().collect() }
}

fn saved_paths(items: &[(Bytes, Item)]) -> impl Iterator<Item = Bytes> {
    items.iter().filter(|(_, item)| matches!(item, Item::Saved(_))).map(|(path, _)| path.clone())
}

impl Camera {
    /// It goes on from the `earlier` snapshots of the run.
    pub fn new(run: Run, call: &Invocation, earlier: &[Snapshot], content: &ContentStore) -> Result<Self> {
        let mut memories = Vec::new();
        for at in 0..run.record.repositories.len() {
            let mut memory = Memory::default();
            let mut parts = earlier.iter().filter_map(|snapshot| snapshot.parts[at]);
            if let Some(first) = parts.clone().next() {
                for id in [Some(first.files), first.ignored].into_iter().flatten() {
                    memory.followed.extend(saved_paths(&content.document::<Items>(id)?.items));
                }
            }
            if let Some(last) = parts.next_back() {
                memory.rescued.extend(content.document::<Rescued>(last.objects)?.ids.iter().map(|id| id.0));
                let refs = content.document::<GitState>(last.git)?.refs;
                memory.roots.extend(refs.iter().filter_map(|(_, target)| target.id()));
            }
            memories.push(memory);
        }
        let added = |is_start: bool| {
            let those = earlier.iter().filter(|snapshot| (snapshot.occasion == Occasion::Start) == is_start);
            those.map(|snapshot| snapshot.added).sum()
        };
        Ok(Self { run, call: call.clone(), memories, added_at_starts: added(true), added_later: added(false) })
    }

    /// How much a snapshot may add. No run fills the store, and what a cell writes leaves room for its end.
    pub fn room(&self, occasion: Occasion) -> u64 {
        let bytes = self.run.record.limits.bytes;
        match occasion {
            Occasion::Start => (bytes / 2).saturating_sub(self.added_at_starts),
            Occasion::Change => (bytes / 8).saturating_sub(self.added_later),
            Occasion::Look | Occasion::End | Occasion::Recovered => (bytes / 4).saturating_sub(self.added_later),
        }
    }

    /// `content` has added nothing so far.
    pub fn take(&mut self, occasion: Occasion, content: &mut ContentStore) -> Result<Taken> {
        let snapshot = Snapshot { number: 0, time: sys::now(), occasion, added: 0, parts: Vec::new(), later: 0 };
        let mut taken = Taken { snapshot, deleted: 0, of: 0 };
        for (at, watched) in self.run.record.repositories.clone().iter().enumerate() {
            let part = match open(&self.run.store.home, &self.call, &watched.location)? {
                Some(repo) => Some(self.take_part(at, &repo, content, &mut taken)?),
                None if at == 0 => return Err(fatal!("the repository '{}' is gone", watched.location.git_dir)),
                None => None,
            };
            taken.snapshot.parts.push(part);
        }
        taken.snapshot.added = content.added;
        *if occasion == Occasion::Start { &mut self.added_at_starts } else { &mut self.added_later } += content.added;
        Ok(taken)
    }

    /// The paths in a repository's worktree that are hidden, or are another repository's.
    fn elsewhere(&self, own: &Watched) -> BTreeSet<BString> {
        let record = &self.run.record;
        let tops = record.repositories.iter().filter_map(|other| other.prefix.strip_suffix(b"/"));
        let all = record.hidden.iter().map(|path| path.as_slice()).chain(tops);
        all.filter_map(|path| path.strip_prefix(own.prefix.as_slice())).map(Into::into).collect()
    }

    fn take_part(&mut self, at: usize, repo: &Repo, content: &mut ContentStore, taken: &mut Taken) -> Result<Part> {
        let (occasion, record) = (taken.snapshot.occasion, &self.run.record);
        let (room, elsewhere) = (self.room(occasion), self.elsewhere(&record.repositories[at]));
        let log_length = log_length(&self.run.store.home, &repo.location);
        let (memory, tree) = (&mut self.memories[at], repo.head_tree()?);
        // Reading the index leaves a core idle.
        let (staged, refs) = parallel::both(|| memory.staged(repo, tree), || repo.refs(b"refs/"));
        let ((index, staged), refs) = (staged?, refs?);
        // A cell can change a file with no event for it, so only the snapshots in between rely on the watcher.
        let suspects = match occasion {
            Occasion::Change => memory.watcher.suspects(repo, index.clone(), record.permissions)?,
            _ => Watcher::scan(repo, index.clone(), record.permissions)?,
        };
        let orders = Orders {
            elsewhere: &elsewhere,
            permissions: record.permissions,
            room,
            ignored_bytes: (occasion != Occasion::Change).then_some(record.limits.ignored_bytes),
            followed: &memory.followed,
        };
        let scanned =
            Scan::new(repo, &index, &orders, content)?.run(suspects, staged.entries.iter().map(|(path, _)| path))?;
        memory.count_deleted(&scanned, &index, taken);

        let git = git_state(repo, refs, &record.repositories[..at], &record.repositories, content)?;
        memory.rescue(repo, &git, &staged, content, room)?;
        let (files, ignored) = (list(scanned.files), list(scanned.ignored));
        if occasion == Occasion::Start {
            memory.followed.extend(saved_paths(&files.items).chain(saved_paths(&ignored.items)));
        }
        Ok(Part {
            tree: Id(tree),
            index: content.put_document(&*staged)?,
            git: content.put_document(&git)?,
            files: content.put_document(&files)?,
            ignored: (occasion != Occasion::Change).then(|| content.put_document(&ignored)).transpose()?,
            objects: content.put_document(&Rescued { ids: memory.rescued.iter().copied().map(Id).collect() })?,
            log_length,
        })
    }
}

impl Memory {
    fn staged(&mut self, repo: &Repo, tree: ObjectId) -> Result<(Arc<Index>, Arc<Staged>)> {
        if let Some((index, known_tree, staged)) = &self.staged
            && index.is_current(&repo.location.index_path())
            && *known_tree == tree
        {
            repo.assume_index(index.clone());
            return Ok((index.clone(), staged.clone()));
        }
        let index = repo.index()?;
        let staged = Arc::new(compare_with_tree(repo, &index, tree)?);
        self.staged = Some((index.clone(), tree, staged.clone()));
        Ok((index, staged))
    }

    /// A tracked file that a Git command removed is not missing, and that command is on record.
    fn count_deleted(&mut self, scanned: &Scanned, index: &Index, taken: &mut Taken) {
        let (untracked, missing) = self.at_start.get_or_insert_with(|| {
            let saved = scanned.files.iter().filter(|(_, item)| matches!(item, Item::Saved(_))).map(|(path, _)| path);
            (saved.filter(|path| index.stages(path).is_empty()).cloned().collect(), scanned.missing)
        });
        let is_gone = |path: &&Bytes| {
            let mut above = folders(path).filter_map(|folder| scanned.files.get(&folder[..folder.len() - 1].into()));
            !scanned.files.contains_key(*path) && index.stages(path).is_empty() && !above.any(|item| item.is_left_out())
        };
        taken.deleted += scanned.missing.saturating_sub(*missing) + untracked.iter().filter(is_gone).count();
        taken.of += index.entries().len() + untracked.len();
    }

    /// Saves what `git gc` could take: each staged blob, and the history that nothing names any more.
    fn rescue(
        &mut self,
        repo: &Repo,
        git: &GitState,
        staged: &Staged,
        content: &mut ContentStore,
        room: u64,
    ) -> Result {
        let objects = &repo.objects;
        let mut roots: BTreeSet<ObjectId> = git.refs.iter().filter_map(|(_, target)| target.id()).collect();
        for (path, file) in git.files.iter().filter(|(path, _)| path.0 != CONFIG) {
            // The notes on a merge or a rebase name commits too, but keep nothing from `git gc`.
            let named = if path.0 == STASH_LIST { &mut roots } else { &mut self.roots };
            named.extend(ids_in(repo, &objects.blob(file.id)?));
        }
        let entries = staged.entries.iter().flat_map(|(_, entries)| entries);
        let mut found: BTreeSet<ObjectId> =
            entries.filter(|entry| entry.mode.is_blob()).map(|entry| entry.id).collect();
        // History that is damaged or pruned already can't be saved, and a rollback that needs it says so.
        let _ = gather_dropped(repo, self.roots.difference(&roots).copied(), &mut found);
        self.roots = roots;
        for id in found {
            if self.rescued.contains(&id) || !objects.is_stored(id) {
                continue;
            }
            if objects.header(id)?.is_some_and(|(_, size)| content.added.saturating_add(size) <= room) {
                let (kind, data) = objects.read(id)?;
                content.put(id, kind, &data)?;
                self.rescued.insert(id);
            }
        }
        Ok(())
    }
}

fn gather_dropped(repo: &Repo, roots: impl Iterator<Item = ObjectId>, found: &mut BTreeSet<ObjectId>) -> Result {
    let commits = roots.filter(|id| repo.objects.header(*id).is_ok_and(|found| found.is_some_and(is_history)));
    let tips = repo.objects.gather_roots(commits, found)?;
    // Mostly the branch has only gained a commit.
    if tips.is_empty() || revision::range(repo, &tips, repo.head()?.id.as_slice())?.is_empty() {
        return Ok(());
    }
    connectivity::gather_commits(repo, &revision::range(repo, &tips, &history_tips(repo)?)?, found)
}

/// A tree that a ref names, such as `AUTO_MERGE`, would bring every file with it.
fn is_history((kind, _): (Kind, u64)) -> bool {
    kind != Kind::Tree
}

fn compare_with_tree(repo: &Repo, index: &Index, tree: ObjectId) -> Result<Staged> {
    let changes = diff::staged_changes(repo, tree, index)?;
    let mut paths: BTreeSet<&[u8]> = changes.iter().map(diff::Change::path).collect();
    let mut skipped: Vec<Bytes> = Vec::new();
    for entry in index.entries().iter().filter(|entry| entry.flags != Flags::default()) {
        if entry.flags.assume_unchanged || entry.flags.intent_to_add {
            paths.insert(&entry.path);
        }
        let is_covered = skipped.last().is_some_and(|last| last.ends_with(b"/") && entry.path.starts_with(last));
        if entry.flags.skip_worktree && !is_covered {
            let is_whole = |folder: &&[u8]| index.starting_with(folder).iter().all(|entry| entry.flags.skip_worktree);
            skipped.push(folders(&entry.path).find(is_whole).unwrap_or(&entry.path).into());
        }
    }
    let without_stat = |entry: &Entry| Entry { stat: Stat::default(), ..entry.clone() };
    let entries = paths.into_iter().map(|path| (path.into(), index.stages(path).iter().map(without_stat).collect()));
    Ok(Staged { entries: entries.collect(), skipped })
}

/// What linked worktrees share goes with the first of them. `before` are the run's repositories before this one.
fn git_state(
    repo: &Repo,
    mut refs: BTreeMap<BString, Target>,
    before: &[Watched],
    all: &[Watched],
    content: &mut ContentStore,
) -> Result<GitState> {
    let location = &repo.location;
    let has_shared = before.iter().all(|other| other.location.common_dir != location.common_dir);
    refs.retain(|name, _| has_shared || is_per_worktree(name));
    refs.extend(repo.read_ref(b"HEAD")?.map(|head| ("HEAD".into(), head)));

    let own = location.linked_name().map(|name| cat!("worktrees/", name)).unwrap_or_default();
    let mut names = repo.stored_names(&Area::Git, &own)?;
    names.retain(|name| is_own_git_file(name));
    names.push("info/sparse-checkout".into());
    let mut pending: Vec<BString> = names.iter().map(|name| location.git_path(name)).collect();
    if has_shared {
        pending.extend([CONFIG.into(), STASH_LIST.into()]);
        pending.extend(made_worktrees(repo, all)?);
    }
    let mut files = BTreeMap::new();
    while let Some(path) = pending.pop() {
        match repo.on_disk(&Area::Git, &path, Hashing::Keep(Purpose::Content))?.filter(|file| file.mode.is_regular()) {
            Some(file) => {
                content.put(file.id, Kind::Blob, &repo.objects.blob(file.id)?)?;
                files.insert(Bytes(path), file);
            }
            None => {
                let names = repo.stored_names(&Area::Git, &path)?.into_iter();
                // A table's own files are not the way to its refs. A reflog and a lock are nobody's work.
                let names = names.filter(|name| name != "reftable" && name != "logs" && !name.ends_with(b".lock"));
                pending.extend(names.map(|name| cat!(path, "/", name)));
            }
        }
    }
    let refs = refs.into_iter().map(|(name, target)| (name.into(), target)).collect();
    Ok(GitState { refs, files: files.into_iter().collect() })
}

/// The Git folders of the linked worktrees that lie in this one, and that the run didn't start with.
fn made_worktrees(repo: &Repo, all: &[Watched]) -> Result<Vec<BString>> {
    let mut made = Vec::new();
    for name in repo.stored_names(&Area::Git, b"worktrees")? {
        let folder = cat!("worktrees/", name);
        let git_dir = repo.location.common_dir.path().join(as_path(&folder));
        let Some(pointer) = repo.stored_git_file(&cat!(folder, "/gitdir"))? else { continue };
        let pointer = crate::git::repo::real_path(&git_dir.join(as_path(pointer.trim_ascii_end())));
        if pointer.starts_with(repo.location.top()) && all.iter().all(|known| known.location.git_dir.path() != git_dir)
        {
            made.push(folder);
        }
    }
    Ok(made)
}
