//! Spares a cell's commands the loading of a large program.
//!
//! In the cell, `git` and `ztac` are the small program `ztac-call`. It hands its arguments, variables and streams to a
//! copy of `ztac` that is loaded already and has the cell's own rights. A copy serves one command at a time. Whatever it
//! can't do just as the caller's own process would, it hands back, and `ztac-call` starts the real program for it.

mod call;
#[cfg(target_os = "linux")]
mod pool;
mod protocol;
mod start;

pub use call::call;
#[cfg(target_os = "linux")]
pub use pool::serve;
pub use protocol::FOLLOW_UP;
#[cfg(target_os = "linux")]
pub use protocol::{Outcome, Program};
pub(super) use start::{WarmListener, furnish, has_room};

/// The hidden command of `ztac` that keeps the copies ready.
pub const SUBCOMMAND: &str = "cell-warm";
