//! An agent's files in a cell's private home: copies of the owner's, and what earlier cells left.
//!
//! Nothing goes back to the owner's home. What is kept lies in the state folder, where only later cells meet it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::Profile;
use crate::base::bytes::{as_path, of_path};
use crate::base::{Bytes, Context, Result, text};
use crate::broker::CELLS;
use crate::cell::path_access::Grants;
use crate::git::config::Config;
use crate::sys::{FileKind, Folder, Meta, WritableFolder, durable, split_path};

const MAX_DEPTH: usize = 16;
const MAX_FILE_BYTES: u64 = 256 << 20;

/// The broker works it out, and the key holder does the copying, since the files may hold keys.
#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    profile: String,
    top: Bytes,
    /// The owner's files and folders, each by its usual name.
    owners: BTreeMap<String, Bytes>,
    /// The folders of the state folder that keep its login and its history.
    stores: [Bytes; 2],
}

/// The files that a home was given, as they were then.
#[derive(Default)]
pub struct Given(BTreeMap<BString, Meta>);

impl Given {
    /// Those that pass from one cell to the next.
    pub fn names(&self) -> Vec<BString> {
        self.0.keys().cloned().collect()
    }

    /// Gives the cell other content for a file, which doesn't count as the cell's change.
    pub fn replace(&mut self, home: &Path, name: &[u8], content: &[u8]) -> Result {
        rewrite(home, name, content)?;
        if let Some((known, now)) = self.0.get_mut(name.as_bstr()).zip(Folder::open(home)?.meta(name)?) {
            *known = now;
        }
        Ok(())
    }
}

/// The regular files at or below `names`. No link is followed.
fn files(root: &Folder, names: &[String]) -> io::Result<BTreeMap<BString, Meta>> {
    let mut pending: Vec<BString> = names.iter().map(|name| name.as_str().into()).collect();
    let mut found = BTreeMap::new();
    while let Some(path) = pending.pop() {
        match root.meta(&path)? {
            Some(meta) if meta.kind == FileKind::File => drop(found.insert(path, meta)),
            Some(meta) if meta.kind == FileKind::Folder && path.find_iter("/").count() < MAX_DEPTH => {
                let inner = root.folder(&path)?.map_or(Ok(Vec::new()), |folder| folder.list())?;
                pending.extend(inner.into_iter().map(|(name, _)| cat!(path, "/", name)));
            }
            _ => {}
        }
    }
    Ok(found)
}

/// Agents order and expire their sessions by time, so a copy keeps it.
fn give(home: &WritableFolder, name: &[u8], content: &[u8], modified: SystemTime) -> io::Result<()> {
    home.make_folders(split_path(name).0)?;
    home.remove(name)?;
    let mut file = home.create(name, 0o600)?;
    file.write_all(content)?;
    file.set_modified(modified)
}

pub fn rewrite(home: &Path, name: &[u8], content: &[u8]) -> Result {
    let time = modified(&home.join(as_path(name))).unwrap_or_else(SystemTime::now);
    Ok(give(&WritableFolder::open(home)?, name, content, time)?)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|meta| meta.modified()).ok()
}

impl State {
    /// Also lets the cell read the owner's shared folders. The history of an `isolated` cell goes with it.
    /// Any other's is kept under the name `place`.
    pub fn of(profile: &'static Profile, grants: &mut Grants, top: &Path, isolated: Option<&str>, place: &str) -> Self {
        let (places, mut owners) = (&profile.home, BTreeMap::new());
        let settings = grants.home.as_ref().map(|home| profile.settings_files(home)).unwrap_or_default();
        for name in settings.iter().chain(&places.login).chain(&places.shared) {
            let real = grants.home.as_ref().and_then(|home| grants.trusted(&profile.owners(home, name)));
            let is_shared = places.shared.contains(name);
            if let Some(real) = real.filter(|real| if is_shared { real.is_dir() } else { real.is_file() }) {
                is_shared.then(|| grants.offer(&real));
                owners.insert(name.clone(), Bytes::of_path(&real));
            }
        }
        let kept = grants.state.join("agents").join(profile.name);
        let history = match isolated {
            Some(cell) => grants.state.join(CELLS).join(cell).join(profile.name),
            None => kept.join(place),
        };
        let stores = [kept.join("login"), history].map(|store| Bytes::of_path(&store));
        Self { profile: profile.name.into(), top: Bytes::of_path(top), owners, stores }
    }

