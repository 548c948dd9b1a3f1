//! Has the shell guard's parsers read a line, in this process or in a worker.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::bytes::of_path;
use crate::base::{Bytes, Halt, Result};
use crate::broker::RepoStore;
use crate::cell::Launch;
use crate::git::objects::Kind;
use crate::git::repo::Location;
use crate::git::{Invocation, Repo};
use crate::shell_guard::{self, Finding, Surroundings};
use crate::tools::credentials::secret_paths;
use crate::tools::incoming;
use crate::worker::{Line, Rights, Workers};

fn is_committed(worktree: &Path, file: &Path) -> bool {
    let compare = || -> Result<bool> {
        let call = Invocation { cwd: Bytes::of_path(worktree), ..Invocation::from_process()? };
        let (Some(repo), Ok(path)) = (Repo::discover(&call)?, file.strip_prefix(worktree)) else { return Ok(false) };
        let Some(head) = repo.head()?.id else { return Ok(false) };
        let Some((_, blob)) = repo.objects.lookup(repo.commit(head)?.tree, of_path(path))? else { return Ok(false) };
        let content = shell_guard::read_start(&file.to_string_lossy(), shell_guard::MAX_BYTES + 1);
        let Some(content) = content.filter(|content| content.len() <= shell_guard::MAX_BYTES) else { return Ok(false) };
        Ok(repo.objects.id_of(Kind::Blob, &content)? == blob)
    };
    // A file that can't be compared stays a secret.
    compare().unwrap_or(false)
}

/// A shell line and where it would run, in the form that a worker is sent.
#[derive(Serialize, Deserialize)]
pub struct ShellJob {
    line: Bytes,
    cwd: Bytes,
    location: Option<Location>,
    gateway: Vec<Bytes>,
    environment: BTreeMap<String, String>,
}

impl ShellJob {
    pub fn new(line: &[u8], cwd: &Path, location: Option<&Location>, gateway: &[PathBuf]) -> Self {
        let lossy = |text: OsString| text.to_string_lossy().into_owned();
        Self {
            line: line.into(),
            cwd: Bytes::of_path(cwd),
            location: location.cloned(),
            gateway: gateway.iter().map(|path| Bytes::of_path(path)).collect(),
            environment: std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect(),
        }
    }

    /// Runs the parsers in this process.
    pub fn analyse(&self) -> Vec<Finding> {
        let location = self.location.as_ref();
        let around = Surroundings {
            cwd: self.cwd.path().to_owned(),
            worktree: location.and_then(|location| Some(location.work_dir.as_ref()?.path().to_owned())),
            git_folders: Vec::from_iter(location.map(|location| location.common_dir.path().to_owned())),
            gateway: self.gateway.iter().map(|path| path.path().to_owned()).collect(),
            environment: self.environment.clone(),
            is_committed: Some(is_committed),
        };
        shell_guard::analyse(&self.line, &around)
    }

    /// As [`Self::analyse`], for a process that is going to hold keys. The line may name a script anywhere.
    pub fn analyse_in_worker(mut self, Launch { home, name, policy, origin, .. }: &Launch) -> Result<Vec<Finding>> {
        // The guard follows paths, and any other value may be a token.
        for value in self.environment.values_mut().filter(|value| !value.is_empty() && !value.starts_with('/')) {
            *value = "set".into();
        }
        let mut rights = Rights::new(name, secret_paths(policy, home));
        rights.allow_all_files();
        rights.allow(origin.location.top());
        let store = RepoStore::of(home, &origin.location);
        store.prepare(&origin.location)?;
        let talk = |line: &mut Line| line.send_job("shell", &self).and_then(|()| line.receive());
        Workers::new()?.run_once(rights, &incoming::folder(&store)?, &Halt::default(), talk)
    }
}
