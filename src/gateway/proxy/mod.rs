//! A cell's HTTP and CONNECT proxy. It listens inside the cell, and connects from outside it.

mod admission;
mod backlog;
mod echo;
pub mod keyed;
mod keys;
mod onward;
pub mod relay;
pub mod request;

use std::convert::Infallible;
use std::net;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderValue};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::held::Route;
use super::{CellBroker, Server, wire};
use crate::base::{Error, Result, status, text};
use crate::policy::{Endpoint, HostPattern};
use crate::sys::handover;
use admission::Admission;
use relay::{CellPorts, Direction, Relay, Relays};

/// Further ones wait until one of these ends.
const MAX_CONNECTIONS: usize = 192;
const WORKERS: usize = 8;
/// How long a cell's end waits for its relayed connections to close.
const DRAIN: Duration = Duration::from_secs(2);

type AnswerBody = UnsyncBoxBody<Bytes, Box<dyn std::error::Error + Send + Sync>>;
type Answer = Response<AnswerBody>;

fn whole(body: impl Into<Bytes>) -> AnswerBody {
    Full::new(body.into()).map_err(Into::into).boxed_unsync()
}

/// Learns the ports on which the proxy and its relays listen, before the cell's command starts.
type OnListening = Box<dyn Fn(&[u16]) -> Result + Send>;

/// How one proxy differs from the usual.
#[derive(Default)]
pub struct ProxyScope {
    /// For a command's own sandbox, the only ones of its cell's hosts that it gets. It gets no held key either.
    pub only_hosts: Option<Vec<HostPattern>>,
    pub on_listening: Option<OnListening>,
}

/// Serves until it is dropped.
pub struct Proxy {
    admission: Arc<Admission>,
    /// Where it has relays: asks them for word once they are drained.
    drain: Option<oneshot::Sender<mpsc::Sender<()>>>,
    _server: Server,
}

impl Proxy {
    /// The cell's supervisor sends the listening sockets over `side`. A connection waits `patience` for a person.
    pub fn start(
        side: UnixStream,
        cell_broker: Arc<CellBroker>,
        patience: Duration,
        relays: Relays,
        scope: ProxyScope,
    ) -> Result<Self> {
        let ProxyScope { only_hosts, on_listening } = scope;
        let admission = Arc::new(Admission::new(cell_broker, side, patience, only_hosts));
        let (serving, (drain, draining)) = (admission.clone(), oneshot::channel());
        let has_relays = !relays.published.is_empty() || !relays.forwarded.is_empty();
        let server = Server::spawn(WORKERS, async move { drop(serve(serving, relays, on_listening, draining).await) })?;
        Ok(Self { admission, drain: has_relays.then_some(drain), _server: server })
    }

    /// Gives the relays a moment to pass on what the cell sent just before it ended.
    pub fn drain_relays(&mut self) {
        let (done, drained) = mpsc::channel();
        if self.drain.take().is_some_and(|drain| drain.send(done).is_ok()) {
            let _ = drained.recv_timeout(DRAIN);
        }
    }

    /// What was refused, for the operator: a program seldom passes on what its proxy said.
    pub fn finish(self) -> Vec<String> {
        self.admission.refusals()
    }
}

/// Gives the sockets that listen in the cell: the proxy's, and those of the forwarded ports.
fn receive_listeners(
    side: &UnixStream,
    ports: &CellPorts,
    on_listening: Option<OnListening>,
) -> Result<(net::TcpListener, Vec<net::TcpListener>)> {
    wire::send(side, ports)?;
    let receive = || Ok(net::TcpListener::from(handover::receive(side)?));
    let own = receive()?;
    let count: usize = wire::receive(side)?;
    let forwarded = (0..count).map(|_| receive()).collect::<Result<_>>()?;
    let listening = [&ports.forwarded[..], &[own.local_addr()?.port()]].concat();
    // The supervisor waits for this.
    wire::send(side, &on_listening.map_or(Ok(()), |tell| tell(&listening)))?;
    Ok((own, forwarded))
}

