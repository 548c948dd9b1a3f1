//! The process that starts a cell's command, holds the cell to its limits, and ends all of it.
//!
//! It has one thread, takes its description and then signals and orders from the host, and sends back reports. What needs no
//! description it does first, while the host is still drawing that up.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::stdio;
use serde::{Deserialize, Serialize};

use super::backend::{Sandbox, SandboxBuilder, Standby};
use super::description::{Assignment, Description};
use super::firewall::Firewall;
use super::processes::{
    Exit, KILLED, Report, SIGNALLED, TERMINATED, TICK, TIMED_OUT, cannot_start, check_streams, folder_in_cell, streams,
};
use super::protected::check_config;
use super::proxy_port::ProxyPort;
use super::shells::{ShellOrder, Shells};
use super::warm::WarmListener;
use crate::base::{Bytes, Context, Result, status, text};
use crate::gateway::wire;
use crate::policy::Limits;
use crate::sys::process::{OneThread, take_handed, wait_for};
use crate::sys::signals::{self, Signals};
use crate::sys::{Folder, Meta, handover, split_path};

/// The hidden command of `ztac` that runs [`supervise`].
pub const SUBCOMMAND: &str = "cell-supervisor";

/// In a debug build, this variable leaves a cell in the host's network, so that a test can try the eBPF layer alone.
const HOST_NETWORK: &str = "ZTAC_TEST_HOST_NETWORK";

/// How long a command that is told to stop may take to exit.
const GRACE: Duration = Duration::from_secs(5);

/// What the operator has asked for.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Stop,
    Shell(ShellOrder),
}

/// A config file, by a handle on its folder so that the cell can't put another in its way.
struct Watched {
    path: Bytes,
    folder: Folder,
    seen: Option<Meta>,
}

struct Supervisor<'a> {
    channel: &'a UnixStream,
    thread: &'a OneThread,
    description: Description,
    shells: Shells,
    enclosure: Sandbox,
    outlet: Option<ProxyPort>,
    orders: Option<UnixStream>,
    warm: Option<WarmListener>,
    configs: Vec<Watched>,
    command: Pid,
    started: Instant,
    told_to_stop: Option<Instant>,
}

/// A cell in which nothing runs yet.
struct Built {
    enclosure: Sandbox,
    thread: OneThread,
    warm: Option<WarmListener>,
    standby: Option<Standby>,
}

impl Built {
    fn by(site: SandboxBuilder, thread: OneThread, description: &Description) -> Result<Self> {
        let warm = WarmListener::listen(description)?;
        let enclosure = site.build(description)?;
        let standby =
            if description.extras.single_use.is_some() { enclosure.stand_by(&thread, description)? } else { None };
        Ok(Self { enclosure, thread, warm, standby })
    }
}

/// What comes with an assignment.
struct Given {
    streams: [OwnedFd; 3],
    file: Option<OwnedFd>,
}

/// What the host hands over once the command may start.
struct Handed {
    given: Option<Given>,
    /// These lead to the proxy and to the operator's control.
    side: Option<UnixStream>,
    orders: Option<UnixStream>,
}

fn shares_network() -> bool {
    cfg!(debug_assertions) && std::env::var_os(HOST_NETWORK).is_some()
}

/// The command that starts a supervisor, but for its streams and its channel.
pub fn command(ztac: &Path, firewall: Option<&Firewall>) -> Result<Command> {
    let mut command = Command::new(ztac);
    command.arg(SUBCOMMAND).env_clear();
    if shares_network() {
        command.env(HOST_NETWORK, "1");
    }
    if let Some(firewall) = firewall {
        firewall.enrol(&mut command)?;
    }
    Ok(command)
}

pub fn supervise(channel: i32) -> Result<u8> {
    let channel = UnixStream::from(take_handed(channel).context(|| "only `ztac run` starts this command")?);
    let Some(site) = prepare().transpose() else { return Ok(0) };
    // A host that has given up says why itself.
    let Ok(mut description) = wire::receive::<Description>(&channel) else { return Ok(0) };
    let built = site.and_then(|(site, thread)| Built::by(site, thread, &description));
    // These come once the cell's start is on record.
    let Ok(handed) = receive_handed(&channel, &mut description) else { return Ok(0) };
    let report = match built.and_then(|built| run(description, built, &channel, handed)) {
        Ok(exit) => Report::Exited(exit),
        Err(error) => Report::of_failure(&error),
    };
    // A host that has gone needs no report.
    let _ = wire::send(&channel, &report);
    Ok(0)
}

