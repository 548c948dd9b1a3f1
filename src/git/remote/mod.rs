//! Other repositories: asking them for refs and objects, and sending them ours.
//!
//! A planner never opens a connection. It raises a [`RemoteRequest`], which the broker answers with its own
//! credentials, and is then run again with the answer.

mod address;
mod batch;
pub mod bundle;
pub mod filter;
mod http;
pub mod lfs;
pub mod local;
mod owner;
pub mod pack;
mod protocol;
pub mod push;
mod refspec;
mod ssh;
mod trust;

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use address::{Address, Remote, display_url};
pub use http::{basic, proxy};
pub use local::NO_REPOSITORY;
pub use owner::{Owner, unheeded_settings};
pub use refspec::Refspec;

use super::ObjectId;
use super::objects::Id;
use super::objects::{HashKind, Incoming};
use crate::approval::Authorized;
use crate::base::{Bytes, Context, Digest, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    Fetch,
    Push,
}

/// Which of a host's addresses are tried, from `-4` and `-6`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IpFamily {
    #[default]
    Any,
    V4,
    V6,
}

impl IpFamily {
    pub fn is_any(&self) -> bool {
        *self == Self::Any
    }

    fn includes(self, address: &SocketAddr) -> bool {
        self.is_any() || address.is_ipv4() == (self == Self::V4)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteRef {
    pub name: Bytes,
    pub id: Id,
    /// What an annotated tag leads to.
    pub peeled: Option<Id>,
}

/// What a remote has. Every name in it is HEAD or a well-formed ref.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Advertisement {
    pub refs: Vec<RemoteRef>,
    /// The branch that its HEAD names.
    pub head: Option<Bytes>,
    pub sha256: bool,
    /// If it is a bundle: the commits that it builds on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle: Option<Vec<Id>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Depth {
    /// Neither make the history shallow, nor deepen it.
    #[default]
    Unchanged,
    Commits(u32),
    More(u32),
    /// As far as a [`Cut`] says.
    Cut,
}

/// Where a shallow history is to end: at a date, and at what some of the remote's refs lead to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    pub since: Option<i64>,
    /// Full names, from the remote's own list.
    pub excluded: Vec<String>,
}

impl Cut {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The lines that ask for it, in either version of the protocol.
    fn lines(&self) -> impl Iterator<Item = String> {
        let since = self.since.map(|time| format!("deepen-since {time}"));
        since.into_iter().chain(self.excluded.iter().map(|name| format!("deepen-not {name}")))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wanted {
    pub wants: Vec<Id>,
    pub depth: Depth,
    /// Commits that are here already, and those at which the history here ends.
    pub haves: Vec<Id>,
    pub shallow: Vec<Id>,
    pub sha256: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    #[serde(default, skip_serializing_if = "Cut::is_empty")]
    pub cut: Cut,
    /// The receiver may lack some of what `haves` lead to, so no delta can build on that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    #[serde(default, skip_serializing_if = "IpFamily::is_any")]
    pub family: IpFamily,
}

/// How a fetch moves the end of a shallow history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Boundary {
    pub shallow: Vec<Id>,
    pub unshallow: Vec<Id>,
    /// The remote takes no filter.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfiltered: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RemoteRequest {
    Refs {
        url: Bytes,
        service: Service,
        #[serde(default, skip_serializing_if = "IpFamily::is_any")]
        family: IpFamily,
    },
    Objects {
        url: Bytes,
        wanted: Wanted,
    },
    Lfs(lfs::Order),
    /// For ssh-agent, by the operator's public key. `name` is a digest of the other two.
    Signature {
        name: Digest,
        key: String,
        payload: Bytes,
    },
}

impl RemoteRequest {
    /// The remote that answering it talks to.
    pub fn url(&self) -> Option<&Bytes> {
        match self {
            Self::Refs { url, .. } | Self::Objects { url, .. } => Some(url),
            Self::Lfs(order) => Some(order.server.url()),
            Self::Signature { .. } => None,
        }
    }
}

/// A query with what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Refs { url: Bytes, service: Service, advertisement: Advertisement },
    Objects { url: Bytes, wants: Vec<Id>, pack: Option<Incoming>, boundary: Boundary },
    Lfs { order: lfs::Order, file: Bytes, delivery: lfs::Delivery },
    Signature { name: Digest, text: String },
}

/// A user name and its secret.
pub type Login = (String, String);

/// What a login is wanted for.
#[derive(Clone, Default)]
pub struct LoginRequest {
    pub secure: bool,
    /// With its port, unless that is the usual one.
    pub host: String,
    /// From the URL, or from `credential.username`.
    pub user: Option<String>,
    /// The repository's, if `credential.useHttpPath` is set.
    pub path: Option<String>,
}

