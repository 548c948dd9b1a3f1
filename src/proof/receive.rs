//! A push as a server's pre-receive hook sees it. It only reads the repository.

use std::path::Path;

use bstr::{BString, ByteSlice};
use tempfile::TempDir;

use super::fetch::ProofRef;
use crate::base::bytes::of_path;
use crate::base::{Error, Result};
use crate::git::objects::{Kind, Objects};
use crate::git::remote::push::PROOF_REFS;
use crate::git::{ObjectId, Repo, revision};

pub struct Incoming {
    /// The refs that get a value.
    updates: Vec<(BString, ObjectId)>,
    /// An object folder that only borrows from others.
    _objects: Option<TempDir>,
}

impl Incoming {
    /// `input` has a line `OLD NEW REF` for each ref. `quarantine` is the real path of the folder in which Git holds the push's objects
    /// until the hook has passed; `repo` sees them for as long as this is kept.
    pub fn read(repo: &mut Repo, input: &[u8], quarantine: Option<&Path>) -> Result<Self> {
        let mut updates = Vec::new();
        for line in input.lines() {
            let id = |hex: &[u8]| ObjectId::from_hex(hex).ok().filter(|id| id.kind() == repo.objects.hash);
            let update = match line.splitn_str(3, " ").collect::<Vec<_>>()[..] {
                [old, new, name] if id(old).is_some() => id(new).map(|new| (BString::from(name), new)),
                _ => None,
            };
            updates.push(update.ok_or_else(|| {
                Error::usage(format!("'{}' is not OLD NEW REF", line.as_bstr()))
                    .hint("pass on a pre-receive hook's input")
            })?);
        }
        updates.retain(|(_, new)| !new.is_null());
        let Some(quarantine) = quarantine else { return Ok(Self { updates, _objects: None }) };
        let folder = tempfile::tempdir()?;
        std::fs::create_dir(folder.path().join("info"))?;
        let alternates = cat!(of_path(quarantine), "\n", of_path(&repo.location.objects_path()), "\n");
        std::fs::write(folder.path().join("info/alternates"), alternates)?;
        repo.objects = Objects::open(Some(folder.path()), repo.objects.hash)?;
        Ok(Self { updates, _objects: Some(folder) })
    }

    pub fn proofs(&self) -> impl Iterator<Item = ProofRef> {
        self.updates.iter().filter(|(name, _)| name.starts_with(PROOF_REFS.as_bytes())).cloned()
    }

    /// The commits that guarded refs gain, and that none has yet. Any other ref may hold what was never verified.
    pub fn commits(&self, repo: &Repo, is_guarded: impl Fn(&[u8]) -> bool) -> Result<Vec<ObjectId>> {
        let commits_of = |refs: &[(BString, ObjectId)]| {
            let mut commits = Vec::new();
            for (name, id) in
                refs.iter().filter(|(name, _)| is_guarded(name) && !name.starts_with(PROOF_REFS.as_bytes()))
            {
                if !repo.objects.has(*id) {
                    return Err(fatal!("object {id}, for {name}, is missing"));
                }
                commits.extend(repo.objects.peel(*id, Some(Kind::Commit))?);
            }
            Ok(commits)
        };
        revision::range(repo, &commits_of(&self.updates)?, &commits_of(&repo.resolved_refs(b"refs/")?)?)
    }
}
