//! Sends the network tool's request. The key holder does it, since it may add a credential.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::net::SocketAddr;
use std::path::Path;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use ureq::Agent;
use ureq::http::{HeaderName, Method, Request, Uri};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};

use super::{Fetch, Header, MAX_HEAD_BYTES};
use crate::base::{Context, Error, Result};
use crate::broker::Fetched;
use crate::git::remote::{Access, LoginRequest};
use crate::key_holder::{self, Line};
use crate::policy::{Policy, Source};
use crate::tools::access::with_settings;
use crate::tools::dial::{ChosenWay, Way, way_to};
use crate::tools::logins::{Presented, login, present};

/// With these, a server that echoes a credential would do so in a form that can't be recognised.
const DISGUISING_HEADERS: [&str; 2] = ["accept-encoding", "range"];

/// The file for the answer's body follows it.
#[derive(Serialize, Deserialize)]
pub struct FetchJob {
    policy: Source,
    fetch: Fetch,
    way: ChosenWay,
}

impl FetchJob {
    /// In the broker: has a request sent that has been let through. The answer's body waits in `scratch`.
    pub fn ask(fetch: &Fetch, policy: &Policy, scratch: &Path) -> Result<Fetched> {
        let way = ChosenWay::of(way_to(&policy.network, &fetch.endpoint)?);
        let mut file = tempfile::tempfile_in(scratch)?;
        let line = key_holder::open("fetch", &Self { policy: policy.source.clone(), fetch: fetch.clone(), way })?;
        line.hand(&file)?;
        let fetched: Fetched = line.outcome()?;
        file.rewind()?;
        Ok(Fetched { body: Some(file), ..fetched })
    }

    pub fn serve(self, line: &Line) -> Result {
        let (Self { policy, fetch, way }, file) = (self, line.take()?);
        let send = || {
            let (policy, way) = (Policy::load(&policy)?, way.to(&fetch.endpoint)?);
            with_settings(&policy, None, |access| fetch.exchange(&policy, access, way, &file))
        };
        line.send(&send())
    }
}

/// Answers with the addresses that were checked, so that no second lookup can give others.
#[derive(Debug)]
struct Pinned(Vec<SocketAddr>);

impl Resolver for Pinned {
    fn resolve(&self, _: &Uri, _: &ureq::config::Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut addresses = self.empty();
        self.0.iter().for_each(|address| addresses.push(*address));
        Ok(addresses)
    }
}

impl Fetch {
    /// The header that carries the operator's credential, and the spellings in which it must not come back.
    fn credential(&self, policy: &Policy) -> Result<Option<(Header, [String; 2])>> {
        let Some(scheme) = self.scheme(policy) else { return Ok(None) };
        let wanted = LoginRequest { secure: self.secure, host: self.authority(), ..LoginRequest::default() };
        let Some(login) = login(policy, &wanted)? else { return Ok(None) };
        let Presented { name, value, spellings } = present(scheme, login)?;
        let added = (name, value);
        let clashes = |name: &&HeaderName| **name == added.0 || DISGUISING_HEADERS.contains(&name.as_str());
        if let Some(name) = self.headers.iter().map(|(name, _)| name).find(clashes) {
            return Err(Error::usage(format!("the header '{name}' can't go with the operator's credential"))
                .hint("leave it out"));
        }
        Ok(Some((added, spellings)))
    }

    /// The answer's body goes to `file`.
    fn exchange(&self, policy: &Policy, access: &Access<'_>, way: Way, mut file: &File) -> Result<Fetched> {
        let config = access
            .http(self.secure)?
            .user_agent(concat!("ztac/", env!("CARGO_PKG_VERSION")))
            .timeout_global(Some(policy.network.patience()))
            .max_response_header_size(MAX_HEAD_BYTES);
        let agent = match way {
            Way::Direct(addresses) => {
                Agent::with_parts(config.proxy(None).build(), DefaultConnector::new(), Pinned(addresses))
            }
            Way::Upstream(proxy) => config.proxy(Some(proxy)).build().into(),
        };
        let (added, secrets) = self.credential(policy)?.unzip();
        let mut request = Request::builder().method(&self.method).uri(self.url());
        for (name, value) in self.headers.iter().chain(&added) {
            request = request.header(name, value);
        }
        let has_body = !self.body.is_empty() || [Method::POST, Method::PUT, Method::PATCH].contains(&self.method);
        let sent = match has_body {
            true => request.body(self.body.as_slice()).map(|request| agent.run(request)),
            false => request.body(()).map(|request| agent.run(request)),
        };
        let failure = |why: &dyn std::fmt::Display| {
            failed!("cannot fetch from {}: {why}", self.endpoint)
                .hint("check the address and the server; `timeout_seconds` under [network] sets how long it may take")
        };
        let (head, body) = sent.map_err(|why| failure(&why))?.map_err(|why| failure(&why))?.into_parts();
        let limit = policy.network.max_response_bytes();
        let (mut body, mut window, mut length) = (body.into_reader(), Vec::new(), 0);
        let secrets = secrets.as_ref().map_or(&[][..], |secrets| secrets);
        let check = |bytes: &[u8]| match secrets.iter().any(|secret| bytes.contains_str(secret)) {
            true => Err(Error::denied(format!(
                "{} sent the operator's credential back, so its answer is withheld",
                self.endpoint
            ))),
            false => Ok(()),
        };
        head.headers.iter().try_for_each(|(name, value)| check(name.as_ref()).and(check(value.as_bytes())))?;
        loop {
            // The end of the last piece stays, for a secret that lies across two.
            window.drain(..window.len().saturating_sub(secrets.iter().map(String::len).max().unwrap_or(0)));
            let read = body.by_ref().take(1 << 16).read_to_end(&mut window).map_err(|why| failure(&why))?;
            length += read as u64;
            if length > limit {
                return Err(failed!("the answer from {} is larger than {limit} bytes", self.endpoint)
                    .hint("use the proxy, or have the operator raise `max_response_bytes` under [network]"));
            }
            check(&window)?;
            file.write_all(&window[window.len() - read..]).context(|| "cannot store the answer")?;
            if read == 0 {
                break;
            }
        }
        let headers = head.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().into())).collect();
        Ok(Fetched { status: head.status.as_u16(), headers, length, body: None })
    }
}
