//! Undoes a change from its undo data, which is the journal of its apply.

mod cautions;
mod drafting;

use super::repository::kept::{self, Kept};
use super::repository::operator::{self, Act};
use super::repository::outside_changes;
use super::repository::stored::{Intent, Proposal};
use crate::audit::{Event, Outcome};
use crate::base::{Bytes, Result, text};
use crate::broker::places::Relocation;
use crate::broker::{Caller, LockedStore, RepoStore, find_by_start, operators_event};
use crate::git::plan::{Plan, Planned};
use crate::git::repo::{Area, Location};
use crate::git::{Invocation, Repo};
use crate::sys::Home;
use crate::tools::disarm;

const LISTING: &str = "`ztac undo --list` lists the changes whose undo data is kept";

/// Which change to undo. With neither, it is the last one to this repository that still stands and is no undo.
pub struct UndoChoice<'a> {
    /// Or the start of it.
    pub id: Option<&'a str>,
    /// Only that cell's changes count, in this repository or in its own.
    pub cell: Option<&'a str>,
    pub dry_run: bool,
}

pub enum Undone {
    /// With the undo's own id.
    By(String),
    /// Someone has put it all back already.
    NothingLeft,
    /// It could be undone, and this was a dry run.
    Possible,
}

/// A change whose undo data is kept.
pub struct Change {
    pub kept: Kept,
    pub cell: String,
    pub command: Vec<Bytes>,
}

impl Change {
    fn of(kept: Kept) -> Result<Self> {
        let Event { cell, command, .. } = kept.entry()?.intent.event;
        Ok(Self { kept, cell, command })
    }
}

/// Isolated cells keep their undo data in the same place as their home.
fn is_same_repository(store: &RepoStore, one: &Location, other: &Location) -> bool {
    let is_home = |location| RepoStore::of_isolated(&store.home, location).is_none();
    one.common_dir == other.common_dir || (is_home(one) && is_home(other))
}

fn by_id(kept: &[Kept], start: &str) -> Result<Kept> {
    find_by_start(kept.to_vec(), |change| &change.id, start, "changes")?
        .ok_or_else(|| failed!("there is no undo data for '{start}'").hint(LISTING))
}

fn to_undo(store: &RepoStore, kept: &[Kept], here: &Location, choice: &UndoChoice<'_>) -> Result<Kept> {
    if let Some(start) = choice.id {
        let change = by_id(kept, start)?;
        if change.undone {
            return Err(failed!("{} has been undone already", change.id));
        }
        return Ok(change);
    }
    for change in kept.iter().filter(|change| change.undoes.is_none() && !change.undone) {
        // One that can't be read may be the one that is meant, so it is not passed over.
        let Proposal { cell, call, plan, .. } = change.entry()?.intent.proposal;
        // Whoever means the agent's last change must not arm what that agent planted.
        if call.call.tool && call.call.is(&[disarm::WORD]) {
            continue;
        }
        if choice.cell.map_or_else(|| is_same_repository(store, &plan.location, here), |wanted| wanted == cell) {
            return Ok(change.clone());
        }
    }
    let limits =
        || "`ztac audit log` lists the changes; undo data is kept for a limited time, and up to a limited size".into();
    Err(failed!("there is nothing to undo").hint(store.predecessors_hint(here).unwrap_or_else(limits)))
}

/// Gives `plan` the paths that its repository has now, which may have moved since.
fn relocate(store: &RepoStore, plan: &mut Plan, here: &Location) -> Result {
    if RepoStore::of_isolated(&store.home, &plan.location).is_some() {
        return Ok(());
    }
    let git_dir = store.label()?.map_or_else(|| here.common_dir.clone(), |label| label.git_dir);
    let relocation = Relocation::between(&plan.location.common_dir, &git_dir);
    plan.location = relocation.location(&plan.location);
    for file in &mut plan.changes.files {
        if let Area::Folder(root) = &mut file.area {
            *root = relocation.path(root);
        }
    }
    let Some(top) = plan.location.work_dir.clone() else { return Ok(()) };
    let owner = Location::at_git_dir(&top.path().join(".git")).ok().flatten();
    let is_foreign = owner.as_ref().is_some_and(|owner| owner.git_dir != plan.location.git_dir);
    if plan.location.git_dir == here.git_dir && here.work_dir.is_some() && (is_foreign || !top.path().exists()) {
        // A linked worktree that has moved by itself.
        plan.location.work_dir.clone_from(&here.work_dir);
    } else if is_foreign || !store.serves(&plan.location) {
        return Err(failed!("the change was made in '{top}', where another repository is now")
            .hint("nothing was changed; run `ztac undo` in that worktree, wherever it is now"));
    }
    Ok(())
}

