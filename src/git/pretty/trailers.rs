//! `%(trailers:…)`.

use bstr::{BString, ByteSlice};

use super::template::{settings, unescape};
use crate::git::config::parse_bool;
use crate::git::message::trailers::Rules;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrailerFormat {
    keys: Vec<BString>,
    only_trailers: bool,
    unfold: bool,
    key_only: bool,
    value_only: bool,
    separator: Option<BString>,
    key_value_separator: Option<BString>,
}

impl TrailerFormat {
    /// `options` is what follows the colon. `None` if one is unknown.
    pub fn parse(options: &[u8]) -> Option<Self> {
        let mut format = Self::default();
        for (name, value) in settings(options) {
            let flag = || parse_bool(name, value.map(<[u8]>::as_bstr)).ok();
            match name {
                b"key" => {
                    format.keys.push(value?.strip_suffix(b":").or(value)?.into());
                    format.only_trailers = true;
                }
                b"only" => format.only_trailers = flag()?,
                b"unfold" => format.unfold = flag()?,
                b"keyonly" => format.key_only = flag()?,
                b"valueonly" => format.value_only = flag()?,
                b"separator" => format.separator = Some(unescape(value.unwrap_or_default())),
                b"key_value_separator" => format.key_value_separator = Some(unescape(value.unwrap_or_default())),
                _ => return None,
            }
        }
        Some(format)
    }

    pub fn show(&self, rules: &Rules, message: &[u8]) -> BString {
        let block = rules.block(message);
        if *self == Self::default() {
            return message[block.place].into();
        }
        let lines = block.trailers.iter().filter_map(|trailer| {
            let Some(key) = &trailer.key else { return (!self.only_trailers).then(|| trailer.value.clone()) };
            let value = if self.unfold { trailer.unfolded() } else { trailer.value.clone() };
            let wanted = self.keys.is_empty() || self.keys.iter().any(|wanted| wanted.eq_ignore_ascii_case(key));
            wanted.then(|| match (self.key_only, self.value_only) {
                (true, true) => BString::default(),
                (true, false) => key.clone(),
                (false, true) => value,
                (false, false) => {
                    cat!(key, self.key_value_separator.as_deref().map_or(&b": "[..], Vec::as_slice), value)
                }
            })
        });
        match &self.separator {
            Some(separator) => bstr::join(separator, lines).into(),
            None => bstr::concat(lines.map(|line| cat!(line, "\n"))).into(),
        }
    }
}
