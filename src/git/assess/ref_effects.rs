//! The effects of a plan on refs. A ref is judged by the commit that it leads to, so one that moves by way of a
//! symbolic ref is judged like one that is written.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

use super::effects::Analysis;
use super::history::{HISTORY_FOLDERS, is_history, is_under};
use super::outgoing;
use crate::base::Result;
use crate::git::objects::Kind as ObjectKind;
use crate::git::plan::{Id, Movement};
use crate::git::remote::push::Push;
use crate::git::repo::{Area, Target, refs};
use crate::git::{ObjectId, Repo, revision};
use crate::policy::{Effect, Kind};

const STASH: &str = "refs/stash";
pub const STASH_LIST: &[u8] = b"logs/refs/stash";

/// The commits that a ref leads to before the plan and after it.
#[derive(Clone, Copy)]
struct Move {
    old: Option<ObjectId>,
    new: Option<ObjectId>,
}

pub fn find(analysis: &mut Analysis<'_>) -> Result {
    let changes = analysis.changes;
    for change in changes.refs.iter().filter(|change| change.name.0 != "HEAD") {
        written_ref(analysis, &change.name)?;
    }
    // Some refs, such as FETCH_HEAD, are written as files, and a symbolic ref can lead to those too.
    if !changes.refs.is_empty() || changes.files.iter().any(|file| file.area == Area::Git) {
        following_refs(analysis)?;
        other_heads(analysis)?;
        stashes(analysis)?;
    }
    own_head(analysis)?;
    match &changes.push {
        Some(push) => pushed_refs(analysis, push),
        None => Ok(()),
    }
}

fn on_ref(kind: Kind, name: &[u8]) -> Effect {
    Effect { reference: Some(name.into()), ..Effect::new(kind) }
}

fn fetched(name: &[u8], remote: Option<&BString>) -> Effect {
    Effect { remote: remote.cloned(), ..on_ref(Kind::Fetch, name) }
}

/// The object that a ref leads to. One that is broken or leads in a circle has none.
fn value(repo: &Repo, name: &[u8]) -> Option<ObjectId> {
    repo.ref_id(name).ok().flatten()
}

/// The commit that a ref leads to, given what it holds.
fn commit_at(repo: &Repo, name: &[u8], target: &Option<Target>) -> Result<Option<ObjectId>> {
    let id = target.as_ref().and_then(|target| target.id().or_else(|| value(repo, name)));
    id.map_or(Ok(None), |id| repo.objects.peel(id, Some(ObjectKind::Commit)))
}

fn move_of(analysis: &Analysis<'_>, name: &[u8]) -> Result<Move> {
    let commit = |repo: &Repo| commit_at(repo, name, &repo.read_ref(name).ok().flatten());
    Ok(Move { old: commit(analysis.before)?, new: commit(analysis.after)? })
}

fn written_ref(analysis: &mut Analysis<'_>, name: &[u8]) -> Result {
    let kind = if is_history(name) {
        return history_ref(analysis, name);
    } else if name.eq_ignore_ascii_case(STASH.as_bytes()) {
        return Ok(());
    } else if refs::is_pseudo(name) || is_under(name, "refs/bisect/") || is_under(name, "refs/rewritten/") {
        Kind::Progress
    } else if is_under(name, "refs/notes/") || is_under(name, "refs/replace/") {
        Kind::Overlay
    } else if is_under(name, "refs/") {
        Kind::PrivateRef
    } else {
        Kind::Administer
    };
    analysis.effects.push(on_ref(kind, name));
    Ok(())
}

/// Whether this is a remote's HEAD that names one of the same remote's branches, as a clone's does.
fn is_remote_head(name: &[u8], target: Option<&Target>) -> bool {
    let folder = name.strip_suffix(b"HEAD").filter(|folder| folder.ends_with(b"/"));
    let folder = folder.filter(|folder| folder.starts_with(b"refs/remotes/") && *folder != b"refs/remotes/");
    matches!((folder, target), (Some(folder), Some(Target::Symbolic(to))) if to.starts_with(folder))
}

/// The symbolic branches, tags and tracking refs that the plan doesn't write, but moves all the same.
fn following_refs(analysis: &mut Analysis<'_>) -> Result {
    for folder in HISTORY_FOLDERS {
        for (name, target) in analysis.before.symbolic_refs(folder)? {
            let is_written = analysis.changes.refs.iter().any(|change| change.name.0 == name);
            let moves = value(analysis.before, &name) != value(analysis.after, &name);
            // A remote's HEAD goes with the tracking ref that it names, which is judged itself.
            if moves && !is_written && !is_remote_head(&name, Some(&target)) {
                history_ref(analysis, &name)?;
            }
        }
    }
    Ok(())
}

