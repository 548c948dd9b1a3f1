//! Turns a draft into a proposal, and refuses one that couldn't be written safely.

use std::collections::{BTreeSet, HashMap};

use bstr::{BString, ByteSlice};
use gix_glob::pattern::Case;

use super::{Planner, protected};
use crate::audit::Made;
use crate::base::{Result, text};
use crate::git::assess::{self, Basis};
use crate::git::fence::fold;
use crate::git::index::{self, Entry, Stat};
use crate::git::objects::HashKind;
use crate::git::plan::{
    Changes, FileChange, Id, IndexChange, LogLines, Planned, Proposed, RefChange, Reply, check_path,
};
use crate::git::repo::{Area, Content};
use crate::git::{Mode, ObjectId, lfs};
use crate::policy::checks::Hook;
use crate::sys::{FileKind, split_path};

/// The folders above `path`, nearest first, ending with the empty path.
fn folders_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| split_path(path).0)).skip(1)
}

impl Planner {
    /// Proposes the draft and has it assessed, all in this process. `outcome` is what the verb returned.
    pub fn finish(mut self, verb: &str, outcome: Result) -> Result<Planned> {
        let proposed = self.propose(verb, outcome)?;
        let repo = &self.repo;
        let basis = Basis {
            call: &repo.call,
            location: &repo.location,
            answers: &self.remote_answers,
            trust: &self.trust,
            halt: &repo.objects.halt,
            index: self.old_index.as_ref().or(repo.index.get()).cloned(),
            examines_commits: true,
        };
        proposed.assessed_by(|proposed| assess::assess(&basis, proposed, repo.objects.spool.clone()))
    }

    /// The proposal's objects are in the spool of `repo`.
    pub fn propose(&mut self, verb: &str, outcome: Result) -> Result<Planned<Proposed>> {
        let proposed = self.propose_draft(verb, outcome);
        match assess::missed_objects(&self.repo) {
            Some(question) if !matches!(proposed, Ok(Planned::Query(_))) => Ok(Planned::Question(question)),
            _ => proposed,
        }
    }

    fn propose_draft(&mut self, verb: &str, outcome: Result) -> Result<Planned<Proposed>> {
        let outcome = outcome.and_then(|()| self.smudge());
        if let Some(question) = self.question.take() {
            return Ok(Planned::Question(question));
        }
        if let Some(query) = self.query.take() {
            return Ok(Planned::Query(query));
        }
        let (changes, refreshed) = match outcome {
            Ok(()) => self.changes()?,
            Err(error) => {
                // What it has printed would tell of commits that now aren't made.
                if !self.made.is_empty() {
                    self.out.clear();
                }
                let stderr = (text::block(&self.err) + &error.report()).into();
                return Ok(Planned::Nothing(Reply { stdout: self.out.clone().into(), stderr, ..Reply::from(error) }));
            }
        };
        let scope = self.repo.scope();
        let adds_objects = !self.repo.objects.spool.published().is_empty() || !self.repo.objects.packs.is_empty();
        let idle = changes == Changes::default() && refreshed.is_empty() && !adds_objects;
        let occasions = [
            (verb.split(' ').next().unwrap_or(verb), !idle),
            ("refs", !changes.refs.is_empty()),
            ("index", !changes.index.is_empty()),
        ];
        let occasions: Vec<&str> = occasions.into_iter().filter(|(_, due)| *due).map(|(name, _)| name).collect();
        let ran = |hook: &Hook| format!("the cell says that it ran the {} hook", hook.name()).into();
        self.notes.extend(self.hooks_run.iter().map(ran));
        let hooks_told = self.tell_of_skipped_hooks(&occasions);
        let reply = Reply {
            stdout: std::mem::take(&mut self.out).into(),
            stderr: text::block(&self.err).into(),
            status: self.status,
            sequel: self.sequel.take().map(Box::new),
        };
        if idle {
            return Ok(Planned::Nothing(reply));
        }
        Ok(Planned::Ready(Box::new(Proposed {
            sha256: self.repo.objects.hash == HashKind::Sha256,
            creates: !self.repo.exists(),
            changes,
            packs: self.repo.objects.packs.iter().map(|pack| pack.source.clone()).collect(),
            refreshed,
            reply,
            notes: self.notes.iter().cloned().map(Into::into).collect(),
            hooks_told,
            made: self.take_made(),
            scope,
            hints: std::mem::take(&mut self.hints),
        })))
    }

    /// The commits that were written, but for any that a dry run has dropped again.
    fn take_made(&mut self) -> Vec<Made> {
        let is_kept = |made: &Made| ObjectId::from_hex(made.id.as_bytes()).is_ok_and(|id| self.repo.objects.has(id));
        std::mem::take(&mut self.made).into_iter().filter(is_kept).collect()
    }

