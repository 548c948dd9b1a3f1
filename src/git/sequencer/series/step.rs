//! Picks or reverts one commit, in the index and the worktree.

use bstr::{BString, ByteSlice};

use super::Settings;
use crate::base::Result;
use crate::git::identity::Role;
use crate::git::message::{Announce, Cleanup, Comments, announce_commit, made_from, trailers, write_commit};
use crate::git::objects::Commit;
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::sequencer::outcome::{reflog_action, stop_with};
use crate::git::sequencer::replay::{Replay, first_line};
use crate::git::sequencer::todo::Command;
use crate::git::sequencer::{Empty, commit, conflict_list, leave_merge, replay_options, staged_paths};
use crate::git::{ObjectId, Repo, checkout, pretty};

pub struct Step<'a> {
    pub settings: &'a Settings,
    /// `Pick` or `Revert`.
    pub command: Command,
    pub replay: Replay,
}

pub fn verb(command: Command) -> &'static str {
    if command == Command::Revert { "revert" } else { "cherry-pick" }
}

/// The ref that names the commit while its step is unfinished.
pub fn marker(command: Command) -> &'static [u8] {
    if command == Command::Revert { b"REVERT_HEAD" } else { b"CHERRY_PICK_HEAD" }
}

pub fn require_nothing_staged(repo: &Repo, command: Command) -> Result {
    if staged_paths(repo, repo.head_tree()?)?.is_empty() {
        return Ok(());
    }
    if repo.index()?.has_conflicts() {
        return Err(checkout::unmerged_files(if command == Command::Revert { "Reverting" } else { "Cherry-picking" }));
    }
    Err(crate::base::Error::fatal_error(format!("your local changes would be overwritten by {}.", verb(command)))
        .hint("commit your changes or stash them to proceed"))
}

