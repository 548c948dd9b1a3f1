//! Reads where a request to the proxy wants to go, and frames it anew for that place alone.

use std::time::Duration;

use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Method, Request};
use hyper_util::rt::TokioTimer;

use crate::base::{Error, Result};
use crate::policy::{Endpoint, RequestLine};

pub const MAX_HEAD_BYTES: usize = 64 << 10;
const HEAD_PATIENCE: Duration = Duration::from_secs(30);
/// These are about one connection, and go no further.
const HOP_HEADERS: &str = "connection keep-alive proxy-connection proxy-authorization proxy-authenticate te trailer transfer-encoding upgrade";

pub fn reader() -> http1::Builder {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEAD_PATIENCE).max_header_size(MAX_HEAD_BYTES);
    server.preserve_header_case(true).auto_date_header(false);
    server
}

/// For a socket between the broker and the key holder.
pub fn unblocked(socket: std::os::unix::net::UnixStream) -> Result<tokio::net::UnixStream> {
    socket.set_nonblocking(true)?;
    Ok(tokio::net::UnixStream::from_std(socket)?)
}

pub fn destination<B>(request: &Request<B>) -> Result<Endpoint> {
    let (uri, is_tunnel) = (request.uri(), request.method() == Method::CONNECT);
    let authority = uri.authority().filter(|_| is_tunnel || uri.scheme_str() == Some("http")).ok_or_else(|| {
        Error::usage("this is a proxy").hint("send CONNECT HOST:PORT, or a request with a whole http:// URL")
    })?;
    Endpoint::parse(authority.as_str(), (!is_tunnel).then_some(80)).map_err(Error::usage)
}

pub fn line<B>(request: &Request<B>) -> RequestLine {
    RequestLine::new(request.method().as_str(), request.uri().path(), request.uri().query(), request.headers())
}

/// `upstream` holds the headers for a further proxy, if the request goes through one.
pub fn reframe<B>(
    request: &mut Request<B>,
    endpoint: &Endpoint,
    upstream: Option<HeaderMap>,
) -> hyper::http::Result<()> {
    let authority = if endpoint.port == 80 { endpoint.host.to_string() } else { endpoint.to_string() };
    let start = if upstream.is_some() { format!("http://{authority}") } else { String::new() };
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    *request.uri_mut() = format!("{start}{}{query}", request.uri().path()).parse()?;
    let headers = request.headers_mut();
    drop_hop_headers(headers);
    // The server must take it for the host that was judged.
    headers.insert(header::HOST, HeaderValue::try_from(authority)?);
    headers.extend(upstream.unwrap_or_default());
    Ok(())
}

pub fn drop_hop_headers(headers: &mut HeaderMap) {
    let named = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let mut names: Vec<String> = named.flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect();
    names.extend(headers.contains_key(header::TRANSFER_ENCODING).then(|| "content-length".into()));
    names.iter().map(String::as_str).chain(HOP_HEADERS.split(' ')).for_each(|name| drop(headers.remove(name)));
}
