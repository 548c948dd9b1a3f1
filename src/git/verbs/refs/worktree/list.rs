//! `git worktree list`.

use std::io::Write;

use bstr::BString;

use super::{lock_reason, prune};
use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::verbs::refs::{operands, padded};
use crate::git::verbs::{Route, Verb};
use crate::git::worktrees::{self, Worktree};
use crate::git::{Repo, quote, revision};

pub const LIST: Verb = Verb {
    name: "worktree list",
    grammar: Grammar::new(&["porcelain v,verbose expire= z"]),
    route: |_| Route::Read(run),
};

/// "locked" or "prunable" if either holds, and why.
fn condition(repo: &Repo, args: &Args, worktree: &Worktree) -> Result<Option<(&'static str, BString)>> {
    let Some(name) = &worktree.name else { return Ok(None) };
    let prunable = prune::reason(repo, name, prune::expiry(repo, args)?)?.map(|why| ("prunable", why.into()));
    Ok(lock_reason(repo, name)?.map(|why| ("locked", why)).or(prunable))
}

fn porcelain(repo: &Repo, args: &Args, worktree: &Worktree, out: &mut dyn Write) -> Result {
    let mut lines = vec![cat!("worktree ", worktree.path)];
    if worktree.bare {
        lines.push("bare".into());
    } else {
        lines.push(format!("HEAD {}", worktree.head.id.unwrap_or(repo.objects.null())).into());
        lines.push(worktree.head.branch.as_ref().map_or("detached".into(), |name| cat!("branch ", name)));
    }
    let high = repo.config.bool_or("core.quotePath", true)?;
    lines.extend(condition(repo, args, worktree)?.map(|(state, why)| match why {
        _ if why.is_empty() => state.into(),
        _ if args.flag("z") => cat!(state, " ", why),
        _ => cat!(state, " ", quote::path(&why, high)),
    }));
    let end = if args.flag("z") { "\0" } else { "\n" };
    Ok(put!(out, bstr::join(end, lines), end, end)?)
}

fn table(repo: &Repo, args: &Args, worktrees: &[Worktree], out: &mut dyn Write) -> Result {
    let ids = worktrees.iter().map(|one| revision::abbreviate(repo, one.head.id.unwrap_or(repo.objects.null())));
    let ids: Vec<String> = ids.collect::<Result<_>>()?;
    let digits = ids.iter().map(String::len).max().unwrap_or(0);
    let width = worktrees.iter().map(|one| one.path.len()).max().unwrap_or(0) + 1;
    for (worktree, id) in worktrees.iter().zip(ids) {
        let place = match &worktree.head.branch {
            _ if worktree.bare => "(bare)".into(),
            Some(branch) => cat!(format!("{id:digits$} ["), revision::shorten_ref_loosely(repo, branch), "]"),
            None => cat!(format!("{id:digits$} (detached HEAD)")),
        };
        let note = condition(repo, args, worktree)?.map(|(state, why)| {
            if args.flag("verbose") && !why.is_empty() { cat!("\n\t", state, ": ", why) } else { cat!(" ", state) }
        });
        let wide = worktree.path.len().saturating_sub(crate::git::pretty::width(&worktree.path));
        put!(out, padded(&worktree.path, width + wide), " ", place, note.unwrap_or_default(), "\n")?;
    }
    Ok(())
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let ([], worktrees) = (operands(args, "no argument")?, worktrees::list(repo)?);
    args.exclusive(&["verbose", "porcelain"])?;
    match args.flag("porcelain") {
        true => worktrees.iter().try_for_each(|worktree| porcelain(repo, args, worktree, out))?,
        false if args.flag("z") => return Err(fatal!("the option '-z' requires '--porcelain'")),
        false => table(repo, args, &worktrees, out)?,
    }
    Ok(0)
}
