//! Apply, made to survive a crash.
//!
//! The folder `applying/` exists from before the first lock until after the record. In it,
//! `intent.json` is synced before the repository's first write. The audit record is the commit point.
//! Afterwards the folder becomes the change's undo data.

mod recover;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::BString;

use super::outside_changes::{self, PrePlanSnapshot};
use super::results::PostApplyState;
use super::stored::{Entry, INTENT, Intent, LOCKS, Proposal, SAVED, is_applying, journal_folder};
use super::{activity, kept};
use crate::approval::Authorized;
use crate::audit::Outcome;
use crate::base::{Bytes, Context, Error, Result, text};
use crate::broker::notices::tell;
use crate::broker::{LockedStore, RequestOutcome, outcomes};
use crate::git::apply::{self, Applier, Checked, Locks, RolledBack};
use crate::git::index::Index;
use crate::git::objects::Spool;
use crate::git::plan::{Plan, needs};
use crate::git::repo::Location;
use crate::sys::{FolderId, durable, signals};

/// What the plan displaces has this name until it is whole.
const SAVING: &str = "saving";

/// Applies plans under a store's lock.
pub struct Journal<'a> {
    locked: &'a mut LockedStore,
    /// The refs as they were before the plan was made, to spare reading them again.
    snapshot: Option<&'a PrePlanSnapshot>,
}

enum Preparation {
    Ready(Box<Entry>),
    Moved(Vec<BString>),
}

pub enum Applied {
    Yes,
    /// Nothing was written, because this is no longer as it was.
    Moved(Vec<BString>),
}

/// The folders that `plan` writes in, as they are now.
fn identify_folders(plan: &Plan) -> Result<Vec<(Bytes, FolderId)>> {
    let location = &plan.location;
    let mut paths = BTreeSet::from([location.common_dir.path(), location.git_dir.path()]);
    for group in plan.changes.files.chunk_by(|one, other| one.area == other.area) {
        paths.insert(group[0].area.root(location)?);
    }
    let mut folders = Vec::new();
    for path in paths {
        if let Some(id) = FolderId::of(path).context(|| format!("cannot open '{}'", path.display()))? {
            folders.push((Bytes::of_path(path), id));
        }
    }
    Ok(folders)
}

impl<'a> Journal<'a> {
    pub fn of(locked: &'a mut LockedStore, snapshot: Option<&'a PrePlanSnapshot>) -> Self {
        Self { locked, snapshot }
    }

    fn folder(&self) -> PathBuf {
        journal_folder(&self.locked.store)
    }

    /// `moved` checks the state once Git's locks are held.
    pub fn apply(
        &mut self,
        authorized: Authorized<Intent>,
        spool: Arc<Spool>,
        index: Option<Arc<Index>>,
        moved: impl FnOnce(&Intent) -> Result<Vec<BString>>,
    ) -> Result<Applied> {
        let (intent, deferral) = (&*authorized, signals::defer());
        // An earlier apply under this lock may not have been able to tidy up.
        if is_applying(&self.locked.store) {
            self.recover()?;
        }
        let applier = intent.applier(spool, index);
        let locks = Locks::needed(applier.plan, &self.locked.store.folder)?;
        let entry = match self.prepare(intent, &applier, &locks, moved) {
            Ok(Preparation::Ready(entry)) => entry,
            Ok(Preparation::Moved(moved)) => return self.close(&locks).map(|()| Applied::Moved(moved)),
            Err(error) => return Err(self.give_up(intent, &locks, error)),
        };
        let command = || text::command(&intent.event.command);
        if deferral.has_signal() && applier.plan.changes.push.is_none() {
            tell(&format!("`{}` was stopped before it had changed anything", command()));
            return Err(self.give_up(intent, &locks, fatal!("a signal stopped it")));
        }
        if let Err(error) =
            apply::write(authorized.step(|_| applier)).and_then(|()| self.locked.record(intent.event.clone()))
        {
            return Err(self.take_back(&entry, &locks, error));
        }
        // It has happened and is on record. What remains, the next command does if this one can't.
        let _ = locks.release().and_then(|_| self.settle(&entry));
        if deferral.has_signal() {
            tell(&format!("`{}` had begun to write when the signal came, so it was finished first", command()));
        }
        Ok(Applied::Yes)
    }

    /// Rolls back an apply that `error` has stopped, and gives what to tell the caller.
    fn take_back(&mut self, entry: &Entry, locks: &Locks, error: Error) -> Error {
        let unwound = match self.roll_back(entry) {
            Ok(RolledBack::Done { left }) if left.is_empty() => return self.give_up(&entry.intent, locks, error),
            partly => partly.and_then(|rolled_back| self.record_unwinding(entry, locks, rolled_back)),
        };
        match unwound {
            Ok(()) => error,
            Err(_) => error.hint(
                "the change was interrupted; once that is put right, the next command finishes it or rolls it back",
            ),
        }
    }

