//! `git clone`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bstr::{BStr, BString, ByteSlice};

use super::mapping::{self, Mapping};
use super::{NO_PROGRAM, fetch, fetch_match, shallow};
use crate::base::bytes::of_path;
use crate::base::{Bytes, Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::branch::record_upstream;
use crate::git::config::parse_setting;
use crate::git::index::Index;
use crate::git::objects::{HashKind, Kind};
use crate::git::pathspec::Pathspec;
use crate::git::plan::FollowUpCommand;
use crate::git::planner::{Planner, promised};
use crate::git::remote::{
    self, Advertisement, Depth, NO_REPOSITORY, Refspec, Remote, RemoteRef, Service, filter, hash_kind,
};
use crate::git::repo::{Area, Location, Target, real_path, refs};
use crate::git::verbs::checkout::sparse_checkout;
use crate::git::verbs::{Route, Verb, plan_within};
use crate::git::{Invocation, Mode, Repo, attributes, sparse};

pub const VERB: Verb = Verb {
    name: "clone",
    // Objects are always copied, never linked or borrowed.
    grammar: Grammar::new(&[
        "v,verbose q,quiet progress n,no-checkout bare mirror l,local no-hardlinks o,origin= b,branch= depth= single-branch",
        "no-tags c,config= template= j,jobs= filter= recursive,recurse-submodules=? shallow-submodules",
        "sparse ref-format= remote-submodules shallow-since= shallow-exclude= separate-git-dir= reject-shallow",
        "also-filter-submodules 4,ipv4 6,ipv6",
    ])
    .refusing(&[
        ("u,upload-pack=", NO_PROGRAM),
        ("s,shared reference= reference-if-able= dissociate", "a clone borrows no other repository's objects"),
        ("server-option=", super::NO_SERVER_OPTIONS),
        ("bundle-uri=", "it would reach an address that the policy hasn't judged"),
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
            let name = name.strip_suffix(b".git").or(name.strip_suffix(b".bundle")).unwrap_or(name);
            if matches!(name, b"" | b"." | b"..") || name.contains(&b'@') {
                return Err(fatal!("no folder name could be guessed").hint("give one after the URL"));
            }
            cat!(name, if is_bare(args) { ".git" } else { "" })
        }
        _ => return Err(Error::usage("usage: git clone [<options>] <repository> [<directory>]")),
    };
    Ok(real_path(&call.path(&folder)))
}

/// With `GIT_WORK_TREE`, the destination is the Git folder alone.
fn named_worktree(call: &Invocation) -> Option<PathBuf> {
    call.filled("GIT_WORK_TREE").map(|folder| real_path(&call.path(folder)))
}

fn check_destination(repo: &Repo, typed: Option<&BStr>) -> Result {
    let top = repo.location.top();
    if top.exists() && named_worktree(&repo.call).is_some_and(|named| named == top) {
        return Err(fatal!("working tree '{}' already exists.", top.display()));
    }
    for folder in [top, repo.location.git_dir.path()] {
        if repo.exists() || (folder.exists() && !folder.read_dir().is_ok_and(|mut names| names.next().is_none())) {
            return Err(fatal!(
                "destination path '{}' already exists and is not an empty directory.",
                typed.unwrap_or(of_path(folder.file_name().map_or(folder, AsRef::as_ref)))
            ));
        }
    }
    Ok(())
}

/// The pathspecs of the submodules that are to be cloned too.
fn submodule_paths(args: &Args) -> Vec<&BStr> {
    let given = args.options().rev().filter(|(name, ..)| *name == "recurse-submodules");
    let mut paths: Vec<&BStr> =
        given.take_while(|(_, negated, _)| !negated).map(|(.., path)| path.unwrap_or(".".into())).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// A plan changes one repository, so the submodules follow as a command of their own.
fn queue_submodules(planner: &mut Planner, args: &Args) -> Result {
    let (paths, index) = (submodule_paths(args), planner.repo.index()?);
    if paths.is_empty() {
        return Ok(());
    }
    let spec = Pathspec::parse(&planner.repo, &paths)?;
    let chosen = index
        .entries()
        .iter()
        .filter(|entry| entry.mode == Mode::Submodule && spec.matches_entry(&entry.path, entry.mode));
    let chosen: Vec<Bytes> = chosen.map(|entry| cat!(":(literal)", entry.path).into()).collect();
    if chosen.is_empty() {
        return Ok(());
    }
    let mut words = Vec::from(["submodule", "update", "--init", "--recursive"].map(Bytes::from));
    if args.flag("quiet") {
        words.push("--quiet".into());
    }
    if args.flag("shallow-submodules") {
        words.push("--depth=1".into());
    }
    if args.flag("remote-submodules") {
        words.extend(["--remote".into(), "--no-fetch".into()]);
    }
    let configured = planner.repo.config.bool_or("clone.filterSubmodules", false)?;
    if args.toggle("also-filter-submodules").unwrap_or(configured) {
        words.extend(args.value("filter").map(|filter| cat!("--filter=", filter).into()));
    }
    words.push("--".into());
    words.extend(chosen);
    let folder = Bytes::of_path(planner.repo.location.top());
    planner.sequel =
        Some(FollowUpCommand { script: Bytes::default(), folder, on_success: words, on_failure: Vec::new() });
    Ok(())
}

fn open(call: &Invocation, args: &Args) -> Result<Repo> {
    let top = destination(call, args)?;
    args.exclusive(&["bare", "separate-git-dir"])?;
    args.exclusive(&["mirror", "separate-git-dir"])?;
    let location = match named_worktree(call) {
        _ if let Some(folder) = args.value("separate-git-dir") => {
            Location::new(&real_path(&call.path(folder)), Some(&top))
        }
        _ if is_bare(args) => Location::new(&top, None),
        Some(worktree) => Location::new(&top, Some(&worktree)),
        None => Location::new(&top.join(".git"), Some(&top)),
    };
    let mut call = call.clone();
    call.settings
        .extend(args.values("config").into_iter().map(|word| parse_setting(word)).collect::<Result<Vec<_>>>()?);
    Repo::unmade(&call, location, HashKind::Sha1)
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    fetch::note_jobs(planner, args)?;
    let lacking = ["filter", "recurse-submodules"].into_iter().find(|name| !args.flag(name));
    if let Some(name) = lacking.filter(|_| args.flag("also-filter-submodules")) {
        return Err(fatal!("the option '--also-filter-submodules' requires '--{name}'"));
    }
    let (repo, operands) = (&planner.repo, args.operands());
    let top = repo.location.top().to_owned();
    check_destination(repo, operands.get(1).copied())?;
    let name = args
        .value("origin")
        .or(repo.config.string("clone.defaultRemoteName"))
        .unwrap_or(b"origin".as_bstr())
        .to_owned();
    if !refs::is_valid(&cat!("refs/remotes/", name, "/HEAD")) {
        return Err(fatal!("'{name}' is not a valid remote name"));
    }
    let typed = operands.first().copied().unwrap_or_default();
    let wished_filter = args.value("filter").map(filter::checked).transpose()?;
    let mut remote = Remote {
        name,
        is_promisor: wished_filter.is_some(),
        family: super::ip_family(args),
        ..remote::named(repo, typed, Service::Fetch)?
    };
    // Git keeps a path as it was typed, only made absolute, and takes no depth from one.
    let is_path = remote.url.starts_with(b"/") && !remote.shown.contains_str("://");
    let url = if is_path { of_path(&repo.call.path(typed)).to_owned() } else { typed.to_owned() };
    let is_local = is_path && args.toggle("local") != Some(false);
    let wished_depth = if shallow::is_cut(args)? { Depth::Cut } else { shallow::depth(args)? };
    let depth = if is_local { Depth::Unchanged } else { wished_depth };
    if depth != wished_depth {
        put!(planner.err, "warning: --depth is ignored in local clones; use file:// instead.\n")?;
    }
    if is_local && wished_filter.is_some() {
        put!(planner.err, "warning: --filter is ignored in local clones; use file:// instead.\n")?;
    } else {
        remote.filter.clone_from(&wished_filter);
    }
    let mut offered = planner.remote_refs(&remote, Service::Fetch).map_err(|error| {
        if is_path && error.to_string().ends_with(NO_REPOSITORY) {
            fatal!("repository '{typed}' does not exist")
        } else {
            error
        }
    })?;
    planner.repo.objects.hash = hash_kind(offered.sha256);
    remote.cut = shallow::cut(&planner.repo, args, &offered)?;
    if offered.bundle.is_some() {
        offered.head = guess_head(&planner.repo, &offered);
    }
    let start = start(&offered, args, &remote)?;
    let unborn = offered
        .head
        .as_ref()
        .and_then(|name| name.strip_prefix(b"refs/heads/"))
        .map(|name| cat!("--initial-branch=", name));
    let template = args.value("template").map(|folder| cat!("--template=", folder));
    let ref_format = args.value("ref-format").map(|name| cat!("--ref-format=", name));
    let separate = args.value("separate-git-dir").map(|folder| cat!("--separate-git-dir=", folder));
    let words =
        [Some("init".into()), Some("-q".into()), Some("--shared=umask".into()), unborn, template, ref_format, separate];
    plan_within(planner, &words.into_iter().flatten().map(Bytes).collect::<Vec<_>>())?;
    if !args.flag("quiet") {
        put!(planner.err, "Cloning into '", of_path(&top), "'...\n")?;
    }
    let single = args.toggle("single-branch").unwrap_or(wished_depth != Depth::Unchanged);
    let spec = refspec(args, &remote, start.filter(|_| single));
    configure(planner, args, &remote, &url, spec.as_ref())?;
    if let Some(filter) = &wished_filter {
        fetch::register_promisor(planner, &remote, filter)?;
    }
    if args.flag("sparse") && is_bare(args) {
        return Err(failed!("failed to initialize sparse-checkout: a bare repository has no worktree"));
    } else if args.flag("sparse") {
        sparse_checkout::configure(planner, &[("core.sparseCheckout", true), ("core.sparseCheckoutCone", true)])?;
        planner.write_git_file(sparse::FILE, sparse_checkout::TOP_ONLY)?;
    }
    // Those that `-c` and the user's own config give count too.
    let mut specs = remote.refspecs(&planner.repo, Service::Fetch)?;
    specs.extend(spec);
    specs.extend((!single && !args.flag("no-tags")).then(|| Refspec::new("refs/tags/*", "refs/tags/*", true)));
    let mut mappings = mapping::select(&offered, &specs, 0)?;
    let mut wants: BTreeSet<_> =
        mappings.iter().map(|mapping| mapping.id).chain(start.map(|start| start.id.0)).collect();
    if is_local {
        // Git copies a local repository's objects whole, and uv counts on those that no branch leads to.
        wants.extend(offered.refs.iter().map(|found| found.id.0));
    }
    remote.may_be_shallow = true;
    planner.fetch_objects(&remote, wants, depth, &offered)?;
    let configured = planner.repo.config.bool_or("clone.rejectShallow", false)?;
    if args.toggle("reject-shallow").unwrap_or(configured) {
        check_whole(planner, depth)?;
    }
    if single && !args.flag("no-tags") {
        fetch_match::follow_tags(planner, &remote, &offered, &mut mappings)?;
    }
    store(planner, &mappings)?;
    settle(planner, args, &remote, &offered, start, &cat!("clone: from ", crate::git::remote::display_url(&url)))?;
    queue_submodules(planner, args)
}

/// For `--reject-shallow`, once the objects have come.
fn check_whole(planner: &Planner, depth: Depth) -> Result {
    if depth != Depth::Unchanged {
        return Err(fatal!("ztac-git can't tell whether the source is shallow while it makes a shallow clone")
            .hint("give --no-reject-shallow, or clone the whole history"));
    }
    if planner.repo.shallow()?.is_empty() {
        Ok(())
    } else {
        Err(fatal!("source repository is shallow, reject to clone."))
    }
}

/// A bundle doesn't say which branch its HEAD is on.
fn guess_head(repo: &Repo, offered: &Advertisement) -> Option<Bytes> {
    let head = offered.find(b"HEAD")?;
    let usual = repo.config.string("init.defaultBranch").into_iter().chain(["master".into()]);
    let usual = usual.filter_map(|name| offered.find(&cat!("refs/heads/", name)));
    let mut branches = usual.chain(offered.refs.iter().filter(|found| found.name.starts_with(b"refs/heads/")));
    branches.find(|branch| branch.id == head.id).map(|branch| branch.name.clone())
}

/// The branch or tag to begin on, or else the remote's detached HEAD.
fn start<'a>(offered: &'a Advertisement, args: &Args, remote: &Remote) -> Result<Option<&'a RemoteRef>> {
    let Some(name) = args.value("branch") else {
        return Ok(offered.head.as_ref().and_then(|name| offered.find(name)).or(offered.find(b"HEAD")));
    };
    let found = offered.find(&cat!("refs/heads/", name)).or(offered.find(&cat!("refs/tags/", name)));
    found.map(Some).ok_or_else(|| fatal!("Remote branch {name} not found in upstream {}", remote.name))
}