    /// Notes each hook that Git would have run. Gives those that the caller hears of for the first time.
    fn tell_of_skipped_hooks(&mut self, occasions: &[&str]) -> Vec<String> {
        let mut told = Vec::new();
        for hook in crate::git::hooks::skipped_hooks(&self.repo, occasions) {
            let is_among = |hooks: &[Hook]| hooks.iter().any(|one| one.name() == hook);
            if is_among(&self.hooks_run) {
                continue;
            }
            self.notes.push(format!("the {hook} hook is not run").into());
            if self.hooks_told.iter().any(|known| known == hook) {
                continue;
            }
            let why = if is_among(&self.hooks) {
                "`[hooks] run` lists it, but this command goes without"
            } else if is_among(&[Hook::PreCommit, Hook::CommitMsg]) {
                "a cell runs it if `[hooks] run` in the operator's policy lists it"
            } else {
                "`[hooks] run` in the operator's policy can list only pre-commit and commit-msg"
            };
            self.err.extend(format!("ztac: the {hook} hook was not run: {why}\n").bytes());
            told.push(hook.to_owned());
        }
        told
    }

    fn changes(&mut self) -> Result<(Changes, Vec<Entry>)> {
        self.make_parents()?;
        self.prune_parents()?;
        protected::spare_protected(self)?;
        let draft = &self.repo.draft;
        let mut changes = Changes { push: self.push.take(), lfs: lfs::additions(&self.repo), ..Changes::default() };
        if !self.packing.is_idle() {
            changes.packing = std::mem::take(&mut self.packing);
        }
        for (name, new) in &draft.refs {
            let old = self.old_refs.get(name).cloned().flatten();
            changes.refs.extend((old != *new).then(|| RefChange { name: name.clone().into(), old, new: new.clone() }));
        }
        changes.logs = draft
            .appended
            .iter()
            .map(|(path, text)| LogLines { path: path.clone().into(), text: text.text().into() })
            .collect();
        for (area, files) in &draft.files {
            for (path, new) in files {
                let key = (area.clone(), path.clone());
                let old = self.old_files.get(&key).copied().flatten();
                if !Content::same(old, *new) || Content::differ_in_permissions(old, *new) {
                    self.check_replacement(area, path, old, *new)?;
                    let blob = draft.checked_out.get(path).filter(|_| *area == Area::Work).copied().map(Id);
                    changes.files.push(FileChange {
                        area: area.clone(),
                        path: path.clone().into(),
                        old,
                        new: *new,
                        blob,
                        config: self.configs.contains(&key),
                    });
                }
            }
        }
        self.check_case(&changes)?;
        self.check_respellings(&changes)?;
        let mut refreshed = Vec::new();
        if let Some(old_index) = &self.old_index {
            for (old, new) in index::differing(old_index, &*self.repo.index()?) {
                if old != new {
                    new.iter().try_for_each(|entry| check_path(&entry.path, entry.mode))?;
                    let path = old.first().or(new.first()).map(|entry| entry.path.clone()).unwrap_or_default();
                    changes.index.push(IndexChange { path, old: old.to_vec(), new: new.to_vec() });
                } else if old[0].stat != new[0].stat && new[0].stat != Stat::default() {
                    refreshed.push(new[0].clone());
                }
            }
        }
        if !changes.index.is_empty() && self.repo.location.private_index.is_none() {
            let had_record = self.old_index.as_ref().is_some_and(|old| !old.resolved.is_empty());
            let ends_conflict = changes.index.iter().any(|change| change.old.iter().any(|entry| entry.stage != 0));
            changes.forgets_resolved = (had_record || ends_conflict) && self.repo.index()?.resolved.is_empty();
        }
        changes.forgets_resolved |= self.forgets_resolved;
        Ok((changes, refreshed))
    }

    /// Puts each missing folder in the plan, so that undo can take it away again.
    fn make_parents(&mut self) -> Result {
        let mut needed = BTreeSet::new();
        for (area, files) in &self.repo.draft.files {
            for (path, _) in files.iter().filter(|(_, content)| content.is_some()) {
                needed.extend(folders_above(path).map(|folder| (area.clone(), BString::from(folder))));
            }
        }
        // A reflog's folders are made as it is written, but nothing may stand in their way either.
        let for_logs = self
            .repo
            .draft
            .appended
            .keys()
            .flat_map(|path| folders_above(path))
            .map(|folder| (Area::Git, folder.into()));
        for (area, folder) in for_logs.chain(needed.iter().cloned()).collect::<BTreeSet<(Area, BString)>>() {
            if self.repo.is_in_tables(&area, &folder) {
                continue;
            }
            let root = self.repo.area(&area)?;
            let is_folder = match self.repo.draft.file(&area, &folder) {
                Some(drafted) => drafted.map(|content| content.mode == Mode::Tree),
                None if folder.is_empty() => root.map(|_| true),
                None => {
                    root.map(|root| root.meta(&folder)).transpose()?.flatten().map(|meta| meta.kind == FileKind::Folder)
                }
            };
            match is_folder {
                None if needed.contains(&(area.clone(), folder.clone())) => self.make_folder(&area, &folder)?,
                None | Some(true) => {}
                Some(false) => {
                    return Err(fatal!("cannot write below '{folder}': it is a file or a link, not a folder")
                        .hint("move it away"));
                }
            }
        }
        Ok(())
    }

