//! Git LFS: pointers, the store of large objects, and the settings. Only reads; `git-lfs` is never started.
//!
//! Cleaning a file puts its content in the plan, from where apply stores it. Checking one out drafts the
//! pointer, which is exchanged for the content when the plan is finished.

mod settings;
mod store;

pub use super::objects::Pointer;
pub use super::repo::Large;
pub use settings::{Selection, Settings, cleans, is_foreign, is_stock_hook, pointer_to_smudge};
pub use store::{
    add, additions, bytes, clean, content, copy, file, file_to_send, has, may_have_lfs, pointers_among, smudge,
};
