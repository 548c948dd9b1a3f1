//! `git merge-tree --write-tree`: a merge that touches neither the index nor the worktree.

use bstr::{BStr, ByteSlice};

use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::merge::{self, Labels, Merged};
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::verbs::{Route, Verb};
use crate::git::{Repo, quote, revision, sequencer};

pub const VERB: Verb = Verb {
    name: "merge-tree",
    grammar: Grammar::new(&[
        "write-tree messages name-only allow-unrelated-histories merge-base= X,strategy-option= stdin z",
    ])
    .refusing(&[("trivial-merge", "Git has deprecated it; --write-tree takes its place")]),
    route: |_| Route::Plan(plan),
};

fn merge(repo: &Repo, args: &Args, base: Option<&BStr>, [ours, theirs]: [&BStr; 2]) -> Result<Merged> {
    let options = sequencer::merge_options(repo, None, &args.values("strategy-option"))?;
    let tree = |name: &[u8]| revision::require(repo, name, Kind::Tree);
    if let Some(base) = base {
        let trees = [tree(base)?, tree(ours)?, tree(theirs)?];
        return merge::trees(repo, trees, &Labels::new(base, ours, theirs), &options);
    }
    let commit = |name: &BStr| {
        let unknown = || Error::of_verb("merge-tree", format!("{name} - not something we can merge"));
        revision::resolve_as(repo, name, Kind::Commit)?.ok_or_else(unknown)
    };
    let bases = revision::merge_bases(repo, commit(ours)?, &[commit(theirs)?])?;
    if bases.is_empty() && !args.flag("allow-unrelated-histories") {
        return Err(fatal!("refusing to merge unrelated histories"));
    }
    merge::over_bases(repo, &bases, [tree(ours)?, tree(theirs)?], [ours, theirs], &options)
}

fn print(planner: &mut Planner, args: &Args, merged: &Merged) -> Result {
    let (repo, out) = (&planner.repo, &mut planner.out);
    let nul = args.flag("z") || args.flag("stdin");
    let (end, high) = (if nul { "\0" } else { "\n" }, repo.config.bool_or("core.quotePath", true)?);
    put!(out, merged.tree.to_string(), end)?;
    for (path, stages) in merged.stages() {
        let path = quote::relative(&path, &repo.prefix);
        let path = if nul { path } else { quote::path(&path, high) };
        if args.flag("name-only") {
            put!(out, path, end)?;
            continue;
        }
        for entry in stages {
            put!(out, format!("{} {} {}\t", entry.mode, entry.id, entry.stage), path, end)?;
        }
    }
    if !args.toggle("messages").unwrap_or(!merged.clean) {
        return Ok(());
    } else if !nul {
        return Ok(put!(out, end, merged.messages)?);
    }
    put!(out, end)?;
    for remark in &merged.remarks {
        put!(out, (1 + remark.others.len()).to_string(), end, remark.path, end)?;
        remark.others.iter().try_for_each(|path| put!(out, path, end))?;
        put!(out, remark.kind, end, remark.text, "\n", end)?;
    }
    Ok(())
}

/// A merge for each line of standard input: `[BASE --] OURS THEIRS`.
fn each_line(planner: &mut Planner, args: &Args) -> Result {
    args.exclusive(&["merge-base", "stdin"])?;
    for line in planner.input(b"-")?.lines() {
        let merged = match line.split_str(" ").map(BStr::new).collect::<Vec<_>>()[..] {
            [ours, theirs] => merge(&planner.repo, args, None, [ours, theirs])?,
            [base, dashes, ours, theirs] if dashes == "--" => merge(&planner.repo, args, Some(base), [ours, theirs])?,
            _ => return Err(fatal!("malformed input line: '{}'.", line.as_bstr())),
        };
        put!(planner.out, if merged.clean { "1\0" } else { "0\0" })?;
        print(planner, args, &merged)?;
        put!(planner.out, "\0")?;
    }
    Ok(())
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    match (args.flag("stdin"), &args.operands()[..]) {
        (true, []) => each_line(planner, args),
        (false, &[ours, theirs]) => {
            let merged = merge(&planner.repo, args, args.value("merge-base"), [ours, theirs])?;
            planner.status = u8::from(!merged.clean);
            print(planner, args, &merged)
        }
        _ => Err(Error::usage("usage: git merge-tree [--write-tree] [<options>] (<branch1> <branch2> | --stdin)")),
    }
}