    pub fn profile(&self) -> Result<&'static Profile> {
        Profile::named(&self.profile)
    }

    /// Each folder of the state folder, with the names that it keeps.
    fn stores(&self) -> Result<[(&Path, &'static [String]); 2]> {
        let (places, [login, history]) = (&self.profile()?.home, &self.stores);
        Ok([(login.path(), &places.login), (history.path(), &places.history)])
    }

    fn owners(&self) -> impl Iterator<Item = (&String, &Path)> {
        self.owners.iter().map(|(name, real)| (name, real.path()))
    }

    /// Fills `home`, which the cell sees as `seen`. In settings, the first of `gateways` becomes the second.
    pub fn furnish(&self, home: &Path, seen: &Path, gateways: (&[u8], &[u8])) -> Result<Given> {
        let (root, profile) = (WritableFolder::open(home)?, self.profile()?);
        for (store, names) in self.stores()?.into_iter().filter(|(store, _)| store.is_dir()) {
            for name in files(&Folder::open(store)?, names)?.keys() {
                let path = store.join(as_path(name));
                // Another cell's end may remove one meanwhile.
                if let Some((content, time)) = durable::read(&path)?.zip(modified(&path)) {
                    give(&root, name, &content, time)?;
                }
            }
        }
        for (name, real) in self.owners() {
            if real.is_dir() {
                root.make_folders(split_path(name.as_bytes()).0)?;
                if seen.join(name) != real {
                    root.symlink(name.as_bytes(), of_path(real))?;
                }
            } else if let Some(time) = modified(real).filter(|time| Some(*time) > modified(&home.join(name))) {
                let mut content = Config::read_file(real)?.unwrap_or_default();
                if profile.home.by_project.contains_key(name) {
                    let Some(settings) = profile.parse(name, &content, self.top.path()) else { continue };
                    content = serde_json::to_vec(&settings)?;
                }
                give(&root, name.as_bytes(), &content.replace(gateways.0, gateways.1), time)?;
            }
        }
        let names: Vec<String> = self.stores()?.iter().flat_map(|(_, names)| names.iter().cloned()).collect();
        Ok(Given(files(&root, &names)?))
    }

    /// The owner's settings and logins, each by its usual name. No cell can have written these.
    pub fn owners_files(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let files = self.owners().filter(|(_, real)| real.is_file());
        files.map(|(name, real)| Ok((name.clone(), Config::read_file(real)?.unwrap_or_default()))).collect()
    }

    /// The settings and logins in a home that has just been furnished.
    pub fn copies(&self, home: &Path) -> Result<Vec<(String, Vec<u8>)>> {
        let (root, places) = (Folder::open(home)?, &self.profile()?.home);
        let names: BTreeSet<&String> = self.owners.keys().chain(&places.settings).chain(&places.login).collect();
        let mut copies = Vec::new();
        for name in names {
            if root.meta(name.as_bytes())?.is_some_and(|meta| meta.kind == FileKind::File) {
                copies.push((name.clone(), root.read(name.as_bytes())?.unwrap_or_default()));
            }
        }
        Ok(copies)
    }

    /// Keeps what the cell changed of its login and history. Gives a line on each thing that was lost.
    pub fn keep(&self, home: &Path, given: &Given) -> Result<Vec<String>> {
        let mut lost = Vec::new();
        for (store, names) in self.stores()? {
            lost.extend(keep_in(store, names, home, given).unwrap_or_else(|why| vec![why.to_string()]));
        }
        Ok(lost.iter().map(|why| format!("some of {}'s state is not kept: {why}", self.profile)).collect())
    }
}

/// Only changes are stored, so that cells that run together don't undo each other's.
fn keep_in(store: &Path, names: &[String], home: &Path, given: &Given) -> Result<Vec<String>> {
    let root = Folder::open(home)?;
    let left = files(&root, names).context(|| "cannot search the cell's home")?;
    if let Ok(store) = WritableFolder::open(store) {
        given.0.keys().filter(|name| !left.contains_key(*name)).try_for_each(|name| store.remove(name))?;
    }
    let save = |name: &BString, meta: &Meta| {
        if meta.size > MAX_FILE_BYTES {
            return Err(failed!("'{}' is over {} MiB", text::line(name), MAX_FILE_BYTES >> 20));
        }
        let content = root.read(name).context(|| format!("cannot read '{}'", text::line(name)))?;
        durable::make_folder(&store.join(as_path(split_path(name).0)))?;
        durable::write(&store.join(as_path(name)), &content.unwrap_or_default())
    };
    let changed = left.iter().filter(|(name, meta)| given.0.get(*name) != Some(meta));
    Ok(changed.filter_map(|(name, meta)| save(name, meta).err()).map(|why| why.to_string()).collect())
}
