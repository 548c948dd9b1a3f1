//! What `git commit` was asked for, checked against what is under way.

use bstr::{BStr, BString, ByteSlice};

use crate::base::Result;
use crate::git::args::Args;
use crate::git::message::Cleanup;
use crate::git::objects::{Commit, Kind};
use crate::git::pretty::commit_to_reuse;
use crate::git::status::{self, Committing, Concluding};
use crate::git::{Repo, revision};

/// Which changes are committed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Selection {
    Staged,
    All,
    /// What is staged, and the paths.
    Include,
    /// The paths alone.
    Only,
}

pub struct Fixup {
    pub target: Commit,
    /// It also replaces the target's message.
    pub amends: bool,
}

pub struct Options<'a> {
    pub args: &'a Args,
    pub selection: Selection,
    pub concluding: Concluding,
    pub amended: Option<Commit>,
    /// The commit whose message is the starting point.
    pub reused: Option<Commit>,
    /// The commit whose author is kept.
    pub authored: Option<Commit>,
    pub fixup: Option<Fixup>,
    pub edit: bool,
    pub cleanup: Cleanup,
    pub allow_empty: bool,
    pub dry_run: bool,
    pub status: status::Options,
}

/// A commit, in the encoding that the new one will have.
pub fn lookup(repo: &Repo, name: &[u8]) -> Result<Commit> {
    let id = revision::resolve_as(repo, name, Kind::Commit)?
        .ok_or_else(|| fatal!("could not lookup commit '{}'", name.as_bstr()))?;
    commit_to_reuse(repo, id)
}

/// Splits the value of `--fixup` into its `amend` or `reword`, if it has one, and the commit.
fn split_fixup(value: &BStr) -> Result<(Option<&[u8]>, &[u8])> {
    match value.split_once_str(":").filter(|(kind, _)| !kind.is_empty() && kind.iter().all(u8::is_ascii_alphabetic)) {
        None => Ok((None, value)),
        Some((kind @ (b"amend" | b"reword"), target)) => Ok((Some(kind), target)),
        Some(_) => Err(fatal!("unknown option: --fixup={value}")),
    }
}

fn check_combinations(args: &Args) -> Result {
    args.exclusive(&["reset-author", "author"])?;
    args.exclusive(&["squash", "fixup"])?;
    args.exclusive(&["reuse-message", "reedit-message", "file", "fixup"])?;
    for (name, letter) in [("reuse-message", 'C'), ("reedit-message", 'c'), ("file", 'F')] {
        if args.flag("message") && args.flag(name) {
            return Err(fatal!("options '-m' and '-{letter}' cannot be used together"));
        }
    }
    args.exclusive(&["include", "only", "all"])
}

fn selection(args: &Args, has_paths: bool, may_be_empty: bool, rewords: bool) -> Result<Selection> {
    let chosen = args.last_of(&["all", "include", "only"]);
    match chosen {
        _ if rewords && (has_paths || chosen.is_some()) => Err(fatal!("--fixup=reword: takes no paths, -a, -i or -o")),
        _ if rewords => Ok(Selection::Only),
        Some("all") if has_paths => {
            let first = args.operands().first().copied().unwrap_or_default();
            Err(fatal!("paths '{first} ...' with -a does not make sense"))
        }
        Some("all") => Ok(Selection::All),
        Some("include") if has_paths => Ok(Selection::Include),
        Some("only") if may_be_empty => Ok(Selection::Only),
        _ if has_paths => Ok(Selection::Only),
        Some(_) => Err(fatal!("no paths with --include/--only does not make sense")),
        None => Ok(Selection::Staged),
    }
}

/// `commit.verbose` is a boolean or a level.
fn configured_verbosity(repo: &Repo) -> Result<usize> {
    match repo.config.integer("commit.verbose") {
        Ok(level) => Ok(level.and_then(|level| level.try_into().ok()).unwrap_or(0)),
        Err(_) => repo.config.bool_or("commit.verbose", false).map(usize::from),
    }
}

impl<'a> Options<'a> {
    pub fn read(repo: &Repo, args: &'a Args, paths: &[BString]) -> Result<Self> {
        check_combinations(args)?;
        let (amend, concluding) = (args.flag("amend"), Concluding::read(repo)?);
        let fixup = args.value("fixup").map(split_fixup).transpose()?;
        let fixup_kind = fixup.and_then(|(kind, _)| kind);
        let allow_empty = args.flag("allow-empty") || fixup_kind.is_some();
        let selection = selection(args, !paths.is_empty(), allow_empty || amend, fixup_kind == Some(b"reword"))?;
        let (under_way, picked) = match concluding {
            Concluding::Nothing => (None, None),
            Concluding::Merge => (Some("merge"), None),
            Concluding::CherryPick(id) => (Some("cherry-pick"), Some(id)),
            Concluding::RebasePick(id) => (Some("rebase"), Some(id)),
        };
        if let Some(operation) = under_way.filter(|_| amend || selection == Selection::Only) {
            let error = if amend {
                fatal!("You are in the middle of a {operation} -- cannot amend.")
            } else {
                fatal!("cannot do a partial commit during a {operation}.")
            };
            return Err(error.hint(format!("finish or abort the {operation} first")));
        }
        if amend && repo.head()?.id.is_none() {
            return Err(fatal!("You have nothing to amend."));
        }
        let named = args.value("reuse-message").or(args.value("reedit-message"));
        let reused =
            named.or((amend && fixup.is_none()).then_some("HEAD".into())).map(|name| lookup(repo, name)).transpose()?;
        let authored = picked.map(|id| commit_to_reuse(repo, id)).transpose()?.or(reused.clone());
        if args.flag("reset-author") && authored.is_none() {
            return Err(fatal!("--reset-author can be used only with -C, -c or --amend"));
        }
        let given =
            args.last_of(&["message", "file", "reuse-message"]).is_some() || (fixup.is_some() && fixup_kind.is_none());
        let edit = args.toggle("edit").unwrap_or(!given);
        let committing = Some(Committing { amend, ..Committing::default() });
        let mut status = status::Options { committing, ..status::Options::configured(repo)? };
        let dry_run = status.read(repo, args)? || args.flag("dry-run");
        if args.toggle("verbose").is_none() {
            status.verbose = configured_verbosity(repo)?;
        }
        Ok(Self {
            args,
            selection,
            concluding,
            amended: amend.then(|| lookup(repo, b"HEAD")).transpose()?,
            reused,
            authored: authored.filter(|_| !args.flag("reset-author")),
            fixup: fixup
                .map(|(kind, name)| lookup(repo, name).map(|target| Fixup { target, amends: kind.is_some() }))
                .transpose()?,
            edit,
            cleanup: Cleanup::choose(&repo.config, args.value("cleanup"), edit)?,
            allow_empty,
            dry_run,
            status,
        })
    }

    /// The author's date is worth showing when it isn't simply now.
    pub fn shows_date(&self) -> bool {
        self.authored.is_some() || self.args.flag("date")
    }
}
