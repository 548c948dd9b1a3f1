//! Makes the programs quicker to start, on Linux with the GNU C library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name: &str, value: &str| std::env::var(name).is_ok_and(|found| found == value);
    if !is("CARGO_CFG_TARGET_OS", "linux") || !is("CARGO_CFG_TARGET_ENV", "gnu") {
        return;
    }
    // With its own copy of the unwinder, it has one library less to load.
    println!("cargo::rustc-link-arg-bin=ztac-call=-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive");
    // Unoptimised programs have 240,000 relocations, which would be most of each start in the tests. A release build keeps
    // its address randomisation.
    if is("PROFILE", "debug") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
