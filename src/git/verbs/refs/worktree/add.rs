//! `git worktree add`.

use bstr::{BStr, BString, ByteSlice};

use super::{absolute, make_room, record};
use crate::base::{Bytes, Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::branch::{NewBranch, Track, branch_meant, check_new_branch, create_branch, valid_branch_name};
use crate::git::config::edit::Document;
use crate::git::index::Index;
use crate::git::objects::Kind;
use crate::git::planner::Planner;
use crate::git::repo::{Area, Target, index_without_caches};
use crate::git::verbs::{Route, Verb};
use crate::git::{Mode, ObjectId, Repo, attributes, remotes, revision, sparse, worktrees};
use crate::sys::split_path;

/// Git's exit status when the new branch can't be made.
const BRANCH_FAILED: u8 = 255;

pub const ADD: Verb = Verb {
    name: "worktree add",
    grammar: Grammar::new(&["f,force b= B= orphan d,detach checkout lock reason= q,quiet track guess-remote"]),
    route: |_| Route::Plan(plan),
};

/// What the new worktree is to be on.
enum Start {
    /// A branch or a commit that exists.
    At(BString),
    NewBranch {
        name: BString,
        from: BString,
    },
    /// A branch with no commit yet.
    Orphan(BString),
}

fn check_options(args: &Args, has_start: bool) -> Result {
    args.exclusive(&["b", "B", "detach"])?;
    ["detach", "track"].into_iter().try_for_each(|other| args.exclusive(&["orphan", other]))?;
    if args.flag("orphan") && (has_start || args.toggle("checkout") == Some(false)) {
        return Err(fatal!("option '--orphan' takes no commit and no '--no-checkout'"));
    }
    if args.flag("reason") && !args.flag("lock") {
        return Err(fatal!("the option '--reason' requires '--lock'"));
    }
    Ok(())
}

fn only_remote_branch(repo: &Repo, name: &[u8]) -> Result<Option<BString>> {
    Ok(<[_; 1]>::try_from(remotes::with_branch(repo, name)?).ok().map(|[(_, tracking)]| tracking))
}

fn choose_start(repo: &Repo, args: &Args, folder: &BStr, typed: Option<&BStr>) -> Result<Start> {
    let named = args.value("b").or(args.value("B"));
    let typed = typed.map(|typed| if typed == "-" { "@{-1}".into() } else { typed });
    let name: BString = named.unwrap_or(folder).into();
    Ok(match typed {
        _ if args.flag("orphan") => Start::Orphan(name),
        _ if args.flag("detach") => Start::At(typed.unwrap_or("HEAD".into()).into()),
        Some(from) if named.is_some() => Start::NewBranch { name, from: from.into() },
        Some(typed) if revision::resolve_as(repo, typed, Kind::Commit)?.is_some() => Start::At(typed.into()),
        Some(typed) => match only_remote_branch(repo, typed)? {
            Some(from) => Start::NewBranch { name: typed.into(), from },
            None => Start::At(typed.into()),
        },
        None if named.is_none() && repo.ref_id(cat!("refs/heads/", name))?.is_some() => Start::At(name),
        None => {
            let guess =
                args.toggle("guess-remote").map_or_else(|| repo.config.bool_or("worktree.guessRemote", false), Ok)?;
            match if guess && named.is_none() { only_remote_branch(repo, &name)? } else { None } {
                Some(from) => Start::NewBranch { name, from },
                None if repo.head()?.id.is_none() && repo.refs(b"refs/heads/")?.is_empty() => Start::Orphan(name),
                None => Start::NewBranch { name, from: "HEAD".into() },
            }
        }
    })
}

/// Makes any new branch, and gives what the worktree's HEAD is to hold.
fn settle(planner: &mut Planner, args: &Args, start: Start) -> Result<Target> {
    let repo = &planner.repo;
    let commit = |spec: &BString| {
        revision::resolve_as(repo, spec, Kind::Commit)?.ok_or_else(|| fatal!("invalid reference: {spec}"))
    };
    let check_free = |full: &BString| match worktrees::using(repo, full, false)?.filter(|_| !args.flag("force")) {
        Some(user) => {
            Err(fatal!("'{}' is already used by worktree at '{}'", revision::shorten_ref(repo, full), user.path))
        }
        None => Ok(()),
    };
    let branch = match start {
        Start::At(_) if args.toggle("track").is_some() => {
            return Err(fatal!("--[no-]track can only be used if a new branch is created"));
        }
        Start::At(spec) => {
            let (id, full) = (commit(&spec)?, cat!("refs/heads/", branch_meant(repo, &spec)?));
            if args.flag("detach") || repo.ref_id(&full)?.is_none() {
                return Ok(Target::Id(id));
            }
            check_free(&full).map(|()| full)?
        }
        Start::Orphan(name) => {
            let name = valid_branch_name(repo, &name)?;
            check_new_branch(repo, &name, false, false).map(|_| cat!("refs/heads/", name))?
        }
        Start::NewBranch { name, from } => {
            let (full, force) = (cat!("refs/heads/", branch_meant(repo, &name)?), args.flag("B"));
            commit(&from)?;
            if force {
                check_free(&full)?;
            }
            let (track, quiet) = (Track::from_args(repo, args)?, args.flag("quiet"));
            let branch = NewBranch { name: &name, start: &from, track, force, may_be_current: false, quiet };
            create_branch(planner, &branch).map_err(|error| error.with_status(BRANCH_FAILED)).map(|_| full)?
        }
    };
    Ok(Target::Symbolic(branch.into()))
}

/// A name for the worktree's record that no other has, and that can stand in a ref's name.
fn record_name(repo: &Repo, folder: &BStr) -> Result<BString> {
    let (stem, taken) = (gix_validate::reference::name_partial_or_sanitize(folder), repo.git_folder("worktrees")?);
    let mut names =
        (0..=taken.len()).map(|count| if count == 0 { stem.clone() } else { cat!(stem, count.to_string()) });
    names.find(|name| taken.binary_search(name).is_err()).ok_or_else(|| fatal!("'{stem}' is taken"))
}

/// The new worktree starts with this one's own settings, apart from those about where it is.
fn inherit_config(planner: &mut Planner, name: &[u8]) -> Result {
    let repo = &planner.repo;
    let own = repo.git_file("config.worktree")?;
    let (Some(text), true) = (own, repo.config.bool_or("extensions.worktreeConfig", false)?) else { return Ok(()) };
    let path = repo.location.common_dir.path().join(crate::base::bytes::as_path(&record(name))).join("config.worktree");
    let mut config = Document::new(text, &path)?;
    ["core.bare", "core.worktree"].into_iter().try_for_each(|key| config.unset(key))?;
    planner.write_config(&path, config.text())
}

fn check_out(planner: &mut Planner, path: &Bytes, name: &[u8], commit: Option<ObjectId>) -> Result {
    let repo = &planner.repo;
    let tree = repo.tree_or_empty(commit)?;
    let mut index = Index::from_tree(&repo.objects, tree)?;
    if let Some(patterns) = sparse::Patterns::of(repo)? {
        patterns.mark(&mut index);
    }
    let (attributes, area) = (attributes::of_index(repo, &index)?, Area::Folder(path.clone()));
    planner.write_git_file(cat!(record(name), "/index"), index_without_caches(&planner.repo, &index)?)?;
    for entry in index.entries().iter().filter(|entry| !entry.flags.skip_worktree) {
        // The area allows this one name, for the pointer to the Git folder.
        crate::git::plan::check_path(&entry.path, entry.mode)?;
        planner.check_out(&area, entry, &attributes)?;
    }
    Ok(())
}

fn plan(planner: &mut Planner, args: &Args) -> Result {
    let (path, typed) = match *args.operands().as_slice() {
        [path] => (absolute(&planner.repo, path), None),
        [path, start] => (absolute(&planner.repo, path), Some(start)),
        _ => return Err(Error::usage("usage: git worktree add [<options>] PATH [COMMIT]")),
    };
    check_options(args, typed.is_some())?;
    let folder = split_path(&path).1.as_bstr();
    let head = settle(planner, args, choose_start(&planner.repo, args, folder, typed)?)?;
    make_room(planner, &path, args.count("force"))?;
    let name = record_name(&planner.repo, folder)?;
    let own = |file: &str| cat!(record(&name), "/", file);
    let commit = match &head {
        Target::Id(id) => Some(*id),
        Target::Symbolic(branch) => planner.repo.ref_id(branch)?,
    };
    planner.write_git_file(own("gitdir"), cat!(path, "/.git\n"))?;
    planner.write_git_file(own("commondir"), "../..\n")?;
    planner.write_git_file(own("HEAD"), cat!(head.text(), "\n"))?;
    if args.flag("lock") {
        planner
            .write_git_file(own("locked"), cat!(args.value("reason").unwrap_or("added with --lock".into()), "\n"))?;
    }
    inherit_config(planner, &name)?;
    if planner.repo.config.bool_or("core.sparseCheckout", false)?
        && let Some(patterns) = planner.repo.git_file(sparse::FILE)?
    {
        planner.write_git_file(own(sparse::FILE), patterns)?;
    }
    let pointer = cat!("gitdir: ", planner.repo.location.common_dir, "/", record(&name), "\n");
    planner.set_bytes(&Area::Folder(path.clone()), b".git", Mode::File, &pointer)?;
    let fills = args.toggle("checkout") != Some(false);
    if fills {
        check_out(planner, &path, &name, commit)?;
    }
    let Some(id) = commit else { return Ok(()) };
    planner.log(&own("HEAD"), None, commit, b"", false)?;
    if fills {
        planner.write_git_file(own("ORIG_HEAD"), format!("{id}\n"))?;
        if head.id().is_none() {
            planner.log(&own("HEAD"), commit, commit, b"reset: moving to HEAD", false)?;
        }
        if !args.flag("quiet") {
            put!(planner.out, crate::git::pretty::format_commit(&planner.repo, id, b"HEAD is now at %h %s")?, "\n")?;
        }
    }
    Ok(())
}
