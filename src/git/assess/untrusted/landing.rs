//! Keeps a landing to refs, the index and the worktree's files. Touches nothing.

use super::unsound;
use crate::base::{Bytes, Result};
use crate::git::fence::lies_in;
use crate::git::plan::Proposed;
use crate::git::repo::Area;
use crate::git::{Invocation, Mode};

pub fn check(call: &Invocation, proposed: &Proposed) -> Result {
    if proposed.creates {
        return Err(unsound("it makes a repository"));
    }
    let values = |option: &'static str| call.words.iter().filter_map(move |word| word.strip_prefix(option.as_bytes()));
    let moves_owners_branch = values("--forward=").chain(values("--onto=")).next().is_some();
    if !moves_owners_branch && !proposed.changes.index.is_empty() {
        return Err(unsound("this landing doesn't change the index"));
    }
    // The paths that Git, the gateway or an agent obeys.
    let spared: Vec<Bytes> = values("--spare=").map(Into::into).collect();
    for file in &proposed.changes.files {
        let makes_folder = file.old.is_none() && file.new.is_some_and(|new| new.mode == Mode::Tree);
        let may_write = moves_owners_branch && !lies_in(&spared, file.path.path());
        if file.area != Area::Work || !(may_write || makes_folder) {
            return Err(unsound(format!("this landing doesn't write '{}'", file.path)));
        }
    }
    Ok(())
}
