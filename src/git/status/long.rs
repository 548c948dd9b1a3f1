//! The long format.

use bstr::BString;

use super::progress::detached_from;
use super::writer::{Ink, StatusWriter};
use super::{Concluding, Ignored, Item, Progress, Status, Untracked, in_progress, submodules};
use crate::base::Result;
use crate::git::branch::standing_of;
use crate::git::diff::{Change, Show};
use crate::git::pathspec::Pathspec;
use crate::git::submodule::Dirt;

pub fn print(status: &Status, pen: &mut StatusWriter) -> Result {
    let (options, progress) = (pen.options, Progress::read(pen.repo)?);
    let committable = status.is_committable(pen.repo)?;
    branch(status, &progress, pen)?;
    upstream(status, pen)?;
    in_progress::print(status, &progress, pen)?;
    if status.base.is_none() {
        pen.gap(Ink::Header)?;
        pen.say(if options.committing.is_some() { "Initial commit" } else { "No commits yet" })?;
        pen.gap(Ink::Header)?;
    }
    staged(status, pen)?;
    unmerged(status, pen)?;
    unstaged(status, pen)?;
    submodules::print(status, pen)?;
    others("Untracked files:", "add", &status.untracked, pen)?;
    if options.ignored != Ignored::No {
        others("Ignored files:", "add -f", &status.ignored, pen)?;
    }
    if options.untracked == Untracked::No && committable {
        let hint = if pen.wants_hints() { " (use -u option to show untracked files)" } else { "" };
        pen.begin(Ink::Plain, cat!("Untracked files not listed", hint))?;
        pen.end()?;
    }
    if options.verbose > 0 {
        patches(status, committable, pen)?;
    }
    if !committable {
        verdict(status, pen)?;
    }
    if let Some(count) = super::stash_count(pen)? {
        pen.begin(
            Ink::Plain,
            format!("Your stash currently has {count} {}", if count == 1 { "entry" } else { "entries" }),
        )?;
        pen.end()?;
    }
    Ok(())
}

fn branch(status: &Status, progress: &Progress, pen: &mut StatusWriter) -> Result {
    let (lead, name) = match (status.head.short_branch(), &progress.rebase) {
        (Some(name), _) => ("On branch ", name.into()),
        (None, Some(rebase)) if rebase.interactive => ("interactive rebase in progress; onto ", rebase.onto.clone()),
        (None, Some(rebase)) => ("rebase in progress; onto ", rebase.onto.clone()),
        (None, None) => match detached_from(pen.repo)? {
            Some((name, true)) => ("HEAD detached at ", name),
            Some((name, false)) => ("HEAD detached from ", name),
            None => ("Not currently on any branch.", BString::default()),
        },
    };
    pen.begin(Ink::Header, "")?;
    pen.paint(if status.head.branch.is_some() { Ink::Header } else { Ink::NoBranch }, lead)?;
    if !name.is_empty() {
        pen.paint(Ink::Branch, name)?;
    }
    pen.end()
}

fn upstream(status: &Status, pen: &mut StatusWriter) -> Result {
    let Some(name) = status.head.short_branch().filter(|_| status.base.is_some()) else { return Ok(()) };
    let options = pen.options;
    let Some(standing) = standing_of(pen.repo, name, options.ahead_behind)? else { return Ok(()) };
    pen.say(standing.describe(options.hints, options.committing.is_some()))?;
    pen.gap(if options.comments.is_some() { Ink::Header } else { Ink::Plain })
}

