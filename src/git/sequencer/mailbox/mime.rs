//! Splits a mailbox into e-mails, and decodes their headers and bodies.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use bstr::{BString, ByteSlice};
use gix_filter::encoding::{Encoding, convert};

use crate::base::Result;

/// How deep parts may lie within parts.
const MAX_NESTING: usize = 5;

/// The line between two e-mails: `From`, a sender, and a date such as `Mon Sep 17 00:00:00 2001`.
fn starts_mail(line: &[u8]) -> bool {
    let is_number = |word: &[u8], digits: usize| word.len() == digits && word.iter().all(u8::is_ascii_digit);
    let is_time = |word: &[u8]| word.contains(&b':') && word.split_str(":").all(|part| is_number(part, 2));
    line.starts_with(b"From ") && line.fields().skip_while(|word| !is_time(word)).any(|word| is_number(word, 4))
}

pub fn split(mailbox: &[u8], keep_cr: bool) -> Vec<BString> {
    let mailbox = mailbox.trim_ascii_start();
    let is_single = !mailbox.lines().next().is_some_and(starts_mail);
    let mut mails: Vec<BString> = Vec::new();
    for line in mailbox.lines_with_terminator() {
        let line = line.strip_suffix(b"\r\n").filter(|_| !keep_cr).map_or_else(|| line.into(), |line| cat!(line, "\n"));
        match mails.last_mut().filter(|_| is_single || !starts_mail(&line)) {
            Some(mail) => mail.extend(line.iter()),
            None => mails.push(line),
        }
    }
    mails
}

pub fn looks_like_mail(text: &[u8]) -> bool {
    text.trim_ascii_start().lines().next().is_some_and(is_header)
}

fn is_header(line: &[u8]) -> bool {
    let name = line.split_once_str(":").map(|(name, _)| name);
    line.starts_with(b"From ")
        || line.starts_with(b">From ")
        || name.is_some_and(|name| name.iter().all(u8::is_ascii_graphic))
}

fn quoted_printable(mut text: &[u8]) -> Vec<u8> {
    let mut data = Vec::new();
    while let Some((plain, rest)) = text.split_once_str("=") {
        data.extend(plain);
        text = match rest.get(..2).and_then(|digits| hex::decode(digits).ok()) {
            Some(byte) => {
                data.extend(byte);
                &rest[2..]
            }
            None => rest.strip_prefix(b"\n").unwrap_or_else(|| {
                data.extend((!rest.is_empty()).then_some(b'='));
                rest
            }),
        };
    }
    [&data, text].concat()
}

fn from_base64(text: &[u8]) -> Result<Vec<u8>> {
    let digits: Vec<u8> =
        text.iter().copied().filter(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte)).collect();
    STANDARD_NO_PAD.decode(digits).map_err(|why| fatal!("the e-mail's base64 is damaged: {why}"))
}

pub fn to_utf8(text: &[u8], charset: Option<&[u8]>) -> Result<BString> {
    let Some(charset) = charset.filter(|_| !text.is_ascii() || text.contains(&0x1b)) else { return Ok(text.into()) };
    let converted = Encoding::for_label(charset).and_then(|from| convert(text, from, Encoding::Utf8).ok());
    converted.map(Into::into).ok_or_else(|| fatal!("cannot convert from {} to UTF-8", charset.as_bstr()))
}

/// Decodes each `=?charset?q?text?=`.
pub fn decode_words(mut text: &[u8]) -> Result<BString> {
    let (mut decoded, mut follows_word) = (BString::default(), false);
    while let Some((plain, word)) = text.split_once_str("=?") {
        let Some((charset, [method, b'?', rest @ ..])) = word.split_once_str("?") else { break };
        let Some((encoded, rest)) = rest.split_once_str("?=") else { break };
        let bytes = match method.to_ascii_lowercase() {
            b'b' => from_base64(encoded)?,
            b'q' => quoted_printable(&encoded.replace("_", " ")),
            _ => break,
        };
        // White space between two encoded words is only there to fold the line.
        if !(follows_word && plain.trim_ascii().is_empty()) {
            decoded.extend(plain);
        }
        decoded.extend(to_utf8(&bytes, Some(charset))?.iter());
        (text, follows_word) = (rest, true);
    }
    Ok(cat!(decoded, text))
}

