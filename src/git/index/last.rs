//! Spares a process that serves many commands from reading the same index for each.
//!
//! The file is still opened each time. It counts as the same only if its stat data and the hash at its end both are.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Index;
use crate::base::locked;
use crate::git::ObjectId;
use crate::git::objects::HashKind;
use crate::sys::Meta;

static IS_WANTED: AtomicBool = AtomicBool::new(false);
static LAST: Mutex<Option<(ObjectId, Index)>> = Mutex::new(None);

/// From now on, in this process.
pub fn remember_the_last() {
    IS_WANTED.store(true, Ordering::Relaxed);
}

/// `None` if nothing is remembered of such a file. With `index.skipHash` it states no hash.
fn stated_hash(file: &File, source: &Meta, hash: HashKind) -> Option<ObjectId> {
    if !IS_WANTED.load(Ordering::Relaxed) {
        return None;
    }
    let mut stated = hash.null();
    file.read_exact_at(stated.as_mut_slice(), source.size.checked_sub(hash.len_in_bytes() as u64)?).ok()?;
    (!stated.is_null()).then_some(stated)
}

impl Index {
    pub(super) fn remembered(file: &File, source: &Meta, hash: HashKind) -> Option<Self> {
        let stated = stated_hash(file, source, hash)?;
        let last = locked(&LAST);
        let (known, index) = last.as_ref()?;
        (*known == stated && index.source == Some(*source)).then(|| index.clone())
    }

    /// It has been read from `file`.
    pub(super) fn remember(&self, file: &File, hash: HashKind) {
        if let Some(stated) = self.source.and_then(|source| stated_hash(file, &source, hash)) {
            *locked(&LAST) = Some((stated, self.clone()));
        }
    }

    /// It has just been written to `file`, which has its final name.
    pub fn remember_as_written(self, file: &File, source: Meta, hash: HashKind) {
        // Not all of a resolved conflict's entries is stored.
        if self.resolved.is_empty() {
            Self { written: super::time_of(&source), source: Some(source), is_sparse: false, ..self }
                .remember(file, hash);
        }
    }

    /// For a caller that is about to replace the file, and would otherwise have to copy the entries to edit them.
    pub fn forget_the_last() {
        locked(&LAST).take();
    }
}
