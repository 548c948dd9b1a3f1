//! Forges' APIs: the calls that a cell's `gh` makes, and opening a pull request. The key holder has the token.

mod api;
mod classify;
pub mod connection;
mod graphql;
pub mod opening;
mod posts;
mod project;
mod pulls;
mod tool;

pub use api::{ApiAnswer, ApiRequest, ForgeJob, GRAPHQL};
pub use classify::Unresolved;
pub use project::Project;
pub use pulls::Pulls;
pub use tool::{ForgeCall, ForgeTool};
