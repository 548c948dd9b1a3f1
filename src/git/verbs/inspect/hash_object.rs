//! `git hash-object`: a read, or with `-w` a planner.

use std::io::Write;

use bstr::{BStr, BString, ByteSlice};

use super::records::answer_each;
use crate::base::{Context, Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::quote::record_path;
use crate::git::verbs::{Route, Verb};
use crate::git::{Invocation, Repo, paths, worktree};

pub const VERB: Verb = Verb {
    name: "hash-object",
    grammar: Grammar::new(&["t= w stdin stdin-paths no-filters literally path="]),
    route: |args| if args.flag("w") { Route::Plan(plan) } else { Route::Anywhere(run) },
};

struct Options<'a> {
    kind: Kind,
    /// The path whose attributes apply, if not the file's own.
    path: Option<&'a BStr>,
    converts: bool,
    checks: bool,
}

impl<'a> Options<'a> {
    fn read(args: &'a Args) -> Result<Self> {
        let other_input = args.flag("stdin") || args.flag("path") || !args.operands().is_empty();
        if args.flag("stdin-paths") && other_input {
            return Err(Error::usage("--stdin-paths cannot be used with --stdin, --path or file names"));
        }
        if args.count("stdin") > 1 || (args.flag("path") && args.flag("no-filters")) {
            return Err(Error::usage("--stdin can be given only once, and --path not with --no-filters"));
        }
        let name = args.value("t").unwrap_or("blob".into());
        let kind = Kind::from_bytes(name).map_err(|_| fatal!("invalid object type \"{name}\""))?;
        let checks = !args.flag("literally");
        Ok(Self { kind, path: args.value("path"), converts: checks && !args.flag("no-filters"), checks })
    }

    /// The object's content, from the bytes of `file` or of standard input.
    fn prepare(&self, repo: &Repo, file: Option<&BStr>, data: Vec<u8>, storing: bool) -> Result<Vec<u8>> {
        if self.checks {
            gix_object::ObjectRef::from_bytes(&data, self.kind, repo.objects.hash)
                .context(|| format!("refusing to create a malformed {}", self.kind))?;
        }
        let Some(path) = self.path.or(file).filter(|_| self.converts && self.kind == Kind::Blob && repo.exists())
        else {
            return Ok(data);
        };
        // Outside the worktree, only patterns for a file's own name can apply.
        let path = paths::normalize(repo, path).unwrap_or_else(|_| crate::sys::split_path(path).1.into());
        worktree::to_git(repo, &path, data, storing)
    }
}

fn run(call: &Invocation, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let (options, repo) = (Options::read(args)?, super::repo_or_empty(call)?);
    let print = |file: Option<&BStr>, data: Vec<u8>, out: &mut dyn Write| -> Result {
        Ok(writeln!(out, "{}", repo.objects.id_of(options.kind, &options.prepare(&repo, file, data, false)?)?)?)
    };
    let print_file = |file: &BStr, out: &mut dyn Write| {
        print(Some(file), std::fs::read(call.path(file)).context(|| format!("could not read '{file}'"))?, out)
    };
    if args.flag("stdin") {
        print(None, call.input(b"-")?, out)?;
    }
    args.operands().into_iter().try_for_each(|file| print_file(file, out))?;
    if args.flag("stdin-paths") {
        answer_each(false, out, |line, out| print_file(listed_path(&repo, line)?.as_bstr(), out))?;
    }
    Ok(0)
}

/// The paths of `--stdin-paths` are from the worktree's top.
fn listed_path(repo: &Repo, line: &[u8]) -> Result<BString> {
    let path = record_path(line, false)?;
    Ok(if path.starts_with(b"/") { path } else { cat!("../".repeat(repo.prefix.find_iter("/").count()), path) })
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let options = Options::read(args)?;
    let mut files: Vec<Option<BString>> = Vec::from_iter(args.flag("stdin").then_some(None));
    files.extend(args.operands().into_iter().map(|file| Some(file.into())));
    if args.flag("stdin-paths") {
        for line in planner.input(b"-")?.lines() {
            files.push(Some(listed_path(&planner.repo, line)?));
        }
    }
    for file in &files {
        let file = file.as_ref().map(|file| file.as_bstr());
        let data = match file {
            Some(file) => read_file(planner, file)?,
            None => planner.input(b"-")?,
        };
        let data = options.prepare(&planner.repo, file, data, true)?;
        writeln!(planner.out, "{}", planner.repo.objects.write(options.kind, &data)?)?;
    }
    Ok(())
}

/// Each question to the caller means planning again, so a plain file of the worktree is read directly.
fn read_file(planner: &mut Planner, file: &BStr) -> Result<Vec<u8>> {
    let plain =
        |path: &BString| !file.contains_str("..") && path.split_str("/").all(|name| !matches!(name, b"" | b".git"));
    let inside = paths::normalize(&planner.repo, file).ok().filter(plain);
    match inside.map(|path| worktree::work_bytes(&planner.repo, &path)).transpose()?.flatten() {
        Some((mode, data)) if mode.is_regular() => Ok(data),
        _ => planner.input(if file == "-" { b"./-" } else { file }),
    }
}
