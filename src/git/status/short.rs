//! The short format, which is also version 1 of the porcelain format.

use super::writer::{Ink, StatusWriter};
use super::{Format, Item, Status};
use crate::base::Result;
use crate::git::branch::{Relation, standing_of};
use crate::git::diff::Change;

pub fn print(status: &Status, pen: &mut StatusWriter) -> Result {
    if pen.options.branch {
        branch(status, pen)?;
        pen.end()?;
    }
    for (path, item) in &status.items {
        letters(item, pen)?;
        let (path, source) = (pen.path(path), item.rename().map(|change| pen.path(change.old_path())));
        match source {
            Some(source) if pen.options.nul => put!(pen.out, " ", path, "\0", source)?,
            Some(source) => put!(pen.out, " ", source, " -> ", path)?,
            None => put!(pen.out, " ", path)?,
        }
        pen.end()?;
    }
    for (mark, paths) in [("??", &status.untracked), ("!!", &status.ignored)] {
        for path in paths {
            pen.paint(if pen.options.nul { Ink::Plain } else { Ink::Untracked }, mark)?;
            put!(pen.out, " ", pen.path(path))?;
            pen.end()?;
        }
    }
    Ok(())
}

fn letters(item: &Item, pen: &mut StatusWriter) -> Result {
    if let Some((letters, _)) = item.conflict_kind() {
        return pen.paint(Ink::Unmerged, letters);
    }
    let unstaged = match item.unstaged.as_ref().map(Change::letter) {
        letter if pen.options.format == Format::Porcelain || item.moved => letter,
        _ if item.dirt.modified => Some(b'm'),
        _ if item.dirt.untracked => Some(b'?'),
        letter => letter,
    };
    for (ink, letter) in [(Ink::Added, item.staged.as_ref().map(Change::letter)), (Ink::Changed, unstaged)] {
        pen.paint(if letter.is_some() { ink } else { Ink::Plain }, [letter.unwrap_or(b' ')])?;
    }
    Ok(())
}

fn branch(status: &Status, pen: &mut StatusWriter) -> Result {
    pen.paint(Ink::Header, "## ")?;
    if status.base.is_none() {
        pen.paint(Ink::Header, "No commits yet on ")?;
    }
    let Some(name) = status.head.short_branch() else { return pen.paint(Ink::NoBranch, "HEAD (no branch)") };
    pen.paint(Ink::LocalBranch, name)?;
    let Some(standing) = standing_of(pen.repo, name, pen.options.ahead_behind)? else { return Ok(()) };
    pen.paint(Ink::Header, "...")?;
    pen.paint(Ink::RemoteBranch, &standing.upstream)?;
    if standing.relation == (Relation::Counted { ahead: 0, behind: 0 }) {
        return Ok(());
    }
    pen.paint(Ink::Header, " [")?;
    match standing.relation {
        Relation::Gone => pen.paint(Ink::Header, "gone")?,
        Relation::Different => pen.paint(Ink::Header, "different")?,
        Relation::Counted { ahead, behind } => {
            if ahead > 0 {
                pen.paint(Ink::Header, "ahead ")?;
                pen.paint(Ink::LocalBranch, ahead.to_string())?;
            }
            if behind > 0 {
                pen.paint(Ink::Header, if ahead > 0 { ", behind " } else { "behind " })?;
                pen.paint(Ink::RemoteBranch, behind.to_string())?;
            }
        }
    }
    pen.paint(Ink::Header, "]")
}
