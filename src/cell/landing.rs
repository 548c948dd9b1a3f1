//! Which of an isolated cell's commits have yet to come home. It only reads.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use bstr::{BString, ByteSlice};
use gix_diff::blob::{Algorithm, InternedInput, diff_with_slider_heuristics};

use super::isolated::{Isolation, open_at};
use super::{agents, task};
use crate::base::{Bytes, Digest, Hasher, Result, text};
use crate::git::assess::history_tips;
use crate::git::fence::Bounds;
use crate::git::index::Index;
use crate::git::objects::{Commit, Kind};
use crate::git::pathspec::Pathspec;
use crate::git::repo::refs::branch_name;
use crate::git::{Mode, ObjectId, Repo, diff, revision};

/// A line of a cell's work, and the branch at home that it lands on.
pub struct Line {
    pub tip: ObjectId,
    pub branch: BString,
}

impl Isolation {
    /// The commits up to `tips` that the cell made and `known` doesn't lead to.
    fn fresh(&self, cell: &Repo, tips: &[ObjectId], known: &[ObjectId]) -> Result<Vec<ObjectId>> {
        let start = self.start.iter().map(|id| id.0).filter(|id| cell.objects.has(*id));
        revision::range(cell, tips, &start.chain(known.iter().copied()).collect::<Vec<_>>())
    }

    /// Where the task last saw this branch of its home.
    fn at_home(&self, cell: &Repo, branch: &[u8]) -> Result<Option<ObjectId>> {
        let Some(task) = &self.task else { return Ok(None) };
        Ok(cell.ref_id(task.tracking_ref(branch_name(branch)))?.filter(|id| cell.objects.has(*id)))
    }

    /// Without those that have only followed their like at home.
    fn own_branches(&self, cell: &Repo) -> Result<Vec<(BString, ObjectId)>> {
        let mut own = Vec::new();
        for (name, id) in cell.resolved_refs(b"refs/heads/")? {
            let at_home = self.at_home(cell, &name)?.filter(|_| name != self.branch.0);
            if !at_home.map_or(Ok(false), |at_home| revision::is_ancestor(cell, id, at_home))? {
                own.push((name, id));
            }
        }
        Ok(own)
    }

    /// Refuses to land a commit that names a submodule's commit which would go with the cell.
    pub fn check_submodules(&self, cell: &Repo, name: &str, tip: ObjectId) -> Result {
        for submodule in self.task.iter().flat_map(|task| &task.submodules) {
            let Some((Mode::Submodule, id)) = cell.objects.lookup(cell.commit(tip)?.tree, &submodule.path)? else {
                continue;
            };
            if task::unfetched(&open_at(&cell.call, &submodule.location)?, id)? {
                let words = [
                    "git".into(),
                    "-C".into(),
                    submodule.path.clone(),
                    "fetch".into(),
                    submodule.location.git_dir.clone(),
                    // `git submodule update` takes a commit for missing unless a ref leads to it.
                    format!("HEAD:refs/heads/ztac/{name}").into(),
                ];
                return Err(failed!("'{name}' has a commit in the submodule '{}' that yours lacks", submodule.path)
                    .hint(format!(
                        "nothing was changed; review it and bring it over first: {}",
                        text::command::<Bytes>(&words)
                    )));
            }
        }
        Ok(())
    }

    /// HEAD first, if the cell has moved it, then each branch with commits that HEAD lacks.
    pub fn lines(&self, cell: &Repo) -> Result<Vec<Line>> {
        let head = cell.head()?.id;
        let branches = self.own_branches(cell)?;
        let tips: Vec<ObjectId> = branches.iter().map(|(_, id)| *id).collect();
        let aside: BTreeSet<ObjectId> = self.fresh(cell, &tips, head.as_slice())?.into_iter().collect();
        let mut lines = Vec::new();
        if let Some(tip) = head
            && !self.fresh(cell, &[tip], &[])?.is_empty()
        {
            lines.push(Line { tip, branch: self.branch.0.clone() });
        }
        for (name, id) in branches.iter().filter(|(_, id)| aside.contains(id)) {
            lines.push(Line { tip: *id, branch: cat!(self.branch, "@", branch_name(name)) });
        }
        Ok(lines)
    }

    /// How many commits landing these lines would add to home's history.
    pub fn count_new(&self, cell: &Repo, origin: &Repo, lines: &[Line]) -> Result<usize> {
        let tips: Vec<ObjectId> = lines.iter().map(|line| line.tip).collect();
        Ok(self.fresh(cell, &tips, &history_tips(origin)?)?.len())
    }

    /// The commits up to `tip` that a rebase onto `target` takes: not those that the cell began with, nor any that
    /// `target` has, as it is or rebased.
    pub fn to_rebase(&self, cell: &Repo, tip: ObjectId, target: Option<ObjectId>) -> Result<Vec<ObjectId>> {
        let base = self.base.map(|id| id.0).filter(|id| cell.objects.has(*id));
        // It may have been rebased on a later commit of the branch that it came from.
        let later = self.onto.as_ref().map(|onto| self.at_home(cell, onto)).transpose()?.flatten();
        let hidden: Vec<ObjectId> = base.into_iter().chain(later).chain(target).collect();
        without_copies(cell, revision::range(cell, &[tip], &hidden)?, &[tip], target.as_slice())
    }

