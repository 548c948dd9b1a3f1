//! `git read-tree`.

use bstr::ByteSlice;

use super::recurse;
use crate::base::{Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::checkout::{self, Move, Overwrite, Reach, Step};
use crate::git::index::{Entry, Index};
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::verbs::{Route, Verb, index_to_file};
use crate::git::{ObjectId, revision};

pub const VERB: Verb = Verb {
    name: "read-tree",
    grammar: Grammar::new(&[
        "m reset prefix= u i n,dry-run empty trivial aggressive v,verbose q,quiet no-sparse-checkout",
        "index-output= exclude-per-directory=",
        recurse::OPTION,
    ])
    .refusing(&[("debug-unpack", "it is for debugging Git")]),
    route: |_| {
        Route::Plan(|planner, args| {
            let reach = if args.flag("u") && !args.flag("dry-run") {
                super::reach(args.flag("reset"))
            } else {
                recurse::Reach::Nothing
            };
            recurse::checking_out(planner, args, reach, plan)
        })
    },
};

fn plan(planner: &mut Planner, args: &Args) -> Result {
    args.exclusive(&["m", "reset", "prefix"])?;
    args.exclusive(&["u", "i"])?;
    match args.value("exclude-per-directory") {
        Some(_) if !args.flag("u") => return Err(fatal!("--exclude-per-directory is meaningless unless -u")),
        Some(name) if name != ".gitignore" => {
            return Err(fatal!("--exclude-per-directory argument must be .gitignore"));
        }
        _ => {}
    }
    let (mark, old_index) = (planner.mark()?, planner.repo.index()?);
    if args.flag("no-sparse-checkout") {
        planner.repo.config.amend(|entries| entries.retain(|entry| entry.key != "core.sparsecheckout"));
    }
    let repo = &planner.repo;
    let trees: Vec<ObjectId> =
        args.operands().iter().map(|name| revision::require(repo, name, Kind::Tree)).collect::<Result<_>>()?;
    if args.flag("empty") && !trees.is_empty() {
        return Err(fatal!("passing trees as arguments contradicts --empty"));
    }
    if args.last_of(&["m", "reset", "prefix"]).is_some() {
        merge(planner, args, &trees).map_err(|refusal| refusal.with_status(status::FATAL))?;
    } else if let Some(option) = args.last_of(&["u", "i"]) {
        return Err(fatal!("-{option} is meaningless without -m, --reset, or --prefix"));
    } else {
        let mut layers = trees.iter().map(|tree| Index::from_tree(&repo.objects, *tree));
        let mut index = layers.next().transpose()?.unwrap_or_default();
        layers.try_for_each(|layer| layer.map(|layer| index.add(layer.entries().iter().cloned())))?;
        planner.set_index(index)?;
    }
    if args.flag("dry-run") {
        planner.rewind(mark);
    } else if let Some(file) = args.value("index-output") {
        index_to_file(planner, file, &*planner.repo.index()?)?;
        planner.set_index(Index::clone(&old_index))?;
    }
    Ok(())
}

fn merge(planner: &mut Planner, args: &Args, trees: &[ObjectId]) -> Result {
    let reset = args.flag("reset");
    if !reset && planner.repo.index()?.has_conflicts() {
        return Err(fatal!("You need to resolve your current index first"));
    }
    let reach = match (args.flag("u"), args.flag("i") || reset) {
        (true, _) => Reach::Worktree,
        (false, true) => Reach::Index,
        (false, false) => Reach::CheckedIndex,
    };
    if !args.flag("i") {
        planner.repo.worktree()?;
    }
    let rules =
        Move { operation: "merge", overwrite: if reset { Overwrite::Everything } else { Overwrite::Ignored }, reach };
    match (trees, args.value("prefix")) {
        ([], _) => Err(fatal!("you must specify at least one tree to merge")),
        (&[tree], Some(prefix)) => graft(planner, rules, tree, prefix),
        (&[tree], None) => rules.onto(planner, tree),
        (&[from, to], None) => rules.between(planner, from, to),
        (&[base, ours, theirs], None) => {
            if rules.merge_trivially(planner, [base, ours, theirs], args.flag("aggressive"))? && args.flag("trivial") {
                return Err(fatal!("Merge requires file-level merging"));
            }
            Ok(())
        }
        _ => Err(fatal!("ztac-git merges at most three trees, and reads only one under a prefix")),
    }
}

/// Adds a tree to the index as the folder `prefix`.
fn graft(planner: &mut Planner, rules: Move, tree: ObjectId, prefix: &[u8]) -> Result {
    let (index, mut steps) = (planner.repo.index()?, Vec::new());
    let slash = if prefix.is_empty() || prefix.ends_with(b"/") { "" } else { "/" };
    for file in checkout::files_of(&planner.repo, tree, &Pathspec::default())? {
        let path = cat!(prefix, slash, file.path);
        if !index.stages(&path).is_empty() {
            return Err(fatal!("'{path}' is in the index already").hint(format!("'{}' must be free", prefix.as_bstr())));
        }
        steps.push(Step::new(path.clone(), Some(Entry::new(path, file.mode, file.id))));
    }
    rules.take(planner, steps)
}
