//! `git checkout`, which is `git switch` or `git restore` according to its operands.

use bstr::{BStr, BString, ByteSlice};

use super::branching::{self, Request};
use super::{operands, recurse, restore};
use crate::base::{Result, text};
use crate::git::args::{Args, Grammar};
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::pathspec_file::pathspec_words;
use crate::git::planner::Planner;
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, revision};

pub const VERB: Verb = Verb {
    name: "checkout",
    grammar: Grammar::new(&[
        "b= B=",
        branching::COMMON_OPTIONS,
        branching::OPTIONS,
        restore::PATH_OPTIONS,
        Pathspec::FILE_OPTIONS,
        recurse::OPTION,
    ])
    .refusing(&[("l", "reflogs follow core.logAllRefUpdates")]),
    route: |_| Route::Plan(plan_with_submodules),
};

/// The tree of the first operand, if that is a revision. A commit also becomes the request's destination.
fn read_revision(repo: &Repo, args: &Args, request: &mut Request) -> Result<Option<ObjectId>> {
    let (leading, dashes) = (args.leading(), args.after_dashes.is_some());
    let Some(&word) = leading.first() else { return Ok(None) };
    let alone = args.operands().len() == 1;
    if dashes && leading.len() > 1 {
        return Err(fatal!("only one reference expected, {} given.", leading.len()));
    }
    let tree = match (request.aim(repo, word)?, revision::resolve(repo, word)?) {
        (true, _) => None,
        (false, Some(id)) => {
            Some(repo.objects.peel(id, Some(Kind::Tree))?.ok_or_else(|| fatal!("reference is not a tree: {word}"))?)
        }
        (false, None) if alone && (dashes || word.find_byteset(b"*?[\\").is_none()) && request.guess(repo, word)? => {
            if !dashes && operands::is_file(repo, word)? {
                return Err(fatal!("'{word}' could be both a local file and a tracking branch")
                    .hint("put -- after a branch, or before a file"));
            }
            None
        }
        (false, None) if dashes => return Err(fatal!("invalid reference: {word}")),
        (false, None) => return Ok(None),
    };
    if !dashes && !alone {
        operands::refuse_file(repo, word)?;
    }
    Ok(request.to.as_ref().map(|to| to.tree(repo)).transpose()?.or(tree))
}

fn plan_with_submodules(planner: &mut Planner, args: &Args) -> Result {
    let source = read_revision(&planner.repo, args, &mut Request::new(&planner.repo, args, ["b", "B"])?)?;
    let paths = pathspec_words(planner, args, &args.operands()[usize::from(source.is_some())..])?;
    let reach = if args.flag("patch") {
        recurse::Reach::Nothing
    } else if paths.is_empty() {
        super::reach(args.flag("force"))
    } else {
        recurse::Reach::Forced(paths)
    };
    recurse::checking_out(planner, args, reach, plan)
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let mut request = Request::new(&planner.repo, args, ["b", "B"])?;
    let source = read_revision(&planner.repo, args, &mut request)?;
    let typed: Vec<&BStr> = args.operands().into_iter().skip(usize::from(source.is_some())).collect();
    let paths = pathspec_words(planner, args, &typed)?;
    if args.flag("patch") {
        ["b", "B", "orphan", "detach", "force"].into_iter().try_for_each(|rival| args.exclusive(&["patch", rival]))?;
        let revision = source.and(args.leading().first().copied());
        return restore::pick(planner, args, revision, crate::git::patch::Target::Both, &paths);
    }
    if let Some(first) = paths.first() {
        return match &request.new {
            Some((name, _)) if source.is_none() => {
                Err(fatal!("'{first}' is not a commit and a branch '{name}' cannot be created from it"))
            }
            Some((name, _)) => Err(fatal!("Cannot update paths and switch to branch '{name}' at the same time.")),
            None if args.flag("detach") => Err(fatal!("--detach does not take a path argument '{first}'")),
            None => check_out_paths(planner, args, source, &paths),
        };
    }
    if let Some(option) = ["ours", "theirs", "overlay"].into_iter().find(|option| args.toggle(option).is_some()) {
        return Err(fatal!("'--{option}' cannot be used with switching branches"));
    }
    if source.is_some() && request.to.is_none() {
        return Err(fatal!("Cannot switch branch to a non-commit"));
    }
    // Git takes a plain `checkout -b NAME` for `switch -c NAME`.
    let plain = matches!(&planner.repo.call.words[..], [_, option, _] if option.0 == "-b");
    request.run(planner, !plain)
}

fn check_out_paths(planner: &mut Planner, args: &Args, source: Option<ObjectId>, paths: &[BString]) -> Result {
    let restore = restore::from_args(&planner.repo, args, source, true, args.flag("force"))?;
    let count = restore.run(planner, &Pathspec::parse(&planner.repo, paths)?)?;
    if !args.flag("quiet") && args.after_dashes.is_none() {
        let from = source.map_or(Ok("the index".into()), |tree| revision::abbreviate(&planner.repo, tree))?;
        put!(planner.err, format!("Updated {} from {from}\n", text::count(count, "path")))?;
    }
    Ok(())
}

/// Runs `git checkout` as a part of another verb.
pub fn run(planner: &mut Planner, words: &[&[u8]]) -> Result {
    plan(planner, &VERB.grammar.parse(VERB.name, words)?)
}
