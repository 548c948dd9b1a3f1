//! `git lfs`. The work on files and remotes is built into the other verbs; these are what is left.

pub mod fetch;
pub mod list;
pub mod track;

use std::io::Write;

use bstr::BString;

use crate::base::{Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::index::{Entry, Index};
use crate::git::lfs::Pointer;
use crate::git::objects::Kind;
use crate::git::verbs::{self, Route, Verb};
use crate::git::{Invocation, Repo, revision};

/// Any subcommand that has no verb of its own.
pub const OTHER: Verb =
    Verb { name: "lfs", grammar: Grammar { verbatim: true, ..Grammar::new(&[]) }, route: |_| Route::Anywhere(other) };
pub const VERSION: Verb = Verb { name: "lfs version", grammar: Grammar::new(&[]), route: |_| Route::Anywhere(version) };
pub const INSTALL: Verb = Verb {
    name: "lfs install",
    grammar: Grammar::new(&["f,force l,local w,worktree system skip-repo"])
        .refusing(&[("s,skip-smudge", "set GIT_LFS_SKIP_SMUDGE=1"), ("m,manual", "no hook is needed")]),
    route: |_| Route::Anywhere(install),
};

const PATHS: &str = "I,include= X,exclude=";

fn other(call: &Invocation, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let known: Vec<&str> = verbs::all().filter_map(|verb| verb.name.strip_prefix("lfs ")).collect();
    let hint = format!("it has: {}; `git push` uploads LFS objects by itself", known.join(", "));
    match args.operands()[..] {
        [word] if word == "--version" || word == "-v" => version(call, args, out),
        [word, ..] => Err(failed!("'git lfs {word}' is not a command that ztac-git supports").hint(hint)),
        [] => Err(Error::usage("usage: git lfs <command> [<args>]").hint(hint)),
    }
}

fn version(_: &Invocation, _: &Args, out: &mut dyn Write) -> Result<u8> {
    writeln!(out, "git-lfs/3.3.0 (built into ztac-git {})", env!("CARGO_PKG_VERSION"))?;
    Ok(0)
}

fn install(_: &Invocation, args: &Args, out: &mut dyn Write) -> Result<u8> {
    if !args.operands().is_empty() {
        return Err(Error::usage("usage: git lfs install [<options>]"));
    }
    writeln!(out, "Git LFS initialized. It is built into ztac-git, so no setting or hook was written.")?;
    Ok(0)
}

/// The pointers in a revision, or else in the index, whose paths are `wanted`.
fn pointers(repo: &Repo, revision: Option<&[u8]>, wanted: impl Fn(&BString) -> bool) -> Result<Vec<(Entry, Pointer)>> {
    let index = match revision {
        Some(revision) => Index::from_tree(&repo.objects, revision::require(repo, revision, Kind::Tree)?)?.into(),
        None => repo.index()?,
    };
    let mut found = Vec::new();
    for entry in
        index.entries().iter().filter(|entry| entry.stage == 0 && entry.mode.is_regular() && wanted(&entry.path))
    {
        found.extend(Pointer::in_blob(&repo.objects, entry.id)?.map(|pointer| (entry.clone(), pointer)));
    }
    Ok(found)
}
