//! The tool that makes one call to GitHub's API for a cell. A read is a disclosure, and a change is an external plan.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{self, Api, ApiAnswer, ApiRequest, GRAPHQL, Sent};
use super::classify::{Class, Classified, Node, Own, Part, Unresolved, classify};
use super::posts::Post;
use crate::approval::Authorized;
use crate::audit::{Event, Outcome};
use crate::base::{Bytes, Digest, Error, Hasher, Result, secrets, text};
use crate::broker::{
    Answer, Assessment, CallContext, CallToServer, Executed, Execution, Intent, Job, Lines, LockedStore, Need,
    RepoStore, Taint, Tool, Way, outcomes, request,
};
use crate::model::Reply;
use crate::policy::{Effect, Endpoint, Forge, Http, Kind, Place, Policy, RequestLine};
use crate::tools::spelling::spell_out;

/// As many as GitHub looks up at once.
const MAX_NODES: usize = 100;
const LOOKUP: &str = "query Owners($ids: [ID!]!) { nodes(ids: $ids) { ... on Repository { nameWithOwner } \
    ... on PullRequest { number repository { nameWithOwner } } ... on Issue { number repository { nameWithOwner } } \
    ... on IssueComment { issue { number } repository { nameWithOwner } } } }";
const MAY_HAVE_ARRIVED: &str = "no answer came, so it may have arrived";

pub struct ForgeTool;

/// Only `request` comes from the cell.
#[derive(Clone, Serialize, Deserialize)]
pub struct ForgeCall {
    forge: Forge,
    /// The cell's own on that forge.
    repositories: Vec<String>,
    request: ApiRequest,
    nodes: BTreeMap<String, Node>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ForgePlan {
    forge: Forge,
    request: ApiRequest,
    changes: bool,
    subject: Digest,
    /// The earlier attempt that got no answer, which whoever approves this is told of.
    repeats: Option<String>,
    #[serde(flatten)]
    lines: Lines,
}

impl ForgeCall {
    pub fn new(forge: Forge, repositories: Vec<String>, request: ApiRequest) -> Self {
        Self { forge, repositories, request, nodes: BTreeMap::new() }
    }

    fn classify(&self) -> Result<Classified> {
        classify(&self.request, &Own { repositories: &self.repositories, nodes: &self.nodes })
    }

    /// The same for the same call, whichever cell makes it.
    fn subject(&self) -> Result<Digest> {
        Ok(Digest::of(serde_json::to_vec(&(&self.forge, &self.request))?))
    }

    /// Asks the forge what the ids stand for. One that it doesn't know is in no repository.
    pub fn resolve(&mut self, policy: &Policy, Unresolved(ids): Unresolved) -> Result {
        let lookup = ApiRequest::post(GRAPHQL, &json!({"query": LOOKUP, "variables": {"ids": ids}}));
        let answer = Api::of(policy, &self.forge)?.send(&lookup).answer()?;
        let json = answer.json();
        let Some(found) = json["data"]["nodes"].as_array().filter(|found| found.len() == ids.len()) else {
            return Err(failed!("{} did not say what the call is about ({})", self.forge.host, answer.explanation()));
        };
        for (id, node) in ids.into_iter().zip(found) {
            let repository = node.get("repository").unwrap_or(node)["nameWithOwner"].as_str().unwrap_or_default();
            let number = node.get("issue").unwrap_or(node)["number"].as_u64();
            self.nodes.insert(id, Node { repository: repository.into(), number });
        }
        Ok(())
    }

