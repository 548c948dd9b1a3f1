//! Git, in-process: reads, planners, and the one apply path. Starts no program.
//!
//! gitoxide is used through its plumbing only. It is never given a repository's config, so it has
//! no way to learn the name of a filter, driver or hook.
#![forbid(unsafe_code)]

pub mod apply;
pub mod args;
pub mod assess;
pub mod attributes;
pub mod branch;
pub mod checkout;
pub mod color;
pub mod columns;
mod command_line;
pub mod config;
pub mod connectivity;
pub mod date;
pub mod diff;
pub mod external;
pub mod fence;
pub mod fsck;
pub mod history;
pub mod hooks;
pub mod identity;
pub mod index;
pub mod invocation;
pub mod jobs;
mod keys;
pub mod lfs;
pub mod mailmap;
pub mod merge;
pub mod message;
pub mod notes;
pub mod objects;
pub mod operation;
pub mod patch;
pub mod paths;
pub mod pathspec;
mod pathspec_file;
pub mod plan;
pub mod planner;
pub mod planning;
pub mod pretty;
pub mod programs;
pub mod quote;
pub mod receive;
pub mod refspecs;
pub mod regex;
pub mod remote;
pub mod repo;
pub mod rerere;
pub mod revision;
pub mod sequencer;
pub mod signer;
pub mod space;
pub mod stash;
pub mod stash_commit;
pub mod state;
pub mod status;
mod storage;
pub mod submodule;
pub mod support;
pub mod verbs;
pub mod view;
pub mod worktree;
pub mod worktrees;

pub use gix_hash::ObjectId;
pub use invocation::Invocation;
pub use objects::Mode;
pub use remote::remotes;
pub use repo::{Repo, reftable, sparse};
