//! Applies a plan that sends something to a remote: first the sending, then what follows from it here.

mod local;
mod proofs;
mod receiver;

use std::sync::Arc;

use bstr::BString;

use self::local::{LocalPart, Objection, Planning};
use crate::approval::Authorized;
use crate::audit::{Event, Outcome};
use crate::base::{Context, Error, Result, status, text};
use crate::broker::LockedStore;
use crate::git::Repo;
use crate::git::objects::Spool;
use crate::git::plan::{Changes, Reply};
use crate::git::remote::push::{Push, Report, Sent};
use crate::git::remote::{Service, Transfers};
use crate::policy::{Decision, Policy, REPOSITORY_FILE};
use crate::sys::signals;
use crate::tools::remotes::lend;
use crate::tools::repository::journal::{Applied, Journal};
use crate::tools::repository::sending::{self, error_for, unknown};
use crate::tools::repository::stored::{Intent, is_applying};

pub enum Pushed {
    Done(Reply),
    /// Nothing was sent, because this is no longer as it was.
    Moved(Vec<BString>),
}

/// No Git lock is held meanwhile: the objects can't change, and the remote checks its own refs.
pub fn push(
    locked: &mut LockedStore,
    intent: Authorized<Intent>,
    policy: &Policy,
    spool: Arc<Spool>,
) -> Result<Pushed> {
    let mut repo = intent.proposal.plan.open(&intent.proposal.call.call, &spool, None)?;
    let (intent, push) = &proofs::add(locked, intent, &mut repo, policy)?;
    let (proposal, event) = (&intent.proposal, &intent.event);
    let planned = local::plan(&locked.store, policy, &proposal.call, push, &repo).and_then(|planning| match planning {
        Planning::Ready(part) => Ok((part.objection(intent, push, &repo, policy)?, Planning::Ready(part))),
        moved => Ok((None, moved)),
    });
    let part = match planned {
        Ok((Some(objection), _)) => return Err(refuse_push(locked, intent, push, &objection)?),
        Ok((None, Planning::Ready(part))) => *part,
        Ok((None, Planning::Moved(moved))) => return Ok(Pushed::Moved(moved)),
        Err(error) => return locked.record(event.ending(Outcome::Failed, error.to_string())).and(Err(error)),
    };

    // A wait for the network can be cut short, and a push within this machine has none.
    let _deferral = part.report.is_some().then(signals::defer);
    sending::begin(locked, event)?;
    let for_cell = proposal.call.call.fence.is_some();
    let sent =
        lend(policy, for_cell, Some(&repo.location), |transfers| send(locked, intent, push, part, &repo, transfers));

    let _deferral = signals::defer();
    let outcome = match sent {
        Ok(Sent::Report(report)) => {
            apply_rest(locked, intent, &proofs::as_reported(intent, push, &report), &report, spool).map(Pushed::Done)
        }
        // The caller records that, and the next command removes the mark.
        Ok(Sent::Moved(moved)) => return Ok(Pushed::Moved(moved)),
        Ok(Sent::Unanswered(error)) => {
            let event = unknown(event, &error);
            let told = error_for(&event).unwrap_or(error);
            // If this can't be recorded now, the next command does it.
            if locked.record(event).is_err() {
                return Err(told);
            }
            Err(told)
        }
        Err(error) => locked.record(event.ending(Outcome::Failed, error.to_string())).and(Err(error)),
    };
    if !is_applying(&locked.store) {
        // The push is on record. What remains, the next command does if this one can't.
        let _ = sending::recover(locked);
    }
    outcome
}

/// Records that the other repository's policy file stops the push, and gives the refusal.
fn refuse_push(locked: &mut LockedStore, intent: &Intent, push: &Push, objection: &Objection) -> Result<Error> {
    let Objection { verdict, approvers } = objection;
    let rule = format!("the rule '{}' in the {REPOSITORY_FILE} of '{}'", verdict.rule, push.shown_url);
    let detail = match verdict.decision {
        Decision::Deny => format!("denied by {rule}: {}", verdict.reason),
        _ => format!("{rule} asks for {}: {}", text::count((*approvers).into(), "approval"), verdict.reason),
    };
    let event = Event { decision: Some(verdict.decision), rule: Some(verdict.rule.clone()), ..intent.event.clone() };
    let event = event.ending(Outcome::Denied, &detail);
    locked.record(event.clone())?;
    sending::end_request(locked, &event)?;
    Ok(Error::denied(detail).hint(match verdict.decision {
        Decision::Deny => "nothing was sent; only that repository's owner can change its policy".into(),
        _ => {
            format!("nothing was sent; the operator can add a rule that asks about it, with `approvers = {approvers}`")
        }
    }))
}

