//! A cell's life on the host: describe it, serve it, record it, and clean up after it.

use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::backend::RunFolder;
use super::control::{self, Control, Service};
use super::description::Private;
use super::exec::Sandboxes;
use super::firewall::Firewall;
use super::folders::remove_tree;
use super::host::Host;
use super::isolated::{Isolation, Order};
use super::launch::Launch;
use super::layout::Layout;
use super::ports::Ports;
use super::programs::Programs;
use super::registry::{Held, Record};
use super::task::place::Place;
use super::task::{self, Lender, Task};
use super::{BrokerEndpoint, Running, gh, mcp_server, warm};
use crate::audit::{Event, Mode, Outcome};
use crate::base::{Bytes, Result};
use crate::broker::{RepoStore, Taint, policy_for};
use crate::gateway::{Proxy, Relays, Server};
use crate::git::Repo;
use crate::git::invocation::without_credentials;
use crate::git::repo::real_path;
use crate::policy::{Backend, Policy, operators_path};
use crate::sys;
use crate::tools::remotes::CellRemotes;
use crate::tools::repository::outside_changes;
use crate::worker::Workers;

/// Within a cell's folder, what lasts only while it runs.
const RUNNING: &str = "run";

/// What a cell has by the time that it is listed.
struct Registered {
    /// The repository that it works in.
    repo: Repo,
    place: Option<Place>,
    remotes: CellRemotes,
    run_folder: RunFolder,
    control: UnixListener,
    ports: Ports,
    relays: Relays,
}

/// A cell's supervisor, which gets ready while the cell is described, and what it was started with.
struct Started {
    host: Host,
    firewall: Option<Firewall>,
    programs: Programs,
}

pub struct Ending {
    pub status: u8,
    /// For the owner to read, one to a line.
    pub notices: Vec<String>,
    /// How many files changed while it ran, ignored ones aside.
    pub changed: usize,
}

/// Waits for whatever the caller does while the cell is built. The cell starts only if that has gone well.
pub type Clearance<'a> = Box<dyn FnOnce() -> Result + 'a>;

pub fn run(launch: &Launch, clearance: Option<Clearance<'_>>) -> Result<Ending> {
    crate::git::index::remember_the_last();
    crate::git::objects::remember_between_commands();
    launch.check_within_ceiling()?;
    launch.check_within_parent()?;
    if launch.task {
        task::check_home(&launch.home, &launch.origin)?;
    }
    let held = Held::take(&launch.home, &launch.name)?;
    let ending = launch.begin(&held).and_then(|(registered, started)| {
        let location = registered.repo.location.clone();
        let ending = launch.live(registered, started, clearance);
        launch.remove_placeholders(&location, Some(&launch.name));
        ending
    });
    let stays = held.record().map_or(true, |record| record.is_some_and(|record| record.isolation.is_some()));
    let removed = if stays { remove_tree(&held.folder.join(RUNNING)) } else { held.remove() };
    ending.map(|mut ending| {
        ending.notices.extend(removed.err().map(|why| why.to_string()));
        ending
    })
}

impl Launch {
    /// The supervisor loads while the cell's record is synced. But signals are held back from its start, and an
    /// isolated cell's repository may take so long to make that the owner must be able to interrupt it.
    fn begin(&self, held: &Held) -> Result<(Registered, Started)> {
        if self.isolated {
            let registered = self.register(held)?;
            return Ok((registered, self.start_supervisor()?));
        }
        let started = self.start_supervisor()?;
        Ok((self.register(held)?, started))
    }

    fn start_supervisor(&self) -> Result<Started> {
        let programs = Programs::find()?;
        let firewall = Firewall::start(&policy_for(&self.policy, &self.origin.location)?.cell)?;
        Ok(Started { host: Host::new(&programs.ztac, firewall.as_ref())?, firewall, programs })
    }

