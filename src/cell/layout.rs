//! Decides what one cell may reach, and says it once for its back end and once for its broker.

mod single_use;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;

use super::agent_home::{AgentHome, Furnished, HomeJob};
use super::agents::state::State;
use super::agents::{self, Profile};
use super::description::{Description, Extras, Overlay, Private, ProgramList};
use super::environment::environment;
use super::missing::{self, MissingPrograms};
use super::path_access::{Grants, find_program};
use super::placeholders::Placeholders;
use super::planted::{self, Triggers};
use super::ports::Ports;
use super::programs::Programs;
use super::protected::ProtectedPaths;
use super::set_aside::SetAside;
use super::settings::{self, Global};
use super::survey::{Survey, settings_in};
use super::task::place::Place;
use super::{Launch, authorities, backend, installers, program_list, proxy_port};
use crate::audit::Mode;
use crate::base::bytes::as_path;
use crate::base::{Bytes, Halt, Result};
use crate::broker::{RepoStore, policy_for};
use crate::gateway::held::Route;
use crate::gateway::mcp::{McpServers, RunServer};
use crate::gateway::{CellBroker, CellHosts};
use crate::git::fence::{Bounds, CellStart, Source};
use crate::git::repo::Location;
use crate::git::worktree::MEMO_FROM_FOLDERS;
use crate::git::{Repo, remote, remotes, revision, worktrees};
use crate::policy::{Backend, CellSettings, Policy, REPOSITORY_FILE};
use crate::sys::Memo;
use crate::tools::remotes::CellRemotes;
use crate::tools::snapshots::{Recorder, Subject};
use crate::worker::Workers;

pub struct Layout<'a> {
    pub launch: &'a Launch,
    top: &'a Path,
    /// Where a task sees that.
    place: Option<Place>,
    cwd: PathBuf,
    /// The operator's, as the repository's own file tightens it.
    pub policy: Policy,
    pub programs: Programs,
    program_list: Option<ProgramList>,
    grants: Grants,
    /// Without what the profile's agent needs.
    plain_grants: Grants,
    guard: ProtectedPaths,
    bounds: Bounds,
    start: CellStart,
    configs: Vec<Bytes>,
    /// What was there before the cell ran.
    triggers: Triggers,
    had_policy_file: bool,
    listings: Memo,
    /// The programs that ztac-git stands in for.
    other_gits: Vec<PathBuf>,
    /// The files of the profile's agent.
    agent: Option<State>,
    pub missing: Arc<MissingPrograms>,
}

