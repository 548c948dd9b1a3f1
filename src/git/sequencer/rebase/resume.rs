//! The ways to go on from a rebase that has stopped, whichever program stopped it.

use bstr::{BString, ByteSlice};

use super::meld::{JOINT, RUN};
use super::start::require_clean;
use super::{FOLDER, Rebase, Settings, TODO, applying, branches, editing, forget};
use crate::base::Result;
use crate::git::message::without_leading_blanks;
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::sequencer::outcome::{reflog_action, stop_with};
use crate::git::sequencer::todo::{self, Line};
use crate::git::sequencer::{SequencerDir, has_unstaged, mailbox, staged_paths};
use crate::git::{Repo, checkout, stash};

pub fn in_progress(repo: &Repo) -> Result<SequencerDir> {
    if let Some(ledger) = SequencerDir::read(repo, FOLDER)? {
        return Ok(ledger);
    }
    match SequencerDir::read(repo, mailbox::FOLDER)? {
        Some(ledger) if ledger.has(mailbox::REBASING) => Ok(ledger),
        Some(_) => Err(fatal!("`git am` is in progress, not a rebase")),
        None => Err(fatal!("no rebase in progress")),
    }
}

/// As [`in_progress`], for a rebase that has a to-do list.
fn with_list(repo: &Repo) -> Result<SequencerDir> {
    match in_progress(repo)? {
        ledger if ledger.has(mailbox::REBASING) => Err(fatal!("a rebase with --apply has no to-do list")),
        ledger => Ok(ledger),
    }
}

fn open(planner: &mut Planner) -> Result<Rebase<'_>> {
    let ledger = with_list(&planner.repo)?;
    let lines = editing::parse(&planner.repo, ledger.text(TODO).unwrap_or_default(), ledger.has("done"))?;
    let settings = Settings::read(&planner.repo, &ledger)?;
    Rebase::new(planner, settings, ledger, lines)
}

pub fn resume(planner: &mut Planner) -> Result {
    let ledger = in_progress(&planner.repo)?;
    if has_unstaged(&planner.repo)? {
        checkout::report_conflicts(planner)?;
        put!(planner.out, "You must edit all merge conflicts and then\nmark them as resolved using git add\n")?;
        planner.status = 1;
        return Ok(());
    }
    if ledger.has(mailbox::REBASING) {
        return applying::go_on(planner, ledger, |session, planner| session.resume(planner, false));
    }
    open(planner)?.go_on()
}

pub fn skip(planner: &mut Planner) -> Result {
    let ledger = in_progress(&planner.repo)?;
    checkout::discard_tracked(planner, planner.repo.head_tree()?)?;
    checkout::clear_progress(planner)?;
    if ledger.has(mailbox::REBASING) {
        return applying::go_on(planner, ledger, mailbox::Session::skip);
    }
    open(planner)?.go_on()
}

/// Goes on once the client has run an `exec` line, which ended with `status`.
pub fn after_exec(planner: &mut Planner, status: u32) -> Result {
    let mut rebase = open(planner)?;
    let last = rebase.ledger.text("done").unwrap_or_default().lines().next_back().unwrap_or_default();
    let script = last.strip_prefix(b"exec ").ok_or_else(|| fatal!("the rebase is not at an exec line"))?.as_bstr();
    let error = match require_clean(&rebase.planner.repo, "rebase") {
        _ if status != 0 => failed!("execution failed with status {status}: {script}"),
        Err(error) => failed!("execution succeeded, but left changes: {script}\n{error}"),
        Ok(()) => return rebase.run(),
    };
    if rebase.settings.reschedule_failed_exec {
        rebase.todo.push_front(Line::new(todo::Command::Exec, None, script));
        rebase.save()?;
    }
    stop_with(planner, &error.hint("put that right, then run `git rebase --continue`"));
    Ok(())
}

