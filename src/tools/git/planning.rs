//! Gives a worker its Git jobs. A cell's may read what the cell itself can of its repository.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::base::Result;
use crate::broker::RepoStore;
use crate::broker::confinement::ZONES;
use crate::git::fence::Fence;
use crate::git::jobs::{ReceiveJob, Refusals};
use crate::git::objects::{HashKind, Incoming, Objects, Spool};
use crate::git::operation::{Aids, Operation};
use crate::git::plan::{Draft, Planned, Proposed};
use crate::git::repo::Location;
use crate::git::{Repo, jobs};
use crate::policy::Policy;
use crate::tools::{credentials, incoming, operators_rights};
use crate::worker::{Rights, Workers};

static IN_PROCESS: OnceLock<InProcess> = OnceLock::new();

/// The planners, for a program that runs them itself. Any other has no way to one but a worker.
pub struct InProcess {
    pub open: fn(&Operation) -> Result<Repo>,
    pub plan: fn(&Operation, &Path, Aids<'_>) -> Result<Planned>,
    pub index: fn(&Objects, File, &Path) -> Result<Option<Incoming>>,
    pub receive: fn(ReceiveJob, &Path) -> Result<(Refusals, Draft)>,
}

pub fn install(planners: InProcess) {
    let _ = IN_PROCESS.set(planners);
}

/// `None` if a worker has to plan the operation, as it does every cell's.
pub(super) fn in_process(operation: &Operation) -> Option<&'static InProcess> {
    IN_PROCESS.get().filter(|_| operation.call.fence.is_none())
}

/// How a command has come to this process.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Origin {
    #[default]
    Submitted,
    /// From a stale request. A new plan for it counts only if it makes the very same changes.
    Stored,
}

/// Who a command is planned for, and where.
pub struct Planning<'a> {
    pub store: &'a RepoStore,
    pub cell: &'a str,
    pub policy: &'a Policy,
    pub operation: &'a Operation,
}

/// Where the repository is that an operation is about. For a cell, no word of the command has a say in that.
pub fn locate(operation: &Operation) -> Result<Location> {
    match &operation.call.fence {
        Some(fence) => Ok(operation.context.submodule.as_ref().unwrap_or(&fence.location).clone()),
        None => Ok(repository(operation)?.location),
    }
}

/// The repository that an operation is about, which need not exist yet.
pub fn repository(operation: &Operation) -> Result<Repo> {
    let call = &operation.call;
    if let Some(planners) = in_process(operation) {
        return (planners.open)(operation);
    }
    match &operation.context.submodule {
        None => Repo::discover(call)?.ok_or_else(Repo::missing),
        Some(inner) if inner.git_dir.path().exists() => Repo::open(call, inner.clone()),
        Some(inner) => Repo::unmade(call, inner.clone(), HashKind::Sha1),
    }
}

impl Planning<'_> {
    fn workers(&self) -> Result<&Workers> {
        let workers = self.operation.context.workers.as_ref();
        workers.ok_or_else(|| fatal!("there is no worker to plan a cell's command").hint("run the command again"))
    }

    /// What the cell itself can read of its repository.
    fn cells_rights(&self, fence: &Fence) -> Rights {
        let hidden = fence.bounds.hidden.iter().map(|path| path.path().to_owned());
        let secrets = credentials::secret_paths(self.policy, &self.store.home).into_iter().chain(hidden);
        let mut rights = Rights::new(self.cell, secrets);
        rights.allow(fence.outer_top());
        rights.allow(fence.location.common_dir.path());
        for folder in &fence.git_folders {
            rights.allow(folder.path());
        }
        for zones in ZONES {
            rights.allow(zones.as_ref());
        }
        rights
    }

    /// For a command of `ztac`'s own: the repository, and for a landing, those of the cells.
    fn operators_rights(&self, location: &Location) -> Result<Rights> {
        let call = &self.operation.call;
        let mut rights = operators_rights::new(&self.store.home, self.policy);
        operators_rights::allow_repository(&mut rights, &Repo::open(call, location.clone())?)?;
        for word in call.words.iter().filter(|word| self.operation.is_landing() && word.starts_with(b"/")) {
            if let Some(cells) = Location::at_git_dir(word.path())? {
                operators_rights::allow_repository(&mut rights, &Repo::open(call, cells)?)?;
            }
        }
        Ok(rights)
    }

    /// Besides the packs that were fetched for the command.
    fn rights(&self, location: &Location, origin: Origin) -> Result<Rights> {
        match &self.operation.call.fence {
            Some(fence) => Ok(self.cells_rights(fence)),
            None if origin == Origin::Submitted || self.operation.is_landing() => self.operators_rights(location),
            // A command from outside any cell can name any file.
            None => {
                let mut rights = operators_rights::new(&self.store.home, self.policy);
                rights.allow_all_files();
                rights.allow(location.top());
                rights.allow(location.common_dir.path());
                Ok(rights)
            }
        }
    }

    /// The repository in which a cell's `submodule update` has work to do next.
    pub fn locate_submodule(&self, fence: &Fence) -> Result<Location> {
        let (operation, folder) = (self.operation, incoming::folder(self.store)?);
        let locate = |line: &mut _| jobs::locate(line, operation);
        let location = self.workers()?.run(self.cells_rights(fence), &folder, &operation.context.halt, locate)?;
        fence.check_submodule(&location).map(|()| location)
    }

    /// Has a worker plan for the repository at `location`. Gives the proposal's objects too, each of them hashed.
    pub fn propose(
        &self,
        location: &Location,
        origin: Origin,
        hooks_told: Vec<String>,
    ) -> Result<(Planned<Proposed>, Spool)> {
        let (operation, incoming) = (self.operation, incoming::folder(self.store)?);
        let talk = |line: &mut _| jobs::propose(line, operation, location, hooks_told, &self.store.folder);
        let mut rights = self.rights(location, origin)?;
        for folder in operation.packs().iter().filter_map(|pack| pack.parent()) {
            rights.allow(folder);
        }
        self.workers()?.run(rights, &incoming, &operation.context.halt, talk)
    }

    /// Checks and indexes the download at `pack` in `folder`, completing a thin one from `repo`.
    pub fn index_pack(&self, repo: &Repo, pack: &Path, hash: HashKind, folder: &Path) -> Result<Option<Incoming>> {
        if let Some(planners) = in_process(self.operation) {
            let mut objects = repo.objects.clone();
            objects.hash = hash;
            return (planners.index)(&objects, File::open(pack)?, folder);
        }
        let objects: Option<PathBuf> = repo.exists().then(|| repo.location.common_dir.path().join("objects"));
        let mut rights = Rights::new(self.cell, credentials::secret_paths(self.policy, &self.store.home));
        match &self.operation.call.fence {
            Some(fence) => fence.git_folders.iter().for_each(|folder| rights.allow(folder.path())),
            None => {
                rights = operators_rights::new(&self.store.home, self.policy);
                operators_rights::allow_repository(&mut rights, repo)?;
            }
        }
        for place in objects.as_deref().into_iter().chain([pack]) {
            rights.allow(place);
        }
        // What is in the pack counts as the remote's word, so no worker that has seen the cell's input has a hand in it.
        let talk = |line: &mut _| jobs::index_pack(line, pack, objects.as_deref(), hash, folder);
        self.workers()?.run_once(rights, folder, &self.operation.context.halt, talk)
    }
}
