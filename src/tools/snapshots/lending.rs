//! Lends a run's history to a worker, which may then read its snapshots, its repositories, and their logs and undo data.

use std::fs::File;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::content::{self, ContentStore};
use super::history::History;
use super::runs::{self, Run};
use super::stored::{RunRecord, Snapshot};
use crate::base::{Bytes, Halt, Result};
use crate::broker::RepoStore;
use crate::broker::places::LABEL;
use crate::git::Invocation;
use crate::git::external::ExternalDrivers;
use crate::git::planning::brokers_drivers;
use crate::policy::Policy;
use crate::sys::Home;
use crate::tools::repository::kept;
use crate::tools::{incoming, operators_rights};
use crate::worker::{Line, Rights, Workers};

/// A history, in the form that a worker is sent.
#[derive(Serialize, Deserialize)]
pub struct LentHistory {
    home: Bytes,
    store: String,
    cell: String,
    number: u32,
    record: RunRecord,
    /// Each with its number.
    snapshots: Vec<(u32, Snapshot)>,
    last: (u32, Snapshot),
    call: Invocation,
    /// The settings that the policy has a command for.
    drivers: Vec<Bytes>,
}

impl History {
    pub fn lent(&self) -> Result<LentHistory> {
        let Run { store, cell, number, record, .. } = self.run.clone();
        let numbered = |snapshot: &Snapshot| (snapshot.number, snapshot.clone());
        Ok(LentHistory {
            home: Bytes::of_path(store.home.path()),
            store: store.id,
            cell,
            number,
            record,
            snapshots: self.snapshots.iter().map(numbered).collect(),
            last: numbered(&self.last),
            call: self.call.clone(),
            drivers: self.call.drivers.enabled()?.to_vec(),
        })
    }

    /// What a worker needs in order to read it.
    pub fn rights(&self, policy: &Policy) -> Result<Rights> {
        let home = &self.run.store.home;
        let mut rights = operators_rights::new(home, policy);
        rights.allow(&self.run.store.path(content::FOLDER));
        for watched in &self.run.record.repositories {
            if let Some(repo) = super::capture::open(home, &self.call, &watched.location)? {
                operators_rights::allow_repository(&mut rights, &repo)?;
            }
            let store = RepoStore::of(home, &watched.location);
            rights.allow(&store.log().path());
            rights.allow(&store.path(kept::FOLDER));
        }
        // By their labels it finds each repository's store.
        for store in RepoStore::all(home)? {
            rights.allow_names(store.folder.parent().unwrap_or(&store.folder));
            rights.allow(&store.path(LABEL));
        }
        Ok(rights)
    }

    /// `talk` is given the drivers that the worker may ask for. This process goes on keeping the content from a sweep.
    pub fn in_worker<T>(
        &self,
        rights: Rights,
        talk: impl FnOnce(&mut Line, &ExternalDrivers) -> Result<T>,
    ) -> Result<T> {
        let folder = incoming::folder(&self.run.store)?;
        Workers::new()?.run_once(rights, &folder, &Halt::default(), |line| talk(line, &self.call.drivers))
    }
}

impl LentHistory {
    /// In the worker.
    pub fn open(self, scratch: &Path) -> Result<History> {
        let store = RepoStore::named(&Home::at(self.home.path().to_owned()), self.store);
        let numbered = |(number, snapshot)| Snapshot { number, ..snapshot };
        let folder = runs::folder_of(&store, &self.cell, self.number);
        Ok(History {
            content: ContentStore::under(File::open(store.path(content::FOLDER))?, &store),
            run: Run { store, cell: self.cell, number: self.number, folder, record: self.record },
            snapshots: self.snapshots.into_iter().map(numbered).collect(),
            last: numbered(self.last),
            call: Invocation { drivers: brokers_drivers(self.drivers), ..self.call },
            scratch: scratch.to_owned(),
        })
    }
}
