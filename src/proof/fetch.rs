//! The proofs that a verifier can get: the repository's own, and a remote's. Packs go to a temporary folder.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;

use bstr::BString;
use tempfile::TempDir;

use crate::base::Result;
use crate::git::assess::history_tips;
use crate::git::objects::{HashKind, Id, Pack};
use crate::git::remote::push::PROOF_REFS;
use crate::git::remote::{IpFamily, Wanted, pack};
use crate::git::{ObjectId, Repo};

/// A ref's name and its value.
pub type ProofRef = (BString, ObjectId);

/// Gives the pack that a remote sends.
pub type Download = fn(Wanted) -> Result<File>;

pub struct Supply {
    /// Those that have not been handed out yet.
    left: BTreeSet<ProofRef>,
    remote: Option<Source>,
}

struct Source {
    download: Download,
    folder: TempDir,
}

impl Supply {
    pub fn in_repository(repo: &Repo) -> Result<Self> {
        Ok(Self { left: repo.resolved_refs(PROOF_REFS.as_bytes())?.into_iter().collect(), remote: None })
    }

    /// Adds proofs whose objects are here, and whose refs aren't yet.
    pub fn add(&mut self, proofs: impl IntoIterator<Item = ProofRef>) {
        self.left.extend(proofs);
    }

    /// Adds those that a remote lists. None is downloaded before it is needed.
    pub fn add_remote(&mut self, proofs: impl IntoIterator<Item = ProofRef>, download: Download) -> Result {
        self.left.extend(proofs);
        self.remote = Some(Source { download, folder: tempfile::tempdir()? });
        Ok(())
    }

    /// Hands out the wanted ones, once. `repo` gets their objects, for as long as this is kept.
    pub(super) fn take(&mut self, repo: &mut Repo, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Vec<ProofRef>> {
        let taken: Vec<ProofRef> = self.left.extract_if(.., |(name, _)| is_wanted(name)).collect();
        let lacking: BTreeSet<ObjectId> = taken.iter().map(|(_, id)| *id).filter(|id| !repo.objects.has(*id)).collect();
        if let Some(source) = self.remote.as_ref().filter(|_| !lacking.is_empty()) {
            source.download(repo, lacking)?;
        }
        Ok(taken)
    }
}

impl Source {
    fn download(&self, repo: &mut Repo, wants: BTreeSet<ObjectId>) -> Result {
        let wanted = Wanted {
            family: IpFamily::default(),
            wants: wants.into_iter().map(Id).collect(),
            depth: Default::default(),
            haves: history_tips(repo)?.into_iter().map(Id).collect(),
            shallow: repo.shallow()?.iter().copied().map(Id).collect(),
            sha256: repo.objects.hash == HashKind::Sha256,
            filter: None,
            cut: Default::default(),
            is_partial: repo.objects.promises.is_some(),
        };
        let file = (self.download)(wanted)?;
        if let Some(incoming) = pack::receive(&repo.objects, file, self.folder.path())? {
            repo.objects.packs.push(Arc::new(Pack::open(&incoming, repo.objects.hash)?));
        }
        Ok(())
    }
}
