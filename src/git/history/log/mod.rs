//! Prints commits as `git log` does: a first line, the message, the graph and the diff.

mod ahead;
mod changes;
mod settings;

use std::io::Write;

use bstr::BString;

pub use settings::{Heading, Merges, Settings};

use super::{Graph, Walk};
use crate::base::Result;
use crate::git::ObjectId;
use crate::git::pathspec::Pathspec;
use crate::git::pretty::{Entry, Format, Printer, mail};

pub struct Log<'a> {
    printer: &'a Printer<'a>,
    settings: &'a Settings,
    /// The paths that diffs show. `--follow` changes them at each rename.
    paths: Pathspec,
    graph: Option<Graph>,
    /// Whether anything has been shown, so that the next entry needs a separator.
    pub started: bool,
    /// Whether the last message left its line unended.
    line_is_open: bool,
    /// The worst of `--exit-code` and `--check` so far.
    pub status: u8,
}

impl<'a> Log<'a> {
    pub fn new(printer: &'a Printer<'a>, settings: &'a Settings, paths: &Pathspec) -> Self {
        Self {
            printer,
            settings,
            paths: if settings.full_diff { Pathspec::default() } else { paths.clone() },
            graph: settings.graph.then(|| Graph::new(&printer.repo.config, printer.options.color)),
            started: false,
            line_is_open: false,
            status: 0,
        }
    }

    /// Shows all that `walk` gives.
    pub fn run(&mut self, mut walk: Walk, out: &mut dyn Write) -> Result {
        if self.can_work_ahead(&walk) {
            return self.run_ahead(walk, out);
        }
        while let Some(entry) = walk.next()? {
            if let Some(graph) = &mut self.graph {
                graph.advance(entry.id, &walk.coming_parents(entry.id)?, self.settings.marks.in_graph(&entry));
            }
            if walk.selection.lines.is_some() {
                self.show_lines(&entry, &walk.excerpts.remove(&entry.id).unwrap_or_default(), out)?;
            } else if !self.show(&entry, out)? {
                walk.discount();
            }
        }
        Ok(())
    }

    /// Whether it was shown. A commit without changes may not be.
    pub fn show(&mut self, entry: &Entry, out: &mut dyn Write) -> Result<bool> {
        let shown = self.show_with_changes(entry, out)?;
        if !shown && self.settings.show_unchanged {
            self.message(entry, None, out)?;
        }
        Ok(shown || self.settings.show_unchanged)
    }

    fn line_end(&self) -> &'static str {
        if self.settings.diff.nul { "\0" } else { "\n" }
    }

    fn row(&mut self) -> BString {
        self.graph.as_mut().map(Graph::row).unwrap_or_default()
    }

    fn padding(&mut self) -> BString {
        self.graph.as_mut().map(Graph::padding).unwrap_or_default()
    }

    /// Everything before the diff, which is against `from` if a merge has one for each parent.
    /// It tells whether an e-mail's `---` line has been written.
    fn message(&mut self, entry: &Entry, from: Option<ObjectId>, out: &mut dyn Write) -> Result<bool> {
        let (printer, end) = (self.printer, self.line_end());
        if self.settings.heading == Heading::Id {
            let parents = entry.parents.iter().filter(|_| self.settings.parents);
            let ids = [&entry.id].into_iter().chain(parents).map(|id| printer.name(*id)).collect::<Result<Vec<_>>>()?;
            put!(out, ids.join(" "), end)?;
        }
        if self.settings.heading != Heading::Message {
            return Ok(false);
        }
        let format = &printer.options.format;
        if std::mem::replace(&mut self.started, true) && !format.terminates() {
            put!(out, if end == "\n" && !self.line_is_open { self.padding() } else { BString::default() }, end)?;
        }
        if let Some(graph) = &mut self.graph {
            put!(out, graph.down_to_commit())?;
            printer.margin.set(graph.width());
        }
        if format.is_mail() {
            let id = if printer.mail.zero_id { printer.repo.objects.null() } else { entry.id };
            put!(out, mail::envelope(id), self.row(), printer.mail.thread)?;
        } else if !format.is_template() {
            put!(out, self.first_line(entry, from)?)?;
            if let Some(place) = entry.reflog.as_ref().filter(|_| *format == Format::Oneline) {
                put!(out, " ", printer.selector(place, false), ": ", place.entry.message, "\n")?;
                return Ok(false);
            }
            if *format == Format::Oneline {
                put!(out, " ")?
            } else {
                put!(out, "\n", self.row())?
            }
            if let Some(place) = &entry.reflog {
                put!(out, "Reflog: ", printer.selector(place, false), " (", place.entry.who.person(), ")\n")?;
                put!(out, "Reflog message: ", place.entry.message, "\n")?;
            }
        }
        let (text, divided) = self.text(entry)?;
        if self.settings.log_size {
            put!(out, format!("log size {}\n", text.len()), self.row())?;
        }
        self.line_is_open = !text.ends_with(b"\n");
        match &mut self.graph {
            Some(graph) => put!(out, graph.beside(&text)?)?,
            None => put!(out, text)?,
        }
        if format.terminates() && !format.is_empty() {
            put!(out, if self.line_is_open { BString::default() } else { self.padding() }, end)?;
        }
        Ok(divided)
    }

    fn text(&self, entry: &Entry) -> Result<(BString, bool)> {
        let (printer, format) = (self.printer, &self.printer.options.format);
        if self.settings.show_signature {
            printer.require_unsigned(entry.id, &*printer.load(entry)?)?;
        }
        let notes = if format.is_template() { BString::default() } else { printer.notes(entry.id, false)? };
        let divided = format.is_mail() && !notes.is_empty();
        Ok((cat!(printer.text(entry)?, if divided { "---\n" } else { "" }, notes), divided))
    }

    fn first_line(&self, entry: &Entry, from: Option<ObjectId>) -> Result<BString> {
        let (printer, settings) = (self.printer, self.settings);
        let mut line = String::from(if printer.options.format == Format::Oneline { "" } else { "commit " });
        if let Some(mark) = settings.marks.of(entry).filter(|_| self.graph.is_none()) {
            line += &format!("{mark} ");
        }
        line += &printer.name(entry.id)?;
        for id in entry.parents.iter().filter(|_| settings.parents).chain(&entry.children) {
            line += &format!(" {}", printer.name(*id)?);
        }
        if let Some(parent) = from {
            line += &format!(" (from {})", printer.name(parent)?);
        }
        let source = entry.source.as_ref().filter(|_| settings.source).map(|name| cat!("\t", name));
        Ok(cat!(printer.paint(printer.options.color, line), source.unwrap_or_default(), printer.decoration(entry.id)?))
    }
}
