//! Keeps track, for a cell's broker, of the paths that a status has to look at.
//!
//! It watches the folders that hold something tracked, and reads only names and stat data. So it knows nothing of
//! ignore rules, and an untracked or ignored folder costs it one path. No plan or approval ever consults it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use bstr::{BString, ByteSlice};

use super::{DirtyPaths, Inquiry};
use crate::base::Result;
use crate::base::bytes::folders;
use crate::git::fence::fold;
use crate::git::index::{self, Entry, Index, Stat};
use crate::git::worktree::MEMO_FROM_FOLDERS;
use crate::git::{Mode, ObjectId, Repo, diff};
use crate::sys::notify::{Events, Notifier, Watch};
use crate::sys::{Cursor, FileKind, Folder, Memo, Meta, parallel, split_path};

/// A list that is longer than this, plus a share of the index, takes more time than a scan.
const SHORT: usize = 1000;
const SHARE: usize = 8;

#[derive(Default)]
pub enum Watcher {
    /// It costs nothing until the first status.
    #[default]
    Idle,
    Watching(Box<Watches>),
    /// The kernel has too few watches, or none for this file system. Those that it had are given back.
    GivenUp,
}

/// A folder's path is empty or ends in a slash. Any other path is without one.
pub struct Watches {
    /// Without one, it is good for one scan.
    notifier: Option<Notifier>,
    /// For a snapshot: those of a plain file. Any other permissions make a path a suspect too.
    permissions: Option<u32>,
    /// Only a scan remembers any.
    listings: Memo,
    root: Folder,
    top: Meta,
    index: Arc<Index>,
    by_folder: BTreeMap<BString, Watch>,
    by_watch: HashMap<Watch, BString>,
    /// The paths at or below which the worktree may differ from the index.
    suspects: BTreeSet<BString>,
    /// A tree, and the paths that a status against it needs whatever the worktree holds.
    staged: Option<(ObjectId, Staged)>,
    /// It is made only for a file system that folds names.
    folded: Option<Folded>,
}

/// The index's paths and folders, each by its folded spelling.
struct Folded {
    spellings: HashMap<String, BString>,
    /// Two of them differ only in spelling.
    has_twins: bool,
}

impl Folded {
    fn of(index: &Index) -> Self {
        let mut folded = Self { spellings: HashMap::new(), has_twins: false };
        let mut previous = &b""[..];
        for entry in index.entries() {
            let new_folders = folders(&entry.path).filter(|folder| !previous.starts_with(folder)).map(bare);
            for path in new_folders.chain([entry.path.as_slice()]) {
                folded.has_twins |= folded.spellings.insert(fold(path), path.into()).is_some_and(|twin| twin != path);
            }
            previous = entry.path.as_slice();
        }
        folded
    }

    /// An event names a file as the disk spells it, so a tracked path that is spelt otherwise would never get one.
    /// The disk's spelling is then among the `suspects`.
    fn could_miss_events(&self, suspects: &BTreeSet<BString>) -> bool {
        let is_alias = |path: &BString| self.spellings.get(&fold(path)).is_some_and(|tracked| tracked != path);
        self.has_twins || suspects.iter().any(is_alias)
    }
}

struct Staged {
    differing: Vec<BString>,
    /// Files of settings, which count from the index when the worktree lacks them.
    settings: Vec<BString>,
}

enum Finding {
    Suspect(BString),
    Enter(BString),
    Watched(BString, Watch),
}

fn bare(folder: &[u8]) -> &[u8] {
    folder.strip_suffix(b"/").unwrap_or(folder)
}

impl Watcher {
    /// `None` leaves the caller to scan.
    pub fn answer(&mut self, repo: &Repo, inquiry: &Inquiry) -> Result<Option<DirtyPaths>> {
        let index = match self {
            Self::GivenUp => return Ok(None),
            Self::Watching(watches) if watches.index.is_from(&inquiry.index) => watches.index.clone(),
            _ => repo.index()?,
        };
        self.update(repo, index, None)?.shortlist(repo, inquiry)
    }

