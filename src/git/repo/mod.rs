//! An open repository. It only reads; a planner's changes lie over it as a draft that every read sees.

mod areas;
pub mod attributes;
pub mod content;
mod discover;
mod draft;
mod format;
mod identity;
mod loose;
pub mod reflog;
pub mod refs;
pub mod reftable;
mod sharing;
pub mod sparse;
mod spelling;
mod stored;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};

use bstr::{BString, ByteSlice};

pub use areas::{MAX_FILE_THREADS, index_owner, index_without_caches, work_mode};
pub use discover::{COPY_OF, COPY_VARIABLE, Location, real_path};
pub use draft::{Area, Content, Draft, Large};
pub use format::promisors;
pub use refs::{Head, Target};
pub use sharing::Sharing;

use super::config::Config;
use super::index::Index;
use super::objects::{Commit, HashKind, Objects, Promises, locked};
use super::{Invocation, ObjectId};
use crate::base::bytes::of_path;
use crate::base::{Context, Result};
use crate::model::Scope;
use crate::sys::{Folder, Memo, parallel};
use attributes::Attributes;
use reftable::Tables;

/// Names in a Git folder that linked worktrees share. The rest are each worktree's own.
const SHARED: [&str; 13] = [
    "refs",
    "rr-cache",
    "logs",
    "objects",
    "info",
    "hooks",
    "config",
    "packed-refs",
    "shallow",
    "worktrees",
    "branches",
    "remotes",
    "lfs",
];
const NOT_SHARED: [&str; 5] = ["logs/HEAD", "refs/bisect", "refs/worktree", "refs/rewritten", "info/sparse-checkout"];

pub struct Repo {
    pub call: Invocation,
    pub location: Location,
    pub config: Config,
    pub objects: Objects,
    /// The current folder from the worktree's top: empty, or ending in a slash.
    pub prefix: BString,
    /// Only a planner changes it.
    pub(super) draft: Draft,
    pub(super) index: OnceLock<Arc<Index>>,
    pub(super) attributes: OnceLock<Arc<Attributes>>,
    /// Handles on the shared Git folder and the worktree. A repository yet to be made has neither.
    common: Option<Folder>,
    work: Option<Folder>,
    tables: Option<Arc<Tables>>,
    packed: OnceLock<Option<gix_ref::packed::Buffer>>,
    loose: OnceLock<Memo>,
    shallow: OnceLock<HashSet<ObjectId>>,
    pub(super) abbreviation: OnceLock<usize>,
    scope: Mutex<Scope>,
}

/// `OnceLock::get_or_init` for something that can fail.
pub fn get_or_try<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}

impl Repo {
    /// The repository that `call` is in, for reading: replacement objects count, as in Git.
    pub fn for_reading(call: &Invocation) -> Result<Option<Self>> {
        let Some(mut repo) = Self::discover(call)? else { return Ok(None) };
        if call.var("GIT_NO_REPLACE_OBJECTS").is_none() && repo.config.bool_or("core.useReplaceRefs", true)? {
            let replacements = repo.resolved_refs(b"refs/replace/")?.into_iter();
            let pairs = replacements
                .filter_map(|(name, new)| Some((ObjectId::from_hex(name.strip_prefix(b"refs/replace/")?).ok()?, new)));
            repo.objects.replacements = Arc::new(pairs.collect());
        }
        Ok(Some(repo))
    }

    pub fn discover(call: &Invocation) -> Result<Option<Self>> {
        discover::find(call)?.map(|(location, config)| Self::with_config(call, location, config)).transpose()
    }

    /// For a verb that also plans outside a repository. There it gets an empty one, which is never made.
    pub fn here_or_nowhere(call: &Invocation) -> Result<Self> {
        let nowhere = || Self::unmade(call, Location::new("/dev/null/no-repository".as_ref(), None), HashKind::Sha1);
        Self::discover(call)?.map_or_else(nowhere, Ok)
    }

    /// The error for a verb that needs a repository and has none.
    pub fn missing() -> crate::base::Error {
        fatal!("not a git repository (or any of the parent directories): .git")
    }

    /// As [`Self::missing`], naming the Git folder if the call did.
    pub fn missing_for(call: &Invocation) -> crate::base::Error {
        call.var("GIT_DIR").map_or_else(Self::missing, |folder| fatal!("not a git repository: '{folder}'"))
    }

    /// The repository at a known place.
    pub fn open(call: &Invocation, location: Location) -> Result<Self> {
        call.fence.iter().try_for_each(|fence| fence.check_repository(&location))?;
        let config = Config::load(call, Some(&location))?;
        Self::with_config(call, location, config)
    }