fn history_ref(analysis: &mut Analysis<'_>, name: &[u8]) -> Result {
    let (was, target) = (analysis.before.read_ref(name)?, analysis.after.read_ref(name)?);
    if is_under(name, "refs/remotes/") {
        return tracking_ref(analysis, name, was.as_ref(), target.as_ref());
    }
    let is_tag = is_under(name, "refs/tags/");
    // A tag that was there before is the owner's, wherever its new value is from.
    if let (true, None, Some(Target::Id(id))) = (is_tag, &was, &target)
        && let Some(remote) = analysis.known.remote_with_tag(*id)
    {
        analysis.effects.push(fetched(name, Some(&remote.name)));
        return Ok(());
    }
    let moved = Move { old: commit_at(analysis.before, name, &was)?, new: commit_at(analysis.after, name, &target)? };
    let fresh = analysis.known.fresh(moved.old, moved.new)?;
    let kind = match (&was, &target) {
        _ if !fresh.is_empty() => Kind::Commit,
        _ if is_tag => Kind::Tag,
        (None, Some(Target::Id(_))) => Kind::CreateBranch,
        (_, None) => Kind::DeleteBranch,
        _ => Kind::MoveBranch,
    };
    movement(analysis, name, kind, moved, fresh)
}

/// A tracking ref says what a remote has. Setting it to what no remote said is more than a fetch.
fn tracking_ref(analysis: &mut Analysis<'_>, name: &[u8], was: Option<&Target>, target: Option<&Target>) -> Result {
    let pushed = analysis.pushed_values.get(name);
    let follows_push = pushed.is_some_and(|values| values.iter().any(|value| value.as_ref() == target));
    let push = analysis.changes.push.as_ref().filter(|_| follows_push);
    let asked = analysis.known.witnesses_for(name).next();
    let remote = match target {
        _ if push.is_some() => None,
        Some(Target::Id(id)) => analysis.known.remote_with(name, *id)?,
        Some(Target::Symbolic(_)) => asked.filter(|_| is_remote_head(name, target)),
        None => asked,
    };
    if let Some(remote) = remote {
        analysis.effects.push(fetched(name, Some(&remote.name)));
        return Ok(());
    }
    let moved = move_of(analysis, name)?;
    let fresh = analysis.known.fresh(moved.old, moved.new)?;
    let mut effect = fetched(name, push.map(|push| outgoing::remote_name(analysis.after, push)).as_ref());
    if !fresh.is_empty() {
        analysis.effects.push(effect);
        return movement(analysis, name, Kind::Commit, moved, fresh);
    }
    if push.is_none() && target.is_some() && !is_remote_head(name, target) {
        analysis.effects.push(effect);
        return movement(analysis, name, Kind::MoveBranch, moved, fresh);
    }
    if push.is_none() && matches!(was, Some(Target::Id(_))) {
        effect.discards = analysis.losses.check_commits(moved.old.as_slice(), None)?;
    }
    analysis.effects.push(effect);
    Ok(())
}

fn own_head(analysis: &mut Analysis<'_>) -> Result {
    let (old, new) = (analysis.before.head()?, analysis.after.head()?);
    let on_branch = new.branch.as_ref().is_some_and(|name| name.starts_with(b"refs/heads/"));
    // HEAD also moves when the ref behind it does. If that is a branch, it is judged itself.
    if old == new || (on_branch && old.branch == new.branch) {
        return Ok(());
    }
    // Git's other commands, and `git fsck`, expect HEAD to name a branch or a commit.
    let names_other_ref = !on_branch && new.branch.is_some() && new.branch != old.branch;
    let kind = new.id.map(|id| analysis.after.objects.header(id)).transpose()?.flatten().map(|(kind, _)| kind);
    if names_other_ref || kind.is_some_and(|kind| kind != ObjectKind::Commit) {
        analysis.effects.push(on_ref(Kind::Administer, b"HEAD"));
    }
    let moved = move_of(analysis, b"HEAD")?;
    let fresh = if on_branch { Vec::new() } else { analysis.known.fresh(moved.old, moved.new)? };
    if !fresh.is_empty() {
        return movement(analysis, b"HEAD", Kind::Commit, moved, fresh);
    }
    let left_history = old.branch.is_some_and(|name| is_history(&name));
    let discards = !left_history && analysis.losses.check_commits(moved.old.as_slice(), None)?;
    analysis.effects.push(Effect { discards, ..on_ref(Kind::Switch, b"HEAD") });
    Ok(())
}

