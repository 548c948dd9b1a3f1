//! Where branches part: the commits that no other leads to, and fork points.

use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::{ObjectId, Repo, revision};

/// Those of `commits` that none of the others leads to, each once and in the same order.
pub fn independent_commits(repo: &Repo, commits: &[ObjectId]) -> Result<Vec<ObjectId>> {
    let mut kept = Vec::new();
    for commit in commits {
        let others: Vec<ObjectId> = commits.iter().copied().filter(|other| other != commit).collect();
        if !kept.contains(commit)
            && (others.is_empty() || !revision::merge_bases(repo, *commit, &others)?.contains(commit))
        {
            kept.push(*commit);
        }
    }
    Ok(kept)
}

/// The commit at which `tip` left the ref `name`, even if that ref has since been rewritten.
pub fn find_fork_point(repo: &Repo, name: &[u8], tip: ObjectId) -> Result<Option<ObjectId>> {
    let full = revision::expand_ref(repo, &revision::substitute(repo, name)?)?;
    let full = full.ok_or_else(|| fatal!("no such ref: '{}'", bstr::BStr::new(name)))?;
    let (full, current) = repo.follow_ref(&full)?;
    let log = repo.reflog(&full)?.unwrap_or_default();
    let mut values: Vec<ObjectId> =
        log.first().map(|first| first.old).into_iter().chain(log.iter().map(|entry| entry.new)).collect();
    values.retain(|id| matches!(repo.objects.header(*id), Ok(Some((Kind::Commit, _)))));
    if values.is_empty() {
        values.extend(current.map_or(Ok(None), |id| repo.objects.peel(id, Some(Kind::Commit)))?);
    }
    Ok(match revision::merge_bases(repo, tip, &values)?[..] {
        [only] if values.contains(&only) => Some(only),
        _ => None,
    })
}
