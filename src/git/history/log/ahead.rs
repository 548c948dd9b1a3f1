//! Works out the diffs of several commits at once, on several cores, before their turn to be shown.

use std::io::Write;

use super::Log;
use crate::base::Result;
use crate::git::Repo;
use crate::git::history::Walk;
use crate::git::pretty::Entry;
use crate::sys::parallel;

/// Batches grow to this from one commit, so that the first shows at once.
const MAX_BATCH: usize = 256;
/// A smaller share of a batch isn't worth a thread.
const MIN_SHARE: usize = 16;
/// Each has a cache of objects of its own.
const MAX_THREADS: usize = 4;
/// A longer diff is printed in its turn, and never held whole.
const MAX_HELD_BYTES: usize = 128 << 10;

/// The diff of a commit that has changes, and what it adds to the exit status.
type Printed = (Vec<u8>, u8);

impl Log<'_> {
    /// Whether diffs are wanted, and neither they nor the walk depend on what was shown before.
    pub(super) fn can_work_ahead(&self, walk: &Walk) -> bool {
        let settings = self.settings;
        settings.diffs
            && settings.show_unchanged
            && !settings.follow
            && !settings.graph
            && walk.selection.lines.is_none()
    }

    pub(super) fn run_ahead(&mut self, mut walk: Walk, out: &mut dyn Write) -> Result {
        let (mut size, mut twins) = (1, Vec::new());
        loop {
            let (mut batch, mut failure) = (Vec::new(), None);
            let next = || walk.next().map_err(|error| failure = Some(error)).ok().flatten();
            batch.extend(std::iter::from_fn(next).take(size));
            for (entry, printed) in batch.iter().zip(self.print_all(&batch, &mut twins)?) {
                let Some((text, status)) = printed else {
                    self.show(entry, out)?;
                    continue;
                };
                self.message_above_diff(entry, None, out)?;
                out.write_all(&text)?;
                self.status |= status;
            }
            if batch.len() < size {
                return failure.map_or(Ok(()), Err);
            }
            size = MAX_BATCH.min(size * 2);
        }
    }

    /// Merges, roots and whatever fails are left for their turn.
    fn print_all(&self, batch: &[Entry], twins: &mut Vec<Repo>) -> Result<Vec<Option<Printed>>> {
        let (repo, settings, paths) = (self.printer.repo, self.settings, &self.paths);
        let print = |repo: &Repo, entry: &Entry, room: &mut [u8]| {
            let &[parent] = settings.compared_parents(entry) else { return None };
            let tree = entry.commit.as_ref().map_or_else(|| repo.tree_or_empty(Some(entry.id)), |known| Ok(known.tree));
            let changes = settings.diff.trees(repo, repo.commit(parent).ok()?.tree, tree.ok()?, paths).ok();
            let mut rest = &mut *room;
            let status = settings.diff.print(repo, &changes.filter(|all| !all.is_empty())?, b"", &mut rest).ok()?;
            let length = MAX_HELD_BYTES - rest.len();
            Some((room[..length].to_vec(), status))
        };
        let threads = (batch.len() / MIN_SHARE).clamp(1, parallel::cores().min(MAX_THREADS));
        twins.resize_with(twins.len().max(threads - 1), || repo.twin());
        let runs = batch.chunks(batch.len().div_ceil(threads).max(1));
        let shares: Vec<_> = std::iter::once(repo).chain(twins.iter()).zip(runs).collect();
        parallel::chunks(&shares, 1, |shares| {
            let mut room = vec![0; MAX_HELD_BYTES];
            let entries = shares.iter().flat_map(|(repo, run)| run.iter().map(move |entry| (repo, entry)));
            Ok(entries.map(|(repo, entry)| print(repo, entry, &mut room)).collect())
        })
    }
}
