//! The Git jobs that a broker gives its worker, and how it takes in what comes back. It imports no planner.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Invocation;
use super::external::{DriverCall, ExternalDrivers};
use super::objects::{HashKind, Incoming, Spool};
use super::operation::Operation;
use super::plan::{Draft, Plan, Planned, Proposed};
use super::remote::hash_kind;
use super::remote::push::Update;
use super::repo::Location;
use super::signer::{Signer, SignerOutline};
use crate::base::{Bytes, Context, Error, Halt, Result};
use crate::sys::durable;
use crate::worker::Line;

const KIND: &str = "git";
/// The most signatures and runs of drivers that one job may ask for.
const MAX_REQUESTS: usize = 1_000_000;
/// What indexing may add to a pack: the bases of a thin one, or the index itself.
const MAX_PACK_GROWTH: u64 = 8 << 30;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Job {
    /// Which repository a command is about.
    Locate(Box<Operation>),
    Plan(Box<PlanJob>),
    Undo(Box<UndoJob>),
    Receive(Box<ReceiveJob>),
    /// `objects` is the folder that completes a thin pack.
    Index {
        pack: Bytes,
        objects: Option<Bytes>,
        sha256: bool,
    },
}

/// An operation, with what of its context is never stored.
#[derive(Serialize, Deserialize)]
pub struct PlanJob {
    pub operation: Operation,
    /// The repository that the plan will be assessed on.
    pub location: Location,
    pub failures: Vec<(Option<Bytes>, Error)>,
    pub signer: Option<SignerOutline>,
    pub drivers: Vec<Bytes>,
    pub hooks_told: Vec<String>,
}

/// The undoing of a plan that was applied.
#[derive(Serialize, Deserialize)]
pub struct UndoJob {
    pub call: Invocation,
    pub done: Plan,
    /// The file of the spool that holds what it displaced.
    pub saved: Bytes,
    /// For the reflogs.
    pub message: String,
}

/// The other side of a push to a repository on this machine.
#[derive(Serialize, Deserialize)]
pub struct ReceiveJob {
    pub call: Invocation,
    pub location: Location,
    pub pack: Option<Incoming>,
    /// The sender has all history, and so has put all that is needed in the pack. Apply will see to that in any case.
    pub is_whole: bool,
    /// Each with the repository's objection to it, if it has one.
    pub updates: Vec<(Update, Option<Bytes>)>,
    /// If one is refused, all are.
    pub is_atomic: bool,
}

/// Each ref that a push doesn't update, with the reason.
pub type Refusals = Vec<(Bytes, Bytes)>;

/// What a worker says during a job whose result is a `T`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Said<T> {
    /// It asks for a signature on this commit or tag.
    Sign(Bytes),
    Drive(Box<DriverCall>),
    Failed(Error),
    Done(T),
}

/// Does what the worker asks until it has a result.
pub fn result<T: DeserializeOwned>(line: &mut Line, signer: Option<&Signer>, drivers: &ExternalDrivers) -> Result<T> {
    for _ in 0..MAX_REQUESTS {
        match line.receive()? {
            Said::Sign(payload) => line.send(&sign(signer, &payload))?,
            Said::Drive(call) => line.send(&drivers.run(*call))?,
            Said::Failed(error) => return Err(error),
            Said::Done(value) => return Ok(value),
        }
    }
    Err(fatal!("the command needs more than {MAX_REQUESTS} signatures and runs of drivers")
        .hint("do it in smaller steps"))
}

fn sign(signer: Option<&Signer>, payload: &[u8]) -> Result<String> {
    signer.ok_or_else(|| fatal!("signing is not set up"))?.sign(payload)
}

/// The caller sees whether the cell may use that repository.
pub fn locate(line: &mut Line, operation: &Operation) -> Result<Location> {
    line.send_job(KIND, &Job::Locate(Box::new(operation.clone())))?;
    result(line, operation.context.signer.as_ref(), &operation.call.drivers)
}