    /// The forge's answer to this change, if it has come and nobody has had it yet.
    pub fn collect(&self, store: &RepoStore) -> Result<Option<ApiAnswer>> {
        let post = Post::of(store, self.subject()?);
        let _lock = store.lock()?;
        let answer = post.last_attempt()?.and_then(|attempt| attempt.answer);
        if answer.is_some() {
            post.forget()?;
        }
        Ok(answer)
    }
}

/// The part's effect, and what it says.
fn effect_of(part: &Part, forge: &Forge, request: &ApiRequest) -> Result<(Effect, Vec<String>)> {
    let (method, path) = (&request.method, &part.path);
    let (kind, detail) = match &part.class {
        Class::Read => (Kind::ForgeRead, format!("{method} {path}")),
        Class::Post { action, target } => (Kind::ForgePost, format!("{action} in {target}")),
        Class::Other(why) => (Kind::ForgeOther, format!("{method} {path}: {why}")),
    };
    let query = request.query.as_ref().map(|query| format!("?{query}")).unwrap_or_default();
    let mut lines = vec![format!("{method} {path}{query}")];
    spell_out("", &part.input, &mut lines);
    let effect = Effect {
        host: Some(forge.api.endpoint.clone()),
        http: Some(Http::Request(RequestLine::new(method, path, None, &Default::default()))),
        secret: kind != Kind::ForgeRead && !secrets::matches(lines.join("\n").as_bytes())?.is_empty(),
        size: request.body.len() as u64,
        detail: Some(detail),
        ..Effect::new(kind)
    };
    Ok((effect, lines))
}

impl Tool for ForgeTool {
    const NAME: Option<&'static str> = Some("forge");
    const TAKES_SUBMISSIONS: bool = false;
    type Call = ForgeCall;
    type Proposed = Classified;
    type Plan = ForgePlan;

    /// The query and the body could hold anything, so they stay off the record.
    fn command(&self, call: &ForgeCall) -> Vec<Bytes> {
        let parts = call.classify().map(|classified| classified.parts).unwrap_or_default();
        let action = |part: &Part| match part.class {
            Class::Read => "read",
            Class::Post { action, .. } => action,
            Class::Other(_) => call.request.method.as_str(),
        };
        let mut actions: Vec<&str> = parts.iter().map(action).collect();
        let mut fields: Vec<&str> = parts.iter().filter_map(|part| part.path.strip_prefix(GRAPHQL)).collect();
        actions.dedup();
        fields.dedup();
        let action = if actions.is_empty() { call.request.method.clone() } else { actions.join("+") };
        let fields = if call.request.path == GRAPHQL { fields.concat() } else { String::new() };
        ["ztac", "forge", &action, &(api::location(&call.forge, &call.request.path) + &fields)].map(Bytes::from).into()
    }

    fn plan(&self, _: &Job<'_>, call: &ForgeCall) -> Result<Classified> {
        call.classify()
    }

    fn assess(&self, job: &Job<'_>, call: &ForgeCall, classified: Classified) -> Result<Assessment<ForgePlan>> {
        let Classified { request, changes, parts, unresolved } = classified;
        if unresolved.0.len() > MAX_NODES {
            return Err(Error::denied(format!("the call names more than {MAX_NODES} ids")).hint("split it"));
        }
        if !unresolved.0.is_empty() {
            let peer = Some(Place::Host(call.forge.api.endpoint.clone()));
            return Ok(Assessment::Needs(Need { what: Box::new(unresolved), peer }));
        }
        let subject = call.subject()?;
        let earlier = if changes { Post::of(job.store, subject).last_attempt()? } else { None };
        if earlier.as_ref().is_some_and(|attempt| attempt.answer.is_some()) {
            return Ok(Assessment::Nothing(Reply::default()));
        }
        let repeats = earlier.map(|attempt| attempt.id);
        let mut notes = Vec::new();
        if let Some(id) = &repeats {
            notes.push(format!("The same call was sent as {id}, and {MAY_HAVE_ARRIVED}. Look at the forge first."));
        }
        let mut effects = Vec::new();
        for part in &parts {
            let (effect, lines) = effect_of(part, &call.forge, &request)?;
            effects.push(Effect { may_repeat: repeats.is_some(), ..effect });
            notes.extend(lines);
        }
        if request.path == GRAPHQL && effects.iter().any(|effect| effect.kind != Kind::ForgePost) {
            spell_out("", &serde_json::from_slice(&request.body).unwrap_or_default(), &mut notes);
        }
        let lines = Lines {
            effects: effects.iter().map(|effect| effect.describe().into()).collect(),
            notes: notes.into_iter().map(Into::into).collect(),
        };
        let plan = ForgePlan { forge: call.forge.clone(), request, changes, subject, repeats, lines };
        Ok(Assessment::Ready(plan, effects))
    }

    fn execute(&self, execution: Execution<'_>, intent: Authorized<Intent<ForgeCall, ForgePlan>>) -> Result<Executed> {
        let plan = &intent.proposal.plan;
        match execution.locked {
            Some(locked) => change(locked, execution.policy, &intent),
            None => Ok(Executed::Done(Answer::Other(Box::new(
                Api::of(execution.policy, &plan.forge)?.send(&plan.request).answer()?,
            )))),
        }
    }

