//! The spelling of a setting's key and value, wherever it is given.

use bstr::{BStr, BString, ByteSlice};

use crate::base::Result;

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

pub fn split_key(key: &[u8]) -> (&BStr, Option<&BStr>, &BStr) {
    let (section, rest) = key.split_once_str(".").unwrap_or((key, b""));
    match rest.rsplit_once_str(".") {
        Some((subsection, name)) => (section.as_bstr(), Some(subsection.as_bstr()), name.as_bstr()),
        None => (section.as_bstr(), None, rest.as_bstr()),
    }
}

pub fn fold_key(key: &[u8]) -> BString {
    let (section, subsection, name) = split_key(key);
    let middle = subsection.map(|subsection| cat!(subsection, ".")).unwrap_or_default();
    cat!(section.to_ascii_lowercase(), ".", middle, name.to_ascii_lowercase())
}

/// Checks a key that a user typed, and folds its case.
pub fn canonical_key(key: &[u8]) -> Result<BString> {
    let (section, subsection, name) = split_key(key);
    let plain = |part: &BStr| part.iter().copied().all(is_name_byte);
    let named = name.first().is_some_and(u8::is_ascii_alphabetic);
    if section.is_empty()
        || !named
        || !plain(section)
        || !plain(name)
        || subsection.is_some_and(|part| part.contains(&b'\n'))
    {
        let problem = match key.rsplit_once_str(".") {
            None | Some((b"", _)) => "key does not contain a section",
            Some((_, b"")) => "key does not contain variable name",
            _ => "invalid key",
        };
        return Err(crate::base::Error::fatal_error(format!("{problem}: {}", key.as_bstr()))
            .hint("a key is SECTION.NAME or SECTION.SUBSECTION.NAME"));
    }
    Ok(fold_key(key))
}

/// Whether a key's value is likely to be a credential.
pub fn is_secret(key: &[u8]) -> bool {
    let name = split_key(key).2.to_ascii_lowercase();
    ["extraheader", "token", "password", "pass", "secret"].iter().any(|ending| name.ends_with(ending.as_bytes()))
}

pub fn parse_bool(key: impl AsRef<[u8]>, value: Option<&BStr>) -> Result<bool> {
    let Some(value) = value else { return Ok(true) };
    let parsed = gix_config_value::Boolean::try_from(value);
    parsed.map(bool::from).map_err(|_| fatal!("bad boolean config value '{value}' for '{}'", key.as_ref().as_bstr()))
}

pub fn parse_integer(key: impl AsRef<[u8]>, value: &BStr) -> Result<i64> {
    let parsed = gix_config_value::Integer::try_from(value).ok().and_then(|number| number.to_decimal());
    parsed.ok_or_else(|| fatal!("bad numeric config value '{value}' for '{}'", key.as_ref().as_bstr()))
}
