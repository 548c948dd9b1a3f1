//! The Git tool: a command is planned, assessed, bound to the repository's state, and applied or pushed.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::planning::{self, Origin, Planning};
use super::push::{self, Pushed};
use super::{drivers, pull_requests};
use crate::approval::Authorized;
use crate::audit::{Mode, Outcome};
use crate::base::{Bytes, Digest, Result, locked};
use crate::broker::{
    Answer, Assessment, CallContext, Comparison, Executed, Execution, Intent, Job, LockedStore, Need, RepoStore, Tool,
};
use crate::git::assess::{Basis, untrusted};
use crate::git::index::Index;
use crate::git::objects::Spool;
use crate::git::operation::{Aids, Operation};
use crate::git::plan::{Planned, Proposed};
use crate::git::remote::RemoteRequest;
use crate::git::state::{self, State};
use crate::policy::Policy;
use crate::sys::parallel;
use crate::tools::credentials;
use crate::tools::remotes::place_of;
use crate::tools::repository::outside_changes::{self, PrePlanSnapshot};
use crate::tools::repository::results::{self, PostApplyState};
use crate::tools::repository::{RepoPlan, activity};
use crate::worker::Workers;

pub struct Git;

/// A request stores only the operation.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct GitCall {
    operation: Operation,
    #[serde(skip)]
    origin: Origin,
    #[serde(skip)]
    snapshot: Option<Arc<PrePlanSnapshot>>,
    /// An index that was read while the snapshot was taken. The next planning takes it.
    #[serde(skip)]
    index: Arc<Mutex<Option<Arc<Index>>>>,
}

impl GitCall {
    pub fn new(operation: Operation) -> Self {
        Self { operation, origin: Origin::Submitted, snapshot: None, index: Arc::default() }
    }
}

pub enum GitProposal {
    /// In advisory mode. The planner has had it assessed already.
    FromThisProcess(Planned),
    /// With its objects, and the index if that has been read.
    FromWorker(Planned<Proposed>, Spool, Option<Arc<Index>>),
}

fn need_of(request: RemoteRequest) -> Need {
    // An address that can't be read can't be reached either, and the transfer says so in Git's words.
    Need { peer: request.url().and_then(|url| place_of(url).ok()), what: Box::new(request) }
}

fn read_index(operation: &Operation) -> Option<Arc<Index>> {
    planning::repository(operation).ok()?.index().ok()
}

impl Tool for Git {
    /// Its calls hold what only the broker may say, so they are made by [`super::submit`] alone.
    const NAME: Option<&'static str> = None;
    type Call = GitCall;
    type Proposed = GitProposal;
    type Plan = RepoPlan;

    fn command(&self, call: &GitCall) -> Vec<Bytes> {
        call.operation.command()
    }

    fn plan(&self, job: &Job<'_>, call: &GitCall) -> Result<GitProposal> {
        let Job { store, cell, policy, context } = *job;
        let (operation, location) = (&call.operation, &context.location);
        let hooks_told = activity::read(store, location)?.hooks_told(cell, &operation.call);
        if let Some(planners) = planning::in_process(operation) {
            let aids = Aids { cache: Some(&store.folder), index: locked(&call.index).take(), hooks_told };
            return (planners.plan)(operation, &store.folder, aids).map(GitProposal::FromThisProcess);
        }
        let propose = || Planning { store, cell, policy, operation }.propose(location, call.origin, hooks_told);
        // Assessing and applying need the index too, so a large one is read while the worker plans.
        let (proposal, index) = match operation.is_index_worth_reading_ahead(location) {
            true => parallel::both(propose, || read_index(operation)),
            false => (propose(), None),
        };
        let (planned, spool) = proposal?;
        Ok(GitProposal::FromWorker(planned, spool, index))
    }

    fn assess(&self, job: &Job<'_>, call: &GitCall, proposal: GitProposal) -> Result<Assessment<RepoPlan>> {
        let operation = &call.operation;
        let planned = match proposal {
            GitProposal::FromThisProcess(planned) => planned,
            GitProposal::FromWorker(Planned::Question(question), ..) => Planned::Question(question),
            GitProposal::FromWorker(Planned::Query(query), ..) => Planned::Query(query),
            GitProposal::FromWorker(Planned::Nothing(reply), ..) => Planned::Nothing(reply),
            GitProposal::FromWorker(Planned::Ready(proposed), spool, index) => {
                let mut cached = operation.call.clone();
                cached.cache = Some(job.store.folder.clone());
                let basis = Basis { call: &cached, index, ..operation.basis(&job.context.location) };
                let assess = match (&operation.call.fence, call.origin) {
                    (Some(_), _) => untrusted::assess,
                    (None, Origin::Submitted) => untrusted::assess_landing,
                    (None, Origin::Stored) => untrusted::assess_repetition,
                };
                match assess(&basis, *proposed, Arc::new(spool))? {
                    untrusted::Assessment::Current(planned) => planned,
                    untrusted::Assessment::Outdated => return Ok(Assessment::Outdated),
                }
            }
        };
        match planned {
            Planned::Question(input) => Ok(Assessment::Needs(Need { what: Box::new(input), peer: None })),
            Planned::Query(request) => Ok(Assessment::Needs(need_of(request))),
            Planned::Nothing(reply) => Ok(Assessment::Nothing(reply)),
            Planned::Ready(mut prepared) => {
                pull_requests::assess(operation, &mut prepared)?;
                RepoPlan::assess(job, operation.clone(), *prepared)
            }
        }
    }

