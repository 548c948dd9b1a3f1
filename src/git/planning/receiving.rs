//! Drafts the other side of a push to a repository on this machine.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::base::{Bytes, Result};
use crate::git::jobs::{ReceiveJob, Refusals};
use crate::git::objects::Spool;
use crate::git::plan::{Draft, Id};
use crate::git::planner::Planner;
use crate::git::{ObjectId, Repo};

/// Large objects wait in `scratch`.
pub fn receive(job: ReceiveJob, scratch: &Path) -> Result<(Refusals, Draft)> {
    let mut repo = Repo::open(&job.call, job.location)?;
    repo.objects.spool = Arc::new(Spool::in_folder(scratch));
    let mut planner = Planner::new(repo, Vec::new());
    let tips: Vec<ObjectId> = job.updates.iter().filter_map(|(update, _)| Some(update.new?.0)).collect();
    planner.take_pack(job.pack.as_ref(), Some(tips.as_slice()).filter(|_| !job.is_whole))?;
    let mark = planner.mark()?;
    let mut refused: BTreeMap<Bytes, Bytes> = BTreeMap::new();
    for (update, objection) in &job.updates {
        let refusal = objection.clone().or_else(|| {
            let outcome = match update.new {
                Some(Id(new)) => planner.update_ref(&update.name, new, b"push"),
                None => planner.delete_ref(&update.name),
            };
            outcome.err().map(|error| error.to_string().into())
        });
        refused.extend(refusal.map(|why| (update.name.clone(), why)));
    }
    if job.is_atomic && !refused.is_empty() {
        planner.rewind(mark);
        for (update, _) in &job.updates {
            refused.entry(update.name.clone()).or_insert("atomic push failure".into());
        }
    }
    let planned = planner.propose("receive-pack", Ok(()))?;
    Ok((refused.into_iter().collect(), (planned, planner.repo.objects.spool.clone())))
}
