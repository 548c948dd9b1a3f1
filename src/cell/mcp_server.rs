//! A cell for one of the policy's MCP servers: its own folders, hosts and variables, a proxy, and no broker's socket.
//!
//! It is laid out as an agent's cell is, so the same paths are hidden and protected, and then cut down.

use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rustix::event::PollFlags;

use super::backend::RunFolder;
use super::description::{Access, Description, PathAccess, Private};
use super::firewall::Firewall;
use super::layout::Layout;
use super::path_access::TOOLCHAIN_VARIABLES;
use super::ports::Ports;
use super::processes::{Exit, Report, TICK};
use super::registry::{self, Held};
use super::{BrokerEndpoint, Launch, Programs, find_program, supervisor};
use crate::audit::{Event, Mode, Outcome};
use crate::base::{Bytes, Context, Error, Result};
use crate::broker::{CELLS, RepoStore, Taint};
use crate::gateway::mcp::{ServerEnding, ServerOrder, ServerStreams};
use crate::gateway::{CellBroker, CellHosts, Proxy, Relays, wire};
use crate::git::invocation::without_credentials;
use crate::git::repo::{Location, real_path};
use crate::git::{Invocation, Repo};
use crate::policy::operators_path;
use crate::sys::process::{spawn_handing, wait_for};
use crate::sys::{self, Home, durable, handover};
use crate::tools::mcp::ServerFolders;
use crate::tools::remotes::CellRemotes;
use crate::worker::Workers;

/// The names of such cells start with this.
const PREFIX: &str = "mcp.";
/// In a server's command, this stands for the caller's worktree.
const WORKTREE: &str = "{worktree}";
const SCRIPTS: &str = "cjs dll jar js mjs php pl py rb sh ts";

pub fn run(order: &ServerOrder, streams: ServerStreams) -> Result<ServerEnding> {
    let home = &order.caller.home;
    remove_abandoned(home)?;
    let name = format!("{PREFIX}{}.{}", order.server.name, hex::encode(sys::random::<4>()?));
    let held = Held::take(home, &name)?;
    let ending = live(order, &held, name, streams);
    held.remove().and(ending)
}

/// Clears what the servers of a killed host have left. They have no record, unlike an agent's cell of such a name.
fn remove_abandoned(home: &Home) -> Result {
    for name in durable::list(&home.path().join(CELLS))? {
        if name.starts_with(PREFIX)
            && !registry::is_held(home, &name)
            && let Ok(held) = Held::take(home, &name)
            && matches!(held.record(), Ok(None))
        {
            held.remove()?;
        }
    }
    Ok(())
}

fn open(location: &Location) -> Result<Repo> {
    Repo::open(&Invocation { cwd: Bytes::of_path(location.top()), ..Invocation::from_process()? }, location.clone())
}

fn launch_of(order: &ServerOrder, name: String) -> Result<Launch> {
    let ServerOrder { caller, context, server, .. } = order;
    let mut policy = caller.policy.clone();
    policy.cell = server.cell_settings(&policy.cell);
    policy.network.allow.clear();
    policy.exec.routes.clear();
    let top = context.location.top().to_string_lossy();
    let word = |word: &String| match word.starts_with("~/") {
        true => Bytes::of_path(&operators_path(word.as_ref())),
        false => word.replace(WORKTREE, &top).into(),
    };
    Ok(Launch {
        home: caller.home.clone(),
        name,
        policy,
        origin: open(context.origin())?,
        isolated: *context.origin() != context.location,
        task: false,
        backend: None,
        profile: None,
        hold_keys: false,
        hosts: server.hosts.clone(),
        publish: Vec::new(),
        forward: Vec::new(),
        reveal: Vec::new(),
        parent: None,
        // Half, so that a connection which waits for a person is refused before the call runs out of time.
        patience: server.patience() / 2,
        command: server.command.iter().map(word).collect(),
        tell: |_| {},
    })
}

