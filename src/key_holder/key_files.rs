//! Makes and uses private keys in OpenSSH's format. A key is read for each job, and wiped after it.

use std::path::Path;

use serde::{Deserialize, Serialize};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey, PublicKey};

use crate::base::{Bytes, Result};
use crate::sys::{self, durable};

/// Beside the later audit keys. It is no secret, but no confined thread may read that folder.
pub const HANDOVERS: &str = "history.jsonl";

#[derive(Serialize, Deserialize)]
pub enum KeyJob {
    /// An Ed25519 key. One that is there already stays.
    Make {
        path: Bytes,
        comment: String,
    },
    Inspect {
        path: Bytes,
    },
    /// Only if the file still holds the key whose public half is `public`.
    Sign {
        path: Bytes,
        public: String,
        data: Bytes,
    },
    ReadHandovers {
        folder: Bytes,
    },
}

#[derive(Serialize, Deserialize)]
pub enum KeyAnswer {
    Made,
    Inspected(Result<String, Unusable>),
    Signed { algorithm: String, signature: Bytes },
    Handovers(Bytes),
}

/// Why a file gives no key. No reason names its path.
#[derive(Serialize, Deserialize)]
pub enum Unusable {
    Missing(String),
    Unreadable(String),
    Malformed(String),
    Encrypted,
}

impl std::fmt::Display for Unusable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Missing(why) | Self::Unreadable(why) | Self::Malformed(why) => f.write_str(why),
            Self::Encrypted => f.write_str("it has a passphrase"),
        }
    }
}

pub fn answer(job: KeyJob) -> Result<KeyAnswer> {
    match job {
        KeyJob::Make { path, comment } => {
            let key = PrivateKey::new(Ed25519Keypair::from_seed(&sys::random()?).into(), comment)?;
            durable::write_new(path.path(), key.to_openssh(LineEnding::LF)?.as_bytes())?;
            Ok(KeyAnswer::Made)
        }
        KeyJob::Inspect { path } => Ok(KeyAnswer::Inspected(match read(path.path()) {
            Ok(key) => Ok(key.public_key().to_openssh()?),
            Err(why) => Err(why),
        })),
        KeyJob::Sign { path, public, data } => sign(path.path(), &public.parse()?, &data),
        KeyJob::ReadHandovers { folder } => {
            Ok(KeyAnswer::Handovers(durable::read(&folder.path().join(HANDOVERS))?.unwrap_or_default().into()))
        }
    }
}

fn read(path: &Path) -> Result<PrivateKey, Unusable> {
    let mut text = match std::fs::read(path) {
        Ok(text) => text,
        Err(why) if sys::is_absent(&why) => return Err(Unusable::Missing(why.to_string())),
        Err(why) => return Err(Unusable::Unreadable(why.to_string())),
    };
    let key = PrivateKey::from_openssh(&text);
    text.fill(0);
    std::hint::black_box(text);
    match key {
        Ok(key) if key.is_encrypted() => Err(Unusable::Encrypted),
        Ok(key) => Ok(key),
        Err(why) => Err(Unusable::Malformed(why.to_string())),
    }
}

fn sign(path: &Path, public: &PublicKey, data: &[u8]) -> Result<KeyAnswer> {
    let again = "run the command again";
    let key = read(path).map_err(|why| fatal!("cannot read the key to sign with: {why}").hint(again))?;
    if key.public_key().key_data() != public.key_data() {
        return Err(fatal!("the key to sign with has just been replaced").hint(again));
    }
    let signed = signature::Signer::try_sign(&key, data).map_err(|why| fatal!("cannot sign: {why}"))?;
    Ok(KeyAnswer::Signed { algorithm: signed.algorithm().to_string(), signature: signed.as_bytes().into() })
}
