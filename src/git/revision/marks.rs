//! What `@{…}` adds to a name: an earlier value, an earlier branch, or the ref that a branch tracks.

use bstr::{BStr, BString, ByteSlice};

use super::{Miss, map_refspec, names, number};
use crate::base::Result;
use crate::git::date::{self, Clock};
use crate::git::refspecs::refspec_sides;
use crate::git::repo::reflog::LogEntry;
use crate::git::{ObjectId, Repo};

/// From here on, a number in braces is a time and not a count.
const FIRST_TIMESTAMP: usize = 100_000_000;

enum Mark<'a> {
    /// The branch that was left so many checkouts ago.
    Previous(&'a [u8]),
    Upstream,
    Push,
    /// A count or a date.
    Logged(&'a [u8]),
}

fn split_mark(name: &[u8]) -> Option<(&[u8], Mark<'_>)> {
    let (rest, inside) = name.strip_suffix(b"}")?.rsplit_once_str("@{")?;
    let mark = match inside.to_ascii_lowercase().as_slice() {
        b"" => return None,
        b"u" | b"upstream" => Mark::Upstream,
        b"push" => Mark::Push,
        [b'-', ..] => Mark::Previous(&inside[1..]),
        _ => Mark::Logged(inside),
    };
    Some((rest, mark))
}

/// Replaces `@`, `@{-N}`, `BRANCH@{upstream}` and `BRANCH@{push}` with the name that they stand for.
pub fn substitute(repo: &Repo, name: &[u8]) -> Result<BString> {
    match split_mark(name) {
        Some((branch, Mark::Upstream)) => required_upstream(repo, marked_branch(repo, branch)?.as_bstr()),
        Some((branch, Mark::Push)) => push_ref(repo, &marked_branch(repo, branch)?),
        _ => substitute_branch(repo, name),
    }
}

fn substitute_branch(repo: &Repo, name: &[u8]) -> Result<BString> {
    let Some((b"", Mark::Previous(count))) = split_mark(name) else {
        return Ok(if name == b"@" { "HEAD".into() } else { name.into() });
    };
    let log = repo.reflog(b"HEAD")?.unwrap_or_default();
    let messages = log.iter().rev().filter_map(|entry| entry.message.strip_prefix(b"checkout: moving from "));
    let mut left = messages.filter_map(|message| Some(message.split_once_str(" to ")?.0));
    Ok(number(count).and_then(|count| left.nth(count.checked_sub(1)?)).unwrap_or(name).into())
}

fn marked_branch(repo: &Repo, name: &[u8]) -> Result<BString> {
    let name = substitute_branch(repo, name)?;
    if !name.is_empty() && name != "HEAD" {
        return Ok(name);
    }
    Ok(repo.head()?.short_branch().ok_or_else(|| fatal!("HEAD does not point to a branch"))?.into())
}

fn required_upstream(repo: &Repo, branch: &BStr) -> Result<BString> {
    match names::upstream(repo, branch) {
        Some(upstream) => Ok(upstream),
        None if repo.ref_id(cat!("refs/heads/", branch))?.is_none() => Err(fatal!("no such branch: '{branch}'")),
        None => Err(fatal!("no upstream configured for branch '{branch}'")
            .hint(format!("git branch --set-upstream-to=REMOTE/BRANCH {branch}"))),
    }
}

/// The remote that a branch is pushed to.
pub fn push_remote<'a>(repo: &'a Repo, branch: &[u8]) -> &'a BStr {
    let keys =
        [cat!("branch.", branch, ".pushRemote"), "remote.pushDefault".into(), cat!("branch.", branch, ".remote")];
    let only_remote = || {
        let mut names = repo.config.entries.iter().map(|entry| entry.parts()).filter(|parts| parts.0 == "remote");
        let first = names.find_map(|parts| parts.1)?;
        names.all(|parts| parts.1.is_none_or(|name| name == first)).then_some(first)
    };
    keys.iter().find_map(|key| repo.config.string(key)).or_else(only_remote).unwrap_or("origin".into())
}

