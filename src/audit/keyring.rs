//! The audit key that is in use, and its rotation. Touches `keys/audit*` and each log's checkpoint.
//!
//! The first key is `keys/audit`. The Nth after it is `keys/audit.d/N`, where N counts the lines of the history
//! beside it.

use std::fs::{self, File, OpenOptions};
use std::path::{Path, PathBuf};

use super::history::{History, same};
use crate::approval::{Key, Keys, handovers_in};
use crate::base::{Context, Result};
use crate::key_holder;
pub(super) use crate::key_holder::key_files::HANDOVERS as HISTORY;
use crate::sys::{self, Home, durable, fault};

const FOLDER: &str = "audit.d";

#[derive(Clone)]
pub struct Keyring(Home);

/// While this is kept, the key doesn't change. No other lock is waited for meanwhile, so it can't deadlock.
pub(super) struct Held<'a> {
    ring: &'a Keyring,
    pub(super) history: String,
    _lock: File,
}

impl Keyring {
    pub fn of(home: &Home) -> Self {
        Self(home.clone())
    }

    pub(super) fn first(&self) -> PathBuf {
        Keys::of(&self.0).audit_path()
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.first().with_file_name(FOLDER)
    }

    fn lock_path(&self) -> PathBuf {
        self.folder().join("lock")
    }

    /// All that signing needs to read. The audit keys are among it only where this process holds its keys itself.
    pub fn paths(&self) -> Vec<PathBuf> {
        if key_holder::is_this_process() { vec![self.first(), self.folder()] } else { vec![self.lock_path()] }
    }

    /// Whether there has ever been an audit key.
    pub fn exists(&self) -> bool {
        [self.first(), self.first().with_extension("pub"), self.folder().join(HISTORY)].iter().any(|path| path.exists())
    }

    pub(super) fn private_path(&self, generation: usize) -> PathBuf {
        if generation == 0 { self.first() } else { self.folder().join(generation.to_string()) }
    }

    /// Makes it if there is none.
    pub(super) fn private(&self, generation: usize) -> Result<Key> {
        let keys = Keys::of(&self.0);
        if generation == 0 { keys.audit() } else { keys.key(&format!("{FOLDER}/{generation}")) }
    }

    pub(super) fn hold(&self, alone: bool) -> Result<Held<'_>> {
        let path = self.lock_path();
        let take = || -> Result<File> {
            let is_new = !path.exists();
            if is_new {
                durable::make_folder(&self.folder())?;
            }
            let lock = OpenOptions::new().read(true).write(is_new || alone).create(is_new).open(&path)?;
            if alone { lock.lock() } else { lock.lock_shared() }?;
            Ok(lock)
        };
        let lock = take().context(|| format!("cannot lock '{}'", path.display()))?;
        let is_first_key = self.folder().join(HISTORY).symlink_metadata().is_err_and(|error| sys::is_absent(&error));
        let history = if is_first_key { Default::default() } else { handovers_in(&self.folder())? };
        Ok(Held { ring: self, history: String::from_utf8_lossy(&history).into_owned(), _lock: lock })
    }

    /// Nothing writes to a log or its checkpoint without this.
    pub(super) fn share(&self) -> Result<Held<'_>> {
        self.hold(false)
    }

    pub fn history(&self) -> Result<History> {
        self.share()?.history()
    }

    /// The key in use, if it can be read and is the one that the hand-overs lead to. It makes none.
    pub fn current(&self) -> Result<Key> {
        let held = self.share()?;
        let path = self.private_path(held.generation());
        let key = Key::read(&path);
        let history =
            History::parse(held.history.clone(), || Ok(key.as_ref().map_err(Clone::clone)?.public().clone()))?;
        let key = key?;
        if !same(&history.current, key.public()) {
            return Err(durable::damaged(&path, "it is not the current audit key"));
        }
        Ok(key)
    }

    /// Has `remove` take away the files of a key that is lost, and makes a first key again. No log holds under it.
    pub fn start_anew(&self, remove: impl Fn(&Path) -> Result) -> Result {
        let _held = self.hold(true)?;
        let later = durable::list(&self.folder())?
            .into_iter()
            .filter(|name| name != "lock")
            .map(|name| self.folder().join(name));
        later.chain([self.first(), self.first().with_extension("pub")]).try_for_each(|path| remove(&path))?;
        self.private(0).map(drop)
    }

    pub(super) fn destroy(&self, generation: usize) -> Result {
        let private = self.private_path(generation);
        // The first key's public file goes on to hold the current key.
        let public = Some(private.with_extension("pub")).filter(|_| generation > 0);
        public.iter().chain([&private]).try_for_each(|path| remove(path))
    }
}

pub(super) fn remove(path: &Path) -> Result {
    match fault::step().and_then(|()| fs::remove_file(path)) {
        Err(error) if sys::is_absent(&error) => Ok(()),
        removed => removed
            .and_then(|()| path.parent().map_or(Ok(()), durable::sync_folder))
            .context(|| format!("cannot remove '{}'", path.display())),
    }
}

impl Held<'_> {
    /// How many keys have been retired.
    pub fn generation(&self) -> usize {
        self.history.lines().count()
    }

    pub fn key(&self) -> Result<Key> {
        let path = self.ring.private_path(self.generation());
        if self.generation() > 0 && !path.exists() {
            return Err(fatal!("the audit key '{}' is missing", path.display())
                .hint("restore it from a backup, or have `ztac doctor --repair` make a new key"));
        }
        self.ring.private(self.generation())
    }

    /// It needs no secret.
    pub fn history(&self) -> Result<History> {
        History::parse(self.history.clone(), || Keys::of(&self.ring.0).audit_public()).map_err(durable::with_way_out)
    }
}