impl<'a> Layout<'a> {
    /// `repo` is the one that the cell works in.
    pub fn of(launch: &'a Launch, repo: &'a Repo, programs: Programs, place: Option<Place>) -> Result<Self> {
        let (origin, state) = (&launch.origin.location, launch.home.path());
        let (top, policy) = (repo.location.top(), policy_for(&launch.policy, origin)?);
        let cwd = Some(top.join(as_path(&launch.origin.prefix))).filter(|cwd| cwd.is_dir());
        let cwd: PathBuf = cwd.as_deref().unwrap_or(top).components().collect();

        let mut grants = Grants::new(top, &state.canonicalize()?, other_worktrees(launch, top)?, &policy.cell)?;
        let mut guard = agents::settings::protected_paths(repo, &grants.writable)?;
        guard.pin(state);
        guard.protect(&origin.top().join(REPOSITORY_FILE));
        let trusted = policy.files.iter().chain(programs.all()).map(PathBuf::as_path);
        trusted.chain([origin.common_dir.path()]).for_each(|path| guard.fix(path));
        launch.profile.inspect(|profile| profile.hold_folders(&mut guard, top));
        let configs = guard.check()?;
        guard.make_folders(&Placeholders::of(&launch.home, top))?;
        guard.git_folders.iter().chain(programs.all()).for_each(|path| grants.require(path));
        launch.command.first().inspect(|program| grants.offer_program(&cwd, program.path()));
        let plain_grants = grants.clone();
        let agent = launch.profile.zip(launch.command.first()).map(|(profile, program)| {
            profile.offer_installation(&mut grants, &cwd, program.path());
            let (seen, name) =
                (place.as_ref().map_or(top, Place::top), RepoStore::of(&launch.home, origin).name_for(origin));
            State::of(profile, &mut grants, seen, launch.isolated.then_some(launch.name.as_str()), &name)
        });
        settings::check_rule_files(&launch.origin, top, &grants)?;
        // Only ztac-git sees a hook's copy of the Git folder, and lint-staged puts Node's folder first on PATH.
        let has_hooks = cfg!(target_os = "linux") && !policy.hooks.enabled().is_empty();
        let other_gits = if has_hooks { grants.single_out("git") } else { Vec::new() };

        let survey = Survey { top, guard: &guard, settings: &policy.cell, reopen: false };
        let listings = Memo::load(Some(&RepoStore::of(&launch.home, origin).folder), "survey", top);
        let seen = survey.walk(&listings)?;
        listings.store(MEMO_FROM_FOLDERS);
        let (mut hidden, triggers) = (survey.hidden(&seen)?, Triggers::find(&survey, &seen)?);
        launch.unhide(&mut hidden, top, &policy.cell)?;
        settings_in(&seen).try_for_each(|path| agents::settings::guard_found(&mut guard, &top.join(as_path(path))))?;
        let (bounds, had_policy_file) = (guard.bounds(&hidden), has_policy_file(top));
        Ok(Self {
            start: start_of(repo, &policy, place.as_ref())?,
            program_list: program_list::resolve(&policy.cell, top, &grants, &programs, launch.tell)?,
            plain_grants,
            place,
            launch,
            other_gits,
            top,
            cwd,
            policy,
            programs,
            missing: Arc::new(MissingPrograms::new(grants.clone())),
            grants,
            guard,
            bounds,
            configs,
            triggers,
            had_policy_file,
            listings,
            agent,
        })
    }

    pub fn repositories(&self) -> Vec<Location> {
        self.guard.repositories.iter().map(|repo| repo.location.clone()).collect()
    }

    /// Begins the cell's first snapshot.
    pub fn record(&self) -> Result<Recorder> {
        Recorder::start(Subject {
            home: self.launch.home.clone(),
            cell: self.launch.name.clone(),
            isolated: self.launch.isolated,
            call: self.launch.origin.call.clone(),
            repositories: self.repositories(),
            git_folders: self.guard.git_folders.iter().cloned().collect(),
            bounds: self.bounds.clone(),
            policy: self.policy.clone(),
        })
    }

    /// The repositories and the programs, by the paths that they have in the cell.
    pub fn as_seen(&self) -> (Vec<Location>, Programs) {
        let path = |path: &Path| self.place.as_ref().map_or_else(|| path.to_owned(), |place| place.path(path));
        let location =
            |location: Location| self.place.as_ref().map(|place| place.location(&location)).unwrap_or(location);
        let Programs { ztac, git, call } = &self.programs;
        let programs = Programs { ztac: path(ztac), git: path(git), call: call.as_deref().map(path) };
        (self.repositories().into_iter().map(location).collect(), programs)
    }

    /// Where the cell sees the private folders that the host keeps in `folder`.
    pub fn inside(&self, folder: &Path) -> Private {
        backend::private_folders(folder, self.grants.home.as_deref())
    }

    /// Makes a home with nothing of an agent's in it, and a temporary folder.
    pub fn furnish_plainly(&self, folder: &Path) -> Result {
        let private = Private::within(folder);
        std::fs::create_dir_all(private.temporary.path())?;
        let (home, seen) = (private.home.path(), self.inside(folder));
        settings::furnish(home, &self.launch.origin, &seen)?;
        settings::ignore_hidden(home, self.top, &self.bounds.hidden)?;
        missing::furnish(home, &self.grants)
    }

    /// Gives the home that [`Self::furnish_plainly`] has made the agent's files. `variables` are the cell's.
    pub fn furnish_for_agent(&self, folder: &Path, variables: Vec<(Bytes, Bytes)>) -> Result<(AgentHome, Furnished)> {
        let seen = self.inside(folder);
        AgentHome::furnish(&HomeJob {
            state_folder: Bytes::of_path(self.launch.home.path()),
            policy: self.policy.source.clone(),
            holds_keys: self.launch.holds_keys(&self.policy),
            agent: self.agent.clone(),
            home: Private::within(folder).home,
            gateways: [Bytes::of_path(&agents::gateway_folder(&self.launch.home)), cat!(seen.door, "/bin").into()],
            seen: seen.home,
            variables,
        })
    }

