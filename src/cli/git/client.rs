//! Sends a mutation to the broker, and waits for a person if it must.

use std::io::Write;
use std::time::{Duration, Instant};

use super::{answer, follow_up, hooks, in_cell, promised};
use crate::base::{Result, status};
use crate::broker::{Caller, Ticket};
use crate::cell::BrokerEndpoint;
use crate::cli::{advisory, notice, patience};
use crate::gateway::wire::Message;
use crate::git::Invocation;
use crate::git::operation::Operation;
use crate::git::plan::{ClientInput, FollowUpCommand, Reply};
use crate::tools::Response;

const POLL: Duration = Duration::from_millis(25);

/// The way to a broker.
pub enum BrokerClient<'a> {
    /// One in this process.
    Direct(&'a Caller),
    Cell(&'a BrokerEndpoint),
}

/// What is left of a command whose first step is done.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Remainder {
    next: Box<FollowUpCommand>,
    /// That step's.
    status: u8,
}

impl Remainder {
    /// Of a step that another follows regardless, as with a push that one of several URLs rejects.
    fn failure(&self) -> Option<u8> {
        (self.next.script.is_empty() && self.status != 0).then_some(self.status)
    }
}

fn show(reply: &Reply, out: &mut dyn Write) -> Result {
    out.write_all(&reply.stdout)?;
    out.flush()?;
    notice(&reply.stderr.to_string());
    Ok(())
}

pub fn give_up_waiting() -> u8 {
    notice(
        "ztac: still waiting; nothing has changed yet. Leave the files as they are, and run the same command again for the result.\n",
    );
    status::WAITING
}

/// For a cell's warm process: a mutation's first step, unless that has a question for the caller.
#[cfg(target_os = "linux")]
pub fn begin(call: Invocation, out: &mut dyn Write) -> Result<crate::cell::warm::Outcome> {
    use crate::cell::warm::Outcome;

    let Some(door) = BrokerEndpoint::find()? else { return Ok(Outcome::NotBegun) };
    let (client, patience) = (BrokerClient::Cell(&door), patience()?);
    match client.follow(client.submit(&Operation::new(call))?, patience)? {
        Response::Done(reply) => {
            show(&reply, out)?;
            let Some(next) = reply.sequel else { return Ok(Outcome::Done(reply.status)) };
            Ok(Outcome::Begun(serde_json::to_vec(&Remainder { next, status: reply.status })?))
        }
        Response::Waiting(_) => Ok(Outcome::Done(give_up_waiting())),
        _ => Ok(Outcome::NotBegun),
    }
}

/// Goes on where [`begin`] has stopped.
pub fn resume(call: Invocation, rest: Remainder, out: &mut dyn Write) -> Result<u8> {
    let status = mutate(follow_up::run(call, &rest.next)?, out)?;
    Ok(if status == status::WAITING { status } else { rest.failure().unwrap_or(status) })
}

pub fn mutate(call: Invocation, out: &mut dyn Write) -> Result<u8> {
    send(Operation::new(call), out)
}

pub fn send(operation: Operation, out: &mut dyn Write) -> Result<u8> {
    if let Some(door) = BrokerEndpoint::find()? {
        return BrokerClient::Cell(&door).carry_out(operation, out);
    }
    let caller = advisory()?;
    BrokerClient::Direct(&caller).carry_out(operation, out)
}

impl BrokerClient<'_> {
    /// Sees an operation through, and gives its exit status.
    pub fn carry_out(&self, mut operation: Operation, out: &mut dyn Write) -> Result<u8> {
        // A bad setting is refused before anything is changed.
        patience()?;
        let mut failure = None;
        let mut fetched = Vec::new();
        loop {
            match self.settle(self.submit(&operation)?)? {
                Response::Done(reply) => {
                    show(&reply, out)?;
                    let Some(next) = reply.sequel else { return Ok(failure.unwrap_or(reply.status)) };
                    let rest = Remainder { next, status: reply.status };
                    failure = failure.or(rest.failure());
                    operation = Operation::new(follow_up::run(operation.call, &rest.next)?);
                }
                Response::Question(ClientInput::Objects { top, ids }) if ids != fetched => {
                    let request = promised::request(&operation.call, &top, ids.iter().map(|id| id.0));
                    promised::check(self.carry_out(request, &mut std::io::sink())?)?;
                    fetched = ids;
                }
                Response::Question(question) => {
                    let answer = match (&question, self) {
                        (ClientInput::Hook(call), Self::Cell(door)) => hooks::answer(door, &operation, call)?,
                        _ => answer(&operation.call, &question)?,
                    };
                    operation.answers.push((question, answer));
                }
                Response::Waiting(_) => return Ok(give_up_waiting()),
                _ => return Err(fatal!("the broker answered something else")),
            }
        }
    }

    /// Follows a request until it ends or the caller's patience does.
    pub fn settle(&self, response: Response) -> Result<Response> {
        self.follow(response, patience()?)
    }

    pub fn follow(&self, mut response: Response, patience: Duration) -> Result<Response> {
        let (since, mut announced) = (Instant::now(), Vec::new());
        while let Response::Waiting(ticket) = &response {
            // An inbox may offer it again every few seconds, and the caller needs only the id that it is left with.
            let is_last = since.elapsed() >= patience;
            if !announced.contains(ticket) && (announced.len() < 2 || is_last) {
                announced.push(ticket.clone());
                let Ticket { id, failures, .. } = ticket;
                notice(&format!(
                    "{failures}ztac: request {id} needs a person's approval: `ztac show {id}`, then `ztac approve {id}`\n"
                ));
            }
            if is_last {
                break;
            }
            std::thread::sleep(POLL);
            response = self.poll(ticket)?;
        }
        Ok(response)
    }

    fn submit(&self, operation: &Operation) -> Result<Response> {
        match self {
            Self::Direct(caller) => crate::tools::git::submit_unconfined(caller, operation),
            Self::Cell(door) => in_cell::submit(door, operation),
        }
    }

    fn poll(&self, ticket: &Ticket) -> Result<Response> {
        match self {
            Self::Direct(caller) => crate::broker::poll(&caller.home, &caller.cell, ticket)?.try_into(),
            Self::Cell(door) => door.send(&Message::Poll(ticket.clone())),
        }
    }
}
