//! Drafts a rollback, in a worker.

mod files;
mod repository;

use std::collections::BTreeSet;
use std::path::Path;

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::target::Target;
use crate::base::{Bytes, Result};
use crate::git::Repo;
use crate::git::pathspec::Pathspec;
use crate::git::plan::{Changes, Draft};
use crate::git::planner::Planner;
use crate::tools::snapshots::deeds::Deeds;
use crate::tools::snapshots::history::{History, Opened};
use crate::tools::snapshots::lending::LentHistory;
use crate::tools::snapshots::picture::Picture;
use crate::tools::snapshots::stored::Snapshot;

#[derive(Serialize, Deserialize)]
pub struct RollbackJob {
    pub(super) history: LentHistory,
    pub(super) target: Snapshot,
    pub(super) paths: Vec<Bytes>,
    pub(super) prefix: Bytes,
    pub(super) is_running: bool,
}

/// What a worker says besides its drafts.
#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub(super) changes: Vec<Bytes>,
    pub(super) left: Vec<Bytes>,
    /// Others' work that would be overwritten.
    pub(super) collisions: Vec<Bytes>,
    /// For each draft, its repository's place among the run's.
    pub(super) drafted: Vec<usize>,
}

#[derive(Default)]
struct Lines {
    changes: Vec<BString>,
    left: Vec<BString>,
}

/// The rollback of one repository, while it is planned.
struct Restoring<'a> {
    history: &'a History,
    spec: &'a Pathspec,
    /// The repository as it is, and with the draft.
    repo: &'a Repo,
    planner: Planner,
    prefix: &'a Bytes,
    deeds: &'a Deeds,
    wanted: &'a Target<'a>,
    /// The picture of `wanted`.
    target: &'a Picture<'a>,
    /// What the cell left, and then what earlier rollbacks did.
    bases: &'a [Picture<'a>],
    /// What the cell's requests changed after that.
    late: Vec<Changes>,
    restored: &'a mut Lines,
    collisions: &'a mut BTreeSet<BString>,
}

impl RollbackJob {
    /// `is_obeyed` says whether an agent obeys a file or folder of this name.
    pub fn draft(self, scratch: &Path, is_obeyed: fn(&[u8]) -> bool) -> Result<(Findings, Vec<Draft>)> {
        let history = &self.history.open(scratch)?;
        let opened = history.open()?;
        let mut own = opened[0].repo.twin();
        own.prefix = self.prefix.0;
        let spec = Pathspec::parse(&own, &Vec::from_iter(self.paths.iter().map(|path| path.as_slice())))?;
        let with_git_state = spec.items.iter().take(self.paths.len()).all(|item| item.exclude);

        let (mut lines, mut collisions) = (Lines::default(), BTreeSet::new());
        let (mut drafted, mut drafts) = (Vec::new(), Vec::new());
        for one @ Opened { repo, deeds, at, prefix } in &opened {
            let wanted = Target::of(history, one, &self.target, self.is_running, is_obeyed)?;
            let Some((wanted, bases)) = wanted.zip(bases(history, one)?) else { continue };
            let log_length = history.last.parts[*at].map_or(u64::MAX, |part| part.log_length);
            let restoring = Restoring {
                history,
                spec: &spec,
                repo,
                planner: Planner::new(repo.twin(), Vec::new()),
                prefix,
                deeds,
                wanted: &wanted,
                target: &wanted.picture,
                bases: &bases,
                late: deeds.since(log_length, &repo.location.git_dir)?,
                restored: &mut lines,
                collisions: &mut collisions,
            };
            if let Some(draft) = restoring.draft(with_git_state)? {
                drafted.push(*at);
                drafts.push(draft);
            }
        }
        let sent = |lines: Vec<BString>| lines.into_iter().map(Bytes).collect();
        let collisions = collisions.into_iter().map(Bytes).collect();
        Ok((Findings { changes: sent(lines.changes), left: sent(lines.left), collisions, drafted }, drafts))
    }
}

/// What the cell left, and then what earlier rollbacks did. `None` if the repository was gone by then.
fn bases<'a>(history: &History, Opened { repo, at, .. }: &'a Opened) -> Result<Option<Vec<Picture<'a>>>> {
    let Some(last) = history.picture(repo, *at, &history.last)? else { return Ok(None) };
    let mut bases = vec![last];
    for earlier in history.snapshots.iter().filter(|snapshot| history.run.record.restored.contains(&snapshot.number)) {
        bases.extend(history.picture(repo, *at, earlier)?);
    }
    Ok(Some(bases))
}

impl Restoring<'_> {
    /// `None` if there is nothing to put back here, or if anything has collided.
    fn draft(mut self, with_git_state: bool) -> Result<Option<Draft>> {
        let known_changes = self.restored.changes.len();
        self.index()?;
        self.files()?;
        if with_git_state {
            self.git_state()?;
        }
        if self.restored.changes.len() == known_changes || !self.collisions.is_empty() {
            return Ok(None);
        }
        Ok(Some((self.planner.propose("rollback", Ok(()))?, self.planner.repo.objects.spool.clone())))
    }

    /// A path from the top of the cell's worktree.
    fn whole(&self, path: &[u8]) -> BString {
        cat!(self.prefix, path)
    }

    /// `what` is a ref or a file of the Git folder.
    fn in_repository(&self, what: impl AsRef<[u8]>) -> BString {
        match self.prefix.strip_suffix(b"/") {
            Some(folder) => cat!(what, " in ", folder),
            None => what.as_ref().into(),
        }
    }
}
