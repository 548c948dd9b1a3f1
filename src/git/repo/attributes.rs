//! `.gitattributes` and the files that stand above and below them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bstr::{BString, ByteSlice};
use gix_attributes::search::{MetadataCollection, Outcome};
use gix_attributes::{Search, State};
use gix_glob::pattern::Case;

use crate::base::Result;
use crate::base::bytes::as_path;
use crate::git::config::Config;
use crate::git::index::Index;
use crate::git::objects::{Objects, locked};
use crate::git::repo::Area;
use crate::git::{ObjectId, Repo};
use crate::sys::Folder;

pub const FILE: &str = ".gitattributes";

pub struct Attributes {
    /// The worktree's files come first, and the index's stand in for those that it lacks.
    worktree: Option<Folder>,
    staged: HashMap<BString, ObjectId>,
    drafted: HashMap<BString, Option<ObjectId>>,
    objects: Objects,
    case: Case,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    names: MetadataCollection,
    global: Search,
    info: Search,
    /// By folder: empty, or ending in a slash.
    folders: HashMap<BString, Search>,
}

fn is_file(path: &[u8]) -> bool {
    crate::sys::split_path(path).1 == FILE.as_bytes()
}

impl Attributes {
    /// The files of `worktree` come first, with the blob `top` in place of its top file, and then those of `index`.
    pub fn new(repo: &Repo, index: &Index, worktree: Option<&Folder>, top: Option<ObjectId>) -> Result<Self> {
        let staged =
            index.entries().iter().filter(|entry| entry.path.ends_with(FILE.as_bytes()) && is_file(&entry.path));
        let staged = staged.filter(|entry| matches!(entry.stage, 0 | 2) && entry.mode.is_regular());
        let drafted = repo.draft.files_below(&Area::Work, b"").filter(|(path, _)| worktree.is_some() && is_file(path));
        let this = Self {
            worktree: worktree.cloned(),
            staged: staged.map(|entry| (entry.path.0.clone(), entry.id)).collect(),
            drafted: drafted
                .map(|(path, new)| (path.clone(), new.filter(|new| new.mode.is_regular()).map(|new| new.id)))
                .chain(top.map(|id| (FILE.into(), Some(id))))
                .collect(),
            objects: repo.objects.clone(),
            case: repo.case()?,
            loaded: Mutex::default(),
        };
        let mut loaded = Loaded::default();
        loaded.global = Search::new_globals(None::<PathBuf>, &mut Vec::new(), &mut loaded.names)?;
        let system =
            (repo.call.var_flag("GIT_ATTR_NOSYSTEM")? != Some(true)).then(|| PathBuf::from("/etc/gitattributes"));
        let user = repo.config.path("core.attributesFile").or_else(|| Config::user_file(&repo.call, "attributes"));
        for path in system.into_iter().chain(user).map(|path| repo.location.top().join(path)) {
            let text = repo.call.read_file(&path).ok().flatten().unwrap_or_default();
            loaded.global.add_patterns_buffer(&text, path, None, &mut loaded.names, true)?;
        }
        // A later definition of a macro wins, so these two are read in order of precedence.
        this.load(&mut loaded, b"")?;
        let info = repo.location.common_dir.path().join("info/attributes");
        loaded.info.add_patterns_buffer(
            &Config::read_file(&info)?.unwrap_or_default(),
            info,
            None,
            &mut loaded.names,
            true,
        )?;
        Ok(Self { loaded: Mutex::new(loaded), ..this })
    }

    fn load(&self, loaded: &mut Loaded, folder: &[u8]) -> Result {
        if loaded.folders.contains_key(folder.as_bstr()) {
            return Ok(());
        }
        let path = cat!(folder, FILE);
        let mut text = match (self.drafted.get(&path), &self.worktree) {
            (Some(drafted), _) => drafted.map(|id| self.objects.blob(id)).transpose()?,
            (None, Some(worktree)) => worktree.read(&path).ok().flatten(),
            (None, None) => None,
        };
        if let Some(id) = self.staged.get(&path).filter(|_| text.is_none()) {
            text = Some(self.objects.blob(*id)?);
        }
        let mut search = Search::default();
        if let Some(text) = text {
            search.add_patterns_buffer(
                &text,
                as_path(&path).into(),
                Some(Path::new("")),
                &mut loaded.names,
                folder.is_empty(),
            )?;
        }
        loaded.folders.insert(folder.into(), search);
        Ok(())
    }

    /// Matches `path`, which ends in a slash if it is a folder, against every file that bears on it.
    pub fn fill(&self, path: &[u8], outcome: &mut Outcome) -> Result {
        let (path, is_folder) = path.strip_suffix(b"/").map_or((path, false), |folder| (folder, true));
        let folders: Vec<&[u8]> = path.rfind_iter("/").map(|slash| &path[..=slash]).chain([&b""[..]]).collect();
        let mut loaded = locked(&self.loaded);
        for folder in &folders {
            self.load(&mut loaded, folder)?;
        }
        outcome.initialize(&loaded.names);
        let by_folder = folders.iter().filter_map(|folder| loaded.folders.get(folder.as_bstr()));
        for search in std::iter::once(&loaded.info).chain(by_folder).chain([&loaded.global]) {
            if search.num_pattern_lists() > 0 && !outcome.is_done() {
                search.pattern_matching_relative_path(path.as_bstr(), self.case, Some(is_folder), outcome);
            }
        }
        Ok(())
    }

    /// Each attribute of `path` that isn't unspecified, in the order of first mention.
    pub fn all(&self, path: &[u8]) -> Result<Vec<(String, State)>> {
        let mut outcome = Outcome::default();
        self.fill(path, &mut outcome)?;
        let found =
            outcome.iter().map(|found| (found.assignment.name.as_str().to_owned(), found.assignment.state.to_owned()));
        Ok(found.filter(|(_, state)| *state != State::Unspecified).collect())
    }

    pub fn get(&self, path: &[u8], name: &str) -> Result<State> {
        Ok(self.all(path)?.into_iter().find(|(found, _)| found == name).map_or(State::Unspecified, |(_, state)| state))
    }
}
