//! `--grep`, `--author` and `--committer`.

use bstr::ByteSlice;

use crate::base::Result;
use crate::git::Repo;
use crate::git::args::Args;
use crate::git::identity::Signature;
use crate::git::pretty::{Entry, Highlights, Printer};
use crate::git::regex::{Dialect, Regex, Syntax};

/// A commit must match one pattern of each kind that was given.
#[derive(Clone, Default)]
pub struct Search {
    pub patterns: Highlights,
    reflog: Vec<Regex>,
    /// These two concern only the message's patterns.
    all_match: bool,
    invert: bool,
}

impl Search {
    pub(super) fn read(repo: &Repo, args: &Args) -> Result<Self> {
        // Not `Args::values`, since some verbs that walk declare none of these.
        let given = |wanted: &'static str| {
            args.options().rev().filter(move |(name, ..)| *name == wanted).take_while(|(_, negated, _)| !negated)
        };
        let chosen = args.options().rev().find_map(|(name, ..)| match name {
            "basic-regexp" => Some(Syntax::Basic),
            "extended-regexp" => Some(Syntax::Extended),
            "fixed-strings" => Some(Syntax::Fixed),
            "perl-regexp" => Some(Syntax::Perl),
            _ => None,
        });
        let syntax = chosen.map_or_else(|| Syntax::configured(&repo.config), Ok)?;
        let dialect = Dialect::new(&repo.call, syntax, given("regexp-ignore-case").next().is_some());
        let compile = |name| {
            let patterns = given(name).filter_map(|(.., value)| value).flat_map(|value| value.split_str("\n"));
            patterns.map(|pattern| dialect.compile(pattern)).collect::<Result<Vec<_>>>()
        };
        Ok(Self {
            patterns: Highlights {
                author: compile("author")?,
                committer: compile("committer")?,
                message: compile("grep")?,
            },
            reflog: compile("grep-reflog")?,
            all_match: given("all-match").next().is_some(),
            invert: given("invert-grep").next().is_some(),
        })
    }

    pub(super) fn wants_reflog(&self) -> bool {
        !self.reflog.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        let Highlights { author, committer, message } = &self.patterns;
        [author, committer, message, &self.reflog].iter().all(|patterns| patterns.is_empty())
    }

    /// The search sees what `printer` would show: mapped names, and notes.
    pub(super) fn matches(&self, printer: &Printer, entry: &Entry) -> Result<bool> {
        let commit = printer.load(entry)?;
        let any =
            |patterns: &[Regex], text: &[u8]| patterns.is_empty() || patterns.iter().any(|regex| regex.is_match(text));
        let by = |patterns: &[Regex], who: &Signature| -> Result<bool> {
            Ok(patterns.is_empty() || any(patterns, &printer.person(who)?.person()))
        };
        let logged = entry.reflog.as_ref().is_none_or(|place| any(&self.reflog, &place.entry.message));
        if !logged || !by(&self.patterns.author, &commit.author)? || !by(&self.patterns.committer, &commit.committer)? {
            return Ok(false);
        }
        let patterns = &self.patterns.message;
        if patterns.is_empty() {
            return Ok(true);
        }
        let text = cat!(commit.message, printer.notes(entry.id, true)?);
        let found = |regex: &Regex| text.lines().any(|line| regex.is_match(line));
        Ok(if self.invert {
            !patterns.iter().any(found)
        } else if self.all_match {
            patterns.iter().all(found)
        } else {
            patterns.iter().any(found)
        })
    }
}
