//! Decides, inside a cell, whether a mutation needs the broker.
//!
//! What the cell could write with any other program, the client writes itself, with no prompt: another
//! repository, a private index, its own config. The kernel, not this choice, keeps it out of the rest.

use std::fs;
use std::os::unix::net::UnixStream;

use super::{client, drivers};
use crate::audit::Mode;
use crate::base::{Bytes, Error, Result};
use crate::broker::Caller;
use crate::cell::BrokerEndpoint;
use crate::cli::responses::{still_waiting, unexpected};
use crate::gateway::wire::Message;
use crate::git::lfs::{self, Pointer};
use crate::git::objects::Spool;
use crate::git::operation::Operation;
use crate::git::plan::{ClientInput, Plan, Planned, Prepared};
use crate::git::remote::lfs::{Delivery, Order};
use crate::git::remote::{Advertisement, Boundary, IpFamily, RemoteRequest, Service, Wanted};
use crate::git::repo::{Area, Location};
use crate::git::status::{DirtyPaths, Inquiry};
use crate::git::verbs::cells::store;
use crate::git::{Invocation, Repo};
use crate::policy::Policy;
use crate::sys::Home;
use crate::tools::Response;
use crate::tools::remotes::{Direct, Transport};

pub fn submit(door: &BrokerEndpoint, operation: &Operation) -> Result<Response> {
    if operation.call.enters_submodules()
        && let Some(outer) =
            Repo::discover(&operation.call)?.filter(|outer| door.repositories.contains(&outer.location))
    {
        return by_broker(door, &outer, operation);
    }
    let repo = operation.open()?;
    let Some(guarded) = &door.guarded(&repo.location) else { return by_itself(door, operation) };
    // Only a plan tells whether these touch the Git folder at all.
    let is_config = operation.call.words.first().is_some_and(|verb| verb.0 == "config");
    if repo.location == *guarded && !is_config {
        return by_broker(door, &repo, operation);
    }
    fs::create_dir_all(door.scratch.path())?;
    let call = Invocation { drivers: drivers::for_repository(&repo.location), ..operation.call.clone() };
    let operation = &Operation { call, ..operation.clone() };
    match operation.plan(door.scratch.path(), Default::default())? {
        Planned::Question(question) => Ok(Response::Question(question)),
        Planned::Query(RemoteRequest::Lfs(order)) if !order.objects.is_empty() => {
            Err(fatal!("in a cell, a command with its own index or worktree can't download LFS objects")
                .hint("run `git lfs fetch REMOTE REF` first, or set GIT_LFS_SKIP_SMUDGE=1"))
        }
        Planned::Query(_) => by_broker(door, &repo, operation),
        Planned::Nothing(reply) => Ok(Response::Done(reply)),
        Planned::Ready(prepared) if !writes_git_folder(&prepared.plan) => beside(door, &repo, operation, &prepared),
        Planned::Ready(prepared) if depends_on_elsewhere(&prepared.plan, guarded) => {
            Err(fatal!("in a cell, a command that changes the repository must use its own index and worktree")
                .hint("unset GIT_INDEX_FILE and GIT_WORK_TREE, or use write-tree, commit-tree and update-ref"))
        }
        Planned::Ready(_) => by_broker(door, &repo, operation),
    }
}

/// Whatever goes wrong, a scan still gives the answer.
pub fn shortlist(inquiry: Inquiry) -> Option<DirtyPaths> {
    let guards = |door: &BrokerEndpoint| door.repositories.iter().any(|guarded| guarded.git_dir == inquiry.git_dir);
    match BrokerEndpoint::find().ok()?.filter(guards)?.send(&Message::Inquire(inquiry)).ok()? {
        Response::Shortlist(shortlist) => shortlist,
        _ => None,
    }
}

fn writes_git_folder(Plan { changes, location, .. }: &Plan) -> bool {
    !changes.refs.is_empty()
        || !changes.logs.is_empty()
        || changes.files.iter().any(|file| file.area == Area::Git)
        || (!changes.index.is_empty() && location.private_index.is_none())
}

/// Whether the broker, which knows only the guarded index and worktree, could plan something else.
fn depends_on_elsewhere(Plan { scope, location, .. }: &Plan, guarded: &Location) -> bool {
    let read_files = !(scope.files.is_empty() && scope.tracked.is_empty() && scope.untracked.is_empty());
    (location.private_index.is_some() && scope.index) || (location.work_dir != guarded.work_dir && read_files)
}

fn by_broker(door: &BrokerEndpoint, repo: &Repo, operation: &Operation) -> Result<Response> {
    let (git_dir, files) = (repo.location.git_dir.clone(), repo.callers_files());
    door.send(&Message::Submit { git_dir, operation: Box::new(operation.submission()), files })
}

/// Through a broker of the client's own, whose records go with the cell.
fn by_itself(door: &BrokerEndpoint, operation: &Operation) -> Result<Response> {
    let caller = Caller {
        cell: "own".into(),
        mode: Mode::Advisory,
        policy: Policy::unrestricted()?,
        home: Home::at(door.scratch.path().to_owned()),
    };
    let reach = OwnReach(Direct { policy: &caller.policy, cell: None }, door);
    let mut own = operation.submission().within(None, Default::default());
    own.call.drivers = operation.call.drivers.clone();
    crate::tools::git::submit(&caller, own, &reach)
}

