//! The fuzz targets, on their seeds and on a few seeded changes to those.

use mpiscope_tests::fuzz::TARGETS;
use mpiscope_tests::repository;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

#[test]
fn every_target_accepts_its_seeds_and_survives_damage_to_them() {
    let script = std::fs::read_to_string(repository().join("fuzz/run")).unwrap();
    let names = TARGETS.map(|target| target.name).join(" ");
    assert!(script.contains(&names), "fuzz/run must list: {names}");

    for target in TARGETS {
        let seeds = (target.seeds)();
        for (number, seed) in seeds.iter().enumerate() {
            assert!((target.run)(seed), "seed {number} of {}", target.name);
        }
        let mut runner = TestRunner::new(ProptestConfig {
            cases: 16,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        });
        let damage = (any::<Index>(), vec(any::<(Index, u8)>(), 1..24));
        let outcome = runner.run(&damage, |(seed, changes)| {
            let mut input = seed.get(&seeds).clone();
            for (place, byte) in changes {
                *place.get_mut(&mut input) = byte;
            }
            (target.run)(&input);
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{}: {error}", target.name));
    }
}
