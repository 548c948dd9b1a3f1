//! `git merge-file`.

use std::io::Write;

use bstr::{BStr, ByteSlice};

use crate::base::{Context, Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::diff::is_binary;
use crate::git::diff::lines::Algorithm;
use crate::git::merge::text::{self, MARKER_SIZE, Rules, Text};
use crate::git::merge::{Favor, Labels, Options, Style};
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, paths, revision, worktree};

/// The exit status is the number of conflicts, up to this.
const MOST_CONFLICTS: u8 = 127;
const BAD_INPUT: u8 = 255;

pub const VERB: Verb = Verb {
    name: "merge-file",
    grammar: Grammar::new(&[
        "p,stdout object-id diff3 zdiff3 ours theirs union diff-algorithm= marker-size= q,quiet L=",
    ]),
    route: |args| if args.flag("stdout") { Route::Read(print) } else { Route::Plan(plan) },
};

fn names(args: &Args) -> Result<[&BStr; 3]> {
    let names = args.operands().try_into().ok().filter(|_| args.count("L") <= 3);
    names.ok_or_else(|| Error::usage("usage: git merge-file [<options>] <current> <base> <other>"))
}

/// `files` are current, base and other, or none if the operands name blobs.
fn merge(repo: &Repo, args: &Args, files: Vec<Vec<u8>>) -> Result<Text> {
    let (names, labels) = (names(args)?, args.values("L"));
    let blobs = names
        .iter()
        .filter(|_| files.is_empty())
        .map(|name| repo.objects.blob(revision::require(repo, name, Kind::Blob)?));
    let blobs = blobs.collect::<Result<Vec<_>>>().map_err(|why| why.with_status(BAD_INPUT))?;
    let versions = if files.is_empty() { blobs } else { files };
    if let Some((name, _)) = names.iter().zip(&versions).find(|(_, data)| is_binary(data)) {
        return Err(failed!("cannot merge binary files: {name}").with_status(BAD_INPUT));
    }
    let mut options = Options::from_config(repo)?;
    options.lines.algorithm = Algorithm::Myers;
    args.value("diff-algorithm").map_or(Ok(()), |name| options.set_algorithm(name))?;
    let label = |at: usize| labels.get(at).copied().unwrap_or(names[at]);
    let rules = Rules {
        labels: &Labels::new(label(1), label(0), label(2)),
        style: args.last_of(&["diff3", "zdiff3"]).map_or(Ok(options.style), |name| Style::parse(name.as_bytes()))?,
        favor: args.last_of(&["ours", "theirs", "union"]).map(|name| match name {
            "ours" => Favor::Ours,
            "theirs" => Favor::Theirs,
            _ => Favor::Union,
        }),
        lines: &options.lines,
        marker_size: args.number::<u16>("marker-size")?.filter(|size| *size > 0).map_or(MARKER_SIZE, usize::from),
        joins_over_punctuation: true,
    };
    Ok(text::merge([&versions[1], &versions[0], &versions[2]], &rules))
}

/// The three files' contents, or none if the names are those of blobs.
fn files(args: &Args, read: impl FnMut(&BStr) -> Result<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    let files = names(args)?.into_iter().filter(|_| !args.flag("object-id")).map(read);
    files.collect::<Result<_>>().map_err(|why| why.with_status(BAD_INPUT))
}

fn status(merged: &Text) -> u8 {
    merged.conflicts.try_into().unwrap_or(MOST_CONFLICTS).min(MOST_CONFLICTS)
}

fn print(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let read = |name: &BStr| std::fs::read(repo.call.path(name)).context(|| format!("could not read '{name}'"));
    let merged = merge(repo, args, files(args, read)?)?;
    out.write_all(&merged.data)?;
    Ok(status(&merged))
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let files = files(args, |name| planner.input(name))?;
    let merged = merge(&planner.repo, args, files)?;
    planner.status = status(&merged);
    if args.flag("object-id") {
        return Ok(put!(planner.out, planner.repo.objects.write(Kind::Blob, &merged.data)?.to_string(), "\n")?);
    }
    let path = paths::normalize(&planner.repo, names(args)?[0])?;
    let mode = worktree::work_mode(&planner.repo, &path)?.filter(|mode| mode.is_regular());
    let mode = mode.ok_or_else(|| fatal!("'{}' is not a file of the worktree", path.as_bstr()).hint("use -p"))?;
    planner.edit_file(&path, mode, &merged.data)
}
