//! Prints changes in every form that was asked for.

mod check;
pub(super) mod dirstat;
mod listing;
pub(super) mod moved;
mod nested;
mod patch;
pub(super) mod stat;
mod submodule;
mod words;

use std::io::{self, Write};

use bstr::{BString, ByteSlice};

use super::options::PerSign;
use super::whitespace::Findings;
use super::{Abbrev, Change, Drivers, Options};
use crate::base::Result;
use crate::git::{ObjectId, Repo, color, quote, revision};

/// The exit status when `--check` finds something.
const CHECK_FAILED: u8 = 2;

/// Starts every line with a prefix.
pub struct Prefixed<'a> {
    out: &'a mut dyn Write,
    prefix: BString,
    at_line_start: bool,
}

impl<'a> Prefixed<'a> {
    pub fn new(out: &'a mut dyn Write, prefix: BString) -> Self {
        Self { out, prefix, at_line_start: true }
    }
}

impl Write for Prefixed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.prefix.is_empty() {
            return self.out.write(bytes);
        }
        for line in bytes.lines_with_terminator() {
            put!(self.out, if self.at_line_start { self.prefix.as_slice() } else { b"" }, line)?;
            self.at_line_start = line.ends_with(b"\n");
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Escape sequences, which are all empty without colour.
#[derive(Default)]
pub struct Palette {
    pub line: PerSign<String>,
    pub meta: String,
    pub range: String,
    pub heading: String,
    pub whitespace: String,
    pub commit: String,
    pub reset: &'static str,
}

impl Palette {
    /// A line in `color`, with its white space errors in their own.
    fn highlighted(&self, color: &str, sign: u8, line: &[u8], findings: &Findings) -> BString {
        let faults = findings.faults.iter().map(|(_, range)| (range, self.whitespace.as_str()));
        let mut pieces: Vec<_> = faults.chain((!findings.body.is_empty()).then_some((&findings.body, color))).collect();
        pieces.sort_by_key(|(range, _)| range.start);
        let (mut text, mut done) = (cat!(color, [sign], self.reset), 0);
        for (range, color) in pieces {
            text.extend(cat!(&line[done..range.start], color, &line[range.clone()], self.reset).iter());
            done = range.end;
        }
        cat!(text, &line[done..])
    }

    pub fn load(repo: &Repo) -> Result<Self> {
        let slot = |name: &str, usual| color::slot(&repo.config, &format!("color.diff.{name}"), usual);
        let context = if repo.config.entry("color.diff.context").is_some() { "context" } else { "plain" };
        Ok(Self {
            line: PerSign { context: slot(context, "normal")?, old: slot("old", "red")?, new: slot("new", "green")? },
            meta: slot("meta", "bold")?,
            range: slot("frag", "cyan")?,
            heading: slot("func", "normal")?,
            whitespace: slot("whitespace", "normal red")?,
            commit: slot("commit", "yellow")?,
            reset: color::RESET,
        })
    }
}

pub(super) struct Printer<'a> {
    pub repo: &'a Repo,
    pub options: &'a Options,
    pub drivers: Drivers<'a>,
    pub palette: Palette,
    pub out: Prefixed<'a>,
    quote_high: bool,
    /// The colours of the added and removed lines still to come, for those that have moved.
    moved: std::vec::IntoIter<Option<String>>,
}

impl Options {
    /// Prints `changes` with `prefix` before each line. It gives the exit status that `--exit-code`
    /// and `--check` ask for.
    pub fn print(&self, repo: &Repo, changes: &[Change], prefix: &[u8], out: &mut dyn Write) -> Result<u8> {
        if changes.is_empty() && self.remarks.is_empty() {
            return Ok(0);
        }
        if self.show.patch || self.show.stat || self.show.numstat || self.show.shortstat {
            repo.objects.provide(super::stored_blobs(changes))?;
        }
        let mut printer = Printer::new(repo, self, prefix, out)?;
        let faulty = printer.all(changes)?;
        // A listing names a file whatever its edits are, and the status agrees with what was printed.
        let by_content = self.overlooks_some_edits() && !self.show.lists() && !self.show.check;
        let differs = self.exit_code && (!by_content || printer.has_patch(changes)?);
        Ok(u8::from(differs) | if faulty { CHECK_FAILED } else { 0 })
    }
}

