//! The caller's side: make a call, and wait for its request.

use super::assess::{self, record_denial};
use super::call::{self, AnyIntent, Call};
use super::caller::{Caller, policy_for};
use super::confinement::{allowed_paths, confined};
use super::decide::{Case, Decided, decide};
use super::names::is_store_id;
use super::outcomes::{self, RequestOutcome, Ticket};
use super::plan::Way;
use super::store::{LockedStore, RepoStore};
use super::taint::Taint;
use super::tool::{Answer, Assessment, Executed, Execution};
use super::{notify, permits, request, retry};
use crate::approval::Authorized;
use crate::base::{Bytes, Error, Result, status};
use crate::model::Location;
use crate::sys::{Home, durable};

/// How often to plan when the repository changes meanwhile.
const ATTEMPTS: usize = 5;

/// How the work under the lock, and in confinement, has ended.
enum Step {
    Answer(Answer),
    /// An external plan or a disclosure may go ahead. It needs more than confinement allows.
    Execute(Box<Authorized<AnyIntent>>),
}

/// Takes a call as far as it can go: to its result, to a request for a person, or to something that its tool needs.
pub fn submit(caller: &Caller, mut call: Call) -> Result<Answer> {
    let store = RepoStore::of(&caller.home, &call.context.location);
    // Both may reach further than a cell's call may: to the keys, or to another worktree.
    store.prepare(&call.context.location)?;
    store.recover()?;
    let folders = call.input.folders(caller, &call.context);
    let step = match &mut call.context.fence {
        None => step(&store, caller, &mut call)?,
        Some(fence) => {
            durable::make_folder(&Taint::folder(&caller.home))?;
            fence.roots = folders.write.iter().map(|root| Bytes::of_path(root)).collect();
            let mut allowed = allowed_paths(&store, fence, &caller.policy);
            allowed.read.extend(folders.read);
            confined(&allowed, || step(&store, caller, &mut call))?
        }
    };
    let answer = match step {
        Step::Answer(answer) => answer,
        Step::Execute(intent) => execute_unconfined(&store, caller, &call, *intent)?,
    };
    if let Answer::Waiting(ticket) = &answer {
        notify::announce(&store, &ticket.id, &caller.policy);
    }
    Ok(answer)
}

fn kept_changing() -> Error {
    fatal!("the repository kept changing while the command was planned")
        .hint("run it again once other writers have finished")
}

/// All that can be done with the repository and the state folder alone.
fn step(store: &RepoStore, caller: &Caller, call: &mut Call) -> Result<Step> {
    let mut locked = store.open()?;
    call.context.halt.check()?;
    call.input.before_planning(&mut locked, &call.context, caller.mode)?;
    let policy = &match call.context.is_gateways_own {
        true => caller.policy.clone(),
        false => policy_for(&caller.policy, call.context.origin())?,
    };
    let permit = permits::take(&locked, &caller.cell, call)?;
    let permit = permit.as_ref();
    if let Some(answer) = retry::rejoin(&mut locked, caller, policy, call)? {
        return Ok(Step::Answer(answer));
    }
    if let Some(step) = attempt(&mut locked, &Case { caller, policy, call, permit })? {
        return Ok(step);
    }
    let location = call.context.location.clone();
    for _ in 1..ATTEMPTS {
        // Something else is at work, and if it is quicker it would win every time.
        let step = locked.holding_others_off(&location, |locked| {
            call.input.before_planning(locked, &call.context, caller.mode)?;
            attempt(locked, &Case { caller, policy, call, permit })
        })?;
        if let Some(step) = step {
            return Ok(step);
        }
    }
    Err(kept_changing())
}

