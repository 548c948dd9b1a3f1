//! `git commit-tree`.

use bstr::BString;

use crate::base::Result;
use crate::git::args::{Args, Grammar};
use crate::git::identity::Role;
use crate::git::message::{Signing, write_commit};
use crate::git::objects::{Commit, Kind};
use crate::git::planner::Planner;
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, revision};

pub const VERB: Verb =
    Verb { name: "commit-tree", grammar: Grammar::new(&["p= m= F=", Signing::OPTIONS]), route: |_| Route::Plan(plan) };

/// Unlike most verbs, this one peels nothing.
fn exactly(repo: &Repo, name: &bstr::BStr, kind: Kind) -> Result<ObjectId> {
    let id = revision::resolve(repo, name)?.ok_or_else(|| fatal!("not a valid object name {name}"))?;
    match repo.objects.header(id)? {
        Some((found, _)) if found == kind => Ok(id),
        _ => Err(fatal!("{id} is not a valid '{kind}' object")),
    }
}

fn read_message(planner: &mut Planner, args: &Args) -> Result<BString> {
    let mut message = BString::default();
    for (option, _, value) in args.options() {
        let paragraph = match (option, value) {
            ("m", Some(text)) => cat!(text, if text.is_empty() || text.ends_with(b"\n") { "" } else { "\n" }),
            ("F", Some(file)) => planner.input(file)?.into(),
            _ => continue,
        };
        message = cat!(message, if message.is_empty() { "" } else { "\n" }, paragraph);
    }
    if message.is_empty() { planner.input(b"-").map(Into::into) } else { Ok(message) }
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let [tree] = args.operands()[..] else { return Err(fatal!("must give exactly one tree")) };
    let (tree, mut parents) = (exactly(&planner.repo, tree, Kind::Tree)?, Vec::new());
    for name in args.values("p") {
        match exactly(&planner.repo, name, Kind::Commit)? {
            parent if parents.contains(&parent) => {
                put!(planner.err, format!("error: duplicate parent {parent} ignored\n"))?
            }
            parent => parents.push(parent),
        }
    }
    let message = read_message(planner, args)?;
    let (author, committer) = (planner.repo.identity(Role::Author)?, planner.repo.identity(Role::Committer)?);
    let signing = if args.flag("gpg-sign") { Signing::Requested } else { Signing::Never };
    let id = write_commit(planner, Commit::new(tree, parents, author, committer, message), signing)?;
    Ok(put!(planner.out, format!("{id}\n"))?)
}
