//! `ztac audit`: the log for people to read, and the evidence for others to check.

mod commit;
mod export;
mod filter;
mod keys;
mod log;
mod phrases;
mod show;
mod story;
mod summary;
mod timeline;
mod verify;

use std::io::Write;

use super::print_json;
use crate::audit::{Evidence, Keyring, Log};
use crate::base::Result;
use crate::base::bytes::of_path;
use crate::broker::Workspace;
use crate::cli::notice;
use crate::git::{Invocation, Repo};
use crate::sys::Home;

/// Read or check this repository's audit log
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  ztac audit summary --since 7d     what each cell did this week
  ztac audit timeline fixer         one cell's work, step by step
  ztac audit commit HEAD~2          which cell made it, and who approved it
  ztac audit verify                 whether the log is whole")]
pub enum Command {
    Log(log::Args),
    Timeline(timeline::Args),
    Summary(summary::Args),
    Show(show::Args),
    Commit(commit::Args),
    Verify(verify::Args),
    Export(export::Args),
    /// Print the signed checkpoint, to keep where this machine cannot change it
    #[command(after_help = "Examples:
  ztac audit checkpoint | ssh vault 'cat >kept.json'
  ssh vault cat kept.json | ztac audit verify --checkpoint /dev/stdin")]
    Checkpoint,
    Key(keys::Args),
    Rotate(keys::RotateArgs),
    /// Print the log's file name
    #[command(after_help = "Examples:\n  tail -f \"$(ztac audit path)\"")]
    Path,
}

pub fn run(command: &Command, out: &mut dyn Write) -> Result<u8> {
    match command {
        Command::Log(args) => log::run(args, out),
        Command::Timeline(args) => timeline::run(args, out),
        Command::Summary(args) => summary::run(args, out),
        Command::Show(args) => show::run(args, out),
        Command::Commit(args) => commit::run(args, out),
        Command::Verify(args) => verify::run(args, out),
        Command::Export(args) => export::run(args, out),
        Command::Checkpoint => Ok(out.write_all(&evidence()?.ok_or_else(no_log)?.checkpoint()?)?),
        Command::Key(args) => keys::run(args, out),
        Command::Rotate(args) => keys::rotate(args, out),
        Command::Path => Ok(put!(out, of_path(&place()?.1.log().path()), "\n")?),
    }
    .map(|()| 0)
}

/// Outside any repository, the log is that of what the shell guard stopped there, if it has one.
fn place() -> Result<(Repo, Workspace)> {
    let (home, repo) = (Home::locate()?, Repo::here_or_nowhere(&Invocation::from_process()?)?);
    let outside = Workspace::of_no_repository(&home);
    if !repo.exists() && outside.log().exists() {
        notice("ztac: there is no repository here, so this is the log of commands that were in none\n");
        return Ok((repo, outside));
    }
    let repo = if repo.exists() { repo } else { super::here()? };
    let workspace = Workspace::of(&home, &repo.location);
    Ok((repo, workspace))
}

/// This repository and its log, brought up to date. A damaged log can still be read.
fn readable() -> Result<(Repo, Log)> {
    let (repo, workspace) = place()?;
    if repo.exists() {
        workspace.catch_up(&repo.call, &repo.location).unwrap_or_else(|error| notice(&error.report()));
    }
    Ok((repo, workspace.log()))
}

/// The lock is let go before the log is read, so that a long check holds up no cell.
fn evidence() -> Result<Option<Evidence>> {
    let workspace = place()?.1;
    if !workspace.log().exists() {
        return Ok(None);
    }
    workspace.recover().unwrap_or_else(|error| notice(&error.report()));
    let _lock = workspace.lock()?;
    workspace.log().evidence(&Keyring::of(&workspace.home)).map(Some)
}

fn no_log() -> crate::base::Error {
    failed!("this repository has no audit log").hint("its first change through ztac-git starts one")
}
