//! The whole result of a command, as plain data. It imports no planner, and nothing here says what a plan means.

mod client_input;
pub mod needs;
mod paths;
mod proposed;
mod pushed;

use std::sync::Arc;

use bstr::BString;
use serde::{Deserialize, Serialize};

pub use super::objects::Id;
pub use client_input::{ClientInput, Edit, HookCall, Selection};
pub use paths::check_path;
pub use proposed::{Draft, Hints, Planned, Prepared, Proposed};

use super::index::{Entry, Index};
use super::lfs::Large;
use super::objects::{Incoming, Pack, Spool, locked};
use super::remote::hash_kind;
use super::remote::push::Push;
use super::repo::{Area, Content, Location, Target};
use super::state::Scope;
use super::{Invocation, Repo, config};
use crate::audit::Made;
use crate::base::{Bytes, Result};
pub use crate::model::{FollowUpCommand, Reply};
use crate::policy::checks::CheckResult;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefChange {
    pub name: Bytes,
    pub old: Option<Target>,
    pub new: Option<Target>,
}

/// New lines for a reflog, by its path in the shared Git folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLines {
    pub path: Bytes,
    pub text: Bytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexChange {
    pub path: Bytes,
    pub old: Vec<Entry>,
    pub new: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    pub area: Area,
    /// The empty path is the area's own folder.
    pub path: Bytes,
    pub old: Option<Content>,
    pub new: Option<Content>,
    /// The blob that the new content was checked out from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blob: Option<Id>,
    /// A config file: it is judged by its keys, and locked as Git locks it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub config: bool,
}

impl FileChange {
    /// Whether it is the HEAD of a linked worktree, which a plan holds as a file.
    pub fn is_linked_head(&self) -> bool {
        let parts: Vec<&[u8]> = self.path.split(|byte| *byte == b'/').collect();
        self.area == Area::Git && matches!(parts[..], [b"worktrees", _, b"HEAD"])
    }
}

/// Everything that apply writes, apart from Git's objects. Each change knows the value that it replaces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub refs: Vec<RefChange>,
    pub logs: Vec<LogLines>,
    pub index: Vec<IndexChange>,
    /// The index also drops its record of resolved conflicts, as it does on every move to another tree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forgets_resolved: bool,
    /// Sorted by area and path.
    pub files: Vec<FileChange>,
    /// It is sent first, and the rest is written only as far as the remote accepts it.
    pub push: Option<Push>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lfs: Vec<Large>,
    #[serde(default, skip_serializing_if = "Packing::is_idle")]
    pub packing: Packing,
}

impl Changes {
    /// The settings in the repository's config file afterwards, if it changes. `repo` has the plan's objects.
    pub fn new_config(&self, repo: &Repo) -> Result<Option<Vec<config::Entry>>> {
        let file = self.files.iter().find(|file| file.config && file.area == Area::Git && file.path.0 == "config");
        let Some(new) = file.and_then(|file| file.new) else { return Ok(None) };
        let entry = |(key, value)| config::Entry { key, value, scope: config::Scope::Local, file: None };
        Ok(Some(config::parse(&repo.objects.blob(new.id)?, "config".as_ref())?.into_iter().map(entry).collect()))
    }
}

/// Stores what the repository has in fewer files. No object goes, and no ref changes its value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packing {
    /// The loose objects go into a pack.
    pub loose: bool,
    /// The packs are merged into one.
    pub packs: bool,
    pub spares_largest_pack: bool,
    /// These go into `packed-refs`. Sorted.
    pub refs: Vec<Bytes>,
}

impl Packing {
    pub fn is_idle(&self) -> bool {
        !self.loose && !self.packs && self.refs.is_empty()
    }
}

/// What a plan lets go of, and undo therefore keeps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Displaced {
    pub objects: Vec<Id>,
    /// Of those objects, and of the files that are overwritten or removed and that Git doesn't have.
    pub bytes: u64,
    /// The content of files that needs no saving, because a commit has it. Sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub committed: Vec<Id>,
    /// Whether a commit or a tag is among the objects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub history: bool,
}

