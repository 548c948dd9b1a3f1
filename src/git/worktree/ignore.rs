//! Ignore rules.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bstr::{BString, ByteSlice};
use gix_glob::pattern::Case;
use gix_ignore::Search;
use gix_ignore::search::{Ignore, Match};

use crate::base::Result;
use crate::base::bytes::as_path;
use crate::git::Repo;
use crate::git::config::Config;
use crate::git::objects::locked;
use crate::sys::{Folder, split_path};

const FILE: &str = ".gitignore";
const SYNTAX: Ignore = Ignore { support_precious: false };

pub struct Ignores {
    /// Patterns from the command line, which outrank every file.
    first: Search,
    /// The name of the file that each folder may have.
    pub per_folder: Option<BString>,
    last: Search,
    case: Case,
    worktree: Folder,
    /// The index's version of each ignore file that is marked skip-worktree. It counts where the file is absent.
    skipped: HashMap<BString, Vec<u8>>,
    known: Mutex<HashMap<BString, Level>>,
}

/// The rules of one folder and those above it.
#[derive(Clone, Default)]
pub struct Level(Option<Arc<(Search, Level)>>);

/// The pattern that decides a path.
pub struct Rule {
    pub pattern: gix_glob::Pattern,
    pub source: Option<PathBuf>,
    pub line: usize,
}

impl Ignores {
    /// Ignores nothing.
    pub fn none(repo: &Repo) -> Result<Self> {
        let (case, worktree) = (repo.case()?, repo.worktree()?.clone());
        Ok(Self {
            first: Search::default(),
            per_folder: None,
            last: Search::default(),
            case,
            worktree,
            skipped: HashMap::new(),
            known: Mutex::default(),
        })
    }

    /// `.gitignore`, `info/exclude` and the user's own file.
    pub fn standard(repo: &Repo) -> Result<Self> {
        let mut ignores = Self { per_folder: Some(FILE.into()), ..Self::none(repo)? };
        for entry in repo.index()?.entries().iter().filter(|entry| entry.flags.skip_worktree) {
            if entry.mode.is_regular() && split_path(&entry.path).1 == FILE.as_bytes() {
                ignores.skipped.insert(entry.path.0.clone(), repo.objects.blob(entry.id)?);
            }
        }
        let user = repo.config.path("core.excludesFile").or_else(|| Config::user_file(&repo.call, "ignore"));
        if let Some(path) = user {
            ignores.add_file(
                &repo.call.read_file(&repo.location.top().join(&path)).ok().flatten().unwrap_or_default(),
                &path,
            )?;
        }
        let info = repo.location.common_dir.path().join("info/exclude");
        let shown = info.strip_prefix(repo.location.top()).unwrap_or(&info);
        ignores.add_file(&Config::read_file(&info)?.unwrap_or_default(), shown)?;
        Ok(ignores)
    }

    /// Rules that rank below each folder's, and above those added before.
    pub fn add_file(&mut self, text: &[u8], source: &Path) -> Result {
        Ok(self.last.add_patterns_buffer(text, source, None, SYNTAX)?)
    }

    pub fn add_pattern(&mut self, pattern: &[u8]) {
        self.first.patterns.extend(Search::from_overrides([as_path(pattern)], SYNTAX).patterns);
    }

    /// Whether the index may have rules for a folder that has no ignore file.
    pub(super) fn has_skipped(&self) -> bool {
        !self.skipped.is_empty()
    }

    /// The level for `folder` (empty, or ending in a slash), given its handle and its parent's level.
    pub(super) fn enter(&self, above: &Level, folder: &[u8], handle: Option<&Folder>) -> Result<Level> {
        let Some(name) = &self.per_folder else { return Ok(above.clone()) };
        let on_disk = handle.and_then(|handle| handle.read(name).ok().flatten());
        let Some(text) = on_disk.as_ref().or_else(|| self.skipped.get(&cat!(folder, name))) else {
            return Ok(above.clone());
        };
        let mut search = Search::default();
        search.add_patterns_buffer(text, as_path(&cat!(folder, name)), Some(Path::new("")), SYNTAX)?;
        Ok(Level(Some(Arc::new((search, above.clone())))))
    }

    pub(super) fn decide<'a>(&'a self, level: &'a Level, path: &[u8], is_folder: bool) -> Option<Match<'a>> {
        let levels =
            std::iter::successors(level.0.as_deref(), |(_, above)| above.0.as_deref()).map(|(search, _)| search);
        let mut searches = std::iter::once(&self.first).chain(levels).chain([&self.last]);
        searches.find_map(|search| search.pattern_matching_relative_path(path.as_bstr(), Some(is_folder), self.case))
    }

    fn level(&self, folder: &[u8]) -> Result<Level> {
        if let Some(level) = locked(&self.known).get(folder.as_bstr()) {
            return Ok(level.clone());
        }
        let above = if folder.is_empty() { Level::default() } else { self.level(split_path(folder).0)? };
        let start = cat!(folder, if folder.is_empty() { "" } else { "/" });
        let level = self.enter(&above, &start, self.worktree.folder(folder)?.as_ref())?;
        locked(&self.known).insert(folder.into(), level.clone());
        Ok(level)
    }

    /// The rule that ignores a folder above `path`, or else the one that decides `path`. It may be negative.
    pub fn rule(&self, path: &[u8], is_folder: bool) -> Result<Option<Rule>> {
        for end in path.find_iter("/").chain([path.len()]) {
            let level = self.level(split_path(&path[..end]).0)?;
            let found = self.decide(&level, &path[..end], is_folder || end < path.len());
            if let Some(found) = found.filter(|found| end == path.len() || !found.pattern.is_negative()) {
                return Ok(Some(Rule {
                    pattern: found.pattern.clone(),
                    source: found.source.map(Into::into),
                    line: found.sequence_number,
                }));
            }
        }
        Ok(None)
    }

    pub fn is_ignored(&self, path: &[u8], is_folder: bool) -> Result<bool> {
        Ok(self.rule(path, is_folder)?.is_some_and(|rule| !rule.pattern.is_negative()))
    }
}
