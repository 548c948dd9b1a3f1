//! A proof as Git objects: a ref, a commit and one file.
//!
//! The commit's parent is the pushed commit. That keeps it within reach after a squash merge has deleted its branch, so
//! a verifier can compare the squash with the very commits that a person signed for.

use bstr::{BString, ByteSlice};
use gix_date::Time;

use crate::base::{Digest, Result};
use crate::git::identity::Signature;
use crate::git::objects::tree::{self, TreeEntry};
use crate::git::objects::{Commit, Kind, Objects};
use crate::git::remote::push::PROOF_REFS;
use crate::git::{Mode, ObjectId};

const FILE: &str = "proof.intoto.jsonl";
pub const MAX_BYTES: u64 = 32 << 20;
/// Of the commit and of its tree.
const MAX_WRAPPING_BYTES: u64 = 64 << 10;

/// No two proofs have the same name, and a verifier can tell from it which it needs first.
pub fn name(tip: ObjectId, envelope: &[u8]) -> BString {
    format!("{PROOF_REFS}{tip}-{}", Digest::of(envelope).short()).into()
}

/// The commit that a proof's name says that it is for.
pub fn tip_in(name: &[u8]) -> Option<ObjectId> {
    ObjectId::from_hex(name.strip_prefix(PROOF_REFS.as_bytes())?.split_once_str("-")?.0).ok()
}

/// Adds the objects to the spool, and gives the commit.
pub fn wrap(objects: &Objects, tip: ObjectId, envelope: &[u8], now: i64) -> Result<ObjectId> {
    let file = TreeEntry { name: FILE.into(), mode: Mode::File, id: objects.write(Kind::Blob, envelope)? };
    let tree = objects.write(Kind::Tree, &tree::encode(&[file]))?;
    // A forge may take commits only from its members.
    let person = Signature { time: Time::new(now, 0), ..objects.commit(tip)?.committer };
    let commit = Commit::new(tree, vec![tip], person.clone(), person, format!("Proof for {tip}\n").into());
    objects.write(Kind::Commit, &commit.to_bytes())
}

/// The envelope in the commit `id`. No object is read before its size is known.
pub fn unwrap(objects: &Objects, id: ObjectId) -> Result<Vec<u8>> {
    let check = |id: ObjectId, wanted: Kind, limit: u64| match objects.header(id)? {
        None => Err(failed!("its {wanted} is missing")),
        Some((kind, _)) if kind != wanted => Err(failed!("it has a {kind} in place of its {wanted}")),
        Some((_, size)) if size > limit => {
            Err(failed!("it is too large: its {wanted} has {size} bytes, of {limit} at most"))
        }
        Some(_) => Ok(()),
    };
    check(id, Kind::Commit, MAX_WRAPPING_BYTES)?;
    let tree = objects.commit(id)?.tree;
    check(tree, Kind::Tree, MAX_WRAPPING_BYTES)?;
    let (_, file) = objects.lookup(tree, FILE.as_bytes())?.ok_or_else(|| failed!("it has no file {FILE}"))?;
    check(file, Kind::Blob, MAX_BYTES)?;
    objects.blob(file)
}
