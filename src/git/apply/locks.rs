//! Git's own `.lock` files, so that real Git and the gateway keep out of each other's way.
//!
//! Each lock is a symbolic link whose text names its owner. A link is made in one step with its text, so after a crash
//! ours can be told from one that real Git holds. While they are all there, real Git has changed nothing that they cover.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::handles::make_root;
use super::write::prune_ref_folders;
use crate::base::bytes::of_path;
use crate::base::{Bytes, Context, Digest, Result};
use crate::git::plan::Plan;
use crate::git::repo::{Area, Location};
use crate::sys::{self, Folder, WritableFolder, split_path};

/// How long another process may keep us waiting.
const PATIENCE: Duration = Duration::from_secs(1);
/// With these locked, real Git can neither finish a repository that is half made nor commit in it.
const OF_A_NEW_REPOSITORY: [&str; 3] = ["HEAD", "config", "index"];

/// Stored before any is taken, so that the next command can release them after a crash.
#[derive(Serialize, Deserialize)]
pub struct Locks {
    mark: String,
    /// A folder, and the lock's path within it.
    files: BTreeSet<(Bytes, Bytes)>,
    /// The folders that the plan starts from nothing, such as a clone's, with the missing ones above them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    new_folders: BTreeSet<Bytes>,
}

/// `None` if there is no such folder.
fn open(folder: &Bytes) -> Result<Option<WritableFolder>> {
    match WritableFolder::open(folder.path()) {
        Err(error) if sys::is_absent(&error) => Ok(None),
        root => root.map(Some).context(|| format!("cannot open '{folder}'")),
    }
}

fn new_folders(plan: &Plan) -> Result<BTreeSet<Bytes>> {
    let mut missing = BTreeSet::new();
    for group in plan.changes.files.chunk_by(|one, other| one.area == other.area) {
        if group.iter().any(|file| file.new.is_some()) {
            let is_missing =
                |folder: &&Path| folder.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
            missing.extend(group[0].area.root(&plan.location)?.ancestors().take_while(is_missing).map(Bytes::of_path));
        }
    }
    Ok(missing)
}

impl Locks {
    /// The index's alone, which every plan for an existing repository calls for. `owner` is the repository's place in
    /// the state folder.
    pub fn of_index(location: &Location, owner: &Path) -> Self {
        let index = location.index_path();
        let folder = Bytes::of_path(index.parent().unwrap_or(location.common_dir.path()));
        Self {
            mark: format!("held-by-ztac-git-{}", Digest::of(of_path(owner)).short()),
            files: [(folder, cat!(split_path(of_path(&index)).1, ".lock").into())].into(),
            new_folders: BTreeSet::new(),
        }
    }

    /// The locks that `plan` calls for.
    pub fn needed(plan: &Plan, owner: &Path) -> Result<Self> {
        let (location, changes) = (&plan.location, &plan.changes);
        let Self { mark, mut files, .. } = Self::of_index(location, owner);
        if plan.creates {
            files.clear();
        }
        let mut add = |root: &Path, path: &[u8]| files.insert((Bytes::of_path(root), cat!(path, ".lock").into()));
        let common = location.common_dir.path();
        if !plan.creates && location.has_ref_tables() {
            for list in super::reftable::lists_to_lock(plan) {
                add(common, &list);
            }
        } else if !plan.creates {
            let names = changes.refs.iter().map(|change| &change.name).chain(&changes.packing.refs);
            let names: BTreeSet<&[u8]> = names.map(|name| name.as_slice()).collect();
            // Where `a` becomes `a/b` or the reverse, the lock on `a` stands for both.
            let outermost =
                names.iter().filter(|name| !name.find_iter("/").any(|slash| names.contains(&name[..slash])));
            for name in outermost.copied().chain((!names.is_empty()).then_some(&b"HEAD"[..])) {
                add(common, &location.git_path(name));
            }
            if !changes.packing.refs.is_empty()
                || changes
                    .refs
                    .iter()
                    .any(|change| change.name.starts_with(b"refs/") && (change.new.is_none() || change.old.is_none()))
            {
                add(common, b"packed-refs");
            }
        } else if changes.files.iter().any(|file| file.area == Area::Git) {
            for name in OF_A_NEW_REPOSITORY {
                add(common, name.as_bytes());
            }
        }
        // A new config file in the Git folder may lie in a folder that a rollback has to remove.
        for file in changes.files.iter().filter(|file| file.config && (file.old.is_some() || file.area != Area::Git)) {
            add(file.area.root(location)?, &file.path);
        }
        Ok(Self { mark, files, new_folders: new_folders(plan)? })
    }

