//! `git update-ref`.

mod script;
mod transaction;

use transaction::{Expected, Update};

use crate::base::{Context, Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, revision};

pub const VERB: Verb = Verb {
    name: "update-ref",
    grammar: Grammar::new(&["m= d no-deref z stdin create-reflog"]),
    route: |_| Route::Plan(plan),
};

/// The object that a value names. Zeros, or nothing at all, stand for no object.
fn object(repo: &Repo, value: &[u8]) -> Result<Option<ObjectId>> {
    if value.is_empty() {
        return Ok(None);
    }
    let id = revision::resolve(repo, value)?.ok_or_else(|| fatal!("{}: not a valid SHA1", bstr::BStr::new(value)))?;
    Ok((!id.is_null()).then_some(id))
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let (repo, words) = (&planner.repo, args.operands());
    super::log_message(args)?;
    let (name, new, old) = match (args.flag("stdin"), args.flag("d"), words.as_slice()) {
        (true, false, []) => return script::run(planner, args),
        _ if args.flag("z") => return Err(Error::usage("-z only applies with --stdin")),
        (false, true, [name, old @ ..]) if old.len() < 2 => (name, None, old.first()),
        (false, false, [name, new, old @ ..]) if old.len() < 2 && !new.is_empty() => {
            (name, object(repo, new)?, old.first())
        }
        _ => return Err(Error::usage("usage: git update-ref (REF NEW [OLD] | -d REF [OLD] | --stdin [-z])")),
    };
    let old = match old.map(|old| object(repo, old)).transpose()? {
        Some(None) if args.flag("d") => Expected::Anything,
        old => old.map_or(Expected::Anything, Expected::Id),
    };
    let update = Update { name: (*name).into(), new: Some(new.map(Target::Id)), old, follow: !args.flag("no-deref") };
    let outcome = transaction::apply(planner, args, &[update]);
    if args.flag("d") {
        return outcome.map_err(|error| failed!("{error}"));
    }
    outcome.context(|| format!("update_ref failed for ref '{name}'"))
}
