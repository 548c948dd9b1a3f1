//! Parallel work on threads of the caller's own, which inherit its confinement as a pool's would not.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::Result;

pub fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// Runs the two at once.
pub fn both<A, B: Send>(one: impl FnOnce() -> A, other: impl Fn() -> B + Sync) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, &other);
        (one(), thread.map_or_else(|_| other(), joined))
    })
}

/// What the thread gave. Its panic goes on here.
pub fn joined<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Runs `work` on runs of `size` items and joins the results in order.
pub fn chunks<'a, T: Sync, R: Send>(
    items: &'a [T],
    size: usize,
    work: impl Fn(&'a [T]) -> Result<Vec<R>> + Sync,
) -> Result<Vec<R>> {
    chunks_on(cores(), items, size, work)
}

/// As [`chunks`], on at most this many threads, and no more than there are cores.
pub fn chunks_on<'a, T: Sync, R: Send>(
    threads: usize,
    items: &'a [T],
    size: usize,
    work: impl Fn(&'a [T]) -> Result<Vec<R>> + Sync,
) -> Result<Vec<R>> {
    let threads = threads.min(cores());
    if items.len() <= size {
        return work(items);
    }
    let runs: Vec<&[T]> = items.chunks(size).collect();
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut done = Vec::new();
        loop {
            let at = next.fetch_add(1, Ordering::Relaxed);
            let Some(run) = runs.get(at) else { return done };
            done.push((at, work(run)));
        }
    };
    let mut done = std::thread::scope(|scope| {
        // A thread that can't be started leaves its share to the others.
        let threads: Vec<_> = (1..threads.min(runs.len()))
            .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, worker).ok())
            .collect();
        let mut done = worker();
        done.extend(threads.into_iter().flat_map(joined));
        done
    });
    done.sort_unstable_by_key(|(at, _)| *at);
    let mut results = Vec::new();
    for (_, run) in done {
        results.extend(run?);
    }
    Ok(results)
}
