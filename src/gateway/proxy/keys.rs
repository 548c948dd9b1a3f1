//! Passes the requests that call for a held key to the key holder.
//!
//! The cell's base URL names a host that exists only here. A request for it is judged as one for the provider's real base
//! URL. [`super::keyed`] then sends it there.

use std::os::unix::net::UnixStream;
use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Request, Response, StatusCode, header};
use tokio::io::AsyncReadExt;

use super::admission::Admission;
use super::backlog::Unrecorded;
use super::keyed::{KeyedJob, check_request};
use super::{Answer, onward, request, whole};
use crate::base::{Error, Result, frames};
use crate::gateway::held::{DOMAIN, Route};
use crate::key_holder::{self, Line};
use crate::policy::Endpoint;
use crate::tools::dial::ChosenWay;

/// `None` if `endpoint` is an ordinary host.
pub(super) fn route_to(admission: &Admission, endpoint: &Endpoint) -> Result<Option<Arc<Route>>> {
    let name = endpoint.host.to_string();
    if !name.ends_with(DOMAIN) || admission.only_hosts.is_some() {
        return Ok(None);
    }
    match admission.cell_broker.held.iter().find(|route| route.host() == name && endpoint.port == 80) {
        Some(route) => Ok(Some(route.clone())),
        None => Err(Error::usage(format!("no key is held for {endpoint}"))
            .hint("use the base URL that the cell was started with, as it is")),
    }
}

pub(super) async fn forward(
    admission: Arc<Admission>,
    route: Arc<Route>,
    mut request: Request<Incoming>,
) -> Result<Answer> {
    let base = &route.base;
    if request.headers().contains_key(header::UPGRADE) {
        // A WebSocket's frames can't be searched for the key. Clients take this status as the sign to use plain requests.
        let mut answer = Response::new(whole("the key is held outside the cell, so no WebSocket is passed on\n"));
        *answer.status_mut() = StatusCode::UPGRADE_REQUIRED;
        return Ok(answer);
    }
    check_request(base, &request).inspect_err(|refusal| admission.refuse(&base.endpoint, refusal))?;
    let way = admission.admit_or_tell(&base.endpoint, Some(request::line(&request))).await?;
    let job = KeyedJob { route: Route::clone(&route), way: ChosenWay::of(way) };
    let (line, socket) = admission.blocking(move |_| begin(&job)).await?;
    let line = request::unblocked(line.into_socket())?;
    tokio::spawn(record_refusal(admission.clone(), base.endpoint.clone(), line, admission.backlog.add()));

    let failure = |why: &dyn std::fmt::Display| failed!("the exchange with {} failed: {why}", base.endpoint);
    request::reframe(&mut request, &base.endpoint, None).map_err(|why| failure(&why))?;
    let stream = admission.watched(&base.endpoint, Box::new(request::unblocked(socket)?));
    let mut response = onward::exchange(stream, request).await.map_err(|why| failure(&why))?;
    request::drop_hop_headers(response.headers_mut());
    Ok(response.map(|body| body.map_err(Into::into).boxed_unsync()))
}

/// Gives the conversation, and the socket on which the key holder takes the request.
fn begin(job: &KeyedJob) -> Result<(Line, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let line = key_holder::open("keyed", job)?;
    line.hand(&theirs)?;
    line.outcome().map(|()| (line, ours))
}

/// The key holder says one thing more, if it withholds the answer or the rest of it.
async fn record_refusal(
    admission: Arc<Admission>,
    endpoint: Endpoint,
    mut line: tokio::net::UnixStream,
    _meanwhile: Unrecorded,
) {
    let mut said = Vec::new();
    if line.read_to_end(&mut said).await.is_ok()
        && let Ok(refusal) = frames::receive::<Error>(said.as_slice())
    {
        admission.refuse(&endpoint, &refusal);
    }
}
