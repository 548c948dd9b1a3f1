//! The tables in `hooks-disabled/`: every hook and setting through which Git starts a program.

use bstr::{BStr, ByteSlice};
use gix_glob::wildmatch;

use super::keys::parse_bool;

const HOOKS: &str = include_str!("../../hooks-disabled/hooks.tsv");
const SETTINGS: &str = include_str!("../../hooks-disabled/settings.tsv");

fn rows(table: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('\t'))
}

/// What Git would start because of this setting, if anything. `key` is in canonical form.
pub fn setting(key: &[u8], value: &BStr) -> Option<&'static str> {
    let matches = |pattern: &str, text: &[u8]| wildmatch(pattern.into(), text.as_bstr(), wildmatch::Mode::IGNORE_CASE);
    // The colons of an IPv6 address come after a bracket, and those of `helper::address` before any.
    let before_address = &value[..value.find_byte(b'[').unwrap_or(value.len())];
    rows(SETTINGS).filter(|(pattern, _)| matches(pattern, key)).find_map(|(_, rest)| {
        let (values, starts) = rest.split_once('\t')?;
        let counts = match values {
            "text" => parse_bool(key, Some(value)).is_err(),
            pattern => matches(pattern, before_address),
        };
        (counts && !value.is_empty()).then_some(starts)
    })
}

/// Each hook, and when Git runs it.
pub fn hooks() -> impl Iterator<Item = (&'static str, &'static str)> {
    rows(HOOKS)
}
