//! `filter.lfs.*`, `lfs.*` and `.lfsconfig`.

use std::path::Path;

use bstr::{BStr, BString, ByteSlice};
use gix_glob::wildmatch;

use super::Pointer;
use crate::base::Result;
use crate::git::Repo;
use crate::git::config::{self, parse_bool};

/// Whether a hook is just what `git lfs install` writes, whose work is done here.
pub fn is_stock_hook(name: &str, text: &[u8]) -> bool {
    let is_check =
        |line: &[u8]| line.starts_with(b"command -v git-lfs >/dev/null 2>&1 || { ") && line.ends_with(b"; exit 2; }");
    let mut lines = text.lines().map(<[u8]>::trim_ascii).filter(|line| !line.is_empty() && !is_check(line));
    lines.next() == Some(b"#!/bin/sh") && lines.eq([format!("git lfs {name} \"$@\"").as_bytes()])
}

/// The text is only looked at, so the repository's own counts too.
fn lfs_command<'a>(repo: &'a Repo, name: &str) -> Option<&'a BStr> {
    let is_it = |key: &[u8]| key.strip_prefix(b"filter.lfs.") == Some(name.as_bytes());
    repo.config.entries.iter().rfind(|entry| is_it(&entry.key)).map(|entry| entry.text())
}

/// What Git would run to `clean` or `smudge`.
fn lfs_step<'a>(repo: &'a Repo, name: &str) -> Option<&'a BStr> {
    lfs_command(repo, "process").filter(|command| !command.is_empty()).or(lfs_command(repo, name))
}

/// Whether the config gives the name `lfs` to some other program.
pub fn is_foreign(repo: &Repo) -> bool {
    let is_ours =
        |command: &BStr| command.is_empty() || command.contains_str("git-lfs") || command.starts_with(b"git lfs ");
    ["clean", "smudge"].into_iter().filter_map(|name| lfs_step(repo, name)).any(|command| !is_ours(command))
}

/// The filter needs no setting, but an empty one turns it off, as in Git.
pub fn cleans(repo: &Repo) -> bool {
    lfs_step(repo, "clean").is_none_or(|command| !command.is_empty())
}

/// The pointer in `data`, unless checkouts are to leave pointers as they are.
pub fn pointer_to_smudge(repo: &Repo, path: &[u8], data: &[u8]) -> Result<Option<Pointer>> {
    let off = lfs_step(repo, "smudge").is_some_and(|command| command.is_empty() || command.contains_str(" --skip"));
    if off || repo.call.var_flag("GIT_LFS_SKIP_SMUDGE")? == Some(true) {
        return Ok(None);
    }
    Pointer::for_checkout(path, data)
}

pub(super) fn check_storage(repo: &Repo) -> Result {
    match repo.config.string("lfs.storage").filter(|place| !place.is_empty() && *place != "lfs") {
        Some(place) => Err(fatal!("lfs.storage is '{place}', and ztac-git keeps LFS objects only in the Git folder")
            .hint("move them to .git/lfs and unset it, or use real Git")),
        None => Ok(()),
    }
}

/// The settings that `.lfsconfig` may hold too, where the config has none.
pub struct Settings<'a> {
    pub repo: &'a Repo,
    shipped: Vec<(BString, Option<BString>)>,
}

impl<'a> Settings<'a> {
    /// `shipped` is the text of `.lfsconfig`.
    pub fn new(repo: &'a Repo, shipped: &[u8]) -> Result<Self> {
        Ok(Self { repo, shipped: config::parse(shipped, Path::new(".lfsconfig"))? })
    }

    pub fn of_config(repo: &'a Repo) -> Self {
        Self { repo, shipped: Vec::new() }
    }

    /// `key` is in canonical form. Also says whether the value is `.lfsconfig`'s.
    pub fn find(&self, key: &[u8]) -> Option<(Option<&BStr>, bool)> {
        let own = self.repo.config.entry(key).map(|entry| (&entry.value, false));
        let found = own.or_else(|| self.shipped.iter().rfind(|(name, _)| name == key).map(|(_, value)| (value, true)));
        found.map(|(value, shipped)| (value.as_ref().map(|value| value.as_bstr()), shipped))
    }

    fn flag(&self, key: &str) -> Result<bool> {
        self.find(key.as_bytes()).map_or(Ok(false), |(value, _)| parse_bool(key, value))
    }

    pub fn skips_errors(&self) -> Result<bool> {
        Ok(self.repo.call.var_flag("GIT_LFS_SKIP_DOWNLOAD_ERRORS")? == Some(true)
            || self.flag("lfs.skipdownloaderrors")?)
    }

    pub fn allows_incomplete_push(&self) -> Result<bool> {
        self.flag("lfs.allowincompletepush")
    }

    /// The paths to download for. Each list that is given replaces its setting.
    pub fn selection(&self, include: Option<&BStr>, exclude: Option<&BStr>) -> Selection {
        let setting = |key: &str| self.find(key.as_bytes())?.0;
        Selection::new(include.or(setting("lfs.fetchinclude")), exclude.or(setting("lfs.fetchexclude")))
    }
}

/// Two comma-separated lists of patterns, as in `.gitignore`.
pub struct Selection([Vec<BString>; 2]);

impl Selection {
    pub fn new(include: Option<&BStr>, exclude: Option<&BStr>) -> Self {
        Self([include, exclude].map(|list| {
            let patterns = list.unwrap_or_default().split_str(",").map(<[u8]>::trim_ascii);
            patterns.filter(|pattern| !pattern.is_empty()).map(Into::into).collect()
        }))
    }

    pub fn has(&self, path: &[u8]) -> bool {
        let fits = |pattern: &BString| {
            let pattern = pattern.strip_suffix(b"/").unwrap_or(pattern);
            let anywhere = if pattern.contains(&b'/') { "" } else { "**/" };
            let whole = cat!(anywhere, pattern.strip_prefix(b"/").unwrap_or(pattern));
            let mut ends = path.find_iter("/").chain([path.len()]);
            ends.any(|end| wildmatch(whole.as_bstr(), path[..end].as_bstr(), wildmatch::Mode::NO_MATCH_SLASH_LITERAL))
        };
        let [include, exclude] = &self.0;
        (include.is_empty() || include.iter().any(fits)) && !exclude.iter().any(fits)
    }
}
