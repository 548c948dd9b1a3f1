//! A planner's dealings with the promisor remotes of a partial clone.

use std::collections::BTreeSet;

use super::{Planner, transports};
use crate::base::{Bytes, Result};
use crate::git::ObjectId;
use crate::git::plan::Id;
use crate::git::remote::{Answer, Depth, Remote, RemoteRequest, Wanted, filter};

/// Brings these trees and blobs into the plan. A tree comes with the trees below it.
pub fn fetch_promised(planner: &mut Planner, remote: &Remote, ids: &BTreeSet<ObjectId>) -> Result {
    let missing: Vec<ObjectId> = ids.iter().copied().filter(|id| !planner.repo.objects.has(*id)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    transports::check_transport(planner, remote)?;
    let wants: Vec<Id> = missing.iter().copied().map(Id).collect();
    let found = planner.remote_answers.iter().find_map(|answer| match answer {
        Answer::Objects { url, wants: asked, pack, .. } if url.0 == remote.url && *asked == wants => Some(pack),
        _ => None,
    });
    let Some(pack) = found.cloned() else {
        let wanted = Wanted {
            wants,
            depth: Depth::Unchanged,
            haves: Vec::new(),
            shallow: Vec::new(),
            sha256: planner.repo.objects.hash == crate::git::objects::HashKind::Sha256,
            filter: Some(filter::NO_BLOBS.into()),
            cut: Default::default(),
            is_partial: true,
            family: remote.family,
        };
        return planner.query(RemoteRequest::Objects { url: Bytes(remote.url.clone()), wanted });
    };
    planner.source = Some(remote.clone());
    planner.take_pack(pack.map(|pack| pack.promised()).as_ref(), Some(&missing))
}
