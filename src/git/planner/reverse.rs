//! Plans the undoing of a plan that was applied. Undo is a planner like any other.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use bstr::{BString, ByteSlice};

use super::Planner;
use crate::base::{Error, Result, text};
use crate::git::assess::displaced::{ids_in, linked_index, moves_shallow_boundary, shallow_ends};
use crate::git::assess::history_tips;
use crate::git::assess::untrusted::prescribed::is_reflog;
use crate::git::index::{Entry, Index, Stat};
use crate::git::jobs::UndoJob;
use crate::git::objects::{Kind, Purpose, Spool};
use crate::git::plan::{Draft, FileChange, Plan};
use crate::git::repo::{Area, Content, Target};
use crate::git::worktree::{self, Hashing};
use crate::git::{Mode, ObjectId, connectivity, revision};

/// Git overwrites these as it goes. A newer one is nobody's work, and is simply left.
const SCRATCH: [&str; 4] = ["ORIG_HEAD", "AUTO_MERGE", "FETCH_HEAD", "COMMIT_EDITMSG"];

fn is_scratch(path: &[u8]) -> bool {
    !path.starts_with(b"refs/") && SCRATCH.iter().any(|name| crate::sys::split_path(path).1 == name.as_bytes())
}

/// The stash's list, and the HEAD and refs of a linked worktree, which a plan holds as files.
fn holds_refs(file: &FileChange) -> bool {
    let own = file.path.strip_prefix(b"worktrees/").and_then(|rest| Some(rest.split_once_str("/")?.1));
    let is_ref = own.is_some_and(|name| name == b"HEAD" || name.starts_with(b"refs/"));
    file.area == Area::Git && (is_ref || file.path.0 == "logs/refs/stash")
}

fn pruned(what: impl std::fmt::Display) -> Error {
    failed!("{what} has been pruned since").hint("nothing was changed; undo the later change that dropped it first")
}

struct Reversal<'a> {
    planner: Planner,
    done: &'a Plan,
    saved: &'a Spool,
    /// What has changed since, and would be overwritten.
    later: Vec<BString>,
    /// The objects that come back, or that something will point at again.
    roots: Vec<ObjectId>,
}

/// Large objects wait in `scratch`.
pub fn plan(UndoJob { call, done, saved, message }: &UndoJob, scratch: &Path) -> Result<Draft> {
    let saved = &Spool::load(saved.path())?;
    let repo = done.open(call, &Arc::new(Spool::in_folder(scratch)), None)?;
    let (whole, old_ends) = (history_tips(&repo)?, shallow_ends(&repo)?);
    let planner = Planner::new(repo, Vec::new());
    let mut reversal = Reversal { planner, done, saved, later: Vec::new(), roots: Vec::new() };
    reversal.objects()?;
    reversal.files()?;
    reversal.index()?;
    reversal.refs(message.as_bytes())?;
    if !reversal.later.is_empty() {
        let lines: Vec<String> = reversal.later.iter().map(text::line).collect();
        return Err(failed!("undoing it would overwrite later work:\n  {}", lines.join("\n  "))
            .hint("nothing was changed; undo the later changes first, or move that work aside"));
    }
    if moves_shallow_boundary(&done.changes) {
        reversal.check_boundary(old_ends)?;
    }
    reversal.check_connected(&whole)?;
    Ok((reversal.planner.propose("undo", Ok(()))?, reversal.planner.repo.objects.spool.clone()))
}