fn receive_handed(channel: &UnixStream, description: &mut Description) -> Result<Handed> {
    let receive = || handover::receive(channel);
    let mut given = None;
    if description.extras.single_use.is_some() {
        let Assignment { command, cwd, env, limits, own_hosts, hands_file } = wire::receive(channel)?;
        description.command = command;
        description.cwd = cwd;
        description.env = env;
        description.limits = limits;
        description.own_hosts = own_hosts;
        let streams = [receive()?, receive()?, receive()?];
        given = Some(Given { streams, file: hands_file.then(receive).transpose()? });
    }
    let has_proxy = description.own_hosts.is_some();
    let side = has_proxy.then(receive).transpose()?.map(UnixStream::from);
    let orders = (has_proxy && given.is_none()).then(receive).transpose()?.map(UnixStream::from);
    Ok(Handed { given, side, orders })
}

/// Makes `given` this process's standard streams, which the command inherits.
fn adopt_streams(given: [OwnedFd; 3], enclosure: &mut Sandbox) -> Result {
    check_streams(given.each_ref().map(AsFd::as_fd))?;
    let [input, output, errors] = given;
    stdio::dup2_stdin(input)?;
    stdio::dup2_stdout(output)?;
    stdio::dup2_stderr(errors)?;
    enclosure.admit_streams();
    Ok(())
}

/// `None` in a process that only waited for the real supervisor.
fn prepare() -> Result<Option<(SandboxBuilder, OneThread)>> {
    check_streams(streams())?;
    process::setsid()?;
    let thread = OneThread::check()?;
    Ok(SandboxBuilder::enter(&thread, shares_network())?.map(|site| (site, thread)))
}

fn run(mut description: Description, built: Built, channel: &UnixStream, handed: Handed) -> Result<Exit> {
    let Built { mut enclosure, ref thread, warm, mut standby } = built;
    let Handed { given, side, orders } = handed;
    let mut handed_file = None;
    if let Some(Given { streams, file }) = given {
        adopt_streams(streams, &mut enclosure)?;
        handed_file = file;
    }
    let outlet =
        side.zip(description.own_hosts.clone()).map(|(side, own)| ProxyPort::open(side, &own, &mut description));
    let outlet = outlet.transpose()?;
    let watch = |path: &Bytes| {
        Some(Watched { path: path.clone(), folder: Folder::open(path.path().parent()?).ok()?, seen: None })
    };
    let configs = description.configs.iter().filter_map(watch).collect();
    let terminal = streams().into_iter().find(IsTerminal::is_terminal);
    terminal.map_or(Ok(()), process::ioctl_tiocsctty)?;
    // Only a process that is forked from now on has that terminal.
    if let Some(standby) = standby.take_if(|_| terminal.is_some()) {
        standby.dismiss();
    }
    // A hang-up must not end the supervisor before it has ended the cell.
    let signals = Signals::catch(&[Signal::CHILD, Signal::HUP])?;
    // The cell may have waited long since it was built, and the host may have replaced a hidden file meanwhile.
    enclosure.maintain()?;
    let command = start(&description, &enclosure, thread, standby, terminal, handed_file)?;
    let supervisor = Supervisor {
        channel,
        thread,
        description,
        shells: Shells::default(),
        enclosure,
        outlet,
        orders,
        warm,
        configs,
        command,
        started: Instant::now(),
        told_to_stop: None,
    };
    supervisor.watch(&signals)
}

fn start(
    description: &Description,
    enclosure: &Sandbox,
    thread: &OneThread,
    standby: Option<Standby>,
    terminal: Option<BorrowedFd<'static>>,
    file: Option<OwnedFd>,
) -> Result<Pid> {
    // A cell has chosen this one.
    let folder = description.extras.single_use.as_ref().map(|_| {
        folder_in_cell(enclosure.root(), &description.cwd).ok_or_else(|| {
            fatal!("the sandbox has no folder '{}' to start in", description.cwd)
                .hint("run the command from the worktree, or with --no-worktree")
        })
    });
    let folder = folder.transpose()?;
    let started = if let Some((standby, folder)) = standby.zip(folder.as_ref()) {
        standby.start(&description.assignment(file.is_some()), folder, file)
    } else {
        let (mut command, confine) = enclosure.command(description)?;
        command.args(file.iter().map(|file| file.as_raw_fd().to_string())).process_group(0);
        let child = thread.spawn(command, move || {
            if let Some(terminal) = terminal {
                signals::ignoring(Signal::TTOU, || Ok(rustix::termios::tcsetpgrp(terminal, process::getpid())?))?;
            }
            folder.iter().try_for_each(process::fchdir)?;
            file.iter().try_for_each(|file| fcntl_setfd(file, FdFlags::empty()))?;
            confine()
        });
        child.map(|child| Pid::from_child(&child))
    };
    started.map_err(|why| {
        let error = cannot_start(&description.command, &why);
        if why.kind() == io::ErrorKind::PermissionDenied && description.extras.programs.is_some() {
            return error.hint("it, and a script's interpreter, must be among `programs` in the policy's [cell] table");
        }
        error
    })
}

