//! Takes a Git command through the broker, and sees to what its planning needs: remotes' answers and checks.

use tempfile::TempDir;

use super::contact::{self, Clearance};
use super::tool::{Git, GitCall};
use super::{checks, drivers, planning};
use crate::audit::Mode;
use crate::base::Result;
use crate::broker::{self, Answer, Call, CallContext, Caller, RepoStore, Unchecked};
use crate::git::operation::{GitContext, Operation};
use crate::git::plan::ClientInput;
use crate::git::remote::RemoteRequest;
use crate::tools::remotes::{Direct, Transport};
use crate::tools::response::Response;
use crate::tools::{credentials, incoming};
use crate::worker::Workers;

const MAX_QUERIES: usize = 200;

/// For a caller that no cell confines.
pub fn submit_unconfined(caller: &Caller, operation: &Operation) -> Result<Response> {
    let GitContext { title, pull_requests, .. } = &operation.context;
    let context = GitContext { title: title.clone(), pull_requests: pull_requests.clone(), ..GitContext::default() };
    let mut operation = operation.submission().within(None, context);
    if planning::in_process(&operation).is_none() {
        operation.context.workers = Some(Workers::new()?);
    }
    submit(caller, operation, &Direct { policy: &caller.policy, cell: None })
}

/// Remotes are reached by `transport`, with no lock held.
pub fn submit(caller: &Caller, mut operation: Operation, transport: &dyn Transport) -> Result<Response> {
    let mut context = CallContext::new(planning::locate(&operation)?, operation.call.fence.clone());
    context.halt = operation.context.halt.clone();
    operation.context.signer = credentials::signer(&caller.policy);
    if !caller.policy.drivers.is_empty() {
        let own = context.fence.as_ref().map_or(&context.location, |fence| &fence.location);
        operation.call.drivers = drivers::start(&caller.home, &caller.policy, own, context.origin())?;
    }
    if caller.mode == Mode::Enforced {
        operation.context.hooks = caller.policy.hooks.enabled();
    }
    let mut packs: Option<TempDir> = None;
    while operation.context.remote.len() + operation.context.failures.len() < MAX_QUERIES {
        let call = Call::new(&Git, GitCall::new(operation.clone()), context.clone());
        let need = match broker::submit(caller, call)? {
            Answer::Needs(need) => need,
            answer => {
                // A request keeps its packs until it has ended.
                if let (Answer::Waiting(_), Some(folder)) = (&answer, packs) {
                    let _ = folder.keep();
                }
                return answer.try_into();
            }
        };
        if let Some(unchecked) = need.downcast_ref::<Unchecked>() {
            context.checked = Some(checks::run(caller, unchecked)?);
        } else if let Some(input) = need.downcast_ref::<ClientInput>() {
            return Ok(Response::Question(input.clone()));
        } else if let Ok(request) = need.downcast::<RemoteRequest>() {
            let folder = match &mut packs {
                Some(folder) => folder,
                None => packs.insert(incoming::for_packs(&RepoStore::of(&caller.home, &context.location))?),
            };
            let clearance = contact::consult(caller, &mut operation, *request, transport, folder.path())?;
            if let Clearance::Barred(verdict) = clearance {
                return Err(contact::refusal(&verdict));
            }
        } else {
            return Err(fatal!("the planner needs something that nobody can give it"));
        }
    }
    Err(fatal!("the command needs more than {MAX_QUERIES} exchanges with remotes").hint("name fewer remotes"))
}
