//! What LFS pointers stand for. An attribute must not be a way to keep content from the reader.

use std::fmt::Write;

use super::{MAX_SHOWN_BYTES, View};
use crate::base::text::line;
use crate::git::lfs::{self, Pointer};
use crate::git::remote::lfs::Upload;

impl View<'_> {
    /// The content that `data` stands for, if it is a pointer and that can be shown. `side` is `old` or `new`.
    pub(super) fn behind_pointer(&mut self, side: &str, data: Vec<u8>) -> Vec<u8> {
        let Some(pointer) = Pointer::parse(&data) else { return data };
        say!(self, "(Git LFS: the {side} pointer stands for {} bytes with SHA-256 {})", pointer.size, pointer.oid);
        if pointer.size > MAX_SHOWN_BYTES {
            say!(self, "(NOT SHOWN: that is larger than 64 MiB)");
            return data;
        }
        // A store that can't be read must not make the request unreadable.
        lfs::bytes(self.repo, pointer).ok().flatten().unwrap_or_else(|| {
            say!(self, "(NOT SHOWN: that object is not here)");
            data
        })
    }

    pub(super) fn upload(&mut self, upload: &Upload) {
        say!(self, "\nGit LFS objects for {}", line(upload.server.shown()));
        for (pointers, fate) in [(&upload.here, "sent unless it is there"), (&upload.absent, "not here, so not sent")] {
            pointers.iter().for_each(|pointer| say!(self, "  {} ({} bytes): {fate}", pointer.oid, pointer.size));
        }
    }
}
