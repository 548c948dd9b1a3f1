//! `git merge-base`.

use std::io::Write;

use bstr::BStr;

use crate::base::{Error, Result, status};
use crate::git::args::{Args, Grammar};
use crate::git::history::{find_fork_point, independent_commits};
use crate::git::objects::Kind;
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, revision};

const MODES: [&str; 4] = ["octopus", "independent", "is-ancestor", "fork-point"];

pub const VERB: Verb = Verb {
    name: "merge-base",
    grammar: Grammar::new(&["a,all octopus independent is-ancestor fork-point"]),
    route: |_| Route::Read(run),
};

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    args.exclusive(&MODES).map_err(|error| error.with_status(status::USAGE))?;
    args.exclusive(&["all", "independent", "is-ancestor"])?;
    let (words, mode) = (args.operands(), args.last_of(&MODES));
    let commits = |words: &[&BStr]| {
        words.iter().map(|word| revision::require(repo, word, Kind::Commit)).collect::<Result<Vec<_>>>()
    };
    let commit = |word: &[u8]| revision::require(repo, word, Kind::Commit);
    let found = match (mode, words.as_slice()) {
        (Some("is-ancestor"), [one, other]) => {
            return Ok(u8::from(!revision::is_ancestor(repo, commit(one)?, commit(other)?)?));
        }
        (Some("is-ancestor"), [_, _, _, ..]) => return Err(fatal!("--is-ancestor takes exactly two commits")),
        (Some("fork-point"), [name]) => Vec::from_iter(find_fork_point(repo, name, commit(b"HEAD")?)?),
        (Some("fork-point"), [name, tip]) => Vec::from_iter(find_fork_point(repo, name, commit(tip)?)?),
        (Some("independent"), _) => independent_commits(repo, &commits(&words)?)?,
        (Some("octopus"), _) => common_to_all(repo, &commits(&words)?)?,
        (None, [one, others @ ..]) if !others.is_empty() => {
            revision::merge_bases(repo, commit(one)?, &commits(others)?)?
        }
        _ => return Err(Error::usage("usage: git merge-base [--all | --is-ancestor] <commit> <commit>...")),
    };
    let count = if args.flag("all") || mode == Some("independent") { found.len() } else { 1 };
    found.iter().take(count).try_for_each(|id| writeln!(out, "{id}"))?;
    Ok(found.is_empty().into())
}

fn common_to_all(repo: &Repo, commits: &[ObjectId]) -> Result<Vec<ObjectId>> {
    let mut commits = commits.iter().copied();
    let mut bases = Vec::from_iter(commits.next());
    for commit in commits {
        bases = bases
            .iter()
            .map(|base| revision::merge_bases(repo, commit, &[*base]))
            .collect::<Result<Vec<_>>>()?
            .concat();
    }
    independent_commits(repo, &bases)
}
