//! Decides how a host is reached. A name is resolved here, once, and only the addresses that pass are used.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use serde::{Deserialize, Serialize};
use ureq::{Proxy, ProxyProtocol};

use crate::base::address::inward;
use crate::base::{Error, Result};
use crate::git::remote::proxy;
use crate::policy::{Endpoint, Host, Network};

/// More of a name's addresses than this are not tried.
const MAX_ADDRESSES: usize = 8;
/// A tunnel has no scheme to choose by. The last two are often for SOCKS, and so count only without the others.
const PROXY_VARIABLES: [&str; 6] = ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];

#[derive(Clone)]
pub enum Way {
    Direct(Vec<SocketAddr>),
    /// The operator's own proxy, which resolves the name itself.
    Upstream(Proxy),
}

fn how_to_allow(endpoint: &Endpoint) -> String {
    format!(
        "the operator can allow it with `ztac run --allow-host {endpoint}`, or in `allow` under [network] in the policy; \
         for a cell that is running, with `ztac allow CELL {endpoint}`"
    )
}

/// Comes before the name is resolved, since even a lookup sends something out.
pub fn check_listed(network: &Network, endpoint: &Endpoint) -> Result {
    if !network.allow.iter().any(|pattern| pattern.admits(endpoint)) {
        return Err(Error::denied(format!("{endpoint} is not an allowed host")).hint(how_to_allow(endpoint)));
    }
    match endpoint.host {
        Host::Address(address) => screen(network, endpoint, &[address]).map(drop),
        Host::Name(_) => Ok(()),
    }
}

/// Those of a host's addresses that are public, or that the allowlist spells out.
fn screen(network: &Network, endpoint: &Endpoint, addresses: &[IpAddr]) -> Result<Vec<SocketAddr>> {
    let (mut passed, mut refusal) = (Vec::new(), None);
    for address in addresses.iter().map(IpAddr::to_canonical) {
        let literal = Endpoint { host: Host::Address(address), port: endpoint.port };
        let listed = network.allow.iter().any(|pattern| pattern.address().is_some() && pattern.admits(&literal));
        match inward(address).filter(|_| !listed) {
            None => passed.push(SocketAddr::new(address, endpoint.port)),
            Some(class) => drop(refusal.get_or_insert_with(|| {
                Error::denied(format!("{endpoint} is at a {class} address, which must be listed literally"))
                    .hint(how_to_allow(&literal))
            })),
        }
    }
    passed.truncate(MAX_ADDRESSES);
    if passed.is_empty() {
        Err(refusal.unwrap_or_else(|| failed!("{} has no address", endpoint.host)))
    } else {
        Ok(passed)
    }
}

/// The addresses of a host, as far as its spelling gives them.
pub fn spelled(host: &Host) -> Option<Vec<IpAddr>> {
    match host {
        Host::Address(address) => Some(vec![*address]),
        name => name.is_loopback().then(|| vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]),
    }
}

fn upstream_for(endpoint: &Endpoint) -> Result<Option<Proxy>> {
    if endpoint.host.is_loopback() {
        return Ok(None);
    }
    proxy::from_variables(|name| std::env::var(name).ok(), &PROXY_VARIABLES, &endpoint.host.to_string())
}

/// A [`Way`] as the key holder is told it, which has the same variables.
#[derive(Serialize, Deserialize)]
pub struct ChosenWay(Option<Vec<SocketAddr>>);

impl ChosenWay {
    pub fn of(way: Way) -> Self {
        Self(if let Way::Direct(addresses) = way { Some(addresses) } else { None })
    }

    pub fn to(self, endpoint: &Endpoint) -> Result<Way> {
        match self.0 {
            Some(addresses) => Ok(Way::Direct(addresses)),
            None => upstream_for(endpoint)?.map(Way::Upstream).ok_or_else(|| fatal!("the operator's proxy is gone")),
        }
    }
}

/// For a host that has been let through.
pub fn way_to(network: &Network, endpoint: &Endpoint) -> Result<Way> {
    let known = spelled(&endpoint.host).map(|addresses| screen(network, endpoint, &addresses)).transpose()?;
    match (upstream_for(endpoint)?, known) {
        (Some(proxy), _) if proxy.protocol() == ProxyProtocol::Http => Ok(Way::Upstream(proxy)),
        (Some(_), _) => Err(failed!("the operator's proxy is not a plain HTTP proxy")
            .hint("the operator should give an http:// address in HTTPS_PROXY")),
        (None, Some(addresses)) => Ok(Way::Direct(addresses)),
        (None, None) => {
            let found = (endpoint.host.to_string(), endpoint.port).to_socket_addrs();
            let found = found.map_err(|why| failed!("cannot find {}: {why}", endpoint.host).hint("check the name"))?;
            screen(network, endpoint, &found.map(|address| address.ip()).collect::<Vec<_>>()).map(Way::Direct)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passed(allow: &[&str], addresses: &[&str]) -> Result<Vec<String>> {
        let mut network = Network::default();
        network.allow = allow.iter().map(|pattern| pattern.parse().unwrap()).collect();
        let addresses: Vec<IpAddr> = addresses.iter().map(|address| address.parse().unwrap()).collect();
        let passed = screen(&network, &Endpoint::parse("a.test:443", None).unwrap(), &addresses)?;
        Ok(passed.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn a_name_leads_inward_only_to_an_address_that_is_listed_literally() {
        assert_eq!(passed(&["a.test"], &["10.0.0.1", "11.0.0.1"]).unwrap(), ["11.0.0.1:443"]);
        assert_eq!(passed(&["a.test", "10.0.0.1"], &["::ffff:10.0.0.1", "10.0.0.2"]).unwrap(), ["10.0.0.1:443"]);
        for allow in [&["a.test"][..], &["*:*"], &["a.test", "10.0.0.1:22"]] {
            let refusal = passed(allow, &["10.0.0.1"]).unwrap_err().report();
            assert!(refusal.contains("private address") && refusal.contains("--allow-host 10.0.0.1:443"), "{refusal}");
        }
    }
}
