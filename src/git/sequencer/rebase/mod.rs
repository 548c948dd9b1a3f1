//! Rebases. Commits are replayed tree to tree; the index and worktree move only when someone will look at them.

mod applying;
mod arrange;
mod branches;
mod editing;
mod meld;
mod merges;
mod pick;
mod resume;
mod script;
mod settings;
mod start;
mod topology;

use std::collections::VecDeque;

use bstr::{BString, ByteSlice};

pub use merges::root_stand_in;
pub use resume::{abort, after_exec, edit_todo, in_progress, quit, resume, skip};
pub use script::Selection;
pub use settings::{Settings, Shape};
pub use start::{Start, require_clean};

use super::todo::{self, Command, Line};
use super::{SequencerDir, print_stat, replay_options};
use crate::base::{Bytes, Result};
use crate::git::pathspec::Pathspec;
use crate::git::plan::FollowUpCommand;
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::sequencer::outcome::reflog_action;
use crate::git::{ObjectId, Repo, checkout, diff, merge, notes, revision, stash};

const FOLDER: &str = "rebase-merge";
const TODO: &str = "git-rebase-todo";
const LABELS: &str = "refs/rewritten/";

#[derive(PartialEq, Eq)]
enum Flow {
    Go,
    Stop,
}

struct Rebase<'a> {
    planner: &'a mut Planner,
    settings: Settings,
    options: merge::Options,
    ledger: SequencerDir,
    todo: VecDeque<Line>,
    /// How many commands are behind it.
    done: usize,
    /// The tree that the index and worktree are at, which lags behind HEAD's.
    shown: ObjectId,
}

/// Fails if a rebase, or `git am`, is under way.
pub fn require_idle(repo: &Repo) -> Result {
    match [FOLDER, "rebase-apply"]
        .into_iter()
        .find(|folder| repo.git_folder(folder).is_ok_and(|names| !names.is_empty()))
    {
        Some(folder) => Err(fatal!("there is already a {folder} folder, so a rebase or `git am` is in progress")
            .hint("finish it with --continue, --skip, --abort or --quit")),
        None => Ok(()),
    }
}

impl<'a> Rebase<'a> {
    fn new(planner: &'a mut Planner, settings: Settings, ledger: SequencerDir, todo: Vec<Line>) -> Result<Self> {
        let strategy = settings.strategy.as_ref().map(|name| name.as_bstr());
        let options = replay_options(&planner.repo, strategy, &settings.strategy_options)?;
        let history = ledger.text("done").unwrap_or_default().lines();
        let done = history.filter(|line| line.first().is_some_and(u8::is_ascii_lowercase)).count();
        let shown = planner.repo.head_tree()?;
        Ok(Self { planner, settings, options, ledger, todo: todo.into(), done, shown })
    }

    fn head(&self) -> Result<ObjectId> {
        self.planner.repo.head()?.id.ok_or_else(|| fatal!("HEAD is on a branch yet to be born"))
    }

    /// `rebase (pick)`, for the reflog.
    fn action(&self, step: &str) -> BString {
        cat!(reflog_action(self.planner, "rebase"), " (", step, ")")
    }

    /// Brings the index and the worktree up to HEAD.
    fn show(&mut self) -> Result {
        let tree = self.planner.repo.head_tree()?;
        if tree != self.shown {
            checkout::switch(self.planner, self.shown, tree, "rebase")?;
        }
        self.shown = tree;
        Ok(())
    }

    fn move_head(&mut self, id: ObjectId, log: &[u8]) -> Result {
        let before = self.planner.repo.head_tree()?;
        self.planner.update_ref(b"HEAD", id, log)?;
        self.follow_attributes(before)
    }

    /// Merges read their attributes from the worktree, which therefore can't lag behind a change to them.
    fn follow_attributes(&mut self, before: ObjectId) -> Result {
        let repo = &self.planner.repo;
        let changes = diff::trees(&repo.objects, before, repo.head_tree()?, &Pathspec::default())?;
        if changes.iter().any(|change| change.path().ends_with(b".gitattributes")) { self.show() } else { Ok(()) }
    }

    fn save(&mut self) -> Result {
        self.ledger.set(TODO, todo::text(&self.todo));
        self.ledger.set_line("msgnum", self.done);
        self.ledger.set_line("end", self.done + todo::count(&self.todo));
        self.ledger.save(self.planner)
    }

    fn mark_done(&mut self, line: &Line) {
        self.ledger.append("done", &line.text());
        self.done += todo::count([line]);
    }

    fn next_melds(&self) -> bool {
        self.todo.iter().find(|line| !line.command.does_nothing()).is_some_and(|line| line.command.melds())
    }

