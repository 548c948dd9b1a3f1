//! The remotes that the config describes.

use std::collections::HashSet;

use bstr::{BStr, BString, ByteSlice};

use super::address::{default_remote, named};
use super::{Service, display_url, lfs_servers};
use crate::base::Result;
use crate::git::config::Entry;
use crate::git::refspecs::{map_refspec, refspec_sides};
use crate::git::repo::refs::branch_name;
use crate::git::{Repo, revision};

/// Where `git push` would go from `branch`. A cell's branch has no remote of its own, and goes with the current one.
pub fn remote_for_landing(repo: &Repo, branch: &[u8]) -> Result<BString> {
    let own = |name: &str| repo.config.string(cat!("branch.", branch_name(branch), ".", name));
    match own("pushRemote").or(repo.config.string("remote.pushDefault")).or(own("remote")) {
        Some(remote) => Ok(remote.into()),
        None if list(repo).is_empty() => {
            Err(failed!("there is no remote to push to").hint("nothing was changed; add one with `git remote add`"))
        }
        None => default_remote(repo),
    }
}

/// Their names, in the config's order.
pub fn list(repo: &Repo) -> Vec<&BStr> {
    let mut seen = HashSet::new();
    let parts = repo.config.entries.iter().map(|entry| entry.parts());
    parts.filter_map(|(section, name, _)| name.filter(|name| section == "remote" && seen.insert(*name))).collect()
}

/// The remotes that fetch from `url`, or push to it.
pub fn at(repo: &Repo, url: &[u8]) -> Vec<BString> {
    let is_at = |name: &&BStr| {
        [Service::Fetch, Service::Push]
            .iter()
            .any(|service| named(repo, name, *service).is_ok_and(|remote| remote.url == url))
    };
    list(repo).into_iter().filter(is_at).map(Into::into).collect()
}

/// The names that the policy's rules know `url` by. What is being cloned is `origin`, and an address that no
/// remote has is its own name.
pub fn remote_names(repo: &Repo, url: &[u8]) -> Vec<BString> {
    match at(repo, url) {
        _ if !repo.exists() => vec!["origin".into()],
        names if names.is_empty() => vec![remote_with_lfs_server(repo, url).unwrap_or_else(|| display_url(url))],
        names => names,
    }
}

/// The remote that an LFS server in the config goes with.
fn remote_with_lfs_server(repo: &Repo, url: &[u8]) -> Option<BString> {
    lfs_servers::configured_urls(repo).iter().find(|configured| configured.0 == url)?;
    let names_it = |name: &&BStr| values(repo, name, "lfsurl").iter().any(|own| *own == url);
    list(repo).into_iter().find(names_it).map(BString::from).or_else(|| default_remote(repo).ok())
}

/// The first of [`remote_names`].
pub fn name_of(repo: &Repo, url: &[u8]) -> BString {
    remote_names(repo, url).into_iter().next().unwrap_or_default()
}

/// The values of one of a remote's settings, such as `fetch`.
pub fn values<'a>(repo: &'a Repo, remote: &[u8], name: &str) -> Vec<&'a BStr> {
    repo.config.all(cat!("remote.", remote, ".", name)).map(|entry| entry.text()).collect()
}

/// The values of `url` or `pushurl` as they are written. An empty one forgets those before it.
pub fn written_urls<'a>(repo: &'a Repo, remote: &[u8], name: &str) -> Vec<&'a BStr> {
    // These are only shown and edited, so one that names a remote helper counts too.
    let key = cat!("remote.", remote, ".", name);
    let urls: Vec<_> = repo.config.entries.iter().filter(|entry| entry.key == key).map(Entry::text).collect();
    urls.rsplit(|url| url.is_empty()).next().unwrap_or_default().to_vec()
}

/// `url` after the longest `url.*.<rule>` that fits, if any does.
fn rewritten(repo: &Repo, url: &[u8], rule: &str) -> Option<BString> {
    let fits = repo.config.entries.iter().filter_map(|entry| {
        let (section, base, name) = entry.parts();
        let rest = url.strip_prefix(entry.text().as_bytes()).filter(|_| section == "url" && name == rule)?;
        Some((base?, rest))
    });
    fits.min_by_key(|(_, rest)| rest.len()).map(|(base, rest)| cat!(base, rest))
}

/// The addresses that Git would show for a remote. One with none is its own address.
pub fn urls(repo: &Repo, remote: &[u8], push: bool) -> Vec<BString> {
    let plain = |urls: &[&BStr]| {
        urls.iter().map(|url| rewritten(repo, url, "insteadof").unwrap_or_else(|| (*url).into())).collect()
    };
    let mut urls = written_urls(repo, remote, "url");
    urls.extend(urls.is_empty().then(|| remote.as_bstr()));
    let own = written_urls(repo, remote, "pushurl");
    let diverted: Vec<_> = urls.iter().filter_map(|url| rewritten(repo, url, "pushinsteadof")).collect();
    match push {
        true if !own.is_empty() => plain(&own),
        true if !diverted.is_empty() => diverted,
        _ => plain(&urls),
    }
}

/// The remote's own name for the ref that it fetches into `local`, if there is one.
pub fn source(repo: &Repo, remote: &[u8], local: &[u8]) -> Option<BString> {
    let refspecs = values(repo, remote, "fetch");
    let mut sides = refspecs.iter().filter_map(|spec| refspec_sides(spec));
    let name = sides.find_map(|(from, to)| map_refspec(to, from, local))?;
    let mut excluded = refspecs.iter().filter_map(|spec| spec.strip_prefix(b"^"));
    excluded.all(|pattern| map_refspec(pattern, pattern, &name).is_none()).then_some(name)
}

/// Each remote that has been seen to have this branch, with the ref that tracks it.
/// If `checkout.defaultRemote` is one of them, only that.
pub fn with_branch<'a>(repo: &'a Repo, branch: &[u8]) -> Result<Vec<(&'a BStr, BString)>> {
    let mut found = Vec::new();
    for remote in list(repo) {
        let Some(tracking) = revision::tracking_ref(repo, remote, &cat!("refs/heads/", branch)) else { continue };
        found.extend(repo.ref_id(&tracking)?.map(|_| (remote, tracking)));
    }
    let preferred = repo.config.string("checkout.defaultRemote");
    Ok(found.iter().find(|(remote, _)| Some(*remote) == preferred).cloned().map_or(found, |one| vec![one]))
}

/// Each remote that fetches into the ref `local`, with its own name for that ref.
pub fn fetched_from(repo: &Repo, local: &[u8]) -> Vec<(BString, BString)> {
    list(repo).into_iter().filter_map(|remote| Some((remote.into(), source(repo, remote, local)?))).collect()
}
