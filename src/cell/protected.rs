//! Finds every place that a cell could write and that Git, an agent or ztac itself would run or obey.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bstr::{BStr, ByteSlice};

use super::folders::children;
use super::placeholders::Placeholders;
use crate::base::bytes::as_path;
use crate::base::{Bytes, Result};
use crate::git::config::{self, Config, credentials};
use crate::git::fence::{Bounds, lies_in};
use crate::git::repo::{Location, real_path};
use crate::git::{Mode, Repo, programs, worktrees};
use crate::policy::REPOSITORY_FILE;
use crate::sys::route::Route;

const MAX_NESTING: usize = 16;

#[derive(Default)]
pub struct ProtectedPaths {
    /// The repository, then its submodules and the linked worktrees inside it.
    pub repositories: Vec<Repo>,
    /// Their Git folders, and the folders that they borrow objects from.
    pub git_folders: BTreeSet<PathBuf>,
    pub protected: BTreeSet<PathBuf>,
    pinned: BTreeSet<PathBuf>,
    /// The folders of submodules that have no repository. [`Self::bounds`] protects them.
    vacant: BTreeSet<PathBuf>,
    /// What would be protected if it existed.
    reserved: BTreeSet<PathBuf>,
    writable: Vec<PathBuf>,
    configs: BTreeSet<PathBuf>,
    /// Folders that must exist, since only what exists can be made read-only.
    needed: BTreeSet<PathBuf>,
    /// Folders within protected ones that nothing obeys.
    open: BTreeSet<PathBuf>,
    /// Protected paths that no Git command may change either.
    fixed: BTreeSet<PathBuf>,
}

/// The words of a command line that could be files' names.
pub fn command_words(command: &[u8]) -> impl Iterator<Item = &[u8]> {
    command.split(|byte| b" \t\n!\"';&|()=".contains(byte))
}

/// The config files of a Git folder, of its worktrees, and of the submodules that it holds.
fn configs_below(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let (mut found, mut inner) = (Vec::new(), vec![folder.to_owned()]);
    if folder.join("HEAD").is_file() {
        found.extend(["config", "config.worktree"].map(|name| folder.join(name)));
        inner = vec![folder.join("worktrees"), folder.join("modules")];
    }
    let inner = inner.iter().flat_map(|folder| children(folder)).filter(|child| child.is_dir() && depth < MAX_NESTING);
    found.extend(inner.flat_map(|child| configs_below(&child, depth + 1)));
    found
}

impl ProtectedPaths {
    /// All but the agents' settings. Only reads. `writable` begins with the worktree.
    pub fn for_git(repo: &Repo, writable: &[PathBuf]) -> Result<Self> {
        let mut guard = Self { writable: writable.to_vec(), ..Self::default() };
        guard.repository(Repo::open(&repo.call, repo.location.clone())?, 0)?;
        for worktree in worktrees::list(repo)?.into_iter().filter(|worktree| !worktree.current && !worktree.bare) {
            let top = real_path(worktree.path.path());
            let found = Location::at_git_dir(&top.join(".git")).ok().flatten().filter(|_| guard.is_writable(&top));
            if let Some(found) = found.filter(|found| found.common_dir == repo.location.common_dir) {
                guard.repository(
                    Repo::open(&repo.call, Location { work_dir: Some(Bytes::of_path(&top)), ..found })?,
                    0,
                )?;
            }
        }
        Ok(guard)
    }

    fn is_writable(&self, real: &Path) -> bool {
        self.writable.iter().any(|root| real.starts_with(root))
    }

    fn is_in_git_folder(&self, real: &Path) -> bool {
        self.git_folders.iter().any(|folder| real.starts_with(folder))
    }

    /// Keeps `path` leading where it does now, and says where that is.
    pub fn pin(&mut self, path: &Path) -> PathBuf {
        let route = Route::of(path);
        let movable = |step: &PathBuf| step.parent().is_some_and(|parent| self.is_writable(parent));
        let steps: Vec<PathBuf> = route.steps.into_iter().filter(movable).collect();
        self.pinned.extend(steps);
        route.real
    }

    pub fn protect(&mut self, path: &Path) -> PathBuf {
        let real = self.pin(path);
        if self.is_writable(&real) {
            self.protected.insert(real.clone());
        }
        real
    }

    /// As [`Self::protect`], for what the gateway itself relies on.
    pub fn fix(&mut self, path: &Path) {
        let real = self.protect(path);
        if self.is_writable(&real) {
            self.fixed.insert(real);
        }
    }

