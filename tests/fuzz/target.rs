//! Every fuzz target: each binary runs the one of its own name, from `src/fuzz/`.
#![no_main]

use ztac_git::fuzz::Harness;

thread_local! {
    static HARNESS: Harness = {
        let scene = std::env::var_os("ZTAC_FUZZ_SCENE").expect("tests/fuzz/run makes the scene");
        Harness::start(env!("CARGO_BIN_NAME"), scene.as_ref())
    };
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| assert!(HARNESS.with(|harness| harness.run(input))));
