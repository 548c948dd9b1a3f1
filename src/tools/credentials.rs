//! Where the operator's policy says that keys and tokens are. It reads none of them.

use std::path::{Path, PathBuf};

use crate::git::signer::Signer;
pub use crate::policy::operators_path;
use crate::policy::{Policy, TokenSource};
use crate::sys::Home;

pub fn signer(policy: &Policy) -> Option<Signer> {
    policy.signing.as_ref().map(|signing| Signer::load(&operators_path(&signing.key), signing.always != Some(false)))
}

/// The files and folders that hold the operator's keys and tokens, which no worker may read.
pub fn secret_paths(policy: &Policy, home: &Home) -> Vec<PathBuf> {
    let mut paths = vec![home.path().to_owned(), operators_path(Path::new("~/.ssh"))];
    paths.extend(policy.signing.iter().map(|signing| operators_path(&signing.key)));
    for credential in &policy.credentials {
        if let TokenSource::File(path) = &credential.source {
            paths.push(operators_path(path));
        }
    }
    paths
}
