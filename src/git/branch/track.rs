//! Sets up what a branch tracks.

use bstr::{BString, ByteSlice};

use crate::base::{Error, Result};
use crate::git::args::Args;
use crate::git::planner::Planner;
use crate::git::repo::refs::branch_name;
use crate::git::{Repo, remotes, revision};

/// When a new branch gets an upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Track {
    Never,
    /// If it starts from a remote-tracking branch.
    Remote,
    /// If it starts from a remote-tracking branch of the same name.
    Simple,
    /// If it starts from any branch.
    Always,
    /// As `Always`, and it is an error to start from anything else.
    Direct,
    /// It takes over the upstream of the branch that it starts from.
    Inherit,
}

impl Track {
    /// From `branch.autoSetupMerge`.
    pub fn configured(repo: &Repo) -> Result<Self> {
        Ok(match repo.config.string("branch.autoSetupMerge").map(|value| value.as_bytes()) {
            Some(b"always") => Self::Always,
            Some(b"inherit") => Self::Inherit,
            Some(b"simple") => Self::Simple,
            _ if repo.config.bool_or("branch.autoSetupMerge", true)? => Self::Remote,
            _ => Self::Never,
        })
    }

    /// From the option `t,track=?`, or else the config.
    pub fn from_args(repo: &Repo, args: &Args) -> Result<Self> {
        match (args.toggle("track"), args.value("track").map(|value| value.as_bytes())) {
            (None, _) => Self::configured(repo),
            (Some(false), _) => Ok(Self::Never),
            (_, None | Some(b"direct")) => Ok(Self::Direct),
            (_, Some(b"inherit")) => Ok(Self::Inherit),
            _ => Err(Error::usage("option '--track' expects \"direct\" or \"inherit\"")),
        }
    }
}

/// The full name of the branch, local or remote-tracking, that `start` names.
pub fn trackable(repo: &Repo, start: &[u8], track: Track) -> Result<Option<BString>> {
    let name = revision::substitute(repo, start)?;
    let mut found = Vec::new();
    for folder in ["", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"] {
        found.extend(Some(repo.follow_ref(&cat!(folder, name))?).filter(|(_, id)| id.is_some()));
    }
    found.extend(Some(repo.follow_ref(&cat!("refs/remotes/", name, "/HEAD"))?).filter(|(_, id)| id.is_some()));
    if found.len() > 1 && repo.config.bool_or("core.warnAmbiguousRefs", true)? {
        return Err(fatal!("ambiguous object name: '{name}'").hint("give the ref's full name"));
    }
    let full = found.into_iter().next().map(|(full, _)| full);
    let branch = full.filter(|full| full.starts_with(b"refs/heads/") || !remotes::fetched_from(repo, full).is_empty());
    if branch.is_none() && track == Track::Direct {
        return Err(fatal!("cannot set up tracking information; starting point '{name}' is not a branch"));
    }
    Ok(branch)
}

/// The remote and its refs that a branch should merge, if it starts from the ref `start`.
fn to_merge(repo: &Repo, branch: &[u8], start: &[u8], track: Track) -> Result<Option<(BString, Vec<BString>)>> {
    if track == Track::Inherit {
        let key = |name: &str| cat!("branch.", branch_name(start), ".", name);
        let merged: Vec<BString> = repo.config.all(key("merge")).map(|entry| entry.text().to_owned()).collect();
        let remote = repo.config.string(key("remote")).filter(|_| !merged.is_empty());
        return Ok(remote.map(|remote| (remote.to_owned(), merged)));
    }
    match (track, remotes::fetched_from(repo, start).as_slice()) {
        (Track::Never, _) | (Track::Remote | Track::Simple, []) => Ok(None),
        (_, []) => Ok(Some((".".into(), vec![start.into()]))),
        (Track::Simple, [(_, name)]) if *name != cat!("refs/heads/", branch) => Ok(None),
        (_, [(remote, name)]) => Ok(Some((remote.clone(), vec![name.clone()]))),
        _ => Err(fatal!("not tracking: ambiguous information for ref '{}'", start.as_bstr())
            .hint("several remotes fetch into that ref; give each a namespace of its own")),
    }
}

/// Makes `upstream`, a branch as it was typed, the upstream of `branch`.
pub fn set_typed_upstream(planner: &mut Planner, branch: &[u8], upstream: &[u8], quiet: bool) -> Result {
    if revision::resolve(&planner.repo, upstream)?.is_none() {
        return Err(fatal!("the requested upstream branch '{}' does not exist", upstream.as_bstr())
            .hint("fetch it first, or push the branch with `git push -u`"));
    }
    let full = trackable(&planner.repo, upstream, Track::Direct)?;
    full.map_or(Ok(()), |full| set_up_tracking(planner, branch, &full, Track::Direct, quiet))
}

pub fn set_up_tracking(planner: &mut Planner, branch: &[u8], start: &[u8], track: Track, quiet: bool) -> Result {
    match to_merge(&planner.repo, branch, start, track)? {
        Some((remote, merged)) => record_upstream(planner, branch, &remote, &merged, quiet),
        None if track == Track::Inherit => {
            Ok(put!(planner.err, "warning: asked to inherit tracking from '", start, "', which tracks nothing\n")?)
        }
        None => Ok(()),
    }
}

/// Writes that `branch` merges these refs of `remote`, which is `.` for this repository, and says so.
pub fn record_upstream(planner: &mut Planner, branch: &[u8], remote: &[u8], merged: &[BString], quiet: bool) -> Result {
    let local = remote == b".";
    if local && merged.contains(&cat!("refs/heads/", branch)) {
        return Ok(put!(planner.err, "warning: not setting branch '", branch, "' as its own upstream\n")?);
    }
    let rebases = match planner.repo.config.string("branch.autoSetupRebase").map(|value| value.as_bytes()) {
        None | Some(b"never") => false,
        Some(b"local") => local,
        Some(b"remote") => !local,
        Some(b"always") => true,
        Some(_) => return Err(fatal!("malformed value for branch.autoSetupRebase")),
    };
    if rebases && merged.len() > 1 {
        return Err(fatal!("cannot inherit several upstreams when rebasing is requested"));
    }
    let key = |name: &str| cat!("branch.", branch, ".", name);
    planner.edit_config(|config| {
        config.set(key("remote"), remote)?;
        config.unset(key("merge"))?;
        merged.iter().try_for_each(|name| config.add(key("merge"), name))?;
        if rebases { config.set(key("rebase"), "true") } else { Ok(()) }
    })?;
    let shown = |name: &BString| {
        let short = branch_name(name);
        if local { short.into() } else { cat!(remote, "/", short) }
    };
    let tracked = match merged {
        _ if quiet => return Ok(()),
        [only] => cat!(" '", shown(only), if rebases { "' by rebasing." } else { "'." }),
        _ => cat!(":\n  ", bstr::join("\n  ", merged.iter().map(shown))),
    };
    Ok(put!(planner.out, "branch '", branch, "' set up to track", tracked, "\n")?)
}
