//! Does a Git job in the worker. What needs a key or a program, it asks the broker for.

use std::fs::File;
use std::io;
use std::path::Path;

use serde::Serialize;

use super::receive;
use crate::base::{Bytes, Result};
use crate::git::external::{DriverCall, DriverOutput, ExternalDrivers, RunsDrivers};
use crate::git::jobs::{Job, PlanJob, Said};
use crate::git::objects::Objects;
use crate::git::operation::Aids;
use crate::git::plan::{Draft, Planned};
use crate::git::planner::reverse;
use crate::git::remote::{hash_kind, pack};
use crate::git::repo::Location;
use crate::git::signer::Signer;
use crate::worker::inside;

/// The policy's drivers, which the broker runs.
struct BrokersDrivers(Vec<Bytes>);

/// `enabled` are the settings that the policy has a command for.
pub fn brokers_drivers(enabled: Vec<Bytes>) -> ExternalDrivers {
    ExternalDrivers::new(BrokersDrivers(enabled))
}

impl RunsDrivers for BrokersDrivers {
    fn enabled(&self) -> Result<&[Bytes]> {
        Ok(&self.0)
    }

    fn run(&self, call: DriverCall) -> Result<DriverOutput> {
        inside::ask(&Said::<()>::Drive(Box::new(call)))
    }
}

/// It fails only if the broker can't be answered.
pub fn serve(job: Job, scratch: &Path) -> Result {
    match job {
        Job::Locate(operation) => {
            let located: Said<Location> = operation.open().map_or_else(Said::Failed, |repo| Said::Done(repo.location));
            inside::send(&located)
        }
        Job::Plan(job) => match propose(*job, scratch) {
            Ok((ready @ Planned::Ready(_), spool)) => inside::send_with(&Said::Done(ready), |out| spool.send(out)),
            Ok((other, _)) => inside::send(&Said::Done(other)),
            Err(error) => inside::send(&Said::<()>::Failed(error)),
        },
        Job::Undo(job) => send_drafts(reverse::plan(&job, scratch).map(|draft| ((), vec![draft]))),
        Job::Receive(job) => send_drafts(receive(*job, scratch).map(|(refusals, draft)| (refusals, vec![draft]))),
        Job::Index { pack, objects, sha256 } => match index(pack.path(), objects, sha256, scratch) {
            Ok(Some(files)) => {
                let lengths: Result<_> = Ok(Some([files[0].metadata()?.len(), files[1].metadata()?.len()]));
                inside::send_with(&lengths, |out| {
                    Ok(files.iter().try_for_each(|mut file| io::copy(&mut file, out).map(drop))?)
                })
            }
            other => inside::send(&other.map(|_| None::<()>)),
        },
    }
}

/// Ends a job whose broker waits in [`crate::git::jobs::drafts`].
pub fn send_drafts<T: Serialize>(outcome: Result<(T, Vec<Draft>)>) -> Result {
    let (value, drafts) = match outcome {
        Ok(done) => done,
        Err(error) => return inside::send(&Said::<()>::Failed(error)),
    };
    let proposals: Vec<_> = drafts.iter().map(|(planned, _)| planned).collect();
    let mut ready = drafts.iter().filter(|(planned, _)| matches!(planned, Planned::Ready(_)));
    inside::send_with(&Said::Done((value, proposals)), |out| ready.try_for_each(|(_, spool)| spool.send(out)))
}

fn propose(job: PlanJob, scratch: &Path) -> Result<Draft> {
    let PlanJob { mut operation, location, failures, signer, drivers, hooks_told } = job;
    let ask_to_sign = |payload: &[u8]| inside::ask(&Said::<()>::Sign(payload.into()));
    operation.context.failures = failures;
    operation.context.signer = signer.map(|outline| Signer::elsewhere(outline, ask_to_sign));
    operation.call.drivers = brokers_drivers(drivers);
    let (mut planner, verb, outcome) =
        operation.draft(scratch, Aids { cache: Some(scratch), index: None, hooks_told })?;
    if planner.repo.location != location {
        return Err(fatal!("the submodules changed meanwhile").hint("run the command again"));
    }
    Ok((planner.propose(verb, outcome)?, planner.repo.objects.spool.clone()))
}

/// Gives the pack and its index.
fn index(download: &Path, objects: Option<Bytes>, sha256: bool, scratch: &Path) -> Result<Option<[File; 2]>> {
    let objects = Objects::open(objects.as_ref().map(Bytes::path), hash_kind(sha256))?;
    let Some(incoming) = pack::receive(&objects, File::open(download)?, scratch)? else { return Ok(None) };
    let [pack, index] = incoming.files();
    Ok(Some([File::open(pack)?, File::open(index)?]))
}
