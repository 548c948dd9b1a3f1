//! The network tool: one HTTP exchange. It follows no redirect, so each is a new request for the broker to judge.

pub mod exchange;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use ureq::http::{HeaderName, HeaderValue, Method, Uri};

use super::files::MAX_FILE_BYTES;
use crate::base::{Bytes, Error, Result, text};
use crate::policy::{Endpoint, Policy, RequestLine};

const METHODS: [Method; 7] =
    [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::OPTIONS];
/// The tool frames the request and names its host.
const OWN_HEADERS: &str =
    "host content-length transfer-encoding connection upgrade te trailer expect proxy-authorization";
const MAX_HEAD_BYTES: usize = 64 << 10;
const SHOWN_BODY_BYTES: usize = 64 << 10;

type Header = (HeaderName, HeaderValue);

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Unchecked", into = "Unchecked")]
pub struct Fetch {
    pub method: Method,
    secure: bool,
    pub endpoint: Endpoint,
    path: String,
    query: Option<String>,
    headers: Vec<Header>,
    pub body: Bytes,
}

/// A request as it is sent to a broker, and stored.
#[derive(Serialize, Deserialize)]
struct Unchecked {
    method: String,
    url: String,
    headers: Vec<(String, Bytes)>,
    body: Bytes,
}

impl TryFrom<Unchecked> for Fetch {
    type Error = Error;

    fn try_from(Unchecked { method, url, headers, body }: Unchecked) -> Result<Self> {
        Self::new(&method, &url, &headers, body)
    }
}

impl From<Fetch> for Unchecked {
    fn from(fetch: Fetch) -> Self {
        Self { method: fetch.method.to_string(), url: fetch.url(), headers: fetch.spelled_headers(), body: fetch.body }
    }
}

/// What stays off the record.
#[derive(Serialize, Deserialize)]
struct Details {
    query: Option<String>,
    headers: Vec<(String, Bytes)>,
    body: Bytes,
}

fn header(name: &str, value: &[u8]) -> Result<Header> {
    let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value).ok());
    let (name, value) = parsed.ok_or_else(|| {
        Error::usage(format!("the header '{}' is malformed", text::line(name)))
            .hint("a name is one word, and a value holds no line break or control character")
    })?;
    if OWN_HEADERS.split(' ').any(|own| name == own) {
        return Err(Error::usage(format!("the tool sets the header '{name}' itself")).hint("leave it out"));
    }
    Ok((name, value))
}

impl Fetch {
    pub fn new(method: &str, url: &str, headers: &[(String, Bytes)], body: Bytes) -> Result<Self> {
        let method =
            METHODS.into_iter().find(|known| known.as_str().eq_ignore_ascii_case(method)).ok_or_else(|| {
                Error::usage(format!("'{method}' is not one of GET, HEAD, POST, PUT, PATCH, DELETE and OPTIONS"))
            })?;
        let invalid =
            |why: String| Error::usage(why).hint("give an http:// or https:// URL, with odd characters escaped");
        let uri: Uri = url.parse().map_err(|why| invalid(format!("the URL is not valid: {why}")))?;
        let (secure, authority) = match (uri.scheme_str(), uri.authority()) {
            (Some(scheme @ ("http" | "https")), Some(authority)) => (scheme == "https", authority.as_str()),
            _ => return Err(invalid("the URL has no host, or another scheme".into())),
        };
        if authority.contains('@') {
            return Err(Error::usage("the URL holds a login").hint("give it in an Authorization header"));
        }
        let head = url.len() + headers.iter().map(|(name, value)| name.len() + value.len() + 4).sum::<usize>();
        if body.len() > MAX_FILE_BYTES || head > MAX_HEAD_BYTES {
            return Err(failed!("the request is larger than the tool takes: 16 MiB of body, and 64 KiB of the rest")
                .hint("send it through the proxy"));
        }
        Ok(Self {
            method,
            secure,
            endpoint: Endpoint::parse(authority, Some(if secure { 443 } else { 80 })).map_err(invalid)?,
            path: uri.path().to_owned(),
            query: uri.query().map(Into::into),
            headers: headers.iter().map(|(name, value)| header(name, value)).collect::<Result<_>>()?,
            body,
        })
    }

    pub(super) fn from_details(method: &str, location: &str, details: &[u8]) -> Result<Self> {
        let Details { query, headers, body } = serde_json::from_slice(details)?;
        Self::new(method, &query.map_or(location.into(), |query| format!("{location}?{query}")), &headers, body)
    }

    fn spelled_headers(&self) -> Vec<(String, Bytes)> {
        self.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().into())).collect()
    }

    pub(super) fn details(&self) -> Result<Vec<u8>> {
        let headers = self.spelled_headers();
        Ok(serde_json::to_vec(&Details { query: self.query.clone(), headers, body: self.body.clone() })?)
    }

    /// The host, with its port unless that is the usual one.
    fn authority(&self) -> String {
        let is_usual = self.endpoint.port == if self.secure { 443 } else { 80 };
        if is_usual { self.endpoint.host.to_string() } else { self.endpoint.to_string() }
    }

    pub fn origin(&self) -> String {
        format!("{}://{}", if self.secure { "https" } else { "http" }, self.authority())
    }

    /// The URL without its query.
    pub fn location(&self) -> String {
        self.origin() + &self.path
    }

    pub fn url(&self) -> String {
        self.query.as_ref().map_or(self.location(), |query| format!("{}?{query}", self.location()))
    }

    pub(super) fn line(&self) -> RequestLine {
        let headers = self.headers.iter().cloned().collect();
        RequestLine::new(self.method.as_str(), &self.path, self.query.as_deref(), &headers)
    }

    /// How the operator's credential for this host is sent, if the tool may use it.
    fn scheme<'a>(&self, policy: &'a Policy) -> Option<&'a str> {
        let credential = policy.credentials.iter().rfind(|credential| credential.host == self.authority())?;
        credential.fetch.as_deref().filter(|_| self.secure || self.endpoint.host.is_loopback())
    }

    /// The whole request, for the person who approves it.
    pub(super) fn describe(&self, policy: &Policy) -> Vec<Bytes> {
        let mut lines = vec![format!("{} {}", self.method, self.url()).into()];
        lines.extend(self.headers.iter().map(|(name, value)| cat!(name.as_str(), ": ", value.as_bytes()).into()));
        lines.extend(self.scheme(policy).map(|_| "the operator's credential for this host is added".into()));
        let (shown, rest) = self.body.split_at(self.body.len().min(SHOWN_BODY_BYTES));
        lines.extend(shown.lines().map(|line| cat!("| ", line).into()));
        lines.extend(
            (!rest.is_empty()).then(|| format!("(NOT SHOWN: {} more)", text::count(rest.len(), "byte")).into()),
        );
        lines
    }
}
