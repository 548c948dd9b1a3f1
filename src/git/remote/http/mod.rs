//! HTTP over rustls, and Git's smart protocol on it.

pub mod proxy;
mod settings;

use std::fs::File;
use std::io::{self, Read};
use std::net::ToSocketAddrs;
use std::sync::Arc;

use base64::Engine;
use gix_url::{Scheme, Url};
use ureq::http::{Request, Response};
use ureq::tls::{Certificate, RootCerts, TlsConfig, TlsConfigBuilder};
use ureq::unversioned::transport::DefaultConnector;
use ureq::{Agent, AsSendBody, Body, Proxy, SendBody};

pub use settings::Support;

use super::protocol::{Channel, OFFER_V2};
use super::trust::{self, Private, PublicOnly, Trust};
use super::{Access, Counted, IpFamily, Login, LoginRequest, Service};
use crate::base::{Error, Result, text};
use settings::Settings;

pub const MAX_REDIRECTS: usize = 5;
/// Of the text in which a server explains a refusal.
const MAX_EXPLANATION_BYTES: u64 = 8 << 10;
const USER_AGENT: &str = concat!("git/2.47 (ztac-git ", env!("CARGO_PKG_VERSION"), ")");

#[derive(Clone, Copy)]
pub enum Payload<'a> {
    Nothing,
    Bytes(&'a [u8]),
    File(&'a File),
}

/// Talks to one origin, and to no other, so a login can't follow a redirect away.
pub struct Client<'a> {
    access: &'a Access<'a>,
    agent: Agent,
    origin: String,
    /// Whom a login would be for.
    wanted: LoginRequest,
    trust: Trust,
    may_log_in: bool,
    follows_redirects: bool,
    from_url: Option<Login>,
    login: Option<Login>,
    /// The owner's `http.extraHeader` and cookies.
    extra_headers: Vec<(String, String)>,
    /// The last request had an answer, which was a redirect or blamed the request.
    turned_away: bool,
}

/// The value of an `Authorization` header.
pub fn basic(user: &str, secret: &str) -> String {
    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{user}:{secret}")))
}

/// `named` takes the place of the system's authorities. The policy's count in any case.
fn roots(access: &Access<'_>, named: Option<Vec<Certificate<'static>>>) -> Result<RootCerts> {
    let mut roots = named.unwrap_or_else(|| {
        let system = rustls_native_certs::load_native_certs().certs;
        system.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
    });
    if let Some(path) = &access.ca_file {
        roots.extend(settings::certificates(path)?);
    }
    Ok(roots.into())
}

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build")]
    let provider = rustls::crypto::ring::default_provider();
    Arc::new(provider)
}

fn tls() -> TlsConfigBuilder {
    TlsConfig::builder().unversioned_rustls_crypto_provider(provider())
}

impl Access<'_> {
    /// For a connection that the caller makes itself.
    pub fn tls_client(&self) -> Result<rustls::ClientConfig> {
        let mut store = rustls::RootCertStore::empty();
        if let RootCerts::Specific(roots) = roots(self, None)? {
            store.add_parsable_certificates(roots.iter().map(|root| root.der().into()));
        }
        let builder = rustls::ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        Ok(builder
            .map_err(|why| fatal!("cannot set up TLS: {why}"))?
            .with_root_certificates(store)
            .with_no_client_auth())
    }

    /// Settings that follow no redirect, and wait for nothing for good.
    pub fn http(&self, secure: bool) -> Result<ureq::config::ConfigBuilder<ureq::typestate::AgentScope>> {
        let patience = Some(self.patience);
        Ok(Agent::config_builder()
            .tls_config(if secure { tls().root_certs(roots(self, None)?) } else { tls() }.build())
            .http_status_as_error(false)
            .ip_family(match self.family {
                IpFamily::Any => ureq::config::IpFamily::Any,
                IpFamily::V4 => ureq::config::IpFamily::Ipv4Only,
                IpFamily::V6 => ureq::config::IpFamily::Ipv6Only,
            })
            .max_redirects(0)
            .timeout_resolve(patience)
            .timeout_connect(patience)
            .timeout_recv_response(patience)
            .timeout_per_read(patience)
            .timeout_per_write(patience))
    }
}

