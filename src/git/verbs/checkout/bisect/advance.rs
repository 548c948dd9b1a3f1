//! Goes on to the next commit to test, or names the culprit.

use super::choose::{Limits, Suspects, steps_left};
use super::state::{self, Terms, Verdicts};
use crate::base::{Result, status, text};
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::pretty::format_commit;
use crate::git::repo::Target;
use crate::git::sequencer::stop_with;
use crate::git::verbs::checkout::legacy;
use crate::git::verbs::read_within;
use crate::git::{ObjectId, revision};

const ONLY_SKIPPED: u8 = 2;
const BAD_MERGE_BASE: u8 = 3;
const NOTHING_TO_TEST: u8 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// For a good or a bad commit.
    Waiting,
    Testing,
    Found,
    /// The planner's status says why. The verdicts so far stand.
    Stuck,
}

pub fn advance(planner: &mut Planner, terms: &Terms) -> Result<Stage> {
    let verdicts = Verdicts::read(&planner.repo, terms)?;
    let missing = match (verdicts.bad, verdicts.good.len()) {
        (None, 0) => "both good and bad commits".into(),
        (None, count) => format!("bad commit, {} known", text::count(count, "good commit")),
        (Some(_), 0) => "good commit(s), bad commit known".into(),
        (Some(bad), _) => {
            return search(planner, terms, bad, &verdicts).or_else(|error| {
                if error.status() >= status::FATAL {
                    return Err(error);
                }
                stop_with(planner, &error);
                Ok(Stage::Stuck)
            });
        }
    };
    put!(planner.out, "status: waiting for ", missing, "\n")?;
    state::log(planner, cat!("# status: waiting for ", missing)).map(|()| Stage::Waiting)
}

/// Makes `id` the commit under test.
pub fn visit(planner: &mut Planner, id: ObjectId) -> Result {
    planner.set_ref(state::EXPECTED, Some(Target::Id(id)))?;
    if planner.repo.ref_id(state::HEAD)?.is_some() {
        planner.set_ref(state::HEAD, Some(Target::Id(id)))?;
    } else {
        legacy::run(planner, &[b"-q", id.to_string().as_bytes(), b"--"])?;
    }
    Ok(put!(planner.out, format_commit(&planner.repo, id, b"[%H] %s")?, "\n")?)
}

/// A good commit on a side branch says nothing of where that branch forked, so the fork is tested first.
fn untested_fork(planner: &mut Planner, terms: &Terms, bad: ObjectId, verdicts: &Verdicts) -> Result<Option<ObjectId>> {
    let repo = &planner.repo;
    if repo.git_file(state::ANCESTORS_OK)?.is_none() && !revision::range(repo, &verdicts.good, &[bad])?.is_empty() {
        for base in revision::merge_bases(repo, bad, &verdicts.good)? {
            if base == bad && repo.ref_id(state::EXPECTED)? == Some(bad) {
                let error = failed!("The merge base {bad} is {}, so the change was undone after it", terms.bad);
                return Err(error.with_status(BAD_MERGE_BASE));
            } else if base == bad {
                return Err(failed!("Some {} revs are not ancestors of the {} rev", terms.good, terms.bad)
                    .hint("were the two mixed up?"));
            } else if verdicts.skipped.contains(&base) {
                put!(planner.err, format!("warning: the merge base {base} is skipped, so the result may be wrong\n"))?;
            } else if !verdicts.good.contains(&base) {
                return Ok(Some(base));
            }
        }
    }
    planner.write_git_file(state::ANCESTORS_OK, "").map(|()| None)
}

fn search(planner: &mut Planner, terms: &Terms, bad: ObjectId, verdicts: &Verdicts) -> Result<Stage> {
    if let Some(base) = untested_fork(planner, terms, bad, verdicts)? {
        put!(planner.out, "Bisecting: a merge base must be tested\n")?;
        return visit(planner, base).map(|()| Stage::Testing);
    }
    let repo = &planner.repo;
    let mut paths = state::unquote_words(&repo.git_file(state::NAMES)?.unwrap_or_default())?;
    paths.retain(|path| path != "--");
    let limits =
        Limits { spec: Pathspec::parse(repo, &paths)?, first_parent: repo.git_file(state::FIRST_PARENT)?.is_some() };
    let suspects = Suspects::find(repo, bad, &verdicts.good, &limits)?;
    if suspects.is_empty() {
        put!(planner.out, format!("{bad} was both "), terms.good, " and ", terms.bad, "\n")?;
        return Err(failed!("the verdicts contradict each other"));
    } else if suspects.total == 0 {
        return Err(failed!("No testable commit found").hint("check the paths").with_status(NOTHING_TO_TEST));
    }
    let pick = suspects.pick(bad, &verdicts.skipped);
    match pick.commit {
        Some(next) if next != bad => {
            let left = suspects.total as i64 - pick.below as i64 - 1;
            let (plural, steps) =
                (if left == 1 { "" } else { "s" }, text::count(steps_left(suspects.total) as usize, "step"));
            put!(
                planner.out,
                format!("Bisecting: {left} revision{plural} left to test after this (roughly {steps})\n")
            )?;
            visit(planner, next).map(|()| Stage::Testing)
        }
        Some(_) if pick.passed.is_empty() => conclude(planner, terms, bad).map(|()| Stage::Found),
        last => {
            let list: String = pick.passed.iter().chain(&last).map(|id| format!("{id}\n")).collect();
            let heading = cat!(
                "There are only 'skip'ped commits left to test.\nThe first ",
                terms.bad,
                " commit could be any of:\n"
            );
            put!(planner.out, heading, list, "We cannot bisect more!\n")?;
            state::log(planner, "# only skipped commits left to test")?;
            for id in revision::range(&planner.repo, &[bad], &verdicts.good)? {
                state::log_commit(planner, &cat!("possible first ", terms.bad, " commit"), id)?;
            }
            planner.status = ONLY_SKIPPED;
            Ok(Stage::Stuck)
        }
    }
}

fn conclude(planner: &mut Planner, terms: &Terms, culprit: ObjectId) -> Result {
    let (label, id) = (cat!("first ", terms.bad, " commit"), culprit.to_string());
    put!(planner.out, id, " is the ", label, "\n")?;
    let words = ["show", "--stat", "--summary", "--no-abbrev-commit", "--diff-merges=first-parent", &id, "--"];
    read_within(&planner.repo, words, &mut planner.out)?;
    state::log_commit(planner, &label, culprit)
}
