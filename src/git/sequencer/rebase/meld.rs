//! Folds a run of `fixup` and `squash` commits into the one before them, and builds their joint message.

use bstr::{BString, ByteSlice};

use super::{Flow, Rebase};
use crate::base::Result;
use crate::git::merge::Merged;
use crate::git::message::without_leading_blanks;
use crate::git::message::{Comments, made_from};
use crate::git::objects::Commit;
use crate::git::pretty::commit_to_reuse;
use crate::git::repo::Target;
use crate::git::sequencer::Empty;
use crate::git::sequencer::outcome::stop_with;
use crate::git::sequencer::replay::Replay;
use crate::git::sequencer::todo::{Command, Line, Reuse};

/// Every message of the run so far, as an editor would be shown them.
pub const JOINT: &str = "message-squash";
/// The one message that will be used with no editor, for as long as there is such a one.
pub const CHOSEN: &str = "message-fixup";
/// The run's commands so far.
pub const RUN: &str = "current-fixups";

/// The comment above the message of the run's commit `number`, which counts from 1.
fn heading(number: usize, used: bool) -> String {
    match (number, used) {
        (1, true) => "This is the 1st commit message:".into(),
        (1, false) => "The 1st commit message will be skipped:".into(),
        (_, true) => format!("This is the commit message #{number}:"),
        (_, false) => format!("The commit message #{number} will be skipped:"),
    }
}

/// Comments out every message in `joint`.
fn all_skipped(joint: &[u8], comments: &Comments) -> BString {
    let (mut text, mut number, mut below_heading) = (BString::default(), 1, false);
    let mut lines = joint.lines_with_terminator().peekable();
    while let Some(line) = lines.next() {
        let is_heading =
            |line: &[u8]| [true, false].iter().any(|used| line == comments.comment(heading(number, *used)));
        let is_gap = line == b"\n" && (below_heading || lines.peek().is_some_and(|next| is_heading(next)));
        below_heading = is_heading(line);
        let line = match line {
            _ if below_heading => comments.comment(heading(number, false)),
            _ if is_gap || comments.begins(line) => line.into(),
            _ => comments.comment(line),
        };
        number += usize::from(below_heading);
        text.extend(line.iter());
    }
    text
}

impl Rebase<'_> {
    pub(super) fn run_length(&self) -> usize {
        self.ledger.text(RUN).unwrap_or_default().lines().count()
    }

    pub(super) fn run_has_squash(&self) -> bool {
        self.ledger.text(RUN).unwrap_or_default().lines().any(|line| line.starts_with(b"squash"))
    }

    pub(super) fn end_run(&mut self) {
        self.ledger.remove(&[JOINT, CHOSEN, RUN]);
    }

    /// The messages before this line's, without the count at their top.
    fn earlier_messages(&mut self, line: &Line, head: &Commit, comments: &Comments) -> Result<BString> {
        let replaced = line.reuse.is_some() && !self.run_has_squash();
        if self.run_length() > 0 {
            let joint = self.ledger.text(JOINT).ok_or_else(|| self.ledger.damaged(JOINT))?;
            let count = joint.lines_with_terminator().next().filter(|first| comments.begins(first)).unwrap_or_default();
            let rest = &joint[count.len()..];
            return Ok(if replaced { all_skipped(rest, comments) } else { rest.into() });
        }
        let message = without_leading_blanks(&head.message);
        if line.command == Command::Fixup {
            self.ledger.set(CHOSEN, message);
        }
        let message = if replaced { comments.comment(message) } else { message.into() };
        Ok(cat!(comments.comment(heading(1, !replaced)), "\n", message))
    }

    /// Adds the line's commit to the run, and gives the joint message.
    fn extend_run(&mut self, line: &Line, replay: &Replay, head: &Commit) -> Result<BString> {
        let comments = Comments::of(&self.planner.repo.config)?;
        let (number, message) = (self.run_length() + 2, replay.message());
        let squashes = line.command == Command::Squash || self.run_has_squash();
        let used = line.command == Command::Squash || line.reuse.is_some();
        let earlier = self.earlier_messages(line, head, &comments)?;
        // A subject that only says where its commit belongs is no part of the message.
        let is_pointer = message.starts_with(b"amend!")
            || (squashes && (message.starts_with(b"squash!") || message.starts_with(b"fixup!")));
        let subject = message.lines_with_terminator().take_while(|line| is_pointer && !line.trim_ascii().is_empty());
        let (hidden, shown) = message.split_at(if used { subject.map(<[u8]>::len).sum() } else { message.len() });
        let shown = if used && !squashes { self.signed_off(shown)? } else { shown.into() };
        if line.reuse == Some(Reuse::Verbatim) && !squashes && (number == 2 || self.ledger.has(CHOSEN)) {
            self.ledger.set(CHOSEN, without_leading_blanks(&shown));
        } else if used {
            self.ledger.take(CHOSEN);
        }
        let count = comments.comment(format!("This is a combination of {number} commits."));
        let joint =
            cat!(count, earlier, "\n", comments.comment(heading(number, used)), "\n", comments.comment(hidden), shown);
        self.ledger.set(JOINT, joint.clone());
        let entry = format!("{}{} {}", if number > 2 { "\n" } else { "" }, line.command.name(), replay.id);
        self.ledger.append(RUN, entry.as_bytes());
        Ok(joint)
    }

    pub(super) fn meld(&mut self, line: &Line, replay: &Replay) -> Result<Flow> {
        let repo = &self.planner.repo;
        let base = self.base()?.ok_or_else(|| failed!("cannot '{}' without a previous commit", line.command.name()))?;
        let head = commit_to_reuse(repo, base)?;
        let merged = replay.apply(repo, head.tree, &self.options)?;
        let joint = self.extend_run(line, replay, &head)?;
        if !merged.clean {
            self.leave_conflict(replay, &merged, &joint)?;
        } else if self.amend(line, replay, head, &merged, &joint)? {
            if !self.next_melds() {
                self.end_run();
            }
            return Ok(Flow::Go);
        }
        self.planner.write_git_file("MERGE_MSG", &joint)?;
        self.stop_to_amend(replay, &joint)
    }

    /// Gives whether the rebase can go on.
    fn amend(&mut self, line: &Line, replay: &Replay, head: Commit, merged: &Merged, joint: &[u8]) -> Result<bool> {
        let adds_nothing = merged.tree == head.tree;
        let may_be_empty = match self.fate(replay, adds_nothing)? {
            Empty::Drop => return Ok(true),
            fate => adds_nothing && fate == Empty::Keep,
        };
        let message =
            if self.next_melds() { Some(self.cleaned(joint)?) } else { self.ledger.text(CHOSEN).map(Into::into) };
        let Some(message) = message else {
            self.leave(merged)?;
            self.planner.set_ref(b"REBASE_HEAD", Some(Target::Id(replay.id)))?;
            let options = ["--amend", "--edit", "--allow-empty"];
            return self.commit(&options[..2 + usize::from(may_be_empty)], Some(joint), line.command.name());
        };
        let repo = &self.planner.repo;
        let below = repo.tree_or_empty(head.parents.first().copied())?;
        if merged.tree == below && !may_be_empty {
            let error = failed!("{} would make the commit before it empty", replay.describe(repo)?);
            self.leave(merged)?;
            stop_with(
                self.planner,
                &error.hint("`git commit --amend --allow-empty` keeps it; `git reset HEAD^` removes it"),
            );
            return Ok(false);
        }
        let base = self.head()?;
        self.record(Commit { tree: merged.tree, message, ..head }, line.command.name())?;
        made_from(self.planner, [base, replay.id]);
        Ok(true)
    }
}
