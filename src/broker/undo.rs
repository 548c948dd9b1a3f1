//! Keeps the journal of each apply as its undo data, and undoes from it.
//!
//! Each is a folder `undo/RECORD-ID-TIME-BYTES[-UNDONE]`, so that one listing says all that retention
//! and the choice of what to undo need. UNDONE is the id of the change that it reversed.

use std::collections::HashSet;
use std::path::PathBuf;

use super::journal::{Applied, Entry, Intent};
use super::request::Proposal;
use super::workspace::{Session, Workspace};
use super::{Broker, Caller};
use crate::approval::{self, Keys, NAMESPACE, Statement};
use crate::audit::{Event, Outcome};
use crate::base::{Bytes, Digest, Result};
use crate::git::objects::Spool;
use crate::git::plan::{Changes, Operation, Planned, reverse};
use crate::git::repo::Location;
use crate::git::{Invocation, Repo};
use crate::policy::{Decision, Verdict};
use crate::sys::{self, durable};

/// Bounds the listing that every mutation pays for.
const MAX_KEPT: usize = 1000;
const APPROVAL_SECONDS: i64 = 3600;

struct Kept {
    folder: PathBuf,
    id: String,
    time: i64,
    bytes: u64,
    undoes: Option<String>,
}

pub struct Undone {
    pub id: String,
    pub command: Vec<Bytes>,
    /// The undo's own id, if there was anything left to put back.
    pub by: Option<String>,
}

impl Kept {
    fn entry(&self) -> Result<Entry> {
        durable::read_json(&self.folder.join("intent.json"))?
            .ok_or_else(|| failed!("the undo data for {} is incomplete", self.id))
    }

    fn is_of_another(&self, here: &Location) -> bool {
        self.entry().is_ok_and(|entry| entry.intent.proposal.plan.location.common_dir != here.common_dir)
    }
}

