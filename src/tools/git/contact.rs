//! Judges and records each use of a remote, before any of the operator's credentials is sent to it.

use std::path::Path;

use super::planning::{self, Planning};
use crate::audit::{Event, Outcome};
use crate::base::{Bytes, Error, Halt, Result};
use crate::broker::{Caller, RepoStore, policy_for};
use crate::git::assess::Trust;
use crate::git::operation::Operation;
use crate::git::remote::lfs::{Order, Server};
use crate::git::remote::{RemoteRequest, Service, display_url};
use crate::git::{Repo, remotes};
use crate::policy::{RemoteUse, Verdict};
use crate::sys;
use crate::tools::remotes::Transport;

/// One command's use of one remote.
pub struct Contact {
    pub url: Bytes,
    /// The address that rules know it by. For an LFS server that a repository ships, that of its remote.
    pub known_as: Bytes,
    pub purpose: RemoteUse,
    pub command: Vec<Bytes>,
}

#[must_use]
pub enum Clearance {
    Cleared,
    /// The remote was not contacted.
    Barred(Verdict),
}

impl Contact {
    /// `None` if answering `query` reaches no remote.
    fn for_query(operation: &Operation, query: &RemoteRequest) -> Option<Self> {
        let url = query.url()?;
        let (known_as, purpose) = match query {
            // An order for nothing only asks whether the caller may use the server.
            RemoteRequest::Lfs(order) if order.objects.is_empty() => return None,
            RemoteRequest::Lfs(Order { server: Server::Shipped { remote, .. }, .. }) => (remote, RemoteUse::Fetch),
            RemoteRequest::Refs { service: Service::Push, .. } => (url, RemoteUse::Push),
            _ if operation.call.only_lists_refs() => (url, RemoteUse::List),
            _ => (url, RemoteUse::Fetch),
        };
        Some(Self { url: url.clone(), known_as: known_as.clone(), purpose, command: operation.command() })
    }
}

pub fn refusal(verdict: &Verdict) -> Error {
    Error::denied(format!("denied by the policy's rule '{}': {}", verdict.rule, verdict.reason))
        .hint("nothing was changed, and the remote was not contacted; only the operator can change the policy")
}

/// Adds the answer to a planner's query to `operation`, or why there is none. Packs are indexed in `folder`.
pub fn consult(
    caller: &Caller,
    operation: &mut Operation,
    query: RemoteRequest,
    reach: &dyn Transport,
    folder: &Path,
) -> Result<Clearance> {
    let repo = planning::repository(operation)?;
    let url = query.url().cloned();
    let admitted = url.as_ref().map_or(Ok(()), |url| reach.admits(url));
    if let RemoteRequest::Signature { key, payload, .. } = &query {
        let signer = operation.context.signer.as_ref();
        signer.ok_or_else(|| fatal!("signing is not set up"))?.check_for_agent(key, payload)?;
    }
    let is_new = |contact: &Contact| operation.context.trust.iter().all(|(cleared, _)| *cleared != contact.url);
    if let Some(contact) = Contact::for_query(operation, &query).filter(is_new).filter(|_| admitted.is_ok()) {
        if let barred @ Clearance::Barred(_) = clear(caller, &repo, &contact, &operation.context.halt)? {
            return Ok(barred);
        }
        operation.context.trust.push((contact.url.clone(), Trust::in_remote(&repo, &contact.url)));
    }
    let store = RepoStore::of(&caller.home, &repo.location);
    let planning = Planning { store: &store, cell: &caller.cell, policy: &caller.policy, operation };
    let index = |pack: &Path, hash| planning.index_pack(&repo, pack, hash, folder);
    // The planner reports a remote that the caller may not use, as it does one that doesn't answer.
    match admitted.and_then(|()| reach.answer(query, &repo, folder, &index)) {
        Ok(answer) => operation.context.remote.push(answer),
        Err(failure) => operation.context.failures.push((url, failure)),
    }
    Ok(Clearance::Cleared)
}

/// Bars a remote from which the policy would let nothing through. Either way, it is on record afterwards.
pub fn clear(caller: &Caller, repo: &Repo, contact: &Contact, halt: &Halt) -> Result<Clearance> {
    let policy = policy_for(&caller.policy, repo.call.governed_by(&repo.location))?;
    let names = remotes::remote_names(repo, &contact.known_as);
    let bar = names.iter().find_map(|name| policy.bar(&caller.cell, name, contact.purpose));
    let shown = display_url(&contact.url);
    let event = Event {
        command: contact.command.clone(),
        policy: Some(policy.digest),
        remote: Some(shown.clone().into()),
        ..Event::new(sys::random_id()?, &caller.cell, caller.mode, Outcome::Contacted)
    };
    let store = RepoStore::of(&caller.home, &repo.location);
    store.prepare(&repo.location)?;
    let mut locked = store.open()?;
    if let Some(verdict) = bar {
        let event = Event { decision: Some(verdict.decision), rule: Some(verdict.rule.clone()), ..event };
        locked.record(event.ending(Outcome::Denied, &verdict.reason))?;
        return Ok(Clearance::Barred(verdict));
    }
    let doing = match contact.purpose {
        RemoteUse::List => "lists the refs of",
        RemoteUse::Fetch => "fetches from",
        RemoteUse::Push => "prepares a push to",
    };
    halt.unless_ended(|| locked.record(event.ending(Outcome::Contacted, format!("it {doing} {shown}"))))?;
    Ok(Clearance::Cleared)
}
