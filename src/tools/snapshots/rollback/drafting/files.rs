//! The worktree's part of a rollback.

use std::collections::{BTreeMap, BTreeSet};

use bstr::BString;

use super::Restoring;
use crate::base::Result;
use crate::git::Mode;
use crate::git::planner::put_back;
use crate::git::repo::{Area, Content};
use crate::git::worktree::{self, Hashing};
use crate::sys::split_path;
use crate::tools::snapshots::picture::above;
use crate::tools::snapshots::stored::{Item, Reason};

/// What is to happen at a path.
enum Verdict {
    Fine,
    /// With what is there now.
    Restore(Option<Content>),
    /// With the reason.
    Leave(String),
    Collides,
}

/// What a plan's first change to a path replaced, and what its last one wrote.
type LateChange = (Option<Content>, Option<Content>);

fn permissions(item: Item) -> Option<u32> {
    match item {
        Item::Folder(permissions) => Some(permissions),
        _ => item.content()?.permissions,
    }
}

/// Whether `content` is the item, whatever its permissions.
fn has_bytes_of(content: Option<Content>, item: Item) -> bool {
    match item {
        Item::Missing => content.is_none(),
        Item::Folder(_) => content.is_some_and(|content| content.mode == Mode::Tree),
        Item::Saved(own) | Item::Checkout(own) => Content::same(content, Some(own)),
        Item::LeftOut(_) => false,
    }
}

