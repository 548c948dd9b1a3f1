mod task;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::base::{Result, text};
use crate::broker::{check_cell_name, policy_for};
use crate::cell::{self, Ending, Launch, Profile};
use crate::cli::{notice, operator_policy, patience};
use crate::git::Repo;
use crate::git::repo::Location;
use crate::policy::{Backend, HostPattern, Policy, Published, Widening, parse_port};
use crate::sys::{self, Home, parallel};

/// Run a command in a cell, where the gateway is its only way to change the repository
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ztac run -- bash
  ztac run -- claude
  ztac run --task --name login -- claude
  ztac run --name fixer --isolated -- my-agent
  ztac run --allow-host example.com -- curl https://example.com/
  ztac run --publish 5173 --forward 6379 --reveal .env -- npm run dev")]
pub struct Args {
    /// The name in requests and records; by default the command's, with a random ending
    #[arg(long)]
    name: Option<String>,
    /// A preset or a file; by default the one in force
    #[arg(long)]
    policy: Option<PathBuf>,
    /// Work in a disposable copy of the repository, or resume the one of this name
    #[arg(long)]
    isolated: bool,
    /// Work unattended in an isolated copy that stands at this worktree's path and has its ignored files, or resume one
    #[arg(long)]
    task: bool,
    /// What enforces the cell: native or gvisor; by default the policy's, or else native
    #[arg(long, value_name = "NAME")]
    backend: Option<Backend>,
    /// Let the cell reach this host through its proxy; with no port, on 80 and 443
    #[arg(long = "allow-host", value_name = "HOST[:PORT]")]
    hosts: Vec<HostPattern>,
    /// Let programs outside reach this port of the cell's, on the host's loopback
    #[arg(long, value_name = "PORT[:HOST_PORT]")]
    publish: Vec<Published>,
    /// Let the cell reach this port of the host's loopback, on its own
    #[arg(long, value_name = "PORT", value_parser = parse_port)]
    forward: Vec<u16>,
    /// Show the cell this file, which would be hidden
    #[arg(long, value_name = "PATH")]
    reveal: Vec<PathBuf>,
    /// Give it an agent's hosts, key and state: claude, codex, gemini, aider or none; by default the command's name
    #[arg(long, value_name = "AGENT")]
    profile: Option<String>,
    /// Use the profile without its hosts
    #[arg(long)]
    no_profile_hosts: bool,
    /// Keep the agent's API keys outside the cell, and give it placeholders
    #[arg(long)]
    hold_keys: bool,
    /// Start it for this running cell, with no more than that one has
    #[arg(long = "for", value_name = "CELL")]
    parent: Option<String>,
    /// The command and its arguments, after `--`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn default_name(program: &Path) -> Result<String> {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let start: String = name.chars().filter(char::is_ascii_alphanumeric).take(16).collect();
    Ok(format!("{}-{}", if start.is_empty() { "cell" } else { &start }, hex::encode(sys::random::<3>()?)))
}

fn profile(args: &Args) -> Result<Option<&'static Profile>> {
    let profile = match args.profile.as_deref() {
        Some("none") => None,
        Some(name) => Some(Profile::named(name)?),
        None => Profile::of_program(Path::new(&args.command[0]))?,
    };
    if args.no_profile_hosts && profile.is_none() {
        return Err(fatal!("--no-profile-hosts needs a profile").hint("name the agent with --profile"));
    }
    Ok(profile)
}

pub(super) fn tell(line: &str) {
    notice(&format!("ztac: {}\n", text::line(line)));
}

/// The shell guard reads the command while the cell is built, unless that would leave something behind or be in vain.
fn guard_and_run(launch: &mut Launch) -> Result<Ending> {
    check_cell_name(&launch.name)?;
    if launch.isolated || policy_for(&launch.policy, &launch.origin.location)?.guard.refuses_run() {
        super::check::before_launch(launch)?;
        task::set_up(launch)?;
        return cell::run(launch, None);
    }
    std::thread::scope(|scope| {
        let guard = std::thread::Builder::new().spawn_scoped(scope, || super::check::before_launch(launch))?;
        cell::run(launch, Some(Box::new(|| parallel::joined(guard))))
    })
}

pub fn run(mut args: Args) -> Result<u8> {
    let profile = profile(&args)?;
    let home = Home::locate()?;
    let name = args.name.map_or_else(|| default_name(Path::new(&args.command[0])), Ok)?;
    let parent = args.parent.map(|name| cell::parent(&home, &name)).transpose()?;
    let inherited = parent.as_ref().and_then(|parent| parent.policy.as_ref()).filter(|_| args.policy.is_none());
    if args.task && inherited.is_none() {
        args.policy = task::policy(&home, args.policy)?;
    }
    let policy = inherited.map_or_else(|| operator_policy(&home, args.policy), Policy::load)?;
    let hold_keys = args.hold_keys || args.task;
    let holds_keys = cell::holds_keys(hold_keys, &policy, parent.as_ref());
    cell::agent_home::leave_tokens_to_key_holder(&policy, profile, holds_keys)?;
    let here = super::here()?;
    let origin = Repo::open(&here.call, Location { private_index: None, ..here.location })?;
    for host in profile.iter().filter(|_| !args.no_profile_hosts).flat_map(|profile| &profile.hosts) {
        match policy.check_ceiling(Widening::Host(host)) {
            Ok(()) => args.hosts.push(host.clone()),
            Err(refusal) => tell(&format!("{refusal}, which the agent's profile names")),
        }
    }
    let command = args.command.into_iter().map(|word| word.into_vec().into()).collect();
    let reveal = args.reveal.iter().map(|path| cell::path_to_reveal(&origin, path)).collect::<Result<_>>()?;
    let mut launch = Launch {
        home,
        name,
        policy,
        origin,
        isolated: args.isolated || args.task,
        task: args.task,
        backend: args.backend,
        profile,
        hold_keys,
        hosts: args.hosts,
        publish: args.publish,
        forward: args.forward,
        reveal,
        parent,
        patience: patience()?,
        command,
        tell,
    };
    cell::self_test::check_walls_once(&launch.home)?;
    let ending = guard_and_run(&mut launch)?;
    ending.notices.iter().for_each(|line| tell(line));
    if args.task {
        notice(&task::closing_message(&launch));
    } else if args.isolated {
        let name = &launch.name;
        notice(&format!("ztac: the cell '{name}' is kept: `ztac land {name}`, then `ztac discard {name}`\n"));
    }
    if !args.isolated && ending.changed > 0 && std::io::stderr().is_terminal() {
        let (name, changed) = (&launch.name, text::count(ending.changed, "file"));
        tell(&format!("{changed} changed: `ztac diff {name}` shows that, and `ztac rollback {name}` takes it back"));
    }
    Ok(ending.status)
}
