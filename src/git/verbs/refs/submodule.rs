//! `git submodule summary` and `status`, which is also what `git submodule` alone does.

use std::io::Write;

use bstr::{BStr, BString, ByteSlice};

use crate::base::{Bytes, Error, Result};
use crate::git::args::{Args, Grammar};
use crate::git::index::Entry;
use crate::git::objects::Kind;
use crate::git::pathspec::Pathspec;
use crate::git::planner::Planner;
use crate::git::status::submodule_summary;
use crate::git::submodule::{Ignore, Modules};
use crate::git::verbs::transfer::submodule::follow_with;
use crate::git::verbs::{self, Route, Verb};
use crate::git::{Mode, ObjectId, Repo, diff, quote, revision};

const MAX_NESTING: usize = 64;

pub const VERB: Verb = Verb {
    name: "submodule",
    grammar: Grammar { options_first: true, ..Grammar::new(&["q,quiet cached"]) },
    route: |args| match args.operands().first() {
        Some(word) if *word != "status" => Route::Plan(reorder),
        _ => Route::Read(bare),
    },
};

pub const STATUS: Verb = Verb {
    name: "submodule status",
    grammar: Grammar::new(&["q,quiet cached recursive"]),
    route: |_| Route::Read(status),
};

pub const SUMMARY: Verb = Verb {
    name: "submodule summary",
    grammar: Grammar::new(&["cached files n,summary-limit="]),
    route: |_| Route::Read(summary),
};

#[derive(Clone, Copy)]
struct Report<'a> {
    quiet: bool,
    cached: bool,
    recursive: bool,
    /// The caller's folder, from the top of the outermost worktree.
    prefix: &'a [u8],
}

/// `git submodule --quiet update` is `git submodule update --quiet`.
fn reorder(planner: &mut Planner, args: &Args) -> Result {
    let mut words: Vec<Bytes> =
        std::iter::once("submodule".into()).chain(args.operands().into_iter().map(Into::into)).collect();
    let known =
        verbs::find(&words).map(|(verb, _)| verb).filter(|verb| verb.name != VERB.name && verb.name != SUMMARY.name);
    if known.is_none() || args.flag("cached") {
        return Err(Error::failed(format!("ztac-git does not support 'git submodule {}' in this form", words[1]))
            .hint("`git help` lists its subcommands, whose options come after that word"));
    }
    if args.flag("quiet") {
        words.insert(2, "--quiet".into());
    }
    follow_with(planner, words);
    Ok(())
}

fn summary(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    args.exclusive(&["cached", "files"])?;
    let limit = args.number::<isize>("summary-limit")?.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
    let mut paths = args.operands();
    let named = args.leading().first().map(|word| revision::resolve_as(repo, word, Kind::Tree)).transpose()?.flatten();
    if named.is_some() {
        paths.remove(0);
    }
    let (index, spec, tree) =
        (repo.index()?, Pathspec::parse(repo, &paths)?, named.map_or_else(|| repo.head_tree(), Ok)?);
    let mut options = diff::Options::plumbing(repo)?;
    options.ignore_submodules = Some(Ignore::Dirty);
    let changes = match args.last_of(&["cached", "files"]) {
        Some("cached") => options.tree_to_index(repo, tree, &index, &spec)?,
        Some(_) => options.index_to_worktree(repo, &index, &spec)?,
        None => options.tree_to_worktree(repo, tree, &index, &spec)?,
    };
    for change in changes.iter().filter(|_| limit > 0) {
        let is_link = |side: &diff::Side| side.mode == Mode::Submodule;
        let sides = || [&change.old, &change.new].into_iter().flatten();
        if sides().any(is_link) && !sides().all(is_link) {
            return Err(
                fatal!("'{}' is a file on one side", change.path().as_bstr()).hint("use `git diff --submodule`")
            );
        } else if sides().any(is_link) {
            put!(out, submodule_summary(repo, change, quote::relative(change.path(), &repo.prefix), limit)?)?;
        }
    }
    Ok(0)
}

fn bare(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    let words = args.operands();
    let options = args.options().map(|(name, negated, _)| cat!(if negated { "--no-" } else { "--" }, name));
    let words: Vec<BString> = options.chain(words.into_iter().skip(1).map(BString::from)).collect();
    status(repo, &STATUS.grammar.parse(STATUS.name, &words)?, out)
}

