//! Feeds libFuzzer's inputs to the target that `TARGET` names. `fuzz/run` starts it.

#![no_main]

use std::sync::LazyLock;

use mpiscope_tests::fuzz::Target;

static TARGET: LazyLock<Target> = LazyLock::new(|| Target::named(&variable("TARGET")));

fn variable(name: &str) -> String {
    std::env::var(name).expect("start this through fuzz/run")
}

libfuzzer_sys::fuzz_target!(
    init: TARGET.sow(variable("CORPUS").as_ref()),
    |input: &[u8]| {
        (TARGET.run)(input);
    }
);