/// An e-mail, or a part of one.
pub struct Entity<'a> {
    headers: Vec<BString>,
    body: &'a [u8],
}

/// Decoded lines, and the character set that they are in.
pub struct Part {
    pub text: Vec<u8>,
    pub charset: Option<BString>,
}

/// Joins the lines of `format=flowed` text.
fn unflow(text: &[u8], delete_space: bool) -> Vec<u8> {
    let lines = text.lines_with_terminator().map(|line| {
        let line = line.strip_prefix(b" ").unwrap_or(line);
        let is_soft = line.ends_with(b" \n") && line != b"-- \n";
        &line[..line.len() - if is_soft { 1 + usize::from(delete_space) } else { 0 }]
    });
    bstr::concat(lines)
}

impl<'a> Entity<'a> {
    pub fn parse(text: &'a [u8]) -> Self {
        let mut entity = Self { headers: Vec::new(), body: text };
        for line in text.lines_with_terminator() {
            match entity.headers.last_mut().filter(|_| matches!(line, [b' ' | b'\t', ..])) {
                Some(header) => header.extend(cat!(" ", line[1..].trim_ascii_end()).iter()),
                None if is_header(line) => entity.headers.push(line.trim_ascii_end().into()),
                None => break,
            }
            entity.body = &entity.body[line.len()..];
        }
        entity
    }

    pub fn header(&self, name: &str) -> Option<&[u8]> {
        let mut pairs = self.headers.iter().filter_map(|header| header.split_once_str(":"));
        pairs.find(|(found, _)| found.eq_ignore_ascii_case(name.as_bytes())).map(|(_, value)| value.trim_ascii())
    }

    /// A parameter of its `Content-Type`.
    fn parameter(&self, name: &str) -> Option<&[u8]> {
        let header = self.header("Content-Type")?;
        match &header[header.to_ascii_lowercase().find(format!("{name}="))? + name.len() + 1..] {
            [b'"', value @ ..] => value.split_str("\"").next(),
            value => value.split(|byte| b"; \t".contains(byte)).next(),
        }
    }

    pub fn parts(&self, nesting: usize) -> Result<Vec<Part>> {
        let Some(boundary) = self.parameter("boundary") else { return Ok(vec![self.decoded()?]) };
        if nesting >= MAX_NESTING {
            return Err(fatal!("the e-mail's parts nest too deep"));
        }
        let (mark, mut pieces) = (cat!("--", boundary), vec![Vec::new()]);
        for line in self.body.lines_with_terminator() {
            match (line.strip_prefix(mark.as_slice()), pieces.last_mut()) {
                (Some(rest), _) if rest.starts_with(b"--") => break,
                (None, Some(piece)) => piece.extend(line),
                _ => pieces.push(Vec::new()),
            }
        }
        let nested = pieces.iter().skip(1).map(|piece| Entity::parse(piece).parts(nesting + 1));
        Ok(nested.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn decoded(&self) -> Result<Part> {
        let body = self.body.strip_prefix(b"\n").unwrap_or(self.body);
        let mut text =
            match self.header("Content-Transfer-Encoding").unwrap_or_default().to_ascii_lowercase().as_slice() {
                b"base64" => from_base64(body)?,
                b"quoted-printable" => quoted_printable(body),
                _ => body.to_vec(),
            };
        let says =
            |name: &str, value: &[u8]| self.parameter(name).is_some_and(|found| found.eq_ignore_ascii_case(value));
        if says("format", b"flowed") {
            text = unflow(&text, says("delsp", b"yes"));
        }
        Ok(Part { text, charset: self.parameter("charset").map(Into::into) })
    }
}
