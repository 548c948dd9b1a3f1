//! The commands that replay one commit: pick, reword, edit, fixup and squash.

use bstr::BString;

use super::{Flow, Rebase};
use crate::base::{Error, Result, status};
use crate::git::ObjectId;
use crate::git::identity::{self, Role};
use crate::git::merge::Merged;
use crate::git::message::{Cleanup, Comments, made_from, trailers, write_commit};
use crate::git::objects::Commit;
use crate::git::repo::Target;
use crate::git::sequencer::outcome::stop_with;
use crate::git::sequencer::replay::{Replay, first_line};
use crate::git::sequencer::todo::{Command, Line};
use crate::git::sequencer::{self, Empty, author, conflict_list, leave_merge};

const WAYS_ON: &str = "`git rebase --skip` leaves this commit out, and `git rebase --abort` goes back to the start";

impl Rebase<'_> {
    pub(super) fn pick(&mut self, line: &Line, id: ObjectId) -> Result<Flow> {
        let replay = Replay::of(&self.planner.repo, id, None).map_err(|error| error.with_status(status::FAILED))?;
        let flow = if line.command.melds() { self.meld(line, &replay)? } else { self.copy(line.command, &replay)? };
        if flow == Flow::Stop {
            return Ok(Flow::Stop);
        }
        if line.command == Command::Edit {
            let advice = "You can amend the commit now, with\n\n  git commit --amend\n\n\
                Once you are satisfied with your changes, run\n\n  git rebase --continue\n";
            put!(self.planner.err, "Stopped at ", replay.describe(&self.planner.repo)?, "\n", advice)?;
            return self.stop_to_amend(&replay, replay.message());
        }
        self.note_rewritten(id)?;
        Ok(Flow::Go)
    }

    /// HEAD, unless it is only the stand-in on which a new root commit is made.
    pub(super) fn base(&self) -> Result<Option<ObjectId>> {
        let head = self.head()?;
        Ok((self.ledger.id("squash-onto")? != Some(head)).then_some(head))
    }

    pub(super) fn fast_forward(&mut self, id: ObjectId) -> Result {
        self.move_head(id, b"rebase: fast-forward")
    }

    pub(super) fn signed_off(&self, message: &[u8]) -> Result<BString> {
        let repo = &self.planner.repo;
        if !self.settings.sign_off {
            return Ok(message.into());
        }
        Ok(trailers::Rules::of(&repo.config)?.sign_off(message, &repo.identity(Role::Committer)?.person()))
    }

    fn copy(&mut self, command: Command, replay: &Replay) -> Result<Flow> {
        let (base, message) = (self.base()?, self.signed_off(replay.message())?);
        if base == replay.parent && !self.settings.rewrites_all() {
            self.fast_forward(replay.id)?;
        } else {
            let (repo, onto) = (&self.planner.repo, self.planner.repo.head_tree()?);
            let merged = replay.apply(repo, onto, &self.options)?;
            if !merged.clean {
                let message = self.leave_conflict(replay, &merged, &message)?;
                return self.stop_at(replay, &message);
            }
            if self.options.is_resolve {
                put!(self.planner.out, merged.messages)?;
            }
            match self.fate(replay, merged.tree == onto)? {
                Empty::Keep => {}
                Empty::Drop => return Ok(Flow::Go),
                Empty::Stop => return self.stop_empty(replay, &message),
            }
            let commit = Commit { tree: merged.tree, parents: Vec::from_iter(base), ..replay.commit.clone() };
            let message = self.cleaned(&message)?;
            self.record(Commit { message, extra_headers: Vec::new(), ..commit }, command.name())?;
            made_from(self.planner, [replay.id]);
        }
        if command == Command::Reword && !self.commit(&["--amend", "--edit", "--allow-empty"], None, "reword")? {
            return self.stop_to_amend(replay, &message);
        }
        Ok(Flow::Go)
    }

    /// A commit that was empty to begin with is kept.
    pub(super) fn fate(&mut self, replay: &Replay, is_empty: bool) -> Result<Empty> {
        let repo = &self.planner.repo;
        let fate = if !is_empty || replay.changes_nothing(repo)? { Empty::Keep } else { self.settings.empty };
        if fate == Empty::Drop {
            put!(self.planner.err, "dropping ", replay.describe(repo)?, " -- patch contents already upstream\n")?;
        }
        Ok(fate)
    }

    /// A message that nobody edits is left exactly as it is, unless a setting says otherwise.
    pub(super) fn cleaned(&self, message: &[u8]) -> Result<BString> {
        let config = &self.planner.repo.config;
        if config.entry("commit.cleanup").is_none() && !self.settings.sign_off {
            return Ok(message.into());
        }
        Ok(Cleanup::choose(config, None, false)?.apply(message, &Comments::of(config)?))
    }

    /// Makes `commit` anew with today's committer, and moves HEAD to it.
    pub(super) fn record(&mut self, mut commit: Commit, step: &str) -> Result {
        commit.committer = self.planner.repo.identity(Role::Committer)?;
        if self.settings.reset_author_date {
            commit.author.time = identity::now(&self.planner.repo.call);
        }
        if self.settings.committer_date_is_author_date {
            commit.committer.time = commit.author.time;
        }
        let log = cat!(self.action(step), ": ", first_line(&commit.message));
        let id = write_commit(self.planner, commit, self.settings.signing)?;
        self.move_head(id, &log)
    }

    /// Commits the index through `git commit`, for a message that is edited. Gives whether that succeeded.
    pub(super) fn commit(&mut self, options: &[&str], message: Option<&[u8]>, step: &str) -> Result<bool> {
        self.show()?;
        self.save()?;
        let (repo, amends) = (&self.planner.repo, options.contains(&"--amend"));
        let mut variables =
            if amends { Vec::new() } else { author::VARIABLES.into_iter().zip(self.ledger.author_fields()?).collect() };
        let mut options: Vec<BString> =
            options.iter().copied().chain(self.settings.signing.option()).map(Into::into).collect();
        options.extend(message.map(|message| cat!("--message=", message)));
        // Notes follow their commits once, when the rebase ends.
        options.push("--no-post-rewrite".into());
        let mut date = variables.last().map(|(_, date)| date.clone());
        if self.settings.reset_author_date {
            date = Some(author::date(identity::now(&repo.call)));
            variables.extend(date.clone().map(|date| ("GIT_AUTHOR_DATE", date)));
        }
        if self.settings.committer_date_is_author_date {
            let date = date.unwrap_or(author::date(repo.commit(self.head()?)?.author.time));
            variables.push(("GIT_COMMITTER_DATE", date));
        }
        variables.push(("GIT_REFLOG_ACTION", self.action(step)));
        let committed = sequencer::commit(self.planner, &options, &variables)?;
        self.planner.status = self.planner.status.min(1);
        self.shown = self.planner.repo.head_tree()?;
        Ok(committed)
    }

    /// Puts a merge's result in the index and the worktree, which then stay as they are.
    pub(super) fn leave(&mut self, merged: &Merged) -> Result {
        leave_merge(self.planner, self.shown, merged)?;
        self.shown = self.planner.repo.head_tree()?;
        Ok(())
    }

    /// Gives `message` with the list of conflicts.
    pub(super) fn leave_conflict(&mut self, replay: &Replay, merged: &Merged, message: &[u8]) -> Result<BString> {
        let repo = &self.planner.repo;
        let message = cat!(message, conflict_list(repo, merged, Cleanup::choose(&repo.config, None, true)?)?);
        self.leave(merged)?;
        put!(self.planner.out, merged.messages)?;
        self.planner.write_git_file("MERGE_MSG", &message)?;
        stop_with(self.planner, &conflict(&replay.describe(&self.planner.repo)?));
        Ok(message)
    }

    pub(super) fn stop_empty(&mut self, replay: &Replay, message: &[u8]) -> Result<Flow> {
        self.planner.write_git_file("MERGE_MSG", message)?;
        self.planner.set_ref(b"CHERRY_PICK_HEAD", Some(Target::Id(replay.id)))?;
        let error = failed!("{} is now empty", replay.describe(&self.planner.repo)?);
        stop_with(self.planner, &error.hint(format!("`git commit --allow-empty` keeps it anyway\n{WAYS_ON}")));
        self.stop_at(replay, message)
    }

    pub(super) fn stop_at(&mut self, replay: &Replay, message: &[u8]) -> Result<Flow> {
        self.ledger.set_author(&replay.commit.author);
        self.ledger.set("message", message);
        self.ledger.set_line("stopped-sha", replay.id);
        self.planner.set_ref(b"REBASE_HEAD", Some(Target::Id(replay.id)))?;
        Ok(Flow::Stop)
    }

    /// What is staged when the rebase goes on will be added to HEAD's commit.
    pub(super) fn stop_to_amend(&mut self, replay: &Replay, message: &[u8]) -> Result<Flow> {
        self.ledger.set_line("amend", self.head()?);
        self.stop_at(replay, message)
    }
}

pub(super) fn conflict(what: &str) -> Error {
    failed!("could not apply {what}").hint(format!(
        "resolve the conflicts, mark them with `git add` or `git rm`, then run `git rebase --continue`\n{WAYS_ON}"
    ))
}