    fn update(&mut self, repo: &Repo, index: Arc<Index>, permissions: Option<u32>) -> Result<&mut Watches> {
        // An update that fails half way has lost events, so it leaves nothing to go on with.
        let (mut watches, changed) = match std::mem::replace(self, Self::GivenUp) {
            Self::Watching(mut watches) => {
                let changed = watches.changed(index)?;
                (watches, changed)
            }
            _ => {
                let notifier = Some(Notifier::new(repo.worktree()?)?);
                (Box::new(Watches::new(repo, index, notifier, permissions)?), BTreeSet::from([BString::default()]))
            }
        };
        watches.examine(repo, &changed)?;
        *self = Self::Watching(watches);
        match self {
            Self::Watching(watches) => Ok(watches),
            _ => Err(fatal!("the watcher has given up")),
        }
    }

    /// For a snapshot: the paths at or below which the worktree may differ from a checkout of `index`, in which a plain
    /// file has these `permissions`. Where it can't watch, it scans.
    pub fn suspects(&mut self, repo: &Repo, index: Arc<Index>, permissions: u32) -> Result<BTreeSet<BString>> {
        if !matches!(self, Self::GivenUp)
            && let Ok(watches) = self.update(repo, index.clone(), Some(permissions))
        {
            return Ok(watches.suspects.clone());
        }
        Self::scan(repo, index, permissions)
    }

    /// As [`Self::suspects`], by looking at every tracked path.
    pub fn scan(repo: &Repo, index: Arc<Index>, permissions: u32) -> Result<BTreeSet<BString>> {
        let mut watches = Watches::new(repo, index, None, Some(permissions))?;
        watches.listings = Memo::load(repo.call.cache.as_deref(), "scanned", repo.location.top());
        watches.examine(repo, &BTreeSet::from([BString::default()]))?;
        watches.listings.store(MEMO_FROM_FOLDERS);
        Ok(watches.suspects)
    }
}

impl Watches {
    fn new(repo: &Repo, index: Arc<Index>, notifier: Option<Notifier>, permissions: Option<u32>) -> Result<Self> {
        let root = repo.worktree()?.clone();
        let top = Meta::of(&root)?;
        let (listings, by_folder, by_watch, suspects, staged, folded) = Default::default();
        Ok(Self { notifier, permissions, listings, root, top, index, by_folder, by_watch, suspects, staged, folded })
    }

    /// Takes the events and the index as it is now, and gives the paths to examine. None is below another.
    fn changed(&mut self, index: Arc<Index>) -> Result<BTreeSet<BString>> {
        let mut paths = BTreeSet::new();
        match self.notifier.as_ref().map_or(Ok(Events::Lost), Notifier::drain)? {
            Events::Lost => drop(paths.insert(BString::default())),
            Events::All(events) => paths.extend(
                events.iter().filter_map(|(watch, name)| Some(bare(&cat!(self.by_watch.get(watch)?, name)).into())),
            ),
        }
        if !Arc::ptr_eq(&index, &self.index) {
            let old = std::mem::replace(&mut self.index, index);
            let same = |was: &[Entry], is: &[Entry]| {
                was == is && was[0].stat == is[0].stat && old.is_racy(&was[0]) == self.index.is_racy(&is[0])
            };
            let differing = index::pair(&old, &self.index).filter(|(was, is)| !same(was, is));
            paths.extend(differing.filter_map(|(was, is)| Some(was.first().or(is.first())?.path.0.clone())));
            self.staged = None;
            self.folded = None;
        }
        if paths.contains(b"".as_bstr()) || !self.by_folder.contains_key(b"".as_bstr()) {
            return Ok([BString::default()].into());
        }
        // A folder that has become tracked, or no longer is, is examined whole.
        let is_unsettled = |folder: &&[u8]| {
            paths.contains(bare(folder).as_bstr())
                || !self.by_folder.contains_key(folder.as_bstr())
                || self.index.starting_with(folder).is_empty()
        };
        Ok(paths.iter().map(|path| folders(path).find(is_unsettled).map_or(path.as_slice(), bare).into()).collect())
    }

