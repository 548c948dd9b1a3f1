//! Fills in a format string for one commit.

use std::sync::{Arc, OnceLock};

use bstr::{BString, ByteSlice};

use super::columns::{color_code, elide, terminal_width, width};
use super::template::{Align, Cut, Extent, Field, Padding, Piece, Spacing, Template};
use super::{Entry, Printer, Wrap, split_message};
use crate::base::Result;
use crate::git::color;
use crate::git::date::Style;
use crate::git::identity::Signature;
use crate::git::message::trailers::Rules;
use crate::git::objects::Commit;
use crate::git::repo::get_or_try;
use crate::git::revision::describe_with;

struct Expansion<'a> {
    printer: &'a Printer<'a>,
    entry: &'a Entry,
    /// Many formats never need it.
    commit: OnceLock<Arc<Commit>>,
    out: BString,
    auto_color: bool,
    /// For the next placeholder.
    padding: Option<Padding>,
    /// The wrapping in force, and where in `out` it began.
    wrap: (Wrap, usize),
}

impl Printer<'_> {
    pub(super) fn expand(&self, template: &Template, entry: &Entry) -> Result<BString> {
        let mut expansion = Expansion {
            printer: self,
            entry,
            commit: OnceLock::new(),
            out: BString::default(),
            auto_color: false,
            padding: None,
            wrap: (Wrap::default(), 0),
        };
        let mut pieces = template.pieces.as_slice();
        while let Some(piece) = pieces.split_off_first() {
            match piece {
                Piece::Text(text) => expansion.out.extend_from_slice(text),
                Piece::Field(field, spacing) => expansion.place(field, *spacing, &mut pieces)?,
            }
        }
        expansion.rewrap(Wrap::default());
        Ok(expansion.out)
    }
}

/// The first line of `message` as part of a file's name.
pub fn file_name(message: &[u8]) -> BString {
    let line = split_message(message, "\n").0;
    let words =
        line.lines().next().unwrap_or_default().split(|byte| !byte.is_ascii_alphanumeric() && !b"._".contains(byte));
    let mut name = bstr::join("-", words.filter(|word| !word.is_empty()));
    name.dedup_by(|next, previous| *next == b'.' && *previous == b'.');
    name.trim_end_with(|c| c == '.' || c == '-').into()
}

