//! Where a checkout has to merge: bringing a conflict back, and carrying local changes to another branch.

use bstr::BString;

use super::{Destination, Move, reset_index};
use crate::base::{Result, status};
use crate::git::index::Entry;
use crate::git::merge::{self, Labels, Options, Style};
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::{Repo, diff, revision};

fn styled(repo: &Repo, style: Style) -> Result<Options> {
    let mut options = Options::from_config(repo)?;
    (options.style, options.lines.algorithm) = (style, diff::lines::Algorithm::Myers);
    Ok(options)
}

/// A file with conflict markers, made from a conflict's stages.
pub fn recreate(repo: &Repo, stages: &[Entry], style: Style) -> Result<Entry> {
    let (path, stage) = (&stages[0].path, |stage| stages.iter().find(|entry| entry.stage == stage));
    let (Some(ours), Some(theirs)) = (stage(2), stage(3)) else {
        return Err(failed!("path '{path}' does not have all necessary versions"));
    };
    let base = stage(1).map_or(Ok(Vec::new()), |base| repo.objects.blob(base.id))?;
    let versions: [&[u8]; 3] = [&base, &repo.objects.blob(ours.id)?, &repo.objects.blob(theirs.id)?];
    let options = styled(repo, style)?;
    let merged = merge::file(repo, path, versions, &Labels::new("base", "ours", "theirs"), &options)?;
    Ok(Entry::new(path.0.clone(), ours.mode, repo.objects.hold(&merged.data)?))
}

/// Merges unstaged changes into the destination. They stay unstaged, unless they conflict.
pub fn carry_by_merging(planner: &mut Planner, rules: Move, to: &Destination, style: Style) -> Result {
    let (repo, head) = (&planner.repo, planner.repo.head()?);
    let (base, target) = (repo.head_tree()?, to.tree(repo)?);
    if repo.index()?.write_tree(&repo.objects)? != base {
        return Err(fatal!("cannot continue with staged changes").hint("commit, stash or unstage them"));
    }
    let left: BString = match (head.short_branch(), head.id) {
        (Some(branch), _) => branch.into(),
        (None, id) => id.map(|id| revision::abbreviate(repo, id)).transpose()?.unwrap_or_default().into(),
    };
    let edited = crate::git::worktree::with_local_changes(repo, &Pathspec::default())?;
    let local = edited.write_tree(&repo.objects)?;
    let options = styled(repo, style)?;
    let merged = merge::trees(repo, [base, target, local], &Labels::new(left, to.name.clone(), "local"), &options)?;
    planner.set_index(edited)?;
    rules.between(planner, local, merged.tree).map_err(|refusal| refusal.with_status(status::FATAL))?;
    let changes = diff::trees(&planner.repo.objects, base, local, &Pathspec::default())?;
    changes.iter().for_each(|change| planner.builds_on(change.path()));
    reset_index(planner, target)?;
    planner.edit_index(|index| index.replace(merged.stages()))
}
