//! The undo data of a store, and how long it is kept. Touches only `undo/`.
//!
//! Each change is a folder `undo/ORDER_CLOCK_CLASS-ID-TIME-BYTES[-UNDONE]`, so that one listing says all that
//! retention and the choice of what to undo need. UNDONE is the id of the change that it reversed. Release 0.1.0
//! wrote a number alone in the first field.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Mutex;

use super::stored::{Entry, INTENT, Intent, SAVED, is_undoable, journal_folder};
use crate::base::{self, Result};
use crate::broker::{LockedStore, RepoStore, places};
use crate::git::objects::Spool;
use crate::git::plan::{Changes, Plan, Prepared};
use crate::git::remote::hash_kind;
use crate::policy::Retention;
use crate::sys::{self, Meta, durable};

pub const FOLDER: &str = "undo";
/// These two bound the listing that a process's first mutation pays for.
const MAX_ROUTINE: usize = 1000;
const MAX_ONLY_COPIES: usize = 20_000;
const DAY_SECONDS: i64 = 86_400;

/// What this process left in `undo/`, so that a broker needn't list it for each change.
static LEFT: Mutex<Option<Listing>> = Mutex::new(None);

struct Listing {
    /// The folder's times can stay the same through a change, but another apply adds a record.
    folder: Meta,
    records: u64,
    kept: Vec<Kept>,
}

#[derive(Clone)]
pub struct Kept {
    pub folder: PathBuf,
    /// One more than that of the change before, whatever the log and the time of day say.
    order: u64,
    /// The seconds for which the repository had been in use. See [`Kept::clock_after`].
    clock: i64,
    /// It holds work that is nowhere else, so that only its age ends it.
    only_copy: bool,
    pub id: String,
    pub time: i64,
    pub bytes: u64,
    pub undoes: Option<String>,
    /// A later undo has reversed it, and still stands.
    pub undone: bool,
}

impl Kept {
    pub fn parse(store: &RepoStore, name: &str) -> Option<Self> {
        let mut fields = name.split('-');
        let (order, clock, only_copy) = match fields.next()?.split('_').collect::<Vec<_>>()[..] {
            // Nothing says what an old one holds, so it is kept as if it mattered.
            [order] => (order, "0", true),
            [order, clock, class] => (order, clock, class != "routine"),
            _ => return None,
        };
        Some(Self {
            folder: store.path(FOLDER).join(name),
            order: order.parse().ok()?,
            clock: clock.parse().ok()?,
            only_copy,
            id: fields.next()?.to_owned(),
            time: fields.next()?.parse().ok()?,
            bytes: fields.next()?.parse().ok()?,
            undoes: fields.next().map(Into::into),
            undone: false,
        })
    }

    /// Once it is undone, what it held is back in the repository.
    pub fn is_only_copy(&self) -> bool {
        self.only_copy && !self.undone
    }

    /// The clock of a change that follows this one at `now`. It never runs back, and no gap counts for more than a
    /// day, or a quarter of the time that data is kept. So a system clock that jumps ages nothing by much.
    fn clock_after(&self, now: i64, limits: Retention) -> i64 {
        let longest = DAY_SECONDS.min(lifetime(limits) / 4);
        self.clock.saturating_add(now.saturating_sub(self.time).clamp(0, longest))
    }

    pub fn entry(&self) -> Result<Entry> {
        let path = self.folder.join(INTENT);
        durable::read_json(&path)?.ok_or_else(|| durable::missing(&path))
    }

    /// What the change displaced, as far as the size of its files shows it to be whole. `None` if it was too large.
    pub fn saved(&self, entry: &Entry) -> Result<Option<Spool>> {
        if !is_undoable(&entry.intent.proposal) {
            return Ok(None);
        }
        let saved = Spool::load(&self.folder.join(SAVED))?;
        if size_of_files(&self.folder) != self.bytes {
            return Err(durable::damaged(&self.folder, "its files are not of the size that they were written with"));
        }
        Ok(Some(saved))
    }

