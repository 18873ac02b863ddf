//! Recordings of real ranks, whole and damaged. They need no MPI to replay.

use mpiscope_tests::{Fixture, Metered, RECORDED_RELEASES, ask_plugin, compare};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

const REGENERATE: &str =
    "if the decoder now asks for more, run: UPDATE=1 tests/run queue_plugin::live::mixed";

#[test]
fn every_series_decodes_with_and_without_types() {
    for release in RECORDED_RELEASES {
        let Fixture { image, truth } = Fixture::load(release);
        for target in [Metered::new(&image), Metered::without_types(&image)] {
            let verdict = ask_plugin(&target).and_then(|answer| compare(&truth, &answer));
            verdict.unwrap_or_else(|problem| panic!("{release}: {problem}\n{REGENERATE}"));
        }
    }
}

#[test]
fn any_one_failed_read_gives_an_error_or_the_truth() {
    let Fixture { image, truth } = Fixture::load("5.0.11");
    let honest = Metered::new(&image);
    ask_plugin(&honest).unwrap();
    let mut errors = 0;
    for failing in 0..honest.fetches.get() {
        let mut target = Metered::new(&image);
        target.failing = failing..failing + 1;
        match ask_plugin(&target) {
            Ok(answer) => assert_eq!(answer, truth, "read {failing}"),
            Err(error) => {
                assert!(
                    error.contains("cannot read") && error.contains("help:"),
                    "{error}"
                );
                errors += 1;
            }
        }
    }
    assert!(
        errors > honest.fetches.get() * 9 / 10,
        "only {errors} reads mattered"
    );
}

#[test]
fn types_from_another_build_are_not_believed() {
    let Fixture { mut image, truth } = Fixture::load("5.0.11");
    let stale = Fixture::load("4.1.6").image.types.into_iter();
    image
        .types
        .extend(stale.filter(|(name, _)| name.starts_with("ompi_communicator_t")));
    assert_eq!(ask_plugin(&image), Ok(truth));
}

/// `CORRUPTIONS=1000000 cargo test --release corrupt_memory` is the long version.
#[test]
fn corrupt_memory_never_panics_or_runs_away() {
    let cases = std::env::var("CORRUPTIONS").map_or(400, |count| count.parse().unwrap());
    for release in ["3.1.4", "5.0.11"] {
        let image = Fixture::load(release).image;
        // Most of a recording is unused slots, so aim at the words that hold something.
        let words = image.used_words();
        let value = prop_oneof![
            any::<u64>(),
            0..300_u64,
            (0..64).prop_map(|bit| 1_u64 << bit),
            (0..64).prop_map(|bit| u64::MAX >> bit),
            any::<Index>().prop_map(|index| index.get(&words).0.0),
            any::<Index>().prop_map(|index| index.get(&words).1),
        ];
        let config = ProptestConfig {
            cases,
            rng_seed: RngSeed::Fixed(2),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let damage = prop::collection::vec((any::<Index>(), value), 1..40);
        let outcome = TestRunner::new(config).run(&damage, |damage| {
            let mut image = image.clone();
            for (index, value) in damage {
                image.write(index.get(&words).0, &value.to_le_bytes());
            }
            let target = Metered::new(&image);
            if let Err(error) = ask_plugin(&target) {
                prop_assert!(
                    error.contains("help:") && !error.contains("internal error"),
                    "{error}"
                );
            }
            prop_assert!(target.fetches.get() < 2000);
            Ok(())
        });
        outcome.unwrap();
    }
}
