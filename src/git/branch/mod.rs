//! Branches: making them, and what they track.

mod create;
mod standing;
mod track;

pub use create::{NewBranch, branch_meant, branch_start, check_new_branch, create_branch, valid_branch_name};
pub use standing::{Relation, ahead_behind, relation_to_upstream, standing_of};
pub use track::{Track, record_upstream, set_typed_upstream, set_up_tracking, trackable};