    /// They are noted first, so that the next command can release them after a crash.
    fn take(&self, locks: &Locks) -> Result {
        let journal = self.folder();
        if journal.is_dir() {
            durable::write_json(&journal.join(LOCKS), locks)?;
        } else {
            // None is held yet, so it does no harm if a crash tears the note.
            durable::start_folder(&journal.join(LOCKS), &durable::to_json(locks)?)?;
        }
        locks.take()
    }

    /// Keeps real Git from staging or committing during `work`, which may apply a plan.
    pub fn holding_index<T>(
        &mut self,
        location: &Location,
        work: impl FnOnce(&mut LockedStore) -> Result<T>,
    ) -> Result<T> {
        let _deferral = signals::defer();
        let locks = Locks::of_index(location, &self.locked.store.folder);
        let outcome = self.take(&locks).and_then(|()| work(self.locked));
        // An apply that was interrupted keeps its locks. If these can't be released, the next command does it.
        if !is_applying(&self.locked.store) {
            let _ = self.close(&locks);
        }
        outcome
    }

    fn prepare(
        &self,
        intent: &Intent,
        applier: &Applier<'_>,
        locks: &Locks,
        moved: impl FnOnce(&Intent) -> Result<Vec<BString>>,
    ) -> Result<Preparation> {
        let journal = self.folder();
        self.take(locks)?;
        let moved = moved(intent)?;
        if !moved.is_empty() {
            return Ok(Preparation::Moved(moved));
        }
        let saved = Arc::new(Spool::in_folder(&self.locked.store.folder));
        let log_lengths = match applier.check_and_save(&saved)? {
            Checked::Ready(lengths) => lengths,
            Checked::Moved(moved) => return Ok(Preparation::Moved(moved)),
            // The request is stale, and planning it again may bring the object back.
            Checked::Lacks(id) if intent.requested => {
                return Ok(Preparation::Moved(vec![format!("objects: {id} is gone").into()]));
            }
            Checked::Lacks(id) => return Err(needs::missing(id)),
        };
        let saving = saved.write_to(&journal.join(SAVING))?;
        locks.take_new_folders()?;
        let folders = identify_folders(applier.plan)?;
        let entry = Entry { intent: intent.clone(), log_lengths, record: self.locked.log.records() + 1, folders };
        let text = durable::to_json(&entry)?;
        let write = || {
            let content = durable::Syncing::start([&saving])?;
            let staged = durable::Staged::new(&journal.join(INTENT), &text)?;
            staged.sync().and(content.finish())?;
            durable::order_writes(&saving)?;
            std::fs::rename(journal.join(SAVING), journal.join(SAVED))?;
            staged.put_in_place()?;
            durable::sync_folder(&journal)
        };
        write().context(|| format!("cannot write '{}'", journal.join(INTENT).display()))?;
        Ok(Preparation::Ready(Box::new(entry)))
    }

    fn roll_back(&self, entry: &Entry) -> Result<RolledBack> {
        entry.intent.applier(Arc::default(), None).roll_back(self.saved()?, &entry.log_lengths)
    }

    /// The saved content goes before the intent, or recovery would keep it for a change whose intent is lost.
    fn remove_intent(&self) -> Result {
        let journal = self.folder();
        let _ = std::fs::remove_file(journal.join(SAVED));
        if std::fs::remove_file(journal.join(INTENT)).is_ok() {
            durable::sync_folder(&journal)?;
        }
        Ok(())
    }

    fn remove_journal(&self) -> Result {
        self.remove_intent()?;
        durable::remove_folder(&self.folder())
    }

    /// Ends an apply that changed nothing. The intent goes first: without its locks, recovery would doubt it.
    fn close(&self, locks: &Locks) -> Result {
        self.remove_intent()?;
        locks.release()?;
        locks.remove_new_folders();
        durable::remove_folder(&self.folder())
    }

    fn give_up(&mut self, intent: &Intent, locks: &Locks, error: Error) -> Error {
        let _ =
            self.close(locks).and_then(|()| self.locked.record(intent.unapplied(Outcome::Failed, error.to_string())));
        error
    }

    /// The bookkeeping after a recorded apply. It can be done twice.
    fn settle(&self, entry: &Entry) -> Result {
        let Intent { proposal, event, requested, .. } = &entry.intent;
        let Proposal { cell, call, plan, .. } = proposal;
        let store = &self.locked.store;
        outside_changes::note_own(store, &call.call, plan, self.snapshot)?;
        activity::note(store, proposal)?;
        if *requested {
            let ended = RequestOutcome::new(cell, call.key(cell)?, Outcome::Applied, plan.reply.clone());
            let left = Some(serde_json::to_value(PostApplyState::take(store, call, plan, Outcome::Applied))?);
            outcomes::write(self.locked, &event.id, &RequestOutcome { left, ..ended })?;
        }
        kept::keep(self.locked, entry)
    }
}
