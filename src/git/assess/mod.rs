//! Works out what a proposal would do. It only reads, and imports no planner.
//!
//! The repository afterwards is built here, from the proposed changes and objects alone. Effects, losses and what undo
//! must save come from comparing it with the repository as it is, and from what remotes told the broker.

mod changed;
pub mod displaced;
mod effects;
mod fence;
mod history;
mod linked;
mod losses;
mod newcomers;
mod outgoing;
mod promised;
pub mod protected;
mod ref_effects;
pub mod secrets;
mod settings;
mod staged;
mod survival;
mod trust;
pub mod untrusted;

use std::collections::HashSet;
use std::sync::Arc;

pub use history::history_tips;
pub use promised::missed_objects;
pub use trust::Trust;

use super::index::Index;
use super::objects::Spool;
use super::plan::{Changes, Hints, Plan, Planned, Prepared, Proposed, Review};
use super::remote::Answer;
use super::repo::{Area, Location};
use super::state::Scope;
use super::{Invocation, Repo};
use crate::base::{Bytes, Halt, Result};

/// What a proposal is assessed on. None of it comes from the planner.
pub struct Basis<'a> {
    pub call: &'a Invocation,
    pub location: &'a Location,
    /// What remotes have told the broker, and how far the word of each counts.
    pub answers: &'a [Answer],
    pub trust: &'a [(Bytes, Trust)],
    pub halt: &'a Halt,
    /// The index as this process has read it, to spare reading it again.
    pub index: Option<Arc<Index>>,
    /// Whether the paths and secrets of new commits are looked for. That is most of the work on a large plan.
    pub examines_commits: bool,
}

impl<'a> Basis<'a> {
    /// For a plan that has asked no remote.
    pub fn local(call: &'a Invocation, location: &'a Location, halt: &'a Halt) -> Self {
        Self { call, location, answers: &[], trust: &[], halt, index: None, examines_commits: true }
    }
}

/// The repository as it is, and as a plan leaves it. Both have the plan's objects.
struct States {
    before: Repo,
    after: Repo,
}

/// For a proposal that was made in this process. One from a worker goes to [`untrusted::assess`].
pub fn assess(basis: &Basis<'_>, proposed: Proposed, spool: Arc<Spool>) -> Result<Planned> {
    let (plan, hints) = adopt(basis.location, proposed);
    let states = states_within_fence(basis, &plan, &spool)?;
    ready_unless_lacking(&states, conclude(basis, &states, &hints, plan))
}

/// In a partial clone, a read may have failed or been passed over for want of an object.
fn ready_unless_lacking(states: &States, prepared: Result<Prepared>) -> Result<Planned> {
    match missed_objects(&states.before) {
        Some(question) => Ok(Planned::Question(question)),
        None => Ok(Planned::Ready(Box::new(prepared?))),
    }
}

/// The plan for `location`, with nothing filled in yet of what it means.
fn adopt(location: &Location, proposed: Proposed) -> (Plan, Hints) {
    let Proposed { sha256, creates, changes, packs, refreshed, reply, mut notes, hooks_told, made, mut scope, hints } =
        proposed;
    if let Some(sequel) = &reply.sequel {
        notes.push(cat!("the caller then runs, with its own rights: ", sequel.script).into());
    }
    cover(&mut scope, &changes);
    let review = Review { notes, hooks_told, made, ..Review::default() };
    (Plan { creates, changes, packs, refreshed, reply, review, scope, ..Plan::idle(location.clone(), sha256) }, hints)
}

/// An approval is bound to all that the plan writes, whatever the planner says that it read.
fn cover(scope: &mut Scope, changes: &Changes) {
    scope.refs.extend(changes.refs.iter().map(|change| change.name.clone()));
    scope.index |= !changes.index.is_empty();
    scope.files.extend(changes.files.iter().filter(|file| file.area == Area::Work).map(|file| file.path.clone()));
}

/// Refuses a plan that does what its caller's cell may not.
fn states_within_fence(basis: &Basis<'_>, plan: &Plan, spool: &Arc<Spool>) -> Result<States> {
    let mut before = plan.open(basis.call, spool, basis.index.as_ref())?;
    // New objects were hashed as they were made or received.
    before.objects.checked = false;
    before.objects.halt = basis.halt.clone();
    let after = state_after(&before, &plan.changes)?;
    if let Some(fence) = &basis.call.fence {
        fence.check(&after, &plan.changes)?;
    }
    Ok(States { before, after })
}

/// `before`, with `changes` laid over it.
fn state_after(before: &Repo, changes: &Changes) -> Result<Repo> {
    let mut after = before.twin();
    for change in &changes.refs {
        after.draft.refs.insert(change.name.0.clone(), change.new.clone());
    }
    for lines in &changes.logs {
        after.draft.appended.entry(lines.path.0.clone()).or_default().push(&lines.text);
    }
    for file in &changes.files {
        after.draft.files.entry(file.area.clone()).or_default().insert(file.path.0.clone(), file.new);
    }
    if !changes.index.is_empty() {
        let mut index = Index::clone(&*before.index()?);
        index.replace(changes.index.iter().map(|change| (change.path.0.clone(), change.new.clone())));
        after.index = Arc::new(index).into();
    }
    if displaced::moves_shallow_boundary(changes) {
        // An end that goes while its parents are missing still stops a walk through what the plan lets go of.
        let mut ends: HashSet<_> = after.shallow()?.clone();
        for end in before.shallow()? {
            let parents = before.objects.commit(*end).map(|commit| commit.parents).unwrap_or_default();
            if parents.iter().any(|parent| !before.objects.has(*parent)) {
                ends.insert(*end);
            }
        }
        after.assume_shallow(ends);
    }
    Ok(after)
}

fn conclude(basis: &Basis<'_>, states: &States, hints: &Hints, mut plan: Plan) -> Result<Prepared> {
    let effects = effects::derive(basis, states, hints, &mut plan)?;
    promised::provide_for_view(&states.after, &plan)?;
    plan.review.effects = effects.iter().map(|effect| effect.describe().into()).collect();
    let before = &states.before;
    Ok(Prepared { plan, spool: before.objects.spool.clone(), effects, index: before.index.get().cloned() })
}
