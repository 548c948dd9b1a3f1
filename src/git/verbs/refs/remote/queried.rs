//! The subcommands of `git remote` that ask the remote.

use bstr::{BStr, BString, ByteSlice};

use super::show::{self, section};
use super::{key, tracking_folder};
use crate::base::{Bytes, Error, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::planner::Planner;
use crate::git::remote::{self, Advertisement, Remote, Service};
use crate::git::repo::Target;
use crate::git::repo::refs::branch_name;
use crate::git::verbs::refs::padded;
use crate::git::verbs::{Route, Verb, plan_within, transfer};
use crate::git::{Repo, revision};

pub const PRUNE: Verb =
    Verb { name: "remote prune", grammar: Grammar::new(&["n,dry-run"]), route: |_| Route::Plan(prune) };
pub const UPDATE: Verb =
    Verb { name: "remote update", grammar: Grammar::new(&["p,prune"]), route: |_| Route::Plan(update) };

fn ask(planner: &mut Planner, name: &BStr) -> Result<(Remote, Advertisement)> {
    let remote = remote::named(&planner.repo, name, Service::Fetch)?;
    let offered = planner.remote_refs(&remote, Service::Fetch)?;
    Ok((remote, offered))
}

fn stale(repo: &Repo, remote: &Remote, offered: &Advertisement) -> Result<Vec<BString>> {
    transfer::stale_refs(repo, offered, &remote.refspecs(repo, Service::Fetch)?)
}

fn prune(planner: &mut Planner, args: &Args) -> Result {
    if args.operands().is_empty() {
        return Err(Error::usage("usage: git remote prune [--dry-run] NAME..."));
    }
    for name in args.operands() {
        let (remote, offered) = ask(planner, name)?;
        let stale = stale(&planner.repo, &remote, &offered)?;
        if !stale.is_empty() {
            put!(planner.out, "Pruning ", name, "\nURL: ", remote.shown, "\n")?;
        }
        for gone in stale {
            let done = if args.flag("dry-run") { "would prune" } else { "pruned" };
            put!(planner.out, " * [", done, "] ", gone.strip_prefix(b"refs/remotes/").unwrap_or(&gone), "\n")?;
            if !args.flag("dry-run") {
                planner.delete_ref(&gone)?;
            }
        }
    }
    Ok(())
}

fn update(planner: &mut Planner, args: &Args) -> Result {
    let mut names = args.operands();
    // The group `default` is every remote, unless it is defined.
    if names.is_empty() || names == ["default"] {
        names = Vec::from_iter(transfer::group(&planner.repo, b"default").map(|_| "default".into()));
    }
    let options = [Some("fetch"), args.toggle("prune").map(|on| if on { "--prune" } else { "--no-prune" })];
    let options =
        options.into_iter().flatten().chain(if names.is_empty() { ["--all", "--"] } else { ["--multiple", "--"] });
    plan_within(planner, &options.map(Bytes::from).chain(names.into_iter().map(Bytes::from)).collect::<Vec<_>>())
        .map_err(|error| if error.status() == status::FATAL { error.with_status(status::FAILED) } else { error })
}

pub fn set_head(planner: &mut Planner, name: &BStr) -> Result {
    let (_, offered) = ask(planner, name)?;
    let branch = offered
        .head
        .as_ref()
        .filter(|head| offered.find(head).is_some())
        .ok_or_else(|| failed!("Cannot determine remote HEAD"))?;
    let (head, target) = (cat!(tracking_folder(name), "HEAD"), cat!(tracking_folder(name), branch_name(branch)));
    planner.repo.ref_id(&target)?.ok_or_else(|| failed!("Not a valid ref: {target}").hint("fetch first"))?;
    planner.repoint_ref(&head, Target::Symbolic(target.into()), b"remote set-head")?;
    Ok(put!(planner.out, name, "/HEAD set to ", branch_name(branch), "\n")?)
}

pub fn show(planner: &mut Planner, args: &Args) -> Result {
    for name in args.operands() {
        let (remote, offered) = ask(planner, name)?;
        let (repo, out) = (&planner.repo, &mut planner.out);
        let head = offered.head.as_ref().filter(|head| offered.find(head).is_some());
        show::heading(repo, name, head.map_or(b"(unknown)", |head| branch_name(head)), out)?;
        section(out, "Remote branch{}:", "es", &branches(repo, &remote, &offered)?)?;
        section(out, "Local branch{} configured for 'git pull':", "es", &show::pulls(repo, name))?;
        if repo.config.bool_or(key(name, "mirror"), false)? {
            put!(out, "  Local refs will be mirrored by 'git push'\n")?;
        } else {
            section(out, "Local ref{} configured for 'git push':", "s", &pushes(repo, &remote, &offered)?)?;
        }
    }
    Ok(())
}

fn branches(repo: &Repo, remote: &Remote, offered: &Advertisement) -> Result<Vec<BString>> {
    let specs = remote.refspecs(repo, Service::Fetch)?;
    let mut rows: Vec<(BString, BString)> = Vec::new();
    for found in &offered.refs {
        let Some(local) = specs.iter().find_map(|spec| spec.destination(&found.name)) else { continue };
        let state = match repo.ref_id(local)? {
            _ if crate::git::remote::Refspec::excludes(&specs, &found.name) => "skipped".into(),
            Some(_) => "tracked".into(),
            None => cat!("new (next fetch will store in remotes/", remote.name, ")"),
        };
        rows.push((branch_name(&found.name).into(), state));
    }
    rows.extend(
        stale(repo, remote, offered)?.into_iter().map(|name| (name, "stale (use 'git remote prune' to remove)".into())),
    );
    rows.sort();
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    Ok(rows.iter().map(|(name, state)| cat!(padded(name, width), " ", state)).collect())
}

fn pushes(repo: &Repo, remote: &Remote, offered: &Advertisement) -> Result<Vec<BString>> {
    let mut rows = Vec::new();
    for one in transfer::configured_pushes(repo, remote, offered)? {
        let state = match (offered.find(&one.name).map(|theirs| theirs.id.0), one.source.as_ref().map(|(_, id)| *id)) {
            (_, None) => "delete",
            (None, _) => "create",
            (old, new) if old == new => "up to date",
            (Some(old), Some(new))
                if repo.objects.has(old) && revision::is_ancestor(repo, old, new).unwrap_or(false) =>
            {
                "fast-forwardable"
            }
            _ => "local out of date",
        };
        let from = one.source.map_or("(none)".into(), |(name, _)| BString::from(branch_name(&name)));
        rows.push((
            from,
            BString::from(branch_name(&one.name)),
            if one.force { " forces to " } else { " pushes to " },
            state,
        ));
    }
    rows.sort();
    let (left, right) =
        rows.iter().fold((0, 0), |(left, right), (from, to, ..)| (from.len().max(left), to.len().max(right)));
    Ok(rows
        .iter()
        .map(|(from, to, how, state)| cat!(padded(from.as_bytes(), left), how, padded(to, right), " (", state, ")"))
        .collect())
}