    fn key(&self, cell: &str, context: &CallContext, call: &ForgeCall) -> Result<Digest> {
        let mut hasher = Hasher::new("ztac-git forge call 1");
        hasher.field(cell).field(&context.location.git_dir).field(call.subject()?.0);
        Ok(hasher.finish())
    }
}

/// The address of what was made or edited, if the answer has one.
fn address_in(answer: &Value) -> Option<&str> {
    let own = answer["html_url"].as_str().or(answer["url"].as_str());
    own.or_else(|| answer.as_object()?.values().find_map(address_in))
}

/// A change can't be taken back, so it is on record before it is sent.
fn change(
    locked: &mut LockedStore,
    policy: &Policy,
    intent: &Authorized<Intent<ForgeCall, ForgePlan>>,
) -> Result<Executed> {
    let (plan, event) = (&intent.proposal.plan, &intent.event);
    let post = Post::of(&locked.store, plan.subject);
    let earlier = post.last_attempt()?;
    if earlier.as_ref().is_some_and(|attempt| attempt.answer.is_some() || Some(&attempt.id) != plan.repeats.as_ref()) {
        let moved = "the same call, which has been sent meanwhile";
        return match intent.requested {
            true => Ok(Executed::Moved(vec![moved.into()])),
            false => Err(failed!("the same call has just been sent").hint("look at the forge before you repeat it")),
        };
    }
    let api = Api::of(policy, &plan.forge)?;
    let source = Place::Host(plan.forge.api.endpoint.clone());
    Taint::of(&locked.store.home, &event.cell).exchange(policy, &source, "/".as_ref())?;
    locked.record(Event { outcome: Outcome::Sending, ..event.clone() })?;
    post.note(&event.id, None)?;
    let (outcome, result) = match api.change(&plan.request) {
        // A request goes on waiting, and can be approved again.
        Sent::Undelivered(error) => {
            earlier.map_or_else(|| post.forget(), |attempt| post.note(&attempt.id, None))?;
            locked.record(event.ending(Outcome::Failed, error.to_string()))?;
            return Err(error);
        }
        Sent::Unanswered(error) => {
            let hint = "look at the forge; the same call is sent again only if a person approves that";
            (Outcome::Unknown, Err(failed!("{MAY_HAVE_ARRIVED}: {error}").hint(hint)))
        }
        Sent::Answered(answer) => {
            post.note(&event.id, Some(answer.clone()))?;
            judge_answer(plan, &answer)
        }
    };
    let detail = result.clone().unwrap_or_else(|error| error.to_string());
    locked.record(event.ending(outcome, detail))?;
    let result = result.map(|line| Reply { stdout: format!("{line}\n").into(), ..Reply::default() });
    if let Some(request) = request::read(&locked.store, &event.id)? {
        outcomes::write(locked, &request.id, &request.outcome(outcome, result.clone().unwrap_or_else(Into::into))?)?;
    }
    result.map(|reply| Executed::Done(Answer::Done(reply)))
}

/// GraphQL reports a refusal with the status 200, and of several mutations some may have been made.
fn judge_answer(plan: &ForgePlan, answer: &ApiAnswer) -> (Outcome, Result<String>) {
    let (host, json) = (&plan.forge.host, answer.json());
    let has_errors = plan.request.path == GRAPHQL && json.get("errors").is_some();
    let has_results = json["data"].as_object().is_some_and(|fields| fields.values().any(|field| !field.is_null()));
    if answer.status >= 300 || (has_errors && !has_results) {
        return (Outcome::Failed, Err(failed!("{host} refused it ({})", answer.explanation())));
    }
    let mut line = format!("{host} answered {}", answer.explanation());
    if let Some(address) = address_in(&json) {
        line += &format!(": {}", text::line(address));
    }
    (Outcome::Applied, Ok(line))
}

impl CallToServer for ForgePlan {
    fn way(&self) -> Way {
        if self.changes { Way::External } else { Way::Disclosure(self.subject) }
    }

    fn lines(&self) -> &Lines {
        &self.lines
    }

    fn server(&self) -> (String, Endpoint) {
        (self.forge.api.to_string(), self.forge.api.endpoint.clone())
    }
}
