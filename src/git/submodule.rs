//! What `.gitmodules` says.

use std::path::Path;

use bstr::{BStr, BString, ByteSlice};

use super::config::{self, split_key};
use super::{Repo, worktree};
use crate::base::Result;

pub const FILE: &[u8] = b".gitmodules";

/// How much of a submodule's state is passed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ignore {
    None,
    Untracked,
    Dirty,
    All,
}

impl Ignore {
    pub fn parse(word: &[u8]) -> Result<Self> {
        let names = [("none", Self::None), ("untracked", Self::Untracked), ("dirty", Self::Dirty), ("all", Self::All)];
        let found = names.into_iter().find(|(name, _)| name.as_bytes() == word);
        found.map(|(_, ignore)| ignore).ok_or_else(|| fatal!("bad --ignore-submodules argument: {}", word.as_bstr()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dirt {
    pub modified: bool,
    pub untracked: bool,
}

/// The settings in `.gitmodules`.
pub struct Modules(Vec<(BString, Option<BString>)>);

impl Modules {
    pub fn load(repo: &Repo) -> Result<Self> {
        let text = match worktree::work_bytes(repo, FILE)?.filter(|(mode, _)| mode.is_regular()) {
            Some((_, text)) => text,
            None => repo.index()?.get(FILE).map_or(Ok(Vec::new()), |entry| repo.objects.blob(entry.id))?,
        };
        config::parse(&text, Path::new(".gitmodules")).map(Self)
    }

    /// `key` is in canonical form.
    pub fn value(&self, key: &[u8]) -> Option<&BStr> {
        Some(self.0.iter().rfind(|(found, _)| found == key)?.1.as_ref()?.as_bstr())
    }

    pub fn name(&self, path: &[u8]) -> Option<&BStr> {
        self.0.iter().rev().find_map(|(key, value)| {
            let (section, name, variable) = split_key(key);
            name.filter(|_| {
                section == "submodule" && variable == "path" && value.as_ref().is_some_and(|value| value == path)
            })
        })
    }

    /// What is set for this one submodule, in the config or else in the file.
    pub fn ignore(&self, repo: &Repo, path: &[u8]) -> Result<Option<Ignore>> {
        let Some(key) = self.name(path).map(|name| cat!("submodule.", name, ".ignore")) else { return Ok(None) };
        let shipped = self.value(&key).and_then(|word| Ignore::parse(word).ok());
        repo.config.string(&key).map_or(Ok(shipped), |word| Ignore::parse(word).map(Some))
    }
}
