//! `git reflog`: `show`, `list` and `exists`.

use std::io::Write;

use bstr::BString;

use super::log;
use crate::base::{Error, Result, status};
use crate::git::Repo;
use crate::git::args::{Args, Grammar};
use crate::git::repo::refs;
use crate::git::verbs::{Route, Verb};

pub const VERB: Verb = Verb { name: "reflog", grammar: log::GRAMMAR, route: |_| Route::Read(show) };
pub const SHOW: Verb = Verb { name: "reflog show", ..VERB };
pub const LIST: Verb = Verb { name: "reflog list", grammar: Grammar::new(&[]), route: |_| Route::Read(list) };
pub const EXISTS: Verb = Verb { name: "reflog exists", grammar: Grammar::new(&[]), route: |_| Route::Read(exists) };

fn show(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    log::run_after(&["--walk-reflogs", "--oneline"], repo, args, out)
}

fn list(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    if let Some(word) = args.operands().first() {
        return Err(failed!("list does not accept arguments: '{word}'").with_status(u8::MAX));
    }
    let mut names: Vec<BString> = repo.refs(b"refs/")?.into_keys().collect();
    names.extend(repo.git_folder("logs")?.into_iter().filter(|name| refs::is_pseudo(name)).chain(["HEAD".into()]));
    names.sort();
    names.dedup();
    for name in names {
        if repo.reflog(&name)?.is_some() {
            put!(out, name, "\n")?;
        }
    }
    Ok(0)
}

fn exists(repo: &Repo, args: &Args, _: &mut dyn Write) -> Result<u8> {
    let name = *args.operands().first().ok_or_else(|| Error::usage("usage: git reflog exists <ref>"))?;
    gix_validate::reference::name_partial(name).map_err(|_| fatal!("invalid ref format: {name}"))?;
    Ok(if repo.reflog(name)?.is_some() { 0 } else { status::FAILED })
}