async fn serve(
    admission: Arc<Admission>,
    relays: Relays,
    on_listening: Option<OnListening>,
    draining: oneshot::Receiver<mpsc::Sender<()>>,
) -> Result {
    let published = relays.published.iter().map(|(ports, _)| ports.port).collect();
    let ports = CellPorts { published, forwarded: relays.forwarded };
    let (listener, forwarded) =
        admission.blocking(move |own| receive_listeners(&own.side(), &ports, on_listening)).await?;
    let relay = Relay::new(admission.clone());
    for (ports, listener) in relays.published {
        relay.serve(listener, Direction::Publish(ports))?;
    }
    for listener in forwarded {
        let port = listener.local_addr()?.port();
        relay.serve(listener, Direction::Forward(port))?;
    }
    tokio::spawn(async move {
        if let Ok(done) = draining.await {
            relay.drained().await;
            let _ = done.send(());
        }
    });
    accept(admission, listener).await
}

async fn accept(admission: Arc<Admission>, listener: net::TcpListener) -> Result {
    listener.set_nonblocking(true)?;
    let (listener, turns) = (TcpListener::from_std(listener)?, Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    while let Ok(turn) = turns.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely there are no descriptors left, until some connection ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (admission, turn) = (admission.clone(), Arc::new(turn));
        let service = service_fn(move |request| {
            let answering = answer(admission.clone(), request, turn.clone());
            async { Ok::<_, Infallible>(answering.await.unwrap_or_else(|error| refusal(&error))) }
        });
        tokio::spawn(request::reader().serve_connection(TokioIo::new(stream), service).with_upgrades());
    }
    Ok(())
}

async fn answer(
    admission: Arc<Admission>,
    request: Request<Incoming>,
    turn: Arc<OwnedSemaphorePermit>,
) -> Result<Answer> {
    let (endpoint, is_tunnel) = (request::destination(&request)?, request.method() == Method::CONNECT);
    if let Some(route) = keys::route_to(&admission, &endpoint)? {
        if !is_tunnel {
            return keys::forward(admission, route, request).await;
        }
        tokio::spawn(serve_held_tunnel(admission, route, request, turn));
        return Ok(Response::new(whole("")));
    }
    let line = admission.open(&endpoint, (!is_tunnel).then(|| request::line(&request))).await?;
    if !is_tunnel {
        return forward(request, &endpoint, line).await;
    }
    tokio::spawn(async move {
        let (mut onward, _turn) = (line.stream, turn);
        if let Ok(client) = hyper::upgrade::on(request).await {
            let _ = tokio::io::copy_bidirectional_with_sizes(&mut TokioIo::new(client), &mut onward, 1 << 16, 1 << 16)
                .await;
        }
    });
    Ok(Response::new(whole("")))
}

/// Some clients tunnel even plain HTTP. This tunnel ends at the broker.
async fn serve_held_tunnel(
    admission: Arc<Admission>,
    route: Arc<Route>,
    request: Request<Incoming>,
    _turn: Arc<OwnedSemaphorePermit>,
) {
    let Ok(client) = hyper::upgrade::on(request).await else { return };
    let service = service_fn(move |request| {
        let answering = keys::forward(admission.clone(), route.clone(), request);
        async { Ok::<_, Infallible>(answering.await.unwrap_or_else(|error| refusal(&error))) }
    });
    let _ = request::reader().serve_connection(client, service).await;
}

/// The request is framed anew, on a connection of its own, so nothing can be smuggled behind it.
async fn forward(mut request: Request<Incoming>, endpoint: &Endpoint, line: onward::Line) -> Result<Answer> {
    let failure = |why: &dyn std::fmt::Display| failed!("the exchange with {endpoint} failed: {why}");
    request::reframe(&mut request, endpoint, line.upstream).map_err(|why| failure(&why))?;
    let mut response = onward::exchange(line.stream, request).await.map_err(|why| failure(&why))?;
    request::drop_hop_headers(response.headers_mut());
    Ok(response.map(|body| body.map_err(Into::into).boxed_unsync()))
}

fn refusal(error: &Error) -> Answer {
    let mut response = Response::new(whole(error.report()));
    *response.status_mut() = match error.status() {
        status::DENIED | status::WAITING => StatusCode::FORBIDDEN,
        status::USAGE => StatusCode::BAD_REQUEST,
        _ => StatusCode::BAD_GATEWAY,
    };
    // Of a refused tunnel, most clients show the status line alone.
    if let Ok(reason) = ReasonPhrase::try_from(text::line(error.report().trim_end().replace('\n', "; "))) {
        response.extensions_mut().insert(reason);
    }
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