/// The ref that stands here for where `git push` would send a branch. It may not exist.
pub fn push_ref(repo: &Repo, branch: &[u8]) -> Result<BString> {
    let (remote, full) = (push_remote(repo, branch), cat!("refs/heads/", branch));
    let tracking = |name: &BString| {
        names::tracking_ref(repo, remote, name)
            .ok_or_else(|| fatal!("push destination '{name}' on remote '{remote}' has no local tracking branch"))
    };
    let mut refspecs = repo.config.all(cat!("remote.", remote, ".push")).map(|entry| entry.text()).peekable();
    if refspecs.peek().is_some() {
        let mapped = refspecs.find_map(|refspec| {
            let (from, to) = refspec_sides(refspec)?;
            map_refspec(from, to, &full)
        });
        return tracking(&mapped.ok_or_else(|| fatal!("the push refspecs for '{remote}' do not include '{full}'"))?);
    }
    if repo.config.bool_or(cat!("remote.", remote, ".mirror"), false)? {
        return tracking(&full);
    }
    match repo.config.string("push.default").map(|value| value.as_bytes()) {
        Some(b"nothing") => Err(fatal!("push has no destination (push.default is 'nothing')")),
        Some(b"matching" | b"current") => tracking(&full),
        Some(b"upstream" | b"tracking") => required_upstream(repo, branch.as_bstr()),
        _ if required_upstream(repo, branch.as_bstr())? == tracking(&full)? => tracking(&full),
        _ => Err(fatal!("cannot resolve 'simple' push to a single destination")),
    }
}

/// The first ref that `short` could mean and that has a log, or leads to a ref with one.
pub fn logged_ref(repo: &Repo, short: &[u8]) -> Result<Option<(BString, Vec<LogEntry>)>> {
    for name in names::meanings(repo, short) {
        let name = name?;
        for name in [name.clone(), repo.follow_ref(&name)?.0] {
            if let Some(log) = repo.reflog(&name)? {
                return Ok(Some((name, log)));
            }
        }
    }
    Ok(None)
}

/// `None` unless the name ends in a count or a date.
pub(super) fn locate_in_reflog(repo: &Repo, name: &[u8]) -> Result<Option<ObjectId>, Miss> {
    let Some((short, Mark::Logged(when))) = split_mark(name) else { return Ok(None) };
    let (full, log) = if short.is_empty() {
        let current = repo.follow_ref(b"HEAD")?.0;
        let log = repo.reflog(&current)?.unwrap_or_default();
        (current, log)
    } else {
        logged_ref(repo, &substitute(repo, short).map_err(Miss::Untracked)?)?.ok_or(Miss::Unknown)?
    };
    let current = repo.ref_id(&full)?.ok_or(Miss::Unknown)?;
    let time = match number(when) {
        Some(0) => return Ok(Some(current)),
        Some(back @ ..FIRST_TIMESTAMP) => {
            let values = log.iter().rev().map(|entry| entry.new).chain(log.first().map(|first| first.old));
            let found = values.into_iter().nth(back).filter(|id| !id.is_null());
            return Ok(Some(found.ok_or_else(|| {
                fatal!("log for '{}' only has {} entries", names::shorten_ref(repo, &full), log.len())
            })?));
        }
        Some(seconds) => i64::try_from(seconds).unwrap_or(i64::MAX),
        None => date::parse_loose(when, &Clock::of(&repo.call)).ok_or(Miss::Unknown)?,
    };
    let oldest = log.first().ok_or_else(|| fatal!("log for '{full}' is empty"))?;
    Ok(Some(match log.iter().rev().find(|entry| entry.who.time.seconds <= time) {
        Some(entry) => entry.new,
        None if oldest.old.is_null() => oldest.new,
        None => oldest.old,
    }))
}
