//! Commits as text: the built-in formats, format strings, decorations and notes.

mod builtin;
mod decorations;
mod encoding;
mod expand;
mod format;
pub mod mail;
mod notes;
mod options;
mod table;
mod template;
mod trailers;

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use bstr::{BStr, BString, ByteSlice};

pub use columns::{Wrap, terminal_width, width};
pub use decorations::{DecorationFilter, Decorations};
pub use encoding::commit_to_reuse;
pub use expand::file_name;
pub use format::Format;
pub use notes::Notes;
pub use options::Options;
pub use table::Columns;
pub use trailers::TrailerFormat;

use super::date::{Clock, DateFormat};
use super::identity::Signature;
use super::mailmap::Mailmap;
use super::message::trim_end;
use super::objects::Commit;
use super::regex::Regex;
use super::repo::get_or_try;
use super::repo::reflog::LogEntry;
use super::{ObjectId, Repo, color, columns};
use crate::base::Result;
use crate::git::revision;

/// A commit, with what a walk learned of it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub id: ObjectId,
    /// After history has been simplified.
    pub parents: Vec<ObjectId>,
    /// Before they were replaced by their nearest ancestors that are shown.
    pub direct_parents: Vec<ObjectId>,
    /// Only if they were asked for.
    pub children: Vec<ObjectId>,
    pub standing: Standing,
    /// Whether it was reached from the left side of `A...B`.
    pub left: bool,
    /// The argument that it was reached from.
    pub source: Option<BString>,
    pub reflog: Option<Box<ReflogPlace>>,
    /// If the walk had to read it anyway.
    pub commit: Option<Arc<Commit>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Included,
    /// Just outside the range.
    Boundary,
    /// The other side of `A...B` has the same patch.
    Equivalent,
}

#[derive(Clone, Debug)]
pub struct ReflogPlace {
    pub name: BString,
    /// The newest entry is 0.
    pub index: usize,
    /// Whether it was asked for by date or by number, if by either.
    pub by_date: Option<bool>,
    pub entry: LogEntry,
}

impl Entry {
    pub fn new(id: ObjectId, parents: Vec<ObjectId>) -> Self {
        Self {
            id,
            direct_parents: parents.clone(),
            parents,
            children: Vec::new(),
            standing: Standing::Included,
            left: false,
            source: None,
            reflog: None,
            commit: None,
        }
    }

    /// The mark that `--left-right` gives it.
    pub fn mark(&self) -> &'static str {
        match self.standing {
            Standing::Boundary => "-",
            Standing::Equivalent => "=",
            Standing::Included if self.left => "<",
            Standing::Included => ">",
        }
    }
}

/// What a search matched, to be coloured.
#[derive(Clone, Default)]
pub struct Highlights {
    pub author: Vec<Regex>,
    pub committer: Vec<Regex>,
    pub message: Vec<Regex>,
}

/// Formats commits, loading the mailmap, decorations and notes only if they are wanted.
pub struct Printer<'a> {
    pub repo: &'a Repo,
    pub options: Options,
    pub highlights: Highlights,
    pub mail: mail::Headers,
    /// How many columns the graph takes before each line.
    pub margin: Cell<usize>,
    pub clock: Clock,
    commit_color: String,
    mailmap: OnceLock<Mailmap>,
    decorations: OnceLock<Decorations>,
    notes: OnceLock<Notes>,
}

/// One commit in a format such as `%h %s`.
pub fn format_commit(repo: &Repo, id: ObjectId, format: &[u8]) -> Result<BString> {
    Printer::new(repo, Options::new(Format::template(format)?))?.commit(id)
}

impl<'a> Printer<'a> {
    pub fn new(repo: &'a Repo, options: Options) -> Result<Self> {
        Ok(Self {
            repo,
            commit_color: color::slot(&repo.config, "color.diff.commit", "yellow")?,
            options,
            highlights: Highlights::default(),
            mail: mail::Headers::default(),
            margin: Cell::new(0),
            clock: Clock::of(&repo.call),
            mailmap: OnceLock::new(),
            decorations: OnceLock::new(),
            notes: OnceLock::new(),
        })
    }