/// LFS objects go first, so that no ref there ever points to one that is missing.
fn send(
    locked: &mut LockedStore,
    intent: &Authorized<Intent>,
    push: &Push,
    mut part: LocalPart,
    from: &Repo,
    transfers: &Transfers<'_>,
) -> Result<Sent> {
    if let Some(upload) = &push.lfs {
        if let Err(moved) = push.due(&transfers.advertisement(&push.url, Service::Push, push.family)?) {
            return Ok(Sent::Moved(moved));
        }
        if upload.server.path()?.is_none() {
            let reference = push.sending().find(|update| update.new.is_some()).map(|update| &update.name);
            transfers.upload_lfs(from, intent.step(|_| upload), reference)?;
        }
    }
    for receipt in part.lfs.take().into_iter().chain(part.refs.take()) {
        if let Some(ending) = local::apply_there(locked, intent, receipt)? {
            return Ok(ending);
        }
    }
    part.report.take().map_or_else(|| transfers.upload(from, intent.step(|_| push)), |report| Ok(Sent::Report(report)))
}

/// Writes here what follows from the remote's answer, and records the push.
fn apply_rest(
    locked: &mut LockedStore,
    intent: &Authorized<Intent>,
    push: &Push,
    report: &Report,
    mut spool: Arc<Spool>,
) -> Result<Reply> {
    let mut rest = Intent::clone(intent);
    rest.proposal.plan = intent.proposal.plan.after_push(push, report);
    let refusals: Vec<String> =
        report.refused.iter().map(|(name, why)| text::line(cat!("the remote refused ", name, ": ", why))).collect();
    rest.event.detail = (!refusals.is_empty()).then(|| refusals.join("\n"));
    rest.event.refs.retain(|moved| rest.proposal.plan.changes.refs.iter().any(|change| change.name == moved.name));
    rest.event
        .pushed
        .iter_mut()
        .for_each(|pushed| pushed.refs.retain(|moved| !report.refused.contains_key(&moved.name)));
    let is_landing = intent.proposal.plan.goes_beyond_push();
    let mut failure = match is_landing {
        true => "the push has arrived, but the branch here could not be moved",
        false => "the push has arrived, but its tracking refs could not be updated",
    };
    if report.refused.len() == push.sending().count() {
        (rest.event.outcome, failure) = (Outcome::Failed, "the remote refused the push");
        if is_landing {
            keep_only_push(&mut rest, Some("nothing was changed here either"));
            spool = Arc::default();
        }
    }
    let mut apply = |rest: &Intent| {
        Journal::of(locked, None)
            .apply(intent.step(|_| rest.clone()), spool.clone(), None, |_| Ok(Vec::new()))
            .context(|| failure)
    };
    if let Applied::Moved(_) = apply(&rest)? {
        // If something else has moved the tracking refs meanwhile, its values are no older than ours.
        let news = "the push has arrived, but the repository changed meanwhile and was left as it is; \
                    `git pull` brings the commits here";
        keep_only_push(&mut rest, is_landing.then_some(news));
        apply(&rest)?;
    }
    Ok(rest.proposal.plan.reply)
}

/// Drops all that `rest` would write here. `news` goes to the caller, as a failure, and on record.
fn keep_only_push(rest: &mut Intent, news: Option<&str>) {
    let (plan, event) = (&mut rest.proposal.plan, &mut rest.event);
    plan.changes = Changes { push: plan.changes.push.take(), ..Changes::default() };
    event.refs.clear();
    let Some(news) = news else { return };
    plan.reply.stdout = Default::default();
    plan.reply.stderr = cat!(plan.reply.stderr, "ztac: ", news, "\n").into();
    plan.reply.status = status::FAILED;
    event.paths.clear();
    event.detail = Some(event.detail.iter().map(|earlier| format!("{earlier}\n")).collect::<String>() + news);
}
