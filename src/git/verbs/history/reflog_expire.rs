//! `git reflog expire` and `git reflog delete`. A log is rewritten whole, so undo brings its lines back.

use std::collections::{BTreeSet, HashSet};

use bstr::{BStr, BString, ByteSlice};
use gix_glob::wildmatch;

use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::repo::reflog::LogEntry;
use crate::git::sequencer::stop_with;
use crate::git::verbs::refs::parse_expiry;
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, connectivity, revision, worktrees};

const OPTIONS: &str = "n,dry-run rewrite updateref verbose";
/// What Git exits with when a name is wrong.
const NOT_FOUND: u8 = 255;

pub const EXPIRE: Verb = Verb {
    name: "reflog expire",
    grammar: Grammar::new(&[OPTIONS, "expire= expire-unreachable= all single-worktree stale-fix"]),
    route: |_| Route::Plan(expire),
};
pub const DELETE: Verb =
    Verb { name: "reflog delete", grammar: Grammar::new(&[OPTIONS]), route: |_| Route::Plan(delete) };

/// Keeps the entries of the log of `name` that `goes`, given each one's place from the oldest, doesn't take.
fn prune(planner: &mut Planner, args: &Args, name: &[u8], goes: &dyn Fn(usize, &LogEntry) -> bool) -> Result {
    let mut kept: Vec<LogEntry> = Vec::new();
    for (at, mut entry) in planner.repo.reflog(name)?.unwrap_or_default().into_iter().enumerate() {
        if args.flag("rewrite") {
            entry.old = kept.last().map_or(planner.repo.objects.null(), |last| last.new);
        }
        let is_gone = goes(at, &entry);
        if args.flag("verbose") {
            put!(planner.out, if is_gone { "prune " } else { "keep " }, entry.message, "\n")?;
        }
        if !is_gone {
            kept.push(entry);
        }
    }
    if args.flag("dry-run") {
        return Ok(());
    }
    planner.set_reflog(name, &kept)?;
    match (kept.last(), planner.repo.read_ref(name)?) {
        (Some(last), Some(Target::Id(_))) if args.flag("updateref") && !last.new.is_null() => {
            planner.set_ref(name, Some(Target::Id(last.new)))
        }
        _ => Ok(()),
    }
}

fn delete(planner: &mut Planner, args: &Args) -> Result {
    if args.operands().is_empty() {
        return Err(failed!("no reflog specified to delete").with_status(NOT_FOUND));
    }
    for word in args.operands() {
        let Some((short, when)) = word.strip_suffix(b"}").and_then(|open| open.rsplit_once_str("@{")) else {
            stop_with(planner, &failed!("not a reflog: {word}").with_status(NOT_FOUND));
            continue;
        };
        let Some((name, log)) = revision::logged_ref(&planner.repo, short)? else {
            stop_with(planner, &failed!("no reflog for '{word}'").with_status(NOT_FOUND));
            continue;
        };
        let from_oldest = match when.to_str_lossy().parse::<usize>() {
            Ok(back) => log.len().checked_sub(back).and_then(|count| count.checked_sub(1)),
            Err(_) => {
                let time = parse_expiry(&planner.repo.call, when.as_bstr())?;
                log.iter().filter(|entry| is_older(entry, time)).count().checked_sub(1)
            }
        };
        prune(planner, args, &name, &|at, _| Some(at) == from_oldest)?;
    }
    Ok(())
}

fn is_older(entry: &LogEntry, time: u64) -> bool {
    u64::try_from(entry.who.time.seconds).unwrap_or(0) < time
}

