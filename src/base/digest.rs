//! SHA-256 over length-prefixed fields, so that no two inputs run together.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest as _, Sha256};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// Plain SHA-256, as `sha256sum` computes it.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes.as_ref()).into())
    }

    /// The first 64 bits, for names.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..8])
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut digest = Self::default();
        hex::decode_to_slice(String::deserialize(deserializer)?, &mut digest.0).map_err(serde::de::Error::custom)?;
        Ok(digest)
    }
}

pub struct Hasher(Sha256);

impl Hasher {
    /// `purpose` keeps digests of different things apart.
    pub fn new(purpose: &str) -> Self {
        let mut hasher = Self(Sha256::new());
        hasher.field(purpose);
        hasher
    }

    pub fn field(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        self.0.update((bytes.len() as u64).to_be_bytes());
        self.0.update(bytes);
        self
    }

    /// As [`Self::field`] for each, and quicker for very many short ones.
    pub fn fields<'a>(&mut self, fields: impl Iterator<Item = &'a [u8]>) {
        let mut run = Vec::new();
        for bytes in fields {
            run.extend_from_slice(&(bytes.len() as u64).to_be_bytes());
            run.extend_from_slice(bytes);
            if run.len() >= 1 << 14 {
                self.0.update(&run);
                run.clear();
            }
        }
        self.0.update(run);
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}
