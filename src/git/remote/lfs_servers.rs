//! Which server has a remote's LFS objects.

use bstr::ByteSlice;

use super::address::named;
use super::lfs::Server;
use super::{Remote, Service, remotes};
use crate::base::{Bytes, Result};
use crate::git::Repo;
use crate::git::lfs::Settings;

/// The LFS servers that the config names. `.lfsconfig` has no say, since a cell can write it.
pub fn configured_urls(repo: &Repo) -> Vec<Bytes> {
    let settings = Settings::of_config(repo);
    let names = remotes::list(repo).into_iter().chain([b"origin".as_bstr()]);
    let each = names.flat_map(|name| [Service::Fetch, Service::Push].map(|service| url(&settings, name, service)));
    each.filter_map(|found| Some(found.ok()??.0)).collect()
}

fn url(settings: &Settings<'_>, remote: &[u8], service: Service) -> Result<Option<(Bytes, bool)>> {
    let own = |name: &str| cat!("remote.", remote, ".", name);
    let keys = ["lfs.pushurl".into(), "lfs.url".into(), own("lfspushurl"), own("lfsurl")];
    let mut keys = keys.iter().filter(|key| service == Service::Push || !key.ends_with(b"pushurl"));
    let found = keys.find_map(|key| {
        settings.find(key).and_then(|(url, shipped)| Some((url.filter(|url| !url.is_empty())?, shipped)))
    });
    found.map(|(url, shipped)| Ok((named(settings.repo, url, service)?.url.into(), shipped))).transpose()
}

/// Where `remote` keeps its LFS objects.
pub fn server(settings: &Settings<'_>, remote: &Remote, service: Service) -> Result<Server> {
    let usual = Server::OfRemote(remote.url.clone().into());
    Ok(match url(settings, &remote.name, service)? {
        Some((url, _)) if usual.address() == url.trim_end_with(|c| c == '/') => usual,
        Some((url, true)) => Server::Shipped { url, remote: remote.url.clone().into() },
        Some((url, false)) => Server::Named(url),
        None => usual,
    })
}

/// The remote to download from, when the command names none.
pub fn default_remote(settings: &Settings<'_>) -> Result<Remote> {
    let (repo, head) = (settings.repo, settings.repo.head()?);
    let own = head.short_branch().and_then(|branch| repo.config.string(cat!("branch.", branch, ".remote")));
    let chosen = own.filter(|name| *name != ".").or(repo.config.string("remote.lfsdefault"));
    let only = Some(remotes::list(repo)).filter(|all| all.len() == 1).map(|all| all[0]);
    let remote = named(repo, chosen.or(only).unwrap_or(b"origin".as_bstr()), Service::Fetch)?;
    if !remote.configured && chosen.is_none() && url(settings, &remote.name, Service::Fetch)?.is_none() {
        return Err(fatal!("there is no remote to download from"));
    }
    Ok(remote)
}
