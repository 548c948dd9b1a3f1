//! The files that a repository's own objects lie in. It only reads.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};
use gix_pack::index::File as PackIndex;

use crate::base::bytes::as_path;
use crate::base::{Context, Result};
use crate::git::{ObjectId, Repo};
use crate::sys::{FileKind, Folder};

pub struct StoredPack {
    /// Its path in the folder of objects, without an ending.
    pub stem: BString,
    pub bytes: u64,
    pub is_promisor: bool,
}

pub struct Storage {
    pub folder: Folder,
    pub loose: Vec<ObjectId>,
    /// Largest first. Not those that are marked to be kept, nor those in which Git counts the age of unreachable objects.
    pub packs: Vec<StoredPack>,
}

impl Storage {
    pub fn of(repo: &Repo) -> Result<Self> {
        let path = repo.location.objects_path();
        let folder = Folder::open(&path).context(|| format!("cannot open '{}'", path.display()))?;
        let files_in = |name: &[u8]| -> Result<BTreeSet<BString>> {
            let names = folder.listed(name)?.map(|(_, names)| names).unwrap_or_default();
            Ok(names.into_iter().filter(|(_, kind)| *kind == FileKind::File).map(|(name, _)| name).collect())
        };
        let mut loose = Vec::new();
        for start in (0..=u8::MAX).map(|byte| format!("{byte:02x}")) {
            let ids =
                files_in(start.as_bytes())?.into_iter().filter_map(|rest| ObjectId::from_hex(&cat!(start, rest)).ok());
            loose.extend(ids.filter(|id| id.kind() == repo.objects.hash));
        }
        let (names, mut packs) = (files_in(b"pack")?, Vec::new());
        for name in names.iter().filter_map(|name| name.strip_suffix(b".pack")) {
            let has = |ending: &str| names.contains(&cat!(name, ending));
            // A name with a dot first is that of a pack which Git is still writing.
            if has(".idx") && !has(".keep") && !has(".mtimes") && !name.starts_with(b".") {
                let stem = cat!("pack/", name);
                let bytes = folder.meta(&cat!(stem, ".pack"))?.map_or(0, |meta| meta.size);
                packs.push(StoredPack { stem, bytes, is_promisor: has(".promisor") });
            }
        }
        packs.sort_by_key(|pack| std::cmp::Reverse(pack.bytes));
        Ok(Self { folder, loose, packs })
    }
}

impl StoredPack {
    pub fn ids(&self, repo: &Repo) -> Result<Vec<ObjectId>> {
        let path = repo.location.objects_path().join(as_path(&cat!(self.stem, ".idx")));
        let index =
            PackIndex::at(path, repo.objects.hash).context(|| format!("cannot read '{}.idx'", self.stem.as_bstr()))?;
        Ok(index.iter().map(|entry| entry.oid).collect())
    }
}
