//! Keeps `.gitmodules` true when `rm` or `mv` meets a submodule.

use std::path::Path;

use crate::base::Result;
use crate::git::config::edit::Document;
use crate::git::objects::Purpose;
use crate::git::planner::Planner;
use crate::git::submodule::{FILE, Modules};
use crate::git::worktree::{self, Hashing};

/// Records and stages a submodule's new path, or with none, its removal.
pub fn relocate(planner: &mut Planner, from: &[u8], to: Option<&[u8]>) -> Result {
    let repo = &planner.repo;
    let Some((mode, text)) = worktree::work_bytes(repo, FILE)?.filter(|(mode, _)| mode.is_regular()) else {
        return Ok(());
    };
    let Some(section) = Modules::load(repo)?.name(from).map(|name| cat!("submodule.", name)) else { return Ok(()) };
    let staged = repo.index()?.get(FILE).map(|entry| entry.id);
    if staged != worktree::work_entry(repo, FILE, Some(mode), Hashing::Only)?.map(|entry| entry.id) {
        return Err(fatal!("please stage your changes to .gitmodules or stash them to proceed"));
    }
    let mut document = Document::new(text, Path::new(".gitmodules"))?;
    match to {
        Some(to) => document.set(cat!(section, ".path"), to)?,
        None => drop(document.remove_section(&section)?),
    }
    planner.edit_file(FILE, mode, document.text())?;
    let entry = worktree::work_entry(&planner.repo, FILE, Some(mode), Hashing::Keep(Purpose::Publish))?;
    planner.edit_index(|index| index.add(entry))
}
