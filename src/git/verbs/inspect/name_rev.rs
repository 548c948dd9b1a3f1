//! `git name-rev`.

use std::io::Write;

use bstr::BString;

use super::records::answer_each;
use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::objects::Kind;
use crate::git::revision::{self, Descents, Lenders};
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, connectivity};

pub const VERB: Verb = Verb {
    name: "name-rev",
    grammar: Grammar::new(&["name-only tags refs= exclude= stdin,annotate-stdin undefined always peel-tag all"]),
    route: |_| Route::Read(run),
};

pub fn name_or_id(repo: &Repo, descents: &Descents, id: ObjectId, always: bool) -> Result<BString> {
    match descents.name(id) {
        Some(name) => Ok(name),
        None if always => Ok(revision::abbreviate(repo, id)?.into()),
        None => Err(fatal!("cannot describe '{id}'")),
    }
}

fn run(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let (only_tags, name_only) = (args.flag("tags"), args.flag("name-only"));
    let (matching, excluding) = (args.values("refs"), args.values("exclude"));
    let lenders = Lenders { only_tags, matching, excluding, shorten: only_tags && name_only };
    if args.flag("annotate-stdin") {
        if !args.operands().is_empty() {
            return Err(Error::usage("give either revisions or --annotate-stdin"));
        }
        let descents = Descents::find(repo, &lenders, None)?;
        return answer_each(false, out, |line, out| annotate(&descents, line, name_only, out)).map(|()| 0);
    }
    if args.flag("all") && !args.operands().is_empty() {
        return Err(Error::usage("Specify either a list, or --all, not both!"));
    } else if args.flag("all") {
        let descents = Descents::find(repo, &lenders, None)?;
        let tips = repo.objects.commits_among(connectivity::ref_values(repo)?)?;
        for (id, name) in revision::range(repo, &tips, &[])?.into_iter().filter_map(|id| Some((id, descents.name(id)?)))
        {
            put!(out, if name_only { String::new() } else { format!("{id} ") }, name, "\n")?;
        }
        return Ok(0);
    }
    // Like Git, this passes over a name that leads nowhere.
    let mut named = Vec::new();
    for name in args.operands() {
        let id = if args.flag("peel-tag") {
            revision::resolve_as(repo, name, Kind::Commit)
        } else {
            revision::resolve(repo, name)
        }?;
        named.extend(id.filter(|id| repo.objects.has(*id)).map(|id| (name, id)));
    }
    let descents = Descents::find(repo, &lenders, Some(&Vec::from_iter(named.iter().map(|(_, id)| *id))))?;
    for (typed, id) in named {
        if !name_only {
            put!(out, typed, " ")?;
        }
        let name = match args.toggle("undefined") {
            Some(false) => name_or_id(repo, &descents, id, args.flag("always"))?,
            _ => descents.name(id).unwrap_or_else(|| "undefined".into()),
        };
        put!(out, name, "\n")?;
    }
    Ok(0)
}

/// Prints a line with a name after, or in place of, each whole id in it.
fn annotate(descents: &Descents, line: &[u8], name_only: bool, out: &mut dyn Write) -> Result {
    let is_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    for run in line.chunk_by(|one, other| is_digit(one) == is_digit(other)) {
        match ObjectId::from_hex(run).ok().and_then(|id| descents.name(id)) {
            Some(name) if name_only => put!(out, name),
            Some(name) => put!(out, run, " (", name, ")"),
            None => put!(out, run),
        }?;
    }
    Ok(writeln!(out)?)
}