    /// A submodule or other repository whose worktree is at `path` in this one.
    pub fn nested(&self, path: &[u8]) -> Result<Option<Self>> {
        if self.worktree()?.meta(&cat!(path, "/.git"))?.is_none() {
            return Ok(None);
        }
        let top = self.location.top().join(crate::base::bytes::as_path(path));
        if !self.trusts_nested(&top) {
            return Ok(None);
        }
        let call = Invocation { cwd: crate::base::Bytes::of_path(&top), ..self.call.clone() };
        discover::at_worktree(&top)?.map(|location| Self::open(&call, location)).transpose()
    }

    fn with_config(call: &Invocation, location: Location, config: Config) -> Result<Self> {
        let format = format::check(&config, &location)?;
        let mut promises = None;
        if !promisors(&config)?.is_empty() {
            promises = Some(Promises::new(call.var_flag("GIT_NO_LAZY_FETCH")? == Some(true)));
        }
        let objects = Objects::open_partial(Some(&location.common_dir.path().join("objects")), format.hash, promises)?;
        let tables = format.has_ref_tables.then(|| Tables::new(format.hash));
        let open =
            |path: &std::path::Path| call.open_folder(path).context(|| format!("cannot open '{}'", path.display()));
        let common = Some(open(location.common_dir.path())?);
        let work = location.work_dir.as_ref().map(|top| open(top.path())).transpose()?;
        let repo = Self { common, work, tables, ..Self::assemble(call, location, config, objects) };
        let prefix = repo.composed(&repo.prefix)?.into_owned().into();
        Ok(Self { prefix, ..repo })
    }

    /// A repository that a plan is about to make. It reads as empty.
    pub fn unmade(call: &Invocation, location: Location, hash: HashKind) -> Result<Self> {
        let work = location.work_dir.as_ref().and_then(|top| Folder::open(top.path()).ok());
        Ok(Self { work, ..Self::assemble(call, location, Config::load(call, None)?, Objects::open(None, hash)?) })
    }

    fn assemble(call: &Invocation, location: Location, config: Config, objects: Objects) -> Self {
        let inside = location.work_dir.as_ref().and_then(|top| call.cwd.path().strip_prefix(top.path()).ok());
        let prefix =
            inside.map(of_path).filter(|path| !path.is_empty()).map(|path| cat!(path, "/")).unwrap_or_default();
        Self {
            call: call.clone(),
            location,
            config,
            objects,
            prefix,
            draft: Draft::default(),
            index: OnceLock::new(),
            attributes: OnceLock::new(),
            common: None,
            work: None,
            tables: None,
            packed: OnceLock::new(),
            loose: OnceLock::new(),
            shallow: OnceLock::new(),
            abbreviation: OnceLock::new(),
            scope: Mutex::default(),
        }
    }

    /// For another thread, which then reads objects without waiting for this one.
    pub fn twin(&self) -> Self {
        let fresh = Self::assemble(&self.call, self.location.clone(), self.config.clone(), self.objects.clone());
        let (common, work, draft, index) =
            (self.common.clone(), self.work.clone(), self.draft.clone(), self.index.clone());
        Self { common, work, draft, index, tables: self.tables.clone(), prefix: self.prefix.clone(), ..fresh }
    }

