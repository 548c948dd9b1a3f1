//! Runs the verb that a command names, in the caller's own process or in a cell's worker.

mod receiving;
mod run;
mod serve;

pub use receiving::receive;
pub use serve::{brokers_drivers, send_drafts, serve};
