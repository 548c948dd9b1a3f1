//! The diff that follows a commit's message.

use std::io::Write;

use super::{Heading, Log, Merges, Settings};
use crate::base::Result;
use crate::git::ObjectId;
use crate::git::diff::{self, Change, Detect, Side};
use crate::git::history::lines::Excerpt;
use crate::git::pathspec::Pathspec;
use crate::git::pretty::{Entry, Format};

impl Settings {
    pub(super) fn compared_parents<'a>(&self, entry: &'a Entry) -> &'a [ObjectId] {
        if self.full_diff { &entry.direct_parents } else { &entry.parents }
    }
}

impl Log<'_> {
    /// Shows the commit if it has changes to show, and tells whether it did.
    pub(super) fn show_with_changes(&mut self, entry: &Entry, out: &mut dyn Write) -> Result<bool> {
        let (repo, settings) = (self.printer.repo, self.settings);
        let parents = settings.compared_parents(entry);
        let wanted = match parents.len() {
            0 => settings.diffs && settings.root_diff,
            1 => settings.diffs,
            _ => settings.merges != Merges::Off && (settings.diffs || settings.merge_diffs),
        };
        if !wanted {
            return Ok(false);
        }
        let tree = self.printer.load(entry)?.tree;
        let bases = parents.iter().map(|id| Ok(repo.commit(*id)?.tree)).collect::<Result<Vec<_>>>()?;
        match (bases.as_slice(), settings.merges) {
            ([], _) => self.show_against(entry, None, [repo.objects.empty_tree(), tree], out),
            ([base], _) | ([base, ..], Merges::FirstParent) => self.show_against(entry, None, [*base, tree], out),
            (_, Merges::Combined | Merges::Dense) => self.show_combined(entry, &bases, tree, out).map(|()| true),
            _ => parents.iter().zip(bases).try_fold(false, |shown, (parent, base)| {
                Ok(self.show_against(entry, Some(*parent), [base, tree], out)? || shown)
            }),
        }
    }

    fn show_against(
        &mut self,
        entry: &Entry,
        from: Option<ObjectId>,
        trees: [ObjectId; 2],
        out: &mut dyn Write,
    ) -> Result<bool> {
        let (repo, diff) = (self.printer.repo, &self.settings.diff);
        let changes = if self.settings.follow {
            self.followed(trees)?
        } else {
            diff.trees(repo, trees[0], trees[1], &self.paths)?
        };
        if changes.is_empty() {
            return Ok(false);
        }
        self.message_above_diff(entry, from, out)?;
        self.status |= diff.print(repo, &changes, &self.padding(), out)?;
        Ok(true)
    }

    pub(super) fn message_above_diff(&mut self, entry: &Entry, from: Option<ObjectId>, out: &mut dyn Write) -> Result {
        let (diff, format) = (&self.settings.diff, &self.printer.options.format);
        let divided = self.message(entry, from, out)?;
        if self.sets_diff_apart() && *format != Format::Oneline && !format.is_empty() {
            put!(out, self.padding(), if diff.show.stat && diff.show.patch && !divided { "---\n" } else { "\n" })?;
        }
        Ok(())
    }

    pub(super) fn show_lines(&mut self, entry: &Entry, excerpts: &[Excerpt], out: &mut dyn Write) -> Result {
        self.message(entry, None, out)?;
        let (diff, margin) = (&self.settings.diff, self.padding());
        if !diff.show.nothing {
            put!(out, margin, "\n")?;
            excerpts.iter().try_for_each(|excerpt| excerpt.print(self.printer.repo, diff.color, &margin, out))?;
        }
        Ok(())
    }

    fn sets_diff_apart(&self) -> bool {
        self.settings.diff.show.prints() && self.settings.heading == Heading::Message
    }

    fn show_combined(&mut self, entry: &Entry, bases: &[ObjectId], tree: ObjectId, out: &mut dyn Write) -> Result {
        let (repo, settings) = (self.printer.repo, self.settings);
        self.message(entry, None, out)?;
        if self.sets_diff_apart() && !self.printer.options.format.is_empty() {
            put!(out, self.padding(), self.line_end())?;
        }
        let mut combined = settings.diff.combined(repo, bases, tree, &self.paths, settings.merges == Merges::Dense)?;
        combined.all_paths = settings.combined_all_paths;
        combined.print(repo, &settings.diff, &self.padding(), out)
    }

    /// The followed file's change. If that is a rename or copy, its old name is followed from here on.
    fn followed(&mut self, [old, new]: [ObjectId; 2]) -> Result<Vec<Change>> {
        let (repo, options) = (self.printer.repo, &self.settings.diff);
        let changes = diff::trees(&repo.objects, old, new, &self.paths)?;
        let is_followed = |change: &Change| self.paths.items.iter().any(|item| item.pattern == change.path());
        let [added @ Change { old: None, .. }] = changes.as_slice() else { return options.refine(repo, changes) };
        let mut candidates = vec![added.clone()];
        for file in repo.objects.flatten(old)? {
            let side = Some(Side::new(file.name, file.mode, file.id));
            candidates.push(Change::new(side.clone(), side));
        }
        let whole = diff::trees(&repo.objects, old, new, &Pathspec::default())?;
        for gone in whole.iter().filter(|change| change.new.is_none()) {
            if let Ok(at) = candidates[1..].binary_search_by(|file| file.path().cmp(gone.path())) {
                candidates[at + 1].new = None;
            }
        }
        let mut search = diff::Options::default();
        (search.renames, search.rename_score, search.rename_limit) = (Detect::CopiesHarder, options.rename_score, 0);
        let mut found = search.find_renames(repo, candidates, &|_| true)?.into_iter();
        let Some(moved) = found.find(|change| change.similarity().is_some() && is_followed(change)) else {
            return options.refine(repo, changes);
        };
        self.paths = Pathspec::literal([moved.old_path().into()]);
        options.refine(repo, vec![moved])
    }
}
