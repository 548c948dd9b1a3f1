//! Adds the push of landed branches to a landing's plan.

use bstr::{BString, ByteSlice};

use crate::base::{Bytes, Result};
use crate::git::planner::Planner;
use crate::git::remote::push::Standing;
use crate::git::remotes::remote_for_landing;
use crate::git::repo::refs::branch_name;
use crate::git::verbs::plan_within;

/// Fails, and the landing with it, if the remote is known to refuse a branch.
pub fn add(planner: &mut Planner, branches: &[BString]) -> Result {
    let Some(first) = branches.first() else { return Ok(()) };
    let remote = remote_for_landing(&planner.repo, first)?;
    let mut words: Vec<Bytes> = vec!["push".into(), "--".into(), remote.clone().into()];
    words.extend(branches.iter().cloned().map(Bytes));
    // A remote's further push URLs follow as plain pushes, which are made from the call's words.
    let landing = std::mem::replace(&mut planner.repo.call.words, words.clone());
    let planned = plan_within(planner, &words);
    planner.repo.call.words = landing;
    let updates = planner.push.iter().flat_map(|push| &push.updates);
    let is_rejected =
        planner.status != 0 || updates.into_iter().any(|one| matches!(one.standing, Standing::Rejected(_)));
    if planned.is_err() || is_rejected {
        // What it has printed would tell of a landing that now isn't made.
        planner.out.clear();
    }
    planned?;
    if is_rejected {
        let names = bstr::join(" or ", branches.iter().map(|branch| branch_name(branch)));
        return Err(failed!("{} of '{remote}' has commits that are not here", names.as_bstr())
            .hint("nothing was changed; bring them in, as with `git pull --rebase`, and land again"));
    }
    Ok(())
}
