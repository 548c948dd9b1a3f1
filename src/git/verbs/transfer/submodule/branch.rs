//! `git branch --recurse-submodules`: each submodule gets the branch too, at the commit that its parent's has for it.

use bstr::{BStr, BString, ByteSlice};

use super::follow_with;
use super::walk::{self, MAX_NESTING};
use crate::base::{Bytes, Context, Result};
use crate::git::args::{Args, Grammar};
use crate::git::branch::{NewBranch, Track, check_new_branch, create_branch, set_up_tracking, trackable};
use crate::git::index::Entry;
use crate::git::planner::Planner;
use crate::git::submodule::Modules;
use crate::git::verbs::refs::is_active;
use crate::git::verbs::{Route, Verb};
use crate::git::{Invocation, Mode, ObjectId, Repo, revision};

/// Git has no such verb. It takes the branch's name and its start as it was typed, and makes it in submodule `--number`.
pub const BRANCH: Verb = Verb {
    name: "submodule ztac-branch",
    grammar: Grammar::new(&["number= q,quiet f,force t,track=?"]),
    route: |_| Route::Create(open, plan),
};

struct Job {
    repo: Repo,
    commit: ObjectId,
    /// What Git puts before each line about it.
    label: BString,
}

/// The active submodules of `commit`, each before those within it.
fn gather(parent: &Repo, commit: ObjectId, above: &[u8], depth: usize, jobs: &mut Vec<Job>) -> Result {
    if depth > MAX_NESTING {
        return Err(fatal!("submodules nest more than {MAX_NESTING} deep"));
    }
    let modules = Modules::load(parent)?;
    for link in
        parent.objects.flatten(parent.commit(commit)?.tree)?.into_iter().filter(|file| file.mode == Mode::Submodule)
    {
        let Some(name) = modules.name(&link.name) else { continue };
        if !is_active(parent, name, &Entry::new(link.name.clone(), link.mode, link.id))? {
            continue;
        }
        let repo = parent.nested(&link.name)?.filter(|inner| inner.objects.has(link.id)).ok_or_else(|| {
            fatal!("submodule '{name}': unable to find submodule").hint("run `git submodule update --init` first")
        })?;
        let label = cat!(above, "submodule '", name, "': ");
        jobs.push(Job { repo: repo.twin(), commit: link.id, label: label.clone() });
        gather(&repo, link.id, &label, depth + 1, jobs)?;
    }
    Ok(())
}

/// For the branch `name`, which `repo` has already.
fn jobs(repo: &Repo, name: &[u8]) -> Result<Vec<Job>> {
    let commit =
        repo.ref_id(cat!("refs/heads/", name))?.ok_or_else(|| fatal!("no branch named '{}'", name.as_bstr()))?;
    let mut jobs = Vec::new();
    gather(repo, commit, b"", 0, &mut jobs)?;
    Ok(jobs)
}

fn queue(planner: &mut Planner, args: &Args, number: usize, [name, start]: [&[u8]; 2]) {
    let mut words: Vec<Bytes> = vec!["submodule".into(), "ztac-branch".into(), format!("--number={number}").into()];
    for (option, negated, value) in args.options().filter(|(name, ..)| matches!(*name, "quiet" | "force" | "track")) {
        let value = value.map(|value| cat!("=", value)).unwrap_or_default();
        words.push(cat!(if negated { "--no-" } else { "--" }, option, value).into());
    }
    follow_with(planner, words.into_iter().chain(["--".into(), name.into(), start.into()]));
}

/// Comes once the branch is in the draft. It refuses the whole command if any submodule can't have it.
pub fn branch_too(planner: &mut Planner, args: &Args, name: &[u8], start: &[u8]) -> Result {
    let jobs = jobs(&planner.repo, name)?;
    for job in &jobs {
        let check = check_new_branch(&job.repo, name, args.flag("force"), false);
        check.context(|| format!("{}cannot create branch '{}'", job.label, name.as_bstr()))?;
    }
    if !jobs.is_empty() {
        let tracked = revision::expand_ref(&planner.repo, start)?.unwrap_or_default();
        queue(planner, args, 0, [name, &tracked]);
    }
    Ok(())
}

fn operands(args: &Args) -> Result<(usize, [&BStr; 2])> {
    let usage = || fatal!("this follows `git branch --recurse-submodules`");
    Ok((args.number("number")?.ok_or_else(usage)?, args.operands().try_into().map_err(|_| usage())?))
}

fn open(call: &Invocation, args: &Args) -> Result<Repo> {
    let (repo, (number, [name, _])) = (walk::outermost(call)?, operands(args)?);
    let job = jobs(&repo, name)?.into_iter().nth(number);
    job.map_or(Ok(repo), |job| Repo::open(call, job.repo.location))
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let (number, [name, start]) = operands(args)?;
    let jobs = jobs(&walk::outermost(&planner.repo.call)?, name)?;
    let Some(job) = jobs.get(number) else { return Ok(()) };
    walk::require_same(planner, &job.repo.location)?;
    let (force, quiet, commit) = (args.flag("force"), args.flag("quiet"), job.commit.to_string());
    let track = Track::from_args(&planner.repo, args)?;
    if !quiet {
        put!(planner.out, "creating branch '", name, "'\n")?;
    }
    create_branch(
        planner,
        &NewBranch { name, start: commit.as_bytes(), track: Track::Never, force, may_be_current: false, quiet },
    )?;
    if !start.is_empty()
        && planner.repo.ref_id(start)?.is_some()
        && let Some(upstream) = trackable(&planner.repo, start, track)?
    {
        set_up_tracking(planner, name, &upstream, track, quiet)?;
    }
    planner.out = bstr::concat(planner.out.lines_with_terminator().map(|line| cat!(job.label, line)));
    if number + 1 < jobs.len() {
        queue(planner, args, number + 1, [name, start]);
    }
    Ok(())
}
