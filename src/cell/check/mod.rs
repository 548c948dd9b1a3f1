//! Runs one of the policy's checks on a planned tree, unless its result is known.

mod lend;
mod tree;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::folders::children;
use super::path_access::Grants;
use super::processes::TIMED_OUT;
use super::throwaway::Throwaway;
use crate::base::{Bytes, Context, Hasher, Result, secrets};
use crate::cell::folders::remove_tree;
use crate::git::worktrees;
use crate::policy::Limits;
use crate::policy::checks::{CheckResult, Status};
use crate::sys::{self, durable};
use crate::tools::git::runners::CheckJob;
use lend::Loan;

/// How long a result stands. A failure may be the machine's fault, so it lasts only long enough to reach
/// a caller whose shell gave up waiting.
const PASS_SECONDS: i64 = 24 * 60 * 60;
const FAILURE_SECONDS: i64 = 5 * 60;
/// Of a check that passed, only the end of the output is kept.
const PASSED_BYTES: usize = 2 << 10;

pub fn run(job: &CheckJob<'_>) -> Result<CheckResult> {
    let CheckJob { check, settings, .. } = job;
    let (worktree, state) = (job.place.top(), job.store.home.path().canonicalize()?);
    durable::make_folder(&job.store.path("checks"))?;
    let folder = job.store.path("checks").canonicalize()?;
    forget_old(&folder);

    let mut closed = Grants::new(worktree, &state, Vec::new(), settings)?.writable;
    closed.extend(worktrees::list(job.repo)?.iter().filter_map(|other| other.path.path().canonicalize().ok()));
    closed.retain(|place| place.is_dir());
    let own = folder.join(format!("cell-{}", hex::encode(sys::random::<4>()?)));
    let mut cell = Throwaway::new(own, worktree, &state, closed, &check.read)?;
    cell.env.extend(check.env.iter().map(|(name, value)| (name.as_str().into(), value.as_str().into())));
    let (loan, limits) = (Loan::find(job)?, Limits { seconds: Some(check.seconds()), ..settings.limits() });

    let mut key = Hasher::new("ztac-git check run 1");
    // Where the private folders have no fixed place, variables name this run's own.
    let env = serde_json::to_string(&cell.env)?.replace(&*cell.folder.path().to_string_lossy(), "");
    key.field(check.definition().0).field(job.tree.as_slice()).field(Bytes::of_path(worktree));
    key.field(loan.digest.0).field(env).field(serde_json::to_vec(&limits)?);
    let file = folder.join(format!("{}.json", key.finish()));
    // A second caller waits for the first one's result.
    let lock = File::create(file.with_extension("lock"))?;
    lock.lock().context(|| "cannot lock the check")?;
    if let Some(known) = durable::read_json(&file).ok().flatten().filter(still_stands) {
        return Ok(known);
    }

    cell.furnish()?;
    tree::check_out(job, &cell.tree()).context(|| "cannot check out the planned tree")?;
    loan.make(job, &mut cell)?;
    let started = Instant::now();
    let (exit, output) = cell.run(check.command.as_bytes(), limits)?;
    let status = match exit.status {
        0 => Status::Passed,
        TIMED_OUT if exit.cause.is_some() => Status::TimedOut,
        _ => Status::Failed,
    };
    let mut output = secrets::hide(&cat!(output, exit.cause.map(|cause| format!("\n{cause}\n")).unwrap_or_default()))?;
    if status == Status::Passed && output.len() > PASSED_BYTES {
        output = cat!("[its start is left out]\n", output[output.len() - PASSED_BYTES..]).into();
    }
    let result = CheckResult {
        name: check.name.clone(),
        definition: check.definition(),
        tree: job.tree.to_string(),
        status,
        exit: exit.status,
        ended: sys::now(),
        seconds: started.elapsed().as_secs(),
        lent: loan.folders.iter().cloned().map(Bytes).collect(),
        output: output.into(),
    };
    // What was lent may have changed under it, and then the result says nothing of either state.
    if Loan::find(job)?.digest == loan.digest {
        durable::write_json(&file, &result)?;
    }
    Ok(result)
}

fn still_stands(result: &CheckResult) -> bool {
    let lasts = if result.status == Status::Passed { PASS_SECONDS } else { FAILURE_SECONDS };
    (0..lasts).contains(&(sys::now() - result.ended))
}

/// Removes results that no longer stand, and what interrupted runs have left.
fn forget_old(folder: &Path) {
    let age = |path: &PathBuf| path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok();
    for old in children(folder).filter(|path| age(path) > Some(Duration::from_secs(PASS_SECONDS.unsigned_abs()))) {
        if fs::remove_file(&old).is_err() {
            let _ = remove_tree(&old);
        }
    }
}