/// Gives the proposal's objects too, each of them hashed. Large ones wait in `folder`.
pub fn propose(
    line: &mut Line,
    operation: &Operation,
    location: &Location,
    hooks_told: Vec<String>,
    folder: &Path,
) -> Result<(Planned<Proposed>, Spool)> {
    let context = &operation.context;
    let job = PlanJob {
        operation: operation.clone(),
        location: location.clone(),
        failures: context.failures.clone(),
        signer: context.signer.as_ref().map(Signer::outline),
        drivers: operation.call.drivers.enabled()?.to_vec(),
        hooks_told,
    };
    line.send_job(KIND, &Job::Plan(Box::new(job)))?;
    let planned: Planned<Proposed> = result(line, operation.context.signer.as_ref(), &operation.call.drivers)?;
    let spool = objects_of(line, &planned, folder, &context.halt)?;
    Ok((planned, spool))
}

/// The result of a job that drafts: a `T`, and proposals whose objects are each hashed. Large ones wait in `folder`.
pub fn drafts<T: DeserializeOwned>(
    line: &mut Line,
    drivers: &ExternalDrivers,
    folder: &Path,
) -> Result<(T, Vec<Draft>)> {
    let (value, proposals): (T, Vec<Planned<Proposed>>) = result(line, None, drivers)?;
    let mut drafts = Vec::new();
    for planned in proposals {
        let spool = objects_of(line, &planned, folder, &Halt::default())?;
        drafts.push((planned, Arc::new(spool)));
    }
    Ok((value, drafts))
}

/// For a job of one proposal, which needs no driver.
pub fn draft<T: DeserializeOwned>(line: &mut Line, job: &Job, folder: &Path) -> Result<(T, Draft)> {
    line.send_job(KIND, job)?;
    let (value, mut drafts) = drafts(line, &ExternalDrivers::default(), folder)?;
    Ok((value, drafts.pop().ok_or_else(|| fatal!("the worker's answer is malformed"))?))
}

fn objects_of(line: &mut Line, planned: &Planned<Proposed>, folder: &Path, halt: &Halt) -> Result<Spool> {
    match planned {
        Planned::Ready(proposed) => Spool::receive(line.bytes(), hash_kind(proposed.sha256), folder, halt),
        _ => Ok(Spool::default()),
    }
}

/// Has the download at `pack` indexed, and puts the result in `folder`. `None` if it is empty.
pub fn index_pack(
    line: &mut Line,
    pack: &Path,
    objects: Option<&Path>,
    hash: HashKind,
    folder: &Path,
) -> Result<Option<Incoming>> {
    let job = Job::Index {
        pack: Bytes::of_path(pack),
        objects: objects.map(Bytes::of_path),
        sha256: hash == HashKind::Sha256,
    };
    line.send_job(KIND, &job)?;
    let Some(lengths) = line.receive::<Result<Option<[u64; 2]>>>()?? else { return Ok(None) };
    let longest = pack.metadata()?.len().saturating_add(MAX_PACK_GROWTH);
    if lengths.iter().any(|length| *length > longest) {
        return Err(fatal!("the pack that arrived is too large once it is indexed").hint("fetch with --depth"));
    }
    let arrival = tempfile::tempdir_in(folder)?;
    let files = ["new.pack", "new.idx"].map(|name| arrival.path().join(name));
    for (file, length) in files.iter().zip(lengths) {
        io::copy(&mut line.bytes().take(length), &mut File::create_new(file)?)?;
    }
    let checksum = verify(&files[0], hash).context(|| "the pack that arrived is corrupt")?;
    let digests = [durable::digest_of(&files[0])?, durable::digest_of(&files[1])?];
    let incoming =
        Incoming { promisor: false, path: Bytes::of_path(&folder.join(format!("pack-{checksum}.pack"))), digests };
    for (from, to) in files.iter().zip(incoming.files()) {
        std::fs::rename(from, to)?;
    }
    Ok(Some(incoming))
}

/// Hashes each object that the index names, and gives the pack's checksum.
fn verify(pack: &Path, hash: HashKind) -> Result<gix_hash::ObjectId> {
    let bundle = gix_pack::Bundle::at(pack, hash)?;
    let options = gix_pack::index::verify::integrity::Options {
        verify_mode: gix_pack::index::verify::Mode::HashCrc32,
        ..Default::default()
    };
    bundle.verify_integrity(&mut gix_utils::progress::Discard, &AtomicBool::new(false), options)?;
    Ok(bundle.pack.checksum())
}
