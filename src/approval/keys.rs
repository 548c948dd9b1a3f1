//! The approver's and the audit log's Ed25519 keys, in OpenSSH's formats, made on first use.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use bstr::{BString, ByteSlice};
use ssh_key::{Algorithm, PublicKey, SshSig};

use super::signers::fingerprint;
use super::{Key, Signer, Signers};
use crate::base::{Context, Result};
use crate::sys::{self, Home, durable};

const MIN_RSA_BITS: u32 = 2048;

pub struct Keys(PathBuf);

/// Whether `signature` is `key`'s, over `message`. As for OpenSSH, RSA over SHA-1 is not good enough.
pub fn verify(key: &PublicKey, namespace: &str, message: &[u8], signature: &str) -> bool {
    SshSig::from_pem(signature).is_ok_and(|signature| {
        signature.algorithm() != (Algorithm::Rsa { hash: None }) && key.verify(namespace, message, &signature).is_ok()
    })
}

/// The key that made `signature`, if that holds for `message`. Whether to trust the key is the caller's matter.
pub fn signer(namespace: &str, message: &[u8], signature: &str) -> Option<PublicKey> {
    let key = PublicKey::from(SshSig::from_pem(signature).ok()?.public_key().clone());
    verify(&key, namespace, message, signature).then_some(key)
}

impl Keys {
    pub fn of(home: &Home) -> Self {
        Self(home.path().join("keys"))
    }

    pub fn audit(&self) -> Result<Key> {
        self.key("audit")
    }

    pub fn audit_path(&self) -> PathBuf {
        self.0.join("audit")
    }

    /// The key that checks the log. Checking needs no secret.
    pub fn audit_public(&self) -> Result<PublicKey> {
        let path = self.0.join("audit.pub");
        let key =
            PublicKey::read_openssh_file(&path).context(|| format!("cannot read the audit key '{}'", path.display()));
        key.map_err(durable::with_way_out)
    }

    pub fn approver_path(&self) -> PathBuf {
        self.0.join("approver")
    }

    pub fn approver(&self) -> Result<Key> {
        let key = self.key("approver")?;
        let path = self.allowed_signers_path();
        if !path.exists() {
            let line = Signer::new("approver", key.public().clone()).text()? + "\n";
            durable::write_new(&path, line.as_bytes())?;
        }
        Ok(key)
    }

    /// Makes it on first use. A public half without it shows that it was lost, and then none is made.
    pub fn key(&self, name: &str) -> Result<Key> {
        let path = self.0.join(name);
        let public = path.with_extension("pub");
        if !public.exists() && !path.exists() {
            durable::make_folder(&self.0)?;
            // Of two processes that get here at once, the second takes the first one's key.
            Key::make(&path, format!("ztac-{name}"))?;
        }
        let key = Key::read(&path)?;
        if !public.exists() {
            durable::write_new(&public, format!("{}\n", key.public().to_openssh()?).as_bytes())?;
        }
        Ok(key)
    }

    pub fn allowed_signers_path(&self) -> PathBuf {
        self.0.join("allowed_signers")
    }

    pub fn signers(&self) -> Result<Signers> {
        let path = self.allowed_signers_path();
        Signers::parse(&durable::read(&path)?.unwrap_or_default(), &path.display().to_string())
    }

    /// Lets `edit` change the list's lines, while no other process does. Comments stay as they are.
    fn edit_signers<T>(&self, edit: impl FnOnce(Signers, &mut Vec<BString>) -> Result<T>) -> Result<T> {
        self.approver()?;
        let (lock, path) = (File::open(&self.0)?, self.allowed_signers_path());
        lock.lock()?;
        let mut lines = durable::read(&path)?.unwrap_or_default().lines().map(BString::from).collect();
        let result = edit(self.signers()?, &mut lines)?;
        durable::write(&path, &cat!(bstr::join("\n", lines), "\n")).map(|()| result)
    }

    pub fn allow(&self, new: &Signer) -> Result {
        let (name, key) = (&new.principals, new.key.key_data());
        if !name.starts_with(char::is_alphanumeric) || !name.chars().all(|c| c.is_alphanumeric() || "@._+-".contains(c))
        {
            return Err(failed!("'{name}' is not a signer's name")
                .hint("use letters, digits and any of @._+-, and start with a letter or digit"));
        }
        let is_usable = key.is_ed25519() || key.is_ecdsa() || key.is_sk_ed25519() || key.is_sk_ecdsa_p256();
        if !is_usable && key.rsa().is_none_or(|key| key.key_size() < MIN_RSA_BITS) {
            return Err(failed!("this {} key cannot approve", new.key.algorithm())
                .hint(format!("use a plain Ed25519, ECDSA or hardware key, or RSA of {MIN_RSA_BITS} bits or more")));
        }
        if let Some(why) = new.obstacle(sys::now()) {
            return Err(failed!("the key would be {why}").hint("give a time in the future"));
        }
        self.edit_signers(|signers, lines| {
            if let Ok(old) = signers.allowing(key, sys::now()) {
                return Err(failed!("{} is the key of '{}' already", fingerprint(&new.key), old.name())
                    .hint("`ztac keys` lists the allowed signers"));
            }
            lines.push(new.text()?.into());
            Ok(())
        })
    }

    /// Ends the validity of the keys that `word` names, and gives them.
    pub fn retire(&self, word: &str) -> Result<Vec<Signer>> {
        let (built_in, now) = (self.approver()?, sys::now());
        self.edit_signers(|Signers(mut signers), lines| {
            signers.retain(|signer| signer.is_called(word) && signer.valid_before.is_none_or(|end| end >= now));
            if signers.is_empty() {
                return Err(failed!("'{word}' names no key that is valid").hint("`ztac keys` lists them"));
            }
            for signer in &mut signers {
                if signer.key.key_data() == built_in.public().key_data() {
                    return Err(failed!("the built-in key cannot be retired, because `ztac undo` signs with it")
                        .hint("name another key by its fingerprint"));
                }
                signer.valid_before = Some(now);
                lines[signer.line - 1] = signer.text()?.into();
            }
            Ok(signers)
        })
        // A key is valid through its last second, in which it may have signed something.
        .inspect(|_| std::thread::sleep(Duration::from_secs(1)))
    }
}
