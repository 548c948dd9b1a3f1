//! Paths as Git prints them.

use bstr::{BString, ByteSlice};

use crate::base::Result;

/// The bytes that have an escape of their own, and its letter.
const ESCAPED: &[u8] = b"\x07\x08\t\n\x0b\x0c\r\"\\";
const LETTERS: &[u8] = b"abtnvfr\"\\";

/// Quotes a path in C style if it needs it. `high` is `core.quotePath`: bytes over 127 need it too.
pub fn path(path: &[u8], high: bool) -> BString {
    let plain = |byte: u8| !matches!(byte, 0..=31 | 127 | b'"' | b'\\') && (byte < 128 || !high);
    if path.iter().all(|byte| plain(*byte)) {
        return path.into();
    }
    let mut quoted = BString::from("\"");
    for &byte in path {
        match ESCAPED.find_byte(byte) {
            Some(at) => quoted.extend([b'\\', LETTERS[at]]),
            None if plain(byte) => quoted.push(byte),
            None => quoted.extend(format!("\\{byte:03o}").bytes()),
        }
    }
    quoted.push(b'"');
    quoted
}

/// A path from the worktree's top, as seen from `prefix` (empty, or ending in a slash).
pub fn relative(path: &[u8], prefix: &[u8]) -> BString {
    let (mut path, mut up) = (path, 0);
    for folder in prefix.split_inclusive(|byte| *byte == b'/') {
        let itself = (path == &folder[..folder.len() - 1]).then_some(&b""[..]);
        match path.strip_prefix(folder).or(itself) {
            Some(rest) if up == 0 => path = rest,
            _ => up += 1,
        }
    }
    if up == 0 && path.is_empty() { "./".into() } else { cat!("../".repeat(up), path) }
}

/// Undoes [`path`] at the front of `text`, which begins with a double quote. Also gives what follows.
pub fn unquote(text: &[u8]) -> Option<(BString, &[u8])> {
    let (mut rest, mut plain) = (text.strip_prefix(b"\"")?, BString::default());
    loop {
        let byte;
        (byte, rest) = match rest {
            [b'"', after @ ..] => return Some((plain, after)),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', after @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), after)
            }
            [b'\\', letter, after @ ..] => (ESCAPED[LETTERS.find_byte(*letter)?], after),
            [byte, after @ ..] => (*byte, after),
            [] => return None,
        };
        plain.push(byte);
    }
}

/// Splits at white space. Quotes group, and a backslash escapes except within single quotes.
pub fn words(text: &[u8]) -> Result<Vec<BString>, &'static str> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<BString>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (byte, quote) {
            (b'\'' | b'"', None) => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            (b'\\', None | Some(b'"')) => word.push(bytes.next().ok_or("it ends with a backslash")?),
            _ => word.push(byte),
        }
    }
    words.extend(word);
    if quote.is_some() { Err("unclosed quote") } else { Ok(words) }
}

/// One word for a shell, in single quotes.
pub fn shell(word: &[u8]) -> BString {
    cat!("'", word.replace("'", r"'\''").replace("!", r"'\!'"), "'")
}

/// A path within a record of input. It may be quoted, unless records end in a NUL.
pub fn record_path(text: &[u8], nul: bool) -> Result<BString> {
    if nul || !text.starts_with(b"\"") {
        return Ok(text.into());
    }
    unquote(text).map(|(path, _)| path).ok_or_else(|| fatal!("line is badly quoted: {}", text.as_bstr()))
}