    /// Forgets all that is known at and below each path, and finds it out again.
    fn examine(&mut self, repo: &Repo, paths: &BTreeSet<BString>) -> Result {
        let (mut findings, mut released) = (Vec::new(), Vec::new());
        for path in paths {
            let folder = cat!(path, if path.is_empty() { "" } else { "/" });
            self.forget(path, &folder, &mut released);
            findings.extend(match path.is_empty() {
                true => Some(Finding::Enter(folder)),
                false => {
                    self.judge(repo, path, self.index.stages(path), self.index.has_below(path), || self.root.meta(path))
                }
            });
        }
        while !findings.is_empty() {
            let mut to_enter = Vec::new();
            for finding in findings {
                match finding {
                    Finding::Suspect(path) => drop(self.suspects.insert(path)),
                    Finding::Enter(folder) => to_enter.push(folder),
                    // It was moved here just now, or is mounted twice. Its events would go to the other path.
                    Finding::Watched(folder, watch) if self.by_watch.contains_key(&watch) => {
                        self.suspects.insert(bare(&folder).into());
                    }
                    Finding::Watched(folder, watch) => {
                        self.by_watch.insert(watch, folder.clone());
                        self.by_folder.insert(folder, watch);
                    }
                }
            }
            to_enter.sort_unstable();
            findings = parallel::chunks(&to_enter, 16, |folders| {
                let (mut findings, mut entries) = (Vec::new(), self.index.entries());
                for folder in folders {
                    entries = index::from(entries, folder);
                    self.enter(repo, folder, index::leading(entries, folder), &mut findings)?;
                }
                Ok(findings)
            })?;
        }
        // Only now, because each removal is an event, and most folders have just got the same watch again.
        if let Some(notifier) = &self.notifier {
            released
                .iter()
                .filter(|watch| !self.by_watch.contains_key(watch))
                .for_each(|watch| notifier.unwatch(*watch));
        }
        Ok(())
    }

    fn forget(&mut self, path: &BString, folder: &BString, released: &mut Vec<Watch>) {
        self.suspects.remove(path);
        while let Some(below) = self.suspects.range(folder.clone()..).next().filter(|next| next.starts_with(folder)) {
            self.suspects.remove(&below.clone());
        }
        let below = self.by_folder.range(folder.clone()..).take_while(|(next, _)| next.starts_with(folder));
        for watch in below.map(|(_, watch)| *watch).collect::<Vec<_>>() {
            self.by_watch.remove(&watch).and_then(|folder| self.by_folder.remove(&folder));
            released.push(watch);
        }
    }

    /// Watches a folder, and only then reads it, so that no change falls between the two. `entries` are those below it.
    fn enter(&self, repo: &Repo, folder: &BString, entries: &[Entry], findings: &mut Vec<Finding>) -> Result {
        let unreadable = Finding::Suspect(bare(folder).into());
        let Ok(Some(handle)) = self.root.folder(bare(folder)) else {
            findings.push(unreadable);
            return Ok(());
        };
        match self.notifier.as_ref().map(|notifier| notifier.watch(&handle, folder)).transpose() {
            Ok(watch) => findings.extend(watch.map(|watch| Finding::Watched(folder.clone(), watch))),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                findings.push(unreadable);
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        }
        let Ok(Some(names)) = self.listings.listing(&mut Cursor::new(&handle), b"") else {
            findings.push(unreadable);
            return Ok(());
        };
        let (mut rest, mut tracked) = (entries, Vec::<&[u8]>::new());
        while let Some(first) = rest.first() {
            let slash = first.path[folder.len()..].find_byte(b'/').map(|slash| folder.len() + slash);
            let (path, count) = match slash {
                Some(slash) => (&first.path[..slash], index::leading(rest, &first.path[..=slash]).len()),
                None => (first.path.as_slice(), rest.iter().take_while(|entry| entry.path == first.path).count()),
            };
            let name = &path[folder.len()..];
            // In a conflict, a file can have a folder's name. Its entries came just before.
            let is_file_too =
                || tracked.iter().rev().take_while(|seen| seen.starts_with(name)).any(|seen| *seen == name);
            let stages = match slash {
                None => &rest[..count],
                Some(_) if is_file_too() => self.index.stages(path),
                Some(_) => &[],
            };
            findings.extend(self.judge(repo, path, stages, slash.is_some(), || handle.meta(name)));
            tracked.push(name);
            rest = &rest[count..];
        }
        // The index sorts a folder as if its name ended in a slash.
        tracked.sort_unstable();
        let strangers = names.iter().filter(|(name, _)| tracked.binary_search(name).is_err());
        findings.extend(strangers.map(|(name, _)| Finding::Suspect(cat!(folder, name))));
        Ok(())
    }

