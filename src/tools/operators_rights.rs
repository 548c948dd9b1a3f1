//! What a worker may read for a job that is no cell's, such as a landing or an undo. It only reads.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::ByteSlice;

use super::credentials::secret_paths;
use crate::base::Result;
use crate::base::bytes::as_path;
use crate::broker::confinement::ZONES;
use crate::git::Repo;
use crate::git::config::Config;
use crate::policy::Policy;
use crate::sys::Home;
use crate::worker::Rights;

/// Rights to read no repository yet, and never a key or a token.
pub fn new(home: &Home, policy: &Policy) -> Rights {
    let mut rights = Rights::for_operator(secret_paths(policy, home));
    for zones in ZONES {
        rights.allow(zones.as_ref());
    }
    rights
}

/// Allows its worktree, its Git folder, the objects that it borrows, and the files that its settings name.
pub fn allow_repository(rights: &mut Rights, repo: &Repo) -> Result {
    rights.allow(repo.location.top());
    rights.allow(repo.location.common_dir.path());
    for (path, _) in repo.callers_files() {
        rights.allow_unless_secret(path.path());
    }
    for (_, path) in repo.config.files.iter().filter(|(_, path)| path.is_file()) {
        rights.allow_unless_secret(path);
    }
    allow_lenders(rights, &repo.location.objects_path())
}

/// Allows the folders of objects that the one at `objects` borrows from, with their LFS objects.
fn allow_lenders(rights: &mut Rights, objects: &Path) -> Result {
    let mut pending = vec![objects.to_owned()];
    let mut seen = BTreeSet::new();
    while let Some(borrower) = pending.pop() {
        let list = Config::read_file(&borrower.join("info/alternates"))?.unwrap_or_default();
        for line in list.lines().filter(|line| !line.is_empty() && !line.starts_with(b"#")) {
            let Ok(lender) = borrower.join(as_path(line)).canonicalize() else { continue };
            if seen.insert(lender.clone()) {
                allow_objects(rights, &lender);
                allow_objects(rights, &lender.with_file_name("lfs").join("objects"));
                pending.push(lender);
            }
        }
    }
    Ok(())
}

/// A cell's objects lie in the state folder, but a list of alternates must lead to nothing else there.
fn allow_objects(rights: &mut Rights, folder: &Path) {
    match folder.canonicalize() {
        Ok(real) if real.ends_with("objects") => rights.allow(&real),
        _ => rights.allow_unless_secret(folder),
    }
}