pub fn abort(planner: &mut Planner) -> Result {
    let ledger = in_progress(&planner.repo)?;
    let Settings { branch, original, .. } = Settings::read(&planner.repo, &ledger)?;
    checkout::discard_tracked(planner, planner.repo.commit(original)?.tree)?;
    let name = branch.clone().unwrap_or_else(|| original.to_string().into());
    let log = cat!(reflog_action(planner, "rebase"), " (abort): returning to ", name);
    if let Some(branch) = branch {
        planner.update_ref(&branch, original, &log)?;
        planner.repoint_ref(b"HEAD", Target::Symbolic(branch.into()), &log)?;
    } else {
        planner.repoint_ref(b"HEAD", Target::Id(original), &log)?;
    }
    checkout::clear_progress(planner)?;
    planner.set_ref(b"REBASE_HEAD", None)?;
    forget(planner, &ledger, stash::apply_autostash)
}

pub fn quit(planner: &mut Planner) -> Result {
    let ledger = in_progress(&planner.repo)?;
    forget(planner, &ledger, stash::keep_autostash)
}

pub fn edit_todo(planner: &mut Planner) -> Result {
    let mut ledger = with_list(&planner.repo)?;
    let text = crate::git::message::Comments::of(&planner.repo.config)?.strip(ledger.text(TODO).unwrap_or_default());
    // A list that can't be read is shown as it stands, since this is the way to mend it.
    let as_typed = |_| text.lines().map(|line| Line::new(todo::Command::Comment, None, line)).collect();
    let before: Vec<Line> = todo::parse(&planner.repo, &text).unwrap_or_else(as_typed);
    let edited = editing::edit(planner, &before, "The rest of a rebase. `git rebase --continue` goes on with it.")?;
    match editing::parse(&planner.repo, &edited, ledger.has("done")) {
        Ok(lines) => {
            editing::check_missing(planner, &before, &lines)?;
            branches::track(&planner.repo, &mut ledger, &lines)?;
            ledger.set(TODO, todo::text(&lines));
        }
        Err(error) => {
            ledger.set(TODO, edited);
            stop_with(planner, &error);
        }
    }
    ledger.save(planner)
}

impl Rebase<'_> {
    fn go_on(mut self) -> Result {
        let staged = !staged_paths(&self.planner.repo, self.shown)?.is_empty();
        if !if staged { self.commit_staged()? } else { self.pass_over_stop()? } {
            return self.save();
        }
        if let Some(id) = self.ledger.id("stopped-sha")? {
            self.note_rewritten(id)?;
        }
        self.run()
    }

    fn commit_staged(&mut self) -> Result<bool> {
        let amends = self.ledger.id("amend")?;
        let message: Option<BString> = self.ledger.text("message").map(Into::into);
        let Some(message) = message.filter(|_| amends.is_none_or(|id| self.head().is_ok_and(|head| head == id))) else {
            return Err(failed!("you have staged changes in your working tree").hint(
                "commit them, with --amend if they belong in the last commit, then run `git rebase --continue`",
            ));
        };
        let options = ["--edit", "--allow-empty", "--amend"];
        let committed = self.commit(&options[..2 + usize::from(amends.is_some())], Some(&message), "continue")?;
        if committed {
            self.ledger.take("amend");
            self.end_run();
        }
        Ok(committed)
    }

    /// With nothing staged, the stopped commit was skipped, or committed by hand.
    fn pass_over_stop(&mut self) -> Result<bool> {
        self.planner.set_ref(b"CHERRY_PICK_HEAD", None)?;
        checkout::clear_merge(self.planner)?;
        let Some(amends) = self.ledger.id("amend")?.filter(|_| self.run_length() > 0) else { return Ok(true) };
        let head = self.head()?;
        if amends == head && self.ledger.has("stopped-sha") {
            let run = self.ledger.take(RUN).unwrap_or_default();
            self.ledger.set(RUN, run.rsplit_once_str("\n").unwrap_or_default().0);
            if self.next_melds() {
                self.ledger.set(JOINT, without_leading_blanks(&self.planner.repo.commit(head)?.message));
            } else if self.run_length() > 0 && !self.settle_message()? {
                return Ok(false);
            }
        }
        if !self.next_melds() {
            self.end_run();
        }
        Ok(true)
    }

    /// The last of a run was skipped, so HEAD still has the joint message with its comments.
    fn settle_message(&mut self) -> Result<bool> {
        let style: &[&str] =
            if self.run_has_squash() { &["--edit"] } else { &["--no-edit", "--cleanup=strip", "--quiet"] };
        self.commit(&[&["--amend", "--allow-empty"], style].concat(), None, "continue")
    }
}