    /// Gives the cell the owner's global Git settings, once it has a home.
    pub fn furnish_settings(&self, folder: &Path) -> Result<Global> {
        let (home, seen) = (Private::within(folder).home, self.inside(folder).home);
        // A condition on the Git folder has to hold both for the broker and in the cell.
        let guarded = [self.repositories(), self.as_seen().0].concat();
        Global::furnish(&self.launch.origin, &guarded, &self.grants, home.path(), seen.path())
    }

    /// gVisor's program, if that is the back end. Refuses what it can't enforce.
    pub fn runsc_for(&self, backend: Backend) -> Result<Option<Bytes>> {
        if backend != Backend::Gvisor {
            return Ok(None);
        }
        if cfg!(target_os = "macos") {
            return Err(fatal!("the back end gvisor needs Linux").hint("use the back end native"));
        }
        if self.program_list.is_some() {
            return Err(fatal!("the back end gvisor can't enforce the policy's `programs`, since it has no Landlock")
                .hint("use the back end native, or remove `programs` from the [cell] table"));
        }
        // It runs outside the cell.
        let found = find_program(Path::new("/"), Path::new("runsc")).and_then(|runsc| self.grants.trusted(&runsc));
        match found.filter(|runsc| !self.grants.writable.iter().any(|root| runsc.starts_with(root))) {
            Some(runsc) => Ok(Some(Bytes::of_path(&runsc))),
            None => Err(fatal!("the back end gvisor needs `runsc` on PATH, where no cell can change it")
                .hint("install gVisor; Debian's package is runsc")),
        }
    }

    /// Also makes the copies that it names, in `folder`.
    pub fn description(&self, folder: &Path, ports: &Ports) -> Result<Description> {
        let Launch { profile, command, backend, .. } = self.launch;
        let backend = self.policy.cell.backend(*backend)?;
        if backend == Backend::Wasi {
            return Err(fatal!("the back end wasi runs one module, and no cell").hint("use `ztac exec --backend wasi`"));
        }
        if backend == Backend::Gvisor && !self.policy.exec.routes.is_empty() {
            return Err(fatal!("a cell under gVisor can't use `ztac exec`, which the policy's routes need")
                .hint("use the back end native, and give each route `backend = \"gvisor\"`"));
        }
        let mut description = self.common_description(folder, &self.grants, &self.policy.cell, *profile)?;
        description.command = profile.map_or_else(|| command.clone(), |profile| profile.command(command));
        description.configs.clone_from(&self.configs);
        description.ports.extend(&ports.forwarded);
        description.own_hosts = Some(proxy_port::own_hosts(self.policy.network.allow.iter().chain(&self.launch.hosts)));
        description.extras.runsc = self.runsc_for(backend)?;
        for git in &self.other_gits {
            description.stand_ins.push((Bytes::of_path(git), Bytes::of_path(&self.programs.git)));
            description.extras.programs.iter_mut().for_each(|list| list.allowed.push(Bytes::of_path(git)));
        }
        for open in self.bounds.open.iter().filter(|_| cfg!(target_os = "linux")) {
            description.overlays.push(Overlay { path: open.clone(), source: open.clone(), writable: true });
        }
        self.put_in_place(&mut description)?;
        Ok(description)
    }

