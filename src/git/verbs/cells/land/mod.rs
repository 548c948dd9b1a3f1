//! Brings commits home from isolated cells' repositories, and can push them in the same plan.
//!
//! The operands are a repository's Git folder, then `ID:REF` for each branch to set; an absolute path begins the next
//! cell's. `--forward` names a branch to fast-forward to the first of them, if that changes no `--spare` path.
//! `--push` sends the branch that each cell's first commit ends up on.

mod copy;
mod forward;
mod push;
mod rebase;

use bstr::{BStr, BString, ByteSlice};

use self::forward::{Forwarded, REFLOG, forward};
pub use self::rebase::REBASE;
use crate::base::bytes::as_path;
use crate::base::{Bytes, Result};
use crate::git::args::{Args, Grammar};
use crate::git::operation::LAND;
use crate::git::planner::Planner;
use crate::git::repo::Location;
use crate::git::repo::refs::branch_name;
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, revision, worktrees};

pub const VERB: Verb =
    Verb { name: LAND, grammar: Grammar::new(&["forward= spare= push"]), route: |_| Route::Plan(plan) };

/// One cell's part of the operands.
struct Source<'a> {
    repo: Repo,
    words: Vec<&'a BStr>,
}

fn sources<'a>(planner: &Planner, args: &'a Args) -> Result<Vec<Source<'a>>> {
    if planner.repo.call.fence.is_some() {
        return Err(fatal!("a cell cannot land another").hint("its owner runs `ztac land` outside"));
    }
    let mut sources: Vec<Source<'_>> = Vec::new();
    for word in args.operands() {
        match sources.last_mut() {
            Some(source) if !word.starts_with(b"/") => source.words.push(word),
            _ => {
                let location = Location::at_git_dir(as_path(word))?;
                let location = location.ok_or_else(|| fatal!("'{word}' is not a repository"))?;
                let mut repo = Repo::open(&planner.repo.call, location)?;
                repo.objects.checked = true;
                sources.push(Source { repo, words: Vec::new() });
            }
        }
    }
    Ok(sources)
}

/// Reads `ID:NAME`.
fn named_commit(word: &BStr) -> Result<(ObjectId, &BStr)> {
    let parsed = word.split_once_str(":").and_then(|(id, name)| Some((ObjectId::from_hex(id).ok()?, name.as_bstr())));
    parsed.ok_or_else(|| fatal!("'{word}' is not ID:REF"))
}

fn spared(args: &Args) -> Vec<Bytes> {
    args.values("spare").into_iter().map(Bytes::from).collect()
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let sources = sources(planner, args)?;
    if sources.is_empty() {
        return Err(fatal!("no cell's repository was named"));
    }
    // The first branch of each cell, with its commit.
    let mut heads: Vec<(BString, ObjectId)> = Vec::new();
    for Source { repo, words } in &sources {
        for (number, word) in words.iter().enumerate() {
            let (tip, name) = named_commit(word)?;
            if number == 0 {
                heads.push((name.into(), tip));
            }
            if planner.repo.ref_id(name)? != Some(tip) {
                set_branch(planner, repo, name, tip)?;
            }
        }
    }
    if let (Some(branch), Some((landed_on, tip))) = (args.value("forward"), heads.first_mut()) {
        let outcome = match forward(planner, branch, *tip, &spared(args))? {
            Forwarded::Yes => {
                *landed_on = branch.into();
                cat!(" is at ", revision::abbreviate(&planner.repo, *tip)?)
            }
            Forwarded::No(why) => cat!(" is left as it is, because ", why),
        };
        put!(planner.out, branch_name(branch), outcome, "\n")?;
    }
    if args.flag("push") {
        let branches: Vec<BString> = heads.into_iter().map(|(branch, _)| branch).collect();
        push::add(planner, &branches)?;
    }
    Ok(())
}

fn set_branch(planner: &mut Planner, cell: &Repo, name: &BStr, tip: ObjectId) -> Result {
    if let Some(worktree) = worktrees::using(&planner.repo, name, false)? {
        return Err(fatal!("'{}' is checked out at '{}'", branch_name(name).as_bstr(), worktree.path)
            .hint("switch to another branch there, and land again"));
    }
    copy::history(cell, &planner.repo, tip)?;
    planner.update_ref(name, tip, REFLOG)?;
    Ok(put!(planner.out, branch_name(name), " is at ", revision::abbreviate(&planner.repo, tip)?, "\n")?)
}