    /// Lists the cell, making or resuming its own repository if it is isolated.
    fn register(&self, held: &Held) -> Result<Registered> {
        let (ports, relays) = self.open_ports()?;
        let (name, origin) = (&self.name, &self.origin);
        let store = RepoStore::of(&self.home, &origin.location);
        store.prepare(&origin.location)?;
        let earlier = held.record()?.and_then(|record| Some((record.isolation?, record.origin)));
        if let Some((isolation, home)) = earlier.as_ref().filter(|(_, home)| self.isolated && *home == origin.location)
        {
            isolation.check_home(&self.home, home)?;
        }
        let policy = policy_for(&self.policy, &origin.location)?;
        let order = Order { home: &self.home, policy: &policy, origin, name, is_task: self.task, tell: self.tell };
        let isolation = match earlier {
            Some((isolation, home))
                if self.isolated && home == origin.location && isolation.task.is_some() == self.task =>
            {
                isolation.catch_up(&order)?;
                Some(isolation)
            }
            Some((isolation, home)) => {
                let (kind, option) =
                    if isolation.task.is_some() { ("a task", "--task") } else { ("an isolated cell", "--isolated") };
                return Err(failed!("'{name}' is {kind} of '{}'", home.top().display())
                    .hint(format!("resume it there with {option}, choose another name, or `ztac discard {name}`")));
            }
            None => {
                held.clear()?;
                self.isolated.then(|| Isolation::create(&order, &held.folder.join(&store.id))).transpose()?
            }
        };
        let repo = match &isolation {
            Some(isolation) => isolation.open(&origin.call)?,
            None => Repo::open(&origin.call, origin.location.clone())?,
        };
        let task = isolation.as_ref().and_then(|isolation| isolation.task.clone());
        repo.worktree().map_err(|error| error.hint("start the cell in a worktree, or use `ztac run --isolated`"))?;
        let remotes = CellRemotes::default().with([&repo], Vec::new()).within(self.parents_remotes());
        let remotes = remotes.with_home(self.task.then(|| origin.location.common_dir.clone()));
        let run_folder = RunFolder::make(held.folder.join(RUNNING))?;
        let (control, address) = control::listen(run_folder.path())?;
        held.store(&Record {
            name: name.clone(),
            origin: origin.location.clone(),
            isolation,
            command: self.recorded_command(),
            started: sys::now(),
            policy: Some(self.policy.source.clone()),
            hosts: self.hosts.clone(),
            profile: self.profile.map(|profile| profile.name.to_owned()),
            ancestors: self.ancestors(),
            remotes: remotes.digests(),
            forwarded: ports.forwarded.clone(),
            revealed: self.reveal.clone(),
            holds_keys: self.holds_keys(&self.policy),
            backend: self.backend,
            control: Some(address),
        })?;
        if let Some(parent) = &self.parent {
            held.authority.join(&Taint::of(&self.home, &parent.name))?;
        }
        let place = task.map_or(Ok(None), |task| self.place_task(&task, &repo, held, &policy))?;
        Ok(Registered { repo, place, remotes, run_folder, control, ports, relays })
    }

    /// Gives a task the files that are revealed to it, and its place, where the system can give it one.
    fn place_task(&self, task: &Task, repo: &Repo, held: &Held, policy: &Policy) -> Result<Option<Place>> {
        let origin = &self.origin;
        task::copy_revealed(origin.worktree()?, repo.worktree()?, &self.reveal, &policy.cell)?;
        if cfg!(target_os = "macos") {
            (self.tell)(
                "on macOS a task can't stand at your worktree's path, so whatever names that path, such as a virtual \
                 environment, fails in it; `setup` under [task] in the policy can make one anew",
            );
            return Ok(None);
        }
        for path in policy.cell.read.iter().chain(&policy.cell.write) {
            if real_path(&operators_path(path.as_ref())).starts_with(origin.location.top()) {
                (self.tell)(&format!(
                    "the policy's grant of '{path}' has no effect, since the task has its own files there"
                ));
            }
        }
        let withheld =
            if task.loans.is_empty() { Vec::new() } else { Lender::survey(&self.home, origin, policy)?.withheld };
        Place::new(repo, origin, held.folder.join(task::FOLDER), &task.loans, &withheld).map(Some)
    }

    fn recorded_command(&self) -> Vec<Bytes> {
        self.command.iter().map(|word| without_credentials(word).into()).collect()
    }

