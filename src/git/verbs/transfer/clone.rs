//! `git clone`.

use std::path::PathBuf;

use bstr::{BString, ByteSlice};

use super::mapping::{self, Mapping};
use super::{NO_PROGRAM, fetch};
use crate::base::bytes::of_path;
use crate::base::{Bytes, Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::config::parse_setting;
use crate::git::index::Index;
use crate::git::objects::{HashKind, Kind};
use crate::git::plan::Planner;
use crate::git::remote::{Advertisement, Depth, Refspec, Remote, RemoteRef, Service, hash_kind};
use crate::git::repo::{Area, Location, Target, real_path, refs};
use crate::git::verbs::{Route, Verb, plan_within};
use crate::git::worktree::Attributes;
use crate::git::{Invocation, Repo};

pub const VERB: Verb = Verb {
    name: "clone",
    // Objects are always copied, never linked or borrowed.
    grammar: Grammar::new(&[
        "v,verbose q,quiet progress n,no-checkout bare mirror l,local no-hardlinks o,origin= b,branch= depth= single-branch",
        "no-tags c,config= template= j,jobs=",
    ])
    .refusing(&[
        ("u,upload-pack=", NO_PROGRAM),
        ("filter= sparse", "partial clones can't be read"),
        ("s,shared reference= reference-if-able= separate-git-dir=", "a clone keeps its own objects, in its own .git"),
        ("recursive,recurse-submodules=?", "run `git submodule update --init --recursive` afterwards"),
    ]),
    route: |_| Route::Create(open, plan),
};

fn is_bare(args: &Args) -> bool {
    args.flag("bare") || args.flag("mirror")
}

fn destination(call: &Invocation, args: &Args) -> Result<PathBuf> {
    let folder = match args.operands()[..] {
        [_, folder] if !folder.is_empty() => folder.to_owned(),
        [url] => {
            let url = url.trim_end_with(|c| c == '/');
            let url = url.strip_suffix(b"/.git").unwrap_or(url);
            let name = &url[url.rfind_byteset(b"/:").map_or(0, |at| at + 1)..];
            let name = name.strip_suffix(b".git").unwrap_or(name);
            if matches!(name, b"" | b"." | b"..") || name.contains(&b'@') {
                return Err(fatal!("no folder name could be guessed").hint("give one after the URL"));
            }
            cat!(name, if is_bare(args) { ".git" } else { "" })
        }
        _ => return Err(Error::usage("usage: git clone [<options>] <repository> [<directory>]")),
    };
    Ok(real_path(&call.path(&folder)))
}

fn open(call: &Invocation, args: &Args) -> Result<Repo> {
    let top = destination(call, args)?;
    let location = if is_bare(args) { Location::new(&top, None) } else { Location::new(&top.join(".git"), Some(&top)) };
    let mut call = call.clone();
    call.settings
        .extend(args.values("config").into_iter().map(|word| parse_setting(word)).collect::<Result<Vec<_>>>()?);
    Repo::unmade(&call, location, HashKind::Sha1)
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    // It is only a limit, and one job at a time is within any.
    args.number::<i32>("jobs")?;
    let (repo, operands) = (&planner.repo, args.operands());
    let top = repo.location.top().to_owned();
    if repo.exists() || (top.exists() && !top.read_dir().is_ok_and(|mut names| names.next().is_none())) {
        return Err(fatal!("destination path '{}' already exists and is not an empty directory.", top.display()));
    }
    let name = args
        .value("origin")
        .or(repo.config.string("clone.defaultRemoteName"))
        .unwrap_or(b"origin".as_bstr())
        .to_owned();
    if !refs::is_valid(&cat!("refs/remotes/", name, "/HEAD")) {
        return Err(fatal!("'{name}' is not a valid remote name"));
    }
    let typed = operands.first().copied().unwrap_or_default();
    let remote = Remote { name, ..repo.remote(typed, Service::Fetch)? };
    // Git keeps a path as it was typed, only made absolute, and takes no depth from one.
    let is_path = remote.url.starts_with(b"/") && !remote.shown.contains_str("://");
    let url = if is_path { of_path(&repo.call.path(typed)).to_owned() } else { typed.to_owned() };
    let depth = if is_path && args.toggle("local") != Some(false) { Depth::Unchanged } else { fetch::depth(args)? };
    if depth != fetch::depth(args)? {
        put!(planner.err, "warning: --depth is ignored in local clones; use file:// instead.\n")?;
    }
    let offered = planner.remote_refs(&remote, Service::Fetch)?;
    planner.repo.objects.hash = hash_kind(offered.sha256);
    let start = start(&offered, args)?;
    let unborn = offered
        .head
        .as_ref()
        .and_then(|name| name.strip_prefix(b"refs/heads/"))
        .map(|name| cat!("--initial-branch=", name));
    let template = args.value("template").map(|folder| cat!("--template=", folder));
    plan_within(
        planner,
        &["init".into(), "-q".into()].into_iter().chain(unborn).chain(template).map(Bytes).collect::<Vec<_>>(),
    )?;
    if !args.flag("quiet") {
        put!(planner.err, "Cloning into '", of_path(&top), "'...\n")?;
    }
    let single = args.toggle("single-branch").unwrap_or(args.value("depth").is_some());
    let spec = refspec(args, &remote, start.filter(|_| single));
    configure(planner, args, &remote, &url, &spec)?;
    let mut specs = vec![spec];
    specs.extend((!single && !args.flag("no-tags")).then(|| Refspec::new("refs/tags/*", "refs/tags/*", true)));
    let mut mappings = mapping::select(&offered, &specs, 0)?;
    let wants = mappings.iter().map(|mapping| mapping.id).chain(start.map(|start| start.id.0)).collect();
    planner.fetch_objects(&remote, wants, depth, &offered)?;
    if single && !args.flag("no-tags") {
        fetch::follow_tags(planner, &remote, &offered, &mut mappings)?;
    }
    store(planner, &remote, &mappings)?;
    settle(planner, args, &remote, &offered, start, &cat!("clone: from ", crate::git::remote::display_url(&url)))
}

/// The branch or tag to begin on, or else the remote's detached HEAD.
fn start<'a>(offered: &'a Advertisement, args: &Args) -> Result<Option<&'a RemoteRef>> {
    let Some(name) = args.value("branch") else {
        return Ok(offered.head.as_ref().and_then(|name| offered.find(name)).or(offered.find(b"HEAD")));
    };
    let found = offered.find(&cat!("refs/heads/", name)).or(offered.find(&cat!("refs/tags/", name)));
    found.map(Some).ok_or_else(|| fatal!("Remote branch {name} not found in upstream"))
}

