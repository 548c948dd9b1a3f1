//! What the key holder makes connections with.

use std::path::PathBuf;
use std::time::Duration;

use super::{IpFamily, Owner};
use crate::base::Result;
use crate::policy::HostPattern;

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

/// The operator's logins, settings and limits, as they are lent to one connection.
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
    /// Hosts that LFS objects may go to and come from, besides the LFS server's own.
    pub lfs_hosts: &'a [HostPattern],
    pub for_cell: bool,
    pub family: IpFamily,
    /// Is told how many bytes of a request have been sent.
    pub progress: &'a dyn Fn(u64),
}
