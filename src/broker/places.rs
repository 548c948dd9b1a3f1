//! Which store is a repository's. Touches `places/` and each store's `repository.json`.
//!
//! A store's label names its Git folder by path and by identity, so another repository at that path gets a
//! store of its own, and the same one at another path is found again. The labels are the truth. A link
//! `places/DIGEST`, named for a path, only spares a look at all of them. A confined broker can read a link
//! anywhere, and no label but its own.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::names::{find_by_start, is_store_id};
use super::store::{CELLS, LockedStore, RepoStore, keeper, operators_event};
use crate::audit::Outcome;
use crate::base::bytes::of_path;
use crate::base::{Bytes, Context, Digest, Result};
use crate::model::Location;
use crate::sys::{FolderId, Home, durable};

pub const LABEL: &str = "repository.json";
const PLACES: &str = "places";

/// `objects` is part of it because a bare repository can be emptied and made again in the same folder.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Identity {
    folder: FolderId,
    objects: FolderId,
}

impl Identity {
    /// `None` if there is no repository there.
    fn at(git_dir: &Path) -> Result<Option<Self>> {
        let examine = |path: &Path| FolderId::of(path).context(|| format!("cannot examine '{}'", path.display()));
        let both = examine(git_dir)?.zip(examine(&git_dir.join("objects"))?);
        Ok(both.map(|(folder, objects)| Self { folder, objects }))
    }

    fn matches(&self, other: &Self) -> bool {
        self.folder.matches(&other.folder) && self.objects.matches(&other.objects)
    }

