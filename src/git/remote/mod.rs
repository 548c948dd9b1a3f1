//! Other repositories: asking them for refs and objects, and sending them ours.
//!
//! A planner never opens a connection. It raises a [`RemoteRequest`], which the broker answers, and is then run
//! again with the answer. The broker speaks Git's protocol, over connections that the key holder makes and logs in on.

mod access;
mod address;
mod batch;
pub mod bundle;
pub mod filter;
mod http;
pub mod lfs;
pub mod lfs_servers;
pub mod local;
mod owner;
pub mod pack;
mod protocol;
pub mod push;
mod refspec;
pub mod relay;
pub mod relay_inside;
pub mod remotes;
mod ssh;
mod transfers;
mod trust;

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

pub use access::{Access, Login, LoginRequest};
pub use address::{Address, Remote, addresses_of, default_remote, display_url, named, push_remotes};
pub use http::{basic, proxy};
pub use local::NO_REPOSITORY;
pub use owner::{Owner, unheeded_settings};
pub use refspec::Refspec;
pub use transfers::Transfers;

use super::ObjectId;
use super::objects::{HashKind, Id, Incoming};
use crate::base::{Bytes, Digest};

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
