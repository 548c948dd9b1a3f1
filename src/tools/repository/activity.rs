//! What cells that share a repository have done in it, so that none builds on another's work unawares.
//!
//! It keeps `activity-*.json`: who made each stash, who last switched each worktree's branch, and which cell has been
//! told of which hook.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::stored::Proposal;
use crate::base::{Bytes, Digest, Result};
use crate::broker::RepoStore;
use crate::git::plan::{Id, Plan, Prepared};
use crate::git::repo::{Location, Target};
use crate::git::{Invocation, ObjectId};
use crate::policy::{Effect, Kind};
use crate::sys::durable;

const STASH: &str = "refs/stash";
/// Of each list, only so many of the newest entries are kept.
const MAX_ENTRIES: usize = 512;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// Each stash, and the cell that made it.
    stashes: Vec<(Id, String)>,
    /// The last switch in each worktree, by its Git folder.
    switches: Vec<(Bytes, Switch)>,
    /// The branch that each run of a cell last chose, or was approved to commit on.
    branches: Vec<(String, Bytes)>,
    /// The hooks that each run of a cell has been told were not run.
    hooks_told: Vec<(String, Vec<String>)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Switch {
    run: String,
    /// A branch's full name, or `HEAD` if that was detached.
    to: Bytes,
}

fn get<'a, K: PartialEq, V>(list: &'a [(K, V)], key: &K) -> Option<&'a V> {
    list.iter().find(|(known, _)| known == key).map(|(_, value)| value)
}

fn set<K: PartialEq, V: PartialEq>(list: &mut Vec<(K, V)>, key: K, value: V) {
    if get(list, &key) == Some(&value) {
        return;
    }
    list.retain(|(known, _)| *known != key);
    list.push((key, value));
    if list.len() > MAX_ENTRIES {
        list.remove(0);
    }
}

/// A name is used again by later cells, so each start has an id of its own. An advisory caller has only its name.
fn run_of(cell: &str, call: &Invocation) -> String {
    let started = call.fence.as_ref().and_then(|fence| fence.cell.as_ref());
    started.map_or(cell, |started| &started.id).to_owned()
}

/// Where the plan points its own worktree's HEAD, if that is another branch, or it leaves a branch.
fn switches_to(plan: &Plan) -> Option<Bytes> {
    let change = plan.changes.refs.iter().find(|change| change.name.0 == "HEAD")?;
    match (&change.old, &change.new) {
        (_, Some(Target::Symbolic(branch))) => Some(branch.clone()),
        (Some(Target::Symbolic(_)), _) => Some("HEAD".into()),
        _ => None,
    }
}

impl Activity {
    /// The branch that another cell has switched to since this one last knew where HEAD was.
    fn switched_under(&self, cell: &str, call: &Invocation, location: &Location) -> Option<&Bytes> {
        let started = call.fence.as_ref()?.cell.as_ref().filter(|started| started.top.path() == location.top())?;
        let (run, switch) = (run_of(cell, call), get(&self.switches, &location.git_dir)?);
        let expected = get(&self.branches, &run).unwrap_or(&started.branch);
        (switch.run != run && switch.to != *expected).then_some(&switch.to)
    }

    pub fn hooks_told(&self, cell: &str, call: &Invocation) -> Vec<String> {
        get(&self.hooks_told, &run_of(cell, call)).cloned().unwrap_or_default()
    }

    /// Adds an effect for each way in which the plan enters another cell's work.
    pub fn mark(&self, cell: &str, call: &Invocation, Prepared { plan, effects, .. }: &mut Prepared) {
        let mut found = Vec::new();
        for owner in plan.review.stashes_taken.iter().filter_map(|id| get(&self.stashes, id)) {
            if owner != cell {
                found.push((Kind::Stash, STASH.into(), format!("it takes a stash of the cell '{owner}'")));
            }
        }
        if let Some(branch) = self.switched_under(cell, call, &plan.location).filter(|_| switches_to(plan).is_none()) {
            let moves_it = |effect: &&Effect| {
                matches!(effect.kind, Kind::Commit | Kind::MoveBranch) && effect.reference.as_ref() == Some(&branch.0)
            };
            if let Some(effect) = effects.iter().find(moves_it) {
                found.push((
                    effect.kind,
                    branch.0.clone(),
                    format!("another cell has switched this worktree to {branch}"),
                ));
            }
        }
        found.dedup();
        for (kind, reference, note) in found {
            let effect = Effect { reference: Some(reference), other_cell: true, ..Effect::new(kind) };
            plan.review.effects.push(effect.describe().into());
            plan.review.notes.push(note.into());
            plan.review.enters_other_cell = true;
            effects.push(effect);
        }
    }

    fn note(&mut self, cell: &str, call: &Invocation, plan: &Plan) {
        let run = run_of(cell, call);
        let stashed =
            plan.changes.refs.iter().find(|change| change.name.0 == STASH && plan.review.stashes_taken.is_empty());
        let is_made = |id: Id| {
            plan.review.made.iter().any(|made| ObjectId::from_hex(made.id.as_bytes()).is_ok_and(|own| own == id.0))
        };
        if let Some(id) = stashed.and_then(|change| change.new.as_ref()?.id()).map(Id)
            && get(&self.stashes, &id).is_none_or(|_| is_made(id))
        {
            set(&mut self.stashes, id, cell.to_owned());
        }
        let is_moved = |branch: &&Bytes| plan.changes.refs.iter().any(|change| change.name == **branch);
        if let Some(to) = switches_to(plan) {
            set(&mut self.switches, plan.location.git_dir.clone(), Switch { run: run.clone(), to: to.clone() });
            let started = call.fence.as_ref().and_then(|fence| fence.cell.as_ref());
            if started.is_some_and(|started| started.top.path() == plan.location.top()) {
                set(&mut self.branches, run.clone(), to);
            }
        } else if let Some(branch) = self.switched_under(cell, call, &plan.location).filter(is_moved).cloned() {
            set(&mut self.branches, run.clone(), branch);
        }
        if !plan.review.hooks_told.is_empty() {
            let mut told = self.hooks_told(cell, call);
            told.extend(plan.review.hooks_told.iter().cloned());
            told.sort();
            told.dedup();
            set(&mut self.hooks_told, run, told);
        }
    }
}

/// Isolated cells share the store, and each has stashes and branches of its own.
pub fn path(store: &RepoStore, location: &Location) -> PathBuf {
    store.path(format!("activity-{}.json", Digest::of(&location.common_dir).short()))
}

pub fn read(store: &RepoStore, location: &Location) -> Result<Activity> {
    Ok(durable::read_json(&path(store, location))?.unwrap_or_default())
}

/// For a plan that has been applied. It can be done twice.
pub fn note(store: &RepoStore, Proposal { cell, call, plan, .. }: &Proposal) -> Result {
    let before = read(store, &plan.location)?;
    let mut after = before.clone();
    after.note(cell, &call.call, plan);
    if after == before {
        return Ok(());
    }
    durable::write_under_lock(&path(store, &plan.location), &durable::to_json(&after)?)
}
