//! `filter.lfs.*`, `lfs.*` and `.lfsconfig`.

use std::path::Path;

use bstr::{BStr, BString, ByteSlice};
use gix_glob::wildmatch;

use super::Pointer;
use crate::base::{Bytes, Result};
use crate::git::Repo;
use crate::git::config::{self, parse_bool};
use crate::git::remote::lfs::Server;
use crate::git::remote::{Remote, Service};

const FILE: &[u8] = b".lfsconfig";

/// Whether a hook is just what `git lfs install` writes, whose work is done here.
pub fn is_stock_hook(name: &str, text: &[u8]) -> bool {
    let is_check =
        |line: &[u8]| line.starts_with(b"command -v git-lfs >/dev/null 2>&1 || { ") && line.ends_with(b"; exit 2; }");
    let mut lines = text.lines().map(<[u8]>::trim_ascii).filter(|line| !line.is_empty() && !is_check(line));
    lines.next() == Some(b"#!/bin/sh") && lines.eq([format!("git lfs {name} \"$@\"").as_bytes()])
}

impl Repo {
    /// The text is only looked at, so the repository's own counts too.
    fn lfs_command(&self, name: &str) -> Option<&BStr> {
        let is_it = |key: &[u8]| key.strip_prefix(b"filter.lfs.") == Some(name.as_bytes());
        self.config.entries.iter().rfind(|entry| is_it(&entry.key)).map(|entry| entry.text())
    }

    /// What Git would run to `clean` or `smudge`.
    fn lfs_step(&self, name: &str) -> Option<&BStr> {
        self.lfs_command("process").filter(|command| !command.is_empty()).or(self.lfs_command(name))
    }

    /// Whether the config gives the name `lfs` to some other program.
    pub fn has_foreign_lfs(&self) -> bool {
        let is_ours =
            |command: &BStr| command.is_empty() || command.contains_str("git-lfs") || command.starts_with(b"git lfs ");
        ["clean", "smudge"].into_iter().filter_map(|name| self.lfs_step(name)).any(|command| !is_ours(command))
    }

    /// The filter needs no setting, but an empty one turns it off, as in Git.
    pub fn cleans_lfs(&self) -> bool {
        self.lfs_step("clean").is_none_or(|command| !command.is_empty())
    }

    /// The pointer in `data`, unless checkouts are to leave pointers as they are.
    pub fn pointer_to_smudge(&self, path: &[u8], data: &[u8]) -> Result<Option<Pointer>> {
        let off = self.lfs_step("smudge").is_some_and(|command| command.is_empty() || command.contains_str(" --skip"));
        if off || self.call.var_flag("GIT_LFS_SKIP_SMUDGE")? == Some(true) {
            return Ok(None);
        }
        Pointer::for_checkout(path, data)
    }

    pub(super) fn check_lfs_storage(&self) -> Result {
        match self.config.string("lfs.storage").filter(|place| !place.is_empty() && *place != "lfs") {
            Some(place) => {
                Err(fatal!("lfs.storage is '{place}', and ztac-git keeps LFS objects only in the Git folder")
                    .hint("move them to .git/lfs and unset it, or use real Git"))
            }
            None => Ok(()),
        }
    }

    /// `.lfsconfig` is taken from the worktree, or else the index, or else HEAD.
    pub fn lfs_settings(&self) -> Result<Settings<'_>> {
        let text = match self.work_bytes(FILE)?.filter(|(mode, _)| mode.is_regular()) {
            Some((_, text)) => text,
            None => {
                let staged = self.index()?.get(FILE).map(|entry| (entry.mode, entry.id));
                let stored =
                    staged.map_or_else(|| self.objects.lookup(self.head_tree()?, FILE), |found| Ok(Some(found)))?;
                stored.filter(|(mode, _)| mode.is_regular()).map_or(Ok(Vec::new()), |(_, id)| self.objects.blob(id))?
            }
        };
        Ok(Settings { repo: self, shipped: config::parse(&text, Path::new(".lfsconfig"))? })
    }

    /// The LFS servers that the config names. `.lfsconfig` has no say, since a cell can write it.
    pub fn configured_lfs_urls(&self) -> Vec<Bytes> {
        let settings = Settings { repo: self, shipped: Vec::new() };
        let names = self.remotes().into_iter().chain([b"origin".as_bstr()]);
        let each = names.flat_map(|name| [Service::Fetch, Service::Push].map(|service| settings.url(name, service)));
        each.filter_map(|found| Some(found.ok()??.0)).collect()
    }
}

/// The settings that `.lfsconfig` may hold too, where the config has none.
pub struct Settings<'a> {
    repo: &'a Repo,
    shipped: Vec<(BString, Option<BString>)>,
}

impl Settings<'_> {
    /// `key` is in canonical form. Also says whether the value is `.lfsconfig`'s.
    fn find(&self, key: &[u8]) -> Option<(Option<&BStr>, bool)> {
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

    fn url(&self, remote: &[u8], service: Service) -> Result<Option<(Bytes, bool)>> {
        let own = |name: &str| cat!("remote.", remote, ".", name);
        let keys = ["lfs.pushurl".into(), "lfs.url".into(), own("lfspushurl"), own("lfsurl")];
        let mut keys = keys.iter().filter(|key| service == Service::Push || !key.ends_with(b"pushurl"));
        let found = keys.find_map(|key| {
            self.find(key).and_then(|(url, shipped)| Some((url.filter(|url| !url.is_empty())?, shipped)))
        });
        found.map(|(url, shipped)| Ok((self.repo.remote(url, service)?.url.into(), shipped))).transpose()
    }

    /// Where `remote` keeps its LFS objects.
    pub fn server(&self, remote: &Remote, service: Service) -> Result<Server> {
        let usual = Server::OfRemote(remote.url.clone().into());
        Ok(match self.url(&remote.name, service)? {
            Some((url, _)) if usual.address() == url.trim_end_with(|c| c == '/') => usual,
            Some((url, true)) => Server::Shipped { url, remote: remote.url.clone().into() },
            Some((url, false)) => Server::Named(url),
            None => usual,
        })
    }

    /// The remote to download from, when the command names none.
    pub fn default_remote(&self) -> Result<Remote> {
        let (repo, head) = (self.repo, self.repo.head()?);
        let own = head.short_branch().and_then(|branch| repo.config.string(cat!("branch.", branch, ".remote")));
        let chosen = own.filter(|name| *name != ".").or(repo.config.string("remote.lfsdefault"));
        let only = Some(repo.remotes()).filter(|all| all.len() == 1).map(|all| all[0]);
        let remote = repo.remote(chosen.or(only).unwrap_or(b"origin".as_bstr()), Service::Fetch)?;
        if !remote.configured && chosen.is_none() && self.url(&remote.name, Service::Fetch)?.is_none() {
            return Err(fatal!("there is no remote to download from"));
        }
        Ok(remote)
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
