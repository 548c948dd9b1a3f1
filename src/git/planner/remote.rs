//! A planner's dealings with remotes and with ssh-agent.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Planner, transports};
use crate::base::{Bytes, Hasher, Result};
use crate::git::fsck::examine_incoming;
use crate::git::objects::{HashKind, Incoming, Kind, Pack};
use crate::git::plan::Id;
use crate::git::remote::{
    Advertisement, Answer, Depth, NO_REPOSITORY, Remote, RemoteRequest, Service, Wanted, bundle, hash_kind, pack,
    unheeded_settings,
};
use crate::git::{ObjectId, connectivity, revision};

/// A fetched pack with fewer objects than this is taken apart, as in Git.
const UNPACK_BELOW: usize = 100;
/// How many commits of our own are offered as common ground, besides the remote's refs that are here.
const HAVES: usize = 256;
/// Each signature by ssh-agent has the command planned again.
const MAX_SIGNATURES: usize = 150;

impl Planner {
    pub(super) fn query<T>(&mut self, query: RemoteRequest) -> Result<T> {
        if let Some((_, failure)) = self.failures.iter().find(|(url, _)| url.as_ref() == query.url()) {
            return Err(failure.clone());
        }
        self.query.get_or_insert(query);
        Err(fatal!("the remote has yet to answer"))
    }

    /// The first time, this fails, and the verb is run again once the broker has asked the remote.
    pub fn remote_refs(&mut self, remote: &Remote, service: Service) -> Result<Advertisement> {
        transports::check_transport(self, remote)?;
        if service == Service::Fetch {
            self.source = Some(remote.clone());
        }
        for line in unheeded_settings(&self.repo, &remote.url) {
            put!(self.err, "warning: ", line, "\n")?;
        }
        let found = self.remote_answers.iter().find_map(|answer| match answer {
            Answer::Refs { url, service: asked, advertisement } if url.0 == remote.url && *asked == service => {
                Some(advertisement.clone())
            }
            _ => None,
        });
        found
            .map_or_else(
                || self.query(RemoteRequest::Refs { url: remote.url.clone().into(), service, family: remote.family }),
                Ok,
            )
            .map_err(|error| {
                // Git names a path as it was typed.
                if remote.url.starts_with(b"/") && error.to_string().ends_with(NO_REPOSITORY) {
                    return fatal!("'{}' {NO_REPOSITORY}", remote.shown).hint("check the path, or the remote's name");
                }
                error
            })
    }

    /// ssh-agent's signature. It is asked once for each payload, so even a key that signs at random plans the same twice.
    pub fn agent_signature(&mut self, key: String, payload: &[u8]) -> Result<String> {
        let mut hasher = Hasher::new("ztac-git signature 1");
        hasher.field(&key).field(payload);
        let (name, mut count) = (hasher.finish(), 0);
        for answer in &self.remote_answers {
            match answer {
                Answer::Signature { name: signed, text } if *signed == name => return Ok(text.clone()),
                Answer::Signature { .. } => count += 1,
                _ => {}
            }
        }
        if count >= MAX_SIGNATURES {
            return Err(fatal!("one command can have ssh-agent sign at most {MAX_SIGNATURES} commits")
                .hint("do it in smaller steps, or the operator can name a key file under [signing]"));
        }
        self.query(RemoteRequest::Signature { name, key, payload: payload.into() })
    }

    /// As [`Self::remote_refs`], for a remote that objects will be exchanged with.
    pub fn peer_refs(&mut self, remote: &Remote, service: Service) -> Result<Advertisement> {
        let advertisement = self.remote_refs(remote, service)?;
        if hash_kind(advertisement.sha256) != self.repo.objects.hash {
            return Err(fatal!("'{}' uses another hash function than this repository", remote.shown));
        }
        Ok(advertisement)
    }

