//! The operator's side: cells, the state folder and the policy.

use std::path::Path;

use super::{Args, Report, Status, state};
use crate::base::text::count;
use crate::broker::{RepoStore, policy_for};
use crate::cell::{find_program, probe};
use crate::cli::operator_policy;
use crate::git::Repo;
use crate::policy::{Policy, TokenSource, operators_path};
use crate::sys::Home;
use crate::tools::credentials;
use crate::tools::logins::LoginCheck;

const ENFORCED: &str = if cfg!(target_os = "linux") {
    "a trial cell held, with its own namespaces and root, no network, Landlock and seccomp"
} else {
    "a trial cell held, under Seatbelt"
};

/// Gives the policy, if it can be read.
pub fn examine(report: &mut Report, args: &Args, repo: Option<&Repo>) -> Option<Policy> {
    let system = rustix::system::uname();
    let [name, release] = [system.sysname(), system.release()].map(|part| part.to_string_lossy());
    report.ok("machine", format!("ztac {} on {name} {release}", env!("CARGO_PKG_VERSION")));
    let has_cells = report.attempt("cells", probe::try_cell()).inspect(|()| report.ok("cells", ENFORCED)).is_some();
    mode(report);
    let home = report.attempt("state", Home::locate())?;
    state_folder(report, &home, repo, args.repair);
    let policy = operator_policy(&home, args.policy.clone())
        .and_then(|policy| repo.map_or(Ok(policy.clone()), |repo| policy_for(&policy, &repo.location)));
    let policy = report.attempt("policy", policy)?;
    let (rules, checks) = (count(policy.rule_count(), "rule"), count(policy.checks.len(), "check"));
    report.ok("policy", format!("'{}', with {rules} and {checks}", policy.source));
    if let Some(ceiling) = &policy.ceiling {
        report.ok("policy", format!("within the system's ceiling '{}'", ceiling.source()));
    }
    for line in policy.overruled() {
        report.note("policy", line, "take it out of your policy, or ask the administrator");
    }
    if !has_cells && !policy.checks.is_empty() {
        let detail = "with no cell to run the checks in, every command that calls for one is denied";
        report.problem("checks", detail, "make cells work, or take the [[check]] tables out of the policy");
    }
    if let Some(key) = policy.cell.without_effect() {
        report.note("policy", key, "take the key out, unless this policy also serves macOS");
    }
    if let Some(repo) = repo.filter(|repo| has_cells && repo.worktree().is_ok()) {
        worktree(report, repo, &home, &policy);
    }
    secrets(report, &policy);
    Some(policy)
}

/// What a cell in this worktree would meet.
fn worktree(report: &mut Report, repo: &Repo, home: &Home, policy: &Policy) {
    match probe::scratch_beside(repo) {
        Ok(scratch) => {
            if report.attempt("worktree", probe::try_file_system(scratch.path())).is_some() {
                report.ok("worktree", "a trial cell could work on its file system, and was kept to its rights there");
            }
        }
        Err(why) => report.note("worktree", format!("its file system was not tried: {why}"), "make it writable"),
    }
    let folders = report.attempt("cells", probe::unreadable_on_path(repo, home, &policy.cell));
    for folder in folders.unwrap_or_default() {
        let detail = format!("a cell can't read '{}', which is on PATH", folder.display());
        report.note("path", detail, "if cells need its programs, add it to `read` in the policy's [cell] table");
    }
}

fn state_folder(report: &mut Report, home: &Home, repo: Option<&Repo>, repairs: bool) {
    let here = repo.map(|repo| &repo.location);
    let placed = here.map_or(Ok(()), |here| RepoStore::check_placement(home, here));
    let writable = placed.and_then(|()| home.prepare()).and_then(|()| Ok(tempfile::tempfile_in(home.path())?));
    if report.attempt("state", writable).is_none() {
        return;
    }
    report.ok("state", format!("'{}' is private and writable", home.path().display()));
    let problems = report.count(Status::Problem);
    state::examine(report, home, here, repairs);
    if let Some(here) = here.filter(|_| report.count(Status::Problem) == problems) {
        report.attempt("state", RepoStore::of(home, here).prepare(here));
    }
}

fn mode(report: &mut Report) {
    let git = find_program(Path::new("/"), Path::new("git")).and_then(|git| git.canonicalize().ok());
    let detail = match git {
        Some(git) if git.ends_with("ztac-git") => "`git` is ztac-git, but an agent could go round it".into(),
        Some(git) => format!("`git` is '{}', which no policy governs", git.display()),
        None => "only what is run as `ztac-git` is governed".into(),
    };
    let fix = "start agents with `ztac run -- AGENT`, where the policy is enforced";
    report.note("mode", format!("advisory, since this is no cell: {detail}"), fix);
}

/// No credential command is run, since one may prompt or spend a token.
fn secrets(report: &mut Report, policy: &Policy) {
    if let Some(signer) = credentials::signer(policy) {
        report.attempt("signing", signer.check()).inspect(|_| report.ok("signing", "the policy's key signs"));
    }
    for credential in &policy.credentials {
        let host = &credential.host;
        match &credential.source {
            TokenSource::Command(program, _) => match find_program(Path::new("/"), &operators_path(program.as_ref())) {
                Some(_) => report.ok("credential", format!("'{program}' is there to give the token for {host}")),
                None => report.problem(
                    "credential",
                    format!("there is no program '{program}' to give the token for {host}"),
                    "install it, or correct that [[credential]] in the policy",
                ),
            },
            _ => {
                let login = report.attempt("credential", LoginCheck::ask(policy, host));
                login.inspect(|_| report.ok("credential", format!("the token for {host} can be read")));
            }
        }
    }
}
