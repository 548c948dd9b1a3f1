//! Reads config files and follows their includes.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use gix_glob::wildmatch;

use super::{Config, Entry, Scope, parse, split_key};
use crate::base::bytes::{as_path, of_path};
use crate::base::{Context, Result};
use crate::git::Invocation;
use crate::model::Location;
use crate::sys;

const MAX_INCLUDE_DEPTH: usize = 10;
/// A few files that each include the next many times over would otherwise be read billions of times.
const MAX_FILES: usize = 1000;

/// The user's files, in the order that they are read.
pub fn global_files(call: &Invocation) -> Vec<PathBuf> {
    if let Some(file) = call.var("GIT_CONFIG_GLOBAL") {
        return Vec::from_iter((!file.is_empty()).then(|| call.path(file)));
    }
    let home = call.filled("HOME").map(|home| as_path(home).join(".gitconfig"));
    Config::user_file(call, "config").into_iter().chain(home).collect()
}

pub fn system_file(call: &Invocation) -> PathBuf {
    call.var("GIT_CONFIG_SYSTEM").map_or("/etc/gitconfig".into(), |file| call.path(file))
}

/// What to read settings from.
pub enum Source {
    Everywhere,
    File(Scope, PathBuf),
    /// A blob or standard input, with a name for messages.
    Text(BString, Vec<u8>),
}

struct Loader<'a> {
    call: &'a Invocation,
    config: Config,
    location: Option<&'a Location>,
    /// Known on a second pass, which only `hasconfig:` conditions call for.
    urls: Vec<BString>,
    wants_urls: bool,
    includes: bool,
}

impl Config {
    /// Every scope. Without a repository, the user's and the command's.
    pub fn load(call: &Invocation, location: Option<&Location>) -> Result<Self> {
        Self::load_from(call, location, &Source::Everywhere, true)
    }

    /// As `git config` reads: perhaps one file only, and perhaps without following includes.
    pub fn load_from(call: &Invocation, location: Option<&Location>, source: &Source, includes: bool) -> Result<Self> {
        let mut loader =
            Loader { call, config: Self::default(), location, urls: Vec::new(), wants_urls: false, includes };
        loader.run(source)?;
        if loader.wants_urls {
            let urls =
                loader.config.entries.iter().filter(|entry| entry.parts().0 == "remote" && entry.parts().2 == "url");
            loader.urls = urls.map(|entry| entry.text().to_owned()).collect();
            loader.run(source)?;
        }
        Ok(loader.config)
    }

    /// A file in the user's `git` folder, such as `ignore`.
    pub fn user_file(call: &Invocation, name: &str) -> Option<PathBuf> {
        let xdg = call.filled("XDG_CONFIG_HOME").map(|folder| as_path(folder).to_owned());
        Some(xdg.or_else(|| Some(as_path(call.filled("HOME")?).join(".config")))?.join("git").join(name))
    }

    /// Reads with this process's own rights, so a path that the caller chose goes through
    /// [`Invocation::read_file`]. Only a regular file counts: a pipe or device could stall us.
    pub fn read_file(path: &Path) -> Result<Option<Vec<u8>>> {
        let read = || -> io::Result<Option<Vec<u8>>> {
            use std::os::unix::fs::OpenOptionsExt;
            let mut file = std::fs::OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
            let mut bytes = Vec::new();
            file.metadata()?.is_file().then(|| file.read_to_end(&mut bytes).map(|_| bytes)).transpose()
        };
        match read() {
            Err(error) if sys::is_absent(&error) => Ok(None),
            result => result.context(|| format!("cannot read '{}'", path.display())),
        }
    }
}

/// The Git folder's path as the caller's shell has it, links unresolved. Git knows it only at the worktree's top.
fn typed_git_dir(call: &Invocation, location: &Location) -> Option<PathBuf> {
    let is = |path: &Path, real: &Path| path.canonicalize().is_ok_and(|path| path == real);
    let here = call.filled("PWD").map(|path| as_path(path)).filter(|path| is(path, call.cwd.path()));
    let typed =
        here.unwrap_or(call.cwd.path()).join(call.var("GIT_DIR").map_or(Path::new(".git"), |path| as_path(path)));
    is(&typed, location.git_dir.path()).then_some(typed)
}

