//! A remote on this machine. It is read in-process.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Write;
use std::path::Path;

use bstr::ByteSlice;

use super::{Advertisement, Boundary, Cut, Depth, RemoteRef, Service, Wanted, pack};
use crate::base::{Bytes, Result};
use crate::git::objects::{HashKind, Id, Kind};
use crate::git::repo::Location;
use crate::git::{Invocation, ObjectId, Repo, connectivity, revision};

/// How the error for a path with no repository ends.
pub const NO_REPOSITORY: &str = "does not appear to be a git repository";

pub fn open(path: &Path) -> Result<Repo> {
    for candidate in [path.to_owned(), path.with_added_extension("git")] {
        let inner = Location::at_git_dir(&candidate.join(".git"))?
            .map(|found| Location { work_dir: Some(Bytes::of_path(&candidate)), ..found });
        if let Some(mut location) = inner.map_or_else(|| Location::at_git_dir(&candidate), |found| Ok(Some(found)))? {
            let call = Invocation { cwd: Bytes::of_path(&candidate), now: crate::sys::now(), ..Invocation::default() };
            let repo = Repo::open(&call, location.clone())?;
            if location.work_dir.is_some() || repo.config.bool_or("core.bare", true)? {
                return Ok(repo);
            }
            location.work_dir = location.git_dir.path().parent().map(Bytes::of_path);
            return Repo::open(&call, location);
        }
    }
    Err(fatal!("it {NO_REPOSITORY}").hint("check the path, or the remote's name"))
}

/// By `transfer.hideRefs` and the service's own setting. The last that fits decides, and `!` shows a ref again.
pub fn is_hidden(repo: &Repo, service: Service, name: &[u8]) -> bool {
    let own = if service == Service::Fetch { "uploadpack.hiderefs" } else { "receive.hiderefs" };
    let mut rules = repo.config.entries.iter().filter(|entry| entry.key == own || entry.key == "transfer.hiderefs");
    let fits = |rule: &[u8]| {
        let start = rule.trim_start_with(|c| c == '!' || c == '^').trim_end_with(|c| c == '/');
        matches!(name.strip_prefix(start), Some([] | [b'/', ..]))
    };
    rules.rfind(|entry| fits(entry.text())).is_some_and(|entry| !entry.text().starts_with(b"!"))
}

/// A ref whose object is missing is listed too, so that fetching it fails.
pub fn advertisement(repo: &Repo, service: Service) -> Result<Advertisement> {
    let head = repo.head()?;
    let mut refs = Vec::new();
    for (name, id) in head.id.map(|id| ("HEAD".into(), id)).into_iter().chain(repo.resolved_refs(b"refs/")?) {
        if !is_hidden(repo, service, &name) {
            let peeled = repo.objects.peel(id, None)?.filter(|peeled| *peeled != id).map(Id);
            refs.push(RemoteRef { name: name.into(), id: Id(id), peeled });
        }
    }
    Ok(Advertisement {
        refs,
        head: head.branch.map(Bytes),
        sha256: repo.objects.hash == HashKind::Sha256,
        bundle: None,
    })
}

fn ids(list: &[Id]) -> Vec<ObjectId> {
    list.iter().map(|id| id.0).collect()
}

/// The commits within `depth` of `starts`, and the last of them that have parents.
fn within_depth(repo: &Repo, starts: Vec<ObjectId>, depth: u32) -> Result<(HashSet<ObjectId>, Vec<ObjectId>)> {
    let (mut seen, mut level): (HashSet<ObjectId>, _) = (starts.iter().copied().collect(), starts);
    for _ in 1..depth {
        let parents = level.iter().map(|id| Ok(repo.commit(*id)?.parents)).collect::<Result<Vec<_>>>()?;
        level = parents.into_iter().flatten().filter(|id| seen.insert(*id)).collect();
        if level.is_empty() {
            break;
        }
    }
    level.extend(repo.shallow()?.iter().filter(|id| seen.contains(*id)));
    Ok((seen, level))
}

/// As [`within_depth`], for the commits that `cut` leaves.
fn within_cut(
    repo: &Repo,
    tips: &[ObjectId],
    cut: &Cut,
    offered: &[RemoteRef],
) -> Result<(HashSet<ObjectId>, Vec<ObjectId>)> {
    let excluded = offered.iter().filter(|found| cut.excluded.iter().any(|name| found.name.0 == name.as_str()));
    let hidden = repo.objects.commits_among(BTreeSet::from_iter(excluded.map(RemoteRef::target)))?;
    let mut parents = BTreeMap::new();
    for id in revision::range(repo, tips, &hidden)? {
        let commit = repo.commit(id)?;
        if cut.since.is_none_or(|since| commit.committer.time.seconds >= since) {
            parents.insert(id, commit.parents);
        }
    }
    if parents.is_empty() {
        return Err(fatal!("no commits selected for shallow requests"));
    }
    let is_last = |own: &Vec<ObjectId>| own.iter().any(|parent| !parents.contains_key(parent));
    let mut last: Vec<ObjectId> = parents.iter().filter(|(_, own)| is_last(own)).map(|(id, _)| *id).collect();
    last.extend(repo.shallow()?.iter().filter(|id| parents.contains_key(*id)));
    Ok((parents.into_keys().collect(), last))
}

