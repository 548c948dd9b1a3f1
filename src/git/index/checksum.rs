//! The hash that ends an index. It guards against damage, not forgery, so SHA-1 goes without its costly test for collisions.

use sha2::Digest;

use crate::git::objects::HashKind;

pub enum Checksum {
    Sha1(sha1::Sha1),
    Sha256(sha2::Sha256),
}

impl Checksum {
    pub fn new(hash: HashKind) -> Self {
        if hash == HashKind::Sha1 { Self::Sha1(Digest::new()) } else { Self::Sha256(Digest::new()) }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    pub fn finish(self) -> Vec<u8> {
        match self {
            Self::Sha1(hasher) => hasher.finalize().to_vec(),
            Self::Sha256(hasher) => hasher.finalize().to_vec(),
        }
    }
}
