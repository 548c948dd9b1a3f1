//! Assesses a worker's proposal that no rule and no person is going to judge, such as an undo. It only reads.
//!
//! The broker knows what each ref, index entry and file may become, so the worker chooses only among those changes.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::{shape, statements, unsound};
use crate::base::{Halt, Result};
use crate::git::assess::{Basis, adopt, conclude, ready_unless_lacking, states_within_fence};
use crate::git::objects::{HashKind, Incoming};
use crate::git::plan::{Changes, Draft, FileChange, IndexChange, Planned, Proposed, RefChange, Reply};
use crate::git::remote::hash_kind;
use crate::git::repo::{Area, Content, Location};
use crate::git::{Invocation, Mode, Repo};

/// The changes that a plan may make. Besides, it may write reflogs, and make or remove the folders above its files.
pub trait Prescription {
    fn has_ref(&self, change: &RefChange) -> bool;

    fn has_entries(&self, change: &IndexChange) -> Result<bool>;

    /// `after` is the repository as the plan leaves it.
    fn has_file(&self, file: &FileChange, after: &Repo) -> Result<bool>;

    fn has_pack(&self, _pack: &Incoming) -> bool {
        false
    }

    /// See [`Basis::examines_commits`].
    fn examines_commits(&self) -> bool {
        true
    }
}

/// A reflog goes with its ref, whatever lines it has gained. The stash's is its list, and so is work.
pub fn is_reflog(file: &FileChange) -> bool {
    let own = file.path.strip_prefix(b"worktrees/").and_then(|rest| Some(rest.split_once_str("/")?.1));
    file.area == Area::Git && own.unwrap_or(&file.path).starts_with(b"logs/") && file.path.0 != "logs/refs/stash"
}

pub fn assess(
    call: &Invocation,
    location: &Location,
    draft: Draft,
    prescription: &dyn Prescription,
) -> Result<Planned> {
    let (planned, spool) = draft;
    planned.assessed_by(|proposed| {
        check_form(&proposed, prescription)?;
        let halt = Halt::default();
        let basis = &Basis { examines_commits: prescription.examines_commits(), ..Basis::local(call, location, &halt) };
        let (mut plan, hints) = adopt(location, Proposed { made: Vec::new(), reply: Reply::default(), ..proposed });
        let states = states_within_fence(basis, &plan, &spool)?;
        if plan.creates == states.before.exists() || plan.sha256 != (states.before.objects.hash == HashKind::Sha256) {
            return Err(unsound("it is for another repository"));
        }
        statements::drop_false_caches(&states, &mut plan)?;
        check_changes(&plan.changes, &states.after, prescription)?;
        ready_unless_lacking(&states, conclude(basis, &states, &hints, plan))
    })
}

fn check_form(proposed: &Proposed, prescription: &dyn Prescription) -> Result {
    shape::check_lists(proposed)?;
    let Changes { logs, files, push, lfs, packing, .. } = &proposed.changes;
    let has_other_pack = !proposed.packs.iter().all(|pack| prescription.has_pack(pack));
    if push.is_some() || !lfs.is_empty() || !packing.is_idle() || has_other_pack {
        return Err(unsound("it pushes, packs or stores what was not asked for"));
    }
    if let Some(file) = files.iter().find(|file| !file.path.is_empty() && !shape::is_plain(&file.path)) {
        return Err(unsound(format!("'{}' is not a plain path", file.path)));
    }
    logs.iter().try_for_each(|lines| shape::check_log(lines, hash_kind(proposed.sha256)))
}

fn check_changes(changes: &Changes, after: &Repo, prescription: &dyn Prescription) -> Result {
    let unasked = |name| Err(unsound(format!("it changes '{name}' in a way that was not asked for")));
    if let Some(change) = changes.refs.iter().find(|change| !prescription.has_ref(change)) {
        return unasked(&change.name);
    }
    for change in &changes.index {
        if !prescription.has_entries(change)? {
            return unasked(&change.path);
        }
    }
    // From the inside out, so that a folder comes after what it holds.
    let mut folders: BTreeSet<(&Area, &[u8])> = BTreeSet::new();
    for file in changes.files.iter().rev() {
        let is_plain = |mode| !file.config && file.new.is_none_or(|new| new == Content::new(mode, new.id));
        let is_folder_or_nothing = is_plain(Mode::Tree) && file.old.is_none_or(|old| old.mode == Mode::Tree);
        let is_incidental = (is_reflog(file) && is_plain(Mode::File))
            || (is_folder_or_nothing && folders.contains(&(&file.area, file.path.as_slice())));
        if !is_incidental && !prescription.has_file(file, after)? {
            return unasked(&file.path);
        }
        let above = file.path.find_iter("/").chain([0]).map(|end| &file.path[..end]);
        folders.extend(above.map(|folder| (&file.area, folder)));
    }
    Ok(())
}
