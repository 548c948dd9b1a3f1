//! Adds the objects that a cell's client made for a private index.
//!
//! Standard input holds each object as a loose one is before compression: `KIND SIZE`, a NUL, and its content.
//! The operands are the paths of LFS files, which are too large for that and are read from the worktree.

use crate::base::{Bytes, Result};
use crate::git::Mode;
use crate::git::args::{Args, Grammar};
use crate::git::objects::{Kind, Purpose, Spool};
use crate::git::plan::check_path;
use crate::git::planner::Planner;
use crate::git::verbs::{Route, Verb};
use crate::git::worktree::{self, Hashing};

pub const VERB: Verb = Verb { name: "ztac-store", grammar: Grammar::new(&[]), route: |_| Route::Plan(plan) };

/// An input ends with the first object that takes it past this size.
const BATCH_BYTES: usize = 8 << 20;

/// Calls `send` with the words and input of each command that it takes to store the objects of `spool`,
/// and the LFS objects of the files at `large`.
pub fn batches(spool: &Spool, large: Vec<Bytes>, mut send: impl FnMut(Vec<Bytes>, Vec<u8>) -> Result) -> Result {
    if !large.is_empty() {
        send([VERB.name.into(), "--".into()].into_iter().chain(large).collect(), Vec::new())?;
    }
    let mut send = |input| send(vec![VERB.name.into()], input);
    let mut input = Vec::new();
    for (id, kind, size) in spool.published() {
        input.extend_from_slice(&gix_object::encode::loose_header(kind, size));
        spool.copy(id, &mut input)?;
        if input.len() >= BATCH_BYTES {
            send(std::mem::take(&mut input))?;
        }
    }
    if input.is_empty() { Ok(()) } else { send(input) }
}

fn split_object(input: &[u8]) -> Option<(Kind, &[u8], &[u8])> {
    let (kind, size, length) = gix_object::decode::loose_header(input).ok()?;
    let (data, rest) = input.get(length..)?.split_at_checked(size.try_into().ok()?)?;
    Some((kind, data, rest))
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    for path in args.operands() {
        check_path(path, Mode::File)?;
        worktree::work_entry(&planner.repo, path, None, Hashing::Keep(Purpose::Publish))?;
    }
    let input = planner.input(b"-")?;
    let (objects, mut rest) = (&planner.repo.objects, input.as_slice());
    while !rest.is_empty() {
        let (kind, data, after) = split_object(rest).ok_or_else(|| fatal!("the input is not a list of objects"))?;
        gix_object::ObjectRef::from_bytes(data, kind, objects.hash).map_err(|_| fatal!("a {kind} is malformed"))?;
        objects.write(kind, data)?;
        rest = after;
    }
    Ok(())
}
