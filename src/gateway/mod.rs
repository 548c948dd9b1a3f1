//! How a cell reaches the broker: its socket, its proxy and its ports. Nothing that the cell says decides who it is.
#![forbid(unsafe_code)]

mod answers;
mod cell_broker;
mod cell_hosts;
mod gh;
pub mod held;
pub mod mcp;
mod own_repositories;
mod proxy;
mod server;
mod shell_lines;
mod status_watchers;
pub mod wire;

pub use cell_broker::CellBroker;
pub use cell_hosts::{CellHosts, RefusedHost};
pub use proxy::keyed::KeyedJob;
pub use proxy::relay::{CellPorts, Relays, listen_on_loopback};
#[cfg(any(fuzzing, all(test, target_os = "linux")))]
pub use proxy::request as proxy_request;
pub use proxy::{Proxy, ProxyScope};
pub use server::Server;
pub use shell_lines::{for_the_record, judge_line};
