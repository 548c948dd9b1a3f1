//! Takes back an apply that was cut short. The caller has seen that its locks were held throughout.
//!
//! Every change knows both its old and its new value, so a rollback is the same writer run on the reversed changes.
//! Only what has exactly its new value is put back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::{BString, ByteSlice};

use super::batch::is_temporary;
use super::handles::writable;
use super::{Applier, LogLengths, lfs, objects, same_file, write};
use crate::base::Result;
use crate::git::index::{Entry, Stat};
use crate::git::objects::Spool;
use crate::git::plan::needs::{self, Found};
use crate::git::plan::{Changes, FileChange, IndexChange, RefChange};
use crate::git::repo::{Area, Content, Target, refs};
use crate::git::worktree::Hashing;
use crate::git::{Repo, worktrees};
use crate::sys::{FileKind, Folder, split_path};

/// Real Git rewrites these without a lock, for instance when an editor fetches.
const SCRATCH: [&str; 2] = ["FETCH_HEAD", "COMMIT_EDITMSG"];

pub enum RolledBack {
    /// All is as it was, but for these files, which have been changed since.
    Done { left: Vec<BString> },
    /// Nothing was touched, for this reason.
    Refused(BString),
}

/// How the repository stands to the plan.
#[derive(Default)]
struct Survey {
    /// What is in place, reversed.
    back: Changes,
    /// The files that have neither their old content nor their new.
    left: Vec<BString>,
    /// Something in the Git folder that only other work can have made so.
    overtaken: Option<BString>,
}

fn is_scratch(path: &[u8]) -> bool {
    !path.starts_with(b"refs/") && SCRATCH.iter().any(|name| split_path(path).1 == name.as_bytes())
}

fn shown(file: &FileChange) -> BString {
    match &file.area {
        Area::Work => file.path.0.clone(),
        Area::Git => cat!(".git/", file.path),
        Area::Folder(root) => cat!(root, "/", file.path),
    }
}

fn is_blob(content: Option<Content>) -> bool {
    content.is_some_and(|content| content.mode.is_blob())
}