    /// Each folder, with the paths of the locks within it.
    fn by_folder(&self) -> BTreeMap<&Bytes, Vec<&Bytes>> {
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        for (folder, path) in &self.files {
            folders.entry(folder).or_default().push(path);
        }
        folders
    }

    fn is_ours(&self, root: &Folder, path: &[u8]) -> io::Result<bool> {
        let text = match root.read_link(path) {
            Ok(text) => Some(text),
            Err(error) if sys::is_absent(&error) => None,
            // It is no link.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => root.read(path)?,
            Err(error) => return Err(error),
        };
        Ok(text.is_some_and(|text| text == self.mark.as_bytes()))
    }

    fn try_take(&self, root: &WritableFolder, path: &[u8]) -> io::Result<()> {
        let (above, name) = split_path(path);
        let folder = root.make_folders(above)?;
        match folder.symlink(name, self.mark.as_bytes()) {
            Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported) => {
                io::Write::write_all(&mut folder.create(name, 0o666)?, self.mark.as_bytes())
            }
            taken => taken,
        }
    }

    /// The caller holds the gateway's lock, so one of ours that is there already is its own or was left by a crash.
    fn take_one(&self, folder: &Bytes, root: &WritableFolder, path: &Bytes, deadline: Instant) -> Result {
        loop {
            let Err(error) = self.try_take(root, path) else { return Ok(()) };
            let is_taken = error.kind() == io::ErrorKind::AlreadyExists;
            if is_taken && self.is_ours(root, path).unwrap_or(false) {
                return Ok(());
            }
            // Real Git may be pruning the lock's folder just now.
            if (is_taken || sys::is_absent(&error)) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(5));
            } else if is_taken {
                return Err(fatal!("unable to create '{folder}/{path}': File exists").hint(
                    "another Git process seems to be running: try again when it ends\nif none is, remove that file",
                ));
            } else {
                prune_ref_folders(root, path);
                return Err(error).context(|| format!("unable to create '{folder}/{path}'"));
            }
        }
    }

    fn take_those(&self, in_new_folders: bool) -> Result {
        let deadline = Instant::now() + PATIENCE;
        for (folder, paths) in self.by_folder() {
            if self.new_folders.contains(folder) == in_new_folders {
                let root = WritableFolder::open(folder.path()).context(|| format!("cannot open '{folder}'"))?;
                paths.into_iter().try_for_each(|path| self.take_one(folder, &root, path, deadline))?;
            }
        }
        Ok(())
    }

    /// Takes those whose folders exist.
    pub fn take(&self) -> Result {
        self.take_those(false)
    }

    /// Makes the new folders and takes the locks in them, so that they can be known again after a crash.
    pub fn take_new_folders(&self) -> Result {
        for folder in &self.new_folders {
            make_root(folder.path())?;
        }
        self.take_those(true)
    }

    /// Whether there are any, and each is still in place.
    pub fn are_held(&self) -> Result<bool> {
        for (folder, path) in &self.files {
            let Some(root) = open(folder)? else { return Ok(false) };
            if !self.is_ours(&root, path).context(|| format!("cannot read '{folder}/{path}'"))? {
                return Ok(false);
            }
        }
        Ok(!self.files.is_empty())
    }

    /// Removes those that are still ours, and says whether there were any.
    pub fn release(&self) -> Result<bool> {
        let mut any = false;
        for (folder, paths) in self.by_folder() {
            let Some(root) = open(folder)? else { continue };
            for neighbours in paths.chunk_by(|one, other| split_path(one).0 == split_path(other).0) {
                any |= self.release_neighbours(folder, &root, neighbours)?;
            }
        }
        Ok(any)
    }

    /// `paths` are all in one folder below `root`.
    fn release_neighbours(&self, folder: &Bytes, root: &WritableFolder, paths: &[&Bytes]) -> Result<bool> {
        let failure = |path: &Bytes| format!("cannot remove '{folder}/{path}'");
        let Some(above) = root.folder(split_path(paths[0]).0).context(|| failure(paths[0]))? else { return Ok(false) };
        let mut any = false;
        for path in paths {
            let name = split_path(path).1;
            if self.is_ours(&above, name).context(|| failure(path))? {
                above.remove(name).context(|| failure(path))?;
                any = true;
            }
        }
        if any {
            prune_ref_folders(root, paths[0]);
        }
        Ok(any)
    }

    /// For a plan that came to nothing: removes its new folders, if they are empty.
    pub fn remove_new_folders(&self) {
        // A folder stays if one within it can't be removed, even because it is gone: it may be another by now.
        let mut stay = BTreeSet::new();
        for folder in self.new_folders.iter().rev().map(Bytes::path) {
            if stay.contains(folder) || !WritableFolder::remove_empty_at(folder) {
                stay.extend(folder.parent());
            }
        }
    }
}