    /// Lets the cell write in a folder that lies in a protected one. With `make`, it need not exist yet.
    pub fn reopen(&mut self, path: &Path, make: bool) {
        if self.is_writable(path) && real_path(path) == path && (path.is_dir() || (make && !path.exists())) {
            self.needed.insert(path.to_owned());
            self.open.insert(path.to_owned());
        }
    }

    /// Whether `path` is protected, or lies in a protected folder and not in an open one within that.
    pub fn covers(&self, path: &Path) -> bool {
        let mut closed = path.ancestors().take_while(|above| *above == path || !self.open.contains(*above));
        closed.any(|above| self.protected.contains(above))
    }

    /// Each place that Git or an agent would obey, apart from the Git folders and the files that lead to them.
    pub fn obeyed(&self) -> impl Iterator<Item = &PathBuf> {
        self.protected
            .iter()
            .chain(&self.reserved)
            .filter(|path| !path.ends_with(".git") && !self.is_in_git_folder(path))
    }

    /// As [`Self::protect`], for what need not exist. What holds a whole writable place is left alone.
    pub fn reserve(&mut self, path: &Path) {
        let real = self.pin(path);
        if self.writable.iter().any(|root| root.starts_with(&real) && root.is_dir()) {
            return;
        }
        match real.ancestors().take_while(|above| above.symlink_metadata().is_err()).last() {
            Some(missing) if self.is_writable(missing) => self.reserved.insert(missing.to_owned()),
            _ => self.is_writable(&real) && self.protected.insert(real),
        };
    }

    fn repository(&mut self, repo: Repo, depth: usize) -> Result {
        let (top, common) = (repo.location.top().to_owned(), repo.location.common_dir.path().to_owned());
        if depth > MAX_NESTING {
            return Err(fatal!("submodules nest more than {MAX_NESTING} deep at '{}'", top.display()));
        }
        self.protect(&top.join(".git"));
        self.protect(&top.join(REPOSITORY_FILE));
        self.git_folder(&common);
        let objects = repo.location.objects_path();
        if !objects.starts_with(&common) {
            self.git_folder(&common.join("objects"));
        }
        self.borrowed(&objects)?;
        self.hooks(&common.join("hooks"));
        let users = repo.config.files.iter().map(|(_, file)| file.clone());
        let mut seen = BTreeSet::new();
        for file in configs_below(&common, 0).into_iter().chain(users).filter(|file| file.is_file()) {
            self.config(&repo, &file, &mut seen)?;
        }
        let (index, mut nested) = (repo.index()?, Vec::new());
        for entry in index.paths().map(|stages| &stages[0]).filter(|entry| entry.mode == Mode::Submodule) {
            match repo.nested(&entry.path)? {
                Some(submodule) => nested.push(submodule),
                // `git status` would enter a repository that was planted here.
                None => self.vacancy(&top.join(entry.path.path())),
            }
        }
        self.repositories.push(repo);
        nested.into_iter().try_for_each(|submodule| self.repository(submodule, depth + 1))
    }

    fn git_folder(&mut self, path: &Path) -> bool {
        let real = self.pin(path);
        self.protected.insert(real.clone());
        self.git_folders.insert(real)
    }

    fn borrowed(&mut self, objects: &Path) -> Result {
        let list = Config::read_file(&objects.join("info/alternates"))?.unwrap_or_default();
        for line in list.lines().filter(|line| !line.is_empty() && !line.starts_with(b"#")) {
            let lender = objects.join(as_path(line));
            if lender.is_dir() && self.git_folder(&lender) {
                let large = lender.with_file_name("lfs").join("objects");
                if large.is_dir() {
                    self.git_folder(&large);
                }
                self.borrowed(&lender)?;
            }
        }
        Ok(())
    }

    pub fn protect_folder(&mut self, path: &Path) {
        let real = self.protect(path);
        if self.is_writable(&real) && !self.is_in_git_folder(&real) {
            self.needed.insert(real);
        }
    }

    fn vacancy(&mut self, path: &Path) {
        let real = self.pin(path);
        if self.is_writable(&real) && !self.is_in_git_folder(&real) {
            self.needed.insert(real.clone());
            self.vacant.insert(real);
        }
    }

    fn hooks(&mut self, folder: &Path) {
        // Husky's stubs are in `_`, and run the scripts beside it.
        let whole = folder.parent().filter(|_| folder.ends_with("_")).unwrap_or(folder);
        self.protect_folder(whole);
        self.protect_folder(folder);
        for link in children(folder).filter(|hook| hook.is_symlink()) {
            self.protect(&link);
        }
    }

