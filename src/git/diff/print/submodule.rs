//! `--submodule=log` and `--submodule=diff`: what changed within a submodule.

use std::collections::HashSet;

use super::Printer;
use crate::base::Result;
use crate::git::diff::options::SubmoduleStyle;
use crate::git::diff::submodules::Submodules;
use crate::git::diff::{Change, Options, Place};
use crate::git::pathspec::Pathspec;
use crate::git::submodule::Dirt;
use crate::git::{ObjectId, Repo, revision};

impl Printer<'_> {
    pub(super) fn submodule(&mut self, change: &Change) -> Result {
        let (repo, path) = (self.repo, change.path());
        let dirty = change.new.as_ref().is_some_and(|side| side.place == Place::DirtySubmodule);
        let dirt = if dirty { Submodules::new(repo, self.options).dirt(path)? } else { Dirt::default() };
        for (_, kind) in [(dirt.untracked, "untracked"), (dirt.modified, "modified")].iter().filter(|found| found.0) {
            put!(self.out, "Submodule ", path, " contains ", kind, " content\n")?;
        }
        let [old, new] = change.sides().map(|side| side.map(|side| side.id_of(repo, b"")).transpose());
        let ids = [old?, new?];
        let inner = if repo.worktree().is_ok() { repo.nested(path)? } else { None };
        let inner = inner.filter(|inner| ids.iter().flatten().all(|id| inner.objects.has(*id)));
        let bases = match (&inner, ids) {
            (Some(inner), [Some(old), Some(new)]) => revision::merge_bases(inner, old, &[new])?,
            _ => Vec::new(),
        };
        if ids[0] != ids[1] {
            let [forward, backward] = ids.map(|id| id.is_some() && bases.first() == id.as_ref());
            let ending = match ids {
                [None, _] => " (new submodule)",
                [_, None] => " (submodule deleted)",
                _ if inner.is_none() => " (commits not present)",
                _ if backward => " (rewind):",
                _ => ":",
            };
            let [old, new] = ids.map(|id| revision::abbreviate(repo, id.unwrap_or(repo.objects.null())));
            put!(
                self.out,
                "Submodule ",
                path,
                " ",
                old?,
                if forward || backward { ".." } else { "..." },
                new?,
                ending,
                "\n"
            )?;
        }
        match (inner, ids, self.options.submodules) {
            (Some(inner), _, SubmoduleStyle::Diff) => self.submodule_diff(&inner, path, ids, dirt.modified),
            (Some(inner), [Some(old), Some(new)], _) => self.submodule_log(&inner, [old, new], &bases),
            _ => Ok(()),
        }
    }

    fn submodule_log(&mut self, inner: &Repo, tips: [ObjectId; 2], bases: &[ObjectId]) -> Result {
        // Each side is followed along its first parents.
        let mut awaited = tips.map(|tip| HashSet::from([tip]));
        for id in revision::range(inner, &tips, bases)? {
            let Some(side) = awaited.iter().position(|side| side.contains(&id)) else { continue };
            let commit = inner.commit(id)?;
            awaited[side].extend(commit.parents.first());
            let color = self.palette.line.get(b"-+"[side]);
            put!(self.out, color, ["  < ", "  > "][side], commit.subject(), self.palette.reset, "\n")?;
        }
        Ok(())
    }

    fn submodule_diff(&mut self, inner: &Repo, path: &[u8], ids: [Option<ObjectId>; 2], modified: bool) -> Result {
        let mut options =
            Options { color: self.options.color, submodules: SubmoduleStyle::Diff, ..Options::porcelain(inner)? };
        options.show.patch = true;
        options.prefixes = self.options.prefixes().map(|prefix| Some(cat!(prefix, path, "/")));
        options.prefixes.rotate_left(self.options.reverse.into());
        let [old, new] = ids.map(|id| inner.tree_or_empty(id));
        let changes = match modified {
            true => options.tree_to_worktree(inner, old?, &*inner.index()?, &Pathspec::default())?,
            false => options.trees(inner, old?, new?, &Pathspec::default())?,
        };
        options.print(inner, &changes, b"", &mut self.out).map(drop)
    }
}