    /// Brings `wants` and their history into the plan. `common` are the remote's values, some of which may be here.
    pub fn fetch_objects(
        &mut self,
        remote: &Remote,
        wants: BTreeSet<ObjectId>,
        depth: Depth,
        common: &Advertisement,
    ) -> Result {
        let takes_all = depth != Depth::Unchanged || remote.negotiation_tips.as_ref().is_some_and(Vec::is_empty);
        let here =
            if takes_all { BTreeSet::new() } else { connectivity::connected(&self.repo, wants.iter().copied())? };
        let wants: Vec<Id> = wants.difference(&here).copied().map(Id).collect();
        if wants.is_empty() {
            return Ok(());
        }
        if let Some(ids) = &common.bundle {
            bundle::require_prerequisites(&self.repo, &Vec::from_iter(ids.iter().map(|id| id.0)))?;
        }
        let found = self.remote_answers.iter().find_map(|answer| match answer {
            Answer::Objects { url, wants: asked, pack, boundary } if url.0 == remote.url && *asked == wants => {
                Some((pack.clone(), boundary.clone()))
            }
            _ => None,
        });
        let mut shallow: BTreeSet<ObjectId> = self.repo.shallow()?.iter().copied().collect();
        let Some((pack, boundary)) = found else {
            let haves = match &remote.negotiation_tips {
                Some(tips) => {
                    revision::range(&self.repo, tips, &[])?.into_iter().take(tips.len() + HAVES).map(Id).collect()
                }
                None => self.haves(common)?,
            };
            let shallow = shallow.into_iter().map(Id).collect();
            let wanted = Wanted {
                wants,
                depth,
                haves,
                shallow,
                sha256: self.repo.objects.hash == HashKind::Sha256,
                filter: remote.filter.clone(),
                cut: remote.cut.clone(),
                family: remote.family,
                is_partial: remote.is_promisor || self.repo.objects.promises.is_some(),
            };
            return self.query(RemoteRequest::Objects { url: Bytes(remote.url.clone()), wanted });
        };
        if boundary.unfiltered && remote.filter.is_some() {
            put!(self.err, "warning: filtering not recognized by server, ignoring\n")?;
        }
        let pack = if remote.is_promisor { pack.map(Incoming::promised) } else { pack };
        let mut ends: Vec<ObjectId> = boundary.shallow.iter().map(|id| id.0).collect();
        if depth == Depth::Unchanged {
            ends = self.ends_in(pack.as_ref(), ends)?;
            if !ends.is_empty() && !remote.may_be_shallow {
                return Err(fatal!("the remote is shallow, and lacks some of the history that was asked for")
                    .hint("`git fetch --update-shallow` lets the history here end where the remote's does"));
            }
        }
        if depth != Depth::Unchanged || !ends.is_empty() {
            shallow.extend(ends);
            shallow.retain(|id| !boundary.unshallow.contains(&Id(*id)));
            if shallow.is_empty() {
                self.remove_git_file("shallow")?;
            } else {
                self.write_git_file("shallow", shallow.iter().map(|id| format!("{id}\n")).collect::<String>())?;
            }
            self.repo.assume_shallow(shallow.into_iter().collect());
        }
        let tips: Vec<ObjectId> = wants.iter().chain(&boundary.unshallow).map(|id| id.0).collect();
        self.take_pack(pack.as_ref(), Some(&tips))
    }

    /// Those of a shallow remote's `ends` that come with `pack`, and whose parents don't and aren't here.
    fn ends_in(&self, pack: Option<&Incoming>, ends: Vec<ObjectId>) -> Result<Vec<ObjectId>> {
        let Some(pack) = pack.filter(|_| !ends.is_empty()) else { return Ok(Vec::new()) };
        let mut objects = self.repo.objects.clone();
        let pack = Arc::new(Pack::open(pack, objects.hash)?);
        objects.packs.push(pack.clone());
        let mut cut = Vec::new();
        for id in ends.into_iter().filter(|id| pack.has(*id)) {
            if !self.repo.shallow()?.contains(&id) && objects.commit(id)?.parents.iter().any(|id| !objects.has(*id)) {
                cut.push(id);
            }
        }
        Ok(cut)
    }

    fn haves(&self, common: &Advertisement) -> Result<Vec<Id>> {
        let repo = &self.repo;
        let commit =
            |id| repo.objects.peel(id, Some(Kind::Commit)).ok().flatten().filter(|id| repo.objects.is_stored(*id));
        // The remote leaves out all that these lead to, so a commit that lacks some of its history must not be named.
        let shared = connectivity::connected(repo, common.refs.iter().filter_map(|found| commit(found.target())))?;
        let mut own = Vec::from_iter(repo.head()?.id);
        for start in ["refs/remotes/", "refs/heads/"] {
            own.extend(repo.resolved_refs(start.as_bytes())?.into_iter().filter_map(|(_, id)| commit(id)));
        }
        let (mut seen, mut at) = (HashSet::new(), 0);
        own.retain(|id| !shared.contains(id) && repo.objects.is_stored(*id) && seen.insert(*id));
        let limit = own.len() + HAVES;
        while let Some(id) = own.get(at).filter(|_| own.len() < limit) {
            own.extend(repo.commit(*id)?.parents.into_iter().filter(|id| !shared.contains(id) && seen.insert(*id)));
            at += 1;
        }
        Ok(shared.into_iter().chain(own).map(Id).collect())
    }

    /// Adds a pack to the plan. With `tips`, it is first seen to complete their history.
    pub fn take_pack(&mut self, incoming: Option<&Incoming>, tips: Option<&[ObjectId]>) -> Result {
        let pack = incoming.map(|incoming| Pack::open(incoming, self.repo.objects.hash).map(Arc::new)).transpose()?;
        let ids = pack.as_ref().map(|pack| pack.ids()).unwrap_or_default();
        self.repo.objects.packs.extend(pack.clone());
        if let Some(tips) = tips {
            pack::check_connected(&self.repo, pack.as_deref(), tips.iter().copied())?;
        }
        let side = if self.source.is_some() { "fetch" } else { "receive" };
        examine_incoming(&self.repo, side, &ids, &mut self.err)?;
        if pack.is_some_and(|pack| !pack.source.promisor) && ids.len() < UNPACK_BELOW && self.repo.exists() {
            for id in ids {
                let (kind, data) = self.repo.objects.read(id)?;
                self.repo.objects.write(kind, &data)?;
            }
            self.repo.objects.packs.pop();
        }
        Ok(())
    }
}