fn refspec(args: &Args, remote: &Remote, only: Option<&RemoteRef>) -> Refspec {
    let from = match only.map(|only| only.name.0.clone()).filter(|name| name != "HEAD") {
        Some(name) => name,
        None if args.flag("mirror") => "refs/*".into(),
        None => "refs/heads/*".into(),
    };
    let tracking = from
        .strip_prefix(b"refs/heads/")
        .filter(|_| !is_bare(args))
        .map(|rest| cat!("refs/remotes/", remote.name, "/", rest));
    Refspec::new(from.clone(), tracking.unwrap_or(from), true)
}

fn configure(planner: &mut Planner, args: &Args, remote: &Remote, url: &[u8], spec: &Refspec) -> Result {
    let key = |name: &str| cat!("remote.", remote.name, ".", name);
    let mut settings: Vec<(BString, BString)> = Vec::new();
    for word in args.values("config") {
        let (key, value) = parse_setting(word)?;
        settings.push((key.0, value.map_or("true".into(), |value| value.0)));
    }
    settings.push((key("url"), url.into()));
    settings.extend(args.flag("no-tags").then(|| (key("tagOpt"), "--no-tags".into())));
    if !args.flag("bare") || args.flag("mirror") {
        settings.push((key("fetch"), cat!("+", spec.from, ":", spec.to.clone().unwrap_or_default())));
    }
    settings.extend(args.flag("mirror").then(|| (key("mirror"), "true".into())));
    planner.edit_config(|config| settings.iter().try_for_each(|(key, value)| config.add(key, value)))
}

fn store(planner: &mut Planner, remote: &Remote, mappings: &[Mapping]) -> Result {
    for (local, id) in mappings.iter().filter_map(|mapping| Some((mapping.local.as_ref()?, mapping.id))) {
        planner.set_ref(local, Some(Target::Id(id)))?;
        planner.fetched(local, remote);
    }
    Ok(())
}

/// Sets up HEAD and its branch, and checks it out.
fn settle(
    planner: &mut Planner,
    args: &Args,
    remote: &Remote,
    offered: &Advertisement,
    start: Option<&RemoteRef>,
    message: &[u8],
) -> Result {
    let tracking = |name: &[u8]| Some(cat!("refs/remotes/", remote.name, "/", name.strip_prefix(b"refs/heads/")?));
    if let Some(theirs) = offered
        .head
        .as_ref()
        .and_then(|name| tracking(name))
        .filter(|name| matches!(planner.repo.read_ref(name), Ok(Some(_))))
    {
        planner.repoint_ref(&cat!("refs/remotes/", remote.name, "/HEAD"), Target::Symbolic(theirs.into()), message)?;
    }
    let commit = start.map(|start| planner.repo.objects.peel(start.id.0, Some(Kind::Commit))).transpose()?.flatten();
    let branch = start.map_or(planner.repo.head()?.branch, |start| {
        Some(start.name.0.clone()).filter(|name| name.starts_with(b"refs/heads/"))
    });
    if let Some(name) = &branch {
        planner.set_ref(b"HEAD", Some(Target::Symbolic(name.clone().into())))?;
        if !is_bare(args) {
            planner.record_upstream(&name["refs/heads/".len()..], &remote.name, std::slice::from_ref(name), true)?;
        }
    }
    let Some(commit) = commit else {
        return Ok(put!(planner.err, "warning: You appear to have cloned an empty repository.\n")?);
    };
    match branch {
        Some(_) => planner.update_ref(b"HEAD", commit, message)?,
        None => planner.repoint_ref(b"HEAD", Target::Id(commit), message)?,
    }
    if is_bare(args) || args.flag("no-checkout") {
        return Ok(());
    }
    populate(planner, commit)
}

/// Fills the empty index and worktree of a new repository.
pub fn populate(planner: &mut Planner, commit: crate::git::ObjectId) -> Result {
    let index = Index::from_tree(&planner.repo.objects, planner.repo.commit(commit)?.tree)?;
    let attributes = Attributes::of_index(&planner.repo, &index)?;
    index.entries().iter().try_for_each(|entry| planner.check_out(&Area::Work, entry, &attributes))?;
    planner.set_index(index)
}
