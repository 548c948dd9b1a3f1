//! Has a worker draft an undo, and holds it to the change that it reverses.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::ByteSlice;

use crate::base::bytes::as_path;
use crate::base::{Bytes, Halt, Result};
use crate::broker::RepoStore;
use crate::git::assess::untrusted::prescribed::{self, Prescription, is_reflog};
use crate::git::assess::untrusted::unsound;
use crate::git::jobs::{self, Job, UndoJob};
use crate::git::plan::{Changes, FileChange, IndexChange, Plan, Planned, RefChange};
use crate::git::repo::{Area, Content};
use crate::git::worktree::Hashing;
use crate::git::{Invocation, Mode, Repo};
use crate::policy::Policy;
use crate::tools::repository::kept::Kept;
use crate::tools::repository::stored::SAVED;
use crate::tools::{incoming, operators_rights};
use crate::worker::{Rights, Workers};

/// Each thing may go back from what the change made it to what it was.
struct Reversal<'a> {
    refs: BTreeMap<&'a Bytes, &'a RefChange>,
    index: BTreeMap<&'a Bytes, &'a IndexChange>,
    files: BTreeMap<(&'a Area, &'a Bytes), &'a FileChange>,
}

impl<'a> Reversal<'a> {
    fn of(done: &'a Changes) -> Self {
        Self {
            refs: done.refs.iter().map(|change| (&change.name, change)).collect(),
            index: done.index.iter().map(|change| (&change.path, change)).collect(),
            files: done.files.iter().map(|file| ((&file.area, &file.path), file)).collect(),
        }
    }
}

impl Prescription for Reversal<'_> {
    fn has_ref(&self, change: &RefChange) -> bool {
        self.refs.get(&change.name).is_some_and(|done| change.old == done.new && change.new == done.old)
    }

    fn has_entries(&self, change: &IndexChange) -> Result<bool> {
        Ok(self.index.get(&change.path).is_some_and(|done| change.old == done.new && change.new == done.old))
    }

    fn has_file(&self, file: &FileChange, _: &Repo) -> Result<bool> {
        let Some(done) = self.files.get(&(&file.area, &file.path)) else { return Ok(false) };
        if is_reflog(file) {
            // It comes back without the lines that name a pruned commit, and with the undo's own.
            let form = |content: Option<Content>| content.map(|content| (content.mode, content.permissions));
            return Ok(form(file.new) == form(done.old) && !file.config);
        }
        let has_lost_folder = file.old.is_none() && done.new.is_some_and(|new| new.mode == Mode::Tree);
        let spares_later_work = Content::same(file.old, done.new) || has_lost_folder;
        Ok(spares_later_work && file.new == done.old && file.config == done.config)
    }
}

/// Allows what `done` wrote outside its repository.
fn allow_other_folders(rights: &mut Rights, done: &Changes) {
    let mut places = BTreeSet::new();
    for file in &done.files {
        if let Area::Folder(root) = &file.area {
            places.insert((root.path(), file.path.split_str("/").next().unwrap_or_default()));
        }
    }
    for (root, name) in places {
        rights.allow_names(root);
        // A link is put back as a link, so what it leads to stays out of reach.
        let place = root.join(as_path(name));
        if !place.is_symlink() {
            rights.allow(&place);
        }
    }
}

/// Whether anything that an undo would put back is as `done` left it.
fn still_stands(repo: &Repo, done: &Plan) -> Result<bool> {
    let Changes { refs, index, files, push, .. } = &done.changes;
    let tracking = push.as_ref().map(|push| push.tracking_refs()).unwrap_or_default();
    for change in refs.iter().filter(|change| change.name.starts_with(b"refs/") && !tracking.contains(&change.name)) {
        if repo.read_ref(&change.name)? == change.new {
            return Ok(true);
        }
    }
    for change in index.iter().filter(|_| done.location.private_index.is_none()) {
        if repo.index()?.stages(&change.path) == change.new {
            return Ok(true);
        }
    }
    let is_saved =
        |file: &&FileChange| file.old.is_some_and(|old| old.mode.is_blob()) && !Content::same(file.old, file.new);
    for file in files.iter().filter(is_saved).filter(|file| !is_reflog(file)) {
        if Content::same(repo.on_disk(&file.area, &file.path, Hashing::Only)?, file.new) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `done` is the plan of `kept`, with the paths that its repository has now.
pub fn plan(store: &RepoStore, policy: &Policy, call: &Invocation, kept: &Kept, done: &Plan) -> Result<Planned> {
    let saved = kept.folder.join(SAVED);
    let mut rights = operators_rights::new(&store.home, policy);
    let repo = done.open(call, &Arc::default(), None)?;
    operators_rights::allow_repository(&mut rights, &repo)?;
    allow_other_folders(&mut rights, &done.changes);
    rights.allow(&saved);
    let job = Job::Undo(Box::new(UndoJob {
        call: call.clone(),
        // Its packs are in the repository by now.
        done: Plan { packs: Vec::new(), ..done.clone() },
        saved: Bytes::of_path(&saved),
        message: format!("ztac undo {}", kept.id),
    }));
    let talk = |line: &mut _| jobs::draft(line, &job, &store.folder);
    let ((), draft) = Workers::new()?.run_once(rights, &incoming::folder(store)?, &Halt::default(), talk)?;
    // The undo data goes if there is nothing left to undo, and it may be the only copy of some work.
    if matches!(&draft.0, Planned::Nothing(reply) if reply.status == 0) && still_stands(&repo, done)? {
        return Err(unsound("it finds nothing left of a change that still stands"));
    }
    prescribed::assess(call, &done.location, draft, &Reversal::of(&done.changes))
}
