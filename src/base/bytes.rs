//! Byte strings in JSON: a string when the bytes are UTF-8, otherwise `{"hex": "…"}`.

use std::ffi::OsStr;
use std::fmt;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BStr, BString, ByteSlice};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A byte string that survives being stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub BString);

impl Bytes {
    pub fn path(&self) -> &Path {
        as_path(&self.0)
    }

    pub fn of_path(path: &Path) -> Self {
        of_path(path).into()
    }
}

/// The folders that `path` lies in or is, outermost first, each with its slash.
pub fn folders(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.find_iter("/").map(|slash| &path[..=slash])
}

/// What comes before the first `byte`, and what after. A search for a string takes longer to set up than this takes.
pub fn split_at_byte(bytes: &[u8], byte: u8) -> Option<(&[u8], &[u8])> {
    bytes.find_byte(byte).map(|at| (&bytes[..at], &bytes[at + 1..]))
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn of_path(path: &Path) -> &BStr {
    path.as_os_str().as_bytes().as_bstr()
}

impl<T: Into<BString>> From<T> for Bytes {
    fn from(bytes: T) -> Self {
        Self(bytes.into())
    }
}

impl Deref for Bytes {
    type Target = BString;

    fn deref(&self) -> &BString {
        &self.0
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Serialize, Deserialize)]
struct Raw {
    hex: String,
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => Raw { hex: hex::encode(&self.0) }.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Bytes;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string, or an object with the field `hex`")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Bytes, E> {
                Ok(text.into())
            }

            fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Bytes, A::Error> {
                let raw = Raw::deserialize(de::value::MapAccessDeserializer::new(fields))?;
                hex::decode(raw.hex).map(Bytes::from).map_err(de::Error::custom)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}
