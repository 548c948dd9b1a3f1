//! Words that stand for several revisions.

use super::printer::Revision;
use crate::base::Result;
use crate::git::Repo;
use crate::git::objects::Kind;
use crate::git::revision::{self, Relatives, relatives_of, split_range};

/// `None` unless `word` is a range or names a commit's parents.
pub fn several(repo: &Repo, word: &[u8]) -> Result<Option<Vec<Revision>>> {
    between(repo, word)?.map_or_else(|| parents(repo, word), |found| Ok(Some(found)))
}

/// `A..B` and `A...B`.
fn between(repo: &Repo, word: &[u8]) -> Result<Option<Vec<Revision>>> {
    let Some(([from, to], symmetric)) = split_range(word).filter(|_| word != b"..") else { return Ok(None) };
    let resolve = |name| revision::resolve_preferring(repo, name, Some(Kind::Commit));
    let (Some(from_id), Some(to_id)) = (resolve(from)?, resolve(to)?) else { return Ok(None) };
    let mut revisions = vec![Revision::new(to_id, to, false), Revision::new(from_id, from, !symmetric)];
    if symmetric {
        let bases = revision::merge_bases(
            repo,
            revision::require(repo, from, Kind::Commit)?,
            &[revision::require(repo, to, Kind::Commit)?],
        )?;
        revisions.extend(bases.into_iter().map(|id| Revision { id, name: None, excluded: true }));
    }
    Ok(Some(revisions))
}

/// `A^@`, `A^!` and `A^-N`.
fn parents(repo: &Repo, word: &[u8]) -> Result<Option<Vec<Revision>>> {
    let Some(Relatives { name, itself, parents }) = relatives_of(repo, word)? else { return Ok(None) };
    let parents =
        parents.into_iter().map(|(nth, id)| Revision::new(id, cat!(name, format!("^{nth}")), itself.is_some()));
    Ok(Some(itself.map(|id| Revision::new(id, name, false)).into_iter().chain(parents).collect()))
}