    /// Whether the plan leaves anything in `folder`.
    pub(super) fn holds_anything(&self, area: &Area, folder: &[u8]) -> Result<bool> {
        let (draft, start) = (&self.repo.draft, cat!(folder, if folder.is_empty() { "" } else { "/" }));
        if draft.files_below(area, &start).any(|(path, content)| content.is_some() && path != folder) {
            return Ok(true);
        }
        for path in self.repo.stored_names(area, folder)?.iter().map(|name| cat!(start, name)) {
            // A folder of refs in a table is there only by what it holds.
            let is_implied = self.repo.is_in_tables(area, &path) && self.repo.stored_git_file(&path)?.is_none();
            if if is_implied { self.holds_anything(area, &path)? } else { draft.file(area, &path) != Some(None) } {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn prune_parents(&mut self) -> Result {
        let removed = self.pruned.iter().filter(|(area, path)| {
            self.repo.draft.file(area, path) == Some(None)
                && (*area == Area::Work
                    || self.old_files.get(&(area.clone(), path.clone())).is_some_and(Option::is_some))
        });
        let folders = removed
            .flat_map(|(area, path)| folders_above(path).map(move |folder| (area.clone(), BString::from(folder))));
        for (area, folder) in folders.collect::<BTreeSet<_>>().into_iter().rev() {
            // Like Git, leave the caller's current folder, and the Git folder's own structure.
            let stays = match area {
                Area::Work => self.repo.prefix.starts_with(&cat!(folder, "/")),
                Area::Git => {
                    !folder.contains(&b'/')
                        && !folder.starts_with(b"rebase-")
                        && folder != "sequencer"
                        && folder != "worktrees"
                }
                Area::Folder(_) => false,
            };
            if !stays
                && !folder.is_empty()
                && self.repo.draft.file(&area, &folder).is_none()
                && self.repo.area(&area)?.map(|root| root.folder(&folder)).transpose()?.flatten().is_some()
                && !self.holds_anything(&area, &folder)?
            {
                self.set_file(&area, &folder, None)?;
            }
        }
        Ok(())
    }

    fn check_replacement(&self, area: &Area, path: &[u8], old: Option<Content>, new: Option<Content>) -> Result {
        if old.is_some_and(|old| old.mode == Mode::Tree)
            && !Content::same(old, new)
            && self.holds_anything(area, path)?
        {
            let doing = if new.is_some() { "replace" } else { "remove" };
            return Err(
                fatal!("cannot {doing} the folder '{}': it is not empty", path.as_bstr()).hint("move its files away")
            );
        }
        Ok(())
    }

    /// A file that is written under a new spelling seems to be there already, so removing the old name would lose it.
    fn check_respellings(&self, changes: &Changes) -> Result {
        let removed = changes.files.iter().filter(|file| file.area == Area::Work && file.new.is_none());
        let removed: HashMap<String, &FileChange> = removed.map(|file| (fold(&file.path), file)).collect();
        if removed.is_empty() {
            return Ok(());
        }
        for (path, _) in self.repo.draft.files_below(&Area::Work, b"").filter(|(_, new)| new.is_some()) {
            let Some(twin) = removed.get(&fold(path)) else { continue };
            let worktree = self.repo.worktree()?;
            let identity = |path: &[u8]| worktree.meta(path).map(|meta| meta.map(|meta| (meta.device, meta.inode)));
            if identity(path)? == identity(&twin.path)? {
                return Err(fatal!("'{path}' and '{}' would be the same on this file system", twin.path)
                    .hint("go by way of a third name, or use real Git"));
            }
        }
        Ok(())
    }

    /// Where the file system folds case, two names that differ only so would be one file.
    fn check_case(&self, changes: &Changes) -> Result {
        let mut written = changes.files.iter().filter(|file| file.area == Area::Work && file.new.is_some()).peekable();
        if written.peek().is_none() || (self.repo.case()? != Case::Fold && self.repo.git_file("hEaD")?.is_none()) {
            return Ok(());
        }
        let index = self.repo.index()?;
        let mut spellings: HashMap<String, BTreeSet<&[u8]>> = HashMap::new();
        for path in index.entries().iter().map(|entry| &entry.path).chain(written.clone().map(|file| &file.path)) {
            spellings.entry(fold(path)).or_default().insert(path);
        }
        for file in written {
            for name in folders_above(&file.path).chain([file.path.as_slice()]) {
                if let Some(other) = spellings.get(&fold(name)).and_then(|all| all.iter().find(|other| **other != name))
                {
                    return Err(fatal!(
                        "'{}' and '{}' would be the same on this file system",
                        name.as_bstr(),
                        other.as_bstr()
                    )
                    .hint("rename one of them on a file system that tells case apart"));
                }
            }
        }
        Ok(())
    }
}
