//! `ztac-git`: answers reads itself, and hands mutations to a broker.

mod answer;
mod client;
pub(super) mod drivers;
mod follow_up;
mod hooks;
mod in_cell;
pub(super) mod promised;
mod words;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;

pub(super) use answer::answer;
pub(super) use client::{BrokerClient, give_up_waiting};
pub(super) use words::read_call;

use crate::base::{Result, status};
use crate::broker::RepoStore;
use crate::cell::warm::FOLLOW_UP;
use crate::git::support::{self, Occasion};
use crate::git::verbs::{self, Route};
use crate::git::{Invocation, Repo};
use crate::sys::Home;

pub fn run(out: &mut dyn Write) -> Result<u8> {
    // Outside a cell this program hosts the broker, and starts itself as the worker that checks out a check's tree.
    if std::env::args_os().eq(["ztac", crate::worker::SUBCOMMAND]) {
        return super::worker::run();
    }
    super::in_process::plan_here();
    super::key_holder::hold_keys_here();
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if let [option, rest, arguments @ ..] = &arguments[..]
        && option == FOLLOW_UP
    {
        let call = read_call(arguments.iter().map(|word| word.as_bytes().into()))?;
        return client::resume(call, serde_json::from_slice(rest.as_bytes())?, out);
    }
    let call = match words::read_command(arguments.iter().map(|word| word.as_bytes().into()))? {
        words::Command::Verb(call) => call,
        words::Command::Shell(command) => return Err(words::run_shell(command)),
    };
    match answer_read(&call, out)? {
        Answered::Yes(status) => Ok(status),
        Answered::IsMutation => client::mutate(call, out),
    }
}

/// As [`run`], as far as that needs neither another program nor the caller's answer. `words` start with the program's name.
#[cfg(target_os = "linux")]
pub fn run_warm(words: &[OsString], out: &mut dyn Write) -> Result<crate::cell::warm::Outcome> {
    use crate::cell::warm::Outcome;

    super::in_process::plan_here();
    super::key_holder::hold_keys_here();
    let words::Command::Verb(call) = words::read_command(words.iter().skip(1).map(|word| word.as_bytes().into()))?
    else {
        return Ok(Outcome::NotBegun);
    };
    match answer_read(&call, out)? {
        Answered::Yes(status) => Ok(Outcome::Done(status)),
        Answered::IsMutation => client::begin(call, out),
    }
}

enum Answered {
    /// With the exit status.
    Yes(u8),
    IsMutation,
}

fn answer_read(call: &Invocation, out: &mut dyn Write) -> Result<Answered> {
    if call.words.is_empty() {
        write!(out, "{}", verbs::staging::overview())?;
        return Ok(Answered::Yes(status::FAILED));
    }
    if let Some((verb, [only])) = verbs::find(&call.words)
        && (only.0 == "--help" || (only.0 == "-h" && verb.grammar.describe().all(|(option, _)| option != "-h")))
    {
        write!(out, "{}", verb.usage())?;
        return Ok(Answered::Yes(if only.0 == "-h" { status::USAGE } else { 0 }));
    }
    let (verb, args) = verbs::parse(&call.words)?;
    match (verb.route)(&args) {
        route @ (Route::Read(read) | Route::ReadAnywhere(read)) => {
            let mut repo = match (Repo::for_reading(call)?, route) {
                (Some(repo), _) => repo,
                (None, Route::Read(_)) => return Err(Repo::missing_for(call)),
                (None, _) => return read(&verbs::empty_repo(call)?, &args, out).map(Answered::Yes),
            };
            let occasion = Occasion { names: &[verb.family()], args: Some(&args), remote: None };
            super::notice(&support::check(&repo, occasion)?);
            let store = Home::locate().ok().map(|home| RepoStore::last_at(&home, &repo.location));
            // A read must not show half of an interrupted change, but need not fail for one either.
            if let Some(Err(error)) = store.as_ref().map(RepoStore::recover) {
                super::notice(&error.report());
            }
            let store = store.filter(|store| store.serves(&repo.location));
            repo.call.cache = store.map(|store| store.folder).filter(|folder| folder.is_dir());
            repo.call.drivers = drivers::for_repository(&repo.location);
            promised::fetch_on_demand(&repo);
            let _ = crate::git::status::WATCHER.set(in_cell::shortlist);
            read(&repo, &args, out).map(Answered::Yes)
        }
        Route::Anywhere(read) => read(call, &args, out).map(Answered::Yes),
        Route::Plan(_) if verb.takes_answers(&args) && std::io::stdin().is_terminal() => {
            Err(fatal!("ztac-git can't ask about each hunk at a terminal")
                .hint("give all the answers on standard input, one to a line: printf 'y\\nn\\n' | git add -p"))
        }
        Route::Plan(_) | Route::Create(..) => Ok(Answered::IsMutation),
    }
}
