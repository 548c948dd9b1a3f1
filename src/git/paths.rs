//! Turns a path as the caller typed it into one from the worktree's top.

use bstr::{BString, ByteSlice};

use super::Repo;
use super::repo::real_path;
use crate::base::Result;
use crate::base::bytes::of_path;

/// A path as the caller typed it, from the worktree's top. A trailing slash stays.
pub fn normalize(repo: &Repo, path: &[u8]) -> Result<BString> {
    normalize_from(repo, &repo.prefix, path)
}

pub fn normalize_from(repo: &Repo, prefix: &[u8], path: &[u8]) -> Result<BString> {
    let top = repo.location.top();
    let outside = || fatal!("'{}' is outside repository at '{}'", path.as_bstr(), top.display());
    let mut whole = cat!(prefix, path);
    if path.starts_with(b"/") {
        // Links are resolved only as far as the top, so that a link in the worktree stays itself.
        let full = repo.call.path(path);
        let start = full.ancestors().filter(|start| real_path(start) == top).last().ok_or_else(outside)?;
        whole = of_path(full.strip_prefix(start).map_err(|_| outside())?).into();
    }
    let mut names = Vec::new();
    for name in whole.split_str("/") {
        match name {
            b"" | b"." => {}
            b".." => drop(names.pop().ok_or_else(outside)?),
            name => names.push(name),
        }
    }
    let folder = !names.is_empty() && matches!(path.rsplit_str("/").next(), Some(b"" | b"." | b".."));
    Ok(cat!(repo.composed(&bstr::join("/", names))?, if folder { "/" } else { "" }))
}
