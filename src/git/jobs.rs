//! The Git jobs that a broker gives its worker, and how it takes in what comes back. It imports no planner.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::AtomicBool;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::external::DriverCall;
use super::objects::{HashKind, Incoming, Spool};
use super::operation::Operation;
use super::plan::{Planned, Proposed};
use super::remote::hash_kind;
use super::repo::Location;
use super::signer::{Signer, SignerOutline};
use crate::base::{Bytes, Context, Error, Result};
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
fn result<T: DeserializeOwned>(line: &mut Line, operation: &Operation) -> Result<T> {
    for _ in 0..MAX_REQUESTS {
        match line.receive()? {
            Said::Sign(payload) => line.send(&sign(operation.context.signer.as_ref(), &payload))?,
            Said::Drive(call) => line.send(&operation.call.drivers.run(*call))?,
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
    result(line, operation)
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
    let planned: Planned<Proposed> = result(line, operation)?;
    let spool = match &planned {
        Planned::Ready(proposed) => Spool::receive(line.bytes(), hash_kind(proposed.sha256), folder, &context.halt)?,
        _ => Spool::default(),
    };
    Ok((planned, spool))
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