/// `None` if the repository moved, and the call must be planned again.
fn attempt(locked: &mut LockedStore, case: &Case<'_>) -> Result<Option<Step>> {
    let Case { caller, policy, call, .. } = *case;
    let (plan, effects) = match assess::plan_on_record(locked, caller, policy, call)? {
        Assessment::Ready(plan, effects) => (plan, effects),
        Assessment::Nothing(reply) => return Ok(Some(Step::Answer(Answer::Done(reply)))),
        Assessment::Needs(need) => return Ok(Some(Step::Answer(Answer::Needs(need.what)))),
        Assessment::Outdated => return Ok(None),
    };
    let intent = match decide(locked, case, plan, &effects)? {
        Decided::Authorized(intent) => intent,
        Decided::Answer(answer) => return Ok(Some(Step::Answer(answer))),
        Decided::Moved => return Ok(None),
    };
    let halt = &call.context.halt;
    match intent.proposal.plan.way() {
        Way::Reversible => {
            let execution = Execution { home: &caller.home, policy, locked: Some(locked), moved: None };
            match halt.unless_ended(|| call::execute(execution, *intent))? {
                Executed::Done(answer) => Ok(Some(Step::Answer(answer))),
                Executed::Moved(_) => Ok(None),
            }
        }
        Way::External => Ok(Some(Step::Execute(intent))),
        Way::Disclosure(_) => {
            halt.unless_ended(|| permits::record_disclosure(locked, &intent, policy, &effects))?;
            Ok(Some(Step::Execute(intent)))
        }
    }
}

fn execute_unconfined(
    store: &RepoStore,
    caller: &Caller,
    call: &Call,
    intent: Authorized<AnyIntent>,
) -> Result<Answer> {
    let execution = Execution { home: &caller.home, policy: &caller.policy, locked: None, moved: None };
    let executed = if intent.proposal.plan.way() == Way::External {
        let mut locked = store.open()?;
        call.context
            .halt
            .unless_ended(|| call::execute(Execution { locked: Some(&mut locked), ..execution }, intent))?
    } else {
        let on_record = |error| record_refusal(caller, &call.context.location, call.command(), error);
        call::execute(execution, intent).map_err(on_record)?
    };
    match executed {
        Executed::Done(answer) => Ok(answer),
        Executed::Moved(_) => Err(kept_changing()),
    }
}

/// Puts a denial that came after the policy's verdict on record. Gives the error to pass on.
pub fn record_refusal(caller: &Caller, location: &Location, command: Vec<Bytes>, error: Error) -> Error {
    if error.status() != status::DENIED {
        return error;
    }
    let locked = RepoStore::of(&caller.home, location).open();
    let recorded =
        locked.and_then(|mut locked| record_denial(&mut locked, caller, command, "network", &error.to_string()));
    recorded.err().unwrap_or(error)
}

/// The ticket for a request of `cell`'s, by its id or the start of it. Another cell's is not there.
pub fn ticket(home: &Home, cell: &str, start: &str) -> Result<Ticket> {
    let none = || failed!("this cell has no request '{start}'").hint("give the id that the command printed");
    let (store, id) = outcomes::find(home, start).map_err(|_| none())?;
    let waiting = request::read(&store, &id)?.map(|request| request.proposal.cell);
    let owner = waiting.or(outcomes::read(&store, &id)?.map(|ended| ended.cell));
    if owner.as_deref() != Some(cell) {
        return Err(none());
    }
    Ok(Ticket { repository: store.id, id, failures: String::new() })
}

/// What has become of a request of `cell`'s. A result that is handed over counts as claimed.
pub fn poll(home: &Home, cell: &str, ticket: &Ticket) -> Result<Answer> {
    if !is_store_id(&ticket.repository) || !is_store_id(&ticket.id) {
        return Err(failed!("there is no such request"));
    }
    let store = RepoStore::named(home, ticket.repository.clone());
    match outcomes::read(&store, &ticket.id)?.filter(|ended| ended.cell == cell) {
        None => Ok(Answer::Waiting(ticket.clone())),
        Some(RequestOutcome { successor: Some(id), .. }) => Ok(Answer::Waiting(Ticket { id, ..ticket.clone() })),
        Some(RequestOutcome { permit: Some(_), .. }) => Ok(Answer::Approved),
        Some(ended) => {
            let _lock = store.lock()?;
            outcomes::claim(&store, ended.key, &ticket.id)?;
            // Whoever held the lock may have added to the reply.
            Ok(Answer::Done(outcomes::read(&store, &ticket.id)?.unwrap_or(ended).reply))
        }
    }
}
