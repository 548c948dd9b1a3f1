//! Works out the hosts on the way to a remote, and how to know and log in to each.

use std::path::PathBuf;

use bstr::ByteSlice;
use gix_url::Url;

use super::CommandLine;
use super::config::HostConfig;
use super::known_hosts::KnownKeys;
use crate::base::Result;
use crate::git::quote;
use crate::git::remote::Access;

const DEFAULT_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];
const OWN_KNOWN_HOSTS: [&str; 2] = ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"];
const SYSTEM_KNOWN_HOSTS: [&str; 2] = ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"];
const MAX_JUMPS: usize = 8;

pub struct Hop {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub key_files: Vec<PathBuf>,
    pub certificate_files: Vec<PathBuf>,
    pub only_those_keys: bool,
    pub agent: Option<PathBuf>,
    pub known: KnownKeys,
}

pub struct Route {
    /// In the order in which they are passed.
    pub jumps: Vec<Hop>,
    pub destination: Hop,
}

impl Route {
    pub fn to(access: &Access<'_>, url: &Url) -> Result<Self> {
        let configured = access.owner.setting("core.sshCommand")?.map(ToString::to_string);
        let command = access.owner.variable("GIT_SSH_COMMAND").or(configured.as_deref());
        // The planner has said so if the command can't be followed.
        Self::plan(access, url, command.and_then(CommandLine::parse).unwrap_or_default(), 0)
    }

    fn plan(access: &Access<'_>, url: &Url, mut command: CommandLine, depth: usize) -> Result<Self> {
        let alias = url.host_unbracketed().ok_or_else(|| fatal!("the URL has no host"))?;
        // Both can end up in the name of a key file.
        if [alias, url.user().unwrap_or_default()].iter().any(|name| name.contains(['/', '\n']) || *name == "..") {
            return Err(fatal!("the URL's host or user is not a name"));
        }
        if depth > MAX_JUMPS {
            return Err(fatal!("more than {MAX_JUMPS} jump hosts lie on the way to '{alias}'")
                .hint("if a ProxyJump applies to the jump host itself, give that host `ProxyJump none`"));
        }
        if let Some(user) = url.user() {
            command.options.push(format!("User {}", quote::shell(user.as_bytes())));
        }
        if let Some(port) = url.port {
            command.options.push(format!("Port {port}"));
        }
        let config = HostConfig::read(access, alias, &command)?;
        let mut jumps = Vec::new();
        if let Some(mut jump) = last_jump(&config, alias)? {
            jump.config_file = jump.config_file.or(command.config_file);
            let written = config.expand(jump.destination.as_deref().unwrap_or_default())?;
            let address = format!("ssh://{}/", written.trim_start_matches("ssh://"));
            let url = gix_url::parse(address.as_bytes().as_bstr())
                .map_err(|_| fatal!("the jump host '{written}' is not of the form [USER@]HOST[:PORT]"))?;
            let before = Self::plan(access, &url, jump, depth + 1)?;
            jumps = before.jumps;
            jumps.push(before.destination);
        }
        Ok(Self { jumps, destination: Hop::of(access, &config)? })
    }
}

/// The call of `ssh` that reaches the jump host just before this host, if it has one.
fn last_jump(config: &HostConfig, alias: &str) -> Result<Option<CommandLine>> {
    if let Some(command) = config.value("proxycommand").filter(|command| *command != "none") {
        return CommandLine::parse_jump(command).map(Some).ok_or_else(|| {
            fatal!("'{alias}' is reached by a ProxyCommand, and ztac-git starts no program")
                .hint("use ProxyJump, or an https:// URL")
        });
    }
    let Some(list) = config.value("proxyjump").filter(|list| *list != "none") else { return Ok(None) };
    let (options, last) = match list.rsplit_once(',') {
        Some((earlier, last)) => (vec![format!("ProxyJump {earlier}")], last),
        None => (Vec::new(), list),
    };
    Ok(Some(CommandLine { options, destination: Some(last.into()), ..CommandLine::default() }))
}

impl Hop {
    fn of(access: &Access<'_>, config: &HostConfig) -> Result<Self> {
        let host = config.host();
        let port = config.port()?;
        let user =
            config.user().ok_or_else(|| fatal!("there is no user name to log in with").hint("write user@host"))?;
        let mut lists = config.paths("userknownhostsfile", &OWN_KNOWN_HOSTS)?;
        lists.extend(config.paths("globalknownhostsfile", &SYSTEM_KNOWN_HOSTS)?);
        let mut known = match config.value("hostkeyalias") {
            Some(alias) => KnownKeys::read(&lists, &alias.to_ascii_lowercase(), 22)?,
            None => KnownKeys::read(&lists, &host, port)?,
        };
        for file in config.paths("revokedhostkeys", &[])? {
            known.revoke_those_in(&file)?;
        }
        let agent = match config.value("identityagent") {
            None | Some("SSH_AUTH_SOCK") => access.ssh_agent.clone(),
            Some("none") => None,
            Some(socket) => match socket.strip_prefix('$').filter(|name| !name.starts_with('{')) {
                Some(name) => access.owner.variable(name).map(PathBuf::from),
                None => Some(config.path(socket)?),
            },
        };
        Ok(Self {
            user: user.into(),
            key_files: config.paths("identityfile", &DEFAULT_KEYS)?,
            certificate_files: config.paths("certificatefile", &[])?,
            only_those_keys: config.is("identitiesonly", &["yes", "true"]),
            host,
            port,
            agent,
            known,
        })
    }
}
