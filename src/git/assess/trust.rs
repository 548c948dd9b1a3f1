//! How far a remote's word makes a commit known. It reads a local remote's layout and nothing else.

use serde::{Deserialize, Serialize};

use crate::git::remote::Address;
use crate::git::{Repo, remotes};

/// Which of a remote's refs show that a commit exists elsewhere, and so is no new history made here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trust {
    /// A server, or a bare repository that is one of the configured remotes.
    All,
    /// Any other repository on this machine, where a private ref can be written unasked. Only its HEAD, branches,
    /// tags and tracking refs count.
    #[default]
    History,
    /// This very repository, under any path.
    Nothing,
}

impl Trust {
    pub fn in_remote(repo: &Repo, url: &[u8]) -> Self {
        let Ok(Address::Local(path)) = Address::parse(url) else { return Self::All };
        match Address::repository_at(&path).map(|remote| remote.location) {
            Ok(remote) if remote.common_dir == repo.location.common_dir => Self::Nothing,
            Ok(remote) if remote.work_dir.is_none() && !remotes::at(repo, url).is_empty() => Self::All,
            Ok(_) => Self::History,
            Err(_) => Self::Nothing,
        }
    }
}
