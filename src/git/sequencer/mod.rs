//! Replays commits one after another: cherry-pick, revert, rebase and am.
//!
//! A stop leaves the very files that Git would, so either program can carry on from the other.

mod author;
mod directory;
pub mod mailbox;
mod outcome;
pub mod rebase;
mod replay;
pub mod series;
pub mod todo;

pub use directory::SequencerDir;
pub use outcome::{
    commit, conflict_list, has_unstaged, leave_merge, print_stat, reflog_action, reset_merge, staged_paths, stop_with,
};
pub use replay::{Empty, Replay, configured_strategies, merge_options, replay_options, selected};
