//! What differs between trees, the index and the worktree, and how that is printed.
//!
//! [`Options`] is the way in: it makes a list of [`Change`]s, and it prints one. No text converter
//! or external diff program is ever run.

pub mod binary;
mod change;
mod combined;
mod drivers;
mod flags;
mod follow;
mod hunks;
mod languages;
pub mod lines;
mod local;
mod options;
mod patch_id;
mod print;
mod renames;
mod rewrites;
mod select;
mod similarity;
mod submodules;
mod trees;
pub mod whitespace;

use std::sync::Mutex;

pub use change::{Change, FULL_SCORE, Place, Side, is_binary, stored_blobs};
pub use combined::Combined;
pub use drivers::{Driver, Drivers};
pub use flags::{OPTIONS, REFUSED};
pub use hunks::Comparison;
pub use local::staged_changes;
pub use options::{Abbrev, Nesting, Options, Show, StatLayout};
pub use patch_id::{IdStyle, patch_id, patch_ids};
pub use print::stat::totals;
pub use print::{Palette, Prefixed};
pub use renames::Detect;
pub use similarity::parse_score;

pub use trees::{Folders, trees};

use crate::base::{locked, text};

/// `Some` while warnings are held back.
static HELD: Mutex<Option<String>> = Mutex::new(None);

/// For a worker, which has no standard error: runs `work`, and gives its warnings too.
pub fn holding_warnings<T>(work: impl FnOnce() -> T) -> (T, String) {
    *locked(&HELD) = Some(String::new());
    let value = work();
    (value, locked(&HELD).take().unwrap_or_default())
}

/// Says on standard error where the output isn't all that was asked for.
fn warn(message: impl AsRef<[u8]>) {
    let warning = format!("warning: {}\n", text::line(message));
    match &mut *locked(&HELD) {
        Some(held) => held.push_str(&warning),
        None => _ = put!(std::io::stderr(), warning),
    }
}
