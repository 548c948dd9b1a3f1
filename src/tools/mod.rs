//! The broker's tools. Each says what a call would do; the broker judges, asks, records and has it carried out.
#![forbid(unsafe_code)]

pub mod access;
pub mod credentials;
pub mod dial;
pub mod disarm;
pub mod fetch;
pub mod files;
mod first_format;
pub mod forge;
pub mod git;
pub mod incoming;
pub mod keep;
pub mod logins;
mod made_from;
pub mod mcp;
pub mod network;
pub mod operators_rights;
pub mod remotes;
pub mod repository;
mod response;
pub mod scaffold;
pub mod snapshots;
mod spelling;
#[cfg(test)]
mod toy;
pub mod undo;
mod view;

pub use made_from::MadeFrom;
pub use response::Response;
pub use view::{view, view_ended, write_cut_commits};

use crate::base::Result;
use crate::broker::{self, AnyTool, Inspection, RepoStore, Toolbox};

const ALL: &[&dyn AnyTool] = &[
    &files::Reader,
    &files::Editor,
    &keep::Keep,
    &network::Web,
    &network::Connect,
    &network::Forward,
    &network::Download,
    &forge::ForgeTool,
    &forge::opening::OpenPullRequest,
    &mcp::CallTool,
    &mcp::pins::PinTool,
    #[cfg(test)]
    &toy::Toy,
];

/// Gives every broker in this process its tools. A program does so once, as it starts.
pub fn install() {
    broker::install(Toolbox { tools: ALL, read_unnamed: first_format::read, keeper: &repository::RepoKeeper });
}

/// Examines the tools' part of a store for `ztac doctor`, under its lock.
pub fn inspect(inspection: &mut Inspection, store: &RepoStore, reads_content: bool) -> Result {
    repository::upkeep::inspect(inspection, store, reads_content)?;
    snapshots::upkeep::inspect(inspection, store, reads_content)
}