    /// As [`Self::text`], for a commit that no walk found.
    pub fn commit(&self, id: ObjectId) -> Result<BString> {
        self.text(&Entry::new(id, self.repo.commit(id)?.parents))
    }

    /// The commit in the chosen format, without the `commit …` line and the notes of a built-in one.
    pub fn text(&self, entry: &Entry) -> Result<BString> {
        self.text_as(&self.options.format, entry)
    }

    /// `format` is a format string, `oneline`, or the chosen format.
    pub fn text_as(&self, format: &Format, entry: &Entry) -> Result<BString> {
        let text = match format {
            Format::Template(template) => self.expand(template, entry)?,
            Format::Oneline => split_message(&self.load(entry)?.message, " ").0,
            _ => self.built_in(entry, &*self.load(entry)?)?,
        };
        Ok(self.encode(text))
    }

    pub fn mailmap(&self) -> Result<&Mailmap> {
        get_or_try(&self.mailmap, || Mailmap::load(self.repo))
    }

    pub fn decorations(&self) -> Result<&Decorations> {
        get_or_try(&self.decorations, || Decorations::load(self.repo, &self.options.decoration_filter))
    }

    /// The commit's notes as they follow its message, or bare.
    pub fn notes(&self, id: ObjectId, bare: bool) -> Result<BString> {
        let Some(choice) = &self.options.notes else { return Ok(BString::default()) };
        get_or_try(&self.notes, || Notes::load(self.repo, choice))?.show(self.repo, id, bare)
    }

    /// `who`, through the mailmap if that is turned on.
    pub fn person(&self, who: &Signature) -> Result<Signature> {
        Ok(if self.options.mailmap { self.mailmap()?.resolve(who) } else { who.clone() })
    }

    pub fn abbreviate(&self, id: ObjectId) -> Result<String> {
        match self.options.abbreviation {
            None => revision::abbreviate(self.repo, id),
            Some(length) => revision::abbreviate_to(self.repo, id, length),
        }
    }

    /// An id as the first line of an entry has it.
    pub fn name(&self, id: ObjectId) -> Result<String> {
        if self.options.abbreviate_commit { self.abbreviate(id) } else { Ok(id.to_string()) }
    }

    /// `text` in the colour of commit ids, if `on`.
    pub fn paint(&self, on: bool, text: impl AsRef<[u8]>) -> BString {
        if on { cat!(self.commit_color, text, color::RESET) } else { text.as_ref().into() }
    }

    /// `main@{1}`, or with a date between the braces.
    pub fn selector(&self, place: &ReflogPlace, short: bool) -> BString {
        let name: &BStr = if short { revision::shorten_ref(self.repo, &place.name) } else { place.name.as_bstr() };
        let inside = if place.by_date.unwrap_or(self.options.date_was_given) {
            self.options.date.show(place.entry.who.time, &self.clock)
        } else {
            place.index.to_string().into()
        };
        cat!(name, "@{", inside, "}")
    }

    fn date(&self, who: &Signature, format: &DateFormat) -> BString {
        format.show(who.time, &self.clock)
    }
}

/// A message's first paragraph with its lines joined by `joint`, and what follows the blank lines after it.
pub fn split_message<'a>(message: &'a [u8], joint: &str) -> (BString, &'a [u8]) {
    let mut lines = message.lines_with_terminator().peekable();
    let blank = |line: &&[u8]| trim_end(line).is_empty();
    while lines.next_if(blank).is_some() {}
    let subject = bstr::join(joint, std::iter::from_fn(|| lines.next_if(|line| !blank(line))).map(trim_end));
    let body: usize = lines.skip_while(blank).map(<[u8]>::len).sum();
    (subject.into(), &message[message.len() - body..])
}