impl Workspace {
    /// Newest first.
    fn kept(&self) -> Result<Vec<Kept>> {
        let parse = |name: String| {
            let mut fields = name.split('-').skip(1);
            let (id, time, bytes) =
                (fields.next()?.to_owned(), fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
            Some(Kept { folder: self.path("undo").join(&name), id, time, bytes, undoes: fields.next().map(Into::into) })
        };
        Ok(durable::list(&self.path("undo"))?.into_iter().rev().filter_map(parse).collect())
    }

    /// The change whose id starts with `start`, or else the last one to this repository that still stands and is
    /// no undo. Its isolated cells keep theirs in the same place.
    fn to_undo(&self, here: &Location, start: Option<&str>) -> Result<Kept> {
        let (kept, mut undone) = (self.kept()?, HashSet::new());
        for change in &kept {
            if !undone.contains(&change.id) {
                undone.extend(change.undoes.clone());
            }
        }
        let hint = "`ztac audit log` lists the changes; undo data is kept for a limited time, and up to a limited size";
        let Some(start) = start else {
            let last = kept
                .into_iter()
                .find(|change| change.undoes.is_none() && !undone.contains(&change.id) && !change.is_of_another(here));
            return last.ok_or_else(|| failed!("there is nothing to undo").hint(hint));
        };
        match super::find_by_start(kept, |change| &change.id, start, "changes")? {
            Some(change) if undone.contains(&change.id) => Err(failed!("{} has been undone already", change.id)),
            found => found.ok_or_else(|| failed!("there is no undo data for '{start}'").hint(hint)),
        }
    }
}

impl Session {
    /// Turns the finished journal into undo data, and drops the oldest beyond the limits.
    pub(super) fn keep_for_undo(&self, entry: &Entry) -> Result {
        let (journal, Intent { proposal, event, undoes, .. }) = (self.workspace.journal(), &entry.intent);
        let (plan, limits) = (&proposal.plan, proposal.retention);
        let index = if plan.location.private_index.is_some() { Vec::new() } else { plan.changes.index.clone() };
        if plan.creates
            || plan.changes.push.is_some()
            || (Changes { index, logs: Vec::new(), ..plan.changes.clone() }) == Changes::default()
        {
            return durable::remove_folder(&journal);
        }
        if !proposal.is_undoable() {
            let _ = std::fs::remove_file(journal.join("saved"));
        }
        let bytes: u64 = ["saved", "intent.json"]
            .iter()
            .filter_map(|name| journal.join(name).metadata().ok())
            .map(|meta| meta.len())
            .sum();
        let (now, undone) = (sys::now(), undoes.as_ref().map(|id| format!("-{id}")).unwrap_or_default());
        let name = format!("{:012}-{}-{now}-{bytes}{undone}", entry.record, event.id);
        durable::rename(&journal, &self.workspace.path("undo").join(name))?;
        let mut total = 0;
        for (at, change) in self.workspace.kept()?.into_iter().enumerate() {
            total += change.bytes;
            if at > 0
                && (at >= MAX_KEPT || total > limits.bytes || now - change.time >= i64::from(limits.days) * 86_400)
            {
                durable::remove_folder(&change.folder)?;
            }
        }
        Ok(())
    }
}

impl Broker {
    /// Reverses a change. This is the operator's own act, so it is signed as an approval, not judged.
    pub fn undo(&self, caller: &Caller, here: &Repo, id: Option<&str>) -> Result<Undone> {
        let workspace = Workspace::of(&self.home, &here.location);
        workspace.prepare(&here.location)?;
        let mut session = workspace.session()?;
        session.notice_outside_changes(&here.call, &here.location, caller.mode)?;
        let kept = workspace.to_undo(&here.location, id)?;
        let entry = kept.entry()?;
        if !kept.folder.join("saved").exists() {
            return Err(failed!("{} was too large to save, so it cannot be undone", kept.id)
                .hint("name an earlier change by its id"));
        }
        let (saved, done) = (Spool::load(&kept.folder.join("saved"))?, &entry.intent.proposal.plan);
        let call = Invocation { cwd: Bytes::of_path(done.location.top()), words: Vec::new(), ..here.call.clone() };
        let mut undone = Undone { id: kept.id.clone(), command: entry.intent.event.command.clone(), by: None };
        let planned =
            reverse::plan(&call, done, &saved, Spool::in_folder(&workspace.folder), &format!("ztac undo {}", kept.id))?;
        let Planned::Ready(prepared) = planned else {
            // Someone has put it all back already, so the next undo should go on to the change before.
            return durable::remove_folder(&kept.folder).map(|()| undone);
        };
        let proposal = Proposal {
            cell: caller.cell.clone(),
            mode: caller.mode,
            operation: Operation::new(call),
            plan: prepared.plan,
            verdict: Verdict {
                decision: Decision::Ask,
                rule: "undo".into(),
                reason: "the operator asked for it".into(),
            },
            policy: caller.policy.digest,
            retention: caller.policy.retention,
        };
        let (keys, own_id) = (Keys::of(&self.home), sys::random_id()?);
        let statement = Statement {
            repository: &workspace.id,
            cell: &caller.cell,
            plan: Digest::of(durable::to_json(&proposal)?),
            state: workspace.state_for(&proposal.operation, &proposal.plan)?.digests().digest,
            policy: proposal.policy,
            nonce: &own_id,
            expires: sys::now() + APPROVAL_SECONDS,
        };
        let signature = keys.approver()?.sign(NAMESPACE, statement.text().as_bytes())?;
        let approved = approval::check(&keys, &statement, &signature, sys::now())?;
        let event = Event {
            command: vec!["ztac".into(), "undo".into(), kept.id.as_str().into()],
            state: Some(statement.state),
            approval: Some(approved.approval().clone()),
            ..proposal.event(&own_id, Outcome::Applied)
        };
        let intent = Intent { proposal, event, requested: false, undoes: Some(kept.id) };
        match session.apply(&intent, &(&approved).into(), prepared.spool, prepared.index, |_| Ok(Vec::new()))? {
            Applied::Yes => undone.by = Some(own_id),
            Applied::Moved(_) => {
                return Err(failed!("the repository changed while the undo was planned").hint("run it again"));
            }
        }
        Ok(undone)
    }
}