    fn bind(&self, store: &RepoStore, RepoPlan { operation, plan, .. }: &RepoPlan) -> Result<State> {
        state::take(&operation.call, &plan.location, &plan.touched_files(), &store.folder)
    }

    fn execute(&self, execution: Execution<'_>, intent: Authorized<Intent<GitCall, RepoPlan>>) -> Result<Executed> {
        let GitCall { operation, snapshot, .. } = intent.proposal.call.clone();
        if intent.proposal.plan.plan.changes.push.is_none() {
            return RepoPlan::apply(execution, intent, operation, snapshot.as_deref());
        }
        let locked = execution.locked.ok_or_else(|| fatal!("a push needs the repository's lock"))?;
        let stale = intent.event.ending(Outcome::Stale, "the remote moved");
        let (spool, requested) = (intent.proposal.plan.spool.clone(), intent.requested);
        let pulls = intent.step(|intent| intent.proposal.call.operation.context.pull_requests.clone());
        let landing = intent.event.clone();
        match push::push(locked, RepoPlan::for_journal(intent, operation)?, execution.policy, spool)? {
            Pushed::Done(reply) => {
                let reply = pull_requests::open_all(locked, execution.policy, pulls, &landing, reply)?;
                Ok(Executed::Done(Answer::Done(reply)))
            }
            Pushed::Moved(moved) if requested => Ok(Executed::Moved(moved)),
            Pushed::Moved(_) => {
                locked.record(stale)?;
                Err(failed!("the remote moved during the push, so nothing was sent").hint("fetch, then push again"))
            }
        }
    }

    fn key(&self, cell: &str, _: &CallContext, call: &GitCall) -> Result<Digest> {
        call.operation.key(cell)
    }

    fn before_planning(
        &self,
        store: &mut LockedStore,
        context: &CallContext,
        mode: Mode,
        call: &mut GitCall,
    ) -> Result {
        let (operation, location) = (&call.operation, &context.location);
        let snapshot = || PrePlanSnapshot::take(&store.store, &operation.call, location);
        // For a worker's plan, the index is read later, while that plans.
        let plans_here = planning::in_process(operation).is_some();
        // The index takes the most memory, and the first thread's heap grows quickest.
        let (index, snapshot) = match plans_here && operation.is_index_worth_reading_ahead(location) {
            true => parallel::both(|| read_index(operation), snapshot),
            false => (None, snapshot()),
        };
        let mut snapshot = snapshot?;
        snapshot.put_on_record(store, location, mode)?;
        call.operation.call.listed_refs = Some(snapshot.listed_refs(location));
        call.snapshot = Some(Arc::new(snapshot));
        *locked(&call.index) = index;
        Ok(())
    }

    fn clock<'a>(&self, call: &'a mut GitCall) -> Option<&'a mut i64> {
        Some(&mut call.operation.call.now)
    }

    fn after_loading(&self, _: &CallContext, call: &GitCall, plan: &mut RepoPlan) {
        plan.operation = call.operation.clone();
    }

    /// It comes before confinement, which puts the key out of reach.
    fn resume(
        &self,
        store: &mut LockedStore,
        context: &CallContext,
        policy: Option<&Policy>,
        mode: Mode,
        GitCall { operation, origin, .. }: &mut GitCall,
    ) -> Result {
        *origin = Origin::Stored;
        if let Some(policy) = policy {
            operation.context.signer = credentials::signer(policy);
            operation.call.drivers = drivers::start(&store.store.home, policy, &context.location, context.origin())?;
        }
        if planning::in_process(operation).is_none() {
            operation.context.workers = Some(Workers::new()?);
        }
        outside_changes::notice(store, &operation.call, &context.location, mode)
    }

    fn resume_from(&self, GitCall { operation: stored, .. }: &mut GitCall, GitCall { operation: retry, .. }: &GitCall) {
        stored.context.workers.clone_from(&retry.context.workers);
        stored.context.signer.clone_from(&retry.context.signer);
        stored.call.drivers.clone_from(&retry.call.drivers);
    }

    fn compare(&self, job: &Job<'_>, retry: &GitCall, left: Value) -> Result<Comparison> {
        let left: PostApplyState = serde_json::from_value(left)?;
        Ok(match left.compare(job.store, &retry.operation, &job.context.location)? {
            results::Comparison::Same => Comparison::Same,
            results::Comparison::Different => Comparison::Different,
            results::Comparison::Needs(request) => Comparison::Needs(need_of(request)),
        })
    }
}
