//! In the key holder: sends one request of a cell's with the key in its placeholder's place, and screens the answer.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use bstr::ByteSlice;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use serde::{Deserialize, Serialize};

use super::echo::{Screened, Secrets};
use super::onward::{self, Line};
use super::{Answer, refusal, request, whole};
use crate::base::{Error, Result, locked};
use crate::gateway::held::{Route, RouteKeys, Secret};
use crate::key_holder;
use crate::policy::{BaseUrl, Endpoint, Host, Policy};
use crate::tools::access::with_settings;
use crate::tools::dial::{ChosenWay, Way};

const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(30);
/// An answer that says it is no longer than this is read whole, so that a refusal can take its place.
const SHORT_ANSWER_BYTES: u64 = 64 << 10;

/// The socket on which the request comes follows it.
#[derive(Serialize, Deserialize)]
pub struct KeyedJob {
    pub(super) route: Route,
    pub(super) way: ChosenWay,
}

/// Why an answer was withheld, for the broker to record.
type Withheld = Arc<Mutex<Option<Error>>>;

impl KeyedJob {
    pub fn serve(self, line: &key_holder::Line) -> Result {
        let socket = line.take()?;
        let route = RouteKeys::of(&self.route).and_then(|route| Ok((self.way.to(&route.base.endpoint)?, route)));
        let (way, route) = line.report(route)?;
        let withheld = Withheld::default();
        let service = service_fn(|request| async {
            Ok::<_, Infallible>(
                forward(&route, way.clone(), request, &withheld).await.unwrap_or_else(|error| refusal(&error)),
            )
        });
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mut server = request::reader();
            let mut broker = request::unblocked(socket)?;
            // The broker learns of a failure when the socket closes, and by then it has been told what to record.
            let _ = server.keep_alive(false).serve_connection(TokioIo::new(&mut broker), service).await;
            locked(&withheld).take().map_or(Ok(()), |refusal| line.send(&refusal))
        })
    }
}

pub(super) fn check_request(base: &BaseUrl, request: &Request<Incoming>) -> Result {
    if !base.contains(request.uri().path()) || [Method::TRACE, Method::CONNECT].contains(request.method()) {
        return Err(Error::denied(format!("the held key is only for ordinary requests below {base}")));
    }
    Ok(())
}

fn shows(value: &HeaderValue, placeholder: &str) -> bool {
    let encoded = value.as_bytes().strip_prefix(b"Basic ");
    let decoded = encoded.and_then(|login| base64::engine::general_purpose::STANDARD.decode(login).ok());
    decoded.as_deref().unwrap_or(value.as_bytes()).contains_str(placeholder)
}

/// Takes `placeholder` out of the headers and the query, and says whether it was there. The key goes into its own
/// header alone, so the cell can't put it where a server would store or repeat it.
fn take_placeholder(headers: &mut HeaderMap, query: &mut Vec<&str>, placeholder: &str) -> bool {
    let names: Vec<_> =
        headers.iter().filter(|(_, value)| shows(value, placeholder)).map(|(name, _)| name.clone()).collect();
    for name in &names {
        headers.remove(name);
    }
    let pairs = query.len();
    query.retain(|pair| !pair.contains(placeholder));
    !names.is_empty() || query.len() < pairs
}

async fn forward(route: &RouteKeys, way: Way, mut request: Request<Incoming>, withheld: &Withheld) -> Result<Answer> {
    let (base, uri) = (&route.base, request.uri().clone());
    check_request(base, &request)?;
    let line = onward::connect(&base.endpoint, way, base.secure).await?;
    let line = if base.secure { secure(route, line).await? } else { line };

    let failure = |why: &dyn std::fmt::Display| failed!("the exchange with {} failed: {why}", base.endpoint);
    let mut query: Vec<&str> = uri.query().map(|query| query.split('&').collect()).unwrap_or_default();
    let mut presented = Vec::new();
    for key in &route.keys {
        if take_placeholder(request.headers_mut(), &mut query, &key.placeholder) {
            presented.push(route.present(key)?);
        }
    }
    let target = if query.is_empty() { uri.path().to_owned() } else { format!("{}?{}", uri.path(), query.join("&")) };
    *request.uri_mut() = target.parse().map_err(|why| failure(&why))?;
    request::reframe(&mut request, &base.endpoint, line.upstream).map_err(|why| failure(&why))?;
    let headers = request.headers_mut();
    headers.insert(header::HOST, HeaderValue::try_from(base.authority()).map_err(|why| failure(&why))?);
    // An echo that is compressed, or cut into ranges, could not be recognised.
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    headers.remove(header::RANGE);
    let mut spellings = Vec::new();
    for key in presented {
        headers.insert(key.name, key.value);
        spellings.extend(key.spellings);
    }
    for key in &route.keys {
        if let Secret::Known(secret) = &key.secret {
            spellings.push(secret.clone());
        }
    }
    let response = onward::exchange(line.stream, request).await.map_err(|why| failure(&why))?;
    screen(&base.endpoint, response, Secrets::new(spellings), withheld.clone()).await
}

async fn secure(route: &RouteKeys, line: Line) -> Result<Line> {
    let endpoint = &route.base.endpoint;
    let make = || with_settings(&Policy::load(&route.policy)?, None, |access| access.tls_client());
    let connector = route.tls.get_or_init(|| make().map(|config| Arc::new(config).into())).clone()?;
    let failure = |why: &dyn std::fmt::Display| {
        failed!("cannot connect securely to {endpoint}: {why}")
            .hint("a company's own authority goes in `ca_file` under [remotes] in the policy")
    };
    let name = match &endpoint.host {
        Host::Name(name) => ServerName::try_from(name.clone()).map_err(|why| failure(&why))?,
        Host::Address(address) => ServerName::from(*address),
    };
    let handshake = tokio::time::timeout(HANDSHAKE_PATIENCE, connector.connect(name, line.stream));
    let stream = handshake.await.map_err(|why| failure(&why))?.map_err(|why| failure(&why))?;
    Ok(Line { stream: Box::new(stream), upstream: None })
}

async fn screen(
    endpoint: &Endpoint,
    response: Response<Incoming>,
    secrets: Secrets,
    withheld: Withheld,
) -> Result<Answer> {
    let (mut head, body) = response.into_parts();
    let echo = Error::denied(format!("{endpoint} sent the held key back, so its answer is withheld"));
    let refuse = |refusal: Error| {
        *locked(&withheld) = Some(refusal.clone());
        Err(refusal)
    };
    // The status line's own words go, and so does the spelling of the headers' names.
    head.extensions.clear();
    if head.headers.iter().any(|(name, value)| secrets.are_in(name.as_ref()) || secrets.are_in(value.as_bytes())) {
        return refuse(echo);
    }
    if head.headers.get_all(header::CONTENT_ENCODING).iter().any(|encoding| encoding != "identity") {
        return refuse(Error::denied(format!("{endpoint} compressed its answer unasked, so that is withheld")));
    }
    request::drop_hop_headers(&mut head.headers);
    if body.size_hint().exact().is_some_and(|length| length <= SHORT_ANSWER_BYTES) {
        let body =
            body.collect().await.map_err(|why| failed!("the exchange with {endpoint} failed: {why}"))?.to_bytes();
        return if secrets.are_in(&body) { refuse(echo) } else { Ok(Response::from_parts(head, whole(body))) };
    }
    let screened = Screened::new(body, secrets, move || *locked(&withheld) = Some(echo.clone()));
    Ok(Response::from_parts(head, screened.boxed_unsync()))
}