fn how_to_unstage(status: &Status, pen: &mut StatusWriter) -> Result {
    match status.base {
        _ if Concluding::read(pen.repo)? != Concluding::Nothing => Ok(()),
        None => pen.hint(r#"use "git rm --cached <file>..." to unstage"#),
        Some(_) if pen.options.amends() => {
            pen.hint(r#"use "git restore --source=HEAD^1 --staged <file>..." to unstage"#)
        }
        Some(_) => pen.hint(r#"use "git restore --staged <file>..." to unstage"#),
    }
}

fn change(change: &Change, ink: Ink, pen: &mut StatusWriter) -> Result {
    let label = match change.letter() {
        b'A' => "new file:",
        b'C' => "copied:",
        b'D' => "deleted:",
        b'R' => "renamed:",
        b'T' => "typechange:",
        _ => "modified:",
    };
    let source = change.similarity().map(|_| cat!(pen.path(change.old_path()), " -> ")).unwrap_or_default();
    pen.begin(Ink::Header, "\t")?;
    pen.paint(ink, cat!(format!("{label:12}"), source, pen.path(change.path())))
}

fn staged(status: &Status, pen: &mut StatusWriter) -> Result {
    if !status.has_staged() {
        return Ok(());
    }
    pen.say("Changes to be committed:")?;
    how_to_unstage(status, pen)?;
    for staged in status.items.values().filter_map(|item| item.staged.as_ref()) {
        change(staged, Ink::Added, pen)?;
        pen.end()?;
    }
    pen.gap(Ink::Header)
}

fn unmerged(status: &Status, pen: &mut StatusWriter) -> Result {
    let conflicts: Vec<_> =
        status.items.iter().filter_map(|(path, item)| Some((path, item.conflict_kind()?))).collect();
    if conflicts.is_empty() {
        return Ok(());
    }
    pen.say("Unmerged paths:")?;
    how_to_unstage(status, pen)?;
    let mut kinds = conflicts.iter().map(|(_, (letters, _))| *letters);
    pen.hint(if kinds.clone().all(|letters| letters == "DD") {
        r#"use "git rm <file>..." to mark resolution"#
    } else if kinds.any(|letters| letters.contains('D')) {
        r#"use "git add/rm <file>..." as appropriate to mark resolution"#
    } else {
        r#"use "git add <file>..." to mark resolution"#
    })?;
    for (path, (_, label)) in conflicts {
        pen.begin(Ink::Header, "\t")?;
        pen.paint(Ink::Unmerged, cat!(format!("{label:17}"), pen.path(path)))?;
        pen.end()?;
    }
    pen.gap(Ink::Header)
}

fn unstaged(status: &Status, pen: &mut StatusWriter) -> Result {
    let changes: Vec<(&Item, &Change)> =
        status.items.values().filter_map(|item| Some((item, item.unstaged.as_ref()?))).collect();
    if changes.is_empty() {
        return Ok(());
    }
    pen.say("Changes not staged for commit:")?;
    let verb = if changes.iter().any(|(_, change)| change.new.is_none()) { "add/rm" } else { "add" };
    pen.hint(format!(r#"use "git {verb} <file>..." to update what will be committed"#))?;
    pen.hint(r#"use "git restore <file>..." to discard changes in working directory"#)?;
    if changes.iter().any(|(item, _)| item.dirt != Dirt::default()) {
        pen.hint("commit or discard the untracked or modified content in submodules")?;
    }
    for (item, unstaged) in changes {
        change(unstaged, Ink::Changed, pen)?;
        let notes = [
            (item.moved, "new commits"),
            (item.dirt.modified, "modified content"),
            (item.dirt.untracked, "untracked content"),
        ];
        let notes: Vec<&str> = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
        if !notes.is_empty() {
            pen.paint(Ink::Header, format!(" ({})", notes.join(", ")))?;
        }
        pen.end()?;
    }
    pen.gap(Ink::Header)
}

fn others(title: &str, command: &str, paths: &[BString], pen: &mut StatusWriter) -> Result {
    if paths.is_empty() {
        return Ok(());
    }
    pen.say(title)?;
    pen.hint(format!(r#"use "git {command} <file>..." to include in what will be committed"#))?;
    let shown: Vec<BString> = paths.iter().map(|path| pen.path(path)).collect();
    match pen.options.columns {
        Some(columns) => pen.table(columns, Ink::Untracked, &shown)?,
        None => {
            for path in shown {
                pen.begin(Ink::Header, "\t")?;
                pen.paint(Ink::Untracked, path)?;
                pen.end()?;
            }
        }
    }
    pen.gap(Ink::Plain)
}

/// What is staged, and if asked for twice, what isn't. No pathspec limits these.
fn patches(status: &Status, committable: bool, pen: &mut StatusWriter) -> Result {
    let (repo, options, everything) = (pen.repo, pen.options, Pathspec::default());
    let mut diff = options.diff.clone();
    diff.show = Show { patch: true, ..Show::default() };
    if let (Some(committing), Some(comments)) =
        (options.committing.filter(|_| options.is_template()), &options.comments)
    {
        diff.color = false;
        if !committing.has_scissors {
            pen.out.write_all(&comments.scissors())?;
        }
    }
    diff.suggest_prefixes("c/", "i/");
    if options.verbose > 1 && committable {
        if options.is_template() {
            pen.gap(Ink::Header)?;
        }
        pen.say("Changes to be committed:")?;
        diff.set_prefixes("c/", "i/");
    }
    diff.print(repo, &diff.tree_to_index(repo, status.base_tree, &status.index, &everything)?, b"", pen.out)?;
    if options.verbose > 1 && status.has_unstaged() {
        pen.say("-".repeat(50))?;
        pen.say("Changes not staged for commit:")?;
        diff.set_prefixes("i/", "w/");
        diff.print(repo, &diff.index_to_worktree(repo, &status.index, &everything)?, b"", pen.out)?;
    }
    Ok(())
}

/// Why there is nothing to commit.
fn verdict(status: &Status, pen: &mut StatusWriter) -> Result {
    if pen.options.amends() {
        pen.begin(Ink::Plain, "No changes")?;
        return pen.end();
    }
    let (verdict, hint) = if pen.options.is_template() {
        return Ok(());
    } else if status.has_unstaged() || status.has_conflicts() {
        ("no changes added to commit", r#" (use "git add" and/or "git commit -a")"#)
    } else if !status.untracked.is_empty() {
        ("nothing added to commit but untracked files present", r#" (use "git add" to track)"#)
    } else if status.base.is_none() {
        ("nothing to commit", r#" (create/copy files and use "git add" to track)"#)
    } else if pen.options.untracked == Untracked::No {
        ("nothing to commit", " (use -u to show untracked files)")
    } else {
        ("nothing to commit, working tree clean", "")
    };
    Ok(put!(pen.out, verdict, if pen.wants_hints() { hint } else { "" }, "\n")?)
}
