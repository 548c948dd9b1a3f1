//! The `%(name:options)` placeholders that stand for something about a ref.

use bstr::{BString, ByteSlice};

use crate::base::Result;
use crate::git::date::DateFormat;
use crate::git::objects::Kind;
use crate::git::pretty::TrailerFormat;
use crate::git::revision::{self, DescribeOptions};
use crate::git::{ObjectId, Repo};

#[derive(Clone, Copy)]
pub enum Spelling {
    Full,
    Short,
    /// Drops so many names from the left, or if negative, all but so many.
    Left(i64),
    Right(i64),
}

#[derive(Clone, Copy)]
pub enum Tracking {
    Name(Spelling),
    Counts { brackets: bool },
    Sign,
    Remote,
    RemoteRef,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Email {
    Bracketed,
    Bare,
    LocalPart,
}

pub enum Detail {
    Whole,
    Name { mailmap: bool },
    Email { mailmap: bool, form: Email },
    Date(Option<DateFormat>),
}

pub enum Contents {
    Whole,
    Size,
    Subject,
    FileName,
    Body { signature: bool },
    Signature,
    Lines(usize),
    Trailers(TrailerFormat),
}

/// Something about an object. A `usize` is how many digits of an id to show.
pub enum Field {
    Id(usize),
    Kind,
    Size,
    /// The ids in each header of this name.
    Ids(&'static str, usize),
    ParentCount,
    Header(&'static str),
    /// From the first of these headers that the object has.
    Person(&'static [&'static str], Detail),
    Contents(Contents),
    Raw,
    AheadBehind(ObjectId),
    /// With the options for `git describe`.
    Describe(Vec<BString>),
}

pub enum Atom {
    Name { spelling: Spelling, peeled: bool },
    Symref(Spelling),
    Upstream(Tracking),
    Push(Tracking),
    Head,
    Flag,
    WorktreePath,
    Object { field: Field, peeled: bool },
}

pub fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    digits.to_str().ok()?.parse().ok()
}

/// Splits `name:options`. No options and empty ones are the same.
pub fn split(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_once_str(":").unwrap_or((text, b""))
}

fn spelling(option: &[u8]) -> Option<Spelling> {
    Some(match option.split_once_str("=") {
        None if option.is_empty() => Spelling::Full,
        None if option == b"short" => Spelling::Short,
        Some((b"lstrip" | b"strip", count)) => Spelling::Left(number(count)?),
        Some((b"rstrip", count)) => Spelling::Right(number(count)?),
        _ => return None,
    })
}

fn tracking(options: &[u8]) -> Option<Tracking> {
    let brackets = options.split_str(",").all(|option| option != b"nobracket");
    let mut chosen = Tracking::Name(Spelling::Full);
    for option in options.split_str(",").filter(|option| *option != b"nobracket") {
        chosen = match option {
            b"track" => Tracking::Counts { brackets },
            b"trackshort" => Tracking::Sign,
            b"remotename" => Tracking::Remote,
            b"remoteref" => Tracking::RemoteRef,
            _ => Tracking::Name(spelling(options)?),
        };
    }
    Some(chosen)
}

fn contents(options: &[u8]) -> Option<Contents> {
    Some(match split(options) {
        (b"", b"") => Contents::Whole,
        (b"size", b"") => Contents::Size,
        (b"subject", b"") => Contents::Subject,
        (b"body", b"") => Contents::Body { signature: false },
        (b"signature", b"") => Contents::Signature,
        (b"trailers", options) => Contents::Trailers(TrailerFormat::parse(options)?),
        _ => Contents::Lines(number(options.strip_prefix(b"lines=")?)?),
    })
}

fn email(options: &[u8]) -> Option<Detail> {
    let given: Vec<&[u8]> = options.split_str(",").filter(|_| !options.is_empty()).collect();
    let has = |option: &str| given.contains(&option.as_bytes());
    let form = match (has("localpart"), has("trim")) {
        (true, _) => Email::LocalPart,
        (false, true) => Email::Bare,
        (false, false) => Email::Bracketed,
    };
    let known = given.iter().all(|option| matches!(*option, b"trim" | b"localpart" | b"mailmap"));
    known.then_some(Detail::Email { mailmap: has("mailmap"), form })
}

fn person(repo: &Repo, name: &[u8], options: &[u8]) -> Result<Option<Field>> {
    const ROLES: [(&str, &[&str]); 4] = [
        ("author", &["author"]),
        ("committer", &["committer"]),
        ("tagger", &["tagger"]),
        ("creator", &["committer", "tagger"]),
    ];
    let role = ROLES.into_iter().find_map(|(role, headers)| Some((name.strip_prefix(role.as_bytes())?, headers)));
    let Some((rest, headers)) = role else { return Ok(None) };
    let detail = match (rest, options) {
        (b"", _) => Some(Detail::Whole),
        (b"date", b"") => Some(Detail::Date(None)),
        (b"date", format) => Some(Detail::Date(Some(DateFormat::parse(format, repo.call.terminal)?))),
        _ if headers.len() > 1 => None,
        (b"name", b"" | b"mailmap") => Some(Detail::Name { mailmap: !options.is_empty() }),
        (b"email", _) => email(options),
        _ => None,
    };
    Ok(detail.map(|detail| Field::Person(headers, detail)))
}

fn describe(options: &[u8]) -> Option<Field> {
    let words = options.split_str(",").filter(|_| !options.is_empty()).map(DescribeOptions::word);
    words.collect::<Option<_>>().map(Field::Describe)
}

fn field(repo: &Repo, name: &[u8], options: &[u8]) -> Result<Option<Field>> {
    let digits = || {
        Ok::<_, crate::base::Error>(match options {
            b"" => Some(usize::MAX),
            b"short" => Some(revision::abbreviation_length(repo)?),
            _ => options.strip_prefix(b"short=").and_then(number).filter(|digits| *digits > 0),
        })
    };
    Ok(match (name, options) {
        (b"objectname", _) => digits()?.map(Field::Id),
        (b"tree", _) => digits()?.map(|digits| Field::Ids("tree", digits)),
        (b"parent", _) => digits()?.map(|digits| Field::Ids("parent", digits)),
        (b"objecttype", b"") => Some(Field::Kind),
        (b"objectsize", b"") | (b"raw", b"size") => Some(Field::Size),
        (b"raw", b"") => Some(Field::Raw),
        (b"numparent", _) => Some(Field::ParentCount),
        (b"object", _) => Some(Field::Header("object")),
        (b"type", _) => Some(Field::Header("type")),
        (b"tag", _) => Some(Field::Header("tag")),
        (b"subject", b"") => Some(Field::Contents(Contents::Subject)),
        (b"subject", b"sanitize") => Some(Field::Contents(Contents::FileName)),
        (b"body", b"") => Some(Field::Contents(Contents::Body { signature: true })),
        (b"trailers", _) => TrailerFormat::parse(options).map(Contents::Trailers).map(Field::Contents),
        (b"contents", _) => contents(options).map(Field::Contents),
        (b"ahead-behind", base) => Some(Field::AheadBehind(revision::require(repo, base, Kind::Commit)?)),
        (b"describe", _) => describe(options),
        (b"signature" | b"deltabase" | b"is-base", _) | (b"objectsize", b"disk") => {
            return Err(fatal!("ztac-git does not support this use of %({})", name.as_bstr()));
        }
        _ => person(repo, name, options)?,
    })
}

impl Atom {
    /// `text` is what stands between the parentheses.
    pub fn parse(repo: &Repo, text: &[u8]) -> Result<Self> {
        let plain = text.strip_prefix(b"*");
        let ((name, options), peeled) = (split(plain.unwrap_or(text)), plain.is_some());
        let atom = match name {
            b"refname" => spelling(options).map(|spelling| Self::Name { spelling, peeled }),
            b"symref" => spelling(options).map(Self::Symref),
            b"upstream" => tracking(options).map(Self::Upstream),
            b"push" => tracking(options).map(Self::Push),
            b"HEAD" => options.is_empty().then_some(Self::Head),
            b"flag" => Some(Self::Flag),
            b"worktreepath" => Some(Self::WorktreePath),
            _ => field(repo, name, options)?.map(|field| Self::Object { field, peeled }),
        };
        atom.ok_or_else(|| {
            fatal!("unknown field name: {}", text.as_bstr()).hint("the name is unknown, or else what follows its colon")
        })
    }

    pub const fn subject() -> Self {
        Self::Object { field: Field::Contents(Contents::Subject), peeled: false }
    }

    pub const fn first_lines(count: usize) -> Self {
        Self::Object { field: Field::Contents(Contents::Lines(count)), peeled: false }
    }

    /// The name without the likes of `refs/heads/`.
    pub const fn plain_name() -> Self {
        Self::Name { spelling: Spelling::Left(2), peeled: false }
    }
}
