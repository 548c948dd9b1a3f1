//! What a worker may read. It only looks at names.
//!
//! The kernel can allow a folder, but can't take a file out of one. So a folder with a secret in it is allowed name by
//! name, and a worker is replaced when those names change.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::Bytes;

#[derive(PartialEq)]
pub struct Rights {
    /// Whose input it sees. Two cells never share a worker.
    cell: String,
    secrets: Vec<PathBuf>,
    /// Each with its inode, since that is what the kernel allows.
    read: BTreeSet<(PathBuf, u64)>,
    list: BTreeSet<PathBuf>,
    /// The job is the operator's own, and has to be done even where no process can be confined. No cell runs there.
    pub(super) is_operators: bool,
}

impl Rights {
    /// Rights to read nothing yet, and never one of `secrets` by way of a folder above it.
    pub fn new(cell: &str, secrets: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut all = Vec::new();
        for secret in secrets {
            all.extend(secret.canonicalize().ok().filter(|real| *real != secret));
            all.push(secret);
        }
        Self { cell: cell.into(), secrets: all, read: BTreeSet::new(), list: BTreeSet::new(), is_operators: false }
    }

    /// As [`Self::new`], for a job that no cell has asked for. The operator's settings may name `/dev/null` as a file.
    pub fn for_operator(secrets: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { is_operators: true, read: [("/dev/null".into(), 0)].into(), ..Self::new("", secrets) }
    }

    /// As [`Self::allow`], for a path that a setting or a plan names: one that lies in a secret folder is passed over.
    pub fn allow_unless_secret(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if !self.secrets.iter().any(|secret| real.starts_with(secret)) {
            self.allow_real(real);
        }
    }

    /// Allows every file but the secrets, and but those through which the kernel shows devices and other processes.
    pub fn allow_all_files(&mut self) {
        self.secrets.extend(["/proc", "/sys", "/dev"].map(PathBuf::from));
        self.allow(Path::new("/"));
    }

    /// Allows the names in a folder and below it, and no file's content.
    pub fn allow_names(&mut self, folder: &Path) {
        self.list.extend(folder.canonicalize());
    }

    /// Allows a file, or a folder and all in it but the secrets. One that doesn't exist is passed over.
    pub fn allow(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize() {
            self.allow_real(real);
        }
    }

    fn allow_real(&mut self, path: PathBuf) {
        // A link needs no right of its own, and must not give one to what it leads to.
        let Some(meta) = path.symlink_metadata().ok().filter(|meta| meta.is_dir() || meta.is_file()) else { return };
        if self.secrets.contains(&path) {
            return;
        }
        if !self.secrets.iter().any(|secret| secret.starts_with(&path)) {
            self.read.insert((path, meta.ino()));
            return;
        }
        for entry in path.read_dir().into_iter().flatten().flatten() {
            self.allow_real(entry.path());
        }
        self.list.insert(path);
    }

    pub(super) fn readable(&self) -> Vec<Bytes> {
        self.read.iter().map(|(path, _)| Bytes::of_path(path)).collect()
    }

    pub(super) fn listable(&self) -> Vec<Bytes> {
        self.list.iter().map(|path| Bytes::of_path(path)).collect()
    }
}
