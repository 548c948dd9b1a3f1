//! The commands that a cell's warm process runs for `ztac-call`. None of them starts a program.

use std::ffi::OsString;
use std::io::Write;

use clap::{CommandFactory, FromArgMatches, Parser};

use super::{check, exec, hook};
use crate::base::Result;
use crate::cell::warm::{self, Outcome, Program};
use crate::cli::{git, report, with_output};

/// Those of `ztac`'s that an agent runs often.
#[derive(Parser)]
enum Command {
    Exec(exec::Args),
    Check(check::Args),
    Hook(hook::Args),
}

pub fn serve(listener: i32) -> Result<u8> {
    crate::git::index::remember_the_last();
    let mut commands = Command::command();
    warm::serve(listener, |words| run(words, &mut commands)).map(|()| 0)
}

fn run(words: &[OsString], commands: &mut clap::Command) -> Outcome {
    let mut unfinished = None;
    let ended = with_output(|out| {
        let outcome = match Program::called(words) {
            Program::Git => git::run_warm(words, out)?,
            Program::Ztac => run_ztac(commands, words, out)?,
        };
        if let Outcome::Done(status) = outcome {
            return Ok(status);
        }
        unfinished = Some(outcome);
        Ok(0)
    });
    let status = report(ended);
    unfinished.unwrap_or(Outcome::Done(status))
}

/// The real program deals with any other command, and with mistakes and help.
fn run_ztac(commands: &mut clap::Command, words: &[OsString], out: &mut dyn Write) -> Result<Outcome> {
    match commands.try_get_matches_from_mut(words).and_then(|matches| Command::from_arg_matches(&matches)) {
        Ok(Command::Exec(args)) => exec::run(args).map(Outcome::Done),
        Ok(Command::Check(args)) => check::run(&args, out).map(Outcome::Done),
        Ok(Command::Hook(args)) => hook::run(&args, out).map(Outcome::Done),
        Err(_) => Ok(Outcome::NotBegun),
    }
}
