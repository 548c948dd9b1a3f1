//! The only code that writes to a repository. It writes a stored plan and never plans again.
//!
//! Every change knows both its old and its new value, so a rollback is the same writer run on the
//! reversed changes, leaving out whatever has been edited since.

mod batch;
mod lfs;
mod linked;
mod locks;
mod objects;
mod write;

use std::path::Path;
use std::sync::Arc;

use bstr::BString;
use serde::{Deserialize, Serialize};

pub use locks::Locks;

use super::index::{Entry, Index, Stat};
use super::objects::{Purpose, Spool};
use super::plan::{Changes, FileChange, Id, IndexChange, Plan, RefChange};
use super::repo::{Area, Content, Target};
use super::worktree::Hashing;
use super::{Invocation, Repo};
use crate::approval::Approved;
use crate::base::Result;
use crate::policy::Allowed;

/// The right to apply a plan, which only a policy's verdict or a verified approval gives.
pub struct Warrant(());

impl From<Allowed> for Warrant {
    fn from(_: Allowed) -> Self {
        Self(())
    }
}

impl From<&Approved> for Warrant {
    fn from(_: &Approved) -> Self {
        Self(())
    }
}

/// What a rollback needs besides the plan and the saved content: each reflog's length, if it existed.
#[derive(Clone, Serialize, Deserialize)]
pub struct LogLengths(Vec<Option<u64>>);

/// A plan and its objects. Its methods are called under [`Locks`].
pub struct Applier<'a> {
    pub call: &'a Invocation,
    pub plan: &'a Plan,
    pub spool: Arc<Spool>,
    /// The index as it was planned on, to spare reading it again.
    pub index: Option<Arc<Index>>,
}

/// Folders come and go with their files, so only files and links are compared.
fn same_file(one: Option<Content>, other: Option<Content>) -> bool {
    Content::same(one.filter(|one| one.mode.is_blob()), other.filter(|other| other.mode.is_blob()))
}