/// `host[:port]`, without the usual port.
pub fn host(url: &Url) -> Result<String> {
    let name = url.host().ok_or_else(|| fatal!("the URL has no host"))?.to_ascii_lowercase();
    let port = url.port.filter(|port| *port != if url.scheme == Scheme::Https { 443 } else { 80 });
    Ok(port.map_or(name.clone(), |port| format!("{name}:{port}")))
}

/// `scheme://host[:port]`.
pub fn origin(url: &Url) -> Result<String> {
    Ok(format!("{}://{}", url.scheme.as_str(), host(url)?))
}

fn at_private_address(host: &str) -> Error {
    fatal!("the LFS host {host} is at a private address").hint(trust::advice(host))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_unbracketed().unwrap_or_default();
    host.eq_ignore_ascii_case("localhost") || host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn choose_proxy(access: &Access<'_>, settings: &Settings, url: &Url) -> Result<Option<Proxy>> {
    let variable = |name: &str| access.owner.variable(name).map(String::from);
    let host = url.host().unwrap_or_default();
    match settings.proxy() {
        _ if is_loopback(url) => Ok(None),
        Some(address) if address.is_empty() || proxy::is_exempt(variable, host) => Ok(None),
        Some(address) => proxy::parse(&address, "http.proxy").map(Some),
        None if url.scheme == Scheme::Https => proxy::from_variables(variable, &proxy::FOR_HTTPS, host),
        None => proxy::from_variables(variable, &proxy::FOR_HTTP, host),
    }
}

impl<'a> Client<'a> {
    /// `path` is the repository's. It chooses among the owner's settings.
    pub fn new(access: &'a Access<'a>, url: &Url, path: &str, trust: Trust) -> Result<Self> {
        let secure = url.scheme == Scheme::Https;
        let (host, name) = (host(url)?, url.host().unwrap_or_default().to_ascii_lowercase());
        // A name that would need escaping is left out, and so fits no setting that is for one user.
        let is_plain = |user: &&str| !user.contains(['@', '/', ':', '?', '#', '%']);
        let user = url.user().filter(is_plain).map(|user| format!("{user}@")).unwrap_or_default();
        let settings = Settings::new(access.owner, &format!("{}://{user}{host}{path}", url.scheme.as_str()))?;
        let proxy = choose_proxy(access, &settings, url)?;
        let mut tls = tls();
        if secure || proxy.is_some() {
            tls = tls.root_certs(roots(access, settings.authorities()?)?).disable_verification(!settings.verifies()?);
        }
        // A host that only a server has named gets nothing that identifies the owner.
        let mut extra_headers = Vec::new();
        if trust.logs_in {
            tls = tls.client_cert(settings.client_certificate()?);
            extra_headers = settings.extra_headers()?;
            extra_headers.extend(settings.cookies(secure, &name, path)?.map(|cookies| ("Cookie".into(), cookies)));
        }
        let user_agent = settings.user_agent().unwrap_or(USER_AGENT.into());
        let config = access.http(false)?.tls_config(tls.build()).proxy(proxy).user_agent(user_agent).build();
        // A proxy resolves the name for itself, so all that can be done is to look first.
        let addresses = || (url.host_unbracketed().unwrap_or_default(), 0).to_socket_addrs();
        if !trust.private && config.proxy().is_some() && addresses().is_ok_and(|found| !trust::are_public(found)) {
            return Err(at_private_address(&host));
        }
        let agent = if trust.private {
            config.into()
        } else {
            Agent::with_parts(config, DefaultConnector::new(), PublicOnly { host: name })
        };
        let wanted = LoginRequest {
            secure,
            host,
            user: url.user().map(String::from).or(settings.user()),
            path: settings.tells_path()?.then(|| path.trim_matches('/').to_owned()),
        };
        let mut client = Self {
            access,
            agent,
            origin: origin(url)?,
            wanted,
            trust,
            may_log_in: secure || is_loopback(url),
            follows_redirects: settings.follows_redirects()?,
            from_url: url.password().map(|password| (url.user().unwrap_or_default().to_owned(), password.to_owned())),
            login: None,
            extra_headers,
            turned_away: false,
        };
        if trust.logs_in && settings.logs_in_unasked() {
            client.log_in()?;
        }
        Ok(client)
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsSendBody,
    ) -> Result<Response<Body>> {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.origin));
        let login = self.login.as_ref().map(|(user, secret)| basic(user, secret));
        let mut all = headers.to_vec();
        let extra = self.extra_headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        for header in login.as_deref().map(|value| ("Authorization", value)).into_iter().chain(extra) {
            // A request has one login: its own, or else the one that was asked for, or else the owner's header.
            if !has_login(&[header]) || !has_login(&all) {
                all.push(header);
            }
        }
        for (name, value) in all {
            request = request.header(name, value);
        }
        let request = request.body(body).map_err(|error| fatal!("the request can't be made: {error}"))?;
        self.agent.run(request).map_err(|error| match error {
            ureq::Error::Other(why) if why.is::<Private>() => at_private_address(&self.wanted.host),
            _ => fatal!("{error}").hint("check the address, the network, and that the server's certificate is trusted"),
        })
    }

    /// Takes up a login, unless the one that there is has been tried.
    fn log_in(&mut self) -> Result {
        let host = &self.wanted.host;
        if self.login.as_ref().is_some_and(|(_, secret)| secret.is_empty()) {
            return Err(no_login(host));
        }
        if self.login.is_some() {
            return Err(
                fatal!("{host} refused the login").hint("the operator should check its [[credential]] in the policy")
            );
        }
        if !self.may_log_in {
            return Err(fatal!("{host} asks for a login, which is never sent unencrypted").hint("use an https:// URL"));
        }
        let login = self.from_url.take().map_or_else(|| (self.access.login)(&self.wanted), |login| Ok(Some(login)))?;
        // Some hosts take a token in the user's place, with no password.
        let login = login.or_else(|| Some((self.wanted.user.clone()?, String::new())));
        self.login = Some(login.ok_or_else(|| no_login(host))?);
        Ok(())
    }

    /// Adds what the server wrote for people to read, which is where a host explains single sign-on.
    fn explained(&self, error: Error, response: Response<Body>) -> Error {
        if response.body().mime_type() != Some("text/plain") {
            return error;
        }
        let mut said = Vec::new();
        let read = response.into_body().into_reader().take(MAX_EXPLANATION_BYTES).read_to_end(&mut said);
        if read.is_err() || said.len() as u64 == MAX_EXPLANATION_BYTES {
            // The last line may end in the middle of a secret, which would then not be recognised.
            said.truncate(said.iter().rposition(|byte| *byte == b'\n').unwrap_or(0));
        }
        let mut said = String::from_utf8_lossy(&said).into_owned();
        for secret in self.secrets().iter().filter(|secret| !secret.is_empty()) {
            said = said.replace(secret, "<HIDDEN>");
        }
        let lines: String = said.trim_end().lines().map(|line| format!("\nremote: {}", text::line(line))).collect();
        let explained = fatal!("{error}{lines}");
        match error.advice() {
            Some(advice) => explained.hint(advice),
            None => explained,
        }
    }

    /// What has been sent that a server's message must not pass on to the caller.
    fn secrets(&self) -> Vec<String> {
        let mut values: Vec<String> = self.extra_headers.iter().map(|(_, value)| value.clone()).collect();
        let mut secrets = Vec::new();
        if let Some((user, secret)) = &self.login {
            values.push(basic(user, secret));
            secrets.push(secret.clone());
        }
        // Shorter words are schemes such as `Bearer`, and the names of cookies.
        let words = values.iter().flat_map(|value| value.split([' ', ';', '='])).filter(|word| word.len() >= 8);
        words.map(String::from).chain(secrets).collect()
    }

    /// Logs in if asked to, and follows redirects within the origin. Gives the last path with its response,
    /// whatever that is.
    pub fn exchange(
        &mut self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Payload<'_>,
    ) -> Result<(String, Response<Body>)> {
        let mut path = path.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            self.turned_away = false;
            let response = match body {
                Payload::Nothing => self.send(method, &path, headers, ())?,
                Payload::Bytes(bytes) => self.send(method, &path, headers, bytes)?,
                Payload::File(mut file) => {
                    io::Seek::rewind(&mut file)?;
                    let length = file.metadata()?.len().to_string();
                    let mut counted = Counted { from: file, bytes: 0, progress: self.access.progress };
                    self.send(
                        method,
                        &path,
                        &[headers, &[("Content-Length", &length)]].concat(),
                        SendBody::from_reader(&mut counted),
                    )?
                }
            };
            self.turned_away = response.status().is_redirection() || response.status().is_client_error();
            if redirect(&response).is_some() && !self.follows_redirects {
                return Err(fatal!("it redirects, and http.followRedirects is false").hint("use the new address"));
            }
            let within = redirect(&response).map(|to| to.strip_prefix(&self.origin).unwrap_or(to));
            match within.filter(|path| path.starts_with('/') && !path.starts_with("//")) {
                Some(next) => path = next.to_owned(),
                None if response.status() == 401 && self.trust.logs_in && !has_login(headers) => {
                    self.log_in().map_err(|error| self.explained(error, response))?;
                }
                None => return Ok((path, response)),
            }
        }
        Err(endless_redirects())
    }

    /// As [`Self::exchange`], for a response that must be a success.
    fn request(
        &mut self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Payload<'_>,
    ) -> Result<(String, Response<Body>)> {
        let (path, response) = self.exchange(method, path, headers, body)?;
        if response.status().is_success() {
            Ok((path, response))
        } else {
            Err(self.explained(refusal(&response), response))
        }
    }
}

