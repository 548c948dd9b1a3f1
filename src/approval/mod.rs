//! Signed approvals, and the keys behind them. Touches only `keys/` in the state folder, and ssh-agent.
#![forbid(unsafe_code)]

mod agent;
mod approver;
mod authorized;
mod key;
mod keys;
mod signers;

use serde::{Deserialize, Serialize};
use ssh_key::public::KeyData;
use ssh_key::{PublicKey, SshSig};

pub use agent::Agent;
pub use approver::{Approver, read_public};
pub use authorized::{Authorized, OneTimePermit};
pub use key::{Key, handovers_in};
pub use keys::{Keys, signer, verify};
pub use signers::{Signer, Signers, fingerprint, parse_time};

use crate::base::{Digest, Error, Result};

/// The SSHSIG namespace, which keeps a signature made for anything else from counting.
pub const NAMESPACE: &str = "ztac-git-approval";

/// An approval names no more commits than this, and one push proves no more.
pub const MAX_COMMITS: usize = 10_000;

/// What an approver signs.
pub struct Statement<'a> {
    pub repository: &'a str,
    pub cell: &'a str,
    pub plan: Digest,
    pub state: Digest,
    pub policy: Digest,
    pub nonce: &'a str,
    pub expires: i64,
    /// The commits that the plan brings into history or pushes. A request of format 1 doesn't say.
    pub commits: Option<&'a [String]>,
}

impl Statement<'_> {
    pub fn text(&self) -> String {
        let Self { repository, cell, plan, state, policy, nonce, expires, commits } = self;
        let version = if commits.is_some() { 2 } else { 1 };
        let mut text = format!(
            "ztac-git approval\nversion {version}\nrepository {repository}\ncell {cell}\nplan {plan}\nstate {state}\n\
             policy {policy}\nnonce {nonce}\nexpires {expires}\n"
        );
        for commit in commits.unwrap_or_default() {
            text += &format!("commit {commit}\n");
        }
        text
    }
}

/// An approval as the audit log keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub approver: String,
    /// The fingerprint of the key that signed.
    pub key: String,
    pub statement: String,
    pub signature: String,
}

impl Approval {
    /// The rest of each line of the statement that starts with `name`.
    pub fn fields<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.statement.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    /// The first of [`Self::fields`], or else nothing.
    pub fn field<'a>(&'a self, name: &'a str) -> &'a str {
        self.fields(name).next().unwrap_or_default()
    }

    /// The key that signed, if the signature holds and is by the key that is named. Trusting it is the caller's matter.
    pub fn signer(&self) -> Option<PublicKey> {
        signer(NAMESPACE, self.statement.as_bytes(), &self.signature).filter(|key| fingerprint(key) == self.key)
    }
}

/// A grant as the audit log keeps it. Its statement says what it covers, and its id is the start of that text's digest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedGrant {
    pub id: String,
    #[serde(flatten)]
    pub approval: Approval,
}

/// Proof that an allowed signer approved a statement. Only [`Signers::accept`] makes one.
pub struct Approved(Approval, KeyData);

impl Approved {
    pub fn approval(&self) -> &Approval {
        &self.0
    }

    pub fn key(&self) -> &KeyData {
        &self.1
    }
}

/// Accepts `signature` only if an allowed signer made it over this very statement, in time.
pub fn check(keys: &Keys, statement: &Statement<'_>, signature: &str, now: i64) -> Result<Approved> {
    if now >= statement.expires {
        return Err(Error::denied("the approval has expired").hint("run the command again for a new request"));
    }
    keys.signers()?.accept(&statement.text(), signature, now)
}

impl Signers {
    /// Accepts `signature` only if it is over `statement`, by one who may approve at `time`.
    pub fn accept(&self, statement: &str, signature: &str, time: i64) -> Result<Approved> {
        let parsed = SshSig::from_pem(signature)
            .map_err(|error| Error::denied(format!("the approval is not an SSH signature: {error}")))?;
        let signer = self.allowing(parsed.public_key(), time)?;
        if !verify(&signer.key, NAMESPACE, statement.as_bytes(), signature) {
            return Err(Error::denied("the approval's signature does not match this request")
                .hint(format!("sign the output of `ztac show --statement ID` in the namespace {NAMESPACE}")));
        }
        let approval = Approval {
            approver: signer.name().into(),
            key: fingerprint(&signer.key),
            statement: statement.into(),
            signature: signature.into(),
        };
        Ok(Approved(approval, parsed.public_key().clone()))
    }
}
