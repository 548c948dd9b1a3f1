//! White space errors, as `core.whitespace` and the `whitespace` attribute define them.

use std::ops::Range;

use bstr::ByteSlice;
use gix_attributes::State;

use super::lines::{is_blank, trim_end};
use crate::base::Result;
use crate::git::{Repo, attributes};

const NAMES: [&str; 7] = [
    "trailing-space",
    "space-before-tab",
    "indent-with-non-tab",
    "cr-at-eol",
    "blank-at-eol",
    "blank-at-eof",
    "tab-in-indent",
];

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub blank_at_eol: bool,
    pub blank_at_eof: bool,
    pub space_before_tab: bool,
    pub indent_with_spaces: bool,
    pub tab_in_indent: bool,
    /// Not an error, but leave to end a line so.
    pub cr_at_eol: bool,
    pub tab_width: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Trailing,
    SpaceBeforeTab,
    IndentWithSpaces,
    TabInIndent,
}

/// What is wrong with a line, and where.
pub struct Findings {
    /// In order of place.
    pub faults: Vec<(Fault, Range<usize>)>,
    /// What follows the part of the indentation that was judged, up to any trailing white space.
    pub body: Range<usize>,
}

impl Findings {
    /// Such as "trailing whitespace, tab in indent".
    pub fn describe(&self) -> String {
        let names = [
            (Fault::Trailing, "trailing whitespace"),
            (Fault::SpaceBeforeTab, "space before tab in indent"),
            (Fault::IndentWithSpaces, "indent with spaces"),
            (Fault::TabInIndent, "tab in indent"),
        ];
        let found = names.into_iter().filter(|(kind, _)| self.faults.iter().any(|(fault, _)| fault == kind));
        found.map(|(_, name)| name).collect::<Vec<_>>().join(", ")
    }
}

impl Rule {
    const LENIENT: Self = Self {
        blank_at_eol: false,
        blank_at_eof: false,
        space_before_tab: false,
        indent_with_spaces: false,
        tab_in_indent: false,
        cr_at_eol: false,
        tab_width: 8,
    };
    const USUAL: Self = Self { blank_at_eol: true, blank_at_eof: true, space_before_tab: true, ..Self::LENIENT };

    pub fn for_path(repo: &Repo, path: &[u8]) -> Result<Self> {
        let configured = Self::parse(repo.config.string("core.whitespace").unwrap_or_default())?;
        let tab_width = configured.tab_width;
        Ok(match attributes::of(repo)?.get(path, "whitespace")? {
            State::Set => Self { indent_with_spaces: true, tab_width, ..Self::USUAL },
            State::Unset => Self { tab_width, ..Self::LENIENT },
            State::Value(words) => Self::parse(words.as_ref().as_bstr())?,
            State::Unspecified => configured,
        })
    }

    fn parse(words: &[u8]) -> Result<Self> {
        let mut rule = Self::USUAL;
        for word in words.split_str(",").map(<[u8]>::trim_ascii) {
            let (name, on) = word.strip_prefix(b"-").map_or((word, true), |name| (name, false));
            // A name may be cut short, and then means the first that begins so.
            let whole = NAMES.into_iter().find(|whole| !name.is_empty() && whole.as_bytes().starts_with(name));
            match whole.map_or(name, str::as_bytes) {
                b"trailing-space" => (rule.blank_at_eol, rule.blank_at_eof) = (on, on),
                b"blank-at-eol" => rule.blank_at_eol = on,
                b"blank-at-eof" => rule.blank_at_eof = on,
                b"space-before-tab" => rule.space_before_tab = on,
                b"indent-with-non-tab" => rule.indent_with_spaces = on,
                b"tab-in-indent" => rule.tab_in_indent = on,
                b"cr-at-eol" => rule.cr_at_eol = on,
                _ => {
                    let width = name.strip_prefix(b"tabwidth=").and_then(|width| width.to_str().ok()?.parse().ok());
                    rule.tab_width = width.filter(|width| (1..64).contains(width)).unwrap_or(rule.tab_width);
                }
            }
        }
        if rule.tab_in_indent && rule.indent_with_spaces {
            return Err(fatal!("cannot enforce both tab-in-indent and indent-with-non-tab"));
        }
        Ok(rule)
    }

    /// A line without the ending that the rule allows.
    fn content<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").filter(|_| self.cr_at_eol).unwrap_or(line)
    }

    pub fn examine(&self, line: &[u8]) -> Findings {
        let content = self.content(line);
        let end = if self.blank_at_eol { trim_end(content).len() } else { content.len() };
        let indent = content[..end].find_not_byteset(b" \t").unwrap_or(end);
        let (mut faults, mut start) = (Vec::new(), 0);
        for tab in content[..indent].find_iter("\t") {
            if self.space_before_tab && start < tab {
                faults.push((Fault::SpaceBeforeTab, start..tab));
            } else if self.tab_in_indent {
                faults.push((Fault::TabInIndent, tab..tab + 1));
            }
            start = tab + 1;
        }
        if self.indent_with_spaces && indent - start >= self.tab_width {
            faults.push((Fault::IndentWithSpaces, start..indent));
            start = indent;
        }
        faults.extend((end < content.len()).then_some((Fault::Trailing, end..content.len())));
        Findings { faults, body: start..end }
    }

    /// The line without its errors.
    pub fn fix(&self, line: &[u8]) -> Vec<u8> {
        let content = self.content(line);
        let ending = &line[content.len()..];
        let content = if self.blank_at_eol { trim_end(content) } else { content };
        let (indent, text) = content.split_at(content.find_not_byteset(b" \t").unwrap_or(content.len()));
        let (tabs, spaces) = indent.split_at(indent.rfind_byte(b'\t').map_or(0, |tab| tab + 1));
        let wide_run = self.indent_with_spaces && indent.split_str("\t").any(|run| run.len() >= self.tab_width);
        let mut fixed = Vec::with_capacity(line.len());
        if wide_run || (self.space_before_tab && tabs.contains(&b' ')) {
            let whole_tabs = tabs.split_str("\t").map(|run| run.len() / self.tab_width).sum::<usize>();
            let more = if self.indent_with_spaces { spaces.len() / self.tab_width } else { 0 };
            fixed.resize(tabs.find_iter("\t").count() + whole_tabs + more, b'\t');
            fixed.extend(&spaces[more * self.tab_width..]);
        } else if self.tab_in_indent {
            for byte in indent {
                fixed.resize(
                    if *byte == b'\t' { (fixed.len() + 1).next_multiple_of(self.tab_width) } else { fixed.len() + 1 },
                    b' ',
                );
            }
        } else {
            fixed.extend(indent);
        }
        [&fixed, text, ending].concat()
    }
}

/// If `new` ends in more blank lines than `old`, how many lines come before those on each side.
pub(super) fn new_blank_ending(old: &[u8], new: &[u8]) -> Option<(usize, usize)> {
    let [(old_lines, old_blank), (new_lines, new_blank)] = [old, new].map(|text| {
        let (mut lines, mut blank, mut end) = (0, 0, 0);
        for line in text.lines_with_terminator() {
            // Git never counts a line that ends within a file's first byte.
            let counts = end + line.strip_suffix(b"\n").unwrap_or(line).len() > 1;
            blank = if counts && is_blank(line) { blank + 1 } else { 0 };
            (lines, end) = (lines + 1, end + line.len());
        }
        (lines, blank)
    });
    (new_blank > old_blank).then_some((old_lines - old_blank, new_lines - new_blank))
}
