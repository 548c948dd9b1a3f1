//! Puts cells' commits on a branch at home, one cell after another.
//!
//! The operands are a repository's Git folder, `ID:NAME` for the cell's HEAD and its name, and the id of each commit
//! that is to land; an absolute path begins the next cell's. `--onto` is the branch.

use std::collections::BTreeSet;

use bstr::{BStr, ByteSlice};

use super::forward::{Forwarded, forward};
use super::{Source, copy, named_commit, push, sources, spared};
use crate::base::{Error, Result, text};
use crate::git::args::{Args, Grammar};
use crate::git::history::{self, Order, Revisions};
use crate::git::identity::Role;
use crate::git::merge::{self, Merged};
use crate::git::message::{Signing, made_from, write_commit};
use crate::git::objects::Commit;
use crate::git::operation::LAND_REBASED;
use crate::git::planner::Planner;
use crate::git::repo::refs::branch_name;
use crate::git::sequencer::{Replay, replay_options, selected};
use crate::git::verbs::{Route, Verb};
use crate::git::{ObjectId, Repo, revision};

pub const REBASE: Verb =
    Verb { name: LAND_REBASED, grammar: Grammar::new(&["onto= spare= push"]), route: |_| Route::Plan(plan) };

/// How many conflicting paths a refusal names.
const LISTED: usize = 10;

/// One cell's commits on their way home.
struct Work<'a> {
    name: &'a BStr,
    tip: ObjectId,
    commits: BTreeSet<ObjectId>,
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let sources = sources(planner, args)?;
    let branch = args.value("onto").ok_or_else(|| fatal!("no branch was named"))?;
    let short = branch_name(branch).as_bstr();
    let (mut head, mut report) = (planner.repo.ref_id(branch)?, Vec::new());
    for source in sources {
        let work = Work::read(source, &planner.repo)?;
        let before = head;
        head = work.put_on(planner, head, short)?;
        let count = revision::range(&planner.repo, head.as_slice(), before.as_slice())?.len();
        put!(report, work.name, ": ", text::count(count, "commit"), " put on ", short, "\n")?;
    }
    let Some(head) = head else { return Err(failed!("'{short}' has no commit, and gets none")) };
    if let Forwarded::No(why) = forward(planner, branch, head, &spared(args))? {
        return Err(failed!("cannot land on {short}, because {why}")
            .hint("nothing was changed; without --rebase the commits land on a branch of their own"));
    }
    put!(planner.out, report, short, " is at ", revision::abbreviate(&planner.repo, head)?, "\n")?;
    if args.flag("push") {
        push::add(planner, &[branch.into()])?;
    }
    Ok(())
}

impl<'a> Work<'a> {
    /// Also copies the cell's commits into the plan.
    fn read(Source { repo: cell, words }: Source<'a>, home: &Repo) -> Result<Self> {
        let (first, rest) = words.split_first().ok_or_else(|| fatal!("a cell's commit was not named"))?;
        let (tip, name) = named_commit(first)?;
        let id = |word: &&BStr| ObjectId::from_hex(word).map_err(|_| fatal!("'{word}' is not a commit's id"));
        let commits = rest.iter().map(id).collect::<Result<_>>()?;
        copy::history(&cell, home, tip)?;
        Ok(Self { name, tip, commits })
    }

    /// Gives the commit that `head` becomes.
    fn put_on(&self, planner: &mut Planner, head: Option<ObjectId>, branch: &BStr) -> Result<Option<ObjectId>> {
        let repo = &planner.repo;
        let oldest_first = history::Selection { order: Some(Order::Lines), reverse: true, ..Default::default() };
        let ahead = selected(repo, &Revisions::between(head.as_slice(), &[self.tip]), oldest_first)?;
        let own: Vec<ObjectId> = ahead.iter().copied().filter(|id| self.commits.contains(id)).collect();
        if own == ahead && head.map_or(Ok(true), |head| revision::is_ancestor(repo, head, self.tip))? {
            return Ok(Some(self.tip));
        }
        let options = replay_options(repo, None, &[] as &[&str])?;
        let (mut now, mut has_merge) = (head, false);
        for id in own {
            let replay = Replay::of(&planner.repo, id, Some(1))?;
            if replay.commit.parents.len() > 1 {
                has_merge = true;
            } else {
                now = self.copy(planner, &replay, now, &options, branch)?;
            }
        }
        if has_merge && let (Some(head), Some(now)) = (head, now) {
            self.check_merges(&planner.repo, head, now, &options, branch)?;
        }
        Ok(now)
    }

    fn copy(
        &self,
        planner: &mut Planner,
        replay: &Replay,
        onto: Option<ObjectId>,
        options: &merge::Options,
        branch: &BStr,
    ) -> Result<Option<ObjectId>> {
        if replay.parent == onto {
            return Ok(Some(replay.id));
        }
        let repo = &planner.repo;
        let tree = repo.tree_or_empty(onto)?;
        let merged = replay.apply(repo, tree, options)?;
        if !merged.clean {
            return Err(self.conflict(&replay.describe(repo)?, &merged, branch));
        }
        if merged.tree == tree && !replay.changes_nothing(repo)? {
            put!(
                planner.err,
                self.name,
                ": ",
                replay.describe(repo)?,
                " is left out: its changes are there already\n"
            )?;
            return Ok(onto);
        }
        let commit = Commit {
            tree: merged.tree,
            parents: Vec::from_iter(onto),
            committer: repo.identity(Role::Committer)?,
            extra_headers: Vec::new(),
            ..replay.commit.clone()
        };
        let id = write_commit(planner, commit, Signing::Configured)?;
        made_from(planner, [replay.id]);
        Ok(Some(id))
    }

    /// A rebase leaves merges out, and with them whatever was edited while making one.
    fn check_merges(
        &self,
        repo: &Repo,
        head: ObjectId,
        rebased: ObjectId,
        options: &merge::Options,
        branch: &BStr,
    ) -> Result {
        let sides = [repo.commit(head)?.tree, repo.commit(self.tip)?.tree];
        let merged = merge::over_bases(
            repo,
            &revision::merge_bases(repo, head, &[self.tip])?,
            sides,
            [branch, self.name].map(|name| name.as_bytes()),
            options,
        )?;
        if merged.tree == repo.commit(rebased)?.tree {
            return Ok(());
        }
        let name = self.name;
        Err(failed!("'{name}' has a merge with changes of its own, which a rebase would lose")
            .hint(format!("nothing was changed; `ztac land {name}` brings it to a branch, which you can merge")))
    }

    fn conflict(&self, commit: &str, merged: &Merged, branch: &BStr) -> Error {
        let mut paths: Vec<String> = merged.stages().map(|(path, _)| text::line(path)).collect();
        if paths.len() > LISTED {
            let more = paths.split_off(LISTED).len();
            paths.push(format!("and {more} more"));
        }
        let (name, place) =
            (self.name, if paths.is_empty() { String::new() } else { format!(" in {}", paths.join(", ")) });
        failed!("'{name}' does not fit on {branch}: {commit} conflicts{place}").hint(format!(
            "nothing was changed; land any cells before it, then resume '{name}' and have it run `git rebase {branch}`\n\
             or `ztac land {name}` brings it to a branch of its own"
        ))
    }
}
