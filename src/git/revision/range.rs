//! Words that stand for several revisions: `A..B`, `A...B`, `A^@`, `A^!` and `A^-N`.

use bstr::ByteSlice;

use super::resolve;
use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::{ObjectId, Repo};

/// A range's two ends, of which an empty one is HEAD, and whether it has three dots.
pub fn split_range(word: &[u8]) -> Option<([&[u8]; 2], bool)> {
    let (from, to) = word.split_once_str("..")?;
    let (to, symmetric) = to.strip_prefix(b".").map_or((to, false), |to| (to, true));
    Some(([from, to].map(|name| if name.is_empty() { b"HEAD" } else { name }), symmetric))
}

pub struct Relatives<'a> {
    /// What stands before the `^`.
    pub name: &'a [u8],
    /// The object of that name, if it is meant too. The parents are then excluded.
    pub itself: Option<ObjectId>,
    /// Each with its number, from 1.
    pub parents: Vec<(usize, ObjectId)>,
}

/// `A^@` is the parents of A, `A^!` is A without them, and `A^-N` is A without its Nth.
pub fn relatives_of<'a>(repo: &Repo, word: &'a [u8]) -> Result<Option<Relatives<'a>>> {
    let Some((name, mark @ ([b'@' | b'!'] | [b'-', ..]))) = word.rsplit_once_str("^") else { return Ok(None) };
    let Some(commit) = resolve::resolve_as(repo, name, Kind::Commit)? else { return Ok(None) };
    let mut parents: Vec<_> = (1..).zip(repo.commit(commit)?.parents).collect();
    if let [b'-', digits @ ..] = mark {
        let only = if digits.is_empty() { Some(1) } else { digits.to_str_lossy().parse::<usize>().ok() };
        parents.retain(|(nth, _)| Some(*nth) == only);
        if parents.is_empty() {
            return Ok(None);
        }
    }
    let itself = resolve::resolve_preferring(repo, name, Some(Kind::Commit))?.filter(|_| mark != b"@");
    Ok(Some(Relatives { name, itself, parents }))
}
