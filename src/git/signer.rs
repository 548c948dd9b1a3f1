//! SSH signatures on commits and tags, made by the key holder with the operator's key file, or by ssh-agent.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ssh_key::PublicKey;

use crate::approval::{self, Agent};
use crate::base::{Context, Error, Result};
use crate::key_holder::key_files::Unusable;

/// The SSHSIG namespace that Git verifies in.
pub const NAMESPACE: &str = "git";

enum Key {
    File(Box<approval::Key>),
    /// The public half of one that ssh-agent holds.
    Agent(PublicKey),
    /// In a worker: the way to ask its broker.
    Elsewhere(fn(&[u8]) -> Result<String>),
}

/// The key is looked at before planning is confined, but a bad one fails only what needs a signature.
#[derive(Clone)]
pub struct Signer {
    key: Arc<Result<Key>>,
    /// Sign every commit and annotated tag, unless the command says not to.
    pub always: bool,
}

/// What a worker is told of the key.
#[derive(Serialize, Deserialize)]
pub struct SignerOutline {
    always: bool,
    key_in_agent: Result<Option<String>>,
}

impl std::fmt::Debug for Signer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Signer")
    }
}

impl Signer {
    pub fn load(path: &Path, always: bool) -> Self {
        let hint = "under [signing] in the policy, `key` must name an OpenSSH private key with no passphrase, \
            or the .pub file of a key in ssh-agent";
        Self { key: Arc::new(read_key(path).map_err(|error| error.hint(hint))), always }
    }

    pub fn outline(&self) -> SignerOutline {
        SignerOutline { always: self.always, key_in_agent: self.key_in_agent() }
    }

    /// The signer of a worker, which has no key. It gets signatures through `ask`.
    pub fn elsewhere(outline: SignerOutline, ask: fn(&[u8]) -> Result<String>) -> Self {
        let key = outline.key_in_agent.and_then(|public| match public {
            Some(public) => Ok(Key::Agent(public.parse()?)),
            None => Ok(Key::Elsewhere(ask)),
        });
        Self { key: Arc::new(key), always: outline.always }
    }

    fn key(&self) -> Result<&Key> {
        self.key.as_ref().as_ref().map_err(Clone::clone)
    }

    /// The public key, if it is ssh-agent that signs.
    pub fn key_in_agent(&self) -> Result<Option<String>> {
        match self.key()? {
            Key::Agent(key) => Ok(Some(key.to_openssh()?)),
            Key::File(_) | Key::Elsewhere(_) => Ok(None),
        }
    }

    /// Signs with a key that is not in ssh-agent.
    pub fn sign(&self, payload: &[u8]) -> Result<String> {
        check_payload(payload)?;
        match self.key()? {
            Key::File(key) => key.sign(NAMESPACE, payload),
            Key::Elsewhere(ask) => ask(payload),
            Key::Agent(_) => Err(fatal!("the signing key is in ssh-agent")),
        }
    }

    /// Refuses to have ssh-agent sign with any key but this one.
    pub fn check_for_agent(&self, key: &str, payload: &[u8]) -> Result {
        if self.key_in_agent()?.is_none_or(|own| own != key) {
            return Err(Error::denied("a signature was asked for by another key than the policy's"));
        }
        check_payload(payload)
    }

    /// Sees that it could sign, without having anybody touch a key.
    pub fn check(&self) -> Result {
        match self.key()? {
            Key::Elsewhere(_) => Ok(()),
            Key::File(key) => key.sign(NAMESPACE, b"").map(drop),
            Key::Agent(key) if Agent::from_env()?.keys()?.iter().any(|held| held.key_data() == key.key_data()) => {
                Ok(())
            }
            Key::Agent(_) => {
                Err(fatal!("ssh-agent does not hold the signing key").hint("give it the key with ssh-add"))
            }
        }
    }
}

/// The same namespace serves for push certificates, which nobody has asked for.
fn check_payload(payload: &[u8]) -> Result {
    if !payload.starts_with(b"tree ") && !payload.starts_with(b"object ") {
        return Err(Error::denied("the signing key signs only commits and tags"));
    }
    Ok(())
}

fn read_key(path: &Path) -> Result<Key> {
    let failure = || "cannot read the signing key";
    if path.extension().is_some_and(|extension| extension == "pub") {
        return Ok(Key::Agent(PublicKey::read_openssh_file(path).context(failure)?));
    }
    let key = approval::Key::at(path, |why| match why {
        Unusable::Encrypted => fatal!("the signing key has a passphrase"),
        _ => fatal!("{}: {why}", failure()),
    });
    Ok(Key::File(Box::new(key?)))
}
