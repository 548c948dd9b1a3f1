//! Spares a process that serves many commands from inflating the same trees and commits for each step of each.
//!
//! An object is kept only if its content matches its id, and counts only while the repository still has it. So what is
//! kept can neither bring in another repository's object nor hide that `git gc` has taken one.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use super::recent::Recent;
use super::{Kind, Objects};
use crate::git::ObjectId;

/// Each time that a repository is opened, only the first so many objects that are read may be kept. A long walk through
/// history would otherwise push out the ones that the next command needs.
const MAX_OFFERED: usize = 1024;

static KEPT: OnceLock<Recent> = OnceLock::new();

/// From now on, in this process.
pub fn remember_between_commands() {
    KEPT.get_or_init(Recent::default);
}

impl Objects {
    pub(super) fn find_lasting(&self, id: ObjectId, data: &mut Vec<u8>) -> Option<Kind> {
        let kind = KEPT.get()?.find_into(id, data)?;
        self.is_known_to_be_stored(id).then_some(kind)
    }

    /// It has just been read from the store.
    pub(super) fn note_lasting(&self, id: ObjectId, kind: Kind, data: &[u8]) {
        if let Some(kept) = KEPT.get()
            && Recent::takes(kind, data)
            && self.offered.fetch_add(1, Ordering::Relaxed) < MAX_OFFERED
            && self.id_of(kind, data).is_ok_and(|found| found == id)
        {
            kept.note(id, kind, data);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;
    use std::path::{Path, PathBuf};

    use super::*;
    use crate::git::objects::HashKind;

    fn store(folder: &Path, id: ObjectId, text: &str) -> PathBuf {
        let hex = id.to_string();
        let path = folder.join(&hex[..2]).join(&hex[2..]);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut zlib = flate2::write::ZlibEncoder::new(fs::File::create(&path).unwrap(), Default::default());
        write!(zlib, "commit {}\0{text}", text.len()).and_then(|()| zlib.try_finish()).unwrap();
        path
    }

    #[test]
    fn only_a_sound_object_is_kept_and_only_while_its_repository_has_it() {
        remember_between_commands();
        let (folder, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let id = gix_object::compute_hash(HashKind::Sha1, Kind::Commit, b"sound").unwrap();
        let read = |folder: &Path| Some(Objects::open(Some(folder), HashKind::Sha1).unwrap().read(id).ok()?.1);

        store(folder.path(), id, "forged");
        assert_eq!(read(folder.path()).unwrap(), b"forged");
        store(folder.path(), id, "sound");
        assert_eq!(read(folder.path()).unwrap(), b"sound");
        let path = store(folder.path(), id, "not read again");
        assert_eq!(read(folder.path()).unwrap(), b"sound");

        assert_eq!(read(other.path()), None);
        fs::remove_file(path).unwrap();
        assert_eq!(read(folder.path()), None);
    }
}
