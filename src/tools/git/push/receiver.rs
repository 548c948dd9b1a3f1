//! Who drafts the receiving end of a push to a repository on this machine.

use std::fs::File;
use std::path::Path;

use crate::base::{Halt, Result};
use crate::git::Repo;
use crate::git::jobs::{self, Job, ReceiveJob, Refusals};
use crate::git::objects::Incoming;
use crate::git::operation::Operation;
use crate::git::plan::Draft;
use crate::git::receive::Drafter;
use crate::policy::Policy;
use crate::sys::Home;
use crate::tools::git::planning::{InProcess, in_process};
use crate::tools::operators_rights;
use crate::worker::{Line, Workers};

pub struct Receiver<'a> {
    home: &'a Home,
    policy: &'a Policy,
    in_process: Option<&'static InProcess>,
    /// Not the cell's, since it reads a repository that the cell can't.
    workers: Option<Workers>,
    /// It holds the pack, and whatever is large.
    folder: &'a Path,
}

impl<'a> Receiver<'a> {
    pub fn new(home: &'a Home, policy: &'a Policy, operation: &Operation, folder: &'a Path) -> Result<Self> {
        let in_process = in_process(operation);
        let workers = if in_process.is_none() { Some(Workers::new()?) } else { None };
        Ok(Self { home, policy, in_process, workers, folder })
    }

    fn in_worker<T>(&self, repo: &Repo, talk: impl FnOnce(&mut Line) -> Result<T>) -> Result<T> {
        let mut rights = operators_rights::new(self.home, self.policy);
        operators_rights::allow_repository(&mut rights, repo)?;
        rights.allow(self.folder);
        let workers = self.workers.as_ref().ok_or_else(|| fatal!("there is no worker to receive a push"))?;
        workers.run(rights, self.folder, &Halt::default(), talk)
    }
}

impl Drafter for Receiver<'_> {
    fn index(&self, repo: &Repo, pack: &Path) -> Result<Option<Incoming>> {
        if let Some(planners) = self.in_process {
            return (planners.index)(&repo.objects, File::open(pack)?, self.folder);
        }
        let objects = repo.location.objects_path();
        self.in_worker(repo, |line| jobs::index_pack(line, pack, Some(&objects), repo.objects.hash, self.folder))
    }

    fn draft(&self, repo: &Repo, job: ReceiveJob) -> Result<(Refusals, Draft)> {
        match self.in_process {
            Some(planners) => (planners.receive)(job, self.folder),
            None => self.in_worker(repo, |line| jobs::draft(line, &Job::Receive(Box::new(job)), self.folder)),
        }
    }
}
