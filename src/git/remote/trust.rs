//! How far to go with a host that a server or a repository's files named, and not the operator.

use std::net::SocketAddr;

use gix_url::{Scheme, Url};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

use super::{Access, http};
use crate::base::address::inward;
use crate::base::{Error, Result};
use crate::policy::Endpoint;

#[derive(Clone, Copy)]
pub struct Trust {
    /// It may be given the operator's login for it.
    pub logs_in: bool,
    /// It may be on this machine or a private network.
    pub private: bool,
}

impl Trust {
    pub const FULL: Self = Self { logs_in: true, private: true };

    /// Only a host that the operator has listed by its very name may be private. A cell gets no unlisted one.
    pub fn of_stranger(access: &Access<'_>, url: &Url) -> Result<Self> {
        let host = http::host(url)?;
        let endpoint =
            Endpoint::parse(&host, Some(if url.scheme == Scheme::Https { 443 } else { 80 })).map_err(Error::fatal)?;
        let listed: Vec<_> = access.lfs_hosts.iter().filter(|pattern| pattern.admits(&endpoint)).collect();
        if listed.iter().any(|pattern| pattern.is_exact()) {
            return Ok(Self { logs_in: false, private: true });
        }
        let refusal = if access.for_cell && listed.is_empty() {
            Error::denied(format!("this cell may not use the LFS host {host}"))
        } else if url.scheme != Scheme::Https {
            fatal!("the LFS host {host} is not the remote's own, and would be reached without encryption")
        } else {
            return Ok(Self { logs_in: false, private: false });
        };
        Err(refusal.hint(advice(&host)))
    }
}

pub fn advice(host: &str) -> String {
    format!("if that is right, the operator can add \"{host}\" to `lfs_hosts` under [remotes] in the policy")
}

/// Judges the very addresses that are then connected to, so a name can't change its meaning in between.
#[derive(Debug)]
pub struct PublicOnly {
    /// A proxy's own name is resolved here too, and may be private.
    pub host: String,
}

/// What [`PublicOnly`] fails with.
#[derive(Debug, thiserror::Error)]
#[error("it is at a private address")]
pub struct Private;

pub fn are_public(mut addresses: impl Iterator<Item = SocketAddr>) -> bool {
    addresses.all(|address| inward(address.ip()).is_none())
}

impl Resolver for PublicOnly {
    fn resolve(&self, uri: &Uri, config: &Config, timeout: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let found = DefaultResolver::default().resolve(uri, config, timeout)?;
        if uri.host().is_none_or(|host| host.eq_ignore_ascii_case(&self.host)) && !are_public(found.iter().copied()) {
            return Err(ureq::Error::Other(Box::new(Private)));
        }
        Ok(found)
    }
}
