//! A private key that stays in its file. The key holder reads it, and signs.

use std::path::Path;

use ssh_key::{Algorithm, HashAlg, LineEnding, PublicKey, Signature, SshSig};

use crate::base::{Bytes, Error, Result};
use crate::key_holder::about_key;
use crate::key_holder::key_files::{KeyAnswer, KeyJob, Unusable};
use crate::sys::durable;

const LOST: &str = "restore it from a backup, or have `ztac doctor --repair` make a new key";

pub struct Key {
    path: Bytes,
    public: PublicKey,
}

fn unexpected() -> Error {
    fatal!("the key holder answered something else")
}

impl Key {
    /// Leaves a key that is there already.
    pub(super) fn make(path: &Path, comment: String) -> Result {
        about_key(KeyJob::Make { path: Bytes::of_path(path), comment }).map(drop)
    }

    /// `explain` makes the error for a file that gives no key.
    pub fn at(path: &Path, explain: impl FnOnce(Unusable) -> Error) -> Result<Self> {
        let path = Bytes::of_path(path);
        let KeyAnswer::Inspected(found) = about_key(KeyJob::Inspect { path: path.clone() })? else {
            return Err(unexpected());
        };
        Ok(Self { path, public: found.map_err(explain)?.parse()? })
    }

    /// For one in the state folder.
    pub fn read(path: &Path) -> Result<Self> {
        Self::at(path, |why| match why {
            Unusable::Missing(_) => durable::missing(path).hint(LOST),
            Unusable::Unreadable(_) => fatal!("cannot read '{}': {why}", path.display()),
            Unusable::Malformed(_) | Unusable::Encrypted => durable::damaged(path, why).hint(LOST),
        })
    }

    /// An armoured SSHSIG signature. Only the message's hash goes to the key holder.
    pub fn sign(&self, namespace: &str, message: &[u8]) -> Result<String> {
        let signature = self.signature_over(SshSig::signed_data(namespace, HashAlg::Sha512, message)?)?;
        Ok(SshSig::new(self.public.key_data().clone(), namespace, HashAlg::Sha512, signature)?
            .to_pem(LineEnding::LF)?)
    }

    /// A plain Ed25519 signature, for a format that keeps its own messages apart from others.
    pub fn sign_bare(&self, message: &[u8]) -> Result<Vec<u8>> {
        Ok(self.signature_over(message.into())?.as_bytes().to_vec())
    }

    fn signature_over(&self, data: Vec<u8>) -> Result<Signature> {
        match about_key(KeyJob::Sign { path: self.path.clone(), public: self.public.to_openssh()?, data: data.into() })?
        {
            KeyAnswer::Signed { algorithm, signature } => {
                Ok(Signature::new(Algorithm::new(&algorithm)?, signature.to_vec())?)
            }
            _ => Err(unexpected()),
        }
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }
}

/// The hand-overs of the audit keys in `folder`, as they are stored.
pub fn handovers_in(folder: &Path) -> Result<Bytes> {
    match about_key(KeyJob::ReadHandovers { folder: Bytes::of_path(folder) })? {
        KeyAnswer::Handovers(text) => Ok(text),
        _ => Err(unexpected()),
    }
}
