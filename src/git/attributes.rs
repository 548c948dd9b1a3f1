//! Chooses the files that a repository's attributes come from.

use std::sync::Arc;

use super::index::Index;
use super::objects::Kind;
use super::repo::attributes::Attributes;
use super::repo::get_or_try;
use super::{ObjectId, Repo, revision};
use crate::base::Result;

/// The worktree's, as the draft has it.
pub fn of(repo: &Repo) -> Result<Arc<Attributes>> {
    get_or_try(&repo.attributes, || with_top_file(repo, None).map(Arc::new)).cloned()
}

/// Those that `index` holds, whatever the worktree says: for checking it out.
pub fn of_index(repo: &Repo, index: &Index) -> Result<Attributes> {
    Attributes::new(repo, source_index(repo)?.as_ref().unwrap_or(index), None, None)
}

/// The worktree's, with the blob `top`, if there is one, in place of its top file.
pub fn with_top_file(repo: &Repo, top: Option<ObjectId>) -> Result<Attributes> {
    match source_index(repo)? {
        Some(index) => Attributes::new(repo, &index, None, None),
        None => Attributes::new(repo, &*repo.index()?, repo.worktree().ok(), top),
    }
}

/// The files of the tree that `GIT_ATTR_SOURCE` or `attr.tree` names. The setting is passed over if it names none.
fn source_index(repo: &Repo) -> Result<Option<Index>> {
    let tree = match (repo.call.filled("GIT_ATTR_SOURCE"), repo.config.string("attr.tree")) {
        (Some(name), _) => Some(
            revision::resolve_as(repo, name, Kind::Tree)?
                .ok_or_else(|| fatal!("bad --attr-source or GIT_ATTR_SOURCE"))?,
        ),
        (None, Some(name)) => revision::resolve_as(repo, name, Kind::Tree)?,
        (None, None) => None,
    };
    tree.map(|tree| Index::from_tree(&repo.objects, tree)).transpose()
}
