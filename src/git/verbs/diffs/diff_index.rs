//! `git diff-index`: compares a tree with the index or the worktree.

use std::io::Write;

use super::diff::{merge_base, tree};
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::diff::{self, Options};
use crate::git::history::{Revisions, Tip};
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, revision};

pub const VERB: Verb = Verb {
    name: "diff-index",
    grammar: Grammar::new(&["cached merge-base r", "output=", diff::OPTIONS]).refusing(super::REFUSED),
    route: |args| match args.flag("output") {
        true => Route::Plan(|planner, args| super::to_file(planner, args, run)),
        false => Route::Read(run),
    },
};

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let mut options = Options::plumbing(repo)?;
    options.read(repo, args)?;
    options.start_must_exist = true;
    options.show.raw |= options.show.is_unset();
    let revisions = Revisions::parse(repo, args)?;
    let [tip] = revisions.tips.as_slice() else {
        return Err(Error::usage("usage: git diff-index [--cached] [<options>] <tree-ish> [<path>...]"));
    };
    compare(repo, args, base_tree(repo, args, tip)?, &revisions.paths, options, out)
}

/// The tree of `tip`, or with `--merge-base` that of its merge base with HEAD.
pub(super) fn base_tree(repo: &Repo, args: &Args, tip: &Tip) -> Result<ObjectId> {
    if args.flag("merge-base") {
        merge_base(repo, [tip.id, revision::require(repo, b"HEAD", Kind::Commit)?])
    } else {
        tree(repo, tip.id)
    }
}

pub(super) fn compare(
    repo: &Repo,
    args: &Args,
    tree: ObjectId,
    spec: &Pathspec,
    mut options: Options,
    out: &mut dyn Write,
) -> Result<u8> {
    let (index, cached) = (repo.index()?, args.flag("cached"));
    options.suggest_prefixes("c/", if cached { "i/" } else { "w/" });
    let changes = if cached {
        options.tree_to_index(repo, tree, &index, spec)?
    } else {
        options.tree_to_worktree(repo, tree, &index, spec)?
    };
    options.print(repo, &changes, b"", out)
}
