//! Who is acting, and when.

use bstr::{BStr, BString, ByteSlice};
use gix_date::Time;

use super::Invocation;
use super::date::{self, Clock};
use crate::base::Result;
use crate::base::bytes::split_at_byte;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Author,
    Committer,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    pub name: BString,
    pub email: BString,
    pub time: Time,
}

impl Signature {
    /// Reads `Name <email> seconds +zone`. Old commits hold all sorts, so nothing is refused.
    pub fn parse(line: &[u8]) -> Self {
        let (name, rest) = split_at_byte(line, b'<').unwrap_or((line, b""));
        let email = split_at_byte(rest, b'>').map_or(rest, |(email, _)| email);
        let time =
            rest.rfind_byte(b'>').and_then(|at| gix_date::parse_header(rest[at + 1..].trim_ascii().to_str().ok()?));
        Self { name: name.trim_ascii_end().into(), email: email.into(), time: time.unwrap_or_default() }
    }

    /// `Name <email>`.
    pub fn person(&self) -> BString {
        cat!(self.name, " <", self.email, ">")
    }

    /// As it stands in a commit, a tag or a reflog.
    pub fn line(&self) -> BString {
        let (sign, minutes) = (if self.time.offset < 0 { '-' } else { '+' }, self.time.offset.unsigned_abs() / 60);
        cat!(self.person(), format!(" {} {sign}{:02}{:02}", self.time.seconds, minutes / 60, minutes % 60))
    }
}

/// Drops what would break a signature's line, and the punctuation that Git trims from its ends.
pub fn tidy(text: &[u8]) -> BString {
    let kept = |byte: &u8| *byte > b' ' && !b",:;<>\"\\'".contains(byte);
    let (Some(start), Some(end)) = (text.iter().position(kept), text.iter().rposition(kept)) else {
        return BString::default();
    };
    text[start..=end].iter().copied().filter(|byte| !b"\n<>\0".contains(byte)).collect()
}

/// The time of the call, in the caller's zone.
pub fn now(call: &Invocation) -> Time {
    Time::new(call.now, Clock::of(call).offset_at(call.now))
}

/// A date as `GIT_AUTHOR_DATE` or a mail's header gives it.
pub fn parse_date(call: &Invocation, text: &BStr) -> Result<Time> {
    date::parse_exact(text, &Clock::of(call)).ok_or_else(|| fatal!("invalid date format: {text}"))
}