    /// `None` if a status has nothing to say of `path`, until there is an event for it.
    fn judge(
        &self,
        repo: &Repo,
        path: &[u8],
        stages: &[Entry],
        has_below: bool,
        look: impl FnOnce() -> io::Result<Option<Meta>>,
    ) -> Option<Finding> {
        let suspect = || Some(Finding::Suspect(path.into()));
        // Whether something hidden has changed is not the caller's to know.
        if repo.is_hidden(path) {
            return suspect();
        }
        match (stages, look()) {
            ([], Ok(None)) if !has_below => None,
            (_, Ok(Some(meta))) if meta.device != self.top.device && meta.kind == FileKind::Folder => suspect(),
            (_, Ok(Some(meta))) if self.has_odd_permissions(&meta) => suspect(),
            ([], Ok(Some(meta))) if has_below && meta.kind == FileKind::Folder => Some(Finding::Enter(cat!(path, "/"))),
            ([entry], Ok(Some(meta))) if !has_below && self.vouches(entry, &meta) => None,
            _ => suspect(),
        }
    }

    fn has_odd_permissions(&self, meta: &Meta) -> bool {
        let usual = self.permissions.zip(Mode::on_disk(meta)).and_then(|(plain, mode)| mode.permissions(plain));
        usual.is_some_and(|usual| usual != meta.permissions)
    }

    /// A file with a second name can be written with no event under this one.
    fn vouches(&self, entry: &Entry, meta: &Meta) -> bool {
        entry.stage == 0
            && !entry.flags.intent_to_add
            && Mode::on_disk(meta) == Some(entry.mode)
            && meta.links == 1
            && Stat::of(meta).matches(&entry.stat)
            && !self.index.is_racy(entry)
    }

    fn staged(&self, repo: &Repo, tree: ObjectId) -> Result<Staged> {
        let changes = diff::staged_changes(repo, tree, &self.index)?;
        let paths = self.index.entries().iter().map(|entry| &entry.path.0);
        let settings =
            paths.filter(|path| matches!(split_path(path).1, b".gitattributes" | b".gitmodules" | b".gitignore"));
        Ok(Staged {
            differing: changes.iter().map(|change| change.path().into()).collect(),
            settings: settings.cloned().collect(),
        })
    }

    fn shortlist(&mut self, repo: &Repo, inquiry: &Inquiry) -> Result<Option<DirtyPaths>> {
        if inquiry.worktree != (self.top.device, self.top.inode) || !self.index.is_from(&inquiry.index) {
            return Ok(None);
        }
        if inquiry.folds && self.folded.get_or_insert_with(|| Folded::of(&self.index)).could_miss_events(&self.suspects)
        {
            return Ok(None);
        }
        if self.staged.as_ref().is_none_or(|(tree, _)| *tree != inquiry.tree) {
            self.staged = Some((inquiry.tree, self.staged(repo, inquiry.tree)?));
        }
        let (Some((_, staged)), index) = (&self.staged, &self.index) else { return Ok(None) };
        let room = (SHORT + index.entries().len() / SHARE).checked_sub(self.suspects.len() + staged.differing.len());
        let Some(room) = room else { return Ok(None) };
        let paths: BTreeSet<&BString> = self.suspects.iter().chain(&staged.differing).collect();
        let mut entries = BTreeMap::new();
        let runs = paths.iter().flat_map(|path| {
            // One entry in each folder above shows that the folder is tracked.
            let above = folders(path).filter_map(|folder| index.starting_with(folder).get(..1));
            above.chain([index.stages(path), index.starting_with(&cat!(path, "/"))])
        });
        for entry in runs.chain(staged.settings.iter().map(|path| index.stages(path))).flatten() {
            entries.insert((&entry.path, entry.stage), entry);
            if entries.len() > room {
                return Ok(None);
            }
        }
        // The top itself is in doubt, or the index has a path that only a scan can report.
        if paths.iter().any(|path| split_path(path).1.is_empty()) {
            return Ok(None);
        }
        let paths = paths.into_iter().map(|path| path.clone().into()).collect();
        Ok(Some(DirtyPaths { paths, entries: entries.into_values().cloned().collect() }))
    }
}
