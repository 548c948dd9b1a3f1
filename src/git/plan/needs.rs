//! The objects that a set of changes relies on, and that `git gc` could take because nothing leads to them yet.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use bstr::ByteSlice;

use super::{Changes, FileChange, Plan};
use crate::base::{Bytes, Error, Result};
use crate::git::connectivity::{self, Traced};
use crate::git::objects::{Purpose, Spool};
use crate::git::repo::{Area, Target};
use crate::git::{Invocation, ObjectId, Repo, revision};

/// All of these are there.
pub struct Needs {
    /// What the changed refs will lead to, and no ref leads to now.
    pub history: BTreeSet<ObjectId>,
    /// The blobs of new index entries.
    pub staged: BTreeSet<ObjectId>,
    /// The content of the files that are written.
    pub contents: BTreeSet<ObjectId>,
}

pub enum Found {
    All(Needs),
    Missing(ObjectId),
}

pub fn missing(id: ObjectId) -> Error {
    fatal!("object {id} is missing, and the change would refer to it")
        .hint("nothing was changed; if `git gc` has just run, run the command again\notherwise `git fsck` with real Git lists what is missing")
}

/// These options exist to stage an id whether or not the repository has its blob.
fn stages_bare_ids(call: &Invocation) -> bool {
    const OPTIONS: [&str; 3] = ["--cacheinfo", "--index-info", "--info-only"];
    // An option may be abbreviated, and may have its value attached.
    let is_one = |word: &Bytes| {
        let name = word.split_str("=").next().unwrap_or_default();
        name.len() > "--".len() && OPTIONS.iter().any(|option| option.as_bytes().starts_with(name))
    };
    call.is(&["update-index"]) && call.words.iter().any(is_one)
}

fn new_text(repo: &Repo, file: &FileChange) -> Result<Vec<u8>> {
    file.new.filter(|new| new.mode.is_blob()).map_or(Ok(Vec::new()), |new| repo.objects.blob(new.id))
}

/// The repository with the refs that `changes` leave it.
fn with_refs(repo: &Repo, changes: &Changes) -> Repo {
    let mut after = repo.twin();
    after.draft.refs.extend(changes.refs.iter().map(|change| (change.name.0.clone(), change.new.clone())));
    after
}

/// The new values of refs, of their logs, and of the HEADs of worktrees that are written as files.
fn new_tips(repo: &Repo, changes: &Changes) -> Result<Vec<ObjectId>> {
    let mut tips: Vec<ObjectId> = changes.refs.iter().filter_map(|change| change.new.as_ref()?.id()).collect();
    for line in changes.logs.iter().flat_map(|log| log.text.lines()) {
        let new = line.split_str(" ").nth(1).and_then(|hex| ObjectId::from_hex(hex).ok());
        tips.extend(new.filter(|id| !id.is_null()));
    }
    for file in changes.files.iter().filter(|file| file.is_linked_head()) {
        tips.extend(Target::parse(&new_text(repo, file)?).and_then(|head| head.id()));
    }
    Ok(tips)
}

/// Where `changes` move the ends of a shallow history, makes `repo` stop at both the old and the new ones. Gives the
/// parents that refs lead to afterwards because an end has gone.
fn cross_shallow_ends(repo: &mut Repo, changes: &Changes) -> Result<Vec<ObjectId>> {
    let Some(file) = changes.files.iter().find(|file| file.area == Area::Git && file.path.0 == "shallow") else {
        return Ok(Vec::new());
    };
    let old = repo.shallow()?.clone();
    let new: HashSet<ObjectId> = new_text(repo, file)?.lines().filter_map(|hex| ObjectId::from_hex(hex).ok()).collect();
    let mut after = with_refs(repo, changes);
    after.assume_shallow(&old | &new);
    repo.assume_shallow(&old | &new);

    let mut lifted: Vec<ObjectId> = old.difference(&new).copied().filter(|id| repo.objects.has(*id)).collect();
    let mut tips = after.objects.commits_among(connectivity::ref_values(&after)?)?;
    let mut parents = Vec::new();
    loop {
        let unreached: HashSet<ObjectId> = revision::range(&after, &lifted, &tips)?.into_iter().collect();
        let reached: Vec<ObjectId> = lifted.extract_if(.., |id| !unreached.contains(id)).collect();
        if reached.is_empty() {
            return Ok(parents);
        }
        for id in reached {
            let own = repo.objects.commit(id)?.parents;
            tips.extend(own.iter().filter(|parent| repo.objects.has(**parent)));
            parents.extend(own);
        }
    }
}