impl Loader<'_> {
    fn run(&mut self, source: &Source) -> Result {
        let call = self.call;
        self.config = Config { home: call.filled("HOME").map(|home| as_path(home).to_owned()), ..Config::default() };
        match source {
            Source::Everywhere => self.every_scope(call),
            Source::File(scope, path) => self.file(*scope, path, 0),
            Source::Text(name, text) => parse(text, as_path(name))?
                .into_iter()
                .try_for_each(|(key, value)| self.entry(Entry { key, value, scope: Scope::Command, file: None }, 0)),
        }
    }

    fn every_scope(&mut self, call: &Invocation) -> Result {
        let mut user_files = Vec::new();
        if call.var_flag("GIT_CONFIG_NOSYSTEM")? != Some(true) {
            user_files.push((Scope::System, system_file(call)));
        }
        user_files.extend(global_files(call).into_iter().map(|file| (Scope::Global, file)));
        for (scope, file) in user_files {
            if call.may_read(&file) {
                self.file(scope, &file, 0)?;
            }
        }
        if let Some(location) = self.location {
            self.file(Scope::Local, &location.common_dir.path().join("config"), 0)?;
            if self.config.bool_or("extensions.worktreeConfig", false)? {
                self.file(Scope::Worktree, &location.git_dir.path().join("config.worktree"), 0)?;
            }
        }
        for (key, value) in &call.settings {
            let value = value.as_ref().map(|value| value.0.clone());
            self.entry(Entry { key: key.0.clone(), value, scope: Scope::Command, file: None }, 0)?;
        }
        Ok(())
    }

    fn file(&mut self, scope: Scope, path: &Path, depth: usize) -> Result {
        if depth > MAX_INCLUDE_DEPTH {
            return Err(fatal!("config includes nest too deep at '{}'", path.display()).hint("look for a cycle"));
        }
        if self.config.files.len() >= MAX_FILES {
            return Err(fatal!("the config includes more than {MAX_FILES} files")
                .hint("look for one that is included over and over"));
        }
        self.config.files.push((scope, path.to_owned()));
        let read = if scope.is_repository() { Invocation::read_repository_file } else { Invocation::read_file };
        let Some(bytes) = read(self.call, path)? else { return Ok(()) };
        let file: Arc<Path> = path.into();
        for (key, value) in parse(&bytes, path)? {
            self.entry(Entry { key, value, scope, file: Some(file.clone()) }, depth)?;
        }
        Ok(())
    }

    fn entry(&mut self, entry: Entry, depth: usize) -> Result {
        let beside = entry.file.as_deref().and_then(Path::parent).unwrap_or(Path::new("/"));
        let includes = match split_key(&entry.key) {
            (section, None, name) => section == "include" && name == "path",
            (section, Some(condition), name) => {
                section == "includeif" && name == "path" && self.holds(condition, beside)
            }
        };
        let included =
            (includes && self.includes).then(|| (entry.scope, beside.join(self.config.expand(entry.text()))));
        self.config.places.entry(entry.key.clone()).or_default().push(self.config.entries.len());
        self.config.entries.push(entry);
        included.map_or(Ok(()), |(scope, path)| self.file(scope, &path, depth + 1))
    }

    fn holds(&mut self, condition: &[u8], beside: &Path) -> bool {
        let (Some((test, pattern)), Some(location)) = (condition.split_once_str(":"), self.location) else {
            return false;
        };
        let matches = |pattern: &[u8], text: &[u8], extra| {
            let pattern = cat!(pattern, if pattern.ends_with(b"/") { "**" } else { "" });
            wildmatch(pattern.as_bstr(), text.as_bstr(), wildmatch::Mode::NO_MATCH_SLASH_LITERAL | extra)
        };
        let exact = wildmatch::Mode::empty();
        match test {
            b"gitdir" | b"gitdir/i" => {
                let real = |folder: &Path| folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
                let pattern = match (pattern, &self.config.home) {
                    ([b'.', b'/', rest @ ..], _) => cat!(of_path(&real(beside)), "/", rest),
                    ([b'~', b'/', rest @ ..], Some(home)) => cat!(of_path(&real(home)), "/", rest),
                    ([b'/', ..], _) => pattern.into(),
                    _ => cat!("**/", pattern),
                };
                let case = if test == b"gitdir" { exact } else { wildmatch::Mode::IGNORE_CASE };
                matches(&pattern, &location.git_dir, case)
                    || typed_git_dir(self.call, location).is_some_and(|path| matches(&pattern, of_path(&path), case))
            }
            b"onbranch" => {
                let head = Config::read_file(&location.git_dir.path().join("HEAD")).ok().flatten().unwrap_or_default();
                let mut name = head.trim_ascii().strip_prefix(b"ref: ").map(bstr::BString::from);
                if location.has_ref_tables() {
                    name = location.head_branch_in_tables();
                }
                name.as_ref()
                    .and_then(|name| name.strip_prefix(b"refs/heads/"))
                    .is_some_and(|branch| matches(pattern, branch, exact))
            }
            b"hasconfig" => {
                self.wants_urls = true;
                pattern
                    .strip_prefix(b"remote.*.url:")
                    .is_some_and(|pattern| self.urls.iter().any(|url| matches(pattern, url, exact)))
            }
            _ => false,
        }
    }
}
