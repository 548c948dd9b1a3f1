//! The caller's own limits on connections: `protocol.allow` and its relatives.

use bstr::ByteSlice;

use super::Planner;
use crate::base::Result;
use crate::git::Repo;
use crate::git::remote::{Address, Remote};
use crate::git::support::Occasion;

fn is_allowed(repo: &Repo, transport: &str) -> Result<bool> {
    if let Some(list) = repo.call.var("GIT_ALLOW_PROTOCOL") {
        return Ok(list.split_str(":").any(|name| name == transport.as_bytes()));
    }
    // Each of these transports is built in, so even a repository's own setting starts nothing.
    let last = |key: &str| repo.config.entries.iter().rfind(|entry| entry.key == key);
    let usual = if transport == "file" { "user" } else { "always" };
    let rule = last(&format!("protocol.{transport}.allow")).or(last("protocol.allow"));
    match rule.map_or(usual.into(), |entry| entry.text().to_ascii_lowercase()).as_slice() {
        b"always" => Ok(true),
        b"never" => Ok(false),
        b"user" => Ok(repo.call.var_flag("GIT_PROTOCOL_FROM_USER")? != Some(false)),
        other => {
            Err(fatal!("unknown value for protocol.allow: {}", other.as_bstr()).hint("it is always, user or never"))
        }
    }
}

/// Comes before each connection.
pub fn check_transport(planner: &mut Planner, remote: &Remote) -> Result {
    let (transport, family, has_password) = match Address::parse(&remote.url) {
        Ok(Address::Local(_)) => ("file", "file", false),
        Ok(Address::Ssh(url)) => ("ssh", "ssh", url.password().is_some()),
        Ok(Address::Http(url)) if url.scheme == gix_url::Scheme::Https => ("https", "http", url.password().is_some()),
        Ok(Address::Http(url)) => ("http", "http", url.password().is_some()),
        // The broker refuses it.
        Err(_) => return Ok(()),
    };
    if !is_allowed(&planner.repo, transport)? {
        return Err(fatal!("transport '{transport}' not allowed").hint("see protocol.allow and GIT_ALLOW_PROTOCOL"));
    }
    let complaint = format!("URL '{}' uses plaintext credentials", remote.shown);
    match planner.repo.config.string("transfer.credentialsInUrl").filter(|_| has_password) {
        Some(action) if action == "die" => return Err(fatal!("{complaint}")),
        Some(action) if action == "warn" => put!(planner.err, "warning: ", complaint, "\n")?,
        _ => {}
    }
    planner.check_settings(Occasion { names: &["remote", family], remote: Some(remote), args: None })
}