    /// Follows every include, since a condition that is false now can become true.
    fn config(&mut self, repo: &Repo, file: &Path, seen: &mut BTreeSet<PathBuf>) -> Result {
        let real = self.protect(file);
        if self.is_writable(&real) || self.is_in_git_folder(&real) {
            self.configs.insert(real.clone());
        }
        let Some(text) = Config::read_file(&real).ok().flatten().filter(|_| seen.insert(real)) else { return Ok(()) };
        let top = repo.location.top();
        for (key, value) in config::parse(&text, file)? {
            let Some(value) = value.filter(|value| programs::setting(&key, value.as_bstr()).is_some()) else {
                continue;
            };
            if key.starts_with(b"include") {
                self.config(repo, &file.parent().unwrap_or(top).join(repo.config.expand(&value)), seen)?;
            } else if key == "core.hookspath" {
                self.hooks(&top.join(repo.config.expand(&value)));
            } else {
                self.scripts(repo, value.as_bstr());
            }
        }
        Ok(())
    }

    /// Protects each file that a command line names.
    fn scripts(&mut self, repo: &Repo, command: &BStr) {
        for word in command_words(command) {
            let path = repo.location.top().join(repo.config.expand(word));
            if path.is_file() {
                self.protect(&path);
            }
        }
    }

    /// Refuses what can't be guarded. Gives the config files that the cell can read.
    pub fn check(&self) -> Result<Vec<Bytes>> {
        if let Some(root) = self.writable.iter().find(|root| self.needed.contains(*root)) {
            return Err(fatal!(
                "Git runs hooks from '{}' itself, which the cell must be able to write",
                root.display()
            )
            .hint("move the hooks to a folder of their own, or use `ztac run --isolated`"));
        }
        for file in &self.configs {
            let shown = file.display();
            match Config::read_file(file)? {
                Some(text) => check_config(&text, file)?,
                None if self.is_in_git_folder(file) => {}
                None => {
                    return Err(fatal!(
                        "Git's config includes '{shown}', which doesn't exist, so a cell could write it"
                    )
                    .hint(format!("make it, even empty (touch '{shown}'), or remove the include")));
                }
            }
        }
        Ok(self.configs.iter().map(|file| Bytes::of_path(file)).collect())
    }

    /// Makes the folders that are to be protected and are missing. Git doesn't see an empty folder.
    pub fn make_folders(&self, placeholders: &Placeholders) -> Result {
        for folder in &self.needed {
            let missing: Vec<&Path> =
                folder.ancestors().take_while(|above| above.symlink_metadata().is_err()).collect();
            missing.into_iter().rev().try_for_each(|folder| placeholders.make(folder))?;
        }
        Ok(())
    }

    pub fn bounds(&mut self, hidden: &[PathBuf]) -> Bounds {
        let mut hidden: Vec<PathBuf> = hidden.iter().map(|path| self.pin(path)).collect();
        hidden.sort();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        // A clone into a folder of hooks, say, would put programs there.
        let others: Vec<Bytes> =
            self.protected.iter().chain(&self.reserved).chain(&hidden).map(|path| Bytes::of_path(path)).collect();
        let is_free = |folder: &Bytes| {
            !lies_in(&others, folder.path())
                && !others.iter().any(|other| lies_in(std::slice::from_ref(folder), other.path()))
        };
        let vacant = self.vacant.iter().map(|folder| Bytes::of_path(folder)).filter(is_free).collect();
        let fixed =
            self.fixed.iter().chain(&self.git_folders).chain(&self.vacant).map(|path| Bytes::of_path(path)).collect();
        self.protected.append(&mut self.vacant);
        let is_inner =
            |path: &Path| path.parent().is_some_and(|above| self.covers(above) && !self.open.contains(above));
        let outermost = |paths: &BTreeSet<PathBuf>| {
            paths.iter().filter(|path| !is_inner(path)).map(|path| Bytes::of_path(path)).collect()
        };
        Bounds {
            hidden: hidden.iter().map(|path| Bytes::of_path(path)).collect(),
            vacant,
            fixed,
            open: self.open.iter().map(|path| Bytes::of_path(path)).collect(),
            protected: outermost(&self.protected),
            pinned: outermost(&(&self.pinned - &self.protected)),
            reserved: outermost(&(&self.reserved - &self.protected)),
        }
    }
}

/// A mount over a config file is gone once Git rewrites it by rename, so a credential in one can't be hidden.
pub fn check_config(text: &[u8], file: &Path) -> Result {
    let Some(key) = credentials::find(text, file)? else { return Ok(()) };
    Err(fatal!("'{}' holds a credential ({key}), which a cell could read", file.display()).hint(
        "move it to a credential helper or to your global config; for a remote: git remote set-url NAME URL\n\
         or use `ztac run --isolated`, whose repository has a config of its own",
    ))
}
