//! Notices what changed without the gateway: since its last command, and while a command was planned.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::audit::{Event, Mode, Outcome, RefMove};
use crate::base::{Bytes, Digest, Result};
use crate::broker::{LockedStore, RepoStore};
use crate::git::invocation::ListedRefs;
use crate::git::plan::{Plan, RefChange};
use crate::git::repo::refs::is_per_worktree;
use crate::git::repo::{Area, Location};
use crate::git::{Invocation, Repo};
use crate::sys::{self, Home, Meta, durable};

/// By each ref's path in the shared Git folder, so that every worktree has its own HEAD.
type Values = BTreeMap<Bytes, Bytes>;

#[derive(Serialize, Deserialize)]
pub struct Seen<T = Bytes> {
    refs: Vec<(T, T)>,
}

fn is_watched(name: &[u8]) -> bool {
    name == b"HEAD" || (name.starts_with(b"refs/") && !is_per_worktree(name))
}

fn current(call: &Invocation, location: &Location, cache: Option<&Path>) -> Result<Values> {
    if Location::at_git_dir(location.git_dir.path())?.is_none() {
        return Ok(Values::new());
    }
    let mut repo = Repo::open(call, location.clone())?;
    repo.call.cache = cache.map(Into::into);
    let head = repo.read_ref(b"HEAD")?.map(|target| ("HEAD".into(), target));
    let refs = repo.refs(b"refs/")?.into_iter().chain(head).filter(|(name, _)| is_watched(name));
    let path = |name: BString| if name == "HEAD" { location.git_path(&name) } else { name };
    Ok(refs.map(|(name, target)| (path(name).into(), target.text().into())).collect())
}

/// The repository just before a plan was made.
///
/// Planning holds none of Git's locks, so real Git can act between two of a planner's reads. That each change still
/// finds its old value is then not enough: a commit can have the branch's earlier tip as its parent and the later one
/// as its old value, and drop what came between. What is the same before planning and under the locks was so throughout.
pub struct PrePlanSnapshot {
    refs: Arc<Values>,
    files: [Option<Meta>; 3],
}

impl PrePlanSnapshot {
    fn files(location: &Location) -> [Option<Meta>; 3] {
        let shared = |name| location.common_dir.path().join(name);
        [location.index_path(), shared("packed-refs"), shared("config")]
            .map(|path| File::open(path).and_then(Meta::of).ok())
    }

    /// It only reads. [`Self::put_on_record`] must follow, under the same lock.
    pub fn take(store: &RepoStore, call: &Invocation, location: &Location) -> Result<Self> {
        let files = Self::files(location);
        Ok(Self { refs: Arc::new(current(call, location, Some(&store.folder))?), files })
    }

    /// Records outside changes. It then has the repository as the log does.
    pub fn put_on_record(&mut self, locked: &mut LockedStore, location: &Location, mode: Mode) -> Result {
        compare(locked, Arc::make_mut(&mut self.refs), location, mode)
    }

    pub fn listed_refs(&self, location: &Location) -> ListedRefs {
        ListedRefs { git_folder: location.common_dir.clone(), refs: self.refs.clone() }
    }

    /// What the plan rests on that is no longer as it was. The caller holds Git's locks.
    pub fn broken(&self, call: &Invocation, plan: &Plan) -> Result<Vec<BString>> {
        let Plan { location, changes, scope, creates: false, .. } = plan else { return Ok(Vec::new()) };
        let (repo, key) = (Repo::open(call, location.clone())?, |name: &Bytes| Bytes(location.git_path(name)));
        // A planner reads the packed refs once, and so misses a loose ref that is packed afterwards. For a ref that the
        // plan changes, its old value shows that.
        let changed: BTreeSet<&Bytes> = changes.refs.iter().map(|change| &change.name).collect();
        let is_packed =
            |name: &Bytes| self.refs.contains_key(&key(name)) && !matches!(repo.git_file(name), Ok(Some(_)));
        // Staging alone needs no more than its own entries to be as they were.
        let builds_on_index = !changes.refs.is_empty() || changes.files.iter().any(|file| file.area == Area::Work);
        let files = [
            ("index", scope.index && builds_on_index),
            ("packed-refs", scope.refs.iter().any(|name| !changed.contains(name) && is_packed(name))),
            ("config", changes.files.iter().any(|file| file.config)),
        ];
        let replaced = self.files.iter().zip(Self::files(location)).map(|(then, now)| *then != now);
        let files = files.into_iter().zip(replaced).filter(|((_, matters), replaced)| *matters && *replaced);
        let mut broken: Vec<BString> = files.map(|((name, _), _)| name.into()).collect();

        let read = |name: &Bytes| repo.read_ref(name).ok().flatten().map(|target| Bytes::from(target.text()));
        let is_odd = |name: &&Bytes| is_watched(name) && read(name).as_ref() != self.refs.get(&key(name));
        // Apply itself sees that each changed ref has its old value.
        let has_listed_value = |change: &&RefChange| {
            change.old.as_ref().map(|old| Bytes::from(old.text())).as_ref() == self.refs.get(&key(&change.name))
        };
        let vouched: HashSet<&Bytes> =
            changes.refs.iter().filter(has_listed_value).map(|change| &change.name).collect();
        let odd: Vec<&Bytes> = scope.refs.iter().filter(|name| !vouched.contains(name)).filter(is_odd).collect();
        // A listing and a lookup differ for good on a damaged ref, or where case is folded.
        let now = if odd.is_empty() { Values::new() } else { current(call, location, None)? };
        let moved = odd.into_iter().filter(|name| now.get(&key(name)) != self.refs.get(&key(name)));
        broken.extend(moved.map(|name| name.0.clone()));
        Ok(broken)
    }
}

