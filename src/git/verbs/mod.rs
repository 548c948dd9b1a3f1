//! Git's verbs, one to a file. A verb either reads, or is a planner.

pub mod cells;
mod checkout;
mod diffs;
mod history;
mod inspect;
mod merging;
mod refs;
pub mod staging;
#[cfg(test)]
mod table;
mod transfer;
mod upkeep;

use std::io::Write;

use bstr::ByteSlice;

use super::args::{Args, Grammar};
use super::index::Index;
use super::objects::HashKind;
use super::planner::Planner;
use super::repo::{Area, Location, Sharing, real_path};
use super::support::Occasion;
use super::{Invocation, Mode, Repo};
use crate::base::bytes::of_path;
use crate::base::{Bytes, Error, Result};

pub type PlanFn = fn(&mut Planner, &Args) -> Result;

/// How a command is carried out. A read gives its exit status.
#[derive(Clone, Copy)]
pub enum Route {
    /// In the caller's own process, with no lock and no write.
    Read(fn(&Repo, &Args, &mut dyn Write) -> Result<u8>),
    /// As `Read`, for what needs no repository.
    Anywhere(fn(&Invocation, &Args, &mut dyn Write) -> Result<u8>),
    /// As `Read`, but outside a repository it is given an [`empty_repo`].
    ReadAnywhere(fn(&Repo, &Args, &mut dyn Write) -> Result<u8>),
    /// Through the broker.
    Plan(PlanFn),
    /// As `Plan`, on a repository that the first function names, and which need not exist yet.
    Create(fn(&Invocation, &Args) -> Result<Repo>, PlanFn),
}

pub struct Verb {
    /// One word, or two for a subcommand such as `stash list`.
    pub name: &'static str,
    pub grammar: Grammar,
    pub route: fn(&Args) -> Route,
}

impl Verb {
    /// Without its subcommand.
    pub fn family(&self) -> &'static str {
        self.name.split(' ').next().unwrap_or(self.name)
    }

    /// Whether it asks questions, whose answers it reads all at once.
    pub fn takes_answers(&self, args: &Args) -> bool {
        match self.name {
            "add" | "commit" | "reset" | "checkout" | "restore" => args.flag("patch"),
            "stash" | "stash push" | "stash save" => args.flag("patch"),
            "am" | "clean" => args.flag("interactive"),
            _ => false,
        }
    }

    /// Comes before it plans, and refuses any setting that it would have to pass over.
    pub fn admit(&self, planner: &mut Planner, args: &Args) -> Result {
        // `config` is the way to unset one, and `ls-remote` changes nothing.
        let names = [self.family(), "change"];
        // A setting that bars changes doesn't keep a cell from starting, only from making them.
        let count = if matches!(self.family(), "config" | "ls-remote" | "ztac-populate") { 1 } else { 2 };
        if count == 2 {
            Sharing::of(&planner.repo)?;
        }
        planner.check_settings(Occasion { names: &names[..count], args: Some(args), remote: None })
    }
}

/// A repository with nothing in it, whose worktree is the caller's folder.
pub fn empty_repo(call: &Invocation) -> Result<Repo> {
    let here = call.cwd.path();
    Repo::unmade(call, Location::new(&here.join(".git"), Some(here)), HashKind::Sha1)
}

pub fn all() -> impl Iterator<Item = &'static Verb> {
    [
        staging::VERBS,
        diffs::VERBS,
        history::VERBS,
        inspect::VERBS,
        refs::VERBS,
        checkout::VERBS,
        merging::VERBS,
        transfer::VERBS,
        upkeep::VERBS,
    ]
    .into_iter()
    .flatten()
}

/// The verb that `words` begin with, and the rest of them.
pub fn find(words: &[Bytes]) -> Option<(&'static Verb, &[Bytes])> {
    let begins = |verb: &'static Verb| {
        let count = verb.name.split(' ').count();
        verb.name
            .split(' ')
            .map(str::as_bytes)
            .eq(words.iter().take(count).map(|word| word.as_slice()))
            .then(|| (verb, &words[count..]))
    };
    all().chain(cells::VERBS).filter_map(begins).max_by_key(|(verb, _)| verb.name.len())
}

pub fn parse(words: &[Bytes]) -> Result<(&'static Verb, Args)> {
    let Some((verb, rest)) = find(words) else {
        let first = words.first().map(|word| word.to_str_lossy()).unwrap_or_default();
        let subcommands: Vec<&str> =
            all().filter_map(|verb| verb.name.strip_prefix(&*first)?.strip_prefix(' ')).collect();
        if !subcommands.is_empty() {
            return Err(Error::usage(format!(
                "'git {first}' takes one of these in ztac-git: {}",
                subcommands.join(", ")
            )));
        }
        return Err(failed!("'{first}' is not a git command that ztac-git supports")
            .hint("`git help` lists the ones that it does"));
    };
    Ok((verb, verb.grammar.parse(verb.name, rest)?))
}

/// Where a plan writes a file that the command line names.
fn output_place(repo: &Repo, typed: &[u8]) -> Result<(Area, bstr::BString)> {
    let path = real_path(&repo.call.path(typed));
    if path.starts_with(repo.location.common_dir.path()) {
        return Err(fatal!("ztac-git writes no output into the Git folder").hint("name another file"));
    }
    let (folder, name) = crate::sys::split_path(of_path(&path));
    if name.is_empty() || typed.is_empty() || typed.ends_with(b"/") {
        return Err(fatal!("'{}' is not a file's name", typed.as_bstr()));
    }
    Ok(match repo.location.work_dir.as_ref().and_then(|top| path.strip_prefix(top.path()).ok()) {
        Some(inside) => (Area::Work, of_path(inside).into()),
        None => (Area::Folder(if folder.is_empty() { "/".into() } else { folder.into() }), name.into()),
    })
}

/// `--output`: writing a file is a change like any other.
fn to_file(planner: &mut Planner, args: &Args, read: fn(&Repo, &Args, &mut dyn Write) -> Result<u8>) -> Result {
    let (area, path) = output_place(&planner.repo, args.value("output").unwrap_or_default())?;
    let mut text = Vec::new();
    planner.status = read(&planner.repo, args, &mut text)?;
    planner.set_bytes(&area, &path, Mode::File, &text)
}

/// Writes an index that is not the repository's own.
fn index_to_file(planner: &mut Planner, typed: &[u8], index: &Index) -> Result {
    let (area, path) = output_place(&planner.repo, typed)?;
    planner.set_bytes(&area, &path, Mode::File, &index.to_bytes(planner.repo.objects.hash)?)
}

/// Plans another verb's command as a part of this plan.
fn plan_within(planner: &mut Planner, words: &[Bytes]) -> Result {
    let (verb, args) = parse(words)?;
    match (verb.route)(&args) {
        Route::Plan(plan) | Route::Create(_, plan) => verb.admit(planner, &args).and_then(|()| plan(planner, &args)),
        _ => Err(fatal!("'git {}' changes nothing, so there is nothing to plan", verb.name)),
    }
}

/// Prints what another verb, one that only reads, prints for these words.
fn read_within(repo: &Repo, words: impl IntoIterator<Item = impl Into<Bytes>>, out: &mut dyn Write) -> Result<u8> {
    let (verb, args) = parse(&words.into_iter().map(Into::into).collect::<Vec<_>>())?;
    match (verb.route)(&args) {
        Route::Read(read) => read(repo, &args, out),
        _ => Err(fatal!("'git {}' does more than read a repository", verb.name)),
    }
}