    /// As [`Self::saved`], and every object in it has been hashed.
    pub fn verified(&self, entry: &Entry) -> Result<Option<Spool>> {
        let saved = self.saved(entry)?;
        if let Some(saved) = &saved {
            let verified = saved.verify(hash_kind(entry.intent.proposal.plan.sha256));
            verified.map_err(|why| durable::damaged(&self.folder.join(SAVED), why))?;
        }
        Ok(saved)
    }

    /// In one step, so that a crash leaves no half of it.
    pub fn remove(&self) -> Result {
        let leaving = self.folder.with_file_name(".leaving");
        durable::remove_folder(&leaving)?;
        std::fs::rename(&self.folder, &leaving)?;
        durable::remove_folder(&leaving)
    }
}

fn lifetime(limits: Retention) -> i64 {
    i64::from(limits.days) * DAY_SECONDS
}

fn size_of_files(folder: &std::path::Path) -> u64 {
    [SAVED, INTENT].iter().filter_map(|name| folder.join(name).metadata().ok()).map(|meta| meta.len()).sum()
}

/// Whether the undo data of `plan` would hold work that is nowhere else. A staged version that a newer one
/// replaces doesn't count.
fn holds_only_copy(plan: &Plan, is_tool: bool) -> bool {
    let replaces_config = plan.changes.files.iter().any(|file| file.config && file.old.is_some());
    // A tool's write is judged as an edit, so its review lists no loss.
    let replaces_file = is_tool && plan.displaced.bytes > 0;
    let review = &plan.review;
    plan.displaced.history
        || !review.lost_files.is_empty()
        || !review.lost_commits.is_empty()
        || replaces_config
        || replaces_file
}

/// Whether `plan` fits beside the only copies that are kept.
fn has_room(kept: &[Kept], plan: &Plan, limits: Retention) -> bool {
    let now = sys::now();
    let clock = kept.first().map_or(0, |last| last.clock_after(now, limits));
    let staying = kept.iter().filter(|change| change.is_only_copy() && !has_expired(change, now, clock, limits));
    let (count, bytes) =
        staying.fold((0, 0_u64), |(count, bytes), change| (count + 1, bytes.saturating_add(change.bytes)));
    count < MAX_ONLY_COPIES && bytes.saturating_add(plan.displaced.bytes) <= limits.bytes
}

/// An only copy has to be old by both clocks.
fn has_expired(change: &Kept, now: i64, clock: i64, limits: Retention) -> bool {
    let is_old = now.saturating_sub(change.time) >= lifetime(limits);
    is_old && (!change.is_only_copy() || clock.saturating_sub(change.clock) >= lifetime(limits))
}

/// The places of what the limits leave no room for. `kept` is newest first, and the newest always stays.
fn surplus(kept: &[Kept], now: i64, limits: Retention) -> Vec<usize> {
    let Some((newest, earlier)) = kept.split_first() else { return Vec::new() };
    let (mut count, mut bytes) = if newest.is_only_copy() { (0, 0) } else { (1, newest.bytes) };
    let (mut surplus, mut is_full) = (Vec::new(), false);
    for (change, at) in earlier.iter().zip(1..) {
        let is_expired = has_expired(change, now, newest.clock, limits);
        if !change.is_only_copy() {
            count += 1;
            bytes = bytes.saturating_add(change.bytes);
            // None outlasts a later one, or a change would seem to stand once the undo of it had gone.
            is_full |= is_expired || count > MAX_ROUTINE || bytes > limits.bytes;
        }
        if is_expired || (is_full && !change.is_only_copy()) {
            surplus.push(at);
        }
    }
    surplus
}

/// Newest first.
pub fn list(store: &RepoStore) -> Result<Vec<Kept>> {
    let names = durable::list(&store.path(FOLDER))?;
    let mut kept: Vec<Kept> = names.iter().filter_map(|name| Kept::parse(store, name)).collect();
    kept.sort_by_key(|change| std::cmp::Reverse((change.order, change.time)));
    let mut undone = HashSet::new();
    for change in &mut kept {
        change.undone = undone.contains(&change.id);
        if !change.undone {
            undone.extend(change.undoes.clone());
        }
    }
    Ok(kept)
}