impl Reversal<'_> {
    fn objects(&mut self) -> Result {
        let objects = &self.planner.repo.objects;
        for (id, kind, _) in self.saved.published().into_iter().filter(|(id, ..)| !objects.is_stored(*id)) {
            objects.spool.adopt(self.saved, id, Purpose::Publish)?;
            if kind == Kind::Commit {
                self.roots.push(id);
            }
        }
        Ok(())
    }

    /// Refuses to take away an end of a shallow history that some ref still needs.
    fn check_boundary(&mut self, old_ends: Vec<ObjectId>) -> Result {
        let repo = &mut self.planner.repo;
        let new_ends = shallow_ends(repo)?;
        repo.assume_shallow(new_ends.iter().copied().collect());
        revision::range(repo, &history_tips(repo)?, &[]).map_err(|why| {
            failed!("a ref would be left without the history that it builds on: {why}")
                .hint("nothing was changed; delete the refs that were made from that fetch first")
        })?;
        // The commits that the undo lets go of can be walked only as far as they are here.
        repo.assume_shallow(new_ends.into_iter().chain(old_ends).collect());
        Ok(())
    }

    /// Refuses to point at anything that is not all there. What Git still had was not saved, and may have gone since.
    /// `whole` are commits whose history is known to be complete.
    fn check_connected(&self, whole: &[ObjectId]) -> Result {
        let repo = &self.planner.repo;
        for root in &self.roots {
            // A tag counts only with what it names.
            if repo.objects.peel(*root, None)?.is_none() {
                return Err(pruned(format!("object {root}, or what it names,")));
            }
        }
        let gather = || -> Result<BTreeSet<ObjectId>> {
            let mut needed = BTreeSet::new();
            let tips = repo.objects.gather_roots(self.roots.iter().copied(), &mut needed)?;
            connectivity::gather_commits(repo, &revision::range(repo, &tips, whole)?, &mut needed)?;
            Ok(needed)
        };
        let needed = gather().map_err(|why| pruned(format!("some of the history that it builds on ({why})")))?;
        match repo.objects.unpromised(needed.into_iter().filter(|id| !repo.objects.has(*id)))?.first() {
            Some(gone) => Err(pruned(format!("object {gone}"))),
            None => Ok(()),
        }
    }

    /// From the inside out, so that a folder is looked at after what it holds.
    fn files(&mut self) -> Result {
        for file in self.done.changes.files.iter().rev() {
            let (area, path) = (&file.area, file.path.as_slice());
            let now = self.planner.repo.on_disk(area, path, Hashing::Only)?;
            let is_folder = |content: Option<Content>| content.is_some_and(|content| content.mode == Mode::Tree);
            let occupied = is_folder(now) && !is_folder(file.old) && self.planner.holds_anything(area, path)?;
            // A folder that was made and has been filled since, or one that has been removed since.
            let harmless = is_folder(file.new) && (now.is_none() || (occupied && file.old.is_none()));
            let had_other_permissions =
                Content::same(file.old, file.new) && now == file.new && Content::differ_in_permissions(now, file.old);
            if (Content::same(now, file.old) && !had_other_permissions) || (harmless && file.old.is_none()) {
                continue;
            }
            if (Content::same(now, file.new) || harmless || is_reflog(file)) && !occupied {
                self.restore(file)?;
            } else if !(*area == Area::Git && is_scratch(path)) {
                self.later.push(match area {
                    Area::Work => cat!("the file ", path),
                    Area::Git => cat!("the file .git/", path),
                    Area::Folder(root) => cat!("the file ", root, "/", path),
                });
            }
        }
        Ok(())
    }

    fn restore(&mut self, file: &FileChange) -> Result {
        let mut content = file.old;
        if let Some(old) = content.as_mut().filter(|old| old.mode.is_blob()) {
            old.id = self.content_for(file, old.id)?;
        }
        if file.config {
            self.planner.configs.insert((file.area.clone(), file.path.0.clone()));
        }
        // The path was there before, even if it lay in a nested repository's `.git`.
        self.planner.draft_file(&file.area, &file.path, content)?;
        // A worktree's log goes with its HEAD, as a branch's does. It would otherwise keep the worktree's name in use.
        if content.is_none() && file.is_linked_head() {
            self.planner.remove_git_file(cat!("logs/", file.path))?;
        }
        Ok(())
    }

    /// Makes the old content `id` available, notes what it points at, and gives the id of what is to be written.
    fn content_for(&mut self, file: &FileChange, id: ObjectId) -> Result<ObjectId> {
        let repo = &self.planner.repo;
        if self.done.displaced.must_save(file) {
            repo.objects.spool.adopt(self.saved, id, Purpose::Content)?;
        } else if !repo.objects.has(id) {
            return Err(pruned(format!("blob {id} of '{}'", file.path)));
        }
        if is_reflog(file) {
            // Its lines are nobody's work, so those that name a pruned commit are left out.
            let text = repo.objects.blob(id)?;
            let is_whole = |line: &&[u8]| {
                let ids = line.splitn_str(3, " ").take(2).flat_map(|word| ids_in(repo, word));
                ids.into_iter().all(|id| repo.objects.has(id))
            };
            return repo.objects.hold(&bstr::concat(text.lines_with_terminator().filter(is_whole)));
        }
        if holds_refs(file) {
            // A ref is one id, and a line of the stash's list has its commit second.
            for line in repo.objects.blob(id)?.lines().filter(|line| !line.starts_with(b"ref:")) {
                self.roots
                    .extend(line.splitn_str(3, " ").take(2).last().map(|word| ids_in(repo, word)).unwrap_or_default());
            }
        } else if linked_index(file).is_some() {
            let mut copy = tempfile::NamedTempFile::new()?;
            copy.write_all(&repo.objects.blob(id)?)?;
            let index = Index::read(copy.path(), &repo.objects)?;
            let staged = index.entries().iter().filter(|entry| entry.mode.is_blob() && !entry.flags.intent_to_add);
            self.roots.extend(staged.map(|entry| entry.id));
        }
        Ok(id)
    }

    fn index(&mut self) -> Result {
        // A tool's private index is its scratch file, and is mostly gone by now.
        if self.done.changes.index.is_empty() || self.done.location.private_index.is_some() {
            return Ok(());
        }
        let (repo, mut edits) = (&self.planner.repo, Vec::new());
        let index = repo.index()?;
        for change in self.done.changes.index.iter().filter(|change| index.stages(&change.path) != change.old) {
            if index.stages(&change.path) != change.new {
                self.later.push(cat!("what is staged for ", change.path));
            }
            let mut entries = change.old.clone();
            for entry in &mut entries {
                // Apply checks that what a partial clone lacks is promised.
                let is_needed = entry.mode.is_blob() && !entry.flags.intent_to_add && repo.objects.promises.is_none();
                if is_needed && !repo.objects.has(entry.id) {
                    return Err(pruned(format!("blob {} of '{}'", entry.id, entry.path)));
                }
                // The old stat data could vouch for a file that has changed.
                let same = |now: &Entry| entry.stage == 0 && now.id == entry.id;
                let now = worktree::work_entry(repo, &entry.path, Some(entry.mode), Hashing::Only).ok().flatten();
                entry.stat = now.filter(same).map_or_else(Stat::default, |now| now.stat);
            }
            edits.push((change.path.0.clone(), entries));
        }
        self.planner.edit_index(|index| index.replace(edits))?;
        let index = self.planner.repo.index()?;
        let clashing = self.done.changes.index.iter().map(|change| &change.path).filter(|path| {
            let below_a_file = path.find_iter("/").any(|slash| index.get(&path[..slash]).is_some());
            index.get(path).is_some() && (below_a_file || index.has_below(path))
        });
        self.later.extend(clashing.map(|path| cat!("what is staged in place of ", path)));
        Ok(())
    }

    fn refs(&mut self, message: &[u8]) -> Result {
        let (planner, changes) = (&mut self.planner, &self.done.changes.refs);
        let old_head = planner.repo.head()?;
        let mut back = Vec::new();
        // What was pushed stays on the remote, so the refs that follow it stay too.
        let tracking = self.done.changes.push.as_ref().map(|push| push.tracking_refs()).unwrap_or_default();
        for change in changes.iter().filter(|change| !tracking.contains(&change.name)) {
            let now = planner.repo.read_ref(&change.name)?;
            if now == change.new {
                back.push((change, planner.repo.ref_id(&change.name)?));
            } else if now != change.old && !is_scratch(&change.name) {
                self.later.push(cat!(
                    change.name,
                    ", which is now ",
                    now.as_ref().map_or("deleted".into(), Target::text)
                ));
            }
        }
        // Deletions go first, to make room where `a` had become `a/b`.
        back.sort_by_key(|(change, _)| change.old.is_some());
        for (change, _) in &back {
            let id = change.old.as_ref().and_then(Target::id);
            let gone = id.filter(|id| !planner.repo.objects.has(*id));
            match &change.old {
                None if change.name.0 != "refs/stash" => planner.delete_ref(&change.name)?,
                old => match gone {
                    Some(_) if is_scratch(&change.name) => {}
                    Some(gone) => return Err(pruned(format!("object {gone} of {}", change.name))),
                    None => {
                        self.roots.extend(id);
                        planner.set_ref(&change.name, old.clone())?;
                    }
                },
            }
        }
        for (change, from) in
            back.iter().filter(|(change, _)| change.name.starts_with(b"refs/") && change.name.0 != "refs/stash")
        {
            if let (Some(_), Some(to)) = (from, planner.repo.ref_id(&change.name)?) {
                planner.log(&change.name, *from, Some(to), message, false)?;
            }
        }
        let head = planner.repo.head()?;
        let made_here = changes.iter().any(|change| change.name.0 == "HEAD")
            || self.done.review.movements.iter().any(|moved| !moved.gained.is_empty());
        match head.id {
            Some(_) if head != old_head => planner.log(b"HEAD", old_head.id, head.id, message, false)?,
            None if old_head.id.is_some() && !made_here => {
                self.later.push(cat!(head.branch.unwrap_or_default(), ", which is now checked out"));
            }
            _ => {}
        }
        Ok(())
    }
}
