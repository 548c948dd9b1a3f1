//! The Git folder's part of a rollback: the index, refs, and files such as `MERGE_HEAD`.
//!
//! Only what the log shows the cell to have changed is put back. Others may have worked here while it ran.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice};

use super::Restoring;
use crate::base::{Bytes, Result};
use crate::git::index::Entry;
use crate::git::objects::Purpose;
use crate::git::planner::put_back;
use crate::git::repo::{Area, Content, Target};
use crate::git::worktree::Hashing;
use crate::git::worktrees;
use crate::tools::snapshots::capture::{CONFIG, STASH_LIST, is_own_git_file};
use crate::tools::snapshots::deeds::value_of;
use crate::tools::snapshots::picture::above;

const STASH: &str = "refs/stash";

/// A ref that is to be put back.
struct RefBack {
    name: Bytes,
    wanted: Option<Target>,
}

impl Restoring<'_> {
    pub(super) fn index(&mut self) -> Result {
        let mut late: BTreeMap<&BString, (&[Entry], &[Entry])> = BTreeMap::new();
        for change in self.late.iter().flat_map(|changes| &changes.index) {
            late.entry(&change.path.0).or_insert((&change.old, &[])).1 = &change.new;
        }
        let mut paths: BTreeSet<BString> = late.keys().copied().cloned().collect();
        for base in self.bases {
            paths.extend(self.target.differing_entries(base)?);
        }
        let (index, mut edits) = (self.repo.index()?, Vec::new());
        for path in
            paths.into_iter().filter(|path| self.deeds.touched(path) && self.spec.matches(&cat!(self.prefix, path)))
        {
            let (wanted, now) = (self.target.entries(&path)?, index.stages(&path));
            if wanted == now {
                continue;
            }
            let left_by_cell = self.bases[0].entries(&path)?;
            let mut is_cells = late.get(&path).is_some_and(|(old, new)| *old == left_by_cell && *new == now);
            for base in self.bases {
                is_cells |= base.entries(&path)? == now;
            }
            if is_cells {
                self.restored.changes.push(cat!("restage ", self.prefix, path));
                edits.push((path, wanted));
            } else {
                self.collisions.insert(cat!("what is staged for ", self.prefix, path));
            }
        }
        if edits.is_empty() {
            return Ok(());
        }
        self.planner.edit_index(|index| index.replace(edits.iter().cloned()))?;
        let index = self.planner.repo.index()?;
        for (path, _) in edits.iter().filter(|(_, entries)| !entries.is_empty()) {
            // In a conflict, a file and a folder of one name can both be staged.
            let is_below_file = above(path).any(|folder| index.get(folder).is_some());
            if index.get(path).is_some()
                && (is_below_file || index.starting_with(&cat!(path, "/")).iter().any(|entry| entry.stage == 0))
            {
                self.collisions.insert(cat!("what is staged in place of ", self.prefix, path));
            }
        }
        Ok(())
    }

    pub(super) fn git_state(&mut self) -> Result {
        if self.deeds.pushed() {
            self.restored.left.push(self.in_repository("what the cell pushed: the remote keeps it"));
        }
        let back = self.refs_to_put_back()?;
        let stash = Bytes::from(STASH);
        // The list goes with its ref, but dropping a stash from within it moves no ref.
        let is_stash_cells = back.iter().any(|change| change.name == stash)
            || (self.repo.read_ref(&stash)?.as_ref() == self.target.refs.get(&stash)
                && (self.deeds.last_value(&stash).is_some() || self.deeds.ran(&["stash", "reflog"])));
        self.git_files(is_stash_cells)?;
        self.refs(back)
    }

    fn refs_to_put_back(&mut self) -> Result<Vec<RefBack>> {
        let pictures = || self.bases.iter().chain([self.target]);
        let mut names: BTreeSet<&Bytes> = pictures().flat_map(|picture| picture.refs.keys()).collect();
        // A branch that a request made after the last snapshot is in no picture.
        let is_late = |name: &&Bytes| self.late.iter().flat_map(|changes| &changes.refs).any(|own| own.name == **name);
        names.extend(self.deeds.moved_refs().filter(|name| name.starts_with(b"refs/")).filter(is_late));
        let mut back = Vec::new();
        for name in names {
            let wanted = self.target.refs.get(name);
            let was_moved = self.bases.iter().any(|base| base.refs.get(name) != wanted) || is_late(&name);
            if !was_moved {
                continue;
            }
            let now = self.repo.read_ref(name)?;
            let (from, to) = (value_of(now.as_ref()), value_of(wanted));
            if from == to {
                continue;
            }
            let shown = self.in_repository(name);
            if self.deeds.connect(name, &from, &to) {
                back.push(RefBack { name: name.clone(), wanted: wanted.cloned() });
            } else if name.starts_with(b"refs/remotes/") || self.deeds.last_value(name).is_none_or(|last| *last == to) {
                self.restored.left.push(cat!(shown, ": its last change was not the cell's to take back"));
            } else {
                self.collisions.insert(cat!(shown, ", which another has moved too"));
            }
        }
        Ok(back)
    }

    fn git_files(&mut self, is_stash_cells: bool) -> Result {
        let mut late: BTreeMap<Bytes, Option<Content>> = BTreeMap::new();
        for file in self.late.iter().flat_map(|changes| &changes.files).filter(|file| file.area == Area::Git) {
            let is_in_progress = file.path.split_str("/").any(is_own_git_file);
            if is_in_progress || file.path.0 == CONFIG || file.path.0 == STASH_LIST {
                late.insert(file.path.clone(), file.new.filter(|new| new.mode.is_blob()));
            }
        }
        let pictures = self.bases.iter().chain([self.target]);
        let paths: BTreeSet<&Bytes> =
            pictures.flat_map(|picture| picture.git_files.keys()).chain(late.keys()).collect();
        let own = self.repo.git_path(b"HEAD");
        let own = crate::sys::split_path(&own).0;
        for path in paths {
            let wanted = self.target.git_files.get(path).copied();
            let mut known =
                self.bases.iter().map(|base| base.git_files.get(path).copied()).chain(late.get(path).copied());
            let is_others_worktree = path.starts_with(b"worktrees/") && !path.starts_with(&cat!(own, "/"));
            let is_cells = if path.0 == CONFIG {
                self.deeds.touched(b".git/config")
            } else if path.0 == STASH_LIST {
                is_stash_cells
            } else if is_others_worktree {
                self.deeds.ran(&["worktree"])
            } else {
                !self.deeds.are_none()
            };
            if !is_cells || known.clone().all(|content| Content::same(content, wanted)) {
                continue;
            }
            let now = self.repo.on_disk(&Area::Git, path, Hashing::Only)?.filter(|now| now.mode.is_blob());
            let shown = self.in_repository(cat!(".git/", path));
            if Content::same(now, wanted) {
                continue;
            }
            if !known.any(|content| Content::same(content, now)) {
                self.collisions.insert(cat!("the file ", shown));
                continue;
            }
            // Its `.git` is one of the files that the cell wrote, and that are not put back.
            if is_others_worktree
                && wanted.is_some()
                && !self.wanted.start.git_files.contains_key(path)
                && now.is_none()
            {
                continue;
            }
            if let Some(content) = wanted {
                self.history.content.load(&self.repo.objects, content.id, Purpose::Content)?;
            }
            put_back::put_back_git_file(&mut self.planner, path, wanted, path.0 == CONFIG)?;
            self.restored.changes.push(cat!(if wanted.is_some() { "restore " } else { "remove " }, shown));
        }
        Ok(())
    }

    fn refs(&mut self, mut back: Vec<RefBack>) -> Result {
        let message = format!("ztac rollback {}", self.history.run.cell);
        let old_head = self.repo.head()?;
        // Deletions go first, to make room where `a` had become `a/b`.
        back.sort_by_key(|change| change.wanted.is_some());
        for RefBack { name, wanted } in &back {
            let shown = self.in_repository(name);
            if let Some(id) = wanted.as_ref().and_then(Target::id).filter(|id| !self.repo.objects.has(*id)) {
                return Err(failed!("object {id}, which {shown} was at, has been pruned since")
                    .hint("nothing was changed; fetch it from another clone, or name the paths to put back"));
            }
            if let Some(worktree) = worktrees::using(&self.planner.repo, name, true)? {
                self.collisions.insert(cat!(shown, ", which is checked out at ", worktree.path));
            }
            match wanted {
                None if name.0 != STASH => self.planner.delete_ref(name)?,
                _ => self.planner.set_ref(name, wanted.clone())?,
            }
            self.restored.changes.push(match wanted {
                Some(target) => cat!("move ", shown, " to ", target.text()),
                None => cat!("delete ", shown),
            });
        }
        for RefBack { name, .. } in
            back.iter().filter(|change| change.name.starts_with(b"refs/") && change.name.0 != STASH)
        {
            if let Some(new) = self.planner.repo.ref_id(name)? {
                self.planner.log(name, self.repo.ref_id(name)?, Some(new), message.as_bytes(), false)?;
            }
        }
        let head = self.planner.repo.head()?;
        let branch = head.branch.clone().unwrap_or_default();
        let is_as_it_was = self.target.refs.get(&"HEAD".into()) == Some(&Target::Symbolic(branch.clone().into()));
        if head.id.is_none() && old_head.id.is_some() && !is_as_it_was {
            self.collisions.insert(cat!(self.in_repository(branch), ", which is now checked out"));
        } else if head.branch != old_head.branch
            && let Some(worktree) = worktrees::using(&self.planner.repo, &branch, true)?
        {
            self.collisions.insert(cat!(self.in_repository(branch), ", which is checked out at ", worktree.path));
        } else if head.id.is_some() && head != old_head {
            self.planner.log(b"HEAD", old_head.id, head.id, message.as_bytes(), false)?;
        }
        Ok(())
    }
}