/// Reaches by itself a remote that is a path in the cell, and any other through the broker.
struct OwnReach<'a>(Direct<'a>, &'a BrokerEndpoint);

fn is_visible(url: &Bytes) -> bool {
    url.starts_with(b"/") && (url.path().exists() || url.path().with_added_extension("git").exists())
}

fn refusal(response: Response) -> Error {
    let Response::Done(reply) = response else { return unexpected() };
    fatal!("the cell's broker can't do that:\n{}", reply.stderr.to_string().trim_end()).with_status(reply.status)
}

impl OwnReach<'_> {
    /// The broker's response to a download, after waiting for a person if the policy asks about it.
    fn once_allowed(&self, message: &Message) -> Result<(Response, UnixStream)> {
        loop {
            let (response, rest) = self.1.exchange(message)?;
            match client::BrokerClient::Cell(self.1).settle(response)? {
                Response::Approved => {}
                Response::Waiting(ticket) => return Err(still_waiting(&ticket.id)),
                response => return Ok((response, rest)),
            }
        }
    }
}

impl Transport for OwnReach<'_> {
    fn advertisement(
        &self,
        from: Option<&Location>,
        url: &Bytes,
        service: Service,
        family: IpFamily,
    ) -> Result<Advertisement> {
        if is_visible(url) {
            return self.0.advertisement(from, url, service, family);
        }
        if service == Service::Push {
            return Err(Error::denied("a cell can push only from the repository that it was started in")
                .hint("fetch the commits into that one, and push from there"));
        }
        match self.1.send(&Message::Refs(url.clone(), family))? {
            Response::Refs(advertisement) => Ok(advertisement),
            other => Err(refusal(other)),
        }
    }

    fn download(
        &self,
        from: Option<&Location>,
        url: &Bytes,
        wanted: &Wanted,
        out: &mut dyn std::io::Write,
    ) -> Result<Boundary> {
        if is_visible(url) {
            return self.0.download(from, url, wanted, out);
        }
        match self.once_allowed(&Message::Download(url.clone(), wanted.clone()))? {
            (Response::Pack(boundary), mut pack) => Ok(std::io::copy(&mut pack, out).map(|_| boundary)?),
            (other, _) => Err(refusal(other)),
        }
    }

    fn download_lfs(&self, from: Option<&Location>, order: &Order, out: &mut dyn std::io::Write) -> Result<Delivery> {
        if is_visible(order.server.url()) {
            return self.0.download_lfs(from, order, out);
        }
        match self.once_allowed(&Message::Lfs(order.clone()))? {
            (Response::Lfs(delivery), mut objects) => Ok(std::io::copy(&mut objects, out).map(|_| delivery)?),
            (other, _) => Err(refusal(other)),
        }
    }
}

/// Has the broker add the objects of `spool` to the guarded repository, and the LFS objects of the `large` files.
pub fn store(door: &BrokerEndpoint, repo: &Repo, spool: &Spool, large: &[(Bytes, Pointer)]) -> Result {
    store::batches(spool, large.iter().map(|(path, _)| path.clone()).collect(), |words, input| {
        let call = Invocation { words, ..repo.call.clone() };
        let storing = Operation { answers: vec![(ClientInput::Stdin, input.into())], ..Operation::new(call) };
        let reply = client::BrokerClient::Cell(door).settle(by_broker(door, repo, &storing)?)?;
        match reply {
            Response::Done(reply) if reply.status == 0 => Ok(()),
            Response::Done(reply) => {
                Err(fatal!("cannot store the objects: {}", reply.stderr).with_status(reply.status))
            }
            _ => Err(Error::failed("the objects are not stored yet").with_status(crate::base::status::WAITING)),
        }
    })?;
    for (path, pointer) in large {
        if !lfs::has(repo, *pointer)? {
            return Err(fatal!("'{path}' is not as the cell's own worktree has it, so it can't be stored in LFS")
                .hint("run the command again, without GIT_WORK_TREE"));
        }
    }
    Ok(())
}

/// For a plan that has nothing for the guarded Git folder but objects.
fn beside(door: &BrokerEndpoint, repo: &Repo, operation: &Operation, prepared: &Prepared) -> Result<Response> {
    let location = &repo.location;
    if location.private_index.as_ref().is_some_and(|index| index.path().starts_with(location.common_dir.path())) {
        return Err(fatal!("GIT_INDEX_FILE is in the Git folder, which is read-only in a cell")
            .hint("keep a private index in $TMPDIR"));
    }
    let large: Vec<_> = prepared.plan.changes.lfs.iter().map(|large| (large.path.clone(), large.pointer)).collect();
    store(door, repo, &prepared.spool, &large)?;
    if location.private_index.is_some() {
        return by_itself(door, operation);
    }
    // Apply locks the index even when it leaves it alone, so it is given a copy.
    let folder = tempfile::tempdir_in(door.scratch.path())?;
    let (copy, mut operation) = (folder.path().join("index"), operation.clone());
    if prepared.plan.scope.index && location.index_path().exists() {
        fs::copy(location.index_path(), &copy)?;
        fs::File::open(&copy)?.set_modified(location.index_path().metadata()?.modified()?)?;
    }
    operation.call.env.insert("GIT_INDEX_FILE".into(), Bytes::of_path(&copy));
    by_itself(door, &operation)
}