impl LoginRequest {
    pub fn over_https(host: &str) -> Self {
        Self { secure: true, host: host.into(), ..Self::default() }
    }
}

/// What the broker lends to one connection.
#[derive(Clone)]
pub struct Access<'a> {
    /// It is asked only once a host has called for a login.
    pub login: &'a dyn Fn(&LoginRequest) -> Result<Option<Login>>,
    pub owner: &'a Owner<'a>,
    /// Certificates to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    /// The operator's name, home and agent's socket, for SSH.
    pub user: Option<String>,
    pub home: Option<PathBuf>,
    pub ssh_agent: Option<PathBuf>,
    /// How long the other side may be silent.
    pub patience: Duration,
    pub max_pack_bytes: u64,
    /// Hosts that LFS objects may go to and come from, besides the LFS server's own.
    pub lfs_hosts: &'a [crate::policy::HostPattern],
    pub for_cell: bool,
    pub family: IpFamily,
    /// Is told how many bytes of a pack have passed.
    pub progress: &'a dyn Fn(u64),
}

pub fn hash_kind(sha256: bool) -> HashKind {
    if sha256 { HashKind::Sha256 } else { HashKind::Sha1 }
}

impl Advertisement {
    pub fn find(&self, name: &[u8]) -> Option<&RemoteRef> {
        self.refs.binary_search_by(|found| found.name.as_slice().cmp(name)).ok().map(|at| &self.refs[at])
    }

    /// The refs that a short name could mean, likeliest first.
    pub fn meanings<'a>(&'a self, short: &'a [u8]) -> impl Iterator<Item = &'a RemoteRef> {
        super::revision::RULES.iter().filter_map(move |(start, end)| self.find(&cat!(start, short, end)))
    }
}

impl RemoteRef {
    /// The object at the end of any tags.
    pub fn target(&self) -> ObjectId {
        self.peeled.unwrap_or(self.id).0
    }
}

impl Access<'_> {
    fn over(&self, family: IpFamily) -> Self {
        Self { family, ..self.clone() }
    }

    fn connect(&self, address: &Address, service: Service) -> Result<protocol::Session<'_>> {
        // Version 2 has no push. A server that doesn't know it answers in version 0.
        let version = self.owner.setting("protocol.version")?;
        let offers_v2 = service == Service::Fetch && version.is_none_or(|version| version == "2");
        let channel: Result<Box<dyn protocol::Channel + '_>> = match address {
            Address::Http(url) => http::Http::open(self, url, service, offers_v2).map(|http| Box::new(http) as _),
            Address::Ssh(url) => {
                ssh::Ssh::open(self, url, service.program(), "", offers_v2).map(|ssh| Box::new(ssh) as _)
            }
            Address::Local(_) => Err(fatal!("a folder is not reached over a connection")),
        };
        protocol::Session::start(self, channel?)
    }

    pub fn advertisement(&self, url: &[u8], service: Service, family: IpFamily) -> Result<Advertisement> {
        let ask = || match Address::parse(url)? {
            Address::Local(path) => match bundle::Bundle::at(&path)? {
                Some(bundle) if service == Service::Fetch => bundle.advertisement(),
                _ => local::advertisement(&local::open(&path)?, service),
            },
            address => self.over(family).connect(&address, service)?.into_advertisement(),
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
            address => self.over(wanted.family).connect(&address, Service::Fetch)?.download(wanted, out),
        };
        download().context(|| format!("cannot fetch from '{}'", display_url(url)))
    }

    /// Pushes over the network. Only a verdict or an approval opens the way here.
    pub fn upload(&self, repo: &super::Repo, push: Authorized<&push::Push>) -> Result<push::Sent> {
        let push = push.into_plan();
        let upload = || self.over(push.family).connect(&Address::parse(&push.url)?, Service::Push)?.upload(repo, push);
        upload().context(|| format!("cannot push to '{}'", display_url(&push.url)))
    }
}

impl Service {
    fn program(self) -> &'static str {
        if self == Self::Fetch { "git-upload-pack" } else { "git-receive-pack" }
    }
}

/// Tells `progress` how much has been read.
struct Counted<'a, R> {
    from: R,
    bytes: u64,
    progress: &'a dyn Fn(u64),
}

impl<R: std::io::Read> std::io::Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = self.from.read(buffer)?;
        self.bytes += read as u64;
        (self.progress)(self.bytes);
        Ok(read)
    }
}
