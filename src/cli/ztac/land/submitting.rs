//! Sees a landing through. Its worker has read a cell's repository, so nothing is read or run at that worker's word.

use crate::base::{Result, text};
use crate::broker::Caller;
use crate::cli::git::{BrokerClient, give_up_waiting, promised};
use crate::cli::responses::unexpected;
use crate::cli::{notice, patience};
use crate::git::Invocation;
use crate::git::operation::Operation;
use crate::git::plan::ClientInput;
use crate::tools::Response;
use crate::tools::git::submit_unconfined;

/// Gives the exit status.
pub fn carry_out(caller: &Caller, mut operation: Operation, printed: &mut Vec<u8>) -> Result<u8> {
    // A bad setting is refused before anything is changed.
    patience()?;
    let mut failure = None;
    let mut fetched = Vec::new();
    loop {
        match BrokerClient::Direct(caller).settle(submit_unconfined(caller, &operation)?)? {
            Response::Done(reply) => {
                printed.extend_from_slice(&reply.stdout);
                notice(&text::block(&reply.stderr));
                let Some(next) = reply.sequel else { return Ok(failure.unwrap_or(reply.status)) };
                if reply.status != 0 {
                    failure = Some(reply.status);
                }
                // All that can follow is the push to a remote's next URL.
                operation = Operation::new(Invocation { words: next.on_success, ..operation.call });
                if !next.script.is_empty() || !operation.call.is(&["push"]) {
                    return Err(unexpected());
                }
            }
            Response::Question(ClientInput::Objects { ids, .. }) if ids != fetched => {
                let request = promised::request(&operation.call, &operation.call.cwd, ids.iter().map(|id| id.0));
                promised::check(carry_out(caller, request, &mut Vec::new())?)?;
                fetched = ids;
            }
            Response::Waiting(_) => return Ok(give_up_waiting()),
            _ => return Err(unexpected()),
        }
    }
}
