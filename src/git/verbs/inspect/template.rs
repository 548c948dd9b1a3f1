//! Formats made of text and `%(field)`s, and the fields that describe an entry of a tree or the index.

use std::io::Write;

use bstr::{BString, ByteSlice};

use crate::base::Result;
use crate::git::args::Args;
use crate::git::objects::Kind;
use crate::git::{Mode, ObjectId, Repo, revision};

enum Piece<F> {
    Byte(u8),
    Field(F),
}

pub struct Template<F>(Vec<Piece<F>>);

/// What a percent sign means before anything but a parenthesis or another percent sign.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Percent {
    Itself,
    /// `%n` and `%xNN` are bytes, and the rest are errors.
    Escape,
}

impl<F> Template<F> {
    pub fn parse(format: &[u8], percent: Percent, field: impl Fn(&[u8]) -> Option<F>) -> Result<Self> {
        let bad = |at: &[u8]| fatal!("bad format: '{}' does not begin with a known field", at.as_bstr());
        let (mut pieces, mut rest) = (Vec::new(), format);
        loop {
            let piece;
            (piece, rest) = match (rest, percent) {
                ([], _) => return Ok(Self(pieces)),
                ([b'%', b'%', after @ ..], _) => (Piece::Byte(b'%'), after),
                ([b'%', b'(', after @ ..], _) => {
                    let (name, after) = after.split_once_str(")").ok_or_else(|| bad(rest))?;
                    (Piece::Field(field(name).ok_or_else(|| bad(rest))?), after)
                }
                ([b'%', b'n', after @ ..], Percent::Escape) => (Piece::Byte(b'\n'), after),
                ([b'%', b'x', high, low, after @ ..], Percent::Escape) => {
                    (Piece::Byte(hex::decode([*high, *low]).map_err(|_| bad(rest))?[0]), after)
                }
                ([b'%', ..], Percent::Escape) => return Err(bad(rest)),
                ([byte, after @ ..], _) => (Piece::Byte(*byte), after),
            };
            pieces.push(piece);
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &F> {
        self.0.iter().filter_map(|piece| if let Piece::Field(field) = piece { Some(field) } else { None })
    }

    pub fn write(&self, out: &mut dyn Write, mut value: impl FnMut(&F) -> Result<BString>) -> Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Byte(byte) => Ok(out.write_all(&[*byte])?),
            Piece::Field(field) => Ok(out.write_all(&value(field)?)?),
        })
    }
}

#[derive(Clone, Copy)]
pub enum EntryField {
    Mode,
    Kind,
    Id,
    Size { width: usize },
}

impl EntryField {
    pub fn parse(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"objectmode" => Self::Mode,
            b"objecttype" => Self::Kind,
            b"objectname" => Self::Id,
            b"objectsize" => Self::Size { width: 0 },
            b"objectsize:padded" => Self::Size { width: 7 },
            _ => return None,
        })
    }

    pub fn show(self, repo: &Repo, mode: Mode, id: ObjectId, digits: usize) -> Result<BString> {
        let text = match self {
            Self::Mode => mode.to_string(),
            Self::Kind if mode.is_blob() => Kind::Blob.to_string(),
            Self::Kind => if mode == Mode::Tree { Kind::Tree } else { Kind::Commit }.to_string(),
            Self::Id => revision::abbreviate_to(repo, id, digits)?,
            Self::Size { width } if mode.is_blob() => {
                repo.objects.provide([id])?;
                let (_, size) = repo.objects.header(id)?.ok_or_else(|| fatal!("bad object {id}: it is missing"))?;
                format!("{size:>width$}")
            }
            Self::Size { width } => format!("{:>width$}", "-"),
        };
        Ok(text.into())
    }
}

/// How many digits a listing shows: all of them, unless `--abbrev` says otherwise.
pub fn listed_digits(repo: &Repo, args: &Args) -> Result<usize> {
    Ok(revision::asked_digits(repo, args)?.filter(|digits| *digits > 0).unwrap_or(repo.objects.hash.len_in_hex()))
}
