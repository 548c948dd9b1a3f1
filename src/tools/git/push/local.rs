//! The receiving end of a push to a repository on this machine. That one changes as any does: as far as its own policy
//! file allows, under its own lock and journal, and in its own log.

use bstr::BString;
use tempfile::TempDir;

use super::receiver::Receiver;
use crate::approval::Authorized;
use crate::audit::{Event, Outcome};
use crate::base::{Context, Result};
use crate::broker::{LockedStore, RepoStore, policy_for};
use crate::git::operation::Operation;
use crate::git::plan::{Planned, Prepared};
use crate::git::receive::{self, Destination};
use crate::git::remote::Address;
use crate::git::remote::local::open;
use crate::git::remote::push::{Push, Report, Sent};
use crate::git::repo::Location;
use crate::git::{Invocation, Repo};
use crate::policy::{Decision, Policy, Verdict};
use crate::tools::incoming;
use crate::tools::repository::journal::{Applied, Journal};
use crate::tools::repository::stored::{Intent, Proposal, is_applying};
use crate::tools::repository::{describe, outside_changes};

/// A change to the other repository.
pub struct Receipt {
    call: Invocation,
    prepared: Box<Prepared>,
    /// Those of its policy file, if it has one.
    rules: Option<Policy>,
    /// Its plan doesn't say which paths the new commits change, and the sender's does.
    lacks_paths: bool,
}

/// All of a push that goes to this machine, planned and not yet applied.
pub struct LocalPart {
    pub lfs: Option<Receipt>,
    pub refs: Option<Receipt>,
    /// What the other repository will answer. None if the refs go over the network.
    pub report: Option<Report>,
    /// The receipts' packs and large objects wait in it.
    _folder: Option<TempDir>,
}

/// What another repository's policy file has against a push.
pub struct Objection {
    pub verdict: Verdict,
    pub approvers: u8,
}

pub enum Planning {
    Ready(Box<LocalPart>),
    Moved(Vec<BString>),
}

/// The rules of another repository's policy file, if it has one.
fn rules_of(policy: &Policy, location: &Location) -> Result<Option<Policy>> {
    let without_file = policy.without_rules()?;
    let theirs =
        policy_for(&without_file, location).context(|| format!("cannot push to '{}'", location.top().display()))?;
    Ok((theirs.digest != without_file.digest).then_some(theirs))
}

impl Receipt {
    fn of(call: Invocation, planned: Planned, rules: Option<Policy>, lacks_paths: bool) -> Option<Self> {
        if let Planned::Ready(prepared) = planned { Some(Self { call, prepared, rules, lacks_paths }) } else { None }
    }

    /// Its file judges both the push and what that does there. `None` if it allows all of it.
    fn objection(&self, cell: &str, policy: &Policy, push: &Push, from: &Repo) -> Result<Option<Objection>> {
        // The push's own effects take another look at every commit, and our policy has judged them already.
        let (theirs, mut effects) = match &self.rules {
            Some(rules) => (rules, push.effects(from)?),
            None => (&policy.without_rules()?, Vec::new()),
        };
        effects.extend_from_slice(&self.prepared.effects);
        let (mut verdict, allowed) = theirs.judge(cell, &effects);
        if allowed.is_some() {
            return Ok(None);
        }
        verdict.rule = format!("remote:{}", verdict.rule);
        let approvers = effects.iter().map(|effect| theirs.asking(cell, effect).approvers).max().unwrap_or(1);
        Ok(Some(Objection { verdict, approvers }))
    }
}

impl LocalPart {
    /// The strictest objection that the approvals in `intent` don't answer.
    pub fn objection(&self, intent: &Intent, push: &Push, from: &Repo, policy: &Policy) -> Result<Option<Objection>> {
        let mut objections = Vec::new();
        for receipt in self.lfs.iter().chain(&self.refs) {
            objections.extend(receipt.objection(&intent.proposal.cell, policy, push, from)?);
        }
        let approvals = intent.event.approvals().count();
        objections.retain(|one| one.verdict.decision == Decision::Deny || usize::from(one.approvers) > approvals);
        Ok(objections.into_iter().max_by_key(|one| (one.verdict.decision, one.approvers)))
    }
}