impl Displaced {
    /// Whether the content that `file` replaces has to be saved.
    pub fn must_save(&self, file: &FileChange) -> bool {
        file.old.is_none_or(|old| self.committed.binary_search_by_key(&old.id, |id| id.0).is_err())
    }
}

/// How one ref's history changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Movement {
    pub name: Bytes,
    /// Newest first.
    pub gained: Vec<Id>,
    pub dropped: Vec<Id>,
}

/// What a person needs to know that the changes don't say by themselves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Review {
    pub effects: Vec<Bytes>,
    pub movements: Vec<Movement>,
    /// The commits that are new to history, or that a remote's ref gains. An approval names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub admitted: Vec<Id>,
    /// The paths that those movements change.
    pub committed: Vec<Bytes>,
    /// Commits that no ref will lead to, and files whose content is kept nowhere else.
    pub lost_commits: Vec<Id>,
    pub lost_files: Vec<Bytes>,
    pub notes: Vec<Bytes>,
    /// Where each secret is, without the secret.
    pub secrets: Vec<Bytes>,
    /// Only the broker adds these, once the plan is made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckResult>,
    /// The commits that the plan writes, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub made: Vec<Made>,
    /// The cell's protected paths that get content which no protected branch has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub protected: Vec<Bytes>,
    /// The stashes that it applies, or takes off the list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stashes_taken: Vec<Id>,
    /// Only the broker sets it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enters_other_cell: bool,
    /// The hooks that its reply says were not run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks_told: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub location: Location,
    pub sha256: bool,
    /// The repository doesn't exist yet.
    pub creates: bool,
    pub changes: Changes,
    pub packs: Vec<Incoming>,
    /// Entries whose stat data is newer than the index's. They change no state.
    pub refreshed: Vec<Entry>,
    pub reply: Reply,
    pub review: Review,
    pub scope: Scope,
    pub displaced: Displaced,
}

impl Plan {
    /// The plan that does nothing.
    pub fn idle(location: Location, sha256: bool) -> Self {
        Self {
            location,
            sha256,
            creates: false,
            changes: Changes::default(),
            packs: Vec::new(),
            refreshed: Vec::new(),
            reply: Reply::default(),
            review: Review::default(),
            scope: Scope::default(),
            displaced: Default::default(),
        }
    }

    pub fn has_same_effects(&self, other: &Self) -> bool {
        self.location == other.location && self.changes == other.changes
    }

    /// Whether it makes a repository whose refs are in the reftable format.
    fn makes_ref_tables(&self) -> bool {
        self.changes.files.iter().any(|file| file.area == Area::Git && file.path.0 == super::reftable::stack::FOLDER)
    }

    /// The worktree paths that it writes or removes.
    pub fn touched_files(&self) -> Vec<BString> {
        self.changes.files.iter().filter(|file| file.area == Area::Work).map(|file| file.path.0.clone()).collect()
    }

    /// The repository as it is now, with this plan's objects, and every object checked as it is read.
    pub fn open(&self, call: &Invocation, spool: &Arc<Spool>, index: Option<&Arc<Index>>) -> Result<Repo> {
        let mut repo = match Location::at_git_dir(self.location.git_dir.path())? {
            Some(_) => Repo::open(call, self.location.clone())?,
            None if self.creates => Repo::unmade(call, self.location.clone(), hash_kind(self.sha256))?,
            None => return Err(fatal!("the repository '{}' is gone", self.location.git_dir)),
        };
        if !repo.exists() && self.makes_ref_tables() {
            repo.use_ref_tables();
        }
        repo.objects.spool = spool.clone();
        // Once they have been copied they are removed, and a rollback needs none.
        for pack in self.packs.iter().filter(|pack| pack.path.path().exists()) {
            repo.objects.packs.push(Arc::new(Pack::open(pack, repo.objects.hash)?));
        }
        locked(&repo.draft.lfs).extend(self.changes.lfs.iter().map(|large| (large.pointer, large.clone())));
        repo.objects.checked = true;
        if let Some(index) = index.filter(|index| index.is_current(&self.location.index_path())) {
            let _ = repo.index.set(index.clone());
        }
        Ok(repo)
    }
}
