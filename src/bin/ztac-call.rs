//! What a cell starts for `git` and `ztac`. It is small, so that it loads quickly.
#![cfg_attr(target_env = "gnu", no_main)]

/// Rust's own start reads `/proc`, which each command would pay for. With this C library, arguments can be read without it.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code, reason = "the C library calls it by name")]
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    ztac_git::call_main().into()
}

#[cfg(not(target_env = "gnu"))]
fn main() -> std::process::ExitCode {
    ztac_git::call_main().into()
}
