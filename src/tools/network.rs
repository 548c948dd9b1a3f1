//! The tools that reach other machines: one HTTP exchange, a connection through the proxy, and a download from a remote.

use serde::{Deserialize, Serialize};

use super::dial;
use super::fetch::Fetch;
use super::fetch::exchange::FetchJob;
use super::made_from::MadeFrom;
use crate::approval::Authorized;
use crate::base::{Bytes, Digest, Error, Result};
use crate::broker::{Answer, Assessment, CallContext, Disclosure, Executed, Execution, Intent, Job, Tool};
use crate::git::invocation::without_credentials;
use crate::git::remote::display_url;
use crate::git::{Repo, remotes};
use crate::policy::{Effect, Endpoint, Http, Kind, Policy, RequestLine};

pub struct Web;

/// The proxy connects, once this has let it. Its call is `HOST:PORT`.
pub struct Connect;

/// The proxy passes on a request that it can read, once this has let it.
pub struct Forward;

#[derive(Clone, Serialize, Deserialize)]
pub struct ForwardCall {
    /// `HOST:PORT`.
    pub endpoint: String,
    pub line: RequestLine,
}

/// Fetching from a Git remote into a repository of the cell's own, which no later plan shows. Its call is the URL.
pub struct Download;

#[derive(Clone, Serialize, Deserialize)]
pub struct WebCall {
    pub from: MadeFrom,
    pub fetch: Fetch,
}

fn reaching(policy: &Policy, endpoint: &Endpoint, http: Http) -> Result<Effect> {
    dial::check_listed(&policy.network, endpoint)?;
    Ok(Effect { host: Some(endpoint.clone()), http: Some(http), ..Effect::new(Kind::Network) })
}

/// A fetch from `url`, under each name that it has in `repo`.
pub fn download_effects(repo: &Repo, url: &[u8]) -> Vec<Effect> {
    remotes::remote_names(repo, url)
        .into_iter()
        .map(|name| Effect { remote: Some(name), ..Effect::new(Kind::Fetch) })
        .collect()
}

impl Tool for Web {
    const NAME: Option<&'static str> = Some("fetch");
    type Call = WebCall;
    type Proposed = ();
    type Plan = Disclosure;

    /// The query, the headers and the body could hold anything, so they stay off the record.
    fn command(&self, WebCall { fetch, .. }: &WebCall) -> Vec<Bytes> {
        ["ztac", "fetch", fetch.method.as_str(), &fetch.location()].map(Bytes::from).into()
    }

    fn plan(&self, _: &Job<'_>, _: &WebCall) -> Result {
        Ok(())
    }

    fn assess(&self, job: &Job<'_>, WebCall { fetch, .. }: &WebCall, (): ()) -> Result<Assessment<Disclosure>> {
        let effect = reaching(job.policy, &fetch.endpoint, Http::Request(fetch.line()))?;
        let effect = Effect { size: fetch.body.len() as u64, ..effect };
        let subject = Digest::of(cat!(fetch.method.as_str(), " ", fetch.location(), " ", fetch.details()?));
        Ok(Disclosure::new(subject, fetch.describe(job.policy)).with_effects(vec![effect]))
    }

    fn execute(&self, execution: Execution<'_>, intent: Authorized<Intent<WebCall, Disclosure>>) -> Result<Executed> {
        let Execution { home, policy, .. } = execution;
        let fetched = FetchJob::ask(&intent.proposal.call.fetch, policy, home.path())?;
        Ok(Executed::Done(Answer::Fetched(fetched)))
    }

    fn key(&self, cell: &str, context: &CallContext, call: &WebCall) -> Result<Digest> {
        call.from.key(cell, context, &self.command(call), Some(call.fetch.details()?.into()))
    }

    fn host(&self, call: &WebCall) -> Option<Endpoint> {
        Some(call.fetch.endpoint.clone())
    }
}

impl Tool for Connect {
    const NAME: Option<&'static str> = Some("connect");
    type Call = String;
    type Proposed = Endpoint;
    type Plan = Disclosure;

    fn command(&self, endpoint: &String) -> Vec<Bytes> {
        ["ztac", "connect", endpoint].map(Bytes::from).into()
    }

