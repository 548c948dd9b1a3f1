//! `git bisect run`. The client runs the script, and reports its status with `git bisect resume`.

use bstr::{BString, ByteSlice};

use super::advance::{self, Stage};
use super::state::{self, Terms, Verdicts};
use crate::base::{Bytes, Error, Result};
use crate::git::objects::Kind;
use crate::git::plan::FollowUpCommand;
use crate::git::planner::Planner;
use crate::git::revision;

const UNTESTABLE: u8 = 125;
/// What a shell gives for a command that it can't start.
const NOT_STARTED: [u8; 2] = [126, 127];

/// `round` comes back with the status: `first`, `later`, or `STATUS:COMMIT` for a trial on a good commit.
fn schedule(planner: &mut Planner, script: &[u8], round: &str) -> Result {
    put!(planner.out, "running ", script, "\n")?;
    let words: Vec<Bytes> = vec!["bisect".into(), "resume".into(), round.into(), script.into()];
    planner.sequel = Some(FollowUpCommand {
        script: script.into(),
        folder: Bytes::of_path(planner.repo.location.top()),
        on_success: [words.clone(), vec!["0".into()]].concat(),
        on_failure: words,
    });
    Ok(())
}

pub fn start(planner: &mut Planner, words: &[BString]) -> Result {
    let verdicts = Verdicts::read(&planner.repo, &Terms::stored(&planner.repo)?.unwrap_or_default())?;
    if words.is_empty() {
        return Err(failed!("'git bisect run' failed: no command provided."));
    } else if verdicts.bad.is_none() || verdicts.good.is_empty() {
        return Err(failed!("You need to give me at least one good and one bad revision"));
    }
    schedule(planner, state::quote_words(words).trim_ascii_start(), "first")
}

pub fn resume(planner: &mut Planner, words: &[BString]) -> Result {
    let misused = || Error::usage("`git bisect resume` is a part of `git bisect run`");
    let number = |text: &[u8]| text.to_str().ok().and_then(|text| text.parse::<u8>().ok()).ok_or_else(misused);
    let [round, script, status] = words else { return Err(misused()) };
    let (mut status, terms) = (number(status)?, Terms::stored(&planner.repo)?.unwrap_or_default());
    if let Some((earlier, commit)) = round.split_once_str(":") {
        advance::visit(planner, revision::require(&planner.repo, commit, Kind::Commit)?)?;
        if std::mem::replace(&mut status, number(earlier)?) == status {
            planner.status = crate::base::status::FAILED;
            return Ok(put!(planner.err, format!("error: bogus exit code {status} for good revision\n"))?);
        }
    } else if round == "first" && NOT_STARTED.contains(&status) {
        // A mistyped script would make every commit look bad, so it has to tell a good one apart.
        let good = Verdicts::read(&planner.repo, &terms)?.good.first().copied().ok_or_else(misused)?;
        let round = format!("{status}:{}", super::current(&planner.repo)?);
        advance::visit(planner, good)?;
        return schedule(planner, script, &round);
    }
    let verdict = match status {
        0 => terms.good,
        UNTESTABLE => "skip".into(),
        1..128 => terms.bad,
        _ => {
            return Err(
                failed!("bisect run failed: exit code {status} is 128 or more").with_status(status.wrapping_neg())
            );
        }
    };
    match super::judge(planner, &verdict, &[])? {
        Stage::Testing => schedule(planner, script, "later"),
        Stage::Found => Ok(put!(planner.out, "bisect found first bad commit\n")?),
        Stage::Waiting | Stage::Stuck => Ok(put!(planner.err, "error: bisect run cannot continue any more\n")?),
    }
}
