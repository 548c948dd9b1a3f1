//! Fault injection for the crash tests. A release build has none of it.
//!
//! `ZTAC_TEST_FAULT=kill:N` kills the process at its Nth write step, `fail:N` makes that step fail
//! as on a full disk, and `full:N` makes every step from there on fail. `int:N`, `term:N` and `hup:N` send it that
//! signal at the step.

use std::io;
use std::sync::OnceLock;

static SPARED: OnceLock<()> = OnceLock::new();

/// For a helper that has inherited the variable.
pub fn spare_this_process() {
    let _ = SPARED.set(());
}

/// Marks a write step.
#[cfg(debug_assertions)]
pub fn step() -> io::Result<()> {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use rustix::process::Signal;

    use super::signals::raise;

    static STEPS: AtomicUsize = AtomicUsize::new(0);
    static FAULT: LazyLock<Option<(String, usize)>> = LazyLock::new(|| {
        let setting = std::env::var("ZTAC_TEST_FAULT").ok().filter(|_| SPARED.get().is_none())?;
        let (how, at) = setting.split_once(':')?;
        Some((how.to_owned(), at.parse().ok()?))
    });

    let Some((how, at)) = FAULT.as_ref() else { return Ok(()) };
    let step = STEPS.fetch_add(1, Ordering::Relaxed) + 1;
    match how.as_str() {
        "kill" if step == *at => raise(Signal::KILL),
        "int" if step == *at => raise(Signal::INT),
        "term" if step == *at => raise(Signal::TERM),
        "hup" if step == *at => raise(Signal::HUP),
        "fail" if step == *at => Err(rustix::io::Errno::NOSPC.into()),
        "full" if step >= *at => Err(rustix::io::Errno::NOSPC.into()),
        _ => Ok(()),
    }
}

/// Marks a write step.
#[cfg(not(debug_assertions))]
pub fn step() -> io::Result<()> {
    Ok(())
}
