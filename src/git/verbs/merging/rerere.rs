//! `git rerere`, and what the verbs that merge do about it.

use std::io::Write;

use bstr::{BString, ByteSlice};

use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::diff::{self, Change, Place, Side};
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::rerere::{self, Variant};
use crate::git::verbs::refs::parse_expiry;
use crate::git::verbs::{Route, Verb};
use crate::git::{Mode, Repo, worktree};

pub const OPTION: &str = "rerere-autoupdate";

pub const VERB: Verb = Verb {
    name: "rerere",
    grammar: Grammar::new(&[OPTION]),
    route: |args| match args.operands().first().map(|word| word.as_bytes()) {
        Some(b"status" | b"remaining" | b"diff") => Route::Read(read),
        _ => Route::Plan(plan),
    },
};

/// Runs `plan` for a verb that has [`OPTION`], and notes the option where the verb stops.
pub fn around(planner: &mut Planner, args: &Args, plan: impl FnOnce(&mut Planner) -> Result) -> Result {
    planner.stages_reused = args.toggle(OPTION);
    let has = |names: &[&str]| args.options().any(|(name, ..)| names.contains(&name));
    if has(&["continue"]) && !planner.repo.index()?.has_conflicts() {
        rerere::run(planner)?;
    } else if has(&["skip", "abort"]) && planner.repo.git_file("MERGE_HEAD")?.is_none() {
        rerere::clear(planner)?;
    }
    plan(planner)?;
    let Some(on) = planner.stages_reused else { return Ok(()) };
    if planner.repo.git_file("rebase-merge/head-name")?.is_some() {
        planner.write_git_file(
            rerere::REBASE_CHOICE,
            if on { "--rerere-autoupdate\n" } else { "--no-rerere-autoupdate\n" },
        )
    } else if planner.repo.git_file("rebase-apply/next")?.is_some() {
        planner.write_git_file(rerere::AM_CHOICE, if on { "t\n" } else { "f\n" })
    } else if planner.repo.git_file("sequencer/todo")?.is_some() {
        let options = planner.repo.git_file(rerere::SERIES_OPTIONS)?.unwrap_or("[options]\n".into());
        planner.write_git_file(rerere::SERIES_OPTIONS, cat!(options, format!("\tallow-rerere-auto = {on}\n")))
    } else {
        Ok(())
    }
}

fn usage() -> Error {
    Error::usage("usage: git rerere [clear | forget <pathspec>... | diff | status | remaining | gc]")
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    planner.repo.worktree()?;
    planner.stages_reused = args.toggle(OPTION);
    match args.operands().as_slice() {
        [] => rerere::run(planner),
        [word] if *word == "clear" => rerere::clear(planner),
        [word] if *word == "gc" => collect_garbage(planner),
        [word, paths @ ..] if *word == "forget" => rerere::forget(planner, &Pathspec::parse(&planner.repo, paths)?),
        _ => Err(usage()),
    }
}

/// A number in the setting counts days.
fn cut_off(repo: &Repo, key: &str, usual_days: &str) -> Result<u64> {
    let value = repo.config.string(key).unwrap_or(usual_days.into());
    let when = if value.iter().all(u8::is_ascii_digit) { cat!(value, " days ago") } else { value.into() };
    parse_expiry(&repo.call, when.as_bstr())
}

fn collect_garbage(planner: &mut Planner) -> Result {
    let resolved = cut_off(&planner.repo, "gc.rerereResolved", "60")?;
    let unresolved = cut_off(&planner.repo, "gc.rerereUnresolved", "15")?;
    for id in planner.repo.git_folder(rerere::FOLDER)? {
        for variant in Variant::all(&planner.repo, &id.to_str_lossy())? {
            let git = planner.repo.common()?;
            let time = |image| git.meta(variant.file(image).as_bytes()).map(|meta| meta.map(|meta| meta.modified.0));
            let (time, limit) =
                time("postimage")?.map_or((time("preimage")?, unresolved), |time| (Some(time), resolved));
            if time.is_some_and(|time| u64::try_from(time).unwrap_or(0) < limit) {
                variant.remove(planner)?;
            }
        }
    }
    Ok(())
}

fn print_diff(repo: &Repo, path: &BString, variant: &Variant, out: &mut dyn Write) -> Result {
    let before = repo.git_file(variant.file("preimage"))?.zip(worktree::work_bytes(repo, path)?);
    let (before, (_, now)) = before.ok_or_else(|| fatal!("unable to generate diff for '{path}'"))?;
    let side = |text: Vec<u8>| {
        Some(Side { place: Place::Memory(text.into()), ..Side::new(path.clone(), Mode::File, repo.objects.null()) })
    };
    let mut options = diff::Options::plumbing(repo)?;
    options.show.patch = true;
    let mut patch = Vec::new();
    options.print(repo, &[Change::new(side(before), side(now))], b"", &mut patch)?;
    put!(out, "--- a/", path, "\n+++ b/", path, "\n")?;
    for line in patch.lines_with_terminator().skip_while(|line| !line.starts_with(b"@@ ")) {
        // Its hunks have no headings.
        match line.strip_prefix(b"@@ ").and_then(|rest| rest.split_once_str(" @@")) {
            Some((spans, _)) => put!(out, "@@ ", spans, " @@\n")?,
            None => put!(out, line)?,
        }
    }
    Ok(())
}

fn read(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let [action] = args.operands()[..] else { return Err(usage()) };
    if !rerere::is_enabled(repo)? {
        return Ok(0);
    }
    let (waiting, index) = (rerere::waiting(repo)?, repo.index()?);
    if action == "diff" {
        waiting.iter().try_for_each(|(path, variant)| print_diff(repo, path, variant, out))?;
    } else if action == "status" {
        waiting.keys().try_for_each(|path| put!(out, path, "\n"))?;
    } else {
        for stages in index.paths().filter(|stages| stages[0].stage != 0) {
            if waiting.contains_key(&stages[0].path.0) || !rerere::has_two_files(stages) {
                put!(out, stages[0].path, "\n")?;
            }
        }
    }
    Ok(0)
}
