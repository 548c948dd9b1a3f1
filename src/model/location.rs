//! Where a repository is.

use std::path::{Path, PathBuf};

use bstr::{BStr, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::base::Bytes;

/// Absolute paths with no links in them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub git_dir: Bytes,
    /// What linked worktrees share. For the main worktree, the same as `git_dir`.
    pub common_dir: Bytes,
    pub work_dir: Option<Bytes>,
    /// From `GIT_INDEX_FILE`, unless that names the usual index.
    pub private_index: Option<Bytes>,
}

impl Location {
    pub fn new(git_dir: &Path, work_dir: Option<&Path>) -> Self {
        let git_dir = Bytes::of_path(git_dir);
        Self { common_dir: git_dir.clone(), git_dir, work_dir: work_dir.map(Bytes::of_path), private_index: None }
    }

    /// The worktree, or for a bare repository its Git folder.
    pub fn top(&self) -> &Path {
        self.work_dir.as_ref().unwrap_or(&self.git_dir).path()
    }

    /// The folder of objects. Google's `repo` makes it a link to a shared one, which is followed only if it leads to
    /// what is already such a folder, so that a link can't aim a write or a cell's view anywhere else.
    pub fn objects_path(&self) -> PathBuf {
        let path = self.common_dir.path().join("objects");
        let is_store =
            |real: &PathBuf| real.ends_with("objects") && ["info", "pack"].iter().all(|name| real.join(name).is_dir());
        path.canonicalize().ok().filter(is_store).unwrap_or(path)
    }

    pub fn index_path(&self) -> PathBuf {
        self.private_index.as_ref().map_or_else(|| self.git_dir.path().join("index"), |file| file.path().to_owned())
    }

    /// The name of this linked worktree.
    pub fn linked_name(&self) -> Option<&BStr> {
        (self.git_dir != self.common_dir).then(|| crate::sys::split_path(&self.git_dir).1.as_bstr())
    }
}

/// Resolves links and `..` in a path whose end may not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    // The loop gives the same, with a number of calls that is the square of the depth.
    if path.is_absolute()
        && let Ok(real) = path.canonicalize()
    {
        return real;
    }
    let mut real = PathBuf::new();
    for component in path.components() {
        if component == std::path::Component::ParentDir {
            real.pop();
        } else {
            real.push(component);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}