fn folder_meta(store: &RepoStore) -> Option<Meta> {
    File::open(store.path(FOLDER)).and_then(Meta::of).ok()
}

/// As [`list`], just after the record of a change.
fn list_earlier(locked: &LockedStore) -> Result<Vec<Kept>> {
    let is_current =
        |left: &Listing| left.records + 1 == locked.log.records() && Some(left.folder) == folder_meta(&locked.store);
    let left = base::locked(&LEFT).take().filter(is_current);
    left.map_or_else(|| list(&locked.store), |left| Ok(left.kept))
}

/// No only copy is dropped to make room for another. So when they fill the limit, the policy is told that a
/// plan which would add one can't be undone.
pub fn reserve_undo_room(store: &RepoStore, prepared: &mut Prepared, is_tool: bool, limits: Retention) -> Result {
    let plan = &mut prepared.plan;
    if plan.displaced.bytes > limits.bytes || !holds_only_copy(plan, is_tool) || has_room(&list(store)?, plan, limits) {
        return Ok(());
    }
    let note = "the undo data is full of work that is nowhere else, so later changes will push this one's out; \
                `ztac undo --list` and `ztac undo --drop ID` make room, as does a larger undo_bytes";
    plan.review.notes.push(note.into());
    for effect in &mut prepared.effects {
        effect.displaces = u64::MAX;
    }
    Ok(())
}

/// Turns the finished journal into undo data, and drops what is beyond the limits.
pub fn keep(locked: &LockedStore, entry: &Entry) -> Result {
    let journal = journal_folder(&locked.store);
    let Intent { proposal, event, undoes, .. } = &entry.intent;
    let (plan, limits) = (&proposal.plan, proposal.retention);
    if plan.creates {
        places::note_creation(locked, &plan.location)?;
    }
    let index = if plan.location.private_index.is_some() { Vec::new() } else { plan.changes.index.clone() };
    let changes_nothing = (Changes { index, logs: Vec::new(), packing: Default::default(), ..plan.changes.clone() })
        == Changes::default();
    if plan.creates || (plan.changes.push.is_some() && !plan.goes_beyond_push()) || changes_nothing {
        return durable::remove_folder(&journal);
    }
    if !is_undoable(proposal) {
        let _ = std::fs::remove_file(journal.join(SAVED));
    }
    let (mut kept, now, bytes) = (list_earlier(locked)?, sys::now(), size_of_files(&journal));
    // A limit that can't hold even the description of a change asks for nothing but the last to be kept.
    let is_wanted = journal.join(INTENT).metadata()?.len() <= limits.bytes;
    let only_copy = is_wanted && holds_only_copy(plan, proposal.call.call.tool) && has_room(&kept, plan, limits);
    let (order, clock) =
        kept.first().map_or((1, 0), |last| (last.order.saturating_add(1), last.clock_after(now, limits)));
    let class = if only_copy { "only" } else { "routine" };
    let undone = undoes.as_ref().map(|id| format!("-{id}")).unwrap_or_default();
    let name = format!("{order:012}_{clock}_{class}-{}-{now}-{bytes}{undone}", event.id);
    durable::rename(&journal, &locked.store.path(FOLDER).join(&name))?;
    if undoes.is_some() {
        kept = list(&locked.store)?;
    } else {
        kept.splice(..0, Kept::parse(&locked.store, &name));
    }
    // Oldest first, for the same reason that none outlasts a later one.
    let mut has_lost_undo = false;
    for at in surplus(&kept, now, limits).into_iter().rev() {
        let change = kept.remove(at);
        change.remove()?;
        has_lost_undo |= change.undoes.is_some();
    }
    // Without that undo, another change may count as standing again.
    let folder = folder_meta(&locked.store).filter(|_| !has_lost_undo);
    *base::locked(&LEFT) = folder.map(|folder| Listing { folder, records: locked.log.records(), kept });
    Ok(())
}
