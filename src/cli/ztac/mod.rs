//! `ztac`: the operator's commands, one to a file.

mod allow;
mod approve;
mod audit;
mod cells;
mod check;
mod completions;
mod demo;
mod deny;
mod diff;
mod discard;
mod doctor;
#[cfg(test)]
mod examples;
mod exec;
mod fetch;
mod file;
mod grants;
mod hook;
mod init;
mod keys;
mod land;
mod man;
mod mcp;
mod missing;
mod pending;
mod policy;
mod repositories;
mod review;
mod rollback;
mod run;
mod setup;
mod shell;
mod show;
mod snapshots;
mod state;
mod stop;
mod undo;
mod verify;
#[cfg(target_os = "linux")]
mod warm;

use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use clap::{CommandFactory, Parser, Subcommand};

use crate::base::text::time;
use crate::base::{Result, text};
use crate::broker::RepoStore;
use crate::cell::self_test::helper;
use crate::git::{Invocation, Repo};
use crate::sys::Home;

const EXAMPLES: &str = "Examples:
  ztac run -- my-agent    # start an agent in a cell
  ztac review             # in another terminal, answer its requests
  ztac undo               # reverse the last change
  ztac doctor             # see what works on this machine and in this repository";
const REFERENCE: &str = "Environment:
  ZTAC_HOME    the state folder, which holds keys, requests, undo data and audit logs
  ZTAC_POLICY  a preset or a file; by default policy.toml in the state folder, or else review
  ZTAC_CELL    the name that is recorded outside a cell
  ZTAC_WAIT    seconds that a command waits for approval; by default 90
  NO_COLOR     if it is not empty, nothing is coloured unless an option asks for it

Exit status:
  75  a request waits for approval
  77  denied, or stale";

/// Approve, audit and undo what AI coding agents do through ztac-git
#[derive(Parser)]
#[command(name = "ztac", version, after_help = EXAMPLES, after_long_help = format!("{EXAMPLES}\n\n{REFERENCE}"))]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Exec(exec::Args),
    Cells(cells::Args),
    Allow(allow::Args),
    Shell(shell::Args),
    Stop(stop::Args),
    Diff(diff::Args),
    Snapshots(snapshots::Args),
    Rollback(rollback::Args),
    Land(land::Args),
    Discard(discard::Args),
    Review(review::Args),
    Pending(pending::Args),
    Show(show::Args),
    Approve(approve::Args),
    Deny(deny::Args),
    Grants(grants::Args),
    Keys(keys::Args),
    Undo(undo::Args),
    State(state::Args),
    Repositories(repositories::Args),
    Audit(audit::Args),
    Verify(verify::Args),
    #[command(subcommand)]
    Policy(policy::Command),
    Check(check::Args),
    Hook(hook::Args),
    Setup(setup::Args),
    Mcp(mcp::Args),
    File(file::Args),
    Fetch(fetch::Args),
    Doctor(doctor::Args),
    Init(init::Args),
    Completions(completions::Args),
    Man(man::Args),
    Demo(demo::Args),
}

pub fn run(out: &mut dyn Write) -> Result<u8> {
    let words: Vec<_> = std::env::args_os().collect();
    if let Some(routed) = crate::cell::exec::route(&words)? {
        return exec::run_routed(routed, &words);
    }
    if let Some(outcome) = crate::cell::run_helper(words.get(1..).unwrap_or_default()) {
        return outcome;
    }
    // Not among the commands, since completions would offer even a hidden one.
    if let [command, channel] = &std::env::args_os().skip(1).collect::<Vec<_>>()[..]
        && command == crate::cell::SUBCOMMAND
        && let Some(channel) = channel.to_str().and_then(|number| number.parse().ok())
    {
        return crate::cell::supervise(channel);
    }
    #[cfg(target_os = "linux")]
    if let [_, command, listener] = &words[..]
        && command == crate::cell::warm::SUBCOMMAND
        && let Some(listener) = listener.to_str().and_then(|number| number.parse().ok())
    {
        return warm::serve(listener);
    }
    if std::env::args_os().skip(1).eq([crate::worker::SUBCOMMAND]) {
        return super::worker::run();
    }
    if let [command, words @ ..] = &std::env::args_os().skip(1).collect::<Vec<_>>()[..]
        && command == helper::SUBCOMMAND
    {
        return helper::help(words);
    }
    if let [command, name] = &std::env::args_os().skip(1).collect::<Vec<_>>()[..]
        && command == crate::cell::missing::SUBCOMMAND
    {
        missing::hint(name);
        return Ok(0);
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            // An error quotes the words that it is about.
            match std::env::args_os().all(|word| text::line(word.as_bytes()).as_bytes() == word.as_bytes()) {
                false if usage.use_stderr() => super::notice(&text::block(usage.render().to_string())),
                _ => usage.print()?,
            }
            return Ok(usage.exit_code() as u8);
        }
    };
    match cli.command {
        Command::Run(args) => run::run(args),
        Command::Exec(args) => exec::run(args),
        Command::Cells(args) => cells::run(&args, out),
        Command::Allow(args) => allow::run(&args, out),
        Command::Shell(args) => shell::run(&args),
        Command::Stop(args) => stop::run(&args, out),
        Command::Init(args) => init::run(&args, out),
        Command::Diff(args) => diff::run(&args, out),
        Command::Snapshots(args) => snapshots::run(&args, out),
        Command::Rollback(args) => rollback::run(&args, out),
        Command::Land(args) => land::run(&args, out),
        Command::Discard(args) => discard::run(&args, out),
        Command::Pending(args) => pending::run(&args, out),
        Command::Show(args) => show::run(&args, out),
        Command::Approve(args) => approve::run(&args, out),
        Command::Deny(args) => deny::run(&args, out),
        Command::Undo(args) => undo::run(&args, out),
        Command::Check(args) => check::run(&args, out),
        Command::Hook(args) => hook::run(&args, out),
        Command::Setup(args) => setup::run(&args, out),
        Command::Doctor(args) => doctor::run(&args, out),
        Command::Review(args) => review::run(&args, out),
        Command::Grants(args) => grants::run(&args, out),
        Command::Keys(args) => keys::run(&args, out),
        Command::Completions(args) => completions::run(&args, out),
        Command::Man(args) => man::run(&args, out),
        Command::File(args) => file::run(&args, out),
        Command::Fetch(args) => fetch::run(&args, out),
        Command::Mcp(args) => mcp::run(&args, out),
        Command::Demo(args) => demo::run(&args, out),
        Command::State(args) => state::run(&args, out),
        Command::Repositories(args) => repositories::run(&args, out),
        Command::Audit(args) => audit::run(&args, out),
        Command::Verify(args) => verify::run(&args, out),
        Command::Policy(command) => policy::run(command, out),
    }
}

/// Every command, with its options and help.
fn commands() -> clap::Command {
    Cli::command()
}

/// The repository that the operator is in.
fn here() -> Result<Repo> {
    Repo::discover(&Invocation::from_process()?)?
        .ok_or_else(|| Repo::missing().hint("run this command inside the repository"))
}

/// If the operator is in a repository that has moved, its state comes along now.
fn notice_move(home: &Home) {
    if let Ok(repo) = here()
        && let Err(error) = RepoStore::notice_move(home, &repo.location)
    {
        super::notice(&error.report());
    }
}

fn print_json(out: &mut dyn Write, value: &impl serde::Serialize) -> Result {
    Ok(writeln!(out, "{}", text::json(&serde_json::to_vec(value)?))?)
}
