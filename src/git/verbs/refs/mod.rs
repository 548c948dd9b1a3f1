//! Verbs for refs, remotes and settings.

mod branch;
mod config;
mod for_each_ref;
pub(super) mod listing;
mod logs;
mod notes;
mod remote;
mod show_ref;
mod submodule;
mod symbolic_ref;
mod tag;
mod update_ref;
mod worktree;

use bstr::{BStr, BString};
use logs::{carry_ref, delete_logged, keep_log, log_message};
pub use submodule::is_active;

use super::Verb;
use crate::base::{Error, Result};
use crate::git::args::Args;
use crate::git::date::{self, Clock};
use crate::git::{Invocation, Repo, revision};

pub const VERBS: &[Verb] = &[
    branch::VERB,
    config::VERB,
    config::EDIT,
    config::GET,
    config::LIST,
    config::REMOVE_SECTION,
    config::RENAME_SECTION,
    config::SET,
    config::UNSET,
    for_each_ref::VERB,
    notes::VERB,
    remote::VERB,
    remote::ADD,
    remote::GET_URL,
    remote::REMOVE,
    remote::RENAME,
    remote::RM,
    remote::SET_BRANCHES,
    remote::SET_HEAD,
    remote::SET_URL,
    remote::SHOW,
    remote::PRUNE,
    remote::UPDATE,
    show_ref::VERB,
    submodule::VERB,
    submodule::STATUS,
    submodule::SUMMARY,
    symbolic_ref::VERB,
    tag::VERB,
    update_ref::VERB,
    worktree::ADD,
    worktree::LIST,
    worktree::LOCK,
    worktree::MOVE,
    worktree::PRUNE,
    worktree::REMOVE,
    worktree::UNLOCK,
];

/// Exactly as many operands as `usage` shows.
fn operands<'a, const COUNT: usize>(args: &'a Args, usage: &str) -> Result<[&'a BStr; COUNT]> {
    args.operands().try_into().map_err(|_| Error::usage(format!("wrong number of arguments: expected {usage}")))
}

/// A cut-off in seconds since the epoch: `never` comes before everything, and `now` after.
pub fn parse_expiry(call: &Invocation, text: &BStr) -> Result<u64> {
    let seconds = match &**text {
        b"never" | b"false" => Some(0),
        b"all" | b"now" => Some(u64::MAX),
        when => date::parse_loose(when, &Clock::of(call)).and_then(|seconds| seconds.try_into().ok()),
    };
    seconds.ok_or_else(|| fatal!("malformed expiration date '{text}'"))
}

/// How many digits of an id `--abbrev` or `--no-abbrev` asks for, where zero means all of them.
fn digits(repo: &Repo, args: &Args) -> Result<Option<usize>> {
    Ok(revision::asked_digits(repo, args)?.map(|digits| if digits == 0 { usize::MAX } else { digits }))
}

/// `text` with spaces after it, up to `width` bytes.
fn padded(text: &[u8], width: usize) -> BString {
    cat!(text, " ".repeat(width.saturating_sub(text.len())))
}
