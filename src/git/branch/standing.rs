//! How a branch stands to its upstream.

use bstr::BString;

use crate::base::{Result, text};
use crate::git::objects::Kind;
use crate::git::{ObjectId, Repo, revision};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// The upstream doesn't exist, or the branch has no commit yet.
    Gone,
    /// They differ, and counting wasn't asked for.
    Different,
    Counted {
        ahead: usize,
        behind: usize,
    },
}

pub struct Standing {
    /// Its short name, such as `origin/main`.
    pub upstream: BString,
    pub relation: Relation,
}

/// How many commits only `ours` has, and how many only `theirs`.
pub fn ahead_behind(repo: &Repo, ours: ObjectId, theirs: ObjectId) -> Result<(usize, usize)> {
    if ours == theirs {
        return Ok((0, 0));
    }
    Ok((revision::range(repo, &[ours], &[theirs])?.len(), revision::range(repo, &[theirs], &[ours])?.len()))
}

/// Compares two refs, given by their full names.
pub fn relation_to_upstream(repo: &Repo, ours: &[u8], theirs: &[u8], count: bool) -> Result<Relation> {
    let commit = |name| repo.ref_id(name)?.map_or(Ok(None), |id| repo.objects.peel(id, Some(Kind::Commit)));
    let (Some(ours), Some(theirs)) = (commit(ours)?, commit(theirs)?) else { return Ok(Relation::Gone) };
    if ours != theirs && !count {
        return Ok(Relation::Different);
    }
    ahead_behind(repo, ours, theirs).map(|(ahead, behind)| Relation::Counted { ahead, behind })
}

/// `None` if the branch, given without `refs/heads/`, has no upstream.
pub fn standing_of(repo: &Repo, branch: &[u8], count: bool) -> Result<Option<Standing>> {
    let Some(upstream) = revision::upstream(repo, branch) else { return Ok(None) };
    let relation = relation_to_upstream(repo, &cat!("refs/heads/", branch), &upstream, count)?;
    Ok(Some(Standing { upstream: revision::shorten_ref(repo, &upstream).into(), relation }))
}

impl Standing {
    /// "Your branch is ahead…", in whole lines. While committing, Git gives no hint for a divergence.
    pub fn describe(&self, hints: bool, committing: bool) -> BString {
        let name = cat!("'", self.upstream, "'");
        let commits = |count| text::count(count, "commit");
        let (line, hint) = match self.relation {
            Relation::Gone => (
                cat!("is based on ", name, ", but the upstream is gone."),
                Some(r#""git branch --unset-upstream" to fixup"#),
            ),
            Relation::Different => {
                (cat!("and ", name, " refer to different commits."), Some(r#""git status --ahead-behind" for details"#))
            }
            Relation::Counted { ahead: 0, behind: 0 } => (cat!("is up to date with ", name, "."), None),
            Relation::Counted { ahead, behind: 0 } => (
                cat!("is ahead of ", name, " by ", commits(ahead), "."),
                Some(r#""git push" to publish your local commits"#),
            ),
            Relation::Counted { ahead: 0, behind } => (
                cat!("is behind ", name, " by ", commits(behind), ", and can be fast-forwarded."),
                Some(r#""git pull" to update your local branch"#),
            ),
            Relation::Counted { ahead, behind } => (
                cat!(
                    "and ",
                    name,
                    format!(" have diverged,\nand have {ahead} and {behind} different commits each, respectively.")
                ),
                (!committing).then_some(r#""git pull" if you want to integrate the remote branch with yours"#),
            ),
        };
        let hint = hint.filter(|_| hints).map(|hint| format!("  (use {hint})\n"));
        cat!("Your branch ", line, "\n", hint.unwrap_or_default())
    }
}
