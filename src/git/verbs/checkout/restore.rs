//! `git restore`, and the options that `git checkout` shares with it.

use bstr::{BStr, BString};

use super::{branching, recurse};
use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::checkout::{Destination, Restore, Unmerged};
use crate::git::objects::Kind;
use crate::git::patch::{Picking, Target};
use crate::git::pathspec::Pathspec;
use crate::git::pathspec_file::pathspec_words;
use crate::git::planner::Planner;
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, revision};

pub const PATH_OPTIONS: &str = "2,ours 3,theirs p,patch overlay ignore-skip-worktree-bits";

pub const VERB: Verb = Verb {
    name: "restore",
    grammar: Grammar::new(&[
        "s,source= S,staged W,worktree ignore-unmerged",
        branching::COMMON_OPTIONS,
        PATH_OPTIONS,
        Pathspec::FILE_OPTIONS,
        recurse::OPTION,
    ]),
    route: |_| {
        Route::Plan(|planner, args| {
            let writes_files = args.toggle("worktree").unwrap_or(!args.flag("staged")) && !args.flag("patch");
            let paths = pathspec_words(planner, args, &args.operands())?;
            let reach = if writes_files { recurse::Reach::Forced(paths) } else { recurse::Reach::Nothing };
            recurse::checking_out(planner, args, reach, plan)
        })
    },
};

/// A restore of both the index and the worktree.
pub fn from_args(
    repo: &Repo,
    args: &Args,
    source: Option<ObjectId>,
    overlay: bool,
    skip_unmerged: bool,
) -> Result<Restore> {
    let stage = args.last_of(&["ours", "theirs"]).map(|side| Unmerged::Stage(if side == "ours" { 2 } else { 3 }));
    let merge = branching::merge_style(repo, args)?.map(Unmerged::Recreate);
    if source.is_some() && (stage.is_some() || merge.is_some()) {
        return Err(fatal!("'--merge', '--ours', or '--theirs' cannot be used when checking out of a tree"));
    }
    let mut ways = [stage, merge, skip_unmerged.then_some(Unmerged::Skip)].into_iter().flatten();
    let unmerged = ways.next().unwrap_or(Unmerged::Refuse);
    if ways.next().is_some() {
        return Err(fatal!("--ours or --theirs, --merge, and skipping unmerged paths are incompatible"));
    }
    let (overlay, include_skipped) =
        (args.toggle("overlay").unwrap_or(overlay), args.flag("ignore-skip-worktree-bits"));
    Ok(Restore { source, index: true, worktree: true, overlay, unmerged, include_skipped })
}

/// `--patch`.
pub fn pick(planner: &mut Planner, args: &Args, source: Option<&BStr>, target: Target, paths: &[BString]) -> Result {
    ["ours", "theirs", "merge", "conflict", "overlay"]
        .into_iter()
        .try_for_each(|rival| args.exclusive(&["patch", rival]))?;
    Picking::restoring(&planner.repo, source.map(|name| &**name), target)?.run(planner, paths)
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let paths = pathspec_words(planner, args, &args.operands())?;
    let repo = &planner.repo;
    repo.worktree()?;
    if paths.is_empty() && !args.flag("patch") {
        return Err(fatal!("you must specify path(s) to restore"));
    }
    let (index, worktree) = (args.flag("staged"), args.toggle("worktree").unwrap_or(args.toggle("staged").is_none()));
    if !index && !worktree {
        return Err(fatal!("neither '--staged' or '--worktree' is specified"));
    }
    let source = args.value("source").or(index.then_some("HEAD".into()));
    if args.flag("patch") {
        let target = match (index, worktree) {
            (true, true) => Target::Both,
            (true, false) => Target::Index,
            (false, _) => Target::Worktree,
        };
        return pick(planner, args, source, target, &paths);
    }
    let tree = |name: &BStr| match Destination::find(repo, name)?.filter(|found| found.branch.is_none()) {
        Some(commit) => commit.tree(repo),
        None => revision::resolve_as(repo, name, Kind::Tree)?.ok_or_else(|| fatal!("could not resolve {name}")),
    };
    let source = source.map(tree).transpose()?;
    let restore = from_args(repo, args, source, false, args.flag("ignore-unmerged"))?;
    let spec = Pathspec::parse(repo, &paths)?;
    Restore { index, worktree, ..restore }.run(planner, &spec).map(drop)
}
