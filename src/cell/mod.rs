//! Cells: commands whose only way to change a repository is its broker.
//!
//! `ztac run` is the host: it describes the cell, serves its socket and relays its terminal. It starts
//! itself again as the supervisor, which has a back end enforce the description and outlives
//! everything in the cell.
#![forbid(unsafe_code)]

pub mod agent_home;
mod agents;
mod authorities;
pub mod check;
mod committed;
mod control;
mod description;
mod downloads;
mod driver;
mod endpoint;
mod environment;
pub mod exec;
mod firewall;
mod folders;
mod gh;
mod git_copy;
mod held_keys;
mod host;
mod installers;
pub mod isolated;
pub mod landing;
mod launch;
mod layout;
#[cfg(target_os = "linux")]
mod linux;
pub mod mcp_server;
pub mod missing;
mod parent;
mod path_access;
mod placeholders;
mod planted;
mod ports;
pub mod probe;
mod processes;
mod program_list;
mod programs;
mod protected;
mod proxy_port;
mod registry;
mod reveal;
mod run;
mod scaffold;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
pub mod self_test;
mod set_aside;
mod settings;
mod shells;
mod supervisor;
mod survey;
pub mod task;
mod terminal;
mod throwaway;
mod upkeep;
pub mod warm;
mod wasi;

use crate::tools::git::runners::Runners;
pub use agents::settings::is_settings as is_agent_settings;
pub use agents::{Profile, gateway_folder};
pub use control::{RefusedHosts, Running};
pub use endpoint::BrokerEndpoint;
pub use git_copy::GitCopy;
pub use launch::{Launch, holds_keys};
#[cfg(target_os = "linux")]
use linux as backend;
pub use parent::parent;
pub use path_access::find_program;
pub use programs::Programs;
pub use registry::{Held, Record, list};
pub use reveal::path_to_reveal;
pub use run::{Ending, run};
#[cfg(target_os = "macos")]
use seatbelt::backend;
pub use supervisor::{SUBCOMMAND, supervise};
pub use upkeep::inspect;

/// Runs one of the hidden commands through which a back end starts a cell's command, if `words` name one.
pub fn run_helper(words: &[std::ffi::OsString]) -> Option<crate::base::Result<u8>> {
    match words {
        [name, rest @ ..] if name == wasi::SUBCOMMAND => Some(wasi::run(rest)),
        #[cfg(target_os = "linux")]
        [name, order] if name == linux::gvisor::RUNNER => Some(linux::gvisor::run(order)),
        #[cfg(target_os = "linux")]
        [name, socket] if name == linux::gvisor::GUEST => Some(linux::gvisor::run_guest(socket.as_ref())),
        _ => None,
    }
}

/// Each of the policy's checks and drivers runs in a throwaway cell.
pub const RUNNERS: Runners = Runners { check: check::run, driver: driver::run };
