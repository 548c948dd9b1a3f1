//! Verbs that rewrite the index and the worktree, with `stash`, `bisect` and the plumbing that writes trees and commits.

mod bisect;
mod branching;
mod checkout_index;
mod clean;
mod commit_tree;
mod legacy;
mod mktree;
mod operands;
mod read_tree;
mod reset;
mod restore;
mod stash;
mod switch;
mod update_index;
mod write_tree;

use super::Verb;

pub const VERBS: &[Verb] = &[
    bisect::VERB,
    bisect::LOG,
    bisect::TERMS,
    checkout_index::VERB,
    clean::VERB,
    commit_tree::VERB,
    legacy::VERB,
    mktree::VERB,
    read_tree::VERB,
    reset::VERB,
    restore::VERB,
    stash::push::ASSUMED,
    stash::push::PUSH,
    stash::push::SAVE,
    stash::push::CREATE,
    stash::apply::APPLY,
    stash::apply::POP,
    stash::apply::BRANCH,
    stash::list::LIST,
    stash::list::SHOW,
    stash::list::STORE,
    stash::list::DROP,
    stash::list::CLEAR,
    switch::VERB,
    update_index::VERB,
    write_tree::VERB,
];

const INTERACTIVE: &str = "it is interactive; name the paths instead";
const NO_RECURSION: (&str, &str) = ("recurse-submodules=?", "run the command in each submodule instead");
