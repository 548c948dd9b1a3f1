//! Names on a file system that takes several spellings for one, as macOS's does with case and with Unicode form.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::OnceLock;

use bstr::BString;
use gix_glob::pattern::Case;

use crate::base::Result;
use crate::base::bytes::folders;
use crate::git::index::Index;
use crate::git::{Mode, Repo};
use crate::sys::FileKind;

pub type Name<'a> = (Cow<'a, [u8]>, FileKind);

/// The sorted `names` of `folder`, each as [`Repo::composed`] has it, and still sorted.
pub(super) fn composed_names<'a>(
    repo: &Repo,
    folder: &[u8],
    names: impl Iterator<Item = (&'a [u8], FileKind)>,
) -> Result<Vec<Name<'a>>> {
    let mut names: Vec<Name<'a>> = names.map(|(name, kind)| (name.into(), kind)).collect();
    let mut has_changed = false;
    for (name, _) in names.iter_mut().filter(|(name, _)| !name.is_ascii()) {
        if let Cow::Owned(path) = repo.composed(&cat!(folder, name))? {
            *name = crate::sys::split_path(&path).1.to_vec().into();
            has_changed = true;
        }
    }
    if has_changed {
        names.sort_by(|one, other| one.0.cmp(&other.0));
    }
    Ok(names)
}

/// Finds an index's paths as `core.ignoreCase` has Git find them, which is with ASCII letters in either case.
pub struct Spellings<'a> {
    index: &'a Index,
    case: Case,
    /// Each path, and each folder with its slash, by its lower case. It is made when an exact lookup first fails.
    folded: OnceLock<HashMap<Vec<u8>, &'a [u8]>>,
}

impl<'a> Spellings<'a> {
    pub fn of(repo: &Repo, index: &'a Index) -> Result<Self> {
        Ok(Self { index, case: repo.case()?, folded: OnceLock::new() })
    }

    /// The index's spelling of a path, or of a folder with its slash, where case doesn't count.
    pub fn folded(&self, path: &[u8]) -> Option<&'a [u8]> {
        if self.case == Case::Sensitive {
            return None;
        }
        let all = self.folded.get_or_init(|| {
            let (mut all, mut previous) = (HashMap::new(), &b""[..]);
            for entry in self.index.entries() {
                let new_folders = folders(&entry.path).filter(|folder| !previous.starts_with(folder));
                for path in new_folders.chain([entry.path.as_slice()]) {
                    all.entry(path.to_ascii_lowercase()).or_insert(path);
                }
                previous = entry.path.as_slice();
            }
            all
        });
        all.get(&path.to_ascii_lowercase()).copied()
    }

    /// `folder` ends in a slash.
    pub fn holds_tracked(&self, folder: &[u8]) -> bool {
        !self.index.starting_with(folder).is_empty() || self.folded(folder).is_some()
    }

    /// Whether the index has a submodule by this name in another case.
    pub(super) fn is_submodule(&self, path: &[u8]) -> bool {
        if self.case == Case::Sensitive || self.index.has_below(path) {
            return false;
        }
        self.folded(path).and_then(|known| self.index.get(known)).is_some_and(|entry| entry.mode == Mode::Submodule)
    }

    /// The path under which a new file is staged: in the folders that the index has already.
    pub fn for_new(&self, path: &[u8]) -> BString {
        let known = folders(path).filter_map(|folder| self.folded(folder)).last().unwrap_or_default();
        cat!(known, path[known.len()..])
    }
}
