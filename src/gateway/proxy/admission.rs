//! Puts each of the proxy's connections to the broker, as an ordinary request.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::net::IpAddr;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::net::{TcpSocket, TcpStream};

use super::backlog::Backlog;
use super::onward::{self, Line, Stream, Watched};
use crate::base::{Digest, Error, Result, locked, status};
use crate::broker::{self, Submission, Taint, Ticket, Tool};
use crate::gateway::cell_broker::CellBroker;
use crate::policy::{Endpoint, Host, HostPattern, Place, RequestLine};
use crate::sys::handover;
use crate::tools::Response;
use crate::tools::dial::{Way, check_listed, way_to};
use crate::tools::network::{Connect, Forward, ForwardCall};

/// While the policy is unchanged, one verdict and its record stand for this long. A person's stands for good.
const VERDICT_LASTS: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);
const MAX_REFUSALS_TOLD: usize = 20;

struct Verdict {
    policy: Digest,
    until: Option<Instant>,
}

pub struct Admission {
    pub cell_broker: Arc<CellBroker>,
    /// See [`super::ProxyScope`].
    pub only_hosts: Option<Vec<HostPattern>>,
    pub backlog: Arc<Backlog>,
    side: Mutex<UnixStream>,
    patience: Duration,
    admitted: Mutex<BTreeMap<(Endpoint, Option<RequestLine>), Verdict>>,
    refusals: Mutex<BTreeSet<String>>,
}

fn refusal(response: Response) -> Error {
    match response {
        Response::Done(reply) => reply.into(),
        _ => fatal!("the broker answered something else"),
    }
}

impl Admission {
    pub fn new(
        cell_broker: Arc<CellBroker>,
        side: UnixStream,
        patience: Duration,
        only_hosts: Option<Vec<HostPattern>>,
    ) -> Self {
        Self {
            cell_broker,
            only_hosts,
            backlog: Arc::default(),
            side: Mutex::new(side),
            patience,
            admitted: Mutex::default(),
            refusals: Mutex::default(),
        }
    }