    /// What a cell and its commands' own sandboxes have alike. `settings` and `profile` choose the variables.
    fn common_description(
        &self,
        folder: &Path,
        grants: &Grants,
        settings: &CellSettings,
        profile: Option<&Profile>,
    ) -> Result<Description> {
        let (home, seen) = (Private::within(folder).home, self.inside(folder));
        let mut env = environment(&self.launch.name, settings, profile, &seen);
        let authorities = authorities::furnish(grants, home.path(), seen.home.path())?;
        env.retain(|(name, _)| authorities.iter().all(|(other, _)| name != other));
        env.extend(authorities);
        env.push(missing::bash_variable());
        let overlays = match self.guard.repositories.first() {
            Some(repo) if cfg!(target_os = "linux") => installers::overlays(repo, &self.bounds.hidden, folder)?,
            _ => Vec::new(),
        };
        Ok(Description {
            command: Vec::new(),
            cwd: Bytes::of_path(&self.cwd),
            env,
            folder: Bytes::of_path(folder),
            owner_home: grants.home.as_deref().map(Bytes::of_path),
            grants: grants.places(),
            links: grants.links(),
            bounds: self.bounds.clone(),
            configs: Vec::new(),
            limits: self.policy.cell.limits(),
            ports: settings.ports.iter().map(|port| port.get()).collect(),
            own_hosts: None,
            has_hosts: !self.launch.hosts.is_empty() || !self.policy.network.allow.is_empty(),
            terminal: None,
            stand_ins: Vec::new(),
            overlays,
            lasting_copies: Vec::new(),
            extras: Extras { programs: self.program_list.clone(), ..Extras::default() },
        })
    }

    /// Gives a task's description the paths that the task sees.
    fn put_in_place(&self, description: &mut Description) -> Result {
        let Some(place) = &self.place else { return Ok(()) };
        for program in description.extras.programs.iter_mut().flat_map(|list| &mut list.allowed) {
            *program = Bytes::of_path(&place.path(program.path()));
        }
        let needed = self.guard.git_folders.iter().chain(self.programs.all());
        place.apply(description, &self.guard.repositories, &Vec::from_iter(needed.map(PathBuf::as_path)))
    }

    /// `remotes` are those of the cell's own repository, which is the guard's first. With no `global`, it serves no Git
    /// command.
    pub fn gate(
        &self,
        remotes: CellRemotes,
        global: Option<Global>,
        ports: &Ports,
        workers: Workers,
        held: Vec<Arc<Route>>,
        run_server: RunServer,
    ) -> CellBroker {
        let missing = self.missing.clone();
        let changeable = self.grants.writable.iter().chain([&self.grants.state]).cloned();
        let changeable = changeable.chain(backend::run_root()).collect();
        CellBroker {
            home: self.launch.home.clone(),
            cell: self.launch.name.clone(),
            mode: Mode::Enforced,
            policy: self.policy.source.clone(),
            hosts: CellHosts::new(self.launch.hosts.iter().cloned().chain(ports.hosts()).collect()),
            ancestors: self.launch.ancestors(),
            origin: self.launch.origin.location.clone(),
            repositories: self.repositories(),
            git_folders: self.guard.git_folders.iter().map(|folder| Bytes::of_path(folder)).collect(),
            // The broker sees only the empty places on which a task's loans are mounted.
            bounds: Bounds {
                hidden: [self.bounds.hidden.as_slice(), &self.start.lent].concat(),
                ..self.bounds.clone()
            },
            start: self.start.clone(),
            remotes: remotes
                .with(self.guard.repositories.iter().skip(1), changeable)
                .within(self.launch.parents_remotes()),
            own_remotes: self.guard.repositories.first().map(remote_urls).unwrap_or_default(),
            held,
            halt: Halt::new(),
            workers,
            servers: McpServers::new(run_server),
            downloads: Default::default(),
            refresh_settings: Box::new(move |files| global.as_ref().map_or(Ok(()), |global| global.refresh(files))),
            explain_missing: Box::new(move |name| missing.explain(name)),
        }
    }

    /// If the cell has made worktrees: a guard that knows them, and the places in them that Git or an agent would obey.
    fn guard_with_new_worktrees(&self) -> Result<Option<(ProtectedPaths, Vec<PathBuf>)>> {
        let Some(own) = self.guard.repositories.first() else { return Ok(None) };
        let is_known = |top: &Path| self.guard.repositories.iter().any(|repo| repo.location.top() == top);
        let mut made: Vec<Bytes> = worktrees::list(own)?.into_iter().map(|worktree| worktree.path).collect();
        made.retain(|top| top.path().starts_with(self.top) && !is_known(top.path()));
        if made.is_empty() {
            return Ok(None);
        }
        let guard = agents::settings::protected_paths(own, &self.grants.writable)?;
        let obeyed =
            guard.obeyed().filter(|place| made.iter().any(|top| place.starts_with(top.path()))).cloned().collect();
        Ok(Some((guard, obeyed)))
    }

