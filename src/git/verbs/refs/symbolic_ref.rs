//! `git symbolic-ref`.

use std::io::Write;

use super::operands;
use crate::base::{Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, revision};

pub const VERB: Verb = Verb {
    name: "symbolic-ref",
    grammar: Grammar::new(&["q,quiet d,delete short recurse m="]),
    route: |args| match args.operands().len() {
        _ if args.flag("delete") => Route::Plan(delete),
        2 => Route::Plan(set),
        _ => Route::Read(show),
    },
};

fn show(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let [name] = operands(args, "NAME [REF]")?;
    let target = match repo.read_ref(name)? {
        Some(Target::Symbolic(next)) if args.toggle("recurse") == Some(false) => next.0,
        Some(Target::Symbolic(_)) => repo.follow_ref(name)?.0,
        _ if args.flag("quiet") && gix_validate::reference::name_partial(name).is_ok() => return Ok(status::FAILED),
        _ => return Err(fatal!("ref {name} is not a symbolic ref")),
    };
    put!(out, if args.flag("short") { revision::shorten_ref_loosely(repo, &target) } else { target.as_ref() }, "\n")?;
    Ok(0)
}

fn set(planner: &mut Planner, args: &Args) -> Result {
    let [name, target] = operands(args, "NAME REF")?;
    if name == "HEAD" && !target.starts_with(b"refs/") {
        return Err(fatal!("Refusing to point HEAD outside of refs/"));
    }
    planner.repoint_ref(name, Target::Symbolic(target.into()), super::log_message(args)?)
}

fn delete(planner: &mut Planner, args: &Args) -> Result {
    let [name] = operands(args, "--delete NAME")?;
    if !matches!(planner.repo.read_ref(name)?, Some(Target::Symbolic(_))) {
        return Err(fatal!("cannot delete {name}, not a symbolic ref"));
    }
    planner.delete_ref(name)
}