fn no_login(host: &str) -> Error {
    fatal!("{host} asks for a login, and there is none")
        .hint(format!("the operator can add a [[credential]] with host = \"{host}\" to the policy"))
}

fn has_login(headers: &[(&str, &str)]) -> bool {
    headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
}

/// Where a response leads, if it is a redirect.
pub fn redirect(response: &Response<Body>) -> Option<&str> {
    let to = response.headers().get("location").and_then(|to| to.to_str().ok()).unwrap_or_default();
    matches!(response.status().as_u16(), 301..=303 | 307 | 308).then_some(to)
}

pub fn refusal(response: &Response<Body>) -> Error {
    match redirect(response) {
        Some(to) => {
            let to = super::display_url(to.split('?').next().unwrap_or_default().as_bytes());
            fatal!("it redirects to another server, '{to}'").hint("if that is right, use that address")
        }
        None => fatal!("the server answered {}", response.status())
            .hint("check the address, and that the login may do this"),
    }
}

pub fn endless_redirects() -> Error {
    fatal!("it redirects more than {MAX_REDIRECTS} times")
}

pub struct Http<'a> {
    client: Client<'a>,
    /// The repository's path on the server.
    base: String,
    service: &'static str,
    /// The header that offers version 2, if it is offered.
    offer: Option<(&'static str, &'static str)>,
    response: Box<dyn Read>,
}

