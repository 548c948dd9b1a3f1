//! What a broker can do with a remote. It has no login: a host is reached through the key holder.

use std::io::Write;
use std::time::Duration;

use super::protocol::Session;
use super::push::{Push, Sent};
use super::relay::{self, Terms};
use super::{Address, Advertisement, Boundary, IpFamily, Service, Wanted, bundle, display_url, filter, local};
use crate::approval::Authorized;
use crate::base::{Context, Result};
use crate::git::Repo;

pub struct Transfers<'a> {
    pub terms: Terms,
    /// How long the other side may be silent.
    pub patience: Duration,
    pub max_pack_bytes: u64,
    /// Is told how many bytes of a pack have passed.
    pub progress: &'a dyn Fn(u64),
}

impl Transfers<'_> {
    fn connect(&self, url: &[u8], service: Service, family: IpFamily) -> Result<Session<'_>> {
        Session::start(self, Box::new(relay::Relayed::open(self, url, service, family)?))
    }

    pub fn advertisement(&self, url: &[u8], service: Service, family: IpFamily) -> Result<Advertisement> {
        let ask = || match Address::parse(url)? {
            Address::Local(path) => match bundle::Bundle::at(&path)? {
                Some(bundle) if service == Service::Fetch => bundle.advertisement(),
                _ => local::advertisement(&local::open(&path)?, service),
            },
            _ => self.connect(url, service, family)?.into_advertisement(),
        };
        ask().context(|| format!("cannot read from '{}'", display_url(url)))
    }

    /// Writes the pack to `out`, unchecked.
    pub fn download(&self, url: &[u8], wanted: &Wanted, out: &mut dyn Write) -> Result<Boundary> {
        wanted.filter.iter().try_for_each(|typed| filter::checked(typed.as_str().into()).map(drop))?;
        let mut download = || match Address::parse(url)? {
            Address::Local(path) => match bundle::Bundle::at(&path)? {
                Some(bundle) => bundle.download(wanted, out),
                None => local::download(local::open(&path)?, wanted, out),
            },
            _ => self.connect(url, Service::Fetch, wanted.family)?.download(wanted, out),
        };
        download().context(|| format!("cannot fetch from '{}'", display_url(url)))
    }

    /// Pushes over the network. Only a verdict or an approval opens the way here.
    pub fn upload(&self, repo: &Repo, push: Authorized<&Push>) -> Result<Sent> {
        let push = push.into_plan();
        let upload = || self.connect(&push.url, Service::Push, push.family)?.upload(repo, push);
        upload().context(|| format!("cannot push to '{}'", display_url(&push.url)))
    }
}