pub(super) fn plan(
    store: &RepoStore,
    policy: &Policy,
    operation: &Operation,
    push: &Push,
    from: &Repo,
) -> Result<Planning> {
    let mut part = LocalPart { lfs: None, refs: None, report: None, _folder: None };
    let refs_to = if let Address::Local(path) = Address::parse(&push.url)? { Some(path) } else { None };
    let lfs_to = push.lfs.as_ref().map(|upload| upload.server.path()).transpose()?.flatten();
    if refs_to.is_none() && lfs_to.is_none() {
        return Ok(Planning::Ready(Box::new(part)));
    }
    let folder = incoming::for_packs(store)?;
    if let Some(path) = refs_to {
        let drafter = Receiver::new(&store.home, policy, operation, folder.path())?;
        let repo = open(&path)?;
        let rules = rules_of(policy, &repo.location)?;
        let to = Destination { repo, path, has_rules: rules.is_some() };
        let (sent, call, planned) = receive::receive(from, push, &to, folder.path(), &drafter)?;
        match sent {
            Sent::Report(report) => {
                part.refs = Receipt::of(call, planned, rules, !to.examines_commits(&report.refused));
                part.report = Some(report);
            }
            Sent::Moved(moved) => return Ok(Planning::Moved(moved)),
            Sent::Unanswered(error) => return Err(error),
        }
    }
    if let Some((upload, path)) = push.lfs.as_ref().zip(lfs_to) {
        let (call, planned) = receive::receive_lfs(from, upload, &path, folder.path())?;
        part.lfs = Receipt::of(call, planned, rules_of(policy, &open(&path)?.location)?, false);
    }
    Ok(Planning::Ready(Box::new(LocalPart { _folder: Some(folder), ..part })))
}

/// `None` once it is applied. Otherwise, how the push ends.
pub(super) fn apply_there(
    locked: &mut LockedStore,
    intent: &Authorized<Intent>,
    receipt: Receipt,
) -> Result<Option<Sent>> {
    let Receipt { call, mut prepared, lacks_paths, .. } = receipt;
    if lacks_paths {
        prepared.plan.review.committed.clone_from(&intent.proposal.plan.review.committed);
    }
    let proposal = Proposal { call: Operation::new(call.clone()), plan: prepared.plan, ..intent.proposal.clone() };
    let Event { id, command, approval, co_approvals, grant, .. } = intent.event.clone();
    let mut event = Event { approval, co_approvals, grant, ..proposal.event_for(command, &id, Outcome::Applied) };
    describe(&proposal.plan, &mut event);
    let location = proposal.plan.location.clone();
    let (theirs, mut other) = (RepoStore::of(&locked.store.home, &location), None);
    if theirs.id != locked.store.id {
        theirs.prepare(&location)?;
        outside_changes::notice(other.insert(theirs.open_beside_another()?), &call, &location, proposal.mode)?;
    }
    let receiving = Intent { proposal, event, requested: false, undoes: None };
    match Journal::of(other.as_mut().unwrap_or(locked), None).apply(
        intent.step(|_| receiving),
        prepared.spool,
        None,
        |_| Ok(Vec::new()),
    ) {
        Ok(Applied::Yes) => Ok(None),
        Ok(Applied::Moved(moved)) => {
            Ok(Some(Sent::Moved(moved.into_iter().map(|what| cat!("the remote's ", what)).collect())))
        }
        // Its own recovery will either finish it or roll it back.
        Err(error) if is_applying(&theirs) => Ok(Some(Sent::Unanswered(error))),
        Err(error) => Err(error),
    }
}