impl<'a> Http<'a> {
    pub fn open(access: &'a Access<'a>, url: &Url, service: Service, offers_v2: bool) -> Result<Self> {
        let start = url.original_path().to_string();
        let mut client = Client::new(access, url, &start, Trust::FULL)?;
        let service = service.program();
        let discovery = format!("/info/refs?service={service}");
        let offer = offers_v2.then_some(("Git-Protocol", OFFER_V2));
        let target = format!("{}{discovery}", start.trim_end_matches('/'));
        let (path, response) = client.request("GET", &target, offer.as_slice(), Payload::Nothing)?;
        let smart = response.body().mime_type() == Some(&format!("application/x-{service}-advertisement"));
        let base = path.strip_suffix(&discovery).filter(|_| smart);
        let base = base
            .ok_or_else(|| fatal!("it is not a Git server that speaks the smart protocol").hint("check the address"))?;
        Ok(Self {
            client,
            base: base.to_owned(),
            service,
            offer,
            response: Box::new(response.into_body().into_reader()),
        })
    }
}

impl Read for Http<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.response.read(buffer)
    }
}

impl Channel for Http<'_> {
    fn send(&mut self, request: File) -> Result {
        let [sent, wanted] = ["request", "result"].map(|part| format!("application/x-{}-{part}", self.service));
        let mut headers = vec![("Content-Type", sent.as_str()), ("Accept", wanted.as_str())];
        headers.extend(self.offer);
        let (_, response) = self.client.request(
            "POST",
            &format!("{}/{}", self.base, self.service),
            &headers,
            Payload::File(&request),
        )?;
        self.response = Box::new(response.into_body().into_reader());
        Ok(())
    }

    fn was_turned_away(&self) -> bool {
        self.client.turned_away
    }
}
