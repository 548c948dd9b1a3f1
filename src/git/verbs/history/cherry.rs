//! `git cherry`: which of a branch's commits its upstream has a copy of.

use std::io::Write;

use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::history::{self, Revisions, Selection, Walk};
use crate::git::objects::Kind;
use crate::git::pretty::{self, Format, Printer};
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, revision};

const USAGE: &str = "git cherry <upstream> [<head> [<limit>]]";

pub const VERB: Verb =
    Verb { name: "cherry", grammar: Grammar::new(&["v,verbose abbrev=?"]), route: |_| Route::Read(run) };

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let words = args.operands();
    if words.len() > 3 {
        return Err(Error::usage("too many arguments").hint(USAGE));
    }
    let commit = |at: usize| words.get(at).map(|name| revision::require(repo, name, Kind::Commit)).transpose();
    let upstream = match commit(0)? {
        Some(id) => id,
        None => revision::require(repo, b"@{upstream}", Kind::Commit)
            .map_err(|_| Error::usage("could not find a tracked remote branch").hint(USAGE))?,
    };
    let head = commit(1)?.map_or_else(|| revision::require(repo, b"HEAD", Kind::Commit), Ok)?;
    let mut options = pretty::Options::new(Format::Oneline).read(repo, args)?;
    options.abbreviate_commit = args.flag("abbrev");
    let printer = Printer::new(repo, options)?;
    let range = Revisions::between(&[upstream].into_iter().chain(commit(2)?).collect::<Vec<_>>(), &[head]);
    let selection = Selection { max_parents: Some(1), reverse: true, ..Selection::default() };
    let entries = Walk::new(&printer, &range, selection)?.collect()?;
    let own: Vec<_> = entries.iter().map(|entry| entry.id).collect();
    let copied = history::copies(repo, [&own, &revision::range(repo, &[upstream], &[head])?], &range.paths)?;
    for entry in entries {
        let subject = args.flag("verbose").then(|| printer.text(&entry)).transpose()?.map(|text| cat!(" ", text));
        let mark = if copied.contains(&entry.id) { "- " } else { "+ " };
        put!(out, mark, printer.name(entry.id)?, subject.unwrap_or_default(), "\n")?;
    }
    Ok(0)
}
