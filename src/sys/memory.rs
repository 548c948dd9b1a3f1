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

/// From now on the heap grows in large steps, and some of what is freed is kept, so that its next use takes no faults.
pub fn keep_freed() {
    // SAFETY: these calls take only numbers, and the allocator's own lock.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
        libc::mallopt(libc::M_TOP_PAD, 1 << 20);
    }
}