    /// Has `work` read what each run of `items` calls for, on several threads if there are many. The results are in order.
    pub fn share_out<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&Self, &[T]) -> R + Sync) -> Result<Vec<R>> {
        const SHORTEST_RUN: usize = 1000;
        // Each has a cache of its own.
        const MAX_THREADS: usize = 8;
        let threads = (items.len() / SHORTEST_RUN).min(parallel::cores()).min(MAX_THREADS);
        if threads < 2 {
            return Ok(vec![work(self, items)]);
        }
        let ends = self.shallow()?;
        parallel::chunks(items, items.len().div_ceil(threads), |run| {
            let mut twin = self.twin();
            twin.assume_shallow(ends.clone());
            Ok(vec![work(&twin, run)])
        })
    }

    pub fn exists(&self) -> bool {
        self.common.is_some()
    }

    /// The handle on the shared Git folder, which doesn't see the draft.
    pub fn common(&self) -> Result<&Folder> {
        self.common.as_ref().ok_or_else(Self::missing)
    }

    /// The handle on the worktree, which doesn't see the draft.
    pub fn worktree(&self) -> Result<&Folder> {
        self.work.as_ref().ok_or_else(|| fatal!("this operation must be run in a work tree"))
    }

    /// The repository's own config file.
    pub fn config_path(&self) -> std::path::PathBuf {
        self.location.common_dir.path().join("config")
    }

    /// Where a name such as `HEAD` or `logs/refs/stash` lies within the shared Git folder.
    pub fn git_path(&self, name: &[u8]) -> BString {
        self.location.git_path(name)
    }

    /// A file of the Git folder, such as `MERGE_MSG`.
    pub fn git_file(&self, name: impl AsRef<[u8]>) -> Result<Option<Vec<u8>>> {
        let path = self.git_path(name.as_ref());
        let mut bytes = match (self.draft.file(&Area::Git, &path), &self.common) {
            (Some(drafted), _) => drafted
                .filter(|content| content.mode.is_blob())
                .map(|content| self.objects.blob(content.id))
                .transpose()?,
            (None, Some(_)) => self.stored_git_file(&path)?,
            (None, None) => None,
        };
        if let Some(more) = self.draft.appended.get(&path) {
            bytes.get_or_insert_default().extend(more.text());
        }
        Ok(bytes)
    }

    /// The names in a folder of the Git folder, sorted.
    pub fn git_folder(&self, name: impl AsRef<[u8]>) -> Result<Vec<BString>> {
        let path = self.git_path(name.as_ref());
        let mut names = if self.exists() { self.stored_names(&Area::Git, &path)? } else { Vec::new() };
        for (inner, content) in self.draft.files_below(&Area::Git, &cat!(path, "/")) {
            let rest = &inner[path.len() + 1..];
            match content {
                Some(_) => names.extend(rest.split_str("/").next().map(BString::from)),
                None => names.retain(|name| name != rest),
            }
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    pub fn index(&self) -> Result<Arc<Index>> {
        self.note(|scope| scope.index = true);
        let read = || {
            if self.replaces_blank_index() {
                Ok(Index::default())
            } else {
                Index::read(&self.location.index_path(), &self.objects)
            }
        };
        get_or_try(&self.index, || sparse::reveal_present(self, read()?).map(Arc::new)).cloned()
    }

    /// Spares reading the index again. The caller has seen that `index` is current.
    pub fn assume_index(&self, index: Arc<Index>) {
        let _ = self.index.set(index);
    }

    /// Scripts hand `read-tree` an empty file from `mktemp` as its index. To any other verb such a file is damaged.
    fn replaces_blank_index(&self) -> bool {
        let is_blank = |file: &crate::base::Bytes| file.path().metadata().is_ok_and(|meta| meta.len() == 0);
        self.location.private_index.as_ref().is_some_and(is_blank)
            && self.call.words.first().is_none_or(|verb| verb.0 == "read-tree")
    }

    /// The commits at which a shallow history ends.
    pub fn shallow(&self) -> Result<&HashSet<ObjectId>> {
        get_or_try(&self.shallow, || {
            let file = self.git_file("shallow")?.unwrap_or_default();
            file.lines().map(|line| ObjectId::from_hex(line).context(|| "the file 'shallow' is corrupt")).collect()
        })
    }

    /// Takes history to end at these commits from now on.
    pub(super) fn assume_shallow(&mut self, ends: HashSet<ObjectId>) {
        self.shallow = ends.into();
    }

    /// A commit as history has it: at the end of a shallow history, without parents.
    pub fn commit(&self, id: ObjectId) -> Result<Commit> {
        let mut commit = self.objects.commit(id)?;
        if self.shallow()?.contains(&id) {
            commit.parents.clear();
        }
        Ok(commit)
    }

    /// The tree of HEAD, which is empty on an unborn branch.
    pub fn head_tree(&self) -> Result<ObjectId> {
        self.tree_or_empty(self.head()?.id)
    }

    pub fn tree_or_empty(&self, commit: Option<ObjectId>) -> Result<ObjectId> {
        commit.map_or(Ok(self.objects.empty_tree()), |id| Ok(self.commit(id)?.tree))
    }

    /// Notes something that was read, for scoped binding.
    pub(super) fn note(&self, change: impl FnOnce(&mut Scope)) {
        change(&mut locked(&self.scope));
    }

    pub(super) fn scope(&self) -> Scope {
        locked(&self.scope).clone()
    }
}

impl Config {
    /// The settings that a call sees, in a repository or outside one.
    pub fn around(call: &Invocation) -> Result<Self> {
        Repo::discover(call)?.map_or_else(|| Self::load(call, None), |repo| Ok(repo.config))
    }
}

impl Location {
    pub fn git_path(&self, name: &[u8]) -> BString {
        let within = |name: &[u8], folder: &str| {
            name.strip_prefix(folder.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
        };
        let (logs, reference) = name.strip_prefix(b"logs/").map_or(("", name), |rest| ("logs/", rest));
        if let Some(rest) = reference.strip_prefix(b"main-worktree/") {
            return cat!(logs, rest);
        }
        if let Some((worktree, rest)) = reference.strip_prefix(b"worktrees/").and_then(|rest| rest.split_once_str("/"))
        {
            return cat!("worktrees/", worktree, "/", logs, rest);
        }
        let own = NOT_SHARED.iter().any(|folder| within(name, folder) || within(reference, folder));
        match self.linked_name() {
            Some(worktree) if own || !SHARED.iter().any(|folder| within(name, folder)) => {
                cat!("worktrees/", worktree, "/", name)
            }
            _ => name.into(),
        }
    }
}
