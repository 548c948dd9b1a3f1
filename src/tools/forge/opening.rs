//! Opens a pull request: as the last part of a landing, or by itself if that is all that is left to do.

use serde::{Deserialize, Serialize};

use super::api::{self, Sent};
use super::pulls::{self, Pulls};
use crate::approval::Authorized;
use crate::audit::{Event, Outcome};
use crate::base::{Bytes, Error, Result, secrets, text};
use crate::broker::{
    Answer, Assessment, CallToServer, Executed, Execution, Intent, Job, Lines, LockedStore, Tool, Way, outcomes,
    request,
};
use crate::model::{PullRequest, Reply};
use crate::policy::{Effect, Endpoint, Http, Kind, Policy, RequestLine};

/// Its effect, and the lines that show its text.
pub fn assess_opening(pull: &PullRequest) -> Result<(Effect, Vec<Bytes>)> {
    let (title, body) = pulls::text_of(pull);
    let fork = if pull.source == pull.target { String::new() } else { format!(" of {}", pull.source) };
    let between = format!("{}{fork} into {}", pull.head, pull.base);
    let mut lines = vec![format!("{}pull request from {between}: {title}", if pull.draft { "draft " } else { "" })];
    lines.extend(body.lines().map(|line| format!("| {line}")));
    let effect = Effect {
        host: Some(pull.forge.api.endpoint.clone()),
        http: Some(Http::Request(RequestLine::new("POST", &pulls::opening_path(pull), None, &Default::default()))),
        secret: !secrets::matches(lines.join("\n").as_bytes())?.is_empty(),
        size: (title.len() + body.len()) as u64,
        detail: Some(format!("open-pull-request in {}, from {between}", pull.target)),
        ..Effect::new(Kind::ForgePost)
    };
    Ok((effect, lines.into_iter().map(Into::into).collect()))
}

pub fn opening_command(pull: &PullRequest) -> Vec<Bytes> {
    let url = api::location(&pull.forge, &pulls::opening_path(pull));
    ["ztac", "forge", "open-pull-request", &url].map(Bytes::from).into()
}

/// The line that tells the caller of a pull request.
pub fn news_of(pull: &PullRequest, address: &str) -> String {
    format!("The pull request for {} is at {address}\n", text::line(&pull.head))
}

/// Opens it, unless it is there already, and gives its address. `event` is completed and recorded, however it ends.
pub fn open(
    locked: &mut LockedStore,
    policy: &Policy,
    pull: Authorized<&PullRequest>,
    event: &Event,
) -> Result<String> {
    let (outcome, result) = attempt(locked, policy, *pull, event).unwrap_or_else(|error| (Outcome::Failed, Err(error)));
    let said = match &result {
        Ok(address) => format!("the pull request is at {address}"),
        Err(error) => error.to_string(),
    };
    let detail = event.detail.as_ref().map_or(said.clone(), |before| format!("{before}; {said}"));
    locked.record(event.ending(outcome, detail))?;
    result
}

fn attempt(
    locked: &mut LockedStore,
    policy: &Policy,
    pull: &PullRequest,
    event: &Event,
) -> Result<(Outcome, Result<String>)> {
    let forge = Pulls::on(policy, &pull.forge)?;
    if let Some(address) = forge.find(pull)? {
        return Ok((Outcome::Applied, Ok(address)));
    }
    let opening = forge.opening(pull)?;
    locked.record(Event { outcome: Outcome::Sending, ..event.clone() })?;
    match forge.api.change(&opening) {
        Sent::Answered(answer) if answer.status == 201 => Ok((Outcome::Applied, Ok(pulls::address_of(&answer.json())))),
        Sent::Answered(answer) => {
            Err(failed!("{} refused the pull request ({})", pull.forge.host, answer.explanation()))
        }
        Sent::Undelivered(error) => Err(error),
        Sent::Unanswered(error) => Ok(match forge.find(pull) {
            Ok(Some(address)) => (Outcome::Applied, Ok(address)),
            _ => (Outcome::Unknown, Err(failed!("no answer came, so the pull request may have been opened: {error}"))),
        }),
    }
}

pub struct OpenPullRequest;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct OpeningPlan {
    pull: PullRequest,
    #[serde(flatten)]
    lines: Lines,
}

impl Tool for OpenPullRequest {
    const NAME: Option<&'static str> = Some("open-pull-request");
    const TAKES_SUBMISSIONS: bool = false;
    type Call = PullRequest;
    type Proposed = ();
    type Plan = OpeningPlan;

    fn command(&self, pull: &PullRequest) -> Vec<Bytes> {
        opening_command(pull)
    }

    fn plan(&self, _: &Job<'_>, _: &PullRequest) -> Result {
        Ok(())
    }

    fn assess(&self, _: &Job<'_>, pull: &PullRequest, (): ()) -> Result<Assessment<OpeningPlan>> {
        let (effect, notes) = assess_opening(pull)?;
        Ok(Assessment::Ready(
            OpeningPlan { pull: pull.clone(), lines: Lines { effects: vec![effect.describe().into()], notes } },
            vec![effect],
        ))
    }

    /// After a failure a request goes on waiting. Approving it again is safe, since the forge is asked first what it has.
    fn execute(
        &self,
        execution: Execution<'_>,
        intent: Authorized<Intent<PullRequest, OpeningPlan>>,
    ) -> Result<Executed> {
        let locked = execution.locked.ok_or_else(|| fatal!("a pull request needs the repository's lock"))?;
        let pull = &intent.proposal.plan.pull;
        let address = open(locked, execution.policy, intent.step(|_| pull), &intent.event).map_err(with_way_on)?;
        let reply = Reply { stdout: news_of(pull, &address).into(), ..Reply::default() };
        if let Some(request) = request::read(&locked.store, &intent.event.id)? {
            outcomes::write(locked, &request.id, &request.outcome(Outcome::Applied, reply.clone())?)?;
        }
        Ok(Executed::Done(Answer::Done(reply)))
    }
}

/// For a failure that comes once the branch has been pushed.
pub fn with_way_on(error: Error) -> Error {
    let advice = error.advice().map(|advice| advice + "\n").unwrap_or_default();
    error.hint(
        advice + "the commits have landed and are pushed; the same `ztac land --pr` again only opens what is missing",
    )
}

impl CallToServer for OpeningPlan {
    fn way(&self) -> Way {
        Way::External
    }

    fn lines(&self) -> &Lines {
        &self.lines
    }

    fn server(&self) -> (String, Endpoint) {
        (self.pull.forge.api.to_string(), self.pull.forge.api.endpoint.clone())
    }
}
