//! What a cell starts for `git` and `ztac`. It is small, so that it loads quickly.

fn main() -> std::process::ExitCode {
    ztac_git::call_main()
}
