//! Puts off the freeing of files that are replaced or removed.
//!
//! Whoever lets go of a synced file last waits for its blocks to be freed, which can take longer than writing its
//! successor did. A handle on the old file moves that wait to another thread.

use std::os::fd::OwnedFd;
use std::sync::Mutex;

use super::Folder;
use crate::base::locked;

/// Well below the usual limit on open files.
const MAX_HELD: usize = 256;

static HELD: Mutex<Vec<OwnedFd>> = Mutex::new(Vec::new());

/// Comes just before the file at `path` loses its name. NFS and FUSE would keep an open one under another name.
pub fn put_off(folder: &Folder, path: &[u8]) {
    if locked(&HELD).len() < MAX_HELD && folder.is_local() {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{Mode, OFlags, openat};

            let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let handle = folder.at(path, |dir, name| Ok(openat(dir, name, flags, Mode::empty())?));
            locked(&HELD).extend(handle);
        }
        #[cfg(not(target_os = "linux"))]
        let _ = path;
    }
}

/// Comes when a command's writes are done.
pub fn catch_up() {
    let held = std::mem::take(&mut *locked(&HELD));
    if !held.is_empty() {
        super::memory::drop_later(held);
    }
}