    fn run(mut self) -> Result {
        while let Some(line) = self.todo.pop_front() {
            self.mark_done(&line);
            self.ledger.remove(&["message", "author-script", "stopped-sha", "amend", "patch"]);
            self.planner.set_ref(b"REBASE_HEAD", None)?;
            if self.step(&line)? == Flow::Stop {
                self.show()?;
                return self.save();
            }
        }
        self.finish()
    }

    fn step(&mut self, line: &Line) -> Result<Flow> {
        match (line.command, line.commit) {
            (command, _) if command.does_nothing() => {}
            (Command::Break, _) => {
                put!(self.planner.err, "Stopped at ", revision::abbreviate(&self.planner.repo, self.head()?)?, "\n")?;
                return Ok(Flow::Stop);
            }
            (Command::Exec, _) => return self.exec(&line.rest),
            (Command::Label, _) => self.label(&line.rest)?,
            (Command::Reset, _) => self.reset(&line.rest)?,
            (Command::Merge, _) => return self.merge(line),
            (Command::UpdateRef, _) => self.note_branch(&line.rest)?,
            (Command::Revert, _) | (_, None) => {
                return Err(failed!("a rebase cannot do '{}'", line.text().trim().as_bstr()));
            }
            (_, Some(id)) => return self.pick(line, id),
        }
        Ok(Flow::Go)
    }

    /// The client runs the script, and then asks for the rest.
    fn exec(&mut self, script: &[u8]) -> Result<Flow> {
        if !self.settings.quiet {
            put!(self.planner.err, "Executing: ", script, "\n")?;
        }
        let words = |words: &[&str]| words.iter().copied().map(Bytes::from).collect();
        self.planner.sequel = Some(FollowUpCommand {
            script: script.into(),
            folder: Bytes::of_path(self.planner.repo.location.top()),
            on_success: words(&["rebase", "--after-exec", "0"]),
            on_failure: words(&["rebase", "--after-exec"]),
        });
        Ok(Flow::Stop)
    }

    /// Keeps the list of old and new ids that Git hands to its `post-rewrite` hook.
    fn note_rewritten(&mut self, old: ObjectId) -> Result {
        self.ledger.append("rewritten-pending", format!("{old}\n").as_bytes());
        if !self.next_melds() {
            let new = self.head()?.to_string();
            for old in self.ledger.take("rewritten-pending").unwrap_or_default().lines() {
                self.ledger.append("rewritten-list", &cat!(old, " ", new, "\n"));
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result {
        self.show()?;
        let head = self.head()?;
        if self.settings.verbose {
            print_stat(self.planner, [Some(self.settings.original), Some(head)], false)?;
        }
        conclude(self.planner, &self.settings, &self.ledger, "rewritten-list")?;
        if !self.settings.quiet {
            put!(self.planner.err, "Successfully rebased and updated ", self.settings.head_name(), ".\n")?;
        }
        self.update_branches()
    }
}

/// Brings the branch to HEAD, and the notes along. `list` is the ledger's file of old and new ids.
fn conclude(planner: &mut Planner, settings: &Settings, ledger: &SequencerDir, list: &str) -> Result {
    let action = cat!(reflog_action(planner, "rebase"), " (finish)");
    if let Some((branch, head)) = settings.branch.as_ref().zip(planner.repo.head()?.id) {
        if planner.repo.ref_id(branch)? != Some(settings.original) {
            return Err(failed!("'{branch}' has moved since the rebase began")
                .hint("`git rebase --quit` leaves HEAD on the rebased commits"));
        }
        planner.update_ref(branch, head, &cat!(action, ": ", branch, " onto ", settings.onto.to_string()))?;
        let target = Target::Symbolic(branch.clone().into());
        planner.repoint_ref(b"HEAD", target, &cat!(action, ": returning to ", branch))?;
    }
    let rewritten = ledger.text(list).unwrap_or_default().lines().filter_map(|line| {
        let (old, new) = line.split_once_str(" ")?;
        ObjectId::from_hex(old).ok().zip(ObjectId::from_hex(new).ok())
    });
    notes::follow(planner, "rebase", &rewritten.collect::<Vec<_>>())?;
    forget(planner, ledger, stash::apply_autostash)
}

/// Removes every trace of the rebase. `settle` is given the changes that it stashed.
fn forget(planner: &mut Planner, ledger: &SequencerDir, settle: fn(&mut Planner, ObjectId) -> Result) -> Result {
    for label in ledger.text("refs-to-delete").unwrap_or_default().lines() {
        if label.starts_with(LABELS.as_bytes()) {
            planner.delete_ref(label)?;
        }
    }
    ledger.discard(planner)?;
    ledger.id("autostash")?.map_or(Ok(()), |stash| settle(planner, stash))
}
