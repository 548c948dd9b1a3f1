//! Drafts a landing's pull requests, and afterwards opens those that are still missing.

use std::io::Write;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};

use crate::base::{Context, Error, Result, status, text};
use crate::broker::{self, Call, CallContext, Caller, Taint};
use crate::cli::git::BrokerClient;
use crate::cli::notice;
use crate::cli::responses::{still_waiting, unexpected};
use crate::git::objects::Commit;
use crate::git::remote::{self, Service};
use crate::git::remotes::remote_for_landing;
use crate::git::repo::refs::branch_name;
use crate::git::{ObjectId, Repo};
use crate::model::{Location, PullRequest};
use crate::policy::Place;
use crate::tools::Response;
use crate::tools::forge::opening::{OpenPullRequest, news_of};
use crate::tools::forge::{Project, Pulls};

/// GitHub's limits, which are the lowest but for GitLab's and Gitea's 255 characters of a title with its mark of a draft.
const MAX_TITLE_CHARS: usize = 240;
const MAX_BODY_CHARS: usize = 65_536;

#[derive(clap::Args)]
#[group(id = "pull-request")]
pub struct Args {
    /// In the same request, push the commits and open a pull request: one for each cell, or one in all with --rebase
    #[arg(long)]
    pub pr: bool,
    /// The pull request's title; by default the first commit's subject
    #[arg(long, requires = "pr")]
    title: Option<String>,
    /// Its text; by default the rest of the commit's message, or the subjects of several commits
    #[arg(long, requires = "pr", conflicts_with = "body_file")]
    body: Option<String>,
    /// Take its text from this file
    #[arg(long, requires = "pr", value_name = "FILE")]
    body_file: Option<PathBuf>,
    /// The branch to merge into; by default the one that the cell began on, or else the forge's default
    #[arg(long, requires = "pr", value_name = "BRANCH")]
    base: Option<String>,
    /// Open it as a draft
    #[arg(long, requires = "pr")]
    draft: bool,
}

/// What one pull request is to offer.
pub struct Work {
    /// Refs at home: the one that is pushed, and the one that it began on.
    pub branch: BString,
    pub began_on: Option<BString>,
    pub tip: Option<ObjectId>,
    /// Oldest first.
    pub commits: Vec<Commit>,
}

fn project_of(caller: &Caller, origin: &Repo, remote: &[u8], service: Service) -> Result<Project> {
    let found = remote::named(origin, remote, service)?;
    Project::of(&caller.policy, &found.url).ok_or_else(|| {
        failed!("the policy names no forge for the remote '{}'", text::line(remote)).hint(
            "nothing was changed; add `forge = \"github\"`, \"gitlab\" or \"gitea\" to the [[credential]] for its host",
        )
    })
}

fn short_name(branch: &[u8]) -> Result<String> {
    let name = branch_name(branch).to_str().map(String::from);
    name.map_err(|_| failed!("a forge takes no branch name that isn't UTF-8").hint("rename the branch"))
}

impl Args {
    fn text(&self, work: &Work) -> Result<(String, String)> {
        let subjects: Vec<String> = work.commits.iter().map(|commit| commit.subject().to_str_lossy().into()).collect();
        let title = match (&self.title, subjects.iter().find(|subject| !subject.trim().is_empty())) {
            (Some(title), _) => title.trim().to_owned(),
            (None, Some(subject)) => subject.chars().take(MAX_TITLE_CHARS).collect(),
            (None, None) => short_name(&work.branch)?,
        };
        let body = match (&self.body, &self.body_file, work.commits.as_slice()) {
            (Some(body), ..) => body.clone(),
            (None, Some(path), _) => {
                let content = std::fs::read_to_string(path).context(|| format!("cannot read '{}'", path.display()))?;
                content.trim_start_matches('\u{feff}').replace("\r\n", "\n")
            }
            (None, None, [only]) => {
                let message = only.message.to_str_lossy();
                message.trim().split_once("\n\n").map_or("", |(_, rest)| rest).trim().to_owned()
            }
            (None, None, _) => subjects.iter().map(|subject| format!("- {subject}\n")).collect(),
        };
        if title.is_empty() || title.contains(['\n', '\r']) || title.chars().count() > MAX_TITLE_CHARS {
            return Err(Error::usage(format!("a title is one line, of at most {MAX_TITLE_CHARS} characters")));
        }
        if body.chars().count() > MAX_BODY_CHARS {
            return Err(Error::usage(format!("the pull request's text is over {MAX_BODY_CHARS} characters"))
                .hint("give a shorter one with --body or --body-file"));
        }
        Ok((title, body))
    }

