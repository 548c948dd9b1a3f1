//! The diff that follows a commit's message.

use std::io::Write;

use super::{Heading, Log, Merges, Settings};
use crate::base::Result;
use crate::git::diff::Change;
use crate::git::history::lines::Excerpt;
use crate::git::pathspec::Pathspec;
use crate::git::pretty::{Entry, Format, format_commit};
use crate::git::{ObjectId, merge, revision};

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
            (_, Merges::Remerged) => self.show_remerged(entry, tree, out),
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
    fn followed(&mut self, trees: [ObjectId; 2]) -> Result<Vec<Change>> {
        let followed = self.settings.diff.follow(self.printer.repo, trees, &self.paths)?;
        if let Some(origin) = followed.origin {
            self.paths = Pathspec::literal([origin]);
        }
        Ok(followed.changes)
    }

    /// Merges the parents again, and shows how the commit's `tree` differs from that.
    fn show_remerged(&mut self, entry: &Entry, tree: ObjectId, out: &mut dyn Write) -> Result<bool> {
        let &[ours, theirs] = self.settings.compared_parents(entry) else {
            self.message(entry, None, out)?;
            put!(out, "diff: warning: Skipping remerge-diff for octopus merges.\n")?;
            return Ok(true);
        };
        // What the merge writes is dropped with this copy.
        let mut repo = self.printer.repo.twin();
        repo.objects.spool = Default::default();
        let names = [format_commit(&repo, ours, b"%h (%s)")?, format_commit(&repo, theirs, b"%h (%s)")?];
        let merged = merge::over_bases(
            &repo,
            &revision::merge_bases(&repo, ours, &[theirs])?,
            [repo.commit(ours)?.tree, repo.commit(theirs)?.tree],
            [&names[0], &names[1]],
            &merge::Options::from_config(&repo)?,
        )?;
        let mut diff = self.settings.diff.clone();
        let changes = diff.trees(&repo, merged.tree, tree, &self.paths)?;
        for remark in merged.remarks.iter().filter(|remark| remark.is_about_trouble()) {
            let path = remark.path.as_slice();
            let is_changed = changes.iter().any(|change| [change.old_path(), change.path()].contains(&path));
            if is_changed || (diff.selects_conflicts() && self.paths.matches(path)) {
                diff.remarks.entry(path.into()).or_default().push(cat!("remerge ", remark.text));
            }
        }
        if changes.is_empty() && diff.remarks.is_empty() {
            return Ok(false);
        }
        self.message_above_diff(entry, None, out)?;
        self.status |= diff.print(&repo, &changes, &self.padding(), out)?;
        Ok(true)
    }
}
