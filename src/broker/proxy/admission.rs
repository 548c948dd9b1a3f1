//! Puts each of the proxy's connections to the broker, as an ordinary request.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::net::TcpSocket;

use super::onward::{self, Line, Watched};
use crate::base::{Digest, Error, Result, status};
use crate::broker::{Authority, Gate, Response, Ticket, policy_for};
use crate::git::objects::locked;
use crate::policy::{Endpoint, Host, Place};
use crate::sys::handover;
use crate::tools::Errand;
use crate::tools::dial::{Way, check_listed, way_to};

/// While the policy is unchanged, one verdict and its record stand for this long. A person's stands for good.
const VERDICT_LASTS: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);
const MAX_REFUSALS_TOLD: usize = 20;

struct Verdict {
    policy: Digest,
    until: Option<Instant>,
}

pub struct Admission {
    gate: Arc<Gate>,
    side: Mutex<UnixStream>,
    patience: Duration,
    admitted: Mutex<BTreeMap<Endpoint, Verdict>>,
    refusals: Mutex<BTreeSet<String>>,
}

fn refusal(response: Response) -> Error {
    match response {
        Response::Done(reply) => reply.into(),
        _ => fatal!("the broker answered something else"),
    }
}

impl Admission {
    pub fn new(gate: Arc<Gate>, side: UnixStream, patience: Duration) -> Self {
        Self { gate, side: Mutex::new(side), patience, admitted: Mutex::default(), refusals: Mutex::default() }
    }

    pub fn side(&self) -> MutexGuard<'_, UnixStream> {
        locked(&self.side)
    }

    pub fn refusals(&self) -> Vec<String> {
        locked(&self.refusals).iter().cloned().collect()
    }

    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let own = self.clone();
        tokio::task::spawn_blocking(move || work(&own)).await.unwrap_or_else(|_| Err(fatal!("the proxy failed")))
    }

    /// A connection to `endpoint`, if the cell may have one.
    pub async fn open(self: &Arc<Self>, endpoint: &Endpoint, is_tunnel: bool) -> Result<Line> {
        if let Some(line) = self.to_own_server(endpoint).await {
            return Ok(line);
        }
        let way = self.admit(endpoint).await.inspect_err(|error| self.tell(error))?;
        let Line { stream, upstream } = onward::connect(endpoint, way, is_tunnel).await?;
        let (own, endpoint) = (self.clone(), endpoint.clone());
        let may_send = move || {
            own.authority().check(&Place::Host(endpoint.clone())).inspect_err(|error| {
                let (own, endpoint, error) = (own.clone(), endpoint.clone(), error.clone());
                tokio::task::spawn_blocking(move || own.tell(&own.on_record(&endpoint, error)));
            })
        };
        Ok(Line { stream: Box::new(Watched::new(stream, may_send)), upstream })
    }

    /// Once a port of the host's 127.0.0.1 is allowed, clients send the proxy what is meant for the cell's own, too.
    async fn to_own_server(self: &Arc<Self>, endpoint: &Endpoint) -> Option<Line> {
        let Host::Address(address @ std::net::IpAddr::V4(_)) = endpoint.host else { return None };
        let wanted = Some(endpoint.clone()).filter(|_| address.is_loopback())?;
        let socket = self.blocking(move |own| {
            if check_listed(&own.gate.caller()?.policy.network, &wanted).is_ok() {
                return Ok(None);
            }
            // The supervisor makes it, so it belongs to the cell's network and can reach nothing else.
            let mut side = own.side();
            side.write_all(&[0])?;
            Ok(Some(std::net::TcpStream::from(handover::receive(&*side)?)))
        });
        let socket = socket.await.ok()??;
        socket.set_nonblocking(true).ok()?;
        let stream = TcpSocket::from_std_stream(socket).connect((address, endpoint.port).into()).await.ok()?;
        Some(Line { stream: Box::new(stream), upstream: None })
    }

    async fn admit(self: &Arc<Self>, endpoint: &Endpoint) -> Result<Way> {
        let since = Instant::now();
        loop {
            let wanted = endpoint.clone();
            let mut ticket = match self.blocking(move |own| own.ask(&wanted)).await? {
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
                match self.blocking(move |own| own.gate.broker.poll(&own.gate.cell, &ticket)).await? {
                    Response::Waiting(next) => ticket = next,
                    Response::Approved => break,
                    other => return Err(refusal(other)),
                }
            }
        }
    }

    fn authority(&self) -> Authority {
        Authority::of(&self.gate.broker.home, &self.gate.cell)
    }

    /// The way there, or the request that must be approved first.
    fn ask(&self, endpoint: &Endpoint) -> Result<Result<Way, Ticket>> {
        let policy = policy_for(&self.gate.caller()?.policy, &self.gate.origin)?;
        let mut admitted = locked(&self.admitted);
        admitted.retain(|_, verdict| {
            verdict.policy == policy.digest && verdict.until.is_none_or(|end| Instant::now() < end)
        });
        if !admitted.contains_key(endpoint) || self.authority().check(&Place::Host(endpoint.clone())).is_err() {
            let until = match self.gate.run(&Errand::Connect(endpoint.clone()))? {
                Response::Admitted { approved } => (!approved).then(|| Instant::now() + VERDICT_LASTS),
                Response::Waiting(ticket) => return Ok(Err(ticket)),
                other => return Err(refusal(other)),
            };
            admitted.insert(endpoint.clone(), Verdict { policy: policy.digest, until });
        }
        drop(admitted);
        way_to(&policy.network, endpoint).map(Ok).map_err(|error| self.on_record(endpoint, error))
    }

    fn on_record(&self, endpoint: &Endpoint, error: Error) -> Error {
        let gate = &self.gate;
        match gate.caller().and_then(|caller| Ok((caller, gate.operation(&Errand::Connect(endpoint.clone()))?))) {
            Ok((caller, operation)) => gate.broker.refused(&caller, &operation, error),
            Err(failure) => failure,
        }
    }

    fn tell(&self, error: &Error) {
        let mut refusals = locked(&self.refusals);
        if error.status() == status::DENIED && refusals.len() < MAX_REFUSALS_TOLD {
            let advice = error.advice().map(|advice| format!("; {advice}")).unwrap_or_default();
            refusals.insert(format!("the proxy refused: {error}{advice}"));
        }
    }
}