impl Step<'_> {
    /// A step that needs a person sets the planner's status.
    pub fn run(&self, planner: &mut Planner) -> Result {
        let (Self { settings, command, replay }, repo) = (self, &planner.repo);
        let ours = if settings.no_commit {
            repo.index()?.write_tree(&repo.objects)?
        } else {
            require_nothing_staged(repo, *command)?;
            repo.head_tree()?
        };
        if settings.fast_forward && replay.parent == repo.head()?.id {
            checkout::switch(planner, ours, replay.commit.tree, "merge")?;
            return planner.update_ref(b"HEAD", replay.id, &cat!(verb(*command), ": fast-forward"));
        }
        let strategy = settings.strategy.as_ref().map(|name| name.as_bstr());
        let options = replay_options(repo, strategy, &settings.strategy_options)?;
        let merged =
            if self.reverts() { replay.revert(repo, ours, &options)? } else { replay.apply(repo, ours, &options)? };
        let mut message = self.message(repo)?;
        if !merged.clean {
            message.extend(conflict_list(repo, &merged, self.cleanup(repo, true)?)?.iter());
        }
        leave_merge(planner, ours, &merged)?;
        put!(planner.out, merged.messages)?;
        planner.write_git_file("MERGE_MSG", &message)?;
        if if self.reverts() { settings.no_commit || !merged.clean } else { !settings.no_commit } {
            planner.set_ref(marker(*command), Some(Target::Id(replay.id)))?;
        }
        if !merged.clean {
            return self.report_conflict(planner);
        }
        if settings.no_commit { Ok(()) } else { self.conclude(planner, merged.tree, merged.tree == ours, &message) }
    }

    fn reverts(&self) -> bool {
        self.command == Command::Revert
    }

    fn report_conflict(&self, planner: &mut Planner) -> Result {
        let (doing, verb) = (if self.reverts() { "revert" } else { "apply" }, verb(self.command));
        let next = if self.settings.no_commit {
            String::new()
        } else {
            format!(
                ", then run `git {verb} --continue`\n`git {verb} --skip` leaves this commit out, and --abort goes back"
            )
        };
        let error = failed!("could not {doing} {}", self.replay.describe(&planner.repo)?);
        stop_with(
            planner,
            &error.hint(format!("resolve the conflicts and mark them with `git add` or `git rm`{next}")),
        );
        Ok(())
    }

    fn cleanup(&self, repo: &Repo, edited: bool) -> Result<Cleanup> {
        let Settings { cleanup, sign_off, record_origin, .. } = self.settings;
        if cleanup.is_none() && repo.config.entry("commit.cleanup").is_none() && !sign_off && !record_origin {
            return Ok(Cleanup::Verbatim);
        }
        Cleanup::choose(&repo.config, cleanup.as_ref().map(|mode| mode.as_bstr()), edited)
    }

    fn message(&self, repo: &Repo) -> Result<BString> {
        let rules = trailers::Rules::of(&repo.config)?;
        let mut message = if self.reverts() { self.revert_message(repo)? } else { self.replay.message().into() };
        if self.settings.record_origin {
            if message.last().is_some_and(|byte| *byte != b'\n') {
                message.push(b'\n');
            }
            let gap = if rules.block(&message).place.is_empty() { "\n" } else { "" };
            message.extend(format!("{gap}(cherry picked from commit {})\n", self.replay.id).bytes());
        }
        if self.settings.sign_off {
            message = rules.sign_off(&message, &repo.identity(Role::Committer)?.person());
        }
        Ok(message)
    }

    fn revert_message(&self, repo: &Repo) -> Result<BString> {
        let Replay { id, commit, parent } = &self.replay;
        let name = |id: ObjectId| -> Result<BString> {
            if self.settings.reference {
                pretty::format_commit(repo, id, b"%h (%s, %as)")
            } else {
                Ok(id.to_string().into())
            }
        };
        let title = match self.replay.title().strip_prefix(b"Revert \"") {
            _ if self.settings.reference => "# *** SAY WHY WE ARE REVERTING ON THE TITLE LINE ***".into(),
            Some(original) if !original.starts_with(b"Revert \"") => cat!("Reapply \"", original),
            _ => cat!("Revert \"", self.replay.title(), "\""),
        };
        let side = parent.filter(|_| commit.parents.len() > 1).map(name).transpose()?;
        let side = side.map(|parent| cat!(", reversing\nchanges made to ", parent)).unwrap_or_default();
        Ok(cat!(title, "\n\nThis reverts commit ", name(*id)?, side, ".\n"))
    }

    fn conclude(&self, planner: &mut Planner, tree: ObjectId, is_empty: bool, message: &[u8]) -> Result {
        let settings = self.settings;
        let fate = match is_empty {
            false => Empty::Keep,
            true if !self.replay.changes_nothing(&planner.repo)? => settings.empty,
            true if settings.allow_empty => Empty::Keep,
            true => Empty::Stop,
        };
        let edit = settings.edit.unwrap_or(self.reverts() && planner.repo.call.terminal);
        let action = reflog_action(planner, verb(self.command));
        if fate == Empty::Drop {
            put!(
                planner.err,
                "dropping ",
                self.replay.describe(&planner.repo)?,
                " -- patch contents already upstream\n"
            )?;
            planner.set_ref(b"AUTO_MERGE", None)?;
        } else if edit || fate == Empty::Stop {
            let mut options = vec![if edit { "--edit" } else { "--no-edit" }.into()];
            options.extend((fate == Empty::Keep).then(|| "--allow-empty".into()));
            options.extend(settings.cleanup.iter().map(|mode| cat!("--cleanup=", mode)));
            options.extend(settings.signing.option().map(Into::into));
            return commit(planner, &options, &[("GIT_REFLOG_ACTION", action)]).map(drop);
        } else {
            self.record(planner, tree, message, &action)?;
        }
        planner.set_ref(b"CHERRY_PICK_HEAD", None)?;
        planner.remove_git_file("MERGE_MSG")
    }

    fn record(&self, planner: &mut Planner, tree: ObjectId, message: &[u8], action: &[u8]) -> Result {
        let repo = &planner.repo;
        let message = self.cleanup(repo, self.settings.cleanup.is_some())?.apply(message, &Comments::of(&repo.config)?);
        let author = if self.reverts() { repo.identity(Role::Author)? } else { self.replay.commit.author.clone() };
        let log = cat!(action, ": ", first_line(&message));
        let commit =
            Commit::new(tree, Vec::from_iter(repo.head()?.id), author, repo.identity(Role::Committer)?, message);
        let id = write_commit(planner, commit, self.settings.signing)?;
        made_from(planner, (!self.reverts()).then_some(self.replay.id));
        planner.update_ref(b"HEAD", id, &log)?;
        announce_commit(planner, id, Announce { date: true, ..Announce::default() })
    }
}
