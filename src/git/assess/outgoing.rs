//! The effects of a push.

use std::collections::BTreeMap;

use bstr::BString;

use super::changed::Changed;
use super::newcomers::Newcomers;
use crate::base::Result;
use crate::git::objects::Kind as ObjectKind;
use crate::git::plan::{Id, Movement};
use crate::git::remote::push::Push;
use crate::git::revision::{self, LazyHistory};
use crate::git::{ObjectId, Repo, remotes};
use crate::policy::{Effect, Kind};

/// The name that rules know the push's remote by. Typing a remote's URL doesn't make it another remote.
pub fn remote_name(repo: &Repo, push: &Push) -> BString {
    let configured = remotes::at(repo, &push.url);
    match configured.first() {
        Some(first) if !configured.contains(&push.remote.0) => first.clone(),
        _ => push.remote.0.clone(),
    }
}

/// For each ref that is sent, its effect without paths, and the commits that it gains and loses there.
pub fn movements(repo: &Repo, push: &Push) -> Result<Vec<(Effect, Movement)>> {
    let commit = |id: Option<Id>| id.map_or(Ok(None), |id| repo.objects.peel(id.0, Some(ObjectKind::Commit)));
    let known = repo.objects.commits_among(push.known())?;
    let mut moves = Vec::new();
    for update in push.sending() {
        moves.push((update, commit(update.old)?, commit(update.new)?));
    }
    let mut newcomers = Newcomers::default();
    // What stays there, if the deleted refs go.
    let staying = LazyHistory::default();
    let staying_tips = || {
        let mut counts = BTreeMap::<ObjectId, usize>::new();
        known.iter().for_each(|id| *counts.entry(*id).or_default() += 1);
        for old in moves.iter().filter(|(update, ..)| update.new.is_none()).filter_map(|(_, old, _)| *old) {
            counts.entry(old).and_modify(|count| *count = count.saturating_sub(1));
        }
        Ok(counts.into_iter().filter(|(_, count)| *count > 0).map(|(id, _)| id).collect())
    };

    let (remote, mut found) = (remote_name(repo, push), Vec::new());
    for (update, old, new) in &moves {
        let gained = match (old, new) {
            (Some(old), Some(new)) => revision::range(repo, &[*new], &[*old])?,
            (None, Some(new)) => newcomers.of(repo, *new, || Ok(known.clone()))?,
            (_, None) => Vec::new(),
        };
        let dropped = match old {
            None => Vec::new(),
            Some(old) if update.new.is_some() => revision::range(repo, &[*old], new.as_slice())?,
            Some(old) => staying.lacks(repo, &[*old], staying_tips)?,
        };
        let effect = Effect {
            reference: Some(update.name.0.clone()),
            remote: Some(remote.clone()),
            rewrites: update.forced || update.new.is_none(),
            discards: !dropped.is_empty(),
            ..Effect::new(Kind::Push)
        };
        let ids = |ids: Vec<ObjectId>| ids.into_iter().map(Id).collect();
        let name = cat!(update.name, " of ", remote).into();
        found.push((effect, Movement { name, gained: ids(gained), dropped: ids(dropped) }));
    }
    Ok(found)
}

impl Push {
    /// What it does to the remote, as a policy's rules see it.
    pub fn effects(&self, from: &Repo) -> Result<Vec<Effect>> {
        let with_paths = |(effect, movement): (Effect, Movement)| {
            let gained: Vec<ObjectId> = movement.gained.iter().map(|id| id.0).collect();
            Ok(Effect { paths: Changed::by(from, &gained)?.paths.into_iter().collect(), ..effect })
        };
        movements(from, self)?.into_iter().map(with_paths).collect()
    }
}
