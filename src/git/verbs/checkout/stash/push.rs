//! `git stash push`, `save` and `create`.

use bstr::BString;

use crate::base::{Result, status};
use crate::git::ObjectId;
use crate::git::args::{Args, Grammar};
use crate::git::checkout::{self, Restore};
use crate::git::index::Index;
use crate::git::patch::Picking;
use crate::git::pathspec::Pathspec;
use crate::git::pathspec_file::pathspec_words;
use crate::git::planner::{Planner, protected};
use crate::git::repo::Area;
use crate::git::sequencer::stop_with;
use crate::git::stash::{self, Choice, Stash, Untracked};
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::FoundKind;

const OPTIONS: &str = "k,keep-index S,staged p,patch q,quiet u,include-untracked a,all m,message=";

pub const PUSH: Verb = Verb {
    name: "stash push",
    grammar: Grammar::new(&[OPTIONS, Pathspec::FILE_OPTIONS]),
    route: |_| Route::Plan(push),
};
pub const ASSUMED: Verb = Verb { name: "stash", route: |_| Route::Plan(assumed), ..PUSH };
pub const SAVE: Verb = Verb { name: "stash save", grammar: Grammar::new(&[OPTIONS]), route: |_| Route::Plan(save) };
pub const CREATE: Verb = Verb {
    name: "stash create",
    grammar: Grammar { verbatim: true, ..Grammar::new(&[]) },
    route: |_| Route::Plan(create),
};

fn assumed(planner: &mut Planner, args: &Args) -> Result {
    match args.leading().first() {
        Some(word) => {
            Err(fatal!("subcommand wasn't specified; 'push' can't be assumed due to unexpected token '{word}'")
                .hint("put -- before paths"))
        }
        None => push(planner, args),
    }
}

fn push(planner: &mut Planner, args: &Args) -> Result {
    args.exclusive(&["pathspec-from-file", "patch"])?;
    let paths = pathspec_words(planner, args, &args.operands())?;
    set_aside(planner, args, &paths, args.value("message").unwrap_or_default().into())
}

fn save(planner: &mut Planner, args: &Args) -> Result {
    let words = args.operands();
    let message =
        if words.is_empty() { args.value("message").unwrap_or_default().to_vec() } else { bstr::join(" ", words) };
    set_aside(planner, args, &[], message.into())
}

fn create(planner: &mut Planner, args: &Args) -> Result {
    let choice = Choice { message: bstr::join(" ", args.operands()).into(), ..Choice::default() };
    if planner.repo.index()?.has_conflicts() || stash::has_changes(&planner.repo, &choice)? {
        let (stash, _) = stash::create(planner, &choice)?;
        put!(planner.out, format!("{}\n", stash.id))?;
    }
    Ok(())
}

/// HEAD's tree with the hunks that the caller picks.
fn pick(planner: &mut Planner, paths: &[BString]) -> Result<ObjectId> {
    let (mark, base) = (planner.mark()?, planner.repo.head_tree()?);
    planner.set_index(Index::from_tree(&planner.repo.objects, base)?)?;
    Picking::STASH.run(planner, paths)?;
    let tree = planner.repo.index()?.write_tree(&planner.repo.objects)?;
    planner.rewind(mark);
    if tree == base { Err(failed!("No changes selected")) } else { Ok(tree) }
}

fn set_aside(planner: &mut Planner, args: &Args, paths: &[BString], message: BString) -> Result {
    let (spec, by_hunks) = (Pathspec::parse(&planner.repo, paths)?, args.flag("patch"));
    let untracked = match args.last_of(&["include-untracked", "all"]) {
        Some("all") => Untracked::AllTaken,
        Some(_) => Untracked::Taken,
        None => Untracked::Left,
    };
    let mut choice = Choice { spec, untracked, only_staged: args.flag("staged") && !by_hunks, picked: None, message };
    let index = planner.repo.index()?;
    if untracked == Untracked::Left {
        checkout::require_matches(&choice.spec, index.entries().iter())
            .map_err(|error| error.hint("Did you forget to 'git add'?"))?;
    } else if choice.only_staged || by_hunks {
        let option = if by_hunks { "--patch" } else { "--staged" };
        return Err(failed!("Can't use {option} and --include-untracked or --all at the same time"));
    }
    for found in choice.protected(&planner.repo)? {
        protected::pass_over(planner, &found.path)?;
    }
    if !index.has_conflicts() && !stash::has_changes(&planner.repo, &choice)? {
        return Ok(put!(planner.out, if args.flag("quiet") { "" } else { "No local changes to save\n" })?);
    }
    if by_hunks && !index.has_conflicts() {
        choice.picked = Some(pick(planner, paths)?);
    }
    let (stash, message) = stash::create(planner, &choice)?;
    stash::store(planner, stash.id, &message)?;
    if !args.flag("quiet") {
        put!(planner.out, "Saved working directory and index state ", message, "\n")?;
    }
    if choice.only_staged || by_hunks {
        return take_part(planner, stash, &choice.spec, args.toggle("keep-index").unwrap_or(by_hunks));
    }
    for found in choice.untracked(&planner.repo)? {
        let path = found.path.strip_suffix(b"/").unwrap_or(&found.path);
        if found.kind == FoundKind::File
            || (found.kind == FoundKind::Folder && choice.spec.is_empty() && found.path != planner.repo.prefix)
        {
            planner.remove_and_prune(&Area::Work, path)?;
        }
    }
    if choice.spec.is_empty() {
        checkout::force(planner, stash.base)?;
        finish_reset(planner, stash)?;
    } else {
        Restore::exactly(stash.base).run_on_any(planner, &choice.spec)?;
    }
    if args.flag("keep-index") {
        Restore::exactly(stash.staged).run_on_any(planner, &choice.spec)?;
    }
    Ok(())
}

/// Git leaves the marks of a reset when it stashes everything.
fn finish_reset(planner: &mut Planner, stash: Stash) -> Result {
    checkout::move_head(planner, stash.head, b"HEAD")?;
    checkout::clear_progress(planner)
}

fn take_part(planner: &mut Planner, stash: Stash, spec: &Pathspec, keep_index: bool) -> Result {
    match stash.take_from_files(planner) {
        // The stash has been saved all the same.
        Err(overlap) if overlap.status() == status::FAILED => {
            stop_with(planner, &overlap);
            return Ok(put!(planner.err, "Cannot remove worktree changes\n")?);
        }
        outcome => outcome?,
    }
    if keep_index {
        return Ok(());
    }
    checkout::reset_paths(planner, stash.base, spec)?;
    if spec.is_empty() { finish_reset(planner, stash) } else { Ok(()) }
}
