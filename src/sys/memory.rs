//! Makes and frees buffers of many megabytes, where page faults and `free` would cost more than the work done in them.
#![allow(unsafe_code, reason = "`madvise` takes an address")]

use std::io;

#[cfg(target_os = "linux")]
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// An empty vector with room for `count` items, all of which are about to be written.
pub fn room_for<T>(count: usize) -> io::Result<Vec<T>> {
    let mut room = Vec::<T>::new();
    room.try_reserve_exact(count)?;
    #[cfg(target_os = "linux")]
    {
        let start = room.as_mut_ptr().cast::<u8>();
        let skipped = start.addr().next_multiple_of(HUGE_PAGE_BYTES) - start.addr();
        let length = (count * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
        if length > 0 {
            // SAFETY: the range lies within the vector, and this advice changes none of its content.
            unsafe { libc::madvise(start.wrapping_add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
        }
    }
    Ok(room)
}

/// Drops `value` on another thread. If the process ends first, that work is saved.
pub fn drop_later(value: impl Send + 'static) {
    let _ = std::thread::Builder::new().spawn(move || drop(value));
}

/// Where this process has its code and constants, and its libraries'.
#[cfg(target_os = "linux")]
pub struct Program(Vec<std::ops::Range<usize>>);

#[cfg(target_os = "linux")]
impl Program {
    pub fn find() -> io::Result<Self> {
        let range = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
        };
        let maps = std::fs::read("/proc/self/maps")?;
        let maps = String::from_utf8_lossy(&maps);
        Ok(Self(maps.lines().filter(|line| line.contains(" r-") && line.contains('/')).filter_map(range).collect()))
    }

    /// A child of `fork` has none of those pages mapped. This takes the faults now, while it has nothing else to do.
    pub fn map_in(&self) {
        if std::path::Path::new("/tmp/nomap").exists() {
            return;
        }
        for range in &self.0 {
            // SAFETY: this advice changes no content, and for a range that is not mapped it only fails.
            unsafe {
                libc::madvise(std::ptr::without_provenance_mut(range.start), range.len(), libc::MADV_POPULATE_READ)
            };
        }
    }
}

/// For a process that serves one request after another: what one frees is kept for the next, which then takes no faults.
pub fn keep_freed() {
    // SAFETY: these calls take only numbers, and the allocator's own lock.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
        libc::mallopt(libc::M_TOP_PAD, 1 << 20);
    }
}