/// Another worktree's HEAD makes its commits known there, as this one's does here.
fn other_heads(analysis: &mut Analysis<'_>) -> Result {
    let own = analysis.after.location.linked_name();
    let mut heads = BTreeSet::<BString>::new();
    for name in analysis.after.git_folder("worktrees")?.iter().filter(|name| Some(name.as_bstr()) != own) {
        heads.insert(cat!("worktrees/", name, "/HEAD"));
    }
    if own.is_some() {
        heads.insert("main-worktree/HEAD".into());
    }
    let written = analysis.changes.refs.iter().map(|change| &change.name.0);
    heads.extend(written.filter(|name| name.ends_with(b"/HEAD") && !name.starts_with(b"refs/")).cloned());
    for name in heads {
        if analysis.after.follow_ref(&name).is_ok_and(|(last, _)| !is_history(&last)) {
            let moved = move_of(analysis, &name)?;
            let fresh = analysis.known.fresh(moved.old, moved.new)?;
            if !fresh.is_empty() {
                movement(analysis, &name, Kind::Commit, moved, fresh)?;
            }
        }
    }
    Ok(())
}

fn stashes(analysis: &mut Analysis<'_>) -> Result {
    let changes = analysis.changes;
    let is_written = changes.refs.iter().any(|change| change.name.eq_ignore_ascii_case(STASH.as_bytes()))
        || changes.files.iter().any(|file| file.area == Area::Git && file.path.0 == STASH_LIST);
    let discards = analysis.losses.check_stashes()?;
    if is_written || discards {
        analysis.effects.push(Effect { discards, ..on_ref(Kind::Stash, STASH.as_bytes()) });
    }
    Ok(())
}

fn pushed_refs(analysis: &mut Analysis<'_>, push: &Push) -> Result {
    for (update, (mut effect, movement)) in push.sending().zip(outgoing::movements(analysis.after, push)?) {
        let gained: Vec<ObjectId> = movement.gained.iter().map(|id| id.0).collect();
        let changed = analysis.examine(&gained)?;
        effect.secret = analysis.scan(&gained, &changed)?;
        effect.paths = changed.paths.into_iter().collect();
        analysis.admitted.extend(&gained);
        // A commit that enters history there could be fetched back as known. A tracking ref would have shown that.
        if is_history(&update.name) && update.tracking.is_none() {
            let tip = update.new.map(|id| analysis.after.objects.peel(id.0, Some(ObjectKind::Commit))).transpose()?;
            if !analysis.known.fresh(None, tip.flatten())?.is_empty() {
                analysis.effects.push(Effect { kind: Kind::Commit, discards: false, ..effect.clone() });
            }
        }
        analysis.effects.push(effect);
        analysis.movements.push(movement);
    }
    Ok(())
}

/// Adds the effect of one ref's move, with the commits that it gains and drops. `fresh` are those that aren't known.
fn movement(analysis: &mut Analysis<'_>, name: &[u8], kind: Kind, moved: Move, fresh: Vec<ObjectId>) -> Result {
    let (repo, Move { old, new }) = (analysis.after, moved);
    let mut effect = on_ref(kind, name);
    let by_fresh = analysis.examine(&fresh)?;
    effect.secret = analysis.scan(&fresh, &by_fresh)?;
    analysis.admitted.extend(&fresh);
    // HEAD takes nothing from a branch by leaving it.
    let leaves_branch = !name.starts_with(b"refs/") && is_history(&analysis.before.follow_ref(name)?.0);
    let (gained, dropped) = match (old, new) {
        (Some(old), Some(new)) if !leaves_branch => {
            (revision::range(repo, &[new], &[old])?, revision::range(repo, &[old], &[new])?)
        }
        _ => (fresh.clone(), Vec::new()),
    };
    effect.rewrites = !dropped.is_empty();
    if effect.rewrites || new.is_none() {
        let any_lost = analysis.losses.check_commits(old.as_slice(), new.map(|_| dropped.len()))?;
        // Commits that are rewritten live on as their successors.
        effect.discards = any_lost && kind != Kind::Commit;
    }
    let mut changed = if gained == fresh { by_fresh } else { analysis.examine(&gained)? };
    if let Some(new) = new.filter(|_| effect.rewrites) {
        changed.add(repo, repo.tree_or_empty(old)?, repo.commit(new)?.tree, new)?;
    }
    analysis.losses.keep(changed.files.keys().map(|(blob, _)| *blob));
    effect.paths = changed.paths.into_iter().collect();
    analysis.effects.push(effect);
    let ids = |ids: Vec<ObjectId>| ids.into_iter().map(Id).collect();
    analysis.movements.push(Movement { name: name.into(), gained: ids(gained), dropped: ids(dropped) });
    Ok(())
}
