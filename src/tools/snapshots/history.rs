//! A run's snapshots, brought up to date for the operator's commands.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::capture::{self, Camera};
use super::content::ContentStore;
use super::deeds::Deeds;
use super::picture::Picture;
use super::runs::Run;
use super::stored::{Item, Items, Occasion, Part, Rescued, Snapshot};
use crate::base::{Bytes, Result};
use crate::git::objects::{Purpose, Spool};
use crate::git::{Invocation, Repo};
use crate::sys::Meta;

/// How often a running cell marks itself as alive.
pub const HEARTBEAT: Duration = Duration::from_millis(250);
/// What changes this long after the last mark is not a killed cell's work.
const GRACE: Duration = Duration::from_millis(750);

/// `RUN.NUMBER`, or for the cell's last run the number alone.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SnapshotName {
    pub run: Option<u32>,
    pub number: u32,
}

impl FromStr for SnapshotName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (run, number) = text.split_once('.').map_or((None, text), |(run, number)| (Some(run), number));
        let parse = |digits: &str| digits.parse().map_err(|_| "give a snapshot as `ztac snapshots CELL` names it");
        Ok(Self { run: run.map(parse).transpose()?, number: parse(number)? })
    }
}

pub struct History {
    pub run: Run,
    /// Oldest first. There is at least one.
    pub snapshots: Vec<Snapshot>,
    /// The one that has all that the cell did.
    pub last: Snapshot,
    pub(super) call: Invocation,
    pub(super) content: ContentStore,
    /// Where large objects wait.
    pub(super) scratch: PathBuf,
}

/// One of the run's repositories, with the objects that its snapshots need and it has lost.
pub(super) struct Opened {
    pub repo: Repo,
    pub deeds: Deeds,
    /// Its place among the run's repositories.
    pub at: usize,
    pub prefix: Bytes,
}

/// What a snapshot has, in short.
pub struct Summary {
    /// The files that differ from the start, without ignored ones.
    pub changed: usize,
    /// Each path with its reason.
    pub left_out: Vec<(Bytes, &'static str)>,
}

impl History {
    /// That of the run which `name` is in, or else of the last of `runs`.
    pub fn choose(mut runs: Vec<Run>, name: Option<SnapshotName>, call: &Invocation) -> Result<Self> {
        if let Some(number) = name.and_then(|name| name.run) {
            runs.retain(|run| run.number == number);
        }
        let none = || failed!("the cell has no such snapshot").hint("`ztac snapshots CELL` lists them");
        Self::of(runs.pop().ok_or_else(none)?, call)
    }

    /// If the cell is running or was killed, this takes a snapshot.
    pub fn of(run: Run, call: &Invocation) -> Result<Self> {
        let location = run.location();
        if !run.store.serves(location) || (run.is_isolated() && !run.is_kept()) || !location.top().is_dir() {
            return Err(failed!("the cell's repository is no longer at '{}'", location.top().display())
                .hint("if it has moved, run this command in it"));
        }
        run.store.recover()?;
        let content = ContentStore::open(&run.store)?;
        // Asked first, since a cell writes its last snapshot before it lets go.
        let is_running = run.is_running();
        let mut history = Self::as_stored(run, call, content)?;
        if is_running {
            history.look()?;
        } else if !matches!(history.last.occasion, Occasion::End | Occasion::Recovered) {
            history.recover()?;
        }
        Ok(history)
    }

    pub(super) fn as_stored(run: Run, call: &Invocation, content: ContentStore) -> Result<Self> {
        let snapshots = run.snapshots()?;
        // The operator's look at a cell that was just ending can come after its end.
        let last = snapshots.iter().rfind(|snapshot| snapshot.occasion != Occasion::Look);
        let last = last.ok_or_else(|| failed!("the cell's snapshots have just been dropped"))?.clone();
        Ok(Self { scratch: run.store.folder.clone(), run, snapshots, last, call: call.clone(), content })
    }

    fn take(&mut self, occasion: Occasion) -> Result<Snapshot> {
        let mut camera = Camera::new(self.run.clone(), &self.call, &self.snapshots, &self.content)?;
        Ok(camera.take(occasion, &mut self.content)?.snapshot)
    }

    fn add(&mut self, mut snapshot: Snapshot) -> Result {
        self.run.add(&mut snapshot, &mut self.content)?;
        self.snapshots.push(snapshot.clone());
        self.last = snapshot;
        self.content.sync()
    }

    fn look(&mut self) -> Result {
        let now = self.take(Occasion::Look)?;
        let is_same = |(one, other): (&Option<Part>, &Option<Part>)| {
            one.zip(*other).is_some_and(|(one, other)| one.is_like(&other) && one.ignored == other.ignored)
        };
        match self.snapshots.last().filter(|last| last.parts.iter().zip(&now.parts).all(is_same)) {
            Some(last) => self.last = Snapshot { parts: now.parts, ..last.clone() },
            None => self.add(now)?,
        }
        Ok(())
    }

