//! `rebase --apply`: the commits are applied as patches, in a session of `git am`.

use bstr::BString;

use super::{Settings, conclude};
use crate::base::{Result, status};
use crate::git::planner::Planner;
use crate::git::repo::Target;
use crate::git::sequencer::mailbox::{self, Keep, Manner, QuotedCr, Session};
use crate::git::sequencer::outcome::reflog_action;
use crate::git::sequencer::{Empty, SequencerDir};
use crate::git::{ObjectId, checkout};

fn manner(settings: &Settings) -> Manner {
    Manner {
        empty: Empty::Stop,
        committer_date_is_author_date: settings.committer_date_is_author_date,
        ignore_date: settings.reset_author_date,
        signing: settings.signing,
        answers: None,
        advice: None,
    }
}

/// Leaves HEAD detached at the new base.
pub(super) fn rewind(planner: &mut Planner, settings: &Settings, onto_name: &[u8]) -> Result {
    if !settings.quiet {
        put!(planner.out, "First, rewinding head to replay your work on top of it...\n")?;
    }
    let (from, to) = (planner.repo.head_tree()?, planner.repo.commit(settings.onto)?.tree);
    checkout::switch(planner, from, to, "checkout")?;
    planner.set_ref(b"ORIG_HEAD", Some(Target::Id(settings.original)))?;
    let log = cat!(reflog_action(planner, "rebase"), " (start): checkout ", onto_name);
    planner.repoint_ref(b"HEAD", Target::Id(settings.onto), &log)
}

/// `apply_options` are words for `git apply`.
pub(super) fn begin(
    planner: &mut Planner,
    settings: &Settings,
    mut ledger: SequencerDir,
    commits: &[ObjectId],
    apply_options: Vec<BString>,
) -> Result {
    settings.write_basics(&planner.repo, &mut ledger)?;
    ledger.set(mailbox::REBASING, "");
    let mails = commits.iter().map(|id| mailbox::mail_for(&planner.repo, *id)).collect::<Result<_>>()?;
    let lasting = mailbox::Settings {
        three_way: true,
        quiet: settings.quiet,
        sign_off: settings.sign_off,
        keep: Keep::Nothing,
        scissors: false,
        message_id: false,
        quoted_cr: QuotedCr::Warn,
        apply_options,
    };
    let outcome = Session::fill(ledger, mails, &lasting, manner(settings)).run(planner);
    finish_unless_stopped(planner, settings, outcome)
}

/// Goes on from a stop in the way that `step` does.
pub(super) fn go_on(planner: &mut Planner, ledger: SequencerDir, step: fn(Session, &mut Planner) -> Result) -> Result {
    let settings = Settings::read(&planner.repo, &ledger)?;
    let outcome = step(Session { ledger, manner: manner(&settings) }, planner);
    finish_unless_stopped(planner, &settings, outcome)
}

/// Where `git am` would exit with 128, a rebase exits with 1.
fn finish_unless_stopped(planner: &mut Planner, settings: &Settings, outcome: Result) -> Result {
    outcome.map_err(|error| if error.status() == status::FATAL { error.with_status(status::FAILED) } else { error })?;
    match SequencerDir::read(&planner.repo, mailbox::FOLDER)? {
        Some(ledger) if planner.status == 0 => conclude(planner, settings, &ledger, mailbox::REWRITTEN),
        _ => {
            planner.status = status::FAILED;
            Ok(())
        }
    }
}