/// Whether nothing stays in the folder at `path` once the paths in `going` have gone.
fn is_emptied(root: &Folder, path: &[u8], going: &BTreeSet<&[u8]>) -> Result<bool> {
    let Some((_, names)) = root.listed(path)? else { return Ok(true) };
    for (name, kind) in names.into_iter().filter(|(name, _)| !is_temporary(name)) {
        let inner = cat!(path, "/", name);
        if !going.contains(inner.as_slice()) || (kind == FileKind::Folder && !is_emptied(root, &inner, going)?) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether something that the plan didn't write stands where `file` would be put back.
fn is_obstructed(root: &Folder, file: &FileChange, going: &BTreeSet<&[u8]>) -> Result<bool> {
    if file.new.is_none() {
        return Ok(false);
    }
    for above in file.path.find_iter("/").map(|slash| &file.path[..slash]) {
        if !going.contains(above) && root.meta(above)?.is_some_and(|meta| meta.kind != FileKind::Folder) {
            return Ok(true);
        }
    }
    Ok(is_blob(file.new) && !is_emptied(root, &file.path, going)?)
}

impl Survey {
    fn of(repo: &Repo, changes: &Changes) -> Result<Self> {
        let mut survey = Self::default();
        for RefChange { name, old, new } in &changes.refs {
            let now = repo.read_ref(name)?;
            if now == *new {
                survey.back.refs.push(RefChange { name: name.clone(), old: now, new: old.clone() });
            } else if now != *old && !is_scratch(name) {
                survey.overtaken = Some(name.0.clone());
            }
        }
        for IndexChange { path, old, new } in &changes.index {
            let index = repo.index()?;
            if index.stages(path) == new {
                // The old stat data could vouch for a file that has changed.
                let restored = old.iter().map(|entry| Entry { stat: Stat::default(), ..entry.clone() }).collect();
                survey.back.index.push(IndexChange { path: path.clone(), old: new.clone(), new: restored });
            } else if index.stages(path) != old {
                survey.overtaken = Some(cat!("what is staged for ", path));
            }
        }
        for group in changes.files.chunk_by(|one, other| one.area == other.area) {
            survey.files(repo, group)?;
        }
        Ok(survey)
    }

    /// `group` is all in one area.
    fn files(&mut self, repo: &Repo, group: &[FileChange]) -> Result {
        let mut back = Vec::new();
        for file in group {
            let now = repo.on_disk(&file.area, &file.path, Hashing::Only)?;
            // Between a folder and a file there is a moment with neither.
            let between = now.is_none() && !is_blob(file.old);
            if Content::same(now, file.old) {
                continue;
            } else if same_file(now, file.new) || between {
                back.push(FileChange { old: now, new: file.old, blob: None, ..file.clone() });
            } else if file.area != Area::Git {
                self.left.push(shown(file));
            } else if !is_scratch(&file.path) {
                self.overtaken = Some(shown(file));
            }
        }
        let root = repo.area(&group[0].area)?;
        let going = back.iter().map(|file| file.path.as_slice()).collect();
        for file in &back {
            if root.as_ref().map_or(Ok(false), |root| is_obstructed(root, file, &going))? {
                self.left.push(shown(file));
            } else {
                self.back.files.push(file.clone());
            }
        }
        Ok(())
    }
}

impl Applier<'_> {
    /// Whether an interrupted apply had written everything.
    pub fn is_complete(&self, lengths: &LogLengths) -> Result<bool> {
        let repo = self.open()?;
        let changes = &self.plan.changes;
        // A plan of objects alone leaves no mark to go by, and rolling it back changes nothing.
        if *changes == Changes::default() || !lfs::are_stored(&repo, &changes.lfs)? {
            return Ok(false);
        }
        for (log, length) in changes.logs.iter().zip(&lengths.0) {
            let text = repo.stored_git_file(&log.path)?.unwrap_or_default();
            if !text.get(length.unwrap_or(0) as usize..).is_some_and(|added| added.starts_with(&log.text)) {
                return Ok(false);
            }
        }
        for change in &changes.refs {
            if repo.read_ref(&change.name)? != change.new {
                return Ok(false);
            }
        }
        for change in &changes.index {
            if repo.index()?.stages(&change.path) != change.new {
                return Ok(false);
            }
        }
        // Files are written first. So once a ref or the index has changed, a file that differs was edited afterwards.
        for file in changes.files.iter().filter(|_| changes.refs.is_empty() && changes.index.is_empty()) {
            if !Content::same(repo.on_disk(&file.area, &file.path, Hashing::Only)?, file.new) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The locks cover what the plan changes. This finds work that needs none of them and yet rests on the plan.
    fn built_on(&self, repo: &Repo, back: &Changes) -> Result<Option<BString>> {
        let changes = &self.plan.changes;
        if self.plan.creates {
            let own: BTreeMap<&BString, _> = changes.refs.iter().map(|change| (&change.name.0, &change.new)).collect();
            let is_other = |(name, now): &(BString, _)| own.get(name).is_none_or(|new| new.as_ref() != Some(now));
            let other = repo.refs(b"refs/")?.into_iter().find(is_other);
            return Ok(other.map(|(name, _)| cat!(name, " has been made since")));
        }
        let is_others_head = |name: &[u8]| name.ends_with(b"/HEAD") && !name.starts_with(b"refs/");
        let names = changes.refs.iter().map(|change| &change.name).chain(changes.files.iter().map(|file| &file.path));
        if names.into_iter().any(|name| is_others_head(name)) {
            return Ok(None);
        }
        for change in back.refs.iter().filter(|change| change.new.is_none() && change.name.starts_with(b"refs/heads/"))
        {
            if let Some(worktree) = worktrees::using(repo, &change.name, true)? {
                return Ok(Some(cat!(change.name, " is checked out at '", worktree.path, "'")));
            }
        }
        Ok(None)
    }

    /// Why putting things back would do harm, if it would.
    fn objection(&self, repo: &Repo) -> Result<Option<BString>> {
        let Survey { mut back, overtaken, .. } = Survey::of(repo, &self.plan.changes)?;
        if let Some(what) = overtaken {
            return Ok(Some(cat!(what, " has been changed since")));
        }
        if let Some(reason) = self.built_on(repo, &back)? {
            return Ok(Some(reason));
        }
        // `git gc` never spared what the likes of `ORIG_HEAD` name.
        back.refs.retain(|change| change.name.0 == "HEAD" || !refs::is_pseudo(&change.name));
        Ok(match needs::find(repo, self.plan, &back, &[]) {
            Ok(Found::All(_)) => None,
            Ok(Found::Missing(id)) => Some(format!("object {id}, which its old state needs, is gone").into()),
            Err(error) => Some(format!("its old state cannot be read: {error}").into()),
        })
    }

    /// `saved` holds what the plan displaces. The plan's new objects stay: nothing refers to them.
    pub fn roll_back(&self, saved: Spool, lengths: &LogLengths) -> Result<RolledBack> {
        let mut repo = self.plan.open(self.call, &Arc::new(saved), None)?;
        // What is put back must be whole without a pack that was never copied.
        repo.objects.packs.clear();
        if let Some(reason) = self.objection(&repo)? {
            return Ok(RolledBack::Refused(reason));
        }
        write::remove_temporaries(&repo, self.plan)?;
        // `git gc` may have taken the displaced objects meanwhile.
        objects::publish(&repo)?;
        lfs::withdraw(&repo, &self.plan.changes.lfs, self.plan.creates)?;
        write::truncate_logs(&repo, &self.plan.changes.logs, &lengths.0)?;
        let Survey { back, left, .. } = Survey::of(&repo, &self.plan.changes)?;
        write::changes(&mut repo, &back, &[])?;
        if self.plan.creates {
            self.dismantle(&repo)?;
        }
        Ok(RolledBack::Done { left })
    }

    /// Removes what is left of a repository that the plan was making. Without HEAD it reads as having nothing.
    fn dismantle(&self, repo: &Repo) -> Result {
        let changes = &self.plan.changes;
        if changes.files.iter().all(|file| file.area != Area::Git) {
            return Ok(());
        }
        let Some(git) = writable(repo, &Area::Git)? else { return Ok(()) };
        for change in &changes.refs {
            let path = repo.git_path(&change.name);
            if git.read(&path)?.is_some_and(|text| Target::parse(&text) == change.new) {
                git.remove(&path)?;
            }
        }
        if repo.tables().is_some() {
            super::reftable::dismantle(&git, b"")?;
        }
        if !changes.index.is_empty() {
            git.remove(b"index")?;
        }
        self.plan.packs.iter().try_for_each(|pack| objects::withdraw(repo, pack))?;
        for name in ["logs", "objects", "refs"] {
            write::remove_empty_tree(&git, name.as_bytes())?;
        }
        Ok(())
    }
}