    /// Asks the forge too, so that a bad token or base stops the landing before anything is pushed.
    pub fn draft_all(&self, caller: &Caller, origin: &Repo, works: &[Work]) -> Result<Vec<PullRequest>> {
        if works.len() > 1 && (self.title.is_some() || self.body.is_some() || self.body_file.is_some()) {
            return Err(Error::usage("each cell gets a pull request, so one title or text won't do")
                .hint("land each by itself"));
        }
        let Some(first) = works.first() else { return Ok(Vec::new()) };
        let source = project_of(caller, origin, &remote_for_landing(origin, &first.branch)?, Service::Push)?;
        // Even a question names the cell's branch.
        Taint::of(&caller.home, &caller.cell).check(&Place::Host(source.forge.api.endpoint.clone()))?;
        works.iter().map(|work| self.draft_one(caller, origin, &source, work)).collect()
    }

    fn draft_one(&self, caller: &Caller, origin: &Repo, source: &Project, work: &Work) -> Result<PullRequest> {
        let (title, body) = self.text(work)?;
        let began_on = work.began_on.as_ref().unwrap_or(&work.branch);
        let setting = |name: &str| origin.config.string(cat!("branch.", branch_name(began_on), ".", name));
        // With a fork, the branch that the work began on follows another remote than the one that is pushed to.
        let followed = setting("remote").and_then(|remote| project_of(caller, origin, remote, Service::Fetch).ok());
        let target = followed.filter(|project| project.forge == source.forge).unwrap_or(source.clone()).path;
        let forge = Pulls::on(&caller.policy, &source.forge)?;
        let (default, head) = (forge.default_branch(&target)?, short_name(&work.branch)?);
        let is_head = |base: &String| *base == head && target == source.path;
        let base = match &self.base {
            Some(base) if forge.has_branch(&target, base)? => base.clone(),
            Some(base) => {
                return Err(
                    failed!("{target} has no branch '{}'", text::line(base)).hint("nothing was changed; push it first")
                );
            }
            None => {
                let usual = short_name(setting("merge").map_or(began_on.as_slice(), |merge| merge))?;
                if !is_head(&usual) && forge.has_branch(&target, &usual)? { usual } else { default }
            }
        };
        if is_head(&base) {
            return Err(failed!("the commits would land on '{base}', which the pull request would be for")
                .hint("nothing was changed; switch to another branch, or leave --rebase out"));
        }
        let (forge, source, tip) = (source.forge.clone(), source.path.clone(), work.tip.map(|tip| tip.to_string()));
        Ok(PullRequest { forge, source, target, head, base, tip, title, body, draft: self.draft })
    }
}

/// Comes once the commits have landed and are pushed. `printed` is what the landing said.
pub fn open_missing(
    caller: &Caller,
    location: &Location,
    pulls: Vec<PullRequest>,
    printed: &[u8],
    out: &mut dyn Write,
) -> Result<u8> {
    for pull in pulls.into_iter().filter(|pull| !printed.contains_str(news_of(pull, "").trim_end())) {
        if let Some(address) = Pulls::on(&caller.policy, &pull.forge)?.find(&pull)? {
            out.write_all(news_of(&pull, &address).as_bytes())?;
            continue;
        }
        let call = Call::new(&OpenPullRequest, pull, CallContext::new(location.clone(), None));
        match BrokerClient::Direct(caller).settle(broker::submit(caller, call)?.try_into()?)? {
            Response::Done(reply) if reply.status != 0 => return Err(reply.into()),
            Response::Done(reply) => out.write_all(&reply.stdout)?,
            Response::Waiting(ticket) => {
                notice("ztac: the commits have landed and are pushed; only the pull request is left\n");
                notice(&still_waiting(&ticket.id).report());
                return Ok(status::WAITING);
            }
            _ => return Err(unexpected()),
        }
    }
    Ok(0)
}