/// A single branch that is a detached HEAD has none, since there is nothing to follow.
fn refspec(args: &Args, remote: &Remote, only: Option<&RemoteRef>) -> Option<Refspec> {
    let from = match only.map(|only| only.name.0.clone()) {
        Some(name) if name == "HEAD" => return None,
        Some(name) => name,
        None if args.flag("mirror") => "refs/*".into(),
        None => "refs/heads/*".into(),
    };
    let tracking = from
        .strip_prefix(b"refs/heads/")
        .filter(|_| !is_bare(args))
        .map(|rest| cat!("refs/remotes/", remote.name, "/", rest));
    Some(Refspec::new(from.clone(), tracking.unwrap_or(from), true))
}

fn configure(planner: &mut Planner, args: &Args, remote: &Remote, url: &[u8], spec: Option<&Refspec>) -> Result {
    let key = |name: &str| cat!("remote.", remote.name, ".", name);
    let mut settings: Vec<(BString, BString)> = Vec::new();
    for word in args.values("config") {
        let (key, value) = parse_setting(word)?;
        settings.push((key.0, value.map_or("true".into(), |value| value.0)));
    }
    settings.extend(submodule_paths(args).into_iter().map(|path| ("submodule.active".into(), path.into())));
    settings.push((key("url"), url.into()));
    settings.extend(args.flag("no-tags").then(|| (key("tagOpt"), "--no-tags".into())));
    if let Some(spec) = spec.filter(|_| !args.flag("bare") || args.flag("mirror")) {
        settings.push((key("fetch"), cat!("+", spec.from, ":", spec.to.clone().unwrap_or_default())));
    }
    settings.extend(args.flag("mirror").then(|| (key("mirror"), "true".into())));
    planner.edit_config(|config| settings.iter().try_for_each(|(key, value)| config.add(key, value)))
}

