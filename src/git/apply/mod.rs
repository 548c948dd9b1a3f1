//! The only code that writes to a repository. It writes a stored plan and never plans again.

mod batch;
mod handles;
mod index;
mod lfs;
mod linked;
mod locks;
mod objects;
mod packing;
mod reftable;
mod rollback;
mod salvage;
mod write;

use std::sync::Arc;

use bstr::BString;
use serde::{Deserialize, Serialize};

pub use locks::Locks;
pub use rollback::RolledBack;
pub use salvage::{GUIDE, salvage};

use super::config::Scope;
use super::index::Index;
use super::objects::{Purpose, Spool};
use super::plan::needs::{self, Found};
use super::plan::{FileChange, Id, Plan};
use super::repo::Sharing;
use super::repo::{Area, Content};
use super::worktree::Hashing;
use super::{Invocation, ObjectId, Repo};
use crate::approval::Authorized;
use crate::base::Result;

/// What a rollback needs besides the plan and the saved content: each reflog's length, if it existed.
#[derive(Clone, Serialize, Deserialize)]
pub struct LogLengths(Vec<Option<u64>>);

/// What the last look before writing found.
pub enum Checked {
    Ready(LogLengths),
    /// This is no longer as it was planned on.
    Moved(Vec<BString>),
    /// A ref, an index entry or a file would need this object, which is not there.
    Lacks(ObjectId),
}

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

    /// Reads again everything that the plan replaces, and saves it in `saved`. Sees that all that the plan relies on
    /// is there.
    pub fn check_and_save(&self, saved: &Arc<Spool>) -> Result<Checked> {
        let (mut repo, changes) = (self.open()?, &self.plan.changes);
        let mut moved =
            Vec::from_iter((self.plan.creates && repo.exists()).then(|| "the repository exists by now".into()));
        for change in &changes.refs {
            if repo.read_ref(&change.name)? != change.old {
                moved.push(cat!("refs: ", change.name));
            }
        }
        for change in &changes.index {
            if repo.index()?.stages(&change.path) != change.old {
                moved.push(cat!("index: ", change.path));
            }
        }
        if !moved.is_empty() {
            return Ok(Checked::Moved(moved));
        }
        // A new repository has only packs that were checked whole, and each is checked again as it is copied.
        if !self.plan.creates {
            match needs::find(&repo, self.plan, changes, &[])? {
                Found::All(needs) => objects::freshen(&repo, needs.history.union(&needs.staged)),
                Found::Missing(id) => return Ok(Checked::Lacks(id)),
            }
        }
        repo.objects.spool = saved.clone();
        moved.extend(repo.share_out_files(&changes.files, |repo, files| self.save_files(repo, files))?);
        for Id(id) in self.plan.displaced.objects.iter().filter(|id| repo.objects.is_stored(id.0)) {
            let (kind, data) = repo.objects.read(*id)?;
            saved.add(*id, kind, &data, Purpose::Publish)?;
        }
        let git = repo.area(&Area::Git)?;
        let lengths = changes.logs.iter().map(|log| match repo.tables() {
            Some(_) => Ok(repo.stored_git_file(&log.path)?.map(|text| text.len() as u64)),
            None => Ok(git.as_ref().map(|git| git.meta(&log.path)).transpose()?.flatten().map(|meta| meta.size)),
        });
        Ok(if moved.is_empty() {
            Checked::Ready(LogLengths(lengths.collect::<Result<_>>()?))
        } else {
            Checked::Moved(moved)
        })
    }

    /// Keeps in the spool of `repo` those that must be saved. Names those that are no longer as they were planned on.
    fn save_files(&self, repo: &Repo, files: &[FileChange]) -> Result<Vec<BString>> {
        let mut moved = Vec::new();
        for file in files {
            let hashing =
                if self.plan.displaced.must_save(file) { Hashing::Keep(Purpose::Content) } else { Hashing::Only };
            if !same_file(repo.on_disk(&file.area, &file.path, hashing)?, file.old) {
                moved.push(cat!(if file.area == Area::Work { "worktree: " } else { "context: " }, file.path));
            }
        }
        Ok(moved)
    }
}

/// Writes everything, and syncs it.
pub fn write(authorized: Authorized<Applier<'_>>) -> Result {
    let applier = authorized.into_plan();
    let (mut repo, plan) = (applier.open()?, applier.plan);
    // Unshared, the index can be edited where it is.
    drop(applier);
    adopt_sharing(&mut repo, plan)?;
    plan.packs.iter().try_for_each(|pack| objects::copy_pack(&repo, pack))?;
    lfs::publish(&repo, &plan.changes.lfs)?;
    objects::publish(&repo)?;
    write::changes(&mut repo, &plan.changes, &plan.refreshed)?;
    packing::carry_out(&repo, &plan.changes.packing)
}

/// A plan that sets `core.sharedRepository`, as `init --shared` does, is itself written by the new value. One that is
/// no valid value is left for the next command to refuse, or it could never be corrected.
fn adopt_sharing(repo: &mut Repo, plan: &Plan) -> Result {
    let Some(mut new) = plan.changes.new_config(repo)? else { return Ok(()) };
    new.retain(|entry| entry.key == Sharing::KEY && Sharing::parse(entry.value.as_ref().map(AsRef::as_ref)).is_ok());
    repo.config.amend(|entries| {
        entries.retain(|entry| entry.key != Sharing::KEY || entry.scope != Scope::Local);
        entries.extend(new);
    });
    Ok(())
}
