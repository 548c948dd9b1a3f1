//! `-L`: which lines of a file are meant.

use std::collections::BTreeSet;
use std::ops::Range;

use bstr::{BStr, ByteSlice};

use crate::base::{Error, Result};
use crate::git::Repo;
use crate::git::diff::Drivers;
use crate::git::regex::{Dialect, Regex, Syntax};

struct Reader<'a> {
    repo: &'a Repo,
    path: &'a [u8],
    lines: &'a [&'a [u8]],
}

/// Their places from 0, in order. With no ranges, every line.
pub fn chosen_lines(repo: &Repo, path: &[u8], lines: &[&[u8]], ranges: &[&BStr]) -> Result<Vec<usize>> {
    if ranges.is_empty() {
        return Ok((0..lines.len()).collect());
    }
    let (reader, mut chosen, mut from) = (Reader { repo, path, lines }, BTreeSet::new(), 0);
    for text in ranges {
        // A search begins after the range before it, unless `^` sends it back to the top.
        let (text, start) = text.strip_prefix(b"^").map_or((text.as_bytes(), from), |text| (text, 0));
        let range = match text.strip_prefix(b":") {
            Some(name) => reader.function(name, start)?,
            None => reader.span(text, start)?,
        };
        if range.start >= lines.len() && !text.is_empty() {
            return Err(fatal!("file {} has only {}", path.as_bstr(), crate::base::text::count(lines.len(), "line")));
        }
        from = range.end.min(lines.len());
        chosen.extend(range.start..from);
    }
    Ok(chosen.into_iter().collect())
}

fn malformed() -> Error {
    Error::usage("-L takes START,END or :FUNCTION").hint("START is N or /REGEX/, and END is that, +COUNT or -COUNT")
}

fn positive(digits: &[u8]) -> Result<usize> {
    match digits.to_str_lossy().trim().parse().map_err(|_| malformed())? {
        0 => Err(fatal!("-L: line numbers and counts start at 1")),
        number => Ok(number),
    }
}

impl Reader<'_> {
    fn regex(&self, pattern: &[u8]) -> Result<Regex> {
        Dialect::new(&self.repo.call, Syntax::Basic, false).compile(pattern)
    }

    fn first(&self, from: usize, sought: &[u8], fits: impl Fn(&[u8]) -> bool) -> Result<usize> {
        let found =
            (from..self.lines.len()).find(|at| fits(self.lines[*at].strip_suffix(b"\n").unwrap_or(self.lines[*at])));
        found.ok_or_else(|| {
            fatal!("-L parameter '{}' starting at line {}: no match", sought.as_bstr(), from.saturating_add(1))
        })
    }

    /// Reads a line number or `/REGEX/` from the front of `text`, and gives what follows it.
    fn place<'t>(&self, text: &'t [u8], from: usize) -> Result<(Option<usize>, &'t [u8])> {
        let Some(inside) = text.strip_prefix(b"/") else {
            let (digits, rest) = text.split_at(text.find_byte(b',').unwrap_or(text.len()));
            return Ok((if digits.is_empty() { None } else { Some(positive(digits)? - 1) }, rest));
        };
        let mut escaped = false;
        let end = inside.iter().position(|byte| {
            let ends = *byte == b'/' && !escaped;
            escaped = *byte == b'\\' && !escaped;
            ends
        });
        let (pattern, rest) = inside.split_at(end.ok_or_else(malformed)?);
        let regex = self.regex(pattern)?;
        Ok((Some(self.first(from, pattern, |line| regex.is_match(line))?), &rest[1..]))
    }

    fn span(&self, text: &[u8], from: usize) -> Result<Range<usize>> {
        let (start, rest) = self.place(text, from)?;
        let end = match (rest, start) {
            ([] | [b','], _) => None,
            ([b',', b'+', count @ ..], _) => Some(start.unwrap_or(0).saturating_add(positive(count)? - 1)),
            ([b',', b'-', count @ ..], _) => Some(start.unwrap_or(0).saturating_sub(positive(count)? - 1)),
            ([b',', rest @ ..], _) => match self.place(rest, start.map_or(0, |start| start + 1))? {
                (end, []) => end,
                _ => return Err(malformed()),
            },
            _ => return Err(malformed()),
        };
        let (start, end) = (start.unwrap_or(0), end.unwrap_or(usize::MAX));
        Ok(start.min(end)..start.max(end).saturating_add(1))
    }

    fn function(&self, name: &[u8], from: usize) -> Result<Range<usize>> {
        let (driver, regex) = (Drivers::new(self.repo).for_path(self.path)?, self.regex(name)?);
        let start = self.first(from, name, |line| regex.is_match(line) && driver.heading(line).is_some())?;
        Ok(start..self.first(start + 1, name, |line| driver.heading(line).is_some()).unwrap_or(self.lines.len()))
    }
}