/// Isolated cells share the store, and each has refs of its own.
pub fn seen_path(store: &RepoStore, location: &Location) -> PathBuf {
    store.path(format!("refs-{}.json", Digest::of(&location.common_dir).short()))
}

/// Brings the log up to date before a person reads it.
pub fn catch_up(store: &RepoStore, call: &Invocation, location: &Location) -> Result {
    if store.log().exists() { notice(&mut store.open()?, call, location, Mode::Advisory) } else { Ok(()) }
}

fn seen(store: &RepoStore, location: &Location) -> Result<Option<Values>> {
    Ok(durable::read_json::<Seen>(&seen_path(store, location))?.map(|seen| seen.refs.into_iter().collect()))
}

fn remember<'a>(
    store: &RepoStore,
    location: &Location,
    values: impl IntoIterator<Item = (&'a Bytes, &'a Bytes)>,
) -> Result {
    durable::write_under_lock(&seen_path(store, location), &durable::to_json(&Seen { refs: Vec::from_iter(values) })?)
}

pub fn notice(locked: &mut LockedStore, call: &Invocation, location: &Location, mode: Mode) -> Result {
    PrePlanSnapshot::take(&locked.store, call, location)?.put_on_record(locked, location, mode)
}

fn compare(locked: &mut LockedStore, now: &mut Values, location: &Location, mode: Mode) -> Result {
    // Mostly nothing has changed, and writing the values out is far quicker than reading the stored ones in.
    let text = durable::to_json(&Seen { refs: Vec::from_iter(&*now) })?;
    if durable::read(&seen_path(&locked.store, location))? == Some(text) {
        return Ok(());
    }
    let Some(seen) = seen(&locked.store, location)? else { return remember(&locked.store, location, &*now) };
    let own_head = Bytes(location.git_path(b"HEAD"));
    let is_head = |name: &Bytes| !name.starts_with(b"refs/");
    now.extend(
        seen.iter()
            .filter(|(name, _)| is_head(name) && **name != own_head)
            .map(|(name, value)| (name.clone(), value.clone())),
    );
    if *now == seen {
        return Ok(());
    }
    // A worktree's HEAD is no news the first time that it is seen.
    let names = seen.keys().chain(now.keys().filter(|name| !seen.contains_key(*name) && !is_head(name)));
    let moves =
        names.map(|name| RefMove { name: name.clone(), old: seen.get(name).cloned(), new: now.get(name).cloned() });
    let refs: Vec<RefMove> = moves.filter(|change| change.old != change.new).collect();
    if !refs.is_empty() {
        let event = Event { refs, ..Event::new(sys::random_id()?, "(outside)", mode, Outcome::Outside) };
        locked.record(event.ending(Outcome::Outside, "these refs changed outside the gateway"))?;
    }
    remember(&locked.store, location, &*now)
}

/// `snapshot` is from under the same lock, and has what is stored.
pub fn note_own(store: &RepoStore, call: &Invocation, plan: &Plan, snapshot: Option<&PrePlanSnapshot>) -> Result {
    if plan.creates {
        return remember(store, &plan.location, &current(call, &plan.location, None)?);
    }
    let Plan { location, changes, .. } = plan;
    let changes = changes.refs.iter().filter(|change| is_watched(&change.name));
    let changes: Vec<(Bytes, Option<Bytes>)> = changes
        .map(|change| (location.git_path(&change.name).into(), change.new.as_ref().map(|new| new.text().into())))
        .collect();
    if changes.is_empty() {
        return Ok(());
    }
    let stored = if snapshot.is_none() { seen(store, location)? } else { None };
    let Some(known) = snapshot.map(|snapshot| &*snapshot.refs).or(stored.as_ref()) else { return Ok(()) };
    let mut seen = BTreeMap::from_iter(known);
    for (name, value) in &changes {
        match value {
            Some(value) => seen.insert(name, value),
            None => seen.remove(name),
        };
    }
    remember(store, location, seen)
}

/// Records something that changes no repository, such as a cell's start.
pub fn record(home: &Home, call: &Invocation, location: &Location, event: Event) -> Result {
    let store = RepoStore::of(home, location);
    store.prepare(location)?;
    let mut locked = store.open()?;
    // A repository that can't be read just now must not keep the event off the record.
    let _ = notice(&mut locked, call, location, event.mode);
    locked.record(event)
}
