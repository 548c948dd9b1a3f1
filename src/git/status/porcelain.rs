//! Version 2 of the porcelain format.

use super::writer::StatusWriter;
use super::{Item, Status};
use crate::base::Result;
use crate::git::branch::{Relation, standing_of};
use crate::git::diff::{Change, Side};
use crate::git::worktree::{self, Hashing};
use crate::git::{Mode, ObjectId};

pub fn print(status: &Status, pen: &mut StatusWriter) -> Result {
    if pen.options.branch {
        branch(status, pen)?;
    }
    if let Some(count) = super::stash_count(pen)? {
        record(pen, format!("# stash {count}"))?;
    }
    for (path, item) in status.items.iter().filter(|(_, item)| item.conflict.is_empty()) {
        changed(path, item, pen)?;
    }
    for (path, item) in &status.items {
        if let Some((letters, _)) = item.conflict_kind() {
            unmerged(path, letters, item, pen)?;
        }
    }
    for (mark, paths) in [("? ", &status.untracked), ("! ", &status.ignored)] {
        paths.iter().try_for_each(|path| record(pen, cat!(mark, pen.path(path))))?;
    }
    Ok(())
}

fn record(pen: &mut StatusWriter, text: impl AsRef<[u8]>) -> Result {
    pen.out.write_all(text.as_ref())?;
    pen.end()
}

fn branch(status: &Status, pen: &mut StatusWriter) -> Result {
    record(pen, format!("# branch.oid {}", status.base.map_or("(initial)".into(), |id| id.to_string())))?;
    let name = status.head.short_branch();
    record(pen, cat!("# branch.head ", name.unwrap_or("(detached)".into())))?;
    let standing = name.map(|name| standing_of(pen.repo, name, pen.options.ahead_behind)).transpose()?;
    let Some(standing) = standing.flatten() else { return Ok(()) };
    record(pen, cat!("# branch.upstream ", standing.upstream))?;
    match standing.relation {
        Relation::Gone => Ok(()),
        Relation::Different => record(pen, "# branch.ab +? -?"),
        Relation::Counted { ahead, behind } => record(pen, format!("# branch.ab +{ahead} -{behind}")),
    }
}

/// The submodule field, three or four modes, and the ids of all but the worktree.
fn fields(item: &Item, stored: &[Option<(Mode, ObjectId)>], on_disk: Option<Mode>, pen: &StatusWriter) -> String {
    let modes: Vec<Option<Mode>> = stored.iter().map(|side| side.map(|(mode, _)| mode)).chain([on_disk]).collect();
    let mut text = String::from("N...");
    if modes.contains(&Some(Mode::Submodule)) {
        let marks = [(true, 'S'), (item.moved, 'C'), (item.dirt.modified, 'M'), (item.dirt.untracked, 'U')];
        text = marks.into_iter().map(|(on, mark)| if on { mark } else { '.' }).collect();
    }
    text.extend(modes.iter().map(|mode| format!(" {:06o}", mode.map_or(0, Mode::bits))));
    text.extend(stored.iter().map(|side| format!(" {}", side.map_or(pen.repo.objects.null(), |(_, id)| id))));
    text
}

fn changed(path: &[u8], item: &Item, pen: &mut StatusWriter) -> Result {
    let both =
        |change: &Change| [&change.old, &change.new].map(|side| side.as_ref().map(|side: &Side| (side.mode, side.id)));
    let (head, staged, on_disk) = match (item.staged.as_ref().map(both), item.unstaged.as_ref().map(both)) {
        (Some([head, staged]), None) => (head, staged, staged),
        (Some([head, _]), Some([staged, on_disk])) => (head, staged, on_disk),
        (None, Some([staged, on_disk])) => (staged, staged, on_disk),
        (None, None) => return Ok(()),
    };
    let letters = [&item.staged, &item.unstaged].map(|change| change.as_ref().map_or(b'.', Change::letter));
    let middle = cat!(letters, " ", fields(item, &[head, staged], on_disk.map(|(mode, _)| mode), pen), " ");
    let Some(rename) = item.rename() else { return record(pen, cat!("1 ", middle, pen.path(path))) };
    let score = format!("{}{} ", char::from(rename.letter()), rename.similarity().unwrap_or_default());
    let between = if pen.options.nul { "\0" } else { "\t" };
    record(pen, cat!("2 ", middle, score, pen.path(path), between, pen.path(rename.old_path())))
}

fn unmerged(path: &[u8], letters: &str, item: &Item, pen: &mut StatusWriter) -> Result {
    let stages = [1, 2, 3]
        .map(|stage| item.conflict.iter().find(|entry| entry.stage == stage).map(|entry| (entry.mode, entry.id)));
    let known = item.conflict.first().map(|entry| entry.mode);
    let on_disk = match worktree::work_mode(pen.repo, path)? {
        Some(Mode::Tree) if known == Some(Mode::Submodule) => known,
        Some(Mode::Tree) => worktree::work_entry(pen.repo, path, known, Hashing::Only)?.map(|entry| entry.mode),
        mode => mode.map(|mode| worktree::recorded_mode(pen.repo, mode, known)).transpose()?,
    };
    record(pen, cat!("u ", letters, " ", fields(item, &stages, on_disk, pen), " ", pen.path(path)))
}
