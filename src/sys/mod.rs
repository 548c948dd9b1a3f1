//! Directory handles, durable writes and kernel calls. The only place for `unsafe`.

pub mod confine;
mod cursor;
pub mod durable;
mod eager;
mod errors;
pub mod fault;
mod folder;
mod folder_id;
pub mod freeing;
pub mod handover;
mod home;
#[cfg(target_os = "linux")]
pub mod linux;
#[cfg(target_os = "macos")]
pub mod macos;
mod memo;
pub mod memory;
pub mod notify;
pub mod parallel;
pub mod process;
pub mod route;
pub mod signals;
mod syncing;
mod writable;

pub use cursor::Cursor;
pub use eager::Eager;
pub use errors::is_absent;
pub use folder::{FileKind, Folder, Meta, split_path};
pub use folder_id::FolderId;
pub use home::Home;
pub use memo::{Listing, Memo};
pub use writable::WritableFolder;

use crate::base::Result;

/// Whether `path` is on FAT or exFAT, which keep no executable bit. `None` if it doesn't exist.
pub fn is_fat(path: &std::path::Path) -> Option<bool> {
    let found = rustix::fs::statfs(path).ok()?;
    #[cfg(target_os = "linux")]
    return Some(matches!(found.f_type, 0x4d44 | 0x2011_bab0));
    #[cfg(target_os = "macos")]
    return Some(matches!(macos::file_system_name(&found).as_slice(), b"msdos" | b"exfat"));
}

/// Seconds since the Unix epoch.
pub fn now() -> i64 {
    let since = std::time::SystemTime::now().duration_since(std::time::UNIX_EPOCH);
    since.map_or(0, |time| time.as_secs() as i64)
}

/// Sixteen hex digits, which name a record, a request or a grant.
pub fn random_id() -> Result<String> {
    random::<8>().map(hex::encode)
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| fatal!("the system gave no random bytes: {error}"))?;
    Ok(bytes)
}
