//! How the repository spells names, where the file system takes several spellings for one.

use std::borrow::Cow;

use bstr::ByteSlice;
use gix_glob::pattern::Case;
use gix_utils::str::precompose_bstr;

use super::Repo;
use crate::base::Result;

impl Repo {
    /// A path from the top as Git names it under `core.precomposeUnicode`: with `é` for `e` and a combining accent.
    ///
    /// A file that the other name doesn't lead to keeps its own, so the setting does no harm on Linux's file systems.
    pub fn composed<'a>(&self, path: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        if path.is_ascii() || !self.config.bool_or("core.precomposeUnicode", false)? {
            return Ok(path.into());
        }
        let composed = bstr::join("/", path.split_str("/").map(|name| precompose_bstr(name.as_bstr().into()).to_vec()));
        if composed == path {
            return Ok(path.into());
        }
        let identity = |path: &[u8]| {
            let meta = self.worktree().ok()?.meta(path.strip_suffix(b"/").unwrap_or(path)).ok()??;
            Some((meta.device, meta.inode))
        };
        let is_another_file = identity(path).is_some_and(|own| identity(&composed) != Some(own));
        Ok(if is_another_file { path.into() } else { composed.into() })
    }

    pub fn case(&self) -> Result<Case> {
        Ok(if self.config.bool_or("core.ignoreCase", false)? { Case::Fold } else { Case::Sensitive })
    }
}