fn status(repo: &Repo, args: &Args, out: &mut dyn Write) -> Result<u8> {
    repo.worktree().map_err(|error| error.with_status(crate::base::status::FAILED))?;
    let (index, words) = (repo.index()?, args.operands());
    let [quiet, cached, recursive] = ["quiet", "cached", "recursive"].map(|name| args.flag(name));
    let spec = if words.is_empty() { Pathspec::default() } else { Pathspec::parse(repo, &words)? };
    if !spec.unmatched(index.entries().iter().map(|entry| entry.path.as_slice())).is_empty() {
        return Err(failed!("a pathspec did not match any file known to git"));
    }
    Report { quiet, cached, recursive, prefix: &repo.prefix }.print(repo, &spec, b"", 0, out).map(|()| 0)
}

fn selects(spec: &Pathspec, entry: &Entry) -> bool {
    spec.matches_entry(&entry.path, entry.mode)
}

pub fn is_active(repo: &Repo, name: &[u8], entry: &Entry) -> Result<bool> {
    let patterns: Vec<&BStr> = repo.config.all("submodule.active").map(|entry| entry.text()).collect();
    match repo.config.bool(cat!("submodule.", name, ".active"))? {
        Some(active) => Ok(active),
        None if patterns.is_empty() => Ok(repo.config.entry(cat!("submodule.", name, ".url")).is_some()),
        None => {
            let from_top: Vec<BString> = patterns
                .iter()
                .map(|one| if one.starts_with(b":") { (*one).into() } else { cat!(":(top)", one) })
                .collect();
            let all = patterns.iter().any(|one| *one == ".");
            Ok(all && patterns.len() == 1 || selects(&Pathspec::parse(repo, &from_top)?, entry))
        }
    }
}

/// The best name that the submodule has for a commit, in parentheses.
fn label(inner: &Repo, id: ObjectId) -> Result<BString> {
    for way in ["describe", "describe --tags", "describe --contains", "describe --all --always"] {
        let words: Vec<_> = format!("{way} {id}").split(' ').map(Into::into).collect();
        let ((verb, args), mut name) = (verbs::parse(&words)?, Vec::new());
        if matches!((verb.route)(&args), Route::Read(read) if matches!(read(inner, &args, &mut name), Ok(0))) {
            return Ok(cat!(" (", name.trim_ascii_end(), ")"));
        }
    }
    Ok(BString::default())
}

impl Report<'_> {
    /// `place` is where `repo` lies in the outermost worktree: empty, or ending in a slash.
    fn print(self, repo: &Repo, spec: &Pathspec, place: &[u8], depth: usize, out: &mut dyn Write) -> Result {
        if depth > MAX_NESTING {
            return Err(fatal!("submodules nest too deep at '{}'", place.as_bstr()));
        }
        let (index, names) = (repo.index()?, Modules::load(repo)?);
        let links = index.paths().filter_map(|stages| stages.iter().find(|entry| entry.mode == Mode::Submodule));
        for entry in links.filter(|entry| selects(spec, entry)) {
            let unmapped = || fatal!("no submodule mapping found in .gitmodules for path '{}'", entry.path);
            let active = is_active(repo, names.name(&entry.path).ok_or_else(unmapped)?, entry)?;
            let inner = if active && entry.stage == 0 { repo.nested(&entry.path)? } else { None };
            let (mark, id) = match inner.as_ref().map(Repo::head).transpose()?.map(|head| head.id) {
                _ if entry.stage != 0 => ("U", repo.objects.null()),
                None => ("-", entry.id),
                Some(Some(head)) if head != entry.id => ("+", if self.cached { entry.id } else { head }),
                Some(_) => (" ", entry.id),
            };
            let path = cat!(place, entry.path);
            if !self.quiet {
                let label = inner.as_ref().map(|inner| label(inner, id)).transpose()?.unwrap_or_default();
                put!(out, mark, id.to_string(), " ", quote::relative(&path, self.prefix), label, "\n")?;
            }
            if let Some(inner) = inner.filter(|_| self.recursive) {
                self.print(&inner, &Pathspec::default(), &cat!(path, "/"), depth + 1, out)?;
            }
        }
        Ok(())
    }
}
