//! Sends a long file on its way to the disk while it is being written, so that its sync has less to wait for.
#![allow(unsafe_code, reason = "rustix has no `sync_file_range`")]

use std::fs::File;
use std::io::{self, Write};

const STRIDE_BYTES: usize = 1 << 20;

pub struct Eager<'a> {
    file: &'a File,
    unsent: usize,
}

impl<'a> Eager<'a> {
    pub fn new(file: &'a File) -> Self {
        Self { file, unsent: 0 }
    }
}

impl Write for Eager<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.unsent += written;
        if self.unsent >= STRIDE_BYTES {
            self.unsent = 0;
            // SAFETY: it takes only numbers, and the descriptor is open. It waits for nothing, so a failed write is
            // still the sync's to report.
            #[cfg(target_os = "linux")]
            unsafe {
                libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(self.file), 0, 0, libc::SYNC_FILE_RANGE_WRITE)
            };
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
