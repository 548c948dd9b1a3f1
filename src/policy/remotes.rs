//! The policy's say on remotes: which a cell may use, how to log in and sign, and how much to put up with.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::patterns::Patterns;
use super::{BaseUrl, Forge, ForgeKind, HostPattern};

const TIMEOUT_SECONDS: u32 = 60;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remotes {
    /// Addresses that a cell may use, besides those that were configured when it started.
    pub allow: Option<Patterns>,
    /// `false` takes the configured ones away.
    pub configured: Option<bool>,
    pub ca_file: Option<PathBuf>,
    pub timeout_seconds: Option<NonZeroU32>,
    pub max_pack_bytes: Option<u64>,
    /// The hosts that an LFS server may send its clients on to.
    pub lfs_hosts: Option<Vec<HostPattern>>,
}

impl Remotes {
    /// How long the other side may be silent.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.map_or(TIMEOUT_SECONDS, u32::from).into())
    }

    /// These settings, where `later` has none of its own.
    pub fn under(self, later: Self) -> Self {
        Self {
            allow: later.allow.or(self.allow),
            configured: later.configured.or(self.configured),
            ca_file: later.ca_file.or(self.ca_file),
            timeout_seconds: later.timeout_seconds.or(self.timeout_seconds),
            max_pack_bytes: later.max_pack_bytes.or(self.max_pack_bytes),
            lfs_hosts: later.lfs_hosts.or(self.lfs_hosts),
        }
    }
}

/// The key that commits and tags are signed with.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signing {
    pub key: PathBuf,
    /// `false` signs only when the command or the config asks.
    pub always: Option<bool>,
}

/// Where the token for one host comes from. The token itself is never in a policy.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Written")]
pub struct Credential {
    /// With its port, unless that is the usual one.
    pub host: String,
    pub user: Option<String>,
    pub source: TokenSource,
    /// How the network tool sends it: `bearer`, `basic` or a header's name. Without this, it is for Git alone.
    pub fetch: Option<String>,
    pub hold: Option<Hold>,
    /// With this, the broker also uses it for `gh` and for pull requests.
    pub forge: Option<Forge>,
}

/// How a cell's programs use a credential without having it.
#[derive(Clone)]
pub struct Hold {
    /// The variables that get a placeholder, and a base URL that leads to the broker.
    pub key_variable: String,
    pub url_variable: String,
    /// As `fetch`.
    pub header: String,
    pub base: BaseUrl,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenHold {
    key_env: String,
    url_env: String,
    header: Option<String>,
    url: Option<BaseUrl>,
}

fn is_header_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

impl WrittenHold {
    fn check(self, host: &str) -> Result<Hold, &'static str> {
        let is_variable = |name: &String| is_header_name(name) && !name.contains('-') && name.len() < 64;
        if !is_variable(&self.key_env) || !is_variable(&self.url_env) || self.key_env == self.url_env {
            return Err("`key_env` and `url_env` are the names of two variables");
        }
        let header = self.header.unwrap_or("bearer".into()).to_ascii_lowercase();
        if !is_header_name(&header) {
            return Err("`header` is \"bearer\", \"basic\" or the name of a header");
        }
        let base = self.url.or_else(|| format!("https://{host}").parse().ok());
        let base = base.filter(|base| base.authority() == host && !base.is_exposed());
        let base =
            base.ok_or("`url` is on the credential's `host`, and starts with https:// unless that is loopback")?;
        Ok(Hold { key_variable: self.key_env, url_variable: self.url_env, header, base })
    }
}

#[derive(Clone)]
pub enum TokenSource {
    File(PathBuf),
    Variable(String),
    /// A program and its arguments.
    Command(String, Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    host: String,
    user: Option<String>,
    token_file: Option<PathBuf>,
    token_env: Option<String>,
    command: Option<Vec<String>>,
    fetch: Option<String>,
    hold: Option<WrittenHold>,
    forge: Option<ForgeKind>,
    api: Option<BaseUrl>,
}

impl TryFrom<Written> for Credential {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let source = match (written.token_file, written.token_env, written.command.as_deref()) {
            (Some(file), None, None) => TokenSource::File(file),
            (None, Some(name), None) => TokenSource::Variable(name),
            (None, None, Some([program, arguments @ ..])) => TokenSource::Command(program.clone(), arguments.to_vec()),
            _ => return Err("a credential needs exactly one of `token_file`, `token_env` and `command`"),
        };
        if written.host.is_empty() || written.host.contains(['/', '*', '@']) {
            return Err("a credential's `host` is one host name, with a port if need be");
        }
        if !written.fetch.as_deref().is_none_or(is_header_name) {
            return Err("a credential's `fetch` is \"bearer\", \"basic\" or the name of a header");
        }
        let fetch = written.fetch.map(|scheme| scheme.to_ascii_lowercase());
        let host = written.host.to_ascii_lowercase();
        let hold = written.hold.map(|hold| hold.check(&host)).transpose()?;
        if written.api.is_some() && written.forge.is_none() {
            return Err("a credential's `api` goes with `forge`");
        }
        let forge = written.forge.map(|kind| Forge::new(kind, &host, written.api)).transpose()?;
        Ok(Self { host, user: written.user, source, fetch, hold, forge })
    }
}