fn store(planner: &mut Planner, mappings: &[Mapping]) -> Result {
    for (local, id) in mappings.iter().filter_map(|mapping| Some((mapping.local.as_ref()?, mapping.id))) {
        planner.set_ref(local, Some(Target::Id(id)))?;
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
            record_upstream(planner, &name["refs/heads/".len()..], &remote.name, std::slice::from_ref(name), true)?;
        }
    }
    let Some(commit) = commit else {
        let problem = if offered.refs.is_empty() {
            "You appear to have cloned an empty repository."
        } else {
            "remote HEAD refers to nonexistent ref, unable to checkout"
        };
        return Ok(put!(planner.err, "warning: ", problem, "\n")?);
    };
    match branch {
        Some(_) => planner.update_ref(b"HEAD", commit, message)?,
        None => planner.repoint_ref(b"HEAD", Target::Id(commit), message)?,
    }
    if is_bare(args) || args.flag("no-checkout") {
        return Ok(());
    }
    populate(planner, commit, remote.is_promisor.then_some(remote))
}

/// Fills the empty index and worktree of a new repository. A partial clone gets what it lacks from `promisor`.
pub fn populate(planner: &mut Planner, commit: crate::git::ObjectId, promisor: Option<&Remote>) -> Result {
    let tree = planner.repo.commit(commit)?.tree;
    if let Some(remote) = promisor {
        fetch_trees(planner, remote, tree)?;
    }
    let mut index = Index::from_tree(&planner.repo.objects, tree)?;
    if let Some(text) = planner.repo.git_file(sparse::FILE)? {
        sparse::Patterns::parse(&planner.repo, &text)?.mark(&mut index);
    }
    let present = || index.entries().iter().filter(|entry| !entry.flags.skip_worktree);
    if let Some(remote) = promisor {
        promised::fetch_promised(
            planner,
            remote,
            &present().filter(|entry| entry.mode.is_blob()).map(|entry| entry.id).collect(),
        )?;
    }
    let attributes = attributes::of_index(&planner.repo, &index)?;
    present().try_for_each(|entry| planner.check_out(&Area::Work, entry, &attributes))?;
    planner.set_index(index)
}

/// Brings the trees at and below `top` that a filter has left out.
fn fetch_trees(planner: &mut Planner, remote: &Remote, top: crate::git::ObjectId) -> Result {
    let mut level = BTreeSet::from([top]);
    let mut seen = BTreeSet::new();
    while !level.is_empty() {
        promised::fetch_promised(planner, remote, &level)?;
        for id in std::mem::take(&mut level) {
            let folders = planner.repo.objects.tree(id)?.into_iter().filter(|entry| entry.mode == Mode::Tree);
            level.extend(folders.map(|entry| entry.id).filter(|id| seen.insert(*id)));
        }
    }
    Ok(())
}
