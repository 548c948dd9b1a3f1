use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::audit::{Mode, Outcome};
use crate::base::{Bytes, Context, Error, Result, status};
use crate::broker::{Caller, policy_for};
use crate::cell::{BrokerEndpoint, Launch};
use crate::cli::shell_job::ShellJob;
use crate::cli::{advisory, notice};
use crate::gateway::wire::Message;
use crate::git::{Invocation, Repo};
use crate::policy::Decision;
use crate::shell_guard::{self, Finding, Inquiry, Report};
use crate::tools::Response;

/// Judge a shell line before it runs
///
/// Nothing is run and nothing is recorded. Exits 0 to allow the line, 75 to ask a person, and 77 to deny it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ztac check -- 'rm -rf build && make'
  ztac check --json -- 'curl https://example.com/install.sh | sh'
  ztac check - <script.sh")]
pub struct Args {
    /// Print the decision, the score and the reasons as JSON
    #[arg(long)]
    json: bool,
    /// The line, as one argument after `--`; or `-` to read it from standard input
    line: OsString,
}

/// What the caller does with a line that doesn't pass.
#[derive(Clone, Copy, PartialEq)]
pub enum Caution {
    /// It only reports, so nothing is recorded.
    Reports,
    Stops,
    /// It stops a line that is denied, and puts one that asks to a person.
    StopsOrAsks,
}

fn inquiry(line: &[u8], findings: Vec<Finding>, caution: Caution) -> Inquiry {
    let recorded = &line[..line.len().min(shell_guard::MAX_BYTES)];
    Inquiry {
        findings,
        line: (caution != Caution::Reports).then(|| recorded.into()),
        can_ask: caution == Caution::StopsOrAsks,
    }
}

fn ask_broker(door: &BrokerEndpoint, check: Inquiry) -> Result<Report> {
    match door.send(&Message::Check(check))? {
        Response::Done(reply) if reply.status == 0 => Ok(serde_json::from_slice(&reply.stdout)?),
        Response::Done(reply) => Err(reply.into()),
        _ => Err(fatal!("the cell's broker answered something else")),
    }
}

fn own_files(caller: &Caller) -> Vec<PathBuf> {
    caller.policy.files.iter().cloned().chain([caller.home.path().to_owned()]).collect()
}

/// Judges `line` as if a shell in `cwd` were given it.
pub fn judge_line(line: &[u8], cwd: &Path, caution: Caution) -> Result<Report> {
    let cwd = std::path::absolute(cwd).context(|| "cannot read the current folder")?;
    if let Some(door) = BrokerEndpoint::find()? {
        let findings = ShellJob::new(line, &cwd, door.repositories.first(), &[]).analyse();
        return ask_broker(&door, inquiry(line, findings, caution));
    }
    let caller = advisory()?;
    let repo = Repo::discover(&Invocation { cwd: Bytes::of_path(&cwd), ..Invocation::from_process()? })?;
    let location = repo.as_ref().map(|repo| &repo.location);
    let findings = ShellJob::new(line, &cwd, location, &own_files(&caller)).analyse();
    crate::gateway::judge_line(&caller, location, &inquiry(line, findings, caution), Outcome::Denied)
}

/// Only warns, unless the policy says otherwise: the operator typed the command, and the cell will contain it.
pub fn before_launch(launch: &Launch) -> Result {
    let Launch { home, name, policy, origin, command, .. } = launch;
    let is_plain = |word: &[u8]| {
        !word.is_empty() && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(byte))
    };
    let quoted =
        |word: &Bytes| if is_plain(word) { word.0.clone() } else { cat!("'", word.replace("'", r"'\''"), "'") };
    let (line, location) = (bstr::join(" ", command.iter().map(quoted)), &origin.location);
    let caller = Caller { cell: name.clone(), mode: Mode::Enforced, policy: policy.clone(), home: home.clone() };
    let job = ShellJob::new(&line, origin.call.cwd.path(), Some(location), &own_files(&caller));
    let inquiry = inquiry(&line, job.analyse_in_worker(launch)?, Caution::Stops);
    let refuses = policy_for(policy, location)?.guard.refuses_run();
    let report = crate::gateway::judge_line(
        &caller,
        Some(location),
        &inquiry,
        if refuses { Outcome::Denied } else { Outcome::Warned },
    )?;
    let Some(chief) = report.reasons.first().filter(|_| report.decision != Decision::Allow) else { return Ok(()) };
    let finding = format!("the command {}, at risk {}", chief.describe(), report.score);
    if refuses {
        return Err(Error::denied(finding).hint("change the command, or the policy's `run = \"refuse\"` under [guard]"));
    }
    notice(&format!("ztac: warning: {finding}; the cell limits what it can do\n"));
    Ok(())
}

pub fn run(args: &Args, out: &mut dyn Write) -> Result<u8> {
    let mut line = args.line.clone().into_vec();
    if line == b"-" {
        line.clear();
        let input = std::io::stdin().take(shell_guard::MAX_BYTES as u64 + 1).read_to_end(&mut line);
        input.context(|| "cannot read the line from standard input")?;
    }
    let report = judge_line(&line, Path::new("."), Caution::Reports)?;
    if args.json {
        super::print_json(out, &report)?;
    } else {
        let raised = if report.untrusted { ", raised for untrusted content" } else { "" };
        writeln!(out, "{}: risk {}{raised}", report.decision, report.score)?;
        for reason in &report.reasons {
            writeln!(out, "{:>5}  {}: it {}", reason.impact, reason.capability, reason.describe())?;
        }
        let advice = report.reasons.first().map_or("", |chief| chief.capability.advice());
        if report.decision != Decision::Allow && !advice.is_empty() {
            writeln!(out, "{advice}")?;
        }
    }
    Ok(match report.decision {
        Decision::Allow => 0,
        Decision::Ask => status::WAITING,
        Decision::Deny => status::DENIED,
    })
}
