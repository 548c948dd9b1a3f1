//! Parses format strings, once for all the commits that they are used on.

use bstr::{BString, ByteSlice};

use super::decorations::Punctuation;
use super::{TrailerFormat, Wrap};
use crate::base::Result;
use crate::git::color;
use crate::git::revision::DescribeOptions;

/// Git takes a wider column for a mistake, and prints the placeholder as it is.
const MAX_COLUMNS: usize = 16 * 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Template {
    pub(super) pieces: Vec<Piece>,
    /// `format:` puts line ends between commits, and `tformat:` after each.
    pub(super) separates: bool,
    pub(super) short_dates: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Piece {
    Text(BString),
    Field(Field, Spacing),
}

/// What `%+x`, `% x` and `%-x` ask for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Spacing {
    Plain,
    BeforeIfAny(u8),
    CloseUpIfEmpty,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Field {
    Byte(u8),
    /// One of `HhTtPpmSesfbB`.
    Simple(u8),
    Author(u8),
    Committer(u8),
    Reflog(u8),
    Signature(u8),
    Notes,
    Decorations(Punctuation),
    Trailers(TrailerFormat),
    /// The options for `git describe`.
    Describe(Vec<BString>),
    Color {
        code: String,
        always: bool,
    },
    AutoColor,
    Pad(Padding),
    Wrap(Wrap),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Padding {
    pub align: Align,
    pub extent: Extent,
    pub cut: Option<Cut>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Align {
    Left,
    Right,
    /// Right, using the spaces before it if it needs them.
    RightGreedy,
    Centre,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Extent {
    Width(usize),
    ToColumn(usize),
    ShortOfEdge(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cut {
    Start,
    Middle,
    End,
}

impl Template {
    pub(super) fn parse(mut text: &[u8]) -> Result<Self> {
        let mut pieces = Vec::new();
        while let Some((plain, rest)) = text.split_once_str("%") {
            pieces.extend((!plain.is_empty()).then(|| Piece::Text(plain.into())));
            let (spacing, spec) = match rest {
                [b'+', spec @ ..] => (Spacing::BeforeIfAny(b'\n'), spec),
                [b' ', spec @ ..] => (Spacing::BeforeIfAny(b' '), spec),
                [b'-', spec @ ..] => (Spacing::CloseUpIfEmpty, spec),
                _ => (Spacing::Plain, rest),
            };
            let piece;
            (piece, text) = match field(spec)? {
                Some((field, after)) => (Piece::Field(field, spacing), after),
                None if spacing != Spacing::Plain => (Piece::Field(Field::Simple(0), spacing), spec),
                None => (Piece::Text("%".into()), rest.strip_prefix(b"%").unwrap_or(rest)),
            };
            pieces.push(piece);
        }
        pieces.extend((!text.is_empty()).then(|| Piece::Text(text.into())));
        Ok(Self { pieces, ..Self::default() })
    }

    pub(super) fn has(&self, wanted: &Field) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Field(field, _) if field == wanted))
    }
}

/// Expands only `%n`, `%xNN` and `%%`.
pub(super) fn unescape(mut text: &[u8]) -> BString {
    let mut out = BString::default();
    while let Some((plain, rest)) = text.split_once_str("%") {
        out.extend(plain);
        let (byte, after) = byte(rest).unwrap_or((b'%', rest.strip_prefix(b"%").unwrap_or(rest)));
        out.push(byte);
        text = after;
    }
    cat!(out, text)
}

fn byte(spec: &[u8]) -> Option<(u8, &[u8])> {
    match spec {
        [b'n', rest @ ..] => Some((b'\n', rest)),
        [b'x', high, low, rest @ ..] => Some((*hex::decode([*high, *low]).ok()?.first()?, rest)),
        _ => None,
    }
}

/// The placeholder that `spec` starts with, and what follows it.
fn field(spec: &[u8]) -> Result<Option<(Field, &[u8])>> {
    let among = |letter: &u8, letters: &[u8]| letters.contains(letter);
    Ok(match spec {
        [b'C', b'(', rest @ ..] => {
            rest.split_once_str(")").map(|(inside, rest)| colour(inside).map(|field| (field, rest))).transpose()?
        }
        [b'C', rest @ ..] => {
            let name = ["red", "green", "blue", "reset"].into_iter().find(|name| rest.starts_with_str(name));
            name.map(|name| colour(name.as_bytes()).map(|field| (field, &rest[name.len()..]))).transpose()?
        }
        [b'a', part, rest @ ..] if among(part, b"nNeElLdDrtiIsh") => Some((Field::Author(*part), rest)),
        [b'c', part, rest @ ..] if among(part, b"nNeElLdDrtiIsh") => Some((Field::Committer(*part), rest)),
        [b'g', part, rest @ ..] if among(part, b"dDsnNeE") => Some((Field::Reflog(*part), rest)),
        [b'G', part, rest @ ..] if among(part, b"G?SKFPT") => Some((Field::Signature(*part), rest)),
        [b'N', rest @ ..] => Some((Field::Notes, rest)),
        [b'd', rest @ ..] => Some((Field::Decorations(Punctuation::default()), rest)),
        [b'D', rest @ ..] => punctuation(b"prefix=,suffix=").map(|marks| (Field::Decorations(marks), rest)),
        [letter, rest @ ..] if among(letter, b"HhTtPpmSesfbB") => Some((Field::Simple(*letter), rest)),
        [b'(' | b'w' | b'<' | b'>', ..] => {
            spec.split_once_str(")").and_then(|(inside, rest)| Some((bracketed(inside)?, rest)))
        }
        _ => byte(spec).map(|(byte, rest)| (Field::Byte(byte), rest)),
    })
}

fn colour(spec: &[u8]) -> Result<Field> {
    if spec == b"auto" {
        return Ok(Field::AutoColor);
    }
    let always = spec.strip_prefix(b"always,");
    let code = color::parse(always.or(spec.strip_prefix(b"auto,")).unwrap_or(spec))?;
    Ok(Field::Color { code, always: always.is_some() })
}

/// `spec` lacks its closing bracket.
fn bracketed(spec: &[u8]) -> Option<Field> {
    let (kind, inside) = spec.split_once_str("(")?;
    let (name, options) = inside.split_once_str(":").unwrap_or((inside, b""));
    match (kind, name) {
        (b"", b"trailers") => TrailerFormat::parse(options).map(Field::Trailers),
        (b"", b"decorate") => punctuation(options).map(Field::Decorations),
        (b"", b"describe") => {
            let words = options.split_str(",").filter(|option| !option.is_empty()).map(DescribeOptions::word);
            words.collect::<Option<_>>().map(Field::Describe)
        }
        (b"w", _) => {
            let numbers = inside.split_str(",").map(|digits| if digits.is_empty() { Some(0) } else { columns(digits) });
            let numbers = numbers.collect::<Option<Vec<_>>>().filter(|numbers| numbers.len() <= 3)?;
            let [width, first_indent, indent] = [0, 1, 2].map(|at| numbers.get(at).copied().unwrap_or(0));
            Some(Field::Wrap(Wrap { width, first_indent, indent }))
        }
        _ => padding(kind, inside).map(Field::Pad),
    }
}

fn columns(digits: &[u8]) -> Option<usize> {
    digits.trim_ascii_start().to_str().ok()?.parse().ok().filter(|count| *count <= MAX_COLUMNS)
}

fn padding(kind: &[u8], inside: &[u8]) -> Option<Padding> {
    let (kind, absolute) = kind.strip_suffix(b"|").map_or((kind, false), |kind| (kind, true));
    let (count, cut) = inside.split_once_str(",").map_or((inside, None), |(count, cut)| (count, Some(cut)));
    Some(Padding {
        align: match kind {
            b"<" => Align::Left,
            b">" => Align::Right,
            b">>" => Align::RightGreedy,
            b"><" => Align::Centre,
            _ => return None,
        },
        extent: match count.strip_prefix(b"-") {
            Some(count) if absolute => Extent::ShortOfEdge(columns(count)?),
            _ if absolute => Extent::ToColumn(columns(count).filter(|count| *count > 0)?),
            _ => Extent::Width(columns(count).filter(|count| *count > 0)?),
        },
        cut: match cut {
            None => None,
            Some(b"ltrunc") => Some(Cut::Start),
            Some(b"mtrunc") => Some(Cut::Middle),
            Some(b"trunc") => Some(Cut::End),
            Some(_) => return None,
        },
    })
}

/// Each `name` or `name=value` of a list with commas.
pub(super) fn settings(options: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    let options = options.split_str(",").filter(|option| !option.is_empty());
    options.map(|option| option.split_once_str("=").map_or((option, None), |(name, value)| (name, Some(value))))
}

fn punctuation(options: &[u8]) -> Option<Punctuation> {
    let mut marks = Punctuation::default();
    for (name, value) in settings(options) {
        *match name {
            b"prefix" => &mut marks.prefix,
            b"suffix" => &mut marks.suffix,
            b"separator" => &mut marks.separator,
            b"pointer" => &mut marks.pointer,
            b"tag" => &mut marks.tag,
            _ => return None,
        } = unescape(value.unwrap_or_default());
    }
    Some(marks)
}
