//! Assesses a proposal from a worker, which may say anything. It only reads.
//!
//! What a planner in this process has right by construction is checked here first. The proposal's objects were hashed
//! as they arrived.

mod landing;
pub mod prescribed;
mod push;
mod shape;
mod statements;

use std::sync::Arc;
use std::time::Duration;

use bstr::BString;

use super::{Basis, adopt, conclude, ready_unless_lacking, states_within_fence};
use crate::base::{Error, Result};
use crate::git::objects::{HashKind, Spool};
use crate::git::plan::needs::{self, Found};
use crate::git::plan::{Plan, Planned, Proposed};
use crate::git::remote::{self, Answer, Service};
use crate::git::repo::promisors;
use crate::git::{ObjectId, Repo};

/// A few small objects can stand for a great deal of work.
const PATIENCE: Duration = Duration::from_secs(600);

pub enum Assessment {
    Current(Planned),
    /// It was made for a repository in another state, as when real Git has been at work meanwhile.
    Outdated,
}

/// The refusal of a proposal that no sound planner makes.
pub fn unsound(why: impl std::fmt::Display) -> Error {
    Error::denied(format!("the plan for this command is refused: {why}"))
        .hint("nothing was changed; this is a fault in ztac-git's planner, so please report it")
}

/// For a cell's command.
pub fn assess(basis: &Basis<'_>, proposed: Proposed, spool: Arc<Spool>) -> Result<Assessment> {
    shape::check(basis.location, &proposed)?;
    assess_well_formed(basis, proposed, spool)
}

/// For a landing, or the push or fetch that goes with one. No fence bounds those.
pub fn assess_landing(basis: &Basis<'_>, proposed: Proposed, spool: Arc<Spool>) -> Result<Assessment> {
    landing::check(basis.call, &proposed)?;
    assess(basis, proposed, spool)
}

/// For a stale request from outside any cell, which may change what no cell's may. The caller must drop the plan unless
/// its changes are the request's own.
pub fn assess_repetition(basis: &Basis<'_>, proposed: Proposed, spool: Arc<Spool>) -> Result<Assessment> {
    shape::check_lists(&proposed)?;
    assess_well_formed(basis, proposed, spool)
}

fn assess_well_formed(basis: &Basis<'_>, proposed: Proposed, spool: Arc<Spool>) -> Result<Assessment> {
    let halt = basis.halt.within(PATIENCE);
    let basis = &Basis { halt: &halt, index: basis.index.clone(), ..*basis };
    check_packs(basis, &proposed)?;
    let (mut plan, hints) = adopt(basis.location, proposed);
    let states = states_within_fence(basis, &plan, &spool)?;
    let before = &states.before;
    if plan.creates && basis.call.fence.is_some() {
        before.check_vacancy()?;
    }
    if plan.sha256 != (before.objects.hash == HashKind::Sha256) {
        return Err(unsound("it is for another hash function than the repository's"));
    }
    if !statements::has_true_old_values(before, &plan)? {
        return Ok(Assessment::Outdated);
    }
    if let Some(sent) = &mut plan.changes.push {
        push::check(basis, before, sent)?;
    }
    check_promises(basis, before, &plan)?;
    check_connected(before, &plan)?;
    statements::check_objects(basis, before, &mut plan.changes)?;
    statements::drop_false_caches(&states, &mut plan)?;
    let prepared = conclude(basis, &states, &hints, plan).and_then(|mut prepared| {
        statements::correct_made(&states.after, basis, &mut prepared.plan.review)?;
        Ok(prepared)
    });
    ready_unless_lacking(&states, prepared).map(Assessment::Current)
}

/// A pack is named by its path, so it must be one that the broker received for this command.
fn check_packs(basis: &Basis<'_>, proposed: &Proposed) -> Result {
    for pack in &proposed.packs {
        let is_it = |answer: &Answer| matches!(answer, Answer::Objects { pack: Some(sent), .. } if sent == pack || sent.clone().promised() == *pack);
        if !basis.answers.iter().any(is_it) {
            return Err(unsound("it has a pack that no remote sent"));
        }
    }
    Ok(())
}

/// What a promisor's pack names may be missing, and counts as there. So the remote that sent it must be a promisor by
/// the config, or by the plan's own change to the config, which is judged as such.
fn check_promises(basis: &Basis<'_>, before: &Repo, plan: &Plan) -> Result {
    if !plan.packs.iter().any(|pack| pack.promisor) {
        return Ok(());
    }
    let mut repo = before.twin();
    if let Some(entries) = plan.changes.new_config(&repo)? {
        repo.config.amend(|known| known.extend(entries));
    }
    let remotes = promisors(&repo.config)?;
    let urls: Vec<BString> =
        remotes.iter().filter_map(|name| Some(remote::named(&repo, name, Service::Fetch).ok()?.url)).collect();
    for pack in plan.packs.iter().filter(|pack| pack.promisor) {
        let is_from_one = |answer: &Answer| matches!(answer, Answer::Objects { url, pack: Some(sent), .. } if sent.path == pack.path && urls.contains(url));
        if !basis.answers.iter().any(is_from_one) {
            return Err(unsound("it takes a pack for a promisor remote's that is from another"));
        }
    }
    Ok(())
}

fn check_connected(before: &Repo, plan: &Plan) -> Result {
    let updates = plan.changes.push.iter().flat_map(|push| push.sending());
    let sent: Vec<ObjectId> = updates.filter_map(|update| update.new).map(|id| id.0).collect();
    match needs::find(before, plan, &plan.changes, &sent)? {
        Found::All(_) => Ok(()),
        Found::Missing(id) => Err(needs::missing(id)),
    }
}
