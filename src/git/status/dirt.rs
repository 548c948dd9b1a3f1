//! Whether a submodule has changes of its own.
//!
//! A diff needs that, and it takes the submodule's status, which takes a diff. So this is a method, and no import.

use super::{Status, Untracked};
use crate::base::Result;
use crate::git::pathspec::Pathspec;
use crate::git::submodule::Dirt;
use crate::git::{Repo, status};

impl Repo {
    /// The changes in the worktree of the submodule at `path`.
    pub fn submodule_dirt(&self, path: &[u8], with_untracked: bool) -> Result<Dirt> {
        let Some(inner) = self.nested(path)? else { return Ok(Dirt::default()) };
        let mut options = status::Options::configured(&inner)?;
        options.untracked = if with_untracked { options.untracked } else { Untracked::No };
        let status = Status::collect(&inner, &inner.index()?, &Pathspec::default(), &options)?;
        Ok(status.dirt())
    }
}