    fn live(&self, registered: Registered, started: Started, clearance: Option<Clearance<'_>>) -> Result<Ending> {
        let Registered { ref repo, place, remotes, run_folder, control, ports, relays } = registered;
        let Started { programs, firewall, mut host } = started;
        let workers = Workers::new()?;
        let layout = Layout::of(self, repo, programs, place)?;
        let mut recorder = layout.record()?;
        let folder = run_folder.path().to_owned();
        layout.furnish_plainly(&folder)?;
        let global = layout.furnish_settings(&folder)?;
        let (door, (repositories, programs)) = (Private::within(&folder).door, layout.as_seen());
        let listener = BrokerEndpoint::make(door.path(), &layout.inside(&folder), repositories, &programs)?;
        let (mut event, mut description) = (self.event(&layout.policy, &ports)?, layout.description(&folder, &ports)?);
        let (agent_home, furnished) = layout.furnish_for_agent(&folder, description.env)?;
        description.env = furnished.variables;
        furnished.notices.iter().for_each(|line| (self.tell)(line));
        let routes = furnished.routes.into_iter().map(Arc::new).collect();
        let gate = Arc::new(layout.gate(remotes, Some(global), &ports, workers, routes, mcp_server::run));
        let home = Private::within(&folder).home;
        gh::furnish(&gate.projects()?, home.path(), &layout.inside(&folder), &mut description.env)?;
        if description.has_hosts {
            description.make_room_for_downloads();
        }
        run_folder.complete(&mut description);
        if let Some(call) = &programs.call
            && description.extras.runsc.is_none()
            && warm::has_room(description.limits)
        {
            warm::furnish(door.path(), &programs, call)?;
            description.extras.warm = Some(Bytes::of_path(&programs.ztac));
        }
        let sandboxes = Sandboxes::new(&layout, gate.clone(), firewall.as_ref(), Some(&folder));
        let exec_listener = sandboxes.furnish(door.path(), &programs)?;
        host.describe(description)?;
        clearance.map_or(Ok(()), |wait| wait())?;
        outside_changes::record(&self.home, &repo.call, &repo.location, event.clone())?;

        let mut notices = Vec::new();
        let ended = Server::start(listener, gate.clone(), self.patience).and_then(|_serving| {
            let (ours, theirs) = UnixStream::pair()?;
            let scope = firewall.as_ref().map(Firewall::proxy_scope).unwrap_or_default();
            let mut proxy = Proxy::start(ours, gate.clone(), self.patience, relays, scope)?;
            let reporter = firewall.as_ref().map(|firewall| firewall.report_to(gate.clone())).transpose()?;
            let (orders, supervisors_orders) = UnixStream::pair()?;
            let service = Service {
                gate: gate.clone(),
                orders: Mutex::new(orders),
                call: repo.call.clone(),
                location: repo.location.clone(),
                parent: self.parent.as_ref().map(Running::of),
            };
            let _control = Control::start(control, service)?;
            recorder.first()?.iter().for_each(|line| (self.tell)(line));
            if let Some(seconds) = layout.policy.cell.limits().seconds {
                gate.halt.set_deadline(Instant::now() + Duration::from_secs(seconds.into()));
            }
            let ended = sandboxes.serve_during(&exec_listener, || {
                let ended = host.run([theirs, supervisors_orders]);
                // A cell that was ended gets no more time.
                if ended.as_ref().is_ok_and(|exit| exit.cause.is_none()) {
                    proxy.drain_relays();
                }
                gate.halt.raise();
                super::throwaway::abandon();
                ended
            });
            notices = proxy.finish();
            notices.extend(gate.close_servers().err().map(|why| format!("the cell's handles are not removed: {why}")));
            notices.extend(sandboxes.finish());
            notices.extend(reporter.and_then(|reporter| reporter.finish()));
            ended
        });

        notices.extend(layout.missing.notices(ended.as_ref().ok().map(|exit| exit.status)));
        notices.extend(layout.aftermath(&repo.location));
        match recorder.finish() {
            Ok(changed) => event.paths = changed,
            Err(why) => notices.push(format!("the cell's snapshots could not be finished: {why}")),
        }
        notices.extend(agent_home.keep());
        notices.splice(..0, ended.iter().filter_map(|exit| exit.cause.clone()));
        let outcome = ended.as_ref().map_or_else(ToString::to_string, |exit| format!("exit status {}", exit.status));
        let detail = std::iter::once(&outcome).chain(&notices).cloned().collect::<Vec<_>>().join("\n");
        let recorded =
            outside_changes::record(&self.home, &repo.call, &repo.location, event.ending(Outcome::CellEnded, detail));
        notices.extend(recorded.err().map(|why| format!("the cell's end is not on record: {why}")));
        Ok(Ending { status: ended?.status, notices, changed: event.paths.len() })
    }

    fn event(&self, policy: &Policy, ports: &Ports) -> Result<Event> {
        let kind = match (self.task, self.isolated) {
            (true, _) => "isolated, as a task, ",
            (false, true) => "isolated, ",
            (false, false) => "",
        };
        let parent = self.parent.iter().map(|parent| format!(", for the cell '{}'", parent.name));
        let profile = self.profile.map(|profile| format!(", with the profile {}", profile.name));
        let hosts = self.hosts.iter().map(|host| format!(", with the host {host}"));
        let revealed = self.reveal.iter().map(|path| format!(", revealing '{path}'"));
        let mut more: String = parent.chain(profile).chain(hosts).chain(ports.describe()).chain(revealed).collect();
        if self.holds_keys(policy) {
            more += ", holding its keys";
        }
        if policy.cell.backend(self.backend)? == Backend::Gvisor {
            more += ", under gVisor";
        }
        if policy.cell.needs_ebpf() {
            more += ", with the eBPF layer";
        }
        Ok(Event {
            command: self.recorded_command(),
            policy: Some(policy.digest),
            detail: Some(format!("{kind}under the policy '{}'{more}", policy.source)),
            ..Event::new(sys::random_id()?, &self.name, Mode::Enforced, Outcome::CellStarted)
        })
    }
}
