//! `--color-moved`: finds lines that are removed in one place and added in another.

use std::collections::HashMap;

use bstr::ByteSlice;

use crate::base::{Error, Result};
use crate::git::config::{Config, parse_bool};
use crate::git::diff::lines::Spaces;

/// A block with fewer letters and digits is taken for chance.
const LEAST_SUBSTANCE: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveStyle {
    Plain,
    Blocks,
    /// Blocks that touch alternate in colour.
    Zebra,
    /// As `Zebra`, but only the lines at which blocks touch stand out.
    Dimmed,
}

impl MoveStyle {
    pub fn parse(name: &[u8]) -> Result<Option<Self>> {
        match name {
            b"plain" => Ok(Some(Self::Plain)),
            b"blocks" => Ok(Some(Self::Blocks)),
            b"zebra" | b"default" => Ok(Some(Self::Zebra)),
            b"dimmed-zebra" | b"dimmed_zebra" => Ok(Some(Self::Dimmed)),
            _ => match parse_bool("diff.colorMoved", Some(name.as_bstr())) {
                Ok(on) => Ok(on.then_some(Self::Zebra)),
                Err(_) => Err(Error::usage(format!("unknown way to colour moved lines: {}", name.as_bstr()))),
            },
        }
    }
}

/// Which white space doesn't count when moved lines are looked for.
pub fn parse_spaces(names: &[u8]) -> Result<Spaces> {
    names.split_str(",").try_fold(Spaces::Exact, |spaces, name| match name.trim_ascii() {
        b"" => Ok(spaces),
        b"no" => Ok(Spaces::Exact),
        b"ignore-space-at-eol" => Ok(spaces.max(Spaces::IgnoreAtEnd)),
        b"ignore-space-change" => Ok(spaces.max(Spaces::IgnoreAmount)),
        b"ignore-all-space" => Ok(Spaces::IgnoreAll),
        other => Err(Error::usage(format!("ztac-git does not support '{}' for moved lines", other.as_bstr()))
            .hint("pass --color-moved-ws=ignore-all-space")),
    })
}

#[derive(Clone, Copy)]
struct Mark {
    alternate: bool,
    dimmed: bool,
}

/// The lines of every hunk, in the order in which they are printed.
#[derive(Default)]
pub(super) struct Moves {
    /// Each line's sign, the number of its text, and how many letters and digits it has.
    lines: Vec<(u8, usize, usize)>,
    numbers: HashMap<Vec<u8>, usize>,
}

impl Moves {
    pub fn add(&mut self, sign: u8, text: &[u8]) {
        let next = self.numbers.len();
        let number = *self.numbers.entry(text.strip_suffix(b"\n").unwrap_or(text).to_vec()).or_insert(next);
        self.lines.push((sign, number, text.iter().filter(|byte| byte.is_ascii_alphanumeric()).count()));
    }

    fn marks(&self, style: MoveStyle) -> Vec<Option<Mark>> {
        let lines = &self.lines;
        let mut places: HashMap<(u8, usize), Vec<usize>> = HashMap::new();
        lines.iter().enumerate().for_each(|(at, line)| places.entry((line.0, line.1)).or_default().push(at));
        let mut marks: Vec<Option<Mark>> = Vec::with_capacity(lines.len());
        while let Some(&(sign, number, _)) = lines.get(marks.len()) {
            let (at, opposite) = (marks.len(), if sign == b'+' { b'-' } else { b'+' });
            let run = |place: &usize| {
                let pairs = lines[at..].iter().zip(&lines[*place..]);
                pairs.take_while(|(one, other)| one.0 == sign && other.0 == opposite && one.1 == other.1).count()
            };
            let length = places
                .get(&(opposite, number))
                .filter(|_| sign != b' ')
                .into_iter()
                .flatten()
                .map(run)
                .max()
                .unwrap_or(0);
            let substance: usize = lines[at..at + length].iter().map(|line| line.2).sum();
            if length == 0 || (substance < LEAST_SUBSTANCE && style != MoveStyle::Plain) {
                marks.push(None);
                continue;
            }
            let touching = marks.last().copied().flatten().filter(|_| lines[at - 1].0 == sign);
            let alternate =
                matches!(style, MoveStyle::Zebra | MoveStyle::Dimmed) && touching.is_some_and(|mark| !mark.alternate);
            marks.resize(at + length, Some(Mark { alternate, dimmed: style == MoveStyle::Dimmed }));
        }
        for at in 1..marks.len() {
            if let [Some(one), Some(other)] = &mut marks[at - 1..=at]
                && one.alternate != other.alternate
            {
                (one.dimmed, other.dimmed) = (false, false);
            }
        }
        marks
    }

    /// For each line that is added or removed, its colour if it has moved.
    pub fn colors(&self, style: MoveStyle, config: &Config) -> Result<Vec<Option<String>>> {
        let color = |sign: u8, Mark { alternate, dimmed }| {
            let usual = match (dimmed, alternate, sign) {
                (true, false, _) => "dim",
                (true, true, _) => "dim italic",
                (false, false, b'-') => "bold magenta",
                (false, true, b'-') => "bold blue",
                (false, false, _) => "bold cyan",
                (false, true, _) => "bold yellow",
            };
            let (side, kind) = (if sign == b'-' { "old" } else { "new" }, if alternate { "Alternative" } else { "" });
            let key = format!("color.diff.{side}Moved{kind}{}", if dimmed { "Dimmed" } else { "" });
            crate::git::color::slot(config, &key, usual)
        };
        let changed = self.lines.iter().zip(self.marks(style)).filter(|(line, _)| line.0 != b' ');
        changed.map(|(line, mark)| mark.map(|mark| color(line.0, mark)).transpose()).collect()
    }
}
