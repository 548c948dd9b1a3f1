//! A cherry-pick or revert of one commit or several, and the ways to go on after a stop.

mod settings;
mod step;

pub use settings::Settings;

use super::replay::{Replay, first_line};
use super::todo::{self, Command, Line};
use super::{SequencerDir, commit, reset_merge};
use crate::base::{Error, Result, status};
use crate::git::message::without_leading_blanks;
use crate::git::planner::Planner;
use crate::git::sequencer::outcome::stop_with;
use crate::git::{ObjectId, Repo, checkout};
use step::{Step, marker, require_nothing_staged, verb};

const FOLDER: &str = "sequencer";
/// Where HEAD was left. If it has moved since, someone has work there that an abort must not take away.
const LAST_HEAD: &str = "abort-safety";

pub struct Series {
    /// `Pick` or `Revert`.
    pub command: Command,
    pub settings: Settings,
}

fn is_stopped(repo: &Repo) -> Result<bool> {
    Ok(repo.ref_id(marker(Command::Pick))?.or(repo.ref_id(marker(Command::Revert))?).is_some())
}

fn nothing_in_progress() -> Error {
    Error::fatal_error("no cherry-pick or revert in progress")
}

fn head_stayed(repo: &Repo, ledger: &SequencerDir) -> Result<bool> {
    Ok(ledger.id(LAST_HEAD)? == repo.head()?.id)
}

/// Drops what a stopped step left in the index and the worktree.
fn drop_step(planner: &mut Planner) -> Result {
    let head = planner.repo.head()?.id.ok_or_else(|| fatal!("cannot go back on a branch yet to be born"))?;
    reset_merge(planner, head, &head.to_string())
}

impl Series {
    /// A lone commit needs no list, and so can be picked in the middle of another series.
    pub fn one(&self, planner: &mut Planner, id: ObjectId) -> Result {
        let replay = Replay::of(&planner.repo, id, self.settings.mainline)?;
        let step = Step { settings: &self.settings, command: self.command, replay };
        step.run(planner).map_err(|error| error.with_status(status::FATAL))
    }

    pub fn start(&self, planner: &mut Planner, commits: &[ObjectId]) -> Result {
        let (repo, verb) = (&planner.repo, verb(self.command));
        if commits.is_empty() {
            return Err(fatal!("empty commit set passed"));
        } else if SequencerDir::read(repo, FOLDER)?.is_some() {
            return Err(fatal!("a cherry-pick or revert is already in progress")
                .hint(format!("try `git {verb}` with --continue, --skip, --abort or --quit")));
        }
        let mut ledger = SequencerDir::new(FOLDER);
        ledger.set_line("head", repo.head()?.id.unwrap_or(repo.objects.null()));
        ledger.set("opts", self.settings.text());
        let line = |id: &ObjectId| {
            Ok(Line::new(self.command, Some(*id), first_line(without_leading_blanks(&repo.commit(*id)?.message))))
        };
        let lines: Vec<Line> = commits.iter().map(line).collect::<Result<_>>()?;
        self.run(planner, ledger, &lines)
    }

    fn run(&self, planner: &mut Planner, mut ledger: SequencerDir, lines: &[Line]) -> Result {
        for (at, id) in lines.iter().enumerate().filter_map(|(at, line)| Some((at, line.commit?))) {
            // The commits that were made before a failure stay, as in Git.
            let mark = planner.mark()?;
            if let Err(error) = self.one(planner, id) {
                planner.rewind(mark);
                stop_with(planner, &error);
            }
            if planner.status != 0 {
                let rest = lines[at..].iter().map(|line| line.short_text(&planner.repo, false));
                ledger.set("todo", bstr::concat(rest.collect::<Result<Vec<_>>>()?));
                if let Some(head) = planner.repo.head()?.id {
                    ledger.set_line(LAST_HEAD, head);
                }
                return ledger.save(planner);
            }
        }
        ledger.discard(planner)
    }

    fn lines(&self, repo: &Repo, ledger: &SequencerDir) -> Result<Vec<Line>> {
        let text = ledger.text("todo").ok_or_else(|| ledger.damaged("todo"))?;
        let mut lines = todo::parse(repo, text).map_err(|error| error.with_status(status::FATAL))?;
        lines.retain(|line| line.command != Command::Comment);
        if lines.iter().any(|line| line.command != self.command) {
            return Err(fatal!("what is in progress is not a {}", verb(self.command)).hint("`git status` says what is"));
        }
        Ok(lines)
    }

    fn commit_resolution(&self, planner: &mut Planner) -> Result<bool> {
        let edit = self.settings.edit.unwrap_or(planner.repo.call.terminal);
        let mut options = if edit { Vec::new() } else { vec!["--no-edit".into(), "--cleanup=strip".into()] };
        options.extend(self.settings.signing.option().map(Into::into));
        commit(planner, &options, &[])
    }

    pub fn resume(mut self, planner: &mut Planner) -> Result {
        let stopped = is_stopped(&planner.repo)?;
        let Some(ledger) = SequencerDir::read(&planner.repo, FOLDER)? else {
            return if stopped { self.commit_resolution(planner).map(drop) } else { Err(nothing_in_progress()) };
        };
        self.settings.read(ledger.text("opts").unwrap_or_default())?;
        let lines = self.lines(&planner.repo, &ledger)?;
        if stopped && !self.commit_resolution(planner)? {
            return Ok(());
        }
        require_nothing_staged(&planner.repo, self.command)?;
        self.run(planner, ledger, lines.get(1..).unwrap_or_default())
    }

    pub fn skip(self, planner: &mut Planner) -> Result {
        let (repo, verb) = (&planner.repo, verb(self.command));
        if repo.ref_id(marker(self.command))?.is_none() {
            let ledger = SequencerDir::read(repo, FOLDER)?.ok_or_else(|| fatal!("no {verb} in progress"))?;
            self.lines(repo, &ledger)?;
            if !head_stayed(repo, &ledger)? {
                return Err(fatal!("there is nothing to skip")
                    .hint(format!("if you have committed, try `git {verb} --continue`")));
            }
        }
        drop_step(planner)?;
        if SequencerDir::read(&planner.repo, FOLDER)?.is_some() { self.resume(planner) } else { Ok(()) }
    }
}

pub fn abort(planner: &mut Planner) -> Result {
    let Some(ledger) = SequencerDir::read(&planner.repo, FOLDER)? else {
        return if is_stopped(&planner.repo)? { drop_step(planner) } else { Err(nothing_in_progress()) };
    };
    let start = ledger.required_id("head")?;
    if start.is_null() {
        return Err(fatal!("cannot abort from a branch yet to be born"));
    } else if head_stayed(&planner.repo, &ledger)? {
        reset_merge(planner, start, &start.to_string())?;
    } else {
        put!(planner.err, "warning: you seem to have moved HEAD, so it is not rewound\n")?;
    }
    ledger.discard(planner)
}

pub fn quit(planner: &mut Planner) -> Result {
    planner.remove_git_file(FOLDER)?;
    checkout::clear_progress(planner)
}
