//! Which file a `git config` command is about.

use std::path::PathBuf;

use bstr::BStr;

use crate::base::{Error, Result};
use crate::git::args::Args;
use crate::git::config::{self, Scope};
use crate::git::objects::HashKind;
use crate::git::repo::{Location, real_path};
use crate::git::{Invocation, Repo, worktrees};

pub enum Place<'a> {
    /// Every file for reading, and the repository's for writing.
    Default,
    File(Scope, PathBuf),
    Blob(&'a BStr),
    Stdin,
}

/// The file that the caller named, as it was typed.
pub fn named_file<'a>(call: &'a Invocation, args: &'a Args) -> Option<&'a BStr> {
    args.value("file").or(call.var("GIT_CONFIG"))
}

fn global_file(call: &Invocation) -> Result<PathBuf> {
    let files = config::global_files(call);
    let chosen = files.iter().rfind(|file| file.exists()).or(files.last());
    chosen.cloned().ok_or_else(|| fatal!("there is no global config file: HOME is not set"))
}

fn worktree_file(repo: &Repo) -> Result<Place<'static>> {
    if repo.config.bool_or("extensions.worktreeConfig", false)? {
        return Ok(Place::File(Scope::Local, repo.location.git_dir.path().join("config.worktree")));
    }
    if worktrees::list(repo)?.len() > 1 {
        return Err(fatal!("--worktree cannot be used with several worktrees unless extensions.worktreeConfig is on"));
    }
    Ok(Place::File(Scope::Local, repo.config_path()))
}

impl<'a> Place<'a> {
    pub fn of(call: &'a Invocation, args: &'a Args, repo: Option<&Repo>) -> Result<Self> {
        let scopes: Vec<_> =
            ["global", "system", "local", "worktree", "blob"].into_iter().filter(|name| args.flag(name)).collect();
        let inside = |option: &str| repo.ok_or_else(|| fatal!("--{option} can only be used inside a git repository"));
        Ok(match (scopes.as_slice(), named_file(call, args)) {
            ([], None) => Self::Default,
            ([], Some(file)) if file == "-" => Self::Stdin,
            ([], Some(file)) => Self::File(Scope::Command, call.path(file)),
            (["global"], None) => Self::File(Scope::Global, global_file(call)?),
            (["system"], None) => Self::File(Scope::System, config::system_file(call)),
            (["local"], None) => Self::File(Scope::Local, inside("local")?.config_path()),
            (["worktree"], None) => worktree_file(inside("worktree")?)?,
            (["blob"], None) => inside("blob").map(|_| Self::Blob(args.value("blob").unwrap_or_default()))?,
            _ => return Err(Error::usage("only one config file at a time")),
        })
    }
}

/// The file that a change goes to.
pub fn target(call: &Invocation, args: &Args, repo: Option<&Repo>) -> Result<PathBuf> {
    match Place::of(call, args, repo)? {
        Place::Default => repo.map(Repo::config_path).ok_or_else(|| fatal!("not in a git directory")),
        Place::File(_, file) => Ok(file),
        Place::Blob(_) | Place::Stdin => Err(fatal!("only a file's settings can be changed")),
    }
}

/// The repository whose record a change goes on. Outside any, that is an empty one which stands for
/// the file. It is placed below the file, where no real one can be.
pub fn open(call: &Invocation, args: &Args) -> Result<Repo> {
    if let Some(repo) = Repo::discover(call)? {
        return Ok(repo);
    }
    let nowhere = real_path(&target(call, args, None)?).join("no-repository");
    Repo::unmade(call, Location::new(&nowhere, None), HashKind::Sha1)
}
