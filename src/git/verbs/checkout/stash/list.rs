//! `git stash list`, `show`, `store`, `drop` and `clear`.

use std::io::Write;

use bstr::BString;

use crate::base::{Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::stash::{self, Named, Stash};
use crate::git::verbs::{Route, Verb, read_within};
use crate::git::{Repo, diff, revision};

pub const LIST: Verb =
    Verb { name: "stash list", grammar: Grammar { verbatim: true, ..Grammar::new(&[]) }, route: |_| Route::Read(list) };
pub const SHOW: Verb = Verb {
    name: "stash show",
    grammar: Grammar::new(&["u,include-untracked only-untracked", diff::OPTIONS]).refusing(&[diff::REFUSED]),
    route: |_| Route::Read(show),
};
pub const STORE: Verb =
    Verb { name: "stash store", grammar: Grammar::new(&["q,quiet m,message="]), route: |_| Route::Plan(store) };
pub const DROP: Verb =
    Verb { name: "stash drop", grammar: Grammar::new(&["q,quiet"]), route: |_| Route::Plan(drop_one) };
pub const CLEAR: Verb = Verb { name: "stash clear", grammar: Grammar::new(&[]), route: |_| Route::Plan(clear) };

fn list(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    if repo.ref_id(stash::REF)?.is_none() {
        return Ok(0);
    }
    let mut words = ["log", "--format=%gd: %gs", "-g", "--first-parent"].map(BString::from).to_vec();
    words.extend(args.operands().into_iter().filter(|word| *word != "--").map(Into::into));
    words.extend([stash::REF.into(), "--".into()]);
    read_within(repo, words, out).map_err(|error| match error.status() {
        status::CLOSED_PIPE => error,
        _ => error.with_status(status::FAILED),
    })
}

fn show(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let Stash { base, work, untracked, .. } = Named::find(repo, &args.operands())?.stash;
    let mut options = diff::Options::porcelain(repo)?;
    options.read(repo, args)?;
    let own = |name| matches!(name, "include-untracked" | "only-untracked");
    if args.options().all(|(name, ..)| own(name)) {
        options.show.stat = repo.config.bool_or("stash.showStat", true)?;
        options.show.patch = repo.config.bool_or("stash.showPatch", false)?;
    } else if options.show.is_unset() {
        options.show.patch = true;
    }
    let (with_tracked, with_untracked) = match args.options().rfind(|(name, ..)| own(name)) {
        Some(("only-untracked", ..)) => (false, true),
        Some((_, negated, _)) => (true, !negated),
        None => (true, repo.config.bool_or("stash.showIncludeUntracked", false)?),
    };
    let others = untracked.filter(|_| with_untracked).map(|tree| (repo.objects.empty_tree(), tree));
    let mut changes = Vec::new();
    for (old, new) in with_tracked.then_some((base, work)).into_iter().chain(others) {
        changes.extend(diff::trees(&repo.objects, old, new, &Pathspec::default())?);
    }
    changes.sort_by(|one, other| one.path().cmp(other.path()));
    options.print(repo, &options.refine(repo, changes)?, b"", out)
}

fn store(planner: &mut Planner, args: &Args) -> Result {
    let [word] = args.operands()[..] else { return Err(failed!("\"git stash store\" requires one <commit> argument")) };
    let id = revision::resolve(&planner.repo, word)?.ok_or_else(|| failed!("Cannot update refs/stash with {word}"))?;
    Stash::read(&planner.repo, id)?;
    stash::store(planner, id, args.value("message").unwrap_or("Created via \"git stash store\".".into()))
}

fn drop_one(planner: &mut Planner, args: &Args) -> Result {
    Named::find(&planner.repo, &args.operands())?.drop(planner, args.flag("quiet"))
}

fn clear(planner: &mut Planner, args: &Args) -> Result {
    if !args.operands().is_empty() {
        return Err(failed!("git stash clear takes no operand"));
    }
    planner.delete_ref(stash::REF)
}
