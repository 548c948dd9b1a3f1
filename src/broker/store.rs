//! One repository's place in the state folder, and its lock.

use std::fs::{File, OpenOptions, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::audit::{Event, Keyring, Log, Mode, Outcome, Writer};
use crate::base::{Bytes, Context, Result};
use crate::model::{Location, real_path};
use crate::sys::{self, Home, durable};

/// In the state folder. An isolated cell's worktree is `cells/NAME/ID/*`, where ID is its home's store.
pub const CELLS: &str = "cells";
const NO_REPOSITORY: &str = "no-repository";

static KEEPER: OnceLock<&dyn Keeper> = OnceLock::new();

#[derive(Clone)]
pub struct RepoStore {
    pub home: Home,
    /// It goes with the shared Git folder, so linked worktrees have the same.
    pub id: String,
    pub folder: PathBuf,
}

/// The lock, and with it the right to write to the log. The kernel frees it when the process ends.
pub struct LockedStore {
    pub store: RepoStore,
    pub log: Writer,
    _lock: File,
}

/// The tools' part of each store: the journal of their changes, and what they remember of a repository.
pub trait Keeper: Sync {
    /// Whether a change is under way, or was interrupted. It must be quick.
    fn has_unfinished_work(&self, store: &RepoStore) -> bool;

    /// Deals with whatever the last holder of the lock left unfinished.
    fn recover(&self, locked: &mut LockedStore) -> Result;

    /// Runs `work` once, while other programs are kept from changing the repository.
    fn hold_others_off(&self, locked: &mut LockedStore, location: &Location, work: Work<'_>) -> Result;

    /// The repository's Git folder has moved.
    fn follow_move(&self, locked: &LockedStore, from: &Bytes, to: &Bytes) -> Result;

    /// Whether the repository ignores this folder of its worktree.
    fn is_ignored(&self, location: &Location, folder: &Path) -> bool;
}

type Work<'a> = &'a mut dyn FnMut(&mut LockedStore) -> Result;

pub(super) fn install(keeper: &'static dyn Keeper) {
    let _ = KEEPER.set(keeper);
}

pub(super) fn keeper() -> Result<&'static dyn Keeper> {
    KEEPER.get().copied().ok_or_else(|| fatal!("the broker has no tools"))
}

/// The record of something that the operator did to the state folder. `words` follow `ztac` in its command.
pub fn operators_event(words: &[&str], outcome: Outcome, detail: String) -> Result<Event> {
    let command =
        if words.is_empty() { Vec::new() } else { ["ztac"].iter().chain(words).map(|word| (*word).into()).collect() };
    Ok(Event { command, detail: Some(detail), ..Event::new(sys::random_id()?, "(operator)", Mode::Advisory, outcome) })
}

impl RepoStore {
    /// For the records of what happens outside any repository.
    pub fn of_no_repository(home: &Home) -> Self {
        Self::named(home, NO_REPOSITORY.into())
    }

    pub fn is_of_no_repository(&self) -> bool {
        self.id == NO_REPOSITORY
    }

    pub fn named(home: &Home, id: String) -> Self {
        Self { home: home.clone(), folder: home.path().join("repositories").join(&id), id }
    }

    pub fn all(home: &Home) -> Result<Vec<Self>> {
        Ok(durable::list(&home.path().join("repositories"))?.into_iter().map(|id| Self::named(home, id)).collect())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(name)
    }

    pub fn log(&self) -> Log {
        Log::new(&self.folder, &self.id)
    }

    /// In the worktree, the state folder would be part of the state that it records, and `add` would stage its keys.
    pub fn check_placement(home: &Home, location: &Location) -> Result {
        if let Some(top) = &location.work_dir
            && let Ok(inside) = real_path(home.path()).strip_prefix(top.path())
            && !inside.starts_with(".git")
            && !keeper()?.is_ignored(location, inside)
        {
            return Err(fatal!("the state folder '{}' is inside the worktree", home.path().display())
                .hint("set ZTAC_HOME to a folder outside it, or have the repository ignore that folder"));
        }
        Ok(())
    }

    fn lock_file(&self) -> Result<File> {
        let path = self.path("lock");
        let file = OpenOptions::new().create(true).truncate(false).write(true).open(&path);
        file.context(|| format!("cannot open '{}'", path.display()))
    }

    /// Waits for the lock alone, so that the log can be read whole.
    pub fn lock(&self) -> Result<File> {
        let file = self.lock_file()?;
        file.lock().context(|| "cannot lock the state folder")?;
        Ok(file)
    }

    /// Waits for the lock, then deals with any apply that was interrupted.
    pub fn open(&self) -> Result<LockedStore> {
        self.enter(self.lock()?)
    }

    /// As [`Self::open`], for a caller that holds another lock, and so must not wait for good.
    pub fn open_beside_another(&self) -> Result<LockedStore> {
        self.enter(self.lock_soon()?)
    }

    /// Waits for the lock for ten seconds at most.
    pub(super) fn lock_soon(&self) -> Result<File> {
        let lock = self.lock_file()?;
        for _ in 0..1000 {
            if lock.try_lock().is_ok() {
                return Ok(lock);
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        Err(fatal!("the other repository is busy").hint("try again"))
    }

    /// Whether there is no log, although other files here show that there was one.
    pub fn has_lost_log(&self) -> bool {
        let follows_log =
            |name: &String| name.starts_with("refs-") || ["undo", "endings", "requests"].contains(&name.as_str());
        // Asked twice, because another process may be starting the log and then writing those files.
        !self.log().exists()
            && durable::list(&self.folder).is_ok_and(|names| names.iter().any(follows_log))
            && !self.log().exists()
    }

    fn enter(&self, lock: File) -> Result<LockedStore> {
        let lost = self.has_lost_log().then(|| "the earlier log and its checkpoint are missing".to_owned());
        self.enter_after(lock, lost)
    }

    /// `lost` says what became of the earlier log, if this starts a new one.
    pub(super) fn enter_after(&self, lock: File, lost: Option<String>) -> Result<LockedStore> {
        let log = self.log().writer(Keyring::of(&self.home))?;
        let mut locked = LockedStore { store: self.clone(), log, _lock: lock };
        if let Some(why) = lost {
            locked.record(operators_event(&[], Outcome::LogRestarted, why)?)?;
        }
        keeper()?.recover(&mut locked)?;
        Ok(locked)
    }

    /// Deals with an interrupted apply or push, if there is one. Costs two `stat`s if not, and never waits.
    pub fn recover(&self) -> Result {
        if !keeper()?.has_unfinished_work(self) {
            return Ok(());
        }
        let lock = self.lock_file()?;
        match lock.try_lock() {
            Ok(()) => self.enter(lock).map(drop),
            Err(TryLockError::WouldBlock) => Ok(()),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

impl Drop for LockedStore {
    fn drop(&mut self) {
        sys::freeing::catch_up();
    }
}

impl LockedStore {
    pub fn record(&mut self, event: Event) -> Result {
        self.log.append(event)
    }

    /// Gives what `work` does, which is `None` if it is to be tried again.
    pub(super) fn holding_others_off<T>(
        &mut self,
        location: &Location,
        mut work: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut outcome = None;
        keeper()?.hold_others_off(self, location, &mut |locked| {
            outcome = work(locked)?;
            Ok(())
        })?;
        Ok(outcome)
    }
}
