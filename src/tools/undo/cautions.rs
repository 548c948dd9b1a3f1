//! What the owner should know before an undo goes ahead. It only reads.

use std::collections::{BTreeMap, BTreeSet};

use crate::audit::{Event, Outcome};
use crate::base::{Result, text};
use crate::broker::RepoStore;
use crate::git::objects::Kind;
use crate::git::plan::Plan;
use crate::git::{ObjectId, Repo, revision};
use crate::tools::repository::kept::Kept;
use crate::tools::repository::stored::Proposal;

/// Says whose work the change is, if it isn't the caller's own. `kept` is newest first.
pub fn other_cell(store: &RepoStore, kept: &[Kept], done: &Proposal, caller: &str) -> Option<String> {
    let cell = &done.cell;
    if RepoStore::of_isolated(&store.home, &done.plan.location).is_some() {
        return Some(format!("this changes the repository of the isolated cell '{cell}'"));
    }
    let last_undone = kept.first().and_then(|last| last.undoes.as_ref());
    let previous = kept.iter().find(|change| Some(&change.id) == last_undone && change.undoes.is_none());
    match previous.and_then(|change| change.entry().ok()).map(|entry| entry.intent.proposal.cell) {
        Some(previous) if previous != *cell => Some(format!(
            "this enters another cell's work: the last undo was in that of '{previous}', and this change is by '{cell}'"
        )),
        None if cell != caller => Some(format!("this change is the work of the cell '{cell}'")),
        _ => None,
    }
}

/// Says so if a remote has a commit that `reversal` takes off a branch. `done` is the change's record.
pub fn pushed_commit(store: &RepoStore, repo: &Repo, reversal: &Plan, done: &Event) -> Result<Option<String>> {
    let own = reversal.review.movements.iter().filter(|moved| !moved.name.starts_with(b"refs/remotes/"));
    let mut dropped: Vec<ObjectId> = own.flat_map(|moved| &moved.dropped).map(|id| id.0).collect();
    // A branch that the undo deletes has no such list.
    let made = done.made.iter().filter_map(|made| ObjectId::from_hex(made.id.as_bytes()).ok());
    dropped.extend(made.filter(|id| repo.objects.has(*id)));
    if dropped.is_empty() {
        return Ok(None);
    }
    let places = remote_tips(store, repo, reversal, &done.id)?;
    let unpushed = BTreeSet::from_iter(revision::range(repo, &dropped, &Vec::from_iter(places.keys().copied()))?);
    let Some(commit) = dropped.into_iter().find(|commit| !unpushed.contains(commit)) else { return Ok(None) };
    for (tip, place) in places {
        if revision::range(repo, &[commit], &[tip])?.is_empty() {
            return Ok(Some(format!("this takes back commit {commit}, which was pushed to {place} and stays there")));
        }
    }
    Ok(None)
}

/// The tracking refs that the undo leaves alone, and what the log says was pushed after the change.
fn remote_tips(store: &RepoStore, repo: &Repo, reversal: &Plan, id: &str) -> Result<BTreeMap<ObjectId, String>> {
    let mut tips = Vec::new();
    for (name, target) in repo.refs(b"refs/remotes/")? {
        if reversal.changes.refs.iter().all(|change| change.name.0 != name) {
            tips.extend(target.id().map(|tip| (tip, text::line(&name["refs/remotes/".len()..]))));
        }
    }
    // A record that can't be read is for `ztac audit verify` to report.
    for entry in store.log().entries_back(vec!["\"pushed\"".into(), id.into()])?.map_while(Result::ok) {
        let event = entry.record.event;
        if event.id == id {
            break;
        }
        let Some(pushed) = event.pushed.filter(|_| event.outcome == Outcome::Applied) else { continue };
        for moved in pushed.refs {
            let tip = moved.new.and_then(|new| ObjectId::from_hex(&new).ok());
            tips.extend(tip.map(|tip| (tip, format!("{} of {}", text::line(&moved.name), text::line(&pushed.url)))));
        }
    }
    let mut commits = BTreeMap::new();
    for (tip, place) in tips.into_iter().filter(|(tip, _)| repo.objects.has(*tip)) {
        if let Some(commit) = repo.objects.peel(tip, Some(Kind::Commit))? {
            commits.entry(commit).or_insert(place);
        }
    }
    Ok(commits)
}
