//! What every layer shares: errors, byte strings, digests and safe text. Touches nothing.

/// Joins byte-like values into a `BString`.
macro_rules! cat {
    ($($part:expr),+ $(,)?) => {
        bstr::BString::from([$(AsRef::<[u8]>::as_ref(&$part)),+].concat())
    };
}

/// Writes byte-like values, which `write!` would make lossy.
macro_rules! put {
    ($out:expr, $($part:expr),+ $(,)?) => {
        [$(AsRef::<[u8]>::as_ref(&$part)),+].into_iter().try_for_each(|part| {
            #[allow(unused_imports, reason = "not every caller has it in scope")]
            use std::io::Write as _;
            $out.write_all(part)
        })
    };
}

/// An [`Error`] that ends the command as Git's `fatal:` does.
macro_rules! fatal {
    ($($format:tt)+) => { $crate::base::Error::fatal(format!($($format)+)) };
}

/// An [`Error`] that ends the command with exit status 1, as Git's `error:` does.
macro_rules! failed {
    ($($format:tt)+) => { $crate::base::Error::failed(format!($($format)+)) };
}

pub mod address;
pub mod bytes;
mod digest;
mod error;
pub mod frames;
mod halt;
pub mod secrets;
pub mod text;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use bytes::Bytes;
pub use digest::{Digest, Hasher};
pub use error::{Context, Error, Result, status};
pub use halt::Halt;

/// A panic elsewhere leaves these values usable, so a poisoned lock is no reason to stop.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
