//! The commands that a cell's warm process runs for `ztac-call`. None of them starts a program.

use std::ffi::OsString;

use super::{git, report, with_output, ztac};
use crate::base::Result;
use crate::cell::warm::{self, Outcome, Program};

pub fn serve(listener: i32) -> Result<u8> {
    crate::git::index::remember_the_last();
    let mut commands = ztac::warm_commands();
    warm::serve(listener, |words| run(words, &mut commands)).map(|()| 0)
}

fn run(words: &[OsString], commands: &mut clap::Command) -> Outcome {
    let mut unfinished = None;
    let ended = with_output(|out| {
        let outcome = match Program::called(words) {
            Program::Git => git::run_warm(words, out)?,
            Program::Ztac => ztac::run_warm(commands, words, out)?,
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
