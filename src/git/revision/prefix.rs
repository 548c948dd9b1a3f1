//! Objects by the first digits of their ids.

use std::collections::HashSet;

use bstr::ByteSlice;

use super::{Miss, names};
use crate::base::Result;
use crate::git::objects::Kind;
use crate::git::{ObjectId, Repo};

/// Every stored object that begins with `digits`, in order. It takes at least four.
pub fn objects_beginning(repo: &Repo, digits: &[u8]) -> Result<Vec<ObjectId>> {
    let digits = digits.to_str().ok().filter(|digits| digits.len() <= repo.objects.hash.len_in_hex());
    let prefix = digits.and_then(|digits| gix_hash::Prefix::from_hex(digits).ok());
    let mut found = HashSet::new();
    if let (Some(prefix), Some(store)) = (prefix, repo.objects.store()) {
        store.lookup_prefix(prefix, Some(&mut found))?;
    }
    let mut found = Vec::from_iter(found);
    found.sort();
    Ok(found)
}

pub(super) fn locate_by_prefix(repo: &Repo, digits: &[u8], kind: Option<Kind>) -> Result<ObjectId, Miss> {
    let candidates = objects_beginning(repo, digits)?;
    if candidates.len() < 2 {
        return candidates.first().copied().ok_or(Miss::Unknown);
    }
    let configured = || {
        let value = repo.config.string("core.disambiguate")?;
        Kind::from_bytes(value.strip_suffix(b"tish").or(value.strip_suffix(b"ish")).unwrap_or(value)).ok()
    };
    let kind = kind.or_else(configured);
    let (mut fitting, mut listing) = (Vec::new(), String::from("give more of its digits; the candidates are"));
    for id in candidates {
        if kind.is_some() && repo.objects.peel(id, kind)?.is_some() {
            fitting.push(id);
        }
        if let Some((kind, _)) = repo.objects.header(id)? {
            listing += &format!("\n  {} {kind}", names::abbreviate(repo, id)?);
        }
    }
    match fitting[..] {
        [only] => Ok(only),
        _ => Err(Miss::Ambiguous(fatal!("short object ID {} is ambiguous", digits.as_bstr()).hint(listing))),
    }
}
