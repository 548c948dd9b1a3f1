//! The paragraphs of the long format that tell what is under way.

use bstr::{BString, ByteSlice};

use super::Status;
use super::progress::{Progress, Rebase};
use super::writer::{Ink, StatusWriter};
use crate::base::bytes::of_path;
use crate::base::{Result, text};
use crate::git::message::Comments;
use crate::git::{ObjectId, Repo, revision};

/// How many commands are shown from each end of a rebase's list.
const COMMANDS_SHOWN: usize = 2;

pub fn print(status: &Status, progress: &Progress, pen: &mut StatusWriter) -> Result {
    let conflicts = status.has_conflicts();
    if progress.rebase.as_ref().is_some_and(|rebase| rebase.interactive) {
        commands(pen)?;
        if progress.merge {
            pen.end()?;
        }
    }
    match progress {
        Progress { merge: true, .. } => merge(conflicts, pen)?,
        Progress { am: Some(empty), .. } => am(*empty, pen)?,
        Progress { rebase: Some(state), .. } => rebase(status, state, pen)?,
        Progress { cherry_pick: Some(commit), .. } => series("Cherry-pick", *commit, conflicts, pen)?,
        Progress { revert: Some(commit), .. } => series("Revert", *commit, conflicts, pen)?,
        _ => {}
    }
    if let Some(start) = &progress.bisect {
        let from = start.as_ref().map(|branch| cat!(", started from branch '", branch, "'")).unwrap_or_default();
        pen.say(cat!("You are currently bisecting", from, "."))?;
        pen.hint(r#"use "git bisect reset" to get back to the original branch"#)?;
        pen.gap(Ink::Header)?;
    }
    let entries = status.index.entries();
    if !entries.is_empty() && pen.repo.config.bool_or("core.sparseCheckout", false)? {
        let absent = 100 * entries.iter().filter(|entry| entry.flags.skip_worktree).count() / entries.len();
        let config = &pen.repo.config;
        // With a sparse index, Git doesn't know how many files there are.
        if config.bool_or("index.sparse", false)? && config.bool_or("core.sparseCheckoutCone", false)? {
            pen.say("You are in a sparse checkout.")?;
        } else {
            pen.say(format!("You are in a sparse checkout with {}% of tracked files present.", 100 - absent))?;
        }
        pen.gap(Ink::Header)?;
    }
    Ok(())
}

fn merge(conflicts: bool, pen: &mut StatusWriter) -> Result {
    if conflicts {
        pen.say("You have unmerged paths.")?;
        pen.hint(r#"fix conflicts and run "git commit""#)?;
        pen.hint(r#"use "git merge --abort" to abort the merge"#)?;
    } else {
        pen.say("All conflicts fixed but you are still merging.")?;
        pen.hint(r#"use "git commit" to conclude merge"#)?;
    }
    pen.gap(Ink::Header)
}

fn am(empty: bool, pen: &mut StatusWriter) -> Result {
    pen.say("You are in the middle of an am session.")?;
    if empty {
        pen.say("The current patch is empty.")?;
    } else {
        pen.hint(r#"fix conflicts and then run "git am --continue""#)?;
    }
    pen.hint(r#"use "git am --skip" to skip this patch"#)?;
    if empty {
        pen.hint(r#"use "git am --allow-empty" to record this patch as an empty commit"#)?;
    }
    pen.hint(r#"use "git am --abort" to restore the original branch"#)?;
    pen.gap(Ink::Header)
}

fn series(title: &str, commit: Option<ObjectId>, conflicts: bool, pen: &mut StatusWriter) -> Result {
    let verb = title.to_lowercase();
    pen.say(match commit {
        Some(id) => format!("You are currently {verb}ing commit {}.", revision::abbreviate(pen.repo, id)?),
        None => format!("{title} currently in progress."),
    })?;
    let run = format!(r#"run "git {verb} --continue""#);
    pen.hint(match commit {
        _ if conflicts => format!("fix conflicts and {run}"),
        Some(_) => format!("all conflicts fixed: {run}"),
        None => format!("{run} to continue"),
    })?;
    pen.hint(format!(r#"use "git {verb} --skip" to skip this patch"#))?;
    pen.hint(format!(r#"use "git {verb} --abort" to cancel the {verb} operation"#))?;
    pen.gap(Ink::Header)
}

fn rebase(status: &Status, state: &Rebase, pen: &mut StatusWriter) -> Result {
    let what = state.branch.as_ref().map(|branch| cat!(" branch '", branch, "' on '", state.onto, "'"));
    let rebasing = cat!("You are currently rebasing", what.clone().unwrap_or_default(), ".");
    let during = what.map_or("during a rebase".into(), |what| cat!("while rebasing", what));
    if status.has_conflicts() {
        pen.say(rebasing)?;
        pen.hint(r#"fix conflicts and then run "git rebase --continue""#)?;
        pen.hint(r#"use "git rebase --skip" to skip this patch"#)?;
        pen.hint(r#"use "git rebase --abort" to check out the original branch"#)?;
    } else if !state.interactive || pen.repo.git_file("MERGE_MSG")?.is_some() {
        pen.say(rebasing)?;
        pen.hint(r#"all conflicts fixed: run "git rebase --continue""#)?;
    } else if is_splitting(status, pen)? {
        pen.say(cat!("You are currently splitting a commit ", during, "."))?;
        pen.hint(r#"Once your working directory is clean, run "git rebase --continue""#)?;
    } else {
        pen.say(cat!("You are currently editing a commit ", during, "."))?;
        if !pen.options.amends() {
            pen.hint(r#"use "git commit --amend" to amend the current commit"#)?;
            pen.hint(r#"use "git rebase --continue" once you are satisfied with your changes"#)?;
        }
    }
    pen.gap(Ink::Header)
}

/// Whether HEAD has been reset since the rebase stopped for an edit.
fn is_splitting(status: &Status, pen: &StatusWriter) -> Result<bool> {
    let repo = pen.repo;
    if status.head.branch.is_some() || !(pen.options.amends() || pen.options.is_template() || status.has_unstaged()) {
        return Ok(false);
    }
    let id_in = |file| repo.git_file(file).map(|text| ObjectId::from_hex(text?.trim_ascii()).ok());
    Ok(match (id_in("rebase-merge/amend")?, id_in("rebase-merge/orig-head")?, repo.ref_id("ORIG_HEAD")?) {
        (Some(stopped), Some(start), Some(_)) if stopped == start => status.head.id != Some(stopped),
        (Some(_), Some(start), Some(last)) => last != start,
        _ => false,
    })
}

/// The commands in one of a rebase's lists.
fn listed(repo: &Repo, name: &str) -> Result<Option<Vec<BString>>> {
    let comments = Comments::of(&repo.config)?;
    let commands = |text: Vec<u8>| {
        let lines = text.lines().filter(|line| !comments.begins(line)).map(<[u8]>::trim_ascii);
        lines.filter(|line| !line.is_empty()).map(BString::from).collect()
    };
    Ok(repo.git_file(format!("rebase-merge/{name}"))?.map(commands))
}

fn abbreviated(repo: &Repo, line: &[u8]) -> Result<BString> {
    let mut words = line.splitn_str(3, " ");
    let (Some(command), Some(name)) = (words.next(), words.next()) else { return Ok(line.into()) };
    let id =
        revision::resolve(repo, name).ok().flatten().filter(|_| !matches!(command, b"exec" | b"x" | b"label" | b"l"));
    let Some(id) = id else { return Ok(line.into()) };
    Ok(cat!(
        command,
        " ",
        revision::abbreviate(repo, id)?,
        words.next().map(|rest| cat!(" ", rest)).unwrap_or_default()
    ))
}

fn commands(pen: &mut StatusWriter) -> Result {
    let repo = pen.repo;
    let show = |pen: &mut StatusWriter, lines: &[BString]| {
        lines.iter().try_for_each(|line| pen.say(cat!("   ", abbreviated(repo, line)?)))
    };
    let noun = |lines: &[BString]| if lines.len() == 1 { "command" } else { "commands" };
    let (done, todo) = (listed(repo, "done")?.unwrap_or_default(), listed(repo, "git-rebase-todo")?);
    if todo.is_none() {
        pen.say("git-rebase-todo is missing.")?;
    }
    if done.is_empty() {
        pen.say("No commands done.")?;
    } else {
        pen.say(format!("Last {} done ({} done):", noun(&done), text::count(done.len(), "command")))?;
        show(pen, &done[done.len().saturating_sub(COMMANDS_SHOWN)..])?;
    }
    if done.len() > COMMANDS_SHOWN {
        let folder = repo.location.git_dir.path();
        let folder = folder.strip_prefix(repo.location.top()).ok().filter(|inside| *inside == ".git").unwrap_or(folder);
        pen.hint(cat!("see more in file ", of_path(folder), "/rebase-merge/done"))?;
    }
    let todo = todo.unwrap_or_default();
    if todo.is_empty() {
        return pen.say("No commands remaining.");
    }
    pen.say(format!("Next {} to do ({}):", noun(&todo), text::count(todo.len(), "remaining command")))?;
    show(pen, &todo[..todo.len().min(COMMANDS_SHOWN)])?;
    pen.hint(r#"use "git rebase --edit-todo" to view and edit"#)
}
