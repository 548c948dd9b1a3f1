//! Snapshots of all that a cell can change, so that its work can be shown and rolled back.
//!
//! They are in `snapshots/` of the repository's store. A snapshot holds only what differs from a checkout of HEAD.

mod capture;
mod content;
mod deeds;
mod diff;
mod history;
mod lending;
mod picture;
mod recorder;
mod rollback;
mod runs;
mod scan;
mod stored;
pub mod upkeep;

pub use history::{History, SnapshotName};
pub use lending::LentHistory;
pub use recorder::{Recorder, Subject};
pub use rollback::{Restored, RollbackChoice, RollbackJob, roll_back};
pub use runs::Run;
pub use stored::Occasion;
