//! Commit messages, from what a person typed to the object and the line that announces it.

mod cleanup;
mod record;
mod summary;
pub mod trailers;

pub use super::space::{is_space, trim_end};
pub use cleanup::{Cleanup, Comments, strip_space, without_leading_blanks};
pub use record::{Signing, commit_encoding, made_from, write_commit};
pub use summary::{Announce, announce_commit};
