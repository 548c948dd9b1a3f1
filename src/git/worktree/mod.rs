//! Reads the worktree, always through its directory handle.

mod compare;
mod convert;
mod file;
mod filter;
mod ignore;
mod spelling;
mod store;
mod walk;

pub use super::repo::attributes::Attributes;
pub use super::repo::content::{Hashing, raw_content};
pub use super::repo::work_mode;
pub use compare::{Difference, Local, local_change, local_changes};
pub use convert::{converts, is_lfs, needed_filter, renormalized, to_git, to_worktree};
pub use file::{lfs_settings, recorded_mode, work_blob, work_bytes, work_entry};
pub use ignore::{Ignores, Rule};
pub use spelling::Spellings;
pub use store::{store_files, with_local_changes};
pub use walk::{Found, FoundKind, MEMO_FROM_FOLDERS, is_nested_repository, untracked, untracked_sample};
