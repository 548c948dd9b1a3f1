//! `git merge`.

mod heads;
mod join;
mod message;
mod request;

use super::{control, rerere};
use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::message::Signing;
use crate::git::planner::Planner;
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, checkout, revision, sequencer, stash};
use request::Request;

const OPTIONS: &str = "n summary,stat log=? squash commit e,edit cleanup= ff ff-only s,strategy= X,strategy-option= \
    m,message= F,file= into-name= v,verbose q,quiet abort quit continue allow-unrelated-histories progress autostash \
    overwrite-ignore signoff no-verify verify-signatures";

pub const VERB: Verb = Verb {
    name: "merge",
    grammar: Grammar::new(&[OPTIONS, Signing::OPTIONS, rerere::OPTION]),
    route: |_| Route::Plan(|planner, args| rerere::around(planner, args, |planner| plan(planner, args))),
};

fn is_merging(repo: &Repo) -> Result<bool> {
    Ok(repo.git_file("MERGE_HEAD")?.is_some())
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    planner.repo.worktree()?;
    match control(args, &["abort", "quit", "continue"], &[])? {
        Some("quit") => checkout::clear_merge(planner),
        Some(action) if !is_merging(&planner.repo)? => {
            let what = if action == "abort" { "to abort" } else { "in progress" };
            Err(fatal!("There is no merge {what} (MERGE_HEAD missing)."))
        }
        Some("abort") => abort(planner),
        Some(_) => sequencer::commit(planner, &[], &[]).map(drop),
        None => start(planner, args),
    }
}

/// Takes the changes that the merge stashed out of its keeping.
fn take_autostash(planner: &mut Planner) -> Result<Option<ObjectId>> {
    let stash = planner.repo.ref_id("MERGE_AUTOSTASH")?;
    planner.set_ref(b"MERGE_AUTOSTASH", None)?;
    Ok(stash)
}

fn abort(planner: &mut Planner) -> Result {
    let head = planner.repo.head()?.id.ok_or_else(|| fatal!("HEAD is on a branch yet to be born"))?;
    let stash = take_autostash(planner)?;
    sequencer::reset_merge(planner, head, "HEAD")?;
    stash.map_or(Ok(()), |stash| stash::apply_autostash(planner, stash))
}

fn start(planner: &mut Planner, args: &Args) -> Result {
    let repo = &planner.repo;
    if repo.index()?.has_conflicts() {
        return Err(checkout::unmerged_files("Merging"));
    } else if is_merging(repo)? || repo.ref_id("CHERRY_PICK_HEAD")?.is_some() {
        let unfinished = if is_merging(repo)? { "merge (MERGE_HEAD" } else { "cherry-pick (CHERRY_PICK_HEAD" };
        return Err(
            fatal!("You have not concluded your {unfinished} exists).").hint("commit your changes before you merge")
        );
    }
    let request = Request::read(planner, args)?;
    let heads = heads::named(&planner.repo, &args.operands())?;
    if super::choice(&planner.repo, args, "verify-signatures", "merge.verifySignatures")? {
        for head in &heads {
            let signer = crate::git::verbs::inspect::require_signed(&planner.repo, head.id)?;
            if !request.quiet {
                put!(
                    planner.out,
                    "Commit ",
                    revision::abbreviate(&planner.repo, head.id)?,
                    " has a good GPG signature by ",
                    signer,
                    "\n"
                )?;
            }
        }
    }
    match planner.repo.head()?.id {
        Some(head) => join::run(planner, request, head, heads),
        None => join::onto_nothing(planner, &request, &heads),
    }
}