    /// How many of the cell's commits no branch or tag at home leads to, as they are or rebased.
    pub fn unlanded(&self, origin: &Repo) -> Result<usize> {
        let cell = self.open(&origin.call)?;
        let mut tips = Vec::from_iter(cell.head()?.id);
        tips.extend(self.own_branches(&cell)?.into_iter().map(|(_, id)| id));
        let tags = cell.resolved_refs(b"refs/tags/")?.into_iter();
        for (_, id) in tags.filter(|(_, id)| !origin.objects.is_stored(*id)) {
            tips.extend(cell.objects.peel(id, Some(Kind::Commit))?);
        }
        let at_home = history_tips(origin)?;
        let fresh = self.fresh(&cell, &tips, &at_home)?;
        Ok(without_copies(&cell, fresh, &tips, &at_home)?.len())
    }
}

/// The paths from the top of `origin` that Git or an agent obeys, or would once `tip` was checked out.
pub fn obeyed_paths(origin: &Repo, cell: &Repo, tip: ObjectId) -> Result<BTreeSet<Bytes>> {
    let top = origin.location.top();
    let mut guard = agents::settings::protected_paths(origin, &[top.to_owned()])?;
    let Bounds { protected, pinned, reserved, .. } = guard.bounds(&[]);
    let links = pinned.iter().filter(|step| step.path().is_symlink());
    let inside = protected.iter().chain(&reserved).chain(links);
    let mut paths: BTreeSet<&Path> = inside.filter_map(|path| path.path().strip_prefix(top).ok()).collect();
    let landed = Index::from_tree(&cell.objects, cell.commit(tip)?.tree)?;
    paths.extend(landed.paths().filter_map(|stages| agents::settings::holding(stages[0].path.path())));
    Ok(paths.into_iter().filter(|path| !path.ends_with(".git")).map(Bytes::of_path).collect())
}

/// `commits`, which `tips` lead to, without each that has been rebased into the history of `others`.
fn without_copies(
    repo: &Repo,
    commits: Vec<ObjectId>,
    tips: &[ObjectId],
    others: &[ObjectId],
) -> Result<Vec<ObjectId>> {
    if commits.is_empty() {
        return Ok(commits);
    }
    // A rebase keeps these two, so few commits have to be compared.
    let label = |commit: &Commit| (commit.author.time.seconds, commit.message.clone());
    let mut candidates: HashMap<_, Vec<Commit>> = HashMap::new();
    for id in revision::range(repo, others, tips)? {
        let commit = repo.commit(id)?;
        candidates.entry(label(&commit)).or_default().push(commit);
    }
    let (mut left, mut merges, mut has_copy) = (Vec::new(), 0, false);
    for id in commits {
        let commit = repo.commit(id)?;
        let mut is_copied = false;
        for other in candidates.get(&label(&commit)).into_iter().flatten() {
            is_copied |= edits(repo, other)? == edits(repo, &commit)?;
        }
        has_copy |= is_copied;
        if !is_copied {
            merges += usize::from(commit.parents.len() > 1);
            left.push(id);
        }
    }
    // A rebase makes no copy of a merge.
    if has_copy && merges == left.len() {
        left.clear();
    }
    Ok(left)
}

/// A digest of the lines that a commit removes and adds, without the lines around them.
fn edits(repo: &Repo, commit: &Commit) -> Result<Digest> {
    let before = repo.tree_or_empty(commit.parents.first().copied())?;
    let mut hasher = Hasher::new("ztac-git edits 1");
    for change in diff::trees(&repo.objects, before, commit.tree, &Pathspec::default())? {
        hasher.field(change.path()).field(format!("{:?}", change.new.as_ref().map(|new| new.mode)));
        let content = |side: &Option<diff::Side>| match side {
            Some(side) if side.mode.is_blob() => repo.objects.blob(side.id),
            Some(side) => Ok(side.id.to_string().into_bytes()),
            None => Ok(Vec::new()),
        };
        let (old, new) = (content(&change.old)?, content(&change.new)?);
        let old_lines: Vec<&[u8]> = old.lines_with_terminator().collect();
        let new_lines: Vec<&[u8]> = new.lines_with_terminator().collect();
        let input = InternedInput::new(old.as_slice(), new.as_slice());
        for hunk in diff_with_slider_heuristics(Algorithm::Myers, &input).hunks() {
            hasher.field(old_lines[hunk.before.start as usize..hunk.before.end as usize].concat());
            hasher.field(new_lines[hunk.after.start as usize..hunk.after.end as usize].concat());
        }
    }
    Ok(hasher.finish())
}
