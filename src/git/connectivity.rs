//! Whether objects are there with all that they lead to. It only reads.
//!
//! That an object is stored proves nothing about its history: a killed fetch or `git gc` can leave a commit without
//! its tree. Only what a ref leads to is taken on trust, as in Git.

use std::collections::{BTreeSet, HashSet};

use super::objects::packed::has_older_bases;
use super::objects::{Kind, Revisits};
use super::repo::Target;
use super::{ObjectId, Repo, revision};
use crate::base::Result;

pub enum Traced {
    /// What the roots lead to and no ref does. All of it is there.
    Whole(BTreeSet<ObjectId>),
    Missing(ObjectId),
}

/// The values of HEAD and of all refs.
pub fn ref_values(repo: &Repo) -> Result<BTreeSet<ObjectId>> {
    let refs = repo.refs(b"refs/")?;
    Ok(refs.values().filter_map(Target::id).chain(repo.ref_id("HEAD").ok().flatten()).collect())
}

/// Follows `roots` as far as what refs lead to. `near` are some refs' values, which mostly spare a look at the rest.
pub fn trace(repo: &Repo, roots: &[ObjectId], near: &BTreeSet<ObjectId>) -> Result<Traced> {
    let mut found = BTreeSet::new();
    // The walk notes an object before it reads it, so one that it fails on is among these.
    let walked = gather_beyond_refs(repo, roots, near, &mut found);
    match repo.objects.unpromised(found.extract_if(.., |id| !repo.objects.will_have(*id)))?.first() {
        Some(missing) => Ok(Traced::Missing(*missing)),
        None => walked.map(|()| Traced::Whole(found)),
    }
}

/// Those of `ids` that are there with all that they lead to.
pub fn connected(repo: &Repo, ids: impl IntoIterator<Item = ObjectId>) -> Result<BTreeSet<ObjectId>> {
    let mut present: BTreeSet<ObjectId> = ids.into_iter().filter(|id| repo.objects.will_have(*id)).collect();
    // A repository that is yet to be made has only packs that were checked whole.
    if present.is_empty() || !repo.exists() {
        return Ok(present);
    }
    // These reads only spare a download, so they are kept out of what an approval is bound to.
    let repo = &repo.twin();
    let values = ref_values(repo)?;
    let doubtful: Vec<ObjectId> = present.difference(&values).copied().collect();
    let is_whole = |roots: &[ObjectId]| matches!(trace(repo, roots, &values), Ok(Traced::Whole(_)));
    if !is_whole(&doubtful) {
        present.retain(|id| values.contains(id) || is_whole(&[*id]));
    }
    Ok(present)
}

fn gather_beyond_refs(
    repo: &Repo,
    roots: &[ObjectId],
    near: &BTreeSet<ObjectId>,
    found: &mut BTreeSet<ObjectId>,
) -> Result {
    let objects = &repo.objects;
    let mut pending = roots.to_vec();
    let mut tips = Vec::new();
    let mut revisits = Revisits::default();
    while let Some(id) = pending.pop() {
        match objects.header(id)? {
            Some(_) if near.contains(&id) && objects.is_stored(id) => {}
            Some((Kind::Commit, _)) => tips.push(id),
            Some((Kind::Tree, _)) => {
                objects.gather_tree(id, repo.head_tree().ok().as_slice(), 0, found, &mut revisits)?
            }
            Some((Kind::Tag, _)) if found.insert(id) => pending.extend(objects.referents(id, Kind::Tag)?),
            _ => _ = found.insert(id),
        }
    }
    let Ancestry { entered: mut commits, stopped_at: mut stored } = ancestry(repo, tips, |id| objects.brings(id))?;
    stored.retain(|id| !near.contains(id) || !objects.is_stored(*id));
    match beyond_refs(repo, &stored, near) {
        Ok(beyond) => commits.extend(beyond),
        // A commit is missing, either in this history or in some ref's.
        Err(_) => {
            let all = ancestry(repo, stored, |id| objects.has(id))?;
            found.extend(all.stopped_at);
            commits.extend(all.entered);
        }
    }
    gather_commits(repo, &commits, found)
}

fn beyond_refs(repo: &Repo, tips: &[ObjectId], near: &BTreeSet<ObjectId>) -> Result<Vec<ObjectId>> {
    if tips.is_empty() || revision::range(repo, tips, &repo.objects.commits_among(near.iter().copied())?)?.is_empty() {
        return Ok(Vec::new());
    }
    revision::range(repo, tips, &repo.objects.commits_among(ref_values(repo)?)?)
}

fn ancestry(repo: &Repo, mut pending: Vec<ObjectId>, enters: impl Fn(ObjectId) -> bool) -> Result<Ancestry> {
    let mut ancestry = Ancestry { entered: Vec::new(), stopped_at: Vec::new() };
    let mut seen = HashSet::new();
    while let Some(id) = pending.pop() {
        if !seen.insert(id) {
            continue;
        }
        if enters(id) {
            ancestry.entered.push(id);
            pending.extend(repo.commit(id)?.parents);
        } else {
            ancestry.stopped_at.push(id);
        }
    }
    Ok(ancestry)
}

/// Adds each commit with what its parents don't have. It is by far the quickest if they are newest first.
pub fn gather_commits(repo: &Repo, ids: &[ObjectId], found: &mut BTreeSet<ObjectId>) -> Result {
    let runs = repo.share_out(ids, |repo, run| {
        let mut found = BTreeSet::new();
        (gather_run(repo, run, &mut found), found)
    })?;
    let mut outcome = Ok(());
    for (gathered, more) in runs {
        found.extend(more);
        outcome = outcome.and(gathered);
    }
    outcome
}

fn gather_run(repo: &Repo, ids: &[ObjectId], found: &mut BTreeSet<ObjectId>) -> Result {
    let mut revisits = Revisits::default();
    let mut ids = ids.to_vec();
    if has_older_bases(&repo.objects, &ids) {
        ids.reverse();
    }
    for id in ids {
        found.insert(id);
        let commit = repo.commit(id)?;
        let bases = commit.parents.iter().map(|parent| Ok(repo.commit(*parent)?.tree)).collect::<Result<Vec<_>>>()?;
        repo.objects.gather_tree(commit.tree, &bases, 0, found, &mut revisits)?;
    }
    Ok(())
}

/// A walk through parents that stopped at some commits.
struct Ancestry {
    entered: Vec<ObjectId>,
    stopped_at: Vec<ObjectId>,
}
