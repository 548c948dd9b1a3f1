//! Tells whether a request can still be approved, and ends one that can't.

use bstr::BString;

use super::confinement::{allowed_paths, confined};
use super::offer::{self, Draft, Replaced};
use super::outcomes::{self, RequestOutcome};
use super::request::Request;
use super::store::LockedStore;
use crate::audit::Outcome;
use crate::base::{Error, Result, text};
use crate::policy::Binding;

/// How much of what moved is spelled out in a message.
const LISTED: usize = 20;
pub(super) const REPLACED: &str = "the repository, which has been moved or replaced";

pub(super) enum Staleness {
    Expired,
    Moved(Vec<BString>),
    /// What it was planned from is gone, such as a remote's answer, so there is no planning it again.
    MovedForGood(Vec<BString>),
}

/// A request that was ended because it was stale or had expired.
pub struct Voided {
    pub refusal: Error,
    /// The request that is offered in its place.
    pub successor: Option<String>,
}

/// Work on a cell's repository is confined, whoever starts it.
pub(super) fn confined_for<T: Send>(request: &Request, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    match &request.context().fence {
        Some(fence) => confined(&allowed_paths(&request.store, fence, &request.policy()?), work),
        None => work(),
    }
}

/// What the approval is bound to that is no longer as it was.
pub(super) fn moved(request: &Request) -> Result<Vec<BString>> {
    let Request { proposal, store, terms, .. } = request;
    let scope = proposal.plan.scope().filter(|_| terms.binding == Binding::Scoped);
    let mut moved = request.state()?.moved(&proposal.call.input.bind(store, &*proposal.plan)?, scope);
    if !store.serves(&request.context().location) {
        moved.push(REPLACED.into());
    }
    if request.policy()?.digest != proposal.policy {
        moved.push("the policy".into());
    }
    if offer::is_cut_off(store, proposal) {
        moved.push("what the cell has read, and so where it may send".into());
    }
    Ok(moved)
}

/// Ends the request if it can't be approved any more.
pub(super) fn void_if_stale(locked: &mut LockedStore, request: &Request) -> Result<Option<Voided>> {
    if request.has_expired() {
        return void(locked, request, Staleness::Expired).map(Some);
    }
    let moved = moved(request)?;
    if moved.is_empty() {
        return Ok(None);
    }
    void(locked, request, Staleness::Moved(moved)).map(Some)
}

/// Ends a request, and offers it again if its effects would be the very same.
pub(super) fn void(locked: &mut LockedStore, request: &Request, staleness: Staleness) -> Result<Voided> {
    let successor = match &staleness {
        // If it can't even be planned now, it certainly hasn't the same effects.
        Staleness::Moved(moved) => draft_again(locked, request, moved).unwrap_or(None),
        Staleness::Expired | Staleness::MovedForGood(_) => None,
    };
    replace(locked, request, &staleness, successor)
}

/// What has come of keeping a request current.
pub enum Renewal {
    /// Nothing has moved.
    Current,
    Offered,
    /// It is stale, and stays so: what it would do now is not what a person has read.
    Changed,
}

/// Offers a stale request again if it reads just the same, and otherwise leaves it alone. It expires no later for that.
pub(super) fn renew_if_alike(locked: &mut LockedStore, request: &Request) -> Result<Renewal> {
    let moved = moved(request)?;
    if moved.is_empty() {
        return Ok(Renewal::Current);
    }
    let draft = draft_again(locked, request, &moved).unwrap_or(None);
    let Some(mut draft) = draft.filter(|draft| draft.terms.first.is_some() && !request.has_expired()) else {
        return Ok(Renewal::Changed);
    };
    draft.terms.created = request.terms.created;
    draft.terms.expires = draft.terms.expires.min(request.terms.expires);
    replace(locked, request, &Staleness::Moved(moved), Some(draft)).map(|_| Renewal::Offered)
}

fn replace(locked: &mut LockedStore, request: &Request, staleness: &Staleness, draft: Option<Draft>) -> Result<Voided> {
    let (outcome, detail) = match staleness {
        Staleness::Expired => (Outcome::Expired, "has expired".to_owned()),
        Staleness::Moved(moved) | Staleness::MovedForGood(moved) => {
            let mut lines: Vec<String> = moved.iter().take(LISTED).map(text::line).collect();
            if moved.len() > LISTED {
                lines.push(format!("and {} more", moved.len() - LISTED));
            }
            (Outcome::Stale, format!("is stale, because this has changed:\n  {}", lines.join("\n  ")))
        }
    };
    locked.record(request.event(outcome).ending(outcome, format!("it {detail}")))?;
    let reads_alike = draft.as_ref().is_some_and(|draft| draft.terms.first.is_some());
    let successor = draft.and_then(|draft| draft.offer(locked).ok());
    let refusal = Error::denied(format!("request {} {detail}", request.id)).hint(match &successor {
        Some(new) => format!("nothing was changed; its effects would be the same, so it is offered again as {new}"),
        None => "nothing was changed; the command must be run again".into(),
    });
    let ended = RequestOutcome {
        reads_alike: reads_alike && successor.is_some(),
        successor: successor.clone(),
        ..request.outcome(outcome, refusal.clone().into())?
    };
    outcomes::write(locked, &request.id, &ended)?;
    Ok(Voided { refusal, successor })
}

fn draft_again(locked: &LockedStore, request: &Request, moved: &[BString]) -> Result<Option<Draft>> {
    let replaced = Replaced { request, moved: moved.iter().cloned().map(Into::into).collect() };
    offer::draft(&locked.store, request.proposal.clone(), &request.policy()?, Some(replaced))
}