impl<'a> Printer<'a> {
    pub fn new(repo: &'a Repo, options: &'a Options, prefix: &[u8], out: &'a mut dyn Write) -> Result<Self> {
        Ok(Self {
            repo,
            options,
            drivers: Drivers::new(repo),
            palette: if options.color { Palette::load(repo)? } else { Palette::default() },
            out: Prefixed::new(out, cat!(options.line_prefix, prefix)),
            quote_high: repo.config.bool_or("core.quotePath", true)?,
            moved: Default::default(),
        })
    }

    /// Whether `--check` found anything.
    fn all(&mut self, changes: &[Change]) -> Result<bool> {
        let show = self.options.show;
        let mut faulty = false;
        for change in changes {
            if show.lists() {
                self.list(change)?;
            }
            faulty |= show.check && self.check(change)?;
        }
        let above = self.statistics(changes)? || show.lists();
        if show.patch {
            if above {
                self.end_record()?;
                put!(self.out, self.options.before_patch)?;
            }
            self.moved = self.moved_colors(changes)?.into_iter();
            self.patches(changes)?;
        }
        Ok(faulty)
    }

    /// With a header in its place for each path that has only remarks.
    fn patches(&mut self, changes: &[Change]) -> Result {
        let is_changed = |path: &[u8]| changes.iter().any(|change| [change.old_path(), change.path()].contains(&path));
        let mut unchanged = self.options.remarks.keys().filter(|path| !is_changed(path)).peekable();
        for change in changes {
            while let Some(path) = unchanged.next_if(|path| path.as_slice() < change.path()) {
                self.bare_header(path)?;
            }
            self.patch(change)?;
        }
        unchanged.try_for_each(|path| self.bare_header(path))
    }

    fn has_patch(&self, changes: &[Change]) -> Result<bool> {
        for change in changes {
            let mut patch = Vec::new();
            Printer::new(self.repo, self.options, b"", &mut patch)?.patch(change)?;
            if !patch.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A line feed, or with `-z` a NUL.
    pub fn end_record(&mut self) -> Result {
        put!(self.out, if self.options.nul { "\0" } else { "\n" })?;
        self.out.at_line_start = true;
        Ok(())
    }

    /// A path without the beginning that `--relative` takes off.
    fn shown<'p>(&self, path: &'p [u8]) -> &'p [u8] {
        match path.strip_prefix(self.options.relative.as_slice()).filter(|_| !self.options.relative.is_empty()) {
            Some(rest) => rest.strip_prefix(b"/").unwrap_or(rest),
            None => path,
        }
    }

    pub fn quoted(&self, path: &[u8]) -> BString {
        quote::path(path, self.quote_high)
    }

    /// A path as a field of a record.
    pub fn field(&self, path: &[u8]) -> BString {
        if self.options.nul { path.into() } else { self.quoted(path) }
    }

    pub fn separator(&self) -> &'static str {
        if self.options.nul { "\0" } else { "\t" }
    }

    pub fn abbreviated(&self, id: ObjectId, abbrev: Abbrev) -> Result<String> {
        match abbrev {
            Abbrev::Off => Ok(id.to_string()),
            Abbrev::Usual => revision::abbreviate(self.repo, id),
            Abbrev::Digits(digits) => revision::abbreviate_to(self.repo, id, digits),
        }
    }

    /// Where the few lines go that Git prints without the prefix.
    pub fn unprefixed(&mut self) -> &mut dyn Write {
        self.out.out
    }

    /// A line of a patch's header.
    pub fn meta(&mut self, text: impl AsRef<[u8]>) -> Result {
        Ok(put!(self.out, self.palette.meta, text, self.palette.reset, "\n")?)
    }
}

/// A line's text, and its ending, which is kept out of any colour.
pub(super) fn split_ending(line: &[u8]) -> (&[u8], &'static str) {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").map_or((line, "\n"), |text| (text, "\r\n"))
}