pub fn download(mut repo: Repo, wanted: &Wanted, out: &mut dyn Write) -> Result<Boundary> {
    let (tips, ends) = (ids(&wanted.wants), ids(&wanted.shallow));
    // As a server does, give only what some ref leads to.
    let offered = advertisement(&repo, Service::Fetch)?.refs;
    if let Some(id) = tips.iter().find(|id| !repo.objects.has(**id)) {
        return Err(fatal!("it does not have object {id}"));
    }
    let roots: Vec<ObjectId> =
        offered.iter().filter_map(|found| repo.objects.peel(found.id.0, Some(Kind::Commit)).ok()?).collect();
    let named: HashSet<ObjectId> = offered.iter().map(|found| found.id.0).collect();
    let mut everything = None;
    for id in tips.iter().filter(|id| !named.contains(*id)) {
        let is_reached = match repo.objects.header(*id)? {
            Some((Kind::Commit, _)) => revision::range(&repo, &[*id], &roots)?.is_empty(),
            _ if everything.is_none() => everything.insert(pack::contents(&repo, &roots, &[])?).contains(id),
            _ => everything.as_ref().is_some_and(|all| all.contains(id)),
        };
        if !is_reached {
            return Err(fatal!("no ref there leads to {id}"));
        }
    }
    let (mut found, mut boundary) = (BTreeSet::new(), Boundary::default());
    let mut commits = repo.objects.gather_roots(tips, &mut found)?;
    let ends: Vec<ObjectId> = ends.into_iter().filter(|id| repo.objects.has(*id)).collect();
    let extent = match wanted.depth {
        Depth::Unchanged => None,
        Depth::Commits(depth) => Some(within_depth(&repo, commits.clone(), depth)?),
        Depth::More(depth) => Some(within_depth(&repo, ends.clone(), depth.saturating_add(1))?),
        Depth::Cut => Some(within_cut(&repo, &commits, &wanted.cut, &offered)?),
    };
    if let Some((kept, last)) = extent {
        for id in ends.iter().filter(|id| kept.contains(*id) && !last.contains(id)) {
            boundary.unshallow.push(Id(*id));
            commits.extend(repo.commit(*id)?.parents);
        }
        boundary.shallow = last.into_iter().map(Id).collect();
    }
    // The walk now ends wherever the receiver's history does.
    let own_ends: BTreeSet<ObjectId> = repo.shallow()?.iter().copied().collect();
    let cut = own_ends.iter().copied().chain(ends).chain(ids(&boundary.shallow)).collect();
    repo.assume_shallow(cut);
    let haves: Vec<ObjectId> = ids(&wanted.haves).into_iter().filter(|id| repo.objects.has(*id)).collect();
    connectivity::gather_commits(&repo, &revision::range(&repo, &commits, &haves)?, &mut found)?;
    if wanted.depth == Depth::Unchanged {
        boundary.shallow = own_ends.into_iter().filter(|id| found.contains(id)).map(Id).collect();
    }
    let following = offered
        .iter()
        .filter(|tag| tag.peeled.is_some() && found.contains(&tag.target()))
        .map(|tag| tag.id.0)
        .collect::<Vec<_>>();
    repo.objects.gather_roots(following, &mut found)?;
    boundary.unfiltered = !repo.config.bool_or("uploadpack.allowFilter", false)?;
    if let Some(filter) = wanted.filter.as_ref().filter(|_| !boundary.unfiltered) {
        let asked: HashSet<ObjectId> = ids(&wanted.wants).into_iter().collect();
        for id in found.clone().into_iter().filter(|id| !asked.contains(id)) {
            // What a partial clone lacks itself is a blob or a tree.
            let (kind, size) = repo.objects.header(id)?.unwrap_or((Kind::Blob, u64::MAX));
            if super::filter::leaves_out(filter, kind, size) {
                found.remove(&id);
            }
        }
    }
    if let Some(id) = found.iter().find(|id| repo.objects.is_left_out(**id)) {
        return Err(fatal!("it is a partial clone, and lacks object {id}").hint("fetch from its own remote instead"));
    }
    pack::write(&repo.objects, found, out).map(|()| boundary)
}
