//! `git submodule update`.

use bstr::{BStr, BString, ByteSlice};

use super::super::{clone, shallow};
use super::register::{register, registrations};
use super::walk::{self, Search, Step, Submodule, Walk};
use super::{follow_with, place, with_option};
use crate::base::{Bytes, Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::index::Entry;
use crate::git::planner::Planner;
use crate::git::remote::{self, Service, display_url};
use crate::git::repo::{Location, Target};
use crate::git::sequencer::stop_with;
use crate::git::submodule::Modules;
use crate::git::verbs::{Route, Verb, plan_within};
use crate::git::{Invocation, ObjectId, Repo, checkout};

pub const UPDATE: Verb = Verb {
    name: "submodule update",
    grammar: Grammar::new(&[
        "q,quiet i,init recursive depth= checkout r,rebase m,merge remote f,force N,no-fetch progress j,jobs=",
        "single-branch recommend-shallow filter= after=",
    ])
    .refusing(&[("reference= dissociate", "a clone borrows no other repository's objects")]),
    route: |_| Route::Create(open, update),
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Checkout,
    Merge,
    Rebase,
}

struct Update {
    location: Location,
    url: BString,
    /// The commit that the superproject has.
    recorded: ObjectId,
    /// With `--remote`: the branch to follow instead, or `HEAD`.
    branch: Option<BString>,
    method: Method,
    /// It has no worktree yet.
    is_absent: bool,
    is_shallow: bool,
    whole: BString,
    shown: BString,
}

enum Job {
    /// Settings for a repository whose submodules aren't registered yet.
    Register(Location, Vec<(BString, BString)>),
    Update(Box<Update>),
}

struct Updating<'a>(&'a Args);

impl Updating<'_> {
    /// `None` if it is to be left alone.
    fn method(&self, submodule: &Submodule) -> Result<Option<Method>> {
        // A lookup would hide a setting that names a program.
        let configured = submodule.parent.config.entries.iter().rfind(|entry| entry.key == submodule.key("update"));
        let shipped = submodule.modules.value(&submodule.key("update")).filter(|how| !how.starts_with(b"!"));
        let configured = configured.map(|entry| entry.text()).or(shipped);
        let given = self.0.last_of(&["checkout", "merge", "rebase"]).map(BStr::new);
        match given.or(configured).map(|how| how.as_bytes()) {
            None | Some(b"checkout") => Ok(Some(Method::Checkout)),
            Some(b"merge") => Ok(Some(Method::Merge)),
            Some(b"rebase") => Ok(Some(Method::Rebase)),
            Some(b"none") => Ok(None),
            Some(_) => Err(fatal!("'{}' is set to be updated by a program, or in an unknown way", submodule.whole)
                .hint("give --checkout, --merge or --rebase")),
        }
    }
}

fn followed_branch(submodule: &Submodule) -> Result<BString> {
    match submodule.setting("branch") {
        Some(branch) if branch == "." => submodule.parent.head()?.short_branch().map(Into::into).ok_or_else(|| {
            let name = submodule.name;
            fatal!("Submodule ({name}) branch configured to inherit branch from superproject, but the superproject is not on any branch")
        }),
        branch => Ok(branch.unwrap_or("HEAD".into()).into()),
    }
}