    /// A killed cell's end is the worktree as it is now, but for what has changed since the cell was last alive.
    fn recover(&mut self) -> Result {
        let mut now = self.take(Occasion::Recovered)?;
        let cutoff = self.run.last_alive().map_or(UNIX_EPOCH, |time| time + GRACE);
        let cutoff = cutoff.duration_since(UNIX_EPOCH).unwrap_or_default();
        let is_late = |meta: &Meta| meta.changed > (cutoff.as_secs() as i64, cutoff.subsec_nanos());
        for Opened { repo, at, .. } in self.open()? {
            let (Some(mut part), Some(before)) = (now.parts[at], self.picture(&repo, at, &self.last)?) else {
                continue;
            };
            let found = Picture::load(&repo.objects, &part, self.run.record.permissions, &self.content)?;
            let index = std::fs::File::open(repo.location.index_path()).and_then(Meta::of);
            // The last item for a path stands.
            let mut items: Items = part.ignored.map(|id| self.content.document(id)).transpose()?.unwrap_or_default();
            for path in before.differing_items(&found)? {
                let earlier = before.item(&path)?;
                let is_later = match repo.worktree()?.meta(&path) {
                    // A folder's time moves with each name in it, and one that is not empty is never removed.
                    Ok(Some(meta)) => is_late(&meta) && !found.item(&path)?.is_folder(),
                    // Nothing says when a file was deleted, unless it has left the index too.
                    _ => {
                        index.as_ref().is_ok_and(is_late)
                            && !before.entries(&path)?.is_empty()
                            && found.entries(&path)?.is_empty()
                    }
                };
                if is_later {
                    now.later += 1;
                    items.items.push((path.into(), earlier));
                }
            }
            part.ignored = Some(self.content.put_document(&items)?);
            // What was approved after the cell's death is then found in the undo data.
            part.log_length = self.last.parts[at].map_or(part.log_length, |last| last.log_length);
            now.parts[at] = Some(part);
        }
        self.add(now)
    }

    pub fn start(&self) -> &Snapshot {
        &self.snapshots[0]
    }

    pub fn snapshot(&self, name: SnapshotName) -> Result<&Snapshot> {
        if name.run.is_some_and(|run| run != self.run.number) {
            return Err(failed!("the two snapshots are of different runs").hint("compare two of one run"));
        }
        self.snapshots.iter().find(|snapshot| snapshot.number == name.number).ok_or_else(|| {
            failed!("the cell '{}' has no snapshot {}.{}", self.run.cell, self.run.number, name.number)
                .hint(format!("`ztac snapshots {}` lists them", self.run.cell))
        })
    }

    pub fn name_of(&self, snapshot: &Snapshot) -> String {
        format!("{}.{}", self.run.number, snapshot.number)
    }

    /// Each of the run's repositories that is still there. The first is the cell's own.
    pub(super) fn open(&self) -> Result<Vec<Opened>> {
        let mut opened = Vec::new();
        for (at, watched) in self.run.record.repositories.iter().enumerate() {
            let Some(mut repo) = capture::open(&self.run.store.home, &self.call, &watched.location)? else {
                if at == 0 {
                    return Err(fatal!("the repository '{}' is gone", watched.location.git_dir));
                }
                continue;
            };
            repo.objects.spool = Arc::new(Spool::in_folder(&self.scratch));
            let parts = self.snapshots.iter().filter_map(|snapshot| snapshot.parts[at]);
            for list in parts.map(|part| part.objects.0).collect::<BTreeSet<_>>() {
                let Rescued { ids } = self.content.document(crate::git::plan::Id(list))?;
                for id in ids.into_iter().filter(|id| !repo.objects.has(id.0)) {
                    self.content.load(&repo.objects, id.0, Purpose::Publish)?;
                }
            }
            let deeds = Deeds::read(&self.run, at)?;
            deeds.lend_objects(&repo.objects)?;
            opened.push(Opened { repo, deeds, at, prefix: watched.prefix.clone() });
        }
        Ok(opened)
    }

    pub(super) fn picture<'a>(&self, repo: &'a Repo, at: usize, snapshot: &Snapshot) -> Result<Option<Picture<'a>>> {
        let load = |part| Picture::load(&repo.objects, &part, self.run.record.permissions, &self.content);
        snapshot.parts[at].map(load).transpose()
    }

    /// One for each snapshot.
    pub fn summaries(&self) -> Result<Vec<Summary>> {
        let mut summaries: Vec<Summary> =
            self.snapshots.iter().map(|_| Summary { changed: 0, left_out: Vec::new() }).collect();
        for Opened { repo, at, prefix, .. } in self.open()? {
            let Some(start) = self.picture(&repo, at, self.start())? else { continue };
            for (snapshot, summary) in self.snapshots.iter().zip(&mut summaries) {
                let Some(picture) = self.picture(&repo, at, snapshot)? else { continue };
                summary.changed += start.changed_files(&picture)?.iter().filter(|file| !file.is_ignored).count();
                let left_out = picture.left_out().map(|(path, reason)| (cat!(prefix, path).into(), reason.describe()));
                summary.left_out.extend(left_out);
            }
        }
        Ok(summaries)
    }

    /// Makes the bytes of a saved file available in `repo`.
    pub(super) fn provide(&self, repo: &Repo, item: Item) -> Result {
        match item {
            Item::Saved(content) => self.content.load(&repo.objects, content.id, Purpose::Content),
            _ => Ok(()),
        }
    }
}
