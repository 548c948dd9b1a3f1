//! The programs: their arguments and what they print.
#![forbid(unsafe_code)]

mod diff_job;
mod git;
mod in_process;
mod key_holder;
mod responses;
mod shell_job;
mod tools;
mod verify_job;
mod worker;
mod ztac;

use std::io::{self, BufWriter, Write};
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::time::Duration;

use crate::audit::Mode;
use crate::base::{Result, status};
use crate::broker::{Caller, check_cell_name};
use crate::policy::{Policy, Source};
use crate::sys::{Home, signals};

const DEFAULT_WAIT: Duration = Duration::from_secs(90);

/// Runs `ztac-git` with this process's arguments and environment.
pub fn git_main() -> ExitCode {
    finish(git::run)
}

/// Runs `ztac` with this process's arguments and environment.
pub fn ztac_main() -> ExitCode {
    // Nothing else of this program runs in the key holder.
    if std::env::args_os().skip(1).eq([crate::key_holder::SUBCOMMAND]) {
        return if key_holder::run().is_ok() { ExitCode::SUCCESS } else { ExitCode::from(status::FATAL) };
    }
    finish(ztac::run)
}

/// Runs `ztac-call`, which only a cell does.
#[doc(hidden)]
pub fn call_main() -> u8 {
    crate::cell::warm::call().unwrap_or_else(|why| {
        notice(&format!("fatal: {why}\n"));
        status::FATAL
    })
}

fn finish(run: fn(&mut dyn Write) -> Result<u8>) -> ExitCode {
    crate::sys::memory::keep_freed();
    crate::tools::install();
    crate::tools::git::runners::install(crate::cell::RUNNERS);
    std::panic::set_hook(Box::new(|panic| {
        notice(&fatal!("internal error: {panic}").hint("this is a fault in ztac-git; please report it").report());
    }));
    let outcome = with_output(run);
    signals::wait_for_deferrals();
    ExitCode::from(report(outcome))
}

/// Runs a command with standard output buffered. A panic has said what it has to say.
fn with_output(run: impl FnOnce(&mut dyn Write) -> Result<u8>) -> Result<u8> {
    let outcome = std::panic::catch_unwind(AssertUnwindSafe(|| {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
        let outcome = run(&mut out);
        let flushed = out.flush();
        outcome.and_then(|status| Ok(flushed.map(|()| status)?))
    }));
    outcome.unwrap_or(Ok(status::FATAL))
}

/// The one place where an error becomes a message and an exit status.
fn report(outcome: Result<u8>) -> u8 {
    outcome.unwrap_or_else(|error| {
        notice(&error.report());
        error.status()
    })
}

/// Writes to standard error. If that is closed, there is nobody to tell.
fn notice(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// How long to wait for a person.
fn patience() -> Result<Duration> {
    let Some(setting) = std::env::var_os("ZTAC_WAIT").filter(|setting| !setting.is_empty()) else {
        return Ok(DEFAULT_WAIT);
    };
    let wait = setting.to_str().and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
    wait.ok_or_else(|| {
        fatal!("ZTAC_WAIT is '{}', which is not a number of seconds", setting.display()).hint("set it to 0 or more")
    })
}

/// The policy that `choice` names, or else the one that the operator's environment does.
fn operator_source(home: &Home, choice: Option<std::path::PathBuf>) -> Result<Source> {
    Source::choose(choice.or_else(|| std::env::var_os("ZTAC_POLICY").map(Into::into)), home.path())
}

fn operator_policy(home: &Home, choice: Option<std::path::PathBuf>) -> Result<Policy> {
    Policy::load(&operator_source(home, choice)?)
}

/// What the records call a caller that no cell confines.
fn advisory_name() -> Result<String> {
    let cell = std::env::var_os("ZTAC_CELL").filter(|name| !name.is_empty());
    let cell = cell.map_or("default".into(), |name| name.to_string_lossy().into_owned());
    check_cell_name(&cell).map(|()| cell)
}

/// A caller that no cell confines. Its broker is this process.
fn advisory() -> Result<Caller> {
    let home = Home::locate()?;
    Ok(Caller { cell: advisory_name()?, mode: Mode::Advisory, policy: operator_policy(&home, None)?, home })
}