impl Search for Updating<'_> {
    type Job = Job;

    fn prepare(&self, repo: &Repo, modules: &Modules, chosen: &[(BString, Entry)]) -> Result<Option<Job>> {
        let settings = if self.0.flag("init") { registrations(repo, modules, chosen)? } else { Vec::new() };
        Ok((!settings.is_empty()).then(|| Job::Register(repo.location.clone(), settings)))
    }

    fn visit(&self, submodule: &Submodule) -> Result<Step<Job>> {
        let (Submodule { parent, entry, .. }, args) = (submodule, self.0);
        let Some(url) = parent.config.string(submodule.key("url")) else { return Ok(Step::Pass) };
        if !submodule.is_active()? {
            return Ok(Step::Pass);
        }
        let Some(method) = self.method(submodule)? else { return Ok(Step::Pass) };
        let inner = submodule.open()?;
        let is_absent = inner.is_none();
        let location = match inner {
            None => place::location_for(parent, submodule.name, &entry.path, url)?,
            Some(inner) if args.flag("remote") || args.flag("force") || inner.head()?.id != Some(entry.id) => {
                inner.location
            }
            Some(_) => return Ok(Step::Enter),
        };
        let is_recommended = submodule.modules.value(&submodule.key("shallow")).is_some_and(|value| value == "true");
        Ok(Step::Do(Job::Update(Box::new(Update {
            location,
            url: url.into(),
            recorded: entry.id,
            branch: args.flag("remote").then(|| followed_branch(submodule)).transpose()?,
            method: if is_absent { Method::Checkout } else { method },
            is_absent,
            is_shallow: is_recommended && args.toggle("recommend-shallow") != Some(false),
            whole: submodule.whole.clone(),
            shown: submodule.shown.clone(),
        }))))
    }
}

fn next_job(repo: &Repo, args: &Args) -> Result<Option<Job>> {
    Walk::new(repo, args).next_job(repo, &args.operands(), &Updating(args))
}

fn open(call: &Invocation, args: &Args) -> Result<Repo> {
    let repo = walk::outermost(call)?;
    match next_job(&repo, args)? {
        None => Ok(repo),
        Some(Job::Register(location, _)) => Repo::open(call, location),
        Some(Job::Update(job)) => place::open(call, job.location),
    }
}

fn update(planner: &mut Planner, args: &Args) -> Result {
    let jobs = args.number::<u32>("jobs")?;
    shallow::depth(args)?;
    if args.flag("filter") && !args.flag("init") {
        return Err(Error::usage("--filter needs --init"));
    }
    let mut next = planner.repo.call.words.clone();
    match next_job(&walk::outermost(&planner.repo.call)?, args)? {
        None if jobs.is_some_and(|jobs| jobs != 1) && !args.flag("quiet") => {
            return Ok(put!(planner.err, "ztac: --jobs is only a limit here: submodules are updated one at a time\n")?);
        }
        None => return Ok(()),
        Some(Job::Register(location, settings)) => {
            walk::require_same(planner, &location)?;
            register(planner, &settings)?;
        }
        Some(Job::Update(job)) => {
            walk::require_same(planner, &job.location)?;
            job.run(planner, args)?;
            if job.method != Method::Checkout || job.branch.is_some() || args.flag("force") {
                next = with_option(planner, "after", &job.whole);
            }
        }
    }
    if planner.status == 0 {
        follow_with(planner, next);
    }
    Ok(())
}

/// Clones into the planner's repository, and checks nothing out.
pub(super) fn clone_without_files(planner: &mut Planner, url: &[u8], mut options: Vec<Bytes>) -> Result {
    if planner.repo.call.fence.is_some() {
        place::check_for_cell(&planner.repo, url)?;
        options.push("--template=".into());
    }
    let words = [vec!["clone".into()], options, vec!["-n".into(), "--".into(), url.into(), "-".into()]];
    plan_within(planner, &words.concat())
}