fn live(order: &ServerOrder, held: &Held, name: String, streams: ServerStreams) -> Result<ServerEnding> {
    let ServerOrder { caller, context, server, .. } = order;
    match &order.labels {
        Some(labels) => held.authority.add(labels, false)?,
        None => held.authority.join(&Taint::of(&caller.home, &caller.cell))?,
    }
    let (launch, repo) = (launch_of(order, name)?, open(&context.location)?);
    let layout = Layout::of(&launch, &repo, Programs::beside_this()?, None)?;
    let firewall = Firewall::start(&layout.policy.cell)?;
    let run_folder = RunFolder::make(held.folder.join("run"))?;
    let (folder, ports) = (run_folder.path(), Ports::default());
    layout.furnish_plainly(folder)?;
    let global = layout.furnish_settings(folder)?;
    let (seen, (_, programs)) = (layout.inside(folder), layout.as_seen());
    BrokerEndpoint::furnish(Private::within(folder).door.path(), &seen, Vec::new(), &programs)?;
    let mut gate = layout.gate(CellRemotes::default(), Some(global), &ports, Workers::new()?, Vec::new(), run);
    gate.hosts = CellHosts::only(server.hosts.clone());
    gate.ancestors = [std::slice::from_ref(&caller.cell), &caller.policy.ancestors].concat();

    let mut description = layout.description(folder, &ports)?;
    // Interpreters load code from the current folder, so that is not the worktree.
    description.cwd = seen.home;
    keep_callers_programs_out(order, &mut description)?;
    cut_down(order, &gate, &mut description);
    if description.has_hosts {
        description.make_room_for_downloads();
    }
    run_folder.complete(&mut description);

    let store = RepoStore::of(&caller.home, &context.location);
    let event = Event {
        command: launch.command.iter().map(|word| without_credentials(word).into()).collect(),
        policy: Some(order.policy),
        detail: Some(format!("the MCP server '{}', for the cell '{}'", server.name, caller.cell)),
        ..Event::new(sys::random_id()?, &launch.name, Mode::Enforced, Outcome::CellStarted)
    };
    store.open()?.record(event.clone())?;
    let gate = Arc::new(gate);
    let (ours, theirs) = UnixStream::pair()?;
    let scope = firewall.as_ref().map(Firewall::proxy_scope).unwrap_or_default();
    let proxy = Proxy::start(ours, gate.clone(), launch.patience, Relays::default(), scope)?;
    let reporter = firewall.as_ref().map(|firewall| firewall.report_to(gate.clone())).transpose()?;
    let ended = supervise(supervisor::command(&programs.ztac, firewall.as_ref())?, &description, theirs, streams);
    gate.halt.raise();
    let mut notices = proxy.finish();
    notices.extend(reporter.and_then(|reporter| reporter.finish()));
    // An agent's cell does this for its worktree when it ends.
    if caller.mode == Mode::Advisory && order.view.writable.iter().any(|place| place == context.location.top()) {
        notices.extend(layout.aftermath(&context.location));
    }
    let exit = ended.map(|exit| exit.map(|exit| exit.cause.unwrap_or_else(|| format!("exit status {}", exit.status))));
    let how = exit.clone().map_or_else(|why| why.to_string(), |exit| exit.unwrap_or("it was ended".into()));
    notices.insert(0, how);
    store.open()?.record(event.ending(Outcome::CellEnded, notices.join("\n")))?;
    let exit = exit.map_err(|error| match error.advice() {
        Some(_) => error.hint("check the server's `command`, and add its program's folder to `installed`"),
        None => error,
    })?;
    Ok(ServerEnding { exit, labels: held.authority.labels()?, untrusted: held.authority.has_untrusted() })
}