    fn plan(&self, _: &Job<'_>, endpoint: &String) -> Result<Endpoint> {
        Endpoint::parse(endpoint, None).map_err(Error::usage)
    }

    fn assess(&self, job: &Job<'_>, _: &String, endpoint: Endpoint) -> Result<Assessment<Disclosure>> {
        let note = format!("the cell may then connect to {endpoint}, and send anything, for as long as it runs");
        let effect = reaching(job.policy, &endpoint, Http::Tunnel)?;
        Ok(Disclosure::new(Digest::of(&note), vec![note.into()]).with_effects(vec![effect]))
    }

    fn execute(&self, _: Execution<'_>, intent: Authorized<Intent<String, Disclosure>>) -> Result<Executed> {
        Ok(Executed::Done(Answer::Admitted { approved: intent.requested }))
    }

    fn key(&self, cell: &str, context: &CallContext, endpoint: &String) -> Result<Digest> {
        MadeFrom::top_of(&context.location).key(cell, context, &self.command(endpoint), None)
    }

    fn host(&self, endpoint: &String) -> Option<Endpoint> {
        Endpoint::parse(endpoint, None).ok()
    }
}

impl Tool for Forward {
    const NAME: Option<&'static str> = Some("forward");
    type Call = ForwardCall;
    type Proposed = Endpoint;
    type Plan = Disclosure;

    fn command(&self, ForwardCall { endpoint, line }: &ForwardCall) -> Vec<Bytes> {
        ["ztac", "forward", &line.method, &format!("{endpoint}{}", line.path)].map(Bytes::from).into()
    }

    fn plan(&self, _: &Job<'_>, call: &ForwardCall) -> Result<Endpoint> {
        Endpoint::parse(&call.endpoint, None).map_err(Error::usage)
    }

    fn assess(&self, job: &Job<'_>, call: &ForwardCall, endpoint: Endpoint) -> Result<Assessment<Disclosure>> {
        let RequestLine { method, path, .. } = &call.line;
        let note =
            format!("the cell may then send {method} {path} to {endpoint}, with any body, for as long as it runs");
        let effect = reaching(job.policy, &endpoint, Http::Request(call.line.clone()))?;
        Ok(Disclosure::new(Digest::of(serde_json::to_vec(call)?), vec![note.into()]).with_effects(vec![effect]))
    }

    fn execute(&self, _: Execution<'_>, intent: Authorized<Intent<ForwardCall, Disclosure>>) -> Result<Executed> {
        Ok(Executed::Done(Answer::Admitted { approved: intent.requested }))
    }

    fn host(&self, call: &ForwardCall) -> Option<Endpoint> {
        Endpoint::parse(&call.endpoint, None).ok()
    }
}

impl Tool for Download {
    const NAME: Option<&'static str> = Some("download");
    type Call = Bytes;
    type Proposed = ();
    type Plan = Disclosure;

    fn command(&self, url: &Bytes) -> Vec<Bytes> {
        vec!["ztac".into(), "download".into(), without_credentials(url).into()]
    }

    fn plan(&self, _: &Job<'_>, _: &Bytes) -> Result {
        Ok(())
    }

    fn assess(&self, job: &Job<'_>, url: &Bytes, (): ()) -> Result<Assessment<Disclosure>> {
        let location = &job.context.location;
        let repo =
            Repo::open(&MadeFrom::top_of(location).invocation(job.context, &self.command(url)), location.clone())?;
        let note = cat!(
            "the cell may then fetch from ",
            display_url(url),
            " into its own repositories, for as long as it runs"
        );
        Ok(Disclosure::new(Digest::of(url), vec![note.into()]).with_effects(download_effects(&repo, url)))
    }

    fn execute(&self, _: Execution<'_>, intent: Authorized<Intent<Bytes, Disclosure>>) -> Result<Executed> {
        Ok(Executed::Done(Answer::Admitted { approved: intent.requested }))
    }

    fn key(&self, cell: &str, context: &CallContext, url: &Bytes) -> Result<Digest> {
        let whole = ["ztac".into(), "download".into(), url.clone()];
        MadeFrom::top_of(&context.location).key(cell, context, &whole, None)
    }
}