impl Update {
    /// Clones or fetches as far as is needed, and gives the commit to go to.
    fn obtain(&self, planner: &mut Planner, args: &Args) -> Result<ObjectId> {
        let mut options: Vec<Bytes> = Vec::new();
        if !args.flag("progress") {
            options.push("-q".into());
        }
        options.extend(args.value("depth").map(|depth| cat!("--depth=", depth).into()));
        let (mut source, mut remote_name) = (self.url.clone(), BString::from("origin"));
        if planner.repo.exists() {
            remote_name = remote::default_remote(&planner.repo)?;
            source.clone_from(&remote_name);
            if !args.flag("no-fetch") && (self.branch.is_some() || !planner.repo.objects.has(self.recorded)) {
                plan_within(planner, &[vec!["fetch".into()], options].concat())?;
            }
        } else {
            if self.is_shallow && args.value("depth").is_none() {
                options.push("--depth=1".into());
            }
            options.extend(
                args.toggle("single-branch").map(|on| if on { "--single-branch" } else { "--no-single-branch" }.into()),
            );
            options.extend(args.value("filter").map(|filter| cat!("--filter=", filter).into()));
            options.push("--origin=origin".into());
            clone_without_files(planner, &self.url, options)?;
        }
        if let Some(branch) = &self.branch {
            let name = cat!("refs/remotes/", remote_name, "/", branch);
            let unknown = || fatal!("Unable to find {name} revision in submodule path '{}'", self.shown);
            return planner.repo.ref_id(&name)?.ok_or_else(unknown);
        }
        if !planner.repo.objects.has(self.recorded) {
            if args.flag("no-fetch") && planner.repo.exists() {
                return Err(fatal!("Unable to checkout '{}' in submodule path '{}'", self.recorded, self.shown)
                    .hint(format!("it has to be fetched from '{}' first", display_url(&self.url))));
            }
            // No branch leads to it any more, or the clone is too shallow.
            let remote = remote::named(&planner.repo, &source, Service::Fetch)?;
            let (offered, depth) = (planner.peer_refs(&remote, Service::Fetch)?, shallow::depth(args)?);
            planner.fetch_objects(&remote, [self.recorded].into(), depth, &offered)?;
        }
        Ok(self.recorded)
    }

    fn run(&self, planner: &mut Planner, args: &Args) -> Result {
        let commit = self.obtain(planner, args)?;
        let objects = &planner.repo.objects;
        let count = objects.packs.iter().map(|pack| pack.ids().len()).sum::<usize>() + objects.spool.published().len();
        if args.flag("progress") && count > 0 {
            put!(planner.err, format!("Receiving objects: 100% ({count}/{count}), done.\n"))?;
        }
        if !self.is_absent && !args.flag("force") && planner.repo.head()?.id == Some(commit) {
            return Ok(());
        }
        let quiet = if args.flag("quiet") { "--quiet" } else { "--no-quiet" };
        let done = match self.method {
            Method::Checkout => self.check_out(planner, args, commit).map(|()| "checked out"),
            Method::Merge => {
                plan_within(planner, &["merge", quiet, &commit.to_string()].map(Bytes::from)).map(|()| "merged in")
            }
            Method::Rebase => {
                plan_within(planner, &["rebase", quiet, &commit.to_string()].map(Bytes::from)).map(|()| "rebased into")
            }
        }?;
        if planner.status != 0 {
            stop_with(
                planner,
                &fatal!("Unable to bring '{commit}' into submodule path '{}'", self.shown).with_status(planner.status),
            );
        } else if !args.flag("quiet") {
            put!(planner.out, "Submodule path '", self.shown, format!("': {done} '{commit}'\n"))?;
        }
        Ok(())
    }

    fn check_out(&self, planner: &mut Planner, args: &Args, commit: ObjectId) -> Result {
        let (repo, head) = (&planner.repo, planner.repo.head()?);
        let detached = || head.id.map(|id| id.to_string()).unwrap_or_default().into();
        let from = head.short_branch().map_or_else(detached, BString::from);
        let (old, new) = (repo.head_tree()?, repo.commit(commit)?.tree);
        if self.is_absent {
            place::link(planner)?;
        }
        if !planner.repo.exists() {
            let promisor =
                args.flag("filter").then(|| remote::named(&planner.repo, &self.url, Service::Fetch)).transpose()?;
            clone::populate(planner, commit, promisor.as_ref())?;
        } else if args.flag("force") || self.is_absent {
            checkout::force(planner, new)?;
        } else {
            checkout::switch(planner, old, new, "checkout")?;
        }
        planner.repoint_ref(
            b"HEAD",
            Target::Id(commit),
            &cat!("checkout: moving from ", from, " to ", commit.to_string()),
        )
    }
}