    fn is_at(&self, git_dir: &Path) -> bool {
        self.folder.is_at(git_dir) && self.objects.is_at(&git_dir.join("objects"))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Label {
    pub git_dir: Bytes,
    /// There is none while the repository is yet to be made, or if release 0.1.0 wrote the label. The first
    /// repository that is seen at the path gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    identity: Option<Identity>,
    /// Its repository has adopted another store.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    detached: bool,
}

/// What a store is to the repository at some path.
#[derive(PartialEq)]
enum Claim {
    Own,
    /// It names no repository yet, so this one may have it.
    Open,
    Foreign,
}

impl Label {
    fn claim(&self, git_dir: &Bytes, found: Option<&Identity>) -> Claim {
        if self.detached || self.git_dir != *git_dir {
            return Claim::Foreign;
        }
        match (&self.identity, found) {
            (None, _) => Claim::Open,
            (Some(known), Some(found)) if known.matches(found) => Claim::Own,
            _ => Claim::Foreign,
        }
    }

    /// Whether `found` is its repository, renamed. A snapshot or a second mount has the same identity too, and
    /// leaves the first where it was.
    fn has_moved_to(&self, found: &Identity) -> bool {
        let is_it = |known: Identity| known.folder.proves(&found.folder) && known.matches(found);
        !self.detached && self.identity.is_some_and(is_it) && !found.is_at(self.git_dir.path())
    }

    /// Whether its repository is still at its path.
    pub fn is_in_use(&self) -> bool {
        let found = Identity::at(self.git_dir.path()).ok().flatten();
        found.is_some_and(|found| self.claim(&self.git_dir, Some(&found)) != Claim::Foreign)
    }
}

/// Carries the paths that were stored before a repository moved to where they are now.
pub struct Relocation {
    from: PathBuf,
    to: PathBuf,
}

impl Relocation {
    /// From the old and the new path of the Git folder. Where that lies in a worktree, the worktree has moved too.
    pub fn between(from: &Bytes, to: &Bytes) -> Self {
        let (from, to) = (from.path(), to.path());
        let alike = from.ancestors().zip(to.ancestors()).take_while(|(old, new)| old.file_name() == new.file_name());
        let dot_git =
            alike.filter(|(old, _)| old.ends_with(".git")).find_map(|(old, new)| old.parent().zip(new.parent()));
        let (from, to) = dot_git.unwrap_or((from, to));
        Self { from: from.into(), to: to.into() }
    }

    pub fn path(&self, path: &Bytes) -> Bytes {
        match path.path().strip_prefix(&self.from) {
            Ok(inside) => Bytes::of_path(&self.to.components().chain(inside.components()).collect::<PathBuf>()),
            Err(_) => path.clone(),
        }
    }

    pub fn location(&self, location: &Location) -> Location {
        Location {
            git_dir: self.path(&location.git_dir),
            common_dir: self.path(&location.common_dir),
            work_dir: location.work_dir.as_ref().map(|path| self.path(path)),
            private_index: location.private_index.as_ref().map(|path| self.path(path)),
        }
    }
}

fn link_path(home: &Home, git_dir: &Bytes) -> PathBuf {
    home.path().join(PLACES).join(Digest::of(git_dir).short())
}

impl RepoStore {
    /// The store of the repository at `location`. It writes nothing: [`Self::prepare`] makes a new one.
    ///
    /// An isolated cell's repository shares the store, and so the log, of the one that it came from.
    pub fn of(home: &Home, location: &Location) -> Self {
        if let Some(shared) = Self::of_isolated(home, location) {
            return shared;
        }
        let git_dir = &location.common_dir;
        let mut store = Self::last_at(home, location);
        // `prepare` meets the same error, and reports it.
        let Ok(found) = Identity::at(git_dir.path()) else { return store };
        if store.claim_on(git_dir, found.as_ref()) == Claim::Own {
            return store;
        }
        if let Some(known) = found.and_then(|found| Self::search(home, git_dir, &found)) {
            return known;
        }
        // Two processes that meet a new repository at once must choose the same id.
        while store.claim_on(git_dir, found.as_ref()) == Claim::Foreign {
            store = Self::named(home, Digest::of(cat!(store.id, git_dir)).short());
        }
        store
    }

    /// Makes what is missing of the store, for the repository at `location`.
    pub fn prepare(&self, location: &Location) -> Result {
        Self::check_placement(&self.home, location)?;
        self.home.prepare()?;
        durable::make_folder(&self.folder)?;
        if self.is_of_no_repository() || Self::of_isolated(&self.home, location).is_some() {
            return Ok(());
        }
        self.register(location)
    }

    /// The store that was last used at this path, whichever repository is there now.
    pub fn last_at(home: &Home, location: &Location) -> Self {
        Self::of_isolated(home, location).unwrap_or_else(|| {
            let target = link_path(home, &location.common_dir).read_link().ok();
            let id = target.and_then(|id| id.into_os_string().into_string().ok()).filter(|id| is_store_id(id));
            Self::named(home, id.unwrap_or_else(|| Digest::of(&location.common_dir).short()))
        })
    }

    /// If `location` is an isolated cell's repository: its home's store.
    pub fn of_isolated(home: &Home, location: &Location) -> Option<Self> {
        let folder = location.common_dir.path().ancestors().nth(2)?;
        let cells = folder.ancestors().nth(2).filter(|cells| cells.ends_with(CELLS))?;
        let is_ours = home.path().canonicalize().is_ok_and(|home| cells.parent() == Some(&home));
        is_ours.then_some(Self::named(home, folder.file_name()?.to_str()?.to_owned()))
    }

    fn search(home: &Home, git_dir: &Bytes, found: &Identity) -> Option<Self> {
        let mut moved = None;
        for store in Self::all(home).ok()? {
            let Ok(Some(label)) = store.stored_label() else { continue };
            if label.claim(git_dir, Some(found)) == Claim::Own {
                return Some(store);
            }
            if label.has_moved_to(found) {
                moved = Some(store);
            }
        }
        moved
    }

    /// A name for the worktree at `location`, which that of another repository at the same path doesn't get.
    pub fn name_for(&self, location: &Location) -> String {
        let top = of_path(location.top());
        let is_first_here = self.id == Digest::of(&location.common_dir).short();
        if is_first_here { Digest::of(top).short() } else { Digest::of(cat!(self.id, top)).short() }
    }

    /// A store by its id or the start of it.
    pub fn find(home: &Home, start: &str) -> Result<Self> {
        find_by_start(Self::all(home)?, |store| &store.id, start, "repositories")?.ok_or_else(|| {
            failed!("the state folder knows no repository '{start}'").hint("`ztac repositories` lists them")
        })
    }

    /// The stores of other repositories that were at this one's path, and that have a log.
    pub fn predecessors(&self, location: &Location) -> Result<Vec<Self>> {
        let mut all = Self::all(&self.home)?;
        all.retain(|other| {
            let was_here = |label: Label| label.git_dir == location.common_dir && !label.detached;
            other.id != self.id
                && other.stored_label().is_ok_and(|label| label.is_some_and(was_here))
                && other.log().exists()
        });
        Ok(all)
    }

    /// How to reach what was stored for the repositories that were at this path before, if there were any.
    pub fn predecessors_hint(&self, location: &Location) -> Option<String> {
        let ids: Vec<String> = self.predecessors(location).ok()?.into_iter().map(|other| other.id).collect();
        let id = match &ids[..] {
            [] => return None,
            [only] => only,
            _ => "ID",
        };
        Some(format!(
            "another repository was at this path before: `ztac repositories` lists it, and \
             `ztac audit log --repository {id}` reads its log\n\
             if this is a copy of it or a restored backup, run `ztac repositories adopt {id}`"
        ))
    }

    /// Whether what is stored here is for the repository that is at `location` now.
    pub fn serves(&self, location: &Location) -> bool {
        if let Some(shared) = Self::of_isolated(&self.home, location) {
            return shared.id == self.id;
        }
        let git_dir = &location.common_dir;
        Identity::at(git_dir.path()).is_ok_and(|found| self.claim_on(git_dir, found.as_ref()) != Claim::Foreign)
    }

    /// A label that can't be read leaves the store open, so that `prepare` reports it.
    fn claim_on(&self, git_dir: &Bytes, found: Option<&Identity>) -> Claim {
        match self.stored_label() {
            Ok(Some(label)) => label.claim(git_dir, found),
            _ => Claim::Open,
        }
    }

    fn stored_label(&self) -> Result<Option<Label>> {
        durable::read_json(&self.path(LABEL))
    }

    /// `None` if the store has never been used.
    pub fn label(&self) -> Result<Option<Label>> {
        // In this order, because another process may be writing the label and then the log.
        let has_log = self.log().exists();
        match self.stored_label()? {
            None if has_log && !self.is_of_no_repository() => Err(durable::missing(&self.path(LABEL))),
            label => Ok(label),
        }
    }

    pub(super) fn write_label(&self, git_dir: &Bytes) -> Result {
        let label = Label { git_dir: git_dir.clone(), identity: Identity::at(git_dir.path())?, detached: false };
        durable::write_json(&self.path(LABEL), &label)
    }

    /// Makes the label and the link say that this is the store of the repository at `location`.
    pub(super) fn register(&self, location: &Location) -> Result {
        let git_dir = &location.common_dir;
        match self.label()? {
            Some(label) if label.git_dir != *git_dir => self.follow(location)?,
            Some(Label { identity: Some(_), .. }) => {}
            // An interrupted clone may yet be rolled back, and its folder with it.
            Some(_) if keeper()?.has_unfinished_work(self) || Identity::at(git_dir.path())?.is_none() => {}
            _ => self.write_label(git_dir)?,
        }
        self.link(location)
    }

    fn link(&self, location: &Location) -> Result {
        let last = Self::last_at(&self.home, location);
        if last.id == self.id {
            return Ok(());
        }
        // No command will come by there again. If this fails, `ztac doctor` reports it.
        let _ = last.recover();
        let (folder, path) = (self.home.path().join(PLACES), link_path(&self.home, &location.common_dir));
        durable::make_folder(&folder)?;
        let write = || -> std::io::Result<()> {
            let link = tempfile::Builder::new().make_in(&folder, |name| std::os::unix::fs::symlink(&self.id, name))?;
            link.persist(&path)?;
            durable::sync_folder(&folder)
        };
        write().context(|| format!("cannot write '{}'", path.display()))
    }

    /// Takes the store along to where its repository has moved.
    fn follow(&self, location: &Location) -> Result {
        let mut locked = self.open_beside_another()?;
        let found = Identity::at(location.common_dir.path())?;
        match self.label()?.zip(found) {
            Some((label, _)) if label.git_dir == location.common_dir => Ok(()),
            Some((label, found)) if label.has_moved_to(&found) => {
                let detail = format!("the repository moved from '{}' to '{}'", label.git_dir, location.common_dir);
                locked.record(operators_event(&[], Outcome::Moved, detail)?)?;
                relabel(&locked, &label.git_dir, &location.common_dir)
            }
            _ => Err(fatal!("the repository was replaced while the command ran").hint("run it again")),
        }
    }

    /// Takes a moved repository's store along, for a command that makes none.
    pub fn notice_move(home: &Home, location: &Location) -> Result {
        let store = Self::of(home, location);
        let has_moved = |label: Label| label.git_dir != location.common_dir;
        if Self::of_isolated(home, location).is_none() && store.stored_label().ok().flatten().is_some_and(has_moved) {
            return store.register(location);
        }
        Ok(())
    }
}

/// Gives the label the identity of a repository that has just been made.
pub fn note_creation(locked: &LockedStore, location: &Location) -> Result {
    let is_own = locked.store.stored_label()?.is_some_and(|label| label.git_dir == location.common_dir);
    if is_own && location.common_dir.path().exists() {
        locked.store.write_label(&location.common_dir)?;
    }
    Ok(())
}

fn relabel(locked: &LockedStore, from: &Bytes, to: &Bytes) -> Result {
    keeper()?.follow_move(locked, from, to)?;
    locked.store.write_label(to)
}

/// What an adoption did.
pub enum Adoption {
    /// The store was this repository's before.
    Already,
    /// With the id of the store that the repository has left, if that has a log.
    Done { left: Option<String> },
}

/// Takes the owner's word that the repository at `location` is the one whose store `adopted` is.
pub fn adopt(home: &Home, adopted: &RepoStore, location: &Location, force: bool) -> Result<Adoption> {
    if adopted.is_of_no_repository() || RepoStore::of_isolated(home, location).is_some() {
        return Err(failed!("only a repository's state can be adopted, and not by an isolated cell")
            .hint("run it in the repository, with an id from `ztac repositories`"));
    }
    let (own, git_dir) = (RepoStore::of(home, location), &location.common_dir);
    // A label that is lost or damaged is one reason to adopt.
    let label = adopted.stored_label().ok().flatten();
    if own.id == adopted.id && label.is_some() {
        return own.prepare(location).map(|()| Adoption::Already);
    }
    if let Some(label) = label.as_ref().filter(|label| label.is_in_use() && !force) {
        return Err(failed!("{} belongs to '{}', which is still there", adopted.id, label.git_dir)
            .hint("with --force this repository takes its log, undo data and cells, and that one starts anew"));
    }
    let event = |detail: String| operators_event(&["repositories", "adopt", &adopted.id], Outcome::Moved, detail);
    let mut locked = adopted.open()?;
    let mut left = None;
    if own.id != adopted.id && own.folder.exists() {
        if own.log().exists() {
            let detail = format!("the repository left this log for that of {}", adopted.id);
            own.open_beside_another()?.record(event(detail)?)?;
            left = Some(own.id.clone());
        }
        durable::write_json(&own.path(LABEL), &Label { git_dir: git_dir.clone(), identity: None, detached: true })?;
    }
    let from = label.map_or_else(|| git_dir.clone(), |label| label.git_dir);
    let between: String = left.iter().map(|id| format!("; its records in between are in the log of {id}")).collect();
    let top = of_path(location.top());
    locked.record(event(format!("the owner says that '{top}' is the repository that was at '{from}'{between}"))?)?;
    relabel(&locked, &from, git_dir)?;
    adopted.link(location)?;
    Ok(Adoption::Done { left })
}