fn open_store(home: &Home, here: &Location) -> Result<LockedStore> {
    let store = RepoStore::of(home, here);
    store.prepare(here)?;
    store.open()
}

/// The changes whose undo data is kept, newest first, or why each can't be read.
pub fn list(home: &Home, here: &Location) -> Result<Vec<Result<Change>>> {
    Ok(kept::list(&RepoStore::of(home, here))?.into_iter().map(Change::of).collect())
}

/// Deletes one change's undo data, on record.
pub fn drop_data(home: &Home, here: &Location, start: &str) -> Result<Change> {
    let mut locked = open_store(home, here)?;
    let kept = kept::list(&locked.store)?;
    let change = Change::of(by_id(&kept, start)?)?;
    let detail = format!("{} can no longer be undone", text::command(&change.command));
    locked.record(operators_event(&["undo", "--drop", &change.kept.id], Outcome::UndoDropped, detail)?)?;
    // Without its undo, a change that was undone would seem to stand.
    let reversed = kept.iter().find(|other| other.undone && Some(&other.id) == change.kept.undoes.as_ref());
    reversed.filter(|_| !change.kept.undone).map_or(Ok(()), Kept::remove)?;
    change.kept.remove().map(|()| change)
}

/// Reverses a change. `warn` is told what the owner should know, before anything is written.
pub fn undo(caller: &Caller, here: &Repo, choice: &UndoChoice<'_>, warn: &dyn Fn(&str)) -> Result<(Change, Undone)> {
    let mut locked = open_store(&caller.home, &here.location)?;
    outside_changes::notice(&mut locked, &here.call, &here.location, caller.mode)?;
    let store = locked.store.clone();
    let all = kept::list(&store)?;
    let kept = to_undo(&store, &all, &here.location, choice)?;
    let entry = kept.entry()?;
    kept.verified(&entry)?.ok_or_else(|| {
        failed!("{} was too large to save, so it cannot be undone", kept.id).hint("name an earlier change by its id")
    })?;
    let Intent { proposal: mut done, event, .. } = entry.intent;
    relocate(&store, &mut done.plan, &here.location)?;
    let call = Invocation { cwd: Bytes::of_path(done.plan.location.top()), words: Vec::new(), ..here.call.clone() };
    let undone = match drafting::plan(&store, &caller.policy, &call, &kept, &done.plan)? {
        Planned::Ready(prepared) => {
            let repo = prepared.plan.open(&call, &prepared.spool, None)?;
            let other_cell = cautions::other_cell(&store, &all, &done, choice.cell.unwrap_or(&caller.cell));
            for caution in other_cell.into_iter().chain(cautions::pushed_commit(&store, &repo, &prepared.plan, &event)?)
            {
                warn(&caution);
            }
            if choice.dry_run {
                Undone::Possible
            } else {
                let command = ["ztac", "undo", &kept.id].map(Into::into).into();
                let act = Act { rule: "undo", command, undoes: Some(kept.id.clone()) };
                Undone::By(operator::apply(&mut locked, caller, act, call, *prepared)?)
            }
        }
        Planned::Nothing(reply) if reply.status == 0 => {
            // So that the next undo goes on to the change before.
            if !choice.dry_run {
                kept.remove()?;
            }
            Undone::NothingLeft
        }
        Planned::Nothing(reply) => return Err(reply.into()),
        _ => return Err(fatal!("undoing {} would need a remote or an editor", kept.id)),
    };
    Ok((Change { kept, cell: event.cell, command: event.command }, undone))
}
