//! Relays TCP between a cell's loopback and the host's, for its published and forwarded ports.
//!
//! Bytes pass as they are, with no time limit, and each direction ends by itself.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use super::admission::Admission;
use super::onward::{Stream, Watched};
use crate::audit::{Event, Mode, Outcome};
use crate::base::Result;
use crate::base::locked;
use crate::broker::{RepoStore, Taint};
use crate::gateway::CellBroker;
use crate::policy::{Endpoint, Place, Published};
use crate::sys;

/// Of all ports together. Further ones wait until one of these ends.
const MAX_CONNECTIONS: u32 = 192;
const BUFFER_BYTES: usize = 1 << 16;
/// A published port gets one record of each outcome in this time.
const RECORD_EVERY: Duration = Duration::from_secs(60);
/// A server that listens on `localhost` has one of these, and programs differ on which.
const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// What a proxy is to relay.
#[derive(Default)]
pub struct Relays {
    /// Each with a socket that listens on the host.
    pub published: Vec<(Published, std::net::TcpListener)>,
    pub forwarded: Vec<u16>,
}

/// What the supervisor is told of them.
#[derive(Serialize, Deserialize)]
pub struct CellPorts {
    /// The proxy must not take one of these for itself.
    pub published: Vec<u16>,
    /// The supervisor listens on these, and hands the sockets over.
    pub forwarded: Vec<u16>,
}

/// Listens on `port` of 127.0.0.1, and of ::1 where the system has that.
pub fn listen_on_loopback(port: u16) -> io::Result<Vec<std::net::TcpListener>> {
    let mut listeners = Vec::new();
    for address in LOOPBACKS {
        match std::net::TcpListener::bind((address, port)) {
            Ok(listener) => listeners.push(listener),
            // If another server has it, `localhost` would lead some clients there.
            Err(error) if address.is_ipv6() && error.kind() != io::ErrorKind::AddrInUse => {}
            Err(error) => return Err(error),
        }
    }
    Ok(listeners)
}

#[derive(Clone, Copy)]
pub enum Direction {
    Publish(Published),
    Forward(u16),
}

pub struct Relay {
    admission: Arc<Admission>,
    turns: Arc<Semaphore>,
    /// When a connection to each published port was last recorded as allowed, and as denied.
    recorded: Mutex<BTreeMap<(u16, bool), Instant>>,
}

impl Relay {
    pub fn new(admission: Arc<Admission>) -> Arc<Self> {
        let turns = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
        Arc::new(Self { admission, turns, recorded: Mutex::default() })
    }

    pub fn serve(self: &Arc<Self>, listener: std::net::TcpListener, direction: Direction) -> Result {
        listener.set_nonblocking(true)?;
        tokio::spawn(self.clone().accept(TcpListener::from_std(listener)?, direction));
        Ok(())
    }

    /// Returns once no connection is open.
    pub async fn drained(&self) {
        // A connection that was made just now has yet to be accepted.
        tokio::time::sleep(Duration::from_millis(10)).await;
        let _all_turns = self.turns.acquire_many(MAX_CONNECTIONS).await;
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, direction: Direction) {
        loop {
            let Ok((client, _)) = listener.accept().await else {
                // Most likely there are no descriptors left, until some connection ends.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let Ok(turn) = self.turns.clone().acquire_owned().await else { return };
            let _ = client.set_nodelay(true);
            let relay = self.clone();
            tokio::spawn(async move {
                let _turn = turn;
                // TCP has no way to say why, so a client that gets no further only sees its connection close.
                let ends = match direction {
                    Direction::Publish(ports) => relay.publish(client, ports).await,
                    Direction::Forward(port) => relay.forward(client, port).await,
                };
                if let Some([mut one, mut other]) = ends {
                    let _ = tokio::io::copy_bidirectional_with_sizes(&mut one, &mut other, BUFFER_BYTES, BUFFER_BYTES)
                        .await;
                }
            });
        }
    }

    /// It is judged and recorded as a connection through the proxy is.
    async fn forward(&self, client: TcpStream, port: u16) -> Option<[Box<dyn Stream>; 2]> {
        let endpoint = Endpoint::loopback(port);
        if let Err(refusal) = self.admission.admit(&endpoint, None).await {
            self.admission.notice(format!("the forwarded port {port} refused a connection"), &refusal);
            return None;
        }
        for address in LOOPBACKS {
            if let Ok(server) = TcpStream::connect((address, port)).await {
                let _ = server.set_nodelay(true);
                return Some([Box::new(client), self.admission.watched(&endpoint, Box::new(server))]);
            }
        }
        let absent = failed!("no server on the host's loopback took it").hint("start that server outside the cell");
        self.admission.notice(format!("a connection to the forwarded port {port} failed"), &absent);
        None
    }

    async fn publish(self: &Arc<Self>, client: TcpStream, ports: Published) -> Option<[Box<dyn Stream>; 2]> {
        let (relay, endpoint) = (self.clone(), Endpoint::loopback(ports.host_port));
        let (own, place) = (self.clone(), Place::Host(endpoint.clone()));
        let admitted = self.admission.blocking(move |admission| {
            let verdict = admit_from(&admission.cell_broker, &endpoint);
            relay.record(ports, &verdict).and(verdict)
        });
        admitted.await.ok()?;
        let may_send = move || {
            own.admission.taint().check(&place).inspect_err(|refusal| {
                let (relay, refusal) = (own.clone(), refusal.clone());
                own.admission.record_soon(move || drop(relay.record(ports, &Err(refusal))));
            })
        };
        for address in LOOPBACKS {
            if let Some(server) = self.admission.connect_in_cell(address, ports.port).await {
                let _ = server.set_nodelay(true);
                return Some([Box::new(Watched::new(Box::new(client), may_send)), Box::new(server)]);
            }
        }
        None
    }

    fn record(&self, ports: Published, verdict: &Result) -> Result {
        let what = format!("the published port {ports} refused a connection");
        if let Err(refusal) = verdict {
            self.admission.notice(what.clone(), refusal);
        }
        let (mut recorded, key) = (locked(&self.recorded), (ports.host_port, verdict.is_ok()));
        if recorded.get(&key).is_some_and(|time| time.elapsed() < RECORD_EVERY) {
            return Ok(());
        }
        let cell_broker = &self.admission.cell_broker;
        let (outcome, detail) = match verdict {
            Ok(()) => (Outcome::Allowed, format!("to the cell's port {}", ports.port)),
            Err(refusal) => (Outcome::Denied, refusal.to_string()),
        };
        let event = Event {
            command: ["ztac", "accept", &Endpoint::loopback(ports.host_port).to_string()].map(Into::into).into(),
            rule: Some("publish".into()),
            detail: Some(detail),
            ..Event::new(sys::random_id()?, &cell_broker.cell, Mode::Enforced, outcome)
        };
        let locked = RepoStore::of(&cell_broker.home, cell_broker.own_repository()?).open();
        locked.and_then(|mut locked| locked.record(event)).inspect_err(|why| self.admission.notice(what, why))?;
        recorded.insert(key, Instant::now());
        Ok(())
    }
}

/// Whoever connects to a published port both sends to the cell and gets what it sends, as a server there would.
fn admit_from(cell_broker: &CellBroker, endpoint: &Endpoint) -> Result {
    let policy = cell_broker.policy_in_force()?;
    cell_broker.check_not_barred(&policy, endpoint)?;
    let (taint, top) = (Taint::of(&cell_broker.home, &cell_broker.cell), cell_broker.own_repository()?.top());
    taint.take_in(&policy, &Place::Host(endpoint.clone()), top)
}
