//! Keeps the broker's work on a cell's call to the folders that it needs.

use std::path::PathBuf;

use super::store::RepoStore;
use super::taint::Taint;
use crate::approval::Keys;
use crate::audit::Keyring;
use crate::base::{Bytes, Result};
use crate::key_holder;
use crate::model::Fence;
use crate::policy::{Policy, REPOSITORY_FILE};
use crate::sys::confine::{self, AllowedPaths};
use crate::sys::durable;

/// Where time zones are read from.
pub const ZONES: [&str; 4] = ["/etc/localtime", "/usr/share/zoneinfo", "/usr/share/lib/zoneinfo", "/etc/zoneinfo"];

/// Runs `work` on a thread that can reach only `allowed`, and the key holder.
pub(super) fn confined<T: Send>(allowed: &AllowedPaths, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    key_holder::start()?;
    confine::confined(allowed, work)
}

/// All that work on a cell's request needs.
pub(super) fn allowed_paths(store: &RepoStore, fence: &Fence, policy: &Policy) -> AllowedPaths {
    let Fence { location, origin, git_folders, roots, .. } = fence;
    let mut read: Vec<PathBuf> = git_folders.iter().map(|folder| folder.path().into()).collect();
    read.extend(ZONES.map(PathBuf::from));
    read.push(durable::MEMORY_COUNTS.into());
    read.extend(policy.files.iter().cloned());
    read.extend(Keyring::of(&store.home).paths());
    // For the signatures of grants.
    read.push(Keys::of(&store.home).allowed_signers_path());
    // A link in this file's place is refused later, and must not widen the reach meanwhile.
    let own_policy = origin.top().join(REPOSITORY_FILE);
    if !own_policy.is_symlink() {
        read.push(own_policy);
    }
    let mut write = vec![store.folder.clone(), Taint::folder(&store.home), location.objects_path()];
    write.extend([fence.outer_top(), location.common_dir.path()].map(PathBuf::from));
    write.extend(roots.iter().map(Bytes::path).map(PathBuf::from));
    AllowedPaths { read, write }
}
