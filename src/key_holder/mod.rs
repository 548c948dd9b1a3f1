//! The one process of `ztac`'s that reads private keys and tokens. It signs, and it talks to the hosts that want a login.
//!
//! A broker handles what a cell sends, and answers it. So that no fault there can give a key away, it has none in its
//! memory. This module starts the key holder and talks to it. Of its jobs, it knows only those about a key's file.
#![forbid(unsafe_code)]

pub mod inside;
pub mod key_files;
mod line;

use std::collections::BTreeMap;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use line::Line;

use self::key_files::{KeyAnswer, KeyJob};
use crate::base::{Context, Result, locked};
use crate::sys::{handover, process};

/// `ztac`'s first argument, in the key holder.
pub const SUBCOMMAND: &str = "__keys";

static PROCESS: Mutex<Option<Arc<Process>>> = Mutex::new(None);
static IN_PROCESS: OnceLock<Services> = OnceLock::new();

/// What the key holder does.
#[derive(Clone, Copy)]
pub struct Services {
    pub answer: fn(KeyJob) -> Result<KeyAnswer>,
    /// Reads a job from the line, and sees it through.
    pub converse: fn(&Line) -> Result,
}

/// It ends when its door closes, so it never outlives this process by much.
struct Process {
    child: Mutex<Child>,
    /// Each conversation's line is handed over here.
    door: Mutex<UnixStream>,
    /// For jobs about a key's file. It stays open, since a confined thread can make no socket.
    standing: Mutex<Line>,
}

/// From now on this process holds its keys itself. That is for advisory mode, whose caller could read them anyway.
pub fn serve_here(services: Services) {
    let _ = IN_PROCESS.set(services);
}

pub fn is_this_process() -> bool {
    IN_PROCESS.get().is_some()
}

/// Sees that the key holder runs. A confined thread can't start it, so this comes before confinement.
pub fn start() -> Result {
    if is_this_process() { Ok(()) } else { running().map(drop) }
}

fn running() -> Result<Arc<Process>> {
    let mut known = locked(&PROCESS);
    let has_ended = |process: &Process| matches!(locked(&process.child).try_wait(), Ok(Some(_)));
    if let Some(process) = known.as_ref().filter(|process| !has_ended(process)) {
        return Ok(process.clone());
    }
    Ok(known.insert(Arc::new(spawn().context(|| "cannot start the key holder")?)).clone())
}

fn spawn() -> Result<Process> {
    let (door, their_door) = UnixStream::pair()?;
    let (standing, their_standing) = UnixStream::pair()?;
    let mut command = Command::new(process::own_program()?);
    // In a group of its own it gets none of the terminal's signals, and can sign the record of what one has ended.
    // Its environment is left as it is, since changing it would copy every token in it to this process's heap.
    command.arg0("ztac").arg(SUBCOMMAND).process_group(0);
    command.stdin(OwnedFd::from(their_door)).stdout(OwnedFd::from(their_standing)).stderr(Stdio::null());
    Ok(Process { child: command.spawn()?.into(), door: door.into(), standing: Line::from(standing).into() })
}

pub fn about_key(job: KeyJob) -> Result<KeyAnswer> {
    if let Some(here) = IN_PROCESS.get() {
        return (here.answer)(job);
    }
    let process = running()?;
    let line = locked(&process.standing);
    line.send(&job)?;
    line.outcome()
}

/// Begins a conversation, which ends when the line is dropped. `kind` tells the key holder whose job it is.
pub fn open(kind: &str, job: &impl Serialize) -> Result<Line> {
    let line = connect()?;
    line.send(&BTreeMap::from([(kind, job)]))?;
    Ok(line)
}

/// For a job that has one answer.
pub fn ask<T: DeserializeOwned>(kind: &str, job: &impl Serialize) -> Result<T> {
    open(kind, job)?.outcome()
}

fn connect() -> Result<Line> {
    let (ours, theirs) = UnixStream::pair()?;
    if let Some(here) = IN_PROCESS.get() {
        inside::converse(theirs.into(), here.converse)?;
        return Ok(ours.into());
    }
    let process = running()?;
    let mut door = locked(&process.door);
    // macOS may discard a socket that its sender closes before it has been received, so that is waited for.
    handover::send(&*door, &theirs).and_then(|()| door.read_exact(&mut [0])).map_err(line::broken)?;
    Ok(ours.into())
}
