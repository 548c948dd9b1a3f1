//! Cuts a cell's layout down for one command: nothing of the agent's, no broker, and no write that lasts.

use std::path::{Path, PathBuf};

use super::Layout;
use crate::base::{Bytes, Result};
use crate::cell::description::{Access, Description, PathAccess, Private, SingleUse, UPPER, changes_folder};
use crate::cell::endpoint::{BrokerEndpoint, SINGLE_USE};
use crate::git::fence::Bounds;
use crate::git::repo::real_path;
use crate::policy::{CellSettings, operators_path};

impl Layout<'_> {
    /// Where a command finds the worktree.
    pub fn seen_top(&self) -> &Path {
        self.place.as_ref().map_or(self.top, |place| place.top())
    }

    /// What the policy grants by name.
    pub fn granted_paths(&self) -> impl Iterator<Item = PathBuf> {
        let settings = &self.policy.cell;
        settings.read.iter().chain(&settings.write).map(|path| real_path(&operators_path(path.as_ref())))
    }

    /// Fills `folder` for a sandbox, and describes that. `cells_folder` is the running cell's own, if there is one.
    pub fn single_use(&self, folder: &Path, has_worktree: bool, cells_folder: Option<&Path>) -> Result<Description> {
        self.furnish_plainly(folder)?;
        self.furnish_settings(folder)?;
        let mut description = self.common_description(folder, &self.plain_grants, &CellSettings::default(), None)?;
        let (door, seen) = (Private::within(folder).door, self.inside(folder));
        let mut single_use = SingleUse::default();
        if has_worktree {
            let (repositories, programs) = self.as_seen();
            BrokerEndpoint::furnish(door.path(), &seen, repositories, &programs)?;
            self.protect_only_git(&mut description);
            self.put_in_place(&mut description)?;
            single_use.needed_copies.push(Bytes::of_path(self.seen_top()));
        } else {
            BrokerEndpoint::furnish(door.path(), &seen, Vec::new(), &self.programs)?;
            self.take_worktree_away(&mut description);
        }
        std::fs::write(door.path().join(SINGLE_USE), "")?;
        if description.has_hosts {
            description.make_room_for_downloads();
        }

        // What the cell has installed or downloaded is in its own copies.
        let loans = std::mem::take(&mut description.lasting_copies);
        for PathAccess { path, .. } in description.grants.iter().filter(|grant| grant.access == Access::Copy) {
            let lasting = loans.iter().find(|(lent, _)| lent == path).map(|(_, changes)| changes.path().to_owned());
            if let Some(changes) = lasting.or_else(|| Some(changes_folder(cells_folder?, path.path()))) {
                std::fs::create_dir_all(changes.join(UPPER))?;
                single_use.beneath.push((path.clone(), Bytes::of_path(&changes.join(UPPER))));
            }
        }
        single_use.needed_copies.extend(loans.into_iter().map(|(lent, _)| lent));
        for grant in description.grants.iter_mut().filter(|grant| grant.access == Access::Write) {
            grant.access = Access::Copy;
        }
        description.extras.single_use = Some(single_use);
        Ok(description)
    }

    /// Other protected paths are copies like the rest, and no change to one is kept.
    fn protect_only_git(&self, description: &mut Description) {
        let Bounds { hidden, mut protected, .. } = std::mem::take(&mut description.bounds);
        protected.retain(|path| path.path().ends_with(".git") || self.guard.git_folders.contains(path.path()));
        description.bounds = Bounds { hidden, protected, ..Bounds::default() };
    }

    fn take_worktree_away(&self, description: &mut Description) {
        let closed: Vec<&Path> = self.guard.git_folders.iter().map(PathBuf::as_path).chain([self.top]).collect();
        let is_needed = |path: &Path| self.programs.all().any(|program| program == path);
        for grant in &mut description.grants {
            let path = grant.path.path();
            if closed.iter().any(|place| path.starts_with(place)) && !is_needed(path) {
                grant.access = Access::Nothing;
            }
        }
        description.bounds = Bounds::default();
        description.overlays.clear();
    }
}