impl Applier<'_> {
    fn open(&self) -> Result<Repo> {
        self.plan.open(self.call, &self.spool, self.index.as_ref())
    }

    /// Reads again everything that the plan replaces, and saves it in `saved`.
    /// Gives what is no longer as it was planned on, if anything.
    pub fn check_and_save(&self, saved: &Arc<Spool>) -> Result<Result<LogLengths, Vec<BString>>> {
        let (mut repo, changes) = (self.open()?, &self.plan.changes);
        let mut moved =
            Vec::from_iter((self.plan.creates && repo.exists()).then(|| "the repository exists by now".into()));
        for change in &changes.refs {
            if repo.read_ref(&change.name)? != change.old {
                moved.push(cat!("refs: ", change.name));
            }
            if let Some(id) = change.new.as_ref().and_then(Target::id).filter(|id| !repo.objects.has(*id)) {
                moved.push(cat!("objects: ", id.to_string(), " is gone"));
            }
        }
        for change in &changes.index {
            if repo.index()?.stages(&change.path) != change.old {
                moved.push(cat!("index: ", change.path));
            }
        }
        repo.objects.spool = saved.clone();
        for file in &changes.files {
            if !same_file(repo.on_disk(&file.area, &file.path, Hashing::Keep(Purpose::Content))?, file.old) {
                moved.push(cat!(if file.area == Area::Work { "worktree: " } else { "context: " }, file.path));
            }
        }
        for Id(id) in self.plan.displaced.objects.iter().filter(|id| repo.objects.is_stored(id.0)) {
            let (kind, data) = repo.objects.read(*id)?;
            saved.add(*id, kind, &data, Purpose::Publish)?;
        }
        let git = repo.area(&Area::Git)?;
        let lengths = changes
            .logs
            .iter()
            .map(|log| Ok(git.as_ref().map(|git| git.meta(&log.path)).transpose()?.flatten().map(|meta| meta.size)));
        Ok(if moved.is_empty() { Ok(LogLengths(lengths.collect::<Result<_>>()?)) } else { Err(moved) })
    }

    /// Writes everything, and syncs it.
    pub fn write(self, _: &Warrant) -> Result {
        let mut repo = self.open()?;
        // Unshared, the index can be edited where it is.
        drop(self.index);
        self.plan.packs.iter().try_for_each(|pack| objects::copy_pack(&repo, pack))?;
        lfs::publish(&repo, &self.plan.changes.lfs)?;
        objects::publish(&repo)?;
        write::changes(&mut repo, &self.plan.changes, &self.plan.refreshed)
    }

    /// The changes that are in place, reversed, and whether that is all of them.
    fn reversal(&self, repo: &Repo) -> Result<(Changes, bool)> {
        let (changes, mut back) = (&self.plan.changes, Changes::default());
        for RefChange { name, old, new } in &changes.refs {
            if repo.read_ref(name)? == *new {
                back.refs.push(RefChange { name: name.clone(), old: new.clone(), new: old.clone() });
            }
        }
        for IndexChange { path, old, new } in &changes.index {
            if repo.index()?.stages(path) == new {
                // The old stat data could vouch for a file that has changed.
                let restored = old.iter().map(|entry| Entry { stat: Stat::default(), ..entry.clone() }).collect();
                back.index.push(IndexChange { path: path.clone(), old: new.clone(), new: restored });
            }
        }
        let mut whole = back.refs.len() == changes.refs.len() && back.index.len() == changes.index.len();
        for file in &changes.files {
            let now = repo.on_disk(&file.area, &file.path, Hashing::Only)?;
            whole &= Content::same(now, file.new);
            // Between a folder and a file there is a moment with neither.
            let between = now.is_none() && file.old.is_some_and(|old| !old.mode.is_blob());
            if (same_file(now, file.new) || between) && !Content::same(now, file.old) {
                back.files.push(FileChange { old: now, new: file.old, blob: None, ..file.clone() });
            }
        }
        Ok((back, whole))
    }

    fn reverse(&self, repo: &mut Repo) -> Result {
        let (back, _) = self.reversal(repo)?;
        write::changes(repo, &back, &[])
    }

    /// Whether an interrupted apply had written everything.
    pub fn is_complete(&self, lengths: &LogLengths) -> Result<bool> {
        let repo = self.open()?;
        let git = repo.area(&Area::Git)?;
        for (log, length) in self.plan.changes.logs.iter().zip(&lengths.0) {
            let text = git.as_ref().map(|git| git.read(&log.path)).transpose()?.flatten().unwrap_or_default();
            if !text.get(length.unwrap_or(0) as usize..).is_some_and(|added| added.starts_with(&log.text)) {
                return Ok(false);
            }
        }
        // A plan of objects alone leaves no mark to go by, and rolling it back changes nothing.
        let changes = &self.plan.changes;
        Ok(*changes != Changes::default() && self.reversal(&repo)?.1 && lfs::are_stored(&repo, &changes.lfs)?)
    }

    /// Puts back what was written, except where it has been edited since. `saved` is the file that
    /// holds the displaced content. Objects stay: nothing refers to them.
    pub fn roll_back(&self, saved: &Path, lengths: &LogLengths) -> Result {
        let mut repo = self.plan.open(self.call, &Arc::new(Spool::load(saved)?), None)?;
        write::remove_temporaries(&repo, self.plan)?;
        lfs::withdraw(&repo, &self.plan.changes.lfs, self.plan.creates)?;
        write::truncate_logs(&repo, &self.plan.changes.logs, &lengths.0)?;
        self.reverse(&mut repo)?;
        // A clone's objects are all that keeps its folders, once it is no repository any more.
        let folder = self.plan.location.common_dir.path();
        if self.plan.creates && !self.plan.packs.is_empty() && !folder.join("HEAD").exists() {
            self.plan.packs.iter().try_for_each(|pack| objects::withdraw(&repo, pack))?;
            self.reverse(&mut repo)?;
        }
        Ok(())
    }
}