    pub fn side(&self) -> MutexGuard<'_, UnixStream> {
        locked(&self.side)
    }

    /// Waits until they are on record.
    pub fn refusals(&self) -> Vec<String> {
        let is_complete = self.backlog.wait();
        let mut lines = Vec::from_iter(locked(&self.refusals).iter().cloned());
        if !is_complete {
            lines
                .push("the proxy was still at work when the cell ended, so a last refusal may not be on record".into());
        }
        lines
    }

    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let own = self.clone();
        tokio::task::spawn_blocking(move || work(&own)).await.unwrap_or_else(|_| Err(fatal!("the proxy failed")))
    }

    /// A connection to `endpoint`, if the cell may have one: for `request`, or with none, a tunnel.
    pub async fn open(self: &Arc<Self>, endpoint: &Endpoint, request: Option<RequestLine>) -> Result<Line> {
        let is_tunnel = request.is_none();
        if let Some(line) = self.to_own_server(endpoint).await {
            return Ok(line);
        }
        let way = self.admit_or_tell(endpoint, request).await?;
        let Line { stream, upstream } = onward::connect(endpoint, way, is_tunnel).await?;
        Ok(Line { stream: self.watched(endpoint, stream), upstream })
    }

    /// As [`Self::admit`], and a refusal is kept for the operator.
    pub async fn admit_or_tell(self: &Arc<Self>, endpoint: &Endpoint, request: Option<RequestLine>) -> Result<Way> {
        self.admit(endpoint, request).await.inspect_err(|error| self.tell(error))
    }

    /// Cuts `stream` off once a label forbids sending to `endpoint`.
    pub fn watched(self: &Arc<Self>, endpoint: &Endpoint, stream: Box<dyn Stream>) -> Box<dyn Stream> {
        let (own, endpoint) = (self.clone(), endpoint.clone());
        let may_send =
            move || own.taint().check(&Place::Host(endpoint.clone())).inspect_err(|error| own.refuse(&endpoint, error));
        Box::new(Watched::new(stream, may_send))
    }

    /// Once a port of the host's 127.0.0.1 is allowed, clients send the proxy what is meant for the cell's own, too.
    async fn to_own_server(self: &Arc<Self>, endpoint: &Endpoint) -> Option<Line> {
        let Host::Address(address @ IpAddr::V4(_)) = endpoint.host else { return None };
        let wanted = Some(endpoint.clone()).filter(|_| address.is_loopback())?;
        let is_listed =
            self.blocking(move |own| Ok(check_listed(&own.cell_broker.caller()?.policy.network, &wanted).is_ok()));
        if is_listed.await.ok()? {
            return None;
        }
        Some(Line { stream: Box::new(self.connect_in_cell(address, endpoint.port).await?), upstream: None })
    }

    /// The supervisor makes the socket, so it belongs to the cell's network and can reach nothing else.
    pub async fn connect_in_cell(self: &Arc<Self>, address: IpAddr, port: u16) -> Option<TcpStream> {
        // A cell has no network of its own there, and its supervisor would never answer.
        if cfg!(target_os = "macos") {
            return None;
        }
        let socket = self.blocking(move |own| {
            let mut side = own.side();
            side.write_all(&[u8::from(address.is_ipv6())])?;
            Ok(std::net::TcpStream::from(handover::receive(&*side)?))
        });
        let socket = socket.await.ok()?;
        socket.set_nonblocking(true).ok()?;
        let stream = TcpSocket::from_std_stream(socket).connect((address, port).into()).await.ok()?;
        // A socket that is given the very port that it calls connects to itself, and would keep a server from that port.
        Some(stream).filter(|stream| stream.local_addr().is_ok_and(|own| own.port() != port))
    }

    pub async fn admit(self: &Arc<Self>, endpoint: &Endpoint, request: Option<RequestLine>) -> Result<Way> {
        let since = Instant::now();
        loop {
            let (wanted, request) = (endpoint.clone(), request.clone());
            let mut ticket = match self.blocking(move |own| own.ask(&wanted, request)).await? {
                Ok(way) => return Ok(way),
                Err(ticket) => ticket,
            };
            loop {
                if since.elapsed() >= self.patience {
                    return Err(Error::denied(format!("connecting to {endpoint} needs a person's approval"))
                        .hint(format!("`ztac approve {}`, then try again", ticket.id))
                        .with_status(status::WAITING));
                }
                tokio::time::sleep(POLL).await;
                match self
                    .blocking(move |own| {
                        broker::poll(&own.cell_broker.home, &own.cell_broker.cell, &ticket)?.try_into()
                    })
                    .await?
                {
                    Response::Waiting(next) => ticket = next,
                    Response::Approved => break,
                    other => return Err(refusal(other)),
                }
            }
        }
    }

    pub fn taint(&self) -> Taint {
        Taint::of(&self.cell_broker.home, &self.cell_broker.cell)
    }

    /// The way there, or the request that must be approved first.
    fn ask(&self, endpoint: &Endpoint, request: Option<RequestLine>) -> Result<Result<Way, Ticket>> {
        if self.only_hosts.as_ref().is_some_and(|hosts| !hosts.iter().any(|host| host.admits(endpoint))) {
            let refusal = Error::denied(format!("{endpoint} is not among this command's hosts"))
                .hint(format!("add `--allow-host {endpoint}` to `ztac exec`"));
            return Err(self.on_record(endpoint, refusal));
        }
        let policy = self.cell_broker.policy_in_force()?;
        let mut admitted = locked(&self.admitted);
        admitted.retain(|_, verdict| {
            verdict.policy == policy.digest && verdict.until.is_none_or(|end| Instant::now() < end)
        });
        // Where no rule tells requests apart, one verdict serves for them all.
        let subject = (endpoint.clone(), request.filter(|_| policy.reads_requests_to(endpoint)));
        if !admitted.contains_key(&subject) || self.taint().check(&Place::Host(endpoint.clone())).is_err() {
            let submission = match subject.1.clone() {
                Some(line) => Submission::new::<Forward>(&ForwardCall { endpoint: endpoint.to_string(), line })?,
                None => Submission::new::<Connect>(&endpoint.to_string())?,
            };
            let until = match self.cell_broker.submit(submission)? {
                Response::Admitted { approved } => (!approved).then(|| Instant::now() + VERDICT_LASTS),
                Response::Waiting(ticket) => return Ok(Err(ticket)),
                other => return Err(refusal(other)),
            };
            admitted.insert(subject, Verdict { policy: policy.digest, until });
        }
        drop(admitted);
        way_to(&policy.network, endpoint).map(Ok).map_err(|error| self.on_record(endpoint, error))
    }

    /// Records a denial that came after the policy's verdict, and keeps it for the operator.
    pub fn refuse(self: &Arc<Self>, endpoint: &Endpoint, error: &Error) {
        let (own, endpoint, error) = (self.clone(), endpoint.clone(), error.clone());
        self.record_soon(move || own.tell(&own.on_record(&endpoint, error)));
    }

    /// The caller doesn't wait for `record`, but the cell's end does.
    pub fn record_soon(&self, record: impl FnOnce() + Send + 'static) {
        let unrecorded = self.backlog.add();
        tokio::task::spawn_blocking(move || {
            record();
            drop(unrecorded);
        });
    }

    fn on_record(&self, endpoint: &Endpoint, error: Error) -> Error {
        let command = Connect.command(&endpoint.to_string());
        match (self.cell_broker.caller(), self.cell_broker.own_repository()) {
            (Ok(caller), Ok(location)) => broker::record_refusal(&caller, location, command, error),
            (Err(failure), _) | (_, Err(failure)) => failure,
        }
    }

    fn tell(&self, error: &Error) {
        if error.status() == status::DENIED {
            self.notice("the proxy refused".into(), error);
        }
    }

    /// Keeps a line for the operator to read when the cell ends.
    pub fn notice(&self, what: String, error: &Error) {
        let mut refusals = locked(&self.refusals);
        if refusals.len() < MAX_REFUSALS_TOLD {
            let advice = error.advice().map(|advice| format!("; {advice}")).unwrap_or_default();
            refusals.insert(format!("{what}: {error}{advice}"));
        }
    }
}
