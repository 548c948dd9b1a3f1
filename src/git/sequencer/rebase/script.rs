//! Chooses the commits to replay, and writes the first list.

use bstr::BString;

use super::topology;
use crate::base::Result;
use crate::git::history::{self, Order, Revisions};
use crate::git::message::Comments;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::pretty::{self, commit_to_reuse};
use crate::git::sequencer::replay::{Replay, selected};
use crate::git::sequencer::todo::{Command, Line};
use crate::git::{ObjectId, Repo, revision};

pub struct Selection {
    /// What it leads to is not replayed. With `--root` there is none.
    pub upstream: Option<ObjectId>,
    /// Nor is what this leads to.
    pub fork_point: Option<ObjectId>,
    pub keep_empty: bool,
    pub reapply_cherry_picks: bool,
    /// Merges are made again. If true, side branches that began below the upstream move onto the new base too.
    pub merges: Option<bool>,
}

/// A commit to be rebased, and its `pick` line unless it is a merge or is left out.
pub struct Candidate {
    pub id: ObjectId,
    pub parents: Vec<ObjectId>,
    pub line: Option<Line>,
}

/// The text that follows a commit's id in the list.
pub fn summary(repo: &Repo, id: ObjectId) -> Result<BString> {
    let format = repo.config.string("rebase.instructionFormat").filter(|format| !format.is_empty());
    let mut text = format
        .map_or_else(|| Ok(commit_to_reuse(repo, id)?.subject()), |format| pretty::format_commit(repo, id, format))?;
    // A line break would let a commit's message, or the repository's config, write an `exec` line.
    text.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
    Ok(text)
}

impl Selection {
    /// The commands that replay the commits up to `tip`. `onto` is `None` for a new root.
    pub(super) fn lines(&self, planner: &mut Planner, tip: ObjectId, onto: Option<ObjectId>) -> Result<Vec<Line>> {
        let repo = &planner.repo;
        let limit = self.upstream.or(onto);
        let hidden: Vec<ObjectId> = limit.into_iter().chain(self.fork_point).collect();
        let oldest_first = history::Selection { order: Some(Order::Lines), reverse: true, ..Default::default() };
        let ids = selected(repo, &Revisions::between(&hidden, &[tip]), oldest_first)?;
        let theirs = limit
            .filter(|_| !self.reapply_cherry_picks)
            .map(|limit| revision::range(repo, &[limit], &[tip]))
            .transpose()?;
        let applied = history::copies(repo, [&ids, &theirs.unwrap_or_default()], &Pathspec::default())?;
        let (comments, mut candidates) = (Comments::of(&repo.config)?, Vec::new());
        for id in ids {
            let replay = Replay::of(repo, id, Some(1))?;
            let is_empty = replay.changes_nothing(repo)?;
            let line = match is_empty {
                _ if replay.commit.parents.len() > 1 => None,
                true if self.keep_empty => Some(cat!(summary(repo, id)?, " ", comments.prefix, " empty")),
                true => None,
                false if applied.contains(&id) => {
                    put!(
                        planner.err,
                        "warning: skipped previously applied commit ",
                        revision::abbreviate(repo, id)?,
                        "\n"
                    )?;
                    None
                }
                false => Some(summary(repo, id)?),
            };
            let line = line.map(|text| Line::new(Command::Pick, Some(id), text));
            candidates.push(Candidate { id, parents: replay.commit.parents, line });
        }
        let Some(cousins) = self.merges else {
            return Ok(candidates.into_iter().filter_map(|candidate| candidate.line).collect());
        };
        let base = limit
            .map(|limit| revision::merge_bases(repo, limit, &[tip]))
            .transpose()?
            .unwrap_or_default()
            .first()
            .copied();
        let roots_move = cousins || (self.upstream.is_none() && onto.is_some());
        topology::Outline::new(repo, base, cousins, roots_move).lines(candidates)
    }
}