impl Expansion<'_> {
    fn commit(&self) -> Result<&Commit> {
        get_or_try(&self.commit, || self.printer.load(self.entry)).map(Arc::as_ref)
    }

    fn place<'t>(&mut self, mut field: &'t Field, spacing: Spacing, following: &mut &'t [Piece]) -> Result {
        let (padding, mut text) = (self.padding.take(), BString::default());
        // Colours don't use up the padding, if another placeholder comes straight after them.
        while let (Some(_), Field::Color { .. } | Field::AutoColor, [Piece::Field(next, _), rest @ ..]) =
            (padding, field, *following)
        {
            text = cat!(text, self.value(field, text.is_empty())?);
            (field, *following) = (next, rest);
        }
        text = cat!(text, self.value(field, if padding.is_some() { text.is_empty() } else { self.out.is_empty() })?);
        if let Some(padding) = padding {
            text = self.pad(text, padding);
        }
        match spacing {
            Spacing::BeforeIfAny(byte) if !text.is_empty() => self.out.push(byte),
            Spacing::CloseUpIfEmpty if text.is_empty() => {
                let kept = self.out.rfind_not_byteset("\n").map_or(0, |last| last + 1);
                self.out.truncate(kept);
            }
            _ => {}
        }
        self.out.append(&mut text);
        Ok(())
    }

    fn rewrap(&mut self, next: Wrap) {
        let (wrap, start) = self.wrap;
        if wrap != next {
            let start = start.min(self.out.len());
            let tail = self.out.split_off(start);
            self.out.append(&mut wrap.apply(&tail));
            self.wrap = (next, self.out.len());
        }
    }

    fn pad(&mut self, mut text: BString, padding: Padding) -> BString {
        let used = || width(self.out.rsplit_str("\n").next().unwrap_or_default()) + self.printer.margin.get();
        let mut room = match padding.extent {
            Extent::Width(count) => count,
            Extent::ToColumn(column) => column.saturating_sub(used()),
            Extent::ShortOfEdge(count) => terminal_width(&self.printer.repo.call).saturating_sub(count + used()),
        };
        let length = width(&text);
        while padding.align == Align::RightGreedy && length > room {
            let code = self.out.rfind_byte(0x1b).filter(|at| color_code(&self.out[*at..]) == Some(self.out.len() - at));
            match code {
                Some(at) => text = cat!(self.out.split_off(at), text),
                None if self.out.len() > 1 && self.out.pop_if(|byte| *byte == b' ').is_some() => room += 1,
                None => break,
            }
        }
        let Some(spare) = room.checked_sub(length) else {
            let excess = length - room + 2;
            return match padding.cut {
                None => text,
                Some(Cut::Start) => elide(&text, 0, excess),
                Some(Cut::Middle) => elide(&text, (room / 2).saturating_sub(1), excess),
                Some(Cut::End) => elide(&text, room.saturating_sub(2), excess),
            };
        };
        let before = match padding.align {
            Align::Left => 0,
            Align::Centre => spare / 2,
            Align::Right | Align::RightGreedy => spare,
        };
        cat!(" ".repeat(before), text, " ".repeat(spare - before))
    }

    /// `first` says that nothing stands before it, so that there is no colour to reset.
    fn value(&mut self, field: &Field, first: bool) -> Result<BString> {
        let (printer, id) = (self.printer, self.entry.id);
        match field {
            Field::Byte(byte) => return Ok([*byte].into()),
            Field::Simple(letter) => return self.simple(*letter),
            Field::Author(part) => return self.person(&self.commit()?.author, *part),
            Field::Committer(part) => return self.person(&self.commit()?.committer, *part),
            Field::Reflog(part) => return self.reflog(*part),
            Field::Signature(part) => return self.signature(*part),
            Field::Notes if printer.options.notes.is_none() => return Ok("%N".into()),
            Field::Notes => return printer.notes(id, true),
            Field::Decorations(marks) => return printer.decorate(id, marks, self.auto_color),
            Field::Trailers(format) => {
                return Ok(format.show(&Rules::of(&printer.repo.config)?, &self.commit()?.message));
            }
            Field::Describe(options) => return Ok(describe_with(printer.repo, options, id)?.unwrap_or_default()),
            Field::Color { code, always } => {
                self.auto_color = false;
                return Ok(if *always || printer.options.color { code.as_str() } else { "" }.into());
            }
            Field::AutoColor => {
                self.auto_color = printer.options.color;
                return Ok(if self.auto_color && !first { color::RESET } else { "" }.into());
            }
            Field::Pad(padding) => self.padding = Some(*padding),
            Field::Wrap(wrap) => self.rewrap(*wrap),
        }
        Ok(BString::default())
    }

    fn simple(&self, letter: u8) -> Result<BString> {
        let (printer, entry) = (self.printer, self.entry);
        let name = |id| if letter.is_ascii_lowercase() { printer.abbreviate(id) } else { Ok(id.to_string()) };
        Ok(match letter {
            b'H' | b'h' => printer.paint(self.auto_color, name(entry.id)?),
            b'T' | b't' => name(self.commit()?.tree)?.into(),
            b'P' | b'p' => entry.parents.iter().copied().map(name).collect::<Result<Vec<_>>>()?.join(" ").into(),
            b'm' => entry.mark().into(),
            b'S' => entry.source.clone().unwrap_or_else(|| "%S".into()),
            b'e' => self.commit()?.encoding.clone().unwrap_or_default(),
            b's' => split_message(&self.commit()?.message, " ").0,
            b'f' => file_name(&self.commit()?.message),
            b'b' => split_message(&self.commit()?.message, " ").1.into(),
            b'B' => self.commit()?.message.clone(),
            _ => BString::default(),
        })
    }

    fn person(&self, who: &Signature, part: u8) -> Result<BString> {
        let printer = self.printer;
        let date = |style: Style| printer.date(who, &style.into());
        Ok(match part {
            b'N' | b'E' | b'L' => self.person(&printer.mailmap()?.resolve(who), part.to_ascii_lowercase())?,
            b'n' => who.name.clone(),
            b'e' => who.email.clone(),
            b'l' => who.email.split_str("@").next().unwrap_or_default().into(),
            b'D' => date(Style::Rfc),
            b'r' => date(Style::Relative),
            b't' => date(Style::Unix),
            b'i' => date(Style::Iso),
            b'I' => date(Style::IsoStrict),
            b's' => date(Style::Short),
            b'h' => date(Style::Human),
            _ => printer.date(who, &printer.options.date),
        })
    }

    fn reflog(&self, part: u8) -> Result<BString> {
        let Some(place) = &self.entry.reflog else { return Ok(BString::default()) };
        match part {
            b'd' | b'D' => Ok(self.printer.selector(place, part == b'd')),
            b's' => Ok(place.entry.message.clone()),
            _ => self.person(&place.entry.who, part),
        }
    }

    fn signature(&self, part: u8) -> Result<BString> {
        self.printer.require_unsigned(self.entry.id, self.commit()?)?;
        Ok(match part {
            b'?' => "N".into(),
            b'T' => "undefined".into(),
            _ => BString::default(),
        })
    }
}

impl Printer<'_> {
    /// Saying anything of a signature would take a program to check it.
    pub fn require_unsigned(&self, id: crate::git::ObjectId, commit: &Commit) -> Result {
        if commit.extra_headers.iter().any(|(name, _)| name.starts_with(b"gpgsig") || name == "mergetag") {
            return Err(fatal!("commit {id} is signed, and ztac-git starts no program to check signatures")
                .hint("leave out the %G placeholders, and pass --no-show-signature"));
        }
        Ok(())
    }
}
