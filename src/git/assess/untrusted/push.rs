//! Holds a proposed push to what its remote told the broker. It only reads.

use bstr::ByteSlice;

use super::unsound;
use crate::base::Result;
use crate::git::assess::Basis;
use crate::git::objects::Kind;
use crate::git::remote::push::{Push, Standing, Update};
use crate::git::remote::{self, Advertisement, Answer, Service, display_url};
use crate::git::repo::refs;
use crate::git::{Repo, revision};

/// Also works out again what the remote has and which updates are forced, since effects rest on both.
pub fn check(basis: &Basis<'_>, before: &Repo, push: &mut Push) -> Result {
    // The broker asks only a remote that the caller may use, so an answer shows that it may.
    let offered = advertisement(basis, push).ok_or_else(|| unsound("it pushes to a remote that was never asked"))?;
    if let Some(upload) = &push.lfs {
        let is_it = |answer: &Answer| matches!(answer, Answer::Lfs { order, .. } if order.server == upload.server);
        if !basis.answers.iter().any(is_it) {
            return Err(unsound("it uploads to an LFS server that was never asked"));
        }
    }
    let named = remote::push_remotes(before, &push.remote)?;
    if !named.iter().any(|remote| display_url(&remote.url) == display_url(&push.url)) {
        return Err(unsound(format!("it pushes to an address that is not that of '{}'", push.remote)));
    }
    if push.options.iter().any(|option| option.is_empty() || option.find_byteset(b"\n\0").is_some()) {
        return Err(unsound("a push option is not one line"));
    }
    let others = offered.refs.iter().filter(|theirs| theirs.name.0 != "HEAD");
    push.known = others.map(|theirs| theirs.id).filter(|id| before.objects.is_stored(id.0)).collect();
    for update in push.updates.iter_mut().filter(|update| update.standing == Standing::Send) {
        let name = &update.name;
        if !name.starts_with(b"refs/") || !refs::is_valid(name) {
            return Err(unsound(format!("'{name}' is not a valid ref name")));
        }
        if update.old != offered.find(name).map(|theirs| theirs.id) {
            return Err(unsound(format!("the remote gave another value for '{name}'")));
        }
        if update.tracking.as_deref() != revision::tracking_ref(before, &push.remote, name).as_ref() {
            return Err(unsound(format!("it names the wrong tracking ref for '{name}'")));
        }
        update.forced = is_forced(before, update)?;
    }
    Ok(())
}

fn advertisement<'a>(basis: &Basis<'a>, push: &Push) -> Option<&'a Advertisement> {
    basis.answers.iter().find_map(|answer| match answer {
        Answer::Refs { url, service: Service::Push, advertisement } if *url == push.url => Some(advertisement),
        _ => None,
    })
}

/// Whether it replaces a tag, or moves any other ref to what doesn't contain its old value.
fn is_forced(repo: &Repo, update: &Update) -> Result<bool> {
    let (Some(old), Some(new)) = (update.old, update.new) else { return Ok(false) };
    if update.name.starts_with(b"refs/tags/") || !repo.objects.is_stored(old.0) {
        return Ok(true);
    }
    match (repo.objects.peel(old.0, Some(Kind::Commit))?, repo.objects.peel(new.0, Some(Kind::Commit))?) {
        (Some(old), Some(new)) => Ok(!revision::is_ancestor(repo, old, new)?),
        _ => Ok(true),
    }
}
