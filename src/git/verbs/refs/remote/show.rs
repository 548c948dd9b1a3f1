//! `git remote show -n`: what is known of a remote without asking it.

use std::collections::BTreeSet;
use std::io::Write;

use bstr::{BStr, BString, ByteSlice};

use super::key;
use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::repo::refs::branch_name;
use crate::git::verbs::refs::padded;
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, remotes};

pub const SHOW: Verb = Verb {
    name: "remote show",
    grammar: Grammar::new(&["n"]),
    route: |args| {
        if args.flag("n") || args.operands().is_empty() { Route::Read(run) } else { Route::Plan(super::queried::show) }
    },
};

/// `heading` has `{}` where a plural ending goes.
pub fn section(out: &mut dyn Write, heading: &str, plural: &str, lines: &[BString]) -> Result {
    if !lines.is_empty() {
        writeln!(out, "  {}", heading.replace("{}", if lines.len() == 1 { "" } else { plural }))?;
    }
    Ok(lines.iter().try_for_each(|line| put!(out, "    ", line, "\n"))?)
}

fn tracked(repo: &Repo, remote: &BStr) -> Result<Vec<BString>> {
    let direct = repo.refs(b"refs/")?.into_iter().filter(|(_, target)| target.id().is_some());
    let sources = direct.filter_map(|(name, _)| remotes::source(repo, remote, &name));
    Ok(Vec::from_iter(sources.map(|name| branch_name(&name).into()).collect::<BTreeSet<_>>()))
}

pub fn pulls(repo: &Repo, remote: &BStr) -> Vec<BString> {
    let setting = |branch: &BStr, name: &str| cat!("branch.", branch, ".", name);
    let parts = repo.config.entries.iter().map(|entry| entry.parts());
    let mut branches: BTreeSet<&BStr> =
        parts.filter_map(|(section, branch, name)| branch.filter(|_| section == "branch" && name == "merge")).collect();
    branches.retain(|branch| repo.config.string(setting(branch, "remote")) == Some(remote));
    let rebasing = |branch: &BStr| match repo.config.string(setting(branch, "rebase"))?.as_bytes() {
        b"interactive" | b"i" => Some(" rebases interactively onto remote "),
        b"merges" | b"m" => Some(" rebases interactively (with merges) onto remote "),
        _ => repo.config.bool(setting(branch, "rebase")).ok()?.filter(|on| *on).map(|_| " rebases onto remote "),
    };
    let width = branches.iter().map(|branch| branch.len()).max().unwrap_or(0);
    let indent = if branches.iter().any(|branch| rebasing(branch).is_some()) { " " } else { "" };
    let line = |branch: &&BStr| {
        let merged = repo.config.all(setting(branch, "merge")).map(|entry| branch_name(entry.text()));
        let how = rebasing(branch).map_or(format!("{indent} merges with remote "), str::to_owned);
        let also = format!("\n{:width$}    {indent}    and with remote ", "");
        cat!(padded(branch, width), how, bstr::join(also, merged))
    };
    branches.iter().map(line).collect()
}

fn pushes(repo: &Repo, remote: &BStr) -> Vec<BString> {
    let mut refspecs = remotes::values(repo, remote, "push");
    refspecs.extend(refspecs.is_empty().then_some(b":".as_bstr()));
    let mut pairs = Vec::new();
    for refspec in refspecs {
        let plain = refspec.strip_prefix(b"+").unwrap_or(refspec);
        let (from, to): (&[u8], &[u8]) = match plain.split_once_str(":").unwrap_or((plain, plain)) {
            (b"", b"") => (b"(matching)", b"(matching)"),
            (b"", to) => (b"(delete)", to),
            sides => sides,
        };
        pairs.push((from, to, if plain.len() < refspec.len() { " forces to " } else { " pushes to " }));
    }
    pairs.sort();
    let width = pairs.iter().map(|(from, ..)| from.len()).max().unwrap_or(0);
    pairs.into_iter().map(|(from, to, how)| cat!(padded(from, width), how, to)).collect()
}

pub fn heading(repo: &Repo, remote: &BStr, head: &[u8], out: &mut dyn Write) -> Result {
    put!(out, "* remote ", remote, "\n")?;
    remotes::urls(repo, remote, false).iter().take(1).try_for_each(|url| put!(out, "  Fetch URL: ", url, "\n"))?;
    remotes::urls(repo, remote, true).iter().try_for_each(|url| put!(out, "  Push  URL: ", url, "\n"))?;
    Ok(put!(out, "  HEAD branch: ", head, "\n")?)
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    if args.operands().is_empty() {
        return super::list::list(repo, false, out);
    }
    for remote in args.operands() {
        heading(repo, remote, b"(not queried)", out)?;
        section(out, "Remote branch{}: (status not queried)", "es", &tracked(repo, remote)?)?;
        section(out, "Local branch{} configured for 'git pull':", "es", &pulls(repo, remote))?;
        if repo.config.bool_or(key(remote, "mirror"), false)? {
            put!(out, "  Local refs will be mirrored by 'git push'\n")?;
        } else {
            section(out, "Local ref{} configured for 'git push' (status not queried):", "s", &pushes(repo, remote))?;
        }
    }
    Ok(0)
}