/// By the option, the first `gc.PATTERN` section that fits the ref, or `gc` itself. Stashes don't expire unasked.
fn cut_off(repo: &Repo, given: Option<&BStr>, name: &[u8], (key, usual): (&str, &str)) -> Result<u64> {
    let mut sections = repo.config.entries.iter().map(|entry| entry.parts()).filter(|parts| parts.0 == "gc");
    let pattern = sections
        .find_map(|parts| parts.1.filter(|pattern| wildmatch(pattern, name.as_bstr(), wildmatch::Mode::empty())));
    let configured = match pattern {
        Some(pattern) => repo.config.string(cat!("gc.", pattern, ".", key)).or(Some("never".into())),
        None if name == b"refs/stash" => Some("never".into()),
        None => repo.config.string(cat!("gc.", key)),
    };
    parse_expiry(&repo.call, given.or(configured).unwrap_or(usual.into()))
}

/// The commits that a ref leads to. For HEAD, those that any ref does.
fn reachable(repo: &Repo, name: &[u8]) -> Result<HashSet<ObjectId>> {
    let ids: Vec<ObjectId> = if name == b"HEAD" || (name.ends_with(b"/HEAD") && !name.starts_with(b"refs/")) {
        repo.resolved_refs(b"refs/")?.into_iter().map(|(_, id)| id).collect()
    } else {
        Vec::from_iter(repo.ref_id(name)?)
    };
    let tips = ids.into_iter().filter_map(|id| repo.objects.peel(id, Some(Kind::Commit)).transpose());
    Ok(revision::range(repo, &tips.collect::<Result<Vec<_>>>()?, &[])?.into_iter().collect())
}

/// The values in `log` that are missing, or lead to something that is.
fn broken_ids(repo: &Repo, log: &[LogEntry]) -> Result<BTreeSet<ObjectId>> {
    let ids: BTreeSet<ObjectId> =
        log.iter().flat_map(|entry| [entry.old, entry.new]).filter(|id| !id.is_null()).collect();
    Ok(&ids - &connectivity::connected(repo, ids.iter().copied())?)
}

fn expire(planner: &mut Planner, args: &Args) -> Result {
    let mut names: Vec<BString> = Vec::new();
    if args.flag("all") {
        names.push("HEAD".into());
        names.extend(planner.repo.refs(b"refs/")?.into_keys());
        let others = worktrees::list(&planner.repo)?.into_iter().filter(|worktree| !worktree.current);
        names.extend(others.filter(|_| !args.flag("single-worktree")).map(|worktree| worktree.own("HEAD")));
    }
    for word in args.operands() {
        match revision::logged_ref(&planner.repo, word)? {
            Some((name, _)) => names.push(name),
            None => stop_with(planner, &Error::failed(format!("{word} points nowhere!")).with_status(NOT_FOUND)),
        }
    }
    for name in names {
        let repo = &planner.repo;
        let Some(log) = repo.reflog(&name)? else { continue };
        let any = cut_off(repo, args.value("expire"), &name, ("reflogExpire", "90.days.ago"))?;
        let lost = cut_off(repo, args.value("expire-unreachable"), &name, ("reflogExpireUnreachable", "30.days.ago"))?;
        let is_in_doubt = |entry: &LogEntry| !is_older(entry, any) && is_older(entry, lost);
        let mut lost_ids = HashSet::new();
        if log.iter().any(is_in_doubt) {
            let reachable = reachable(repo, &name)?;
            for id in log.iter().flat_map(|entry| [entry.old, entry.new]) {
                if repo.objects.peel(id, Some(Kind::Commit))?.is_some_and(|commit| !reachable.contains(&commit)) {
                    lost_ids.insert(id);
                }
            }
        }
        let is_lost = |entry: &LogEntry| lost_ids.contains(&entry.old) || lost_ids.contains(&entry.new);
        let broken = if args.flag("stale-fix") { broken_ids(repo, &log)? } else { BTreeSet::new() };
        let is_broken = |entry: &LogEntry| broken.contains(&entry.old) || broken.contains(&entry.new);
        prune(planner, args, &name, &|_, entry| {
            is_broken(entry) || is_older(entry, any) || (is_in_doubt(entry) && is_lost(entry))
        })?;
    }
    Ok(())
}
