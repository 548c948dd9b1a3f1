//! `git submodule`, but for its reads.
//!
//! A plan changes one repository. So each run finds the next thing to do, plans that in the repository that it belongs
//! to, and has the client send the command again, until nothing is left. Where the repositories don't show how far
//! it has come, the command is sent with `--after=PATH`.

mod absorb;
mod add;
mod branch;
mod deinit;
mod each;
mod place;
pub mod recurse;
mod register;
mod update;
mod walk;

pub use absorb::ABSORB;
pub use add::ADD;
pub use branch::{BRANCH, branch_too};
pub use deinit::{DEINIT, clear};
pub use each::{FETCH, FOREACH};
pub use register::{INIT, SET_BRANCH, SET_URL, SYNC};
pub use update::UPDATE;

use crate::base::Bytes;
use crate::git::plan::FollowUpCommand;
use crate::git::planner::Planner;

/// Has the client send this command next, from the same folder.
pub fn follow_with(planner: &mut Planner, words: impl IntoIterator<Item = impl Into<Bytes>>) {
    let (folder, on_success) = (planner.repo.call.cwd.clone(), words.into_iter().map(Into::into).collect());
    planner.sequel = Some(FollowUpCommand { script: Bytes::default(), folder, on_success, on_failure: Vec::new() });
}

/// The command's words, with `option` in place of any earlier use of it. It goes first, after a verb of two words.
fn with_option(planner: &Planner, option: &str, value: &[u8]) -> Vec<Bytes> {
    let (start, mut words) = (format!("--{option}="), planner.repo.call.words.clone());
    let at = words.len().min(2);
    if words.get(at).is_some_and(|word| word.starts_with(start.as_bytes())) {
        words.remove(at);
    }
    words.insert(at, cat!(start, value).into());
    words
}
