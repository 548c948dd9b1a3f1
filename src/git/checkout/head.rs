//! Takes HEAD to another branch or commit, with the index and the worktree.

use bstr::{BStr, BString, ByteSlice};

use super::{Move, Overwrite, clear_progress, conflict, report_conflicts};
use crate::base::{Result, status, text};
use crate::git::branch::{branch_meant, branch_start, standing_of};
use crate::git::merge::Style;
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::pretty::format_commit;
use crate::git::repo::{Head, Target};
use crate::git::{ObjectId, Repo, diff, revision};

/// How many of the commits that are left behind get named.
const SHOWN: usize = 4;

#[derive(Clone)]
pub struct Destination {
    /// For the reflog: as it was typed, with `@{-1}` and the like spelled out.
    pub name: BString,
    /// The full name, if it is a branch.
    pub branch: Option<BString>,
    /// `None` is an empty tree on a branch that is yet to be born.
    pub commit: Option<ObjectId>,
}

impl Destination {
    /// What a revision means as a place to go, if it is a branch or a commit. `A...B` is their merge base.
    pub fn find(repo: &Repo, typed: &[u8]) -> Result<Option<Self>> {
        let name = branch_meant(repo, if typed == b"@" { b"HEAD" } else { typed })?;
        let full = cat!("refs/heads/", name);
        if let Some(id) = repo.ref_id(&full)?.filter(|_| name != "HEAD") {
            return Ok(Some(Self { name, branch: Some(full), commit: repo.objects.peel(id, Some(Kind::Commit))? }));
        }
        let commit = match revision::resolve_as(repo, typed, Kind::Commit)? {
            None if typed.contains_str("...") => branch_start(repo, typed).ok(),
            found => found,
        };
        Ok(commit.map(|commit| Self { name, branch: None, commit: Some(commit) }))
    }

    pub fn tree(&self, repo: &Repo) -> Result<ObjectId> {
        repo.tree_or_empty(self.commit)
    }
}

/// What becomes of local changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Local {
    /// They come along, or else the switch is refused.
    Carry,
    Merge(Style),
    Discard,
}

#[derive(Clone, Copy)]
pub struct Switch {
    pub local: Local,
    pub overwrite_ignored: bool,
    pub quiet: bool,
}

impl Switch {
    /// Moves the index and the worktree, and lists the local changes that remain.
    pub fn move_files(self, planner: &mut Planner, to: &Destination) -> Result {
        let (from, tree) = (planner.repo.head_tree()?, to.tree(&planner.repo)?);
        if self.local == Local::Discard {
            return Move { overwrite: Overwrite::Everything, ..Move::new("checkout") }.onto(planner, tree);
        }
        if report_conflicts(planner)? {
            return Err(failed!("you need to resolve your current index first"));
        }
        let overwrite = if self.overwrite_ignored { Overwrite::Ignored } else { Overwrite::Nothing };
        let rules = Move { overwrite, ..Move::new("checkout") };
        match (rules.between(planner, from, tree), self.local) {
            (Err(refusal), Local::Merge(style))
                if refusal.status() == status::FAILED && planner.repo.head()?.id.is_some() =>
            {
                conflict::carry_by_merging(planner, rules, to, style)?;
            }
            (outcome, _) => outcome?,
        }
        if self.quiet || to.commit.is_none() { Ok(()) } else { list_local_changes(planner, tree) }
    }

    /// Points HEAD at the destination's branch, or else at its commit, and forgets any merge.
    pub fn move_head(self, planner: &mut Planner, from: &Head, to: &Destination) -> Result {
        let left = from.short_branch().map(BString::from).or(from.id.map(|id| id.to_string().into()));
        let message = match planner.repo.call.var("GIT_REFLOG_ACTION") {
            Some(action) => action.into(),
            None => cat!("checkout: moving from ", left.unwrap_or_default(), " to ", to.name),
        };
        let target = to.branch.clone().map(|name| Target::Symbolic(name.into())).or(to.commit.map(Target::Id));
        target.map_or(Ok(()), |target| planner.repoint_ref(b"HEAD", target, &message))?;
        if !self.quiet {
            if let Some(old) = from.id.filter(|old| from.branch.is_none() && Some(*old) != to.commit) {
                note_departure(planner, old)?;
            }
            if let Some(id) = to.commit.filter(|_| to.branch.is_none()) {
                put!(planner.err, "HEAD is now at ", format_commit(&planner.repo, id, b"%h %s")?, "\n")?;
            }
        }
        clear_progress(planner)
    }

    /// The whole of a switch to a branch that exists, or to a commit.
    pub fn run(self, planner: &mut Planner, to: &Destination) -> Result {
        let from = planner.repo.head()?;
        self.move_files(planner, to)?;
        self.move_head(planner, &from, to)?;
        let verb = if from.branch == to.branch { "Already on" } else { "Switched to branch" };
        to.branch.as_ref().map_or(Ok(()), |_| self.announce(planner, verb, to.name.as_bstr()))
    }

    /// Says which branch HEAD is on now, and how that stands to its upstream.
    pub fn announce(self, planner: &mut Planner, verb: &str, branch: &BStr) -> Result {
        if !self.quiet {
            put!(planner.err, verb, " '", branch, "'\n")?;
        }
        self.report_standing(planner, branch)
    }

    pub fn report_standing(self, planner: &mut Planner, branch: &[u8]) -> Result {
        let repo = &planner.repo;
        if let Some(standing) = (!self.quiet).then(|| standing_of(repo, branch, true)).transpose()?.flatten() {
            let hints =
                repo.call.var_flag("GIT_ADVICE")? != Some(false) && repo.config.bool_or("advice.statusHints", true)?;
            put!(planner.out, standing.describe(hints, false))?;
        }
        Ok(())
    }
}

fn list_local_changes(planner: &mut Planner, tree: ObjectId) -> Result {
    // Stale stat data would be listed as a change.
    super::refresh(planner, false)?;
    let (repo, mut options) = (&planner.repo, diff::Options::plumbing(&planner.repo)?);
    options.show.name_status = true;
    let changes = options.tree_to_worktree(repo, tree, &*repo.index()?, &Pathspec::default())?;
    options.print(repo, &changes, b"", &mut planner.out).map(drop)
}

/// Warns if leaving a detached HEAD leaves commits on no ref.
fn note_departure(planner: &mut Planner, old: ObjectId) -> Result {
    let repo = &planner.repo;
    let ids = repo.resolved_refs(b"refs/")?.into_iter().map(|(_, id)| id).chain(repo.head()?.id);
    let tips = ids.filter_map(|id| repo.objects.peel(id, Some(Kind::Commit)).transpose());
    let left = revision::range(repo, &[old], &tips.collect::<Result<Vec<_>>>()?)?;
    if left.is_empty() {
        return Ok(put!(planner.err, "Previous HEAD position was ", format_commit(repo, old, b"%h %s")?, "\n")?);
    }
    let count = text::count(left.len(), "commit");
    put!(planner.err, "Warning: you are leaving ", count, " behind, not connected to any of your branches:\n\n")?;
    for id in left.iter().take(SHOWN) {
        put!(planner.err, "  ", format_commit(repo, *id, b"%h %s")?, "\n")?;
    }
    let more = if left.len() > SHOWN { format!(" ... and {} more.\n", left.len() - SHOWN) } else { String::new() };
    Ok(put!(
        planner.err,
        more,
        "\nTo keep them: git branch <new-branch-name> ",
        revision::abbreviate(repo, old)?,
        "\n\n"
    )?)
}