impl Supervisor<'_> {
    fn watch(mut self, signals: &Signals) -> Result<Exit> {
        let mut inspected = self.started;
        loop {
            let (outlet, orders) =
                (self.outlet.as_ref().and_then(ProxyPort::as_fd), self.orders.as_ref().map(AsFd::as_fd));
            let warm = self.warm.as_ref().map(AsFd::as_fd);
            let wanted = [Some(signals.as_fd()), Some(self.channel.as_fd()), outlet, orders, warm];
            let [_, told, called, ordered, woken] = wait_for(wanted.map(|fd| Some((fd?, PollFlags::IN))), TICK)?;
            if let Some(warm) = self.warm.take_if(|_| woken) {
                // If this fails its socket closes, and each caller runs its command by itself.
                let _ = warm.start(&mut self.description, &self.enclosure, self.thread);
            }
            self.outlet.take_if(|outlet| called && outlet.lend_socket().is_err());
            if ordered && self.obey().is_err() {
                self.orders = None;
            }
            self.shells.listen();
            signals.take();
            let status = self.reap()?;
            // Whatever the command exits with, it was cut short, and no script may take that for success.
            if self.told_to_stop.is_some_and(|since| status.is_some() || since.elapsed() >= GRACE) {
                return Ok(Exit {
                    status: TERMINATED,
                    cause: Some("the cell was ended: `ztac stop` asked for that".into()),
                });
            }
            if let Some(status) = status {
                return Ok(Exit { status, cause: None });
            }
            // This fails once the host has gone, however it went.
            if let Some(signal) =
                told.then(|| wire::receive(self.channel)).transpose()?.and_then(Signal::from_named_raw)
            {
                let _ = process::kill_process_group(self.command, signal);
            }
            if inspected.elapsed() >= TICK {
                if let Some((status, cause)) = self.inspect() {
                    return Ok(Exit { status, cause: Some(format!("the cell was ended: {cause}")) });
                }
                inspected = Instant::now();
            }
        }
    }

    fn obey(&mut self) -> Result {
        let Some(orders) = &self.orders else { return Ok(()) };
        match wire::receive(orders)? {
            Order::Shell(order) => {
                self.shells.open(orders, order, &mut self.description, &mut self.enclosure, self.thread)
            }
            Order::Stop => {
                self.told_to_stop.get_or_insert_with(Instant::now);
                for signal in [Signal::TERM, Signal::CONT] {
                    let _ = process::kill_process_group(self.command, signal);
                }
                Ok(())
            }
        }
    }

    /// Gives the command's exit status, once it has one.
    fn reap(&mut self) -> Result<Option<u8>> {
        while let Some((child, change)) = process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED)? {
            match change.exit_status().or(change.terminating_signal().map(|signal| i32::from(SIGNALLED) + signal)) {
                Some(status) if child != self.command => self.shells.note_exit(child, status as u8),
                None if child != self.command => {}
                Some(status) => return Ok(Some(status as u8)),
                None => wire::send(self.channel, &Report::Stopped)?,
            }
        }
        Ok(None)
    }

    /// Says why the cell must end, if it must.
    fn inspect(&mut self) -> Option<(u8, String)> {
        let kept = self.enclosure.maintain().and_then(|()| self.configs.iter_mut().try_for_each(Watched::check));
        if let Err(why) = kept {
            return Some((status::DENIED, why.to_string()));
        }
        let Limits { processes, memory_bytes, seconds, .. } = self.description.limits;
        if let Some(seconds) = seconds.filter(|seconds| self.started.elapsed().as_secs() >= u64::from(*seconds)) {
            return Some((TIMED_OUT, format!("it reached its limit of {}", text::count(seconds as usize, "second"))));
        }
        let census = self.enclosure.census(memory_bytes.is_some());
        if let Some(bytes) = memory_bytes.filter(|bytes| census.memory_bytes > *bytes) {
            return Some((KILLED, format!("it went over its limit of {} MiB of memory", bytes >> 20)));
        }
        (census.processes > processes as usize)
            .then(|| (KILLED, format!("it went over its limit of {processes} processes")))
    }
}

impl Watched {
    fn check(&mut self) -> Result {
        let name = split_path(&self.path).1;
        let now = self.folder.meta(name)?;
        if std::mem::replace(&mut self.seen, now) == now {
            return Ok(());
        }
        // An editor may be halfway through writing it, and a later look will find the rest.
        let text = self.folder.read(name)?.filter(|text| crate::git::config::parse(text, self.path.path()).is_ok());
        text.map_or(Ok(()), |text| check_config(&text, self.path.path()))
    }
}