/// Tells a script among a command's arguments from a data file, such as a database.
fn is_code(file: &Path) -> bool {
    let is_script = file.extension().is_some_and(|own| SCRIPTS.split(' ').any(|known| own == known));
    is_script || file.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

/// A server has rights and keys that its caller lacks, so the caller must have no say in what it runs.
fn keep_callers_programs_out(order: &ServerOrder, description: &mut Description) -> Result {
    let ServerOrder { caller, context, server, .. } = order;
    let mut changeable = vec![context.location.top().to_owned(), context.origin().top().to_owned()];
    let named = caller.policy.cell.write.iter().chain(&caller.policy.roots.write);
    let named = named.chain(caller.policy.servers.values().flat_map(|server| &server.write));
    changeable.extend(named.map(|name| real_path(&operators_path(name.as_ref()))));
    let is_changeable = |path: &Path| {
        let real = real_path(path);
        changeable.iter().any(|root| path.starts_with(root) || real.starts_with(root))
    };
    let mut used: Vec<PathBuf> = description.command.iter().map(|word| word.path().to_owned()).collect();
    let program = used.first().and_then(|program| find_program(Path::new("/"), program));
    used.retain(|word| word.is_absolute() && is_code(word));
    used.extend(program);
    used.extend(server.installed.iter().map(|name| operators_path(name.as_ref())));
    if let Some(path) = used.iter().find(|path| is_changeable(path)) {
        return Err(Error::denied(format!("its caller could change '{}'", path.display()))
            .hint("install the server outside the worktree and the folders that cells can write"));
    }
    let is_toolchain = |name: &Bytes| TOOLCHAIN_VARIABLES.iter().any(|(known, _)| name.0 == *known);
    description.env.retain(|(name, value)| !is_toolchain(name) || !is_changeable(value.path()));
    for (_, value) in description.env.iter_mut().filter(|(name, _)| name.0 == "PATH") {
        let kept = std::env::split_paths(value.path()).filter(|folder| folder.is_absolute() && !is_changeable(folder));
        *value = bstr::join(":", kept.map(|folder| Bytes::of_path(&folder))).into();
    }
    Ok(())
}

/// Takes from an agent's description what the server isn't granted, and what the call's budget doesn't allow.
fn cut_down(order: &ServerOrder, gate: &CellBroker, description: &mut Description) {
    let ServerOrder { context, server, view, .. } = order;
    let top = context.location.top();
    description.overlays.clear();
    description.bounds.open.clear();
    for grant in &mut description.grants {
        let is_repository = grant.path.path() == top || gate.git_folders.contains(&grant.path);
        if is_repository && server.worktree.is_none() {
            grant.access = Access::Nothing;
        } else if grant.access == Access::Write && !view.writable.iter().any(|open| grant.path.path().starts_with(open))
        {
            grant.access = Access::Read;
        }
    }
    let access_to = |grants: &[PathAccess], path: &Path| {
        grants.iter().rfind(|grant| path.starts_with(grant.path.path())).map(|grant| grant.access)
    };
    for place in &view.writable {
        if access_to(&description.grants, place) == Some(Access::Read) {
            description.grants.push(PathAccess { path: Bytes::of_path(place), access: Access::Write });
            description.grants.sort_by(|one, other| one.path.path().cmp(other.path.path()));
        }
    }
    let writable = ServerFolders::of(server, top).writable;
    let is_movable = |above: &&Path| writable.iter().any(|root| above.starts_with(root) && above != root);
    for place in &view.hidden {
        description.bounds.hidden.push(Bytes::of_path(place));
        // Moving a folder above it would take the label off.
        description.bounds.pinned.extend(place.ancestors().skip(1).filter(is_movable).map(Bytes::of_path));
    }
    for places in [&mut description.bounds.hidden, &mut description.bounds.pinned] {
        places.sort_by(|one, other| one.path().cmp(other.path()));
        places.dedup();
    }
    description.bounds.hidden.dedup_by(|inner, outer| inner.path().starts_with(outer.path()));
}

/// Gives how the server ended, unless it was stopped. `side` leads to its proxy.
fn supervise(
    mut command: Command,
    description: &Description,
    side: UnixStream,
    streams: ServerStreams,
) -> Result<Option<Exit>> {
    let ServerStreams { input, output, errors, stop } = streams;
    let (channel, other_end) = UnixStream::pair()?;
    // Nobody gives this cell orders.
    let (_orders, supervisors_orders) = UnixStream::pair()?;
    // The caller reads to the end of the output, and then asks how the server ended. So that closes last.
    let _output = output.try_clone()?;
    command.stdin(input).stdout(output).stderr(errors);
    let mut supervisor = spawn_handing(command, other_end.into()).context(|| "cannot start the cell")?;
    let follow = || {
        wire::send(&channel, description)?;
        [&side, &supervisors_orders].into_iter().try_for_each(|line| handover::send(&channel, line))?;
        loop {
            let [reported, stopped] =
                wait_for([channel.as_fd(), stop.as_fd()].map(|fd| Some((fd, PollFlags::IN))), TICK)?;
            if reported && let Some(exit) = Report::receive(&channel)? {
                return Ok(Some(exit));
            }
            if stopped {
                return Ok(None);
            }
        }
    };
    let exit = follow();
    // The supervisor ends the cell when its channel closes.
    drop(channel);
    supervisor.wait()?;
    exit
}