impl Restoring<'_> {
    pub(super) fn files(&mut self) -> Result {
        let mut late: BTreeMap<BString, LateChange> = BTreeMap::new();
        for file in self.late.iter().flat_map(|changes| &changes.files).filter(|file| file.area == Area::Work) {
            late.entry(file.path.0.clone()).or_insert((file.old, None)).1 = file.new;
        }
        let mut paths: BTreeSet<BString> = late.keys().cloned().collect();
        for base in self.bases {
            paths.extend(self.target.differing_items(base)?);
        }
        let mut restoring = Vec::new();
        let mut unknown: BTreeSet<&[u8]> = BTreeSet::new();
        for path in &paths {
            let (wanted, whole) = (self.target.item(path)?, self.whole(path));
            if !self.spec.matches(&whole) && !self.spec.matches(&cat!(whole, "/")) {
                continue;
            }
            match self.judge(path, wanted, late.get(path))? {
                Verdict::Fine => {}
                Verdict::Restore(now) => restoring.push((path, wanted, now)),
                Verdict::Collides => drop(self.collisions.insert(cat!("the file ", whole))),
                Verdict::Leave(_) if above(path).any(|folder| unknown.contains(folder)) => {}
                Verdict::Leave(why) => {
                    unknown.insert(path);
                    self.restored.left.push(cat!(whole, ": ", why));
                }
            }
        }
        // Attributes first, since they say how the rest is checked out. Then from the inside out, so that a folder is
        // looked at after what it holds.
        restoring.reverse();
        restoring.sort_by_key(|(path, wanted, _)| split_path(path).1 != b".gitattributes" || wanted.is_folder());
        let mut lines = Vec::new();
        for (path, wanted, now) in restoring {
            if let Some(verb) = self.restore(path, wanted, now)? {
                let is_folder = wanted.is_folder() || (wanted == Item::Missing && has_bytes_of(now, Item::Folder(0)));
                lines.push((cat!(self.whole(path), if is_folder { "/" } else { "" }), verb));
            }
        }
        lines.sort();
        self.restored.changes.extend(lines.into_iter().map(|(path, verb)| cat!(verb, " ", path)));
        Ok(())
    }

    fn judge(&self, path: &[u8], wanted: Item, late: Option<&LateChange>) -> Result<Verdict> {
        let left_by_cell = self.bases[0].item(path)?;
        let leave = |why: &str, reason: Reason| Ok(Verdict::Leave(format!("{why} ({})", reason.describe())));
        match wanted {
            Item::LeftOut(reason) if left_by_cell.is_left_out() || reason == Reason::Elsewhere => {
                return Ok(Verdict::Fine);
            }
            Item::LeftOut(reason) => return leave("the snapshot left it out", reason),
            _ => {}
        }
        let now = match (self.on_disk(path), left_by_cell) {
            (Some(now), _) => now,
            (None, Item::LeftOut(reason)) => return leave("what is there now was not saved", reason),
            (None, _) => return Ok(Verdict::Collides),
        };
        if self.is(path, now, wanted) && now.and_then(|now| now.permissions) == permissions(wanted) {
            return Ok(Verdict::Fine);
        }
        let mut is_cells = late.is_some_and(|(old, new)| Content::same(now, *new) && has_bytes_of(*old, left_by_cell));
        let mut has_changed = late.is_some();
        for base in self.bases {
            let item = base.item(path)?;
            is_cells |= self.is(path, now, item);
            has_changed |= !item.is_like(wanted) && !item.is_left_out();
        }
        match left_by_cell {
            // Nothing is lost where nothing is, or where only the permissions differ.
            Item::LeftOut(_) if now.is_none() || self.is(path, now, wanted) => {}
            Item::LeftOut(reason) if !is_cells => return leave("what is there now was not saved", reason),
            _ if !has_changed => return Ok(Verdict::Fine),
            // Its files decide whether the folder is needed.
            _ if !is_cells && wanted.is_folder() && now.is_none() => return Ok(Verdict::Fine),
            _ if !is_cells => return Ok(Verdict::Collides),
            _ => {}
        }
        Ok(self.wanted.objection(path, wanted)?.map_or(Verdict::Restore(now), |why| Verdict::Leave(why.into())))
    }

    /// `None` if it can't be read, or is too large for any snapshot to have.
    fn on_disk(&self, path: &[u8]) -> Option<Option<Content>> {
        let meta = self.repo.worktree().ok()?.meta(path).ok()?;
        if meta.is_some_and(|meta| meta.size > self.history.run.record.limits.bytes) {
            return None;
        }
        self.repo.on_disk(&Area::Work, path, Hashing::Only).ok()
    }

    /// Whether the file at `path`, which is `now`, is the item. A checkout's bytes may have been converted.
    fn is(&self, path: &[u8], now: Option<Content>, item: Item) -> bool {
        let is_checkout_of = |blob: Content| {
            let entry = worktree::work_entry(self.repo, path, Some(blob.mode), Hashing::Only);
            entry.is_ok_and(|entry| entry.is_some_and(|entry| entry.id == blob.id))
        };
        has_bytes_of(now, item)
            || matches!(item, Item::Checkout(blob) if now.is_some_and(|now| now.mode == blob.mode) && is_checkout_of(blob))
    }

    /// Drafts the change, and says what kind it is. `None` if the path stays after all.
    fn restore(&mut self, path: &[u8], wanted: Item, now: Option<Content>) -> Result<Option<&'static str>> {
        if has_bytes_of(now, Item::Folder(0)) && !wanted.is_folder() && put_back::is_occupied(&self.planner, path)? {
            if wanted != Item::Missing {
                self.collisions.insert(cat!("the folder ", self.whole(path), ", in whose place a file was"));
            }
            return Ok(None);
        }
        self.history.provide(self.repo, wanted)?;
        match wanted {
            Item::Missing | Item::LeftOut(_) => put_back::put_back(&mut self.planner, &Area::Work, path, None)?,
            Item::Folder(permissions) => {
                let folder = Content { mode: Mode::Tree, id: self.repo.objects.null(), permissions: Some(permissions) };
                put_back::put_back(&mut self.planner, &Area::Work, path, Some(folder))?;
            }
            Item::Saved(content) => put_back::put_back(&mut self.planner, &Area::Work, path, Some(content))?,
            Item::Checkout(blob) => {
                if let Err(why) = put_back::put_back_checkout(&mut self.planner, path, blob) {
                    self.restored.left.push(cat!(self.whole(path), ": ", why.to_string()));
                    return Ok(None);
                }
            }
        }
        Ok(Some(if wanted == Item::Missing { "remove" } else { "restore" }))
    }
}