/// The values of the refs that the plan read or changes. Git's notes, such as `ORIG_HEAD`, keep nothing from `git gc`.
fn near(repo: &Repo, plan: &Plan) -> BTreeSet<ObjectId> {
    let names = plan.scope.refs.iter().chain(plan.changes.refs.iter().map(|change| &change.name));
    let names = names.map(|name| name.as_slice()).filter(|name| name.starts_with(b"refs/"));
    names.chain([&b"HEAD"[..]]).filter_map(|name| repo.ref_id(name).ok().flatten()).collect()
}

/// `changes` are those of `plan`, or their reversal. `more` are further objects that must be whole.
pub fn find(repo: &Repo, plan: &Plan, changes: &Changes, more: &[ObjectId]) -> Result<Found> {
    let mut repo = repo.twin();
    // Only links are followed here, and what is written is checked as it is read.
    repo.objects.checked = false;
    let written = changes.files.iter().filter_map(|file| file.new).filter(|new| new.mode.is_blob());
    let contents: BTreeSet<ObjectId> = written.map(|new| new.id).collect();
    if let Some(id) = contents.iter().find(|id| !repo.objects.has(**id)) {
        return Ok(Found::Missing(*id));
    }

    let mut staged = BTreeSet::new();
    for change in &changes.index {
        let entries = change.new.iter().filter(|entry| entry.mode.is_blob() && !entry.flags.intent_to_add);
        let is_known = |id: &ObjectId| change.old.iter().any(|old| old.id == *id && old.mode.is_blob());
        staged.extend(entries.map(|entry| entry.id).filter(|id| !is_known(id)));
    }
    let absent = repo.objects.unpromised(staged.extract_if(.., |id| !repo.objects.will_have(*id)))?;
    if let Some(id) = absent.first().filter(|_| !stages_bare_ids(&repo.call)) {
        return Ok(Found::Missing(*id));
    }

    let roots = [new_tips(&repo, changes)?, cross_shallow_ends(&mut repo, changes)?, more.to_vec()].concat();
    let near = if roots.is_empty() { BTreeSet::new() } else { near(&repo, plan) };
    Ok(match connectivity::trace(&repo, &roots, &near)? {
        Traced::Whole(history) => Found::All(Needs { history, staged, contents }),
        Traced::Missing(id) => Found::Missing(id),
    })
}

/// Copies to `spool` each stored object that `plan` relies on and `git gc` could take, so that the plan can wait.
pub fn hold(call: &Invocation, plan: &Plan, spool: &Arc<Spool>) -> Result {
    if plan.creates || plan.changes == Changes::default() {
        return Ok(());
    }
    let repo = plan.open(call, spool, None)?;
    let objects = &repo.objects;
    let sent = plan.changes.push.iter().flat_map(|push| push.sending()).filter_map(|update| Some(update.new?.0));
    let Needs { mut history, mut staged, mut contents } = match find(&repo, plan, &plan.changes, &Vec::from_iter(sent))?
    {
        Found::All(needs) => needs,
        Found::Missing(id) => return Err(missing(id)),
    };
    history.retain(|id| !objects.brings(*id));
    staged.retain(|id| !objects.brings(*id));
    contents.retain(|id| !objects.brings(*id) && spool.header(*id).is_none());

    // A blob of the commit that is checked out afterwards is either in `history` or safe under a ref.
    if !staged.is_empty() || !contents.is_empty() {
        for entry in objects.flatten(with_refs(&repo, &plan.changes).head_tree()?)? {
            if entry.mode.is_blob() {
                staged.remove(&entry.id);
                contents.remove(&entry.id);
            }
        }
    }
    history.append(&mut staged);
    // `git gc` spares what is staged, though not in a private index.
    if plan.location.private_index.is_none() && !(history.is_empty() && contents.is_empty()) {
        for entry in repo.index()?.entries().iter().filter(|entry| entry.mode.is_blob()) {
            history.remove(&entry.id);
            contents.remove(&entry.id);
        }
    }
    for (ids, purpose) in [(history, Purpose::Publish), (contents, Purpose::Content)] {
        for id in ids {
            let (kind, data) = objects.read(id)?;
            spool.add(id, kind, &data, purpose)?;
        }
    }
    Ok(())
}