    /// Deals with what the cell has left for the owner's Git or agent to run or obey, and gives a line on each.
    pub fn aftermath(&self, location: &Location) -> Vec<String> {
        let aside = &SetAside { home: &self.launch.home, cell: &self.launch.name, policy: &self.policy, location };
        let survey = Survey { top: self.top, guard: &self.guard, settings: &self.policy.cell, reopen: true };
        let seen = survey.walk(&self.listings);
        let mut notices = match seen.as_ref().map_err(Clone::clone).and_then(|seen| Triggers::find(&survey, seen)) {
            Ok(triggers) => triggers.disarm_new(&self.triggers, aside, self.top),
            Err(why) => vec![format!("the worktree could not be searched for planted repositories: {why}")],
        };
        let seen = seen.unwrap_or_default();
        match self.guard_with_new_worktrees() {
            Ok(Some((guard, obeyed))) => {
                notices.extend(planted::disarm_settings(aside, self.top, &guard, &self.bounds, &seen, obeyed))
            }
            unchanged => {
                notices.extend(unchanged.err().map(|why| {
                    format!("a worktree that the cell made could not be examined; run no Git command in it: {why}")
                }));
                notices.extend(planted::disarm_settings(aside, self.top, &self.guard, &self.bounds, &seen, Vec::new()));
            }
        }
        for repo in &self.guard.repositories {
            let todo = repo.git_file("rebase-merge/git-rebase-todo").ok().flatten().unwrap_or_default();
            if todo.lines().any(|line| matches!(line.fields().next(), Some(b"exec" | b"x"))) {
                notices.push("a rebase is unfinished, and `git rebase --continue` would run its `exec` lines".into());
            }
        }
        if !self.had_policy_file && has_policy_file(self.top) {
            notices.push(format!("{REPOSITORY_FILE} was made while the cell ran; remove it unless it is yours"));
        }
        notices
    }
}

/// The sources are chosen now, so that the cell can't add one by making a branch or by changing an upstream.
fn start_of(repo: &Repo, policy: &Policy, place: Option<&Place>) -> Result<CellStart> {
    let mut sources = Vec::new();
    for name in repo.refs(b"refs/heads/")?.into_keys().filter(|name| policy.protects(name)) {
        let short = name.strip_prefix(b"refs/heads/").unwrap_or_default();
        if let Some(tracking) = revision::upstream(repo, short)
            && let Some((remote, branch)) = remotes::fetched_from(repo, &tracking).into_iter().next()
            && policy.protects(&branch)
        {
            sources.push(Source { name: tracking.into(), upstream: Some((remote.into(), branch.into())) });
        }
        sources.push(Source { name: name.into(), upstream: None });
    }
    let branch = repo.head().ok().and_then(|head| head.branch).unwrap_or_else(|| "HEAD".into()).into();
    Ok(CellStart {
        id: crate::sys::random_id()?,
        top: Bytes::of_path(repo.location.top()),
        branch,
        sources,
        seen_at: place.map(|place| Bytes::of_path(place.top())),
        lent: place.map(Place::lent).unwrap_or_default(),
    })
}

fn remote_urls(repo: &Repo) -> Vec<Bytes> {
    remotes::list(repo)
        .into_iter()
        .flat_map(|name| remote::addresses_of(repo, name))
        .map(|remote| Bytes(remote.url))
        .collect()
}

fn has_policy_file(top: &Path) -> bool {
    top.join(REPOSITORY_FILE).symlink_metadata().is_ok()
}

/// The owner's worktrees of the repository that aren't part of the cell's.
fn other_worktrees(launch: &Launch, top: &Path) -> Result<Vec<PathBuf>> {
    let origin = &launch.origin;
    let all = worktrees::list(origin)?.into_iter().filter_map(|worktree| worktree.path.path().canonicalize().ok());
    Ok(all.chain([origin.location.top().into()]).filter(|other| !other.starts_with(top)).collect())
}
